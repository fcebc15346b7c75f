"""The self-contained HTML page."""

import platform
from importlib.metadata import version
from typing import Any

import pandas as pd

from .. import _registry, get
from .._cohort.name import get_cohort_name
from .._colors import get_group_colors
from .._schema.keys import left_out_key, outlier_key
from .._slots import get_obs
from .._stats.consensus import MIN_STABLE_JACCARD
from .._text.group_status import NON_DISTINCT_MARK, format_non_distinct_note
from ._analysis import Analysis
from ._cards import make_group_cards
from ._clinical_table import make_clinical_table
from ._copy_number import compute_alteration_frequencies
from ._explorer import build_explorer_data
from ._factors import (
    format_factor_names,
    make_factor_table,
    select_featured_factor,
    select_passing_associations,
)
from ._page_tables import (
    count_edges_by_adjusted_status,
    make_module_table,
    make_pair_overview,
    make_split_table,
    make_survival_tables,
    tabulate_marker_means,
)
from ._rendering import RenderedFigure
from ._tables import make_pair_tables
from ._templates import render_template

_MAX_LISTED_ROWS = 200  # of a long table in the HTML; its download has more
_LIBRARIES = "hetnet-omics anndata numpy scipy pandas numba scikit-learn lifelines gseapy matplotlib"


def render_page(analysis: Analysis, contents: dict[str, Any], figures: dict[str, RenderedFigure]) -> str:
    """The page, from :func:`make_page_contents` and the figures."""
    return render_template("report.html", analysis.column_titles, figures=figures, **contents)


def make_page_contents(
    analysis: Analysis, tables: dict[str, pd.DataFrame], title: str | None
) -> dict[str, Any]:
    """What the templates need but the figures, from an analysis and its shareable tables."""
    adata = analysis.adata
    key = analysis.key
    fit = analysis.fit
    frequencies = compute_alteration_frequencies(analysis)
    colors = get_group_colors(adata, key)
    cards = make_group_cards(analysis, frequencies)
    group_table = get.groups(adata, key=key)
    names = format_group_names(group_table["distinct"])
    groups = [{"label": label, "name": name, "color": colors[label]} for label, name in names.items()]
    tables = tables | make_pair_tables(analysis)
    provenance = adata.uns.get("provenance", {})
    associations = tables.get("factor_associations")
    n_patients = analysis.sizes["patients"].sum()
    pathways = list(adata.uns.get("pathway", {}).get("names", ()))
    simulated = bool(adata.uns.get("simulated")) or "truth" in adata.uns
    return {
        "title": title or get_cohort_name(adata) or _describe_cohort(analysis, pathways, simulated=simulated),
        "simulated": simulated,
        "analysis": analysis,
        "fit": fit,
        "settings": fit.settings,
        "prediction": analysis.prediction,
        "stability": analysis.stability,
        "min_stable_jaccard": MIN_STABLE_JACCARD,
        "has_tests": get.has_tests(adata, key=key),
        "n_patients": n_patients,
        "n_genes": _count_genes(analysis),
        "left_out_genes": adata.var_names.difference(fit.genes.index).tolist(),
        "n_outliers": adata.obs[outlier_key(key)].sum() if outlier_key(key) in adata.obs else 0,
        "cards": cards,
        "names": names,
        "colors": colors,
        "non_distinct_note": format_non_distinct_note(group_table),
        "factor_table": make_factor_table(analysis, associations),
        "factor_names": {} if analysis.factors is None else format_factor_names(analysis.factors),
        "featured_factor": select_featured_factor(analysis, associations),
        "associations": select_passing_associations(associations),
        "coexpression": analysis.coexpression,
        "module_table": make_module_table(analysis),
        "edge_counts": count_edges_by_adjusted_status(tables["edges"]),
        "max_listed_rows": _MAX_LISTED_ROWS,
        "tables": tables,
        "has_copy_number": frequencies is not None,
        "marker_means": tabulate_marker_means(analysis),
        "clinical": make_clinical_table(analysis),
        "survival": make_survival_tables(analysis),
        "splits": make_split_table(tables["splits"], names, fit.regulators, analysis.column_titles),
        "pairs": make_pair_overview(tables, names),
        "group_headings": {f"group_{label}": name for label, name in names.items()},
        "left_out": get_obs(adata).get(left_out_key(key), pd.Series()).value_counts().loc[lambda n: n > 0],
        "data": build_explorer_data(analysis, tables, frequencies, groups),
        "steps": adata.uns,
        "provenance": provenance,
        "pathways": pathways,
        "citations": _list_citations(provenance, pathways),
        "versions": get_versions(),
    }


def format_group_names(distinct: pd.Series) -> dict[str, str]:
    """What the page calls each group. A dagger marks one that is not ``distinct``, as in the figures."""
    if list(distinct.index) == ["1"]:
        return {"1": "All patients"}
    return {
        str(label): f"{'Group ' * str(label).isdecimal()}{label}{NON_DISTINCT_MARK * (not is_distinct)}"
        for label, is_distinct in distinct.fillna(True).items()
    }


def _count_genes(analysis: Analysis) -> int:
    """Those of the cohort, or of the model that assigned it."""
    return (
        len(analysis.fit.genes)
        if analysis.prediction
        else max(analysis.adata.n_vars, len(analysis.fit.genes))
    )


def _describe_cohort(analysis: Analysis, pathways: list[str], *, simulated: bool) -> str:
    """The title for a cohort without a name."""
    n_patients = analysis.sizes["patients"].sum()
    genes = pathways[0] if len(pathways) == 1 else f"{_count_genes(analysis):,} genes"
    is_tcga = bool(analysis.adata.obs_names.str.match(r"TCGA\W").all())
    origin = "simulated " if simulated else "TCGA " * is_tcga
    return f"{genes} in {n_patients:,} {origin}patient{'s' * bool(n_patients != 1)}"


def get_versions() -> dict[str, str]:
    """The software that made a page."""
    return {"Python": platform.python_version(), **{name: version(name) for name in _LIBRARIES.split()}}


def _list_citations(provenance: dict[str, Any], pathways: list[str]) -> dict[str, str]:
    sources = _registry.load_entries("gene_sets")
    marks = {"kegg": "hsa0", "hallmark": "HALLMARK_"}
    used = [sources[source] for source, mark in marks.items() if any(mark in name for name in pathways)]
    citations = {entry["title"]: entry["citation"] for entry in used}
    registry = provenance.get("registry", {})
    if cohort := registry.get("citation") or provenance.get("study", {}).get("citation"):
        citations["The cohort"] = f"{cohort}. {registry.get('licence', '')}".rstrip(". ")
    return citations
