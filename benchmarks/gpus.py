"""Timing on a GPU, which works behind the host."""

import time

HELP = '"cpu", "cuda" or "cuda:1", for both sides'


def now(device):
    """Return the time, once the device has done all that it was given."""
    if device != "cpu":
        import torch

        torch.get_device_module(device).synchronize(device)
    return time.perf_counter()


def dense_batches(counts, device):
    """Return a function from row numbers to dense counts. A GPU holds them all, as TopMost's own data sets have it."""
    import torch

    if device == "cpu":
        return lambda rows: torch.from_numpy(counts[rows].toarray())
    dense = torch.from_numpy(counts.toarray()).to(device)
    return lambda rows: dense[torch.from_numpy(rows).to(device, non_blocking=True)]
