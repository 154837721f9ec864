"""Fit the dynamic topic models to one corpus on one thread, and print their CPU seconds and scores.

TASK is a ready split, as topics.py describes it, with `train_time` and `test_time`. A FIT is a name, or NAME:EPOCHS. A
rate that falls to zero must know its end, so equal time is a matter of choosing the epochs.
"""

import argparse
import time
from functools import partial
from pathlib import Path

import numpy as np
from dynamic import read_task, score

import dpgm

N_TOPICS = 50
MODELS = {
    "lda": partial(dpgm.DynamicLDA, N_TOPICS),
    "lda-rep": partial(dpgm.DynamicLDA, N_TOPICS, inference="reparameterized"),
    "etm-amortized": partial(dpgm.DynamicETM, N_TOPICS, inference="amortized"),
    # The background counts as one of the topics.
    "etm-em": partial(dpgm.DynamicETM, N_TOPICS - 1),
}


def show(model, word):
    """Print the topic that is likeliest to say `word`, in the first, the middle and the last period."""
    topic = int(model.mean_components_[:, model.vocabulary_.tolist().index(word)].argmax())
    path = model.word_trajectories(topic, word)[word]
    for period in (0, len(path) // 2, len(path) - 1):
        words = model.top_words(8, period=path.index[period])[topic]
        print(f"  {word} {path.iloc[period]:.2%} in period {path.index[period]}: {' '.join(words)}")


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("task", type=Path, metavar="TASK")
    parser.add_argument("fits", nargs="*", metavar="FIT", default=list(MODELS), help=", ".join(MODELS))
    parser.add_argument("--words", nargs="+", default=[], help="show the topics of these words through time")
    parser.add_argument("--save", type=Path, help="a folder for the fitted models")
    arguments = parser.parse_args()

    corpus, *held_out = read_task(arguments.task)
    for name, _, epochs in (fit.partition(":") for fit in arguments.fits):
        # Imports and compiling are not timed.
        MODELS[name](max_epochs=1, n_jobs=1).set_params(n_components=3).fit(
            corpus.counts[:300], times=np.arange(300) % 3
        )
        model = MODELS[name](max_epochs=int(epochs) if epochs else None, n_jobs=1)
        if epochs and name == "lda":
            model.set_params(tol=0)
        marks = [time.process_time()]
        model.set_params(callbacks=[lambda _, marks=marks: marks.append(time.process_time())]).fit(corpus)
        cost = (
            f"{time.process_time() - marks[0]:.0f} s, {model.n_epochs_} epochs, the last {marks[-1] - marks[-2]:.1f} s"
        )
        scores = ", ".join(f"{label} {value:.4g}" for label, value in score(model, corpus, *held_out).items())
        print(f"{name}: {cost}; {scores}", flush=True)
        for word in arguments.words:
            show(model, word)
        if arguments.save:
            model.save(arguments.save / f"{name}.dpgm")


if __name__ == "__main__":
    main()
