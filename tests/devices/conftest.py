"""Every test that asks for `device` runs on the simulated GPU, and on a real one if there is one.

The simulation takes a selection of the cases, unless DPGM_ALL_CASES is set. A real GPU takes them all.
"""

import os

import pytest
import torch

from . import simulated
from .cases import CASES, SELECTION

# The last one, since code that forgets a device's index works on the first.
REAL = f"cuda:{torch.cuda.device_count() - 1}" if torch.cuda.is_available() else None


def names_for(kind):
    return list(CASES) if os.environ.get("DPGM_ALL_CASES") or (kind == "cuda" and REAL) else SELECTION


def pytest_generate_tests(metafunc):
    if "name" in metafunc.fixturenames:
        pairs = [(kind, name) for kind in ("simulated", "cuda") for name in names_for(kind)]
        metafunc.parametrize(("device", "name"), pairs, indirect=["device"])
    elif "device" in metafunc.fixturenames:
        metafunc.parametrize("device", ["simulated", "cuda"], indirect=True)


@pytest.fixture
def driver(monkeypatch):
    with simulated.switched_on() as driver:
        monkeypatch.setattr("dpgm.devices.PREFERRED", simulated.NAME)
        yield driver


@pytest.fixture
def device(request):
    if request.param == "simulated":
        request.getfixturevalue("driver")
        return f"{simulated.NAME}:1"
    return REAL or pytest.skip("There is no GPU.")


@pytest.fixture
def names(device):
    return names_for(device.partition(":")[0])


@pytest.fixture
def in_full(names):
    if names is SELECTION:
        pytest.skip("DPGM_ALL_CASES is not set.")
