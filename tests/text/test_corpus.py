"""Rows, statuses, the account, and counting for a fitted model."""

from types import SimpleNamespace

import numpy as np
import pandas as pd
import pytest
from scipy.sparse import csr_array

from dpgm.data.corpus import Corpus
from dpgm.data.reader import read_corpus
from dpgm.errors import InputError


def fitted(corpus):
    return SimpleNamespace(vocabulary_=np.array(corpus.vocabulary), tokenizer_=corpus.tokenizer)


def test_every_record_keeps_its_row_with_a_status():
    texts = ["the red fox", "the red fox", " \n", None, "and of the", "12 https://example.org", "zebra", "fox \ud800"]
    corpus = Corpus.from_texts(texts, min_df=2, times=[1, np.nan, np.nan, 4, 5, 6, 7, 8])
    reasons = ["empty", "empty", "only stop words", "no words", "only rare or common words"]
    assert corpus.status.tolist() == ["ok", "undated", *reasons, "ok"]
    assert corpus.counts.toarray().tolist() == [[1, 1], [1, 1], *[[0, 0]] * 5, [1, 0]]
    facts = dict(corpus.account.lines())
    assert facts["Left empty"] == "5 (2 empty, 1 only stop words, 1 no words, 1 only rare or common words)"
    assert (facts["Records"], facts["Exact duplicates"], facts["Undated"]) == ("8", "1", "1")
    assert "Most of the records (5 of 8)" in corpus.account.warnings[0]


@pytest.mark.parametrize(
    ("texts", "options", "message"),
    [
        ([], {}, "no documents"),
        (["", None], {}, "No words are left.*2 empty.*--text"),
        (["1 2 3"], {}, "No words are left.*1 no words"),
        (["the and of"], {}, "only stop words.*--keep-stop-words"),
        (["fox", "hen"], {"min_df": 2}, "Lower --min-df"),
        ("posts.csv", {}, "read_corpus"),
        (["fox", 3], {}, "Text 1 is of type int"),
        (["fox"], {"metadata": {"year": [1, 2]}}, "1 documents, but `metadata` has 2"),
    ],
)
def test_texts_that_cannot_be_counted(texts, options, message):
    with pytest.raises(InputError, match=message):
        Corpus.from_texts(texts, **options)


@pytest.mark.parametrize(
    ("texts", "options", "cause"),
    [
        (["the fox ran far away quickly", "the fox hid"], {"min_df": 2}, "frequency limits"),
        (["the fox " + "1234.5 " * 40], {}, "numbers, links"),
    ],
)
def test_a_warning_when_most_of_the_text_is_thrown_away(texts, options, cause):
    (warning,) = Corpus.from_texts(texts, **options).account.warnings
    assert warning.startswith("Most of the text was thrown away")
    assert cause in warning


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ({"counts": [[1, 0], [0, -2]]}, "negative value: -2 in row 1, column 1"),
        ({"counts": [[np.nan, 1]]}, "non-finite"),
        ({"counts": [[np.inf, 1]]}, "non-finite"),
        ({"counts": [1, 2]}, "a row for each document"),
        ({"counts": ["some text"]}, "from_texts"),
        ({"counts": [[1, 2]], "vocabulary": ["fox"]}, "1 words, but the counts have 2 columns"),
        ({"counts": [[1, 2]], "vocabulary": ["fox", "fox"]}, "'fox' twice"),
        ({"counts": [[1, 2]], "texts": ["a", "b"]}, "`texts` has 2"),
    ],
)
def test_counts_are_checked(arguments, message):
    with pytest.raises(InputError, match=message):
        Corpus(**arguments)


def test_counts_are_tidied_without_touching_the_callers():
    given = csr_array((np.array([0.5, 1, 2, 0]), np.array([1, 0, 1, 0]), np.array([0, 3, 4])), shape=(2, 2))
    corpus = Corpus(given, {"hen": 1, "fox": 0})
    assert (corpus.counts.indices.tolist(), corpus.counts.data.tolist()) == ([0, 1], [1, 2.5])
    assert (corpus.vocabulary, corpus.status.tolist()) == (["fox", "hen"], ["ok", "empty"])
    assert (given.indices.tolist(), given.data.tolist()) == ([1, 0, 1, 0], [0.5, 1, 2, 0])


@pytest.mark.parametrize("rows", [slice(1, None), [1, 2], np.array([False, True, True])])
def test_everything_stays_with_its_row(rows):
    metadata = pd.DataFrame({"party": ["a", "b", "c"]}, index=[7, 5, 6])
    part = Corpus.from_texts(["fox", "hen", ""], metadata=metadata, ids=["01", "02", "03"], times=[1, 2, 3])[rows]
    assert part.counts.toarray().tolist() == [[0, 1], [0, 0]]
    assert (part.texts, part.ids, part.times.tolist()) == (["hen", ""], ["02", "03"], [2, 3])
    assert part.metadata["party"].to_dict() == {0: "b", 1: "c"}
    assert (part.status.tolist(), part.account.facts["Records"]) == (["ok", "empty"], "2")


def test_new_texts_are_counted_by_the_models_words():
    model = fitted(Corpus.from_texts(["the fox and the hen"]))
    corpus = Corpus.from_texts(["The hen, the hen and an owl", "zebra"], like=model)
    assert corpus.counts.toarray().tolist() == [[0, 2], [0, 0]]
    assert corpus.status.tolist() == ["ok", "only unknown words"]
    assert corpus.account.facts["Unknown words"] == "50%"
    assert "does not know 100%" in Corpus.from_texts(["zebra"], like=model).account.warnings[0]
    with pytest.raises(InputError, match="its own settings"):
        Corpus.from_texts(["hen"], like=model, phrases=True)
    with pytest.raises(InputError, match="without a vocabulary"):
        Corpus.from_texts(["hen"], like=fitted(Corpus([[1, 2]])))


def test_alignment():
    first = Corpus.from_texts(["the fox and the hen"])
    assert first.aligned(np.array(first.vocabulary), first.tokenizer) is first

    recounted = Corpus.from_texts(["hen owl", "owl"], min_df=2).aligned(first.vocabulary, first.tokenizer)
    assert recounted.counts.toarray().tolist() == [[0, 1], [0, 0]]

    matched = Corpus([[1, 2, 3], [0, 4, 0]], ["hen", "owl", "fox"]).aligned(first.vocabulary, first.tokenizer)
    assert matched.counts.toarray().tolist() == [[3, 1], [0, 0]]
    assert (matched.status[1], matched.account.facts["Unknown words"]) == ("only unknown words", "60%")

    assert Corpus([[1, 2]]).aligned(first.vocabulary, first.tokenizer).vocabulary == ["fox", "hen"]
    with pytest.raises(InputError, match="3 columns, but the model has 2 words"):
        Corpus([[1, 2, 3]]).aligned(first.vocabulary, first.tokenizer)


def test_a_file_is_read_with_both_kinds_of_option(tmp_path):
    path = tmp_path / "posts.csv"
    path.write_text("id,body,year,party\n007,The fox and the hen,1990,a\n008,The owl,,b\n009,,1991,c\n")
    corpus = read_corpus(path, text="body", time="year", stop_words="hen")
    assert (corpus.ids, corpus.vocabulary) == (["007", "008", "009"], ["fox", "owl"])
    assert corpus.status.tolist() == ["ok", "undated", "empty"]
    assert corpus.metadata["party"].tolist() == ["a", "b", "c"]
    assert "Text column: body\nId column: id\nTime column: year\nLanguages: English" in str(corpus.account)


def test_a_folder_of_chinese_files_and_one_that_cannot_be_read(tmp_path):
    (tmp_path / "a.txt").write_text("我們在研究臺灣的經濟", encoding="utf-8")
    (tmp_path / "b.txt").write_text("政府的政策是發展", encoding="utf-16")
    (tmp_path / "c.docx").write_bytes(b"PK\x03\x04 cut short")
    corpus = read_corpus(tmp_path)
    assert set(corpus.vocabulary) == {"研究", "臺灣", "經濟", "政府", "政策", "發展"}
    assert corpus.status.tolist() == ["ok", "ok", "unreadable"]
    assert any("c.docx" in warning for warning in corpus.account.warnings)
