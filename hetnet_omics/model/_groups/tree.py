"""The tree of splits, with the groups at its leaves."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from itertools import count

import numpy as np
from scipy.special import softmax

from .split_test import SplitTestResult
from .subset import CohortSubset, RankedCohort


@dataclass
class AppliedSplit:
    """A split that divides the groups."""

    test: SplitTestResult
    sides: tuple[set[int], set[int]]  # group ids


@dataclass
class SplitTree:
    """Groups by id, each with every sample's log odds of it, and the splits that made them."""

    cohort: RankedCohort
    log_odds: dict[int, np.ndarray]
    splits: list[AppliedSplit] = field(default_factory=list)
    rejected: dict[int, list[SplitTestResult]] = field(default_factory=dict)  # of groups that are not split
    group_ids: Iterator[int] = field(default_factory=lambda: count(1))

    @property
    def memberships(self) -> np.ndarray:
        return softmax(np.array(list(self.log_odds.values())), axis=0)

    @property
    def labels(self) -> np.ndarray:
        return np.array(list(self.log_odds))[self.label_indices]

    def get_subset(self, *groups: int) -> CohortSubset:
        samples = np.flatnonzero(np.isin(self.labels, groups))
        return CohortSubset(self.cohort, samples, np.arange(len(self.cohort.genes)))

    @property
    def label_indices(self) -> np.ndarray:
        """Each sample's row of the memberships."""
        return np.argmax(list(self.log_odds.values()), axis=0)

    def update_log_odds(self, groups: Sequence[int], samples: np.ndarray, memberships: np.ndarray) -> None:
        """Set the samples' log odds among some groups from ``memberships``, which has a row for each."""
        top = np.max([self.log_odds[group][samples] for group in groups], axis=0)
        log_memberships = np.log(np.maximum(memberships, 1e-12))
        for group, log_odds in zip(groups, log_memberships - log_memberships.max(axis=0), strict=True):
            self.log_odds[group][samples] = top + log_odds

    def split_group(self, group: int, test: SplitTestResult) -> tuple[int, int]:
        samples = self.get_subset(group).samples
        pair = (next(self.group_ids), next(self.group_ids))
        log_odds = self.log_odds.pop(group)
        # Other groups' samples have half of their odds on each side, and so keep their group.
        halved = log_odds - np.log(2) * ~np.isin(np.arange(len(log_odds)), samples)
        self.log_odds |= {part: halved.copy() for part in pair}
        self.update_log_odds(pair, samples, test.restrict_to(samples).memberships)
        for side in (side for split in self.splits for side in split.sides if group in side):
            side ^= {group, *pair}
        self.splits.append(AppliedSplit(test, ({pair[0]}, {pair[1]})))
        self.rejected.pop(group, None)
        return pair

    def merge_group(self, group: int, into: int | None = None) -> None:
        """Assign a group's samples to the group ``into``, or each to its next most probable group."""
        log_odds = self.log_odds.pop(group)
        self.rejected.pop(group, None)
        if into is not None:
            self.log_odds[into] = np.maximum(self.log_odds[into], log_odds)
            self.rejected.pop(into, None)
        for side in (side for split in self.splits for side in split.sides):
            side.discard(group)
        self.splits = [split for split in self.splits if all(split.sides)]

    def get_separating_test(self, first: int, second: int) -> SplitTestResult:
        """The test of the split that separates two groups."""
        return next(
            split.test for split in self.splits if all({first, second} & side for side in split.sides)
        )

    def share_crossing_split(self, first: int, second: int) -> bool:
        """Whether both groups come from a split that crosses another one.

        Both splits were then tested on more samples than these two groups have.
        """
        for split in self.splits:
            sides = [side for other in self.splits if other.test is split.test for side in other.sides]
            if len(sides) > 2 and {first, second} <= set().union(*sides):
                return True
        return False

    def is_searched(self, group: int) -> bool:
        """Whether the group's splits were rejected, and it has since gained too few samples for a cluster."""
        if group not in self.rejected:
            return False
        samples = np.flatnonzero(self.labels == group)
        return all(
            np.isin(samples, test.samples, invert=True).sum() < self.cohort.min_size
            for test in self.rejected[group]
        )

    def is_tested_cluster(self, group: int) -> bool:
        """Whether the group is one cluster of a tested split, and not what several splits have left over."""
        is_member = self.labels == group
        for split in self.splits:
            inside = is_member[split.test.samples]
            for cluster in split.test.candidate.memberships > 0.5:
                if (inside & cluster).sum() > (is_member.sum() + (cluster & ~inside).sum()) / 2:
                    return True
        return False

    def get_size(self, group: int) -> int:
        return int((self.labels == group).sum())
