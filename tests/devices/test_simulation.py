"""The simulated GPU refuses what CUDA refuses. Where there is a real one, it must refuse the same."""

import pickle

import numpy as np
import pytest
import torch

from dpgm.inference.adam import Adam
from dpgm.neural.autoencoders import arrays, lstm

from .cases import BATCH_SIZE, CASES, drawn_answers
from .modes import Traffic
from .test_models import watched


def through_lstm(x, *, is_training, n_derivatives):
    x = x[None].requires_grad_()
    value = torch.nn.LSTM(3, 3).to(x.device).train(is_training)(x)[0].square().sum()
    for remaining in reversed(range(n_derivatives)):
        value = torch.autograd.grad(value, x, create_graph=bool(remaining))[0].square().sum()


def step_with_a_transposed_gradient(x):
    x.grad = x.clone().T
    Adam([x], 0.1).step()


MISTAKES = {
    "sum": lambda x: x + torch.ones(3),
    "product": lambda x: x @ torch.ones(3, 3),
    "stack": lambda x: torch.stack([x.sum(), torch.ones(())]),
    "into the host": lambda x: torch.zeros(()).add_(x.sum()),
    "index_select": lambda x: x.index_select(0, torch.tensor([0])),
    "index of the host": lambda x: torch.ones(3)[x.long()],
    "numpy": lambda x: x.numpy(),
    "asarray": lambda x: np.asarray(x),
    "generator": lambda x: x.normal_(generator=torch.Generator()),
    "mkldnn": lambda x: x.to_mkldnn(),
    "integer product": lambda x: x.long() @ x.long(),
    "fused adam": step_with_a_transposed_gradient,
    "lstm outside training": lambda x: through_lstm(x, is_training=False, n_derivatives=1),
    "lstm twice": lambda x: through_lstm(x, is_training=True, n_derivatives=2),
}


@pytest.mark.parametrize("mistake", MISTAKES)
def test_a_mistake_passes_on_the_cpu_and_fails_on_the_device(device, mistake):
    MISTAKES[mistake](torch.ones(3, 3))
    with pytest.raises((RuntimeError, TypeError)):
        MISTAKES[mistake](torch.ones(3, 3, device=device))


def test_numbers_and_indices_may_come_from_the_host(device):
    x = torch.arange(3.0, device=device)
    assert (x * torch.tensor(2.0))[torch.tensor([2, 1])].tolist() == [4, 2]


def test_the_simulated_devices_are_apart_and_have_no_pickles(driver):
    with pytest.raises(RuntimeError, match="same device"):
        torch.ones(2, device="sim:0") + torch.ones(2, device="sim:1")
    with pytest.raises(RuntimeError, match="pickle"):
        pickle.dumps(torch.ones(2, device="sim"))


def test_traffic_is_counted(device):
    with Traffic() as traffic:
        x = torch.ones(5).to(device) + torch.ones(5).to(device, non_blocking=True)
        x.sum().item(), x[x > 0], x.cpu(), x[torch.tensor([0])], x.exp()
    assert traffic.bytes_sent == 20 + 20 + 8
    assert traffic.waits == ["_to_copy", "_local_scalar_dense", "index", "_to_copy", "index"]


def test_rows_that_are_left_on_the_host_are_noticed(device, monkeypatch):
    monkeypatch.setattr(arrays, "home_for", lambda n_bytes, device: "cpu")
    assert min(watched.__wrapped__(device, "vae").steps)[0] > 80 * BATCH_SIZE


def test_annealing_through_cudnn_is_noticed(device, monkeypatch):
    monkeypatch.setattr(lstm, "_stepped", lambda layer, inputs, state: layer(inputs, state))
    with pytest.raises(RuntimeError, match="training mode"):
        drawn_answers(watched(device, "vae-lstm").model, CASES["vae-lstm"].data()[:2])
