"""Time the step from strings to counts, against scikit-learn's CountVectorizer with the same words.

    python benchmarks/counting.py DATA [--text COLUMN] [--repeat 1 2 5 10] [--no-peer]

Ours detects the languages and chooses the vocabulary within its time; the peer is handed that vocabulary.
Every measurement has a process of its own. Memory is its peak above what the loaded texts take.
"""

import argparse
import multiprocessing
import threading
import time
from concurrent.futures import ProcessPoolExecutor
from dataclasses import dataclass

import psutil
from sklearn.feature_extraction.text import CountVectorizer

from dpgm.data.corpus import Corpus
from dpgm.data.records import SourceOptions
from dpgm.data.sources import read_records


@dataclass
class Measurement:
    seconds: float
    cpu_seconds: float
    megabytes: float
    n_tokens: int
    vocabulary: list[str]

    def __str__(self) -> str:
        return (
            f"{self.seconds:7.2f} s {self.cpu_seconds:7.2f} CPU s {self.megabytes:7.0f} MB "
            f"{self.n_tokens:13,} tokens of {len(self.vocabulary):,} words"
        )


def measure(texts: list[str], repeat: int, n_jobs: int | None, vocabulary: list[str] | None) -> Measurement:
    """Count with dpgm, or with the peer if a vocabulary is given."""
    texts = texts * repeat
    process, finished = psutil.Process(), threading.Event()
    memory = [process.memory_info().rss]

    def watch() -> None:
        while not finished.wait(0.02):
            memory.append(process.memory_info().rss)

    threading.Thread(target=watch, daemon=True).start()
    start, cpu_start = time.perf_counter(), time.process_time()
    if vocabulary is None:
        corpus = Corpus.from_texts(texts, n_jobs=n_jobs)
        counts, vocabulary = corpus.counts, corpus.vocabulary
    else:
        counts = CountVectorizer(vocabulary=vocabulary).fit_transform(texts)
    seconds, cpu_seconds = time.perf_counter() - start, time.process_time() - cpu_start
    finished.set()
    return Measurement(seconds, cpu_seconds, (max(memory) - memory[0]) / 1e6, int(counts.sum()), vocabulary)


def in_new_process(*arguments: object) -> Measurement:
    with ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as pool:
        return pool.submit(measure, *arguments).result()


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("data", help="a file or folder that dpgm reads")
    parser.add_argument("--text", help="the text column")
    parser.add_argument("--repeat", type=int, nargs="+", default=[1], help="how many times over to count the data")
    parser.add_argument("--jobs", type=int, help="threads for dpgm (default: every core)")
    parser.add_argument("--no-peer", action="store_true", help="measure dpgm alone")
    arguments = parser.parse_args()

    texts = read_records(arguments.data, SourceOptions(text=arguments.text)).texts
    if texts is None:
        parser.error("the data must be texts, not counts")
    for repeat in arguments.repeat:
        print(f"{repeat * len(texts):,} documents, {repeat * sum(map(len, texts)) / 1e6:,.0f} million characters")
        ours = in_new_process(texts, repeat, arguments.jobs, None)
        print(f"  dpgm            {ours}", flush=True)
        if not arguments.no_peer:
            peer = in_new_process(texts, repeat, None, ours.vocabulary)
            print(f"  CountVectorizer {peer}")
            ratios = peer.seconds / ours.seconds, peer.cpu_seconds / ours.cpu_seconds
            print("  dpgm is {:.1f} times as fast ({:.1f} by CPU time)".format(*ratios), flush=True)


if __name__ == "__main__":
    main()
