"""Time a fit by EM in one process of one thread, and in two torchrun nodes of one thread each, on this machine.

python benchmarks/processes.py SPLIT.npz [--topics 49] [--repeats 3]

SPLIT.npz is as for topics.py. Starting the processes and reading the counts are not timed.
"""

import argparse
import os
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import numpy as np
from topics import read_split

import dpgm


def member(options):
    counts, seconds = read_split(options.split)[0], []
    with dpgm.distributed() as team:
        dpgm.ETM(options.topics, n_jobs=1, max_epochs=1).fit(counts[:2000])
        for _ in range(options.repeats):
            before, start = getattr(team, "bytes_exchanged", 0), time.perf_counter()
            model = dpgm.ETM(options.topics, n_jobs=1).fit(counts)
            seconds.append(time.perf_counter() - start)
    if team.rank == 0:
        exchanged = getattr(team, "bytes_exchanged", 0) - before
        np.savez(options.out, seconds=seconds, topics=model.components_, passes=model.n_epochs_, bytes=exchanged)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("split", type=Path)
    parser.add_argument("--topics", type=int, default=49)
    parser.add_argument("--repeats", type=int, default=3)
    parser.add_argument("--out", type=Path, help=argparse.SUPPRESS)
    options = parser.parse_args()
    if options.out:
        return member(options)
    environment = os.environ | {"OMP_NUM_THREADS": "1"}
    torchrun = [sys.executable, "-m", "torch.distributed.run", "--nnodes=2", "--master-addr=127.0.0.1"]
    found = []
    with tempfile.TemporaryDirectory() as folder:
        out = Path(folder) / "found.npz"
        for launchers in ([[sys.executable]], [[*torchrun, f"--node-rank={rank}"] for rank in range(2)]):
            nodes = [subprocess.Popen([*start, *sys.argv, "--out", out], env=environment) for start in launchers]
            if any([node.wait() for node in nodes]):  # noqa: C419 - wait for all
                sys.exit(1)
            found.append(dict(np.load(out)))
    one, two = found
    print(f"one process: {one['seconds'].round(2)} s, {one['passes']} passes")
    print(f"two: {two['seconds'].round(2)} s, {two['passes']} passes, {two['bytes'] / 1e6:.0f} MB exchanged")
    print(f"ratio of the medians: {np.median(one['seconds']) / np.median(two['seconds']):.2f}")
    difference = np.abs(one["topics"] - two["topics"])
    print(f"largest difference: {difference.max():.1e} in a probability, {difference.sum(1).max() / 2:.1e} in a topic")
    return None


if __name__ == "__main__":
    main()
