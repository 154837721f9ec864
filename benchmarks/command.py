"""Time `dpgm fit DATA` from process start to written report, beside tomotopy's fit alone on the same counts."""

import argparse
import contextlib
import os
import shutil
import statistics
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import psutil
from peers import fit_tomotopy

import dpgm


def run(*arguments, cache):
    """Return the seconds and the peak megabytes of one command, whose compiled kernels are kept in `cache`."""
    command = [sys.executable, "-m", "dpgm", *map(str, arguments)]
    start, peak = time.perf_counter(), 0
    process = psutil.Popen(command, stdout=subprocess.DEVNULL, env=os.environ | {"NUMBA_CACHE_DIR": cache})
    while process.poll() is None:
        with contextlib.suppress(psutil.Error):
            peak = max(peak, process.memory_info().rss)
        time.sleep(0.01)
    if process.returncode:
        sys.exit(f"{' '.join(command)} failed.")
    return time.perf_counter() - start, peak / 1e6


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path, metavar="DATA")
    parser.add_argument("--repeats", type=int, default=3)
    parser.add_argument("--no-peer", action="store_true")
    arguments = parser.parse_args()

    with tempfile.TemporaryDirectory() as cache, tempfile.TemporaryDirectory() as out:

        def plainly(*command):
            return run(*command, cache=cache)

        def report(name, *command, repeats=arguments.repeats, runner=plainly):
            times, peaks = zip(*(runner(*command) for _ in range(repeats)), strict=True)
            print(f"{name:12} {statistics.median(times):7.2f} s {max(peaks):6.0f} MB", flush=True)
            return statistics.median(times)

        def afresh(*options):
            """A folder that holds the corpus already would spare a fit its reading."""
            shutil.rmtree(out)
            return run("fit", arguments.data, "--out", out, "--quiet", *options, cache=cache)

        report("--help", "--help")
        report("first fit", repeats=1, runner=afresh)
        report("no refits", "--refits", 0, runner=afresh)
        seconds = report("fit", runner=afresh)
        report("transform", "transform", out, arguments.data, "--out", Path(out, "new.csv"), "--overwrite", "--quiet")
        for name in ("topics", "evaluate", "report"):
            report(name, name, out)
        corpus, model = dpgm.Corpus.load(Path(out, "corpus")), dpgm.load(out)

    print(f"{len(corpus):,} documents, {model.n_features_in_:,} words, {model.n_components_} topics")
    if not arguments.no_peer:
        peer_seconds = fit_tomotopy(corpus.counts, model.n_components_, 0)[0]
        print(
            f"tomotopy's fit alone: {peer_seconds:.1f} s. The whole command takes {seconds / peer_seconds:.2f} of it."
        )


if __name__ == "__main__":
    main()
