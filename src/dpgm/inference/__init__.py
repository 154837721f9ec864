"""Algorithms that know no model: learning rules, proposals, likelihoods, refinement and evidence. They need torch."""

from dpgm.inference.conditioned import Conditioned, Losses
from dpgm.inference.evidence import Evidence, importance_sample
from dpgm.inference.rules import elbo, iwae, match_moments, rem, renyi, rws, score_function
from dpgm.inference.weights import importance_bound, renyi_bound

__all__ = [
    "Conditioned",
    "Evidence",
    "Losses",
    "elbo",
    "importance_bound",
    "importance_sample",
    "iwae",
    "match_moments",
    "rem",
    "renyi",
    "renyi_bound",
    "rws",
    "score_function",
]
