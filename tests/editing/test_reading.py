import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from hypothesis.extra.numpy import arrays
from scipy.sparse import csr_array, vstack

import dpgm
from dpgm.analysis import best_documents, selection
from dpgm.analysis.reading import least_explained
from dpgm.metrics import top_columns
from dpgm.models.topics.explaining import _halves


def varied(corpus, **changes):
    parts = {"texts": corpus.texts, "metadata": corpus.metadata, "ids": corpus.ids, "times": corpus.times} | changes
    return dpgm.Corpus(corpus.counts, corpus.vocabulary, **parts)


@pytest.fixture
def passages(corpus):
    """Sixty documents of twelve passages."""
    parents = np.arange(len(corpus)) // 12
    return varied(corpus, parents=parents, ids=[f"book {n}" for n in parents], times=1990 + parents % 12, metadata=None)


def test_any_number_of_examples_are_of_their_topic(fit, world, topic_of):
    (corpus, _, proportions), model = world, fit("ETM")
    model.rename_topic(topic_of(model, "law"), "Law").hide_topics(topic_of(model, "farm"))
    found = dpgm.representative_documents(model, corpus, "Law", 60)
    rows = [corpus.ids.index(name) for name in found["id"]]
    assert found["rank"].tolist() == list(range(1, 61))
    assert set(found["topic"]) == {topic_of(model, "law")}
    assert proportions[rows, 3].mean() > 0.85
    assert found["text"].tolist() == [corpus.texts[row] for row in rows]
    assert found["party"].tolist() == corpus.metadata["party"].iloc[rows].tolist()
    model.undo_edit()
    best = best_documents(model.transform(corpus), corpus.counts, top_columns(model.components_, 25), 4)
    assert dpgm.representative_documents(model, corpus, n=4)["id"].tolist() == [f"d{row}" for row in np.hstack(best)]


@pytest.mark.parametrize("name", ["ETM", "DynamicETM"])
def test_examples_keep_to_a_period_and_groups(fit, corpus, name):
    where = {"Party": ["left", "Centre"]}
    found = dpgm.representative_documents(fit(name), corpus, n=20, period="1993..1994", where=where)
    assert set(found["time"]) == {1993, 1994}
    assert set(found["party"]) == {"Left", "Centre"}


@pytest.mark.parametrize(
    ("period", "expected"),
    [(1999, [1, 2]), ("1990s", [0, 1, 2]), ("1999-12", [2]), ("1999-02..", [2, 3]), ((None, "1999-01-15"), [0, 1])],
)
def test_a_period_takes_in_all_of_its_last_year_month_or_day(period, expected):
    times = np.array(["1990-01-01", "1999-01-15T18:00", "1999-12-31T23:00", "2000-01-01", "NaT"], "datetime64[s]")
    assert selection.select(None, dpgm.Corpus(np.eye(5), times=times), period).tolist() == expected


def test_a_document_gives_more_passages_only_if_there_are_too_few_documents(fit, passages):
    assert dpgm.representative_documents(fit("ETM"), passages, 0, 20)["id"].is_unique
    found = dpgm.representative_documents(fit("ETM"), passages, 0, 8, period=1990)
    assert len(found) == len(found[["id", "passage"]].drop_duplicates()) == 8 > found["id"].nunique()


def test_similar_documents_share_a_theme_that_the_topics_do_not_tell_apart(fit, world):
    corpus, _, proportions = world
    sea = int(proportions[:, 0].argmax())
    found = dpgm.similar_documents(fit("DynamicETM"), corpus, f"d{sea}", 8)
    assert f"d{sea}" not in found["id"].tolist()
    assert found["similarity"].is_monotonic_decreasing
    assert proportions[[int(name[1:]) for name in found["id"]], 0].min() > 0.6
    first = dpgm.similar_documents(fit("ETM"), corpus, text=corpus.texts[7]).iloc[0]
    assert (first["id"], first["similarity"]) == ("d7", pytest.approx(1))


def test_an_id_finds_whole_documents_and_a_text_finds_passages(fit, passages):
    whole = dpgm.similar_documents(fit("ETM"), passages, "book 0", 100)
    assert sorted(whole["id"]) == sorted(f"book {n}" for n in range(1, 60))
    assert whole.set_index("id")["text"]["book 1"] == "".join(passages.texts[12:24])
    first = dpgm.similar_documents(fit("ETM"), passages, text=passages.texts[14]).iloc[0]
    assert (first["id"], first["passage"]) == ("book 1", 3)


@pytest.mark.parametrize(
    ("name", "options"), [("ETM", {}), ("DynamicETM", {}), ("ProdLDA", {"max_epochs": 1, "hidden_sizes": (8,)})]
)
def test_the_fit_of_the_documents_adds_up_to_the_perplexity(fit, corpus, name, options):
    model = fit(name, **options)
    table = dpgm.document_fit(model, corpus)
    first, second = (dpgm.Corpus(half, corpus.vocabulary, times=corpus.times) for half in _halves(corpus.counts))
    both_ways = np.sqrt(model.perplexity(first, unseen=second) * model.perplexity(second, unseen=first))
    assert np.exp(np.log(table["perplexity"]).mean()) == pytest.approx(both_ways, rel=1e-4)
    assert dpgm.document_fit(model, corpus[9:10])["gain"][0] == pytest.approx(table["gain"][9])


def test_a_document_of_random_words_is_the_least_explained(fit, corpus):
    noise = np.random.default_rng(0).multinomial(60, corpus.counts.sum(axis=0, dtype=float) / (60 * len(corpus)))
    counts = vstack([corpus.counts[:50], csr_array([0 * noise, noise, np.eye(len(noise))[3]])])
    mixed = dpgm.Corpus(counts, corpus.vocabulary)
    table = dpgm.document_fit(fit("ETM"), mixed)
    assert table["gain"][51] < 1.05 < 1.5 < table["gain"].median()
    assert table.loc[50, ["gain", "rank", "topic"]].isna().all()
    assert least_explained(fit("ETM"), mixed, 1)["id"].tolist() == ["52"]


@settings(max_examples=40, deadline=None, derandomize=True)
@given(arrays(float, (3, 6), elements=st.sampled_from([0, 0, 1, 1, 2, 5, 0.25, 1.5])))
def test_the_halves_make_up_each_document_evenly(counts):
    first, second = (half.toarray() for half in _halves(csr_array(counts)))
    np.testing.assert_allclose(first + second, counts)
    assert min(first.min(), second.min()) >= 0
    assert np.abs(first.sum(axis=1) - second.sum(axis=1)).max() <= 1


def test_tidy_tables_are_the_wide_ones_in_long_form(fit, corpus, passages):
    model = fit("DynamicETM").merge_topics([0, 1], "Both")
    for documents in (passages, corpus):
        wide = dpgm.tidy_documents(model, documents).pivot(index="id", columns="topic", values="share")
        assert wide.columns.tolist() == [0, 2, 3]
        np.testing.assert_allclose(wide.loc[documents.records["id"]], documents.roll_up(model.transform(documents)))
    table = dpgm.tidy_documents(model, varied(corpus, metadata={"share": corpus.ids}), min_share=0.3)
    assert len(table) == (model.transform(corpus) >= 0.3).sum()
    assert table["share (input)"].tolist() == table["id"].tolist()
    assert dpgm.tidy_words(model, 3).groupby("topic")["word"].agg(list).tolist() == model.top_words(3)
    late = dpgm.tidy_words(model, 3, by_period=True).query("period == 2001 and rank == 1")
    np.testing.assert_allclose(late["probability"], model.components_[-1].max(axis=1))


QUESTIONS = [
    lambda model, corpus: dpgm.representative_documents(model, corpus, n=5),
    lambda model, corpus: dpgm.similar_documents(model, corpus, corpus.ids[0]),
    lambda model, corpus: dpgm.document_fit(model, corpus),
    lambda model, corpus: dpgm.tidy_documents(model, corpus, min_share=0.2),
]


@pytest.mark.parametrize("ask", QUESTIONS)
def test_blocks_do_not_change_an_answer(fit, passages, monkeypatch, ask):
    whole = ask(fit("ETM"), passages)
    monkeypatch.setattr(selection, "_BLOCK", 2000)
    pd.testing.assert_frame_equal(ask(fit("ETM"), passages), whole)


@pytest.mark.parametrize(
    ("mistake", "message"),
    [
        (lambda m, c: dpgm.representative_documents(m, c, n=0), "at least 1"),
        (lambda m, c: dpgm.representative_documents(m, c, period=1700), "No document is left"),
        (lambda m, c: dpgm.representative_documents(m, c, period="1990-1999"), "1990..1999"),
        (lambda m, c: dpgm.representative_documents(m, c.counts, period=1990), "no times"),
        (lambda m, c: dpgm.representative_documents(m, c, where={"party": "Whig"}), "Centre, Left"),
        (lambda m, c: dpgm.representative_documents(m, c, where={"partei": "Left"}), "party"),
        (lambda m, c: dpgm.representative_documents(m, c, where="party == 'Left'"), "must be like"),
        (lambda m, c: dpgm.similar_documents(m, c, "d7x"), "No document has the id 'd7x'. One id is 'd7'"),
        (lambda m, c: dpgm.similar_documents(m, c[[0, 0, 1]], "d0"), "Several documents"),
        (lambda m, c: dpgm.similar_documents(m, c, text="zebra"), "no word"),
        (lambda m, c: dpgm.similar_documents(m, c), "either"),
        (lambda m, c: dpgm.tidy_words(m, by_period=True), "dynamic"),
        (lambda m, c: dpgm.document_fit(dpgm.VAE(), c), "topic model"),
    ],
)
def test_a_mistake_is_explained(fit, corpus, mistake, message):
    with pytest.raises(dpgm.InputError, match=message):
        mistake(fit("ETM"), corpus)


def test_a_document_that_is_mostly_a_hidden_topic_is_a_poor_example(fit, corpus, topic_of):
    model = fit("LDA")
    farm, law = topic_of(model, "farm"), topic_of(model, "law")
    mostly_law = np.ceil(60 * model.components_[farm] - 0.2) + np.round(300 * model.components_[law])
    more = dpgm.Corpus(vstack([corpus.counts, csr_array(mostly_law[None].clip(0))]), corpus.vocabulary)
    found = dpgm.representative_documents(model.hide_topics(law), more, farm, 5)
    assert model.transform(more)[-1, model.topic_index(farm)] > 0.9
    assert more.ids[-1] not in found["id"].tolist()
