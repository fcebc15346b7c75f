"""Many small Huber regressions, each of one gene on its own list of predictors, in single precision."""

from dataclasses import dataclass

import numpy as np
from scipy import sparse

from .._numerics.compile import kernel, subkernel
from . import constants
from .estimates import Estimates

MIN_VARIANCE_FRACTION = 1e-4  # a fraction of a variance that single precision cannot tell from zero
_ROUNDING_VARIANCE = 1e-10  # a predictor of unit scale with less variance than this is rounding error
HUBER_ITERATIONS = 4  # of clipping: an outlier's influence shrinks by its leverage in each
MAX_LEVERAGE = 0.99  # keeps the HC3 variance finite
MIN_EFFECTIVE_DEGREES = 0.5  # a coefficient with fewer degrees of freedom rests on one sample


@dataclass(frozen=True)
class Regressions:
    """B regressions with up to d predictors each, in n samples."""

    coefficients: Estimates  # B × d; NaN for padding, and for a predictor that the earlier ones determine
    residuals: np.ndarray  # B × n, clipped


def fit_regressions(
    targets: np.ndarray,
    predictors: np.ndarray,
    predictor_indices: np.ndarray,
    degrees_of_freedom: float | None = None,
    *,
    robust: bool = True,
) -> Regressions:
    """Huber's regression of each row of ``targets`` on its list of predictors and an intercept.

    With the residual ``degrees_of_freedom`` of the model without predictors, coefficients get the larger of
    the usual and the HC3 error. A predictor that m samples carry has m − 1 degrees of freedom.
    """
    residuals = np.array(targets, dtype=np.float32, order="C")
    coefficients = np.full((3, *predictor_indices.shape), np.nan)
    _fit_regressions(
        residuals,
        np.ascontiguousarray(predictors, dtype=np.float32),
        np.ascontiguousarray(predictor_indices, dtype=np.intp),
        float(degrees_of_freedom or 0),
        constants.CLIP,
        HUBER_ITERATIONS if robust else 1,
        coefficients,
    )
    return Regressions(Estimates(*coefficients), residuals)


def compute_fitted_values(
    coefficients: np.ndarray, predictors: np.ndarray, predictor_indices: np.ndarray
) -> np.ndarray:
    """B × n: each list of ``predictors`` times its row of ``coefficients``, in which NaN counts as zero."""
    is_used = (predictor_indices >= 0) & ~np.isnan(coefficients)
    offsets = np.append(0, is_used.sum(axis=1).cumsum())
    matrix = sparse.csr_array(
        (coefficients[is_used].astype(predictors.dtype), predictor_indices[is_used], offsets),
        shape=(len(coefficients), len(predictors)),
    )
    return np.asarray(matrix @ predictors)


@kernel
def _fit_regressions(
    targets: np.ndarray,
    predictors: np.ndarray,
    predictor_indices: np.ndarray,
    degrees_of_freedom: float,
    clip: float,
    n_iterations: int,
    out: np.ndarray,
) -> None:
    """Overwrite ``targets`` with the residuals, and write each value, error and degrees of freedom."""
    n = targets.shape[1]
    width = predictor_indices.shape[1]
    basis = np.empty((width + 1, n), dtype=np.float32)
    factor = np.empty((width + 1, width + 1), dtype=np.float32)
    coefficients = np.empty(width + 1, dtype=np.float32)
    leverage = np.empty(n, dtype=np.float32)
    for i in range(n):
        basis[0, i] = 1 / np.sqrt(n)
    n_intercepts = int(np.intp(1))  # a literal 1 would compile each subkernel a second time
    for row in range(len(targets)):
        residuals = targets[row]
        stop = rank = n_intercepts
        while stop <= width and predictor_indices[row, stop - 1] >= 0:
            source = predictors[predictor_indices[row, stop - 1]]
            for i in range(n):
                basis[stop, i] = source[i]
            rank += orthonormalise_row(basis, stop, factor)
            stop += 1
        unclipped = fit_huber(basis, stop, rank, residuals, coefficients, clip, n_iterations)
        if degrees_of_freedom:
            compute_leverage(basis, stop, leverage)
        solve_coefficients(basis, n_intercepts, stop, factor, coefficients)
        left = degrees_of_freedom - (rank - 1)
        variance = compute_dot(residuals, residuals) / max(left, 1)
        for j in range(1, stop):
            if not factor[j, j]:
                continue
            if not degrees_of_freedom:
                out[0, row, j - 1] = coefficients[j]
                continue
            total, sandwich, degrees = sum_squared_influence(basis[j], residuals, leverage)
            error = np.sqrt(max(total * float(variance), sandwich)) / unclipped
            if min(degrees, left) > MIN_EFFECTIVE_DEGREES and 0 < error < np.inf:
                out[0, row, j - 1] = coefficients[j]
                out[1, row, j - 1] = error
                out[2, row, j - 1] = min(degrees, left)


@subkernel
def compute_dot(first: np.ndarray, second: np.ndarray) -> np.float32:
    """The inner product."""
    total = np.float32(0)
    for i in range(len(first)):
        total += first[i] * second[i]
    return total


@subkernel
def subtract_multiple(target: np.ndarray, multiplier: np.float32, source: np.ndarray) -> None:
    """``target -= multiplier * source``, without a temporary array."""
    for i in range(len(target)):
        target[i] -= multiplier * source[i]


@subkernel
def orthonormalise_row(basis: np.ndarray, row: int, factor: np.ndarray) -> int:
    """One step of modified Gram-Schmidt, which writes that row of the lower triangular ``factor``.

    Returns 1, or 0 if the earlier rows span this one. It then becomes zero, and so does its pivot.
    """
    values = basis[row]
    total = compute_dot(values, values)
    for j in range(row):
        factor[row, j] = 0
        if total:  # the higher powers of a call are zero
            factor[row, j] = compute_dot(values, basis[j])
            subtract_multiple(values, factor[row, j], basis[j])
    left = compute_dot(values, values)
    is_independent = left > max(MIN_VARIANCE_FRACTION * float(total), _ROUNDING_VARIANCE * len(values))
    factor[row, row] = np.sqrt(left) if is_independent else 0
    scale = np.float32(1 / np.sqrt(left) if is_independent else 0)
    for i in range(len(values)):
        values[i] *= scale
    return 1 if is_independent else 0


@subkernel
def fit_huber(
    basis: np.ndarray,
    stop: int,
    rank: int,
    residuals: np.ndarray,
    coefficients: np.ndarray,
    clip: float,
    n_iterations: int,
) -> float:
    """Regress on the orthonormal ``basis[:stop]``. ``residuals`` enter as the values, and leave clipped.

    Returns the fraction that is not clipped.
    """
    n = len(residuals)
    excess = np.empty(n, dtype=np.float32)  # what clipping took off each residual
    for i in range(n):
        excess[i] = 0
    for j in range(stop):
        coefficients[j] = 0
    n_clipped = 0
    for _ in range(n_iterations):
        for j in range(stop):
            change = compute_dot(residuals, basis[j])
            coefficients[j] += change
            subtract_multiple(residuals, change, basis[j])
        bound = np.float32(clip * np.sqrt(compute_dot(residuals, residuals) / max(n - rank, 1)))
        n_clipped = 0
        for i in range(n):
            error = residuals[i] + excess[i]
            residuals[i] = min(max(error, -bound), bound)
            excess[i] = error - residuals[i]
            n_clipped += abs(error) >= bound
        if not n_clipped:
            break
    return 1 - n_clipped / n


@subkernel
def compute_leverage(basis: np.ndarray, stop: int, out: np.ndarray) -> None:
    """Write the diagonal of the projection on the orthonormal ``basis[:stop]``."""
    for i in range(len(out)):
        out[i] = 0
    for j in range(stop):
        values = basis[j]
        for i in range(len(out)):
            out[i] += values[i] * values[i]


@subkernel
def solve_coefficients(
    basis: np.ndarray, start: int, stop: int, factor: np.ndarray, coefficients: np.ndarray
) -> None:
    """By back substitution, turn the coefficients of the last rows into those of the original predictors.

    Each of those rows becomes its coefficient's influence: the amount by which each sample's value moves it.
    """
    for j in range(stop - 1, start - 1, -1):
        inverse = np.float32(1 / factor[j, j] if factor[j, j] else 0)
        coefficients[j] *= inverse
        values = basis[j]
        for i in range(len(values)):
            values[i] *= inverse
        for k in range(start, j):
            coefficients[k] -= factor[j, k] * coefficients[j]
            subtract_multiple(basis[k], factor[j, k], values)


@subkernel
def sum_squared_influence(
    influence: np.ndarray, residuals: np.ndarray, leverage: np.ndarray
) -> tuple[float, float, float]:
    """A coefficient's variance for unit noise, its HC3 variance, and the degrees of freedom of the latter."""
    total = fourth = sandwich = np.float32(0)
    for i in range(len(influence)):
        weight = influence[i] * influence[i]
        deleted = residuals[i] / (np.float32(1) - min(leverage[i], np.float32(MAX_LEVERAGE)))
        total += weight
        fourth += weight * weight
        sandwich += weight * deleted * deleted
    return float(total), float(sandwich), float(total * total / fourth) - 1
