import bz2
import gzip
import lzma
import pickle
import struct
import zipfile

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from hypothesis.extra.numpy import arrays

from dpgm import InputError
from dpgm.embeddings import fasttext, files
from dpgm.embeddings.vectors import WordVectors, neighbours_in_file

WORDS = ["ship", "café", "1850", "jury"]
VECTORS = np.array([[1, 2, 3], [-0.5, 1e-3, 4], [7, 8, 9], [0, -2.5, 1]], np.float32)
GLOVE = "".join(f"{word} {' '.join(map(str, row))}\n" for word, row in zip(WORDS, VECTORS, strict=True)).encode()


def binary(end=b"\n"):
    return b"4 3\n" + b"".join(w.encode() + b" " + row.tobytes() + end for w, row in zip(WORDS, VECTORS, strict=True))


@pytest.fixture
def read(tmp_path):
    def read_bytes(data, words=WORDS):
        (tmp_path / "vectors").write_bytes(data)
        return files.read(tmp_path / "vectors", words)

    return read_bytes


FORMS = {
    "glove": GLOVE,
    "word2vec": b"4 3\n" + GLOVE,
    "fasttext": b"4 3\n" + GLOVE.replace(b"\n", b" \n"),
    "notepad": b"\xef\xbb\xbf" + GLOVE.replace(b"\n", b"\r\n") + b"\r\n",
    "marked header": b"\xef\xbb\xbf4 3\r\n" + GLOVE.rstrip(),
    "tabs": GLOVE.replace(b" ", b"\t"),
    "other bytes": GLOVE + b"caf\xe9 1 1 1\n. . . 2 2 2\n",
    "binary": binary(),
    "binary without line ends": binary(b""),
}


@pytest.mark.parametrize("pack", [bytes, gzip.compress, bz2.compress, lzma.compress])
@pytest.mark.parametrize("form", FORMS)
def test_every_form_gives_the_same_vectors(read, form, pack, tmp_path):
    found = read(pack(FORMS[form]), [*WORDS[::-1], "absent"])
    np.testing.assert_array_equal(found, [*VECTORS[::-1], [0, 0, 0]])
    assert files.is_vectors(tmp_path / "vectors")


@pytest.mark.parametrize("text", ["Dear Sir\nI write\n", "id,text\n1,Ships\n", "3 4\n1 2 5\n", "1 5 3\n", ""])
def test_documents_and_counts_are_not_taken_for_vectors(text, tmp_path):
    (tmp_path / "posts.txt").write_text(text)
    assert not files.is_vectors(tmp_path / "posts.txt")


def test_an_archive_of_several_files_needs_a_name(tmp_path):
    with zipfile.ZipFile(tmp_path / "glove.zip", "w", zipfile.ZIP_DEFLATED) as archive:
        archive.writestr("small.txt", GLOVE)
    np.testing.assert_array_equal(files.read(tmp_path / "glove.zip", WORDS), VECTORS)
    with zipfile.ZipFile(tmp_path / "glove.zip", "a") as archive:
        archive.writestr("large.txt", b"ship 5 5\n")
    with pytest.raises(InputError, match=r"small\.txt.*large\.txt"):
        files.read(tmp_path / "glove.zip", WORDS)
    assert files.read(tmp_path / "glove.zip" / "large.txt", ["ship"]).tolist() == [[5, 5]]


def test_the_exact_spelling_wins_then_the_first_variant_then_a_phrase_s_words(read):
    lines = "Apple 1 0\napple 2 0\nNASA 3 0\nNasa 4 0\nNew_York 5 0\ncivil 6 0\nWar 0 2\n"
    lines += "E\u0301te\u0301 7 0\nsan jose 8 0\n"
    words = ["apple", "Apple", "nasa", "new york", "civil war", "été", "san jose", "civil peace"]
    assert read(lines.encode(), words).tolist() == [[2, 0], [1, 0], [3, 0], [5, 0], [3, 1], [7, 0], [8, 0], [0, 0]]


@pytest.mark.parametrize(
    ("data", "cause"),
    [
        (b"", "not a file of word vectors"),
        (b"Dear Sir, I write to you\n", "not a file of word vectors"),
        (b"9 3\n" + GLOVE, "4 of its 9"),
        (GLOVE + b"other 0.5", "Vector 5"),
        (GLOVE.replace(b"7.0 ", b""), "Vector 3"),
        (GLOVE.replace(b"7.0 ", b"7.0 7.5 "), "Vector 3"),
        (GLOVE.replace(b"8.0", b"8,0"), "Vector 3"),
        (binary()[:-6], "3 of its 4"),
        (gzip.compress(GLOVE)[:-12], "damaged or incomplete"),
        (pickle.dumps({"ship": [1, 2]}), "pickle"),
        (GLOVE.decode().encode("utf-16"), "UTF-16"),
        (b"version https://git-lfs.github.com/spec/v1\n", "git lfs pull"),
    ],
)
def test_a_bad_file_is_explained(read, data, cause):
    with pytest.raises(InputError, match=cause):
        read(data)


@pytest.mark.parametrize("name", ["out.txt", "out.bin", "out.vec.gz", "out.bin.xz"])
@settings(max_examples=25, deadline=None, derandomize=True)
@given(
    words=st.lists(st.text(st.characters(categories=["L", "Nd"]), min_size=1), min_size=3, max_size=3, unique=True),
    vectors=arrays(np.float32, (3, 5), elements=st.floats(-100, 100, width=32)),
)
def test_what_is_written_is_read_back(name, words, vectors, tmp_path_factory):
    path = tmp_path_factory.mktemp("written") / name
    WordVectors(words, vectors).save(path)
    np.testing.assert_allclose(files.read(path, words), vectors, rtol=1e-6, atol=1e-37)


def test_binary_vectors_may_straddle_the_buffer(tmp_path):
    vectors = np.random.default_rng(0).normal(size=(3000, 300)).astype(np.float32)
    words = [f"w{row}" for row in range(3000)]
    files.write(tmp_path / "large.bin", words, vectors)
    np.testing.assert_array_equal(files.read(tmp_path / "large.bin", words), vectors)


def test_neighbours_in_a_file_are_those_in_memory(table, tmp_path):
    vectors = WordVectors(list(table), np.array(list(table.values())))
    vectors.save(tmp_path / "v.bin")
    streamed, held = neighbours_in_file(tmp_path / "v.bin", ["Ship"], 5)[0], vectors.neighbours("Ship", 5)
    assert [word for word, _ in streamed] == [word for word, _ in held]
    assert dict(streamed) == pytest.approx(dict(held))
    with pytest.raises(InputError, match="Did you mean 'harbour'"):
        vectors.neighbours("harbor")


def test_a_fasttext_model_gives_a_word_the_mean_of_its_row_and_its_pieces(read):
    rows = np.random.default_rng(0).normal(size=(1 + 50, 4)).astype("<f4")
    model = (
        fasttext.MAGIC
        + struct.pack("<13id", 12, 4, 5, 5, 1, 5, 1, 2, 2, 50, 3, 3, 100, 1e-4)
        + struct.pack("<3i2q", 1, 1, 0, 9, -1)
        + b"ox\0"
        + struct.pack("<qb?2q", 9, 0, False, 51, 4)
        + rows.tobytes()
    )
    assert fasttext._hash("foobar") == 0xBF9CF968  # A published value of FNV-1a.
    ox, ax = ([1 + fasttext._hash(piece) % 50 for piece in pair] for pair in (["<ox", "ox>"], ["<ax", "ax>"]))
    np.testing.assert_allclose(read(model, ["ox", "ax"]), [rows[[0, *ox]].mean(0), rows[ax].mean(0)], atol=1e-6)
    with pytest.raises(InputError, match="damaged or incomplete"):
        read(model[:-8], ["ox"])
