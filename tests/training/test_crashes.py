"""The command, killed in earnest."""

import subprocess
import sys
import time

import numpy as np
import psutil
import pytest
from scipy.io import mmwrite

import dpgm
from dpgm.cli import main

from .fits import data_of
from .test_processes import start_nodes

# So many passes that a checkpoint is written long before the end.
OPTIONS = ["--topics", "4", "--tol", "0", "--max-epochs", "400", "--jobs", "1"]
# A pass takes a millisecond, so the first checkpoint is made due at once.
HASTY = "from dpgm.training import checkpoints as c; c._LEAST_SECONDS = 0; import dpgm.__main__"


@pytest.fixture(scope="module")
def unbroken(tmp_path_factory):
    folder = tmp_path_factory.mktemp("unbroken")
    mmwrite(folder / "counts.mtx", data_of("etm")[0])
    (folder / "hasty.py").write_text(HASTY)
    assert main(["fit", str(folder / "counts.mtx"), *OPTIONS, "--out", str(folder / "out"), "--quiet"]) == 0
    return folder


def wait_for_checkpoint(out, process):
    while not list(out.glob("*/state.dpgm")):
        assert process.poll() is None, process.communicate()
        time.sleep(0.01)


def test_a_killed_fit_resumes_to_the_same_file(unbroken, tmp_path, capsys):
    arguments = ["fit", str(unbroken / "counts.mtx"), *OPTIONS, "--out", str(tmp_path)]
    process = subprocess.Popen([sys.executable, unbroken / "hasty.py", *arguments], stderr=subprocess.DEVNULL)
    wait_for_checkpoint(tmp_path, process)
    process.kill()
    process.wait()
    assert not (tmp_path / "model.dpgm").exists()
    assert main([*arguments, "--resume"]) == 0
    assert "Going on from the checkpoint" in capsys.readouterr().err
    assert (tmp_path / "model.dpgm").read_bytes() == (unbroken / "out" / "model.dpgm").read_bytes()


def test_a_workers_death_is_explained_and_torchruns_restart_resumes(unbroken, tmp_path):
    arguments = ["fit", unbroken / "counts.mtx", *OPTIONS, "--out", tmp_path]
    nodes = start_nodes("--max-restarts=1", unbroken / "hasty.py", *arguments)
    try:
        wait_for_checkpoint(tmp_path, nodes[0])
        psutil.Process(nodes[1].pid).children()[0].kill()
        first, second = (node.communicate(timeout=150)[0] for node in nodes)
    finally:
        for node in nodes:
            node.terminate()
    assert [node.returncode for node in nodes] == [0, 0], first
    assert "another process died" in first
    assert "Going on from the checkpoint" in first
    assert "Open the report" in first
    assert "Open the report" not in second
    np.testing.assert_allclose(dpgm.load(tmp_path).components_, dpgm.load(unbroken / "out").components_, atol=2e-3)
