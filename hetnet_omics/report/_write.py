"""Writing a report."""

import os
from collections.abc import Iterable, Sequence
from pathlib import Path

import pandas as pd
from anndata import AnnData
from joblib import delayed
from threadpoolctl import threadpool_limits

from .. import io
from .._atomic import check_output_directory, replace_atomically, replace_results_atomically
from .._garbage import freeze_garbage_collector
from .._genes.gene_sets import GeneSetSource
from .._schema.keys import DEFAULT_KEY
from .._text.spreadsheet import write_table
from .._text.workbook import build_workbook
from ._analysis import Analysis, add_statistics, start_analysis
from ._figures import collect_figures, submit_fit_figures, submit_statistics_figures
from ._logging import suppress_info_logs
from ._page import make_page_contents, render_page
from ._rendering import FILE_FORMATS, RenderQueue
from ._tables import make_complete_tables, make_fit_tables, make_shareable_statistics_tables

_PAGE = "report.html"
_COHORT = "cohort.h5ad"
_MODEL = "model.h5ad"
_WORKBOOK = "tables.xlsx"


@suppress_info_logs()
@freeze_garbage_collector()
def write(
    adata: AnnData,
    folder: str | os.PathLike[str],
    *,
    subtype: str | None = None,
    adjust: str | Iterable[str] | None = None,
    variables: str | Iterable[str] | None = None,
    gene_sets: GeneSetSource | None = None,
    title: str | None = None,
    n_jobs: int = -1,
    key: str = DEFAULT_KEY,
) -> Path:
    """Write the report of a fit, with its tables, figures, networks, cohort and model.

    The files of an earlier call are replaced only once all new ones are made. No other file is touched. Run
    :func:`hetnet_omics.tl.stability` first, so that the report can say how stable the finding is.

    Parameters
    ----------
    adata
        A fitted cohort. It is not changed.
    folder
        Where to write. It is made if need be.
    subtype
        The column to compare the groups with. By default one named like ``PAM50`` or ``SUBTYPE``, if any.
    adjust
        Columns to add to the Cox models and to the tests of the factors, such as age and stage.
    variables
        Further columns whose levels the page may print. By default it prints only those of familiar clinical
        columns, such as stage, and plain ones such as yes and no.
    gene_sets
        Sets that label the factors, and that each group's hubs are tested for as in
        :func:`hetnet_omics.tl.enrich`. By default none.
    title
        The page's title. By default ``.uns["title"]``, the study's name, or the cancer type of all samples.
    n_jobs
        How many cores make the figures and the workbook; -1 is all.
    key
        Where the fit is stored.

    Returns
    -------
    The path of ``report.html``. Beside it are ``cohort.h5ad``, ``model.h5ad``, ``tables.xlsx``, and the
    directories ``tables`` (TSV), ``figures`` (PDF and PNG) and ``networks`` (GraphML).

    Examples
    --------
    >>> ho.report.write(adata, "results", adjust=["AGE", "STAGE"])
    """
    folder = Path(folder).expanduser()
    check_destination(folder)
    analysis = start_analysis(adata, key, subtype, adjust, variables)
    # The workers need the other cores, on which idle BLAS threads would spin.
    with RenderQueue(n_jobs) as queue, threadpool_limits(1):
        shareable = _analyse_and_draw(analysis, adata, subtype, gene_sets, queue, FILE_FORMATS)
        tables = make_complete_tables(adata, analysis)
        workbook = queue.start_calls([delayed(build_workbook)(tables)])
        with replace_results_atomically(folder) as staging:
            io.write(adata, staging / _COHORT)
            io.write_model(adata, staging / _MODEL, key=key)
            _write_networks(analysis, staging / "networks")
            for name, table in tables.items():
                write_table(table, staging / "tables" / f"{name}.tsv")
            contents = make_page_contents(analysis, shareable, title)
            figures = collect_figures(queue, analysis, staging / "figures")
            (staging / _WORKBOOK).write_bytes(b"".join(workbook))
            (staging / _PAGE).write_text(render_page(analysis, contents, figures), encoding="utf-8")
    return folder / _PAGE


def _analyse_and_draw(
    analysis: Analysis,
    adata: AnnData,
    subtype: str | None,
    gene_sets: GeneSetSource | None,
    queue: RenderQueue,
    file_formats: Sequence[str],
) -> dict[str, pd.DataFrame]:
    """Complete ``analysis``, and return its shareable tables. Each figure starts as soon as it can."""
    tables = make_fit_tables(analysis.adata, analysis.key)
    submit_fit_figures(queue, analysis, tables, file_formats)
    add_statistics(analysis, adata, subtype, gene_sets)
    tables |= make_shareable_statistics_tables(analysis)
    submit_statistics_figures(queue, analysis, tables, file_formats)
    return tables


def _write_networks(analysis: Analysis, directory: Path) -> None:
    io.write_networks(analysis.adata, directory / "all_groups.graphml", key=analysis.key)
    for number, group in enumerate(analysis.fit.groups, 1):
        # A known group's label, such as ER+/HER2-, need not be a file's name.
        label = "".join(letter if letter.isalnum() else "_" for letter in group[:40])
        name = f"group_{label}" if label == str(number) else f"group_{number}_{label}"
        io.write_networks(analysis.adata, directory / f"{name}.graphml", group=group, key=analysis.key)


@suppress_info_logs()
@freeze_garbage_collector()
def write_html(
    adata: AnnData,
    path: str | os.PathLike[str],
    *,
    subtype: str | None = None,
    adjust: str | Iterable[str] | None = None,
    variables: str | Iterable[str] | None = None,
    gene_sets: GeneSetSource | None = None,
    title: str | None = None,
    key: str = DEFAULT_KEY,
) -> Path:
    """Write only the page of :func:`write`. It works offline, and describes no single patient.

    Parameters
    ----------
    adata
        A fitted cohort. It is not changed.
    path
        The file to write, ending in ``.html``. If writing fails, an older file is untouched.
    subtype, adjust, variables, gene_sets, title, key
        As in :func:`write`.

    Returns
    -------
    The path.

    Examples
    --------
    >>> ho.report.write_html(adata, "report.html")
    """
    path = Path(path).expanduser()
    if path.suffix.lower() not in (".html", ".htm"):
        raise ValueError(f"The page's name must end in .html, unlike {path}.")
    with RenderQueue(n_jobs=1) as queue:
        analysis = start_analysis(adata, key, subtype, adjust, variables)
        tables = _analyse_and_draw(analysis, adata, subtype, gene_sets, queue, file_formats=())
        figures = collect_figures(queue, analysis)
    page = render_page(analysis, make_page_contents(analysis, tables, title), figures)
    with replace_atomically(path) as temporary:
        temporary.write_text(page, encoding="utf-8")
    return path


def check_destination(folder: str | os.PathLike[str], source: Path | None = None) -> None:
    """Raise now if :func:`write` would refuse this directory after a long fit.

    Parameters
    ----------
    folder
        Where the results will go.
    source
        The file that the data come from, which the results must not replace.

    Examples
    --------
    >>> ho.report.check_destination("results")
    """
    folder = Path(folder).expanduser()
    if source is not None and source.expanduser().resolve() == (folder / _COHORT).resolve():
        raise ValueError(f"The results would replace their own input, {source}. Use another directory.")
    check_output_directory(folder, [_PAGE, _COHORT, _MODEL, _WORKBOOK])
