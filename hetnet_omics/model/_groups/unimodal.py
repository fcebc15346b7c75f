"""The null model of a split: one population with a unimodal density along the same axis.

Tumours vary along skewed, heavy-tailed and flat continua, which two components fit better than one normal
distribution does. So the evidence for a split is its log-likelihood ratio to the best unimodal density.
"""

from functools import cache

import numpy as np
from scipy.special import ndtr

from .._numerics.ranks import compute_normal_quantiles

_MAX_SCORE = 8.0
_N_BINS = 128
_BIN_WIDTH = 2 * _MAX_SCORE / _N_BINS
_N_QUANTILES = 500  # from which a distribution's mean and standard deviation are computed
_MIN_BIN_MASS = 1e-7  # bounds the influence of an outlier
# The grid of sinh-arcsinh distributions. Normal scores shorten the tail of any continuum, so a heavier tail
# than these would describe nothing but a small cluster.
_TAIL_WEIGHTS = (0.67, 0.8, 1, 1.25, 1.6, 2.2, 4, 10)
_SKEWNESSES = np.linspace(-1.5, 1.5, 21)
_SCALES = (0.85, 0.93, 1, 1.07)
_SHIFTS = (-0.06, 0, 0.06)
# The grid of two-piece exponential power distributions.
_MODES = np.linspace(-0.5, 1.5, 21)
_WIDTHS = (0.03, 0.08, 0.16, 0.23, 0.3, 0.4, 0.5, 0.65, 0.8, 1.2)
_SHAPES = (0.5, 1, 2, 4)
_COARSE_GRID = np.s_[3:-3:2, 1::3, 1::3, :]  # from whose best point the search of that grid starts
_MAX_POINT_OFFSET = 0.45  # of a mixture component from its nominal position
# The grid of sample positions on an axis that has the two clusters at 0 and 1.
POSITIONS = np.linspace(-1.5, 2.5, 41)


@cache
def _tabulate_log_densities(coarse: bool) -> np.ndarray:
    """Binned, approximately standardised sinh-arcsinh densities, from heavy-tailed to flat, with any
    skewness.
    """
    tail_weights, skews = np.meshgrid(_TAIL_WEIGHTS, _SKEWNESSES)
    skews = (skews * np.maximum(tail_weights, 1)).reshape(-1, 1)
    tail_weights = tail_weights.reshape(-1, 1)
    quantiles = np.sinh(
        (np.arcsinh(compute_normal_quantiles(np.arange(_N_QUANTILES), _N_QUANTILES)) + skews) / tail_weights
    )
    means = quantiles.mean(axis=1, keepdims=True)
    standard_deviations = quantiles.std(axis=1, keepdims=True)
    edges = np.linspace(-_MAX_SCORE, _MAX_SCORE, _N_BINS + 1)[1:-1]
    distributions = []
    for scale in (1,) if coarse else _SCALES:
        for shift in (0,) if coarse else _SHIFTS:
            values = (edges - shift) / scale * standard_deviations + means
            below = ndtr(np.sinh(np.clip(tail_weights * np.arcsinh(values) - skews, -20, 20)))
            distributions.append(np.diff(below, prepend=0, append=1))
    masses = np.vstack(distributions)
    # The flattest of these densities have a local minimum in the middle. Filling it makes them unimodal.
    filled = np.minimum(np.maximum.accumulate(masses, 1), np.maximum.accumulate(masses[:, ::-1], 1)[:, ::-1])
    return np.log((filled / filled.sum(axis=1, keepdims=True) + _MIN_BIN_MASS) / _BIN_WIDTH).T.astype(
        np.float32
    )


def fit_unimodal_density(scores: np.ndarray, *, coarse: bool = False) -> np.ndarray:
    """The log-likelihood of the best unimodal density, for each row of standardised scores."""
    bins = np.clip((scores + _MAX_SCORE) / _BIN_WIDTH, 0, _N_BINS - 1).astype(np.intp)
    bins += _N_BINS * np.arange(len(scores))[:, None]
    counts = np.bincount(bins.ravel(), minlength=_N_BINS * len(scores)).reshape(-1, _N_BINS)
    return (counts.astype(np.float32) @ _tabulate_log_densities(coarse)).max(axis=1)


@cache
def _tabulate_unimodal_distributions() -> np.ndarray:
    """Two-piece exponential power distributions on the ``POSITIONS``, from peaked to flat.

    The first four axes are the mode, the widths below and above it, and the shape.
    """
    grids = np.meshgrid(_MODES, _WIDTHS, _WIDTHS, _SHAPES, indexing="ij")
    modes, below, above, powers = (grid[..., None] for grid in grids)
    offsets = POSITIONS - modes
    distributions = np.exp(
        -np.minimum(np.abs(offsets / np.where(offsets < 0, below, above)) ** powers / powers, 30)
    )
    return (distributions / distributions.sum(axis=-1, keepdims=True)).astype(np.float32)


@cache
def _tabulate_two_point_distributions() -> np.ndarray:
    lows = np.flatnonzero(np.abs(POSITIONS) < _MAX_POINT_OFFSET)
    highs = np.flatnonzero(np.abs(POSITIONS - 1) < _MAX_POINT_OFFSET)
    points = np.eye(len(POSITIONS), dtype=np.float32)
    return np.array([(points[low], points[high]) for low in lows for high in highs])


def _maximise_unimodal_likelihood(likelihoods: np.ndarray) -> float:
    """Hill climbing on the grid, whose coarse points alone would leave a skewed continuum some evidence."""
    table = _tabulate_unimodal_distributions()
    window: tuple[slice, ...] = _COARSE_GRID
    best = -np.inf
    while True:
        distributions = table[window]
        values = np.log(distributions.reshape(-1, len(POSITIONS)) @ likelihoods).sum(axis=1)
        if not values.max() > best:
            return best
        best = float(values.max())
        offsets = np.unravel_index(values.argmax(), distributions.shape[:-1])
        point = [
            range(size)[part][offset]
            for size, part, offset in zip(table.shape[:-1], window, offsets, strict=True)
        ]
        window = tuple(slice(max(index - 1, 0), index + 2) for index in point)


def compare_position_models(log_likelihoods: np.ndarray, fraction: float) -> tuple[float, float]:
    """The maximum log-likelihoods of a two-point and of a unimodal distribution of the positions.

    ``log_likelihoods`` has a row for each of the ``POSITIONS``, and ``fraction`` is the second point's
    weight.
    """
    peaks = log_likelihoods.max(axis=0)
    likelihoods = np.exp(np.maximum(log_likelihoods - peaks, -30), dtype=np.float32)
    two_points = np.array([1 - fraction, fraction], np.float32) @ _tabulate_two_point_distributions()
    mixture = np.log(two_points @ likelihoods).sum(axis=1).max()
    return float(mixture + peaks.sum()), float(_maximise_unimodal_likelihood(likelihoods) + peaks.sum())
