"""The report of a replication."""

import os
from functools import partial
from pathlib import Path
from typing import Any

import pandas as pd

from .. import pl, tl
from .._atomic import check_output_directory, replace_results_atomically
from .._cohort.endpoints import format_endpoint_title
from .._disclosure.counts import MIN_PATIENTS, suppress_counts
from .._text.group_status import format_non_distinct_note
from .._text.spreadsheet import write_table
from .._text.titles import format_source_title
from ._cards import list_main_subtypes
from ._factors import format_factor_title
from ._page import format_group_names, get_versions
from ._page_tables import make_split_table
from ._privacy import select_shareable_variables
from ._rendering import FILE_FORMATS, PAGE_FORMATS, RenderedFigure, render_figure
from ._templates import encode_tables, render_template

_PAGE = "replication.html"
_OWNER = "replication"
# of a table: shown at first, and on the page; a download has all
_INITIAL_ROWS = 15
_MAX_ROWS = 1000


def write_replication(
    result: tl.ReplicationResult, folder: str | os.PathLike[str], *, title: str | None = None
) -> Path:
    """Write what :func:`hetnet_omics.tl.replicate` found as a page, tables and a figure.

    The page stands alone and describes no single patient. Earlier results are replaced as by :func:`write`.

    Parameters
    ----------
    result
        The replication.
    folder
        Where to write. It is made if need be, and may hold the results of :func:`write` too.
    title
        The page's title. By default it names both cohorts, by their ``.uns["title"]`` or their studies.

    Returns
    -------
    The path of ``replication.html``. The directory ``replication`` beside it has each table as TSV and the
    figure as PDF and PNG. Only ``samples.tsv`` names patients.

    Examples
    --------
    >>> discovery = ho.tl.hetcggm(adata[::2].copy(), copy=True)
    >>> ho.report.write_replication(ho.tl.replicate(adata[1::2].copy(), discovery), "results")
    """
    folder = Path(folder).expanduser()
    check_output_directory(folder, [_PAGE], _OWNER)
    tables = result.tables()
    figure = render_figure(partial(pl.replication, result), [*PAGE_FORMATS, *FILE_FORMATS])
    with replace_results_atomically(folder, _OWNER) as staging:
        for name, table in (tables | {"samples": result.samples.rename_axis("sample").reset_index()}).items():
            write_table(table, staging / _OWNER / f"{name}.tsv")
        figure.save(staging / _OWNER / "replication")
        page = _render_page(result, figure, title)
        (staging / _PAGE).write_text(page, encoding="utf-8")
    return folder / _PAGE


def _render_page(result: tl.ReplicationResult, figure: RenderedFigure, title: str | None) -> str:
    tables = result.tables()
    small = result.groups["group"][result.groups["n"] < MIN_PATIENTS]
    tables["hazard_ratios"] = result.hazard_ratios[~result.hazard_ratios["group"].isin(small)]
    if len(result.groups):
        is_exact = suppress_counts(result.groups["n"])[1]
        sizes = result.groups[["n", "estimate"]].astype({"n": "Int64"})[is_exact]
        tables["groups"] = result.groups.assign(n=sizes["n"], estimate=sizes["estimate"])
    distinct = result.groups.set_index("group")["distinct"].reindex(list(result.colors))
    own_groups = {group: f"Own {group}" for group in result.samples["own"].cat.categories}
    name = result.name or f"a new cohort of {result.n_patients:,} patients"
    reference_name = result.reference_name or f"a cohort of {result.n_reference_patients:,} patients"
    return render_template(
        "replication.html",
        {},
        title=title or f"Replication of {reference_name} in {name}",
        result=result,
        tables=tables,
        listed_tables={
            name: _make_listed_table(tables[name], result.regulators) for name in result.summary.index
        },
        names=format_group_names(distinct),
        colors=result.colors,
        subtypes=_list_subtypes(result.samples),
        sources=[format_source_title(source) for source in result.regulators["source"].unique()],
        figures={"replication": figure},
        splits=make_split_table(result.splits, own_groups, pd.DataFrame(), {}),
        data={"tables": encode_tables(tables)},
        non_distinct_note=format_non_distinct_note(result.groups),
        initial_rows=_INITIAL_ROWS,
        versions=get_versions(),
    )


def _make_listed_table(claims: pd.DataFrame, regulators: pd.DataFrame) -> pd.DataFrame:
    """The claims in words. Long tables are ordered so that any first rows are a fair sample of the outcomes.

    Claims that replicate and claims that fail are interleaved in proportion to their numbers, each by their
    size in the reference, which the new cohort has no part in. Untested claims come last.
    """
    table = claims.assign(is_failure=claims["replicated"].eq(False).fillna(False))
    if len(table) > _INITIAL_ROWS and "reference" in table:
        table = table.sort_values("reference", key=abs, ascending=False, kind="stable")
        by_outcome = table.groupby("replicated")["is_failure"]
        quantiles = by_outcome.cumcount() / by_outcome.transform("size")
        table = table.loc[quantiles.sort_values(kind="stable").index].head(_MAX_ROWS)
    formatters = {"endpoint": format_endpoint_title, "factor": format_factor_title}
    table = table.assign(**{name: table[name].map(formatters[name]) for name in formatters if name in table})
    if "regulator" in table:
        features = regulators.loc[table["regulator"]].set_axis(table.index)
        loci = (
            features["feature"]
            .astype(object)
            .mask(features["feature"].astype(str) == table["gene"].astype(str), "own locus")
        )
        table["regulator"] = [
            f"{format_source_title(source)} at {locus}"
            for source, locus in zip(features["source"], loci, strict=True)
        ]
    return table


def _list_subtypes(samples: pd.DataFrame) -> dict[str, list[dict[str, Any]]]:
    """The commonest subtypes among the new patients who were assigned to each group."""
    columns = samples.columns.drop(["predicted", "own"])
    for values in select_shareable_variables(samples, samples.index, columns, ()).values():
        counts = pd.crosstab(values, samples["predicted"])
        return {str(group): list_main_subtypes(counts, str(group)) for group in counts}
    return {}
