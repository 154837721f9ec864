import pickle

import numpy as np
import pandas as pd
import pytest
import torch
from sklearn.base import clone
from torch import nn

import dpgm
from dpgm.errors import InputError

RANDOM = np.random.default_rng(0)
TABLE = RANDOM.normal(size=(50, 3))
IMAGES = RANDOM.integers(0, 256, (20, 18, 7, 3), np.uint8)
SMALL = {"max_epochs": 2, "hidden_size": 4, "batch_size": 16}
MODELS = [
    dpgm.GAN(**SMALL),
    dpgm.GAN(pack=3, pi=0.3, veegan=True, **SMALL),
    dpgm.PresGAN(**SMALL),
    dpgm.PresGAN(pack=2, joint_encoder=True, regulariser="mutual-information", **SMALL),
]


@pytest.mark.parametrize("model", MODELS)
@pytest.mark.parametrize(
    ("x", "network"), [(TABLE, "residual"), (IMAGES, "dcgan"), (IMAGES.reshape(20, -1), "mlp"), (TABLE[:2], "residual")]
)
def test_a_seed_gives_one_model_which_survives_its_file(model, x, network, tmp_path):
    state = torch.get_rng_state()
    fitted = clone(model).fit(x)
    samples = fitted.sample(5)
    assert torch.equal(state, torch.get_rng_state())
    assert fitted.network_ == network and samples.shape == (5, *x.shape[1:]) and fitted.n_epochs_ == 2
    assert {len(values) for values in fitted.curves_.values()} == {2}
    assert not np.array_equal(samples, fitted.sample(5, random_state=1))
    fitted.save(tmp_path / "model.dpgm")
    for other in (dpgm.load(tmp_path / "model.dpgm"), pickle.loads(pickle.dumps(fitted)), clone(model).fit(x)):
        np.testing.assert_array_equal(other.sample(5), samples)
        assert other.curves_ == fitted.curves_


@pytest.mark.parametrize(("scale", "shift"), [(1, 0), (1 / 255, 0), (2 / 255, -1), (1e-3, 50)])
def test_images_come_back_in_their_range(scale, shift):
    model = dpgm.PresGAN(**SMALL).fit(IMAGES * scale + shift)
    means = (model.sample(8, mean=True) - shift) / scale
    assert 0 <= means.min() < means.max() <= 255 and means.mean() == pytest.approx(127, abs=40)
    assert model.noise_.shape == IMAGES.shape[1:] and model.noise_.mean() / scale == pytest.approx(25.5, rel=0.01)


def test_a_frame_keeps_its_names_and_its_constant_column():
    frame = pd.DataFrame(TABLE, columns=["a", "b", "c"]).assign(d=1e-6)
    model = dpgm.PresGAN(**SMALL).fit(frame)
    np.testing.assert_allclose(model.sample(20)[:, 3], 1e-6)
    assert model.score(frame[:2][["d", "c", "b", "a"]]) == model.score(frame[:2])


def test_a_gan_is_scored_by_its_samples():
    model = dpgm.GAN(**SMALL).fit(TABLE)
    assert model.score(TABLE + 5) < model.score(TABLE) - 10 and model.evaluate(TABLE)["recall"] > 0.5


class Painter(nn.Sequential):
    def __init__(self, shape=(18, 7, 3)):
        super().__init__(nn.Linear(4, 378), nn.BatchNorm1d(378), nn.Tanh(), nn.Unflatten(1, shape))


def critic(n_inputs=756):
    return nn.Sequential(nn.Flatten(), nn.Linear(n_inputs, 1))


def test_own_modules_are_trained_as_copies_and_loaded_into_fresh_ones(tmp_path):
    generator, path = Painter(), tmp_path / "model.dpgm"
    before = generator[0].weight.clone()
    model = dpgm.PresGAN(4, generator=generator, critic=critic(), pack=2, **SMALL).fit(IMAGES / 127.5 - 1)
    assert torch.equal(generator[0].weight, before) and not torch.equal(model.generator_[0].weight, before)
    latents = torch.ones(2, 4)
    np.testing.assert_allclose(model.inverse_transform(latents), model.generator_(latents).detach(), atol=1e-6)
    model.save(path)
    loaded = dpgm.load(path, modules={"generator": Painter(), "critic": critic()})
    np.testing.assert_array_equal(loaded.sample(3), model.sample(3))
    with pytest.raises(InputError, match='"generator": Painter'):
        dpgm.load(path)
    with pytest.raises(InputError, match="do not match"):
        dpgm.load(path, modules={"generator": Painter(), "critic": critic(5)})


@pytest.mark.parametrize(
    ("options", "x", "message"),
    [
        ({"network": "dcgan"}, TABLE, "is for images"),
        ({"min_noise": 0.5, "max_noise": 0.1}, TABLE, "below --min-noise"),
        ({"pi": 1}, TABLE, "--pi"),
        ({"encoder": nn.Linear(3, 6)}, TABLE, "joint_encoder=True"),
        ({"generator": nn.Linear(3, 2)}, TABLE, "generator returned shape"),
        ({"generator": nn.Linear(9, 3)}, TABLE, "generator failed on input"),
        ({"generator": Painter((3, 18, 7)), "n_components": 4}, IMAGES, "channels last"),
        ({"critic": "mlp"}, TABLE, "torch.nn.Module"),
        ({}, ["some", "texts"], "takes numbers"),
    ],
)
def test_a_mistake_is_named(options, x, message):
    with pytest.raises(InputError, match=message):
        dpgm.PresGAN(**SMALL, **options).fit(x)


@pytest.mark.parametrize("scale", [2.0**600, 2.0**-600])
def test_columns_whose_squares_leave_the_range_of_floats_give_the_same_model(scale):
    usual, extreme = (dpgm.PresGAN(**SMALL).fit(TABLE * factor).sample(5) / factor for factor in (1, scale))
    np.testing.assert_allclose(extreme, usual)


def test_a_critic_that_ends_in_a_sigmoid_is_refused():
    with pytest.raises(InputError, match="critic ends in sigmoid"):
        dpgm.GAN(critic=nn.Sequential(nn.Linear(3, 1), nn.Sigmoid()), **SMALL).fit(TABLE)
