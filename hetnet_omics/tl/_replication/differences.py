"""Whether two groups differ as a whole in the reference's direction, by more than one population would."""

from dataclasses import dataclass
from functools import cache

import numpy as np
import pandas as pd
from scipy import stats

from ..._stats.cox import CRITICAL_Z
from ...model import inference, numerics
from .new_cohort import NewCohort
from .null_replicates import Population
from .verdicts import ALPHA, add_test_columns

# They give the mean and variance of a statistic that is a long sum, and so nearly normal.
_N_NULL_REPLICATES = 40
MIN_GROUP_SIZE = 10
_N_GENE_FOLDS = 3  # of the genes whose slopes are compared: one fold at a time is held out of the assignment
# Floors for constant genes, regulators and statistics.
_MIN_RESIDUAL_SCALE = 1e-3
_MIN_SUM_OF_SQUARES = 1e-4
_MIN_STANDARD_ERROR = 1e-6


@dataclass(frozen=True)
class _Contrast:
    """The reference's differences of one kind between two groups, at rows and columns of the shared data."""

    kind: str
    groups: tuple[int, int]
    rows: np.ndarray
    columns: np.ndarray
    values: np.ndarray  # the first group's less the second's
    weights: np.ndarray  # of the same signs, or zero
    is_control: np.ndarray  # where the reference shows no difference, or for genes the smaller half

    def compute_mean(self, differences: np.ndarray) -> float:
        """The weighted mean of differences, each turned in the reference's direction."""
        return float(differences @ self.weights / np.abs(self.weights).sum())


def replicate_differences(
    cohort: NewCohort, differences: pd.DataFrame, is_testable: np.ndarray, rng: np.random.Generator
) -> pd.DataFrame:
    """Test the rows of ``get.differences`` that passed, or that the reference's own data could not test."""
    is_claimed = (differences["qvalue"] <= ALPHA) | (differences["basis"] == "circular")
    names = {"group_a": "group", "group_b": "other", "aspect": "kind"}
    claims = differences.loc[is_claimed, list(names)].rename(columns=names).reset_index(drop=True)
    claims[["reference", "estimate", "twin_estimate"]] = np.nan
    pvalues = np.full(len(claims), np.nan)
    contrasts = {}
    for row, claim in claims.iterrows():
        pair = (cohort.fit.get_group_index(claim["group"]), cohort.fit.get_group_index(claim["other"]))
        contrast = _build_contrast(cohort, claim["kind"], pair)
        if contrast.weights.any():
            claims.loc[row, "reference"] = contrast.compute_mean(contrast.values)
            if all(is_testable[code] and np.sum(cohort.codes == code) >= MIN_GROUP_SIZE for code in pair):
                contrasts[row] = contrast
    if contrasts:
        estimator = _ContrastEstimator(cohort, list(contrasts.values()))
        population = Population.from_cohort(cohort, estimator.gene_folds)
        observed = estimator(population)
        nulls = [estimator(sample) for sample in population.draw_null_replicates(_N_NULL_REPLICATES, rng)]
        for (row, contrast), values, *null_values in zip(contrasts.items(), observed, *nulls, strict=True):
            estimate, null_mean, pvalues[row] = _test_contrast(contrast, values, np.array(null_values))
            claims.loc[row, ["estimate", "twin_estimate"]] = estimate, null_mean
    return add_test_columns(claims, pvalues)


def _build_contrast(cohort: NewCohort, kind: str, pair: tuple[int, int]) -> _Contrast:
    """Means and slopes are in standard deviations, and variances are log ratios of standard deviations."""
    fit = cohort.fit
    shared = cohort.has_gene
    a, b = pair
    scales = fit.genes["scale"].to_numpy()
    if kind in ("means", "variances"):
        regulator_means = fit.regulators["mean"].to_numpy(float)
        genes = np.arange(shared.sum())
        if kind == "means":
            values = (fit.intercepts + fit.coefficients @ regulator_means) / scales
        else:
            values = np.log(np.diagonal(cohort.scatters, axis1=1, axis2=2)) / 2
        values = (values[a] - values[b])[shared]
        return _Contrast(
            kind, pair, genes, genes, values, values, np.abs(values) <= np.median(np.abs(values))
        )
    tests = inference.Tests.from_mapping(fit.tests)
    entries, has_column = (tests.edges, shared) if kind == "network" else (tests.slopes, cohort.has_regulator)
    if kind == "network":
        values = entries.estimate[a] - entries.estimate[b]
        z = values / np.hypot(entries.error[a], entries.error[b])
    else:
        index = list(zip(*inference.group_pairs(len(fit.groups)), strict=True)).index((min(pair), max(pair)))
        values = entries.difference_estimate[index] * np.sign(b - a)
        z = values * 2 * CRITICAL_Z / (entries.difference_ci_high - entries.difference_ci_low)[index]
        values = values * fit.regulators["scale"].to_numpy(float)[entries.columns] / scales[entries.rows]
    kept = shared[entries.rows] & has_column[entries.columns] & np.isfinite(z)
    rows = np.cumsum(shared)[entries.rows[kept]] - 1
    columns = np.cumsum(has_column)[entries.columns[kept]] - 1
    is_control = np.abs(z[kept]) <= CRITICAL_Z
    return _Contrast(kind, pair, rows, columns, values[kept], np.where(is_control, 0, z[kept]), is_control)


class _ContrastEstimator:
    """Each contrast's differences in the cohort or a null replicate."""

    def __init__(self, cohort: NewCohort, contrasts: list[_Contrast]) -> None:
        self._contrasts = contrasts
        shared = cohort.has_gene
        regulators = cohort.regulators.T[cohort.has_regulator]
        self._regulators = numerics.standardise(regulators).astype(np.float32)
        scatter = np.tensordot(cohort.fit.weights, cohort.scatters, 1)[np.ix_(shared, shared)]
        scales = cohort.fit.genes["scale"].to_numpy()[shared]
        self._precision = np.linalg.inv(scatter / np.outer(scales, scales)).astype(np.float32)
        # A gene that helps to assign patients gives the groups its reference slopes, by an amount that
        # depends on the shape of the data, so Gaussian null replicates cannot correct for all of it.
        rows = [
            contrast.rows[~contrast.is_control] for contrast in contrasts if contrast.kind == "regulation"
        ]
        genes = np.unique(np.concatenate(rows)) if rows else np.empty(0, dtype=int)
        self.gene_folds = [genes[start::_N_GENE_FOLDS] for start in range(min(_N_GENE_FOLDS, len(genes)))]
        # Genes with controls alone are not held out, and share the first fold's groups.
        self._fold_indices = np.zeros(shared.sum(), dtype=int)
        self._fold_indices[genes] = np.arange(len(genes)) % _N_GENE_FOLDS

    def __call__(self, population: Population) -> list[np.ndarray]:
        @cache
        def compute_statistics(kind: str, code: int) -> np.ndarray:
            members = population.codes == code
            if kind == "means":
                return population.scores.compress(members, axis=1).mean(axis=1)
            residuals = population.residuals.compress(members, axis=1)
            if kind == "variances":
                return np.log(np.maximum(residuals.std(axis=1, ddof=1), _MIN_RESIDUAL_SCALE))
            # What the other genes leave of each, which correlates more as the partial correlation rises.
            conditional_residuals = numerics.standardise(self._precision @ residuals.astype(np.float32))
            return conditional_residuals @ conditional_residuals.T / np.float32(members.sum())

        def compute_differences(contrast: _Contrast) -> np.ndarray:
            if contrast.kind == "regulation":
                return self._compute_slope_differences(contrast, population)
            first, second = (compute_statistics(contrast.kind, code) for code in contrast.groups)
            at = (contrast.rows, contrast.columns)[: first.ndim]
            return first[at] - second[at]

        return [compute_differences(contrast) for contrast in self._contrasts]

    def _compute_slope_differences(self, contrast: _Contrast, population: Population) -> np.ndarray:
        """Each δ of y = a_g + f(x) + δ x g, in the groups g that were assigned without the gene y.

        The groups share the curve f, so δ is zero if they have one response and differ only in x.
        """
        differences = np.zeros(len(contrast.rows))
        for fold, codes in enumerate(population.fold_codes):
            in_fold = self._fold_indices[contrast.rows] == fold
            members = np.isin(codes, contrast.groups)
            indicators = np.equal.outer(contrast.groups, codes[members])
            intercepts = indicators / np.sqrt(indicators.sum(axis=1, keepdims=True))
            columns, inverse = np.unique(contrast.columns[in_fold], return_inverse=True)
            regulators = self._regulators[columns].compress(members, axis=1)
            basis = inference.compute_response_basis(regulators, intercepts)
            interactions = regulators * indicators[0]
            interactions -= interactions @ intercepts.T @ intercepts
            interactions -= (np.vecdot(basis, interactions[:, None])[:, None] @ basis)[:, 0]
            squares = np.vecdot(interactions, interactions)[inverse]
            scores = population.scores[contrast.rows[in_fold]].compress(members, axis=1)
            products = np.vecdot(interactions[inverse], scores)
            differences[in_fold] = products / np.where(squares > _MIN_SUM_OF_SQUARES, squares, np.inf)
        return differences


def _test_contrast(
    contrast: _Contrast, observed: np.ndarray, nulls: np.ndarray
) -> tuple[float, float, float]:
    """The estimate, that of one population and the p-value, from m differences and replicates × m null ones.

    Real tumours are not Gaussian, so any two sets of them differ by more than null replicates do, in
    directions that have nothing to do with the reference. So the variance is that of the replicates or the
    sandwich variance of the entries about the reference's pattern, whichever is larger, times the
    overdispersion of the controls. Either correction alone leaves the test of means liberal.
    """
    count = len(nulls)
    null_means = nulls.mean(axis=0)
    departures = observed - null_means
    excess = contrast.compute_mean(departures)
    inflation = 1 + 1 / count  # the null means are estimates

    errors = nulls.std(axis=0, ddof=1) * np.sqrt(inflation)
    is_control = contrast.is_control & (errors > _MIN_STANDARD_ERROR)
    squares = (departures[is_control] / errors[is_control]) ** 2
    overdispersion = max(squares.mean() / stats.t.var(count - 1), 1) if len(squares) else 1

    variance = inflation * np.var([contrast.compute_mean(values) for values in nulls], ddof=1)
    residuals = departures - contrast.values * excess / contrast.compute_mean(contrast.values)
    sandwich = np.sum((residuals * contrast.weights) ** 2) / np.abs(contrast.weights).sum() ** 2
    error = np.sqrt(overdispersion * max(variance, sandwich, _MIN_STANDARD_ERROR**2))
    pvalue = stats.t.sf(excess / error, count - 1)
    return contrast.compute_mean(observed), contrast.compute_mean(null_means), pvalue
