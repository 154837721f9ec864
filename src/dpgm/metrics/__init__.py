"""Scores for any topic model, ours or another tool's, as functions of arrays."""

from dpgm.metrics.completion import completion_perplexity, fold_in, product_perplexity, split_counts
from dpgm.metrics.evaluation import evaluate_topics
from dpgm.metrics.words import coherence, diversity, quality, top_columns

__all__ = [
    "coherence",
    "completion_perplexity",
    "diversity",
    "evaluate_topics",
    "fold_in",
    "product_perplexity",
    "quality",
    "split_counts",
    "top_columns",
]
