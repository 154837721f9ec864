"""One amortised ETM fit in a process of its own, for amortised.py: SYSTEM FOLDER EPOCHS DEVICE.

FOLDER holds train.npz, and vectors.npy or sentences.json. The topics and each epoch's seconds go to result.npz there.
"""

import json
import os
import sys
from pathlib import Path
from types import ModuleType

import numpy as np
from gpus import dense_batches, now
from scipy.sparse import load_npz

N_TOPICS, BATCH_SIZE = 50, 200


def fit_dpgm(counts, folder, n_epochs, device, tick):
    import dpgm

    vectors = np.load(folder / "vectors.npy")
    options = {"batch_size": BATCH_SIZE, "max_epochs": n_epochs, "device": device, "callbacks": [lambda _: tick()]}
    model = dpgm.ETM(N_TOPICS, inference="amortized", embeddings=vectors, embedding_weight=1, **options)
    return model.fit(counts).components_


def fit_topmost(counts, folder, n_epochs, device, tick):
    """TopMost's model under the settings of its trainer. On the CPU, one batch at a time is made dense."""
    # Its downloader alone needs torchvision.
    sys.modules["topmost.data.download"] = downloader = ModuleType("download")
    downloader.download_dataset = None
    import torch
    from topmost import ETM

    if (folder / "sentences.json").exists():
        from gensim.models import Word2Vec

        sentences = json.loads((folder / "sentences.json").read_text())
        settings = {"vector_size": 300, "sg": 1, "window": 4, "negative": 10, "min_count": 1}
        vectors = Word2Vec(sentences, workers=os.cpu_count(), **settings).wv[list(range(counts.shape[1]))]
    else:
        vectors = np.load(folder / "vectors.npy")
    model = ETM(counts.shape[1], num_topics=N_TOPICS, pretrained_WE=vectors).to(device)
    batch_of = dense_batches(counts, device)
    optimizer, random = torch.optim.Adam(model.parameters(), lr=0.002), np.random.default_rng(0)
    for _ in range(n_epochs):
        order = random.permutation(counts.shape[0])
        for start in range(0, len(order), BATCH_SIZE):
            optimizer.zero_grad()
            model(batch_of(order[start : start + BATCH_SIZE]))["loss"].backward()
            optimizer.step()
        tick()
    return model.get_beta().numpy(force=True)


if __name__ == "__main__":
    fit, folder, ends = {"dpgm": fit_dpgm, "topmost": fit_topmost}[sys.argv[1]], Path(sys.argv[2]), []
    n_epochs, device = int(sys.argv[3]), sys.argv[4]
    topics = fit(load_npz(folder / "train.npz"), folder, n_epochs, device, lambda: ends.append(now(device)))
    np.savez(folder / "result.npz", topics=topics, epochs=np.diff(ends))
