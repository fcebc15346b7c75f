"""The search's features: normal scores of expression, without each gene's cis effects.

Ranks make the search invariant to each gene's marginal distribution, so no single gene is bimodal.
"""

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from .._numerics.cis_regression import remove_cis_effects
from .._numerics.compile import kernel
from .._numerics.decomposition import compute_principal_components, iterate_subspace
from .._numerics.ranks import compute_normal_quantiles, compute_normal_scores, compute_ranks
from .._numerics.scaling import standardise_residuals
from . import constants
from .term_selection import Terms, select_terms

_BLOCK_SIZE = 2**16  # values in a block of rows, so that its temporaries stay in the CPU's cache


def _list_blocks(n_rows: int, n_samples: int) -> list[slice]:
    step = max(_BLOCK_SIZE // n_samples, 1)
    return [slice(start, start + step) for start in range(0, n_rows, step)]


def _map_blocks(function: Callable[[np.ndarray], np.ndarray], rows: np.ndarray) -> np.ndarray:
    """A row-wise ``function`` of a non-empty matrix, in single precision."""
    return np.vstack([function(rows[block]) for block in _list_blocks(*rows.shape)], dtype=np.float32)


@dataclass(frozen=True)
class RankedCohort:
    """Features are rows. Samples and genes are in a canonical order, independent of the input's."""

    samples: np.ndarray  # each one's position in the input
    genes: np.ndarray
    strata: np.ndarray  # n codes of the batches within which genes are ranked
    ordered: np.ndarray  # p × n: for each gene, the samples by rising expression
    regulators: np.ndarray  # q × n
    loci: np.ndarray  # sources × p: the rows of each gene's own regulators, or -1
    locus_scores: np.ndarray  # sources × p × n: their normal scores
    network_mask: np.ndarray  # p: the network's genes, which alone have regression terms
    n_network_regulators: int  # the leading rows of the regulators, which alone are predictors in terms
    min_mean_size: float  # the minimum number of samples in a child cluster of a mean split
    min_size: float  # and of any other split

    @classmethod
    def from_arrays(
        cls,
        expression: np.ndarray,
        regulators: np.ndarray,
        loci: np.ndarray,
        strata: np.ndarray,
        *,
        min_mean_size: float,
        min_size: float,
        network_shape: tuple[int, int] | None = None,
    ) -> RankedCohort:
        """``network_shape`` counts the leading genes and regulators of the network, by default all."""
        n_network_genes, n_network_regulators = network_shape or (len(expression), len(regulators))
        ranks = _map_blocks(compute_ranks, expression) + 1
        samples = np.lexsort(
            (ranks.sum(axis=0, dtype=float), np.einsum("ji,ji->i", ranks, ranks, dtype=float))
        )
        ranks = ranks.take(samples, axis=1)
        genes = np.lexsort((ranks[:, 0], ranks @ np.arange(len(samples)) ** 2.0))
        # Ties, such as those at a detection floor, are broken apart from every other gene's.
        rng = np.random.default_rng(0)
        ordered = np.empty(ranks.shape, np.int32)
        for block in _list_blocks(*ranks.shape):
            ordered[block] = np.argsort(ranks[genes[block]] + rng.random(ordered[block].shape) / 2, axis=1)
        regulators = np.vstack([regulators.take(samples, axis=1), np.zeros(len(samples))], dtype=np.float32)
        loci = loci[:, genes]
        return cls(
            samples=samples,
            genes=genes,
            strata=strata[samples],
            ordered=ordered,
            regulators=regulators,
            loci=loci,
            locus_scores=_map_blocks(compute_normal_scores, regulators)[loci],
            network_mask=genes < n_network_genes,
            n_network_regulators=n_network_regulators,
            min_mean_size=min_mean_size,
            min_size=min_size,
        )

    def select_samples(self, mask: np.ndarray) -> RankedCohort:
        """The cohort of the samples in ``mask``, with minimum sizes in proportion."""
        new_indices = np.cumsum(mask, dtype=np.int32) - 1
        return replace(
            self,
            samples=self.samples[mask],
            strata=self.strata[mask],
            ordered=new_indices[self.ordered[mask[self.ordered]]].reshape(len(self.genes), -1),
            regulators=self.regulators.compress(mask, axis=1),
            locus_scores=self.locus_scores.compress(mask, axis=2),
            min_mean_size=self.min_mean_size * mask.mean(),
            min_size=self.min_size * mask.mean(),
        )


@kernel
def _assign_quantiles(ordered: np.ndarray, indices: np.ndarray, quantiles: np.ndarray) -> np.ndarray:
    """Assign the quantiles by rank to the samples whose entry in ``indices`` is not -1."""
    scores = np.empty((len(ordered), len(quantiles)), np.float32)
    for gene in range(len(ordered)):
        rank = 0
        for sample in ordered[gene]:
            if indices[sample] >= 0:
                scores[gene, indices[sample]] = quantiles[rank]
                rank += 1
    return scores


@dataclass(frozen=True)
class CohortSubset:
    """Some samples and genes of a cohort, both given as indices."""

    cohort: RankedCohort
    samples: np.ndarray
    genes: np.ndarray

    @property
    def n_dimensions(self) -> int:
        supported = len(self.samples) / constants.SAMPLES_PER_DIMENSION
        return int(max(min(constants.MAX_DIMENSIONS, supported, len(self.genes)), 1))

    @property
    def min_product_size(self) -> float:
        """The minimum size of a child cluster of any split but a mean split."""
        return max(self.cohort.min_size, constants.MIN_PRODUCT_CLUSTER_FRACTION * len(self.samples))

    @cached_property
    def strata(self) -> list[np.ndarray | slice]:
        """The columns of each stratum. A single one is a slice, which selects them without a copy."""
        codes = self.cohort.strata[self.samples]
        present = np.unique(codes)
        return [slice(None)] if len(present) == 1 else [np.flatnonzero(codes == code) for code in present]

    def standardise_by_stratum(self, rows: np.ndarray) -> np.ndarray:
        """The cohort's ``rows`` on these samples, standardised within each stratum."""
        rows = rows.take(self.samples, axis=1)
        for columns in self.strata:
            rows[:, columns] = standardise_residuals(rows[:, columns])
        return rows

    @cached_property
    def scores(self) -> np.ndarray:
        """Each gene's normal scores within each stratum, which removes a batch's mean, scale and floor."""
        ordered = self.cohort.ordered[self.genes]
        scores = np.empty((len(ordered), len(self.samples)), np.float32)
        for columns in self.strata:
            samples = self.samples[columns]
            indices = np.full(len(self.cohort.samples), -1)
            indices[samples] = np.arange(len(samples))
            quantiles = compute_normal_quantiles(np.arange(len(samples)), len(samples)).astype(np.float32)
            scores[:, columns] = _assign_quantiles(ordered, indices, quantiles)
        return scores

    @cached_property
    def regulators(self) -> np.ndarray:
        """Standardised, with a last row of zeros for the genes that have no locus."""
        return _map_blocks(self.standardise_by_stratum, self.cohort.regulators)

    @cached_property
    def network_regulators(self) -> np.ndarray:
        """The rows of :attr:`regulators` that are the network's, and the row of zeros."""
        return self.regulators[[*range(self.cohort.n_network_regulators), -1]]

    @property
    def network_mask(self) -> np.ndarray:
        """Which of the subset's genes are the network's."""
        return self.cohort.network_mask[self.genes]

    @property
    def cis_regulators(self) -> np.ndarray:
        """A row of :attr:`regulators` for each gene and each of its loci."""
        rows = self.cohort.loci[:, self.genes]
        return self.regulators[rows[rows >= 0]]

    def _list_cis_predictors(self, genes: np.ndarray) -> list[np.ndarray]:
        """Matrices with a row for each of ``genes``: a cis regulator, its score and its squared score."""
        predictors = []
        for rows, locus_scores in zip(self.cohort.loci[:, genes], self.cohort.locus_scores, strict=True):
            ranked = self.standardise_by_stratum(locus_scores[genes])
            predictors += [self.regulators[rows], ranked, standardise_residuals(ranked**2)]
        return predictors

    @cached_property
    def residuals(self) -> np.ndarray:
        """The scores without a smooth function of each gene's cis regulators.

        A locus can be confounded with a subtype, as 1p/19q loss is in glioma, and a marginal slope would
        remove the subtype too. So the slopes are adjusted for the leading principal components.
        """
        if not len(self.cohort.loci):
            return _map_blocks(standardise_residuals, self.scores)
        blocks = [
            (block, self._list_cis_predictors(self.genes[block]))
            for block in _list_blocks(*self.scores.shape)
        ]
        residuals = np.empty_like(self.scores)
        for block, predictors in blocks:
            residuals[block] = remove_cis_effects(self.scores[block], predictors)
        start = np.random.default_rng(0).standard_normal((self.n_dimensions // 2 + 1, len(self.samples)))
        factors = iterate_subspace(residuals, start, constants.FACTOR_ITERATIONS)
        factors *= np.float32(np.sqrt(len(self.samples)))
        for block, predictors in blocks:
            residuals[block] = remove_cis_effects(self.scores[block], predictors, factors)
        return residuals

    def select_genes(self, mask: np.ndarray) -> CohortSubset:
        """The subset of the genes in ``mask``. It keeps their residuals, and has its own components."""
        subset = replace(self, genes=self.genes[mask])
        vars(subset).update(
            residuals=self.residuals[mask], regulators=self.regulators
        )  # the cached properties
        return subset

    @cached_property
    def spectrum(self) -> tuple[np.ndarray, np.ndarray]:
        return compute_principal_components(self.residuals, self.n_dimensions)

    @property
    def components(self) -> np.ndarray:
        """The residuals' leading principal components, whitened."""
        return self.spectrum[0]

    @cached_property
    def terms(self) -> Terms:
        return select_terms(self)

    @cached_property
    def directions(self) -> np.ndarray:
        """Each sample (column) as a unit vector in the weighted components, for cosine distances."""
        components, variances = self.spectrum
        points = components * variances[:, None] ** constants.DISTANCE_WEIGHT_EXPONENT
        return points / (np.linalg.norm(points, axis=0) + np.float32(1e-12))

    @cached_property
    def distances(self) -> np.ndarray:
        """The n × n Euclidean distances between the samples' :attr:`directions`."""
        return np.sqrt(np.maximum(2 - 2 * (self.directions.T @ self.directions), 0))

    @cached_property
    def nearest_neighbours(self) -> np.ndarray:
        """For each sample (row), the indices of the nearest other samples, by rising distance."""
        distances = self.distances.copy()
        rows = np.arange(len(distances))
        neighbours = [rows]
        for _ in range(constants.N_NEIGHBOURS):
            distances[rows, neighbours[-1]] = np.inf
            neighbours.append(distances.argmin(axis=1))
        return np.column_stack(neighbours[1:])

    @cached_property
    def components_with_regulators(self) -> np.ndarray:
        """Whitened components of the scores and the cis regulators, which place samples but test nothing."""
        rows = np.vstack(
            [standardise_residuals(self.scores), constants.REGULATOR_WEIGHT * self.cis_regulators]
        )
        return compute_principal_components(
            rows, min(self.n_dimensions, constants.MAX_REFINEMENT_DIMENSIONS)
        )[0]
