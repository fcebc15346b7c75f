"""Score tests of whether two groups differ in their network, globally and around each gene."""

from dataclasses import dataclass

import numpy as np

from . import constants
from .cohort import thin_evenly
from .correlations import whiten_with_ridge
from .global_tests import MAX_SAMPLES, make_contrast
from .regression import compute_fitted_values, fit_regressions
from .u_statistic import apply_u_centring, compute_gamma_tail, compute_u_statistic_pvalue


@dataclass(frozen=True)
class RewiringTests:
    """Sum-of-squares tests of two groups' networks. A squared size is positive where its test rejects."""

    pvalue: float
    squared_size: float  # the mean squared difference in correlation
    gene_pvalues: np.ndarray  # p
    gene_squared_sizes: np.ndarray  # p sums of squared differences in partial correlation


def compare_networks(first: np.ndarray, second: np.ndarray, neighbours: np.ndarray) -> RewiringTests:
    """Test two groups' scores, which are genes by samples."""
    groups = [
        _decorrelate_samples(group[:, thin_evenly(np.arange(group.shape[1]), MAX_SAMPLES)])
        for group in (first, second)
    ]
    scores = np.hstack(groups)
    n_first = groups[0].shape[1]
    p, n = scores.shape
    weights = (n * make_contrast(n_first, n - n_first)).astype(np.float32)
    squares = weights @ apply_u_centring(np.square(scores.T @ scores)) @ weights / n**2

    # Without whitening, the few broad latent factors that all tumours have would dominate the rest.
    ridge = max(p / n, 1)
    half_whitened, root, eigenvalues = whiten_with_ridge(scores, ridge)
    fully_whitened = root @ half_whitened if p <= n else half_whitened @ root
    products = half_whitened.T @ half_whitened
    coefficients = fit_regressions(half_whitened, half_whitened, neighbours, robust=False).coefficients.value
    residuals = fully_whitened - compute_fitted_values(coefficients, fully_whitened, neighbours)
    whitening_diagonal = (1 - np.einsum("pn,pn->p", fully_whitened, scores) / n) / ridge
    own = fully_whitened / np.sqrt(whitening_diagonal)[:, None]
    shares = eigenvalues / (eigenvalues + ridge)
    skewness_ratio = np.sum(shares**3) * np.sum(shares) / np.sum(shares**2) ** 2
    gene_pvalues, gene_statistics = _test_genes(
        residuals * weights, (neighbours >= 0).sum(axis=1), products, own, skewness_ratio
    )
    gene_units = n * np.vecdot(residuals, residuals) * whitening_diagonal.mean()
    mean_length = products.diagonal().mean()

    # Standardising within groups makes their correlations slightly too similar. A permuted split shows by how
    # much.
    similarities = _compute_similarities(half_whitened, products)
    permutation = np.random.default_rng(0).permutation(n)
    permuted_weights = weights[permutation]
    restandardised = scores.copy()
    for group in (permutation < n_first, permutation >= n_first):
        restandardised[:, group] /= np.sqrt(
            np.maximum(np.mean(scores[:, group] ** 2, axis=1, keepdims=True), 1e-9)
        )
    half_whitened = whiten_with_ridge(restandardised, ridge)[0]
    bias = (
        permuted_weights
        @ (_compute_similarities(half_whitened, half_whitened.T @ half_whitened) - similarities)
        @ permuted_weights
    )
    similarities *= np.outer(weights, weights)
    pvalue = compute_u_statistic_pvalue(similarities, float(bias))
    # Whitening divides by at least the ridge, so the statistic bounds the squared differences from below.
    bound = (similarities.sum(dtype=float) - bias) * (ridge * mean_length / n) ** 2
    return RewiringTests(
        pvalue,
        float(max(squares, bound if pvalue <= constants.ALPHA else squares) / (p * (p - 1))),
        gene_pvalues,
        gene_statistics / np.maximum(gene_units, 1e-9),
    )


def _compute_similarities(half_whitened: np.ndarray, products: np.ndarray) -> np.ndarray:
    """The n × n inner products of samples' cross-gene products. It overwrites ``products``."""
    lengths = np.maximum(products.diagonal(), 1e-9)
    # A sample's leverage shrinks its products twice as often as its squares.
    same_gene = np.square(half_whitened) * (1 - lengths / len(lengths))
    np.square(products, out=products)
    products -= same_gene.T @ same_gene
    products /= lengths
    products /= lengths[:, None]
    return apply_u_centring(products)


def _decorrelate_samples(centred: np.ndarray) -> np.ndarray:
    """One column fewer, with the same products of genes and none of the correlation that centring gives."""
    n = centred.shape[1]
    typical = np.argsort(np.einsum("pn,pn->n", centred, centred))[n // 2]
    return np.delete(centred, typical, axis=1) - centred[:, [typical]] / (n**0.5 + 1)


def _test_genes(
    weighted: np.ndarray, n_given: np.ndarray, products: np.ndarray, own: np.ndarray, skewness_ratio: float
) -> tuple[np.ndarray, np.ndarray]:
    """Whether each gene's residual, ``weighted`` by the contrast of the groups, follows the other genes.

    Between samples, the other genes have ``products`` less the outer product of the gene's row of ``own``.
    ``skewness_ratio`` is the statistic's skewness over that of a chi-squared with its mean and variance.
    Returns the p-values, and the statistics less their null means.
    """
    n = len(products)
    squares = weighted**2
    own_squares = own**2

    def compute_quadratic_forms(left: np.ndarray, matrix: np.ndarray) -> np.ndarray:
        return np.einsum("pn,pn->p", left @ matrix, left).astype(float)

    diagonal = squares * (products.diagonal() - own_squares)
    total = compute_quadratic_forms(weighted, products) - np.sum(weighted * own, axis=1) ** 2
    expected = diagonal.sum(axis=1) * n / np.maximum(n - n_given, 1)
    variance = 2 * (
        compute_quadratic_forms(squares, products**2)
        - 2 * compute_quadratic_forms(squares * own, products)
        + np.sum(squares * own_squares, axis=1) ** 2
        - np.sum(diagonal**2, axis=1)
    )
    with np.errstate(divide="ignore", invalid="ignore"):
        standard_deviation = np.sqrt(variance)
        pvalues = compute_gamma_tail(
            (total - expected) / standard_deviation, 2 * skewness_ratio * standard_deviation / expected
        )
    return pvalues, total - expected
