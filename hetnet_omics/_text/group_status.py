"""Why a group is not distinct, in words."""

from collections.abc import Iterable, Mapping

import pandas as pd

from .titles import upper_first

NON_DISTINCT_MARK = "†"


def format_non_distinct_reason(confounder: str, *, plural: bool = False) -> str:
    """The reason for a split or a group, given its ``confounder``, which may be empty."""
    if confounder:
        return f"confounded with {confounder}"
    return "cuts along a gradient" if plural else "a cut along a gradient"


def format_non_distinct_messages(confounders: Mapping[str, str]) -> dict[str, str]:
    """A sentence for each confounder in a result of :func:`select_non_distinct_groups`."""
    messages = {}
    for confounder in sorted(set(confounders.values())):
        labels = [label for label, own in confounders.items() if own == confounder]
        plural = len(labels) > 1
        subject = f"Groups {', '.join(labels)} are" if plural else f"Group {labels[0]} is"
        reason = format_non_distinct_reason(confounder and repr(confounder), plural=plural)
        messages[confounder] = f"{subject} {reason}, not distinct."
    return messages


def select_non_distinct_groups(groups: pd.DataFrame) -> dict[str, str]:
    """The rows of ``get.groups`` that are not distinct, each with its confounder or an empty string."""
    return groups["confounder"][~groups["distinct"].fillna(True)].to_dict()


def format_non_distinct_note(groups: pd.DataFrame) -> str:
    """The footnote for the marked rows of ``get.groups``, or nothing if all are distinct."""
    return format_confounder_note(select_non_distinct_groups(groups).values())


def format_confounder_note(confounders: Iterable[str]) -> str:
    """The same, given the confounder or an empty string for each group that is not distinct."""
    reasons = ", or ".join(map(format_non_distinct_reason, dict.fromkeys(confounders)))
    return reasons and f"{NON_DISTINCT_MARK} {upper_first(reasons)}, not a distinct group."
