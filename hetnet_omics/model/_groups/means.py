"""Mean splits: clusters that a linear discriminant separates from all other samples."""

from dataclasses import dataclass
from math import exp, expm1, log

import numpy as np
from scipy.cluster.hierarchy import linkage
from scipy.spatial.distance import squareform
from scipy.special import softmax

from .._numerics.scaling import standardise_residuals
from . import constants
from .candidate import CandidateSplit, count_smaller_cluster, threshold_axes
from .pursuit import compute_leverages, run_fastica, run_projection_pursuit
from .subset import CohortSubset

_RIDGE = 1e-6  # keeps the scatter of a perfectly separated cluster invertible


@dataclass(frozen=True)
class MeanSplitter:
    """The search for clusters whose mean expression differs from that of the other samples."""

    subset: CohortSubset

    @classmethod
    def from_subset(cls, subset: CohortSubset) -> MeanSplitter:
        _ = subset.spectrum  # cached before any thread reads it
        return cls(subset)

    def get_kind(self, membership: np.ndarray) -> str:
        return "means"

    def search(self, min_size: float) -> list[CandidateSplit]:
        """The cohesive local optima over several numbers of components, by descending explained variance.

        In that order a disease precedes both its own subtypes and its union with unrelated diseases.
        """
        components = self.subset.components
        ward_nodes = _list_ward_nodes(self.subset.distances)
        survivors = ward_nodes[:0]
        optima = []
        for rank in self._list_ranks():
            axes = np.vstack([run_fastica(components[:rank], constants.ICA_ITERATIONS), components[:2]])
            survivors = np.vstack([survivors, ward_nodes, threshold_axes(axes)])
            for n_iter in (constants.SCREENING_ITERATIONS, constants.REFINEMENT_ITERATIONS):
                memberships, evidence, scores = run_projection_pursuit(components[:rank], survivors, n_iter)
                kept = _select_optima(memberships, evidence, min_size)
                survivors = memberships[kept]
            optima.append((survivors, evidence[kept], scores[kept]))
        memberships, evidence, scores = map(np.concatenate, zip(*optima, strict=True))
        candidates = [
            CandidateSplit(memberships[index].astype(float), float(evidence[index]), scores[index])
            for index in _select_optima(memberships, evidence, min_size)
        ]
        cohesive = [candidate for candidate in candidates if self.is_cohesive(candidate.smaller_cluster)]
        return sorted(cohesive, key=self._measure_explained_variance, reverse=True)

    def refine(self, membership: np.ndarray, n_iter: int) -> CandidateSplit:
        refits = [
            fit_mean_split(self.subset.components[:rank], membership, n_iter) for rank in self._list_ranks()
        ]
        return max(refits, key=lambda refit: refit.evidence)

    def _list_ranks(self) -> np.ndarray:
        max_rank = len(self.subset.components)
        min_rank = max(max_rank * constants.MIN_RANK_FRACTION, min(max_rank, 2))
        return np.unique(np.geomspace(min_rank, max_rank, constants.N_RANKS).round().astype(int))

    def is_cohesive(self, cluster: np.ndarray) -> bool:
        """Whether the samples in the mask ``cluster`` have most of their nearest neighbours in it."""
        count = max(min(constants.N_NEIGHBOURS, cluster.sum() - 1), 1)
        return bool(cluster[self.subset.nearest_neighbours[cluster, :count]].mean() > constants.MIN_COHESION)

    def _measure_explained_variance(self, candidate: CandidateSplit) -> float:
        cluster = candidate.smaller_cluster
        components, variances = self.subset.spectrum
        weights = variances ** (2 * constants.DISTANCE_WEIGHT_EXPONENT)
        return float(weights @ (components @ cluster) ** 2 / cluster.var())

    def compute_gene_contributions(self, subset: CohortSubset, membership: np.ndarray) -> np.ndarray:
        """Each gene's squared covariance with the membership."""
        return (subset.residuals @ (membership - membership.mean()).astype(np.float32)) ** 2


def fit_mean_split(components: np.ndarray, membership: np.ndarray, n_iter: int) -> CandidateSplit:
    """The split that projection pursuit reaches from ``membership``."""
    memberships, evidence, scores = run_projection_pursuit(components, membership[None], n_iter)
    return CandidateSplit(memberships[0].astype(float), float(evidence[0]), scores[0])


def fit_split_on_axis(scores: np.ndarray, membership: np.ndarray) -> CandidateSplit:
    """The two components along a given axis, with their evidence."""
    return fit_mean_split(standardise_residuals(scores[None]), membership, 1)


def compute_mean_split_pvalue(evidence: float) -> tuple[float, float]:
    """The median evidence that the search finds in one population, and the chance of at least this much."""
    location = constants.NULL_EVIDENCE_LOCATION
    scale = constants.NULL_EVIDENCE_SCALE
    return location - scale * log(log(2)), -expm1(-exp((location - max(evidence, 0)) / scale))


def refine_clusters(subset: CohortSubset, memberships: np.ndarray) -> np.ndarray:
    """K × n memberships after a few steps of a leave-one-out discriminant of all K clusters together.

    The splits are established, so copy number and its effects help to place a sample. Each
    cluster is Student-t, with its scatter shrunk halfway to the pooled one.
    """
    components = subset.components_with_regulators
    leverages = compute_leverages(components)
    n_clusters, n = memberships.shape
    degrees_of_freedom = constants.DEGREES_OF_FREEDOM
    for _ in range(constants.JOINT_REFINEMENT_ITERATIONS):
        sizes = memberships.sum(axis=1, keepdims=True) + _RIDGE
        fitted = (memberships @ components.T @ components + sizes) / n
        scores = ((fitted - leverages * memberships) / (1 - leverages))[1:]
        deviations = scores - (memberships @ scores.T / sizes)[:, :, None]
        sums = (deviations * memberships[:, None]) @ deviations.mT
        scatters = (sums / sizes[:, :, None] + sums.sum(axis=0) / n) / 2 + _RIDGE * np.eye(n_clusters - 1)
        distances = np.sum(np.linalg.solve(scatters, deviations) * deviations, axis=1)
        log_kernels = (
            -(degrees_of_freedom + n_clusters - 1) / 2 * np.log1p(distances / (degrees_of_freedom - 2))
        )
        memberships = softmax(
            np.log(sizes) - np.linalg.slogdet(scatters)[1][:, None] / 2 + log_kernels, axis=0
        )
    return memberships


def _list_ward_nodes(distances: np.ndarray) -> np.ndarray:
    """The masks of the largest nodes of Ward's tree that hold at most half of the samples."""
    n = len(distances)
    nodes = np.eye(2 * n - 1, n, dtype=bool)
    merges = linkage(squareform(distances, checks=False), "ward")
    for index, (left, right) in enumerate(merges[:, :2].astype(int).tolist()):
        nodes[n + index] = nodes[left] | nodes[right]
    sizes = np.append(np.ones(n), merges[:, 3])
    return nodes[np.argsort(-sizes * (sizes <= n / 2), kind="stable")[: min(constants.N_WARD_STARTS, n // 4)]]


def _select_optima(memberships: np.ndarray, evidence: np.ndarray, min_size: float) -> np.ndarray:
    """The indices of the best different splits that have ``min_size`` samples in both clusters."""
    order = np.argsort(-evidence, kind="stable")
    order = order[count_smaller_cluster(memberships[order]) >= min_size]
    standardised = standardise_residuals(memberships[order])
    correlations = np.abs(standardised @ standardised.T) / memberships.shape[1]
    is_duplicate = np.triu(correlations > constants.SAME_OPTIMUM_CORRELATION, 1).any(axis=0)
    return order[~is_duplicate][: constants.N_INIT]
