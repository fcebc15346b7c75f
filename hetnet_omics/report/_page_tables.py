"""Tables arranged for reading on the page."""

from itertools import combinations
from typing import Any

import pandas as pd

from .._genes.features import METHYLATION, MUTATION
from .._text.group_status import format_non_distinct_reason
from .._text.titles import format_source_title, upper_first
from ._analysis import Analysis
from ._privacy import mask_medians
from ._restricted_means import compute_shareable_restricted_means
from ._tables import concat_tables, make_survival_table

_ALPHA = 0.05  # of the test of proportional hazards
_MAX_MARKERS = 10  # of each group
_SPLIT_OUTCOMES = {  # by whether a split is used, and distinct
    (True, True): "Distinct",
    (True, False): upper_first(format_non_distinct_reason("")),
    (False, True): "Distinct, but not used",
    (False, False): "Rejected",
}


def make_split_table(
    splits: pd.DataFrame, names: dict[str, str], regulators: pd.DataFrame, column_titles: dict[str, str]
) -> pd.DataFrame:
    """The splits in words, given the groups' ``names`` and the fit's ``regulators``."""

    def format_cluster(labels: str) -> str:
        return names.get(labels) or ", ".join(names.get(label, label) for label in labels.split(", "))

    def describe_split(split: Any) -> tuple[str, str, str, str]:
        a = format_cluster(split.side_a)
        b = format_cluster(split.side_b)
        description = f"{a} against {b}" if split.used else f"Within {a if len(names) > 1 else 'the cohort'}"
        outcome = _SPLIT_OUTCOMES[split.used, split.distinct]
        if split.gradient and not split.used:
            outcome = "Rejected: a gradient"
        if split.confounder:
            outcome = upper_first(
                format_non_distinct_reason(column_titles.get(split.confounder, split.confounder))
            )
        top_features = split.genes
        if split.regulator in regulators.index:
            source, feature = regulators.loc[split.regulator, ["source", "feature"]]
            locus = feature if source in (METHYLATION, MUTATION) else split.region or feature
            top_features += f"; {format_source_title(source)} at {locus}"
        return description, f"{split.n_a:,} and {split.n_b:,}", outcome, top_features

    described = [describe_split(split) for split in splits.itertuples()]
    return splits.join(pd.DataFrame(described, columns=["split", "sizes", "outcome", "top_features"]))


def make_pair_overview(tables: dict[str, pd.DataFrame], names: dict[str, str]) -> pd.DataFrame:
    """For each pair of groups, the q-value of each aspect, and how many genes, edges and slopes differ."""
    pair = ["group_a", "group_b"]
    overview = pd.DataFrame(index=pd.MultiIndex.from_tuples(combinations(names, 2), names=pair))
    for aspect, rows in (
        tables["differences"].astype({"group_a": str, "group_b": str}).groupby("aspect", observed=True)
    ):
        overview[f"{aspect}_qvalue"] = rows.set_index(pair)["qvalue"]
    for name in tables.keys() & {"pair_genes", "pair_edges", "pair_slopes"}:
        overview[name] = tables[name][pair].value_counts().reindex(overview.index, fill_value=0)
    return overview.reset_index()


def make_survival_tables(analysis: Analysis) -> dict[str, pd.DataFrame]:
    """The groups' medians, restricted means, tests and hazard ratios, with the endpoints spelled out."""
    if not analysis.survival:
        return {}
    tables = {
        part: _add_endpoint_titles(analysis, part)
        for part in ("medians", "rmst", "pairwise", "cox", "proportional_hazards")
    }
    cox = tables.pop("cox")
    cox = cox[cox["variable"] == analysis.key].rename(columns={"level": "group"})
    is_baseline = cox["reference"].astype(bool)
    baselines = cox[is_baseline].set_index("endpoint")["group"]
    trends = tables.pop("proportional_hazards")
    return tables | {
        "ratios": cox[~is_baseline].join(baselines.rename("other"), on="endpoint"),
        "non_proportional": trends[(trends["variable"] == analysis.key) & (trends["pvalue"] <= _ALPHA)],
    }


def _add_endpoint_titles(analysis: Analysis, part: str) -> pd.DataFrame:
    if part == "medians":
        table = concat_tables([mask_medians(result.medians) for result in analysis.survival.values()])
    elif part == "rmst":
        table = concat_tables(
            [
                compute_shareable_restricted_means(result, analysis.endpoints[name].unit)
                for name, result in analysis.survival.items()
            ]
        )
    else:
        table = make_survival_table(analysis, part)
    endpoints = [analysis.endpoints[name] for name in table["endpoint"]]
    return table.assign(
        endpoint=[endpoint.title for endpoint in endpoints],
        unit=[endpoint.unit or "as given" for endpoint in endpoints],
    )


def tabulate_marker_means(analysis: Analysis) -> pd.DataFrame | None:
    """Each group's top markers, with their mean in every group."""
    markers = analysis.markers
    if markers is None or markers.empty:
        return None
    top = markers[(markers["rank"] <= _MAX_MARKERS) & (markers["auc"] > 0.5)]
    means = markers.pivot(index="gene", columns="group", values="mean").rename(columns="group_{}".format)
    return top[["group", "gene", "auc"]].join(means, on="gene")


def make_module_table(analysis: Analysis) -> pd.DataFrame:
    """The findings of modules, with no partner's genes for a correlation within one module."""
    if analysis.coexpression is None:
        return pd.DataFrame()
    table = analysis.coexpression.modules.astype({"partner": object})
    is_within = table["module"] == table["partner"]
    return table.assign(
        partner=table["partner"].mask(is_within, "itself"),
        partner_genes=table["partner_genes"].mask(is_within),
    )


def count_edges_by_adjusted_status(edges: pd.DataFrame) -> pd.Series:
    """The number of gene pairs with each status. A pair in several groups has its most favourable one."""
    best = edges.sort_values("adjusted_status", ascending=False).drop_duplicates(["gene_a", "gene_b"])
    return best["adjusted_status"].value_counts()
