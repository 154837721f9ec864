"""Compare dpgm's amortised ETM with TopMost's: an epoch's time, peak memory, and the time to good topics.

TASK is a ready split, as topics.py describes it. For the epochs and the memory, both fit 50 topics in batches of 200,
with two hidden layers of 800 units and the same 300-dimensional embeddings, each in a process of its own.
"""

import argparse
import contextlib
import json
import re
import sys
import tempfile
import time
from itertools import product
from pathlib import Path

import gpus
import numpy as np
import psutil
from etm_runs import N_TOPICS
from scipy.sparse import save_npz
from topics import neutral_proportions, read_split

import dpgm
from dpgm import metrics

PEER_FULL_EPOCHS = 200


def run(python, system, folder, n_epochs, device):
    """Return the median seconds of an epoch, the host's peak megabytes and the topics."""
    script = Path(__file__).with_name("etm_runs.py")
    process, peak = psutil.Popen([python, script, system, folder, str(n_epochs), device]), 0
    while process.poll() is None:
        with contextlib.suppress(psutil.Error):
            peak = max(peak, process.memory_info().rss)
        time.sleep(0.02)
    if process.returncode:
        sys.exit(f"The fit by {system} failed.")
    with np.load(folder / "result.npz") as result:
        return float(np.median(result["epochs"])), peak / 1e6, result["topics"]


def scores(topics, split):
    train, seen, unseen, _ = split
    perplexity = metrics.completion_perplexity(neutral_proportions(topics, seen), topics, unseen)
    return f"perplexity {perplexity:.0f}, quality {metrics.evaluate_topics(topics, train)['quality']:.3f}"


def sentences(task, texts):
    columns = {word: column for column, word in enumerate(np.load(task)["vocabulary"].tolist())}
    words = (re.findall(r"\w+", text.lower()) for text in json.loads(texts.read_text())["train"])
    return [[columns[word] for word in text if word in columns] for text in words]


def race(arguments, split):
    """Print the times of an epoch and the memory, and return TopMost's seconds for a whole fit."""
    train = split[0].astype(np.float32)
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        save_npz(folder / "train.npz", train)
        np.save(folder / "vectors.npy", dpgm.ETM(2, embedding_size=300, max_epochs=1).fit(train).word_embeddings_)
        if arguments.texts:
            (folder / "sentences.json").write_text(json.dumps(sentences(arguments.task, arguments.texts)))
        epoch, peak, _ = run(sys.executable, "dpgm", folder, 6, arguments.device)
        peer = arguments.peer_python, "topmost", folder, arguments.peer_epochs, arguments.device
        peer_epoch, peer_peak, peer_topics = run(*peer)
    print(f"An epoch: dpgm {epoch:.3f} s, TopMost {peer_epoch:.3f} s ({peer_epoch / epoch:.1f}x)")
    print(f"Peak memory on the host: dpgm {peak:.0f} MB, TopMost {peer_peak:.0f} MB ({peak / peer_peak:.2f})")
    if arguments.texts:
        print(f"TopMost after {arguments.peer_epochs} epochs: {scores(peer_topics, split)}")
    return PEER_FULL_EPOCHS * peer_epoch


def whole_fit(split, peer_seconds, **options):
    began, cpu_began = time.perf_counter(), time.process_time()
    model = dpgm.ETM(N_TOPICS, inference="amortized", **options).fit(split[0])
    seconds, cpu_seconds = time.perf_counter() - began, time.process_time() - cpu_began
    ratio = f", {peer_seconds / seconds:.0f}x TopMost's {PEER_FULL_EPOCHS} epochs" if peer_seconds else ""
    print(
        f"Seed {model.random_state}, start {model.start}, {model.n_epochs_} epochs: "
        f"{seconds:.1f} s ({cpu_seconds:.1f} s of CPU{ratio}); {scores(model.components_, split)}; "
        f"perplexity by its encoder {model.perplexity(split[1], unseen=split[2]):.0f}",
        flush=True,
    )


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("task", type=Path, metavar="TASK")
    parser.add_argument("--peer-python", help="a Python that has TopMost and gensim; without it, only dpgm's fits run")
    parser.add_argument("--peer-epochs", type=int, default=3, help="at least 2, since the first is not timed")
    parser.add_argument("--texts", type=Path, help='JSON with "train" texts: TopMost fits skip-gram, and is scored')
    parser.add_argument("--fits", type=int, nargs="*", default=[], help="epochs of whole fits; 0 for the default")
    parser.add_argument("--start", choices=["em", "random"], default="em")
    parser.add_argument("--seeds", type=int, default=1)
    parser.add_argument("--jobs", type=int, help="the threads of the whole fits")
    parser.add_argument("--device", default="cpu", help=gpus.HELP)
    arguments = parser.parse_args()

    split = read_split(arguments.task)
    print(f"{arguments.task.name}: {split[0].shape[0]:,} documents, {split[0].shape[1]:,} words")
    # Imports, compiling and a GPU's start are not timed.
    dpgm.ETM(3, inference="amortized", max_epochs=1, device=arguments.device).fit(split[0][:200])
    peer_seconds = race(arguments, split) if arguments.peer_python else None
    for n_epochs, seed in product(arguments.fits, range(arguments.seeds)):
        options = {"max_epochs": n_epochs or None, "start": arguments.start, "n_jobs": arguments.jobs}
        whole_fit(split, peer_seconds, random_state=seed, device=arguments.device, **options)


if __name__ == "__main__":
    main()
