"""The kernel of forward selection: Cholesky updates of one gene's partial correlations in K groups."""

import numpy as np

from .._numerics.compile import kernel, subkernel
from .regression import MIN_VARIANCE_FRACTION, subtract_multiple

_UNSHARED_VARIANCE_RATIO = 3.0  # (1 − r²) / r² at r = 0.5, the minimum correlation of an alternative


@kernel
def select_forward(
    pending: np.ndarray,
    correlations: np.ndarray,
    excluded: np.ndarray,
    candidate_rows: np.ndarray,
    row_indices: np.ndarray,
    group_weights: np.ndarray,
    precisions: np.ndarray,
    max_predictors: np.ndarray,
    thresholds: np.ndarray,
    min_new_variance: float,
    equivalent_deviance: float,
    forced_counts: np.ndarray,
    chosen: np.ndarray,
    final_gains: np.ndarray,
    alternative_steps: np.ndarray,
) -> np.ndarray:
    """Add predictors to the ``pending`` rows of ``chosen``, by the sum over groups of n r².

    Returns for each pending gene -1, or the candidate whose row it needs before it can be run again.

    Parameters
    ----------
    correlations, excluded
        B × K × q correlations of B genes with q candidates, and each gene's own index among those or -1.
    candidate_rows, row_indices
        m × K × q correlations of m candidates with all, and each candidate's index among the m or -1.
    group_weights
        K × q: each group's fraction of a candidate's degrees of freedom, or 0 where it is constant.
    precisions, max_predictors, thresholds
        Steps × K reciprocal variances of r, each group's number of steps, and each step's critical value.
    min_new_variance
        The fraction of a candidate's variance that the chosen ones must leave.
    equivalent_deviance
        A correlated candidate that is this close to the chosen one gets that step's bit in
        ``alternative_steps``.
    final_gains
        B × q: each candidate's largest n r² in one group, given all the chosen ones.
    """
    _, n_groups, q = correlations.shape
    floor = np.float32(MIN_VARIANCE_FRACTION)
    factors = np.empty((len(thresholds), n_groups, q), dtype=np.float32)
    products = np.empty((n_groups, q), dtype=np.float32)
    # The fractions of each candidate's variance and of the gene's that the chosen ones leave.
    remaining = np.empty((n_groups, q), dtype=np.float32)
    unexplained = np.empty(n_groups, dtype=np.float32)
    total = np.empty(q, dtype=np.float32)
    new_variance = np.empty(q, dtype=np.float32)
    requests = np.empty(len(pending), dtype=np.intp)
    for index in range(len(pending)):
        gene = pending[index]
        requests[index] = -1
        gains = final_gains[gene]
        for group in range(n_groups):
            unexplained[group] = 1
            for j in range(q):
                products[group, j] = correlations[gene, group, j]
                remaining[group, j] = 1 if group_weights[group, j] > 0 and j != excluded[gene] else 0
        for step in range(len(thresholds)):
            for j in range(q):
                total[j] = gains[j] = new_variance[j] = 0
            for group in range(n_groups):
                scale = np.float32(
                    precisions[step, group] / unexplained[group] if unexplained[group] > floor else 0
                )
                is_counted = np.float32(max_predictors[group] > step)
                for j in range(q):
                    left = remaining[group, j]
                    gain = (
                        products[group, j] * products[group, j] * scale / left
                        if left > floor
                        else np.float32(0)
                    )
                    total[j] += gain * is_counted
                    gains[j] = max(gains[j], gain)
                    new_variance[j] += group_weights[group, j] * left
            pick = chosen[gene, step]
            is_free = step >= forced_counts[gene]
            best = np.float32(thresholds[step])
            if is_free:
                pick = -1
                for j in range(q):
                    if total[j] > best and new_variance[j] > min_new_variance:
                        best = total[j]
                        pick = j
                if pick < 0:
                    break
            if row_indices[pick] < 0:
                requests[index] = pick
                break
            chosen[gene, step] = pick
            for group in range(n_groups):
                row = candidate_rows[row_indices[pick], group]
                explained = _add_predictor(factors, step, group, row, pick, products[group], remaining[group])
                unexplained[group] -= explained
            for j in range(q if is_free and equivalent_deviance else 0):
                if total[j] > best - equivalent_deviance and new_variance[j] > min_new_variance and j != pick:
                    excess = 0.0
                    for group in range(n_groups):
                        excess += (
                            _UNSHARED_VARIANCE_RATIO * factors[step, group, j] ** 2 - remaining[group, j]
                        )
                    alternative_steps[gene, j] |= (excess > 0) << step
    return requests


@subkernel
def _add_predictor(
    factors: np.ndarray,
    step: int,
    group: int,
    row: np.ndarray,
    pick: int,
    products: np.ndarray,
    remaining: np.ndarray,
) -> float:
    """Write one group's new row of the Cholesky factor. Returns the gene's variance that it explains."""
    factor = factors[step, group]
    for j in range(len(factor)):
        factor[j] = row[j]
    for earlier in range(step):
        subtract_multiple(factor, factors[earlier, group, pick], factors[earlier, group])
    inverse = np.float32(1 / np.sqrt(remaining[pick]) if remaining[pick] > MIN_VARIANCE_FRACTION else 0)
    explained = products[pick] * inverse
    for j in range(len(factor)):
        factor[j] *= inverse
        products[j] -= factor[j] * explained
        remaining[j] -= factor[j] * factor[j]
    remaining[pick] = 0
    return float(explained * explained)
