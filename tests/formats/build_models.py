"""Write each kind of model that a folder lacks, in today's format: python tests/formats/build_models.py FOLDER

A file that is there stays as it is, since a release has stored its like.
"""

import json
import sys
from pathlib import Path

import numpy as np
import pandas as pd

import dpgm
from dpgm.data.dataset import Dataset

RANDOM = np.random.default_rng(0)
THEMES = [["ship", "sail", "harbour", "captain"], ["wheat", "plough", "barn", "harvest"]]
TEXTS = [" ".join(RANDOM.choice(THEMES[row % 2], 12)) for row in range(60)]
YEARS = [1850 + row // 20 for row in range(60)]
TABLE, IMAGES = RANDOM.gamma(3, size=(30, 3)).round(2), RANDOM.integers(2, size=(30, 4, 4))
ENCODER, NETWORK = {"hidden_sizes": (4,)}, {"hidden_size": 4}
MODELS = {
    "etm-guided": (dpgm.ETM(guidance=1), TEXTS),
    "etm-amortized": (dpgm.ETM(inference="amortized", **ENCODER), TEXTS),
    "lda-cavi": (dpgm.LDA(inference="cavi"), TEXTS),
    "nvdm": (dpgm.NVDM(**ENCODER), TEXTS),
    "prodlda": (dpgm.ProdLDA(embedded=True, **ENCODER), TEXTS),
    "dynamic-etm": (dpgm.DynamicETM(), TEXTS),
    "dynamic-etm-amortized": (dpgm.DynamicETM(inference="amortized", **ENCODER), TEXTS),
    "dynamic-lda": (dpgm.DynamicLDA(), TEXTS),
    "dynamic-lda-reparameterized": (dpgm.DynamicLDA(inference="reparameterized"), TEXTS),
    "vae-flow": (dpgm.VAE(proposal="flow", skip=True, refine_steps=1, **NETWORK), TABLE),
    "vae-pixelcnn": (dpgm.VAE(network="pixelcnn", skip=True, n_layers=2, encoder_layers=1, **NETWORK), IMAGES),
    "vae-lstm": (dpgm.VAE(skip=True, **NETWORK), TEXTS),
    "efpca": (dpgm.EFPCA(bayesian=True, proposal="full"), TABLE),
    "autoencoder": (dpgm.AutoEncoder(likelihood="gamma", **NETWORK), TABLE),
    "vae-wild": (dpgm.VAE(proposal="wild", **NETWORK), TABLE),
    "etm-seeded": (dpgm.ETM(seed_words={"sea": ["ship", "sail"]}), TEXTS),
    "topic-rnn": (dpgm.TopicRNN(**NETWORK), TEXTS),
    "topic-rnn-lda": (dpgm.TopicRNN(context="lda", cell="lstm", **NETWORK), TEXTS),
    "presgan": (dpgm.PresGAN(**NETWORK), TABLE),
    "gan-dcgan": (dpgm.GAN(veegan=True, network="dcgan", **NETWORK), RANDOM.random((30, 8, 8)).round(2)),
    "rbm": (dpgm.RBM(), IMAGES),
}

folder = Path(sys.argv[1])
folder.mkdir(exist_ok=True)
for name, (model, data) in MODELS.items():
    if (path := folder / f"{name}.dpgm").exists():
        continue
    is_dated = name.startswith("dynamic")
    model.set_params(n_components=2, max_epochs=3).fit(data, times=YEARS if is_dated else None).save(path)
    rows, options = np.asarray(data[:2]).tolist(), {"times": [1850, 1852]} if is_dated else {}
    expected = {"rows": rows, "options": options}
    if hasattr(model, "transform"):
        expected["transformed"] = model.transform(rows, **options).tolist()
    if isinstance(model, dpgm.GAN | dpgm.PresGAN):
        expected["generated"] = model.inverse_transform(np.eye(2)).tolist()
    if isinstance(model, dpgm.TopicRNN):
        expected["perplexity"] = model.perplexity(rows)
    if hasattr(model, "components_"):
        expected["components"] = model.components_.tolist()
    path.with_suffix(".json").write_text(json.dumps(expected) + "\n")

if not (path := folder / "data.dpgm").exists():
    table, labels = pd.DataFrame({"a": [1.5, 2], "b": [0.0, -3]}), pd.DataFrame({"kind": ["x", "y", "z"]})
    status = np.array(["ok", "incomplete", "ok"], object)
    Dataset("table", table, ["01", "02", "03"], status, labels, {"labels": "kind"}).save(path)
