"""How well seed words and pools steer topics, on a ready split of 20 Newsgroups as topics.py describes it."""

import argparse
import warnings
from collections import Counter

import numpy as np
from scipy.sparse import csr_array
from sklearn.metrics import normalized_mutual_info_score
from topics import read_split

import dpgm

N_TOPICS, N_LISTS, N_SEEDS, PIECE = 30, 10, 4, 6


def seed_lists(corpus, held, labels, n_fits, random):
    """A sound list has some of the 30 words that mark a label best. A random one has any that are in 20 documents."""
    holders, verdicts, found = (held > 0).astype(float), Counter(), []
    common = np.flatnonzero((corpus.counts > 0).sum(axis=0) >= 20)
    for seed in range(n_fits):
        chosen = random.choice(np.unique(labels), N_LISTS, replace=False)
        marks = [holders[labels == label].sum(axis=0) / (holders.sum(axis=0) + 10) for label in chosen]
        pools = {f"sound {n}": np.argsort(-mark)[:30] for n, mark in enumerate(marks)}
        pools |= {f"random {n}": common for n in range(N_LISTS)}
        lists = {name: np.take(corpus.vocabulary, random.choice(pool, N_SEEDS, False)) for name, pool in pools.items()}
        model = dpgm.ETM(N_TOPICS, seed_words=lists, random_state=seed).fit(corpus)
        verdicts.update((row.list.split()[0], row.took_hold) for row in model.seed_account_.itertuples())
        shares = model.transform(held)
        by_label = np.array([shares[labels == label].mean(axis=0) for label in np.unique(labels)])
        found += list(np.unique(labels)[by_label[:, :N_LISTS].argmax(axis=0)] == chosen)
    print(sorted(verdicts.items()), f"\nSound lists whose topic is largest under their label: {np.mean(found):.0%}")


def pools(corpus, held, labels, random):
    """Cut up to 36 tokens of each of 4,000 posts into pieces of six, and pool those by their post or at random."""
    pieces, posts = [], []
    for post in random.permutation(len(corpus))[:4000]:
        row = corpus.counts[[post]]
        tokens = random.permutation(np.repeat(row.indices, row.data.astype(int)))[: 6 * PIECE]
        pieces += list(tokens[: len(tokens) // PIECE * PIECE].reshape(-1, PIECE))
        posts += [post] * (len(tokens) // PIECE)
    places = np.repeat(np.arange(len(pieces)), PIECE), np.concatenate(pieces)
    counts = csr_array((np.ones(len(places[0])), places), shape=(len(pieces), corpus.shape[1]))
    short = dpgm.Corpus(counts, corpus.vocabulary, metadata={"post": posts, "chance": random.permutation(posts)})
    for pool in (None, "post", "chance"):
        model = dpgm.ETM(20, pool=pool).fit(short)
        quality = dpgm.metrics.evaluate_topics(model.components_, corpus)["quality"]
        agreement = normalized_mutual_info_score(labels, model.transform(held).argmax(axis=1))
        print(f"Pooled by {pool}: quality {quality:.3f}, NMI {agreement:.3f}")


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("split")
    parser.add_argument("--fits", type=int, default=5)
    arguments = parser.parse_args()
    train, seen, unseen, labels = read_split(arguments.split)
    corpus, random = dpgm.Corpus(train, np.load(arguments.split)["vocabulary"]), np.random.default_rng(0)
    warnings.filterwarnings("ignore", "The seed list")
    seed_lists(corpus, seen + unseen, labels, arguments.fits, random)
    pools(corpus, seen + unseen, labels, random)


if __name__ == "__main__":
    main()
