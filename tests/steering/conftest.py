import pytest

import dpgm


@pytest.fixture(scope="session")
def as_corpus():
    """Word i of planted topic k is called tKwI."""

    def name_words(counts, **parts):
        return dpgm.Corpus(counts, [f"t{column // 40}w{column % 40}" for column in range(counts.shape[1])], **parts)

    return name_words
