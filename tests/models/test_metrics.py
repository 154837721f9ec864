import itertools
import math

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

import dpgm
from dpgm import metrics


def test_coherence_of_independent_inseparable_and_strange_words():
    counts = np.array([[1, 1, 5, 0, 1, 1], [1, 0, 2, 0, 1, 1], [0, 1, 0, 1, 1, 1], [0, 0, 0, 1, 1, 1]])
    pairs = [[0, 1], [0, 2], [0, 3], [4, 5], [0, -1], [0]]
    assert_allclose(metrics.coherence(pairs, counts), [0, 1, -1, 1, -1, 0], atol=1e-12)


def test_coherence_against_counting_by_hand():
    counts = np.random.default_rng(0).poisson(0.6, (50, 12))
    holders = [set(np.flatnonzero(column)) for column in counts.T]
    words, scores = [7, 2, 11, 0, 5], []
    for first, second in itertools.combinations([holders[word] for word in words], 2):
        joint = len(first & second) / 50
        scores.append(math.log(joint / (len(first) / 50 * len(second) / 50)) / -math.log(joint))
    assert metrics.coherence([words], counts)[0] == pytest.approx(np.mean(scores))


def test_quality_is_coherence_times_diversity():
    counts, lists = np.array([[1, 1, 0], [0, 0, 1]]), [[0, 1], [0, 2]]
    assert metrics.diversity(lists) == 0.75
    assert metrics.quality(lists, counts) == 0
    assert metrics.quality(lists, counts, shares=np.array([0.75, 0.25])) == pytest.approx(0.5 * 0.75)


def test_top_columns_break_ties_by_position():
    weights = np.random.default_rng(0).integers(4, size=(5, 30))
    assert_array_equal(metrics.top_columns(weights, 12), np.argsort(-weights, axis=1, kind="stable")[:, :12])


def test_a_split_loses_no_token(planted):
    counts = planted().counts * 1.25
    seen, unseen = metrics.split_counts(counts)
    assert_allclose((seen + unseen).toarray(), counts.toarray())
    assert abs(seen.sum() - unseen.sum()) < 4 * np.sqrt(counts.sum())
    assert metrics.split_counts([[1, 0], [30, 30], [0, 0]])[0].shape == (1, 2)


def test_perplexity_in_closed_form(planted):
    counts = planted().counts
    assert metrics.evaluate_topics(np.ones((3, 240)), counts, counts)["perplexity"] == pytest.approx(240, rel=1e-5)
    arguments = np.eye(2), np.array([[0.5, 0.5], [0.125, 0.875]]), [[3, 0], [1, 0]]
    assert metrics.completion_perplexity(*arguments) == pytest.approx((2**3 * 8) ** (1 / 4))
    assert metrics.completion_perplexity(*arguments, average="document") == pytest.approx(4)


def test_fold_in_is_the_dirichlet_posterior_when_topics_share_no_word():
    topics = np.kron(np.eye(2), [0.5, 0.5])
    assert_allclose(metrics.fold_in(topics, [[4, 2, 1, 1]], np.array([1, 3])), [[7 / 12, 5 / 12]], atol=2e-3)


def test_another_tools_words_score_as_ours_do(letters):
    corpus = dpgm.Corpus.from_texts(letters)
    model = dpgm.LDA(3).fit(corpus)
    ours = model.evaluate(corpus)
    theirs = metrics.evaluate_topics(model.top_words(25), corpus, shares=model.topic_shares_)
    assert theirs | {"perplexity": ours["perplexity"]} == ours
    strange = metrics.evaluate_topics([["zeppelin", "ship"], ["airship", "ship"]], corpus)
    assert strange == {"coherence": -1, "diversity": 0.75, "quality": -0.75}
