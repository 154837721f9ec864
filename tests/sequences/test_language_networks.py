import copy

import numpy as np
import pytest
import torch
from hypothesis import given, settings
from hypothesis import strategies as st

from dpgm.data.text.stream import Stream
from dpgm.inference import elbo
from dpgm.neural.sequences import reading
from dpgm.neural.sequences.chunks import PADDING, Documents
from dpgm.neural.sequences.fitting import set_aside
from dpgm.neural.sequences.network import Shape, TopicNetwork
from dpgm.neural.sequences.output import row_scorer
from dpgm.neural.sequences.recurrent import Recurrent

N_WORDS, N_STOP_WORDS = 23, 5


def network(context="gaussian", cell="gru", shared_softmax=False):
    torch.manual_seed(0)
    built = TopicNetwork(Shape(N_WORDS, N_STOP_WORDS, 3, context, cell, 7, 2, 9, True, shared_softmax, 0.0)).eval()
    for weights in built.parameters():
        weights.data.add_(torch.randn_like(weights), alpha=0.3)
    return built


def documents(*lengths):
    ids = np.random.default_rng(0).integers(N_WORDS, size=sum(lengths), dtype=np.int32)
    return Documents(Stream(np.cumsum([0, *lengths]), ids), torch.device("cpu"))


def gradients(value, inputs):
    return torch.autograd.grad((value * torch.linspace(-1, 2, value.numel()).view_as(value)).sum(), inputs)


@pytest.mark.parametrize(
    ("n_particles", "is_training", "tolerance"), [(1, False, 1e-4), (1, True, 0.1), (4, False, 1e-4)]
)
def test_the_output_layer_is_the_plain_softmax(n_particles, is_training, tolerance):
    torch.manual_seed(0)
    inputs = [torch.randn(shape, requires_grad=True) for shape in [(3, 6, 4), (37, 4), (n_particles, 3, 37)]]
    states, weight, biases = inputs
    words, is_scored = torch.randint(37, (3, 6)), torch.rand(3, 6) < 0.6
    is_scored[1] = False
    found = row_scorer(states, words, is_scored, weight, is_training)(biases)
    logs = (states @ weight.T + biases[:, :, None]).log_softmax(-1)
    expected = (logs.take_along_dim(words[None, ..., None], -1)[..., 0] * is_scored).sum(-1)
    torch.testing.assert_close(found, expected, atol=tolerance, rtol=0)
    torch.testing.assert_close(gradients(found, inputs), gradients(expected, inputs), atol=tolerance, rtol=0)


@pytest.mark.parametrize("n_particles", [1, 2])
def test_a_batch_with_no_word_for_a_softmax_scores_zero(n_particles):
    states, nothing = torch.randn(2, 3, 4, requires_grad=True), torch.zeros(2, 3, dtype=torch.long)
    found = row_scorer(states, nothing, nothing.bool(), torch.randn(9, 4), True)(torch.randn(n_particles, 2, 9))
    assert not found.any()
    assert not gradients(found, [states])[0].any()


def test_the_fused_gru_is_torchs():
    torch.manual_seed(0)
    stack = Recurrent("gru", 19, 1, 0.0).eval()
    values, state = (3 * torch.randn(5, 4, 19)).requires_grad_(), torch.randn(4, 1, 1, 19)
    found, expected = stack(values, state)[0], stack.layers[0](values, state[None, :, 0, 0])[0]
    inputs = [values, *stack.parameters()]
    torch.testing.assert_close(found, expected)
    torch.testing.assert_close(gradients(found, inputs), gradients(expected, inputs), atol=1e-4, rtol=1e-4)


@pytest.mark.parametrize("shared_softmax", [False, True])
@torch.no_grad()
def test_prediction_sums_out_the_indicator_and_training_is_given_it(shared_softmax):
    model = network(shared_softmax=shared_softmax)
    chunks = documents(12).chunks(torch.tensor([0]), 0, model.window, 12)
    states, vector, words = model.read(chunks, model.first_state(1))[0], torch.randn(3), chunks.own[0]
    logits, chance = states[0] @ model.weight.T + model.bias, model.gate(states[0]).sigmoid()
    sides = [logits, logits + model.context.topics @ vector]
    if not shared_softmax:
        sides[0][:, N_STOP_WORDS:] = sides[1][:, :N_STOP_WORDS] = -torch.inf
    stop, other = chance * sides[0].softmax(1), (1 - chance) * sides[1].softmax(1)
    places = torch.arange(12), words

    torch.testing.assert_close(model.predict(states[0], vector.expand(12, 3)).exp(), stop + other)
    scores = model.log_probabilities(chunks.own, states, vector.expand(1, 12, 3))
    torch.testing.assert_close(scores[0].exp(), (stop + other)[places])
    joint = torch.where(words < N_STOP_WORDS, stop[places], other[places]).log().sum()
    torch.testing.assert_close(model.likelihood(chunks, states)(vector.view(1, 1, 3))[0, 0], joint)


@torch.no_grad()
def test_a_document_in_one_chunk_pays_one_kl_to_the_standard_normal():
    model, text = network(), documents(12)
    chunks = text.chunks(torch.tensor([0]), 0, model.window, 20)
    conditioned = model.condition(chunks, model.read(chunks, model.first_state(1))[0])
    mean, variance = conditioned.proposal.mean, conditioned.proposal.variance
    torch.testing.assert_close(elbo(conditioned).kl, (mean**2 + variance - 1 - variance.log()).sum(1) / 2)
    # The proposal is the encoder of the document's counts, without its stop words.
    counts = Stream(np.array([0, 12]), text.ids.numpy()).counts(N_WORDS)[:, N_STOP_WORDS:]
    torch.testing.assert_close(model.context.features(counts), mean)


@torch.no_grad()
def test_a_chunks_prior_is_what_prediction_uses_at_its_first_word():
    model = network()
    chunks = documents(30).chunks(torch.tensor([0, 0]), torch.tensor([4, 15]), model.window, 6)
    torch.testing.assert_close(model.context.update(chunks)[0].mean, model.vectors(chunks, 6)[:, 0])


@pytest.mark.parametrize("cell", ["rnn", "gru", "lstm"])
def test_scores_depend_neither_on_the_chunks_nor_on_the_kernels(cell, monkeypatch):
    model, texts = network("simplex", cell), documents(1, 40, 7, 21)
    expected = reading.word_scores(copy.deepcopy(model).double(), texts)
    monkeypatch.setattr(reading, "_LENGTH", 3)
    monkeypatch.setattr(reading, "_WORDS_AT_ONCE", 9)
    torch.testing.assert_close(reading.word_scores(model, texts), expected, atol=1e-4, rtol=0)


@given(st.lists(st.integers(1, 40), min_size=1, max_size=8), st.integers(1, 9), st.integers(1, 5))
@settings(max_examples=25, deadline=None, derandomize=True)
def test_lanes_take_each_chunk_once_and_in_order(lengths, length, n_lanes):
    texts = documents(*lengths)
    n_chunks = int(texts.n_chunks(length).sum())
    n_lanes = min(n_lanes, n_chunks)
    _, numbers, offsets, continues = texts.lanes(n_lanes, length).unbind(2)
    taken = set(zip(numbers.flatten().tolist(), offsets.flatten().tolist(), strict=True))
    assert len(taken) == numbers.numel() > n_chunks - n_lanes
    follows = (numbers[1:] == numbers[:-1]) & (offsets[1:] == offsets[:-1] + length)
    assert not continues[0].any()
    assert torch.equal(continues[1:].bool(), follows)
    own = texts.chunks(numbers.flatten(), offsets.flatten(), 1, length).own
    assert torch.equal((own != PADDING).sum(1), (texts.lengths[numbers] - offsets).clamp(max=length).flatten())


@pytest.mark.parametrize("lengths", [[3000], [30] * 100, [2900, 70, 30]])
def test_validation_takes_its_share_of_any_documents(lengths):
    rest, held = set_aside(Stream(np.cumsum([0, *lengths]), np.arange(3000, dtype=np.int32)), 2, 0.1)
    assert len(held.ids) == 300
    assert sorted([*rest.ids, *held.ids]) == list(range(3000))
    assert np.diff(rest.bounds).all()
    assert np.diff(held.bounds).all()
