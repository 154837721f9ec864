import json
import unicodedata

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from dpgm.data.sequences import END, UNKNOWN, Vocabulary, looks_tokenized
from dpgm.errors import InputError


def learn(texts, size=1000, tokenization="auto"):
    return Vocabulary.learn(texts, size, tokenization)[0]


def words_of(text, tokenization="words"):
    vocabulary = learn([text, text], tokenization=tokenization)
    return [vocabulary.words[number] for number in vocabulary.encode([text]).ids[:-1]]


@pytest.mark.parametrize(
    ("text", "words"),
    [
        ("\ufeffThe cat,\u00a0I think, isn’t (well-known)...", "the cat , i think , isn't ( well-known ) ..."),
        ("The U.S. paid $1,000.50 at 9:30--or not?", "the u.s. paid $ 1,000.50 at 9:30 -- or not ?"),
        ("Привет, мир!", "привет , мир !"),
        ("यह किताब है।", "यह किताब है ।"),
        ("هل هذا كتاب؟", "هل هذا كتاب ؟"),
        ("我们喜欢音乐，iPhone很好。", "我们 喜欢 音乐 , iphone 很好 。"),
        ("ฉันกินข้าว", "ฉัน กิน ข้าว"),
        (unicodedata.normalize("NFD", "Café fer\xadmé"), "café fermé"),
    ],
)
def test_words_and_punctuation_are_kept_in_order(text, words):
    assert words_of(text) == words.split()
    assert not looks_tokenized([text])


@pytest.mark.parametrize(
    "text",
    [
        " mr. <unk> is n't worth $ N in the u.s. since 3\\/4 ",
        "Do you like _UNK ? I do n't , `` really '' ...",
        "我们 喜欢 音乐 ， 也 喜欢 书本 。",
    ],
)
def test_a_tokenized_corpus_is_left_as_it_is(text):
    vocabulary = learn([text])
    assert vocabulary.decode(vocabulary.encode([text]).ids) == text.strip()
    assert len(vocabulary) == 2 + len(set(text.split()) - {"<unk>", "_UNK"})


def test_spaces_before_french_punctuation_do_not_make_it_tokenized():
    assert not looks_tokenized(["Vous venez ? Oui, demain ! Il pleut, mais nous partons."])


def test_the_choice_can_be_made_by_hand():
    assert words_of("Yes, no", "spaces") == ["Yes,", "no"]
    assert words_of("Yes , NO .", "words") == ["yes", ",", "no", "."]


def test_a_corpus_own_mark_is_the_unknown_word():
    vocabulary = learn(["a _UNK b ."])
    assert vocabulary.encode(["_UNK new"]).ids.tolist() == [UNKNOWN, UNKNOWN, END]


def test_rare_words_are_unknown_unless_most_words_are_rare():
    assert learn(["b a b c b a b"]).words[2:] == ("b", "a")
    assert learn(["b a b c b a b"], size=1).words[2:] == ("b",)
    assert learn(["b a b c"]).words[2:] == ("b", "a", "c")


def test_decoding_closes_up_punctuation():
    for text in ("well, (it) is.", "我们喜欢音乐。很好。"):
        vocabulary = learn([text, text])
        assert vocabulary.decode(vocabulary.encode([text]).ids) == text


@pytest.mark.parametrize("text", ["a " * 11, "a," * 6, "中" * 10**6])
def test_a_text_past_the_limit_is_refused(text):
    with pytest.raises(InputError, match=r"Text 1 .* at most 10 words"):
        Vocabulary.learn(["a " * 10, text], 5, "words", most_words=10)


def test_a_newer_vocabulary_is_refused():
    with pytest.raises(InputError, match="newer"):
        Vocabulary.from_json(learn(["a"]).to_json() | {"rules": 99})


@settings(max_examples=100, deadline=None, derandomize=True)
@given(st.lists(st.text(), max_size=5), st.sampled_from(["words", "spaces"]))
def test_any_texts_keep_their_rows_and_end_once(texts, tokenization):
    vocabulary, lengths = Vocabulary.learn(["a", *texts], 5, tokenization)
    stream = Vocabulary.from_json(json.loads(json.dumps(vocabulary.to_json()))).encode(texts)
    assert (stream.bounds[1:] - stream.bounds[:-1] - 1).tolist() == lengths[1:]
    assert (stream.ids == END).nonzero()[0].tolist() == (stream.bounds[1:] - 1).tolist()
    assert stream.ids.tolist() == vocabulary.encode(texts).ids.tolist()
