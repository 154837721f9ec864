"""The topic networks are the published models."""

import numpy as np
import pytest
import torch
from scipy.sparse import csr_array
from torch.testing import assert_close

from dpgm import inference
from dpgm.models.topics.posteriors import Encoded
from dpgm.neural.topics.bags import Bags
from dpgm.neural.topics.encoder import Encoder
from dpgm.neural.topics.networks import EmbeddedTopics, ProductOfExperts
from dpgm.neural.topics.start import Basis, nearest_topic_vectors

COUNTS = np.random.default_rng(0).poisson(0.5, (9, 30))
BAGS, DENSE = Bags(csr_array(COUNTS)), torch.tensor(COUNTS).float()


def normal(*shape):
    return np.random.default_rng(shape).standard_normal(shape, np.float32)


@pytest.fixture(autouse=True)
def seed():
    torch.manual_seed(0)


def test_the_etm_descends_the_dense_elbo():
    encoder = Encoder(30, (16, 8), 4, sparse_updates=False)
    network = EmbeddedTopics(encoder, normal(4, 5), normal(5, 5) / 2, normal(30, 5), learn=True)
    torch.manual_seed(1)
    loss = inference.elbo(network.condition(BAGS)).total

    hidden = (DENSE / DENSE.sum(1, keepdim=True) @ encoder.first.weight + encoder.first.bias).relu()
    mean, log_variance = encoder.head(encoder.hidden[0](hidden).relu()).chunk(2, dim=1)
    torch.manual_seed(1)
    proportions = (mean + (log_variance / 2).exp() * torch.randn(9, 4)).softmax(1)
    topics = (network.coordinates @ network.axes.T @ network.word_vectors.T).softmax(1)
    kl = (log_variance.exp() + mean**2 - log_variance - 1).sum(1) / 2
    expected = (kl - (DENSE * (proportions @ topics).log()).sum(1)).mean()

    assert_close(loss, expected)
    assert_close(*(torch.autograd.grad(value, list(network.parameters())) for value in (loss, expected)))


def test_prodlda_normalises_each_logit_as_torch_would():
    encoder = Encoder(30, (8,), 4, sparse_updates=True)
    network = ProductOfExperts(encoder, normal(5, 4), normal(30), normal(30, 5), concentration=1, dropout=0)
    norm, latents = torch.nn.BatchNorm1d(30, affine=False), torch.randn(1, 9, 4)

    def logits():
        return norm(latents[0].softmax(1) @ (network.word_vectors @ network.weights).T) + network.bias

    values = network.condition(BAGS).likelihood(latents).sum(), (DENSE * logits().log_softmax(1)).sum()
    assert_close(*values)
    assert_close(*(torch.autograd.grad(value, network.weights) for value in values), rtol=1e-3, atol=1e-3)

    with torch.no_grad():
        for _ in range(200):
            network.condition(BAGS).likelihood(latents), logits()
        norm.eval()
        weights, bias = network.decoder()
        assert_close(latents[0].softmax(1) @ weights.T + bias, logits(), rtol=1e-3, atol=1e-3)


@pytest.mark.parametrize("batch_norm", [False, True])
@pytest.mark.parametrize("sizes", [(20,), (7, 9, 5)])
def test_stored_layers_encode_as_the_network_does(sizes, batch_norm):
    encoder = Encoder(30, sizes, 4, sparse_updates=True, dropout=0.5, batch_norm=batch_norm)
    for _ in range(5):
        encoder(BAGS)
    expected = encoder.eval()(BAGS).mean
    assert_close(torch.tensor(Encoded(encoder.layers()).means(BAGS.counts, 1)).float(), expected)


def test_topics_that_embeddings_can_express_come_back_from_the_whitened_basis():
    words = normal(200, 6) * np.float32([5, 1, 1, 1, 0.2, 0]) + 3
    topics = torch.tensor(0.3 * normal(3, 6) @ words.T).softmax(1)
    basis = Basis.of(words, np.arange(1, 201))
    found = basis.topics_out(nearest_topic_vectors(topics.numpy(), basis.words_in(words)))
    assert (torch.tensor(found @ words.T).softmax(1) - topics).abs().sum(1).max() < 0.02
    np.testing.assert_allclose(basis.words_out(basis.words_in(words)), words, atol=1e-4)
