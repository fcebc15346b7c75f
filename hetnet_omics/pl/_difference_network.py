"""The established differences between the groups' networks, drawn once."""

from collections.abc import Sequence

import numpy as np
import pandas as pd
from anndata import AnnData
from matplotlib.lines import Line2D

from .. import get
from .._consistency.checksums import read_consistent_fit
from .._schema.keys import DEFAULT_KEY
from ._drawing.findings import ONE_GROUP, format_count, format_test_notes, format_threshold_note
from ._drawing.font import font
from ._drawing.graph import (
    DASHED,
    Canvas,
    count_degrees,
    make_width_legend,
    measure_panel_side,
    select_edges_among,
    select_top_genes,
)
from ._drawing.groups import GroupStyle
from ._drawing.layout import compute_gene_layout
from ._drawing.names import truncate_name
from ._drawing.notes import add_legend, draw_empty_figure, measure_note_height
from ._drawing.style import INK, MUTED, AnyFigure, get_figure, style_axes

_DEFAULT_NODE_COLOR = "#bbbbbb"
_WIDTH = 4.2  # inches, at least
_MAX_RANKED_GENES = 12  # of the rewired genes that have no edge to show


def difference_network(
    adata: AnnData,
    groups: Sequence[str | int] | None = None,
    *,
    fdr: float | None = 0.05,
    max_genes: int = 100,
    key: str = DEFAULT_KEY,
    fig: AnyFigure | None = None,
) -> AnyFigure:
    """One network of the edges that differ between groups, from :func:`hetnet_omics.get.differential_edges`.

    Of the two groups between which an edge differs most clearly, it has the colour of the one in which it is
    stronger, and is dashed if it is negative there. Its width shows the difference in partial correlation.
    Dark genes are among :func:`hetnet_omics.get.rewired_genes`, whose edges differ as a whole.

    Where no single edge passes, the figure ranks the rewired genes, and says how large a difference the
    cohort could have shown.

    Parameters
    ----------
    adata
        A fitted AnnData, or a saved model.
    groups
        Two or more groups to compare. All by default.
    fdr
        The false discovery rate.
    max_genes
        Of a larger network, draw the genes of the clearest differences.
    key
        Where the fit is stored.
    fig
        A figure or subfigure to draw in.

    Returns
    -------
    The figure.

    Examples
    --------
    >>> ho.pl.difference_network(adata)
    >>> ho.pl.difference_network(adata, ["1", "2"])
    """
    style = GroupStyle(adata, key)
    if len(read_consistent_fit(adata, key).groups) == 1:
        return draw_empty_figure(fig, ONE_GROUP)
    table = get.differential_edges(adata, groups, fdr=fdr, key=key)
    # Without a threshold every gene is listed, and none is established.
    rewired = get.rewired_genes(adata, groups, fdr=fdr, key=key).iloc[: 0 if fdr is None else None]
    if table.empty:
        reason = table.attrs.get("note") or "No edge differs between the groups."
        if rewired.empty:
            return draw_empty_figure(fig, reason, style.model_notes)
        return draw_rewired_genes(fig, rewired, style, [reason, *style.model_notes])
    genes = select_top_genes(table.sort_values(["pvalue", "difference"], ascending=[True, False]), max_genes)
    genes = genes.union(pd.Index(rewired["gene"]), sort=False)[
        : min(len(genes) + _MAX_RANKED_GENES, max_genes)
    ]
    is_rewired = genes.isin(rewired["gene"])
    notes = [
        format_threshold_note(adata, key, fdr, "Differences"),
        *format_test_notes(table),
        *style.model_notes,
    ]

    drawn = _add_stronger_group(select_edges_among(table, genes))
    panel_size = float(np.clip(0.62 * np.sqrt(len(genes)), 2.4, 6))
    width = max(panel_size, _WIDTH)
    fig = get_figure(
        fig,
        (width, panel_size + 0.6 + 0.07 * drawn["stronger"].nunique() + measure_note_height(notes, width)),
    )
    ax = style_axes(fig.add_subplot())
    canvas = Canvas(compute_gene_layout(genes, drawn, drawn["difference"]), measure_panel_side(ax, (1, 1)))
    widest = canvas.compute_max_line_width(len(drawn))
    largest = drawn["difference"].max()
    canvas.set_limits(ax)
    for is_negative, part in drawn.groupby("is_negative"):
        colors = [style.colors[group] for group in part["stronger"]]
        widths = widest * part["difference"] / largest
        canvas.draw_edges(ax, part, widths, edgecolors=colors, linestyle=DASHED if is_negative else "solid")
    counts = count_degrees(drawn, genes)
    fills = np.where(is_rewired, INK, _DEFAULT_NODE_COLOR)
    canvas.draw_genes(
        ax,
        (counts + 1) / max(counts.max() + 1, 3),
        fills,
        list(counts.sort_values(ascending=False, kind="stable").index),
        key_edges=drawn,
    )
    parts = [format_count(len(drawn), len(table), "differing edge")]
    parts += [format_count(int(is_rewired.sum()), len(rewired), "rewired gene")] * bool(len(rewired))
    ax.set_title(("\n" if len("".join(parts)) > 42 else ", ").join(parts), fontsize=font.title, y=1, pad=3)

    handles = [
        Line2D([], [], color=color, lw=2, label=f"Stronger in {style.format_full_name(group, 18)}")
        for group, color in style.colors.items()
        if group in set(drawn["stronger"])
    ]
    if drawn["is_negative"].any():
        handles.append(Line2D([], [], color=MUTED, ls=DASHED, label="Negative there"))
    handles += make_width_legend(largest, widest, "Difference {:g}")
    if is_rewired.any():
        handles.append(Line2D([], [], ls="", marker="o", ms=4, color=INK, label="Rewired gene"))
    add_legend(fig, handles, notes)
    return fig


def _add_stronger_group(edges: pd.DataFrame) -> pd.DataFrame:
    """Adds in which group of its clearest pair each edge is ``stronger``, and if it ``is_negative``."""
    higher, lower = (
        np.array([edges.at[row, f"group_{group}"] for row, group in edges[panel_size].items()])
        for panel_size in ("higher", "lower")
    )
    is_negative = -lower > higher
    return edges.assign(
        stronger=np.where(is_negative, edges["lower"], edges["higher"]), is_negative=is_negative
    )


def draw_rewired_genes(
    fig: AnyFigure | None, rewired: pd.DataFrame, style: GroupStyle, notes: list[str]
) -> AnyFigure:
    """Bars for the most clearly rewired genes, each with the pair of groups between which it differs."""
    top = rewired.nsmallest(_MAX_RANKED_GENES, "pvalue").sort_values("effect", ascending=False)
    fig = get_figure(fig, (_WIDTH, 0.8 + 0.14 * max(len(top), 3) + measure_note_height(notes, _WIDTH)))
    ax = style_axes(fig.add_subplot())
    ax.barh(range(len(top)), top["effect"], 0.65, color=MUTED)
    ax.set_yticks(range(len(top)), [truncate_name(gene) for gene in top["gene"]])
    ax.set(xlabel="Total difference in its edges", ylim=(max(len(top), 3) - 0.4, -0.6))
    ax.tick_params(axis="y", length=0)
    ax.locator_params(axis="x", nbins=3)
    ax.set_title(format_count(len(top), len(rewired), "rewired gene"), fontsize=font.title)
    for row, pair in enumerate(top[["group_a", "group_b"]].to_numpy() if len(style.colors) > 2 else []):
        text = " vs ".join(style.names(pair, 16))
        ax.annotate(
            text,
            (1, row),
            (3, 0),
            ax.get_yaxis_transform(),
            "offset points",
            va="center",
            size=font.name,
            color=MUTED,
        )
    add_legend(fig, notes=notes)
    return fig
