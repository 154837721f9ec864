import signal
from contextlib import nullcontext

import numpy as np
import pandas as pd
import pytest
from sklearn.base import clone

import dpgm
from dpgm import store
from dpgm.training import checkpoints

from .fits import FITS, as_if_large, data_of, learned, limits_of


@pytest.fixture
def stop_at(monkeypatch):
    """Press Ctrl-C before the given pauses, counted over all the runs of a test."""

    def arrange(*numbers):
        pause, seen = checkpoints.Checkpoints._pause, []

        def counted(self, run):
            seen.append(None)
            if len(seen) in numbers:
                signal.raise_signal(signal.SIGINT)
            pause(self, run)

        monkeypatch.setattr(checkpoints.Checkpoints, "_pause", counted)
        return seen

    return arrange


def until_done(model, path, data, times=None):
    """Return a model that was fitted afresh after every interruption, and their number."""
    for n_stops in range(100):
        try:
            return clone(model).fit_resumably(data, path, times=times), n_stops
        except KeyboardInterrupt:
            assert path.exists()
    raise AssertionError("The fit makes no progress.")


@pytest.mark.parametrize("name", FITS)
def test_a_fit_that_is_interrupted_again_and_again_ends_as_an_unbroken_one(name, tmp_path, stop_at):
    model, (data, times) = FITS[name].model(), data_of(name)
    seen = stop_at()
    with limits_of(name):
        unbroken = clone(model).fit_resumably(data, tmp_path / "unused", times=times)
        stop_at(1, 2, len(seen) // 3, len(seen) // 2 + 1, len(seen) - 3, len(seen) - 1, len(seen))
        resumed, n_stops = until_done(model, tmp_path / "state", data, times)
    assert n_stops >= 3
    assert resumed.history_ == unbroken.history_
    for mine, theirs in zip(learned(resumed).items(), learned(unbroken).items(), strict=True):
        np.testing.assert_equal(mine, theirs)
    assert not list(tmp_path.iterdir())


@pytest.fixture
def interrupted(tmp_path, stop_at):
    stop_at(3)
    model, data = dpgm.ETM(n_components=4, random_state=0), data_of("etm")[0]
    with pytest.raises(KeyboardInterrupt):
        model.fit_resumably(data, tmp_path / "state")
    return model, data, tmp_path / "state"


def test_checkpoints_do_not_change_the_result(interrupted):
    model, data, path = interrupted
    resumed = clone(model).set_params(n_jobs=2).fit_resumably(data, path)
    np.testing.assert_array_equal(resumed.components_, clone(model).fit(data).components_)


def test_other_data_options_or_models_are_refused_and_the_checkpoint_stays(interrupted):
    model, data, path = interrupted
    before, changed = path.read_bytes(), data.copy()
    changed.data[5] += 1
    for other, its_data, named in [
        (model, changed, "differ in data"),
        (clone(model).set_params(n_components=5), data, r"n_components \(4, against 5\)"),
        (clone(model).set_params(random_state=None), data, "random_state"),
        (dpgm.LDA(n_components=4, random_state=0), data, r"model \(ETM, against LDA\)\."),
    ]:
        with pytest.raises(dpgm.InputError, match=named):
            other.fit_resumably(its_data, path)
    assert path.read_bytes() == before


def test_a_fit_without_a_seed_keeps_the_one_that_it_drew(tmp_path, stop_at):
    stop_at(2)
    model, data, path = dpgm.ETM(n_components=4, random_state=None), data_of("etm")[0], tmp_path / "state"
    with pytest.raises(KeyboardInterrupt):
        model.fit_resumably(data, path)
    seed = store.read(path, "checkpoint", 1)[0]["seed"]
    model.fit_resumably(data, path)
    assert model.random_state is None
    np.testing.assert_array_equal(model.components_, dpgm.ETM(n_components=4, random_state=seed).fit(data).components_)


def test_a_checkpoint_is_no_model_and_a_damaged_one_is_named(interrupted):
    model, data, path = interrupted
    with pytest.raises(dpgm.InputError, match="--resume"):
        dpgm.load(path)
    path.write_bytes(path.read_bytes()[:-9])
    with pytest.raises(dpgm.InputError, match="damaged"):
        model.fit_resumably(data, path)


def test_a_full_disk_costs_neither_the_fit_nor_the_earlier_checkpoint(interrupted, monkeypatch):
    model, data, path = interrupted
    before = path.read_bytes()

    def fail(_):
        raise OSError(28, "No space left on device")

    monkeypatch.setattr("os.fsync", fail)
    monkeypatch.setattr(checkpoints.Checkpoints, "_is_due", lambda *_: True)
    with pytest.warns(UserWarning, match="No space left"):
        model.fit_resumably(data, path, keep=True)
    assert model.converged_
    assert [file.read_bytes() for file in path.parent.iterdir()] == [before]


def test_writing_takes_a_fiftieth_of_the_time(tmp_path, monkeypatch):
    clock, written = [0.0], []

    def write(*_):
        written.append(clock[0])
        clock[0] += 0.5

    def work(_):
        clock[0] += 2

    monkeypatch.setattr(checkpoints.time, "perf_counter", lambda: clock[0])
    monkeypatch.setattr(store, "write", write)
    model = dpgm.LDA(n_components=3, tol=0, max_epochs=60, callbacks=work, random_state=0)
    model.fit_resumably(data_of("etm")[0], tmp_path / "state")
    assert written == [2, 28.5, 55, 81.5, 108]


def test_validation_texts_reach_a_resumed_fit_and_belong_to_its_data(tmp_path, stop_at):
    model, texts, path = (
        FITS["topic-rnn"].model().set_params(batch_size=32),
        data_of("topic-rnn")[0],
        tmp_path / "state",
    )
    stop_at(2)
    with pytest.raises(KeyboardInterrupt):
        model.fit_resumably(texts[:50], path, validation=iter(texts[50:]))
    with pytest.raises(dpgm.InputError, match="differ in data"):
        model.fit_resumably(texts[:50], path, validation=texts[51:])
    model.fit_resumably(texts[:50], path, validation=texts[50:])
    assert model.curves_ == clone(model).fit(texts[:50], validation=texts[50:]).curves_


@pytest.mark.filterwarnings("ignore:Topic 0")
@pytest.mark.parametrize("limits", [nullcontext, as_if_large])
@pytest.mark.parametrize("estimator", [dpgm.ETM, dpgm.DynamicETM])
def test_seeds_pools_and_covariates_last_through_interruptions(estimator, limits, tmp_path, stop_at):
    counts, times = data_of("dynamic-etm")
    columns = pd.DataFrame({"author": np.arange(len(times)) % 30, "side": np.where(times % 2, "left", "right")})
    corpus = dpgm.Corpus(counts, [f"w{number}" for number in range(counts.shape[1])], metadata=columns)
    model = estimator(4, seed_words={"first": ["w1", "w2"]}, pool="author", prevalence="side", n_jobs=1)
    with limits():
        unbroken = clone(model).fit(corpus, times=times)
        stop_at(*range(2, 100, 3))
        resumed, n_stops = until_done(model, tmp_path / "state", corpus, times)
    assert n_stops >= 3
    np.testing.assert_equal(learned(resumed), learned(unbroken))
