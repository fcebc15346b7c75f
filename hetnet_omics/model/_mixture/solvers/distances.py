"""The E-step's kernel."""

import numpy as np

from ..._numerics.compile import kernel
from .sparse import SparseStack
from .vectors import add_multiple


@kernel
def compute_residual_distances(
    expression: np.ndarray,
    design: np.ndarray,
    samples: np.ndarray,
    coefficients: SparseStack,
    precisions: SparseStack,
    group: int,
) -> tuple[np.ndarray, np.ndarray]:
    """The residuals r of these ``samples`` (unsigned column indices) in one group, and each one's rᵀΘr."""
    n = len(samples)
    residuals = np.empty((len(expression), n))
    distances = np.zeros(n)
    score = np.empty(n)
    for gene in range(len(residuals)):
        residual = residuals[gene]
        source = expression[gene]
        for i in range(n):
            residual[i] = source[samples[i]]
            score[i] = 0.0
        for entry in range(coefficients.starts[gene], coefficients.starts[gene + 1]):
            value = coefficients.values[group, entry]
            source = design[coefficients.columns[entry]]
            for i in range(n if value != 0 else 0):
                residual[i] -= value * source[samples[i]]
        for entry in range(precisions.starts[gene], precisions.starts[gene + 1]):
            other = precisions.columns[entry]
            value = precisions.values[group, entry]
            if other <= gene and value != 0:
                add_multiple(score, value if other == gene else 2 * value, residuals[other])
        for i in range(n):
            distances[i] += score[i] * residual[i]
    return residuals, distances
