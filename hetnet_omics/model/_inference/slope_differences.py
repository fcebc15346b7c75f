"""Two groups' slopes, compared at the same values of the regulators.

For a gene y with regulators xₖ, the model is y = a + Σₖ fₖ(xₖ) + Σₖ δₖ xₖ g + e, where g indicates the first
group. Each cell has its own intercept a, and each subclass its own curves fₖ, which the groups share. So
δₖ is zero if the groups have one response, however curved it is and however they differ in xₖ.
"""

from dataclasses import dataclass

import numpy as np

from . import constants
from .cohort import GroupedCohort, compute_row_basis
from .estimates import Estimates
from .global_tests import MAX_SAMPLES
from .interactions import fit_interactions
from .regression import HUBER_ITERATIONS, MIN_EFFECTIVE_DEGREES
from .response import compute_response_basis
from .selection import get_max_predictors
from .subclasses import Subclass
from .u_statistic import compute_leverage_bias, compute_u_statistic_pvalue

_SCALING_ITERATIONS = 3  # of iterative proportional fitting, in a table with two rows
_TINY = 1e-30  # the denominator of an empty level


@dataclass(frozen=True)
class PairDesign:
    """The n samples of two groups, subclass by subclass, without the cells' means and the covariates."""

    regulator_indices: np.ndarray  # m, sorted
    expression: np.ndarray  # p × n
    responses: np.ndarray  # m × terms × n: orthogonal terms within each subclass
    interactions: np.ndarray  # m × n: the regulator in the first group, and 0 in the second
    levels: np.ndarray  # m × n: the regulator's interval among LEVEL_EDGES
    nuisance: np.ndarray  # orthonormal rows that span the cells and the covariates
    boundaries: np.ndarray  # the first column of each side (one group in one subclass), and then n
    curve_counts: np.ndarray  # for each subclass, how many of a gene's regulators get a curve and not a line

    @classmethod
    def from_cohort(
        cls, cohort: GroupedCohort, subclasses: list[Subclass], regulator_indices: np.ndarray
    ) -> PairDesign:
        """The design for any lists of these regulators."""
        boundaries = np.cumsum([0, *(len(side) for sides in subclasses for side in sides)])
        n = boundaries[-1]
        parts = []
        for (first, second), start in zip(subclasses, boundaries[:-1:2], strict=True):
            samples = np.concatenate([first, second])
            is_first = np.arange(len(samples)) < len(first)
            cells = 2 * cohort.strata[samples] + is_first
            basis = compute_row_basis(
                np.vstack([np.unique(cells)[:, None] == cells, cohort.covariates[:, samples]])
            )
            regulators = cohort.unadjusted_regulators[regulator_indices].take(samples, axis=1)
            responses = compute_response_basis(regulators, basis)
            responses *= np.float32(np.sqrt(len(samples)))
            basis = basis.astype(np.float32)
            parts.append(
                (
                    _remove_span(cohort.expression.take(samples, axis=1).astype(np.float32), basis),
                    responses,
                    _remove_span((regulators - regulators[:, :1]) * is_first, basis),
                    np.sum([regulators > edge for edge in constants.LEVEL_EDGES], axis=0, dtype=np.uint8),
                    np.pad(basis, [(0, 0), (start, n - start - len(samples))]),
                )
            )
        *matrices, bases = zip(*parts, strict=True)
        expression, responses, interactions, levels = (np.concatenate(part, axis=-1) for part in matrices)
        n_terms = max(np.count_nonzero(responses.any(axis=(0, 2))), 1)
        curve_counts = 1 + get_max_predictors(np.diff(boundaries[::2])) // n_terms
        nuisance = np.ascontiguousarray(np.vstack(bases))
        return cls(
            regulator_indices, expression, responses, interactions, levels, nuisance, boundaries, curve_counts
        )


def estimate_slope_differences(
    design: PairDesign, predictor_indices: np.ndarray, genes: np.ndarray
) -> Estimates:
    """Rows × predictors: the first group's slope less the second's, in standard deviations of the cohort."""
    is_listed = predictor_indices >= 0
    estimates = np.empty((is_listed.sum(), 3))
    level_sums = np.zeros((len(estimates), 2, len(constants.LEVEL_EDGES) + 1, 4))
    _fit_design(
        design,
        design.expression[genes],
        predictor_indices,
        estimates,
        level_sums,
        np.empty((0, 0), np.float32),
    )
    values, sandwich, unclipped = estimates.T
    variance, degrees_of_freedom = _estimate_variances(*np.moveaxis(level_sums, -1, 0))
    errors = np.sqrt(np.maximum(variance, sandwich)) / np.maximum(unclipped, _TINY)
    is_known = (degrees_of_freedom > MIN_EFFECTIVE_DEGREES) & (unclipped > 0)
    differences = Estimates.make_missing(*predictor_indices.shape)
    differences[is_listed] = Estimates(*np.where(is_known, [values, errors, degrees_of_freedom], np.nan))
    return differences


def _estimate_variances(
    weights: np.ndarray, squared_weights: np.ndarray, squares: np.ndarray, degrees: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """m variances and Satterthwaite's degrees of freedom, from the m × 2 × levels sums of the kernel.

    The noise variance is modelled as a factor for the group times one for the regulator's level. So a group
    with few amplified tumours borrows their variance from the other. The result is at least the usual
    variance, and has no degrees of freedom if either group's part rests on one sample.
    """
    group_weights = weights.sum(axis=2)
    group_degrees = degrees.sum(axis=2)
    level_degrees = np.maximum(degrees.sum(axis=1), _TINY)
    group_factors = np.ones_like(group_degrees)
    for _ in range(_SCALING_ITERATIONS):
        level_factors = np.einsum("mgl,mg->ml", squares, 1 / group_factors) / level_degrees + _TINY
        group_factors = np.einsum("mgl,ml->mg", squares, 1 / level_factors) / group_degrees + _TINY
    parts = weights * group_factors[..., None] * level_factors[:, None]
    variance = parts.sum(axis=(1, 2))
    fractions = parts / np.maximum(variance, _TINY)[:, None, None]
    inverse_degrees = np.sum(fractions.sum(axis=1) ** 2 / level_degrees, axis=1)
    inverse_degrees += np.sum(fractions.sum(axis=2) ** 2 / group_degrees, axis=1)
    effective_degrees = np.minimum(
        group_weights**2 / (squared_weights.sum(axis=2) + _TINY) - 1, group_degrees
    )
    is_known = (effective_degrees > MIN_EFFECTIVE_DEGREES).all(axis=1) & (variance > _TINY)
    usual = np.sum(group_weights * squares.sum(axis=2) / np.maximum(group_degrees, 1), axis=1)
    return np.maximum(variance, usual), is_known / np.maximum(inverse_degrees, _TINY)


def compare_all_slopes(design: PairDesign, predictor_indices: np.ndarray) -> tuple[float, float, float]:
    """The score test that every δ is zero: its p-value, Σ (δ² / v − 1), and Σ 1 / v for the variances v."""
    n = design.expression.shape[1]
    genes = np.nonzero(predictor_indices >= 0)[0]
    if not len(genes):
        return np.nan, np.nan, np.nan
    scores = np.empty((len(genes), n), dtype=np.float32)
    leverage = design.expression.copy()
    _fit_design(design, leverage, predictor_indices, np.empty((0, 0)), np.empty((0, 0, 0, 0)), scores)
    variances = np.vecdot(scores, scores)
    precisions = np.divide(1, variances, out=np.zeros_like(variances), where=variances > 1e-12)
    if not precisions.any():
        return np.nan, np.nan, np.nan
    scores *= np.sqrt(precisions)[:, None]
    bias = compute_leverage_bias(np.square(scores), leverage[genes])
    # Neighbouring samples of a large pair are summed, since the cost grows with the square of their number.
    starts = np.arange(0, n, -(-n // (2 * MAX_SAMPLES)))
    scores = scores if len(starts) == n else np.add.reduceat(scores, starts, axis=1)
    products = scores.T @ scores
    pvalue = compute_u_statistic_pvalue(products, bias)
    return pvalue, float(products.sum(dtype=float)) - bias, float(precisions.sum())


def _fit_design(
    design: PairDesign,
    targets: np.ndarray,
    predictor_indices: np.ndarray,
    estimates: np.ndarray,
    level_sums: np.ndarray,
    scores: np.ndarray,
) -> None:
    indices = np.where(
        predictor_indices < 0, -1, np.searchsorted(design.regulator_indices, predictor_indices)
    )
    fit_interactions(
        targets,
        design.responses,
        design.interactions,
        design.levels,
        design.nuisance,
        design.boundaries,
        design.curve_counts,
        np.ascontiguousarray(indices),
        constants.CLIP,
        HUBER_ITERATIONS,
        estimates,
        level_sums,
        scores,
    )


def _remove_span(values: np.ndarray, basis: np.ndarray) -> np.ndarray:
    values -= values @ basis.T @ basis
    return values
