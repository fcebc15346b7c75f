"""Choosing each gene's predictors: one list for all groups, each of which has its own coefficients."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass

import numpy as np
from scipy import special

from .._numerics.parallel import ParallelMap
from . import constants
from .forward import select_forward
from .regression import MIN_VARIANCE_FRACTION

_BLOCK_SIZE = 2**20  # correlations of one block of genes with all candidates, in all groups
# A smaller difference in deviance is not significant.
_EQUIVALENT_DEVIANCE = float(special.chdtri(1, constants.ALPHA))
_N_RUNNERS_UP = 5  # more than could still pass a test of all pairs


@dataclass(frozen=True)
class Selection:
    """Lists by gene, padded with -1."""

    chosen: np.ndarray  # in the order of their choice
    runners_up: np.ndarray  # the best of the others in any one group
    # Rows of a gene, a chosen predictor, and one that fits as well and correlates with it above 0.5.
    alternatives: np.ndarray


def get_max_predictors(degrees_of_freedom: np.ndarray) -> np.ndarray:
    """How many predictors a gene may have in groups with these degrees of freedom."""
    return np.minimum(degrees_of_freedom / constants.SAMPLES_PER_PREDICTOR, constants.MAX_PREDICTORS).astype(
        int
    )


def select_neighbours(
    products: Sequence[np.ndarray],
    degrees_of_freedom: np.ndarray,
    precision: np.ndarray,
    alpha: float,
    parallel_map: ParallelMap,
) -> Selection:
    """Each gene's predictors among the others, from each group's p × p products.

    ``precision`` is the reciprocal of the variance of a correlation in each group.
    """
    variances = np.array([matrix.diagonal() for matrix in products])
    varies = variances > MIN_VARIANCE_FRACTION
    scales = varies / np.sqrt(np.maximum(variances, MIN_VARIANCE_FRACTION))
    correlations = np.stack(products, axis=1, dtype=np.float32)
    correlations *= scales.T[:, :, None]
    correlations *= scales
    search = _ForwardSelection(varies, degrees_of_freedom, precision, alpha, candidates=[], rows=correlations)

    def select_block(genes: np.ndarray) -> Selection:
        return search.select(genes, correlations[genes], np.zeros((len(genes), 0), dtype=int))

    return _select_in_blocks(select_block, varies.shape[1], varies.size, parallel_map)


def select_regulators(
    expression: Sequence[np.ndarray],
    regulators: Sequence[np.ndarray],
    degrees_of_freedom: np.ndarray,
    alpha: float,
    forced: np.ndarray,
    parallel_map: ParallelMap,
) -> Selection:
    """Each gene's ``forced`` list and further regulators, one a region, from the groups' centred values."""
    ys, xs = ([_scale_to_unit_length(values) for values in groups] for groups in (expression, regulators))
    varies = np.array([x.any(axis=1) for x in xs])
    search = _ForwardSelection(
        varies, degrees_of_freedom, degrees_of_freedom, alpha, candidates=xs, rows=None
    )

    def select_block(genes: np.ndarray) -> Selection:
        return search.select(genes, _correlate_rows(ys, genes, xs), forced[genes])

    return _select_in_blocks(select_block, len(forced), varies.size, parallel_map)


def _select_in_blocks(
    search: Callable[[np.ndarray], Selection], n_genes: int, width: int, parallel_map: ParallelMap
) -> Selection:
    step = max(1, _BLOCK_SIZE // width)
    found = parallel_map(search, np.split(np.arange(n_genes), range(step, n_genes, step)))
    chosen, runners_up, alternatives = map(
        np.concatenate, zip(*(vars(block).values() for block in found), strict=True)
    )
    return Selection(chosen[:, (chosen >= 0).any(axis=0)], runners_up, alternatives)


def _scale_to_unit_length(values: np.ndarray) -> np.ndarray:
    lengths = np.sqrt(np.einsum("ij,ij->i", values, values))
    return (values / np.maximum(lengths, 1e-9)[:, None]).astype(np.float32)


def _correlate_rows(left: list[np.ndarray], rows: np.ndarray, right: list[np.ndarray]) -> np.ndarray:
    """Rows × K × q products of each group's unit-length rows."""
    products = np.empty((len(rows), len(right), len(right[0])), dtype=np.float32)
    for group, (first, second) in enumerate(zip(left, right, strict=True)):
        np.matmul(first[rows], second.T, out=products[:, group])
    return products


@dataclass(frozen=True)
class _ForwardSelection:
    """Forward selection among q candidates in K groups, of genes if ``rows`` is given and else of regulators.

    Regulators can be too many for a q × q matrix, so the rows that a block needs are computed on demand.
    """

    varies: np.ndarray  # K × q
    degrees_of_freedom: np.ndarray  # K
    precision: np.ndarray  # K
    alpha: float
    candidates: list[np.ndarray]  # each group's regulators, of unit length
    rows: np.ndarray | None  # q × K × q correlations of the genes

    def select(self, genes: np.ndarray, correlations: np.ndarray, forced: np.ndarray) -> Selection:
        """From a block of B genes' B × K × q ``correlations`` with the candidates."""
        degrees = self.degrees_of_freedom
        q = self.varies.shape[1]
        max_predictors = get_max_predictors(degrees)
        steps = np.arange(max(max_predictors.max(), forced.shape[1]) + 1)[:, None]
        group_weights = self.varies * degrees[:, None] / np.maximum(degrees @ self.varies, 1)
        chosen = np.full((len(genes), len(steps)), -1)
        chosen[:, : forced.shape[1]] = forced
        final_gains = np.empty((len(genes), q), dtype=np.float32)
        alternative_steps = np.zeros((len(genes), q), dtype=np.int64)
        is_regulators = self.rows is None
        rows = np.empty((0, len(degrees), q), dtype=np.float32) if self.rows is None else self.rows
        row_indices = np.full(q, -1) if is_regulators else np.arange(q)
        pending = np.arange(len(genes))
        requests = forced[forced >= 0]
        while len(pending):
            if len(requests := np.unique(requests)):
                row_indices[requests] = len(rows) + np.arange(len(requests))
                rows = np.vstack([rows, _correlate_rows(self.candidates, requests, self.candidates)])
            requests = select_forward(
                pending,
                correlations,
                np.full_like(genes, -1) if is_regulators else genes,
                rows,
                row_indices,
                group_weights.astype(np.float32),
                np.maximum(self.precision * (1 - steps / degrees), 0),
                max_predictors,
                special.chdtri(np.maximum(np.sum(max_predictors > steps, axis=1), 1), self.alpha),
                1 - constants.SAME_REGION_R_SQUARED if is_regulators else -1.0,
                _EQUIVALENT_DEVIANCE if is_regulators else 0.0,
                np.count_nonzero(forced >= 0, axis=1),
                chosen,
                final_gains,
                alternative_steps,
            )
            pending = pending[requests >= 0]
            requests = requests[requests >= 0]
        at, others = np.divmod(np.flatnonzero(alternative_steps != 0), q)
        step, entry = np.nonzero(alternative_steps[at, others] >> steps & 1)
        alternatives = np.column_stack([genes[at[entry]], chosen[at[entry], step], others[entry]])
        return Selection(chosen, _find_runners_up(final_gains), alternatives)


def _find_runners_up(gains: np.ndarray) -> np.ndarray:
    """The columns of each row's largest positive ``gains``, or -1. It overwrites those with zero."""
    rows = np.arange(len(gains))
    runners_up = np.empty((len(gains), _N_RUNNERS_UP), dtype=int)
    for column in runners_up.T:
        best = gains.argmax(axis=1)
        column[:] = np.where(gains[rows, best] > 0, best, -1)
        gains[rows, best] = 0
    return runners_up
