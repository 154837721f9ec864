"""The time of a sweep, the agreement of consensus fits, and the number that "auto" chooses.

DATA is a ready split, as for topics.py, whose training documents are used; or anything that `dpgm fit` reads.
"""

import argparse
import time
from functools import partial
from itertools import combinations
from pathlib import Path

import numpy as np
from scipy.optimize import linear_sum_assignment
from scipy.sparse import csr_array

import dpgm
from dpgm.metrics import top_columns

N_TOPICS = 50


def read(path, paragraphs):
    if path.suffix != ".npz":
        return dpgm.read_corpus(path, paragraphs=paragraphs).counts
    arrays = np.load(path)
    parts = tuple(arrays[f"train_{part}"] for part in ("data", "indices", "indptr"))
    return csr_array(parts, shape=(len(parts[2]) - 1, len(arrays["vocabulary"])))


def tomotopy(counts, seed):
    from peers import fit_tomotopy

    return fit_tomotopy(counts, N_TOPICS, seed)


def timed(label, function):
    wall, processor = time.perf_counter(), time.process_time()
    result = function()
    print(f"{label}: {time.perf_counter() - wall:.1f} s, {time.process_time() - processor:.1f} CPU seconds", flush=True)
    return result


def shared_words(first, second):
    """The mean share of their top 20 words that topics have in common, paired so as to make it largest."""
    first, second = top_columns(first, 20), top_columns(second, 20)
    shares = (first[:, None, :, None] == second[None, :, None, :]).sum(axis=(2, 3)) / 20
    return shares[linear_sum_assignment(shares, maximize=True)].mean()


def agreement(counts, jobs, with_peer):
    systems = {
        "one fit": lambda part, seed: dpgm.ETM(N_TOPICS, random_state=seed, n_jobs=jobs).fit(part).components_,
        "consensus": lambda part, seed: (
            dpgm.consensus(dpgm.ETM(N_TOPICS, random_state=seed, n_jobs=jobs), part).components_
        ),
    } | ({"tomotopy": lambda part, seed: tomotopy(part, seed)[1]} if with_peer else {})
    size = counts.shape[0]
    samples = [counts[np.sort(np.random.default_rng(seed).permutation(size)[: int(0.8 * size)])] for seed in range(4)]
    for name, fit in systems.items():
        topics = timed(name, lambda fit=fit: [fit(part, seed) for seed, part in enumerate(samples)])
        pairs = [shared_words(*pair) for pair in combinations(topics, 2)]
        print(f"  {np.mean(pairs):.3f} of the top 20 words are shared; by pair: {np.round(pairs, 3)}")


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("what", choices=["sweep", "consensus", "auto"])
    parser.add_argument("data", type=Path, nargs="+")
    parser.add_argument("--paragraphs", action="store_true")
    parser.add_argument("--no-peer", dest="with_peer", action="store_false", help="leave out tomotopy")
    parser.add_argument("--jobs", type=int)
    options = parser.parse_args()
    for path in options.data:
        counts, jobs = read(path, options.paragraphs), options.jobs
        print(f"{path.name}: {counts.shape[0]:,} documents, {counts.shape[1]:,} words")
        dpgm.ETM(2, max_epochs=2).fit(counts[:100]).perplexity(counts[:100])  # Compiling is not timed.
        if options.what == "consensus":
            agreement(counts, jobs, options.with_peer)
            continue
        numbers = range(10, 81, 10) if options.what == "sweep" else None
        print(timed(options.what, partial(dpgm.sweep, counts, numbers, n_jobs=jobs)))
        if options.what == "sweep" and options.with_peer:
            print(f"One fit by tomotopy: {tomotopy(counts, 0)[0]:.1f} s")


if __name__ == "__main__":
    main()
