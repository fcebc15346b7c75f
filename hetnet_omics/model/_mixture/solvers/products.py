"""Dense cross-products, in blocks that threads can share."""

from collections.abc import Sequence
from itertools import product

import numpy as np

from ..._numerics.compile import kernel
from ..._numerics.parallel import ParallelMap

# The blocks do not depend on the number of threads, so the result does not.
# A power of two would map a column of a block to few cache sets.
_BLOCK_ROWS = 168


def compute_cross_products(
    lefts: Sequence[np.ndarray],
    rights: Sequence[np.ndarray],
    dtype: type = np.float64,
    parallel_map: ParallelMap = map,
) -> np.ndarray:
    """``left @ right.T`` for each group, stacked."""
    lefts = [left.astype(dtype, copy=False) for left in lefts]
    rights = [right.astype(dtype, copy=False) for right in rights]
    out: np.ndarray = np.empty((len(lefts), len(lefts[0]), len(rights[0])), dtype)

    def fill(block_index: tuple[int, int]) -> None:
        group, first = block_index
        rows = slice(first, first + _BLOCK_ROWS)
        np.matmul(lefts[group][rows], rights[group].T, out=out[group, rows])

    list(parallel_map(fill, product(range(len(out)), range(0, out.shape[1], _BLOCK_ROWS))))
    return out


@kernel
def _add_to_tiles(matrix: np.ndarray, left: np.ndarray, right: np.ndarray, first: int) -> None:
    """Add the symmetric ``left @ right.T`` to one row of tiles up to the diagonal, and to their mirrors."""
    for start in range(0, first + 1, _BLOCK_ROWS):
        tile = np.dot(left[first : first + _BLOCK_ROWS], right[start : start + _BLOCK_ROWS].T)
        height, width = tile.shape
        for i in range(height):
            target = matrix[first + i, start:]
            sums = tile[i]
            for m in range(width):
                sums[m] += target[m]
                target[m] = sums[m]
        for m in range(width if start < first else 0):
            target = matrix[start + m, first:]
            for i in range(height):
                target[i] = tile[i, m]


def add_symmetric_products(
    matrices: np.ndarray,
    lefts: Sequence[np.ndarray],
    rights: Sequence[np.ndarray],
    parallel_map: ParallelMap = map,
) -> None:
    """Add each group's ``left @ right.T``, which must be symmetric, to its matrix. Half of it is computed."""

    def add_block(block_index: tuple[int, int]) -> None:
        first, group = block_index
        _add_to_tiles(matrices[group], lefts[group], rights[group], first)

    firsts = range(0, matrices.shape[1], _BLOCK_ROWS)[::-1]
    list(parallel_map(add_block, product(firsts, range(len(matrices)))))
