"""Fit the corpus that planted_large.py has written, mapped from disk, and print time, memory and recovery.

python benchmarks/large.py FOLDER [--share 0.1] [--jobs 2]
"""

import argparse
import threading
import time
from pathlib import Path

import numpy as np
import psutil
from scipy.optimize import linear_sum_assignment
from scipy.sparse import csr_array

import dpgm
from dpgm.metrics.words import top_columns
from dpgm.training.checkpoints import Checkpoints


def mapped_counts(folder, share):
    indptr = np.load(folder / "indptr.npy").astype(np.int32)
    indptr = indptr[: 1 + round(share * (len(indptr) - 1))]
    data, indices = (
        np.memmap(folder / name, kind, "c", shape=indptr[-1]) for name, kind in [("data", "f4"), ("indices", "i4")]
    )
    n_words = np.load(folder / "topics.npy", mmap_mode="r").shape[1]
    return csr_array((data, indices, indptr), shape=(len(indptr) - 1, n_words))


def watch_memory(peaks):
    """Record the most memory in use: all of it, and what is not mapped from files. The second needs Linux."""
    process = psutil.Process()
    while True:
        memory = process.memory_info()
        peaks[:] = np.maximum(peaks, [memory.rss, memory.rss - memory.shared])
        time.sleep(0.1)


def time_checkpoints(seconds):
    write = Checkpoints._write

    def timed(*arguments):
        start = time.perf_counter()
        write(*arguments)
        seconds.append(time.perf_counter() - start)

    Checkpoints._write = timed


def recovery(planted, found):
    """Match the topics one to one. Return each pair's Bhattacharyya affinity, and how many of the found topic's
    top 20 words are among the planted one's top 100. A fit ranks the words that topics share lower than they are."""
    affinity = np.sqrt(planted) @ np.sqrt(found, dtype=np.float32).T
    rows, columns = linear_sum_assignment(-affinity)
    pairs = zip(top_columns(planted, 100)[rows], top_columns(found, 20)[columns], strict=True)
    return affinity[rows, columns], np.array([len(np.intersect1d(*pair)) for pair in pairs])


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path)
    parser.add_argument("--share", type=float, default=1.0)
    parser.add_argument("--jobs", type=int)
    options, peaks, writes = parser.parse_args(), np.zeros(2), []
    threading.Thread(target=watch_memory, args=[peaks], daemon=True).start()
    time_checkpoints(writes)
    counts = mapped_counts(options.folder, options.share)
    n_topics = len(np.load(options.folder / "topics.npy", mmap_mode="r"))

    def tell(progress):
        print(
            f"pass {progress.epoch}: {progress.objective:.4f} at {progress.seconds:.0f} s, {peaks / 1e9} GB", flush=True
        )

    start, cpu = time.perf_counter(), time.process_time()
    with dpgm.distributed() as team:
        model = dpgm.ETM(n_topics, random_state=0, n_jobs=options.jobs, callbacks=tell)
        model.fit_resumably(counts, options.folder / f"checkpoint-{options.share}")
    seconds, cpu, memory = time.perf_counter() - start, time.process_time() - cpu, peaks / 1e9
    print(f"{counts.shape[0]:,} documents, {counts.nnz:,} entries, converged: {model.converged_}")
    print(f"{seconds:.0f} s ({cpu:.0f} of CPU); {memory[0]:.2f} GB, of which {memory[1]:.2f} beyond the mapped counts")
    print(f"{len(writes)} checkpoints took {sum(writes) / seconds:.1%} of the time")
    if team.size > 1:
        print(f"{team.bytes_exchanged / 1e9:.2f} GB exchanged")
    affinity, shared = recovery(np.load(options.folder / "topics.npy"), model.components_)
    print(f"{np.sum(shared >= 15)} of {n_topics} topics are recovered: 15 of their top 20 words are right")
    print(f"on average {shared.mean():.1f} are, and at worst {shared.min()}")
    print(f"affinity: least {affinity.min():.3f}, median {np.median(affinity):.3f}")


if __name__ == "__main__":
    main()
