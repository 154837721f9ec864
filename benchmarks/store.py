"""Write articles of planted topics as a file, run `dpgm fit` on it, and print each stage's time and peak memory.

    python benchmarks/store.py COUNTS WORK [--documents 100000 200000] [--topics 20] [--format csv] [--scale 1]

COUNTS is a folder from planted_large.py, whose rows are spelled out as made-up words, with as many stop words again.
Memory is the peak that is not mapped from files, which needs Linux. --scale divides the sizes at which data go to disk.
"""

import argparse
import multiprocessing
import shutil
import threading
import time
from functools import wraps
from itertools import islice, product
from pathlib import Path

import numpy as np
import psutil
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.parquet as pq
from large import mapped_counts
from pyarrow import csv

STOP_WORDS = ["the", "of", "and", "to", "in", "a", "that,", "was", "for", "it.", "with", "The"]


def articles(counts, n_documents):
    syllables = [first + second for first in "bdfgklmnprstvz" for second in "aeiou"]
    words = pa.array([*map("".join, islice(product(syllables, repeat=3), counts.shape[1])), *STOP_WORDS])
    random = np.random.default_rng(0)
    for start in range(0, n_documents, 10_000):
        block = counts[start : min(start + 10_000, n_documents)]
        tokens, rows = np.repeat(block.indices, block.data.astype(int)), np.arange(start, start + block.shape[0])
        tokens = np.column_stack([counts.shape[1] + random.integers(len(STOP_WORDS), size=len(tokens)), tokens]).ravel()
        ends = np.append(0, 2 * block.sum(axis=1).astype(int).cumsum())
        texts = pc.binary_join(pa.ListArray.from_arrays(ends, words.take(tokens)), " ")
        days = np.datetime64("1987-01-01") + rows * 7400 // n_documents
        desks = np.array(["Metro", "Foreign", "Sports"])[rows % 3]
        yield pa.table({"id": [f"article-{row}" for row in rows], "date": days, "desk": desks, "text": texts})


def write(tables, path):
    first = next(tables)
    with (pq.ParquetWriter if path.suffix == ".parquet" else csv.CSVWriter)(path, first.schema) as writer:
        writer.write_table(first)
        for table in tables:
            writer.write_table(table)


def fit(arguments, scale):
    from dpgm import cli
    from dpgm.cli.fitting import Fitting
    from dpgm.cli.refitting import Refitting
    from dpgm.data import folder, spool
    from dpgm.data.sources import content
    from dpgm.em import sampling
    from dpgm.results import writing

    for module, name in [(spool, "IN_MEMORY"), (content, "MOST_HELD"), (folder, "MOST_LOADED")]:
        setattr(module, name, getattr(module, name) // scale)
    sampling.MOST_ENTRIES //= scale
    process, peak = psutil.Process(), [0]

    def watch():
        while True:
            memory = process.memory_info()
            peak[0] = max(peak[0], memory.rss - memory.shared)
            time.sleep(0.05)

    def timed(owner, name, stage):
        function = getattr(owner, name)

        @wraps(function)
        def run(*arguments, **keywords):
            peak[0], start, cpu_start = 0, time.perf_counter(), time.process_time()
            result = function(*arguments, **keywords)
            seconds, cpu_seconds = time.perf_counter() - start, time.process_time() - cpu_start
            print(f"  {stage:8} {seconds:7.1f} s {cpu_seconds:7.1f} CPU s {peak[0] / 1e6:6.0f} MB", flush=True)
            return result

        setattr(owner, name, run)

    threading.Thread(target=watch, daemon=True).start()
    timed(Fitting, "_read", "reading")
    timed(Fitting, "_fit", "fit")
    timed(Refitting, "check", "check")
    timed(writing, "_write_tables", "tables")
    timed(writing, "write_page", "report")
    Fitting.run = lambda fitting, json: fitting.finish()
    cli.main(arguments)


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("counts", type=Path)
    parser.add_argument("work", type=Path)
    parser.add_argument("--documents", type=int, nargs="+", default=[100_000, 200_000])
    parser.add_argument("--format", choices=["csv", "parquet"], default="csv")
    parser.add_argument("--scale", type=int, default=1)
    options, passed_on = parser.parse_known_args()
    options.work.mkdir(parents=True, exist_ok=True)
    for n_documents in options.documents:
        path, out = options.work / f"articles-{n_documents}.{options.format}", options.work / f"results-{n_documents}"
        if not path.exists():
            write(articles(mapped_counts(options.counts, 1), n_documents), path)
        print(f"{n_documents:,} documents, {path.stat().st_size / 1e6:,.0f} MB", flush=True)
        shutil.rmtree(out, ignore_errors=True)
        arguments = ["fit", str(path), "--out", str(out), "--quiet", "--parquet", *passed_on]
        run = multiprocessing.get_context("spawn").Process(target=fit, args=[arguments, options.scale])
        run.start()
        run.join()


if __name__ == "__main__":
    main()
