"""Each gene's regulators, and its slopes on them in each group."""

from dataclasses import replace

import numpy as np

from .._numerics.parallel import ParallelMap
from . import constants
from .cohort import GroupedCohort
from .estimates import Estimates
from .regression import fit_regressions
from .selection import Selection, select_regulators
from .tables import decode_keys, encode_list_keys


def list_cis_regulators(cis_mask: np.ndarray) -> np.ndarray:
    """Each gene's list of the regulators that are measured at it, padded with -1."""
    genes, regulators = np.nonzero(cis_mask)
    columns = np.arange(len(genes)) - np.searchsorted(genes, genes)
    predictor_indices = np.full((len(cis_mask), columns.max(initial=-1) + 1), -1)
    predictor_indices[genes, columns] = regulators
    return predictor_indices


def choose_regulators(cohort: GroupedCohort, own: np.ndarray, parallel_map: ParallelMap) -> Selection:
    """Each gene's cis regulators, and then those that pass a Bonferroni test among all regulators."""
    if not len(cohort.regulators) or not cohort.usable:
        return Selection(own, own[:, :0], np.zeros((0, 3), dtype=int))
    members = [cohort.members[group] for group in cohort.selecting]
    expression, regulators = (
        [values[:, rows] for rows in members] for values in (cohort.expression, cohort.regulators)
    )
    alpha = constants.ALPHA / len(cohort.regulators)
    return select_regulators(
        expression, regulators, cohort.degrees_of_freedom[cohort.selecting], alpha, own, parallel_map
    )


def choose_pooled_regulators(
    cohort: GroupedCohort, loci: np.ndarray, parallel_map: ParallelMap
) -> np.ndarray:
    """Each gene's list of regulators, selected independently of the differences between the groups' slopes.

    That takes the weights of the comparison: each cell's cis residuals over their variance.
    """
    residuals = fit_regressions(cohort.expression, cohort.regulators, loci).residuals
    weighted = np.zeros_like(residuals)
    for group in cohort.selecting:
        group_variances = residuals[:, cohort.members[group]].var(axis=1, keepdims=True)
        for cell in cohort.get_cells(group):
            values = residuals[:, cell] - residuals[:, cell].mean(axis=1, keepdims=True)
            is_large = values.shape[1] >= constants.MIN_COMPARED_SAMPLES
            variances = values.var(axis=1, keepdims=True) if is_large else group_variances
            weighted[:, cell] = values / np.maximum(variances, 1e-9)
    return choose_regulators(replace(cohort.pool_groups(), expression=weighted), loci, parallel_map).chosen


def estimate_slopes(
    cohort: GroupedCohort, predictor_indices: np.ndarray, genes: np.ndarray | None = None
) -> Estimates:
    """K × rows × predictors, in standard deviations of the cohort. By default row j belongs to gene j."""
    slopes = Estimates.make_missing(len(cohort.members), *predictor_indices.shape)
    for group in cohort.usable:
        rows = cohort.members[group]
        targets = cohort.expression[:, rows] if genes is None else cohort.expression[genes, rows]
        slopes[group] = fit_regressions(
            targets, cohort.regulators[:, rows], predictor_indices, cohort.degrees_of_freedom[group]
        ).coefficients
    return slopes


def estimate_slopes_at(
    cohort: GroupedCohort, predictor_indices: np.ndarray, keys: np.ndarray, listed_slopes: Estimates
) -> Estimates:
    """K × m slopes at sorted ``keys``, which include those of the ``listed_slopes`` of the genes' lists."""
    slopes = Estimates.make_missing(len(cohort.members), len(keys))
    listed_keys = encode_list_keys(predictor_indices)
    slopes[:, np.searchsorted(keys, listed_keys)] = listed_slopes[:, predictor_indices >= 0]
    is_named = ~np.isin(keys, listed_keys)
    genes, regulators = decode_keys(keys[is_named])
    lists = list_named_predictors(cohort, predictor_indices, genes, regulators)
    slopes[:, is_named] = estimate_slopes(cohort, lists, genes)[:, :, 0]
    return slopes


def list_named_predictors(
    cohort: GroupedCohort, predictor_indices: np.ndarray, genes: np.ndarray, regulators: np.ndarray
) -> np.ndarray:
    """m lists: each named regulator, and then those of its gene's regulators that are not in its region."""
    others = predictor_indices[genes]
    values = cohort.regulators
    lengths = np.einsum("qn,qn->q", values, values)
    for row, column in zip(*np.nonzero(others >= 0), strict=True):
        a = regulators[row]
        b = others[row, column]
        if (values[a] @ values[b]) ** 2 >= constants.SAME_REGION_R_SQUARED * lengths[a] * lengths[b]:
            others[row, column] = -1
    others = np.take_along_axis(others, np.argsort(others < 0, axis=1, kind="stable"), axis=1)
    return np.column_stack([regulators, others])
