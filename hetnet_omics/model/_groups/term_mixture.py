"""EM for two clusters that differ in regression terms. Each sample has a position between the clusters."""

from typing import NamedTuple

import numpy as np

from .._numerics.compile import kernel, subkernel
from .term_selection import TERM_KINDS, Terms

_N_KINDS = len(TERM_KINDS)
_HALF_SHRINKAGE_Z_SQUARED = 3.0  # a slope difference with this squared z-score is shrunk by half
_POSITION_EM_ITERATIONS = 2
# Of each kind's scores. Slopes on given regulators can explain most of the variance. Edges and means depend
# on expression alone, and any cut through one population would lower theirs from that of independent terms.
_MIN_VARIANCES = (1e-3, 1.0, 1.0)
_MIN_POSITION_DIFFERENCE = 0.01  # keeps a kind of term in the score if the clusters do not differ in it


class TermFit(NamedTuple):
    """A score is about normal, with mean position × information and variance ``variance`` × information."""

    membership: np.ndarray
    scores: np.ndarray
    information: np.ndarray
    squared_z: np.ndarray  # of each term's difference between the clusters
    low: float  # the positions of the two clusters
    high: float
    variance: float  # above 1 if the terms are correlated


@subkernel
def _add_term_scores(
    products: np.ndarray,
    squares: np.ndarray,
    total_square: float,
    previous: float,
    membership: np.ndarray,
    sensitivity: np.ndarray,
    scores: np.ndarray,
    information: np.ndarray,
) -> tuple[np.float32, np.float32]:
    """Add a term to each sample's score and information. Returns its shrunk difference and squared z-score.

    To first order, the difference leaves the sample out, and the memberships leave the term out, or random
    differences would reinforce themselves. ``sensitivity`` is the derivative of a membership by its score,
    to which the term added ``previous`` times its product.
    """
    one = np.float32(1)
    own_product = own_square = np.float32(0)
    for i in range(len(products)):
        own_product += (membership[i] - previous * sensitivity[i] * products[i]) * products[i]
        own_square += membership[i] * squares[i]
    variance = one / (own_square + one) + one / (abs(total_square - own_square) + one)
    fraction = own_square / total_square
    squared_z = own_product * own_product * variance
    shrinkage = squared_z / (squared_z + np.float32(_HALF_SHRINKAGE_Z_SQUARED))
    difference = own_product * variance * shrinkage
    derivative = variance * shrinkage * (np.float32(3) - shrinkage - shrinkage)
    for i in range(len(products)):
        held_out = difference - derivative * (membership[i] - fraction) * products[i]
        scores[i] += held_out * products[i]
        information[i] += held_out * held_out * squares[i]
    return difference, squared_z


@subkernel
def _estimate_positions(
    scores: np.ndarray, information: np.ndarray, membership: np.ndarray, min_variance: float
) -> tuple[float, float, float]:
    """The M-step: the two clusters' positions, and the noise variance."""
    total = weight = own_total = own_weight = squares = 0.0
    for i in range(len(scores)):
        total += scores[i]
        own_total += membership[i] * scores[i]
        weight += information[i]
        own_weight += membership[i] * information[i]
        squares += scores[i] * scores[i] / information[i]
    high = own_total / (own_weight + 1e-9)
    low = (total - own_total) / (weight - own_weight + 1e-9)
    return (
        low,
        high,
        max((squares - high * own_total - low * (total - own_total)) / len(scores), min_variance),
    )


@subkernel
def _combine_kinds(
    scores: np.ndarray, information: np.ndarray, membership: np.ndarray, weights: np.ndarray
) -> float:
    """Put the kinds' weighted sums in the last rows, and their ``weights`` in place.

    Whitening and shrinkage attenuate the kinds unequally, so each one's weight is the difference of its
    clusters over its variance. The sum keeps the kinds' mean variance, which is returned.
    """
    total_gain = weighted_variance = 0.0
    for kind in range(_N_KINDS):
        low, high, variance = _estimate_positions(
            scores[kind], information[kind], membership, _MIN_VARIANCES[kind]
        )
        weight = max(high - low, _MIN_POSITION_DIFFERENCE) / variance
        weights[kind] = weight
        for i in range(len(membership)):
            gain = weight * weight * variance * information[kind, i]
            scores[_N_KINDS, i] += weight * (scores[kind, i] - low * information[kind, i])
            information[_N_KINDS, i] += gain
            total_gain += gain
            weighted_variance += gain * variance
    for i in range(len(membership)):
        information[_N_KINDS, i] *= total_gain / weighted_variance
    return weighted_variance / total_gain


@subkernel
def _fit_position_mixture(
    scores: np.ndarray,
    information: np.ndarray,
    membership: np.ndarray,
    sensitivity: np.ndarray,
    min_variance: float,
) -> tuple[float, float, float]:
    """EM for two positions and a variance. ``membership`` and ``sensitivity`` are updated."""
    n = len(membership)
    low = high = variance = 0.0
    for _ in range(_POSITION_EM_ITERATIONS):
        low, high, variance = _estimate_positions(scores, information, membership, min_variance)
        count = 0.0
        for i in range(n):
            count += membership[i]
        prior = np.log((count + 1e-6) / (max(n - count, 0.0) + 1e-6))
        slope = (high - low) / variance
        for i in range(n):
            log_odds = prior + slope * (scores[i] - (high + low) / 2 * information[i])
            membership[i] = 1 / (1 + np.exp(np.float32(-min(max(log_odds, -30.0), 30.0))))
            sensitivity[i] = slope * membership[i] * (1 - membership[i])
    return low, high, variance


@kernel
def _run_em_iteration(
    variables: np.ndarray,
    rows: np.ndarray,
    pooled: np.ndarray,
    memberships: np.ndarray,
    sensitivities: np.ndarray,
    weights: np.ndarray,
    differences: np.ndarray,
    squared_z: np.ndarray,
    scores: np.ndarray,
    information: np.ndarray,
    positions: np.ndarray,
    buffer: np.ndarray,
) -> None:
    """Update the arrays from ``memberships`` on, in place. All starts share one pass over the terms.

    A term's ``rows`` are its kind, response and predictor. ``pooled`` has its slope and sum of squares in all
    samples, which are computed where that sum is still zero.
    """
    products = buffer[0]
    squares = buffer[1]
    for term in range(len(rows)):
        kind = rows[term, 0]
        y = variables[rows[term, 1]]
        x = variables[rows[term, 2]]
        if not pooled[term, 1]:
            product = square = np.float32(1e-6)
            for i in range(len(x)):
                product += x[i] * y[i]
                square += x[i] * x[i]
            pooled[term, 0] = product / square
            pooled[term, 1] = square
        slope = pooled[term, 0]
        for i in range(len(x)):
            squares[i] = x[i] * x[i]
            products[i] = x[i] * (y[i] - slope * x[i])
        for start in range(len(memberships)):
            differences[start, term], squared_z[start, term] = _add_term_scores(
                products,
                squares,
                pooled[term, 1],
                differences[start, term] * weights[start, kind],
                memberships[start],
                sensitivities[start],
                scores[start, kind],
                information[start, kind],
            )
    for start in range(len(memberships)):
        variance = _combine_kinds(scores[start], information[start], memberships[start], weights[start])
        positions[start, 0], positions[start, 1], positions[start, 2] = _fit_position_mixture(
            scores[start, _N_KINDS],
            information[start, _N_KINDS],
            memberships[start],
            sensitivities[start],
            variance,
        )


def fit_terms(terms: Terms, memberships: np.ndarray, n_iter: int) -> list[TermFit]:
    """``n_iter`` EM iterations from each row of ``memberships``, the probabilities of the second cluster."""
    memberships = memberships.astype(np.float32, order="C")
    n_starts, n = memberships.shape
    rows = np.column_stack([terms.kinds, terms.response_rows, terms.predictor_rows])
    pooled = np.zeros((len(rows), 2), np.float32)
    sensitivities = np.zeros_like(memberships)
    weights = np.zeros((n_starts, _N_KINDS), np.float32)
    differences, squared_z = np.zeros((2, n_starts, len(rows)), np.float32)
    scores, information = np.empty((2, n_starts, _N_KINDS + 1, n), np.float32)
    positions = np.empty((n_starts, 3))
    buffer = np.empty((2, n), np.float32)
    for _ in range(n_iter):
        scores.fill(0)
        information.fill(1e-12)
        _run_em_iteration(
            terms.variables,
            rows,
            pooled,
            memberships,
            sensitivities,
            weights,
            differences,
            squared_z,
            scores,
            information,
            positions,
            buffer,
        )
    return [
        TermFit(memberships[start], scores[start, -1], information[start, -1], squared_z[start], *found)
        for start, found in enumerate(positions.tolist())
    ]
