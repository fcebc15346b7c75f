"""The fusion path: as λ₃ rises, groups merge, each pair at the λ where that improves the objective."""

from collections.abc import Iterable
from dataclasses import replace

import numpy as np
from scipy.optimize import brentq

from .. import _constants as constants
from .._numerics.parallel import ParallelMap
from .em import compute_objective, get_min_group_size, score_non_members
from .estimate import Estimate
from .problem import Problem
from .solvers.fusion import compute_fusion_penalty
from .tuning.criterion import compute_criterion, count_parameters
from .tuning.groups import run_adaptive_em


def merge_closest_groups(fit: Estimate) -> Estimate:
    """A start with one group fewer: without the one whose members lose least under another's model."""
    fits = fit.responsibilities @ (fit.joint.T - np.log(fit.parameters.mixing_weights))
    losses = np.diag(fits)[:, None] - fits + np.diag(np.full(fit.n_groups, np.inf))
    absorbed, absorbing = np.unravel_index(losses.argmin(), losses.shape)
    memberships = fit.responsibilities.copy()
    memberships[absorbing] += memberships[absorbed]
    kept = np.delete(np.arange(fit.n_groups), absorbed)
    return fit.regroup(kept, memberships[kept])


def find_merging_lambda(problem: Problem, unmerged: Estimate, merged: Estimate) -> float:
    """The smallest λ₃, from that of ``unmerged`` up, at which ``merged`` has the better objective."""
    gain = compute_objective(problem, unmerged.with_fusion(0.0)) - compute_objective(
        problem, merged.with_fusion(0.0)
    )
    distances_before = unmerged.parameters.compute_distances()
    distances_after = merged.parameters.compute_distances()
    min_lambda = unmerged.penalty.fusion

    def compute_objective_gain(lambda_: float) -> float:
        saving = compute_fusion_penalty(distances_before, lambda_, problem.kind) - compute_fusion_penalty(
            distances_after, lambda_, problem.kind
        )
        return saving - gain

    if compute_objective_gain(min_lambda) >= 0:
        return min_lambda
    # If a concave penalty can never save as much, its gradient merges them once λ₃ exceeds all distances.
    upper_bound = next(
        (
            upper_bound
            for upper_bound in min_lambda + np.geomspace(1e-6, 1e6, 25)
            if compute_objective_gain(upper_bound) >= 0
        ),
        None,
    )
    return (
        max(min_lambda, float(distances_before.max()))
        if upper_bound is None
        else brentq(compute_objective_gain, min_lambda, upper_bound)
    )


def build_path_table(problem: Problem, fits: Iterable[Estimate], selected: int) -> dict[str, np.ndarray]:
    """One row for each fit, with likelihoods on the input's scale."""
    shift = problem.n_samples * problem.log_jacobian

    def row(fit: Estimate) -> dict[str, float]:
        precisions = fit.parameters.precisions
        coefficients = fit.parameters.coefficients
        return {
            "n_groups": fit.n_groups,
            "lambda_fusion": fit.penalty.fusion,
            "log_likelihood": fit.log_likelihood + shift,
            "objective": compute_objective(problem, fit),
            "n_parameters": count_parameters(problem, fit),
            "n_edges": int(np.count_nonzero(precisions.values[:, precisions.rows < precisions.columns])),
            "n_regulations": int(
                np.count_nonzero(coefficients.values[:, coefficients.columns < coefficients.width - 1])
            ),
            "n_factors": fit.n_factors,
            "smallest_group": get_min_group_size(fit.responsibilities),
            "criterion": compute_criterion(problem, fit) - 2 * shift,
            "selected": fit.n_groups == selected,
        }

    rows = [row(fit) for fit in fits]
    return {column: np.array([row[column] for row in rows]) for column in rows[0]}


def compute_merge_path(
    problem: Problem, fit: Estimate, parallel_map: ParallelMap = map
) -> dict[str, np.ndarray]:
    """The path's table from a finished fit down to one group, with memberships held. Known groups stay."""
    fits = [fit]
    while fits[-1].n_groups > 1 and problem.known_memberships is None:
        start = merge_closest_groups(fits[-1]).with_fusion(0.0)
        merged = run_adaptive_em(
            replace(problem, known_memberships=start.responsibilities),
            start,
            constants.PATH_ITERATIONS,
            parallel_map=parallel_map,
        )
        merged = score_non_members(problem, merged, parallel_map)
        fits.append(merged.with_fusion(find_merging_lambda(problem, fits[-1], merged)))
    return build_path_table(problem, fits, fit.n_groups)
