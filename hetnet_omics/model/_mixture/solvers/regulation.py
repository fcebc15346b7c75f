"""The Γ step: coordinate descent on each gene's active regulators, with no q × q matrix.

The groups' weighted samples lie side by side: columns ``offsets[l]:offsets[l + 1]`` belong to group l.
"""

from itertools import pairwise

import numpy as np

from ..._numerics.compile import kernel, subkernel
from ..._numerics.parallel import ParallelMap
from .entries import (
    CIS,
    FREE,
    MIN_NEW_ENTRIES,
    EntryPenalty,
    run_coordinate_descent,
    select_active_set,
    select_entries,
)
from .fusion import FusionMajoriser
from .products import compute_cross_products
from .sparse import SparseStack, expand_row
from .vectors import add_multiple, dot


def split_by_group(matrix: np.ndarray, offsets: np.ndarray) -> list[np.ndarray]:
    """Views of each group's columns."""
    return [matrix[:, first:last] for first, last in pairwise(offsets)]


@kernel
def gather_weighted_rows(
    data: np.ndarray, samples: np.ndarray, sqrt_weights: np.ndarray, offsets: np.ndarray, centre: bool
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Each group's samples times ``sqrt_weights``, with each row's mean and sum of squares."""
    n_groups = len(offsets) - 1
    height = len(data)
    blocks = np.empty((height, len(samples)))
    means = np.zeros((n_groups, height))
    squares = np.empty((n_groups, height))
    for row in range(height):
        source = data[row]
        for group in range(n_groups):
            first = offsets[group]
            last = offsets[group + 1]
            block = blocks[row, first:last]
            group_sqrt_weights = sqrt_weights[first:last]
            members = samples[first:last]
            for i in range(len(block)):
                block[i] = source[np.uint64(members[i])] * group_sqrt_weights[i]
            if centre:
                means[group, row] = dot(block, group_sqrt_weights) / dot(
                    group_sqrt_weights, group_sqrt_weights
                )
                add_multiple(block, -means[group, row], group_sqrt_weights)
            squares[group, row] = dot(block, block)
    return blocks, means, squares


@subkernel
def _add_row(
    out: np.ndarray, stack: SparseStack, row: int, matrix: np.ndarray, offsets: np.ndarray, sign: float
) -> None:
    for group in range(len(offsets) - 1):
        first = offsets[group]
        last = offsets[group + 1]
        for entry in range(stack.starts[row], stack.starts[row + 1]):
            if stack.values[group, entry] != 0:
                source = matrix[stack.columns[entry], first:last]
                add_multiple(out[first:last], sign * stack.values[group, entry], source)


@kernel
def add_products(
    out: np.ndarray, stack: SparseStack, matrix: np.ndarray, offsets: np.ndarray, sign: float
) -> None:
    """Add ``sign`` times each group's sparse matrix times its columns of ``matrix``."""
    for row in range(len(out)):
        _add_row(out[row], stack, row, matrix, offsets, sign)


@kernel
def _update_rows(
    residuals: np.ndarray,
    design: np.ndarray,
    offsets: np.ndarray,
    squares: np.ndarray,
    products: np.ndarray,
    precisions: SparseStack,
    diagonals: np.ndarray,
    coefficients: SparseStack,
    penalty: EntryPenalty,
    majoriser: FusionMajoriser,
    out: SparseStack,
) -> None:
    n_groups, p = diagonals.shape
    width = len(design)
    row = np.empty((n_groups, width))
    anchors = np.empty((n_groups, width))
    backbone = np.empty(width)
    slopes = np.zeros((n_groups, width))
    curvatures = np.zeros((n_groups, width))
    scores = np.empty(offsets[-1])
    kept = np.empty(width, np.bool_)
    count = 0
    for gene in range(p):
        expand_row(majoriser.anchors, gene, anchors, backbone)
        expand_row(coefficients, gene, row, backbone)
        for group in range(len(products)):
            ridge = majoriser.ridges[group]
            diagonal = diagonals[group, gene]
            slope_row = slopes[group]
            product_row = products[group, gene]
            for m in range(width):
                slope_row[m] = -product_row[m]
            if ridge > 0:
                add_multiple(slope_row, ridge, row[group])
                add_multiple(slope_row, -ridge, anchors[group])
            curvature_row = curvatures[group]
            square_row = squares[group]
            for m in range(width):
                curvature_row[m] = diagonal * square_row[m] + ridge
        active = select_active_set(slopes, curvatures, gene, row, backbone, penalty)
        entries = select_entries(active, gene, row, backbone, penalty)
        size = len(active)

        hessians = np.empty((n_groups, size, size))
        gradients = np.empty((n_groups, size))
        if size:
            scores[:] = 0.0
            _add_row(scores, precisions, gene, residuals, offsets, 1.0)
        for group in range(n_groups):
            first = offsets[group]
            last = offsets[group + 1]
            for a, m in enumerate(active):
                regulator = design[m, first:last]
                fusion_gradient = majoriser.ridges[group] * (row[group, m] - anchors[group, m])
                gradients[group, a] = fusion_gradient - dot(regulator, scores[first:last])
                hessians[group, a, a] = diagonals[group, gene] * squares[group, m] + majoriser.ridges[group]
                for b in range(a):
                    product = diagonals[group, gene] * dot(regulator, design[active[b], first:last])
                    hessians[group, a, b] = hessians[group, b, a] = product
        run_coordinate_descent(hessians, gradients, entries, penalty)

        for m in range(width):
            kept[m] = penalty.classes[gene, m] == FREE
        for a, m in enumerate(active):
            backbone[m] = entries.backbone[a]
            for group in range(n_groups):
                first = offsets[group]
                last = offsets[group + 1]
                value = entries.values[group, a]
                if value != row[group, m]:
                    add_multiple(residuals[gene, first:last], row[group, m] - value, design[m, first:last])
                row[group, m] = value
                kept[m] |= value != 0
        for m in range(width):
            if kept[m]:
                out.columns[count] = m
                out.backbone[count] = backbone[m]
                for group in range(n_groups):
                    out.values[group, count] = row[group, m]
                count += 1
        out.starts[gene + 1] = count


def sweep_regulation(
    residuals: np.ndarray,
    design: np.ndarray,
    offsets: np.ndarray,
    squares: np.ndarray,
    precisions: SparseStack,
    coefficients: SparseStack,
    penalty: EntryPenalty,
    majoriser: FusionMajoriser,
    dtype: type = np.float64,
    parallel_map: ParallelMap = map,
    *,
    screen: bool = True,
) -> SparseStack:
    """Every Γₗ after one update of each gene's row. The residuals Rₗ follow in place.

    Lowers Σₗ tr(RₗᵀΘₗRₗ)/2 plus the penalty and the fusion majoriser. The gradient of all entries, which is
    computed in ``dtype``, only selects the active set. Without ``screen`` it is not computed, and only cis
    slopes can enter.
    """
    p = len(residuals)
    n_groups, width = squares.shape
    products: np.ndarray = np.empty((0, p, width), dtype)
    if screen:
        scores = np.zeros(residuals.shape)
        add_products(scores, precisions, residuals, offsets, 1.0)
        products = compute_cross_products(
            split_by_group(scores, offsets), split_by_group(design, offsets), dtype, parallel_map
        )
    capacity = (
        2 * (len(coefficients.columns) + np.count_nonzero(penalty.classes <= CIS)) + MIN_NEW_ENTRIES * p
    )
    out = SparseStack(
        np.zeros(p + 1, np.int64),
        np.empty(capacity, np.int64),
        np.empty((n_groups, capacity)),
        np.empty(capacity),
        width,
    )
    diagonals = precisions.diagonals
    _update_rows(
        residuals,
        design,
        offsets,
        squares,
        products,
        precisions,
        diagonals,
        coefficients,
        penalty,
        majoriser,
        out,
    )
    kept = slice(out.starts[-1])
    return out._replace(
        columns=out.columns[kept], values=out.values[:, kept].copy(), backbone=out.backbone[kept]
    )
