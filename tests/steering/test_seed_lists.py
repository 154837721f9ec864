import pytest
from hypothesis import given
from hypothesis import strategies as st

import dpgm
from dpgm.data.seed_lists import MISSING, STOP_WORD, match_lists, read_lists
from dpgm.errors import InputError

LISTS = {"Sea trade": ["ship", "north wind", "cargo"], "farm": ["wheat", "blé"]}


@pytest.mark.parametrize(
    "typed",
    [
        "Sea trade: ship, north wind, cargo\nfarm: wheat, blé",
        "# Mine: a draft\r\n\r\nSea trade = ship; north wind;\r\n  cargo,  # more to come\r\nfarm : wheat ,blé\r\n",
        "---\nSea trade:\n  - ship\n  - north wind\n  - cargo\nfarm: [wheat, 'blé']",
        "1. **Sea trade**: “ship”, “north wind”, cargo\n2. farm: wheat\n3. Farm: blé, wheat",
        "[Sea trade]\nship\nnorth wind\ncargo\n\n[farm]\nwheat\nblé",
        '"Sea trade" = ["ship", "north wind", "cargo"]\nfarm = [\n  "wheat",\n  "blé",\n]',
        '{"Sea trade": ["ship", "north wind", "cargo"], "farm": "wheat, blé"}',
        'Topic,Words\nSea trade,"ship, north wind, cargo"\nfarm,"wheat, blé"',
        "word;topic\nship;Sea trade\nwheat;farm\nnorth wind;Sea trade\ncargo;Sea trade\nblé;farm",
        "topic\tword 1\tword 2\tword 3\nSea trade\tship\tnorth wind\tcargo\nfarm\twheat\tblé\t",
        "farm,Sea trade\nwheat,ship\nblé,north wind\n,cargo",
        "farm,wheat,blé\nSea trade,ship,north wind,cargo",
    ],
)
@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16"])
def test_files_as_people_type_them(tmp_path, typed, encoding):
    (tmp_path / "seeds").write_bytes(typed.encode(encoding))
    assert read_lists(tmp_path / "seeds") == read_lists(str(tmp_path / "seeds")) == LISTS


@pytest.mark.parametrize(
    ("typed", "cause"),
    [
        ("sea,farm\nship,wheat\nsail,barn", "rows or columns"),
        ("ship sail\nwheat barn", "Line 1 .* no named list"),
        ("sea: ship; farm: wheat", "several lists"),
        ("sea:\nfarm: wheat", "'sea' has no words"),
        ('{"sea": ["ship",]}', "not valid JSON"),
        ("# nothing", "holds no list"),
    ],
)
def test_an_unclear_file_is_refused(tmp_path, typed, cause):
    (tmp_path / "seeds.txt").write_text(typed)
    with pytest.raises(InputError, match=cause):
        read_lists(tmp_path / "seeds.txt")


@pytest.mark.parametrize("value", ["absent.txt", r"C:\absent.txt", [["ship"], ["wheat"]], 3])
def test_what_is_no_named_list_is_refused(value):
    with pytest.raises(InputError, match=r"name"):
        read_lists(value)


WORDS = st.text("abcé", min_size=1, max_size=5)


@given(st.dictionaries(WORDS, st.lists(WORDS, min_size=1, unique=True), min_size=1))
def test_flags_and_mappings_agree(lists):
    assert read_lists([f"{name}: {', '.join(words)}" for name, words in lists.items()]) == read_lists(lists) == lists


def test_seeds_are_read_as_the_texts_were(letters):
    corpus = dpgm.Corpus.from_texts([text + " North wind" for text in letters], variants="north wind, harbor=harbour")
    typed = ["SHIP", "North Wind", "harbor", "harbour", "ba*", "judge jury", "the", "zebra", "zz*"]
    (seeds,) = match_lists({"list": typed}, corpus.vocabulary, corpus.tokenizer).values()
    found = [corpus.vocabulary[seed.column] for seed in seeds if seed.column is not None]
    assert found == ["ship", "north wind", "harbour", "barley", "barn", "judge", "jury"]
    assert [seed.problem for seed in seeds[7:]] == [STOP_WORD, MISSING, MISSING]


def test_seeds_find_their_lemmas(letters):
    pytest.importorskip("simplemma")
    corpus = dpgm.Corpus.from_texts([text + " The oxen and an ox." for text in letters], lemmas=True)
    assert match_lists({"farm": ["Oxen"]}, corpus.vocabulary, corpus.tokenizer)["farm"][0].word == "ox"


def test_counts_match_in_any_case():
    (seeds,) = match_lists({"list": ["nato", "Cold War", "US"]}, ["us", "NATO", "cold_war", "US"], None).values()
    assert [seed.column for seed in seeds] == [1, 2, 3]


@pytest.fixture
def windy(letters):
    return [
        text + (" A north wind.", " The north field.", " They wind up.")[row % 3] for row, text in enumerate(letters)
    ]


@pytest.mark.parametrize("kind", [dpgm.ETM, dpgm.DynamicETM])
def test_a_phrase_is_one_seed(windy, kind):
    model = kind(3, seed_words={"sea": ["North wind", "ship", "wheat judge"]}).fit(windy, times=[1, 2] * 45)
    assert model.seed_table()["word"].tolist() == ["north wind", "ship", "wheat judge"]
    assert model.seed_table()["documents"].tolist()[::2] == [30, 0]


def test_a_list_without_commas_is_still_its_words(letters):
    model = dpgm.ETM(3, seed_words=["sea: ship sail", "law: judge jury"]).fit([*letters, "ship sail"])
    assert model.seed_table()["word"].tolist() == ["ship", "sail", "judge", "jury"]


@pytest.mark.filterwarnings("ignore:The seed list")
def test_a_phrase_that_was_counted_as_words_is_named(windy):
    with pytest.warns(UserWarning, match='--keep-words "north wind"'):
        dpgm.ETM(3, seed_words="sea: north wind, ship").fit(dpgm.Corpus.from_texts(windy))
