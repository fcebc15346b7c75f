"""Differential co-expression: marginal correlations, compared between groups or along a trend."""

from .constants import MIN_MODULE_SIZE, MIN_STRATUM_SIZE
from .design import Design
from .differences import Differences, compute_differences, compute_excess
from .discovery import ComparisonTests, Findings, compute_comparison_tests
from .entries import EntryIndex
from .estimates import StratumEstimates, estimate_strata

__all__ = [
    "MIN_MODULE_SIZE",
    "MIN_STRATUM_SIZE",
    "ComparisonTests",
    "Design",
    "Differences",
    "EntryIndex",
    "Findings",
    "StratumEstimates",
    "compute_comparison_tests",
    "compute_differences",
    "compute_excess",
    "estimate_strata",
]
