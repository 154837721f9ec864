"""The estimators with an encoder, and what they share with variational LDA."""

import subprocess
import sys

import numpy as np
import pytest
import torch
from numpy.testing import assert_allclose, assert_array_equal
from scipy.sparse import csr_array
from scipy.special import log_softmax, softmax
from sklearn.base import clone

import dpgm
from dpgm import store
from dpgm.cli import main

SMALL = {"hidden_sizes": (32,), "max_epochs": 3, "n_jobs": 1}
NETWORKS = {
    "etm": dpgm.ETM(3, inference="amortized", **SMALL),
    "learned": dpgm.ETM(3, inference="amortized", learn_embeddings=True, start="random", **SMALL),
    "nvdm": dpgm.NVDM(3, **SMALL),
    "simplex": dpgm.NVDM(3, simplex=True, sparse_updates=False, **SMALL),
    "prodlda": dpgm.ProdLDA(3, **SMALL),
    "embedded": dpgm.ProdLDA(3, embedded=True, **SMALL),
}
MODELS = NETWORKS | {name: dpgm.LDA(3, inference=name, max_epochs=3, n_jobs=1) for name in ("cavi", "svi")}


def make(name, **options):
    return clone(MODELS[name]).set_params(**options)


@pytest.mark.parametrize("name", [name for name in NETWORKS if name != "nvdm"])
def test_planted_topics_come_back(planted, name):
    data = planted(3, 400, 60)
    fitted = make(name, batch_size=50, max_epochs=40).fit(data.counts)
    matched, _ = data.match(fitted.components_)
    assert_array_equal(np.argsort(-fitted.components_[matched])[:, :5] // 40, np.tile([[0], [1], [2]], 5))
    assert np.corrcoef(fitted.transform(data.counts)[:, matched].ravel(), data.proportions.ravel())[0, 1] > 0.85
    assert fitted.history_[-1] > fitted.history_[0]
    assert (fitted.converged_, fitted.n_epochs_, fitted.objective_) == (True, 40, "bound")


@pytest.mark.parametrize("rule", ["elbo", "score", "iwae", "renyi", "vr-max", "rws", "rem", "rem2"])
def test_every_rule_fits_the_etm_from_a_random_start(planted, rule):
    data = planted(2, 200, 30)
    options = {"rule": rule, "n_particles": 20, "start": "random", "batch_size": 50, "learning_rate": 0.01}
    fitted = make("etm", n_components=2, max_epochs=20, **options).fit(data.counts)
    matched, distances = data.match(fitted.components_)
    assert distances.max() < 0.2
    # VR-max asks only that one particle be good, which a wide proposal achieves whatever its mean.
    least = 0 if rule == "vr-max" else 0.8
    assert np.corrcoef(fitted.transform(data.counts)[:, matched[0]], data.proportions[:, 0])[0, 1] > least


@pytest.mark.parametrize("learn", [False, True])
def test_a_topic_is_the_softmax_of_its_embedding(planted, learn):
    given = np.random.default_rng(0).standard_normal((240, 10)).astype(np.float32)
    fitted = make("etm", embeddings=given, embedding_weight=1, learn_embeddings=learn).fit(planted().counts)
    assert_allclose(fitted.components_, softmax(fitted.topic_embeddings_ @ fitted.word_embeddings_.T, 1), rtol=1e-4)
    assert np.array_equal(fitted.word_embeddings_, given) != learn
    assert fitted.background_ is None


def test_a_background_becomes_one_topic_of_common_words(planted):
    data = planted(10, 600, filler=0.4)
    fitted = make("etm", n_components=11).fit(data.counts)
    in_filler = np.sort(fitted.components_[:, -20:].sum(axis=1))
    assert in_filler[-1] > 0.8 > 0.2 > in_filler[-2]
    data = planted(10, 600)
    assert data.match(make("etm", n_components=10).fit(data.counts).components_)[1].max() < 0.2


@pytest.mark.parametrize("name", ["etm", "nvdm", "simplex", "prodlda"])
def test_a_model_is_scored_by_its_own_likelihood(planted, name):
    seen, unseen = dpgm.metrics.split_counts(planted(3, 100).counts)
    fitted = make(name).fit(seen)
    if name == "etm":
        logs = np.log(fitted.transform(seen) @ fitted.components_)
    elif name == "simplex":
        logs = log_softmax(fitted.transform(seen) @ np.log(fitted.components_), axis=1)
    else:
        latents = fitted.encode(seen) if name == "nvdm" else fitted.transform(seen)
        logs = log_softmax(latents @ fitted._posterior.logits + fitted._posterior.bias, axis=1)
    losses, lengths = -(unseen.toarray() * logs).sum(axis=1), unseen.sum(axis=1)
    assert fitted.perplexity(seen, unseen=unseen) == pytest.approx(np.exp(losses.sum() / lengths.sum()), rel=1e-5)
    by_document = fitted.perplexity(seen, unseen=unseen, average="document")
    assert by_document == pytest.approx(np.exp(np.mean(losses / lengths)), rel=1e-5)


@pytest.mark.parametrize("name", MODELS)
def test_proportions_shares_file_and_report(letters, tmp_path, name):
    fitted, new = make(name).fit(letters), [*letters[:4], "", "zeppelin"]
    proportions = fitted.transform(new)
    assert_allclose(proportions, np.vstack([fitted.transform([text]) for text in new]), atol=1e-12)
    assert_allclose(proportions[4:], 1 / 3)
    assert (np.diff(fitted.topic_shares_) <= 0).all()
    assert_allclose(fitted.topic_shares_, fitted.transform(letters).mean(axis=0), atol=0.01)

    fitted.save(tmp_path / "model.dpgm")
    assert dpgm.load(tmp_path).evaluate(letters) == fitted.evaluate(letters)
    dpgm.write_report(fitted, dpgm.Corpus.from_texts(letters), tmp_path / "report.html")
    assert fitted.topic_names_[0] in (tmp_path / "report.html").read_text(encoding="utf-8")


def test_a_saved_network_is_used_without_torch(letters, tmp_path):
    make("prodlda").fit(letters).save(tmp_path / "model.dpgm")
    code = "import dpgm, sys; dpgm.load(sys.argv[1]).score(['ship sail storm'] * 9); sys.exit('torch' in sys.modules)"
    subprocess.run([sys.executable, "-c", code, tmp_path], check=True)


@pytest.mark.parametrize("array", ["encoder.0.weight", "encoder.1.bias", "word_logits"])
def test_a_damaged_encoder_is_named(letters, tmp_path, array):
    make("nvdm").fit(letters).save(path := tmp_path / "model.dpgm")
    header, arrays = store.read(path, "model", 1)
    store.write(path, "model", 1, header, arrays | {array: arrays[array][1:]})
    with pytest.raises(dpgm.InputError, match="damaged"):
        dpgm.load(path)


@pytest.mark.parametrize("name", ["learned", "prodlda", "cavi", "svi"])
def test_a_seed_repeats_a_fit_on_any_number_of_threads(planted, name):
    counts, state = planted(60, 200).counts, torch.get_rng_state()
    wide = {"hidden_sizes": (250, 450), "max_epochs": 1} if name in NETWORKS else {}
    first, second, other = (
        make(name, n_jobs=jobs, random_state=seed, **wide).fit_transform(counts)
        for jobs, seed in [(1, 0), (3, 0), (1, 1)]
    )
    assert_array_equal(first, second)
    assert not np.array_equal(first, other)
    assert torch.equal(torch.get_rng_state(), state)


@pytest.mark.parametrize("name", MODELS)
@pytest.mark.filterwarnings("error")
def test_empty_rows_lone_documents_and_extreme_counts(name):
    random = np.random.default_rng(0)
    for n_rows, batch_size, n_topics, scale in [(5, 2, 2, 1), (3, 1, 3, 0.01), (1, 9, 1, 1), (9, 4, 2, 1e6)]:
        counts = csr_array(np.pad(random.poisson(1, (n_rows, 8)) + np.eye(n_rows, 8), 1) * scale)
        fitted = make(name, n_components=n_topics, batch_size=None if name == "cavi" else batch_size).fit(counts)
        assert np.isfinite([*fitted.history_, fitted.perplexity(counts, unseen=counts)]).all()
        for rows in (fitted.components_, fitted.transform(counts)):
            assert_allclose(rows.sum(axis=1), 1)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"inference": "amortised"}, "one of em, amortized"),
        ({"hidden_sizes": 30}, "--hidden-sizes"),
        ({"hidden_sizes": (30, 0)}, "--hidden-sizes"),
        ({"device": "abacus"}, "no device"),
        ({"rule": "rem", "n_particles": 1}, "at least 2"),
    ],
)
def test_bad_options_get_a_message(letters, options, message):
    with pytest.raises(dpgm.InputError, match=message):
        make("etm", **options).fit(letters)


def test_a_fit_by_em_has_no_encoder(letters):
    with pytest.raises(dpgm.InputError, match="no encoder"):
        dpgm.ETM(3).fit(letters).encode(letters)


def test_the_command_refuses_the_strength_of_seeds_without_seeds(tmp_path, capsys):
    assert main(["fit", "posts.csv", "--seed-strength", "3", "--out", str(tmp_path)]) == 2
    assert "--seed-strength has no effect as things are set. It needs --seed-words." in capsys.readouterr().err
