"""Numerical routines that the stages and the AnnData layer share, exported as ``model.numerics``."""

from .cis_regression import fit_cis_slopes, remove_cis_effects
from .decomposition import compute_principal_components
from .indices import find_nonzero
from .kmeans import run_bisecting_kmeans
from .null_samples import GaussianCopula
from .parallel import limit_blas_threads
from .ranks import assign_by_rank, compute_normal_scores, count_max_ties
from .scaling import standardise

__all__ = [
    "GaussianCopula",
    "assign_by_rank",
    "compute_normal_scores",
    "compute_principal_components",
    "count_max_ties",
    "find_nonzero",
    "fit_cis_slopes",
    "limit_blas_threads",
    "remove_cis_effects",
    "run_bisecting_kmeans",
    "standardise",
]
