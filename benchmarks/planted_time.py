"""Plant shares and drifting words. Print how well DynamicETM finds them, and how often its intervals are right."""

import argparse

import numpy as np
import pandas as pd
from scipy.optimize import linear_sum_assignment
from scipy.special import softmax

import dpgm

N_TOPICS, N_WORDS = 6, 600
CASES = {
    "flat shares": {"trend": "flat"},
    "straight trends": {"trend": "line"},
    "waves": {"trend": "wave"},
    "random walks": {},
    "sudden steps": {"trend": "step"},
    "documents of 6 tokens": {"length": 6, "per_period": 400},
    "documents of 300 tokens": {"length": 300},
    "3 documents a period, 300 periods": {"per_period": 3, "n_periods": 300, "trend": "wave"},
    "1,000 documents a period": {"per_period": 1000},
    "bursty texts, split": {"passages": 10, "per_period": 200},
    "bursty texts, bare counts": {"passages": 10, "per_period": 200, "has_parents": False},
    "one bursty text a period": {"passages": 40, "per_period": 40, "n_periods": 60, "trend": "wave"},
    "drifting words": {"drift": 0.15},
    "drifting words, 3 periods": {"drift": 0.5, "n_periods": 3, "per_period": 500},
    "evenly mixed documents": {"mixing": 15},
    "mixed long documents": {"mixing": 10, "length": 150, "overlap": 0.02, "trend": "line"},
    "overlapping topics": {"overlap": 1.0},
}


def plant(
    random,
    trend="walk",
    n_periods=20,
    per_period=100,
    length=50,
    drift=0.0,
    passages=1,
    has_parents=True,
    mixing=1,
    overlap=0.08,
):
    """Return a corpus, its shares (periods x topics) and its topics (periods x topics x words)."""
    time, size = np.linspace(-1, 1, n_periods)[:, None], random.normal(size=N_TOPICS)
    logits = {
        "flat": 0 * time * size,
        "line": 0.7 * time * size,
        "wave": 0.7 * np.sin(3 * time + random.uniform(0, 7, N_TOPICS)),
        "walk": random.normal(0, 0.2, (n_periods, N_TOPICS)).cumsum(axis=0),
        "step": size * (time > random.uniform(-0.5, 0.5, N_TOPICS)),
    }[trend]
    shares = softmax(logits - logits.mean(axis=0) + random.normal(0, 0.3, N_TOPICS), axis=1)
    walks = random.normal(0, drift / 4, (n_periods, N_TOPICS, 16)).cumsum(axis=0)
    means = np.log(random.dirichlet(np.full(N_WORDS, overlap), N_TOPICS) + 1e-5)
    topics = softmax(means + walks @ random.normal(size=(16, N_WORDS)), axis=2)

    counts = []
    for period in np.repeat(range(n_periods), per_period // passages):
        its_shares, its_topics = shares[period], topics[period]
        if passages > 1:  # A text has subjects and turns of phrase of its own.
            its_shares, its_topics = random.dirichlet(15 * its_shares), its_topics * random.gamma(2, size=N_WORDS)
        words = random.dirichlet(mixing * its_shares + 1e-9, passages) @ (
            its_topics / its_topics.sum(axis=1, keepdims=True)
        )
        counts.append(random.multinomial(1 + random.poisson(length - 1, passages), words))
    rows = np.arange(len(counts) * passages)
    parents = rows // passages if passages > 1 and has_parents else None
    return dpgm.Corpus(np.vstack(counts), times=rows // per_period, parents=parents), shares, topics


def measure(corpus, shares, topics):
    model = dpgm.DynamicETM(N_TOPICS, n_jobs=1).fit(corpus)
    order = linear_sum_assignment(np.abs(topics.mean(axis=0)[:, None] - model.mean_components_).sum(axis=2))[1]
    found, (low, high) = model.shares_[:, order], (ends[:, order] for ends in model.share_intervals(0.9))
    found_drift, drift = (paths - paths.mean(axis=0) for paths in (model.components_[:, order], topics))
    found_trend, trend = found - found.mean(axis=0), shares - shares.mean(axis=0)
    return {
        "coverage": np.mean((low <= shares) & (shares <= high)),
        "share error": np.abs(found - shares).mean(),
        "trend slope": np.vdot(found_trend, trend) / np.vdot(trend, trend) if trend.std() > 1e-9 else np.nan,
        "drift planted": np.abs(drift).sum(axis=2).mean() / 2,
        "drift found": np.abs(found_drift).sum(axis=2).mean() / 2,
        "drift error": np.abs(found_drift - drift).sum(axis=2).mean() / 2,
        "changing words": sum(len(model.changing_words(topic)) for topic in range(N_TOPICS)),
    }


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--seeds", type=int, default=10)
    seeds = range(parser.parse_args().seeds)
    rows = [
        {"case": name, **measure(*plant(np.random.default_rng(seed), **settings))}
        for name, settings in CASES.items()
        for seed in seeds
    ]
    print(pd.DataFrame(rows).groupby("case", sort=False).mean().round(3).to_string())


if __name__ == "__main__":
    main()
