"""Each kernel against plain NumPy in float64."""

import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy.sparse import csr_array

from dpgm.kernels import lanes, sparse, topics
from dpgm.parallel import Workers

WIDTHS = pytest.mark.parametrize("width", [2, 16, 17, 50])


def random_counts(random, shape=(30, 25)):
    dense = random.poisson(0.5, shape) * random.choice([0.3, 1, 1, 6], shape)
    dense[3] = 0
    return sparse.as_kernel_input(csr_array(dense))


def row(vector):
    return lanes.padded(np.atleast_2d(vector))


@WIDTHS
def test_products(width):
    random = np.random.default_rng(width)
    counts, left, right = random_counts(random), random.normal(size=(30, width)), random.normal(size=(25, width))
    with Workers(3) as workers:
        assert_allclose(sparse.product(counts, right, workers), counts.toarray() @ right, atol=1e-4)
    assert_allclose(sparse.sampled_product(counts, left, right), (left @ right.T)[counts.nonzero()], atol=1e-4)


@WIDTHS
@pytest.mark.parametrize(
    ("odds", "left_out", "momentum", "damp", "learning"),
    [(0, 1, 0, False, True), (0.4, 1.2, 0.5, True, True), (0.4, 0, 0, False, True), (0, 1, 0.5, False, False)],
)
def test_expect(width, odds, left_out, momentum, damp, learning):
    random = np.random.default_rng(width)
    counts = random_counts(random)
    is_topic = np.append(np.ones(width - 1), odds == 0)
    floors = random.uniform(0.01, 0.1, (25, width))
    weights = floors + random.gamma(0.5, 2, floors.shape)
    scales, prior = 1 / weights.sum(axis=0), random.uniform(0.05, 0.2, width) * is_topic
    before = random.gamma(0.5, 2, (30, width))

    def proportions(amounts):
        return (amounts + odds * (1 - is_topic) * amounts.sum()) / (amounts.sum() * (1 + odds))

    by_document, by_word, likelihoods = np.zeros_like(before), np.zeros_like(weights), []
    for document, word, count in zip(*counts.nonzero(), counts.data, strict=True):
        amounts = before[document] * is_topic + prior
        own = proportions(amounts) * scales * weights[word]
        own *= min(count, 1) / own.sum()
        uses = min(left_out, 1) * (np.sqrt(max(count, 1)) if damp else 1)
        rest_of_word = np.maximum(weights[word] - uses * own, floors[word]) if learning else weights[word]
        joint = proportions(np.maximum(amounts - left_out * own, prior)) * scales * rest_of_word
        likelihoods.append(joint.sum())
        expected = counts[[document]].sum() * joint.sum()
        by_document[document] += count * joint / joint.sum()
        by_word[word] += (min(count, np.sqrt(count * (1 + expected))) if damp else count) * joint / joint.sum()
    by_document = np.maximum(by_document + momentum * (by_document - before), 0.3 * by_document)

    documents, words = lanes.padded(before), lanes.zeros(25 if learning else 0, width)
    found = np.empty(counts.nnz, np.float32)
    topics.expect(
        *sparse.row_arrays(counts, slice(0, 30)),
        *map(row, (weights, floors, scales, prior)),
        *(width - 1, np.float32(odds)),
        *(documents, words, found, lanes.zeros(topics.SCRATCH_ROWS, width)),
        *(np.float32(left_out), np.float32(momentum), damp, 1, np.float32(0)),
    )
    assert_allclose(documents[:, :width], by_document, rtol=1e-3, atol=1e-5)
    assert not documents[:, width:].any()
    if learning:
        assert_allclose(words[:, :width], by_word, rtol=1e-3, atol=1e-5)
        assert_allclose(found, likelihoods, rtol=1e-4)


@WIDTHS
def test_gather(width):
    random = np.random.default_rng(width)
    parts, before = random.random((3, 10, width)), 6 * random.random((10, width))
    stacked, counts = lanes.padded(parts.reshape(30, width)), lanes.padded(before)
    moved = topics.gather(stacked, counts, 2, 9, np.float32(0.5))
    new, expected = parts.sum(axis=0)[2:9], before.copy()
    expected[2:9] = np.maximum(1.5 * new - 0.5 * before[2:9], 0.3 * new)
    assert_allclose(counts[:, :width], expected, rtol=1e-5)
    assert moved == pytest.approx(np.abs(new - before[2:9]).sum() / 2, rel=1e-5)
    assert stacked.any(axis=1).tolist() == [not 2 <= word < 9 for word in range(10)] * 3


@WIDTHS
def test_maximize(width):
    random = np.random.default_rng(width)
    counts, pseudo_counts = random.gamma(0.5, 4, (2, 10, width))
    is_topic = np.append(np.ones(width - 1), 0)
    rivalry = random.random(width) * is_topic
    weights, floors, totals = lanes.zeros(10, width), lanes.zeros(10, width), lanes.zeros(1, width)
    topics.maximize(*map(row, (counts, pseudo_counts, rivalry, is_topic)), weights, floors, totals)
    kept = 1 / (1 + is_topic * ((counts * rivalry) @ (1 - np.eye(width))))
    assert_allclose(weights[:, :width], kept * (counts + pseudo_counts), rtol=1e-4)
    assert_allclose(floors[:, :width], kept * pseudo_counts, rtol=1e-4)
    assert_allclose(totals[0], weights.sum(axis=0), rtol=1e-5)
