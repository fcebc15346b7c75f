"""Clinical variables by group."""

from collections.abc import Iterable, Mapping

import numpy as np
import pandas as pd
from anndata import AnnData
from matplotlib.axes import Axes
from matplotlib.colors import to_rgb
from matplotlib.ticker import MaxNLocator
from matplotlib.transforms import offset_copy

from .._cohort.clinical import read_variables
from .._parsing.columns import is_categorical
from .._parsing.technical_columns import format_variable_title
from .._schema.keys import DEFAULT_KEY
from .._slots import get_obs
from .._stats.association import PERMUTATION_FLOOR, NumericTest, count_pairs
from .._stats.table_one import compare_variables
from ._colors import colors
from ._drawing.font import font
from ._drawing.groups import GroupStyle
from ._drawing.notes import add_legend, draw_empty_figure, measure_note_height
from ._drawing.style import (
    INK,
    MUTED,
    PAGE_WIDTH,
    AnyFigure,
    draw_empty_panel,
    escape_text,
    get_figure,
    style_axes,
)
from ._drawing.test_label import describe_test

_MAX_DEFAULT_PANELS = 9
_LEGEND_CHARACTERS = 32  # that fit across a panel


def clinical(
    adata: AnnData,
    variables: str | Iterable[str] | None = None,
    *,
    groupby: str = DEFAULT_KEY,
    test: NumericTest | Mapping[str, NumericTest] = "auto",
    categorical: str | Iterable[str] | None = None,
    continuous: str | Iterable[str] | None = None,
    n_columns: int = 3,
    rng: int | np.random.Generator | None = 0,
    fig: AnyFigure | None = None,
) -> AnyFigure:
    """Draw a panel for each clinical variable: box plots for a number, and stacked shares for a category.

    Each panel names its test and gives the q-value of :func:`hetnet_omics.tl.clinical`, or the p-value if
    there is only one variable.

    Parameters
    ----------
    adata
        A cohort with clinical columns in ``.obs``.
    variables
        The columns to show. By default the nine that differ most, with q-values over all that were tested.
    groupby, test, categorical, continuous, rng
        As in :func:`hetnet_omics.tl.clinical`.
    n_columns
        The most panels in a row.
    fig
        A figure or subfigure to draw into.

    Returns
    -------
    The figure.

    Examples
    --------
    >>> ho.pl.clinical(adata, ["TUMOR_SIZE", "MUTATION_COUNT", "ER_STATUS"], test="kruskal")
    """
    if n_columns < 1:
        raise ValueError(f"n_columns must be at least 1, not {n_columns!r}.")
    groups, columns = read_variables(adata, variables, groupby, categorical, continuous)
    if not columns:
        return draw_empty_figure(fig, "There are no clinical variables.")
    table = compare_variables(groups, columns, test, False, rng)
    is_corrected = table["pvalue"].count() > 1
    if variables is None:
        # Permutation p-values have a floor, so the strongest associations are ranked by effect.
        explained = table["effect_size"] ** np.where(table["effect"] == "Cramér's V", 2, 1)
        ranks = pd.DataFrame({"p": table["pvalue"].clip(lower=PERMUTATION_FLOOR), "effect": -explained})
        table = table.loc[ranks.sort_values(["p", "effect"]).index[:_MAX_DEFAULT_PANELS]]

    style = GroupStyle(adata, groupby)
    labels = style.names(groups.cat.categories, 18)
    notes = style.patient_notes
    n_columns = min(n_columns, len(table))
    rows = [table.index[start : start + n_columns] for start in range(0, len(table), n_columns)]
    legend_lines = sum(max(_count_legend_lines(columns[name]) for name in row) for row in rows)
    width = (PAGE_WIDTH - 0.3) / 3 * n_columns + 0.3 + 0.06 * max(0, max(map(len, labels)) - 3)
    width = min(width, PAGE_WIDTH) if n_columns <= 3 else width
    fig = get_figure(
        fig,
        (
            width,
            len(rows) * (0.95 + 0.14 * len(labels))
            + 0.125 * legend_lines
            + measure_note_height(notes, width),
        ),
    )
    grid = fig.add_gridspec(len(rows), n_columns)
    for position, (name, result) in enumerate(table.iterrows()):
        ax = style_axes(fig.add_subplot(grid[position]))
        values = columns[name]
        if values.count() == 0:
            draw_empty_panel(ax, "No values")
        elif is_categorical(values):
            _draw_fractions(ax, count_pairs(values, groups), colors(adata, str(name)))
        else:
            _draw_boxes(ax, values, groups, style.colors)
        ax.set_yticks(range(len(labels)), labels)
        ax.set_ylim(len(labels) - 0.4, -0.6)
        ax.tick_params(axis="y", labelleft=position % n_columns == 0)
        ax.set_title(
            escape_text(format_variable_title(get_obs(adata), name), 30, max_lines=1),
            loc="left",
            fontsize=font.title,
            pad=1.9 * font.small,
        )
        if result["test"] != "none":
            note = describe_test(result["test"], result["pvalue"], result["qvalue"] if is_corrected else None)
            ax.annotate(note, (0, 1), (0, 3), "axes fraction", "offset points", size=font.small, color=MUTED)
    add_legend(fig, notes=notes)
    return fig


def _draw_boxes(ax: Axes, values: pd.Series, groups: pd.Series, colors: Mapping[str, str]) -> None:
    line = {"color": INK, "linewidth": 0.6}
    for position, label in enumerate(groups.cat.categories):
        sample = values[(groups == label).to_numpy()].dropna()
        has_box = sample.quantile(0.25) < sample.median() < sample.quantile(0.75) if len(sample) else False
        is_dark = has_box and np.dot(to_rgb(colors[label]), (0.3, 0.59, 0.11)) < 0.42
        ax.boxplot(
            sample,
            positions=[position],
            orientation="horizontal",
            widths=0.7,
            patch_artist=True,
            showcaps=False,
            manage_ticks=False,
            boxprops={"facecolor": colors[label], "edgecolor": INK, "linewidth": 0.6},
            whiskerprops=line,
            medianprops={"color": "white" if is_dark else INK, "linewidth": 1.0, "solid_capstyle": "butt"},
            flierprops={"markersize": 1.8, "markerfacecolor": colors[label], "markeredgewidth": 0},
        )
    if values.min() >= 0 and values.max() > 10 * (typical := values.quantile(0.75)) > 0:
        # A few extreme values, as in mutation counts, would flatten the boxes.
        threshold = 10 ** np.floor(np.log10(typical))
        ax.set_xscale("symlog", linthresh=threshold, linscale=0.5)
        ax.xaxis.set_major_formatter("{x:g}")
        ax.xaxis.get_major_locator().set_params(numticks=5)  # type: ignore[call-arg]
        ax.set_xlabel(f"log scale above {threshold:g}", size=font.small, color=MUTED)
    else:
        ax.xaxis.set_major_locator(MaxNLocator(4))


def _draw_fractions(ax: Axes, counts: pd.DataFrame, colors: Mapping[str, str]) -> None:
    fractions = 100 * counts.to_numpy() / np.maximum(counts.sum().to_numpy(), 1)
    bars = [
        ax.barh(range(len(widths)), widths, 0.8, starts, color=colors[level], edgecolor="white", lw=0.3)
        for widths, starts, level in zip(
            fractions, fractions.cumsum(axis=0) - fractions, counts.index, strict=True
        )
    ]
    ax.set_xticks([0, 50, 100], ["0", "50%", "100%"])
    ax.set_xlim(0, 100)
    ax.legend(
        bars,
        _format_legend_labels(counts.index),
        ncols=_count_legend_columns(counts.index),
        loc="upper left",
        bbox_to_anchor=(0, 0),
        bbox_transform=offset_copy(ax.transAxes, ax.figure.figure, y=-5 - 1.4 * font.small, units="points"),
        frameon=False,
        fontsize=font.legend,
        borderpad=0,
        borderaxespad=0,
        handlelength=0.8,
        handletextpad=0.3,
        columnspacing=0.8,
        labelspacing=0.25,
    )


def _format_legend_labels(levels: pd.Index) -> list[str]:
    return [escape_text(level, _LEGEND_CHARACTERS - 6, max_lines=1) for level in levels]


def _count_legend_columns(levels: pd.Index) -> int:
    return _LEGEND_CHARACTERS // (max(map(len, _format_legend_labels(levels)), default=0) + 4) or 1


def _count_legend_lines(values: pd.Series) -> int:
    return (
        -(-values.nunique() // _count_legend_columns(values.cat.categories)) if is_categorical(values) else 0
    )
