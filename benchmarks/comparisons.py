"""The thesis's comparisons: topic quality against prediction as the vocabulary grows, and with stop words kept.

TEXTS is a JSON Lines file, which may be compressed, with a "text" and a "split" ("train" or "test") in each record.
Results are added to the table as they come, so an interrupted run goes on where it stopped.
"""

import argparse
import time
from pathlib import Path

import matplotlib.pyplot as plt
import numpy as np
import pandas as pd
from sklearn.feature_extraction.text import CountVectorizer

import dpgm

# The least documents for a word, and whether stop words are kept.
SETTINGS = [(100, False), (10, False), (10, True), (5, False)]
MARKERS = "osD^v<>P*X"


def models(n_topics, n_epochs, hidden_size, vectors):
    """The thesis's models from random starts, and then two that it lacks."""
    network = {"start": "random", "max_epochs": n_epochs, "hidden_sizes": (hidden_size, hidden_size)}
    labelled = {"embeddings": vectors, "embedding_weight": 1}
    svi = {"inference": "svi", "start": "random", "local_steps": 5, "batch_size": 1000, "max_epochs": n_epochs}
    return {
        "LDA": dpgm.LDA(n_topics, doc_topic_prior=1, topic_word_prior=1, **svi),
        "NVDM": dpgm.NVDM(n_topics, **network),
        "Δ-NVDM": dpgm.NVDM(n_topics, simplex=True, **network),
        "ProdLDA": dpgm.ProdLDA(n_topics, **network),
        "Labelled ProdLDA": dpgm.ProdLDA(n_topics, embedded=True, **labelled, **network),
        "ETM": dpgm.ETM(n_topics, inference="amortized", learn_embeddings=True, **network),
        "Labelled ETM": dpgm.ETM(n_topics, inference="amortized", **labelled, **network),
        "dpgm's default LDA": dpgm.LDA(n_topics),
        "dpgm's default ETM": dpgm.ETM(n_topics),
    }


def split(records, min_df, keeps_stop_words):
    pruning = {} if keeps_stop_words else {"stop_words": "english", "max_df": 0.7}
    counter = CountVectorizer(token_pattern=r"\b[^\W\d_]{3,}\b", min_df=min_df, **pruning)
    texts = records.text[records.split == "train"]
    train = dpgm.Corpus(counter.fit_transform(texts), counter.get_feature_names_out(), texts)
    return train, counter.transform(records.text[records.split == "test"])


def measure(arguments):
    records = pd.read_json(arguments.texts, lines=True)
    rows = pd.read_csv(arguments.table).to_dict("records") if arguments.table.exists() else []
    for min_df, keeps_stop_words in SETTINGS:
        done = {row["model"] for row in rows if (row["min_df"], row["stop_words"]) == (min_df, keeps_stop_words)}
        if done >= models(1, 1, 1, None).keys():
            continue
        train, test = split(records, min_df, keeps_stop_words)
        skipgram = {"embeddings": "skipgram", "embedding_weight": 1, "embedding_size": arguments.embedding_size}
        vectors = dpgm.ETM(1, max_epochs=1, n_jobs=arguments.jobs, **skipgram).fit(train).word_embeddings_
        for name, model in models(arguments.topics, arguments.epochs, arguments.hidden_size, vectors).items():
            if name not in done:
                start = time.process_time()
                model.set_params(n_jobs=arguments.jobs).fit(train)
                setting = {"min_df": min_df, "stop_words": keeps_stop_words, "words": train.shape[1], "model": name}
                setting["cpu_seconds"] = time.process_time() - start
                rows.append(setting | model.evaluate(test, reference=train))
                pd.DataFrame(rows).to_csv(arguments.table, index=False)
    return pd.DataFrame(rows)


def draw(table, path):
    panels = list(table.groupby(["stop_words", "words"]))
    figure, axes = plt.subplots(1, len(panels), figsize=(12, 3.9), sharey=True, layout="constrained")
    for axis, ((keeps_stop_words, n_words), rows) in zip(axes, panels, strict=True):
        for number, row in enumerate(rows.itertuples()):
            style = {"marker": MARKERS[number], "color": f"C{number}", "s": 70, "label": row.model}
            axis.scatter(-np.log(row.perplexity), row.quality, **style)
        axis.set_title(f"{n_words:,} words" + ", with stop words" * keeps_stop_words, fontsize=11)
        axis.set_xlabel("Held-out log-likelihood per token")
        axis.grid(alpha=0.25)
        axis.spines[["top", "right"]].set_visible(False)
    axes[0].set_ylabel("Topic quality")
    figure.legend(*axes[0].get_legend_handles_labels(), loc="outside lower center", ncols=5, frameon=False)
    figure.savefig(path, dpi=110)


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("texts", type=Path, metavar="TEXTS")
    parser.add_argument("--table", type=Path, default=Path("comparisons.csv"))
    parser.add_argument("--figure", type=Path, default=Path("comparisons.png"))
    parser.add_argument("--topics", type=int, default=50)
    parser.add_argument("--epochs", type=int, default=15)
    parser.add_argument("--hidden-size", type=int, default=300)
    parser.add_argument("--embedding-size", type=int, default=128)
    parser.add_argument("--jobs", type=int)
    arguments = parser.parse_args()

    table = measure(arguments)
    draw(table, arguments.figure)
    columns = ["stop_words", "words"]
    print(table.pivot_table(["perplexity", "quality"], "model", columns, sort=False).round(3).to_string())


if __name__ == "__main__":
    main()
