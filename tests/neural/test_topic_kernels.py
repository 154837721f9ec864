"""The sparse parts of a topic network give the values and gradients of dense ones in double precision."""

import numpy as np
import pytest
import torch
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy.sparse import csr_array
from torch.testing import assert_close

from dpgm.inference.adam import Adam
from dpgm.neural.topics.bags import Bags
from dpgm.neural.topics.first_layer import BagLayer, RowOptimizer
from dpgm.neural.topics.likelihoods import embedded_topics, mixture_log_likelihood, product_log_likelihood
from dpgm.neural.topics.products import Linear

# Single precision runs the kernels, and double the plain torch that other devices use.
PATHS = pytest.mark.parametrize("dtype", [torch.float32, torch.float64], ids=["kernels", "plain"])
SHAPES = given(st.integers(1, 3), st.integers(1, 6), st.integers(1, 35), st.sampled_from([1, 7, 2500]))
QUICK = settings(max_examples=12, deadline=None, derandomize=True, database=None)


def draw_counts(n_rows, n_words, seed=0):
    """Fractional counts, with an empty row if there are several."""
    counts = np.random.default_rng(seed).poisson(min(2, 20 / n_words), (n_rows, n_words)) * 1.5
    counts[0, -1], counts[1:2] = 3, 0
    return counts


def assert_same(sparse, dense, shapes, dtype):
    generator = torch.Generator().manual_seed(0)
    inputs = [torch.randn(shape, generator=generator, dtype=torch.float64, requires_grad=True) for shape in shapes]
    expected, found = dense(*inputs), sparse(*(tensor.to(dtype) for tensor in inputs)).double()
    weights = torch.randn(expected.shape, generator=generator, dtype=torch.float64)
    tolerance = 2e-4 if dtype == torch.float32 else 1e-9
    assert_close(found, expected, rtol=tolerance, atol=tolerance)
    gradients = [torch.autograd.grad(values, inputs, weights) for values in (found, expected)]
    assert_close(*gradients, rtol=tolerance, atol=tolerance)


@PATHS
@QUICK
@SHAPES
def test_the_mixture_of_embedded_topics(dtype, n_particles, n_rows, n_topics, n_words):
    counts = draw_counts(n_rows, n_words)
    bags = Bags(csr_array(counts))
    assert_same(
        lambda z, alpha, rho: mixture_log_likelihood(bags, z.softmax(-1), embedded_topics(alpha, rho, bags.words)),
        lambda z, alpha, rho: (torch.tensor(counts) * (z.softmax(-1) @ (alpha @ rho.T).softmax(-1)).log()).sum(-1),
        [(n_particles, n_rows, n_topics), (n_topics, 5), (n_words, 5)],
        dtype,
    )


@PATHS
@QUICK
@SHAPES
def test_the_product_of_topics(dtype, n_particles, n_rows, n_topics, n_words):
    counts = draw_counts(n_rows, n_words)
    assert_same(
        lambda z, weights, bias: product_log_likelihood(Bags(csr_array(counts)), z, weights, bias),
        lambda z, weights, bias: (torch.tensor(counts) * (z @ weights.T + bias).log_softmax(-1)).sum(-1),
        [(n_particles, n_rows, n_topics), (n_words, n_topics), (n_words,)],
        dtype,
    )


@PATHS
def test_a_word_that_every_topic_rules_out_leaves_the_gradients_finite(dtype):
    bags, rho = Bags(csr_array([[2, 1]])), torch.tensor([[500.0], [-500.0]], dtype=dtype)
    alpha = torch.ones(2, 1, dtype=dtype, requires_grad=True)
    value = mixture_log_likelihood(bags, alpha.new_full((1, 1, 2), 0.5), embedded_topics(alpha, rho, bags.words))
    assert -100 < value < -50
    assert torch.autograd.grad(value, alpha)[0].isfinite().all()


def test_a_wide_layer():
    layer = Linear(300, 450)
    assert_same(
        lambda rows, weight, bias: torch.func.functional_call(layer, {"weight": weight, "bias": bias}, rows),
        torch.nn.functional.linear,
        [(5, 300), (450, 300), (450,)],
        torch.float32,
    )


@pytest.mark.parametrize("sparse_updates", [True, False])
def test_the_first_layer_reads_normalised_counts(sparse_updates):
    counts, layer = draw_counts(6, 30), BagLayer(30, 20, sparse_updates=sparse_updates)
    shares = torch.tensor(counts / np.maximum(counts.sum(axis=1, keepdims=True), 1)).float()
    assert_close(layer(Bags(csr_array(counts))), shares @ layer.weight[:, :20] + layer.bias)


def test_rows_move_as_the_dense_gradient_says():
    torch.manual_seed(0)
    layer = BagLayer(200, 32, sparse_updates=True)
    optimizer, expected = RowOptimizer(layer, 0.01, weight_decay=0.1), layer.weight.double().clone()
    squares, owed = torch.zeros(200, 1, dtype=torch.float64), torch.zeros(200, 1, dtype=torch.float64)
    for step in range(1, 6):
        counts, upstream = draw_counts(5, 200, seed=step), torch.randn(5, 32)
        layer(Bags(csr_array(counts))).backward(upstream)
        optimizer.step()
        optimizer.zero_grad()

        shares, occurs = counts / np.maximum(counts.sum(axis=1, keepdims=True), 1), torch.tensor(counts.any(axis=0))
        owed += 0.1
        gradient = (torch.tensor(shares).T @ upstream.double() + owed * expected) * occurs[:, None]
        owed[occurs] = 0
        squares = 0.999 * squares + 0.001 * gradient.square().mean(1, keepdim=True)
        expected -= 0.01 * gradient / ((squares / (1 - 0.999**step)).sqrt() + 1e-8)
        assert_close(layer.weight, expected.float())


def test_a_gradient_that_is_not_finite_leaves_the_rows_alone():
    layer = BagLayer(3, 4, sparse_updates=True)
    before = layer.weight.clone()
    layer(Bags(csr_array([[1, 0, 2]]))).backward(torch.tensor([[1, np.inf, 0, 0]]))
    RowOptimizer(layer, 0.01, 0).step()
    assert torch.equal(layer.weight, before)


def test_adam_is_that_of_torch():
    ours, theirs = (torch.arange(5.0).requires_grad_() for _ in range(2))
    for weights, optimizer in [
        (ours, Adam([ours], 0.1, 0.3)),
        (theirs, torch.optim.Adam([theirs], 0.1, weight_decay=0.3)),
    ]:
        for _ in range(5):
            weights.sin().sum().backward()
            optimizer.step()
            optimizer.zero_grad()
    assert_close(ours, theirs)


def test_a_rare_word_travels_as_far_as_under_adam():
    def travel(sparse_updates):
        layer = BagLayer(2, 16, sparse_updates=sparse_updates)
        optimizer = RowOptimizer(layer, 0.01, 0) if sparse_updates else Adam([layer.weight], 0.01)
        start = layer.weight[1].clone()
        for step in range(400):
            layer(Bags(csr_array([[1, step % 100 == 50]]))).sum().backward()
            optimizer.step()
            optimizer.zero_grad()
        return (layer.weight[1] - start).detach()

    assert_close(travel(True), travel(False), rtol=0.05, atol=0)
