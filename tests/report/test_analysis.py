import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy.sparse import csr_array
from scipy.spatial.distance import pdist, squareform

from dpgm.analysis import (
    best_documents,
    joint_maps,
    neighbour_map,
    principal_plane,
    relevant_words,
    topic_map,
    topic_similarity,
    word_frequencies,
)


def test_word_frequencies_mix_the_topics_and_the_background():
    topics, shares = np.array([[1.0, 0, 0], [0, 1, 0]]), np.array([0.75, 0.25])
    assert word_frequencies(topics, shares) == pytest.approx([0.75, 0.25, 0])
    assert word_frequencies(topics, shares, np.array([0, 0.5, 0.5]), 0.2) == pytest.approx([0.6, 0.3, 0.1])


def test_relevance_follows_the_published_formula():
    topics = np.random.default_rng(0).dirichlet(np.ones(60), 4)
    frequencies = topics.mean(axis=0)
    rankings = relevant_words(topics, frequencies, 8, distinctiveness=[0, 0.4, 1])
    for ranking, weight in zip(rankings, [1, 0.6, 0], strict=True):
        relevance = weight * np.log(topics) + (1 - weight) * np.log(topics / frequencies)
        np.testing.assert_array_equal(ranking, np.argsort(-relevance)[:, :8])


def test_a_word_too_rare_to_matter_is_not_the_most_distinctive():
    topics = np.array([[0.6, 0.399, 0, 0.001], [0.6, 0.01, 0.39, 0]])
    assert relevant_words(topics, topics.mean(axis=0), 1, distinctiveness=1)[0, 0] == 3
    assert relevant_words(topics, topics.mean(axis=0), 1, distinctiveness=1, among=2)[0, 0] == 1


def choose(documents, shares, **options):
    """Rank documents, given as word numbers, for a topic led by words 0 to 19, among many that lack it."""
    documents = [*documents, *[range(50, 70)] * 20]
    counts = csr_array(np.array([np.bincount(list(words), minlength=100) for words in documents]))
    proportions = np.array([*shares, *[0.01] * 20])[:, None]
    return best_documents(proportions, counts, np.arange(20)[None], **options)[0].tolist()


def test_scraps_spam_and_strangers_are_not_evidence():
    scrap, spam, stranger = [0, 1, 2], [0] * 500 + [*range(30, 40)], range(30, 50)
    assert choose([scrap, spam, stranger, range(15)], [0.99, 0.99, 0.99, 0.6]) == [3, 1]


def test_a_reprint_is_passed_over():
    original, reprint, other = range(14), [*range(13), 40], range(10, 20)
    assert choose([original, original, reprint, other], [0.9, 0.9, 0.9, 0.5]) == [0, 3]


def test_a_group_gives_one_row():
    rows = [range(10), range(10, 20), range(0, 20, 2)]
    assert choose(rows, [0.9, 0.8, 0.7]) == [0, 1, 2]
    assert choose(rows, [0.9, 0.8, 0.7], groups=np.array([0, 0, *range(1, 22)])) == [0, 2]


def test_a_corpus_of_short_documents_still_has_best_ones():
    counts = csr_array(np.array([[1, 1, 0, 0], [0, 0, 1, 1], [0, 0, 0, 0]]))
    proportions = np.array([[0.9, 0.1], [0.1, 0.9], [0.5, 0.5]])
    assert [rows.tolist() for rows in best_documents(proportions, counts, np.array([[0, 1], [2, 3]]))] == [[0], [1]]


def test_similarity_is_the_bhattacharyya_coefficient():
    topics = np.random.default_rng(0).dirichlet(np.full(9000, 0.1), 3)
    expected = np.sqrt(topics[:, None] * topics).sum(axis=2)
    np.testing.assert_allclose(topic_similarity(topics), expected, atol=1e-5)


@settings(max_examples=25, deadline=None, derandomize=True)
@given(st.lists(st.floats(1, 100), min_size=2, max_size=40), st.sampled_from(["random", "identical", "disjoint"]))
def test_circles_neither_overlap_nor_scatter(radii, kind):
    radii, n = np.array(radii), len(radii)
    topics = {
        "random": np.random.default_rng(n).dirichlet(np.full(30, 0.2), n),
        "identical": np.full((n, 5), 0.2),
        "disjoint": np.eye(n),
    }[kind]
    centres = topic_map(topic_similarity(topics), radii)
    first, second = np.triu_indices(n, 1)
    assert (pdist(centres) >= 0.999 * (radii[first] + radii[second])).all()
    assert np.abs(centres).max() < 3 * np.sqrt((radii**2).sum())


def test_families_of_topics_lie_together():
    rng = np.random.default_rng(0)
    family = rng.permutation(np.repeat(np.arange(6), 7))
    topics = (rng.dirichlet(np.full(500, 0.05), 6)[family] + rng.dirichlet(np.full(500, 0.05), 42)) / 2
    distances = squareform(pdist(topic_map(topic_similarity(topics), np.ones(42), aspect=2)))
    neighbours = np.argsort(distances, axis=1)[:, 1:3]
    assert (family[neighbours] == family[:, None]).mean() > 0.8  # chance is 0.15


def test_a_joint_map_keeps_the_order_of_words_along_an_arc():
    angles = np.linspace(0, np.pi, 24)
    vectors = np.column_stack([np.cos(angles), np.sin(angles)]) @ np.eye(2, 30)
    topics, words = np.kron(np.eye(6), np.full(4, 0.25)), np.arange(24).reshape(6, 4)
    near = joint_maps(topics, vectors, words, n_neighbours=2)[2]
    assert near.topics[0] == 2 and set(near.topics) == {1, 2, 3}
    assert sorted(near.words) == [4, 5, 8, 9, 10, 11, 12, 13]
    assert abs(np.corrcoef(near.words, near.word_points[:, 0])[0, 1]) > 0.95


@pytest.mark.parametrize("vectors", [np.zeros((3, 4)), np.ones((3, 1))])
def test_a_joint_map_of_words_that_coincide_is_finite(vectors):
    (near,) = joint_maps(np.full((1, 3), 1 / 3), vectors, np.arange(3)[None])
    assert (np.abs(near.word_points - 0.5) <= 0.5).all()


def test_the_principal_plane_keeps_the_distances_of_flat_data():
    flat = np.random.default_rng(0).normal(size=(20, 2))
    points, kept = principal_plane(flat @ np.eye(2, 5, 2) + 7)
    np.testing.assert_allclose(pdist(points), pdist(flat))
    assert kept == pytest.approx(1)


def test_clusters_of_latents_stay_apart_on_the_neighbour_map():
    groups = np.arange(200) % 10
    latents = 8 * np.eye(10)[groups] + np.random.default_rng(0).normal(size=(200, 10))
    nearest = np.argsort(squareform(pdist(neighbour_map(latents))), axis=1)[:, 1]
    assert (groups[nearest] == groups).mean() > 0.97
