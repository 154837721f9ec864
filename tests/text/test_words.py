"""Which words a text has, in many scripts, and that counting and marking find the same ones."""

import base64
import binascii
import random
import unicodedata
from collections import Counter
from itertools import islice

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from dpgm.data.corpus import Corpus
from dpgm.data.text import counting, languages, lexicon, scan, words
from dpgm.data.text.tokenizer import Tokenizer


def terms(text, tokenizer=None):
    return [term for _, _, term in (tokenizer or Tokenizer()).spans(text)]


def counted(corpus, row):
    counts = corpus.counts[[row]]
    return {corpus.vocabulary[column]: count for column, count in zip(counts.indices, counts.data, strict=True)}


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("The nation's nations’ NATION’S", "the nation nations nation"),
        ("don't don’t we're they'll O'Brien", "don't don't we they o'brien"),
        ("L'État d’urgence qu'il jusqu'au dell'arte aujourd'hui", "état urgence il au arte aujourd'hui"),
        ("EU AI UN tax C++ c# F#", "eu ai un tax c++ c# f#"),
        ("the U.N. and U.S. or US tell us, e.g. this", "the un and u.s. or u.s. tell us e.g. this"),
        ("e-mail co-operation non-proliferation", "e-mail co-operation non-proliferation"),
        (
            "long-term goodness-of-fit and/or end.Start snake_case",
            "long term goodness of fit and or end start snake_case",
        ),
        ("CO2 mp3 H1N1 3D covid-19", "co2 mp3 h1n1 3d covid-19"),
        (
            "w12 a1 w12345 word_3 t0w5 t12w345 topic_3_word_17 aaa",
            "w12 a1 w12345 word_3 t0w5 t12w345 topic_3_word_17 aaa",
        ),
        ("F-16 word-3 R&D AT&T cats&dogs _stressed_", "f-16 word-3 r&d at&t cats dogs stressed"),
        ('צה"ל ארה״ב "שלום"', 'צה"ל ארה"ב שלום'),
        ("spiegel.de 三十 ASP.NET", "asp net"),
        ("Ein-\nund Ausfuhr", "ein und ausfuhr"),
        ("WHO’s W.H.O. who IT it It", "w.h.o. w.h.o. who i.t. it it"),
        ("บ้านๆ บ้าน ๆ", "บ้าน บ้าน"),
        ("1984 3.14 1,000 $5 10% 21st 1990s ٢٠٢٠ ２０ 0x1F3A deadbeef0042cafe", ""),
        ("see https://example.org/a-b?q=word, www.example.net or (example.com/page)", "see or"),
        ("write to first.last@example.co.uk or <josé@example.fr> today", "write to or today"),
        ("[the guide](https://example.org/guide)", "the guide"),
        ("xxxx ----- \\/\\/ o |_|", ""),
        ("café naïve Ångström ﬁnance Ｆｕｌｌ", "café naïve ångström finance full"),
        ("Straße ÄRGER", "straße ärger"),
        ("МОСКВА Ёлка война", "москва ёлка война"),
        ("ΛΌΓΟΣ λόγος", "λόγος λόγος"),
        ("الْعَرَبِيَّة الحـــكومة", "الْعَرَبِيَّة الحكومة"),
        ("हिन्दी भाषा सरकार।", "हिन्दी भाषा सरकार"),
        ("我们研究经济政策。", "我们 研究 经济 政策"),
        ("臺灣經濟發展", "臺灣 經濟 發展"),
        ("苹果iPhone手机https://example.org/x发布", "苹果 iphone 手机 发布"),
        ("東京でコンピューターを研究する", "東京 で コンピューター を 研究"),
        ("รัฐบาลประกาศนโยบายน้ำ", "รัฐบาล ประกาศ นโยบาย น้ำ"),
        ("경제 정책", "경제 정책"),
        (
            "inter-\nnational gov- \r\n  ern-\nment par¬\nliament soft\xadly hy\xad\nphen",
            "international government parliament softly hyphen",
        ),
        ("Anglo-\nSaxon pre- and post-war", "anglo saxon pre and post-war"),
    ],
)
def test_words(text, expected):
    assert terms(text) == expected.split()
    assert terms(unicodedata.normalize("NFD", text)) == expected.split()


def test_spans_point_into_the_text_as_given():
    text = unicodedata.normalize("NFD", "😀 (L’Été) inter-\nnational 𠀀经济")
    marked = [unicodedata.normalize("NFC", text[start:end]) for start, end, _ in Tokenizer().spans(text)]
    assert marked == ["Été", "inter-\nnational", "𠀀", "经济"]


def test_encoded_files_leave_next_to_nothing():
    data = random.Random(0).randbytes(45 * 200)
    uuencoded = "".join(binascii.b2a_uu(data[at : at + 45], backtick=True).decode() for at in range(0, len(data), 45))
    assert terms(uuencoded) == terms(data.hex()) == []
    assert len(terms(base64.encodebytes(data).decode())) < 10


def test_broken_words_follow_the_spelling_of_the_corpus():
    texts = ["well-\nknown inter- national twenty- fifth", "well-known well-known wellknown international"]
    corpus = Corpus.from_texts(texts)
    assert counted(corpus, 0) == dict.fromkeys(["well", "known", "international", "twenty", "fifth"], 1)


def test_every_stop_word_is_spelled_as_the_texts_will_be():
    for language in languages.known().values():
        if language.code not in ("zh", "ja", "th"):  # Where these are cut depends on their neighbours.
            assert [word for word in language.stop_words if terms(word) != [word] and len(word) > 1] == []


PIECES = [
    *["the", "war", "die", "und", "der", "nicht", "Israel", "I", "US", "us", "ill", "ışık", "için", "ve"],
    *["e", "non", "co", "x", "aa", "www", "com", "org", "uk", "http", "3", "42", "s", "t", "l", "d"],
    *["climate", "change", "Straße", "é", "e\u0301", "经济", "的", "น้ำ", "λόγος", "supercalifragilisticexpialidocious"],
    *"-.,'’/:@_+#()!*\"\xad\n\t\x01\x02\x0e\x00\xa0",
    *["'s", "-\n", "- ", "://", " ", " ", " ", " ", " ", " "],
]
TEXTS = st.lists(st.lists(st.sampled_from(PIECES), max_size=12).map("".join) | st.text(max_size=12), max_size=12)
MIXED = tuple(languages.known()[code] for code in ("en", "de", "tr"))


@pytest.mark.parametrize(
    "tokenizer",
    [
        Tokenizer(),
        Tokenizer(
            languages=MIXED, variants={"war": "conflict"}, spared=frozenset({"42", "x"}), mends={"the-war": True}
        ),
        Tokenizer(languages=MIXED[:1], phrases={"climate change": "climate change", "the war": "war"}),
        Tokenizer(token_pattern=r"[^,]+"),
    ],
)
@settings(max_examples=120, deadline=None, derandomize=True)
@given(texts=TEXTS)
def test_counting_agrees_with_spans(tokenizer, texts):
    expected = [Counter(terms(text, tokenizer)) for text in texts]
    vocabulary = sorted(set().union(*expected))
    result = counting.count(texts, tokenizer, vocabulary, n_jobs=1)
    assert result.counts.toarray().tolist() == [[row[word] for word in vocabulary] for row in expected]
    assert result.tally.n_terms.tolist() == [row.total() for row in expected]


@pytest.mark.parametrize("only_bare", [False, True])
def test_the_native_short_cut_agrees_with_the_rules(only_bare):
    generator = random.Random(0)
    parts = ["war", "Is", "US", "IT", "e", "C", "co", "non", "aa", "www", "com", "uk", "all", "qu", "s", "Education"]
    parts += ["ABCD", "I", "3", "42", "1234567", "d", "XXXX", "http", "doi"]
    joints = [
        "",
        "",
        "-",
        ".",
        "/",
        ",",
        "--",
        ")",
        "'",
        "_",
        ":",
        "://",
        "@",
        "++",
        "#",
        "'s",
        "é",
        "&",
        "’",
        "’s",
        "—",
        "“",
    ]
    drawn = (
        "".join(generator.choice(joints) + generator.choice(parts) for _ in range(generator.choice([1, 2, 2, 3, 9])))
        for _ in range(20_000)
    )
    chunks = [chunk.strip(words.EDGES) for chunk in drawn]
    tokenizer = Tokenizer(spared=frozenset({"42", "i", "s"}))
    is_plain, found, sizes = lexicon.cut_plain(scan.to_arrow(chunks), tokenizer.spared, only_bare=only_bare)
    plain = [chunk for chunk, chosen in zip(chunks, is_plain, strict=True) if chosen]
    assert len(plain) > 1000
    found = iter(found.to_pylist())
    for chunk, size in zip(plain, sizes, strict=True):
        assert list(islice(found, size)) == [span[2] for span in tokenizer.cut(chunk, with_stops=only_bare)], chunk


def test_blocks_and_threads_do_not_change_the_result(monkeypatch):
    generator = random.Random(1)
    texts = [" ".join(generator.choices(PIECES, k=generator.randrange(40))) for _ in range(300)]
    options = {"language": "en,de", "phrases": True}
    whole = Corpus.from_texts(texts, n_jobs=1, **options)
    monkeypatch.setattr(scan, "BLOCK_CHARACTERS", 500)
    for n_jobs in (1, 3):
        parts = Corpus.from_texts(texts, n_jobs=n_jobs, **options)
        assert (parts.vocabulary, parts.tokenizer) == (whole.vocabulary, whole.tokenizer)
        assert (parts.counts != whole.counts).nnz == 0
