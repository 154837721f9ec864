"""One of two processes: fit some cases together on a device, and store what this process has learned."""

import sys
from contextlib import nullcontext
from pathlib import Path

import numpy as np

import dpgm

sys.path.insert(0, str(Path(__file__).parents[1]))
from devices import simulated
from devices.cases import CASES

folder, kind, *names = sys.argv[1:]
with dpgm.distributed() as team, simulated.switched_on() if kind == simulated.NAME else nullcontext():
    for name in names:
        np.save(Path(folder, f"{name}-{team.rank}.npy"), CASES[name].fitted(kind).history_)
