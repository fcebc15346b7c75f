"""The mixture for the groups of tested splits. EM may reassign uncertain samples, but not move a boundary."""

import numpy as np
from scipy.optimize import minimize_scalar
from scipy.special import log_softmax

from .. import _constants as constants
from .._grouping import Grouping
from .._numerics.parallel import ParallelMap
from .em import is_feasible, run_e_step, run_em
from .estimate import Estimate
from .problem import Problem
from .tuning.groups import converge_fixed_memberships, fit_fixed_memberships, tune_fixed_memberships

_MAX_LOG_LOSS_Z = 2.0


def _temper_memberships(fit: Estimate, temperature: float) -> np.ndarray:
    """Log memberships (K × n) from the joint densities raised to 1 / temperature."""
    return log_softmax(fit.joint / temperature, axis=0)


def _estimate_temperature(fit: Estimate, memberships: np.ndarray) -> float:
    """The temperature that calibrates the posterior to the search's leave-one-out memberships."""
    if fit.n_groups == 1:
        return 1.0
    optimum = minimize_scalar(
        lambda log_temperature: -np.vdot(memberships, _temper_memberships(fit, np.exp(log_temperature))),
        bounds=(0, np.log(fit.joint.std(axis=0).max() + 2)),
        method="bounded",
    )
    return float(np.exp(optimum.x))


def _is_plausible(labels: np.ndarray, memberships: np.ndarray) -> bool:
    """Whether the labels' log loss under ``memberships`` is within sampling error of its expectation."""
    n_groups, n = memberships.shape
    probabilities = (memberships + 1 / n) / (1 + n_groups / n)
    log_losses = -np.log(probabilities)
    expected = (probabilities * log_losses).sum(axis=0)
    standard_deviation = np.sqrt((probabilities * (log_losses - expected) ** 2).sum())
    return bool(
        log_losses[labels, np.arange(n)].sum() <= expected.sum() + _MAX_LOG_LOSS_Z * standard_deviation
    )


def _refine_memberships(
    problem: Problem, fit: Estimate, grouping: Grouping, parallel_map: ParallelMap
) -> Estimate:
    """The converged fit, after a few EM iterations with free memberships if its labels stay plausible.

    A well-specified model assigns samples better than the search's few dimensions do. A misspecified one
    drifts to other groups of higher density, and nothing holds the boundary of a forced split.
    """
    if fit.n_groups > 1 and not any(split.gradient for split in grouping.splits):
        free_fit = run_e_step(problem, fit, parallel_map)
        if is_feasible(problem, free_fit.responsibilities):
            free_fit = run_em(problem, free_fit, constants.FREE_EM_ITERATIONS, parallel_map=parallel_map)
            if not free_fit.at_size_bound and _is_plausible(free_fit.labels, grouping.memberships):
                if free_fit.converged:
                    return free_fit
                fit = free_fit
    return converge_fixed_memberships(problem, fit, parallel_map)


def _truncate_memberships(memberships: np.ndarray) -> np.ndarray:
    kept = np.where(
        memberships < np.minimum(constants.MIN_MEMBERSHIP, memberships.max(axis=0)), 0, memberships
    )
    return kept / kept.sum(axis=0)


def fit_grouping(problem: Problem, grouping: Grouping, parallel_map: ParallelMap) -> tuple[Estimate, float]:
    """The converged fit, and the temperature of its probabilities."""
    searched_problem = problem.select_samples(grouping.samples)
    tuned = tune_fixed_memberships(
        searched_problem, _truncate_memberships(grouping.memberships), parallel_map
    )
    fit = _refine_memberships(searched_problem, tuned, grouping, parallel_map)
    temperature = _estimate_temperature(fit, grouping.memberships)
    if searched_problem is not problem:
        fit = fit_fixed_memberships(
            problem, np.exp(_temper_memberships(run_e_step(problem, fit), temperature)), parallel_map
        )
    return fit, temperature
