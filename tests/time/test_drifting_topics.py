import tracemalloc
from dataclasses import dataclass

import numpy as np
import pandas as pd
import pytest
from scipy.sparse import csr_array
from scipy.special import softmax
from sklearn.base import clone
from sklearn.linear_model import LogisticRegression
from sklearn.pipeline import make_pipeline

import dpgm
from dpgm import DynamicETM, InputError, metrics, store

WORDS = [f"{theme}{rank}" for theme in "abcd" for rank in range(30)]


@dataclass
class Planted:
    """Topic a grows. With drift, its word a0 gives way to a29."""

    corpus: dpgm.Corpus
    shares: np.ndarray
    topics: np.ndarray

    def order(self, model):
        return np.argmax(self.topics.mean(axis=0) @ model.mean_components_.T, axis=1)


def plant(seed=0, n_periods=12, per_period=100, length=40, drift=True, passages=1):
    random, time = np.random.default_rng(seed), np.linspace(0, 1, n_periods)
    shares = softmax(np.outer(2 * time - 1, [1, 0, 0, -0.5]), axis=1)
    topics = np.tile(np.kron(np.eye(4), 1 / np.arange(1, 31) ** 0.8) + 0.001, (n_periods, 1, 1))
    if drift:
        topics[:, 0, 0], topics[:, 0, 29] = 1.05 - time, 0.05 + time
    topics /= topics.sum(axis=2, keepdims=True)
    periods, counts = np.repeat(np.arange(n_periods), per_period // passages), []
    for period in periods:
        words = random.dirichlet(shares[period], passages) @ topics[period]
        words *= random.gamma(2, size=len(WORDS)) if passages > 1 else 1
        counts.append(random.multinomial(length, words / words.sum(axis=1, keepdims=True)))
    return Planted(dpgm.Corpus(np.vstack(counts), WORDS, times=2000 + periods.repeat(passages)), shares, topics)


@pytest.fixture(scope="module")
def planted():
    return plant()


@pytest.fixture(scope="module")
def model(planted):
    return DynamicETM(4, n_jobs=1).fit(planted.corpus)


def test_planted_drift_is_recovered(planted, model):
    growing, *others = planted.order(model)
    paths = model.word_trajectories(growing, ["a0", "a29"])
    np.testing.assert_allclose(paths, planted.topics[:, 0, [0, 29]], atol=0.04)
    assert model.changing_words(growing, 1)["word"].tolist() == ["a29", "a0"]
    assert [model.top_words(1, year)[growing] for year in (2000, "2011")] == [["a0"], ["a29"]]
    assert all(model.changing_words(topic).empty for topic in others)


@pytest.mark.parametrize("most_entries", [10**6, 15_000], ids=["in memory", "large"])
@pytest.mark.parametrize("progress", [np.linspace(0, 1, 8), np.arange(8) // 5], ids=["gradual", "sudden"])
def test_topics_that_all_change_most_of_their_words_are_not_taken_for_eras(progress, most_entries, monkeypatch):
    monkeypatch.setattr("dpgm.em.sampling.MOST_ENTRIES", most_entries)
    monkeypatch.setattr("dpgm.em.dynamic.learner._SMALL_WORK", 0)
    random, periods = np.random.default_rng(0), np.arange(8).repeat(80)
    own = np.repeat([[0.3, 0.7 * (1 - done), 0.7 * done] for done in progress], 10, axis=1) / 10
    topics = np.array([np.kron(np.eye(4), words) for words in own])
    counts = np.array([random.multinomial(60, random.dirichlet([0.5] * 4) @ topics[period]) for period in periods])
    model = DynamicETM(4, n_jobs=1).fit(counts, times=periods)
    order = np.argmax(topics.mean(axis=0) @ model.mean_components_.T, axis=1)
    assert np.abs(model.components_[:, order] - topics).sum(axis=2).mean() / 2 < 0.15
    np.testing.assert_array_equal(DynamicETM(4, n_jobs=3).fit(counts, times=periods).components_, model.components_)


def test_shares_that_only_rise_and_fall_cost_no_second_start(planted, monkeypatch):
    monkeypatch.setattr(DynamicETM, "_better", lambda *_: pytest.fail("The fit has started again."))
    assert DynamicETM(4, n_jobs=1).fit(planted.corpus).converged_


@pytest.mark.parametrize("most_entries", [10**6, 10_000], ids=["in memory", "large"])
def test_the_estimate_of_what_is_left_foresees_the_later_stages(planted, most_entries, monkeypatch):
    monkeypatch.setattr("dpgm.em.sampling.MOST_ENTRIES", most_entries)
    told = []
    DynamicETM(4, n_jobs=1, callbacks=told.append).fit(planted.corpus)
    # Time comes in some passes before the end, and no pass until then says that the end is near.
    assert all(now.expected_epochs - now.epoch > 5 and now.pace > 1 for now in told[:-8])
    assert all(abs(now.expected_epochs - len(told)) < 6 for now in told[-5:])


def test_a_topic_that_ends_is_not_joined_to_one_that_begins():
    random, periods = np.random.default_rng(0), np.arange(10).repeat(60)
    topics, shares = random.dirichlet(np.full(400, 0.05), 4), np.full((10, 4), 1 / 3)
    shares[5:, 0] = shares[:5, 1] = 1e-6
    counts = np.array([random.multinomial(60, random.dirichlet(shares[period]) @ topics) for period in periods])
    model = DynamicETM(4, n_jobs=1).fit(counts, times=periods)
    order = np.argmax(topics @ model.mean_components_.T, axis=1)
    np.testing.assert_allclose(model.shares_[:, order], shares, atol=0.12)


def test_a_mistyped_year_leaves_the_other_periods_as_they_were(planted, model):
    times = np.append(planted.corpus.times[:-1], 20111)
    slipped = DynamicETM(4, n_jobs=1).fit(planted.corpus, times=times)
    assert slipped.periods_[slipped.period_is_stray_].tolist() == [20111]
    np.testing.assert_allclose(slipped.shares_[:-1], model.shares_, atol=0.012)
    np.testing.assert_allclose(slipped.components_[:-1], model.components_, atol=0.015)


@pytest.mark.parametrize(
    ("sparsity", "mixing", "length"), [(0.02, 10, 100), (1.5, 1, 40)], ids=["mixed", "overlapping"]
)
def test_topics_that_are_fitted_too_blurred_or_too_sharp_do_not_bend_the_trends(sparsity, mixing, length, monkeypatch):
    random, periods = np.random.default_rng(0), np.arange(10).repeat(150)
    shares = softmax(np.outer(np.linspace(-1, 1, 10), [-1, -0.3, 0.3, 1]), axis=1)
    topics = random.dirichlet(np.full(500, sparsity), 4)
    counts = [random.multinomial(length, random.dirichlet(mixing * shares[period]) @ topics) for period in periods]

    def slope_and_coverage():
        model = DynamicETM(4, n_jobs=1).fit(np.array(counts), times=periods)
        order = np.argmax(np.sqrt(topics) @ np.sqrt(model.mean_components_.T), axis=1)
        found, low, high = (table[:, order] for table in (model.shares_, *model.share_intervals()))
        trend = shares - shares.mean(axis=0)
        return np.vdot(found, trend) / np.vdot(trend, trend), np.mean((low <= shares) & (shares <= high))

    slope, coverage = slope_and_coverage()
    assert slope == pytest.approx(1, abs=0.08)
    assert coverage >= 0.8
    monkeypatch.setattr("dpgm.em.dynamic.tracing.calibrate", lambda *_: None)
    assert abs(slope_and_coverage()[0] - 1) > 0.08


@pytest.mark.parametrize("n_periods", [2, 3, 200])
def test_drift_is_found_in_few_periods_and_in_many(n_periods):
    planted = plant(n_periods=n_periods, per_period=1200 // n_periods)
    model = DynamicETM(4, n_jobs=1).fit(planted.corpus)
    assert model.changing_words(planted.order(model)[0], 1)["word"].tolist() == ["a29", "a0"]


@pytest.mark.parametrize(("passages", "has_parents"), [(1, False), (20, True), (20, False), (100, True), (100, False)])
def test_no_drift_is_shown_where_none_is_planted(passages, has_parents):
    corpus = plant(drift=False, passages=passages).corpus
    corpus.parents = np.arange(len(corpus)) // passages if has_parents else None
    model = DynamicETM(4, n_jobs=1).fit(corpus)
    assert np.abs(model.components_ - model.mean_components_).sum(axis=2).max() < 0.02
    assert all(model.changing_words(topic).empty for topic in range(4))


def test_drift_can_be_turned_off(planted):
    model = DynamicETM(4, drift=0, n_jobs=1).fit(planted.corpus)
    np.testing.assert_allclose(model.topics_at(0), model.topics_at(-1))
    assert np.ptp(model.shares_[:, planted.order(model)[0]]) > 0.3


def test_intervals_cover_planted_shares():
    hits = []
    for seed in range(10):
        planted = plant(seed)
        model = DynamicETM(4, n_jobs=1).fit(planted.corpus)
        low, high = (ends[:, planted.order(model)] for ends in model.share_intervals(0.9))
        hits.append((low <= planted.shares) & (planted.shares <= high))
    assert 0.85 <= np.mean(hits) <= 0.95


def test_short_documents_do_not_flatten_a_trend():
    planted = plant(per_period=600, length=4, drift=False)
    model = DynamicETM(4, n_jobs=1).fit(planted.corpus)
    slope = np.polyfit(planted.shares[:, 0], model.shares_[:, planted.order(model)[0]], 1)[0]
    assert slope == pytest.approx(1, abs=0.1)


def test_time_helps_prediction(planted, model):
    new = plant(seed=1).corpus
    static = dpgm.ETM(4, n_jobs=1).fit(planted.corpus)
    assert model.perplexity(new) < 0.99 * static.perplexity(new)
    assert model.score(new) > model.score(new.counts) > model.score(new.counts, times=new.times[::-1])


def test_the_views_of_the_topics_agree(model):
    components = model.components_
    np.testing.assert_allclose(components.sum(axis=2), 1)
    np.testing.assert_allclose(components[5], model.topics_at(5))
    np.testing.assert_allclose(components[:, 1], model.word_trajectories(1, WORDS), rtol=1e-4)
    weights = model.shares_ / model.shares_.sum(axis=0)
    np.testing.assert_allclose(np.einsum("tk,tkv->kv", weights, components), model.mean_components_, atol=0.003)
    assert model.static_view().components_.shape == (4, len(WORDS))

    row = model.timeline(3).set_index(["topic", "period"]).loc[2, 2007]
    assert row["low"] < row["share"] == model.shares_[7, 2] < row["high"]
    assert (row["documents"], row["words"]) == (100, ", ".join(model.top_words(3, 2007)[2]))


def test_each_period_is_scored_by_its_own_topics(planted, model):
    new = plant(seed=1).corpus
    new = new[new.times != 2003]
    table = model.evaluate_periods(new, reference=planted.corpus).set_index("period")
    assert table["documents"][2003] == 0
    assert table["perplexity"].isna().tolist() == (table.index == 2003).tolist()
    expected = metrics.evaluate_topics(model.topics_at(11), planted.corpus)
    assert table.loc[2011, list(expected)].to_dict() == pytest.approx(expected)
    scores = model.evaluate(new, reference=planted.corpus)
    assert scores["coherence"] == pytest.approx(table["coherence"].mean())
    assert scores["perplexity"] == pytest.approx(np.exp(np.log(table["perplexity"]).mean()), rel=0.01)


def test_transform_reads_a_document_by_its_own_time(planted, model):
    counts, times = planted.corpus.counts[::100], planted.corpus.times[::100]
    together = model.transform(counts, times=times)
    np.testing.assert_array_equal(together[[7]], model.transform(counts[[7]], times=times[[7]]))
    np.testing.assert_array_equal(together[[0, 11]], model.transform(counts[[0, 11]], times=[1900, 2100]))
    empty = model.transform(np.zeros((3, len(WORDS))), times=[2000, 2011, None])
    np.testing.assert_allclose(empty, [*model.shares_[[0, 11]], model.topic_shares_], atol=0.02)


def test_undated_and_empty_rows_in_any_order(planted):
    order = np.random.default_rng(0).permutation(1200)
    counts, times = planted.corpus.counts.toarray()[order], planted.corpus.times[order].astype(float)
    counts[:100], times[100:300] = 0, np.nan
    model = DynamicETM(4, n_jobs=1).fit(dpgm.Corpus(counts, WORDS), times=times)
    assert model.period_counts_.sum() == 900
    np.testing.assert_allclose(model.shares_[:, planted.order(model)], planted.shares, atol=0.08)
    assert model.changing_words(planted.order(model)[0], 1)["word"].tolist() == ["a29", "a0"]


@pytest.mark.parametrize(
    ("times", "options"),
    [
        ([1990] * 60, {}),
        (range(60), {}),
        ([1990] + [None] * 59, {}),
        ([1, 2, 10**15] * 20, {}),
        (["2020-01-15", "2021-06-01"] * 30, {"period": "month"}),
        ([1, 2, 3] * 20, {"n_components": 1}),
        ([1, 2, 3] * 20, {"max_epochs": 1}),
        ([1, 2, 3] * 20, {"background": False, "tol": 0, "max_epochs": 12}),
    ],
)
@pytest.mark.filterwarnings("error")
def test_odd_corpora_give_sound_results(planted, times, options, tmp_path):
    counts = planted.corpus.counts[::20]
    model = DynamicETM(**{"n_components": 3} | options, n_jobs=1).fit(counts, times=times)
    model.save(tmp_path / "model.dpgm")
    model = dpgm.load(tmp_path / "model.dpgm")
    low, high = model.share_intervals()
    assert ((low >= 0) & (low <= model.shares_) & (model.shares_ <= high) & (high <= 1)).all()
    for rows in (model.shares_, model.components_, model.transform(counts, times=times)):
        np.testing.assert_allclose(rows.sum(axis=-1), 1)


def test_texts_pass_their_times_to_their_passages(letters):
    texts, years = ["\n\n".join([letter * 8] * 2) for letter in letters], 1850 + np.arange(90) // 10
    corpus = dpgm.Corpus.from_texts(texts, paragraphs=True)
    model = DynamicETM(3, n_jobs=1).fit(corpus, times=years)
    assert corpus.times is None
    assert model.period_counts_.tolist() == np.bincount(corpus.parents // 10).tolist() != [10] * 9
    assert model.transform(texts, times=years).shape == (90, 3)


def test_a_seed_gives_one_result_on_any_number_of_cores(planted, model):
    other = clone(model).set_params(n_jobs=3).fit(planted.corpus)
    np.testing.assert_array_equal(other.components_, model.components_)
    pd.testing.assert_frame_equal(other.timeline(), model.timeline(), check_exact=True)


def test_a_pipeline_hands_on_the_times(letters):
    labels = np.arange(90) % 3
    pipeline = make_pipeline(DynamicETM(3, n_jobs=1), LogisticRegression())
    assert pipeline.fit(letters, labels, dynamicetm__times=np.arange(90) // 9).score(letters, labels) == 1


@pytest.mark.parametrize("part", ["offsets", "trends", "base", "period_eras", "period_shares", "document_priors"])
def test_a_damaged_file_is_refused(model, part, tmp_path):
    model.save(path := tmp_path / "model.dpgm")
    header, arrays = store.read(path, "model", 99)
    store.write(path, "model", header["version"], header, arrays | {part: arrays[part][1:]})
    with pytest.raises(InputError, match="damaged"):
        dpgm.load(path)


def test_nothing_holds_periods_by_topics_by_words(tmp_path):
    random, (n_periods, n_topics, n_words) = np.random.default_rng(0), (1000, 10, 3000)
    counts = csr_array((np.ones(30_000), (np.arange(30_000) // 15, random.integers(n_words, size=30_000))))
    times = np.arange(2000) % n_periods
    DynamicETM(2, max_epochs=2).fit(counts[:50], times=times[:50]).evaluate(counts[:50])
    tracemalloc.start()
    model = DynamicETM(n_topics, max_epochs=6, embedding_size=16, n_jobs=1).fit(counts, times=times)
    model.transform(counts, times=times), model.evaluate(counts, times=times), model.timeline(), model.changing_words(0)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    model.save(tmp_path / "model.dpgm")
    assert peak < n_periods * n_topics * n_words
    assert (tmp_path / "model.dpgm").stat().st_size < n_periods * n_topics * n_words / 10


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda model, counts: clone(model).fit(counts), "needs the time"),
        (lambda model, counts: model.transform(counts, times=[2000]), "1 entries"),
        (lambda model, counts: model.top_words(5, period=1950), "nearest is 2000"),
        (lambda model, counts: model.topics_at(2005), "find_period"),
        (lambda model, counts: model.word_trajectories(0, ["zebra"]), "zebra"),
        (lambda model, counts: model.changing_words(4), "no topic 4"),
        (lambda model, counts: model.share_intervals(90), "between 0 and 1"),
    ],
)
def test_mistakes_are_explained(planted, model, call, message):
    with pytest.raises(InputError, match=message):
        call(model, planted.corpus.counts)
