"""Samples flowing between groupings."""

from collections.abc import Iterable
from itertools import pairwise

import numpy as np
import pandas as pd
from anndata import AnnData
from matplotlib.axes import Axes
from matplotlib.collections import PolyCollection

from .._cohort.groups import read_labels
from .._parsing.columns import as_names
from .._schema.keys import DEFAULT_KEY
from ._drawing.font import font
from ._drawing.groups import GroupStyle
from ._drawing.notes import add_footnote, measure_note_height
from ._drawing.style import draw_empty_panel, format_group_title, get_axes

_HALF_WIDTH = 0.025  # of a bar, where columns are 1 apart
_RIBBON_X = np.linspace(0, 1, 30)
_RIBBON_SMOOTHSTEP = _RIBBON_X**2 * (3 - 2 * _RIBBON_X)


def alluvial(
    adata: AnnData, other: str | Iterable[str], *, groupby: str = DEFAULT_KEY, ax: Axes | None = None
) -> Axes:
    """Draw how the samples of each group spread over other labels, as ribbons in the group's colour.

    Samples that lack any of the labels are left out. Each label shows its count.

    Parameters
    ----------
    adata
        The cohort.
    other
        One ``.obs`` column or several, such as a subtype or another method's groups.
    groupby
        The ``.obs`` column with the groups, drawn first.
    ax
        Where to draw.

    Returns
    -------
    The axes.

    Examples
    --------
    >>> ho.pl.alluvial(adata, ["SUBTYPE", "ER_STATUS"])
    """
    names = [groupby, *as_names(other)]
    if len(names) < 2:
        raise ValueError("other must name at least one column of .obs.")
    labels = pd.DataFrame({step: read_labels(adata, name).array for step, name in enumerate(names)}).dropna()
    max_levels = labels.nunique().max()
    label_length = sum(
        min(20, labels[step].astype(str).map(len).to_numpy().max(initial=0)) for step in (0, len(names) - 1)
    )
    styles = [GroupStyle(adata, name) for name in names]
    notes = as_names(note for style in styles for note in style.patient_notes)
    width = 1.3 + 1.9 * (len(names) - 1) + 0.06 * label_length
    ax = get_axes(ax, (width, max(3.0, 0.6 + 0.3 * max_levels) + measure_note_height(notes, width)))
    if labels.empty:
        return draw_empty_panel(ax, "No sample has all of these labels.")

    # The spacing keeps the labels of even the smallest levels apart.
    spacing = len(labels) * min(0.07, 0.9 / max_levels)
    tops = {}
    for step, style in enumerate(styles):
        sizes = labels[step].groupby(labels[step], observed=True).size()
        spans = sizes + spacing
        tops[step] = spans.cumsum() - spans - (spans.sum() - spacing) / 2
        fills = [style.colors[label] for label in sizes.index]
        ax.bar(
            step,
            sizes,
            2 * _HALF_WIDTH,
            tops[step],
            color=fills,
            edgecolor=fills,
            lw=0.4,
            zorder=2,
            clip_on=False,
        )
        for (label, size), top in zip(sizes.items(), tops[step], strict=True):
            direction = 1 if step else -1
            ax.annotate(
                f"{style.name(label, 20)} ({size})",
                (step + direction * _HALF_WIDTH, top + size / 2),
                (3 * direction, 0),
                textcoords="offset points",
                annotation_clip=False,
                ha="left" if step else "right",
                va="center",
                size=font.small,
                bbox={"facecolor": "white", "alpha": 0.7, "pad": 0.8, "lw": 0},
            )
    for left, right in pairwise(labels):
        _draw_ribbons(ax, labels, left, tops[left], tops[right], styles[0].colors)

    half_extent = (len(labels) + spacing * max_levels) / 2
    ax.set(xlim=(-_HALF_WIDTH, len(names) - 1 + _HALF_WIDTH), ylim=(half_extent, -half_extent), yticks=[])
    ax.set_xticks(range(len(names)), [format_group_title(adata, name) for name in names])
    ax.tick_params(length=0, labelsize=font.label)
    ax.spines[:].set_visible(False)
    add_footnote(ax, notes)
    return ax


def _draw_ribbons(
    ax: Axes,
    labels: pd.DataFrame,
    step: int,
    left_tops: pd.Series,
    right_tops: pd.Series,
    colors: dict[str, str],
) -> None:
    """One ribbon for each group and pair of labels. Within a bar, ribbons are stacked by group."""
    ends = labels[[0, step, step + 1]].set_axis(["group", "left", "right"], axis=1)
    sizes = ends.groupby(list(ends), observed=True).size()
    above = {end: sizes.groupby(level=end, observed=True).cumsum() - sizes for end in ("left", "right")}
    x = step + _HALF_WIDTH + (1 - 2 * _HALF_WIDTH) * _RIBBON_X
    outlines = []
    for ((_, left, right), size), above_left, above_right in zip(sizes.items(), *above.values(), strict=True):
        start = left_tops[left] + above_left
        end = right_tops[right] + above_right
        top = start + (end - start) * _RIBBON_SMOOTHSTEP
        outlines.append(np.column_stack([np.r_[x, x[::-1]], np.r_[top, top[::-1] + size]]))
    fills = [colors[group] for group in sizes.index.get_level_values("group")]
    ax.add_collection(PolyCollection(outlines, facecolors=fills, alpha=0.55, linewidths=0))
