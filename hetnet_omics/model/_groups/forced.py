"""A given number of groups: forced splits if fewer are distinct, and merges if more are."""

from dataclasses import replace
from functools import cache

import numpy as np
from scipy.cluster.hierarchy import ClusterNode, linkage, to_tree

from .candidate import CandidateSplit
from .consensus import build_feature_spaces, choose_merge, find_consensus_partition
from .means import MeanSplitter, fit_split_on_axis
from .split_test import SplitTestResult, find_weak_term_split, run_split_test
from .subset import CohortSubset
from .tree import SplitTree


def set_group_count(tree: SplitTree, n_groups: int) -> None:
    """Merge or split the distinct groups of ``tree`` in place, until there are ``n_groups``."""
    _apply_weak_term_splits(tree, n_groups)
    if len(tree.log_odds) == n_groups:
        return
    spaces = build_feature_spaces(tree.get_subset(*tree.log_odds))
    while len(tree.log_odds) > n_groups:
        groups = list(tree.log_odds)
        pair = [groups[index] for index in choose_merge(spaces, tree.label_indices)]
        tree.merge_group(*sorted(pair, key=tree.get_size))
    if len(tree.log_odds) == n_groups:
        return
    partitions = find_consensus_partition(spaces, tree.label_indices, n_groups, tree.cohort.min_size)
    if partitions is None:
        raise ValueError(
            f"These data do not hold {n_groups} groups: the {len(tree.log_odds)} distinct ones are "
            f"too small to divide into parts of at least {tree.cohort.min_size:.0f} samples. "
            "Lower n_groups or min_group_size."
        )
    apply_partitions(tree, partitions)


def _apply_weak_term_splits(tree: SplitTree, n_groups: int) -> None:
    """Apply the splits in regression terms that are bimodal but not significant, the best first.

    The consensus sees only means, and would cut groups that differ in slopes or edges along a gradient.
    """
    find_split = cache(lambda group: find_weak_term_split(tree.get_subset(group)))
    while len(tree.log_odds) < n_groups:
        tests = {group: test for group in tree.log_odds if (test := find_split(group))}
        if not tests:
            return
        group = max(tests, key=lambda group: tests[group].candidate.evidence)
        tree.split_group(group, replace(tests[group], distinct=False, is_forced=True))


def apply_partitions(tree: SplitTree, partitions: list[np.ndarray]) -> None:
    """Divide each group into its parts, by forced splits that follow Ward's tree of the parts' centroids."""
    subsets = {group: tree.get_subset(group) for group in tree.log_odds}
    for (group, subset), memberships in zip(subsets.items(), partitions, strict=True):
        if len(memberships) == 1:
            continue
        centroids = memberships @ subset.directions.T / memberships.sum(axis=1, keepdims=True)
        parts = _split_node(
            tree, group, to_tree(linkage(centroids, "ward")), subset, memberships.argmax(axis=0)
        )
        tree.update_log_odds([parts[index] for index in range(len(parts))], subset.samples, memberships)


def _split_node(
    tree: SplitTree, group: int, node: ClusterNode, subset: CohortSubset, labels: np.ndarray
) -> dict[int, int]:
    """Split ``group`` down to the leaves of ``node``, and return the group id of each leaf."""
    if node.is_leaf():
        return {node.id: group}
    is_inside = np.isin(labels, node.pre_order())
    is_right = np.isin(labels[is_inside], node.right.pre_order())
    inside = subset if is_inside.all() else replace(subset, samples=subset.samples[is_inside])
    left, right = tree.split_group(group, describe_forced_split(inside, is_right))
    return _split_node(tree, left, node.left, subset, labels) | _split_node(
        tree, right, node.right, subset, labels
    )


def describe_forced_split(subset: CohortSubset, is_second: np.ndarray) -> SplitTestResult:
    """A given split, with the evidence for bimodality along its own discriminant."""
    membership = is_second.astype(float)
    along = fit_split_on_axis(
        subset.components @ (membership - membership.mean()) @ subset.components, membership
    )
    # The discriminant is fitted to these very labels, which gains up to ½ for each dimension by chance.
    evidence = along.evidence - len(subset.components) / 2
    test = run_split_test(subset, MeanSplitter(subset), CandidateSplit(membership, evidence), map)
    return replace(test, distinct=False, separation=along.separation, is_forced=True)
