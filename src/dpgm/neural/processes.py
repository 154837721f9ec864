"""Joining the processes that torchrun has started."""

import os
import secrets
import sys
import threading
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from datetime import timedelta
from typing import Any

import torch
from torch import distributed

from dpgm.errors import InputError, TeamError
from dpgm.team import Team, Value, working_in

# One process may wait while another reads a large input. A process that dies is noticed at once.
_PATIENCE = timedelta(hours=6)
# A machine that vanishes closes no connection. So a thread in each process calls the others, whatever else it is doing.
_BEAT_SECONDS, _SILENCE = 0.25, timedelta(minutes=5)
# NCCL does not notice a death. Nothing longer than a step or a checkpoint lies between two of its sums.
_GPU_PATIENCE = timedelta(minutes=10)
_POLL_SECONDS = 0.02


class TorchTeam(Team):
    """The processes of torch.distributed's default group.

    They talk through Gloo. Sums on a GPU go through NCCL if each process has a GPU of its own, as NCCL demands.
    """

    def __init__(self) -> None:
        self.rank, self.size = distributed.get_rank(), distributed.get_world_size()
        self.bytes_exchanged = 0
        has_gloo = "gloo" in distributed.get_backend_config()
        self._hosts = None if has_gloo else distributed.new_group(backend="gloo", timeout=_PATIENCE)
        self._gpus: dict[torch.device, Any] = {}
        self._waiting_since: float | None = None

    @contextmanager
    def watched(self) -> Iterator[Team]:
        """Make this the current team, and end the process if it waits for one that has fallen silent."""
        self.collect(None)  # The others may be slow to come, and until then their silence means nothing.
        group, is_over = distributed.new_group(backend="gloo", timeout=_SILENCE), threading.Event()
        watcher = threading.Thread(target=self._watch, args=(group, is_over), daemon=True)
        watcher.start()
        try:
            with working_in(self):
                yield self
        finally:
            is_over.set()
            watcher.join()
            distributed.destroy_process_group(group)

    def sum(self, values: Value) -> Value:
        tensor = self._counted(values)
        gpus = self._group_of(tensor.device) if tensor.is_cuda else None
        sums = tensor.cpu() if gpus is None else tensor
        with self._talking():
            distributed.all_reduce(sums, group=self._hosts if gpus is None else gpus)
        if sums is not tensor:
            tensor.copy_(sums)
        return values

    def copy_from(self, source: int, values: Any) -> None:
        with self._talking():
            distributed.broadcast(self._counted(values), source, self._hosts)

    def first(self, value: Value) -> Value:
        box = [value]
        with self._talking():
            distributed.broadcast_object_list(box, 0, self._hosts, device=torch.device("cpu"))
        return box[0]

    def collect(self, value: Value) -> list[Value]:
        values = [value] * self.size
        with self._talking():
            distributed.all_gather_object(values, value, self._hosts)
        return values

    def _group_of(self, device: torch.device) -> Any:
        """Return an NCCL group, or None if that cannot be had."""
        if device not in self._gpus:
            names = self.collect(distributed.is_nccl_available() and str(torch.cuda.get_device_properties(device).uuid))
            are_apart = all(names) and len(set(names)) == self.size
            self._gpus[device] = distributed.new_group(backend="nccl", timeout=_GPU_PATIENCE) if are_apart else None
        return self._gpus[device]

    def _counted(self, values: Any) -> torch.Tensor:
        tensor = torch.as_tensor(values)
        self.bytes_exchanged += tensor.nbytes
        return tensor

    def _watch(self, group: Any, is_over: threading.Event) -> None:
        with suppress(RuntimeError):
            n_done = torch.zeros(1)
            while not n_done:
                distributed.all_reduce(n_done.fill_(is_over.wait(_BEAT_SECONDS)), group=group)
            return
        # Work that needs no other process, such as writing the results, may go on. Gloo's waits cannot be broken.
        while not is_over.wait(_BEAT_SECONDS):
            if (since := self._waiting_since) is not None and time.monotonic() - since > 4 * _BEAT_SECONDS:
                print(self._loss(), file=sys.stderr, flush=True)
                os._exit(1)

    @contextmanager
    def _talking(self) -> Iterator[None]:
        self._waiting_since = time.monotonic()
        try:
            yield
        except RuntimeError as error:
            raise self._loss() from error
        finally:
            self._waiting_since = None

    def _loss(self) -> TeamError:
        return TeamError(
            f"Process {self.rank} of {self.size} has stopped, because another process died or cannot be reached.\n"
            "Start them all again with --resume, or let torchrun do that with --max-restarts."
        )


@contextmanager
def joined() -> Iterator[Team]:
    """Share the fits inside this block among the processes of the default group, which is set up if there is none."""
    if distributed.is_initialized():
        with TorchTeam().watched() as members:
            yield members
        return
    if torch.cuda.is_available():
        torch.cuda.set_device(int(os.environ.get("LOCAL_RANK", 0)) % torch.cuda.device_count())
    try:
        store, rank, size = next(distributed.rendezvous("env://"))
        fresh = distributed.PrefixStore(_meet(store, rank, size), store)
        distributed.init_process_group("gloo", store=fresh, rank=rank, world_size=size, timeout=_PATIENCE)
    except (RuntimeError, ValueError) as error:
        raise InputError(f"The processes could not find each other. Start them with torchrun.\n{error}") from error
    try:
        with TorchTeam().watched() as members:
            yield members
    finally:
        distributed.destroy_process_group()


def _meet(store: distributed.Store, rank: int, size: int) -> str:
    """Agree on a name for this attempt. After a restart, torchrun's store still holds the dead processes' addresses."""
    own = secrets.token_hex(8)
    store.set(f"dpgm/caller/{rank}", own)
    # The first process answers whoever is calling, dead or alive, until all have taken up its name.
    while rank == 0 and store.add(f"dpgm/answered/{own}", 0) < size - 1:
        for other in range(1, size):
            store.set(f"dpgm/answer/{store.get(f'dpgm/caller/{other}').decode()}", own)
        time.sleep(_POLL_SECONDS)
    if rank == 0:
        return own
    name = store.get(f"dpgm/answer/{own}").decode()
    store.add(f"dpgm/answered/{name}", 1)
    return name
