"""The sparsity penalty on one entry of Θ or Γ across all groups, and coordinate descent under it.

An entry has a value vₗ in each group and a backbone value c. With weights wₗ and w₀ it costs

    Σₗ P(wₗ|vₗ|, λ_own)                               if c = 0,
    P(w₀|c|, λ_backbone) + Σₗ P(wₗ|vₗ − c|, λ_departure)   otherwise.

A departure to exactly zero estimates nothing, and has a lower λ λ_off.
Where λ_departure < λ_own, a backbone has w₀|c| ≥ 3 λ_backbone: one near zero would evade λ_own.
"""

from typing import NamedTuple

import numpy as np

from ..._numerics.compile import kernel, subkernel
from .shapes import LASSO, MCP_A, apply_proximal_operator, differentiate_penalty, evaluate_penalty
from .sparse import SparseStack

# Kinds of entry, each with its own row of penalty parameters.
FREE = 0
EDGE = 1
CIS = 2
TRANS = 3
# Columns of a row of penalty parameters, and of counts.
OWN = 0
BACKBONE = 1
DEPARTURE = 2
OFF = 3

MIN_NEW_ENTRIES = 6
_MAX_PASSES = 8
_PASS_TOLERANCE = 1e-3
_TINY = 1e-14
_TIE = 1e-10  # rounding must not choose between equals, such as regulators that are identical in a group


class EntryPenalty(NamedTuple):
    """The sparsity penalty on Θ or on Γ, as the kernels take it."""

    row_weights: np.ndarray  # K × rows
    column_weights: np.ndarray  # K × columns
    classes: np.ndarray  # rows × columns
    lambdas: np.ndarray  # classes × roles
    backbone_weight_ratio: float  # w₀² over Σₗ wₗ²
    kind: int
    fixed_support: bool = False


@subkernel
def _update_on_support(quadratics: np.ndarray, backbone: float, values: np.ndarray, out: np.ndarray) -> float:
    """Like ``_update_entry`` with no penalty, keeping the zeros and the groups that follow the backbone."""
    total = pooled = 0.0
    for group in range(len(out)):
        if values[group] == backbone != 0:
            total += quadratics[1, group]
            pooled += quadratics[1, group] * quadratics[0, group]
    shared = pooled / total if total else backbone
    for group in range(len(out)):
        out[group] = (
            0.0 if values[group] == 0 else shared if values[group] == backbone else quadratics[0, group]
        )
    return shared


@subkernel
def _fit_departures(
    backbone: float, quadratics: np.ndarray, lambdas: np.ndarray, kind: int, out: np.ndarray
) -> tuple[float, float, float]:
    """Write the best group values around a backbone.

    Returns their cost, its gradient in the backbone, and the curvature of the groups that follow it.
    """
    lambda_ = lambdas[DEPARTURE]
    off_lambda = lambdas[OFF]
    cost = gradient = tied_curvature = 0.0
    for group in range(len(out)):
        target = quadratics[0, group]
        curvature = quadratics[1, group]
        weight = quadratics[2, group]
        departure = apply_proximal_operator(target - backbone, curvature, weight, lambda_, kind)
        residual = backbone + departure - target
        value = backbone + departure
        group_cost = curvature / 2 * residual * residual + evaluate_penalty(
            weight * abs(departure), lambda_, kind
        )
        off_cost = curvature / 2 * target * target
        if off_cost < group_cost:
            off_cost += evaluate_penalty(weight * abs(backbone), off_lambda, kind)
        if off_cost < group_cost:
            value = 0.0
            group_cost = off_cost
            gradient += (
                np.sign(backbone) * weight * differentiate_penalty(weight * abs(backbone), off_lambda, kind)
            )
        else:
            gradient += curvature * residual
            tied_curvature += curvature if departure == 0 else 0.0
        out[group] = value
        cost += group_cost
    return cost, gradient, tied_curvature


@subkernel
def _update_entry(
    quadratics: np.ndarray,
    backbone: float,
    lambdas: np.ndarray,
    backbone_weight_ratio: float,
    kind: int,
    try_all_starts: bool,
    out: np.ndarray,
) -> float:
    """Write an entry's best group values and return its backbone.

    ``quadratics`` holds each group's unpenalised value, curvature and weight. The cost never rises.
    """
    n_groups = len(out)
    total = pooled = squares = 0.0
    for group in range(n_groups):
        total += quadratics[1, group]
        pooled += quadratics[1, group] * quadratics[0, group]
        squares += quadratics[2, group] ** 2
    weight = np.sqrt(squares * backbone_weight_ratio)
    min_backbone = MCP_A * lambdas[BACKBONE] / weight if lambdas[DEPARTURE] < lambdas[OWN] else 0.0
    best_cost = np.inf
    best = 0.0

    for start in range(2 + n_groups if try_all_starts else 1):
        candidate = backbone if start == 0 else pooled / total if start == 1 else quadratics[0, start - 2]
        if start > 0:
            candidate = apply_proximal_operator(candidate, total, weight, lambdas[BACKBONE], kind)
        if candidate == 0:
            continue
        # Try the start, a jump to the mean of the groups that follow it, and a step that cannot overshoot.
        newton_value = majorised_value = candidate
        for step in range(3 if start < 2 else 1):
            trial = candidate if step == 0 else newton_value if step == 1 else majorised_value
            if abs(trial) < min_backbone:
                trial = min_backbone if candidate > 0 else -min_backbone
            if trial == 0 or (step == 2 and majorised_value == newton_value):
                continue
            cost, gradient, tied_curvature = _fit_departures(trial, quadratics, lambdas, kind, out)
            cost += evaluate_penalty(weight * abs(trial), lambdas[BACKBONE], kind)
            if cost < best_cost * (1 - _TIE):
                best_cost = cost
                best = trial
            if step == 0 and start < 2:
                mean = trial - gradient / (tied_curvature or total)
                # Whether to have a backbone at all is decided below, with the departures that it spares.
                newton_value = apply_proximal_operator(mean, total, weight, lambdas[BACKBONE], kind) or mean
                majorised_value = apply_proximal_operator(
                    trial - gradient / total, total, weight, lambdas[BACKBONE], kind
                )

    cost = 0.0
    for group in range(n_groups):
        target = quadratics[0, group]
        curvature = quadratics[1, group]
        weight = quadratics[2, group]
        value = apply_proximal_operator(target, curvature, weight, lambdas[OWN], kind)
        cost += curvature / 2 * (value - target) ** 2 + evaluate_penalty(
            weight * abs(value), lambdas[OWN], kind
        )
        out[group] = value
    if cost <= best_cost:
        return 0.0
    _fit_departures(best, quadratics, lambdas, kind, out)
    return best


class ActiveSet(NamedTuple):
    """Some entries of one row, side by side."""

    values: np.ndarray  # K × entries
    backbone: np.ndarray
    weights: np.ndarray  # K × entries
    classes: np.ndarray


@subkernel
def select_entries(
    columns: np.ndarray, row: int, values: np.ndarray, backbone: np.ndarray, penalty: EntryPenalty
) -> ActiveSet:
    """Copy some ``columns`` of a dense row."""
    n_groups = len(values)
    size = len(columns)
    entries = ActiveSet(
        np.empty((n_groups, size)), np.empty(size), np.empty((n_groups, size)), np.empty(size, np.int8)
    )
    for a, m in enumerate(columns):
        entries.backbone[a] = backbone[m]
        entries.classes[a] = penalty.classes[row, m]
        for group in range(n_groups):
            entries.values[group, a] = values[group, m]
            entries.weights[group, a] = penalty.row_weights[group, row] * penalty.column_weights[group, m]
    return entries


@subkernel
def run_coordinate_descent(
    hessians: np.ndarray, gradients: np.ndarray, entries: ActiveSet, penalty: EntryPenalty
) -> float:
    """Minimise K quadratics in the entries, plus their penalty, in place.

    Returns the steps' squares times their curvatures, or infinity if a value reached or left zero.
    """
    values, backbone, weights, classes = entries
    n_groups, size = values.shape
    quadratics = np.empty((4, n_groups))
    updated = np.empty(n_groups)
    max_decrease = total = 0.0
    for sweep in range(_MAX_PASSES):
        decrease = 0.0
        for a in range(size):
            shared = backbone[a]
            unused = shared == 0
            for group in range(n_groups):
                curvature = hessians[group, a, a] + _TINY
                quadratics[0, group] = values[group, a] - gradients[group, a] / curvature
                quadratics[1, group] = curvature
                quadratics[2, group] = weights[group, a]
                quadratics[3, group] = values[group, a]
                unused &= values[group, a] == 0
            if unused and sweep > 1:
                continue
            if penalty.fixed_support:
                backbone[a] = _update_on_support(quadratics, shared, quadratics[3], updated)
            else:
                lambdas = penalty.lambdas[classes[a]]
                backbone[a] = _update_entry(
                    quadratics,
                    shared,
                    lambdas,
                    penalty.backbone_weight_ratio,
                    penalty.kind,
                    sweep == 0,
                    updated,
                )
            switched = (shared == 0) != (backbone[a] == 0)
            for group in range(n_groups):
                change = updated[group] - values[group, a]
                if change != 0:
                    switched |= updated[group] == 0 or values[group, a] == 0
                    values[group, a] = updated[group]
                    decrease += quadratics[1, group] * change * change
                    for b in range(size):
                        gradients[group, b] += change * hessians[group, a, b]
            total = np.inf if switched else total
        max_decrease = max(max_decrease, decrease)
        total = total + decrease
        if size == 1 or decrease <= _PASS_TOLERANCE * max_decrease:
            break
    return total


@subkernel
def select_active_set(
    gradients: np.ndarray,
    curvatures: np.ndarray,
    row: int,
    values: np.ndarray,
    backbone: np.ndarray,
    penalty: EntryPenalty,
) -> np.ndarray:
    """The entries of a row worth a visit: those in use, then the zeros that most violate optimality.

    A gene's cis regulator is always first, and takes any effect that a collinear neighbour could explain.
    """
    row_weights, column_weights, classes, lambdas, backbone_weight_ratio, kind, fixed = penalty
    n_groups, width = gradients.shape
    # A concave penalty lets an entry jump from zero before its slope at zero is overcome.
    flat_point = 1e300 if kind == LASSO else MCP_A
    # By the Cauchy-Schwarz inequality, a sum over the groups bounds both tests below. It rules out most
    # entries in a loop that vectorises.
    bounds = np.zeros(width)
    for group in range(n_groups):
        row_weight = row_weights[group, row]
        weights = column_weights[group]
        current = values[group]
        gradient = gradients[group]
        own_curvature = curvatures[group]
        for m in range(width):
            scale = min((row_weight * weights[m]) ** 2, flat_point * own_curvature[m]) + _TINY
            bounds[m] += np.inf if current[m] != 0 else gradient[m] * gradient[m] / scale
    min_bounds = np.empty(len(lambdas))
    for c in range(len(lambdas)):
        min_bounds[c] = min(lambdas[c, OWN] ** 2, lambdas[c, BACKBONE] ** 2 * backbone_weight_ratio)
    min_bounds[CIS] = 0.0

    active = np.empty(width, np.int64)
    violators = np.empty(width, np.int64)
    violations = np.empty(width)
    n_active = n_violators = 0
    row_classes = classes[row]
    for m in range(width):
        entry_class = np.uint8(row_classes[m])
        if (bounds[m] < min_bounds[entry_class] and backbone[m] == 0) or entry_class == FREE:
            continue
        in_use = bounds[m] == np.inf or backbone[m] != 0
        if in_use or (entry_class == CIS and not fixed):
            active[n_active] = m
            if entry_class == CIS:
                active[n_active] = active[0]
                active[0] = m
            n_active += 1
            continue
        single = pooled = curvature = squares = 0.0
        for group in range(n_groups):
            square = (row_weights[group, row] * column_weights[group, m]) ** 2
            scale = min(square, flat_point * curvatures[group, m]) + _TINY
            single = max(single, gradients[group, m] ** 2 / scale)
            pooled += gradients[group, m]
            curvature += curvatures[group, m]
            squares += square
        own = lambdas[entry_class, OWN] ** 2
        shared = lambdas[entry_class, BACKBONE] ** 2
        shared *= min(squares * backbone_weight_ratio, flat_point * curvature) + _TINY
        if not fixed and (single > own or pooled**2 > shared):
            violations[n_violators] = max(single / (own + _TINY), pooled**2 / (shared + _TINY))
            violators[n_violators] = m
            n_violators += 1
    for _ in range(min(n_violators, max(n_active, MIN_NEW_ENTRIES))):
        top = 0
        for a in range(n_violators):
            if violations[a] > violations[top] * (1 + _TIE):
                top = a
        active[n_active] = violators[top]
        violations[top] = -1.0
        n_active += 1
    return active[:n_active]


@kernel
def sum_penalty(stack: SparseStack, penalty: EntryPenalty) -> float:
    """The total penalty."""
    row_weights, column_weights, classes, lambdas, backbone_weight_ratio, kind, _ = penalty
    total = 0.0
    for row in range(len(classes)):
        for entry in range(stack.starts[row], stack.starts[row + 1]):
            m = stack.columns[entry]
            shared = stack.backbone[entry]
            squares = 0.0
            entry_class = classes[row, m]
            if entry_class == FREE:
                continue
            for group in range(len(row_weights)):
                value = stack.values[group, entry]
                weight = row_weights[group, row] * column_weights[group, m]
                lambda_ = lambdas[entry_class, OWN if shared == 0 else OFF if value == 0 else DEPARTURE]
                total += evaluate_penalty(weight * abs(value - shared), lambda_, kind)
                squares += weight * weight
            size = np.sqrt(squares * backbone_weight_ratio) * abs(shared)
            total += evaluate_penalty(size, lambdas[entry_class, BACKBONE], kind)
    return total


@kernel
def count_roles(stack: SparseStack, classes: np.ndarray) -> np.ndarray:
    """The entries in each role, as groups × classes × roles. The groups have equal parts of the backbone."""
    n_groups = len(stack.values)
    counts = np.zeros((n_groups, TRANS + 1, OFF + 1))
    for row in range(len(classes)):
        for entry in range(stack.starts[row], stack.starts[row + 1]):
            entry_class = classes[row, stack.columns[entry]]
            shared = stack.backbone[entry]
            for group in range(n_groups):
                value = stack.values[group, entry]
                counts[group, entry_class, BACKBONE] += (shared != 0) / n_groups
                if value != shared:
                    counts[group, entry_class, OWN if shared == 0 else OFF if value == 0 else DEPARTURE] += 1
    return counts
