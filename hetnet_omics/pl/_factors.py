"""All factors against all variables."""

import numpy as np
import pandas as pd
from anndata import AnnData
from matplotlib.axes import Axes
from matplotlib.ticker import MaxNLocator

from .. import get, tl
from .._genes.gene_sets import GeneSetSource
from .._parsing.technical_columns import format_variable_title
from .._schema.keys import DEFAULT_KEY
from .._slots import get_obs
from ._drawing.colorbar import add_colorbar
from ._drawing.factors import NO_FACTORS, UNREPRODUCIBLE_NOTE, format_factor_name
from ._drawing.font import font
from ._drawing.groups import GroupStyle
from ._drawing.notes import add_legend, draw_empty_figure, measure_note_height
from ._drawing.style import (
    FAINT,
    INK,
    MUTED,
    PAGE_WIDTH,
    SIGNED,
    AnyFigure,
    escape_text,
    get_figure,
    style_axes,
)

_TITLES = {"survival": "Survival", "clinical": "Clinical", "arm": "Copy number"}
_FDR = 0.05
_MAX_COLUMNS = 12  # of one kind
_MIN_PANEL_COLUMNS = 4  # the width that a panel's title needs
_ROW_HEIGHT = 0.16  # inches
_MIN_COLOR_LIMIT = 0.5


def factors(
    adata: AnnData,
    associations: pd.DataFrame | None = None,
    *,
    gene_sets: GeneSetSource | None = None,
    reproducible_only: bool = True,
    key: str = DEFAULT_KEY,
    fig: AnyFigure | None = None,
) -> AnyFigure:
    """Draw each factor's variance, and its associations with survival, clinical columns and chromosome arms.

    A dot marks q ≤ 0.05. Of each kind, the 12 variables with the smallest p-values are shown.

    Parameters
    ----------
    adata
        A fitted cohort, or one that :func:`hetnet_omics.tl.predict` has scored.
    associations
        A result of :func:`hetnet_omics.tl.factor_associations`, for example an adjusted one. By default it is
        computed with no options.
    gene_sets
        Sets that name the factors, as in :func:`hetnet_omics.get.factors`. By default their genes name them.
    reproducible_only
        Leave out the factors that are not reproducible. Otherwise they are marked.
    key
        Where the fit is stored.
    fig
        A figure or subfigure to draw into.

    Returns
    -------
    The figure.

    Examples
    --------
    >>> ho.pl.factors(adata)
    """
    table = get.factors(adata, gene_sets=gene_sets, key=key)
    notes = list(GroupStyle(adata, key).provenance and ["The factors are those of the reference cohort."])
    is_reproducible = table["reproducible"].fillna(True)
    if reproducible_only and not is_reproducible.all():
        notes.append(f"Not shown, as not reproducible: {(~is_reproducible).sum()} of {len(table)} factors.")
        table = table[is_reproducible]
    elif not is_reproducible.all():
        notes.append(UNREPRODUCIBLE_NOTE)
    if table.empty:
        return draw_empty_figure(fig, "No factor is reproducible." if len(is_reproducible) else NO_FACTORS)
    if associations is None:
        associations = tl.factor_associations(adata, key=key)
    tested = associations[associations["factor"].isin(table.index)].dropna(subset="pvalue")
    kinds = {kind: _select_variables(rows) for kind, rows in tested.groupby("kind", sort=False)}
    if kinds:
        notes.insert(0, f"A dot marks q ≤ {_FDR}. Hazard ratios are per standard deviation of the scores.")
    if (tested["measure"] == "correlation ratio").any():
        notes.insert(1, "* Has over two levels, so its correlation ratio has no sign.")
    if any(
        rows["variable"].nunique() < tested["variable"][tested["kind"] == kind].nunique()
        for kind, rows in kinds.items()
    ):
        notes.append(f"Only the {_MAX_COLUMNS} strongest variables of a kind are shown.")

    widths = [
        _MIN_PANEL_COLUMNS,
        *(max(rows["variable"].nunique(), _MIN_PANEL_COLUMNS) for rows in kinds.values()),
    ]
    width = min(PAGE_WIDTH, 2.8 + 0.2 * sum(widths))
    height = max(len(table), 3) * _ROW_HEIGHT + (2.0 if kinds else 0.7) + measure_note_height(notes, width)
    fig = get_figure(fig, (width, height))
    axes = fig.subplots(1, len(widths), sharey=True, width_ratios=widths, squeeze=False)[0]
    bars = style_axes(axes[0])
    bars.barh(np.arange(len(table)), 100 * table["variance_explained"], 0.7, color=MUTED)
    bars.set_yticks(
        range(len(table)), [format_factor_name(row) for _, row in table.iterrows()], size=font.small
    )
    bars.set_title("Variance (%)", fontsize=font.title)
    bars.xaxis.set_major_locator(MaxNLocator(3))
    for ax, (kind, rows) in zip(axes[1:], kinds.items(), strict=True):
        _draw_effects(style_axes(ax), kind, rows, table.index, get_obs(adata))
    bars.set_ylim(len(table) - 0.5, -0.5)
    add_legend(fig, notes=notes)
    return fig


def _select_variables(rows: pd.DataFrame) -> pd.DataFrame:
    strongest = rows.groupby("variable")["pvalue"].min().nsmallest(_MAX_COLUMNS).index
    return rows[rows["variable"].isin(strongest)]


def _draw_effects(ax: Axes, kind: str, rows: pd.DataFrame, names: pd.Index, obs: pd.DataFrame) -> None:
    variables = rows.drop_duplicates("variable")
    effects, qvalues = (
        rows.pivot(index="factor", columns="variable", values=column).reindex(names)[variables["variable"]]
        for column in ("effect", "qvalue")
    )
    values = np.log2(effects.to_numpy()) if kind == "survival" else effects.to_numpy()
    limit = max(np.nanmax(np.abs(values)), _MIN_COLOR_LIMIT)
    image = ax.imshow(values, SIGNED.with_extremes(bad=FAINT), vmin=-limit, vmax=limit, aspect="auto")
    y, x = np.nonzero(qvalues.to_numpy() <= _FDR)
    ax.scatter(x, y, 5, np.where(np.abs(values[y, x]) > 0.7 * limit, "white", INK), linewidths=0)
    labels = [
        escape_text(
            (format_variable_title(obs, row["variable"]) if kind == "clinical" else row["variable"])
            + (f": {row['level']}" if row["level"] else ""),
            22,
            max_lines=1,
        )
        + "*" * (row["measure"] == "correlation ratio")
        for _, row in variables.iterrows()
    ]
    ax.set_xticks(range(len(labels)), labels, rotation=90)
    ax.tick_params(length=0)
    ax.spines[:].set_visible(False)
    ax.set_title(_TITLES[kind], fontsize=font.title)
    label = "Hazard ratio" if kind == "survival" else "Correlation"
    add_colorbar(
        image, [ax], label, location="bottom", aspect=2 * max(len(labels), _MIN_PANEL_COLUMNS), shrink=0.8
    )
    assert image.colorbar is not None
    ticks = np.array([-limit, 0, limit])
    image.colorbar.set_ticks(
        list(ticks), labels=[f"{tick:.1f}" for tick in (2**ticks if kind == "survival" else ticks)]
    )
