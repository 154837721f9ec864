import gzip

import pytest

from dpgm.errors import InputError

COUNTS = [[2, 0, 1, 0], [0, 0, 0, 0], [0, 3, 0, 0]]
WORDS = ["harbour", "new york", "NA", "café"]
BANNER = "%%MatrixMarket matrix coordinate integer general\n"
UCI = "3\n4\n3\n1 1 2\n1 3 1\n3 2 3\n"
LDAC = "2 0:2 2:1\n0\n1 1:3\n"


@pytest.mark.parametrize(
    ("name", "content", "vocabulary"),
    [
        ("docword.kos.txt.gz", gzip.compress(UCI.encode()), "vocab.kos.txt"),
        ("docword.txt", UCI.replace("\n", "\r\n").rstrip(), "vocab.txt"),
        ("news.dat", LDAC, "vocab.txt"),
        ("news.lda-c", LDAC, "news.lda-c.vocab"),
        ("news.mtx", BANNER + "% note\n3 4 3\n1 1 2\n1 3 1\n3 2 3\n", "news.vocab"),
        ("words by documents.mm", BANNER + "4 3 3\n1 1 2\n3 1 1\n2 3 3\n", "vocab.txt"),
    ],
    ids=range(6),
)
def test_counts_with_the_vocabulary_beside_them(write, load, name, content, vocabulary):
    words = write(vocabulary, "\n".join(WORDS) + "\n")
    records = load(content, name)
    assert (records.counts.toarray().tolist(), records.vocabulary) == (COUNTS, WORDS)
    assert (records.texts, records.ids, len(records.metadata)) == (None, ["1", "2", "3"], 3)
    assert words in records.files


def test_the_vocabulary_may_be_named_or_absent(write, load):
    assert load(UCI, "a.txt", vocabulary_file=write("terms", "\n".join(WORDS))).vocabulary == WORDS
    records = load(UCI, "a.txt")
    assert records.vocabulary is None
    assert "--vocabulary-file" in records.warnings[0]
    with pytest.raises(InputError, match="lists 2 words"):
        load(UCI, "a.txt", vocabulary_file=write("terms", "a\nb"))


@pytest.mark.parametrize(
    "content",
    [
        *(
            UCI.replace("3 2 3\n", last)
            for last in ("", "3 2 3,5", "3 2 3\0", "3 9 3", "3 1.5 3", "3 2 3 7", "3 2 3-1")
        ),
        "3\n4\n999999999999\n1 1 2\n",
        LDAC + "2 1:1\n",
        BANNER + "3 4\n",
        BANNER.replace("coordinate", "array") + "0 4\n2\n",
    ],
)
def test_damaged_counts(load, content):
    with pytest.raises(InputError, match="is not a whole"):
        load(content, "a.txt")


@pytest.mark.parametrize(
    ("kind", "body", "counts"),
    [
        ("coordinate integer general", "2 2 1\n1 2 2e3", [[0, 2000], [0, 0]]),
        ("coordinate pattern general", "2 2 1\n1 2", [[0, 1], [0, 0]]),
        ("coordinate real symmetric", "2 2 2\n1 1 3\n2 1 0.5", [[3, 0.5], [0.5, 0]]),
        ("array real general", "2 3\n1\n2\n0\n4\n5\n6", [[1, 0, 5], [2, 4, 6]]),
    ],
)
def test_the_kinds_of_matrix_market(load, kind, body, counts):
    assert load(f"%%MatrixMarket matrix {kind}\n{body}", "a.mtx").counts.toarray().tolist() == counts
