"""Time `dpgm fit DATA` from process start to written report, beside tomotopy's fit alone on the same counts."""

import argparse
import shutil
import statistics
import tempfile
from pathlib import Path

from features import command

import dpgm


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path, metavar="DATA")
    parser.add_argument("--repeats", type=int, default=3)
    parser.add_argument("--no-peer", action="store_true")
    parser.add_argument("--cpu", action="store_true", help="give processor seconds")
    arguments = parser.parse_args()

    with tempfile.TemporaryDirectory() as cache, tempfile.TemporaryDirectory() as out:

        def report(name, *words, repeats=arguments.repeats):
            found = []
            for _ in range(repeats):
                if words[0] == "fit":  # A folder that holds the corpus already would spare a fit its reading.
                    shutil.rmtree(out)
                found.append(command(*words, cpu=arguments.cpu, NUMBA_CACHE_DIR=cache))
            times, peaks = zip(*found, strict=True)
            print(f"{name:12} {statistics.median(times):7.2f} s {max(peaks):6.0f} MB", flush=True)
            return statistics.median(times)

        fit = "fit", arguments.data, "--out", out
        report("--help", "--help")
        report("first fit", *fit, repeats=1)
        report("no refits", *fit, "--refits", 0)
        seconds = report("fit", *fit)
        report("transform", "transform", out, arguments.data, "--out", Path(out, "new.csv"), "--overwrite")
        for name in ("topics", "evaluate", "report"):
            report(name, name, out)
        corpus, model = dpgm.Corpus.load(Path(out, "corpus")), dpgm.load(out)

    print(f"{len(corpus):,} documents, {model.n_features_in_:,} words, {model.n_components_} topics")
    if not arguments.no_peer:
        from peers import fit_tomotopy

        peer_seconds = fit_tomotopy(corpus.counts, model.n_components_, 0)[0]
        print(
            f"tomotopy's fit alone: {peer_seconds:.1f} s. The whole command takes {seconds / peer_seconds:.2f} of it."
        )


if __name__ == "__main__":
    main()
