"""The M-step: one pass over the loadings, the covariate effects, Γ and Θ."""

from dataclasses import replace

import numpy as np
from scipy.linalg.blas import dgemm

from .._numerics.parallel import ParallelMap
from .estimate import Estimate
from .factors import compute_score_regressions, update_scatters
from .parameters import Parameters
from .penalty import Penalty
from .problem import Problem
from .sample import WeightedSample, build_weighted_sample
from .solvers import admm
from .solvers.collinear import update_collinear_pairs
from .solvers.entries import DEPARTURE, EDGE
from .solvers.fusion import FusionMajoriser
from .solvers.network import Networks, sweep_network
from .solvers.products import add_symmetric_products
from .solvers.regulation import gather_weighted_rows, sweep_regulation
from .solvers.shapes import FORBIDDEN, LASSO
from .solvers.sparse import SparseStack


def _compute_common_step(
    parameters: Parameters, networks: Networks, products: np.ndarray, grams: np.ndarray
) -> np.ndarray:
    """A change in effects that all groups share: a preconditioned gradient, with an exact line search.

    ``products`` and ``grams`` hold each group's residuals times the predictors, and those times themselves.
    """
    mixing_weights = parameters.mixing_weights
    precisions = parameters.precisions
    negative_gradient = precisions.multiply(products).sum(axis=0)
    diagonals = precisions.diagonals
    mean_diagonals = (mixing_weights @ diagonals)[:, None]
    if precisions.is_diagonal:
        direction = negative_gradient / mean_diagonals
    else:
        # The mean inverse stands for the inverse of the mean Θ, rescaled to be exact without edges.
        scales = 1 / np.sqrt(mean_diagonals * (mixing_weights @ (1 / diagonals))[:, None])
        solved = networks.covariances @ (scales * negative_gradient).astype(networks.covariances.dtype)
        direction = scales * np.einsum("k,kjr->jr", mixing_weights, solved)
    direction = direction @ np.linalg.pinv(grams.sum(axis=0), rcond=1e-8, hermitian=True)
    curvature = np.vdot(direction, (precisions.multiply(direction) @ grams).sum(axis=0))
    return direction * (np.vdot(direction, negative_gradient) / curvature if curvature > 0 else 0.0)


def _update_factors(
    problem: Problem, parameters: Parameters, networks: Networks, sample: WeightedSample
) -> tuple[Parameters, np.ndarray]:
    """Refit the loadings and the scores' scatters, and take the factors out of the residuals.

    Also returns square roots (K × p × r) of what the scores' uncertainty adds to each group's sum of squares.
    """
    loadings = parameters.loadings
    regressions, information = compute_score_regressions(
        loadings, parameters.factor_scatters, parameters.precisions
    )
    parts = zip(regressions, sample.split(sample.residuals), strict=True)
    scores = np.hstack([*sample.parallel_map(lambda part: np.matmul(*part), parts)])
    score_covariances = parameters.mixing_weights[:, None, None] * np.linalg.inv(information)
    grams = np.array([part @ part.T for part in sample.split(scores)]) + score_covariances
    products = sample.products(sample.residuals, scores) - loadings @ grams
    loadings = loadings + _compute_common_step(parameters, networks, products, grams)
    dgemm(-1.0, scores.T, loadings.T, 1.0, sample.residuals.T, overwrite_c=True)  # -= with no temporary
    n = problem.n_samples
    scatters = update_scatters(parameters.factor_scatters, n * grams, n * parameters.mixing_weights)
    # Parameter-expanded EM (Liu, Rubin and Wu 1998, Biometrika 85, 755): the scores' mean scatter is
    # estimated and then absorbed into the loadings, which saves most of the iterations.
    basis = np.linalg.cholesky(np.tensordot(parameters.mixing_weights, scatters, 1))
    parameters = replace(parameters, loadings=loadings, factor_scatters=scatters).change_basis(basis)
    return parameters, loadings @ np.linalg.cholesky(score_covariances)


def _update_covariate_effects(
    problem: Problem, parameters: Parameters, networks: Networks, sample: WeightedSample
) -> Parameters:
    values, means, _ = gather_weighted_rows(
        problem.covariates, sample.members, sample.sqrt_weights, sample.offsets, sample.centred
    )
    products = sample.products(sample.residuals, values)
    grams = sample.products(values, values)
    step = _compute_common_step(parameters, networks, products, grams)
    sample.residuals -= step @ values
    sample.expression_means -= means @ step.T
    return replace(parameters, covariate_effects=parameters.covariate_effects + step)


def _update_intercepts(
    coefficients: SparseStack, networks: Networks, sample: WeightedSample, majoriser: FusionMajoriser
) -> None:
    """Refit free intercepts, which end each row of Γ, in place."""
    ends = coefficients.starts[1:] - 1
    if sample.centred:
        coefficients.values[:, ends] += (
            sample.expression_means - coefficients.multiply(sample.design_means[:, :, None])[:, :, 0]
        )
        return
    anchor_differences = (
        coefficients.values[:, ends] - majoriser.anchors.values[:, majoriser.anchors.starts[1:] - 1]
    )
    parts = zip(
        sample.split(sample.residuals), sample.split(sample.sqrt_weights[None]), majoriser.ridges, strict=True
    )
    for group, (residuals, (sqrt_weights,), ridge) in enumerate(parts):
        precision = networks.precisions[group]
        negative_gradient = precision @ (residuals @ sqrt_weights) - ridge * anchor_differences[group]
        step = np.linalg.solve(
            sqrt_weights @ sqrt_weights * precision + ridge * np.eye(len(precision)), negative_gradient
        )
        coefficients.values[group, ends] += step
        residuals -= np.outer(step, sqrt_weights)


def _update_regulation(
    problem: Problem,
    parameters: Parameters,
    penalty: Penalty,
    networks: Networks,
    sample: WeightedSample,
    fusion_weights: np.ndarray,
    screen: bool,
    parallel_map: ParallelMap,
) -> SparseStack:
    data = sample.residuals, sample.design, sample.offsets, sample.design_squares
    current = parameters.coefficients
    entry_penalty = penalty.build_regulation_penalty(problem)
    majoriser = FusionMajoriser.from_stack(current, fusion_weights)
    if problem.options.solver == "admm":
        coefficients = admm.update_regulation(
            *data, networks.precisions, current, entry_penalty, fusion_weights
        )
    else:
        coefficients = sweep_regulation(
            *data,
            parameters.precisions,
            current,
            entry_penalty,
            majoriser,
            problem.dtype,
            parallel_map,
            screen=screen,
        )
    if problem.free_intercepts:
        _update_intercepts(coefficients, networks, sample, majoriser)
    return coefficients


def _compute_scatters(
    problem: Problem,
    parts: list[tuple[np.ndarray, np.ndarray]],
    mixing_weights: np.ndarray,
    parallel_map: ParallelMap,
) -> np.ndarray:
    """Each group's scatter, from its weighted residuals and the square root of its scores' uncertainty."""
    square_roots: list[np.ndarray] = [np.hstack(part, dtype=problem.dtype) for part in parts]
    for square_root, weight in zip(square_roots, mixing_weights.tolist(), strict=True):
        square_root *= weight**-0.5
    scatters: np.ndarray = np.zeros((len(parts), problem.n_genes, problem.n_genes), problem.dtype)
    add_symmetric_products(scatters, square_roots, square_roots, parallel_map)
    return scatters


def _update_network(
    problem: Problem,
    parameters: Parameters,
    penalty: Penalty,
    networks: Networks,
    scatters: np.ndarray,
    fusion_weights: np.ndarray,
    tolerance: float,
    parallel_map: ParallelMap,
) -> SparseStack:
    mixing_weights = parameters.mixing_weights
    max_diagonals = problem.max_diagonals
    entry_penalty = penalty.build_network_penalty(problem)
    if problem.options.solver == "admm":
        slopes = parameters.coefficients.values
        admm.update_network(
            networks, scatters, mixing_weights, max_diagonals, entry_penalty, penalty.fusion, slopes
        )
    else:
        majoriser = FusionMajoriser.from_stack(parameters.precisions, fusion_weights)
        sweep_network(
            networks,
            scatters,
            mixing_weights,
            max_diagonals,
            entry_penalty,
            majoriser,
            tolerance / 2,
            parallel_map,
        )
    return SparseStack.from_dense(networks.precisions, networks.backbone)


def run_m_step(
    problem: Problem,
    fit: Estimate,
    networks: Networks,
    tolerance: float,
    *,
    adapt: bool,
    screen: bool,
    parallel_map: ParallelMap,
) -> Estimate:
    """Increase the expected objective. ``networks`` holds the fit's Θ, and follows in place.

    A column of Θ that would gain less than half the ``tolerance`` is skipped. With ``adapt``, the penalty's
    weights follow the fit, and exact ascent is traded for speed. Without ``screen``, no trans slope enters.
    """
    parameters = replace(fit.parameters, mixing_weights=fit.responsibilities.mean(axis=1))
    penalty = fit.penalty
    mixing_weights = parameters.mixing_weights
    weights = fit.compute_sample_weights()
    if adapt and problem.kind != LASSO:
        # Student-t weights that average 1 reach the noise's scale in far fewer steps. The lasso shrinks that
        # scale, so there they would lead to another fit.
        weights = weights * (mixing_weights / weights.mean(axis=1))[:, None]
    fusion_weights = penalty.compute_fusion_weights(problem, parameters)
    # Centring lets intercepts follow every other step at no cost, unless a penalty acts on them.
    sample = build_weighted_sample(
        problem,
        parameters,
        weights,
        centre=problem.free_intercepts and not fusion_weights.any(),
        parallel_map=parallel_map,
    )

    uncertainty = np.zeros((len(mixing_weights), problem.n_genes, 0))
    if parameters.n_factors:
        parameters, uncertainty = _update_factors(problem, parameters, networks, sample)
    if len(problem.covariates):
        parameters = _update_covariate_effects(problem, parameters, networks, sample)

    if adapt:
        penalty = penalty.reweight_slopes(problem, parameters.precisions.diagonals, sample.design_squares)
    coefficients = _update_regulation(
        problem, parameters, penalty, networks, sample, fusion_weights, screen, parallel_map
    )
    parameters = replace(parameters, coefficients=coefficients)

    parts = list(zip(sample.split(sample.residuals), uncertainty, strict=True))
    squares = np.array([sum(np.vecdot(block, block) for block in part) for part in parts])
    variances = np.maximum(squares / mixing_weights[:, None], 1 / problem.max_diagonals)
    if adapt:
        penalty = penalty.reweight_edges(problem, mixing_weights, variances)
    forbids_edges = penalty.lambdas[EDGE, :DEPARTURE].min() >= FORBIDDEN
    if forbids_edges and parameters.precisions.is_diagonal and not fusion_weights.any():
        networks.set_diagonals(1 / variances)
        precisions = parameters.precisions._replace(values=1 / variances)
    else:
        scatters = _compute_scatters(problem, parts, mixing_weights, parallel_map)
        if adapt and problem.kind != LASSO and not fusion_weights.any():
            update_collinear_pairs(
                networks, parameters.precisions, scatters, mixing_weights, problem.max_diagonals
            )
        precisions = _update_network(
            problem, parameters, penalty, networks, scatters, fusion_weights, tolerance, parallel_map
        )
    parameters = replace(
        parameters,
        precisions=precisions,
        variances=networks.variances(),
        log_determinants=networks.log_determinants.copy(),
    )
    return replace(fit, parameters=parameters, penalty=penalty)
