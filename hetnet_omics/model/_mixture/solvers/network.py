"""The Θ step: primal column updates that carry the inverse W along.

With the rest of Θ fixed, A its inverse and γ the Schur complement, a column β enters the objective as
π/2 · (βᵀAβ / γ + 2sᵀβ). Any β keeps Θ positive definite, so every penalty applies directly. An update takes
uuᵀ from W, which leaves A, and adds vvᵀ. These pairs of vectors wait in a batch, which BLAS then applies.
"""

from typing import NamedTuple

import numpy as np
from scipy.linalg import get_lapack_funcs

from ..._numerics.compile import kernel, subkernel
from ..._numerics.parallel import ParallelMap
from .entries import EntryPenalty, run_coordinate_descent, select_active_set, select_entries
from .fusion import FusionMajoriser
from .products import add_symmetric_products
from .sparse import SparseStack, expand_row
from .vectors import add_multiple, copy_vector, dot

_MAX_CLIP_ATTEMPTS = 8
_UNDERFLOW = 1e-18  # products of smaller numbers are subnormal in single precision, and slow


class Networks(NamedTuple):
    """Every Θₗ as a dense matrix, with its inverse: the arrays that a run of EM updates in place."""

    precisions: np.ndarray  # K × p × p
    backbone: np.ndarray  # p × p
    covariances: np.ndarray  # K × p × p, which may be in single precision
    log_determinants: np.ndarray  # K

    @classmethod
    def from_stack(cls, stack: SparseStack, dtype: type = np.float64) -> Networks:
        precisions = stack.to_dense()
        networks = cls(
            precisions, stack.dense_backbone(), np.zeros(precisions.shape, dtype), np.empty(len(precisions))
        )
        if stack.is_diagonal:
            networks.set_diagonals(stack.values)
            return networks
        factorise, invert = get_lapack_funcs(("potrf", "potri"), (networks.covariances,))
        for group, covariance in enumerate(networks.covariances):
            cholesky_factor, failed = factorise(precisions[group].astype(dtype).T, overwrite_a=True)
            if failed:
                raise np.linalg.LinAlgError("A precision matrix is not positive definite.")
            networks.log_determinants[group] = 2 * np.log(cholesky_factor.diagonal(), dtype=float).sum()
            triangle = invert(cholesky_factor, overwrite_c=True)[0]
            np.add(triangle, triangle.T, out=covariance)
            np.fill_diagonal(covariance, triangle.diagonal())
        return networks

    def set_diagonals(self, diagonals: np.ndarray) -> None:
        """Update networks that have no edges."""
        np.einsum("kjj->kj", self.precisions)[:] = diagonals
        np.einsum("kjj->kj", self.covariances)[:] = 1 / diagonals
        self.log_determinants[:] = np.log(diagonals).sum(axis=1)

    def variances(self) -> np.ndarray:
        return np.einsum("kjj->kj", self.covariances).astype(np.float64, order="C")


@subkernel
def _add_pending(out: np.ndarray, vectors: np.ndarray, factors: np.ndarray, count: int) -> None:
    """Add the first ``count`` of ``vectors`` times their ``factors``. Those taken from W count negatively."""
    first = count - count % 4
    for t in range(0, first, 4):
        u0 = vectors[t]
        v0 = vectors[t + 1]
        u1 = vectors[t + 2]
        v1 = vectors[t + 3]
        a0 = out.dtype.type(factors[t])
        b0 = out.dtype.type(factors[t + 1])
        a1 = out.dtype.type(factors[t + 2])
        b1 = out.dtype.type(factors[t + 3])
        for m in range(len(out)):
            out[m] += b0 * v0[m] - a0 * u0[m] + b1 * v1[m] - a1 * u1[m]
    for t in range(first, count):
        add_multiple(out, factors[t] if t % 2 else -factors[t], vectors[t])


@subkernel
def _rescale(vector: np.ndarray, factor: float) -> None:
    for m in range(len(vector)):
        scaled = vector[m] * factor
        vector[m] = scaled if abs(scaled) > _UNDERFLOW else 0.0


@subkernel
def _clip_precision_diagonal(
    schur: float, explained: float, max_diagonal: float, is_last_attempt: bool
) -> float:
    """A Schur complement at which θ_jj is nearer its upper bound, as if the gene's variance were larger."""
    if is_last_attempt:
        return max(max_diagonal - explained, schur / 2)
    return 2 * max_diagonal * schur / (schur + np.sqrt(schur**2 + 4 * explained * max_diagonal))


@kernel
def _update_columns(
    networks: Networks,
    first: int,
    vectors: np.ndarray,
    variances: np.ndarray,
    scatters: np.ndarray,
    mixing_weights: np.ndarray,
    max_diagonals: np.ndarray,
    penalty: EntryPenalty,
    majoriser: FusionMajoriser,
    min_gain: float,
) -> tuple[int, int]:
    """Update columns from ``first`` until ``vectors`` is full. Returns the next, and the vectors used."""
    precisions, backbone, covariances, log_determinants = networks
    n_groups, capacity, p = vectors.shape
    row = np.empty((n_groups, p))
    anchors = np.empty((n_groups, p))
    unused_backbone = np.empty(p)
    slopes = np.empty((n_groups, p))
    curvatures = np.empty((n_groups, p))
    pivots = np.empty(n_groups)
    schur = np.empty(n_groups)
    damping = np.zeros(n_groups)
    explained = np.empty(n_groups)
    factors = np.empty(capacity)
    pending = 0

    for j in range(first, p):
        if pending == capacity:
            return j, pending
        expand_row(majoriser.anchors, j, anchors, unused_backbone)
        for group in range(n_groups):
            u = vectors[group, pending]
            half_weight = mixing_weights[group] / 2
            ridge = majoriser.ridges[group]
            copy_vector(u, covariances[group, j])
            copy_vector(row[group], precisions[group, j])
            for t in range(pending):
                factors[t] = vectors[group, t, j]
            _add_pending(u, vectors[group], factors, pending)
            pivot = pivots[group] = u[j]
            linear = half_weight * scatters[group, j, j]
            if ridge > 0:
                linear += ridge * (row[group, j] - 1 / pivot - anchors[group, j])
                # θ_jj moves with β, which adds curvature to the majoriser.
                damping[group] = ridge * (1 + 3 * (dot(u, u) / pivot**2 - 1))
            best = 2 * half_weight / (linear + np.sqrt(linear**2 + 4 * ridge * half_weight) + 1e-300)
            schur[group] = min(best, max_diagonals[j])
            scaled_curvature = half_weight / schur[group]
            scale = 1 / np.sqrt(pivots[group])
            _rescale(u, scale)
            scatter = scatters[group, j]
            slope_row = slopes[group]
            for m in range(p):
                slope_row[m] = half_weight * scatter[m] - scaled_curvature * scale * u[m]
            if ridge > 0:
                add_multiple(slope_row, ridge, row[group])
                add_multiple(slope_row, -ridge, anchors[group])
            curvature_row = curvatures[group]
            variance_row = variances[group]
            extra_curvature = damping[group]
            for m in range(p):
                curvature_row[m] = scaled_curvature * (variance_row[m] - u[m] * u[m]) + extra_curvature

        active = select_active_set(slopes, curvatures, j, row, backbone[j], penalty)
        entries = select_entries(active, j, row, backbone[j], penalty)
        size = len(active)
        inverses = np.empty((n_groups, size, size))
        hessians = np.empty((n_groups, size, size))
        gradients = np.empty((n_groups, size))
        pending_entries = np.empty((n_groups, size, pending + 1))
        signed = np.empty(pending + 1)
        for group in range(n_groups):
            for a in range(size):
                for t in range(pending + 1):
                    entry = pending_entries[group, a, t] = vectors[group, t, active[a]]
                    signed[t] = entry if t % 2 else -entry
                for b in range(a + 1):
                    entry = covariances[group, active[a], active[b]] + dot(signed, pending_entries[group, b])
                    inverses[group, a, b] = inverses[group, b, a] = entry

        gain = 0.0
        for attempt in range(_MAX_CLIP_ATTEMPTS):
            for group in range(n_groups):
                half_weight = mixing_weights[group] / 2
                current = entries.values[group]
                for a in range(size):
                    for b in range(size):
                        hessians[group, a, b] = half_weight / schur[group] * inverses[group, a, b]
                    slope = half_weight * scatters[group, j, active[a]] + dot(hessians[group, a], current)
                    gradients[group, a] = slope + majoriser.ridges[group] * (
                        current[a] - anchors[group, active[a]]
                    )
                    hessians[group, a, a] += damping[group]
            gain += run_coordinate_descent(hessians, gradients, entries, penalty)
            feasible = True
            for group in range(n_groups):
                explained[group] = 0.0
                current = entries.values[group]
                for a in range(size):
                    explained[group] += current[a] * dot(inverses[group, a], current)
                if schur[group] + explained[group] > max_diagonals[j] * (1 + 1e-9):
                    feasible = False
                    is_last_attempt = attempt == _MAX_CLIP_ATTEMPTS - 1
                    schur[group] = _clip_precision_diagonal(
                        schur[group], explained[group], max_diagonals[j], is_last_attempt
                    )
            if feasible:
                break
        for group in range(n_groups):
            gain += mixing_weights[group] / 4 * (schur[group] * pivots[group] - 1) ** 2
        if gain < min_gain:
            continue

        for a in range(size):
            backbone[j, active[a]] = backbone[active[a], j] = entries.backbone[a]
        for group in range(n_groups):
            u = vectors[group, pending]
            v = vectors[group, pending + 1]
            v[:] = 0.0
            factors[:] = 0.0
            for a in range(size):
                value = entries.values[group, a]
                precisions[group, j, active[a]] = precisions[group, active[a], j] = value
                if value != 0:
                    add_multiple(v, value, covariances[group, active[a]])
                    add_multiple(factors[: pending + 1], value, pending_entries[group, a])
            _add_pending(v, vectors[group], factors, pending + 1)
            v[j] = -1.0
            _rescale(v, 1 / np.sqrt(schur[group]))
            for m in range(p):
                variances[group, m] += v[m] * v[m] - u[m] * u[m]
            precisions[group, j, j] = schur[group] + explained[group]
            log_determinants[group] += np.log(schur[group] * pivots[group])
        pending += 2
    return p, pending


def _apply_update(covariances: np.ndarray, vectors: np.ndarray, parallel_map: ParallelMap) -> None:
    right = np.ascontiguousarray(vectors.mT)
    signs = np.ones(right.shape[2], right.dtype)
    signs[::2] = -1
    add_symmetric_products(covariances, list(right * signs), list(right), parallel_map)


def sweep_network(
    networks: Networks,
    scatters: np.ndarray,
    mixing_weights: np.ndarray,
    max_diagonals: np.ndarray,
    penalty: EntryPenalty,
    majoriser: FusionMajoriser,
    min_gain: float = 0.0,
    parallel_map: ParallelMap = map,
) -> None:
    """Update each column of every Θₗ once, in place, unless that would gain less than ``min_gain``.

    Lowers Σₗ πₗ/2 · (tr SₗΘₗ − log det Θₗ) plus the penalty and the fusion majoriser, keeping each diagonal
    entry under its upper bound.
    """
    n_groups, p, _ = scatters.shape
    # A longer batch makes fewer passes over W, and more work for each column.
    vectors = np.empty((n_groups, 2 * int(1.5 * np.sqrt(p)), p), networks.covariances.dtype)
    variances = networks.variances()
    column = 0
    while column < p:
        column, pending = _update_columns(
            networks,
            column,
            vectors,
            variances,
            scatters,
            mixing_weights,
            max_diagonals,
            penalty,
            majoriser,
            min_gain,
        )
        if pending:
            _apply_update(networks.covariances, vectors[:, :pending], parallel_map)
