"""Regulators that explain an effect as well as the chosen one."""

from typing import TYPE_CHECKING

import numpy as np
import pandas as pd
from scipy import sparse

from ...model import numerics
from .inputs import Inputs

if TYPE_CHECKING:
    from ...model import Result

_DEVIANCE_LIMIT = 3.84  # the 95th percentile of χ² with one degree of freedom
_MIN_CORRELATION = 0.5
_BLOCK_SIZE = 2**21  # numbers in a temporary matrix


def find_alternatives(inputs: Inputs, result: Result) -> pd.DataFrame:
    """For each fitted effect, the regulators that could take the chosen one's place.

    One can if it is correlated with the chosen one within groups, and if putting it there, with the slopes
    rescaled by a common factor, raises the deviance by less than 3.84. So a strong effect has only near
    copies as alternatives. Effects are taken in blocks, and no q × q matrix is formed.
    """
    mixture = result.mixture
    arrays = inputs.arrays
    genes, chosen = mixture.slope_support
    codes = result.posterior.responsibilities.argmax(axis=1)
    regulators, scores, sums_of_squares = _center_within_groups(inputs, result, codes, (genes, chosen))

    found = [(np.zeros(0, dtype=int), np.zeros(0, dtype=int), np.zeros(0))]
    step = max(1, _BLOCK_SIZE // max(arrays.regulators.shape))
    for start in range(0, len(genes), step):
        j = genes[start : start + step]
        m = chosen[start : start + step]
        slopes = mixture.coefficients[:, j, m]
        own = (np.arange(len(j)), m)
        curvatures = mixture.precisions[:, j, j] * slopes**2
        information = np.maximum(curvatures.T @ sums_of_squares, np.finfo(float).tiny)
        overlap = (curvatures[codes] * regulators[:, m]).T @ regulators
        gains = (overlap + (slopes[codes] * scores[:, j]).T @ regulators) ** 2 / information
        correlations = overlap / np.sqrt(information) / np.sqrt(information[own])[:, None]
        close = (gains > gains[own][:, None] - _DEVIANCE_LIMIT) & (np.abs(correlations) >= _MIN_CORRELATION)
        close[own] = False
        rows, columns = np.nonzero(close)
        found.append((start + rows, columns, correlations[close].clip(-1, 1)))

    effects, alternatives, correlation = map(np.concatenate, zip(*found, strict=True))
    order = np.lexsort((-np.abs(correlation).round(12), effects))
    names = inputs.regulators.index
    return pd.DataFrame(
        {
            "gene": pd.Categorical(inputs.genes.index[genes[effects[order]]]),
            "regulator": pd.Categorical(names[chosen[effects[order]]]),
            "alternative": pd.Categorical(names[alternatives[order]]),
            "correlation": correlation[order],
        }
    )


def _to_sparse(matrix: np.ndarray, support: tuple[np.ndarray, np.ndarray]) -> sparse.csr_array:
    return sparse.csr_array((matrix[support], support), matrix.shape)


def _center_within_groups(
    inputs: Inputs, result: Result, codes: np.ndarray, slope_support: tuple[np.ndarray, np.ndarray]
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Centred regulators and residuals times Θ, with outliers weighted down, and K × q sums of squares."""
    mixture = result.mixture
    arrays = inputs.arrays
    regulators = np.zeros_like(arrays.regulators)
    scores = np.zeros_like(arrays.expression)
    sums_of_squares = np.zeros((len(mixture.weights), regulators.shape[1]))
    precision_support = numerics.find_nonzero(mixture.precisions.any(axis=0))
    for code in np.unique(codes):
        members = codes == code
        x = arrays.regulators[members]
        residuals = arrays.expression[members] - mixture.intercepts[code]
        residuals -= x @ _to_sparse(mixture.coefficients[code], slope_support).T
        if arrays.covariates.size:
            residuals -= arrays.covariates[members] @ mixture.covariate_effects.T
        residuals -= result.posterior.factor_scores[members] @ mixture.loadings.T
        weighted = residuals @ _to_sparse(mixture.precisions[code], precision_support)
        distances = result.posterior.distances[members, code]
        weights = (1 + scores.shape[1] / mixture.degrees_of_freedom) / (
            1 + distances / mixture.degrees_of_freedom
        )
        x -= x[0].copy()  # a constant column becomes exactly zero
        x -= weights @ x / weights.sum()
        x *= np.sqrt(weights)[:, None]
        regulators[members] = x
        scores[members] = weighted * np.sqrt(weights)[:, None]
        sums_of_squares[code] = np.einsum("ij,ij->j", x, x)
    return regulators, scores, sums_of_squares
