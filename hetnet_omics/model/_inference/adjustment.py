"""Edges and slopes given the cohort-wide components of expression, which are not made of their own genes.

Components are regressed out of genes and regulators alike, within each cell: a programme's loadings differ
between groups, and pooled studies may each have brought their own components.
"""

from dataclasses import dataclass, replace

import numpy as np

from .._numerics.decomposition import compute_principal_components
from .._numerics.parallel import ParallelMap
from .._numerics.ranks import compute_normal_scores
from .._numerics.scaling import standardise
from . import constants
from .cohort import GroupedCohort, compute_row_basis
from .estimates import Estimates
from .network import NetworkCandidates, estimate_edges, select_network_candidates
from .residuals import ResidualizedCohort
from .selection import get_max_predictors
from .slopes import estimate_slopes, estimate_slopes_at
from .tables import decode_keys


@dataclass(frozen=True)
class AdjustedCohort:
    """A cohort given the components. Its genes keep their regulators, and select their neighbours anew."""

    residualized: ResidualizedCohort
    network: NetworkCandidates

    @classmethod
    def from_residualized(
        cls, original: ResidualizedCohort, components: np.ndarray, parallel_map: ParallelMap
    ) -> AdjustedCohort:
        """From n × k ``components``, whose rows are in the order of the input."""
        cohort = _remove_components(original.cohort, components)
        residualized = ResidualizedCohort.from_cohort(
            cohort, original.predictor_indices, original.loci, parallel_map
        )
        return cls(residualized, select_network_candidates(residualized, parallel_map, with_pooled=False))

    def estimate_edges(self, keys: np.ndarray, parallel_map: ParallelMap) -> Estimates:
        """K × m Fisher transforms."""
        return estimate_edges(self.residualized, self.network.neighbours, keys, parallel_map)

    def estimate_slopes(self, keys: np.ndarray) -> Estimates:
        """K × m standardised slopes."""
        adjusted = self.residualized
        return estimate_slopes_at(adjusted.cohort, adjusted.predictor_indices, keys, adjusted.slopes)


def _remove_components(cohort: GroupedCohort, components: np.ndarray) -> GroupedCohort:
    """The cohort given n × k ``components``, whose rows are in the order of the input.

    A group that is too small for one component is no longer usable.
    """
    rows = cohort.adjust_like_expression(standardise(components[cohort.order].T))
    expression = cohort.expression.copy()
    regulators = cohort.regulators.copy()
    counts = np.zeros(len(cohort.members))
    for group in cohort.usable:
        for cell in cohort.get_cells(group):
            basis = compute_row_basis(rows[: get_max_predictors(np.array(cell.stop - cell.start - 1)), cell])
            counts[group] += len(basis)
            for values in (expression, regulators):
                values[:, cell] -= values[:, cell] @ basis.T @ basis
    degrees_of_freedom = np.where(counts > 0, cohort.degrees_of_freedom - counts, 0)
    return replace(
        cohort, expression=expression, regulators=regulators, degrees_of_freedom=degrees_of_freedom
    )


def estimate_cross_fitted_slopes(
    cohort: GroupedCohort, predictor_indices: np.ndarray, keys: np.ndarray
) -> Estimates:
    """K × m standardised slopes, each half of the genes given the components of the other half.

    They are missing if there are too few genes.
    """
    p, n = cohort.expression.shape
    slopes = Estimates.make_missing(len(cohort.members), len(keys))
    count = int(get_max_predictors(np.array(min(n, p))))
    if p < constants.MIN_CROSS_FITTED_GENES or not (count and len(keys) and cohort.usable):
        return slopes
    scores = standardise(compute_normal_scores(cohort.expression)).astype(np.float32)
    # The halves are the data's own, so that no result depends on the order of the genes.
    in_first_half = np.argsort(np.argsort(np.sum(cohort.expression**3, axis=1))) % 2 == 0
    for half in (in_first_half, ~in_first_half):
        components = compute_principal_components(scores[~half], count)[0].astype(float)
        adjusted = _remove_components(cohort, components.T[np.argsort(cohort.order)])
        lists = np.where(half[:, None], predictor_indices, -1)
        is_in_half = half[decode_keys(keys)[0]]
        slopes[:, is_in_half] = estimate_slopes_at(
            adjusted, lists, keys[is_in_half], estimate_slopes(adjusted, lists)
        )
    return slopes
