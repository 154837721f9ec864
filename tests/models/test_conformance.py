"""What every estimator promises, in the same words."""

import pickle
from functools import cache, partial
from typing import NamedTuple

import numpy as np
import pandas as pd
import pytest
import sklearn
import torch
from numpy.testing import assert_allclose, assert_array_equal, assert_equal
from sklearn.base import BaseEstimator, clone
from sklearn.exceptions import NotFittedError
from sklearn.linear_model import LogisticRegression
from sklearn.model_selection import GridSearchCV
from sklearn.pipeline import make_pipeline

import dpgm
from dpgm.models import catalog

ENCODER, NARROW = {"hidden_sizes": (8,)}, {"hidden_size": 4}
AMORTIZED = ENCODER | {"inference": "amortized"}
# Each model, by each way of fitting that leaves something else behind.
OPTIONS = {
    "etm": {},
    "etm amortized": AMORTIZED,
    "lda": {},
    "lda cavi": {"inference": "cavi"},
    "lda svi": {"inference": "svi"},
    "nvdm": ENCODER,
    "prodlda": ENCODER | {"embedded": True},
    "dynamic-etm": {},
    "dynamic-etm amortized": AMORTIZED | {"recurrent_size": 4},
    "dynamic-lda": {},
    "dynamic-lda reparameterized": {"inference": "reparameterized"},
    "topic-rnn": NARROW | {"window": 8, "batch_size": 30},
    "vae": NARROW,
    "efpca": {"likelihood": "gaussian"},
    "autoencoder": NARROW,
    "gan": NARROW,
    "gan veegan": NARROW | {"veegan": True},
    "presgan": NARROW | {"joint_encoder": True},
    "rbm": {},
}
# Sixty rows in three groups, each of which has four columns of its own.
LABELS = np.arange(60) % 3
TABLE = pd.DataFrame(
    (np.random.default_rng(0).random((60, 12)) < 0.1 + 0.8 * np.eye(3).repeat(4, axis=1)[LABELS]).astype(float),
    index=range(100, 160),
    columns=[f"word{letter}" for letter in "abcdefghijkl"],
)
TEXTS = TABLE.apply(lambda row: " ".join(row.index[row > 0]), axis=1)


class Case(NamedTuple):
    name: str

    @property
    def entry(self):
        return catalog.MODELS[self.name.split()[0]]

    @property
    def data(self):
        return TEXTS if self.entry.family == "sequence" else TABLE

    @property
    def times(self):
        return 2000 + np.arange(60) // 20 if self.entry.family == "dynamic" else None

    def make(self, **changes):
        return self.entry.estimator(3, **{"max_epochs": 2, "n_jobs": 1} | OPTIONS[self.name] | changes)

    def fit(self, **changes):
        return self.make(**changes).fit(self.data, times=self.times)

    @cache  # noqa: B019
    def fitted(self):
        return self.fit()

    def answers(self, model):
        """What the model says of a few rows, by each of its verbs."""
        rows, is_slow = self.data[:6], self.name in ("vae", "efpca", "presgan")
        found = {verb: getattr(model, verb)(rows) for verb in ("transform", "reconstruct") if hasattr(model, verb)}
        found["evaluate"] = model.evaluate(rows, 30) if is_slow else model.evaluate(rows)
        if hasattr(model, "sample"):
            found["sample"] = model.sample(2, **{"n_steps": 2} if self.name == "rbm" else {})
        if hasattr(model, "timeline"):
            found["timeline"] = model.timeline().to_dict()
        names = ("history_", "converged_", "objective_", "n_components_", "components_", "curves_", "topic_variance_")
        return found | {name: getattr(model, name, None) for name in names}


def cases(*, having="fit", families=None):
    chosen = [Case(name) for name in OPTIONS if hasattr(Case(name).make(), having)]
    chosen = [case for case in chosen if families is None or case.entry.family in families]
    return pytest.mark.parametrize("case", chosen, ids=lambda case: case.name)


OF_NUMBERS = ("static", "dynamic", "latent", "generative")
pytestmark = pytest.mark.filterwarnings("error::UserWarning")


def test_every_model_is_here():
    assert OPTIONS.keys() >= catalog.MODELS.keys()


@cases()
def test_it_is_a_scikit_learn_estimator_with_the_common_options(case):
    model = case.entry.estimator(3)
    assert isinstance(model, BaseEstimator)
    assert repr(clone(model)) == f"{case.entry.class_name}(n_components=3)"
    common = {"random_state": 0, "max_epochs": None, "n_jobs": None, "callbacks": None}
    assert model.get_params().items() >= common.items()
    assert "batch_size" in model.get_params()


@cases()
def test_before_a_fit_every_verb_says_so(case, tmp_path):
    model = case.make()
    of_rows = "transform inverse_transform reconstruct encode score score_samples perplexity evaluate evidence"
    arguments = dict.fromkeys(of_rows.split(), (case.data,)) | {"save": (tmp_path / "model.dpgm",)}
    arguments |= dict.fromkeys(["sample", "top_words", "topic_table", "timeline", "get_feature_names_out"], ())
    for verb in filter(lambda verb: hasattr(model, verb), arguments):
        with pytest.raises(NotFittedError):
            getattr(model, verb)(*arguments[verb])
    assert not any(hasattr(model, name) for name in ("n_epochs_", "n_components_", "components_", "n_features_in_"))


@cases()
def test_a_saved_pickled_or_refitted_model_gives_the_same_answers(case, tmp_path):
    state, model = torch.get_rng_state(), case.fitted()
    expected = case.answers(model)
    model.save(first := tmp_path / "first.dpgm")
    for other in dpgm.load(first), pickle.loads(pickle.dumps(model)), clone(model).fit(case.data, times=case.times):
        assert other.set_params(n_jobs=1).get_params() == model.get_params()
        assert_equal(case.answers(other), expected)
        other.save(second := tmp_path / "second.dpgm")
        assert second.read_bytes() == first.read_bytes()
    assert torch.equal(torch.get_rng_state(), state)


@cases()
def test_any_kind_of_seed_is_taken_and_decides_the_fit(case):
    assert case.fit(random_state=np.random.default_rng(0)).history_ == case.fitted().history_
    assert case.fit(random_state=np.random.RandomState(1)).history_ != case.fitted().history_


@cases()
def test_a_callback_hears_of_each_epoch_and_can_stop_the_fit(case):
    seen = []
    model = case.fit(max_epochs=9, callbacks=[seen.append, lambda now: np.bool_(now.epoch == 1)])
    assert [now.epoch for now in seen] == [1]
    assert (model.n_epochs_, len(model.history_), model.converged_, model.n_components_) == (1, 1, False, 3)


@cases(having="transform")
def test_a_row_depends_on_itself_alone_and_can_come_as_a_frame(case):
    model, rows = case.fitted(), case.data[:4]
    plain = model.transform(rows)
    assert type(plain) is np.ndarray
    assert_allclose(np.vstack([model.transform(rows[row : row + 1]) for row in range(4)]), plain, atol=1e-5)

    framed = case.make().set_output(transform="pandas")
    whole = framed.fit_transform(case.data, times=case.times)
    assert (whole.index.tolist(), list(whole)) == (case.data.index.tolist(), model.get_feature_names_out().tolist())
    assert_array_equal(framed.transform(rows), plain)


@pytest.mark.parametrize("name", ["etm", "dynamic-etm", "topic-rnn", "autoencoder"])
def test_results_are_written_from_what_the_fit_took_whatever_transform_returns(name, tmp_path):
    case = Case(name)
    with sklearn.config_context(transform_output="pandas"):
        dpgm.write_results(case.fitted(), case.data, tmp_path)
    table = pd.read_csv(tmp_path / ("latents.csv" if name == "autoencoder" else "documents.csv"))
    assert_allclose(table.filter(regex=r"_\d$"), case.fitted().transform(case.data), atol=1e-5)


@cases(having="transform")
def test_it_is_a_step_of_a_pipeline_in_a_grid_search(case):
    pipeline, step = make_pipeline(case.make(max_epochs=1), LogisticRegression()), case.entry.class_name.lower()
    search = GridSearchCV(pipeline, {f"{step}__n_components": [2]}, cv=[(range(30), range(30, 60))], refit=False)
    search.set_params(error_score="raise").fit(case.data, LABELS, **{f"{step}__times": case.times})
    assert 0 < search.best_score_ <= 1


def test_a_gan_is_a_transformer_only_with_an_encoder():
    assert not any(hasattr(dpgm.GAN(), verb) for verb in ("transform", "fit_transform", "reconstruct", "set_output"))


@cases(families=OF_NUMBERS)
def test_columns_are_matched_by_name_or_else_by_place(case):
    model, rows = case.fitted(), TABLE[:6]
    assert (model.n_features_in_, model.feature_names_in_.tolist()) == (12, list(TABLE))
    use = getattr(model, "transform", model.score)
    for same in rows.iloc[:, ::-1], rows.assign(other=0), rows.to_numpy(bool), rows.to_numpy().tolist():
        assert_array_equal(use(same), use(rows))
    with pytest.raises(dpgm.InputError, match=r"has 11 features, but .* is expecting 12"):
        use(rows.to_numpy()[:, 1:])


@cases()
def test_bad_input_gets_a_short_message_and_leaves_the_model_as_it_was(case):
    model = pickle.loads(pickle.dumps(case.fitted()))
    mistakes = [[], case.data[:0], "posts.csv", {"text": ["a", "b"]}]
    if case.data is TABLE:
        mistakes += [None, 7, TABLE.replace(0, np.nan), TABLE.replace(0, np.inf), TABLE.to_numpy()[0], TABLE * 1j]
    for data in mistakes:
        for use in partial(model.fit, times=case.times), model.score, getattr(model, "transform", model.score):
            with pytest.raises(dpgm.InputError) as refusal:
                use(data)
            assert str(refusal.value).count("\n") <= 1
    assert_equal(case.answers(model), case.answers(case.fitted()))


@cases()
@pytest.mark.parametrize(
    "option", [{"n_components": 0}, {"max_epochs": 2.5}, {"n_jobs": "all"}, {"random_state": -1}, {"callbacks": [7]}]
)
def test_a_bad_option_is_named(case, option):
    with pytest.raises(dpgm.InputError, match=next(iter(option))):
        case.make().set_params(**option).fit(case.data, times=case.times)


@cases(having="sample")
def test_the_seed_decides_the_samples(case):
    sample = case.fitted().sample
    assert len(sample()) == 1
    assert_array_equal(sample(4, random_state=1), sample(4, np.random.default_rng(1)))
    assert not np.array_equal(sample(4, 1), sample(4, 2))
    with pytest.raises(dpgm.InputError, match="number of samples"):
        sample(0)


@pytest.mark.parametrize(
    ("name", "options"),
    [
        *[(name, {}) for name in ("etm amortized", "nvdm", "dynamic-etm amortized", "dynamic-lda reparameterized")],
        ("topic-rnn", {"weight_decay": 0}),
        ("vae", {}),
        *[(name, {"network": "mlp", "critic_learning_rate": 1e12}) for name in ("gan", "presgan")],
    ],
)
def test_a_fit_that_diverges_says_so_and_leaves_a_usable_model(name, options, tmp_path):
    case = Case(name)
    model = case.make(learning_rate=1e12, schedule="constant", max_epochs=9, **options)
    with pytest.raises(dpgm.DivergenceError, match="--learning-rate"):
        model.fit(case.data, times=case.times)
    model.save(tmp_path / "model.dpgm")
    loaded = dpgm.load(tmp_path / "model.dpgm")
    assert not loaded.converged_
    assert np.isfinite(loaded.sample(3) if "gan" in name else loaded.transform(case.data)).all()


@pytest.mark.parametrize(
    ("name", "option", "remedy"),
    [
        ("etm", {"rule": "iwae"}, "it needs inference='amortized'"),
        ("etm amortized", {"alpha": 0.2}, "it needs rule='renyi'"),
        ("dynamic-etm amortized", {"start": "random"}, "Leave it out"),
        ("lda", {"seed_strength": 3}, "it needs seed_words"),
        ("topic-rnn", {"covariance": "weighted"}, "it needs rule='rem' or 'rem2'"),
        ("vae", {"dropout": 0.1}, "it needs network='lstm'"),
        ("vae", {"encoder_layers": 1, "proposal": "mean-field"}, "it needs proposal='diagonal' or"),
        ("autoencoder", {"n_layers": 3, "decoder": torch.nn.Linear(3, 12)}, "Leave it out"),
        ("presgan", {"n_chains": 3, "entropy_weight": 0}, "Leave it out"),
    ],
)
def test_an_option_that_has_no_effect_is_pointed_out(name, option, remedy):
    with pytest.warns(UserWarning, match=f"{next(iter(option))} has no effect here.*{remedy}") as heard:
        Case(name).fit(max_epochs=1, **option)
    assert [warning.filename for warning in heard] == [__file__]


def test_that_can_depend_on_the_data():
    model = dpgm.GAN(n_layers=3, max_epochs=1, n_jobs=1, **NARROW)
    assert "n_layers" not in model.fit(TABLE).unused_options()
    with pytest.warns(UserWarning, match="n_layers has no effect here: it needs network='residual' or 'mlp'"):
        assert "n_layers" in model.fit(np.random.default_rng(0).random((8, 6, 6))).unused_options()


def test_a_switch_takes_only_true_or_false():
    with pytest.raises(dpgm.InputError, match="True or False"):
        dpgm.ETM(background="no").fit(TABLE)
