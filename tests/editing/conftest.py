from copy import copy

import numpy as np
import pytest
from scipy.sparse import csr_array

import dpgm

BLOCK = 30
YEARS = np.arange(1990, 2002)


def true_shares(years):
    """Theme 0 rises as theme 1 falls."""
    rise = (np.asarray(years) - YEARS[0]) / np.ptp(YEARS)
    return np.column_stack([0.08 + 0.2 * rise, 0.24 - 0.16 * rise, 0.28 - 0.04 * rise, 0.2 + 0 * rise, 0.2 + 0 * rise])


def draw(seed, n_documents=720, length=60):
    """Five themes with a block of words each. The first two take most of their tokens from a sixth block."""
    random = np.random.default_rng(seed)
    blocks = np.kron(np.eye(6), 1 / np.arange(1, BLOCK + 1) ** 0.7)
    themes = np.vstack([0.3 * blocks[:2] + 0.7 * blocks[5], blocks[2:5]]) + 1e-4
    themes /= themes.sum(axis=1, keepdims=True)
    years = np.resize(YEARS, n_documents)
    proportions = np.array([random.dirichlet(0.5 * shares) for shares in true_shares(years)])
    counts = csr_array(random.multinomial(length, proportions @ themes))
    words = [
        f"{stem}{chr(97 + n // 6)}{chr(97 + n % 6)}"
        for stem in ["sea", "river", "farm", "law", "school", "water"]
        for n in range(BLOCK)
    ]
    texts = [" ".join(random.permutation(np.repeat(words, row))) for row in counts.toarray()]
    metadata = {"party": np.resize(["Left", "Right", "Right", "Left", "Centre"], n_documents)}
    corpus = dpgm.Corpus(counts, words, texts, metadata, ids=[f"d{row}" for row in range(n_documents)], times=years)
    return corpus, themes, proportions


@pytest.fixture(scope="session")
def world():
    return draw(0)


@pytest.fixture(scope="session")
def fresh():
    return draw(1)


@pytest.fixture(scope="session")
def corpus(world):
    return world[0]


@pytest.fixture(scope="session")
def truth():
    return true_shares(YEARS)


@pytest.fixture(scope="session")
def fit(corpus):
    """Return a model with four topics, so that two themes have to share one. Edits to it reach no other test."""
    fitted = {}

    def get(name, **options):
        key = name, str(options)
        if key not in fitted:
            fitted[key] = getattr(dpgm, name)(4, random_state=0, n_jobs=1, **options).fit(corpus)
        return copy(fitted[key])

    return get


@pytest.fixture(scope="session")
def topic_of():
    """The number of the topic that has most of the words with a stem."""

    def find(model, stem):
        topics = model.mean_components_
        has_stem = np.char.startswith(model.vocabulary_.astype(str), stem)
        return int(model.topic_numbers_[topics[:, has_stem].sum(axis=1).argmax()])

    return find
