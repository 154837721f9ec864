"""What the models that are fitted by EM can be told: where to start, seed words, pools and covariates."""

import warnings
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from copy import copy
from dataclasses import dataclass, fields, replace
from typing import TYPE_CHECKING, Any, Self

import numpy as np
import pandas as pd
from scipy.sparse import csr_array
from sklearn.utils.validation import check_is_fitted

from dpgm.data.corpus import Corpus
from dpgm.em.inference import posterior_counts
from dpgm.em.learner import Topics
from dpgm.em.prevalence import Covariates
from dpgm.em.recipe import Recipe, Start, Steering
from dpgm.em.seeds import Seeds
from dpgm.embeddings import spectral
from dpgm.errors import InputError
from dpgm.kernels.sparse import as_kernel_input
from dpgm.models.options.topics import SteeringOptions
from dpgm.models.topics import seeding
from dpgm.models.topics.documents import choose_topics
from dpgm.models.topics.topic_model import TopicModel
from dpgm.parallel import Workers, serial_blas

if TYPE_CHECKING:
    from dpgm.data.design import Design
    from dpgm.models.topics.prevalence import Prevalence


@dataclass(frozen=True)
class Plan:
    """The options as they apply to one corpus. The first topics are those of the lists in `seeded`."""

    n_topics: int
    start: Start
    steering: Steering
    lists: seeding.Lists
    seeded: list[str]
    design: "Design | None"

    def apply(self, recipe: Recipe) -> Recipe:
        return replace(recipe, start=self.start, steering=self.steering)


class Steered(TopicModel):
    """A topic model with `SteeringOptions`. This comes before the static or dynamic model among its bases.

    Attributes
    ----------
    seed_account_
        A row for each list of seed words: its topic, whether it took hold ("yes", "partly" or "no"), and its words
        that held, that did not, and that are missing. `seed_table` gives the reasons.
    """

    inference: str
    seed_words: Any
    seed_strength: float
    pool: str | None
    prevalence: str | None
    _given = Start()
    _outcomes: Sequence[seeding.Outcome] = ()
    _prevalence: "Prevalence | None" = None

    def fit_from(self, X: Any, start: Start, *, times: Any = None) -> Self:
        """Fit by EM from a `start`, such as the topics of another fit. Its words are the columns of `X`."""
        with self.starting_at(start):
            return self.fit(X, times=times)

    @contextmanager
    def starting_at(self, start: Start) -> Iterator[None]:
        """Give the `start` to any fit within the block."""
        if self.inference != "em":
            raise InputError('Only a fit by EM can be given its start. Set inference="em".')
        self._given = start
        try:
            yield
        finally:
            del self._given

    def decompose(self, X: Any) -> spectral.Spectrum:
        """Return the SVD with which a fit of `X` begins, for several fits to share as `Start(spectrum=...)`."""
        counts = self._to_fit(X).require_words().counts
        size = getattr(self, "embedding_size", Recipe.embedding_size)
        with serial_blas, Workers(self.n_jobs) as workers:
            used = as_kernel_input(counts[np.diff(counts.indptr) > 0])
            return spectral.decompose(used, size, self._random(), workers)

    def without_prevalence(self) -> Self:
        """Return a model with the same topics, which reads each document by its words and not by its columns."""
        if self._prevalence is None:
            return self
        plain = copy(self)
        plain._prevalence = None
        return plain

    def seed_table(self) -> pd.DataFrame:
        """Return a row for each seed: the word that it was read as, that word's documents, what became of it,
        and its rank among the words of the topic as fitted."""
        check_is_fitted(self)
        table = pd.DataFrame(self._outcomes, columns=seeding.Outcome._fields).astype({"topic": "Int64"})
        columns = {word: column for column, word in enumerate(self.vocabulary_)} if self._outcomes else {}
        ranks = [self._rank(seed.topic, columns.get(seed.word)) for seed in self._outcomes]
        return table.assign(rank=pd.array(ranks, "Int64"))

    @property
    def seed_account_(self) -> pd.DataFrame:
        return seeding.summarise(self.seed_table())

    @property
    def given_names_(self) -> dict[int, str]:
        seeded = {(outcome.topic, outcome.list) for outcome in self._outcomes}
        kept = {number: name for number, name in self._layer().names.items() if (number, name) in seeded}
        return kept | super().given_names_

    def _rank(self, topic: int | None, column: int | None) -> int | None:
        if topic is None or column is None:
            return None
        return 1 + int(np.count_nonzero(self._distributions[topic] > self._distributions[topic, column]))

    def _tilts(self, corpus: Corpus) -> np.ndarray | None:
        return None if self._prevalence is None else self._prevalence.tilts(corpus)

    def _plan(self, corpus: Corpus, n_topics: int, periods: np.ndarray | None = None) -> Plan:
        """`n_topics` is what was asked for, or else what suits the corpus. No pool reaches across `periods`."""
        start, is_open = self._given, not isinstance(self.n_components, int | np.integer)
        _check_start(start, corpus.shape[1])
        if start.topics is not None and is_open:
            n_topics = len(start.topics)

        lists = {} if self.seed_words is None else seeding.find_seeds(self.seed_words, corpus)
        seeded = [name for name, seeds in lists.items() if seeding.columns_of(seeds)]
        if len(seeded) > n_topics and not is_open:
            raise InputError(f"There are {len(seeded)} lists of seed words. Ask for at least as many with --topics.")
        if seeded and is_open and start.topics is None and n_topics <= len(seeded):
            # The words that are in no list need somewhere to go.
            n_topics = choose_topics(corpus.counts, len(seeded) + 1)
        seeds = Seeds(seeding.membership(lists, seeded, corpus.shape[1]), self.seed_strength) if seeded else None
        design, covariates = (None, None) if self.prevalence is None else _covariates(self.prevalence, corpus)
        pools = None if self.pool is None else _pools(self.pool, corpus, periods)
        return Plan(n_topics, start, Steering(seeds, pools, covariates), lists, seeded, design)

    def _keep_topics(self, corpus: Corpus, distributions: np.ndarray, tokens: np.ndarray, n_topics: int) -> None:
        super()._keep_topics(corpus, distributions, tokens, n_topics)
        self._outcomes, self._prevalence = (), None

    def _keep_steering(self, plan: Plan, corpus: Corpus, topics: Topics, random: np.random.Generator) -> None:
        """Follows `_keep_topics`."""
        if plan.design is not None:
            from dpgm.models.topics.prevalence import Prevalence

            assert topics.slopes is not None
            self._prevalence = Prevalence(plan.design, topics.slopes)
        if not plan.seeded:
            return

        def infer(counts: csr_array) -> np.ndarray:
            return posterior_counts(counts, topics.distributions, topics.document_prior, 1)[:, : plan.n_topics]

        with serial_blas, Workers(self.n_jobs) as workers:
            self._outcomes = seeding.judge(plan.lists, plan.seeded, corpus.counts, infer, random, workers)
        others = list(enumerate(self._fitted_names))[len(plan.seeded) :]
        self._fitted_names = plan.seeded + [f"{name} ({n})" if name in plan.seeded else name for n, name in others]
        for caution in seeding.cautions(self.seed_table()):
            warnings.warn(caution, stacklevel=5)

    def _continued(self, corpus: Corpus, start: Start, **options: Any) -> Self:
        """A list that has no topic gets none, even if its words have come."""
        left_out = [outcome for outcome in self._outcomes if outcome.topic is None]
        lists = self._typed_seeds()
        for outcome in left_out:
            lists.pop(outcome.list, None)
        updated = super()._continued(corpus, start, seed_words=lists or None, **options)
        updated._outcomes = [*updated._outcomes, *left_out]
        return updated

    def _stored_options(self) -> dict[str, Any]:
        """Seeds are stored as their words, not as a path. Unused options stay out, for older releases' sake."""
        options = super()._stored_options()
        options["seed_words"] = self._typed_seeds() or None
        unused = [option.name for option in fields(SteeringOptions) if options[option.name] == option.default]
        return {name: value for name, value in options.items() if name not in unused}

    def _typed_seeds(self) -> dict[str, list[str]]:
        lists: dict[str, list[str]] = {}
        for name, typed in dict.fromkeys((outcome.list, outcome.seed) for outcome in self._outcomes):
            lists.setdefault(name, []).append(typed)
        return lists

    def _state(self) -> dict[str, Any]:
        seeds = {"seeds": [outcome._asdict() for outcome in self._outcomes]} if self._outcomes else {}
        return super()._state() | seeds | ({} if self._prevalence is None else self._prevalence.state())

    def _restore(self, state: Mapping[str, Any]) -> None:
        super()._restore(state)
        self._outcomes = [seeding.Outcome(**stored) for stored in state.get("seeds", ())]
        if any(outcome.topic not in (None, *range(self._n_fitted)) for outcome in self._outcomes):
            raise ValueError("A list of seeds has no topic.")
        self._prevalence = None
        if "prevalence.design" in state:
            from dpgm.models.topics.prevalence import Prevalence

            self._prevalence = Prevalence.restore(state, self._n_fitted)


def _check_start(start: Start, n_words: int) -> None:
    if start.spectrum is not None and len(start.spectrum.basis) != n_words:
        raise InputError(f"The start's SVD has {len(start.spectrum.basis):,} words, but the documents {n_words:,}.")
    if start.topics is None:
        return
    shapes = {"topics": (len(start.topics), n_words), "shares": (len(start.topics),), "background": (n_words,)}
    for name, shape in shapes.items():
        part = getattr(start, name)
        if part is not None and not (np.shape(part) == shape and np.min(part) >= 0 and 0 < np.sum(part) < np.inf):
            raise InputError(f"The start's {name} must be an array of shape {shape}, with no number below 0.")


def _covariates(formula: str, corpus: Corpus) -> tuple["Design", Covariates]:
    from dpgm.data.design import Design

    _require_columns("prevalence", formula, corpus)
    design = Design.of(formula, corpus)
    cells, index = design.cells(corpus)
    return design, Covariates(design.matrix(cells), index)


def _pools(column: str, corpus: Corpus, periods: np.ndarray | None) -> np.ndarray:
    """Each document's pool, or -1 if its cell is empty."""
    from dpgm.data.variables import read_column

    _require_columns("pool", column, corpus)
    labels = read_column(corpus, column, "group").cat.codes.to_numpy(np.int64)
    if periods is not None:
        labels = np.where(labels < 0, -1, labels * (periods.max() + 2) + periods + 1)
    pooled = labels[(labels >= 0) & (np.diff(corpus.counts.indptr) > 0)]
    if len(np.unique(pooled)) == len(pooled):
        raise InputError(
            f"No two documents{'' if periods is None else ' of one period'} share a value of {column}, "
            "so there is nothing to pool. Give --pool a column such as the author or the thread."
        )
    return labels


def _require_columns(option: str, value: Any, corpus: Corpus) -> None:
    if not isinstance(value, str):
        raise InputError(f"--{option} ({option}) must be a string that names columns, not {type(value).__name__}.")
    if corpus.metadata.shape[1] == 0 and corpus.times is None:
        raise InputError(
            f"--{option} needs the documents' other columns, and these have none.\n"
            "Read them from a table or, in Python, give dpgm.Corpus.from_texts(texts, metadata=table)."
        )
