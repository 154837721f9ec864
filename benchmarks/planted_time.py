"""Plant shares and drifting words. Print how well DynamicETM finds them, and how often its intervals are right."""

import argparse
from functools import partial

import numpy as np
import pandas as pd
from scipy.optimize import linear_sum_assignment
from scipy.special import softmax

import dpgm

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
    # No constant was chosen on the rest.
    "3 topics, mixed and long": {"n_topics": 3, "mixing": 6, "length": 200, "overlap": 0.04, "trend": "step"},
    "15 overlapping topics": {"n_topics": 15, "n_words": 1500, "overlap": 0.7, "per_period": 250, "trend": "wave"},
    "overlapping, 20 tokens": {"n_topics": 4, "overlap": 1.5, "length": 20, "per_period": 200, "trend": "line"},
    "overlapping, mixed and drifting": {"overlap": 0.6, "mixing": 3, "length": 90, "drift": 0.1},
    "function words, mixed": {"n_topics": 8, "common": 0.35, "mixing": 5, "length": 100},
    "topics that come and go": {"n_topics": 8, "trend": "brief", "overlap": 0.2},
}
FITS = {
    "em": dpgm.DynamicETM,
    "amortized": partial(dpgm.DynamicETM, inference="amortized", hidden_sizes=(100,), max_epochs=8),
    "kalman": dpgm.DynamicLDA,
    "reparameterized": partial(dpgm.DynamicLDA, inference="reparameterized", max_epochs=15),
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
    common=0.0,
    n_topics=6,
    n_words=600,
):
    """Return a corpus, its shares (periods x topics) and its topics (periods x topics x words)."""
    time, size = np.linspace(-1, 1, n_periods)[:, None], random.normal(size=n_topics)
    logits = {
        "flat": 0 * time * size,
        "line": 0.7 * time * size,
        "wave": 0.7 * np.sin(3 * time + random.uniform(0, 7, n_topics)),
        "walk": random.normal(0, 0.2, (n_periods, n_topics)).cumsum(axis=0),
        "step": size * (time > random.uniform(-0.5, 0.5, n_topics)),
        "brief": -8 * (time - np.linspace(-1, 1, n_topics)) ** 2 * (size > 0),
    }[trend]
    shares = softmax(logits - (trend != "brief") * logits.mean(axis=0) + random.normal(0, 0.3, n_topics), axis=1)
    walks = random.normal(0, drift / 4, (n_periods, n_topics, 16)).cumsum(axis=0)
    means = np.log(random.dirichlet(np.full(n_words, overlap), n_topics) + 1e-5)
    topics = softmax(means + walks @ random.normal(size=(16, n_words)), axis=2)

    counts = []
    for period in np.repeat(range(n_periods), per_period // passages):
        its_shares, its_topics = shares[period], topics[period]
        if passages > 1:  # A text has subjects and turns of phrase of its own.
            its_shares, its_topics = random.dirichlet(15 * its_shares), its_topics * random.gamma(2, size=n_words)
        words = random.dirichlet(mixing * its_shares + 1e-9, passages) @ (
            its_topics / its_topics.sum(axis=1, keepdims=True)
        )
        words = np.hstack([(1 - common) * words, np.full((passages, 30 * bool(common)), common / 30)])
        counts.append(random.multinomial(1 + random.poisson(length - 1, passages), words))
    topics = np.pad(topics, ((0, 0), (0, 0), (0, 30 * bool(common))))
    rows = np.arange(len(counts) * passages)
    parents = rows // passages if passages > 1 and has_parents else None
    return dpgm.Corpus(np.vstack(counts), times=rows // per_period, parents=parents), shares, topics


def measure(estimator, corpus, shares, topics):
    model = estimator(shares.shape[1], n_jobs=1).fit(corpus)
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
        "changing words": sum(len(model.changing_words(topic)) for topic in order),
    }


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--seeds", type=int, default=10)
    parser.add_argument("--fit", choices=FITS, default="em")
    parser.add_argument("--cases", nargs="+", choices=CASES, default=CASES, metavar="CASE")
    arguments = parser.parse_args()
    rows = [
        {"case": name, **measure(FITS[arguments.fit], *plant(np.random.default_rng([1, seed]), **CASES[name]))}
        for name in arguments.cases
        for seed in range(arguments.seeds)
    ]
    print(pd.DataFrame(rows).groupby("case", sort=False).mean().round(3).to_string())


if __name__ == "__main__":
    main()
