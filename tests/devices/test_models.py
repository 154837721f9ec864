"""Every torch model on a device."""

import os
import pickle
import signal
import socket
import subprocess
import sys
from copy import deepcopy
from functools import cache, partial
from itertools import product
from pathlib import Path
from typing import Any, NamedTuple
from unittest.mock import patch

import numpy as np
import pytest

from dpgm.inference import lasting
from dpgm.neural.autoencoders.softmax import TieredSoftmax

from .cases import BATCH_SIZE, CASES, drawn_answers, exact_answers
from .modes import HostNoise, Traffic

# The most times in a usual step that the host waits for the device, for the cases whose names start so. Else 1.
MOST_WAITS = {
    "gan": 2,
    "presgan": 4,
    "topic-rnn": 10,
    "vae-lstm": 4,
    "vae-flow": 25,
    "vae-mean-field": 2,
    "vae-one-hot": 3,
    "vae-own": 3,
}
# The operators that add in no fixed order on CUDA, by torch's documentation, and the cases that may use them.
UNORDERED = {"index_add", "index_add_", "scatter_add", "scatter_add_", "_adaptive_avg_pool2d_backward"}
MAY_DIFFER = ("vae-lstm", "vae-pixelcnn", "vae-classes", "vae-one-hot", "topic-rnn")
ROUNDING = {"rtol": 5e-3, "atol": 5e-3}


class Watched(NamedTuple):
    """A fit, and the bytes sent, the waits and the operators of each of its steps."""

    model: Any
    steps: list[tuple[int, list[str]]]
    operators: set[str]


@cache
def watched(device, name):
    steps, pause = [], lasting.pause

    def note():
        steps.append((traffic.bytes_sent, traffic.waits))
        traffic.bytes_sent, traffic.waits = 0, []
        pause()

    with Traffic() as traffic, patch.object(lasting, "pause", note):
        return Watched(CASES[name].fitted(device), steps, traffic.operators)


def assert_alike(found, wanted, **tolerance):
    assert found.keys() == wanted.keys()
    for key, value in found.items():
        if np.asarray(value).dtype.kind == "U":
            assert value == wanted[key]
        else:
            np.testing.assert_allclose(value, wanted[key], err_msg=key, **tolerance)


def learned(model):
    return {key: value for key, value in model._state().items() if isinstance(value, np.ndarray)}


def test_a_step_sends_no_rows_and_seldom_waits(device, name):
    _, steps, operators = watched(device, name)
    assert {"mm", "addmm"} & operators
    # An epoch's first step also counts what came before it. A row of numbers or of counts takes over 200 bytes.
    n_bytes, waits = min(steps[1:], key=lambda step: (step[0], len(step[1])))
    assert n_bytes <= 80 * BATCH_SIZE
    assert len(waits) <= next((most for start, most in MOST_WAITS.items() if name.startswith(start)), 1)


def test_given_the_same_noise_it_fits_scores_and_samples_as_the_cpu_does(device, name, monkeypatch):
    # The CPU's own shortcuts: bfloat16, and another optimiser for the words' rows.
    monkeypatch.setattr("dpgm.neural.layers.HAS_BFLOAT16", False)
    case, found = CASES[name], []
    changes = {"sparse_updates": False} if "hidden_sizes" in case.options else {}
    with HostNoise():
        model = case.fitted(device, **changes)
    np.testing.assert_allclose(model.history_, case.fitted("cpu", **changes).history_, **ROUNDING)
    for where in (device, "cpu"):
        with HostNoise():
            model.set_params(device=where)
            found.append(exact_answers(model, case.data()[:4]) | drawn_answers(model, case.data()[:4]))
    assert_alike(*found, **ROUNDING)


def test_a_stopped_fit_resumes_to_the_model_that_its_seed_gives(device, name, tmp_path):
    case, (unbroken, steps, operators), pause, seen = CASES[name], watched(device, name), lasting.pause, []

    def interrupt():
        seen.append(None)
        if len(seen) == len(steps) - 1:
            signal.raise_signal(signal.SIGINT)
        pause()

    with patch.object(lasting, "pause", interrupt), pytest.raises(KeyboardInterrupt):
        case.model(device).fit_resumably(case.data(), tmp_path / "state", times=case.times())
    resumed = case.model(device).fit_resumably(case.data(), tmp_path / "state", times=case.times())
    assert name.startswith(MAY_DIFFER) or not UNORDERED & operators
    if device.startswith("cuda") and name.startswith(MAY_DIFFER):
        np.testing.assert_allclose(resumed.history_, unbroken.history_, **ROUNDING)
    else:
        assert_alike(learned(resumed), learned(unbroken), rtol=0)


def test_files_and_pickles_open_where_there_is_no_gpu(device, names, tmp_path):
    for name in names:
        model = watched(device, name).model
        answers = exact_answers(model, CASES[name].data()[:4])
        model.save(tmp_path / f"{name}.dpgm")
        (tmp_path / f"{name}.pickle").write_bytes(pickle.dumps((model, answers)))
    run = subprocess.run(
        [sys.executable, Path(__file__).with_name("elsewhere.py"), tmp_path],
        env=os.environ | {"CUDA_VISIBLE_DEVICES": ""},
        capture_output=True,
        text=True,
    )
    assert run.stdout.split() == sorted(names), run.stderr


@pytest.mark.usefixtures("in_full")
@pytest.mark.parametrize(("proposal", "start"), [("map", "elbo"), ("encoder", "inverse"), ("hmc", "joint")])
def test_a_presgans_other_proposals(device, proposal, start, monkeypatch):
    monkeypatch.setattr("dpgm.neural.adversarial.starts._STEPS", 5)
    monkeypatch.setattr("dpgm.neural.adversarial.likelihood._HMC_WARMUP", 2)
    monkeypatch.setattr("dpgm.neural.adversarial.likelihood._HMC_DRAWS", 10)
    model, rows = deepcopy(watched(device, "presgan-residual").model), CASES["presgan-residual"].data()[:2]
    how = {"proposal": proposal, "start": start, "training": rows}
    with HostNoise():
        found = [model.set_params(device=where).score_samples(rows, 30, **how) for where in (device, "cpu")]
    np.testing.assert_allclose(*found, **ROUNDING)


@pytest.mark.usefixtures("in_full")
@pytest.mark.parametrize("case", ["vae-lstm-iwae", "vae-lstm-refined", "vae-pixelcnn"])
def test_large_vocabularies_and_graphs(device, case, monkeypatch):
    monkeypatch.setattr("dpgm.neural.autoencoders.pieces._MOST_KEPT", 0)
    monkeypatch.setattr("dpgm.neural.autoencoders.lstm.TieredSoftmax", partial(TieredSoftmax, tier=16))
    with HostNoise():
        found = [CASES[case].fitted(where, max_epochs=1).history_ for where in (device, "cpu")]
    np.testing.assert_allclose(*found, **ROUNDING)


@pytest.mark.usefixtures("in_full")
def test_two_processes_fit_as_one_does(device, tmp_path):
    shared = ["etm", "vae-rem", "presgan"]
    torchrun = [sys.executable, "-m", "torch.distributed.run", "--nproc-per-node=2", "--master-addr=127.0.0.1"]
    with socket.socket() as probe:
        probe.bind(("127.0.0.1", 0))
        torchrun.append(f"--master-port={probe.getsockname()[1]}")
    member = [Path(__file__).with_name("member.py"), tmp_path, device.partition(":")[0], *shared]
    run = subprocess.run([*torchrun, *member], capture_output=True, text=True, timeout=500)
    assert run.returncode == 0, run.stderr
    for name, rank in product(shared, range(2)):
        found = np.load(tmp_path / f"{name}-{rank}.npy")
        np.testing.assert_allclose(found, watched(device, name).model.history_, **ROUNDING)
