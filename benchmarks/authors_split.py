"""Perplexity on the split of 20 Newsgroups that was released with the ETM, by the standard convention and by its own.

FOLDER holds that release's bow_*_tokens.mat, bow_*_counts.mat and vocab.txt.
"""

import argparse
import time
from pathlib import Path

import numpy as np
from scipy.io import loadmat
from scipy.sparse import csr_array

import dpgm
from dpgm.parallel import slices

RELEASED_BATCH_SIZE = 1000


def read(folder, part):
    n_words = len((folder / "vocab.txt").read_text(encoding="utf-8").splitlines())
    words, counts = (
        [np.ravel(row) for row in loadmat(folder / f"bow_{part}_{key}.mat")[key].ravel()]
        for key in ("tokens", "counts")
    )
    starts = np.cumsum([0, *map(len, words)])
    return csr_array((np.concatenate(counts).astype(int), np.concatenate(words), starts), shape=(len(words), n_words))


def released_perplexity(model, seen, unseen):
    """The released code averages over a document's tokens, then over a batch's documents, and then over batches."""
    batches = slices(seen.shape[0], RELEASED_BATCH_SIZE)
    means = [np.log(model.perplexity(seen[rows], unseen=unseen[rows], average="document")) for rows in batches]
    return np.exp(np.mean(means))


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("folder", type=Path, metavar="FOLDER")
    parser.add_argument("--topics", type=int, default=50)
    parser.add_argument("--jobs", type=int)
    arguments = parser.parse_args()

    train, seen, unseen = (read(arguments.folder, part) for part in ("tr", "ts_h1", "ts_h2"))
    amortized = {"inference": "amortized"}
    print(f"{'standard':>9} {'released':>9} {'quality':>8} {'CPU s':>6}")
    for options in [
        amortized,
        amortized | {"sparse_updates": False},
        amortized | {"rule": "iwae", "n_particles": 10},
        amortized | {"learn_embeddings": True},
        amortized | {"learn_embeddings": True, "start": "random"},
        {},
    ]:
        start = time.process_time()
        model = dpgm.ETM(arguments.topics, n_jobs=arguments.jobs, **options).fit(train)
        seconds, quality = (
            time.process_time() - start,
            dpgm.metrics.evaluate_topics(model.components_, train)["quality"],
        )
        standard, released = model.perplexity(seen, unseen=unseen), released_perplexity(model, seen, unseen)
        print(f"{standard:9.0f} {released:9.0f} {quality:8.3f} {seconds:6.1f}  {options}", flush=True)


if __name__ == "__main__":
    main()
