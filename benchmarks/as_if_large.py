"""What a fit loses by going the way of a large corpus. The limits are scaled down, so that its sample is a fifth.

A split with `train_time` is fitted by DynamicETM. One with labels tests seed words, pools and covariates.
"""

import argparse
import warnings
from contextlib import nullcontext
from unittest.mock import patch

import numpy as np
import pandas as pd
from dynamic import read_task, score
from sklearn.metrics import normalized_mutual_info_score
from steering import cut_into_pieces, marks_of
from topics import read_split

import dpgm
from dpgm.em import sampling, stepwise


def compare(name, corpus, fit_and_score, n_seeds, ways):
    rows, fifth = [], corpus.counts.nnz // 5
    for way in ways:
        limits = patch.object(sampling, "MOST_ENTRIES", fifth) if way == "large" else nullcontext()
        with limits, patch.object(stepwise, "LEAST_BATCH", fifth // 4):
            for seed in range(n_seeds):
                sample = np.sort(np.random.default_rng(seed).permutation(len(corpus))[: len(corpus) // 5])
                rows.append({name: way, **fit_and_score(corpus[sample] if way == "sample" else corpus, seed)})
    print(pd.DataFrame(rows).groupby(name, sort=False).mean().round(3).to_string(), flush=True)


def over_time(split):
    train, *held_out = read_task(split)
    yield "dynamic", train, lambda part, seed: score(dpgm.DynamicETM(49, random_state=seed).fit(part), train, *held_out)


def steered(split):
    train, seen, unseen, labels = read_split(split)
    words, held, random = np.load(split)["vocabulary"], seen + unseen, np.random.default_rng(0)
    corpus, chosen = dpgm.Corpus(train, words), np.unique(labels)[::2]
    lists = {f"list {label}": words[random.choice(marks_of(held, labels == label), 4, False)] for label in chosen}
    pieces = cut_into_pieces(corpus, len(corpus), random)
    labelled = cut_into_pieces(dpgm.Corpus(held, words), len(labels), random)
    labelled.metadata["group"] = labels[labelled.metadata["post"]].astype(str)
    is_kept = labelled.metadata["post"].to_numpy() % 5 > 0

    def seeded(part, seed):
        shares = dpgm.ETM(30, seed_words=lists, random_state=seed).fit(part).transform(held)
        fits = [np.corrcoef(shares[:, topic], labels == label)[0, 1] for topic, label in enumerate(chosen)]
        return {"correlation with the label": np.mean(fits)}

    def pooled(part, seed):
        model = dpgm.ETM(20, pool="post", random_state=seed).fit(part)
        quality = dpgm.metrics.evaluate_topics(model.components_, corpus)["quality"]
        return {"quality": quality, "NMI": normalized_mutual_info_score(labels, model.transform(held).argmax(axis=1))}

    def informed(part, seed):
        model = dpgm.ETM(20, prevalence="group", random_state=seed).fit(part)
        return {"perplexity": model.perplexity(labelled[~is_kept])}

    yield from [("seeds", corpus, seeded), ("pools", pieces, pooled), ("covariates", labelled[is_kept], informed)]


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("split")
    parser.add_argument("--seeds", type=int, default=3)
    parser.add_argument("--ways", nargs="+", default=["memory", "large", "sample"])
    arguments = parser.parse_args()
    warnings.filterwarnings("ignore", "The seed list|Topic .* is wider")
    for task in (over_time if "train_time" in np.load(arguments.split) else steered)(arguments.split):
        compare(*task, arguments.seeds, arguments.ways)


if __name__ == "__main__":
    main()
