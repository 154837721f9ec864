"""Scores for any model's topics or samples, ours or another tool's, as functions of arrays."""

from dpgm.metrics.completion import completion_perplexity, fold_in, split_counts
from dpgm.metrics.evaluation import evaluate_topics
from dpgm.metrics.samples import INCEPTION, Comparison, compare_samples
from dpgm.metrics.samples_distances import frechet_distance, precision_recall
from dpgm.metrics.samples_modes import Coverage, mode_coverage
from dpgm.metrics.words import coherence, diversity, quality, top_columns

__all__ = [
    "INCEPTION",
    "Comparison",
    "Coverage",
    "coherence",
    "compare_samples",
    "completion_perplexity",
    "diversity",
    "evaluate_topics",
    "fold_in",
    "frechet_distance",
    "mode_coverage",
    "precision_recall",
    "quality",
    "split_counts",
    "top_columns",
]
