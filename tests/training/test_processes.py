"""Two torchrun nodes on this machine, against one process."""

import os
import socket
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest
from scipy.io import mmwrite

from dpgm import team
from dpgm.cli import main

from .fits import FITS, data_of, first_gradients, learned, limits_of

BY_EM = [
    "etm",
    "etm-repaired",
    "etm-guided",
    "etm-stepwise",
    "lda-cavi",
    "lda-svi",
    "dynamic-etm",
    "dynamic-etm-sampled",
]
BY_GRADIENTS = ["vae", "vae-rem", "presgan", "gan", "etm-amortized"]
OTHERS = [name for name in FITS if name not in BY_EM + BY_GRADIENTS]


def free_port():
    with socket.socket() as probe:
        probe.bind(("127.0.0.1", 0))
        return probe.getsockname()[1]


def start_nodes(*command):
    torchrun = [sys.executable, "-m", "torch.distributed.run", "--nnodes=2", "--nproc-per-node=1"]
    meeting = ["--master-addr=127.0.0.1", f"--master-port={free_port()}"]
    return [
        subprocess.Popen(
            [*torchrun, *meeting, f"--node-rank={rank}", *map(str, command)],
            stdout=subprocess.PIPE,
            stderr=subprocess.STDOUT,
            text=True,
            env=os.environ | {"OMP_NUM_THREADS": "1", "CUDA_VISIBLE_DEVICES": ""},
        )
        for rank in range(2)
    ]


@pytest.fixture(scope="module")
def together(tmp_path_factory):
    folder = tmp_path_factory.mktemp("together")
    for node in start_nodes(Path(__file__).with_name("member.py"), folder, *FITS):
        output = node.communicate(timeout=500)[0]
        assert node.returncode == 0, output
    return lambda name, rank=0: np.load(folder / f"{name}-{rank}.npz")


def alone(name):
    data, times = data_of(name)
    with limits_of(name), first_gradients() as gradients:
        return FITS[name].model().fit(data, times=times), gradients


@pytest.mark.parametrize("name", BY_EM)
def test_em_gives_the_model_of_one_process(name, together):
    model, found = alone(name)[0], together(name)
    assert found["bytes"] > model.components_.size
    np.testing.assert_allclose(found["history"], model.history_, rtol=1e-5)
    np.testing.assert_allclose(found["distributions"], learned(model)["distributions"], atol=1e-5)
    np.testing.assert_array_equal(found["distributions"], together(name, rank=1)["distributions"])


@pytest.mark.parametrize("name", BY_GRADIENTS)
def test_networks_get_the_gradients_of_one_process(name, together):
    gradients, found = alone(name)[1], together(name)
    assert len(gradients) == 4
    assert found["bytes"] > sum(gradient.nbytes for gradient in gradients)
    for step, gradient in enumerate(gradients):
        assert np.linalg.norm(found[f"arr_{step}"] - gradient) < 1e-3 * np.linalg.norm(gradient)
        np.testing.assert_array_equal(found[f"arr_{step}"], together(name, rank=1)[f"arr_{step}"])


@pytest.mark.parametrize("name", OTHERS)
def test_other_fits_do_as_well_together(name, together):
    np.testing.assert_array_equal(together(name)["history"], together(name, rank=1)["history"])
    np.testing.assert_allclose(together(name)["history"][-1], alone(name)[0].history_[-1], rtol=0.05)


FREEZING = """
import time, datetime, psutil, dpgm
from dpgm.neural import processes

processes._SILENCE = datetime.timedelta(seconds=4)
with dpgm.distributed() as team:
    time.sleep(5 * team.rank)
    print("The sum is", team.total(1), flush=True)
    if team.rank:
        psutil.Process().suspend()
    team.total(1)
"""


def test_a_slow_process_is_waited_for_and_a_silent_one_is_not():
    meeting = {"MASTER_ADDR": "127.0.0.1", "MASTER_PORT": str(free_port()), "WORLD_SIZE": "2"}
    output = {"stdout": subprocess.PIPE, "stderr": subprocess.STDOUT, "text": True}
    first, frozen = (
        subprocess.Popen([sys.executable, "-c", FREEZING], env=os.environ | meeting | {"RANK": rank}, **output)
        for rank in "01"
    )
    try:
        said = first.communicate(timeout=200)[0]
    finally:
        for process in (first, frozen):
            process.kill()
            process.communicate()
    assert first.returncode == 1
    assert "The sum is [2.0]" in said
    assert "Process 0 of 2 has stopped, because another process died or cannot be reached" in said


@pytest.mark.parametrize("theirs", [{"n_components": "'auto'"}, {"consensus": "True"}])
def test_the_command_compares_the_processes_before_any_trial_fit(theirs, tmp_path, monkeypatch, capsys):
    class Pair(team.Team):
        size = 2

        def collect(self, value):
            return [value, value | theirs]

        def sum(self, values):
            pytest.fail("A fit has started.")

    monkeypatch.setattr("dpgm.neural.distributed", lambda: team.working_in(Pair()))
    mmwrite(tmp_path / "counts.mtx", data_of("etm")[0])
    assert main(["fit", str(tmp_path / "counts.mtx"), "--topics", "3", "--out", str(tmp_path / "out")]) == 2
    assert f"not given the same fit. They differ in {next(iter(theirs))}" in capsys.readouterr().err
