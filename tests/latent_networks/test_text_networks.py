import math
from itertools import product

import numpy as np
import pytest
import torch

import dpgm
from dpgm.data.sequences import END, UNKNOWN
from dpgm.errors import InputError
from dpgm.neural.autoencoders.lstm import MOST_WORDS, LSTMDecoder, LSTMEncoder
from dpgm.neural.autoencoders.parts import Shape
from dpgm.neural.autoencoders.softmax import TieredSoftmax
from dpgm.neural.autoencoders.text import TextRows

TEXTS = ["The ship sails at dawn.", "Wheat grows, slowly.", "", "The jury sits."] * 8


def decoder_of(n_words=3, longest=6, **shape):
    return LSTMDecoder(n_words, longest, Shape(2, **{"hidden_size": 4, "n_layers": 2, "skip": True} | shape))


def batch_of(texts):
    width = 1 + max(map(len, texts))
    return torch.tensor([[*text, *[END] * (width - len(text))] for text in texts])


def short_texts(most_words):
    return [text for length in range(most_words + 1) for text in product((1, 2), repeat=length)]


@torch.no_grad()
def probabilities(decoder, texts, latents):
    return decoder.likelihood(batch_of(texts))(latents[:, None].expand(-1, len(texts), -1)).exp()


def small_vae(**options):
    return dpgm.VAE(2, **{"hidden_size": 8, "max_epochs": 1} | options)


@pytest.mark.parametrize("n_words", [3, 4, 5, 14])
def test_tiers_give_one_distribution_both_ways(stirred, n_words):
    softmax, features = stirred(TieredSoftmax(3, n_words, tier=4)), torch.randn(40, 2, 3).double()
    logs, words = softmax(features), torch.randint(n_words, (40,))
    assert logs.shape[-1] == n_words
    assert torch.allclose(logs.exp().sum(-1), torch.ones(1).double())
    assert torch.allclose(softmax.scorer(words)(features), logs[torch.arange(40), :, words])


def test_tiers_start_at_the_frequencies():
    softmax, counts = TieredSoftmax(3, 10, tier=4).requires_grad_(False), torch.arange(10.0, 0, -1)
    softmax.start(counts)
    assert torch.allclose(softmax(torch.zeros(3)).exp(), counts / counts.sum())


@pytest.mark.parametrize(("n_layers", "skip"), [(1, False), (1, True), (3, False), (3, True)])
def test_the_likelihood_sums_to_one_over_all_texts(stirred, n_layers, skip):
    decoder = stirred(decoder_of(n_layers=n_layers, skip=skip), 0.3)
    decoder.output.layers[0].bias.data[END] = 2.5
    totals = probabilities(decoder, short_texts(9), torch.randn(2, 2).double()).sum(1)
    assert totals.numpy() == pytest.approx(1, abs=1e-4)


@pytest.mark.parametrize("skip", [False, True])
def test_samples_follow_the_likelihood(stirred, follows, skip):
    decoder, texts, latents = (
        stirred(decoder_of(skip=skip)),
        short_texts(4),
        torch.tensor([[3.0, 3], [-3, -3]]).double(),
    )
    decoder.output.layers[0].bias.data[END] = 0.7
    numbers = {text: number for number, text in enumerate(texts)}
    draws = decoder.generate(latents[0].expand(4000, -1), mean=False).tolist()
    counts = torch.tensor([numbers.get(tuple(ids[: ids.index(END)]), len(texts)) for ids in draws]).bincount()
    own, other = (torch.cat([known, 1 - known.sum()[None]]) for known in probabilities(decoder, texts, latents))
    assert follows(counts, own)
    assert not follows(counts, other)


def test_zero_skip_weights_give_the_plain_decoder(stirred):
    plain, skip = (stirred(decoder_of(n_layers=3, skip=skip)) for skip in (False, True))
    texts, latents, own = short_texts(3), torch.randn(2, 2).double(), []
    for weights, wider in zip(plain.state_dict().values(), skip.state_dict().values(), strict=True):
        wider[..., : weights.shape[-1]] = weights
        own += [wider[:, -2:]] if wider.shape != weights.shape else []
    assert len(own) == 3
    for weights in own:
        assert not torch.allclose(probabilities(skip, texts, latents), probabilities(plain, texts, latents))
        weights.zero_()
    assert torch.allclose(probabilities(skip, texts, latents), probabilities(plain, texts, latents))


def test_padding_and_other_rows_change_nothing(stirred):
    texts, latents = [(1, 2), (), (2, 2, 1, 1, 2)], torch.randn(4, 3, 2).double()
    encoder, decoder = stirred(LSTMEncoder(3, Shape(2, hidden_size=4, encoder_layers=2), 4)), stirred(decoder_of())
    codes, scores = encoder(batch_of(texts)), decoder.likelihood(batch_of(texts))(latents)
    for row, text in enumerate(texts):
        assert torch.allclose(encoder(batch_of([text]))[0], codes[row])
        # Without a graph the fused LSTM runs, and with one the stepped LSTM.
        with torch.no_grad():
            assert torch.allclose(decoder.likelihood(batch_of([text]))(latents[:, [row]])[:, 0], scores[:, row])


def test_a_row_has_one_dropout_mask():
    decoder, batch = decoder_of(dropout=0.5).train(), batch_of([(1, 2, 1, 1, 2)] * 2)
    latents = torch.ones(3, 2, 2)
    likelihood = decoder.likelihood(batch)
    scores = likelihood(latents)
    assert torch.allclose(scores, likelihood(latents[:1]).expand(3, -1))
    assert not torch.allclose(scores[:, 0], scores[:, 1])
    assert not torch.allclose(scores, decoder.likelihood(batch)(latents))


@pytest.mark.parametrize("deal", [TextRows.shuffled, TextRows.in_turn])
def test_batches_hold_each_text_once_with_little_padding(deal):
    lengths = torch.cat([torch.randint(1, 200, (1000,)), torch.tensor([MOST_WORDS + 1] * 2)])
    bounds = torch.cat([torch.zeros(1).long(), lengths.cumsum(0)])
    rows = TextRows(bounds, torch.ones(int(bounds[-1])).int().index_fill(0, bounds[1:] - 1, END))
    batches = deal(rows, torch.arange(len(rows)), 32)
    assert torch.cat(list(batches)).sort().values.tolist() == list(range(len(rows)))
    assert max(map(len, batches)) == 32
    assert all(torch.equal(rows.take(numbers).sum(1), lengths[numbers] - 1) for numbers in batches)
    sizes = [rows.take(numbers).numel() for numbers in batches]
    assert max(sizes) == MOST_WORDS + 1
    assert sum(sizes) < 1.1 * rows.n_tokens


def test_a_fit_learns_the_texts_and_is_stored(tmp_path):
    model = small_vae(hidden_size=16, max_epochs=60, learning_rate=0.03, dropout=0, skip=True).fit(TEXTS)
    model.save(tmp_path / "model.dpgm")
    loaded = dpgm.load(tmp_path / "model.dpgm")
    scores = loaded.evaluate(TEXTS, 50)
    assert scores == model.evaluate(TEXTS, 50)
    assert scores["log_likelihood"] == pytest.approx(-math.log(4), abs=0.15)
    assert scores["perplexity"] == pytest.approx(math.exp(-4 * scores["log_likelihood"] / (7 + 6 + 1 + 5)))
    assert np.isin(loaded.sample(100), [text.lower() for text in TEXTS]).mean() > 0.9


def test_the_likeliest_text_has_known_words_and_is_marked_if_it_never_ends():
    model = small_vae().fit(TEXTS)
    model.decoder_.output.layers[0].bias.data[[END, UNKNOWN]] = torch.tensor([-50.0, 50.0])
    (text,) = model.reconstruct(["the"])
    assert text.endswith(" …")
    assert "<unk>" not in text


def test_the_longest_text_is_scored_whole_and_a_longer_one_refused():
    model = small_vae().fit(TEXTS)
    long, short = model.score_samples(["ship " * MOST_WORDS, "ship " * 100], 2)
    assert long / short == pytest.approx(MOST_WORDS / 100, rel=0.1)
    with pytest.raises(InputError, match=r"Text 1 .* 10,001 words"):
        model.transform(["", "ship " * (MOST_WORDS + 1)])


@pytest.mark.parametrize(
    ("texts", "options", "message"),
    [
        (["", " \n"], {}, "all empty"),
        (TEXTS, {"network": "mlp"}, "Leave it out for texts"),
        (TEXTS, {"likelihood": "gaussian"}, "--likelihood"),
        (TEXTS, {"n_layers": 0}, "--n-layers"),
        (TEXTS, {"encoder_layers": 0}, "--encoder-layers"),
    ],
)
def test_refusals(texts, options, message):
    with pytest.raises(InputError, match=message):
        small_vae(**options).fit(texts)
