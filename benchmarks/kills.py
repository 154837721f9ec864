"""Kill `dpgm fit` at random moments, for each family of models, and compare the resumed model with an unbroken one's.

python benchmarks/kills.py FOLDER [--kills 20]
"""

import argparse
import shutil
import subprocess
import sys
import time
from pathlib import Path

import numpy as np
import pandas as pd

import dpgm

# Each takes a few seconds, so that there is time for checkpoints.
FITS = {
    "etm": "texts.csv --topics 8 --tol 0 --max-epochs 500 --refits 0",
    "dynamic-etm": "texts.csv --time year --topics 8 --tol 0 --max-epochs 300 --refits 0",
    "prodlda": "texts.csv --topics 8 --max-epochs 15 --hidden-sizes 50 --refits 0",
    "topic-rnn": "texts.csv --topics 8 --hidden-size 16 --max-epochs 3",
    "vae": "numbers.npy --latents 2 --max-epochs 40",
    "presgan": "numbers.npy --latents 2 --max-epochs 10",
    "rbm": "bits.npy --latents 12 --max-epochs 300",
}


def write_inputs(folder, random):
    words = np.array([f"{a}{b}{c}" for a in "bcdfg" for b in "aeiou" for c in "klmnprstvz"])
    chances = random.dirichlet(np.full(8, 0.2), 2000) @ random.dirichlet(np.full(len(words), 0.05), 8)
    texts = [" ".join(random.choice(words, 60, p=row)) for row in chances]
    pd.DataFrame({"text": texts, "year": random.integers(1990, 2000, 2000)}).to_csv(folder / "texts.csv", index=False)
    numbers = np.sin(random.normal(size=(3000, 2)) @ random.normal(size=(2, 12)))
    np.save(folder / "numbers.npy", numbers)
    np.save(folder / "bits.npy", (numbers > 0).astype(np.float32))


def start(folder, name, out, *extra):
    command = [sys.executable, "-m", "dpgm", "fit", *FITS[name].split(), "--model", name, "--jobs", "1", "--out", out]
    pipes = {"stdout": subprocess.DEVNULL, "stderr": subprocess.PIPE}
    return subprocess.Popen([*command, *extra], cwd=folder, text=True, **pipes)


def finish(process):
    told = process.communicate()[1]
    if process.returncode:
        sys.exit(told)
    return told


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path)
    parser.add_argument("--kills", type=int, default=20)
    options, random, seconds = parser.parse_args(), np.random.default_rng(0), {}
    folder = options.folder
    folder.mkdir(parents=True)
    write_inputs(folder, random)
    n_killed = 0
    while n_killed < options.kills:
        name, out = list(FITS)[n_killed % len(FITS)], folder / "killed"
        if name not in seconds:
            began = time.perf_counter()
            finish(start(folder, name, name))
            seconds[name] = time.perf_counter() - began
        shutil.rmtree(out, ignore_errors=True)
        # The first quarter of a run is imports.
        moment, process = random.uniform(0.25, 1), start(folder, name, out.name)
        time.sleep(moment * seconds[name])
        if process.poll() is not None:
            seconds[name] *= 0.8
            continue
        process.kill()
        process.communicate()
        n_killed += 1
        if (out / "model.dpgm").exists():
            dpgm.load(out)
        told = finish(start(folder, name, out.name, "--resume"))
        how = "from a checkpoint" if "Going on" in told else "had finished" if "already" in told else "afresh"
        is_same = (out / "model.dpgm").read_bytes() == (folder / name / "model.dpgm").read_bytes()
        print(f"{name:12} killed at {moment:.0%}, {how}: {'identical' if is_same else 'DIFFERENT'}", flush=True)


if __name__ == "__main__":
    main()
