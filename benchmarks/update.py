"""Add a tenth to a corpus, by an update and by a refit, and compare their perplexities and times.

DATA is a ready split, as for topics.py. If it has `train_time` and `test_time`, the model is dynamic and the added
documents are the latest. Or it is a file of texts, whose counting is then timed too, and a fifth of which is held out.
"""

import argparse
import time
from copy import deepcopy
from pathlib import Path

import numpy as np
import pandas as pd
from topics import read_split

import dpgm
from dpgm import metrics


def from_split(path, random):
    train, seen, unseen, _ = read_split(path)
    arrays = np.load(path)
    times, order = arrays.get("train_time"), random.permutation(train.shape[0])
    if times is not None:
        order = np.argsort(times, kind="stable")
    cut, words = round(len(order) / 1.1), arrays["vocabulary"]
    parts = [
        dpgm.Corpus(train[rows], words, times=None if times is None else times[rows])
        for rows in (order[:cut], order[cut:], order)
    ]
    return *parts, dpgm.Corpus(seen, words, times=arrays.get("test_time")), dpgm.Corpus(unseen, words)


def from_texts(path, random):
    """Only the words that every system knows are scored, so that all predict the same tokens."""
    texts = dpgm.read_corpus(path).texts
    texts = [texts[row] for row in random.permutation(len(texts))]
    train, test = texts[len(texts) // 5 :], texts[: len(texts) // 5]
    cut = round(len(train) / 1.1)
    earlier = dpgm.Corpus.from_texts(train[:cut])
    words = sorted({*earlier.vocabulary} & {*dpgm.Corpus.from_texts(train).vocabulary})
    halves = metrics.split_counts(dpgm.Corpus.from_texts(test).aligned(words, earlier.tokenizer).counts)
    return earlier, train[cut:], train, *(dpgm.Corpus(half, words) for half in halves)


def compare(path, n_topics, seed, n_jobs):
    read = from_split if path.suffix == ".npz" else from_texts
    earlier, new, whole, seen, unseen = read(path, np.random.default_rng(seed))
    kind = dpgm.ETM if earlier.times is None else dpgm.DynamicETM
    stale, refit = (kind(n_topics, random_state=seed, n_jobs=n_jobs) for _ in range(2))
    updated = deepcopy(stale.fit(earlier))
    runs = {"refit": (refit, lambda: refit.fit(whole)), "update": (updated, lambda: updated.update(new, earlier))}
    for name, (model, run) in (runs | {"no update": (stale, lambda: None)}).items():
        wall, cpu = time.perf_counter(), time.process_time()
        run()
        figures = {"seconds": time.perf_counter() - wall, "cpu": time.process_time() - cpu}
        topics = model.mean_components_
        scores = metrics.evaluate_topics(topics, earlier.aligned(model.vocabulary_, None))
        figures |= {"perplexity": model.perplexity(seen, unseen=unseen), "quality": scores["quality"]}
        yield {"system": name, "words": model.n_features_in_} | figures


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", nargs="+", type=Path)
    parser.add_argument("--topics", type=int, default=50)
    parser.add_argument("--seeds", type=int, default=3)
    parser.add_argument("--jobs", type=int)
    arguments = parser.parse_args()
    # Loads the kernels, so that no timing includes that.
    dpgm.DynamicETM(2).fit(np.random.default_rng(0).poisson(1, (60, 20)), times=np.arange(60) % 3)
    for path in arguments.data:
        rows = [row for seed in range(arguments.seeds) for row in compare(path, arguments.topics, seed, arguments.jobs)]
        means = pd.DataFrame(rows).groupby("system", sort=False).mean()
        ratios = (means / means.loc["refit"]).add_suffix(" ratio").iloc[:, 1:]
        print(path.name, means.join(ratios).round(3).to_string(), sep="\n", flush=True)


if __name__ == "__main__":
    main()
