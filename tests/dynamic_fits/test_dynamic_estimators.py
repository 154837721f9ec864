"""Dynamic LDA's two fits and the amortised dynamic ETM, as their users meet them."""

import subprocess
import sys
from functools import cache, partial

import numpy as np
import pandas as pd
import pytest
from scipy.sparse import csr_array
from sklearn.base import clone

import dpgm
from dpgm.cli import main
from dpgm.errors import InputError
from dpgm.neural.topics import dynamic_embedded

AMORTIZED = partial(dpgm.DynamicETM, inference="amortized", hidden_sizes=(32,), recurrent_size=16, n_jobs=1)
FITS = {
    "kalman": partial(dpgm.DynamicLDA, n_jobs=1),
    "reparameterized": partial(dpgm.DynamicLDA, inference="reparameterized", n_jobs=1),
    "amortized": AMORTIZED,
    "recurrent": partial(AMORTIZED, topic_posterior="recurrent"),
}
YEARS = np.array([1850, 1851, 1852, 1853, 1856, 1857])
SEA_SHARES = np.linspace(0.25, 0.6, 8)[YEARS - 1850]
WORDS = [f"{theme}{number}" for theme in ("sea", "farm", "court") for number in range(12)]
WORDS[:2] = "sail", "steam"
each_fit = pytest.mark.parametrize("fit", FITS)


def logs(drift=True, per_year=120, seed=0):
    """The sea's share grows, and within it "sail" gives way to "steam"."""
    random, rows = np.random.default_rng(seed), []
    for year, share in zip(YEARS, SEA_SHARES, strict=True):
        topics, steam = np.kron(np.eye(3), np.full(12, 0.06)), 0.04 + 0.32 * (year - 1850) / 7 if drift else 0.2
        topics[0, :2] = 0.4 - steam, steam
        proportions = random.dirichlet([share, (1 - share) / 2, (1 - share) / 2], per_year)
        rows.append(random.multinomial(40, proportions @ (topics / topics.sum(axis=1, keepdims=True))))
    return dpgm.Corpus(np.vstack(rows), WORDS, times=YEARS.repeat(per_year))


@cache
def fitted(fit, drift=True):
    return FITS[fit](3, max_epochs=20 if drift else 8).fit(logs(drift))


def sea(model):
    return int(model.mean_components_[:, 0].argmax())


@each_fit
def test_planted_topics_shares_and_drift_are_found(fit):
    model = fitted(fit)
    by_theme = model.components_.reshape(6, 3, 3, 12).sum(axis=3)
    assert sorted(by_theme.mean(axis=0).argmax(axis=1)) == [0, 1, 2]
    assert by_theme.max(axis=2).min() > 0.9
    np.testing.assert_allclose(model.shares_[:, sea(model)], SEA_SHARES, atol=0.07)
    changes = model.changing_words(sea(model), 1)
    assert changes["word"].tolist() == ["steam", "sail"]
    steam = model.word_trajectories(sea(model), "steam")["steam"]
    # Embeddings tie a word to its neighbours, which do not drift here.
    tolerance = 0.05 if isinstance(model, dpgm.DynamicLDA) else 0.13
    np.testing.assert_allclose(steam, 0.04 + 0.32 * (YEARS - 1850) / 7, atol=tolerance)
    assert model.history_[-1] > model.history_[0]
    assert (np.diff(model.topic_shares_) <= 0).all()


@each_fit
def test_no_drift_is_shown_where_none_was_planted(fit):
    model = fitted(fit, drift=False)
    assert all(model.changing_words(topic).empty for topic in range(3))
    assert model.topic_variance_ < fitted(fit).topic_variance_ / 20


@each_fit
def test_new_documents_are_read_by_their_period(fit):
    model, new = fitted(fit), logs(per_year=30, seed=1)
    assert model.perplexity(new) < model.perplexity(new, times=new.times[::-1]) * 0.97
    proportions = model.transform(new)
    assert np.corrcoef(proportions[:, sea(model)], new.counts[:, :12].sum(axis=1))[0, 1] > 0.95
    np.testing.assert_allclose(
        model.transform(new.counts[[100]], times=new.times[[100]])[0], proportions[100], atol=1e-6
    )

    early, before, undated, late, after = model.transform(np.zeros((5, 36)), times=[1850, 1700, np.nan, 1857, 2000])
    assert early[sea(model)] < undated[sea(model)] < late[sea(model)]
    np.testing.assert_array_equal([before, after], [early, late])


def test_torch_is_needed_neither_by_the_kalman_fit_nor_after_any(tmp_path):
    for fit in FITS:
        fitted(fit).save(tmp_path / f"{fit}.dpgm")
    script = f"""
import sys, dpgm, numpy as np
counts, times = np.eye(36) + np.eye(36)[::-1], np.arange(36) % 2
dpgm.DynamicLDA(2).fit(counts, times=times)
for fit in {list(FITS)}:
    dpgm.load(fit + ".dpgm").transform(counts, times=times)
sys.exit("torch" in sys.modules)
"""
    subprocess.run([sys.executable, "-c", script], cwd=tmp_path, check=True)


@each_fit
@pytest.mark.parametrize(
    ("n_topics", "times", "period"),
    [
        pytest.param(3, [1850] * 20 + [1853] + [1858] * 15, "year", id="empty and one-document periods"),
        pytest.param(3, [1850] * 36, None, id="one period"),
        pytest.param(1, [1850, 1851] * 18, None, id="one topic"),
        pytest.param(3, range(36), None, id="a period for each document"),
        pytest.param(3, [1850] + [np.nan] * 35, None, id="one dated document"),
    ],
)
def test_thin_corpora_give_distributions(fit, n_topics, times, period):
    counts = logs(per_year=6).counts.toarray()
    counts[5] = 0
    model = FITS[fit](n_topics, max_epochs=2, period=period).fit(counts, times=times)
    for rows in (model.components_, model.shares_, model.transform(counts, times=times)):
        np.testing.assert_allclose(rows.sum(axis=-1), 1, rtol=1e-5)
    dated = ~np.isnan(times)
    assert 1 < model.perplexity(counts[dated], times=np.array(times)[dated]) < 36
    if period:
        assert model.period_counts_.tolist() == [19, 0, 0, 1, 0, 0, 0, 0, 15]
        # Across a gap, logits run straight.
        logits = np.log(model.components_[3:] / model.components_[3:, :, :1])
        np.testing.assert_allclose(np.diff(logits, 2, axis=0), 0, atol=0.01)


@each_fit
def test_a_longer_gap_lets_words_change_more(fit):
    counts = logs(per_year=40).counts[np.r_[:40, 200:240]]

    def change(gap):
        model = FITS[fit](1, max_epochs=8, topic_variance=0.002).fit(counts, times=np.repeat([0, gap], 40))
        return np.diff(np.log(model.components_[:, 0, 1])).item()

    assert change(100) > 1.5 * change(1) > 0


@each_fit
def test_a_seed_gives_one_result_on_any_number_of_threads(fit):
    model = FITS[fit](3, max_epochs=1)
    first, second = (clone(model).set_params(n_jobs=n_jobs).fit(logs(per_year=20)) for n_jobs in (1, 3))
    np.testing.assert_array_equal(first.components_, second.components_)
    np.testing.assert_array_equal(first.shares_, second.shares_)


@pytest.mark.parametrize("fit", ["reparameterized", "amortized"])
@pytest.mark.parametrize("rule", ["score", "iwae", "renyi", "vr-max", "rws", "rem", "rem2"])
def test_every_rule_raises_the_bound(fit, rule):
    model = FITS[fit](3, rule=rule, n_particles=20, max_epochs=3).fit(logs(per_year=20))
    assert model.history_[-1] > model.history_[0]


def test_a_step_takes_the_softmax_of_a_few_periods_only(monkeypatch):
    calls, softmax = [], dynamic_embedded.embedded_topics
    condition = dynamic_embedded.DynamicEmbeddedTopics.condition
    monkeypatch.setattr(dynamic_embedded, "embedded_topics", lambda *given: calls[-1].append(1) or softmax(*given))
    monkeypatch.setattr(
        dynamic_embedded.DynamicEmbeddedTopics, "condition", lambda *given: calls.append([]) or condition(*given)
    )
    model = AMORTIZED(3, max_epochs=1, batch_size=200).fit(logs(per_year=50).counts, times=range(300))
    assert max(map(len, calls)) <= 4
    assert (len(model.periods_), model.period_eras_.max()) == (300, 63)


@pytest.mark.parametrize("learn", [False, True])
def test_given_embeddings_are_used_as_they_are_unless_they_are_learned(learn):
    vectors = np.random.default_rng(0).normal(5, 2, (36, 8)).astype(np.float32)
    model = AMORTIZED(3, embeddings=vectors, embedding_weight=1, learn_embeddings=learn, max_epochs=2)
    model.fit(logs(per_year=20))
    assert np.allclose(model.word_embeddings_, vectors, atol=1e-4) != learn
    logs_of_words = np.log(model.components_).reshape(-1, 36).T
    assert np.linalg.lstsq(np.column_stack([model.word_embeddings_, np.ones(36)]), logs_of_words)[1].max() < 1e-6


@pytest.mark.parametrize(("fit", "limit"), [("kalman", "250,000,000"), ("reparameterized", "100,000,000")])
def test_dynamic_lda_refuses_what_would_not_fit_in_memory(fit, limit):
    counts = csr_array((np.ones(2560), np.arange(2560), np.arange(0, 2561, 4)), shape=(640, 100_000))
    with pytest.raises(InputError, match=f"64 eras x 50 topics x 100,000 words.* {limit}"):
        FITS[fit](50).fit(counts, times=np.arange(640) // 10)


@pytest.mark.parametrize(
    "flags",
    [
        "--model dynamic-lda",
        "--model dynamic-lda --inference reparameterized --max-epochs 2 --rule iwae --n-particles 3",
        "--inference amortized --max-epochs 2 --hidden-sizes 8 --topic-posterior recurrent --topic-variance 0.005",
    ],
)
def test_every_command_takes_the_fit(flags, letters, tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    pd.DataFrame({"text": letters, "year": 1850 + np.arange(90) // 30}).to_csv("posts.csv", index=False)
    for line in [
        f"fit posts.csv --time year --topics 3 --out results {flags}",
        "transform results posts.csv --out again.csv",
        "topics results --changes",
        "topics results --trace harbour",
        "report results --out page.html",
        "evaluate results posts.csv",
    ]:
        assert main(line.split()) == 0, capsys.readouterr().err
    assert (tmp_path / "again.csv").read_bytes() == (tmp_path / "results/documents.csv").read_bytes()
    assert len(pd.read_csv("results/timeline.csv")) == 9
    assert "harbour" in (tmp_path / "page.html").read_text("utf-8")
