"""Groups that go with a batch, a site, sex or purity, and so may not be tumour biology."""

import pandas as pd

from .._disclosure.counts import MIN_PATIENTS
from .._parsing.columns import as_groups, as_variable, is_categorical
from .._parsing.technical_columns import classify_technical_column
from .._schema.fit import Fit
from .._stats.association import compare_counts, compare_numbers, compute_qvalues, count_pairs

_FDR = 0.05
# In standard deviations between a group and the rest. A large cohort shows less, which cannot make a group.
_MIN_STANDARDIZED_DIFFERENCE = 0.5
_COLUMNS = ["column", "kind", "group", "difference", "pvalue", "contrast"]


def find_confounders(obs: pd.DataFrame, groups: pd.Series, fit: Fit) -> pd.DataFrame:
    """A row for each ``group`` that differs from the rest in such a ``column``. ``obs`` has a row a patient.

    ``contrast`` says how it differs, with no level's name.
    """
    rows = []
    for name in obs:
        kind = classify_technical_column(name)
        if kind is None or name in (groups.name, fit.settings.get("known_groups")):
            continue
        values = as_variable(obs[name]).dropna()
        if kind != "purity" and values.nunique() <= len(values) / 2:
            values = as_groups(values)  # Batches may be numbered.
        for group in fit.groups:
            is_member = groups[values.index] == group
            if min(is_member.sum(), (~is_member).sum()) >= MIN_PATIENTS:
                rows.append((name, kind, group, *_compare_one_vs_rest(values, is_member)))
    table = pd.DataFrame(rows, columns=_COLUMNS)
    table["qvalue"] = compute_qvalues(table["pvalue"])
    table["adjusted"] = table["column"].isin(list(fit.settings.get("covariates", ())))
    found = table[(table["qvalue"] <= _FDR) & (table["difference"] >= _MIN_STANDARDIZED_DIFFERENCE)]
    # The majority differs from the rest whenever a minority does, which says nothing more.
    is_majority = found["group"].map(groups.value_counts(normalize=True)) > 0.5
    return found[~(is_majority & found["column"].duplicated(keep=False))]


def _compare_one_vs_rest(values: pd.Series, is_member: pd.Series) -> tuple[float, float, str]:
    """The standardised difference beyond what chance gives, its p-value, and a few words on it."""
    inside = values[is_member]
    outside = values[~is_member]
    if is_categorical(values):
        test = compare_counts(count_pairs(values, as_groups(is_member)), 0)
        frequencies = inside.value_counts(normalize=True)
        others = outside.value_counts(normalize=True)
        level = (frequencies - others).idxmax()
        explained = test.effect_size**2
        contrast = f"{frequencies[level]:.0%} share one value, others {others[level]:.0%}"
    else:
        test = compare_numbers([inside.to_numpy(), outside.to_numpy()], "kruskal")
        is_higher = values.rank()[is_member].mean() > (len(values) + 1) / 2
        explained = test.effect_size
        contrast = f"{'higher' if is_higher else 'lower'} than in the others"
    excess_explained = max(explained - test.df / len(values), 0)
    return (excess_explained / is_member.var(ddof=0)) ** 0.5, test.pvalue, contrast
