"""The best partition into k groups: the consensus of many Gaussian mixtures with a tied covariance.

Each mixture component lies within one distinct group, so the partition refines the distinct groups.
"""

from dataclasses import dataclass
from itertools import combinations
from math import sqrt

import numpy as np
from scipy.special import entr

from .._numerics.decomposition import compute_principal_components
from .._numerics.kmeans import run_bisecting_kmeans
from .._numerics.scaling import standardise_residuals
from . import constants
from .spectrum import compute_noise_edge, count_leading_excesses, estimate_noise_variances
from .subset import CohortSubset

_RIDGE = np.float32(1e-3)  # keeps the tied covariance invertible when groups are far apart
_MIN_WEIGHT = np.float32(1e-6)  # keeps an emptied component's mean finite
_EXCLUDED = np.float32(-1e9)  # the log prior of a component in another distinct group


@dataclass(frozen=True)
class FeatureSpace:
    """Whitened principal components as rows, and their variances."""

    components: np.ndarray
    variances: np.ndarray


def build_feature_spaces(subset: CohortSubset) -> list[FeatureSpace]:
    """The leading components of the normal scores, at several ranks, without and with the regulators.

    Gains and losses are separate features. Unstable genomes have more of both, and no other mean.
    """
    matrices = [standardise_residuals(subset.scores)]
    if len(regulators := subset.cis_regulators):
        changes = standardise_residuals(np.maximum(np.vstack([regulators, -regulators]), 0))
        matrices.append(np.vstack([matrices[0], constants.REGULATOR_WEIGHT / sqrt(2) * changes]))
    spaces = []
    for matrix in matrices:
        max_rank = min(max(constants.CONSENSUS_RANKS), subset.n_dimensions)
        components, variances = compute_principal_components(matrix, max_rank)
        p, n = matrix.shape
        noises = estimate_noise_variances(variances, float(np.vdot(matrix, matrix)) / n, p)
        n_signals = count_leading_excesses(
            variances, constants.MIN_SIGNAL_RATIO * compute_noise_edge(p, n) * noises
        )
        count = 1 + constants.CONSENSUS_COMPONENTS_PER_SIGNAL * max(n_signals - 1, 0)
        ranks = np.minimum(constants.CONSENSUS_RANKS, count)
        spaces += [FeatureSpace(components[:rank], variances[:rank]) for rank in ranks]
    return spaces


def find_consensus_partition(
    spaces: list[FeatureSpace], labels: np.ndarray, n_groups: int, min_size: float
) -> list[np.ndarray] | None:
    """For each distinct group in ``labels``, the memberships (parts × members) of its parts.

    There are ``n_groups`` parts in all. Returns ``None`` if the groups are too small for that many.
    """
    sizes = np.bincount(labels)
    max_counts = np.maximum(sizes // np.ceil(min_size), 1)
    if max_counts.sum() < n_groups:
        return None
    rng = np.random.default_rng(0)
    votes = np.vstack([_fit_mixtures(space, labels, n_groups, rng) for space in spaces]).T
    members = [votes[labels == group].astype(float) for group in range(len(sizes))]
    partitions = [np.ones((1, size)) for size in sizes]
    for _ in range(n_groups - len(sizes)):
        finer = {
            group: run_bisecting_kmeans(members[group], len(partition) + 1, min_size)
            for group, partition in enumerate(partitions)
            if len(partition) < max_counts[group]
        }
        gains = {
            group: _sum_between_squares(members[group], partition)
            - _sum_between_squares(members[group], partitions[group])
            for group, partition in finer.items()
        }
        best = max(gains, key=gains.__getitem__)
        partitions[best] = finer[best]
    return [_soften_partition(*pair) for pair in zip(members, partitions, strict=True)]


def choose_merge(spaces: list[FeatureSpace], labels: np.ndarray) -> tuple[int, int]:
    """The two groups whose union leaves the tied mixtures the highest likelihood and balance."""
    memberships = np.eye(labels.max() + 1, dtype=np.float32)[:, labels]
    pairs = list(combinations(range(len(memberships)), 2))
    merged = np.array(
        [[*np.delete(memberships, pair, axis=0), memberships[list(pair)].sum(axis=0)] for pair in pairs]
    )
    log_likelihoods = np.mean(
        [_run_em(space.components, merged, np.float32(0), 1)[1] for space in spaces], axis=0
    )
    entropies = len(labels) * entr(merged.mean(axis=2)).sum(axis=1)
    return pairs[int(np.argmax(log_likelihoods + constants.MERGE_ENTROPY_WEIGHT * entropies))]


def _fit_mixtures(
    space: FeatureSpace, labels: np.ndarray, n_groups: int, rng: np.random.Generator
) -> np.ndarray:
    """The stacked memberships of the best mixtures. Each starts from k-means around random samples.

    The starts' distances range from whitened, which finds groups behind strong gradients, to weighted.
    """
    seeds = rng.integers(len(labels), size=(constants.N_CONSENSUS_STARTS, n_groups))
    for group in range(labels.max() + 1):
        seeds[:, group] = rng.choice(np.flatnonzero(labels == group), len(seeds))
    log_priors = np.where(labels[seeds][:, :, None] == labels, np.float32(0), _EXCLUDED)
    exponents = np.linspace(0, 2 * constants.DISTANCE_WEIGHT_EXPONENT, len(seeds), dtype=np.float32)
    weights = space.variances ** exponents[:, None, None]
    centres = space.components.T[seeds]
    for _ in range(constants.CONSENSUS_KMEANS_ITERATIONS):
        slopes = centres * weights
        closeness = slopes @ space.components - np.vecdot(slopes, centres)[:, :, None] / 2 + log_priors
        memberships = (closeness == closeness.max(axis=1, keepdims=True)) + _MIN_WEIGHT
        centres = memberships @ space.components.T / memberships.sum(axis=2, keepdims=True)
    memberships, log_likelihoods = _run_em(
        space.components, memberships, log_priors, constants.CONSENSUS_EM_ITERATIONS
    )
    # A whitened start chooses among all directions, and so pays for its means as in AIC.
    log_likelihoods -= len(space.components) * n_groups * (1 - exponents / exponents[-1])
    best = np.argsort(-log_likelihoods, kind="stable")[: constants.N_CONSENSUS_VOTES]
    return memberships[best].reshape(-1, len(labels))


def _run_em(
    components: np.ndarray, memberships: np.ndarray, log_priors: np.ndarray | np.float32, n_iter: int
) -> tuple[np.ndarray, np.ndarray]:
    """EM from each of several starts (starts × K × n). Returns the memberships and the log-likelihoods.

    The components are whitened, so the tied covariance is the identity less the covariance of the means.
    """
    rank, n = components.shape
    for _ in range(n_iter):
        sizes = memberships.sum(axis=2, keepdims=True) + _MIN_WEIGHT
        means = memberships @ components.T / sizes
        precisions = np.linalg.inv(
            (1 + _RIDGE) * np.eye(rank, dtype=np.float32) - means.mT @ (means * sizes / n)
        )
        slopes = means @ precisions
        logits = (
            slopes @ components + (np.log(sizes / n) - np.vecdot(slopes, means)[:, :, None] / 2) + log_priors
        )
        peaks = logits.max(axis=1, keepdims=True)
        # The floor avoids subnormal numbers, on which arithmetic is slow.
        memberships = np.exp(np.maximum(logits - peaks, 2 * np.log(_MIN_WEIGHT)))
        totals = memberships.sum(axis=1, keepdims=True)
        memberships /= totals
    normalisers = n / 2 * (np.linalg.slogdet(precisions)[1] - np.trace(precisions, axis1=1, axis2=2))
    return memberships, (np.log(totals) + peaks).sum(axis=(1, 2)) + normalisers


def _sum_between_squares(points: np.ndarray, partition: np.ndarray) -> float:
    return float(np.sum((partition @ points) ** 2 / partition.sum(axis=1, keepdims=True)))


def _soften_partition(votes: np.ndarray, partition: np.ndarray) -> np.ndarray:
    """The mean of the hard partition and of the mixtures' votes, translated to its parts."""
    translated = (partition @ votes / votes.sum(axis=0)) @ votes.T
    return (partition + translated / translated.sum(axis=0)) / 2
