"""The tables of a report."""

from dataclasses import fields
from itertools import combinations

import pandas as pd
from anndata import AnnData

from .. import get, tl
from .._schema.keys import (
    DEFAULT_KEY,
    confidence_key,
    factors_key,
    loglik_key,
    outlier_key,
    proba_key,
)
from .._slots import get_obsm_frame
from ._analysis import Analysis
from ._factors import select_shareable_associations


def sample_table(adata: AnnData, key: str = DEFAULT_KEY) -> pd.DataFrame:
    """Each sample's group, its probability of each group, how well it fits, and its factor scores.

    Parameters
    ----------
    adata
        A fitted cohort, or one with predicted groups.
    key
        Where the fit is stored.

    Returns
    -------
    One row a sample. It names them, so it is not safe to share.

    Examples
    --------
    >>> ho.report.sample_table(adata).head()
    """
    table = pd.DataFrame({"group": adata.obs[key]})
    if proba_key(key) in adata.obsm:
        table = table.join(get_obsm_frame(adata, proba_key(key)).add_prefix("probability_"))
    for column in (confidence_key(key), loglik_key(key), outlier_key(key)):
        if column in adata.obs:
            table[column.removeprefix(f"{key}_")] = adata.obs[column]
    if factors_key(key) in adata.obsm:
        table = table.join(adata.obsm[factors_key(key)])
    return table.rename_axis("sample").reset_index()


def make_shareable_statistics_tables(analysis: Analysis) -> dict[str, pd.DataFrame]:
    """The statistics that the page may carry in full, by their files' names."""
    tables = _make_statistics_tables(analysis)
    if (associations := select_shareable_associations(analysis)) is not None:
        tables["factor_associations"] = associations
    return tables


def make_fit_tables(adata: AnnData, key: str) -> dict[str, pd.DataFrame]:
    """The tables of the fit alone, by their files' names. They are shareable if ``adata`` is masked."""
    tables = {
        "splits": get.splits(adata, key=key),
        "differences": get.differences(adata, key=key),
        "edges": get.edges(adata, key=key),
        "hubs": get.hubs(adata, key=key),
        "regulations": get.regulations(adata, key=key),
        "regulation_summary": get.regulation_summary(adata, key=key),
        "rewired_genes": get.rewired_genes(adata, key=key),
        "differential_edges": get.differential_edges(adata, key=key),
        "differential_regulations": get.differential_regulations(adata, key=key),
    }
    return {name: _flatten_index(table) for name, table in tables.items()}


def _make_statistics_tables(analysis: Analysis) -> dict[str, pd.DataFrame]:
    tables = {
        "markers": analysis.markers,
        "enrichment": analysis.enrichment,
        "factors": analysis.factors,
    }
    if (coexpression := analysis.coexpression) is not None:
        tables |= {
            "coexpression_comparisons": coexpression.comparisons,
            "coexpression_modules": coexpression.modules,
            "coexpression_genes": coexpression.genes,
            "coexpression_pairs": coexpression.pairs,
            "coexpression_membership": coexpression.membership.dropna(),
        }
    return {name: _flatten_index(table) for name, table in tables.items() if table is not None}


def make_complete_tables(adata: AnnData, analysis: Analysis) -> dict[str, pd.DataFrame]:
    """The tables of the output directory, from the unmasked fit. Some describe single patients."""
    key = analysis.key
    fit_tables = make_fit_tables(adata, key) | _make_statistics_tables(analysis)
    tables = {
        "samples": sample_table(adata, key),
        "groups": _make_group_table(analysis, fit_tables),
        "edge_overlap": get.edge_overlap(adata, key=key).add_prefix("group_"),
        "dosage": get.dosage(adata, key=key),
        "loadings": get.loadings(adata, key=key).rename_axis("gene") if len(analysis.fit.factors) else None,
        "factor_associations": analysis.associations,
        "path": get.path(adata, key=key),
        "crosstab": analysis.crosstab.table if analysis.crosstab else None,
        "clinical": analysis.clinical,
        "resamples": analysis.stability.resamples if analysis.stability else None,
    }
    for part in fields(tl.SurvivalResult) if analysis.survival else ():
        tables[f"survival_{part.name}"] = make_survival_table(analysis, part.name)
    return {name: _flatten_index(table) for name, table in tables.items() if table is not None} | fit_tables


def make_survival_table(analysis: Analysis, part: str) -> pd.DataFrame:
    """One frame of :class:`hetnet_omics.tl.SurvivalResult`, for all endpoints."""
    return concat_tables([_flatten_index(getattr(result, part)) for result in analysis.survival.values()])


def concat_tables(tables: list[pd.DataFrame]) -> pd.DataFrame:
    """Tables one below the other. An empty one does not change the columns' types."""
    return pd.concat([table for table in tables if len(table)] or tables[:1], ignore_index=True)


def make_pair_tables(analysis: Analysis) -> dict[str, pd.DataFrame]:
    """The genes, edges and slopes that differ between ``group_a`` and ``group_b``, for each pair of groups.

    A ``difference`` is ``value_a`` less ``value_b``.
    """
    adata = analysis.adata
    key = analysis.key
    found: dict[str, list[pd.DataFrame]] = {"pair_genes": [], "pair_edges": [], "pair_slopes": []}
    for a, b in combinations(analysis.fit.groups, 2):
        found["pair_genes"].append(get.rewired_genes(adata, [a, b], key=key).assign(group_a=a, group_b=b))
        found["pair_edges"].append(_orient_differences(get.differential_edges(adata, [a, b], key=key), a, b))
        slopes = get.differential_regulations(adata, [a, b], key=key)
        found["pair_slopes"].append(_orient_differences(slopes, a, b))
    return {name: concat_tables(tables) for name, tables in found.items() if tables}


def _orient_differences(table: pd.DataFrame, a: str, b: str) -> pd.DataFrame:
    table = table.rename(columns={f"group_{a}": "value_a", f"group_{b}": "value_b"})
    is_reversed = table["higher"] != a
    return table.assign(
        group_a=a,
        group_b=b,
        difference=table["difference"].mask(is_reversed, -table["difference"]),
        ci_low=table["ci_low"].mask(is_reversed, -table["ci_high"]),
        ci_high=table["ci_high"].mask(is_reversed, -table["ci_low"]),
    ).drop(columns=["higher", "lower", "sign_change", "sharing", "n_groups", "pvalue"])


def _make_group_table(analysis: Analysis, tables: dict[str, pd.DataFrame]) -> pd.DataFrame:
    """Each group's size, network, regulation and stability."""
    edges = tables["edges"]
    hubs = tables["hubs"]
    effects = tables["regulations"]

    def list_top_genes(measure: str) -> pd.Series:
        ranked = hubs[hubs[measure] > 0].sort_values(measure, ascending=False, kind="stable")
        return ranked.groupby("group", observed=False)["gene"].apply(lambda genes: ", ".join(genes.head(4)))

    table = analysis.sizes.assign(
        **dict(get.groups(analysis.adata, key=analysis.key).drop(columns="weight").items()),
        edges=edges["group"].value_counts(),
        own_edges=edges.loc[edges["n_groups"] == 1, "group"].value_counts(),
        cis=effects.loc[effects["kind"] == "cis", "group"].value_counts(),
        trans=effects.loc[effects["kind"] == "trans", "group"].value_counts(),
        hubs=list_top_genes("degree"),
        own_hubs=list_top_genes("own_degree"),
    )
    if analysis.stability:
        agreement = analysis.stability.groups if analysis.agreement is None else analysis.agreement
        table = table.join(agreement.drop(columns="size"))
    return table.rename_axis("group")


def _flatten_index(table: pd.DataFrame) -> pd.DataFrame:
    return table.reset_index(drop=not any(table.index.names), allow_duplicates=True)
