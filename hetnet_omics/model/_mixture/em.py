"""The EM loop, which serves both noise models, the backbone and both solvers."""

from collections.abc import Callable
from concurrent.futures import CancelledError
from dataclasses import replace

import numpy as np

from .. import _constants as constants
from .._numerics.parallel import ParallelMap
from .estimate import Estimate
from .factors import compute_scatter_penalty
from .likelihood import (
    compute_joint_log_density,
    compute_responsibilities,
    project_residuals,
    update_degrees_of_freedom,
)
from .m_step import run_m_step
from .parameters import Parameters
from .penalty import Penalty
from .problem import Problem
from .sample import remove_covariate_effects
from .solvers.inverse_cache import InverseCache
from .threads import select_iteration_map
from .tuning.criterion import count_parameters

_MIN_SCORED_MEMBERSHIP = np.finfo(float).eps


def compute_objective(problem: Problem, fit: Estimate) -> float:
    """The penalised mean log-likelihood. Larger is better."""
    log_posterior = fit.log_likelihood - compute_scatter_penalty(fit.parameters.factor_scatters)
    return (
        log_posterior / problem.n_samples
        - fit.penalty.evaluate_sparsity(problem, fit.parameters)
        - fit.penalty.evaluate_fusion(problem, fit.parameters)
    )


def _compute_noise_terms(
    problem: Problem, parameters: Parameters, mask: np.ndarray | None, parallel_map: ParallelMap
) -> tuple[np.ndarray, np.ndarray]:
    """The squared distances within ``mask`` (K × n), and the log determinants of the inverse scatters."""
    return project_residuals(
        remove_covariate_effects(problem, parameters),
        problem.design,
        parameters.coefficients,
        parameters.precisions,
        parameters.loadings,
        mask,
        select_iteration_map(problem, parallel_map),
    ).integrate_factors(parameters.log_determinants, parameters.factor_scatters)[:2]


def score_non_members(problem: Problem, fit: Estimate, parallel_map: ParallelMap = map) -> Estimate:
    """``fit`` with the distances and densities that an E-step with known memberships omits."""
    parameters = fit.parameters
    mask = fit.responsibilities <= _MIN_SCORED_MEMBERSHIP
    distances, log_determinants = _compute_noise_terms(problem, parameters, mask, parallel_map)
    distances = np.where(mask, distances, fit.distances)
    joint = compute_joint_log_density(
        distances, parameters.mixing_weights, log_determinants, problem.n_genes, parameters.degrees_of_freedom
    )
    return replace(fit, distances=distances, joint=joint)


def run_e_step(problem: Problem, fit: Estimate, parallel_map: ParallelMap = map) -> Estimate:
    """The E-step, with the degrees of freedom that suit its distances.

    With known memberships, it scores a sample only in its own groups: see :func:`score_non_members`.
    """
    p = problem.n_genes
    parameters = fit.parameters
    known_memberships = problem.known_memberships
    mask = None if known_memberships is None else known_memberships > _MIN_SCORED_MEMBERSHIP
    distances, log_determinants = _compute_noise_terms(problem, parameters, mask, parallel_map)
    nu = parameters.degrees_of_freedom
    if nu < np.inf and fit.responsibilities.shape == distances.shape:
        nu = update_degrees_of_freedom(distances, fit.responsibilities, p, nu)
    joint = compute_joint_log_density(distances, parameters.mixing_weights, log_determinants, p, nu)
    responsibilities, log_densities = (
        compute_responsibilities(joint)
        if known_memberships is None
        else (known_memberships, known_memberships * joint)
    )
    return replace(
        fit,
        parameters=replace(parameters, degrees_of_freedom=nu),
        responsibilities=responsibilities,
        distances=distances,
        joint=joint,
        log_likelihood=float(log_densities.sum()),
    )


def get_min_group_size(responsibilities: np.ndarray) -> int:
    """The size of the smallest group when each sample goes to its likeliest."""
    return int((responsibilities == responsibilities.max(axis=0)).sum(axis=1).min())


def is_feasible(problem: Problem, responsibilities: np.ndarray) -> bool:
    """Whether every group has the minimum size."""
    is_free = problem.known_memberships is None and len(responsibilities) > 1
    return not is_free or get_min_group_size(responsibilities) >= problem.min_group_size


def compute_tolerance(problem: Problem, fit: Estimate) -> float:
    """The rise of the objective, for each gene, at which EM stops."""
    if problem.options.tol is not None:
        return problem.options.tol
    return constants.CONVERGED_GAIN * count_parameters(problem, fit) / problem.expression.size


def run_em(
    problem: Problem,
    fit: Estimate,
    max_iter: int,
    *,
    update_estimate: Callable[[Estimate], Estimate] | None = None,
    parallel_map: ParallelMap = map,
) -> Estimate:
    """Iterate until the objective rises by less than :func:`compute_tolerance` for each gene.

    ``update_estimate`` may change anything but Θ before each iteration, and the penalty's weights then
    follow the fit. Without it the penalty is fixed, and the objective never falls.
    """
    parallel_map = select_iteration_map(problem, parallel_map)
    inverse_cache = problem.inverse_cache or InverseCache()
    networks = inverse_cache.take_networks(fit.parameters.precisions, problem.dtype)
    trace = [] if update_estimate or np.isinf(fit.log_likelihood) else [compute_objective(problem, fit)]
    converged = at_size_bound = False
    is_tuning_fixed_groups = update_estimate and problem.known_memberships is not None
    screening_interval = constants.SCREENING_INTERVAL if is_tuning_fixed_groups else 1
    for iteration in range(max_iter):
        if problem.cancelled.is_set():
            raise CancelledError
        start = update_estimate(fit) if update_estimate else fit
        tolerance = compute_tolerance(problem, start)
        screen = iteration % screening_interval == 0
        maximised = run_m_step(
            problem,
            start,
            networks,
            tolerance,
            adapt=bool(update_estimate),
            screen=screen,
            parallel_map=parallel_map,
        )
        inverse_cache.store(maximised.parameters.precisions, networks)
        updated = run_e_step(problem, maximised, parallel_map)
        if at_size_bound := not is_feasible(problem, updated.responsibilities):
            break
        value = compute_objective(problem, updated)
        gain = value - compute_objective(problem, replace(start, penalty=updated.penalty))
        # A column at its upper bound is solved approximately, so ascent ends where that error dominates.
        if update_estimate or gain >= 0:
            fit = updated
            trace.append(value)
        if converged := (abs(gain) if update_estimate else gain) <= tolerance * problem.n_genes:
            break
    return replace(fit, trace=tuple(trace), converged=converged, at_size_bound=at_size_bound)


def refit_estimate(
    problem: Problem,
    start: Estimate,
    penalty: Penalty | None = None,
    *,
    memberships: np.ndarray | None = None,
    fixed_support: bool = False,
    max_iter: int | None = None,
    parallel_map: ParallelMap = map,
) -> Estimate:
    """Run EM from ``start`` under a given penalty, by default its own. ``start`` is left as it is.

    ``memberships`` (K × n, soft or hard) are held fixed. They default to ``problem.known_memberships``, and
    are free without either. ``fixed_support`` keeps the start's pattern of entries, and fits their values
    with no sparsity penalty.
    """
    problem = problem if memberships is None else replace(problem, known_memberships=memberships)
    start = replace(
        start,
        penalty=replace(penalty or start.penalty, fixed_support=fixed_support),
        responsibilities=start.responsibilities
        if problem.known_memberships is None
        else problem.known_memberships,
        log_likelihood=-np.inf,
    )
    return run_em(problem, start, max_iter or problem.options.max_iter, parallel_map=parallel_map)
