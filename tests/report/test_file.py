"""What the file holds and what it must not, without a browser."""

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy.sparse import random_array

import dpgm
from dpgm.data.text.tokenizer import Tokenizer
from dpgm.errors import InputError
from dpgm.models.topics.posteriors import LeaveOneOut
from dpgm.report import write_report
from dpgm.report.excerpts import excerpt
from dpgm.report.provenance import public_ids


def html(model, corpus, folder, **options):
    return write_report(model, corpus, folder / "report.html", **options).read_text("utf-8")


def test_the_same_inputs_give_the_same_page(fitted, tmp_path):
    model, corpus = fitted
    page = html(model, corpus, tmp_path)
    assert html(model, corpus, tmp_path, proportions=model.transform(corpus)) == page
    assert html(dpgm.ETM(n_components=3, random_state=0, n_jobs=1).fit(corpus), corpus, tmp_path) == page


def test_other_columns_are_never_written(fitted, tmp_path):
    page = html(*fitted, tmp_path)
    assert "letter-0" in page
    assert "confidential" not in page and "salary" not in page


def test_without_excerpts_no_text_or_id_is_written_even_by_a_warning(plant, tmp_path):
    rows = [f"case-{row // 2},{text} 555-0199" for row, text in enumerate(plant())]
    (tmp_path / "cases.csv").write_text("\n".join(["id,text", *rows]), "utf-8")
    corpus = dpgm.read_corpus(tmp_path / "cases.csv", max_df=1.0)
    model = dpgm.LDA(n_components=3, random_state=0).fit(corpus)
    page = html(model, corpus, tmp_path)
    assert "555-0199" in page and "more than one record: &#39;case-0" in page
    page = html(model, corpus, tmp_path, excerpts=False)
    assert "555-0199" not in page and "case-" not in page
    assert "1 warning that this page leaves out" in page


def test_the_authors_folders_stay_out_of_ids_and_warnings(plant, tmp_path):
    folder = tmp_path / "Private, secret papers"
    folder.mkdir()
    for row, text in enumerate(plant(n_documents=30)):
        (folder / f"note{row}.txt").write_text(text, "utf-8")
    (folder / "photo.jpg").write_bytes(b"\xff\xd8")
    for inputs in ([folder], [*folder.glob("*.txt")]):
        corpus = dpgm.read_corpus(*inputs, max_df=1.0)
        page = html(dpgm.LDA(n_components=3, random_state=0).fit(corpus), corpus, tmp_path)
        assert '"id":"note' in page
        assert ("photo.jpg" in page) == (inputs == [folder])
        assert tmp_path.name not in page


@pytest.mark.parametrize(
    ("ids", "expected"),
    [
        (["/home/me/My papers/1901/a.txt", "/home/me/My papers/1902/a.txt"], ["1901/a.txt", "1902/a.txt"]),
        (["/home/me/a.txt", "/mnt/disk/b.txt", "007"], ["a.txt", "b.txt", "007"]),
        ([r"C:\Users\me\a.txt", "D:/data/b.txt", r"\\server\share\c.txt"], ["a.txt", "b.txt", "c.txt"]),
        (
            ["A/RES/70/1", "https://example.org/a/b", "12/31/1999"],
            ["A/RES/70/1", "https://example.org/a/b", "12/31/1999"],
        ),
    ],
)
def test_only_absolute_paths_are_shortened(ids, expected):
    assert public_ids(ids) == expected


def test_a_passage_that_many_documents_quote_is_shown_once(fitted, plant, tmp_path):
    quotation = " ".join(plant()[0:12:4])
    replies = [f"{quotation} {'And so it is. ' * 99}{'tide crew deck mast ship sail storm cargo ' * n}" for n in (1, 2)]
    corpus = dpgm.Corpus.from_texts([*replies, *plant()[2::4]], ids=["first", "second", *range(30)], like=fitted[0])
    page = html(fitted[0], corpus, tmp_path)
    assert ('"id":"first"' in page) + ('"id":"second"' in page) == 1


def test_new_documents_are_counted_as_the_model_counts_them(fitted, plant, tmp_path):
    texts = plant({"sea": "ship sail harbour anchor captain voyage cargo mast submarine"}, 20)
    page = html(fitted[0], dpgm.Corpus.from_texts(texts, max_df=1.0), tmp_path)
    assert "20 documents" in page and "Unknown words" in page


def test_mistakes_get_a_plain_message_and_leave_the_earlier_page(fitted, tmp_path):
    page = html(*fitted, tmp_path)
    with pytest.raises(InputError, match="proportions have shape"):
        html(*fitted, tmp_path, proportions=np.ones((5, 3)))
    with pytest.raises(InputError, match="Cannot write"):
        html(*fitted, tmp_path / "report.html")
    assert [path.read_text("utf-8") for path in tmp_path.iterdir()] == [page]


def test_long_texts_ids_and_words_stay_under_ten_megabytes(tmp_path):
    rng = np.random.default_rng(0)
    n_documents, n_topics, n_words = 2000, 200, 20_000
    # "<" takes six bytes in the page. Random arrays stand in for a model, since a fit of this size takes a while.
    vocabulary = [f"{'<' * 60}{word}" for word in range(n_words)]
    counts = random_array((n_documents, n_words), density=0.02, rng=rng)
    corpus = dpgm.Corpus(counts, vocabulary, ["<" * 600] * n_documents, ids=["<" * 5000] * n_documents)
    model = dpgm.LDA(n_topics)
    model._keep_topics(corpus, rng.dirichlet(np.ones(n_words), n_topics), np.ones(n_topics), n_topics)
    model._record([], False)
    model._posterior, model.topic_names_ = LeaveOneOut(np.ones(n_topics)), ["<" * 500] * n_topics
    path = write_report(model, corpus, tmp_path / "big.html", proportions=rng.dirichlet(np.ones(n_topics), n_documents))
    assert 5e6 < path.stat().st_size < 1e7


@pytest.mark.parametrize("n_fillers", [11, 1500])
def test_the_excerpt_is_where_the_topic_is_densest(n_fillers):
    filler = "Nothing much happened on that day at all. " * n_fillers
    text = f"A ship, a ship, a ship. {filler}The Captain set sail,\nand the SHIP left harbour. {filler}"
    pieces = excerpt(text, ["ship", "sail", "captain", "harbour"], Tokenizer())
    assert pieces[1::2] == ["Captain", "sail", "SHIP", "harbour"]
    assert "".join(pieces).startswith("… The Captain set sail, and the SHIP left harbour. Nothing")


@settings(max_examples=100, deadline=None, derandomize=True)
@given(st.lists(st.sampled_from(["ship", "Sail", " ", "\n", ". ", "x" * 300, "水" * 50, "rain " * 90]), max_size=60))
def test_an_excerpt_is_a_short_unaltered_stretch_of_its_text(parts):
    text = "".join(parts)
    pieces = excerpt(text, ["ship", "sail"], Tokenizer())
    assert "".join(pieces).strip("…").strip() in " ".join(text.split())
    assert len("".join(pieces)) < 900
    assert {piece.lower() for piece in pieces[1::2]} <= {"ship", "sail"}


@pytest.mark.parametrize(
    ("model", "says", "lacks"),
    [
        (dpgm.LDA(3, inference="cavi"), "The bound on the log-likelihood", "spare topics"),
        (dpgm.ETM(3), "spare topics", "batch_size"),
        (dpgm.ETM(3, inference="amortized", hidden_sizes=(8, 4), max_epochs=2), "<dd>8, 4</dd>", "settled"),
        (dpgm.NVDM(3, hidden_sizes=(8,), max_epochs=2), "this model has factors", "doc_topic_prior"),
        (dpgm.ProdLDA(3, hidden_sizes=(8,), max_epochs=2), "has no word embeddings", "embedding_size"),
    ],
)
def test_each_kind_of_fit_is_described_in_its_own_terms(fitted, tmp_path, model, says, lacks):
    page = html(model.fit(fitted[1]), fitted[1], tmp_path)
    assert says in page and lacks not in page


def test_a_file_of_vectors_is_named_with_its_coverage_but_without_its_folder(fitted, tmp_path, monkeypatch):
    corpus, rng = fitted[1], np.random.default_rng(0)
    (tmp_path / "secret").mkdir()
    lines = [" ".join([word, *map(str, rng.normal(size=4))]) for word in corpus.vocabulary[:27]]
    (tmp_path / "secret" / "vectors.txt").write_text("\n".join(lines), "utf-8")
    monkeypatch.chdir(tmp_path)
    page = html(dpgm.ETM(3, embeddings="secret/vectors.txt").fit(corpus), corpus, tmp_path)
    assert "<dd>vectors.txt</dd>" in page and "27 of" in page and "secret" not in page
