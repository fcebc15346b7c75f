"""Vector loops that the kernels share."""

import numpy as np

from ..._numerics.compile import subkernel


@subkernel
def add_multiple(out: np.ndarray, factor: float, vector: np.ndarray) -> None:
    """``out += factor * vector``, with no temporary."""
    multiple = out.dtype.type(factor)
    for i in range(len(out)):
        out[i] += multiple * vector[i]


@subkernel
def copy_vector(out: np.ndarray, vector: np.ndarray) -> None:
    """``out[:] = vector``, which Numba takes seconds to compile."""
    for i in range(len(out)):
        out[i] = vector[i]


@subkernel
def dot(left: np.ndarray, right: np.ndarray) -> float:
    """An inner product that is cheap to call on short vectors."""
    total = 0.0
    for i in range(len(left)):
        total += left[i] * right[i]
    return total
