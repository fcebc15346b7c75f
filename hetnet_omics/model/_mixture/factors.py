"""Hidden factors: unmeasured causes, such as tumour purity, that move many genes in every group.

With loadings Λ (p × r) and scores f, which have scatter Sₗ in group l, the noise Λf + ε has scatter
Θₗ⁻¹ + ΛSₗΛᵀ. A sparse Θₗ cannot stand for that, so without factors a mixture splits each such continuum into
groups. Sₗ lets groups differ in how broad modules move together. The cohort's mean Sₗ is the identity.
"""

import numpy as np

from .solvers.sparse import SparseStack


def compute_score_regressions(
    loadings: np.ndarray, scatters: np.ndarray, precisions: SparseStack
) -> tuple[np.ndarray, np.ndarray]:
    """For each group, the map from a residual to its expected scores (r × p), and their precision."""
    mapped = precisions.multiply(loadings).mT
    information = np.linalg.inv(scatters) + mapped @ loadings
    return np.linalg.inv(information) @ mapped, information


def _compute_harmonic_mean(scatters: np.ndarray) -> np.ndarray:
    return np.linalg.inv(np.linalg.inv(scatters).mean(axis=0))


def compute_scatter_penalty(scatters: np.ndarray) -> float:
    """Minus the log prior of the Sₗ: each group has r more samples, whose scatter is common to all groups."""
    if len(scatters) == 1 or not scatters.size:
        return 0.0
    log_determinant_excess = (
        np.linalg.slogdet(scatters)[1] - np.linalg.slogdet(_compute_harmonic_mean(scatters))[1]
    )
    return float(scatters.shape[1] / 2 * log_determinant_excess.sum())


def update_scatters(scatters: np.ndarray, sums_of_squares: np.ndarray, sizes: np.ndarray) -> np.ndarray:
    """The Sₗ that suit the scores' expected sums of squares in groups of these sizes, under that prior."""
    r = scatters.shape[1]
    return (sums_of_squares + r * _compute_harmonic_mean(scatters)) / (sizes + r)[:, None, None]


def change_factor_basis(
    loadings: np.ndarray, scatters: np.ndarray, basis: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """Λ and the Sₗ of the factors that the columns of ``basis`` combine. A square one changes no ΛSₗΛᵀ."""
    inverse = np.linalg.solve(basis.T @ basis, basis.T)
    return loadings @ basis, inverse @ scatters @ inverse.T


def rotate_to_principal_factors(loadings: np.ndarray, scatters: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The same factors with orthogonal loadings of descending length, and positive largest entries."""
    axes = np.linalg.eigh(loadings.T @ loadings)[1][:, ::-1]
    rotated = loadings @ axes
    return change_factor_basis(
        loadings, scatters, axes * np.sign(rotated.max(axis=0) + rotated.min(axis=0) + 1e-300)
    )
