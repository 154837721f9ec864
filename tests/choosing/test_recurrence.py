import numpy as np
import pytest

from dpgm.analysis.consensus import group
from dpgm.data.corpus import Corpus
from dpgm.metrics.recurrence import in_both_halves, match, signatures
from dpgm.models.topics.refits import Sampler
from dpgm.models.topics.suggestion import Point, suggest


def blocks(n_topics):
    topics = np.kron(np.eye(n_topics), 1 / np.arange(1, 21)) + 0.001
    return topics / topics.sum(axis=1, keepdims=True)


@pytest.mark.parametrize("seed", range(3))
def test_a_shuffled_copy_comes_back_whole(seed):
    random = np.random.default_rng(seed)
    topics, order = random.dirichlet(np.full(200, 0.1), 8), random.permutation(8)
    partners, scores, absorbers = match(signatures(topics), signatures(topics[order]))
    assert (order[partners] == np.arange(8)).all() and (absorbers == -1).all()
    assert scores == pytest.approx(1, abs=1e-4)


def test_sharing_common_words_is_not_coming_back():
    random, common = np.random.default_rng(0), 1 / np.arange(1, 2001)
    first, second = (common * random.gamma(10, size=(20, 2000)) for _ in range(2))
    first, second = (rows / rows.sum(axis=1, keepdims=True) for rows in (first, second))
    assert np.corrcoef(first[0], second[0])[0, 1] > 0.9
    assert match(signatures(first), signatures(second)).scores.mean() < 0.15


def test_twins_score_nothing_although_both_have_a_copy():
    topics = blocks(4)[[0, 1, 2, 3, 3]]
    assert match(signatures(topics), signatures(topics)).scores.round(2).tolist() == [1, 1, 1, 0, 0]


def test_a_lost_topic_names_the_one_that_took_it_in():
    topics = blocks(5)
    other = np.array([topics[0], topics[1], 0.7 * topics[2] + 0.3 * topics[3], topics[4]])
    _, scores, absorbers = match(signatures(topics[:4]), signatures(other))
    assert absorbers.tolist() == [-1, -1, -1, 2] and scores[3] == 0 and scores[2] > 0.7


def test_a_topic_must_be_in_both_halves():
    assert in_both_halves(np.array([[1, 1], [0, 0.8], [0, 0.6], [1, 1]])) == pytest.approx([0, 0.7])


@pytest.mark.parametrize("n_texts", [10, 150])
def test_halves_share_no_document_copy_or_text(n_texts):
    counts = np.random.default_rng(0).poisson(2, (300, 30))
    counts[7] = 0
    corpus = Corpus(np.vstack([counts, counts]), parents=np.arange(600) * n_texts // 300)
    first, second = Sampler(corpus, np.random.default_rng(1)).parts(0.5, 0.5)
    assert sorted([*first, *second]) == sorted({*range(600)} - {7, 307}) and abs(len(first) - len(second)) < 10
    assert set(first % 300).isdisjoint(second % 300)
    assert set(corpus.parents[first]).isdisjoint(corpus.parents[second]) == (n_texts == 150)


def test_the_bend_in_prediction_wins_even_where_halves_cannot_find_the_topics():
    points = [Point(size, min(size, 40) / 100, 0.2 if size > 20 else 0.9) for size in (5, 10, 20, 40, 80)]
    assert suggest(points, 5000)[::3] == (40, "levels off")


def test_endless_gains_are_weighed_against_stability():
    points = [Point(2**power, 0.1 * power, 1 - 0.1 * power) for power in range(1, 10)]
    assert suggest(points, 50_000) == (32, 16, 64, "trade-off")
    assert suggest(points, 500).high == 16


def test_groups_are_what_most_fits_found():
    themes = np.array([[0, 1, 2]] * 4 + [[0, 1, 3], [4, 2, 1]]).ravel()
    likeness = 0.8 * (themes[:, None] == themes) + 0.2 * np.eye(len(themes))
    assert sorted(np.bincount(themes[members]).argmax() for members in group(likeness, 3)) == [0, 1, 2]
    assert [np.bincount(themes[members]).argmax() for members in group(likeness, 3, n_fixed=2)] == [0, 1, 2]
