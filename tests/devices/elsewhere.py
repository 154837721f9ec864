"""On a machine with no GPU: check that the models in a folder give the answers that they gave on one."""

import pickle
import sys
from pathlib import Path

import numpy as np
import torch
from cases import CASES, exact_answers

import dpgm

assert not torch.cuda.is_available()
folder = Path(sys.argv[1])
for name in sorted(path.stem for path in folder.glob("*.dpgm")):
    options, (pickled, wanted) = CASES[name].options, pickle.loads((folder / f"{name}.pickle").read_bytes())
    modules = {
        role: options[role] for role in ("encoder", "decoder", "prior", "generator", "critic") if role in options
    }
    for model in (dpgm.load(folder / f"{name}.dpgm", modules=modules or None), pickled.set_params(device="auto")):
        for key, value in exact_answers(model, CASES[name].data()[:4]).items():
            np.testing.assert_allclose(value, wanted[key], rtol=5e-3, atol=5e-3, err_msg=f"{name}: {key}")
    print(name)
