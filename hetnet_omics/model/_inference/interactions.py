"""The kernel that fits each gene's group × regulator interactions, given curves that the groups share."""

import numpy as np

from .._numerics.compile import kernel, subkernel
from .regression import (
    MAX_LEVERAGE,
    MIN_VARIANCE_FRACTION,
    compute_leverage,
    fit_huber,
    orthonormalise_row,
    solve_coefficients,
    sum_squared_influence,
)


@kernel
def fit_interactions(
    targets: np.ndarray,
    responses: np.ndarray,
    interactions: np.ndarray,
    levels: np.ndarray,
    nuisance: np.ndarray,
    boundaries: np.ndarray,
    curve_counts: np.ndarray,
    predictor_indices: np.ndarray,
    clip: float,
    n_iterations: int,
    estimates: np.ndarray,
    level_sums: np.ndarray,
    scores: np.ndarray,
) -> None:
    """Huber's regression of each row of ``targets``, with each side weighted by its own residual variance.

    ``PairDesign`` describes the inputs. Each of the m listed predictors has an interaction, and a row in the
    outputs: ``scores`` if that is not empty, and otherwise the other two.

    Parameters
    ----------
    estimates
        m × 3: the coefficient, its HC3 variance, and the fraction of residuals that are not clipped.
    level_sums
        m × 2 groups × levels × 4, zero on entry: the sums of the samples' squared influence, of its square,
        of their squared residuals, and of their residual degrees of freedom.
    scores
        m × n contributions to the interactions, from the residuals of the model without them. That model's
        leverages overwrite ``targets``.
    """
    n = targets.shape[1]
    n_terms = responses.shape[1]
    width = predictor_indices.shape[1]
    n_rows = len(nuisance) + (len(curve_counts) * n_terms + 1) * width
    basis = np.empty((n_rows, n), dtype=np.float32)
    factor = np.empty((n_rows, n_rows), dtype=np.float32)
    coefficients = np.empty(n_rows, dtype=np.float32)
    weights = np.empty(n, dtype=np.float32)
    leverage = np.empty(n, dtype=np.float32)
    for j in range(len(nuisance)):
        for i in range(n):
            basis[j, i] = nuisance[j, i]
    entry = 0
    for row in range(len(targets)):
        indices = predictor_indices[row]
        size = 0
        while size < width and indices[size] >= 0:
            size += 1
        if not size:
            continue
        residuals = targets[row]
        _estimate_weights(residuals, responses, indices[:size], boundaries, weights)
        for i in range(n):
            residuals[i] *= weights[i]
        start = len(nuisance)
        for subclass in range(len(curve_counts)):
            for k in range(size):
                for term in range(n_terms if k < curve_counts[subclass] else 1):
                    source = responses[indices[k], term]
                    _write_weighted(
                        basis[start], source, weights, boundaries[2 * subclass], boundaries[2 * subclass + 2]
                    )
                    start += orthonormalise_row(basis, start, factor)
        rank = start
        stop = start + size
        for k in range(size):
            _write_weighted(basis[start + k], interactions[indices[k]], weights, boundaries[0], n)
            rank += orthonormalise_row(basis, start + k, factor)
        n_fitted = start if len(scores) else stop
        unclipped = fit_huber(
            basis, n_fitted, min(rank, n_fitted), residuals, coefficients, clip, n_iterations
        )
        compute_leverage(basis, n_fitted, leverage)
        solve_coefficients(basis, start, stop, factor, coefficients)
        for k in range(size):
            influence = basis[start + k]
            if len(scores):
                _write_weighted(scores[entry], influence, residuals, boundaries[0], n)
            else:
                estimates[entry, 0] = coefficients[start + k]
                estimates[entry, 1] = sum_squared_influence(influence, residuals, leverage)[1]
                estimates[entry, 2] = unclipped
                _sum_by_level(
                    influence, residuals, leverage, levels[indices[k]], boundaries, level_sums[entry]
                )
            entry += 1
        for i in range(n):
            residuals[i] = leverage[i]


@subkernel
def _write_weighted(out: np.ndarray, source: np.ndarray, weights: np.ndarray, start: int, stop: int) -> None:
    """Write ``source * weights`` in the columns from ``start`` to ``stop``, and zero in the others."""
    for i in range(len(out)):
        out[i] = source[i] * weights[i]
    for i in range(start):
        out[i] = 0
    for i in range(stop, len(out)):
        out[i] = 0


@subkernel
def _estimate_weights(
    values: np.ndarray, responses: np.ndarray, indices: np.ndarray, boundaries: np.ndarray, out: np.ndarray
) -> None:
    """Write one over the standard deviation about each side's own slopes, which is independent of them."""
    size = len(indices)
    factor = np.empty((size + 1, size + 1), dtype=np.float32)
    for side in range(len(boundaries) - 1):
        start = boundaries[side]
        n = boundaries[side + 1] - start
        basis = np.empty((size + 1, n), dtype=np.float32)
        rank = 0
        for k in range(size + 1):
            source = (responses[indices[k], 0] if k < size else values)[start:]
            for i in range(n):
                basis[k, i] = source[i]
            rank += orthonormalise_row(basis, k, factor) * (k < size)
        weight = 1 / np.sqrt(max(factor[size, size] ** 2 / max(n - 1 - rank, 1), MIN_VARIANCE_FRACTION))
        side_weights = out[start:]
        for i in range(n):
            side_weights[i] = weight


@subkernel
def _sum_by_level(
    influence: np.ndarray,
    residuals: np.ndarray,
    leverage: np.ndarray,
    levels: np.ndarray,
    boundaries: np.ndarray,
    out: np.ndarray,
) -> None:
    for side in range(len(boundaries) - 1):
        table = out[side % 2]
        for i in range(boundaries[side], boundaries[side + 1]):
            weight = influence[i] * influence[i]
            table[levels[i], 0] += weight
            table[levels[i], 1] += weight * weight
            table[levels[i], 2] += residuals[i] * residuals[i]
            table[levels[i], 3] += 1 - min(leverage[i], MAX_LEVERAGE)
