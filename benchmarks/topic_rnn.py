"""TopicRNN on the Penn Treebank and on IMDB, and its speed against a plain PyTorch language model.

python benchmarks/topic_rnn.py treebank FOLDER [OPTION=VALUE ...]     FOLDER has ptb.{train,valid,test}.txt.gz
python benchmarks/topic_rnn.py speed FOLDER [OPTION=VALUE ...]
python benchmarks/topic_rnn.py imdb imdb.jsonl.xz [OPTION=VALUE ...]  with the fields text, label and split

The options are TopicRNN's, such as context=none or hidden_size=10.
"""

import gzip
import json
import sys
import time
from contextlib import suppress
from pathlib import Path

import numpy as np
import pandas as pd
import torch
from sklearn.feature_extraction.text import TfidfVectorizer
from sklearn.linear_model import LogisticRegression
from sklearn.preprocessing import StandardScaler
from torch import nn

import dpgm
from dpgm.neural.sequences.chunks import PADDING, Documents
from dpgm.neural.sequences.reading import read

ROWS, LENGTH = 48, 32


def documents(folder, split, n_sentences=10):
    with gzip.open(Path(folder) / f"ptb.{split}.txt.gz", "rt") as file:
        lines = file.readlines()
    return ["".join(lines[start : start + n_sentences]) for start in range(0, len(lines), n_sentences)]


def fitted(options, texts, **keywords):
    start = time.process_time()
    model = dpgm.TopicRNN(**options).fit(texts, **keywords)
    print(f"{options}: {model.n_epochs_} epochs in {(time.process_time() - start) / 60:.1f} CPU minutes", flush=True)
    return model


def treebank(folder, options):
    model = fitted(options, documents(folder, "train"), validation=documents(folder, "valid"))
    test = documents(folder, "test")
    found = model.evaluate(test)
    print(f"  {len(model.vocabulary_)} words, {len(model.stop_words_)} stop words, {found['n_tokens']} test tokens")
    print(f"  validation {model.validation_perplexity_:.1f}, test {found['perplexity']:.1f}")
    print(f"  test as one running text {model.perplexity([''.join(test)]):.1f}")
    if model.n_components_:
        print("  leaking the topic vector {:.1f}, the indicator {:.1f}, both {:.1f}".format(*leaking(model, test)))
        print(*(f"  {', '.join(words)}" for words in model.top_words(8)[:10]), sep="\n")
    return model


@torch.no_grad()
def leaking(model, texts):
    """Perplexities that see the answer: topics from the whole document, the true stop-word indicator, and both."""
    network, vocabulary = model._coder
    stream, sums = vocabulary.encode(texts), np.zeros(3)
    vectors = model._coder.document_vector(stream)
    for numbers, _, chunks, states in read(network, Documents(stream, network.bias.device)):
        words, length = chunks.own, states.shape[1]
        honest = network.log_probabilities(words, states, network.vectors(chunks, length)).sum()
        leaked = network.log_probabilities(words, states, vectors[numbers, None].expand(-1, length, -1)).sum()
        gates = network.gate(states)[..., 0]
        gate = nn.functional.logsigmoid(gates.where(words < vocabulary.n_stop_words, -gates))[words != PADDING].sum()
        sums += [leaked.item(), (honest - gate).item(), (leaked - gate).item()]
    return np.exp(-sums / len(stream.ids))


class PlainModel(nn.Module):
    """A language model as it is usually written, with the same sizes and the same tied weights."""

    def __init__(self, n_words, size):
        super().__init__()
        self.embedding, self.gru, self.output = (
            nn.Embedding(n_words, size),
            nn.GRU(size, size),
            nn.Linear(size, n_words),
        )
        self.embedding.weight, self.dropout = self.output.weight, nn.Dropout(0.2)

    def forward(self, words, state):
        outputs, state = self.gru(self.dropout(self.embedding(words)), state)
        return self.output(self.dropout(outputs)), state.detach()


def plain_speed(n_words, size, ids, in_bfloat16, n_steps=30):
    model, state = PlainModel(n_words, size), None
    optimizer = torch.optim.AdamW(model.parameters(), 0.01, fused=True)
    lanes = torch.tensor(ids[: len(ids) // ROWS * ROWS]).long().view(ROWS, -1).T
    for step in range(-2, n_steps):
        if step == 0:
            start = time.perf_counter(), time.process_time()
        words = lanes[(step + 2) * LENGTH :][: LENGTH + 1]
        with torch.autocast("cpu", enabled=in_bfloat16):
            logits, state = model(words[:-1], state)
            loss = nn.functional.cross_entropy(logits.flatten(0, 1), words[1:].flatten())
        loss.backward()
        nn.utils.clip_grad_norm_(model.parameters(), 0.5)
        optimizer.step()
        optimizer.zero_grad()
    return n_steps * ROWS * LENGTH / np.subtract((time.perf_counter(), time.process_time()), start)


def speed(folder, options):
    """Time a second epoch on the first documents, and one more of the words they lack, to keep the output's size."""
    texts = documents(folder, "train")
    lacking = sorted({word for text in texts for word in text.split()} - set("".join(texts[:500]).split()))
    texts, clocks = [*texts[:500], " ".join(lacking)], []
    settings = {"batch_size": ROWS, "truncation": LENGTH, "max_epochs": 2, "validation_fraction": 0, "dropout": 0.2}
    settings["callbacks"] = lambda _: clocks.append((time.perf_counter(), time.process_time()))
    model = dpgm.TopicRNN(**{"n_components": 50} | settings | options).fit(texts)
    ids = model._coder.vocabulary.encode(texts).ids
    speeds = {"TopicRNN": len(ids) / np.subtract(clocks[1], clocks[0])}
    torch.set_num_threads(model.n_jobs or torch.get_num_threads())
    for name, in_bfloat16 in ("plain PyTorch", False), ("plain PyTorch, bfloat16 autocast", True):
        speeds[name] = plain_speed(len(model.vocabulary_), model.hidden_size, ids, in_bfloat16)
    for name, (by_clock, by_cpu) in speeds.items():
        print(f"{name}: {by_clock:,.0f} tokens a second, {by_cpu:,.0f} a CPU second")


def imdb(path, options):
    reviews = pd.read_json(path, lines=True).sample(frac=1, random_state=0)
    train, test = reviews[reviews["split"] == "train"], reviews[reviews["split"] == "test"]

    def report(name, features, test_features):
        """Logistic regression, whose penalty is chosen on the last fifth of the training reviews."""
        cut, labels = len(train) * 4 // 5, train["label"].to_numpy()
        if isinstance(features, np.ndarray):
            scaler = StandardScaler().fit(features)
            features, test_features = (
                scaler.transform(part) / part.shape[1] ** 0.5 for part in (features, test_features)
            )
        tried = [LogisticRegression(C=strength, max_iter=300) for strength in (0.3, 1, 3, 10, 30)]
        best = max(tried, key=lambda one: one.fit(features[:cut], labels[:cut]).score(features[cut:], labels[cut:]))
        error = 1 - best.fit(features, labels).score(test_features, test["label"])
        print(f"  {name}: {error:.2%} error, from {features.shape[1]} features", flush=True)

    model = fitted(options, train["text"])
    features, n_topics = [model.transform(part["text"]) for part in (train, test)], model.n_components_
    print(f"  perplexity {model.validation_perplexity_:.1f} on the words set aside")
    report("transform", *features)
    if n_topics:
        report("its topic vector alone", *(part[:, :n_topics] for part in features))
        report("its state alone", *(part[:, n_topics:] for part in features))
        lda = dpgm.LDA(n_topics, n_jobs=model.n_jobs).fit(train["text"])
        proportions = [lda.transform(part["text"]) for part in (train, test)]
        report("LDA's proportions", *proportions)
        report("their square roots", *map(np.sqrt, proportions))
        weigher = TfidfVectorizer(sublinear_tf=True)
        report("tf-idf", weigher.fit_transform(train["text"]), weigher.transform(test["text"]))
    return model


def main(task, path, *settings):
    options = dict(setting.split("=") for setting in settings)
    for name, value in options.items():
        with suppress(ValueError):
            options[name] = json.loads(value)
    return {"treebank": treebank, "speed": speed, "imdb": imdb}[task](path, options)


if __name__ == "__main__":
    main(*sys.argv[1:])
