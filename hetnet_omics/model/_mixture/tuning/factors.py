"""The number of hidden factors: start with too many, and drop those whose gain is below their cost."""

from dataclasses import replace

import numpy as np
from scipy.linalg import eigh

from ... import _constants as constants
from ..._numerics.cis_regression import fit_cis_slopes
from ..._numerics.indices import find_nonzero
from ..._numerics.rotation import compute_varimax_rotation
from ..estimate import Estimate
from ..problem import Problem
from ..sample import WeightedSample, build_weighted_sample
from ..solvers.entries import CIS
from ..solvers.sparse import SparseStack
from .criterion import compute_factor_costs

_MIN_EXCESS = 1e-2  # loadings of zero would stay so
_MAX_ROTATION_STEPS = 50
_ROTATION_TOLERANCE = 1e-4


def _compute_principal_loadings(residuals: np.ndarray, count: int) -> np.ndarray:
    """The loadings of probabilistic PCA, for rows of length 1."""
    p, n = residuals.shape
    gram = residuals @ residuals.T if p <= n else residuals.T @ residuals
    values, axes = (part[..., -count:] for part in eigh(gram, driver="evd", check_finite=False))
    values = np.maximum(values, _MIN_EXCESS)
    axes = axes if p <= n else residuals @ axes / np.sqrt(values)
    noise = (p - values.sum()) / (p - count)
    return axes * np.sqrt(np.maximum(values - noise, _MIN_EXCESS))


def _fit_cis_coefficients(problem: Problem, intercepts: SparseStack, sample: WeightedSample) -> SparseStack:
    """``intercepts`` and the pooled cis slopes, which are taken out of the sample's residuals.

    From zero slopes, the factors' scores would absorb an amplicon's copy number, and EM would need dozens of
    iterations to return it to the slopes.
    """
    genes, columns = find_nonzero(problem.regulation_classes == CIS)
    slopes = np.zeros(len(genes))
    ranks = np.arange(len(genes)) - np.searchsorted(genes, genes)  # among the gene's cis regulators
    for rank in range(ranks.max(initial=-1) + 1):
        entries = ranks == rank
        loci = sample.design[columns[entries]]
        fitted = fit_cis_slopes(sample.residuals[genes[entries]], loci)
        sample.residuals[genes[entries]] -= loci * fitted
        slopes[entries] = fitted[:, 0]
    starts = np.searchsorted(genes, np.arange(problem.n_genes + 1))
    values = np.tile(slopes, (len(intercepts.values), 1))
    stack = SparseStack(starts, columns, values, np.zeros(len(genes)), intercepts.width - 1)
    return stack.with_last_column(intercepts.values)


def initialise_factors(problem: Problem, fit: Estimate) -> Estimate:
    """A first fit gets the principal axes of expression given the groups and each gene's cis regulator."""
    count = problem.max_factors if problem.options.chooses_factors else problem.options.n_factors
    if not count:
        return fit
    sample = build_weighted_sample(problem, fit.parameters, fit.responsibilities, centre=True)
    residuals = sample.residuals
    coefficients = _fit_cis_coefficients(problem, fit.parameters.coefficients, sample)
    fit = replace(fit, parameters=replace(fit.parameters, coefficients=coefficients))
    variances = np.maximum(np.einsum("ji,ji->j", residuals, residuals), 1 / problem.max_diagonals)
    deviations = np.sqrt(variances)[:, None]
    loadings = deviations * _compute_principal_loadings((residuals / deviations).astype(problem.dtype), count)
    residual_variances = np.maximum(variances - np.sum(loadings**2, axis=1), 1 / problem.max_diagonals)
    return _select_factors(fit, loadings, np.tile(residual_variances, (fit.n_groups, 1)))


def compute_factor_gains(problem: Problem, fit: Estimate) -> tuple[np.ndarray, np.ndarray]:
    """The deviance that each factor gains if no edge could replace it, weakest first; and their basis."""
    loadings = fit.parameters.loadings
    mixing_weights = fit.parameters.mixing_weights
    signals, axes = np.linalg.eigh(
        loadings.T @ np.tensordot(mixing_weights, fit.parameters.precisions.multiply(loadings), 1)
    )
    return problem.n_samples * (signals - np.log1p(signals)), axes


def drop_weak_factors(problem: Problem, fit: Estimate) -> Estimate:
    """Drop the factors that gain less than they cost."""
    if not (problem.options.chooses_factors and fit.n_factors):
        return fit
    gains, axes = compute_factor_gains(problem, fit)
    is_worthwhile = gains > compute_factor_costs(problem, fit.parameters)[::-1]
    return (
        fit
        if is_worthwhile.all()
        else replace(
            fit, parameters=fit.parameters.change_basis(axes[:, is_worthwhile]), log_likelihood=-np.inf
        )
    )


def drop_local_factors(problem: Problem, fit: Estimate) -> Estimate:
    """A fit with no edges loses the factors on so few genes that edges between all of them cost less."""
    parameters = fit.parameters
    if not (problem.options.chooses_factors and fit.n_factors):
        return fit
    deviations = np.sqrt(
        parameters.mixing_weights @ parameters.variances + np.sum(parameters.loadings**2, axis=1)
    )[:, None]
    loadings = parameters.loadings @ compute_varimax_rotation(
        parameters.loadings / deviations, _MAX_ROTATION_STEPS, _ROTATION_TOLERANCE
    )
    squares = (loadings / deviations) ** 2
    sizes = squares.sum(axis=0) ** 2 / np.sum(squares**2, axis=0)
    edge_cost = constants.ENTRY_COST + 2 * np.log(problem.n_genes / 2)  # with about one edge for each gene
    local = sizes * (sizes - 1) / 2 * edge_cost < compute_factor_costs(problem, parameters)[0]
    return _select_factors(
        fit, loadings[:, ~local], parameters.variances + np.sum(loadings[:, local] ** 2, axis=1)
    )


def _select_factors(fit: Estimate, loadings: np.ndarray, variances: np.ndarray) -> Estimate:
    precisions = fit.parameters.precisions._replace(values=1 / variances)
    parameters = replace(
        fit.parameters.with_loadings(loadings),
        precisions=precisions,
        variances=variances,
        log_determinants=-np.log(variances).sum(axis=1),
    )
    return replace(fit, parameters=parameters, log_likelihood=-np.inf)
