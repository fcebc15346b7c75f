"""The E-step: densities and responsibilities in log space, and the Student-t degrees of freedom."""

from dataclasses import replace
from math import inf, lgamma, log, pi
from typing import NamedTuple

import numpy as np
from scipy.linalg import block_diag, cholesky

from .. import _constants as constants
from .._numerics.parallel import ParallelMap
from .._result import Mixture, Posterior
from .solvers.distances import compute_residual_distances
from .solvers.sparse import SparseStack

_MAX_DEGREES_OF_FREEDOM = 1e5  # as good as Gaussian
_CHUNK_SIZE = 256  # samples
_LOG_STEP = 0.05
_FLAT_PRIOR_SD = 1e5  # standard errors


class Projections(NamedTuple):
    """All that the densities need of the residuals r, for loadings Λ."""

    distances: np.ndarray  # K × n: rᵀΘₗr
    products: np.ndarray  # K × r × n: ΛᵀΘₗr
    grams: np.ndarray  # K × r × r: ΛᵀΘₗΛ

    def integrate_factors(
        self, log_determinants: np.ndarray, scatters: np.ndarray
    ) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """Squared distances (K × n), log determinants of (Θₗ⁻¹ + ΛSₗΛᵀ)⁻¹, and factor scores (K × r × n).

        Λ is as many of the leading loadings as the ``scatters`` Sₗ have rows.
        """
        count = scatters.shape[1]
        products = self.products[:, :count]
        if not count:
            return self.distances, log_determinants, products
        information = np.linalg.inv(scatters) + self.grams[:, :count, :count]
        scores = np.linalg.inv(information) @ products
        return (
            np.maximum(self.distances - np.einsum("kri,kri->ki", scores, products), 0),
            log_determinants - np.linalg.slogdet(information @ scatters)[1],
            scores,
        )


def project_residuals(
    expression: np.ndarray,
    design: np.ndarray,
    coefficients: SparseStack,
    precisions: SparseStack,
    loadings: np.ndarray,
    mask: np.ndarray | None = None,
    parallel_map: ParallelMap = map,
) -> Projections:
    """The projections of each sample (column) in each group. They are zero outside ``mask`` (K × n)."""
    shape = len(precisions.values), expression.shape[1]
    expression = np.ascontiguousarray(expression, dtype=np.float64)
    design = np.ascontiguousarray(design)
    mapped = precisions.multiply(loadings).mT
    distances = np.zeros(shape)
    products = np.zeros((*shape, loadings.shape[1]))

    def fill_block(block: tuple[int, np.ndarray]) -> None:
        group, samples = block
        residuals, distances[group, samples] = compute_residual_distances(
            expression, design, samples.astype(np.uint64), coefficients, precisions, group
        )
        products[group, samples] = (mapped[group] @ residuals).T

    blocks = [
        (group, samples[first : first + _CHUNK_SIZE])
        for group, samples in enumerate(map(np.flatnonzero, np.ones(shape, bool) if mask is None else mask))
        for first in range(0, len(samples), _CHUNK_SIZE)
    ]
    list(parallel_map(fill_block, blocks))
    return Projections(distances, products.mT, mapped @ loadings)


def compute_standard_log_density(
    distances: np.ndarray, n_genes: int, degrees_of_freedom: float
) -> np.ndarray:
    """The log density of Gaussian or Student-t noise with identity scatter, at these squared distances."""
    if degrees_of_freedom == inf:
        return -0.5 * (distances + n_genes * log(2 * pi))
    power = (degrees_of_freedom + n_genes) / 2
    constant = lgamma(power) - lgamma(degrees_of_freedom / 2) - n_genes / 2 * log(degrees_of_freedom * pi)
    return constant - power * np.log1p(distances / degrees_of_freedom)


def compute_joint_log_density(
    distances: np.ndarray,
    mixing_weights: np.ndarray,
    log_determinants: np.ndarray,
    n_genes: int,
    degrees_of_freedom: float,
) -> np.ndarray:
    """log πₗ + log fₗ(yᵢ | xᵢ), as K × n."""
    constants = np.log(mixing_weights) + log_determinants / 2
    return compute_standard_log_density(distances, n_genes, degrees_of_freedom) + constants[:, None]


def compute_responsibilities(joint: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Responsibilities (K × n) and each sample's log density."""
    peak = joint.max(axis=0)
    responsibilities = np.exp(np.maximum(joint - peak, -200.0))
    total = responsibilities.sum(axis=0)
    return responsibilities / total, peak + np.log(total)


def update_degrees_of_freedom(
    distances: np.ndarray, responsibilities: np.ndarray, n_genes: int, current: float
) -> float:
    """One Newton step in log ν on the expected log-likelihood, kept only if that rises."""
    has_weight = responsibilities > 1e-10
    distances = distances[has_weight]
    weights = responsibilities[has_weight]

    def compute_expectation(candidate: float) -> float:
        return float(weights @ compute_standard_log_density(distances, n_genes, candidate))

    below, centre, above = (
        compute_expectation(current * np.exp(step)) for step in (-_LOG_STEP, 0, _LOG_STEP)
    )
    slope = (above - below) / (2 * _LOG_STEP)
    curvature = (2 * centre - above - below) / _LOG_STEP**2
    step = slope / max(curvature, abs(slope) / 1.5, 1e-12)
    candidate = min(
        max(current * float(np.exp(step)), constants.MIN_DEGREES_OF_FREEDOM), _MAX_DEGREES_OF_FREEDOM
    )
    return candidate if compute_expectation(candidate) > centre else current


def _compute_log_determinant(precision: np.ndarray) -> float:
    return float(2 * np.log(cholesky(precision.T, lower=True, check_finite=False).diagonal()).sum())


def _compute_posteriors(
    mixture: Mixture,
    expression: np.ndarray,
    regulators: np.ndarray,
    covariates: np.ndarray | None,
    parallel_map: ParallelMap = map,
) -> list[Posterior]:
    """The posterior with the samples' offsets held at zero and, if the mixture frees them, that one too."""
    if covariates is not None and covariates.size:
        expression = expression - covariates @ mixture.covariate_effects.T
    n, p = expression.shape
    precisions = SparseStack.from_dense(mixture.precisions)
    log_determinants = np.array([_compute_log_determinant(precision) for precision in mixture.precisions])
    loadings = mixture.loadings
    scatters = [mixture.compute_factor_scatters()]
    if mixture.free_level:
        # A flat prior on the offset is one more hidden factor, with equal and huge loadings.
        offset_loadings = np.full((p, 1), _FLAT_PRIOR_SD / np.sqrt(precisions.diagonals.sum(axis=1).mean()))
        loadings = np.hstack([loadings, offset_loadings])
        scatters.append(np.array([block_diag(scatter, 1.0) for scatter in scatters[0]]))
    projections = project_residuals(
        expression.T,
        np.vstack([regulators.T, np.ones(n)]),
        SparseStack.from_dense(mixture.coefficients).with_last_column(mixture.intercepts),
        precisions,
        loadings,
        parallel_map=parallel_map,
    )
    terms = [projections.integrate_factors(log_determinants, scatter) for scatter in scatters]
    joints = [
        compute_joint_log_density(distances, mixture.weights, log_determinants, p, mixture.degrees_of_freedom)
        for distances, log_determinants, _ in terms
    ]
    log_density = compute_responsibilities(joints[0])[1]
    scores = terms[0][2]
    posteriors = []
    for joint, (distances, _, _) in zip(joints, terms, strict=True):
        responsibilities = compute_responsibilities(joint / mixture.temperature)[0]
        posteriors.append(
            Posterior(
                responsibilities=responsibilities.T,
                log_density=log_density,
                distances=distances.T,
                factor_scores=np.einsum("ki,kri->ir", responsibilities, scores),
            )
        )
    return posteriors


def posterior(
    mixture: Mixture, expression: np.ndarray, regulators: np.ndarray, covariates: np.ndarray | None = None
) -> Posterior:
    """Assign samples (rows) to the groups of a mixture."""
    return _compute_posteriors(mixture, expression, regulators, covariates)[-1]


def select_sample_offset(
    mixture: Mixture,
    expression: np.ndarray,
    regulators: np.ndarray,
    covariates: np.ndarray,
    parallel_map: ParallelMap,
) -> tuple[Mixture, Posterior]:
    """The mixture that ignores a shift common to a sample's genes, unless its groups depend on it."""
    free = replace(mixture, free_level=True)
    before, after = _compute_posteriors(free, expression, regulators, covariates, parallel_map)
    is_changed = changes_groups(before.responsibilities.argmax(axis=1), after.responsibilities.argmax(axis=1))
    added_error_rate = np.mean(before.responsibilities.max(axis=1) - after.responsibilities.max(axis=1))
    depends_on_offset = is_changed or added_error_rate > constants.MAX_ADDED_ERROR_RATE
    return (mixture, before) if depends_on_offset else (free, after)


def changes_groups(labels: np.ndarray, new_labels: np.ndarray) -> bool:
    """Whether ``new_labels`` reassign most of one group, or more samples than lie on the boundaries."""
    is_moved = labels != new_labels
    empties_a_group = (2 * np.bincount(labels, is_moved) > np.bincount(labels)).any()
    return bool(empties_a_group or is_moved.mean() > constants.MAX_REASSIGNED_FRACTION)
