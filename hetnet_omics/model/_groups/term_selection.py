"""The regression terms in which clusters may differ: slopes on regulators, edges and means of single genes.

A term is a simple regression of one gene on one predictor.
"""

from dataclasses import dataclass, replace
from functools import cached_property
from math import log, sqrt
from typing import TYPE_CHECKING

import numpy as np

from .._numerics.cis_regression import fit_cis_slopes
from .._numerics.null_samples import rotate_samples
from .._numerics.scaling import standardise_residuals
from . import constants
from .spectrum import compute_noise_edge, estimate_noise_variances

if TYPE_CHECKING:
    from .subset import CohortSubset

TERM_KINDS = ("regulation", "network", "means")
_MAX_EXHAUSTIVE_REGULATORS = 4  # with no more regulators than this, every gene is regressed on all of them
_MAX_TRANS_REGULATORS = 12  # of one gene
_N_NEIGHBOURS = 3  # of one gene, among those that precede it
_MIN_NOISE_VARIANCE = 1e-6  # of genes that a few components determine
_BLOCK_ROWS = 192  # of genes whose products with all predictors are held at once


@dataclass(frozen=True)
class Terms:
    """Terms by their kind, gene and predictor."""

    responses: np.ndarray  # 2p × n: of slopes, and then of edges and means
    neighbours: np.ndarray  # p × n: the genes as predictors of other genes
    regulators: np.ndarray  # q × n
    kinds: np.ndarray  # each term's index in TERM_KINDS
    genes: np.ndarray
    predictor_rows: np.ndarray  # each term's row of `variables`

    @cached_property
    def variables(self) -> np.ndarray:
        """The regulators, neighbours, an intercept and the responses, with Student-t sample weights."""
        squares = np.einsum("ji,ji->i", self.neighbours, self.neighbours)
        rows = np.vstack([self.regulators, self.neighbours, np.ones_like(squares), self.responses])
        degrees_of_freedom = constants.DEGREES_OF_FREEDOM
        rows *= np.sqrt((degrees_of_freedom + len(self.neighbours)) / (degrees_of_freedom + squares))
        return rows

    @cached_property
    def response_rows(self) -> np.ndarray:
        """Each term's row of :attr:`variables`."""
        return len(self.regulators) + 1 + self.genes + len(self.neighbours) * np.where(self.kinds, 2, 1)

    def select_slopes(self) -> Terms:
        mask = self.kinds == 0
        slopes = replace(
            self, kinds=self.kinds[mask], genes=self.genes[mask], predictor_rows=self.predictor_rows[mask]
        )
        vars(slopes)["variables"] = self.variables  # the cached property
        return slopes

    def draw_null_sample(self, seed: int) -> Terms:
        """The same terms in one normal population with the genes' covariance."""
        return replace(
            self,
            responses=standardise_residuals(rotate_samples(self.responses, seed)),
            neighbours=standardise_residuals(rotate_samples(self.neighbours, seed)),
        )


def select_terms(subset: CohortSubset) -> Terms:
    """The network genes' cis and selected trans slopes, their strongest edges, and their means."""
    components, variances = subset.spectrum
    shrunk_variances, whitened_variances = _compute_target_variances(subset)
    shrunk = _scale_components(
        subset.residuals[subset.network_mask], components, shrunk_variances / variances
    )
    slopes = _remove_slopes(subset, shrunk)
    shrunk = standardise_residuals(shrunk)
    whitened = _scale_components(shrunk, components, whitened_variances / shrunk_variances)
    p = len(shrunk)
    q = len(subset.network_regulators)
    innovations, (later, earlier) = _regress_on_neighbours(shrunk)
    genes, rows = zip(slopes, (later, q + earlier), (np.arange(p), np.full(p, q + p)), strict=True)
    return Terms(
        responses=np.vstack([whitened, innovations]),
        neighbours=shrunk,
        regulators=subset.network_regulators,
        kinds=np.repeat(np.arange(len(TERM_KINDS)), list(map(len, genes))),
        genes=np.concatenate(genes),
        predictor_rows=np.concatenate(rows),
    )


def _compute_target_variances(subset: CohortSubset) -> tuple[np.ndarray, np.ndarray]:
    """The variances that the components keep for edges and means, and for slopes.

    For the former, v becomes v / (1 + (v / c)²), with c a multiple of the largest eigenvalue of noise. A
    skewed factor's tail would pass for a cluster, but a weak component may come from the terms themselves.
    To a slope, all that genes share is noise. No component falls below the noise, since it may hold slopes.
    """
    p, n = subset.residuals.shape
    variances = subset.spectrum[1]
    count = min(len(variances), max(int(p * constants.MAX_FACTOR_FRACTION), 1))
    noise = max(estimate_noise_variances(variances[:count], p, p)[-1], _MIN_NOISE_VARIANCE)
    cutoff = constants.FACTOR_EIGENVALUE_RATIO * compute_noise_edge(p, n) * noise
    whitened = np.minimum(variances, noise)
    return np.maximum(variances / (1 + (variances / cutoff) ** 2), whitened), whitened


def _scale_components(rows: np.ndarray, components: np.ndarray, variance_ratios: np.ndarray) -> np.ndarray:
    shrinkage = (1 - np.sqrt(variance_ratios, dtype=np.float32)) / rows.shape[1]
    return standardise_residuals(rows - (rows @ components.T * shrinkage) @ components)


def _regress_on_neighbours(rows: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Each row's standardised residual given the earlier rows that correlate with it most, and those pairs.

    Only the pairs above the universal threshold √(2 log p²) are regressed on. The residuals are nearly
    uncorrelated, or a few correlated genes would confirm each other's random differences.
    """
    p, n = rows.shape
    count = _N_NEIGHBOURS
    padded = np.vstack([np.zeros((count, n), rows.dtype), rows])  # the neighbours that the first rows lack
    neighbours = np.empty((p, count), np.intp)
    residuals = rows.copy()
    for start in range(0, p, _BLOCK_ROWS):
        block = slice(start, start + _BLOCK_ROWS)
        indices = np.arange(len(rows[block]))
        products = np.abs(rows[block] @ padded[: count + block.stop].T)
        products[:, count + start :][np.triu_indices(len(indices))] = -1
        for rank in range(count):
            neighbours[block, rank] = products.argmax(axis=1)
            products[indices, neighbours[block, rank]] = -1
        design = padded[neighbours[block]]
        design *= np.abs(design @ rows[block, :, None]) > sqrt(2 * n * log(p * p))
        gram = design @ design.mT + np.eye(count, dtype=rows.dtype)
        residuals[block] -= np.vecmat(np.linalg.solve(gram, design @ rows[block, :, None])[..., 0], design)
    is_gene = neighbours >= count
    return standardise_residuals(residuals), np.array([np.nonzero(is_gene)[0], neighbours[is_gene] - count])


def _find_best_predictors(responses: np.ndarray, pool: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """For each response, the row of ``pool`` with the largest absolute inner product, and that product."""
    rows = np.zeros(len(responses), dtype=np.intp)
    for start in range(0, len(responses), _BLOCK_ROWS):
        block = slice(start, start + _BLOCK_ROWS)
        rows[block] = np.abs(responses[block] @ pool.T).argmax(axis=1)
    return rows, np.abs(np.vecdot(responses, pool[rows]))


def _regress_out(responses: np.ndarray, predictors: np.ndarray, subset: CohortSubset) -> np.ndarray:
    """Subtract each row's regression on its own predictor in place, with a slope for each stratum."""
    for columns in subset.strata:
        responses[:, columns] -= (
            fit_cis_slopes(responses[:, columns], predictors[:, columns]) * predictors[:, columns]
        )
    return responses


def _remove_slopes(subset: CohortSubset, responses: np.ndarray) -> np.ndarray:
    """Regress regulators out of ``responses`` in place, and return the 2 × m genes and regulators.

    Trans regulators come from forward selection at the universal threshold √(2 log q).
    """
    pool = subset.network_regulators
    expected = list(subset.cohort.loci[:, subset.genes[subset.network_mask]])
    # Few regulators are all tried, since opposite slopes cancel in the pooled samples.
    if len(pool) - 1 <= _MAX_EXHAUSTIVE_REGULATORS:
        expected = [np.full(len(responses), row) for row in range(len(pool) - 1)]
    terms = [np.zeros((2, 0), np.intp)]
    for rows in expected:
        _regress_out(responses, pool[rows], subset)
        terms.append(np.array([np.flatnonzero(rows >= 0), rows[rows >= 0]]))
    genes = np.arange(len(responses))
    for _ in range(_MAX_TRANS_REGULATORS):
        rows, products = _find_best_predictors(standardise_residuals(responses[genes]), pool)
        passes = products > sqrt(2 * responses.shape[1] * log(len(pool)))
        genes = genes[passes]
        if not len(genes):
            break
        responses[genes] = _regress_out(responses[genes], pool[rows[passes]], subset)
        terms.append(np.array([genes, rows[passes]]))
    return np.hstack(terms)
