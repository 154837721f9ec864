from copy import copy
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

import dpgm
from dpgm import InputError
from dpgm.em.scores.unmixing import unmixing


def with_columns(corpus, **columns):
    return dpgm.Corpus(corpus.counts, corpus.vocabulary, metadata=corpus.metadata.assign(**columns))


def difference(model, corpus, formula="party", **options):
    return dpgm.effects(model, corpus, formula, **options).contrast("party", "D", "R")


def test_documents_of_one_author_are_one_witness_by_default(model, planted):
    found = dpgm.effects(model, planted.corpus, "party")
    assert (found.summary.facts["authors"], found.summary.facts["clusters"]) == ("author", 30)
    pd.testing.assert_frame_equal(
        difference(model, planted.corpus), difference(model, planted.corpus, cluster="author")
    )
    for off in (False, "none"):
        assert dpgm.effects(model, planted.corpus, "party", cluster=off).summary.facts["clusters"] == 1200


@pytest.mark.parametrize(
    ("name", "formula", "expected"),
    [("Redner", "party", "Redner"), ("Redner", "year", None), ("user_id", "year", "user_id"), ("user", "user", None)],
)
def test_authors_are_known_by_their_heading_or_by_deciding_a_variable(model, planted, name, formula, expected):
    table = planted.table.rename(columns={"author": name}).assign(alias=planted.table["year"] - 1900, tags=[[1]] * 1200)
    table.loc[:9, name] = table.loc[:9, name] if formula == name else ""
    table["conference"] = [*"abcdefghijkl", *[""] * 1188]
    facts = dpgm.effects(model, dpgm.Corpus(planted.corpus.counts, metadata=table), formula).summary.facts
    assert (facts.get("authors"), facts["clusters"]) == (expected, 40 if expected else 1200)


def test_a_sample_keeps_a_small_group_whole_and_its_weight_small(model, planted, monkeypatch):
    is_rare = np.argsort(np.argsort(-planted.shares[:, 1])) < 60
    corpus = with_columns(planted.corpus, kind=np.where(is_rare, "rare", "usual"))
    whole = dpgm.effects(model, corpus, "kind")
    monkeypatch.setattr("dpgm.em.sampling.MOST_CELLS", corpus.counts.nnz // 5)
    part = dpgm.effects(model, corpus, "kind")
    assert part.summary.facts["groups"]["kind"] == {"rare": 60, "usual": pytest.approx(228, abs=40)}
    np.testing.assert_allclose(part.shares()["estimate"], whole.shares()["estimate"], atol=0.05)


def test_scores_undo_any_mixture():
    random = np.random.default_rng(0)
    topics, shares = random.dirichlet(np.full(200, 0.3), 6), random.dirichlet(np.ones(6), 5)
    assert np.allclose(shares @ topics @ unmixing(topics, shares[0]).T, shares, atol=1e-4)


@pytest.mark.parametrize("kind", [dpgm.ETM, dpgm.LDA])
@pytest.mark.parametrize(("length", "mixing"), [(4, 0.1), (40, 1.5)])
def test_an_effect_has_its_true_size_in_short_and_in_evenly_mixed_documents(tools, kind, length, mixing):
    data = tools.plant(3000 if length < 10 else 1000, length, mixing, overlap=0.05)
    fitted = kind(4, random_state=0, n_jobs=1).fit(data.corpus)
    order = tools.order_of(fitted)
    found = difference(fitted, data.corpus).iloc[order]
    assert (np.abs(found["estimate"] - data.difference) < 1.2 * found["error"]).all()
    if kind is dpgm.ETM:
        naive = (
            -pd.DataFrame(fitted.transform(data.corpus)[:, order]).groupby(data.table["party"]).mean().diff().iloc[1]
        )
        assert (
            np.abs(naive - data.difference).max() > 1.5 * np.abs(found["estimate"].to_numpy() - data.difference).max()
        )


def test_topics_that_share_every_word_are_not_parted_too_far(tools):
    data = tools.plant(1000, 30, 0.1, overlap=0.3)
    fitted = dpgm.LDA(4, random_state=0, n_jobs=1).fit(data.corpus)
    found = difference(fitted, data.corpus)["estimate"].iloc[tools.order_of(fitted)]
    assert found @ data.difference / (data.difference @ data.difference) == pytest.approx(1, abs=0.06)


def test_the_frames_are_tidy_and_agree(model, planted, tools):
    found = dpgm.effects(model, planted.corpus, "party + bs(year, 5)")
    contrast, shares, curve = found.contrast("party", "D", "R"), found.shares("party"), found.shares("year")
    assert list(contrast) == ["topic", "name", "estimate", "low", "high", "error", "p", "p_corrected"]
    assert contrast["name"].tolist() == model.topic_names_
    assert (contrast["p_corrected"] < 0.05).iloc[tools.order_of(model)].tolist() == [True, False, False, True]
    wide = shares.pivot(index="topic", columns="party", values="estimate")
    assert np.allclose(wide["D"] - wide["R"], contrast["estimate"], atol=1e-6)
    assert curve["year"].unique().tolist() == list(range(1990, 2010))
    assert np.allclose(curve.groupby("year")["estimate"].sum(), 1)
    assert np.allclose(found.contrasts("party")["estimate"], -contrast["estimate"])
    assert contrast.equals(difference(model, planted.corpus, "party + bs(year, 5)", n_jobs=2))


def test_a_confounder_is_held_equal_and_an_interaction_is_found(model, planted, tools):
    random, first = np.random.default_rng(0), tools.order_of(model)[0]
    is_d = (planted.table["party"] == "D").to_numpy()
    # A region follows the party. The label "half" is the party in the early years, and chance in the late ones.
    is_early = planted.table["year"] < 2000
    corpus = with_columns(
        planted.corpus,
        region=is_d ^ (random.random(1200) < 0.15),
        half=np.where(is_early, is_d, random.random(1200) < 0.5),
        era=np.where(is_early, "early", "late"),
    )
    alone, beside = (
        dpgm.effects(model, corpus, f).contrast("region", True, False) for f in ("region", "region + party")
    )
    assert alone["p"][first] < 1e-6 < 0.01 < beside["p"][first]
    found = dpgm.effects(model, corpus, "half * era")
    each = found.contrast("half", True, False, by="era").set_index(["topic", "era"])["estimate"][first]
    change = found.contrast("half", True, False, at={"era": "early"}, minus={"era": "late"}).iloc[first]
    assert change["estimate"] == pytest.approx(each["early"] - each["late"])
    assert 0 < change["low"] < 0.2 < change["high"]


def test_dates_are_asked_about_as_dates(model, planted):
    corpus = with_columns(planted.corpus, **{"Tag der Rede": [f"01.01.{year}" for year in planted.table["year"]]})
    by_date, by_year = dpgm.effects(model, corpus, "Tag der Rede"), dpgm.effects(model, corpus, "year")
    expected = by_year.contrast("year", 2005, 1995)["estimate"]
    assert np.allclose(by_date.contrast("Tag der Rede", "2005-01-01", 1995)["estimate"], expected, atol=1e-4)
    assert by_date.shares("tag_der_rede")["Tag der Rede"].min() == pd.Timestamp("1990-01-01")


def test_copies_and_passages_add_no_evidence(model, planted):
    rows, plain = np.repeat(np.arange(1200), 3), difference(model, planted.corpus, cluster=False)
    copies = with_columns(planted.corpus[rows], source=rows)
    passages = dpgm.Corpus(copies.counts, copies.vocabulary, metadata=copies.metadata, parents=rows)
    for found in (difference(model, copies, cluster="source"), difference(model, passages, cluster=False)):
        assert np.allclose(found["estimate"], plain["estimate"], atol=0.003)
        assert np.allclose(found["error"], plain["error"], rtol=0.03)
    assert (difference(model, copies, cluster=False)["error"] < 0.65 * plain["error"]).all()


def test_weights_undo_an_uneven_sample(model, planted, tools):
    is_heavy = planted.shares[:, 0] > 0.5
    rows = np.repeat(np.arange(1200), 1 + 2 * is_heavy)
    weights = np.where(is_heavy[rows], 10, 30)
    found = dpgm.effects(model, planted.corpus[rows], "party", weights=weights).shares()
    assert np.allclose(found["estimate"].iloc[tools.order_of(model)], planted.shares.mean(axis=0), atol=0.015)
    with pytest.raises(InputError, match="none below 0"):
        dpgm.effects(model, planted.corpus[rows], "party", weights=-weights)


def test_a_missing_value_is_named_or_left_out_on_request(model, planted):
    corpus = with_columns(planted.corpus, party=planted.table["party"].mask(planted.table.index.isin([4, 9])))
    with pytest.raises(InputError, match=r"(?s)party has no usable value in rows 5, 10.*--drop-missing"):
        dpgm.effects(model, corpus, "year + party")
    with pytest.raises(InputError, match="party has no usable value in rows 5, 10"):
        dpgm.effects(model, corpus, "year", cluster="party")
    facts = dpgm.effects(model, corpus, "party", drop_missing=True).summary.facts
    assert (facts["documents"], facts["left_out"]) == (1198, 2)


def test_what_cannot_be_answered_is_explained(model, planted):
    found = dpgm.effects(model, planted.corpus, "party + author + bs(year)")
    for question, message in [
        (("party", "D", "R"), "cannot tell party apart"),
        (("party", "D", "X"), "no group 'X'. Its groups are: D, R"),
        (("party", "D", "d"), "two different values"),
        (("year", 1990, 2100), "runs from 1990 to 2009"),
        (("region", 1, 2), "no variable 'region'"),
    ]:
        with pytest.raises(InputError, match=message):
            found.contrast(*question)
    with pytest.raises(InputError, match="need a Corpus"):
        dpgm.effects(model, planted.corpus.counts, "party")


def test_edits_are_respected(model, planted):
    plain, shares = difference(model, planted.corpus), dpgm.effects(model, planted.corpus, "party").shares("party")
    merged = difference(copy(model).merge_topics([0, 2]).rename_topic(1, "Trade"), planted.corpus)
    assert merged["topic"].tolist() == [0, 1, 3]
    assert merged["name"][1] == "Trade"
    assert np.allclose(merged["estimate"], plain["estimate"].groupby([0, 1, 0, 3]).sum(), atol=0.002)

    left = shares[shares["topic"] != 1]
    hidden = dpgm.effects(copy(model).hide_topics([1]), planted.corpus, "party").shares("party")
    assert np.allclose(
        hidden["estimate"], left["estimate"] / left.groupby("party")["estimate"].transform("sum"), atol=1e-4
    )

    split = difference(copy(model).merge_topics([0, 3]).split_topic(0, planted.corpus), planted.corpus)
    assert np.allclose(np.sort(split["estimate"]), np.sort(plain["estimate"]), atol=0.02)


def test_a_prior_that_follows_the_labels_or_the_time_is_no_evidence(model, planted, tools):
    expected = difference(model, planted.corpus).iloc[tools.order_of(model)]
    informed = dpgm.ETM(4, random_state=0, n_jobs=1, prevalence="party").fit(planted.corpus)
    dynamic = dpgm.DynamicETM(4, random_state=0, n_jobs=1).fit(planted.corpus, times=planted.table["year"])
    for fitted in (informed, dynamic):
        found = difference(fitted, planted.corpus, "party + year").iloc[tools.order_of(fitted)]
        assert np.allclose(found[["estimate", "error"]], expected[["estimate", "error"]], atol=0.005)

    # With the labels shuffled after the fit, the prior still pulls, but the words say nothing.
    shuffled = with_columns(planted.corpus, party=np.random.default_rng(0).permutation(planted.table["party"]))
    assert difference(informed, shuffled)["p_corrected"].min() > 0.05
    dated = dpgm.Corpus(shuffled.counts, shuffled.vocabulary, metadata=shuffled.metadata, times=planted.table["year"])
    assert difference(dynamic, shuffled, "party + year").equals(difference(dynamic, dated, "party + year"))


def test_a_groups_own_word_is_found_but_not_one_authors(planted, tools):
    counts, table = planted.corpus.counts.toarray(), planted.table
    for rows, word, others in [(table["party"] == "R", 25, [26, 27]), (table["author"] == "D0", 50, range(51, 75))]:
        counts[rows, word] += counts[np.ix_(rows, others)].sum(axis=1)
        counts[np.ix_(rows, others)] = 0
    corpus = dpgm.Corpus(counts, planted.corpus.vocabulary, metadata=table)
    fitted = dpgm.LDA(4, random_state=0, n_jobs=1).fit(corpus)
    words = dpgm.effects(fitted, corpus, "party", cluster="author").words("party")
    clear = words[words["p_corrected"] < 0.05]
    assert set(clear["topic"]) == {tools.order_of(fitted)[1]}
    found = set(zip(clear["party"], map(corpus.vocabulary.index, clear["word"]), strict=True))
    assert found == {("R", 25), ("D", 26), ("D", 27)}


@pytest.mark.parametrize("n_documents", [2, 3, 9])
@pytest.mark.parametrize("n_topics", [1, 2])
def test_tiny_corpora_give_wide_intervals(planted, n_documents, n_topics):
    corpus = with_columns(planted.corpus[:n_documents], party=np.resize(["D", "R"], n_documents))
    found = dpgm.effects(dpgm.ETM(n_topics, random_state=0, n_jobs=1).fit(corpus), corpus, "party")
    assert (found.contrast("party", "D", "R")["p"] > 0.05).all()
    assert np.isfinite(found.tables()["effects-shares"][["estimate", "low", "high"]]).all(axis=None)


@pytest.mark.parametrize("name", ["etm-amortized", "lda-cavi", "prodlda", "dynamic-etm-amortized", "dynamic-lda"])
def test_every_kind_of_topic_model_finds_who_writes_in_which_topic(name):
    fitted = dpgm.load(Path(__file__).parents[1] / "formats" / "1" / "models" / f"{name}.dpgm")
    topics, groups = fitted.mean_components_, np.arange(200) % 2
    counts = np.random.default_rng(0).multinomial(50, topics[groups] / topics[groups].sum(axis=1, keepdims=True))
    corpus = dpgm.Corpus(counts, fitted.vocabulary_, metadata={"party": np.array(["D", "R"])[groups]})
    found = dpgm.effects(fitted, corpus, "party").tables()["effects"]
    assert found["high"][0] < 0 < found["low"][1]
