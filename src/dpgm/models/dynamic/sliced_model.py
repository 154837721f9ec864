"""What the variational fits of dynamic topic models share: their start, their walks' variances and their end."""

from collections.abc import Callable

import numpy as np

from dpgm.data.corpus import Corpus
from dpgm.data.periods import Periods
from dpgm.em.dynamic.tracing import EraTopics, trace_shares
from dpgm.em.inference import posterior_counts
from dpgm.em.time_slices import TimeSlices, choose_step_variance
from dpgm.models.dynamic.dynamic_model import DynamicTopicModel
from dpgm.models.topics.network_model import NetworkModel

_FIRST_PRIOR = 0.1
# The variance that a topic's logit in the trend gains over the whole span.
_TOTAL_TREND_VARIANCE = 1.0


class SlicedModel(NetworkModel, DynamicTopicModel):
    """A model with `WalkOptions`.

    Attributes
    ----------
    topic_variance_
        After a variational fit, the variance that a word's logit in a topic gains in a period.
    """

    topic_variance: float | None
    trend_variance: float | None

    def _first_tokens(self, slices: TimeSlices, topics: np.ndarray) -> tuple[np.ndarray, float]:
        """Return each document's tokens in the static `topics`, and the variance of a word's step."""
        prior = np.full(len(topics), _FIRST_PRIOR)
        weights = posterior_counts(slices.counts, topics, prior, self.n_jobs).astype(np.float32)
        variance = float(self.topic_variance or choose_step_variance(slices, weights, topics))
        return np.maximum(weights - np.float32(_FIRST_PRIOR), 0), variance

    def _trend_steps(self, slices: TimeSlices) -> np.ndarray:
        return slices.step_variances(self.trend_variance or _TOTAL_TREND_VARIANCE / slices.span)

    def _keep_slices(
        self,
        corpus: Corpus,
        periods: Periods,
        index: np.ndarray,
        slices: TimeSlices,
        weights: np.ndarray,
        topics_in: Callable[[int], np.ndarray],
    ) -> np.ndarray:
        """Keep the shares and the topics over all time, largest first, and return that order."""
        tokens, topics = slices.assign(weights, topics_in)
        sizes = tokens.sum(axis=0)
        order = np.argsort(-sizes, kind="stable")
        fit = EraTopics(topics[order], len(order), slices.numbers, tokens[:, order], lambda n: topics_in(n)[order])
        self._trend = trace_shares(corpus.counts, index, periods.positions, corpus.parents, fit, self.n_jobs)
        self._keep_topics(corpus, topics[order], sizes[order], len(order))
        self.period_eras_, self.objective_, self.n_repairs_ = slices.eras, "bound", 0
        # A fit that diverged ends here, and must leave a whole model.
        self._keep_periods(corpus, periods, index)
        return order


def with_undated(slices: TimeSlices, values: np.ndarray) -> np.ndarray:
    """From a row for each slice to one for each era, and a last for undated documents: the mean over the dated."""
    overall = np.average(values, axis=0, weights=[rows.stop - rows.start for rows in slices.ranges])
    return np.vstack([slices.in_eras(values), overall], dtype=np.float32)
