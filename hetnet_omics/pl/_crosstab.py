"""A cross-tabulation as a heatmap."""

import numpy as np
from anndata import AnnData
from matplotlib.axes import Axes

from .. import tl
from .._disclosure.counts import format_bound, format_count, suppress_counts
from .._parsing.columns import as_names
from .._schema.keys import DEFAULT_KEY
from .._text.pvalues import format_pvalue
from ._drawing.colorbar import add_colorbar
from ._drawing.font import font
from ._drawing.groups import GroupStyle
from ._drawing.notes import add_footnote, measure_note_height
from ._drawing.style import INK, MUTED, format_group_title, get_axes, label_columns
from ._drawing.test_label import describe_test


def crosstab(
    adata: AnnData,
    other: str,
    *,
    groupby: str = DEFAULT_KEY,
    rng: int | np.random.Generator | None = 0,
    min_count: int = 1,
    ax: Axes | None = None,
) -> Axes:
    """Draw the counts of :func:`hetnet_omics.tl.crosstab`, shaded by their fraction of each group.

    If the groups differ in who has a label, the patients without one have a row, and the title says so.

    Parameters
    ----------
    adata
        The cohort.
    other
        The ``.obs`` column to compare with.
    groupby
        The ``.obs`` column with the groups.
    rng
        A seed or a generator for the permutation test of a sparse table.
    min_count
        For a figure to share. Smaller counts are hidden, and that group's largest count and the totals of
        the rows concerned become lower bounds.
    ax
        Where to draw.

    Returns
    -------
    The axes.

    Examples
    --------
    >>> ho.pl.crosstab(adata, "SUBTYPE")
    """
    result = tl.crosstab(adata, other, groupby=groupby, rng=rng)
    table = result.table
    counts = table.iloc[:-1, :-1]
    n_levels, n_groups = counts.shape
    style = GroupStyle(adata, groupby)
    other_style = GroupStyle(adata, other)
    levels = other_style.names(table.index, 26)
    notes = as_names(style.patient_notes + other_style.patient_notes)
    width = 1.2 + 0.06 * max(map(len, levels)) + max(1.5, 0.36 * (n_groups + 1))
    height = 0.9 + 0.04 * min(22, max(map(len, table.columns))) + max(1.3, 0.22 * (n_levels + 1))
    ax = get_axes(ax, (width, height + measure_note_height(notes, width)))

    bounds, is_exact = suppress_counts(counts, min_count)
    group_sizes = counts.sum().to_numpy()
    cells = [
        [
            format_bound(*cell, min_count)
            for cell in zip([*row, row.sum()], [*exact, exact.all()], strict=True)
        ]
        for row, exact in zip(bounds, is_exact, strict=True)
    ]
    for row, exact, texts in zip(bounds, is_exact, cells, strict=True):
        if not row.any() and (~exact).sum() > 1:  # The sum of several small counts need not be small.
            texts[-1] = "–"
    cells.append([format_count(size, min_count) for size in (*group_sizes, group_sizes.sum())])
    percentages = 100 * bounds / group_sizes
    mesh = ax.pcolormesh(percentages, cmap="Purples", vmin=0, vmax=100, edgecolors="white", lw=0.8)
    for (row, column), text in np.ndenumerate(cells):
        is_margin = row == n_levels or column == n_groups
        color = MUTED if is_margin else "white" if percentages[row, column] > 62 else INK
        ax.text(column + 0.5, row + 0.5, str(text), ha="center", va="center", size=font.small, color=color)
    ax.bar(
        np.arange(n_groups) + 0.5,
        0.2,
        0.94,
        n_levels + 1,
        color=[style.colors[label] for label in counts],
    )

    label_columns(ax, np.arange(n_groups + 1) + 0.5, style.names(table.columns), max_length=5)
    ax.set_yticks(np.arange(n_levels + 1) + 0.5, levels)
    ax.set(xlim=(0, n_groups + 1), ylim=(n_levels + 1.2, 0))
    ax.set(xlabel=format_group_title(adata, groupby), ylabel=format_group_title(adata, other))
    ax.tick_params(length=0)
    ax.spines[:].set_visible(False)
    title = f"Adjusted Rand index {result.adjusted_rand:z.2f}"
    if result.has_informative_missingness:
        missingness = f"Missingness differs by group, {format_pvalue(result.missing_pvalue)}"
        title = f"{missingness}\n{title} (labelled only)"
    if not np.isnan(result.pvalue):
        title += f"\n{describe_test(result.test, result.pvalue)}"
    ax.set_title(title, loc="left", fontsize=font.title)
    add_colorbar(mesh, [ax], "% of group", shrink=0.6, aspect=14)
    add_footnote(ax, notes)
    return ax
