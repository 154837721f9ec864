"""Fit dpgm's ETM and tomotopy's LDA on the same counts, and print their figures and ratios.

DATA is anything that `dpgm fit` reads, of which a fifth is held out. Or it is a ready split: an .npz file with
the CSR matrices `train`, `seen` and `unseen` (each as NAME_data, NAME_indices and NAME_indptr), `vocabulary`
and, if the held-out documents have labels, `test_label`.
"""

import argparse
import time
from functools import partial
from pathlib import Path

import numpy as np
import pandas as pd
from peers import fit_tomotopy
from scipy.sparse import csr_array
from sklearn.metrics import normalized_mutual_info_score

import dpgm
from dpgm import metrics
from dpgm.kernels.sparse import sampled_product


def fit_dpgm(counts, n_topics, seed, *, estimator=dpgm.ETM):
    """The background counts as one of the topics."""
    start = time.perf_counter()
    model = estimator(n_topics - (estimator is dpgm.ETM), random_state=seed).fit(counts)
    seconds = time.perf_counter() - start
    topics = model.components_ if model.background_ is None else np.vstack([model.components_, model.background_])
    return seconds, topics, model.transform


SYSTEMS = {
    "etm": fit_dpgm,
    "lda": partial(fit_dpgm, estimator=dpgm.LDA),
    "tomotopy": fit_tomotopy,
    "tomotopy-200": partial(fit_tomotopy, sweeps=200),
    "tomotopy-idf": partial(fit_tomotopy, weights="IDF"),
}


def read_split(path):
    arrays = np.load(path)

    def matrix(name):
        data, indices, indptr = (arrays[f"{name}_{part}"] for part in ("data", "indices", "indptr"))
        return csr_array((data, indices, indptr), shape=(len(indptr) - 1, len(arrays["vocabulary"])))

    return matrix("train"), matrix("seen"), matrix("unseen"), arrays.get("test_label")


def make_split(path, label):
    corpus, random = dpgm.read_corpus(path), np.random.default_rng(0)
    is_test = random.random(len(corpus)) < 0.2
    known = corpus.counts[~is_test].sum(axis=0) > 0
    train, test = corpus.counts[~is_test][:, known], corpus.counts[is_test][:, known]
    seen = test.copy()
    seen.data = random.binomial(test.data, 0.5)
    seen.eliminate_zeros()
    usable = (seen.sum(axis=1) > 0) & ((test - seen).sum(axis=1) > 0)
    labels = None if label is None else corpus.metadata[label].to_numpy()[is_test][usable]
    return train, seen[usable], (test - seen)[usable], labels


def neutral_proportions(topics, seen):
    """Twenty rounds of plain EM with a pseudo-count of 0.1: neither system's own inference."""
    proportions, ratios = np.ones((seen.shape[0], len(topics))), seen.astype(float)
    for _ in range(20):
        ratios.data = seen.data / sampled_product(seen, proportions, topics.T)
        proportions = proportions * (ratios @ topics.T) + 0.1
    return proportions / proportions.sum(axis=1, keepdims=True)


def measure(fit, split, n_topics, seed, saved):
    train, seen, unseen, labels = split
    seconds, topics, transform = fit(train, n_topics, seed)
    proportions = neutral_proportions(topics, seen)
    scores = metrics.evaluate_topics(topics, train, shares=proportions.mean(axis=0))
    figures = {"seconds": seconds, "perplexity": metrics.completion_perplexity(proportions, topics, unseen)}
    figures |= {"quality": scores["quality"], "weighted": scores["weighted_quality"]}
    figures["held-out quality"] = metrics.quality(metrics.top_columns(topics, 25), seen + unseen)
    arrays = {"topics": topics, "seconds": seconds}
    if labels is not None:
        arrays["theta_whole"] = transform(seen + unseen)
        figures["nmi"] = normalized_mutual_info_score(labels, arrays["theta_whole"].argmax(axis=1))
    if saved:
        np.savez(saved, **arrays)
    return figures


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("data", type=Path, metavar="DATA")
    parser.add_argument("--topics", type=int, default=50)
    parser.add_argument("--seeds", type=int, default=3)
    parser.add_argument("--label", help="a column of classes, to compare with each document's largest topic")
    parser.add_argument("--systems", nargs="+", choices=SYSTEMS, default=list(SYSTEMS))
    parser.add_argument("--once", nargs="+", choices=SYSTEMS, default=[], help="systems to fit with one seed only")
    parser.add_argument("--save", type=Path, help="a folder for each fit's topics, to score them elsewhere")
    arguments = parser.parse_args()

    data = arguments.data
    split = read_split(data) if data.suffix == ".npz" else make_split(data, arguments.label)
    print(f"{data.name}: {split[0].shape[0]:,} documents, {split[0].shape[1]:,} words, K = {arguments.topics}")
    fit_dpgm(split[0][:200], 3, 0)  # Compiling is not timed.
    rows = []
    for seed in range(arguments.seeds):
        for system in [name for name in arguments.systems if seed == 0 or name not in arguments.once]:
            saved = arguments.save and arguments.save / f"{data.stem}.{arguments.topics}.{system}.{seed}.npz"
            rows.append({"system": system, **measure(SYSTEMS[system], split, arguments.topics, seed, saved)})
    means = pd.DataFrame(rows).groupby("system", sort=False).mean()
    print(means.round(3).to_string())
    if "tomotopy" in means.index:
        ratios = (means / means.loc["tomotopy"]).rename(columns={"seconds": "speed"})
        print("\nRatios to tomotopy:", ratios.assign(speed=1 / ratios["speed"]).round(3).to_string(), sep="\n")


if __name__ == "__main__":
    main()
