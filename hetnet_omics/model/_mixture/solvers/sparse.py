"""K sparse matrices on one support: the groups' networks, or their slopes."""

from typing import NamedTuple

import numpy as np

from ..._numerics.compile import kernel, subkernel
from ..._numerics.indices import find_nonzero
from .vectors import add_multiple


class SparseStack(NamedTuple):
    """Compressed rows. An entry has a value in each group and a backbone value, and any of them may be 0."""

    starts: np.ndarray  # row j has the entries starts[j]:starts[j + 1], in the order of their columns
    columns: np.ndarray
    values: np.ndarray  # K × entries
    backbone: np.ndarray  # entries
    width: int

    @classmethod
    def from_dense(cls, values: np.ndarray, backbone: np.ndarray | None = None) -> SparseStack:
        """From K × rows × columns."""
        support = _find_support(np.ascontiguousarray(values, dtype=np.float64))
        rows, columns = find_nonzero(support)
        return cls(
            np.searchsorted(rows, np.arange(len(support) + 1)),
            columns,
            np.ascontiguousarray(values[:, rows, columns], dtype=np.float64),
            np.zeros(len(rows)) if backbone is None else backbone[rows, columns],
            support.shape[1],
        )

    @classmethod
    def from_row_entries(cls, columns: np.ndarray, values: np.ndarray, width: int) -> SparseStack:
        return cls(np.arange(len(columns) + 1), columns, values.copy(), np.zeros(len(columns)), width)

    @property
    def height(self) -> int:
        return len(self.starts) - 1

    @property
    def is_diagonal(self) -> bool:
        """For a support that has the whole diagonal, whether it has nothing else."""
        return len(self.columns) == self.height

    @property
    def rows(self) -> np.ndarray:
        return np.repeat(np.arange(self.height), np.diff(self.starts))

    @property
    def diagonals(self) -> np.ndarray:
        """K × rows, for a support that has the whole diagonal."""
        return self.values.compress(self.rows == self.columns, axis=1)

    def to_dense(self) -> np.ndarray:
        dense = np.zeros((len(self.values), self.height, self.width))
        dense[:, self.rows, self.columns] = self.values
        return dense

    def dense_backbone(self) -> np.ndarray:
        return self._replace(values=self.backbone[None]).to_dense()[0]

    def select_groups(self, groups: np.ndarray) -> SparseStack:
        """These groups' matrices. A single group has no backbone."""
        return self._replace(values=self.values[groups], backbone=self.backbone * (len(groups) > 1))

    def with_last_column(self, values: np.ndarray) -> SparseStack:
        """One column wider. All its ``values`` (K × rows) are in the support, and have no backbone."""
        ends = self.starts[1:]
        return SparseStack(
            self.starts + np.arange(len(self.starts)),
            np.insert(self.columns, ends, self.width),
            np.ascontiguousarray(np.insert(self.values, ends, values, axis=1)),
            np.insert(self.backbone, ends, 0.0),
            self.width + 1,
        )

    def multiply(self, matrices: np.ndarray) -> np.ndarray:
        """Each group's matrix times its own of ``matrices``, or times the one matrix that is given."""
        matrices = np.ascontiguousarray(matrices if matrices.ndim == 3 else matrices[None])
        out = np.zeros((len(self.values), self.height, matrices.shape[2]))
        _multiply_stack(out, self, matrices)
        return out


@kernel
def _find_support(values: np.ndarray) -> np.ndarray:
    n_groups, height, width = values.shape
    support = np.zeros((height, width), np.bool_)
    for group in range(n_groups):
        for row in range(height):
            for column in range(width):
                support[row, column] |= values[group, row, column] != 0
    return support


@kernel
def _multiply_stack(out: np.ndarray, stack: SparseStack, matrices: np.ndarray) -> None:
    for group in range(len(out)):
        matrix = matrices[group % len(matrices)]
        for row in range(out.shape[1]):
            for entry in range(stack.starts[row], stack.starts[row + 1]):
                if stack.values[group, entry] != 0:
                    add_multiple(out[group, row], stack.values[group, entry], matrix[stack.columns[entry]])


@subkernel
def expand_row(stack: SparseStack, row: int, values: np.ndarray, backbone: np.ndarray) -> None:
    """Write one row densely, as K × width values and a backbone."""
    values[:] = 0.0
    backbone[:] = 0.0
    for entry in range(stack.starts[row], stack.starts[row + 1]):
        backbone[stack.columns[entry]] = stack.backbone[entry]
        for group in range(len(values)):
            values[group, stack.columns[entry]] = stack.values[group, entry]
