import math
from itertools import product

import numpy as np
import pytest
import torch

import dpgm
from dpgm.errors import InputError
from dpgm.inference import families
from dpgm.neural.autoencoders.parts import Shape
from dpgm.neural.autoencoders.pixels import PixelDecoder
from dpgm.neural.autoencoders.resnet import ResNetEncoder

TINY = [((3, 3), 2), ((2, 2, 2), 2), ((1, 3, 3), 2), ((5, 1), 3), ((2, 1, 3), 3), ((1, 1, 3), 4)]


def decoder_of(image_shape, n_classes=2, *, family=None, n_layers=3, skip=True):
    size = math.prod(image_shape)
    family = family or (families.Bernoulli(size) if n_classes == 2 else families.Categorical(size, n_classes))
    return PixelDecoder(family, image_shape, Shape(2, hidden_size=4, n_layers=n_layers, skip=skip))


def all_images(image_shape, n_classes):
    return torch.tensor(list(product(range(n_classes), repeat=math.prod(image_shape)))).double().view(-1, *image_shape)


@torch.no_grad()
def probabilities(decoder, images, latents):
    return decoder.likelihood(images)(latents[:, None].expand(-1, len(images), -1)).exp()


@pytest.mark.parametrize(("n_layers", "skip"), [(1, False), (3, False), (3, True)])
@pytest.mark.parametrize(("image_shape", "n_classes"), TINY)
def test_the_likelihood_sums_to_one(stirred, image_shape, n_classes, n_layers, skip):
    decoder = stirred(decoder_of(image_shape, n_classes, n_layers=n_layers, skip=skip))
    found = probabilities(decoder, all_images(image_shape, n_classes), torch.randn(2, 2).double())
    assert found.sum(1).numpy() == pytest.approx(1, abs=1e-6)
    assert not torch.allclose(found[0], found[1])


@pytest.mark.parametrize("skip", [False, True])
@pytest.mark.parametrize(("image_shape", "n_classes"), [((3, 2), 2), ((2, 2, 2), 2), ((2, 1, 2), 3)])
def test_samples_follow_the_likelihood(stirred, follows, image_shape, n_classes, skip):
    decoder, images = stirred(decoder_of(image_shape, n_classes, skip=skip)), all_images(image_shape, n_classes)
    latents = torch.randn(2, 2).double()
    draws = decoder.generate(latents[0].expand(8000, -1), mean=False)
    numbers = draws.long() @ n_classes ** torch.arange(draws.shape[1]).flip(0)
    own, other = probabilities(decoder, images, latents)
    assert follows(numbers.bincount(minlength=len(images)), own)
    assert not follows(numbers.bincount(minlength=len(images)), other)


def test_the_mean_image_is_unbiased(stirred):
    decoder, images, latents = stirred(decoder_of((2, 3))), all_images((2, 3), 2), torch.randn(1, 2).double()
    means = decoder.generate(latents.expand(4000, -1), mean=True)
    errors = means.mean(0) - probabilities(decoder, images, latents)[0] @ images.flatten(1)
    assert (errors.abs() <= 4 * means.std(0) / math.sqrt(len(means)) + 1e-9).all()


@pytest.mark.parametrize("image_shape", [(7, 6), (5, 8, 3)])
def test_cached_generation_gives_the_outputs_of_the_whole_network(stirred, image_shape):
    family = families.Gaussian(math.prod(image_shape), shared=True)
    decoder, latents = stirred(decoder_of(image_shape, family=family, n_layers=4)), torch.randn(3, 2).double()
    family.log_scale.data.zero_()
    means = decoder.generate(latents, mean=True)
    at_the_peak = family.log_prob(means[None], means)
    assert torch.allclose(decoder.likelihood(means)(latents[None]), at_the_peak, rtol=0, atol=1e-12)
    assert means.std() > 0.1


def test_a_value_sees_all_earlier_ones_and_no_other(stirred):
    class Outputs(families.Bernoulli):
        def log_prob(self, outputs, rows):
            return outputs

    decoder = stirred(decoder_of((3, 4, 2), family=Outputs(24), n_layers=4))
    latents = torch.randn(1, 1, 2).double()
    slopes = torch.autograd.functional.jacobian(lambda x: decoder.likelihood(x)(latents), torch.rand(1, 24).double())
    assert torch.equal(slopes.squeeze() != 0, torch.ones(24, 24).tril(-1).bool())


def test_zero_skip_weights_give_the_plain_decoder(stirred):
    plain, skip = (stirred(decoder_of((3, 4, 3), skip=skip)) for skip in (False, True))
    own = skip.load_state_dict(plain.state_dict(), strict=False).missing_keys
    images, latents = torch.rand(5, 3, 4, 3).double().round(), torch.randn(2, 5, 2).double()
    wanted = plain.likelihood(images)(latents)
    for name in (name for name in own if "readers" in name):
        assert not torch.allclose(skip.likelihood(images)(latents), wanted), name
        skip.get_parameter(name).data.zero_()
    assert torch.allclose(skip.likelihood(images)(latents), wanted)


@pytest.mark.parametrize("image_shape", [(1, 1), (1, 9), (13, 5, 3), (70, 90, 4)])
def test_no_row_affects_anothers_code(image_shape):
    family = families.Gaussian(math.prod(image_shape), shared=True)
    encoder, images = ResNetEncoder(family, image_shape, Shape(2, hidden_size=4), 6), torch.randn(3, *image_shape)
    codes = encoder(images)
    assert codes.shape == (3, 6)
    assert torch.allclose(codes[:1], encoder(images[:1]), atol=1e-5)
    assert not torch.allclose(codes[0], codes[1])


def small_vae(**options):
    return dpgm.VAE(2, **{"network": "pixelcnn", "hidden_size": 4, "n_layers": 2, "max_epochs": 2} | options)


@pytest.mark.parametrize("likelihood", ["bernoulli", "gaussian", "poisson", "categorical", "gamma"])
def test_each_family_fits_samples_and_is_stored(likelihood, tmp_path):
    images = np.random.default_rng(0).integers(2 if likelihood == "bernoulli" else 5, size=(32, 4, 3, 3))
    images = images + (0.5 if likelihood == "gamma" else 0)
    model = small_vae(likelihood=likelihood, skip=True).fit(images)
    model.save(tmp_path / "model.dpgm")
    loaded = dpgm.load(tmp_path / "model.dpgm")
    assert np.array_equal(loaded.score_samples(images, 5), model.score_samples(images, 5))
    assert np.isfinite(loaded.score_samples(loaded.sample(4), 5)).all()
    assert loaded.reconstruct(images[:2]).shape == (2, 4, 3, 3)


def test_a_fit_learns_that_neighbours_agree():
    """Each column is one coin, so the best score is -4 log 2, and independent pixels get -16 log 2."""
    images = np.random.default_rng(0).integers(2, size=(400, 1, 4)).repeat(4, axis=1)
    model = small_vae(max_epochs=5, learning_rate=0.02, validation_fraction=0).fit(images[:300])
    assert model.score_samples(images[300:], 20).mean() == pytest.approx(-4 * math.log(2), abs=0.3)
    samples = model.sample(200)
    assert (samples == samples[:, :1]).mean() > 0.98


@pytest.mark.parametrize(
    ("images", "options", "message"),
    [
        (np.full((4, 2, 2), 0.25), {"likelihood": "dirichlet"}, "--network mlp"),
        (np.eye(4).reshape(4, 2, 2), {"likelihood": "categorical"}, "--network mlp"),
        (np.eye(4).reshape(4, 2, 2), {"n_layers": 0}, "at least 1 layer"),
        (np.eye(16).reshape(16, 2, 2, 2, 2), {}, "height x width"),
    ],
)
def test_refusals(images, options, message):
    with pytest.raises(InputError, match=message):
        small_vae(**options).fit(images)


def test_a_default_fit_on_the_cpu_keeps_to_its_budget(monkeypatch):
    monkeypatch.setattr(PixelDecoder, "host_budget", PixelDecoder.host_budget._replace(n_rows=60))
    images = np.random.default_rng(0).random((30, 4, 4)) < 0.5
    assert dpgm.VAE(2, network="pixelcnn", hidden_size=4, n_layers=1, device="cpu").fit(images).n_epochs_ == 2


@pytest.mark.parametrize("network", ["mlp", "pixelcnn"])
def test_training_in_bfloat16_stays_near_float32_and_thin_turns_it_off(network, monkeypatch):
    images = np.random.default_rng(0).random((160, 8, 8)) < 0.3
    options = {"network": network, "hidden_size": 16 if network == "pixelcnn" else 200, "n_layers": 2, "batch_size": 80}
    bounds = []
    for has_bfloat16, thin in (False, True), (True, False), (True, True):
        monkeypatch.setattr("dpgm.neural.layers.HAS_BFLOAT16", has_bfloat16)
        bounds.append(dpgm.VAE(2, max_epochs=2, thin=thin, device="cpu", **options).fit(images).history_[-1])
    assert bounds[0] == bounds[1] != bounds[2] == pytest.approx(bounds[0], abs=0.05)
