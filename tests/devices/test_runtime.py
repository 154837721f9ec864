"""Choosing a device, sharing it with the caller, and running out of its memory."""

import signal

import numpy as np
import pytest
import torch

import dpgm
from dpgm import devices, inference
from dpgm.cli import main
from dpgm.errors import InputError
from dpgm.inference.seeding import seeded

from .cases import CASES
from .modes import Traffic
from .test_models import ROUNDING, assert_alike, learned, watched


def test_auto_takes_the_gpu(device):
    assert CASES["rbm"].fitted("auto")._coder.network.weights.device.type == torch.device(device).type


def test_auto_does_without_a_gpu_that_does_not_work(driver):
    driver.free_bytes = 0
    with pytest.warns(UserWarning, match="cannot be used .*out of memory"):
        assert devices.choose_device("auto").type == "cpu"


@pytest.mark.parametrize("missing", ["sim:2", "cuda:99", "gpu", "meta"])
def test_a_missing_device_is_refused(driver, missing):
    with pytest.raises(InputError, match="There is no device"):
        CASES["vae"].fitted(missing)


def test_cudnn_is_exact_within_a_fit_and_the_callers_settings_come_back(device):
    module, cudnn = torch.get_device_module(device), torch.backends.cudnn

    def settings():
        return cudnn.conv.fp32_precision, cudnn.rnn.fp32_precision, cudnn.deterministic, module.current_device()

    before, state = settings(), module.get_rng_state(device)
    with seeded(0, device=torch.device(device)):
        assert settings() == ("ieee", "ieee", True, torch.device(device).index)
        torch.rand(2, device=device)
    assert settings() == before
    assert torch.equal(module.get_rng_state(device), state)


def test_a_lack_of_memory_is_a_message(device):
    with pytest.raises(InputError, match="run out of memory"), seeded(0, device=torch.device(device)):
        torch.empty(2**40, device=device)


def test_the_command_says_so_in_two_lines(driver, tmp_path, capsys):
    np.save(tmp_path / "rows.npy", CASES["vae"].data())
    driver.free_bytes = 1000
    assert main(["fit", str(tmp_path / "rows.npy"), "--model", "vae", "--out", str(tmp_path / "fit"), "--quiet"]) == 2
    assert capsys.readouterr().err.splitlines()[-2] == "dpgm: The GPU (sim:0) has run out of memory."


@pytest.mark.parametrize("case", ["etm", "vae", "rbm", "gan"])
def test_data_that_are_too_large_stay_on_the_host_and_give_the_same_model(device, case, monkeypatch):
    usual = watched(device, case)
    monkeypatch.setattr(devices, "_SHARE_FOR_DATA", 0)
    model, steps, _ = watched.__wrapped__(device, case)
    assert min(steps)[0] > min(usual.steps)[0] + 1000
    assert_alike(learned(model), learned(usual.model), rtol=0)


def test_a_checkpoint_from_a_gpu_is_refused_on_the_cpu(device, tmp_path):
    case, path = CASES["rbm"], tmp_path / "state"
    with pytest.raises(KeyboardInterrupt):
        case.model("auto", callbacks=lambda _: signal.raise_signal(signal.SIGINT)).fit_resumably(case.data(), path)
    with pytest.raises(InputError, match="differ in device"):
        case.model("cpu").fit_resumably(case.data(), path)
    assert case.model(device).fit_resumably(case.data(), path).n_epochs_ == 2


def test_the_samplers_find_a_gaussian(device):
    mean = torch.tensor([1.0, -2.0], device=device)

    def log_density(x):
        return -(x - mean).square().sum(-1) / 2

    chains = inference.sample_posterior(log_density, {"x": 2}, n_draws=10, n_warmup=20, device=device)
    posterior = inference.fit_posterior(log_density, {"x": 2}, n_steps=100, learning_rate=0.3, device=device)
    with seeded(0, device=mean.device):
        base = torch.distributions.Independent(torch.distributions.Normal(0 * mean, 2 + 0 * mean), 1)
        particles, draws = inference.svgd(log_density, base.sample((20,)), 60), posterior.sample(1000)["x"]
        normaliser = inference.log_normaliser(log_density, base, 400, 3)
    for values in (chains["x"].flatten(0, 1), draws, particles):
        assert values.device == mean.device
        np.testing.assert_allclose(values.mean(0).cpu(), [1, -2], atol=0.2)
    assert chains.summary()["r_hat"].max() < 1.3
    assert abs(normaliser.log_likelihood - np.log(2 * np.pi)) < 4 * normaliser.standard_error


def test_the_pretrained_encoder_gives_the_cpus_vectors(device, tmp_path, monkeypatch):
    transformers = pytest.importorskip("transformers")
    words = ["[PAD]", "[UNK]", "[CLS]", "[SEP]", "[MASK]", "ship", "sail", "barn"]
    transformers.BertTokenizer(vocab={word: number for number, word in enumerate(words)}).save_pretrained(tmp_path)
    sizes = {"hidden_size": 8, "num_hidden_layers": 1, "num_attention_heads": 2, "intermediate_size": 8}
    with seeded(0):
        transformers.BertModel(transformers.BertConfig(vocab_size=len(words), **sizes)).save_pretrained(tmp_path)
    texts = ["ship sail", "ship barn", "barn sail"] * 5
    with Traffic() as traffic:
        found = dpgm.embed(texts, tmp_path, device=device).matrix
    assert "embedding" in traffic.operators
    monkeypatch.setattr(torch.cpu, "get_capabilities", dict)
    np.testing.assert_allclose(found, dpgm.embed(texts, tmp_path, device="cpu").matrix, **ROUNDING)
