"""The full model, fitted to given groups, with its penalty parameters and hidden factors chosen."""

from dataclasses import replace
from functools import partial

import numpy as np

from ... import _constants as constants
from ..._numerics.parallel import ParallelMap
from ..em import run_em, score_non_members
from ..estimate import Estimate
from ..problem import Problem
from ..solvers.entries import CIS, EDGE, TRANS
from ..solvers.shapes import FORBIDDEN, LASSO
from .criterion import compute_criterion
from .factors import compute_factor_gains, drop_local_factors, drop_weak_factors, initialise_factors
from .lambdas import tune_lambdas

_MAX_TUNING_ITERATIONS = 40  # thresholds and counts can cycle
_MAX_EDGELESS_ITERATIONS = 12  # by then the number of factors has converged, if not their loadings
_MAX_LAMBDA_STEPS = 4


def update_hyperparameters(problem: Problem, fit: Estimate, scales: np.ndarray | float = 1.0) -> Estimate:
    """The fit with the penalty parameters and factors that its entries imply."""
    return tune_lambdas(problem, drop_weak_factors(problem, fit), scales)


def run_adaptive_em(
    problem: Problem,
    fit: Estimate,
    max_iter: int | None = None,
    scales: np.ndarray | float = 1.0,
    parallel_map: ParallelMap = map,
) -> Estimate:
    """EM in which penalty parameters, weights and the number of factors follow the fit, to convergence."""
    coarse_problem = replace(problem, options=replace(problem.options, tol=None))
    update_estimate = partial(update_hyperparameters, problem, scales=scales)
    return run_em(
        coarse_problem,
        fit,
        max_iter or _MAX_TUNING_ITERATIONS,
        update_estimate=update_estimate,
        parallel_map=parallel_map,
    )


def fit_without_edges(problem: Problem, memberships: np.ndarray, parallel_map: ParallelMap = map) -> Estimate:
    """Slopes and factors at fixed memberships. Edges that were fitted first would exclude the factors."""
    options = replace(problem.options, lambda_network=FORBIDDEN, lambda_departure=None)
    edgeless = replace(problem, known_memberships=memberships, options=options)
    start = initialise_factors(edgeless, Estimate.make_independent(problem, memberships))
    return run_adaptive_em(edgeless, start, _MAX_EDGELESS_ITERATIONS, parallel_map=parallel_map)


def _rescale_lambdas(problem: Problem, fit: Estimate, parallel_map: ParallelMap) -> Estimate:
    """Scale the edges' tuned penalty parameters, and then the slopes', for as long as "mdl" improves."""
    options = problem.options
    scales = np.ones(TRANS + 1)
    compute_description_length = partial(
        compute_criterion, replace(problem, options=replace(options, criterion="mdl"))
    )
    for classes, given in ((EDGE, options.lambda_network), (slice(CIS, None), options.lambda_regulation)):
        for factor in (constants.LAMBDA_STEP, 1 / constants.LAMBDA_STEP) if given is None else ():
            before = fit
            for _ in range(_MAX_LAMBDA_STEPS):
                trial_scales = scales.copy()
                trial_scales[classes] *= factor
                trial = run_adaptive_em(problem, fit, scales=trial_scales, parallel_map=parallel_map)
                if trial.at_size_bound or compute_description_length(trial) >= compute_description_length(
                    fit
                ):
                    break
                fit = trial
                scales = trial_scales
            if fit is not before:
                break
    return fit


def tune_hyperparameters(problem: Problem, fit: Estimate, parallel_map: ParallelMap = map) -> Estimate:
    """Choose the penalty parameters and factors by the criterion."""
    fit = run_adaptive_em(problem, fit, parallel_map=parallel_map)
    options = problem.options
    is_exact = options.standardize and problem.kind != LASSO
    return fit if is_exact or fit.at_size_bound else _rescale_lambdas(problem, fit, parallel_map)


def tune_fixed_memberships(
    problem: Problem, memberships: np.ndarray, parallel_map: ParallelMap = map
) -> Estimate:
    """A fit to fixed ``memberships`` (K × n, soft or hard), with tuned penalty parameters and factors."""
    problem = replace(problem, known_memberships=memberships)
    first = fit_without_edges(problem, memberships, parallel_map)
    fit = tune_hyperparameters(problem, drop_local_factors(problem, first), parallel_map)
    # Factors that explain less than the edges do may only stand for edges that they keep out.
    if (
        problem.options.chooses_factors
        and fit.n_factors
        and compute_factor_gains(problem, fit)[0].sum() < 2 * (fit.log_likelihood - first.log_likelihood)
    ):
        factorless = tune_hyperparameters(
            problem,
            replace(first, parameters=first.parameters.change_basis(np.zeros((first.n_factors, 0)))),
            parallel_map,
        )
        fit = min(fit, factorless, key=partial(compute_criterion, problem))
    return fit.with_fusion(problem.options.lambda_fusion or 0.0)


def converge_fixed_memberships(problem: Problem, fit: Estimate, parallel_map: ParallelMap = map) -> Estimate:
    """Run EM to convergence, with the penalty and the responsibilities of ``fit`` held."""
    problem = replace(problem, known_memberships=fit.responsibilities)
    start = replace(fit, log_likelihood=float((fit.responsibilities * fit.joint).sum()))
    converged = run_em(problem, start, problem.options.max_iter, parallel_map=parallel_map)
    return score_non_members(problem, converged, parallel_map)


def fit_fixed_memberships(
    problem: Problem, memberships: np.ndarray, parallel_map: ParallelMap = map
) -> Estimate:
    """The converged fit to fixed ``memberships``, with tuned penalty parameters and factors."""
    tuned = tune_fixed_memberships(problem, memberships, parallel_map)
    return converge_fixed_memberships(problem, tuned, parallel_map)
