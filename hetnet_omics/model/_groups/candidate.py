"""A candidate split, and the starts of the searches for one."""

from dataclasses import dataclass

import numpy as np

from .._numerics.decomposition import compute_ritz_vectors, iterate_subspace
from . import constants


@dataclass(frozen=True)
class CandidateSplit:
    """Two clusters, with leave-one-out memberships."""

    membership: np.ndarray  # each sample's probability of the second cluster
    evidence: float  # the penalised log-likelihood ratio of two components to the best unimodal density
    scores: np.ndarray | None = None  # of a mean split: each sample's position on the discriminant

    @property
    def memberships(self) -> np.ndarray:
        """2 × n probabilities of both clusters."""
        return np.array([1 - self.membership, self.membership])

    @property
    def smaller_cluster(self) -> np.ndarray:
        """The mask of the samples in the smaller cluster."""
        second = self.membership > 0.5
        return ~second if second.mean() > 0.5 else second

    def select_samples(self, mask: np.ndarray) -> CandidateSplit:
        scores = None if self.scores is None else self.scores[mask]
        return CandidateSplit(self.membership[mask], self.evidence, scores)

    @property
    def separation(self) -> float:
        """The distance in standard deviations between two normal components with these clusters' overlap.

        The overlap is the Bhattacharyya coefficient, which is exp(−d² / 8) for equal variances at distance d.
        """
        fraction = self.membership.mean()
        if not 0 < fraction < 1:
            return 0.0
        overlap = np.sqrt(self.membership * (1 - self.membership) / (fraction * (1 - fraction))).mean()
        return float(np.sqrt(-8 * np.log(np.clip(overlap, 1e-300, 1))))


def get_max_evidence(candidates: list[CandidateSplit]) -> float:
    """The largest evidence, or 0 if none is positive."""
    return max([0.0, *(candidate.evidence for candidate in candidates)])


def count_smaller_cluster(memberships: np.ndarray) -> np.ndarray:
    """The size of the smaller cluster, for one membership vector or for each row of several."""
    second = (memberships > 0.5).sum(axis=-1)
    return np.minimum(second, memberships.shape[-1] - second)


def threshold_axes(axes: np.ndarray) -> np.ndarray:
    """Hard starts: each axis thresholded at each start fraction, at the end with the longer tail."""
    axes = axes * np.where(np.vecdot(axes, axes * axes) < 0, -1, 1)[:, None]
    ordered = np.sort(axes, axis=1)
    return np.vstack(
        [axes > ordered[:, [-1 - int(fraction * axes.shape[1])]] for fraction in constants.START_FRACTIONS]
    )


def compute_start_axes(features: np.ndarray, count: int) -> np.ndarray:
    """The samples (columns) on the principal axes of ``features``, which are overwritten.

    Each sample is first scaled to length 1.
    """
    features /= np.sqrt(np.einsum("ai,ai->i", features, features)) + np.float32(1e-12)
    features -= features.mean(axis=1, keepdims=True)
    start = np.random.default_rng(0).standard_normal((min(2 * count, len(features)), features.shape[1]))
    basis = iterate_subspace(features, start, constants.START_AXIS_ITERATIONS)
    return compute_ritz_vectors(features, basis, count)


def soften_start(assignments: np.ndarray) -> np.ndarray:
    """Initial memberships from hard assignments."""
    return np.where(assignments, 1 - constants.START_UNCERTAINTY, constants.START_UNCERTAINTY)
