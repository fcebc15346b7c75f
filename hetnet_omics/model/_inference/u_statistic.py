"""Chen and Qin's U-statistic test that many sums over samples all have expectation zero.

Sample i contributes a vector fᵢ. The statistic Σ_{i≠j} fᵢ·fⱼ has null mean zero, whatever the variances, the
correlations and the number of sums (Chen and Qin 2010, Annals of Statistics 38, 808). Its null distribution
is approximated by a gamma distribution with the same first three moments.
"""

import numpy as np
from scipy import special

from .cohort import thin_evenly

_MAX_SAMPLES_FOR_SKEWNESS = 500  # samples: its cost grows with the cube


def compute_u_statistic_pvalue(products: np.ndarray, bias: float = 0.0) -> float:
    """The p-value of the sum of n × n products off the diagonal, less ``bias``. It clears the diagonal."""
    np.fill_diagonal(products, 0)
    variance = 2 * float(np.vecdot(products, products).sum(dtype=float))
    if variance == 0:
        return 1.0
    indices = thin_evenly(np.arange(len(products)), _MAX_SAMPLES_FOR_SKEWNESS)
    sample = products[indices].take(indices, axis=1)
    sample /= np.float32(np.sqrt(variance))
    ratio = len(products) / len(indices)
    third = (
        8 * np.vdot(sample @ sample.T, sample) * ratio**3 + 4 * np.vdot(sample * sample, sample) * ratio**2
    )
    return float(compute_gamma_tail((products.sum(dtype=float) - bias) / np.sqrt(variance), float(third)))


def compute_leverage_bias(squares: np.ndarray, leverage: np.ndarray) -> float:
    """What the statistic gains if the fᵢ, with these squared lengths, are a regression's residuals."""
    return float(np.sum(squares * leverage / (1 - np.minimum(leverage, 0.9))))


def compute_gamma_tail(score: np.ndarray | float, skewness: np.ndarray | float) -> np.ndarray:
    """The upper tail of the standardised gamma distribution with this skewness."""
    shape = 4 / np.maximum(skewness, 0.01) ** 2
    return special.gammaincc(shape, np.maximum(shape + score * np.sqrt(shape), 0))


def apply_u_centring(products: np.ndarray) -> np.ndarray:
    """U-centre in place, so that each row sums to zero off the diagonal.

    See Székely and Rizzo 2014, Annals of Statistics 42, 2382.
    """
    n = len(products)
    np.fill_diagonal(products, 0)
    rows = products.sum(axis=1, dtype=float) / (n - 2)
    rows = (rows - rows.sum() / (2 * (n - 1))).astype(products.dtype)
    products -= rows
    products -= rows[:, None]
    np.fill_diagonal(products, 0)
    return products
