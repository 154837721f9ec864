"""Write a file of every stored format, and what it must give: python tests/formats/build.py tests/formats/RELEASE

Run it with each release that changes what is stored, and never again for that folder.
"""

import json
import os
import sys
from pathlib import Path

import numpy as np
import pandas as pd

import dpgm
from dpgm.cli import main
from dpgm.data.dataset import Dataset
from dpgm.embeddings.vectors import WordVectors

THEMES = [
    ["ship", "sail", "harbour", "captain"],
    ["wheat", "plough", "barn", "harvest"],
    ["judge", "court", "witness", "verdict"],
    ["coal", "furnace", "iron", "engine"],
    ["bishop", "chapel", "sermon", "choir"],
]
SENTENCES = [
    "The captain of the vessel made sail for the harbour, and the north wind filled the sail of the ship.",
    "The farmers took the ploughs to the winter wheat, and the winter wheat to the barns.",
    "Der Richter hat das Urteil nicht gesprochen, und die Zeugen sind mit dem Richter gegangen.",
]
NEW = ["A ship or vessel in the north wind", "Farmers of winter wheat", "Die Zeugen und der Richter", ""]
COMMANDS = [
    "fit posts.csv --text text --time year --topics 4 --prevalence town --out results",
    "edit results --split 0 --merge 1 2 --rename 3 Renamed --hide 4",
    "effects results town+year",
    "stability results",
    "sweep results --topics 2 3 4",
]

RANDOM = np.random.default_rng(0)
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
    "gan-colours": (dpgm.GAN(hidden_size=1, network="dcgan"), np.random.default_rng(1).random((30, 4, 4, 3)).round(2)),
}


def expect(path, expected):
    Path(path).write_text(json.dumps(expected) + "\n", "utf-8")


def write_model_and_corpus():
    table = pd.DataFrame({"id": [f"{row:03}" for row in range(31)], "text": [*SENTENCES * 10, ""], "day": "1850-03-01"})
    corpus = dpgm.read_corpus(table, time="day", variants="vessel=ship", stop_words="took", phrases=True, lemmas=True)
    model = dpgm.ETM(3).fit(corpus)
    model.save("model.dpgm")
    corpus.save("corpus")
    expected = {
        "new": NEW,
        "new_proportions": model.transform(NEW).tolist(),
        "top_words": model.top_words(3),
        "names": model.topic_names_,
        "texts": corpus.texts,
        "ids": corpus.ids,
        "status": corpus.status.tolist(),
        "tokens": corpus.counts.sum(axis=1).tolist(),
    }
    expect("expected.json", expected)


def write_each_kind_of_model():
    for name, (model, data) in MODELS.items():
        is_dated = name.startswith("dynamic")
        model.set_params(n_components=2, max_epochs=3).fit(data, times=YEARS if is_dated else None)
        model.save(f"models/{name}.dpgm")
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
        expect(f"models/{name}.json", expected)


def write_rows_and_vectors():
    table, labels = pd.DataFrame({"a": [1.5, 2], "b": [0.0, -3]}), pd.DataFrame({"kind": ["x", "y", "z"]})
    status = np.array(["ok", "incomplete", "ok"], object)
    Dataset("table", table, ["01", "02", "03"], status, labels, {"labels": "kind"}).save("models/data.dpgm")
    for name in ("vectors.txt", "vectors.bin"):
        WordVectors(["café", "north wind"], np.array([[1.5, -2], [0.25, 3]], np.float32)).save(name)


def write_edited_results():
    rows = np.arange(120)
    texts = [" ".join(RANDOM.choice(THEMES[row % 5], 12)) for row in rows]
    table = pd.DataFrame({"text": texts, "year": 1850 + rows // 40, "town": RANDOM.choice(["north", "south"], 120)})
    table.to_csv("posts.csv", index=False)
    for command in COMMANDS:
        assert main(command.split()) == 0
    for path in [Path("posts.csv"), *Path("results").glob("*.csv"), Path("results/report.html")]:
        path.unlink()
    model, corpus = dpgm.load("results"), dpgm.Corpus.load("results/corpus")
    expected = {
        "numbers": model.topic_numbers_.tolist(),
        "names": model.topic_names_,
        "proportions": model.transform(corpus[:4]).tolist(),
        "unedited": model.unedited().transform(corpus[:4]).tolist(),
        "findings": ["effects", "stability", "sweep"],
    }
    expect("results.json", expected)


Path(sys.argv[1]).mkdir()
os.chdir(sys.argv[1])
write_model_and_corpus()
write_each_kind_of_model()
write_rows_and_vectors()
write_edited_results()
