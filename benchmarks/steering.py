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


def marks_of(counts, is_member):
    """The 30 words that best mark some of the documents."""
    holders = (counts > 0).astype(float)
    return np.argsort(-holders[is_member].sum(axis=0) / (holders.sum(axis=0) + 10))[:30]


def seed_lists(corpus, held, labels, n_fits, random):
    """A sound list has some of the 30 words that mark a label best. A random one has any that are in 20 documents."""
    verdicts, found = Counter(), []
    common = np.flatnonzero((corpus.counts > 0).sum(axis=0) >= 20)
    for seed in range(n_fits):
        chosen = random.choice(np.unique(labels), N_LISTS, replace=False)
        pools = {f"sound {n}": marks_of(held, labels == label) for n, label in enumerate(chosen)}
        pools |= {f"random {n}": common for n in range(N_LISTS)}
        lists = {name: np.take(corpus.vocabulary, random.choice(pool, N_SEEDS, False)) for name, pool in pools.items()}
        model = dpgm.ETM(N_TOPICS, seed_words=lists, random_state=seed).fit(corpus)
        verdicts.update((row.list.split()[0], row.took_hold) for row in model.seed_account_.itertuples())
        shares = model.transform(held)
        by_label = np.array([shares[labels == label].mean(axis=0) for label in np.unique(labels)])
        found += list(np.unique(labels)[by_label[:, :N_LISTS].argmax(axis=0)] == chosen)
    print(sorted(verdicts.items()), f"\nSound lists whose topic is largest under their label: {np.mean(found):.0%}")


def cut_into_pieces(corpus, n_posts, random):
    """Cut up to 36 tokens of each of some posts into pieces of six."""
    pieces, posts = [], []
    for post in random.permutation(len(corpus))[:n_posts]:
        row = corpus.counts[[post]]
        tokens = random.permutation(np.repeat(row.indices, row.data.astype(int)))[: 6 * PIECE]
        pieces += list(tokens[: len(tokens) // PIECE * PIECE].reshape(-1, PIECE))
        posts += [post] * (len(tokens) // PIECE)
    places = np.repeat(np.arange(len(pieces)), PIECE), np.concatenate(pieces)
    counts = csr_array((np.ones(len(places[0])), places), shape=(len(pieces), corpus.shape[1]))
    return dpgm.Corpus(counts, corpus.vocabulary, metadata={"post": posts, "chance": random.permutation(posts)})


def pools(corpus, held, labels, random):
    """Pool pieces by their post or at random."""
    short = cut_into_pieces(corpus, 4000, random)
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
