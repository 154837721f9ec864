"""Lists of seed words in a fit, and an account of what became of them.

A strong enough prior makes any words lead a topic, so a topic's words are no evidence that its list took hold. The
account asks the documents instead, with the list's words taken out of them.
"""

from collections.abc import Callable, Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
from scipy.sparse import csr_array

from dpgm.data.corpus import Corpus
from dpgm.data.seed_lists import Seed, match_lists, read_lists
from dpgm.embeddings import spectral
from dpgm.errors import InputError
from dpgm.kernels.sparse import as_kernel_input
from dpgm.parallel import Workers

HELD, ELSEWHERE, UNRELATED, RARE = "held", "belongs to other topics", "unrelated to the other seeds", "too rare to tell"

_LEAST_DOCUMENTS = 4
_MOST_DOCUMENTS = 300
# A seed's documents must have more of the topic than others do: by this many standard errors, and by this share of
# their excess in the topic that they favour most.
_LEAST_ERRORS, _LEAST_LEAD = 2.5, 0.5
# Its documents and those of the other seeds must depart from the average document in directions with this cosine.
_LEAST_COSINE, _DIRECTIONS = 0.3, 64
# A topic with no seed among so many of its top words is about more than its list.
_LEADING_WORDS = 10

Lists = Mapping[str, Sequence[Seed]]


class Outcome(NamedTuple):
    """What became of one seed. `topic` is None if no word of its list is in the vocabulary."""

    list: str
    topic: int | None
    seed: str
    word: str
    documents: int
    status: str


def find_seeds(given: Any, corpus: Corpus) -> dict[str, list[Seed]]:
    """Match the option `seed_words` with a corpus. A word that no document uses is as good as missing."""
    if not corpus.has_vocabulary:
        raise InputError("Seed words need to know the counts' words. Give dpgm.Corpus(counts, vocabulary=words).")
    typed, n_holders = read_lists(given), np.bincount(corpus.counts.indices)
    # The words of a list without commas may also have met by chance.
    runs = {entries[0].lower() for entries in typed.values() if len(entries) == 1 and " " in entries[0]}
    used = [
        column
        for column in np.flatnonzero(n_holders).tolist()
        if n_holders[column] >= _LEAST_DOCUMENTS or corpus.vocabulary[column] not in runs
    ]
    lists = match_lists(typed, [corpus.vocabulary[column] for column in used], corpus.tokenizer)
    if not any(map(columns_of, lists.values())):
        raise InputError(
            "None of the seed words is in the vocabulary. Check their spelling and language, "
            "or keep rare ones with --keep-words."
        )
    return {
        name: [seed if seed.column is None else seed._replace(column=used[seed.column]) for seed in seeds]
        for name, seeds in lists.items()
    }


def columns_of(seeds: Sequence[Seed]) -> list[int]:
    return [seed.column for seed in seeds if seed.column is not None]


def membership(lists: Lists, names: Sequence[str], n_words: int) -> csr_array:
    """Words x `names`, with a 1 for each seed."""
    pairs = [(column, topic) for topic, name in enumerate(names) for column in columns_of(lists[name])]
    return csr_array((np.ones(len(pairs), np.float32), tuple(np.array(pairs).T)), shape=(n_words, len(names)))


def judge(
    lists: Lists,
    names: Sequence[str],
    counts: csr_array,
    infer: Callable[[csr_array], np.ndarray],
    random: np.random.Generator,
    workers: Workers,
) -> list[Outcome]:
    """Say of each seed whether it holds. The first topics have these `names`, and `infer` gives documents' tokens."""
    counts = as_kernel_input(counts[np.diff(counts.indptr) > 0])
    holders, lengths = counts.T.tocsr(), np.diff(counts.indptr)
    vectors = spectral.decompose(counts, _DIRECTIONS, random, workers).document_vectors(_DIRECTIONS, workers)
    # A long document is likelier to have any word, so the usual one is weighted by its length.
    vectors -= np.average(vectors, axis=0, weights=lengths)
    usual = random.choice(len(lengths), 2 * _MOST_DOCUMENTS, p=lengths / lengths.sum())

    def statuses(topic: int, columns: list[int]) -> dict[int, str]:
        def shares_in(rows: np.ndarray) -> np.ndarray:
            rest = counts[rows]
            rest.data[np.isin(rest.indices, columns)] = 0
            rest.eliminate_zeros()
            tokens = infer(rest)
            return tokens / tokens.sum(axis=1, keepdims=True)

        own = holders[columns].log1p()
        contexts = spectral.unit_rows(own @ vectors) * np.minimum(np.diff(own.indptr) / 20, 1)[:, None]
        cosines = np.vecdot(spectral.unit_rows(contexts), spectral.unit_rows(contexts.sum(axis=0) - contexts))
        baseline, found = shares_in(usual), {}
        for place, column in enumerate(columns):
            span = slice(*own.indptr[place : place + 2])
            chosen = random.permutation(span.stop - span.start)[:_MOST_DOCUMENTS]
            if len(chosen) < _LEAST_DOCUMENTS:
                found[column] = RARE
            elif len(columns) > 1 and cosines[place] < _LEAST_COSINE:
                found[column] = UNRELATED
            else:
                rows, uses = own.indices[span][chosen], own.data[span][chosen]
                found[column] = HELD if _leans_to(topic, shares_in(rows), uses, baseline) else ELSEWHERE
        return found

    found = {name: statuses(topic, columns_of(lists[name])) for topic, name in enumerate(names)}
    n_holders = np.diff(holders.indptr)
    return [
        Outcome(name, names.index(name) if name in names else None, seed.typed, seed.word, 0, str(seed.problem))
        if seed.column is None
        else Outcome(name, names.index(name), *seed[:2], int(n_holders[seed.column]), found[name][seed.column])
        for name, seeds in lists.items()
        for seed in seeds
    ]


def _leans_to(topic: int, shares: np.ndarray, uses: np.ndarray, baseline: np.ndarray) -> bool:
    weights = uses / uses.sum()
    excess = weights @ shares - baseline.mean(axis=0)
    error = baseline[:, topic].std() * np.sqrt(weights @ weights + 1 / len(baseline))
    return bool(excess[topic] > max(_LEAST_ERRORS * error, _LEAST_LEAD * excess.max(), 1e-6))


def by_list(table: pd.DataFrame) -> list[dict[str, Any]]:
    """From a table of outcomes: each `list`'s name, its `topic`, whether it `took_hold`, its `words` by status,
    and whether the topic `is_wider` than the list."""
    lists = []
    for name, own in table.groupby("list", sort=False):
        words = own.groupby("status", sort=False)["word"].agg(list).to_dict()
        topic = own["topic"].iloc[0]
        verdict = _verdict(len(words.get(HELD, ())), int((own["documents"] > 0).sum()), len(own))
        ordered = dict(sorted(words.items(), key=lambda pair: pair[0] != HELD))
        is_wider = verdict != "no" and not (own["rank"] <= _LEADING_WORDS).any()
        told = {"took_hold": verdict, "is_wider": is_wider, "words": ordered}
        lists.append({"list": name, "topic": None if pd.isna(topic) else int(topic), **told})
    return lists


def _verdict(n_held: int, n_found: int, n_seeds: int) -> str:
    if 2 * n_held > n_found and n_held >= min(2, n_seeds):
        return "yes"
    return "partly" if n_held >= max(1, min(2, n_found), n_found / 4) else "no"


def summarise(table: pd.DataFrame) -> pd.DataFrame:
    """The same as a table, with the words that held, that did not, and that are missing."""
    rows = []
    for row in by_list(table):
        own = table[table["list"] == row["list"]]
        is_held, is_missing = own["status"] == HELD, own["documents"] == 0
        groups = (own["word"][mask].tolist() for mask in (is_held, ~is_held & ~is_missing, is_missing))
        rows.append((row["list"], row["topic"], row["took_hold"], *groups))
    columns = ["list", "topic", "took_hold", "held", "not_held", "missing"]
    return pd.DataFrame(rows, columns=columns).astype({"topic": "Int64"})


def cautions(table: pd.DataFrame) -> list[str]:
    """A sentence for each list that a reader must not take at its name."""
    parted = [
        f"The seed {seed!r} was not counted as one term, so each of its words is a seed. If that is too wide, "
        f'read the documents with --keep-words "{seed}".'
        for _, own in table.groupby("list", sort=False)
        for seed, rows in own.groupby("seed", sort=False)
        if " " in seed and "*" not in seed and 1 < len(rows) < len(own)
    ]
    return parted + [_caution(row) for row in by_list(table) if row["took_hold"] == "no" or row["is_wider"]]


def _caution(row: Mapping[str, Any]) -> str:
    name, topic = row["list"], row["topic"]
    if topic is None:
        return f"No word of the seed list {name!r} is in the vocabulary, so it has no topic."
    if row["is_wider"]:
        return (
            f"Topic {topic} is wider than its name, {name!r}: no seed is among its {_LEADING_WORDS} top words. "
            "Ask for more --topics, or give the rest of it a list of its own."
        )
    return (
        f"The seed list {name!r} did not take hold: the documents do not support it. "
        f"Read the words of topic {topic} before you trust its name."
    )
