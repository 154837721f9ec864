"""Each option for words, and that all of them travel with the tokenizer."""

import json
import pickle
import random
import sys
from itertools import product
from types import SimpleNamespace

import numpy as np
import pytest

from dpgm import store
from dpgm.data.corpus import Corpus
from dpgm.data.text import passages
from dpgm.data.text.tokenizer import Tokenizer
from dpgm.errors import InputError

WORDS = ["".join(letters) for letters in product("bdgklmprst", "aiou", "bdgkz", ["ax", "ix", "ux"])]


def prose(n_documents, length=40, seed=0):
    generator = random.Random(seed)
    return [" ".join(generator.choices(WORDS, k=length)) + " of the kind." for _ in range(n_documents)]


def terms(corpus, text):
    return [term for _, _, term in corpus.tokenizer.spans(text)]


def test_default_limits_suit_the_size_of_the_corpus():
    assert Corpus.from_texts(["red apples", "green pears", "red cherries"]).counts.sum() == 6
    large = Corpus.from_texts([*prose(300), "hapax"])
    assert "hapax" not in large.vocabulary
    assert "kind" in large.vocabulary, "a word that is in every document stays"
    few_but_long = Corpus.from_texts([*prose(3, length=2000), "ahab " * 30])
    assert "ahab" in few_but_long.vocabulary


def test_default_limits_never_take_most_of_the_text():
    assert len(Corpus.from_texts([*WORDS, "twice", "twice"]).vocabulary) == len(WORDS) + 1


@pytest.mark.parametrize(
    ("options", "expected"),
    [
        ({"min_df": 2}, "always often"),
        ({"min_df": 0.75}, "always"),
        ({"max_df": 0.5}, "often rare"),
        ({"max_df": 2}, "often rare"),
        ({"max_words": 1}, "always"),
        ({"min_df": 3, "keep_words": "Rare,absent"}, "always rare"),
    ],
)
def test_frequency_limits(options, expected):
    texts = ["always often rare rare rare", "always often", "always", "always"]
    assert Corpus.from_texts(texts, language="de", **options).vocabulary == expected.split()


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
def test_own_stop_words_add_to_the_languages(tmp_path, encoding):
    path = tmp_path / "stop.txt"
    path.write_bytes("# mine\r\nCafé\r\n\r\n Mr. Speaker \r\nL'État\r\n".encode(encoding))
    for given in (path, str(path), [str(path)], "café, mr. speaker,état", {"CAFÉ", "Mr Speaker", "état"}):
        corpus = Corpus.from_texts(["Mr Speaker, the café of the état has a loud speaker"], stop_words=given)
        assert corpus.vocabulary == ["loud", "speaker"]
        assert corpus.counts.sum() == 2


def test_stop_words_can_be_kept():
    text = "The one who and the will in R of 1984 or 1985"
    assert Corpus.from_texts([text], keep_words="who,will,R,1984").vocabulary == ["1984", "r", "who", "will"]
    assert Corpus.from_texts([text], keep_stop_words=True, stop_words="and,or,of,in,one").vocabulary == [
        "the",
        "who",
        "will",
    ]


def test_frequent_phrases_become_single_terms():
    endings = ["Climate change and the rule of law.", "Climate-change, 经济政策; salt, pepper", "climate 3 change"]
    corpus = Corpus.from_texts([f"{text} {endings[row % 3]}" for row, text in enumerate(prose(90))], phrases=True)
    assert [term for term in corpus.vocabulary if " " in term] == ["climate change", "rule of law"]
    assert "经济政策" in corpus.vocabulary
    assert corpus.counts[:, [corpus.vocabulary.index("climate change")]].sum() == 60
    assert corpus.tokenizer.spans("A climate  change. Climate. Change") == [
        (2, 17, "climate change"),
        (19, 26, "climate"),
        (28, 34, "change"),
    ]


def test_a_phrase_is_never_a_piece_of_a_longer_one():
    phrases = ["weapons of mass destruction", "international human rights", "human rights", "human rights"]
    texts = [text.replace(" ", f" {phrases[row % 4]} ", 1) for row, text in enumerate(prose(80))]
    corpus = Corpus.from_texts([text.replace("of the kind", "") for text in texts], phrases=True, language="en")
    assert {term for term in corpus.vocabulary if " " in term} == set(phrases)


def test_a_phrase_is_not_a_piece_of_a_sentence():
    corpus = Corpus.from_texts([f"{text} Climate change is real." for text in prose(40)], phrases=True)
    assert [term for term in corpus.vocabulary if " " in term] == ["climate change"]


@pytest.mark.parametrize("texts", [[""], ["1984"], ["the", "of the"]])
def test_phrases_in_texts_without_words(texts):
    with pytest.raises(InputError, match="No words are left"):
        Corpus.from_texts(texts, phrases=True)


def test_a_phrase_does_not_run_from_one_document_into_the_next():
    corpus = Corpus.from_texts(["new", "york", "new york"], variants="new york")
    assert (corpus.vocabulary, corpus.counts.sum(axis=0).tolist()) == (["new", "new york", "york"], [1, 1, 1])


def test_variants(tmp_path):
    path = tmp_path / "variants.csv"
    path.write_text("Colour,color\nUSA = United States\nvitamin C\nCOVID-19\tcovid\n", encoding="utf-8")
    mapping = {"colour": "color", "USA": "United States", "vitamin C": "vitamin C", "covid-19": "covid"}
    text = "Colour color, the USA or the United States: vitamin C, a vitamin, plan C, COVID-19 at 19"
    expected = ["color", "color", "united states", "united states", "vitamin c", "vitamin", "plan", "covid"]
    for variants in (path, mapping):
        assert terms(Corpus.from_texts([text], variants=variants), text) == expected


def test_lemmas_follow_each_documents_language_and_need_no_library_later(monkeypatch):
    texts = [
        "The mice and the children were in these houses.",
        "Die Kinder sind nicht in den Häusern und auch im Haus.",
    ]
    corpus = Corpus.from_texts(texts, lemmas=True, language="en,de")
    assert corpus.vocabulary == ["child", "haus", "house", "kind", "mouse"]
    monkeypatch.setitem(sys.modules, "simplemma", None)
    assert terms(corpus, "the mice") == ["mouse"]
    with pytest.raises(InputError, match="pip install simplemma"):
        Corpus.from_texts(texts, lemmas=True)


def test_own_tokens_may_hold_spaces_and_digits():
    expected = ["1984", "new york", "x"]
    assert Corpus.from_texts([["New York", "1984"], ["x", "new york"], []]).vocabulary == expected
    assert Corpus.from_texts(["New York; 1984", "x;new york"], token_pattern="[^;]+").vocabulary == expected


def test_boilerplate_is_skipped_here_and_in_later_documents():
    footer = "This message is confi-\ndential, reference {}. \nSent from my pocket telephone"
    texts = [f"{text} {footer.format(row)}" for row, text in enumerate(prose(20))]
    corpus = Corpus.from_texts([*texts, footer.format(0)], drop_boilerplate=True, min_df=1)
    assert not {"confidential", "telephone"} & set(corpus.vocabulary)
    assert corpus.counts.sum() == 20 * 41
    assert corpus.status[-1] == "only boilerplate"
    assert terms(corpus, "Ring my telephone.\nSent from my pocket telephone") == ["ring", "telephone"]
    assert "confidential" not in json.dumps(corpus.tokenizer.to_json())


def test_reprints_keep_their_rows_but_are_counted_once():
    texts = prose(50, length=80)
    half = texts[2][:240] + texts[3][240:]
    corpus = Corpus.from_texts([*texts, texts[0], "From our correspondent: " + texts[1][12:], half], drop_reprints=True)
    assert corpus.status.tolist() == ["ok"] * 50 + ["reprint", "reprint", "ok"]
    assert corpus.counts[50:52].nnz == 0


def test_paragraphs_roll_up_to_their_parents():
    long, short = prose(1, length=119)[0], prose(1, length=39)[0]
    texts = [f"Heading\n\n{long}\r\n\r\n{short}", "", short]
    corpus = Corpus.from_texts(texts, paragraphs=True, min_df=1, ids="abc", metadata={"year": [1, 2, 3]})
    assert corpus.parents.tolist() == [0, 0, 1, 2]
    assert corpus.metadata["year"].tolist() == [1, 1, 2, 3]
    assert corpus.records.to_dict("list") == {"id": ["a", "b", "c"], "status": ["ok", "empty", "ok"]}
    rolled = corpus.roll_up(np.array([[1, 0], [0, 1], [0.5, 0.5], [0, 1]]))
    np.testing.assert_allclose(rolled, [[121 / 161, 40 / 161], [0.5, 0.5], [0, 1]])
    assert (corpus.account.facts["Records"], corpus.account.facts["Passages"]) == ("3", "4")
    assert corpus[2:].records["id"].tolist() == ["b", "c"]


@pytest.mark.parametrize("unit", ["word ", "A sentence. ", "wrapped line\n", "句子。", "字", "\n"])
def test_passages_are_bounded_and_add_up_to_the_text(unit):
    pieces = list(passages.split(unit * 10_000))
    assert "".join(pieces) == unit * 10_000
    assert all(passages.SHORTEST <= len(piece) < passages.LONGEST + passages.SHORTEST for piece in pieces)
    assert all(piece.endswith(unit[-1]) for piece in pieces)


def test_settings_travel_and_a_row_depends_on_its_own_text():
    extras = ["Climate change hit the colour of mice.", "Und das ist nicht die Frage, war aber auch inter- national."]
    texts = [
        f"{text} {extras[row % 2].replace('.', ' ' + WORDS[row])}.\n\n{text} international\nAll rights are reserved"
        for row, text in enumerate(prose(40))
    ]
    options = {"phrases": True, "lemmas": True, "drop_boilerplate": True, "paragraphs": True}
    corpus = Corpus.from_texts(texts, variants="colour=color", stop_words="kind", language="en,de", **options)
    restored = Tokenizer.from_json(json.loads(json.dumps(corpus.tokenizer.to_json())))
    assert restored == corpus.tokenizer == pickle.loads(pickle.dumps(corpus.tokenizer))
    model = SimpleNamespace(vocabulary_=np.array(corpus.vocabulary), tokenizer_=restored)
    assert (Corpus.from_texts(texts, like=model).counts != corpus.counts).nnz == 0
    for row in (0, 1):
        assert (Corpus.from_texts([texts[row]], like=model).counts != corpus.counts[corpus.parents == row]).nnz == 0


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"rules": 99}, "newer dpgm"),
        *(({name: None}, "damaged") for name in ("languages", "stop_words", "lemmas", "phrases", "mends")),
        *((change, "damaged") for change in ({"token_pattern": "("}, {"spared": [7]}, {"phrases": {"one": "one"}})),
    ],
)
def test_stored_settings_that_cannot_be_used(change, message):
    with pytest.raises(InputError, match=message), store.restoring("file"):
        Tokenizer.from_json(Tokenizer().to_json() | change)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"min_df": -1}, "--min-df must be a number above 0"),
        ({"max_words": "many"}, "--max-words must be"),
        ({"token_pattern": "("}, "not a regular expression"),
        ({"stop_words": "absent.txt"}, "no file.*absent.txt"),
        ({"stopwords": "the"}, "Did you mean `stop_words`"),
        ({"lemmas": True, "language": "zh"}, "no lemmas for texts in Chinese"),
    ],
)
def test_mistakes_get_a_plain_message(options, message):
    with pytest.raises(InputError, match=message):
        Corpus.from_texts(["some words"], **options)


def test_documents_of_numbers_are_told_how_to_be_counted():
    with pytest.raises(InputError, match="--token-pattern"):
        Corpus.from_texts(["12 7 12", "3 7"])
    assert Corpus.from_texts(["12 7 12", "3 7"], token_pattern=r"\S+").vocabulary == ["12", "3", "7"]
