"""Fitting a topic model, static or dynamic, by stochastic gradients."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np
import pyarrow

from dpgm.data.corpus import Corpus
from dpgm.em.words import Census
from dpgm.errors import InputError
from dpgm.models.topics.topic_model import TopicModel
from dpgm.neural import require_torch

if TYPE_CHECKING:
    from dpgm.neural.topics.encoder import Encoder
    from dpgm.neural.topics.fitting import Documents

_LEAST_BATCHES = 10
_LEAST_LOGIT = -60
_MOST_UNITS = 16_384


class Habits(NamedTuple):
    """What suits a model when the options are silent. `neural.topics.fitting.Plan` describes the factors."""

    hidden_sizes: tuple[int, ...]
    n_steps: int
    first_factor: float = 30.0
    model_factor: float = 1.0
    held_steps: int = 0
    learning_rate: float = 0.002
    batch_sizes: tuple[int, int] = (16, 200)
    epochs: tuple[int, int] = (3, 100)


def word_frequencies(corpus: Corpus) -> np.ndarray:
    """Return each word's share of the tokens. A word that never occurs counts as a fraction of the rarest that does."""
    census = Census.of(corpus.counts)
    return census.smoothed / census.n_tokens


def distributions(logits: np.ndarray) -> np.ndarray:
    """Return the softmax of each row, in which no word has a probability too small for float32."""
    weights = np.subtract(logits, logits.max(axis=1, keepdims=True), dtype=np.float64, order="C")
    np.exp(np.maximum(weights, _LEAST_LOGIT, out=weights), out=weights)
    weights /= weights.sum(axis=1, keepdims=True)
    return weights


def return_freed_memory() -> None:
    """The allocator keeps what one stage of a fit has freed, and the next stage's large arrays would come on top."""
    pyarrow.system_memory_pool().release_unused()


class NetworkModel(TopicModel):
    """A topic model, static or dynamic, with `RuleOptions`. It needs torch to fit, and not afterwards."""

    hidden_sizes: tuple[int, ...] | None
    batch_size: int | None
    learning_rate: float | None
    sparse_updates: bool
    device: str

    def _check_network(self) -> None:
        require_torch(f"{type(self).__name__} with this way of fitting")
        sizes: Any = getattr(self, "hidden_sizes", None)
        is_list = isinstance(sizes, tuple | list) and len(sizes) > 0
        if sizes is not None and not (
            is_list and all(isinstance(n, int | np.integer) and 0 < n <= _MOST_UNITS for n in sizes)
        ):
            raise InputError(
                f"--hidden-sizes (hidden_sizes) must list whole numbers from 1 to {_MOST_UNITS:,}, not {sizes!r}."
            )

    @contextmanager
    def _torch(self, random: np.random.Generator) -> Iterator[None]:
        """Run with the network's seed and threads."""
        self._check_network()
        from dpgm.neural.runtime import choose_device
        from dpgm.neural.topics.threads import running

        with running(int(random.integers(2**63)), self.n_jobs, choose_device(self.device)):
            yield

    def _encoder(self, n_words: int, n_topics: int, habits: Habits, **settings: Any) -> "Encoder":
        from dpgm.inference.seeding import running_device
        from dpgm.neural.topics.encoder import Encoder

        return_freed_memory()
        is_sparse = bool(self.sparse_updates) and running_device().type == "cpu"
        sizes = [int(size) for size in self.hidden_sizes or habits.hidden_sizes]
        return Encoder(n_words, sizes, n_topics, sparse_updates=is_sparse, **settings)

    def _fit_network(
        self, corpus: Corpus, network: Any, habits: Habits, keep: Callable[[], Any], dated: "Documents | None" = None
    ) -> None:
        """Train, and call `keep`: also if the fit diverges, with the network as it last was sound."""
        from dpgm.inference.seeding import running_device
        from dpgm.neural.topics.fitting import Documents, NetworkLearner, Plan

        documents = Documents(corpus.counts) if dated is None else dated
        n_rows = len(documents)
        batch_size = int(self.batch_size or np.clip(n_rows // _LEAST_BATCHES, *habits.batch_sizes))
        n_batches = documents.n_batches(batch_size)
        n_epochs = int(self.max_epochs or np.clip(round(habits.n_steps / n_batches), *habits.epochs))
        held_steps = min(habits.held_steps, n_epochs * n_batches // 4)
        rate = float(self.learning_rate or habits.learning_rate)
        plan = Plan(batch_size, n_epochs, rate, habits.first_factor, habits.model_factor, held_steps)
        learner = NetworkLearner(network.to(running_device()), documents, self, plan)
        with self._once_trained(learner, n_epochs) as converged:
            self._record(learner.objectives, converged)
            learner.finish()
            del learner
            network.cpu().requires_grad_(False)
            return_freed_memory()
            keep()
