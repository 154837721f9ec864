"""Write a corpus of planted topics, as large as a newspaper's archive, as arrays that can be mapped.

python benchmarks/planted_large.py FOLDER [--documents 1800000] [--words 212237] [--topics 300]
"""

import argparse
from pathlib import Path

import numpy as np
from scipy.sparse import coo_array

CHUNK = 20_000
BACKGROUND_SHARE = 0.35
# A document's Dirichlet has this total, so it has about ten topics, of which a few are large.
CONCENTRATION = 2.5


def plant(n_topics, n_words, random):
    """Return topics and then a background, and the topics' shares. Summed over them, the words follow Zipf's law."""
    ranks = np.arange(n_words)
    topics = np.empty((n_topics + 1, n_words), np.float32)
    for topic in topics[:-1]:
        topic[:] = random.gamma(0.03, size=n_words) / (ranks + 300)
    topics[-1] = (ranks + 3.0) ** -1.15
    topics /= topics.sum(axis=1, keepdims=True, dtype=np.float64)
    return topics, random.dirichlet(np.full(n_topics, 4.0))


def documents(n_documents, length, cumulative, shares, random):
    proportions = (1 - BACKGROUND_SHARE) * random.dirichlet(CONCENTRATION * shares, n_documents)
    tokens = random.multinomial(length, np.column_stack([proportions, np.zeros(n_documents)]))
    rows = [np.repeat(np.arange(n_documents, dtype=np.int32), column) for column in tokens.T]
    words = [
        random.permutation(edges.searchsorted(np.sort(random.random(len(own))) * edges[-1])).astype(np.int32)
        for edges, own in zip(cumulative, rows, strict=True)
    ]
    places = np.concatenate(rows), np.concatenate(words)
    return coo_array((np.ones(len(places[0]), np.float32), places), (n_documents, cumulative.shape[1])).tocsr()


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path)
    for name, default in {"documents": 1_800_000, "words": 212_237, "topics": 300, "length": 200, "seed": 0}.items():
        parser.add_argument(f"--{name}", type=int, default=default)
    options = parser.parse_args()
    random = np.random.default_rng(options.seed)
    topics, shares = plant(options.topics, options.words, random)
    options.folder.mkdir(parents=True, exist_ok=True)
    np.save(options.folder / "topics.npy", topics[:-1])
    cumulative, lengths = np.cumsum(topics, axis=1, dtype=np.float64), [[0]]
    with (options.folder / "data").open("wb") as data, (options.folder / "indices").open("wb") as indices:
        for start in range(0, options.documents, CHUNK):
            counts = documents(min(CHUNK, options.documents - start), options.length, cumulative, shares, random)
            counts.data.tofile(data)
            counts.indices.astype(np.int32).tofile(indices)
            lengths.append(np.diff(counts.indptr))
    np.save(options.folder / "indptr.npy", np.cumsum(np.concatenate(lengths)))


if __name__ == "__main__":
    main()
