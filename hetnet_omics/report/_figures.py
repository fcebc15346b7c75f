"""Which figures a report has."""

from collections.abc import Callable, Iterator, Sequence
from functools import partial
from pathlib import Path
from typing import Any

import pandas as pd

from .. import pl
from .._cohort.regulators import has_source
from .._disclosure.counts import MIN_PATIENTS
from ._analysis import Analysis
from ._factors import select_featured_factor
from ._rendering import PAGE_FORMATS, FigureTask, RenderedFigure, RenderQueue

NamedPlots = Iterator[tuple[str, Callable[[], Any]]]
_MAX_TRACK_LEVELS = 12
_FACTOR_GENES = 12


def submit_fit_figures(
    queue: RenderQueue, analysis: Analysis, tables: dict[str, pd.DataFrame], file_formats: Sequence[str]
) -> None:
    """Start the figures of the fit alone, which need none of the statistics."""
    pl.network_layout(analysis.adata, key=analysis.key)  # Memoized, for both its figure and the page.
    plots = _list_fit_plots(analysis, tables)
    queue.submit(_make_tasks(plots, _list_file_only_fit_plots(analysis, tables), file_formats))


def submit_statistics_figures(
    queue: RenderQueue, analysis: Analysis, tables: dict[str, pd.DataFrame], file_formats: Sequence[str]
) -> None:
    """Start the other figures."""
    plots = _list_statistics_plots(analysis, tables)
    queue.submit(_make_tasks(plots, _list_patient_plots(analysis), file_formats))


def collect_figures(
    queue: RenderQueue, analysis: Analysis, output_directory: Path | None = None
) -> dict[str, RenderedFigure]:
    """The page's figures. They are saved in ``output_directory``, with those that only it holds."""
    figures = {}
    for name, outcome in sorted(queue.collect().items()):
        if isinstance(outcome, ValueError):
            analysis.record_omission(f"The figure “{name.replace('_', ' ')}”", outcome)
            continue
        if output_directory:
            outcome.save(output_directory / name)
        if outcome.files.keys() >= set(PAGE_FORMATS):
            figures[name] = outcome
    return figures


def _make_tasks(
    on_page: NamedPlots, file_only: NamedPlots, file_formats: Sequence[str]
) -> dict[str, FigureTask]:
    tasks: dict[str, FigureTask] = {name: (draw, [*PAGE_FORMATS, *file_formats]) for name, draw in on_page}
    if file_formats:
        tasks |= {name: (draw, file_formats) for name, draw in file_only}
    return tasks


def _list_fit_plots(analysis: Analysis, tables: dict[str, pd.DataFrame]) -> NamedPlots:
    adata = analysis.adata
    key = analysis.key
    fit = analysis.fit
    if len(fit.splits):
        yield "splits", partial(pl.splits, adata, key=key)
    elif len(fit.path) > 1:
        yield "path", partial(pl.path, adata, key=key)
    if len(analysis.patients) and has_source(adata, "cna"):
        yield "genome", partial(pl.genome, adata, key=key, min_count=MIN_PATIENTS)
    elif (tables["regulations"]["kind"] == "cis").any():
        yield "cis_effects", partial(pl.coefficients, adata, kind="cis", key=key)
    if analysis.stability:
        yield "stability", partial(pl.stability, adata, key=key, min_count=MIN_PATIENTS)


def _list_file_only_fit_plots(analysis: Analysis, tables: dict[str, pd.DataFrame]) -> NamedPlots:
    """The differences among all groups, which the page draws by pair, and two plots of single patients."""
    adata = analysis.adata
    key = analysis.key
    if len(tables["differential_edges"]) or len(tables["rewired_genes"]):
        yield "difference_network", partial(pl.difference_network, adata, key=key)
    if len(analysis.patients) and analysis.prediction is None:
        for edge in tables["differential_edges"].head(1).itertuples():
            yield "edge", partial(pl.edge, adata, edge.gene_a, edge.gene_b, key=key)
        for slope in tables["differential_regulations"].query("kind == 'cis'").head(1).itertuples():
            yield "dosage", partial(pl.dosage, adata, slope.gene, source=slope.source, key=key)


def _list_statistics_plots(analysis: Analysis, tables: dict[str, pd.DataFrame]) -> NamedPlots:
    adata = analysis.adata
    key = analysis.key
    has_several_groups = analysis.groups.nunique() > 1
    endpoint = next(iter(analysis.survival), None)
    subtype = analysis.subtype if has_several_groups else None
    if len(analysis.patients):
        yield (
            "summary",
            partial(
                pl.summary,
                adata,
                subtype=subtype or False,
                endpoint=endpoint or False,
                associations=tables.get("factor_associations"),
                coexpression=analysis.coexpression,
                key=key,
                min_count=MIN_PATIENTS,
            ),
        )
    if len(tables["edges"]):
        yield "network", partial(pl.network, adata, key=key)
        yield "hubs", partial(pl.hubs, adata, key=key)
    associations = tables.get("factor_associations")
    if featured := select_featured_factor(analysis, associations):
        name, factor_endpoint = featured
        yield "factors", partial(pl.factors, adata, associations, key=key)
        yield (
            "factor",
            partial(
                pl.factor,
                adata,
                name,
                endpoint=factor_endpoint,
                n_genes=_FACTOR_GENES,
                min_count=MIN_PATIENTS,
                key=key,
            ),
        )
    if (coexpression := analysis.coexpression) and (len(coexpression.modules) or len(coexpression.pairs)):
        # The comparison that the page's opening quotes.
        clearest = (coexpression.modules if len(coexpression.modules) else coexpression.pairs).iloc[0]
        groups = [clearest["group"], clearest["other"]]
        yield "coexpression", partial(pl.differential_coexpression, coexpression, groups=groups)
    if subtype:
        yield "crosstab", partial(pl.crosstab, adata, subtype, groupby=key, min_count=MIN_PATIENTS)
    for name in analysis.survival:
        yield f"survival_{name}", partial(pl.survival, adata, name, groupby=key, min_count=MIN_PATIENTS)
    if endpoint and (has_several_groups or analysis.adjust):
        yield (
            f"forest_{endpoint}",
            partial(pl.forest, adata, endpoint, groupby=key, adjust=analysis.adjust, min_count=MIN_PATIENTS),
        )
    if analysis.enrichment is not None:
        yield "enrichment", partial(pl.enrichment, analysis.enrichment)


def _list_patient_plots(analysis: Analysis) -> NamedPlots:
    adata = analysis.adata
    key = analysis.key
    subtype = analysis.subtype
    if not len(analysis.patients):
        return
    tracks = [subtype] if subtype and adata.obs[subtype].nunique() <= _MAX_TRACK_LEVELS else []
    yield "heatmap", partial(pl.heatmap, adata, groupby=key, annotate=tracks)
    if analysis.clinical is not None and analysis.groups.nunique() > 1:
        ranked = analysis.clinical.sort_values("pvalue", kind="stable").index.unique("variable")
        if variables := [name for name in ranked if name in analysis.variables][:9]:
            yield "clinical", partial(pl.clinical, adata, variables, groupby=key)
