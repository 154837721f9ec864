import json
import shutil

import numpy as np
import pandas as pd
import pytest
from scipy.sparse import csr_array, vstack
from sklearn.base import clone

import dpgm
from dpgm import InputError, store
from dpgm.embeddings import sources
from dpgm.embeddings.vectors import WordVectors
from dpgm.kernels.neighbours import largest
from dpgm.parallel import Workers

AMORTIZED = {"inference": "amortized", "hidden_sizes": (16,), "max_epochs": 5}


@pytest.fixture
def file(table, tmp_path):
    WordVectors(list(table), np.array(list(table.values()))).save(path := tmp_path / "private" / "words.txt.gz")
    return path


@pytest.fixture(params=["skipgram", "cbow", "file", "mapping", "frame", "array", "encoder"])
def source(request, table, corpus):
    if request.param in ("file", "encoder"):
        return request.getfixturevalue(request.param)
    array = np.array([table[word] for word in corpus.vocabulary])
    return {"mapping": table, "frame": pd.DataFrame(table).T, "array": array}.get(request.param, request.param)


@pytest.mark.parametrize("options", [{}, AMORTIZED], ids=["em", "amortized"])
def test_every_source_serves_both_fits_and_is_not_needed_afterwards(source, options, letters, theme_of, tmp_path):
    model = clone(dpgm.ETM(3, embeddings=source, embedding_size=12, **options)).fit(letters)
    assert sorted(len({theme_of[word] for word in words}) for words in model.top_words(5)) == [1, 1, 1]
    assert model.embedding_account_

    model.save(tmp_path / "model.dpgm")
    shutil.rmtree(tmp_path / "private", ignore_errors=True)
    assert b"private" not in (tmp_path / "model.dpgm").read_bytes()
    loaded = dpgm.load(tmp_path / "model.dpgm")
    np.testing.assert_array_equal(loaded.transform(letters), model.transform(letters))
    assert loaded.embedding_account_ == model.embedding_account_


def test_a_missing_word_is_reported_and_gets_a_vector_near_its_theme(table, corpus, theme_of):
    partial = {word: vector for word, vector in table.items() if word != "harbour"}
    model = dpgm.ETM(3, embeddings=partial, embedding_weight=1).fit(corpus)
    account, vectors = dict(model.embedding_account_), WordVectors(model.vocabulary_, model.word_embeddings_)
    assert account["Coverage"].startswith("23 of 24 words") and account["Commonest words without one"] == "harbour"
    np.testing.assert_array_equal(vectors["ship"], table["ship"])
    assert {theme_of[word] for word, _ in vectors.neighbours("harbour", 7)} == {0}


@pytest.mark.parametrize("kin", [[0, 1, 2], [2, 0, 1]])
def test_a_topic_favours_the_words_that_only_the_embeddings_tie_to_it(kin):
    """Each of three groups of words has its own documents. Three more words never occur, but lie near a group."""
    random = np.random.default_rng(0)
    counts = np.pad(np.kron(np.eye(3), np.ones((100, 30))) * random.poisson(0.2, (300, 90)), [(0, 0), (0, 3)])
    vectors = np.eye(3)[[*np.repeat([0, 1, 2], 30), *kin]] + 0.1 * random.normal(size=(93, 3))
    topics = dpgm.ETM(3, embeddings=vectors, background=False).fit(counts).components_
    topic_of_group = topics[:, :90].reshape(3, 3, 30).sum(axis=2).argmax(axis=0)
    np.testing.assert_array_equal(topics[:, 90:].argmax(axis=0), topic_of_group[kin])


@pytest.mark.parametrize(("length", "is_guided"), [(5, True), (40, False)])
def test_only_very_short_documents_are_guided_by_default(planted, length, is_guided):
    counts = planted(length=length, concentration=0.02).counts
    usual, plain = (dpgm.ETM(6, **options).fit(counts[:700]) for options in ({}, {"guidance": 0}))
    assert (usual.perplexity(counts[700:]) < plain.perplexity(counts[700:])) == is_guided
    for model in (usual, plain):
        model.update(counts[700:], counts[:700])
    assert np.array_equal(usual.transform(counts), plain.transform(counts)) != is_guided


def test_guidance_keeps_rows_apart_and_threads_out_of_the_result(planted):
    data = planted()
    model, again = (dpgm.ETM(6, guidance=1, n_jobs=n_jobs).fit(data.counts) for n_jobs in (1, 3))
    np.testing.assert_array_equal(model.components_, again.components_)
    matched, distances = data.match(model.components_)
    shares = model.transform(vstack([data.counts, csr_array((1, 240))]))
    assert distances.max() < 0.1 and np.abs(shares[:-1, matched] - data.proportions).mean() < 0.03
    np.testing.assert_array_equal(model.transform(data.counts[[7]]), shares[[7]])
    np.testing.assert_allclose(shares[-1], model.doc_topic_prior_[:6] / model.doc_topic_prior_[:6].sum())


def test_the_largest_scores_are_those_of_a_sort():
    scores = np.random.default_rng(0).integers(20, size=(50, 40)).astype(np.float32)
    largest(scores, columns := np.zeros((50, 7), np.int32))
    np.testing.assert_array_equal(columns, np.argsort(-scores, kind="stable")[:, :7])


@pytest.mark.parametrize("options", [{}, {"embedding_weight": 1}, AMORTIZED])
def test_an_unseen_word_is_placed_in_its_theme_s_topic(file, corpus, options):
    model = dpgm.ETM(3, embeddings=file, **options).fit(corpus)
    placed = model.place_words(["Boat", "oats", "plea", "ship", "zebra"])
    expected = model.transform(["ship sail", "wheat barn", "judge jury", "ship sail"]).argmax(axis=1)
    np.testing.assert_array_equal(placed.to_numpy()[:4].argmax(axis=1), expected)
    np.testing.assert_allclose(placed[:4].sum(axis=1), 1)
    assert placed.loc["zebra"].isna().all()


def test_a_model_of_the_corpus_alone_places_words_by_texts_or_by_a_source(corpus, encoder):
    model = dpgm.ETM(3).fit(corpus)
    expected = [f"topic_{topic}" for topic in model.transform(["ship sail", "judge jury"]).argmax(axis=1)]
    texts = ["A boat, a ship and a sail.", "The jury heard the Plea of the witness."]
    for given in ({"texts": texts}, {"embeddings": encoder}):
        assert model.place_words(["boat", "plea"], **given).idxmax(axis=1).tolist() == expected
    with pytest.raises(InputError, match="'boat' is new"):
        model.place_words(["ship", "boat"])


@pytest.mark.parametrize(
    ("embeddings", "cause"),
    [
        ("skipgramm", "no file or folder skipgramm"),
        ("vectors/glove.txt", "no file or folder"),
        ({"navire": [1, 2]}, "share a language"),
        ({"ship": [1, 2], "sail": [1, 2, 3]}, "one size"),
        ({"ship": [1, np.nan]}, "'ship'.*NaN"),
        ({"ship": "boat"}, "numbers"),
        (np.ones((5, 4)), "5 rows, but there are 24 words"),
        (7, "rows of two or more numbers"),
    ],
)
def test_a_bad_source_is_explained(corpus, embeddings, cause):
    with pytest.raises(InputError, match=cause):
        dpgm.ETM(3, embeddings=embeddings).fit(corpus)


def test_counts_without_words_take_only_an_array(corpus, table):
    with pytest.raises(InputError, match="no vocabulary"):
        dpgm.ETM(3, embeddings=table).fit(corpus.counts)


def test_a_damaged_guide_is_refused(corpus, table, tmp_path):
    dpgm.ETM(3, embeddings=table).fit(corpus).save(path := tmp_path / "model.dpgm")
    header, arrays = store.read(path, "model", 99)
    store.write(path, "model", header["version"], header, arrays | {"guide.word_weights": np.ones(3)})
    with pytest.raises(InputError, match="damaged"):
        dpgm.load(path)


def test_the_encoder_averages_its_last_layer_whatever_the_batch_and_threads(encoder):
    import torch
    import transformers

    texts = ["ship", "judge and jury", "wheat", "zebra", "", "barn and plough"]
    read = sources.open_source(encoder).encoder.encode
    vectors = read(texts, 16, Workers(1))
    np.testing.assert_array_equal(vectors, read(texts, 16, Workers(3)))
    tokens = transformers.AutoTokenizer.from_pretrained(encoder)(texts[1], return_tensors="pt")
    with torch.no_grad():
        plain = transformers.AutoModel.from_pretrained(encoder)(**tokens).last_hidden_state[0].mean(dim=0)
    np.testing.assert_allclose(vectors[1], plain, atol=0.05)
    assert vectors.any(axis=1).tolist() == [True, True, True, False, False, True]


def test_the_encoder_reads_counts_that_have_words_but_no_texts(corpus, encoder, theme_of):
    model = dpgm.ETM(3, embeddings=encoder).fit(dpgm.Corpus(corpus.counts, corpus.vocabulary))
    assert [len({theme_of[word] for word in words}) for words in model.top_words(5)] == [1, 1, 1]


@pytest.mark.parametrize("fault", ["pickle", "code", "tokenizer", "config"])
def test_an_encoder_is_refused_if_it_is_incomplete_or_would_run_code(encoder, fault, tmp_path):
    import torch
    from safetensors.torch import load_file

    folder = shutil.copytree(encoder, tmp_path / "copy")
    if fault == "pickle":
        torch.save(load_file(folder / "model.safetensors"), folder / "pytorch_model.bin")
    if fault == "code":
        own = {"model_type": "own", "auto_map": {"AutoConfig": "own.Config", "AutoModel": "own.Model"}}
        (folder / "config.json").write_text(json.dumps(own))
        (folder / "own.py").write_text(f"open({str(tmp_path / 'ran')!r}, 'w')")
    for path in folder.glob({"pickle": "*.safetensors", "tokenizer": "[tv]o*", "config": "config*"}.get(fault, "none")):
        path.unlink()
    with pytest.raises(InputError, match="encoder"):
        sources.open_source(folder)
    assert not (tmp_path / "ran").exists()


def test_a_hub_id_is_downloaded_only_when_asked_and_a_saved_model_never_asks(encoder, corpus, monkeypatch, tmp_path):
    downloads = []

    def snapshot_download(name, *, local_files_only, **patterns):
        if local_files_only:
            raise FileNotFoundError
        downloads.append(name)
        return encoder

    monkeypatch.setattr("huggingface_hub.snapshot_download", snapshot_download)
    dpgm.ETM(3, embeddings="owner/tiny", download=True).fit(corpus).save(tmp_path / "model.dpgm")
    loaded = dpgm.load(tmp_path / "model.dpgm")
    assert loaded.embeddings == "owner/tiny"
    with pytest.raises(InputError, match="--download"):
        loaded.place_words("boat")
    assert downloads == ["owner/tiny"]
