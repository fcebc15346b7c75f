"""One comparison's Welch t statistic for every entry."""

from dataclasses import dataclass

import numpy as np
from scipy import special

from .estimates import StratumEstimates


@dataclass(frozen=True, kw_only=True)
class Differences:
    """Each entry on Fisher's scale."""

    sides: np.ndarray  # 2 × entries
    excess: np.ndarray  # the part of the first side less the second that selection cannot explain
    errors: np.ndarray  # NaN where there is no estimate
    degrees_of_freedom: float

    @property
    def statistics(self) -> np.ndarray:
        """The t statistics, and zero where there is no estimate."""
        statistics: np.ndarray = np.nan_to_num(self.excess / self.errors)
        return statistics

    def compute_pvalues(self, statistics: np.ndarray) -> np.ndarray:
        """The two-sided p-values of some ``statistics``."""
        pvalues: np.ndarray = 2 * special.stdtr(self.degrees_of_freedom, -np.abs(statistics).astype(float))
        return pvalues


def compute_excess(estimates: StratumEstimates, comparison: int) -> tuple[np.ndarray, np.ndarray]:
    """The fields ``sides`` and ``excess`` of one comparison's differences, which need no variances.

    The null hypothesis is an interval: a difference between zero and what selection on the genes would give.
    So the excess is the smaller of the plain and the corrected difference, and zero if their signs differ.
    """
    weights = estimates.design.weights[comparison].astype(np.float32)
    contrast = weights[0] - weights[1]
    strata = np.flatnonzero(weights.any(axis=0)).tolist()
    sides = weights[:, strata] @ np.array([estimates.fisher_z[stratum] for stratum in strata])
    plain = sides[0] - sides[1]
    corrected = plain
    if (selection := estimates.selection) is not None:
        corrected = np.zeros_like(plain)
        for stratum in strata:
            restored = selection.restore_correlations(estimates.correlations[stratum], stratum, contrast)
            corrected += contrast[stratum] * estimates.index.compute_fisher_z(restored)
    return sides, corrected.clip(np.minimum(plain, 0), np.maximum(plain, 0))


def compute_differences(estimates: StratumEstimates, comparison: int) -> Differences:
    """The differences in one comparison of the design."""
    sides, excess = compute_excess(estimates, comparison)
    weights = estimates.design.weights[comparison].astype(np.float32)
    contrast = weights[0] - weights[1]
    strata = np.flatnonzero(weights.any(axis=0)).tolist()
    variance = sum(contrast[stratum] ** 2 * estimates.variances[stratum] for stratum in strata)
    # Satterthwaite's approximation, with the variances of normal data.
    terms = contrast**2 / estimates.degrees_of_freedom
    return Differences(
        sides=sides,
        excess=excess,
        errors=np.sqrt(variance),
        degrees_of_freedom=float(terms.sum() ** 2 / np.sum(terms**2 / estimates.degrees_of_freedom)),
    )
