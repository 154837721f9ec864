"""The bounds and gradients of the variational dynamic fits, against dense and closed forms."""

import numpy as np
import pytest
import torch
from scipy.optimize import minimize
from scipy.sparse import csr_array
from scipy.special import digamma, gammaln, log_softmax, logsumexp, softmax
from torch.distributions import MultivariateNormal, Normal, kl_divergence

from dpgm.em.kalman import OBSERVATION_VARIANCE, KalmanLearner, Walk, newton_step
from dpgm.em.logistic_normal import posterior_means
from dpgm.em.time_slices import TimeSlices
from dpgm.inference.conditioned import Losses
from dpgm.neural.topics.bags import Shelf
from dpgm.neural.topics.dynamic_batches import DatedBags, DatedDocuments
from dpgm.neural.topics.dynamic_embedded import DynamicEmbeddedTopics
from dpgm.neural.topics.dynamic_logits import DocumentPosteriors, DynamicLogits, LogitWalks
from dpgm.neural.topics.dynamic_walks import CorrelatedWalks, FactorisedWalks, RecurrentWalks, slice_features
from dpgm.neural.topics.encoder import Encoder
from dpgm.parallel import Workers

N_TOPICS, N_WORDS, STEP = 3, 11, 0.05
# The period at time 2 is empty, and that at time 3 has one document.
POSITIONS, SIZES = np.array([0.0, 1, 2, 3, 9]), [17, 9, 0, 1, 13]
TIMES = POSITIONS[[0, 1, 3, 4]]
COVARIANCE = 1 + STEP * np.minimum.outer(TIMES, TIMES)


@pytest.fixture
def random():
    torch.manual_seed(0)
    return np.random.default_rng(0)


@pytest.fixture
def slices(random):
    index = random.permutation(np.repeat([0, 1, 2, 3, 4, -1], [*SIZES, 2]))
    return TimeSlices(csr_array(random.multinomial(12, np.full(N_WORDS, 1 / N_WORDS), len(index))), index, POSITIONS)


def shaken(module, size=0.3):
    with torch.no_grad():
        for weights in module.parameters():
            weights += size * torch.randn_like(weights)
    return module


def dense_kl(means, covariances, scales=1.0):
    """Summed over walks, whose times are the last axis, against the covariance 1 + step * min(s, t)."""
    prior = torch.tensor(COVARIANCE) * torch.as_tensor(scales)[..., None, None]
    zero = torch.zeros(len(TIMES), dtype=torch.float64)
    return kl_divergence(
        MultivariateNormal(means.double(), covariances.double()), MultivariateNormal(zero, prior)
    ).sum()


def test_slices_leave_out_what_is_empty_or_undated_and_keep_the_gap(slices):
    assert [rows.stop - rows.start for rows in slices.ranges] == [17, 9, 1, 13]
    np.testing.assert_allclose(slices.step_variances(STEP), [1, STEP, 2 * STEP, 6 * STEP])
    np.testing.assert_allclose(slices.in_eras(np.array([5.0, 1, 3, 0])), [5, 1, 2, 3, 0])


def test_the_recurrent_input_is_the_normalised_counts_in_other_coordinates(slices):
    bags = np.array([slices.counts[rows].sum(axis=0) / slices.counts[rows].sum() for rows in slices.ranges])
    features = slice_features(slices)[:, :-1]
    wanted, found = (np.linalg.norm(rows[:, None] - rows, axis=2) for rows in (bags, features))
    np.testing.assert_allclose(found / found.max(), wanted / wanted.max(), atol=1e-3)


def test_the_factorised_kl_is_the_gaussians(slices, random):
    scales = random.uniform(0.5, 2, 5)
    walks = FactorisedWalks(random.normal(size=(N_TOPICS, 5)), slices.step_variances(STEP), scales, 1.0)
    assert (walks.means() == walks.means()[0]).all()
    assert walks.log_variances[1, 0, 0].exp().item() == pytest.approx(STEP * 2 / 3)

    variances = shaken(walks).log_variances.exp() * torch.tensor(scales)
    wanted = dense_kl(walks.means().permute(1, 2, 0), variances.permute(1, 2, 0).diag_embed(), scales)
    draws, kl = walks([1] * 4000)
    assert kl.item() == pytest.approx(wanted.item(), rel=1e-4)
    np.testing.assert_allclose(draws.var(0).detach(), variances[1].detach(), rtol=5 * (2 / 4000) ** 0.5)


def test_the_full_covariance_kl_is_the_gaussians(slices, random):
    seen, precisions = random.normal(size=(4, N_TOPICS)), np.array([17.0, 9, 1, 13])
    walks = CorrelatedWalks(seen, precisions, slices.step_variances(STEP))
    posterior = np.linalg.solve(np.linalg.inv(COVARIANCE) + np.diag(precisions), precisions[:, None] * seen)
    np.testing.assert_allclose(walks.means().detach(), posterior, atol=1e-4)

    roots = walks.modes @ shaken(walks).whitened()[1]
    assert walks([0])[1].item() == pytest.approx(dense_kl(walks.means().T, roots @ roots.mT).item(), rel=1e-3)


def test_the_recurrent_kl_and_its_gradient_are_the_gaussians_on_average(slices, monkeypatch):
    """With its variances free of the draws, q is a Gaussian, and 2n points give the mean of a quadratic exactly."""
    walks = RecurrentWalks(np.ones((1, 1)), slices.step_variances(STEP), np.ones(1), 1.0, slice_features(slices), 5, 2)
    shaken(walks).feedback.weight.data = torch.tensor([[0.7], [0.0]])
    paths, kls = [], []
    for noise in 2 * torch.cat([torch.eye(4), -torch.eye(4)]):
        monkeypatch.setattr(torch, "randn_like", lambda like, noise=noise: noise.view(like.shape))
        path, kl = walks([0, 1, 2, 3])
        paths.append(path.flatten())
        kls.append(kl)
    paths, found = torch.stack(paths), torch.stack(kls).mean()
    wanted = dense_kl(paths.mean(0), paths.T.cov(correction=0))
    assert found.item() == pytest.approx(wanted.item(), rel=1e-4)
    np.testing.assert_allclose(walks.means().flatten().detach(), paths.mean(0).detach(), atol=1e-5)
    # A draw that was detached before the next step's KL would fail here.
    gradients = [torch.autograd.grad(kl, walks.head.bias, retain_graph=True)[0] for kl in (found, wanted)]
    np.testing.assert_allclose(*gradients, rtol=1e-3)


def at_the_mean(model, epochs):
    kl = model.exact_kl()
    bound = model.likelihood(model.proposal.mean[None])[0] - kl
    loss = -bound.mean()
    return Losses(loss, loss, bound.detach(), kl.detach())


def embedded_network(slices, random):
    steps, rows = slices.step_variances(STEP), np.arange(len(slices.rows))
    trend = RecurrentWalks(np.zeros((1, N_TOPICS)), steps, np.ones(N_TOPICS), 1.0, slice_features(slices), 5, 1)
    topics = FactorisedWalks(random.normal(size=(N_TOPICS, 5)), steps, np.ones(5), 1.0)
    encoder = Encoder(N_WORDS, [8], N_TOPICS, sparse_updates=False, n_context=N_TOPICS)
    vectors = random.standard_normal((N_WORDS, 5), np.float32)
    network = shaken(DynamicEmbeddedTopics(encoder, trend, topics, vectors, learn=True))

    (etas, trend_kl), (alphas, topics_kl) = trend([0, 1, 2, 3]), topics([0, 1, 2, 3])
    batch = DatedBags(slices, Shelf(slices.counts), rows, 1)
    q = encoder(batch.bags, etas[batch.row_slices, 0])
    posterior = Normal(etas[batch.row_slices, 0] + q.loc, q.scale)
    return network, etas[:, 0], (alphas @ network.word_vectors.T).softmax(-1), posterior, trend_kl + topics_kl


def logit_network(slices, random):
    steps, shape = slices.step_variances(STEP), (len(slices.rows), N_TOPICS)
    documents = DocumentPosteriors(random.normal(size=shape), random.uniform(0.5, 1, shape))
    trend = CorrelatedWalks(random.normal(size=(4, N_TOPICS)), np.ones(4), steps)
    topics = LogitWalks(random.normal(size=(N_TOPICS, N_WORDS)), steps)
    network = shaken(DynamicLogits(documents, trend, topics))

    means, scales = topics.centre + torch.stack([*topics.changes]), torch.stack([*topics.log_scales]).exp()
    etas, trend_kl = trend([0, 1, 2, 3])
    kl = trend_kl + dense_kl(means.permute(1, 2, 0), scales.square().permute(1, 2, 0).diag_embed())
    betas = (means + scales * torch.stack([torch.randn_like(own) for own in scales])).softmax(1).mT
    return network, etas, betas, documents(np.arange(shape[0])), kl


@pytest.mark.parametrize("build", [embedded_network, logit_network])
@pytest.mark.parametrize(("batch_size", "n_runs"), [(8, 2), (5, 1), (1, 4), (100, 4)])
def test_an_epochs_batches_average_to_the_whole_elbo(slices, random, monkeypatch, build, batch_size, n_runs):
    monkeypatch.setattr(torch, "randn_like", lambda like: torch.arange(like.shape[-1]).cos().expand(like.shape))
    if build is logit_network:
        monkeypatch.setattr(torch, "randn_like", lambda like: torch.arange(like.numel()).cos().view(like.shape))
    network, etas, betas, posterior, global_kl = build(slices, random)
    periods = np.repeat(range(4), [17, 9, 1, 13])
    probabilities = torch.einsum("dk,dkv->dv", posterior.mean.softmax(-1), betas[periods])
    elbo = (torch.tensor(slices.counts.toarray()) * probabilities.log()).sum()
    elbo = elbo - kl_divergence(posterior, Normal(etas[periods], 1)).sum() - global_kl

    documents = DatedDocuments(slices, n_runs)
    batches, losses = documents.batches(batch_size), documents.losses(network, at_the_mean, batch_size)
    assert sorted(torch.cat(batches).tolist()) == list(range(40))
    assert all(len(rows) <= batch_size and len(set(periods[rows.numpy()])) <= n_runs for rows in batches)
    steps = [losses(rows, 0) for rows in batches]
    average = -40 * torch.stack([step.total for step in steps]).mean()
    assert average.item() == pytest.approx(elbo.item(), rel=1e-4)
    assert sum(step.bound.sum().item() for step in steps) == pytest.approx(elbo.item(), rel=1e-4)
    gradients = (torch.autograd.grad(value, list(network.parameters())) for value in (average, elbo))
    for found, wanted in zip(*gradients, strict=True):
        np.testing.assert_allclose(found, wanted, rtol=1e-3, atol=1e-2)


def test_smoothing_steps_climb_to_the_dense_optimum(random):
    counts = random.poisson(random.gamma(0.5, 30, (4, N_WORDS))).astype(np.float32)

    def cost(flat):
        logits = flat.reshape(counts.shape).astype(float)
        return np.vdot(logits, np.linalg.solve(COVARIANCE, logits)) / 2 - np.vdot(counts, log_softmax(logits, axis=1))

    path = [random.normal(0, 4, counts.shape).astype(np.float32)]
    for _ in range(40):
        path.append(newton_step(path[-1], counts, TIMES, Walk(1.0, STEP)))
    assert np.diff([cost(logits) for logits in path]).max() < 1e-3
    np.testing.assert_allclose(path[-1].ravel(), minimize(cost, np.zeros(counts.size)).x, atol=2e-3)


def test_the_kalman_fit_reports_its_elbo_which_never_falls(slices, random):
    priors, gammas = random.uniform(0.1, 1, (4, N_TOPICS)), random.uniform(1, 5, (40, N_TOPICS))
    with Workers(1) as workers:
        learner = KalmanLearner(slices, random.normal(size=(N_TOPICS, N_WORDS)), Walk(1, STEP), priors, gammas, workers)
        bounds = [learner.step().objective for _ in range(150)]
    assert np.diff(bounds).min() > -1e-6
    assert bounds[-1] > bounds[0] + 0.1

    periods, gammas = np.repeat(range(4), [17, 9, 1, 13]), learner.documents
    covariance = np.linalg.inv(np.linalg.inv(COVARIANCE) + np.eye(4) / OBSERVATION_VARIANCE)
    log_topics = log_softmax(learner.logits, axis=2) - np.diag(covariance)[:, None, None] / 2
    log_shares = digamma(gammas) - digamma(gammas.sum(axis=1, keepdims=True))
    elbo = np.vdot(slices.counts.toarray(), logsumexp(log_shares[..., None] + log_topics[periods], axis=1))
    for sign, dirichlets in [(1, priors[periods]), (-1, gammas)]:
        elbo += sign * (gammaln(dirichlets.sum(axis=1)).sum() + np.sum(dirichlets * log_shares - gammaln(dirichlets)))
    elbo -= dense_kl(torch.tensor(learner.logits).permute(1, 2, 0), torch.tensor(covariance)).item()
    assert bounds[-1] == pytest.approx(elbo / slices.counts.sum(), abs=1e-3)


@pytest.mark.parametrize("length", [0, 3, 30, 3000])
def test_a_new_documents_gaussian_maximises_its_elbo(random, length):
    topics, prior = random.dirichlet(np.full(N_WORDS, 0.2), N_TOPICS), np.array([0.5, -1, 0])
    counts, noise = random.multinomial(length, [0.1, 0.7, 0.2] @ topics), random.normal(size=(2000, N_TOPICS))

    def cost(values):
        means, scales = values[:3], np.exp(values[3:])
        likelihood = np.log(softmax(means + scales * np.vstack([noise, -noise]), axis=1) @ topics).mean(axis=0) @ counts
        return np.sum((means - prior) ** 2 + scales**2) / 2 - values[3:].sum() - likelihood

    with Workers(1) as workers:
        found = posterior_means(csr_array(counts[None]), topics, prior, workers)[0]
    np.testing.assert_allclose(softmax(found), softmax(minimize(cost, np.zeros(6)).x[:3]), atol=0.015)
