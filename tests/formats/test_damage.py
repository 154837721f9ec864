"""A stored file that has changed is refused as it is opened."""

import random
from pathlib import Path

import numpy as np
import pytest

import dpgm
from dpgm import store

RELEASED = Path(__file__).parent / "0.3.0"


def test_no_flipped_bit_goes_unnoticed(tmp_path):
    header = {"kind": "model", "version": 1, "state": {"words": ["ship", "sail"], "share": 0.25}}
    arrays = {"topics": np.arange(6.0).reshape(2, 3), "counts": np.array([7, 8], ">i4")}
    store.write(path := tmp_path / "file", "model", 1, header, arrays)
    whole, draw, n_refused = path.read_bytes(), random.Random(0), 0
    for place in range(len(whole)):
        path.write_bytes(whole[:place] + bytes([whole[place] ^ 1 << draw.randrange(8)]) + whole[place + 1 :])
        try:
            found = store.read(path, "model", 1)
        except dpgm.InputError:
            n_refused += 1
        else:  # Only the checksum's own name can change without harm.
            np.testing.assert_equal(found, (header, arrays))
    assert 0 < len(whole) - n_refused <= len("__metadata__dpgm.crc32")


@pytest.mark.parametrize(
    ("name", "part", "change"),
    [
        ("autoencoder", "options", {"n_layers": 10**9}),
        *(("vae-flow", "options", {"refine_steps": steps}) for steps in ("many", 2.5, 10**9)),
        ("presgan", "options", {"hidden_size": 10**9}),
        ("efpca", "state", {"n_latents": 10**9}),
        ("rbm", "state", {"codec.shape": [4, 10**9]}),
        ("rbm", "arrays", {"network.hidden_bias": np.full(2, np.nan, np.float32)}),
        ("etm-guided", "arrays", {"guide.slopes": np.ones((1, 1), np.float32)}),
        ("dynamic-etm", "arrays", {"period_eras": np.array([0, 1, 10**9])}),
        ("lda-cavi", "state", {"tokenizer": {"rules": 1, "languages": [], "token_pattern": "("}}),
    ],
)
def test_a_model_whose_parts_disagree(tmp_path, name, part, change):
    header, arrays = store.read(RELEASED / "models" / f"{name}.dpgm", "model", 1)
    (header | {"arrays": arrays})[part].update(change)
    store.write(tmp_path / "model.dpgm", "model", 1, header, arrays)
    with pytest.raises(dpgm.InputError, match="do not fit together"):
        dpgm.load(tmp_path)
