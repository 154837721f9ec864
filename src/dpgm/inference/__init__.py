"""Algorithms that know no model: learning rules, proposals, likelihoods, samplers and evidence. They need torch."""

from dpgm.inference import families
from dpgm.inference.annealing import anneal, annealed_weights, log_normaliser
from dpgm.inference.blackbox import Posterior, fit_posterior
from dpgm.inference.collapse import Collapse, measure_collapse
from dpgm.inference.conditioned import Conditioned, Losses
from dpgm.inference.contrastive import ContrastiveDivergence
from dpgm.inference.draws import Draws, Transition, effective_sample_size, r_hat
from dpgm.inference.evidence import Evidence, importance_sample
from dpgm.inference.hmc import HMC
from dpgm.inference.proposals import Binary, Diagonal, Flow, Full, Wild, gaussian
from dpgm.inference.refinement import refine, row_bound
from dpgm.inference.rules import elbo, iwae, match_moments, rem, renyi, rws, score_function
from dpgm.inference.sampling import PosteriorDraws, sample_hmc, sample_posterior
from dpgm.inference.stein import amortised_svgd, stein_direction, stein_loss, svgd
from dpgm.inference.targets import Chains, Target
from dpgm.inference.weights import importance_bound, renyi_bound

__all__ = [
    "HMC",
    "Binary",
    "Chains",
    "Collapse",
    "Conditioned",
    "ContrastiveDivergence",
    "Diagonal",
    "Draws",
    "Evidence",
    "Flow",
    "Full",
    "Losses",
    "Posterior",
    "PosteriorDraws",
    "Target",
    "Transition",
    "Wild",
    "amortised_svgd",
    "anneal",
    "annealed_weights",
    "effective_sample_size",
    "elbo",
    "families",
    "fit_posterior",
    "gaussian",
    "importance_bound",
    "importance_sample",
    "iwae",
    "log_normaliser",
    "match_moments",
    "measure_collapse",
    "r_hat",
    "refine",
    "rem",
    "renyi",
    "renyi_bound",
    "row_bound",
    "rws",
    "sample_hmc",
    "sample_posterior",
    "score_function",
    "stein_direction",
    "stein_loss",
    "svgd",
]
