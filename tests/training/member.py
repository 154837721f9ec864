"""One of two processes: run the named fits together, and store what each process has learned."""

import sys
from pathlib import Path

import numpy as np
from fits import FITS, data_of, first_gradients, learned, limits_of

import dpgm

folder, names = Path(sys.argv[1]), sys.argv[2:]
with dpgm.distributed() as team:
    for name in names:
        before, (data, times) = team.bytes_exchanged, data_of(name)
        with limits_of(name), first_gradients() as gradients:
            model = FITS[name].model().fit(data, times=times)
        found = {"history": model.history_, "bytes": team.bytes_exchanged - before}
        np.savez(folder / f"{name}-{team.rank}.npz", *gradients, **learned(model), **found)
