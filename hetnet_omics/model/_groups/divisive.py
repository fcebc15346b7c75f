"""Divisive clustering: split each group while a split is distinct, and refine the boundaries."""

from itertools import combinations

import numpy as np
from scipy.special import expit, softmax

from .._numerics.parallel import ParallelMap
from . import constants
from .candidate import CandidateSplit, count_smaller_cluster
from .means import fit_split_on_axis, refine_clusters
from .split_test import SplitTestResult, find_candidates, refine_boundary, run_candidate_tests
from .subset import CohortSubset, RankedCohort
from .tree import SplitTree


def build_split_tree(cohort: RankedCohort, max_groups: int, parallel_map: ParallelMap) -> SplitTree:
    """The distinct groups, at most ``max_groups`` in number."""
    tree = SplitTree(cohort, {0: np.zeros(len(cohort.samples))})
    whole = tree.get_subset(0)
    for _ in range(2 * max_groups):
        n_groups = len(tree.log_odds)
        subsets = {
            group: tree.get_subset(group) if group else whole
            for group in tree.log_odds
            if not tree.is_searched(group) and tree.get_size(group) >= 2 * cohort.min_mean_size
        }
        results = _test_subsets(list(subsets.values()), parallel_map)
        tests = dict(zip(subsets, results, strict=True))
        distinct = {group: [test for test in found if test.distinct] for group, found in tests.items()}
        tree.rejected |= {group: found for group, found in tests.items() if not distinct[group]}
        splittable = sorted(
            filter(distinct.get, tests), key=lambda group: -distinct[group][0].candidate.evidence
        )
        families = [
            _apply_splits(tree, group, subsets[group], distinct[group], max_groups) for group in splittable
        ]
        new = {group for parts in families if len(parts) > 1 for group in parts}
        if not new:
            tree.rejected |= tests
            break
        _merge_undersized_groups(tree)
        siblings = [split.sides[0] | split.sides[1] for split in tree.splits]
        pairs = [pair for pair in combinations(tree.log_odds, 2) if new & {*pair} and {*pair} not in siblings]
        _refine_boundaries(tree, pairs)
        if len(tree.log_odds) == n_groups:  # merges undid the splits, which another round would find again
            break
    if len(tree.log_odds) > 2:
        groups = list(tree.log_odds)
        _refine_mean_splits(tree, groups, whole, [split.test for split in tree.splits])
    return tree


def _apply_splits(
    tree: SplitTree, group: int, subset: CohortSubset, tests: list[SplitTestResult], max_groups: int
) -> list[int]:
    """Apply the distinct splits of a group to its parts, and return the parts.

    Within one part alone, a split could be too weak to detect.
    """
    parts = [group]
    applied: list[SplitTestResult] = []
    for test in tests:
        for part in parts.copy():
            if len(tree.log_odds) < max_groups and (
                not applied or _is_applicable(test, tree.get_subset(part))
            ):
                parts.remove(part)
                parts += tree.split_group(part, test)
                applied.append(test)
    _refine_mean_splits(tree, parts, subset, applied)
    return parts


def _refine_mean_splits(
    tree: SplitTree, groups: list[int], subset: CohortSubset, tests: list[SplitTestResult]
) -> None:
    """Refit all boundaries between ``groups`` together, if only mean splits made them."""
    if not tests or any(test.candidate.scores is None for test in tests):
        return
    refined = refine_clusters(
        subset, softmax([tree.log_odds[group][subset.samples] for group in groups], axis=0)
    )
    if np.bincount(refined.argmax(axis=0), minlength=len(groups)).min() >= tree.cohort.min_mean_size:
        tree.update_log_odds(groups, subset.samples, refined)


def _is_applicable(test: SplitTestResult, part: CohortSubset) -> bool:
    """Whether a split crosses an earlier one through ``part``, or isolates a cluster that lies within it."""
    candidate = test.restrict_to(part.samples)
    size = count_smaller_cluster(candidate.membership)
    if test.is_crossing and size >= part.cohort.min_size:
        return True
    is_inside = np.isin(test.samples[test.candidate.smaller_cluster], part.samples)
    return bool(
        candidate.scores is not None
        and size >= part.cohort.min_mean_size
        and is_inside.mean() >= constants.MIN_NESTED_FRACTION
        and fit_split_on_axis(candidate.scores, candidate.membership).evidence > constants.MIN_NESTED_EVIDENCE
    )


def _merge_undersized_groups(tree: SplitTree) -> None:
    while tree.get_size(smallest := min(tree.log_odds, key=tree.get_size)) < tree.cohort.min_mean_size:
        tree.merge_group(smallest)


def _test_subsets(subsets: list[CohortSubset], parallel_map: ParallelMap) -> list[list[SplitTestResult]]:
    """Each subset's tested splits. The threads share the subsets, or the only one's null replicates."""
    outer_map, inner_map = (map, parallel_map) if len(subsets) == 1 else (parallel_map, map)
    tasks = zip(subsets, find_candidates(subsets, parallel_map), strict=True)
    return list(outer_map(lambda task: run_candidate_tests(task[0], task[1], inner_map), tasks))


def _refine_boundaries(tree: SplitTree, pairs: list[tuple[int, int]]) -> None:
    """Refit each boundary on its own two groups, and merge those without a significant one.

    An early split is fitted to many subtypes at once, and may misassign samples or divide a subtype.
    """
    for pair in pairs:
        if not set(pair) <= tree.log_odds.keys():
            continue
        subset = tree.get_subset(*pair)
        boundary = CandidateSplit(
            expit((tree.log_odds[pair[1]] - tree.log_odds[pair[0]])[subset.samples]), np.nan
        )
        n_expected_errors = boundary.memberships.min(axis=0).sum()
        if round(n_expected_errors) == 0:
            continue
        smaller, larger = sorted(pair, key=tree.get_size)
        is_confident = tree.share_crossing_split(*pair) or (
            boundary.separation >= constants.CONFIDENT_SEPARATION and tree.is_tested_cluster(smaller)
        )
        refined = refine_boundary(subset, boundary, tree.get_separating_test(*pair).splitter_type)
        if refined and refined.separation >= constants.MIN_RETAINED_SEPARATION * boundary.separation:
            tree.update_log_odds(pair, subset.samples, refined.memberships)
        elif not (refined or is_confident):
            tree.merge_group(smaller, into=larger)
            _refine_boundaries(tree, [(larger, other) for other in tree.log_odds if other != larger])
        _merge_undersized_groups(tree)
