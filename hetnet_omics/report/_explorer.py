"""The data behind the page's search, network and comparison."""

from typing import Any

import numpy as np
import pandas as pd

from .. import get, pl
from .._cohort.imputed import read_measured
from .._disclosure.counts import is_small_count
from .._genes.features import METHYLATION, MUTATION
from .._genes.names import find_aliases
from .._genes.positions import get_gene_positions
from .._text.titles import format_source_title
from ._analysis import Analysis
from ._factors import format_factor_names
from ._tables import concat_tables
from ._templates import encode_tables

MAX_PAIRS = 2000  # of co-expression; the output directory has all
_MIN_FACTOR_CORRELATION = 0.3  # of a gene with a factor that its details name
_VALUES = ["group", "ci_low", "ci_high", "qvalue"]


def build_explorer_data(
    analysis: Analysis,
    tables: dict[str, pd.DataFrame],
    frequencies: pd.DataFrame | None,
    groups: list[dict[str, str]],
) -> dict[str, Any]:
    """Plain values for the scripts. ``frequencies`` are those of gains and losses."""
    adata = analysis.adata
    key = analysis.key
    genes = analysis.fit.genes.index
    absent = analysis.prediction.absent_genes if analysis.prediction else pd.Index([])
    left_out = adata.var_names.difference(genes)
    tables = dict(tables)
    edges = get.edges(adata, all_groups=True, key=key)
    tables["edge_values"] = edges[["gene_a", "gene_b", "partial_correlation", *_VALUES]]
    tables["slope_values"] = _tabulate_slope_estimates(analysis)
    tables["nodes"] = pl.network_layout(adata, key=key).rename_axis("gene").reset_index()
    all_genes = genes.append(left_out)
    tables["genes"] = pd.DataFrame(
        {
            "gene": all_genes,
            "in_network": all_genes.isin(genes),
            "aliases": ["|".join(names) for names in find_aliases(all_genes).values()],
            "band": get_gene_positions(all_genes)["band"].to_numpy(),
            "absent": all_genes.isin(absent),
            **_find_strongest_factors(analysis, all_genes),
        }
    )
    if frequencies is not None:
        tables["changes"] = frequencies[frequencies["gene"].isin(genes)].drop(columns=["rest", "is_exact"])
    if "markers" in tables:
        tables["markers"] = _mask_sparse_markers(analysis, tables["markers"], left_out)
    if "coexpression_pairs" in tables:
        tables["coexpression_pairs"] = tables["coexpression_pairs"].head(MAX_PAIRS)
    sources = analysis.fit.regulators.get("source", pd.Series()).unique()
    return {
        "groups": groups,
        "hasTests": bool(get.has_tests(adata, key=key)),
        "geneSource": ", ".join(adata.uns.get("pathway", {}).get("names", ())),
        "hasGeneSelection": bool(analysis.fit.settings.get("n_unselected_genes")),
        "reference": analysis.prediction.source if analysis.prediction else None,
        "sources": {source: format_source_title(source) for source in sources},
        "sourcesByGene": [METHYLATION, MUTATION],
        "tables": encode_tables(tables),
    }


def _mask_sparse_markers(analysis: Analysis, markers: pd.DataFrame, genes: pd.Index) -> pd.DataFrame:
    """``markers`` without the values of ``genes`` that rest on the few patients who express them."""
    adata = analysis.adata
    is_chosen = adata.var_names.isin(genes)
    values = read_measured(adata, analysis.layer)[adata.obs_names.get_indexer(analysis.patients)][
        :, is_chosen
    ]
    expression = pd.DataFrame(values, analysis.patients, adata.var_names[is_chosen])
    counts = (expression > expression.min()).groupby(analysis.groups).sum()
    is_sparse = markers["gene"].isin(counts.columns[is_small_count(counts).any(axis=0)])
    markers = markers.copy()
    markers.loc[is_sparse, markers.columns.difference(["group", "gene", "rank"])] = np.nan
    return markers


def _find_strongest_factors(analysis: Analysis, genes: pd.Index) -> dict[str, np.ndarray]:
    """For each gene, the reproducible ``factor`` on which it loads most, and that ``loading``."""
    factors = analysis.factors
    if factors is None or not (names := format_factor_names(factors[factors["reproducible"].fillna(False)])):
        return {}
    loadings = get.loadings(analysis.adata, standardized=True, key=analysis.key)
    values = loadings.reindex(genes, fill_value=0)[list(names)].to_numpy()
    strongest = np.abs(values).argmax(axis=1)
    loading = values[np.arange(len(values)), strongest]
    titles = np.array(list(names.values()), dtype=object)[strongest]
    is_named = np.abs(loading) >= _MIN_FACTOR_CORRELATION
    return {"factor": np.where(is_named, titles, ""), "loading": np.where(is_named, loading, np.nan)}


def _tabulate_slope_estimates(analysis: Analysis) -> pd.DataFrame:
    """Every group's estimate of each slope that passes or differs, and of every gene's own locus."""
    listed = get.regulations(analysis.adata, all_groups=True, key=analysis.key)
    cis_slopes = get.dosage(analysis.adata, key=analysis.key)
    values = concat_tables([cis_slopes, listed]).drop_duplicates(["group", "gene", "regulator"])
    return values[["gene", "regulator", "source", "kind", "region", "coefficient", "standardized", *_VALUES]]
