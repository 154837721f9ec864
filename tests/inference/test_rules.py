import itertools
import math
from functools import partial

import pytest
import torch
from hypothesis import given, settings
from hypothesis import strategies as st
from torch.distributions import Bernoulli, MultivariateNormal, Normal, kl_divergence

from dpgm import InputError
from dpgm.inference import Conditioned, elbo, iwae, match_moments, rem, renyi, renyi_bound, rws, score_function
from dpgm.inference.naming import NamedRule
from dpgm.inference.weights import normalised, pick, thin

LOADINGS, PROPOSAL = slice(0, 6), slice(6, 10)


def errors(samples, expected):
    """The largest distance of a mean from its expectation, in standard errors."""
    return ((samples.mean(0) - expected).abs() / (samples.std(0) / math.sqrt(len(samples)) + 1e-12)).max()


def distance(first, second):
    return (
        (first.mean(0) - second.mean(0)).abs() / (first.var(0) / len(first) + second.var(0) / len(second)).sqrt()
    ).max()


def frozen(gaussian):
    return MultivariateNormal(gaussian.mean.detach(), gaussian.covariance_matrix.detach())


def exact_elbo(evidence, posterior, proposal):
    return evidence - kl_divergence(proposal, posterior)


def exact_renyi(alpha, evidence, posterior, proposal):
    mixed = alpha * posterior.covariance_matrix + (1 - alpha) * proposal.covariance_matrix
    gap = proposal.mean - posterior.mean
    own = (1 - alpha) * proposal.covariance_matrix.logdet() + alpha * posterior.covariance_matrix.logdet()
    return evidence - alpha / 2 * gap @ torch.linalg.solve(mixed, gap) + (mixed.logdet() - own) / (2 * (alpha - 1))


def exact_wake(evidence, posterior, proposal):
    return evidence - kl_divergence(frozen(posterior), proposal)


def exact_evidence(evidence, posterior, proposal):
    return evidence


MANY = 2000
RULES = {
    "elbo": (elbo, exact_elbo),
    "sampled elbo": (partial(renyi, n_particles=1, alpha=1), exact_elbo),
    "score": (partial(score_function, n_particles=3), exact_elbo),
    "iwae": (partial(iwae, n_particles=MANY, dreg=False), exact_evidence),
    "iwae thinned": (partial(iwae, n_particles=MANY, dreg=False, n_backward=4), exact_evidence),
    "renyi": (partial(renyi, n_particles=MANY, alpha=0.5), partial(exact_renyi, 0.5)),
    "renyi thinned": (partial(renyi, n_particles=MANY, alpha=0.3, n_backward=4), partial(exact_renyi, 0.3)),
    "renyi below 0": (partial(renyi, n_particles=MANY, alpha=-0.5), partial(exact_renyi, -0.5)),
    "rws": (partial(rws, n_particles=MANY), exact_wake),
    "rws thinned": (partial(rws, n_particles=MANY, n_backward=4), exact_wake),
    "rem": (partial(rem, n_particles=MANY), exact_wake),
    "rem weighted": (partial(rem, n_particles=MANY, covariance="weighted", n_backward=4), exact_wake),
    "rem2": (partial(rem, n_particles=MANY, version=2, n_backward=4), exact_wake),
    "rem2 unweighted": (partial(rem, n_particles=MANY, version=2, covariance="unweighted"), exact_wake),
}


@pytest.mark.parametrize("name", RULES)
def test_the_mean_gradient_is_the_closed_form(linear, name):
    rule, objective = RULES[name]
    gradients = linear.gradients(rule, 20_000 if objective is exact_elbo else 200)
    expected = linear.exact_gradient(objective)
    assert errors(gradients, expected) < 4
    assert errors(-gradients, expected) > 20


@pytest.mark.parametrize(("alpha", "kl_weight"), [(0, 1), (0.5, 1), (0, 0.4)])
@pytest.mark.parametrize("n_backward", [None, 2])
def test_dreg_and_thinning_keep_the_mean_gradient_with_few_particles(linear, alpha, kl_weight, n_backward):
    parameters = linear.copies(40_000)
    model = linear.condition(*parameters)
    bound = renyi_bound(model.densities(model.proposal.rsample((5,))).log_weights(kl_weight), alpha)
    plain = torch.cat([gradient.flatten(1) for gradient in torch.autograd.grad(bound.sum(), parameters)], 1)
    rule = partial(renyi, n_particles=5, alpha=alpha, kl_weight=kl_weight, n_backward=n_backward)
    assert distance(linear.gradients(rule, 40_000), plain) < 4


def test_dreg_is_far_less_noisy_and_leaves_the_models_gradient_right(linear):
    plain, doubly = (linear.gradients(partial(iwae, n_particles=500, dreg=dreg), 200) for dreg in (False, True))
    assert (doubly[:, PROPOSAL].std(0) < plain[:, PROPOSAL].std(0) / 100).all()
    assert errors(doubly[:, LOADINGS], linear.exact_gradient(exact_evidence)[LOADINGS]) < 4


@pytest.mark.parametrize("n_backward", [None, 1])
def test_vr_max_ascends_the_largest_weight(linear, n_backward):
    torch.manual_seed(1)
    found = linear.gradients(partial(renyi, n_particles=7, alpha=-math.inf, n_backward=n_backward), 5)
    torch.manual_seed(1)
    model = linear.condition(*(parameters := linear.copies(5)))
    largest = model.densities(model.proposal.rsample((7,))).log_weights().amax(0)
    expected = torch.cat([gradient.flatten(1) for gradient in torch.autograd.grad(largest.sum(), parameters)], 1)
    torch.testing.assert_close(found, expected)


def test_vr_max_is_not_reported_as_a_likelihood(linear):
    bounds = renyi(linear.condition(*linear.copies(500)), 100, alpha=-math.inf).bound
    assert errors(bounds, linear.log_evidence(linear.start["loadings"]) - 0.002) < 4


@pytest.mark.parametrize("rule", [score_function, rws, rem, partial(rem, version=2), partial(rem, n_backward=3)])
def test_each_loss_leaves_the_other_network_alone(linear, rule):
    loadings, *proposal = parameters = linear.copies(3)
    losses = rule(linear.condition(*parameters))
    assert torch.autograd.grad(losses.generative, proposal, allow_unused=True, retain_graph=True) == (None, None)
    assert torch.autograd.grad(losses.recognition, loadings, allow_unused=True) == (None,)


@pytest.mark.parametrize("rule", [score_function, iwae, renyi, rws, rem, partial(rem, version=2)])
def test_a_constant_in_the_log_joint_changes_no_gradient(linear, rule):
    found = []
    for offset in (0.0, -5000.0):
        torch.manual_seed(1)
        found.append(linear.gradients(rule, 4, offset))
    torch.testing.assert_close(*found)


def test_the_models_gradients_of_iwae_rws_and_rem_coincide_on_shared_draws(linear):
    found = []
    for rule in (iwae, rws, rem):
        torch.manual_seed(1)
        found.append(linear.gradients(rule, 4)[:, LOADINGS])
    torch.testing.assert_close(found[0], found[1])
    torch.testing.assert_close(found[0], found[2])


def toward(posterior, proposal):
    return Conditioned.from_log_joint(lambda latents: posterior.log_prob(latents).sum(-1), proposal)


@pytest.mark.parametrize(("rule", "expected"), [(rws, -0.44), (iwae, -0.06)])
def test_rws_and_iwae_train_the_proposal_differently(rule, expected):
    mean = torch.full((50_000, 1), 0.5, requires_grad=True)
    (gradient,) = torch.autograd.grad(rule(toward(Normal(0.0, 1.0), Normal(mean, 1)), 10).recognition, mean)
    assert -gradient.sum() == pytest.approx(expected, abs=0.01)


@pytest.mark.parametrize(("covariance", "variance"), [("weighted", 0.25), ("shrunk", 0.25), ("unweighted", 2)])
def test_the_three_covariances(covariance, variance):
    latents = torch.randn(100_000, 1, 1)
    weights = normalised((Normal(1, 0.5).log_prob(latents) - Normal(0, 1).log_prob(latents))[..., 0])
    matched = match_moments(latents, weights, covariance)
    assert (matched.mean.item(), matched.variance.item()) == pytest.approx((1, variance), rel=0.02)


def test_shrinking_keeps_rem_from_narrowing_or_widening_the_proposal():
    def learned_deviation(covariance, size=20):
        mean, log_scale = torch.zeros(size, requires_grad=True), torch.zeros(size, requires_grad=True)
        optimizer, scales = torch.optim.Adam([mean, log_scale], 0.04), []
        for _ in range(200):
            proposal = Normal(mean.expand(8, size), log_scale.exp())
            rem(toward(Normal(0.0, 0.3), proposal), 50, covariance=covariance).recognition.backward()
            optimizer.step()
            optimizer.zero_grad()
            scales.append(log_scale.exp().mean().item())
        return sum(scales[-50:]) / 50

    assert learned_deviation("shrunk") == pytest.approx(0.29, abs=0.015)
    assert learned_deviation("weighted") < 0.25
    assert learned_deviation("shrunk", size=60) == pytest.approx(0.3, abs=0.03)


def test_widening_lowers_the_excess_precision():
    latents, weights = torch.randn(30, 2000, 10), torch.full((30, 2000), 1 / 30)
    plain, wide = (match_moments(latents, weights, widen=widen).precision_matrix.mean(0).diag() for widen in (0, 1))
    assert plain.mean() > 1.3
    assert 1 < wide.mean() < 0.86 * plain.mean()


@pytest.mark.parametrize("covariance", ["shrunk", "weighted", "unweighted"])
@pytest.mark.parametrize("scale", [1e-3, 1, 1e3])
def test_moments_are_matched_with_fewer_particles_than_dimensions(covariance, scale):
    matched = match_moments(scale * torch.randn(3, 50, 30), normalised(30 * torch.randn(3, 50)), covariance)
    assert matched.log_prob(matched.sample()).isfinite().all()


@pytest.mark.parametrize("alpha", [-0.5, 0, 0.5, 1, 2])
def test_the_renyi_bound_of_a_shifted_gaussian(alpha):
    model = toward(Normal(0.0, 1.0), Normal(torch.full((40, 1), 0.6), 1))
    bounds = renyi_bound(model.densities(model.proposal.sample((20_000,))).log_weights(), alpha)
    assert errors(bounds, -alpha * 0.6**2 / 2) < 4


@settings(derandomize=True, deadline=None, max_examples=30)
@given(st.lists(st.floats(-300, 300), min_size=1, max_size=20))
def test_the_renyi_bound_never_rises_with_alpha(values):
    logs = torch.tensor(values, dtype=torch.float64)[:, None]
    bounds = torch.cat([renyi_bound(logs, alpha) for alpha in (-math.inf, -3, 0, 0.5, 1, 2, math.inf)])
    assert (bounds.diff() <= 1e-9).all()
    assert bounds[[0, -1]].tolist() == [max(values), min(values)]


@settings(derandomize=True, deadline=None, max_examples=20)
@given(st.lists(st.floats(-4, 4), min_size=5, max_size=12), st.integers(1, 4))
def test_thinning_keeps_every_weights_expectation_and_repeats_no_particle(values, n_kept):
    weights = torch.tensor(values).softmax(0)[:, None].expand(-1, 4000)
    indices, kept = thin(weights, n_kept)
    torch.testing.assert_close(kept.sum(0), torch.ones(4000))
    assert (indices.diff(dim=0) > 0).all()
    assert (kept >= pick(weights, indices) - 1e-6).all()
    spread = torch.zeros(len(values), 4000).scatter_add(0, indices, kept)
    assert ((spread.mean(1) - weights[:, 0]).abs() < 5 * (weights[:, 0] / n_kept / 4000).sqrt() + 1e-3).all()


@pytest.mark.parametrize(("rule", "n_particles", "n_rows"), [(score_function, 4, 20_000), (rws, 2000, 200)])
def test_discrete_latents_get_the_enumerated_gradient(rule, n_particles, n_rows):
    def log_likelihood(latents):
        return Normal(latents @ torch.tensor([1.0, -2.0, 0.5]), 1).log_prob(torch.tensor(0.7))

    start, prior = torch.tensor([0.4, -0.3, 0.1], requires_grad=True), Bernoulli(torch.full((3,), 0.3))
    states = torch.tensor(list(itertools.product([0.0, 1.0], repeat=3)))
    log_joint = log_likelihood(states) + prior.log_prob(states).sum(1)
    log_proposal = Bernoulli(logits=start).log_prob(states).sum(1)
    exact = log_joint.softmax(0) @ log_proposal if rule is rws else log_proposal.exp() @ (log_joint - log_proposal)

    logits = start.detach().repeat(n_rows, 1).requires_grad_()
    losses = rule(Conditioned(prior, Bernoulli(logits=logits), log_likelihood), n_particles)
    assert errors(-n_rows * torch.autograd.grad(losses.total, logits)[0], torch.autograd.grad(exact, start)[0]) < 4


@pytest.mark.parametrize("rule", [elbo, iwae, rem])
def test_rules_that_need_real_latents_say_so(rule):
    coins = Bernoulli(torch.full((4, 3), 0.5))
    with pytest.raises(InputError, match="rws"):
        rule(Conditioned(coins, coins, lambda latents: latents.sum(-1)))


def test_a_likelihood_that_would_broadcast_is_refused():
    model = Conditioned(Normal(0.0, 1.0), Normal(torch.zeros(4, 4), 1), lambda latents: latents.sum((-1, -2)))
    with pytest.raises(InputError, match="one value for each particle and row"):
        iwae(model, 4)


def test_the_kl_weight_rises_from_a_tenth_to_one():
    model = Conditioned(Normal(0.0, 1.0), Normal(torch.full((1, 1), 2.0), 1), lambda latents: 0 * latents[..., 0])
    losses = [NamedRule("elbo", kl_warmup=10)(model, epochs) for epochs in (0, 5, 10, 11)]
    assert [each.total.item() for each in losses] == pytest.approx([0.2, 1.1, 2, 2])
    assert [each.bound.item() for each in losses] == pytest.approx([-2] * 4)
