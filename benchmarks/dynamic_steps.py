"""Time a step of the amortised dynamic ETM, by dpgm or by TopMost. Run it once for each, with the Python that has it.

TASK is a ready split with `train_time`. Both have TopMost's defaults: 50 topics, 200 documents a step, 300-dimensional
embeddings that are learned, two hidden layers of 800 units, and an LSTM with three layers of 200.
"""

import argparse
import sys
import time
from pathlib import Path
from types import ModuleType

import gpus
import numpy as np
from scipy.sparse import csr_array

N_TOPICS, BATCH_SIZE = 50, 200
# A step costs the same however many documents there are.
N_DOCUMENTS = 20_000


def clocks(device):
    return np.array([gpus.now(device), time.process_time()])


def time_dpgm(counts, times, n_jobs, device):
    """The second epoch, divided by the steps that its documents would take if every batch were full."""
    import dpgm

    marks = []
    shape = {"embedding_size": 300, "learn_embeddings": True, "recurrent_size": 200, "recurrent_layers": 3}
    run = {"batch_size": BATCH_SIZE, "max_epochs": 2, "n_jobs": n_jobs, "device": device}
    model = dpgm.DynamicETM(N_TOPICS, inference="amortized", **shape, **run)
    model.set_params(callbacks=lambda _: marks.append(clocks(device))).fit(counts, times=times)
    return (marks[1] - marks[0]) * BATCH_SIZE / len(times)


def time_topmost(counts, times, n_jobs, device):
    """The median of five runs of steps that follow a first. On the CPU a run is one step."""
    # Its downloader alone needs torchvision.
    sys.modules["topmost.data.download"] = downloader = ModuleType("download")
    downloader.download_dataset = None
    import torch
    from topmost import DETM

    torch.set_num_threads(n_jobs or torch.get_num_threads())
    means = torch.from_numpy(np.array([counts[times == period].mean(axis=0) for period in np.unique(times)]))
    model = DETM(counts.shape[1], len(means), len(times), means.to(device), num_topics=N_TOPICS, device=device)
    model, batch_of = model.to(device), gpus.dense_batches(counts, device)
    periods = torch.from_numpy(times).to(device)
    optimizer, marks = torch.optim.Adam(model.parameters(), lr=0.001), []
    n_steps = 1 if device == "cpu" else 10
    for run in np.arange(6 * n_steps * BATCH_SIZE).reshape(6, n_steps, -1) % len(times):
        for rows in run:
            optimizer.zero_grad()
            model(batch_of(rows), periods[rows])["loss"].backward()
            optimizer.step()
        marks.append(clocks(device))
    return np.median(np.diff(marks, axis=0), axis=0) / n_steps


def main():
    systems = {"dpgm": time_dpgm, "topmost": time_topmost}
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("system", choices=systems)
    parser.add_argument("task", type=Path, metavar="TASK")
    parser.add_argument("--jobs", type=int, help="threads; by default one for each core")
    parser.add_argument("--device", default="cpu", help=gpus.HELP)
    arguments = parser.parse_args()

    arrays = np.load(arguments.task)
    parts, times = tuple(arrays[f"train_{part}"] for part in ("data", "indices", "indptr")), arrays["train_time"]
    rows = np.random.default_rng(0).permutation(len(times))[:N_DOCUMENTS]
    counts = csr_array(parts, shape=(len(times), len(arrays["vocabulary"])), dtype=np.float32)[rows]
    periods = np.unique(times[rows], return_inverse=True)[1]
    wall, cpu = systems[arguments.system](counts, periods, arguments.jobs, arguments.device)
    print(f"{arguments.system}: a step takes {1000 * wall:.1f} ms, and {1000 * cpu:.1f} ms of CPU time")


if __name__ == "__main__":
    main()
