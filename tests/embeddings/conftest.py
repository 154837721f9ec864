import numpy as np
import pytest

import dpgm

THEMES = {
    "sea": "ship sail harbour anchor captain voyage cargo storm boat",
    "farm": "wheat plough harvest barn cattle meadow orchard barley oats",
    "court": "judge jury verdict statute witness appeal lawyer trial plea",
}


@pytest.fixture(scope="session")
def corpus(letters):
    return dpgm.Corpus.from_texts(letters)


@pytest.fixture(scope="session")
def theme_of():
    """The words of `letters`, and for each theme one more that they never use: boat, oats and plea."""
    return {word: theme for theme, words in enumerate(THEMES.values()) for word in words.split()}


@pytest.fixture(scope="session")
def table(theme_of):
    """Vectors that lie together by theme."""
    random = np.random.default_rng(0)
    return {word: (3 * np.eye(8)[theme] + 0.3 * random.normal(size=8)).astype("f4") for word, theme in theme_of.items()}


@pytest.fixture(scope="session")
def encoder(theme_of, tmp_path_factory):
    """The folder of a tiny BERT, whose tokens lie together by theme."""
    import torch
    import transformers

    folder = tmp_path_factory.mktemp("private") / "tiny-encoder"
    tokens = ["[PAD]", "[UNK]", "[CLS]", "[SEP]", "[MASK]", "the", "and", ".", *theme_of]
    transformers.BertTokenizer(vocab={token: number for number, token in enumerate(tokens)}).save_pretrained(folder)
    sizes = {"hidden_size": 16, "num_hidden_layers": 1, "num_attention_heads": 2, "intermediate_size": 16}
    with torch.random.fork_rng(), torch.no_grad():
        torch.manual_seed(0)
        network = transformers.BertModel(transformers.BertConfig(vocab_size=len(tokens), **sizes))
        for word, theme in theme_of.items():
            network.embeddings.word_embeddings.weight[tokens.index(word), theme] += 1
    network.save_pretrained(folder)
    return folder
