"""Word embeddings: skip-gram against gensim's, and the topics that each source gives.

TASK is a ready split, as `topics.py --help` describes, beside a file TASK.texts.json whose list "train" has the
text of each training document.
"""

import argparse
import json
import time
from pathlib import Path

import numpy as np
import pandas as pd
from joblib import cpu_count
from scipy.stats import spearmanr
from topics import measure, read_split

import dpgm
from dpgm.embeddings.sentences import Sentences
from dpgm.embeddings.spectral import unit_rows
from dpgm.parallel import Workers

JUDGED_WORDS, NEIGHBOURS = 3000, 10


def read_task(path, *, with_texts=True):
    split = read_split(path)
    texts = json.loads(path.with_suffix(".texts.json").read_bytes())["train"] if with_texts else None
    return dpgm.Corpus(split[0], np.load(path)["vocabulary"], texts), split


def judge(vectors, corpus, held_out):
    """The NPMI of common words with their neighbours in held-out documents, and the agreement with WordSim-353."""
    from gensim.test.utils import datapath

    nothing = np.zeros_like(next(iter(vectors.values())))
    matrix = unit_rows(np.array([vectors.get(word, nothing) for word in corpus.vocabulary]))
    judged = np.argsort(-corpus.counts.sum(axis=0))[:JUDGED_WORDS]
    nearest = np.argsort(-matrix[judged] @ matrix.T)[:, 1 : 1 + NEIGHBOURS]
    presence = (held_out > 0).astype(np.float32).T.tocsr()
    single = presence.mean(axis=1)
    joint = np.take_along_axis((presence[judged] @ presence.T).toarray(), nearest, 1) / held_out.shape[0]
    with np.errstate(all="ignore"):
        npmi = np.where(joint > 0, np.log(joint / single[judged, None] / single[nearest]) / -np.log(joint), -1)
    rows = dict(zip(corpus.vocabulary, matrix, strict=True))
    pairs = pd.read_csv(datapath("wordsim353.tsv"), sep="\t", comment="#", header=None).itertuples(index=False)
    known = [
        (rows[a.lower()] @ rows[b.lower()], score) for a, b, score in pairs if {a.lower(), b.lower()} <= rows.keys()
    ]
    return {"npmi": npmi.mean(), "wordsim": spearmanr(known).statistic}


def against_gensim(arguments):
    """gensim is handed the very lists of words that dpgm has to find in the texts within its time."""
    from gensim.models import Word2Vec

    corpus, (_, seen, unseen, _) = read_task(arguments.task)
    stream = Sentences.of(corpus, Workers(1)).stream
    lists = [part.tolist() for part in np.split(np.array(corpus.vocabulary, object)[stream.ids], stream.bounds[1:-1])]
    size, window, negatives, method = arguments.size, arguments.window, arguments.negatives, arguments.method
    shared = {"window": window, "epochs": 5}
    rate = 0.025 if method == "skipgram" else 0.05

    def ours(seed, corpus=corpus):
        return dpgm.embed(
            corpus, method, size=size, negatives=negatives, random_state=seed, n_jobs=arguments.jobs, **shared
        )

    def theirs(seed):
        settings = {"vector_size": size, "negative": negatives, "sg": method == "skipgram", "alpha": rate, **shared}
        found = Word2Vec(lists, min_count=1, seed=seed, workers=arguments.jobs, **settings).wv
        return dict(zip(found.index_to_key, found.vectors, strict=True))

    ours(0, corpus[:20])  # Compiling is not timed.
    for seed in range(arguments.seeds):
        for system, train in {"dpgm": ours, "gensim": theirs}.items():
            start, cpu_start = time.perf_counter(), time.process_time()
            vectors = train(seed)
            times = {"seconds": time.perf_counter() - start, "cpu_seconds": time.process_time() - cpu_start}
            yield {"system": system, **times, **judge(vectors, corpus, seen + unseen)}


def by_source(arguments):
    """The background counts as one of the topics. The time includes importing and loading an encoder."""
    corpus, split = read_task(arguments.task, with_texts=not arguments.counts_only)
    dpgm.ETM(3, embeddings="skipgram").fit(corpus[:20])  # Compiling is not timed.
    for source in arguments.embeddings:
        for seed in range(arguments.seeds):
            options = {"guidance": arguments.guidance, "download": arguments.download, "n_jobs": arguments.jobs}
            model = dpgm.ETM(arguments.topics - 1, embeddings=source, random_state=seed, **options)
            start, cpu_start = time.perf_counter(), time.process_time()
            model.fit(corpus)
            seconds, cpu_seconds = time.perf_counter() - start, time.process_time() - cpu_start
            fitted = seconds, np.vstack([model.components_, model.background_]), model.transform
            figures = measure(lambda *_, fitted=fitted: fitted, split, arguments.topics, seed, None)
            own = model.perplexity(split[1], unseen=split[2])
            yield {"system": source, "cpu_seconds": cpu_seconds, **figures, "own_perplexity": own}


def main():
    shared = argparse.ArgumentParser(add_help=False)
    shared.add_argument("task", type=Path, metavar="TASK")
    shared.add_argument("--seeds", type=int, default=3)
    shared.add_argument("--jobs", type=int, default=cpu_count())
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    commands = parser.add_subparsers(required=True)

    gensim = commands.add_parser("gensim", parents=[shared], help="train word vectors beside gensim")
    gensim.add_argument("--method", choices=["skipgram", "cbow"], default="skipgram")
    gensim.add_argument("--size", type=int, default=300)
    gensim.add_argument("--window", type=int, default=4)
    gensim.add_argument("--negatives", type=int, default=10)
    gensim.set_defaults(run=against_gensim)

    topics = commands.add_parser("topics", parents=[shared], help="fit the ETM with each source of embeddings")
    topics.add_argument("--embeddings", nargs="+", default=["spectral", "skipgram", "cbow"])
    topics.add_argument("--topics", type=int, default=50)
    topics.add_argument("--guidance", type=float)
    topics.add_argument("--download", action="store_true")
    topics.add_argument("--counts-only", action="store_true", help="give the fit the vocabulary but no texts")
    topics.set_defaults(run=by_source)

    arguments = parser.parse_args()
    print(pd.DataFrame(arguments.run(arguments)).groupby("system", sort=False).mean().round(3).to_string())


if __name__ == "__main__":
    main()
