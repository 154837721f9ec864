"""How near `n_components="auto"` comes to a planted number of topics, and how stable planted and chance topics are."""

import argparse
import time

import numpy as np
from scipy.sparse import csr_array

import dpgm


def blocks(random, n_topics, n_documents):
    """Each topic has 40 words of its own and a little of all others. A document mixes few topics."""
    topics = np.kron(np.eye(n_topics), 1 / np.arange(1, 41) ** 0.8) + 0.02 / n_topics
    return random.dirichlet(np.full(n_topics, 1 / n_topics), n_documents), topics


def lda(random, n_topics, n_documents):
    """The textbook's Dirichlets, over 5,000 words."""
    proportions = random.dirichlet(np.full(n_topics, 0.08), n_documents)
    return proportions, random.dirichlet(np.full(5000, 0.02), n_topics)


def embedded(random, n_topics, n_documents):
    """The embedded topic model: softmax topics on Zipf's frequencies, and correlated logistic-normal proportions."""
    logits = 2.2 * random.normal(size=(n_topics, 60)) @ random.normal(size=(60, 4000)) / 60**0.5
    themes = random.normal(size=(n_documents, 4)) @ random.normal(size=(4, n_topics)) / 2
    return np.exp(themes + 2.5 * random.normal(size=(n_documents, n_topics))), np.exp(logits) / np.arange(20, 4020)


def families(random, n_topics, n_documents):
    """Families of five topics share a third of their words, sizes differ fivefold, and a third of a text is filler."""
    own, shared = (random.dirichlet(np.full(4000, 0.015), size) for size in (n_topics, n_topics // 5 + 1))
    sizes, filler = np.geomspace(5, 1, n_topics), 1 / np.arange(1, 4001)
    proportions = random.dirichlet(2 * sizes / sizes.sum(), n_documents)
    topics = np.vstack([2 * own + shared[np.arange(n_topics) // 5], filler])
    return np.column_stack([proportions, np.full(n_documents, 0.5)]), topics


def noise(random, n_topics, n_documents):
    """Every document draws from the same Zipf's law."""
    return np.ones((n_documents, 1)), 1 / np.arange(1, 4001)[None]


def draw(generator, n_topics, n_documents, length, seed):
    random = np.random.default_rng(seed)
    proportions, topics = (rows / rows.sum(axis=1, keepdims=True) for rows in generator(random, n_topics, n_documents))
    tokens = random.multinomial(1 + random.poisson(length * random.gamma(4, 1 / 4, n_documents)), proportions)
    rows = np.concatenate([np.repeat(np.arange(n_documents), column) for column in tokens.T])
    words = np.concatenate([random.choice(len(p), n, p=p) for p, n in zip(topics, tokens.sum(axis=0), strict=True)])
    return csr_array((np.ones(len(rows)), (rows, words)), (n_documents, topics.shape[1]))


def main():
    generators = {generator.__name__: generator for generator in (blocks, lda, embedded, families)}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--generators", nargs="*", choices=generators, default=list(generators))
    parser.add_argument("--topics", nargs="*", type=int, default=[10, 30, 100])
    parser.add_argument("--lengths", nargs="*", type=int, default=[30, 150])
    parser.add_argument("--stability", action="store_true", help="score topics instead of choosing their number")
    parser.add_argument("--seed", type=int, default=0)
    parser.add_argument("--jobs", type=int)
    options = parser.parse_args()

    if options.stability:
        for generator, n_topics in [(noise, 3), (noise, 10), (noise, 30), (lda, 10), (lda, 20), (lda, 40)]:
            counts = draw(generator, 10, 2000, 80, options.seed)
            found = dpgm.stability(dpgm.ETM(n_topics, n_jobs=options.jobs).fit(counts), counts)
            print(
                generator.__name__, f"mean {found.scores.mean():.2f}, seeds {found.reseeded.mean():.2f}", found.summary
            )
        return
    for name in options.generators:
        for n_topics in options.topics:
            for length in options.lengths:
                # Each topic has at least 4,000 tokens and 50 documents.
                n_documents = max(1000, n_topics * max(50, 4000 // length))
                counts, start = draw(generators[name], n_topics, n_documents, length, options.seed), time.process_time()
                found = dpgm.sweep(counts, n_jobs=options.jobs)
                print(
                    f"{name}: {n_topics} topics in {n_documents} documents of {length} words: {found.suggested} "
                    f"({found.reason}; {time.process_time() - start:.1f} CPU seconds)",
                    flush=True,
                )
                if abs(found.suggested / n_topics - 1) > 0.2:
                    print(found)


if __name__ == "__main__":
    main()
