"""A damaged file is refused with a message, or gives a result that hangs together. Any other error fails."""

import gzip
import io
import json
import struct
import tarfile
import zipfile

import numpy as np
import pandas as pd
import pytest
from PIL import Image
from scipy.sparse import csr_array

import dpgm
from dpgm.data.design import Design
from dpgm.data.numeric import read_dataset
from dpgm.data.seed_lists import read_lists
from dpgm.embeddings import fasttext, files

TABLE = pd.DataFrame(
    {
        "id": ["007", "008", "009"],
        "date": ["25/12/2020 09:30", "2021-03-04T10:00:00+01:00", "4 May 2019"],
        "text": ['The café, "Mimi", was closed', "Prices of wheat\nrose again", "The judge heard the witness"],
    }
)
NUMBERS = np.arange(24.0).reshape(6, 4) ** 1.5
MATRIX_MARKET = "%%MatrixMarket matrix coordinate integer general\n3 4 4\n1 1 2\n1 3 1\n2 2 5\n3 4 1\n"


def saved(save):
    save(file := io.BytesIO())
    return file.getvalue()


def zipped(file):
    with zipfile.ZipFile(file, "w", zipfile.ZIP_DEFLATED) as archive:
        archive.writestr("posts.csv", TABLE.to_csv(index=False))


def tarred(file):
    with tarfile.open(fileobj=file, mode="w") as archive:
        member = tarfile.TarInfo("posts.csv")
        member.size = len(data := TABLE.to_csv(index=False).encode())
        archive.addfile(member, io.BytesIO(data))
    file.truncate(1024)


TABLES = {
    "a.csv": TABLE.to_csv(index=False),
    "a.tsv": TABLE.to_csv(index=False, sep="\t").encode("utf-16"),
    "a.csv.gz": gzip.compress(TABLE.to_csv(index=False, sep=";").encode("cp1252"), mtime=0),
    "a.jsonl": TABLE.to_json(orient="records", lines=True),
    "split.json": TABLE.to_json(orient="split", index=False),
    "columns.json": TABLE.to_json(),
    "a.parquet": saved(TABLE.to_parquet),
    "a.zip": saved(zipped),
    "a.tar": saved(tarred),
}
COUNTS = {
    "a.mm": MATRIX_MARKET,
    "dense.mm": "%%MatrixMarket matrix array real general\n3 4\n" + "\n".join("200050100001") + "\n",
    "docword.txt": "3\n4\n4\n1 1 2\n1 3 1\n2 2 5\n3 4 1\n",
    "a.ldac": "2 0:2 2:1\n1 1:5\n1 3:1\n",
}
ARRAYS = {
    "a.npy": saved(lambda file: np.save(file, NUMBERS)),
    "a.npz": saved(lambda file: np.savez_compressed(file, x=NUMBERS, y=np.eye(6)[:, :2], name=list("abcdef"))),
    "a.csv": pd.DataFrame(NUMBERS, columns=list("wxyz")).to_csv(sep=";", decimal=",", float_format="%.2f"),
    "a.txt": saved(lambda file: np.savetxt(file, NUMBERS[::-1], "%.2f", header="w x y z")),
    **{
        f"a.{kind}": saved(lambda file, kind=kind: Image.fromarray(NUMBERS.astype(np.uint8)).save(file, kind))
        for kind in ("png", "jpeg", "tiff", "bmp")
    },
}
ROWS = np.array([[1.5, 2, 3], [-0.5, 0.25, 4]], "<f4")
VECTORS = {
    "glove.txt": "ox 1.5 2 3\nship -0.5 0.25 4\n",
    "a.vec.gz": gzip.compress(b"2 3\nox 1.5 2 3\nship -0.5 0.25 4\n", mtime=0),
    "a.bin": b"2 3\nox " + ROWS[0].tobytes() + b"\nship " + ROWS[1].tobytes() + b"\n",
    "a.zip": saved(lambda file: zipfile.ZipFile(file, "w").writestr("a.txt", "ox 1.5 2 3\nship -0.5 0.25 4\n")),
    "fasttext.bin": fasttext.MAGIC
    + struct.pack("<13id3i2q", 12, 3, 5, 5, 1, 5, 1, 2, 2, 0, 3, 3, 100, 1e-4, 2, 2, 0, 9, -1)
    + b"".join(word + struct.pack("<xqb", 9, 0) for word in (b"ox", b"ship"))
    + struct.pack("<?2q", False, 2, 3)
    + ROWS.tobytes(),
}
SEEDS = {
    "a.txt": "sea: ship, sail\n[farm]\n- wheat\n",
    "a.csv": 'sep=,\ntopic,words\nsea,"ship, sail"\nfarm,wheat\n',
    "a.json": json.dumps({"sea": ["ship", "sail"], "farm": ["wheat"]}),
}


@pytest.mark.parametrize("name", TABLES)
def test_tables(fuzz, read, name):
    sound, results = fuzz(name, TABLES[name], lambda path: read(path, time="date"))
    assert sound.texts == TABLE["text"].tolist()
    assert all(len(found.ids) == len(found.texts) == len(found.times) == len(found.metadata) for found in results)


@pytest.mark.parametrize("name", COUNTS)
def test_counts(fuzz, write, read, name):
    write("vocab.txt", "ship\nsail\nwheat\nbarn\n")
    sound, results = fuzz(name, COUNTS[name], lambda path: read(path).counts)
    assert sound.toarray().tolist() == [[2, 0, 1, 0], [0, 5, 0, 0], [0, 0, 0, 1]]
    assert all(counts is None or counts.indices.max(initial=0) < counts.shape[1] == 4 for counts in results)


@pytest.mark.filterwarnings("ignore:invalid escape|Reading `.npy`")  # NumPy on a damaged header
@pytest.mark.parametrize("name", ARRAYS)
def test_arrays_and_images(fuzz, name):
    sound, results = fuzz(name, ARRAYS[name], lambda path: read_dataset([str(path)]), 15)
    assert np.size(sound.values) == NUMBERS.size
    assert all(len(found.values) == found.is_usable.sum() for found in results)


@pytest.mark.parametrize("name", VECTORS)
def test_vectors(fuzz, name):
    sound, results = fuzz(name, VECTORS[name], lambda path: files.read(path, ["ox", "ship"]), 100)
    assert sound.tolist() == ROWS.tolist()
    assert all(len(vectors) == 2 and 1 < vectors.shape[1] < 7 for vectors in results)


@pytest.mark.parametrize("name", SEEDS)
def test_seed_lists(fuzz, name):
    sound, results = fuzz(name, SEEDS[name], read_lists)
    assert sound == {"sea": ["ship", "sail"], "farm": ["wheat"]}
    assert all(lists and all(lists.values()) for lists in results)


def test_a_sparse_matrix_that_points_past_its_columns():
    with pytest.raises(dpgm.InputError, match="malformed"):
        dpgm.Corpus(csr_array(([1, 1], [0, 9], [0, 1, 2]), shape=(2, 3)))


def test_arrays_that_were_saved_one_after_another_are_not_cut_to_the_first(write):
    with pytest.raises(dpgm.InputError, match="more than the one array"):
        read_dataset([str(write("a.npy", ARRAYS["a.npy"] * 2))])


def test_binary_vectors_of_another_size_than_their_header_states(write):
    with pytest.raises(dpgm.InputError, match="does not hold the 2 vectors"):
        files.read(write("a.bin", VECTORS["a.bin"].replace(b"2 3", b"2 2")), ["ox", "ship"])


def test_a_third_column_of_variants_is_not_passed_over(write):
    with pytest.raises(dpgm.InputError, match="takes pairs"):
        dpgm.Corpus.from_texts(["colour"], variants=write("a.csv", "colour,color,British\n"))


@pytest.mark.parametrize("step", [1e-320, 1e307])
def test_a_covariate_that_floats_cannot_standardise(step):
    corpus = dpgm.Corpus(np.ones((9, 2)), metadata={"x": step * np.arange(9)})
    with pytest.raises(dpgm.InputError, match="Rescale"):
        Design.of("bs(x)", corpus)
