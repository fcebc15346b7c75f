"""Global (omnibus) tests of two groups' means or variances.

Each is a score test: it fits the model without group differences, and tests whether the residuals depend on
the group. That has power against many small differences, none of which is significant alone.
"""

import numpy as np

from .._numerics.scaling import standardise_residuals, standardise_with_scale
from . import constants
from .cohort import GroupedCohort, compute_row_basis
from .estimates import Estimates
from .u_statistic import compute_leverage_bias, compute_u_statistic_pvalue

MAX_SAMPLES = 2000  # of a group: time and memory grow with the square


def make_contrast(n_first: int, n_second: int) -> np.ndarray:
    """The weights that give the first group's mean less the second's."""
    return np.repeat([1 / n_first, -1 / n_second], [n_first, n_second])


def _get_pair_samples(cohort: GroupedCohort, pair: tuple[int, int]) -> tuple[np.ndarray, int]:
    """The columns of both groups, and how many are the first's."""
    first, second = (cohort.get_samples(group, max_samples=MAX_SAMPLES) for group in pair)
    return np.concatenate([first, second]), len(first)


def compare_means(cohort: GroupedCohort, pair: tuple[int, int]) -> tuple[float, Estimates]:
    """The p-value, and each gene's difference in standard deviations within the groups."""
    samples, n_first = _get_pair_samples(cohort, pair)
    return _compare_locations(
        cohort.unadjusted.take(samples, axis=1).astype(np.float32), cohort.covariates[:, samples], n_first
    )


def compare_variances(cohort: GroupedCohort, pair: tuple[int, int]) -> tuple[float, Estimates]:
    """Brown and Forsythe's test for all genes at once, and each gene's log2 ratio of mean absolute
    deviations.
    """
    samples, n_first = _get_pair_samples(cohort, pair)
    deviations = cohort.expression.take(samples, axis=1).astype(np.float32)
    strata = cohort.strata[samples]
    is_first = np.arange(len(samples)) < n_first
    for group, members in zip(pair, (is_first, ~is_first), strict=True):
        cells = [members & (strata == stratum) for stratum in np.unique(strata[members])]
        for cell in cells:
            values = deviations.compress(cell, axis=1)
            # Sorting uses vector instructions, and is several times as fast as np.median.
            middle = [(values.shape[1] - 1) // 2, values.shape[1] // 2]
            medians = np.sort(values)[:, middle].mean(axis=1, keepdims=True)
            correction = np.sqrt(1 + len(cells) / cohort.degrees_of_freedom[group])
            deviations[:, cell] = np.abs(values - medians) * np.float32(correction)
    # Each stratum has its own scale. The ratio is that of the groups at the same mix of strata.
    indicators = np.unique(strata)[:, None] == strata
    counts = np.array([indicators[:, members].sum(axis=1) for members in (is_first, ~is_first)])
    weights = (np.where(is_first, *(counts[::-1] @ indicators))) / (counts.sum(axis=0) @ indicators)
    logs = []
    for members in (is_first, ~is_first):
        values = deviations.compress(members, axis=1)
        fractions = (weights[members] / max(weights[members].sum(), 1e-300)).astype(np.float32)
        mean_deviation = values @ fractions
        mean_deviation[mean_deviation == 0] = np.nan
        n = values.shape[1]
        variance = (values - mean_deviation[:, None]) ** 2 @ fractions**2 * n / (n - 1)
        error = np.sqrt(variance) / (mean_deviation * np.log(2))
        logs.append(Estimates(np.log2(mean_deviation), error, np.full(len(values), n - 1.0)))
    return _compare_locations(deviations, 1.0 * indicators[1:], n_first)[0], logs[0] - logs[1]


def _compare_locations(values: np.ndarray, covariates: np.ndarray, n_first: int) -> tuple[float, Estimates]:
    n = values.shape[1]
    basis = compute_row_basis(np.vstack([np.ones(n), covariates]))
    member = 1.0 * (np.arange(n) < n_first)
    member -= member @ basis.T @ basis
    if member @ member < 1e-6:  # the groups are collinear with the covariates
        return np.nan, Estimates.make_missing(len(values))
    contrast = (member / (member @ member)).astype(np.float32)
    leverage = np.sum(basis**2, axis=0)
    basis = basis.astype(np.float32)
    residuals = standardise_residuals(values - values @ basis.T @ basis)
    clipped = np.clip(residuals, -constants.CLIP, constants.CLIP)
    clipped -= clipped @ basis.T @ basis

    differences = residuals @ contrast
    within, scale = standardise_with_scale(residuals - np.outer(differences, member.astype(np.float32)))
    errors = np.sqrt(within**2 @ contrast**2)
    degrees_of_freedom = np.full(len(values), np.sum(contrast**2) ** 2 / np.sum(contrast**4) - 1)
    differences = Estimates(*np.where(errors > 0, [differences / scale, errors, degrees_of_freedom], np.nan))
    contributions = clipped * (contrast * n)
    products = contributions.T @ contributions
    return compute_u_statistic_pvalue(
        products, compute_leverage_bias(products.diagonal(), leverage)
    ), differences
