"""What the decoders of images and of texts must both do: every rule, refinement, and bounded memory."""

import numpy as np
import pytest
import torch

import dpgm
from dpgm.inference import families
from dpgm.inference.proposals import Diagonal
from dpgm.inference.refinement import refine, row_bound
from dpgm.neural.autoencoders import pieces, pixels
from dpgm.neural.autoencoders.lstm import LSTMDecoder
from dpgm.neural.autoencoders.parts import Shape

RULES = [{"rule": rule} for rule in ("score", "iwae", "renyi", "vr-max", "rws", "rem", "rem2")]
PROPOSALS = [{"proposal": "full"}, {"proposal": "flow"}, {"proposal": "binary", "rule": "rws"}]
REFINED = [{"refine_steps": 2}, {"refine_steps": 1, "rule": "iwae", "proposal": "full"}, {"proposal": "mean-field"}]
DATA = {
    "pixelcnn": np.tile([[1, 0, 1], [0, 1, 0]], (16, 1, 1)),
    "lstm": ["a b c", "a b c", "a b c", ""] * 4,
}


@pytest.mark.parametrize("options", RULES + PROPOSALS + REFINED, ids=str)
@pytest.mark.parametrize("network", DATA)
def test_every_rule_and_proposal_raises_the_bound(network, options):
    sizes = {"hidden_size": 8, "n_layers": 1, "encoder_layers": 1, "max_epochs": 8, "n_particles": 20}
    model = dpgm.VAE(2, network=network, skip=True, learning_rate=0.03, dropout=0.1, **sizes | options)
    history = model.fit(DATA[network]).history_
    assert history[-1] > history[0] + 0.2


@pytest.fixture(params=["images", "texts"])
def refined_bound(request, stirred):
    """A decoder in training, and the ELBO after refinement as a function of the first proposal."""
    shape = Shape(2, hidden_size=3, n_layers=2, skip=True, dropout=0.3)
    if request.param == "images":
        decoder, batch = (
            pixels.PixelDecoder(families.Bernoulli(12), (2, 3, 2), shape),
            torch.rand(3, 12).double().round(),
        )
    else:
        decoder, batch = LSTMDecoder(1030, 3, shape), torch.tensor([[1, 1029, 2, 0], [0, 0, 0, 0], [1025, 0, 0, 0]])
    decoder.refine_steps = 2
    decoder, family, noise = stirred(decoder).train(), Diagonal(2), torch.randn(3, 2, 3, 2).double()

    def bound_after(parameters):
        torch.manual_seed(0)
        bound = row_bound(family, family.prior(parameters), decoder.likelihood(batch))
        return bound(refine(parameters, bound, noise[:2], step_size=0.2), noise[2]).sum()

    return decoder, bound_after, torch.randn(3, 4).double().requires_grad_()


def test_gradients_through_refinement_match_finite_differences(refined_bound):
    decoder, bound_after, parameters = refined_bound
    inputs = [parameters, *decoder.parameters()]
    directions = [torch.randn_like(values) for values in inputs]
    gradients = torch.autograd.grad(bound_after(parameters), inputs)
    ends = []
    for step in (1e-6, -2e-6):
        for values, direction in zip(inputs, directions, strict=True):
            values.data += step * direction
        ends.append(bound_after(parameters).item())
    slope = sum((gradient * direction).sum() for gradient, direction in zip(gradients, directions, strict=True))
    assert slope.item() == pytest.approx((ends[0] - ends[1]) / 2e-6, rel=1e-5)


def test_recomputing_in_pieces_keeps_the_gradients_and_drops_the_graph(refined_bound, monkeypatch):
    decoder, bound_after, parameters = refined_bound

    def run():
        bound = bound_after(parameters)
        return bound, graph_size(bound), torch.autograd.grad(bound, [parameters, *decoder.parameters()])

    bound, size, gradients = run()
    for module, name in ((pieces, "_MOST_KEPT"), (pieces, "PIECE"), (pixels, "PIECE")):
        monkeypatch.setattr(module, name, 1)
    again, smaller, others = run()
    assert torch.allclose(bound, again)
    assert all(map(torch.allclose, gradients, others))
    assert smaller < size / 2


def graph_size(result):
    seen, waiting = set(), [result.grad_fn]
    while waiting:
        if (node := waiting.pop()) is not None and node not in seen:
            seen.add(node)
            waiting += [earlier for earlier, _ in node.next_functions]
    return len(seen)
