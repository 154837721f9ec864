from types import SimpleNamespace

import numpy as np
import pandas as pd
import pytest

import dpgm

WORDS = [f"{'abcd'[word // 25]}{'bcdfghjklmnpqrstvwxzaeiou'[word % 25]}ka" for word in range(100)]
MEANS = np.array([[0.4, 0.3, 0.2, 0.1], [0.2, 0.3, 0.2, 0.3]])


def plant(n=1200, length=20, mixing=0.2, seed=0, overlap=0.0):
    """Four topics, each with a block of words. D has more of the first, and R of the last."""
    random = np.random.default_rng(seed)
    topics = (1 - overlap) * np.kron(np.eye(4), np.full(25, 1 / 25)) + overlap / 100
    party = random.integers(0, 2, n)
    shares = random.gamma(4 * mixing * MEANS[party]) + 1e-100
    shares /= shares.sum(axis=1, keepdims=True)
    table = pd.DataFrame({"party": np.array(["D", "R"])[party], "year": random.integers(1990, 2010, n)})
    table["author"] = table["party"] + random.integers(0, 15, n).astype(str)
    corpus = dpgm.Corpus(random.multinomial(length, shares @ topics), WORDS, metadata=table)
    difference = shares[party == 0].mean(axis=0) - shares[party == 1].mean(axis=0)
    return SimpleNamespace(corpus=corpus, topics=topics, shares=shares, table=table, difference=difference)


def order_of(model):
    """The model's row of each planted topic."""
    topics = model.mean_components_
    return topics.reshape(-1, 4, 25).sum(axis=2).argmax(axis=0)


@pytest.fixture(scope="session")
def tools():
    return SimpleNamespace(plant=plant, order_of=order_of)


@pytest.fixture(scope="session")
def planted():
    return plant()


@pytest.fixture(scope="session")
def model(planted):
    return dpgm.ETM(4, random_state=0, n_jobs=1).fit(planted.corpus)
