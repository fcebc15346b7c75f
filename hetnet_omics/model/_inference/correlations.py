"""The partial correlation of two genes, given the predictors of either."""

from dataclasses import dataclass

import numpy as np

from .._numerics.compile import kernel, subkernel
from .._numerics.parallel import ParallelMap
from .._numerics.scaling import standardise
from . import constants
from .estimates import Estimates
from .regression import MIN_VARIANCE_FRACTION
from .selection import get_max_predictors
from .tables import decode_keys

_MAX_CORRELATION = 1 - 1e-6  # keeps the Fisher transform of a repeated gene finite
_CHUNK_SIZE = 1000  # pairs for one thread at a time


@dataclass(frozen=True)
class GroupScores:
    """One group's standardised genes by samples, and the same after a ridge regression on all genes.

    With correlations R and the ridge λ, ``ridge_whitened`` is (R + λ)^(-1/2) times the values. Least squares
    on its rows is then a regression on some genes in which all the others take part with a ridge.
    """

    values: np.ndarray
    ridge_whitened: np.ndarray
    products: np.ndarray  # p × p means of the ridge-whitened rows' products
    degrees_of_freedom: float
    effective_degrees: float  # what the ridge leaves

    @classmethod
    def from_values(cls, values: np.ndarray, degrees_of_freedom: float) -> GroupScores:
        """From values in single precision."""
        ridge_whitened, _, eigenvalues = whiten_with_ridge(values, constants.RIDGE)
        kept = constants.RIDGE / (eigenvalues[::-1][: int(degrees_of_freedom)] + constants.RIDGE)
        untouched = degrees_of_freedom - len(kept)
        effective = (kept.sum() + untouched) ** 2 / (np.sum(kept**2) + untouched)
        products = ridge_whitened @ ridge_whitened.T
        products /= values.shape[1]
        return cls(values, ridge_whitened, products, degrees_of_freedom, float(effective))


def whiten_with_ridge(values: np.ndarray, ridge: float) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """√W Y, where W⁻¹ is the correlations of the rows of Y plus a ridge, its root, and their eigenvalues.

    The root is √W, or with more rows than columns the n × n matrix that has the same effect from the right.
    """
    p, n = values.shape
    wide = values if p <= n else values.T
    eigenvalues, vectors = _decompose_symmetric(wide @ wide.T / n)
    vectors /= (eigenvalues + ridge) ** 0.25
    root = vectors @ vectors.T
    return (root @ values if p <= n else values @ root), root, eigenvalues


@kernel
def _decompose_symmetric(matrix: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Eigenvalues and vectors in single precision. NumPy would use double, and SciPy would hold the GIL."""
    return np.linalg.eigh(matrix)


def estimate_partial_correlations(
    scores: GroupScores, neighbours: np.ndarray, keys: np.ndarray, parallel_map: ParallelMap = map
) -> Estimates:
    """Fisher's transform of m partial correlations in one group, given the neighbours that its sample size
    allows.

    The variance is the sandwich estimate, and at least that of the group's typical pair. So heavy tails widen
    an interval, and an estimate of the variance that is low by chance does not narrow it.
    """
    if not len(keys):
        return Estimates.make_missing(0)
    arrays = scores.ridge_whitened, scores.products, _truncate_neighbours(neighbours, scores)
    chunks = np.split(keys, range(_CHUNK_SIZE, len(keys), _CHUNK_SIZE))
    found = parallel_map(lambda chunk: _correlate_pairs(*arrays, *decode_keys(chunk), constants.CLIP), chunks)
    value, inflation, n_given = np.hstack(list(found))
    if np.isnan(value).all():
        return Estimates.make_missing(len(value))
    left = np.where(np.isnan(value), np.nan, np.maximum(scores.effective_degrees - n_given - 1, 2))
    variance = np.maximum(inflation, np.nanmedian(inflation)) / (left - 1)
    return Estimates(np.arctanh(value), np.sqrt(variance), left)


def compute_pair_residuals(scores: GroupScores, neighbours: np.ndarray, correlation: float) -> np.ndarray:
    """2 × n residuals of the first two genes, with the ridge's shrinkage of their ``correlation`` undone."""
    residuals = np.empty_like(scores.ridge_whitened[:2])
    given = _truncate_neighbours(neighbours, scores)
    if (
        _write_pair_residuals(
            scores.ridge_whitened, scores.products, given, 0, 1, constants.CLIP, residuals, np.empty(2)
        )
        < 0
    ):
        return np.full_like(residuals, np.nan)
    common, apart = standardise(np.array([[1, 1], [1, -1]]) @ residuals) * np.sqrt(
        [[1 + correlation], [1 - correlation]]
    )
    return np.array([common + apart, common - apart]) / np.sqrt(2)


def _truncate_neighbours(neighbours: np.ndarray, scores: GroupScores) -> np.ndarray:
    return np.array(
        neighbours[:, : get_max_predictors(np.array(scores.degrees_of_freedom))], dtype=np.intp, order="C"
    )


@kernel
def _correlate_pairs(
    scores: np.ndarray,
    gram: np.ndarray,
    neighbours: np.ndarray,
    first: np.ndarray,
    second: np.ndarray,
    clip: float,
) -> np.ndarray:
    """Each pair's correlation, its variance over that for normal data, and the number of genes given."""
    n = scores.shape[1]
    found = np.empty((3, len(first)))
    residuals = np.empty((2, n), dtype=np.float32)
    left = np.empty(2)
    for pair in range(len(first)):
        size = _write_pair_residuals(
            scores, gram, neighbours, first[pair], second[pair], clip, residuals, left
        )
        a = residuals[0]
        b = residuals[1]
        product = influence_squares = np.float32(0)
        for i in range(n):
            product += a[i] * b[i]
        rho = min(max(product / n, -_MAX_CORRELATION), _MAX_CORRELATION)
        half_rho = np.float32(rho / 2)
        for i in range(n):
            influence = a[i] * b[i] - half_rho * (a[i] * a[i] + b[i] * b[i])
            influence_squares += influence * influence
        # The two genes were in the ridge themselves, which shrank their correlation by a known factor.
        shrinkage = np.sqrt((1 - left[0] * (1 - rho * rho)) * (1 - left[1] * (1 - rho * rho)))
        found[0, pair] = (
            min(max(rho / shrinkage, -_MAX_CORRELATION), _MAX_CORRELATION) if size >= 0 else np.nan
        )
        found[1, pair] = influence_squares / n / (1 - rho * rho) ** 2 if size >= 0 else np.nan
        found[2, pair] = size
    return found


@kernel
def _write_pair_residuals(
    scores: np.ndarray,
    gram: np.ndarray,
    neighbours: np.ndarray,
    a: int,
    b: int,
    clip: float,
    out: np.ndarray,
    variances: np.ndarray,
) -> int:
    """Write two genes' clipped, standardised residuals and their former variances.

    Returns the number of genes given, or -1 if they leave nothing of one of the two.
    """
    n = scores.shape[1]
    width = neighbours.shape[1]
    given = np.empty(2 * width, dtype=np.intp)
    factor = np.empty((2 * width + 1, 2 * width + 1))
    size = int(np.intp(0))  # a literal 0 would compile _extend_cholesky a second time
    for index in range(2 * width):
        gene = neighbours[b if index % 2 else a, index // 2]
        if gene >= 0 and gene != a and gene != b:
            left = _extend_cholesky(gram, given, factor, size, gene)
            if left > MIN_VARIANCE_FRACTION:  # not given already
                given[size] = gene
                factor[size, size] = np.sqrt(left)
                size += 1
    for side in range(2):
        gene = b if side else a
        residual = out[side]
        coefficients = factor[size]
        left = _extend_cholesky(gram, given, factor, size, gene)
        if left <= MIN_VARIANCE_FRACTION:
            return -1
        variances[side] = left
        for i in range(n):
            residual[i] = scores[gene, i]
        for j in range(size - 1, -1, -1):
            coefficient = np.float32(coefficients[j] / factor[j, j])
            other = scores[given[j]]
            for k in range(j):
                coefficients[k] -= coefficient * factor[j, k]
            for i in range(n):
                residual[i] -= coefficient * other[i]
        bound = np.float32(clip * np.sqrt(left))
        total = np.float32(0)
        squares = np.float32(0)
        for i in range(n):
            residual[i] = min(max(residual[i], -bound), bound)
            total += residual[i]
            squares += residual[i] * residual[i]
        mean = np.float32(total / n)
        scale = np.float32(1 / np.sqrt(squares / n - mean * mean))
        for i in range(n):
            residual[i] = (residual[i] - mean) * scale
    return size


@subkernel
def _extend_cholesky(gram: np.ndarray, given: np.ndarray, factor: np.ndarray, size: int, gene: int) -> float:
    """Write a gene's row of the Cholesky factor. Returns the variance that the given genes leave."""
    left = np.float64(gram[gene, gene])
    for j in range(size):
        value = np.float64(gram[gene, given[j]])
        for k in range(j):
            value -= factor[size, k] * factor[j, k]
        factor[size, j] = value / factor[j, j]
        left -= factor[size, j] ** 2
    return left
