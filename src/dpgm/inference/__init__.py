"""Algorithms that know no model: learning rules, proposals, likelihoods, refinement and evidence. They need torch."""

from dpgm.inference import families
from dpgm.inference.blackbox import Posterior, fit_posterior
from dpgm.inference.collapse import Collapse, measure_collapse
from dpgm.inference.conditioned import Conditioned, Losses
from dpgm.inference.evidence import Evidence, importance_sample
from dpgm.inference.proposals import Binary, Diagonal, Flow, Full, gaussian
from dpgm.inference.refinement import refine, row_bound
from dpgm.inference.rules import elbo, iwae, match_moments, rem, renyi, rws, score_function
from dpgm.inference.weights import importance_bound, renyi_bound

__all__ = [
    "Binary",
    "Collapse",
    "Conditioned",
    "Diagonal",
    "Evidence",
    "Flow",
    "Full",
    "Losses",
    "Posterior",
    "elbo",
    "families",
    "fit_posterior",
    "gaussian",
    "importance_bound",
    "importance_sample",
    "iwae",
    "match_moments",
    "measure_collapse",
    "refine",
    "rem",
    "renyi",
    "renyi_bound",
    "row_bound",
    "rws",
    "score_function",
]
