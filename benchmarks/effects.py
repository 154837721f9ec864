"""How often the intervals of effects hold planted truths, with fitted topics; and the time of effects beside a fit.

python benchmarks/effects.py coverage [--runs 10] [--settings sparse mixed ...]
python benchmarks/effects.py time un_debates.jsonl.xz
"""

import argparse
import time
from dataclasses import dataclass

import numpy as np
import pandas as pd
from scipy.optimize import linear_sum_assignment
from scipy.sparse import csr_array
from scipy.special import softmax

import dpgm

N_PERIODS, N_SHUFFLES = 8, 8


@dataclass(frozen=True)
class Setting:
    n_topics: int = 8
    n_words: int = 1200
    n_documents: int = 1500
    mixing: float = 0.15  # a topic's mean Dirichlet parameter in a document
    spread: float = 0.0  # if not 0, shares are logistic normal with this deviation instead
    sparsity: float = 0.06  # a word's Dirichlet parameter in a topic; 0 gives each topic a block of words
    common: float = 0.0  # the share of the tokens that are function words
    design: str = "plain"


SETTINGS = {
    "sparse": Setting(n_topics=12, mixing=0.08, sparsity=0.03),
    "mixed": Setting(n_topics=5, n_words=800, mixing=0.7),
    "logistic": Setting(n_topics=6, spread=1.3),
    "blocks": Setting(n_topics=7, n_words=700, n_documents=1000, mixing=0.25, sparsity=0),
    "common": Setting(n_documents=2500, mixing=0.2, sparsity=0.08, common=0.25),
    "many": Setting(n_topics=25, n_words=2500, n_documents=3000, mixing=0.05, sparsity=0.02),
    "authors": Setting(design="authors"),
    "passages": Setting(design="passages"),
    "survey": Setting(design="survey"),
    "prevalence": Setting(design="prevalence"),
    "dynamic": Setting(design="dynamic"),
}


def draw_shares(setting: Setting, means: np.ndarray, random: np.random.Generator) -> np.ndarray:
    if setting.spread:
        return softmax(np.log(means) + setting.spread * random.standard_normal(means.shape), axis=-1)
    draws = random.gamma(setting.mixing * setting.n_topics * means) + 1e-200
    return draws / draws.sum(axis=-1, keepdims=True)


def draw_topics(setting: Setting, random: np.random.Generator) -> np.ndarray:
    if setting.sparsity:
        return random.dirichlet(np.full(setting.n_words, setting.sparsity), setting.n_topics)
    blocks = np.kron(np.eye(setting.n_topics), 1 / np.arange(3, 3 + setting.n_words // setting.n_topics))
    return 0.97 * blocks / blocks.sum(axis=1, keepdims=True) + 0.03 / setting.n_words


def simulate(setting: Setting, length: int, random: np.random.Generator) -> tuple[dpgm.Corpus, np.ndarray, np.ndarray]:
    """Return a corpus, its topics, and the two groups' expected shares. Every topic differs between the groups."""
    n, k, design = setting.n_documents, setting.n_topics, setting.design
    topics = draw_topics(setting, random)
    effect = random.permutation(np.resize([1, -1], k)) * random.uniform(0.1, 0.4, k)
    logits = random.normal(0, 0.2, k) + np.outer([-1, 1], effect)
    # A second variable moves the shares too: the period, or the stratum of a survey, which is sampled unevenly.
    slopes = random.normal(0, 0.5, k) * (design in ("dynamic", "survey"))
    means = softmax(logits[:, None] + np.outer(np.linspace(-1, 1, N_PERIODS), slopes), axis=-1)
    chances = softmax(np.linspace(0, 2, N_PERIODS) * (design == "survey"))
    periods = random.choice(N_PERIODS, n, p=chances)
    n_sources = {"authors": 40, "passages": n // 5}.get(design, n)
    sources = (
        np.sort(random.choice(n_sources, n, p=random.dirichlet(np.full(n_sources, 4))))
        if n_sources < n
        else np.arange(n)
    )
    sources = np.unique(sources, return_inverse=True)[1]
    groups = random.permutation(np.arange(n_sources) % 5 < 2).astype(int)[sources]
    own = means[groups, periods]
    if n_sources < n:
        tastes = random.gamma(10 * means[groups[np.searchsorted(sources, np.arange(sources[-1] + 1))], 0])
        own = (tastes / tastes.sum(axis=1, keepdims=True))[sources]
    shares = draw_shares(setting, own, random)
    truth = (
        draw_shares(setting, np.repeat(means[:, :1], 200_000, 1), random).mean(1) if setting.spread else means.mean(1)
    )

    function_words, drift = random.dirichlet(np.ones(40)), random.normal(0, 0.5, topics.shape) * (design == "dynamic")
    counts = np.zeros((n, setting.n_words + 40), np.int32)
    for period, position in enumerate(np.linspace(-1, 1, N_PERIODS)):
        rows, now = periods == period, topics * np.exp(position * drift)
        topical = (1 - setting.common) * shares[rows] @ (now / now.sum(axis=1, keepdims=True))
        rates = np.column_stack([topical, np.tile(setting.common * function_words, (len(topical), 1))])
        counts[rows] = random.multinomial(length, rates)
    table = pd.DataFrame({"group": groups, "author": sources, "period": periods, "weight": 1 / chances[periods]})
    for number in range(N_SHUFFLES):
        table[f"shuffled{number}"] = random.permutation(np.arange(n_sources) % 5 < 2)[sources]
    parents = sources if design == "passages" else None
    return dpgm.Corpus(csr_array(counts), metadata=table, times=periods, parents=parents), topics, truth


def trial(setting: Setting, length: int, kind: type, seed: int) -> dict[str, float]:
    corpus, topics, truth = simulate(setting, length, np.random.default_rng([length, seed, *repr(setting).encode()]))
    design, shuffled = setting.design, [f"shuffled{number}" for number in range(N_SHUFFLES)]
    options = {"prevalence": " + ".join(["group", *shuffled])} if design == "prevalence" else {}
    model = (dpgm.DynamicETM if design == "dynamic" else kind)(setting.n_topics, random_state=seed, n_jobs=1, **options)
    model.fit(corpus)
    fitted = model.mean_components_[:, : setting.n_words]
    order = linear_sum_assignment(np.sqrt(topics) @ np.sqrt(fitted).T, maximize=True)[1]

    # One call serves the planted and the shuffled labels, which are independent of each other.
    formula = " + ".join(["group", *shuffled, *["bs(period, 3)"] * (design == "dynamic")])
    cluster, weights = "author" if design == "authors" else None, "weight" if design == "survey" else None
    found = dpgm.effects(model, corpus, formula, cluster=cluster, weights=weights)
    contrast, planted = found.contrast("group", 1, 0).iloc[order], truth[1] - truth[0]
    low, high = (found.shares("group")[end].to_numpy().reshape(-1, 2)[order].T for end in ("low", "high"))
    proportions = pd.DataFrame(model.transform(corpus)[:, order]).groupby(corpus.metadata["group"]).mean()
    return {
        "contrasts": np.mean((contrast["low"] <= planted) & (planted <= contrast["high"])),
        "shares": np.mean((low <= truth) & (truth <= high)),
        "shuffled": np.mean([found.contrast(name, True, False)["p"] < 0.05 for name in shuffled]),
        "scale": contrast["estimate"] @ planted / (planted @ planted),
        "transform's scale": proportions.diff().iloc[1] @ planted / (planted @ planted),
    }


def coverage(names: list[str], runs: int) -> None:
    rows = []
    for name in names:
        for length in (30, 300):
            for kind in (dpgm.ETM, dpgm.LDA) if SETTINGS[name].design == "plain" else (dpgm.ETM,):
                label = {"setting": name, "words": length, "model": kind.__name__}
                rows += [label | trial(SETTINGS[name], length, kind, seed) for seed in range(runs)]
    table = pd.DataFrame(rows)
    print(table.groupby(["setting", "words", "model"], sort=False).mean().round(3).to_string())
    print(table.drop(columns="setting").groupby(["words", "model"]).agg(["mean", "sem"]).round(3).to_string())


def timing(path: str, formula: str, cluster: str | None, n_jobs: int) -> None:
    corpus = dpgm.read_corpus(path, time="year", paragraphs=True, min_df=30, n_jobs=n_jobs)
    dpgm.effects(dpgm.ETM(5).fit(corpus[::100]), corpus[::100], "bs(year, 5)")  # Loads the kernels.
    started = time.perf_counter()
    model = dpgm.ETM(50, random_state=0, n_jobs=n_jobs).fit(corpus)
    fitted = time.perf_counter()
    found = dpgm.effects(model, corpus, formula, cluster=cluster)
    for variable in found.variables:
        found.contrasts(variable), found.shares(variable)
    print(f"{corpus}: fit {fitted - started:.2f} s, effects {time.perf_counter() - fitted:.2f} s")


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("task", choices=["coverage", "time"])
    parser.add_argument("path", nargs="?")
    parser.add_argument("--runs", type=int, default=10)
    parser.add_argument("--settings", nargs="+", choices=list(SETTINGS), default=list(SETTINGS))
    parser.add_argument("--formula", default="country + bs(year, 5)")
    parser.add_argument("--cluster")
    parser.add_argument("--jobs", type=int, default=2)
    given = parser.parse_args()
    if given.task == "coverage":
        coverage(given.settings, given.runs)
    else:
        timing(given.path, given.formula, given.cluster, given.jobs)
