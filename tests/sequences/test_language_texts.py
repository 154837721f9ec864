import numpy as np
import pytest
from scipy.sparse import csr_array

import dpgm
from dpgm.data.language import LanguageVocabulary, as_texts
from dpgm.errors import InputError

SENTENCES = [" the <unk> rose N points ", " mr. Smith 's firm fell "]
TOKENS = ["the", "<unk>", "rose", "N", "points", "<eos>", "mr.", "Smith", "'s", "firm", "fell", "<eos>"]


def learn(texts, stop_words=None, tokenization="auto"):
    return LanguageVocabulary.of(as_texts(texts), 10_000, tokenization, stop_words)


@pytest.mark.parametrize(
    "text",
    [
        "\n".join(SENTENCES),
        "\ufeff" + "\r\n\r\n".join(SENTENCES) + "\r\n",
        "<eos>".join(SENTENCES),
        " </s>\n".join([*SENTENCES, ""]),
        "\n<eos>".join(SENTENCES),
        TOKENS,
        TOKENS[:-1],
    ],
)
def test_tokenized_text_counts_each_word_and_each_sentences_end(text):
    vocabulary, stream = learn([text])
    assert [vocabulary.spelled()[number] for number in stream.ids] == TOKENS
    assert sorted(vocabulary.spelled()) == sorted(set(TOKENS))
    assert np.array_equal(vocabulary.encode(as_texts([text])).ids, stream.ids)
    assert vocabulary.has_sentences


def test_line_ends_in_prose_are_spaces():
    vocabulary, stream = learn(["The ship sails,\r\nand the ship sinks.", "The ship sails, and the ship sinks."])
    assert np.array_equal(*np.split(stream.ids, 2))
    assert not vocabulary.has_sentences


@pytest.mark.parametrize(
    ("listed", "expected"), [(None, {"the", "N", "mr.", "'s", ","}), (["Rose", "absent"], {"rose", ","}), ([], {","})]
)
def test_stop_words_come_first(listed, expected):
    vocabulary, _ = learn([[*TOKENS, ","]], listed)
    assert set(vocabulary.spelled()[: vocabulary.n_stop_words]) == expected | {"<eos>", "<unk>"}


def test_a_token_of_a_list_may_hold_spaces():
    tokens = [["New York", "grows"], ["New York", "sleeps"]]
    assert "New York" in learn(tokens)[0].words
    assert "New York" in learn(dpgm.Corpus.from_texts(tokens))[0].words


def test_written_words_follow_a_prompt_that_stays_as_typed():
    vocabulary, stream = learn(["ships sail, crews row."] * 2)
    assert vocabulary.write(stream.ids[2:7], after="Old  SHIPS") == "Old  SHIPS, crews row."
    assert vocabulary.write(stream.ids[3:7], after="Then") == "Then crews row."


@pytest.mark.parametrize(
    ("given", "message"),
    [
        (csr_array(np.ones((3, 4))), "order of the words"),
        (np.ones((3, 4)), "order of the words"),
        (dpgm.Corpus(np.ones((3, 4))), "order of the words"),
        ("one text", "list of strings"),
        ([], "no documents"),
        (["", " "], "all empty"),
        (["the and of the and of"], "stop word"),
    ],
)
def test_what_cannot_be_read_is_refused(given, message):
    with pytest.raises(InputError, match=message):
        learn(given)
