import itertools
import math

import pytest
import torch

from dpgm.inference import ContrastiveDivergence
from dpgm.inference.seeding import seeded
from dpgm.neural import layers
from dpgm.neural.energy.fitting import CentredMachine
from dpgm.neural.energy.machine import Machine
from dpgm.neural.energy.units import NativeUnits, SparseUnits, Units


@pytest.fixture(autouse=True)
def seed():
    with seeded(0):
        yield


def states(n):
    return torch.tensor(list(itertools.product([0.0, 1.0], repeat=n)))


def random_machine(n_visible=8, n_hidden=5):
    machine = Machine(n_visible, n_hidden)
    for values in machine.buffers():
        values.normal_()
    return machine


def log_masses(machine):
    """Of each visible state, by a sum over every hidden one."""
    visible, hidden = map(states, machine.weights.shape)
    joint = (
        visible @ machine.weights @ hidden.T + (visible @ machine.visible_bias)[:, None] + hidden @ machine.hidden_bias
    )
    return joint.logsumexp(1)


@pytest.mark.parametrize("shape", [(8, 5), (5, 8), (1, 1)])
def test_free_energy_and_partition_match_enumeration(shape):
    machine = random_machine(*shape)
    torch.testing.assert_close(-machine.free_energy(states(shape[0])), log_masses(machine))
    assert machine.exact_log_partition() == pytest.approx(log_masses(machine).logsumexp(0).item(), abs=1e-4)


@pytest.mark.parametrize(("n_chains", "n_steps"), [(200, 500), (50_000, 3)])
def test_annealing_matches_enumeration(n_chains, n_steps):
    machine = random_machine()
    found = machine.annealed_partition(n_chains, n_steps)
    assert abs(found.log_partition - log_masses(machine).logsumexp(0)) < 4 * found.standard_error < 0.1


def test_samples_have_the_model_s_frequencies():
    machine = random_machine(4, 3)
    drawn = machine.sample(20_000, 40, mean=False) @ torch.tensor([8.0, 4, 2, 1])
    expected = 20_000 * log_masses(machine).softmax(0)
    assert ((drawn.long().bincount(minlength=16) - expected).abs() < 4 * expected.sqrt() + 1).all()


def test_the_pseudo_likelihood_sums_the_conditionals():
    machine = random_machine(4, 3)
    masses = log_masses(machine)
    exact = sum(masses - masses.logaddexp(masses[torch.arange(16) ^ bit]) for bit in (1, 2, 4, 8))
    torch.testing.assert_close(machine.pseudo_likelihood(states(4)), exact)


def test_many_sweeps_approach_the_exact_gradient_and_one_does_not():
    machine, data = random_machine(), torch.rand(10, 8).round().repeat(2000, 1)
    machine.weights.requires_grad_()
    exact = torch.autograd.grad(machine.free_energy(data).mean() + log_masses(machine).logsumexp(0), machine.weights)[0]
    rules = (ContrastiveDivergence(machine.free_energy, machine.sweep, k) for k in (1, 30))
    short, long = ((torch.autograd.grad(rule(data), machine.weights)[0] - exact).abs().max() for rule in rules)
    assert long < 4 * 0.5 / math.sqrt(len(data)) < short


@pytest.mark.parametrize(
    ("units", "is_rough", "n_hidden"),
    [
        (Units, False, 5),
        (NativeUnits, False, 5),
        (NativeUnits, True, 5),
        (SparseUnits, True, 5),
        (SparseUnits, True, 32),
    ],
)
def test_the_trained_form_has_the_rule_s_gradient(units, is_rough, n_hidden, monkeypatch):
    monkeypatch.setattr(layers, "HAS_BFLOAT16", is_rough)
    rows, tolerance = (torch.rand(50, 8) < 0.3).float(), 0.01 if is_rough and units is NativeUnits else 1e-5
    machine = CentredMachine(rows, n_hidden)
    machine.units = units
    machine.weights.data.normal_()
    chains = torch.rand(30, 8).round()

    def free_energy(visible):
        centred = visible - machine.centre
        logits = centred @ machine.weights + machine.hidden_bias
        return -(centred @ machine.visible_bias) - torch.nn.functional.softplus(logits).sum(1)

    loss = ContrastiveDivergence(free_energy, lambda _: chains)(rows)
    machine.set_gradients(rows, chains)
    for weights, wanted in zip(
        machine.parameters(), torch.autograd.grad(loss, list(machine.parameters())), strict=True
    ):
        torch.testing.assert_close(weights.grad, wanted, atol=tolerance, rtol=0)
    assert (machine.plain().free_energy(rows) - free_energy(rows)).std() < 1e-4


@pytest.mark.parametrize("units", [Units, NativeUnits])
def test_tosses_have_the_right_chances_and_are_independent(units):
    chances, n = torch.tensor([0, 0.001, 0.3, 0.5, 0.5, 0.999, 1]), 200_000
    first, second = (units.toss(chances.logit().repeat(n, 1) - 1, torch.ones(7)).double() for _ in range(2))
    assert ((first.mean(0) - chances).abs() <= 4 * (chances * (1 - chances) / n).sqrt()).all()
    neighbours = torch.stack([first[1:, 3], first[:-1, 3], first[1:, 4], second[1:, 3]])
    assert (neighbours.corrcoef() - torch.eye(4)).abs().max() < 4 / math.sqrt(n)


def test_the_units_suit_the_data():
    sparse, dense = (torch.rand(20, 256) < 0.1).float(), (torch.rand(20, 256) < 0.5).float()
    found = [CentredMachine(rows, size).units for rows, size in [(sparse, 8), (sparse, 256), (dense, 256)]]
    assert found == [Units, SparseUnits, NativeUnits]
