import math

import pytest
import torch
from scipy import special
from torch import nn
from torch.distributions import Gamma, MultivariateNormal, Normal, Poisson, constraints

from dpgm.errors import DivergenceError, InputError
from dpgm.inference import Diagonal, Losses, fit_posterior, refine, row_bound
from dpgm.inference.adam import Adam
from dpgm.inference.learner import TOLERANCE, GradientLearner, rate_factor
from dpgm.inference.refinement import optimise
from dpgm.training import train


def bound_of(rows, loadings):
    family = Diagonal(2)
    return row_bound(family, family.prior(rows), lambda z: Normal(z.tanh() @ loadings, 0.5).log_prob(rows).sum(-1))


def doubles(*shape):
    return torch.randn(shape, dtype=torch.float64)


def test_refinement_is_differentiated_through_its_steps():
    rows, noise = doubles(3, 4), doubles(5, 1, 3, 2)

    def final_bound(parameters, loadings):
        bound = bound_of(rows, loadings)
        return bound(refine(parameters, bound, noise[1:]), noise[0])

    assert torch.autograd.gradcheck(final_bound, (doubles(3, 4).requires_grad_(), doubles(2, 4).requires_grad_()))


def test_inexact_refinement_keeps_the_proposals_loss_from_the_model():
    parameters, loadings = doubles(3, 4).requires_grad_(), doubles(2, 4).requires_grad_()
    refine(parameters, bound_of(doubles(3, 4), loadings), doubles(2, 1, 3, 2), exact=False).sum().backward()
    assert loadings.grad is None
    assert parameters.grad.eq(1).all()


def test_refinement_follows_its_recurrence_for_each_row_alone():
    slopes = torch.tensor([[3.0, 0.0], [30.0, 40.0]])
    refined = refine(torch.zeros(2, 2), lambda values, _: (values * slopes).sum(1), torch.zeros(2), step_size=0.1)
    # Velocities are 1 and 1.5 times the gradient, and the second row's is clipped to a norm of 5.
    torch.testing.assert_close(refined, 0.25 * torch.tensor([[3.0, 0.0], [3.0, 4.0]]))


def test_refinement_does_not_depend_on_the_batch_and_no_steps_change_nothing():
    rows, loadings, parameters, noise = doubles(6, 4), doubles(2, 4), doubles(6, 4), doubles(10, 1, 6, 2)
    together = refine(parameters, bound_of(rows, loadings), noise)
    torch.testing.assert_close(together[:1], refine(parameters[:1], bound_of(rows[:1], loadings), noise[:, :, :1]))
    assert torch.equal(refine(parameters, bound_of(rows, loadings), noise[:0]), parameters)


def test_a_proposal_with_no_encoder_reaches_the_mean_field_optimum(linear):
    model, noise = linear.condition(*linear.copies(1)), doubles(300, 16, 1, 2)
    bound = row_bound(Diagonal(2), model.prior, model.log_likelihood)
    mean, log_variance = optimise(0 * doubles(1, 4), bound, torch.cat([noise, -noise], 1), rate=0.3)[0].chunk(2)
    posterior = linear.posterior(linear.start["loadings"])
    torch.testing.assert_close(mean, posterior.mean, atol=0.01, rtol=0)
    torch.testing.assert_close(log_variance, -posterior.precision_matrix.diag().log(), atol=0.1, rtol=0)


@pytest.mark.parametrize(("proposal", "rule"), [("full", "elbo"), ("full", "rem"), ("flow", "iwae"), ("full", "score")])
def test_black_box_inference_finds_a_correlated_posterior_and_its_evidence(proposal, rule):
    truth = MultivariateNormal(torch.tensor([2.0, -1.0]), torch.tensor([[0.5, 0.3], [0.3, 0.4]]))
    posterior = fit_posterior(
        lambda weights: truth.log_prob(weights) - 7, {"weights": 2}, proposal=proposal, rule=rule, n_steps=300
    )
    draws = posterior.sample(20_000)["weights"]
    torch.testing.assert_close(draws.mean(0), truth.mean, atol=0.05, rtol=0)
    torch.testing.assert_close(draws.T.cov(), truth.covariance_matrix, atol=0.05, rtol=0)
    assert posterior.evidence().log_likelihood.item() == pytest.approx(-7, abs=0.02)


def test_black_box_inference_respects_a_support():
    counts = torch.tensor([3.0, 5, 4, 6, 2, 4])

    def log_joint(rate):
        return Gamma(2.0, 1.0).log_prob(rate) + Poisson(rate[:, None]).log_prob(counts).sum(1)

    posterior = fit_posterior(log_joint, {"rate": ()}, supports={"rate": constraints.positive}, n_steps=300)
    evidence = special.gammaln(26) - 26 * math.log(7) - special.gammaln(counts.numpy() + 1).sum()
    assert posterior.sample(20_000)["rate"].mean() == pytest.approx(26 / 7, abs=0.04)
    assert posterior.evidence().log_likelihood.item() == pytest.approx(evidence, abs=0.01)


@pytest.mark.parametrize("proposal", ["diagonal", "full"])
def test_black_box_inference_needs_no_units(proposal):
    truth = Normal(torch.tensor([5e4, -3e3, 0.01]), torch.tensor([4e3, 1.0, 0.01]))
    draws = fit_posterior(lambda z: truth.log_prob(z).sum(1), {"z": 3}, proposal=proposal, n_steps=1000).sample(20_000)
    deviation, mean = torch.std_mean((draws["z"] - truth.loc) / truth.scale, 0)
    assert mean.abs().max() < 0.1
    assert (deviation - 1).abs().max() < 0.1


def test_a_log_joint_that_is_not_summed_is_refused():
    with pytest.raises(InputError, match="Sum it over the data"):
        fit_posterior(lambda mean: Normal(mean, 1).log_prob(torch.zeros(5)), {"mean": 1})


def test_burdas_schedule_changes_where_he_changed_it():
    factors = [rate_factor("burda", epoch, 3280) for epoch in range(3280)]
    assert [epoch for epoch in range(1, 3280) if factors[epoch] != factors[epoch - 1]] == [1, 4, 13, 40, 121, 364, 1093]
    assert (factors[0], factors[-1]) == pytest.approx((1, 0.1))


def climbing(term, **options):
    """A weight that rises by 1 in each step, and by 3 in an epoch."""
    module = nn.ParameterList([torch.zeros(1)])

    def losses(batch, epochs):
        value = term(module[0])
        return Losses(loss := (value - module[0]).sum(), loss, value.detach(), value.detach(), {"odd term": value})

    optimizers = [Adam(module.parameters(), 1.0)]
    return module[0], GradientLearner(
        module, lambda: range(3), losses, optimizers, max_epochs=9, schedule="constant", **options
    )


@pytest.mark.parametrize(
    ("term", "culprit"),
    [
        (lambda weight: 0 * (8.5 - weight).log(), "odd term"),
        (lambda weight: 0 * (6.5 - weight).sqrt().where(weight < 6.5, 0), "gradient of 0"),
    ],
)
def test_divergence_names_its_cause_and_leaves_the_last_good_state(term, culprit):
    weight, learner = climbing(term)
    with pytest.raises(DivergenceError, match=f"The {culprit} stopped being finite in epoch 3.*after epoch 2"):
        train(learner, max_epochs=9, tolerance=TOLERANCE)
    assert weight.item() == pytest.approx(6, abs=1e-3)


def test_validation_stops_the_fit_and_brings_back_the_best_state():
    weight, learner = climbing(lambda weight: 0 * weight, validate=lambda: -abs(weight.item() - 9), patience=2)
    history = train(learner, max_epochs=9, tolerance=TOLERANCE)
    learner.finish()
    assert (len(history), history[-1].converged) == (5, True)
    assert weight.item() == pytest.approx(9, abs=1e-3)
