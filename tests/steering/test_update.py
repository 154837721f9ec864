import json
import shutil
from copy import deepcopy
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from scipy.sparse import csr_array

import dpgm
from dpgm.cli import main
from dpgm.data.growing import grow
from dpgm.data.periods import Periods
from dpgm.errors import InputError

RELEASED = Path(__file__).parents[1] / "formats" / "1"


@pytest.fixture(scope="module")
def arrivals(letters):
    """Thirty more letters. Those about the sea have a new word."""
    return [text[:-1] + (" and the steamer" * 3 if row % 3 == 0 else " too") for row, text in enumerate(letters[:30])]


@pytest.mark.parametrize("kind", [dpgm.ETM, dpgm.LDA, dpgm.DynamicETM])
def test_an_update_predicts_as_well_as_a_refit(planted, as_corpus, kind):
    data = planted(n_documents=1200, length=40)
    corpus = as_corpus(data.counts, times=np.arange(1200) // 300)
    model = kind(6).fit(corpus[:150])
    names, tops, stale = model.topic_names_, model.top_words(1), model.perplexity(corpus[900:])
    done = model.update(corpus[100:900], corpus[:150])
    assert (done.n_added, done.n_repeated, done.corpus.ids) == (750, 50, corpus.ids[:900])
    assert (model.topic_names_, model.top_words(1)) == (names, tops)
    refit = kind(6).fit(corpus[:900]).perplexity(corpus[900:])
    assert model.perplexity(corpus[900:]) < 1.01 * refit < stale


@pytest.mark.parametrize("kind", [dpgm.ETM, dpgm.LDA])
def test_a_new_word_joins_its_topic(letters, arrivals, kind, tmp_path):
    model = kind(3, seed_words={"sea": ["ship", "sail"]}).fit(letters)
    vocabulary, options = model.vocabulary_.tolist(), model.get_params()
    done = model.update(arrivals, letters)
    assert model.vocabulary_.tolist() == [*vocabulary, "steamer"] == done.corpus.vocabulary
    assert model.transform(["steamer steamer"])[0, 0] > 0.8
    assert (model.get_params(), model.seed_account_["took_hold"].tolist()) == (options, ["yes"])
    assert (dpgm.Corpus.from_texts(letters + arrivals, like=model).counts != done.corpus.counts).nnz == 0
    model.save(tmp_path / "model.dpgm")
    assert dpgm.load(tmp_path / "model.dpgm").updates_ == model.updates_
    assert model.updates_ == [{"documents": 30, "words": 1, "periods": 0, "changed": [], "new_subject": []}]


@pytest.mark.parametrize("kind", [dpgm.ETM, dpgm.LDA])
def test_a_subject_without_a_topic_is_reported(planted, as_corpus, kind):
    data = planted(concentration=0.03)
    earlier, new = (
        as_corpus(data.counts[rows]) for rows in (data.proportions[:, 5] < 0.01, data.proportions[:, 5] > 0.8)
    )
    done = kind(5).fit(earlier).update(new, earlier)
    assert {word[:2] for word in done.new_subject} == {"t5"}


def test_the_fits_frequency_limits_still_hold(letters):
    texts = [text + " said" + " mast" * (row < 3) + " rope" * (row < 4) for row, text in enumerate(letters)]
    earlier = dpgm.Corpus.from_texts(texts, min_df=5, max_df=0.9)
    done = dpgm.ETM(3).fit(earlier).update(["ship said mast rope", "barn said"], earlier)
    assert done.new_words == ["rope"]
    assert done.corpus.counts[:, [-1]].sum() == 5


def test_new_words_come_under_their_lemmas(letters):
    pytest.importorskip("simplemma")
    earlier = dpgm.Corpus.from_texts(letters, lemmas=True)
    new = [f"The ships and the {word} of the storm" for word in ("engine", "engines", "engines")]
    assert dpgm.ETM(3).fit(earlier).update(new, earlier).new_words == ["engine"]


def test_counts_bring_their_own_columns(planted, as_corpus):
    counts = planted().counts
    model = dpgm.ETM(6).fit(as_corpus(counts[:800, :-2]))
    new = as_corpus(counts[800:])
    done = model.update(new.aligned(new.vocabulary[::-1], None), as_corpus(counts[:800, :-2]))
    assert sorted(done.new_words) == ["t5w38", "t5w39"]
    assert (done.corpus.counts[800:, :-2] != counts[800:, :-2]).nnz == 0
    bare = dpgm.ETM(6).fit(counts[:800])
    assert bare.update(counts[700:], counts[:800]).n_added == 100
    with pytest.raises(InputError, match="columns"):
        bare.update(counts[:, :-1], counts)


def test_new_periods_get_their_own_shares_and_words(planted, as_corpus):
    random, topics = np.random.default_rng(0), planted(n_topics=4).topics
    years, changed = np.repeat(np.arange(2000, 2006), 200), topics.copy()
    changed[1, [40, 70]] = topics[1, [70, 40]]
    mixtures = random.dirichlet([0.2] * 4, 1000) @ topics, random.dirichlet([0.1, 0.6, 0.1, 0.1], 200) @ changed
    corpus = as_corpus(csr_array(random.multinomial(60, np.vstack(mixtures))), times=years)
    model = dpgm.DynamicETM(4).fit(corpus[:1000])
    topic = model.top_words(1).index(["t1w0"])
    assert model.update(corpus[1000:], corpus[:1000]).new_periods == ["2005"]
    assert model.period_counts_.tolist() == [200] * 6
    np.testing.assert_allclose(model.shares_[-2:, topic], [0.25, 0.67], atol=0.07)
    assert [model.top_words(1, period=year)[topic] for year in (2000, 2005)] == [["t1w0"], ["t1w30"]]


@pytest.mark.parametrize(
    ("times", "period", "later", "labels"),
    [
        ([1990, 1992], None, ["1995-06-01"], ["1990", "1992", "1995"]),
        ([1990, 1996], "5 years", [2007], ["1990–1994", "1995–1999", "2000–2004", "2005–2009"]),
        (["2020-01-05", "2020-02-05"], "month", ["2019-12-31", None], ["2019-12", "2020-01", "2020-02"]),
    ],
)
def test_periods_grow_in_their_own_unit(times, period, later, labels):
    periods = Periods.of(times, period)[0]
    every = np.append(periods.comparable(times), periods.comparable(later))
    assert periods.extended(every, has_gaps=period is None).labels == labels


@pytest.mark.parametrize("kind", [dpgm.ETM, dpgm.DynamicETM])
def test_edits_pools_and_prevalence_survive(planted, as_corpus, kind):
    rows = np.arange(900)
    table = pd.DataFrame({"author": rows // 3, "party": np.where(rows < 800, rows % 2, 2).astype(str)})
    corpus = as_corpus(planted().counts, metadata=table, times=rows // 200)
    model = kind(5, pool="author", prevalence="C(party)").fit(corpus[:800])
    model.split_topic(0, corpus[:800]).rename_topic(1, "Mine").merge_topics([2, 3]).hide_topics(4)
    before = deepcopy(model)
    model.update(corpus[800:], corpus[:800])
    assert (model.topic_names_, model.topic_numbers_.tolist()) == (before.topic_names_, [0, 1, 2, 5])
    assert np.abs(model.transform(corpus[:800]) - before.transform(corpus[:800])).mean() < 0.02
    assert not np.allclose(model.transform(corpus[800:]), model.without_prevalence().transform(corpus[800:]))
    assert model.undo_all_edits().topic_names_ == before.unedited().topic_names_


def test_a_failed_update_changes_nothing(letters, arrivals):
    earlier = dpgm.Corpus.from_texts(letters, metadata={"party": ["D", "R"] * 45})
    model = dpgm.ETM(3, prevalence="party").fit(earlier)
    state = dict(vars(model))
    for arguments, cause in [((arrivals, earlier), "party .* 91"), ((arrivals,), "earlier ones")]:
        with pytest.raises(InputError, match=cause):
            model.update(*arguments)
    assert vars(model).keys() == state.keys()
    assert all(value is state[name] for name, value in vars(model).items())


LONG = [f"The ship number {name} left the harbour with a cargo of wheat, barley and cattle" for name in "abcd"]


@pytest.mark.parametrize(
    ("earlier", "new", "n_added"),
    [
        ({"texts": LONG[:2]}, {"texts": [LONG[1].replace(" ", "\r\n"), LONG[2]]}, 1),
        ({"texts": LONG[:2]}, {"texts": [LONG[0], LONG[0]]}, 1),
        ({"texts": LONG[:2], "times": [1, 2]}, {"texts": LONG[:2], "times": [1, 3]}, 1),
        ({"texts": LONG[:2], "ids": "ab"}, {"texts": [*LONG[:2], LONG[2], LONG[2]], "ids": "acdd"}, 2),
        ({"texts": LONG[:3], "ids": "012"}, {"texts": LONG[2:], "ids": "01"}, 1),
        ({"texts": ["ship"], "metadata": {"who": ["a"]}}, {"texts": ["ship"] * 2, "metadata": {"Who": ["b", "a"]}}, 1),
        ({"texts": ["ship"], "metadata": {"who": ["a"]}}, {"texts": ["ship"], "metadata": {"who": ["b"]}}, 1),
        ({"texts": LONG[:1], "metadata": {"likes": [1]}}, {"texts": LONG[:1], "metadata": {"likes": [9]}}, 0),
    ],
)
def test_what_counts_as_given_twice(earlier, new, n_added):
    old, given = dpgm.Corpus.from_texts(**earlier), dpgm.Corpus.from_texts(**new)
    growth = grow(old, given)
    assert (growth.n_added, growth.n_repeated, len(growth.corpus)) == (
        n_added,
        len(given) - n_added,
        len(old) + n_added,
    )
    assert grow(growth.corpus, given).n_added == 0


@pytest.mark.parametrize(
    "name", ["dynamic-etm", "etm-guided", "dynamic-etm-amortized", "dynamic-lda", "etm-amortized", "lda-cavi", "nvdm"]
)
def test_a_released_model_is_updated_or_says_why_not(name, letters):
    path = RELEASED / "models" / f"{name}.json"
    model = dpgm.load(path.with_suffix(".dpgm"))
    if name in ("dynamic-etm", "etm-guided"):
        names, stored = model.topic_names_, json.loads(path.read_text("utf-8"))
        times = (
            {"times": [model.periods_[-1] + 1] * 90, "earlier_times": stored["options"]["times"]}
            if stored["options"]
            else {}
        )
        assert model.update(letters, stored["rows"], **times).n_added == 90
        assert model.topic_names_ == names
    else:
        with pytest.raises(InputError, match="Only a fit by EM"):
            model.update(letters, letters)


def contents(folder):
    return {path: path.read_bytes() for path in folder.rglob("*") if path.is_file()}


def test_the_command_updates_a_released_folder(tmp_path, letters):
    folder = shutil.copytree(RELEASED, tmp_path / "results", ignore=shutil.ignore_patterns("models", "*.json"))
    names, ids = dpgm.load(folder).topic_names_, dpgm.Corpus.load(folder / "corpus").records["id"].tolist()
    pd.DataFrame({"text": letters}).to_csv(tmp_path / "new.csv", index=False)
    assert main(["update", str(folder), str(tmp_path / "new.csv")]) == 0
    assert dpgm.load(folder).topic_names_ == names
    table = pd.read_csv(folder / "documents.csv", dtype={"id": str})
    assert (len(table), table["id"][: len(ids)].tolist(), table["id"].is_unique) == (len(ids) + 90, ids, True)


def test_the_commands_steer_and_update_a_folder(tmp_path, monkeypatch, capsys, letters, arrivals):
    monkeypatch.chdir(tmp_path)
    pd.DataFrame({"text": letters, "year": [1850, 1851] * 45}).to_csv("old.csv", index=False)
    pd.DataFrame({"text": arrivals, "year": 1852}).to_csv("new.csv", index=False)
    pd.DataFrame({"text": arrivals}).to_csv("undated.csv", index=False)
    Path("seeds.txt").write_text("<b>sea: ship, sail, kraken")
    seeds = ["--seed-words", "seeds.txt", "--seed-words", "odd: wheat, judge"]
    assert main(["fit", "old.csv", "--out", "out", "--time", "year", "--topics", "3", *seeds]) == 0
    said = capsys.readouterr().err
    assert "Not in the vocabulary: kraken" in said
    assert "Warning: The seed list 'odd' did not take hold" in said

    Path("seeds.txt").unlink()
    before = contents(Path("out"))
    assert (main(["update", "out", "undated.csv"]), main(["update", "out", "old.csv"])) == (2, 0)
    assert contents(Path("out")) == before
    capsys.readouterr()
    assert main(["update", "out", "new.csv", "old.csv", "--json"]) == 0
    found = json.loads(capsys.readouterr().out)
    assert [found[key] for key in ("added", "repeated", "new_words", "new_periods")] == [30, 90, ["steamer"], ["1852"]]
    assert (len(pd.read_csv("out/documents.csv")), pd.read_csv("out/timeline.csv")["period"].max()) == (120, 1852)
    page = Path("out/report.html").read_text("utf-8")
    assert all(part in page for part in ("Did not take hold", "kraken", "30 documents, with 1 new word"))
    assert "<b>sea" not in page
