"""Splits in regression terms: slopes on regulators, and with them edges and means of single genes.

Such differences are small and affect many genes, so no principal component shows them.
"""

from dataclasses import dataclass
from math import log, sqrt

import numpy as np
from scipy.special import entr

from . import constants
from .candidate import (
    CandidateSplit,
    compute_start_axes,
    count_smaller_cluster,
    get_max_evidence,
    soften_start,
    threshold_axes,
)
from .subset import CohortSubset
from .term_mixture import TermFit, fit_terms
from .term_selection import TERM_KINDS, Terms
from .unimodal import POSITIONS, compare_position_models

_NOISE_VARIANCE_SCALES = (0.6, 0.85, 1.2)  # the grid over which both likelihoods are maximised


def _compute_mutual_information(membership: np.ndarray) -> float:
    """The mutual information between a sample's values and its cluster, in nats."""
    fraction = membership.mean()
    return float(entr(fraction) + entr(1 - fraction) - (entr(membership) + entr(1 - membership)).mean())


def _is_large_enough(membership: np.ndarray, min_size: float) -> bool:
    """A well separated cluster may fall short by the standard error of a count, as one of ten groups can."""
    is_confident = CandidateSplit(membership, np.nan).separation >= constants.CONFIDENT_SEPARATION
    return bool(count_smaller_cluster(membership) >= min_size - is_confident * sqrt(min_size))


@dataclass(frozen=True)
class TermSplitter:
    """The search for two clusters that differ in slopes, edges and means at once."""

    terms: Terms

    @classmethod
    def from_subset(cls, subset: CohortSubset) -> TermSplitter:
        return cls(subset.terms)

    def get_kind(self, membership: np.ndarray) -> str:
        """The kind of term in which the clusters differ most."""
        return TERM_KINDS[np.bincount(self.terms.kinds, self._compute_excess_squared_z(membership)).argmax()]

    def simulate_null_evidence(self, seed: int, min_size: float) -> float:
        """The evidence that the search finds in one normal population with the genes' covariance."""
        return get_max_evidence(TermSplitter(self.terms.draw_null_sample(seed)).search(min_size))

    def search(self, min_size: float) -> list[CandidateSplit]:
        """Start from the principal axes of the terms' products."""
        terms = self.terms
        if not len(terms.kinds):
            return []
        products = terms.variables[terms.response_rows]
        products *= terms.variables[terms.predictor_rows]
        # The many edges' noise hides the means' own axis.
        is_mean = terms.kinds == TERM_KINDS.index("means")
        axes = [compute_start_axes(products[is_mean], 1)] if is_mean.any() else []
        axes.append(compute_start_axes(products, constants.N_TERM_AXES))
        starts = soften_start(threshold_axes(np.vstack(axes)))
        trials = sorted(
            (fit.membership for fit in fit_terms(terms, starts, constants.SCREENING_ITERATIONS)),
            key=lambda found: (not _is_large_enough(found, min_size), -_compute_mutual_information(found)),
        )
        differs = bool(count_smaller_cluster(np.abs(trials[0] - trials[1])))  # either way round
        fits = fit_terms(terms, np.array(trials[: 1 + differs]), constants.REFINEMENT_ITERATIONS)
        large = [self._score_fit(fit) for fit in fits if _is_large_enough(fit.membership, min_size)]
        return sorted(large, key=lambda found: -found.evidence)[:1]

    def refine(self, membership: np.ndarray, n_iter: int) -> CandidateSplit:
        return self._score_fit(fit_terms(self.terms, membership[None], n_iter)[0])

    def _score_fit(self, fit: TermFit) -> CandidateSplit:
        """The null model is one population whose slopes vary continuously between the clusters' values."""
        centres = (fit.low + POSITIONS[:, None] * (fit.high - fit.low)).astype(np.float32)
        squared_errors = (fit.scores - centres * fit.information) ** 2 / fit.information
        degrees_of_freedom = constants.DEGREES_OF_FREEDOM
        mixture, unimodal = np.max(
            [
                compare_position_models(
                    -(degrees_of_freedom + 1) / 2 * np.log1p(squared_errors / (degrees_of_freedom * noise))
                    - log(noise) / 2,
                    fit.membership.mean(),
                )
                for noise in (fit.variance * scale for scale in _NOISE_VARIANCE_SCALES)
            ],
            axis=0,
        )
        # Correlated terms count the same evidence twice, which appears as a larger noise variance.
        evidence = float((mixture - unimodal) / max(fit.variance, 1))
        return CandidateSplit(fit.membership.astype(float), evidence)

    def _compute_excess_squared_z(self, membership: np.ndarray) -> np.ndarray:
        """Each term's squared z-score between the clusters, less its null expectation."""
        return fit_terms(self.terms, membership[None], 1)[0].squared_z - 1

    def compute_gene_contributions(self, subset: CohortSubset, membership: np.ndarray) -> np.ndarray:
        """How much each gene's terms differ between the clusters, or NaN if it is outside the network."""
        contributions = np.full(len(subset.genes), np.nan)
        contributions[subset.network_mask] = np.bincount(
            self.terms.genes, self._compute_excess_squared_z(membership), len(self.terms.neighbours)
        )
        return contributions


class SlopeSplitter(TermSplitter):
    """The search for two clusters that differ in slopes alone, which the other terms' noise would mask."""

    @classmethod
    def from_subset(cls, subset: CohortSubset) -> SlopeSplitter:
        return cls(subset.terms.select_slopes())
