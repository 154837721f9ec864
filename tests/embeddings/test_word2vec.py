import numpy as np
import pytest
from scipy.sparse import csr_array
from scipy.special import expit

import dpgm
from dpgm.embeddings.sentences import Sentences
from dpgm.kernels import lanes
from dpgm.kernels import word2vec as kernels
from dpgm.parallel import Workers

RATE = np.float32(0.1)


def plain_step(hidden, outputs, targets, negatives):
    """The gradient of the log-likelihood of four examples, times the rate."""
    errors = np.zeros((len(hidden), len(outputs)))
    for row, target in enumerate(targets):
        errors[row, target] += 1 - expit(hidden[row] @ outputs[target])
        for word in negatives[negatives != target]:
            errors[row, word] -= expit(hidden[row] @ outputs[word])
    return RATE * errors @ outputs, RATE * errors.T @ hidden


@pytest.fixture
def network():
    random = np.random.default_rng(0)
    return [lanes.padded(0.5 * random.normal(size=(9, 20))) for _ in range(2)]


def test_a_step_of_skip_gram_follows_the_gradient(network):
    inputs, outputs = (matrix.copy() for matrix in network)
    pairs, negatives = np.array([[0, 1], [2, 3], [0, 4], [5, 0]], np.int32), np.array([[6, 7, 8]], np.int32)
    to_hidden, to_outputs = plain_step(inputs[pairs[:, 0]], outputs, pairs[:, 1], negatives[0])
    np.add.at(inputs, pairs[:, 0], to_hidden)
    kernels.skip_gram(*network, pairs, negatives, RATE, np.zeros((4, 4), np.float32))
    np.testing.assert_allclose(network, [inputs, outputs + to_outputs], atol=1e-3)


def test_a_step_of_cbow_gives_each_context_word_the_gradient_of_the_mean(network):
    inputs, outputs = (matrix.copy() for matrix in network)
    words, negatives = np.arange(4, dtype=np.int32), np.array([[6, 7]], np.int32)
    contexts, firsts, lasts = [[1], [0, 2, 3], [1, 3], [2]], np.array([0, 0, 1, 2]), np.array([2, 4, 4, 4])
    to_hidden, to_outputs = plain_step(np.array([inputs[c].mean(0) for c in contexts]), outputs, words, negatives[0])
    for context, step in zip(contexts, to_hidden, strict=True):
        inputs[context] += step
    scratch = np.zeros((3, 4), np.float32), lanes.zeros(8, 20), np.zeros((4, 2), np.int32)
    kernels.continuous_bag(*network, words, firsts, lasts, negatives, RATE, *scratch)
    np.testing.assert_allclose(network, [inputs, outputs + to_outputs], atol=1e-3)


def test_pairs_are_all_there_and_grouped_by_their_classes():
    words, classes = np.array([0, 1, 2, 3, 1], np.int32), np.array([0, 1, 1, 0], np.uint8)
    firsts, lasts = np.array([0, 0, 0, 3, 3]), np.array([2, 3, 3, 5, 5])
    ends, pairs = np.zeros((2, 2), np.int64), np.empty((7, 2), np.int32)
    kernels.sort_pairs(words, firsts, lasts, classes, ends, pairs)
    groups = [group.tolist() for group in np.split(pairs, ends.ravel()[:-1])]
    assert groups == [[], [[0, 1], [0, 2], [3, 1]], [[1, 0], [1, 3]], [[2, 1], [1, 2]]]


@pytest.mark.parametrize("method", ["skipgram", "cbow", "spectral"])
def test_neighbours_share_a_planted_topic_even_from_bare_counts(planted, method):
    vectors = dpgm.embed(planted().counts, method, size=16, **({} if method == "spectral" else {"epochs": 5}))
    alike = [int(word) // 40 == int(other) // 40 for word in vectors for other, _ in vectors.neighbours(word, 5)]
    assert np.mean(alike) > 0.95


@pytest.mark.parametrize("method", ["skipgram", "cbow"])
def test_the_order_of_words_is_used(method):
    """Every text has every word once, so only the order can tell that a colour stands where a colour does."""
    random = np.random.default_rng(0)
    colours, tools = ["red", "green", "blue"], ["saw", "axe", "awl"]
    frames = [("paint", "dry")] * 3 + [("grip", "tight")] * 3
    texts = []
    for _ in range(300):
        middles = [*random.permutation(colours), *random.permutation(tools)]
        texts.append(" ".join(f"{left} {word} {right}" for (left, right), word in zip(frames, middles, strict=True)))
    corpus = dpgm.Corpus.from_texts(texts, max_df=1.0)
    vectors = dpgm.embed(corpus, method, size=8, window=1, subsample=0, epochs=10)
    assert {word for word, _ in vectors.neighbours("red", 2)} == {"green", "blue"}
    assert {word for word, _ in vectors.neighbours("saw", 2)} == {"axe", "awl"}


@pytest.mark.parametrize("method", ["skipgram", "cbow"])
def test_a_seed_gives_one_result_on_any_number_of_threads(method):
    # So many words are dealt into several classes.
    random = np.random.default_rng(0)
    counts = csr_array((np.ones(40_000), (random.integers(2000, size=40_000), random.integers(4500, size=40_000))))
    one, three, other = (
        dpgm.embed(counts, method, size=20, epochs=2, n_jobs=n_jobs, random_state=seed)
        for n_jobs, seed in [(1, 0), (3, 0), (1, 1)]
    )
    assert one == three != other


def test_sentences_follow_the_texts_unless_those_hold_other_words():
    def read(vocabulary):
        counts, texts = [[1, 2, 0], [0, 0, 0], [0, 1, 0]], ["Sails, the ships; SAILS", "ships sails", "sails"]
        sentences = Sentences.of(dpgm.Corpus(counts, vocabulary, texts), Workers(1))
        return sentences.has_order, sentences.stream.ids.tolist()

    assert read(["ships", "sails", "oars"]) == (True, [1, 0, 1])
    assert read(["ship", "sail", "oar"]) == (False, [0, 1, 1])


def test_odd_counts_work_and_single_words_are_refused():
    assert set(dpgm.embed(np.array([[0.2, 0.5, 0], [1e9, 1, 0]]), size=4)) == {"0", "1"}
    with pytest.raises(dpgm.InputError, match="two words"):
        dpgm.embed(np.eye(3))
    with pytest.raises(dpgm.InputError, match="--window"):
        dpgm.embed(np.ones((3, 3)), "spectral", window=2)
