"""A test's outcome as a line in a figure."""

from ..._stats.association import PERMUTATION_FLOOR
from ..._text.pvalues import format_pvalue


def describe_test(test: str, pvalue: float, qvalue: float | None = None) -> str:
    """A test's short name with its q-value, or with its p-value if it stands alone."""
    value = format_pvalue(pvalue) if qvalue is None else format_pvalue(qvalue, "q")
    if test.startswith("permutation") and pvalue <= PERMUTATION_FLOOR:
        value = value.replace("=", "≤")
    return f"{test.replace('chi-squared', 'χ²').replace('permutation', 'Permutation')}, {value}"
