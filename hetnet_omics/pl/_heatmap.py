"""Expression and regulators of every sample, by group."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
import pandas as pd
from anndata import AnnData
from matplotlib.axes import Axes
from matplotlib.colors import Colormap, LinearSegmentedColormap, Normalize

from .. import tl
from .._cohort.groups import read_groups
from .._cohort.layers import read_layer
from .._cohort.ploidy import get_ploidy_divisors
from .._cohort.regulators import get_source_features, has_source, read_source_values
from .._parsing.columns import as_names
from .._schema.fit import has_fit, read_fit
from .._schema.keys import DEFAULT_KEY
from .._schema.prediction import get_expression_layer
from .._stats.copy_number import find_neutral_level
from .._text.names import format_names
from .._text.titles import format_source_title
from ._drawing.colorbar import add_colorbar
from ._drawing.groups import GroupStyle
from ._drawing.names import label_ticks, truncate_name
from ._drawing.notes import add_legend, measure_note_height
from ._drawing.style import FAINT, INK, PAGE_WIDTH, SIGNED, AnyFigure, escape_text, get_figure, style_axes
from ._drawing.tracks import Track, make_column_track, make_level_track, make_track_legends

_PRESENCE = LinearSegmentedColormap.from_list("presence", ["#f7f7f7", INK])
_Z_SCORES = Normalize(-2.5, 2.5)
_MIN_LABEL_SPACING = 0.8  # font sizes; gene symbols are capitals, which are about 0.73 high
# inches
_ROW_HEIGHT = 0.105
_TRACK_HEIGHT = 0.14
_LEGEND_ROW = 0.15


class _Block(NamedTuple):
    label: str
    values: pd.DataFrame  # samples by rows of the heatmap
    colormap: Colormap
    norm: Normalize


def heatmap(
    adata: AnnData,
    genes: Sequence[str] | None = None,
    *,
    groupby: str = DEFAULT_KEY,
    annotate: str | Sequence[str] = (),
    n_genes: int = 25,
    layer: str | None = None,
    cna: str | None = "cna",
    regulators: str | Sequence[str] | None = None,
    fig: AnyFigure | None = None,
) -> AnyFigure:
    """Expression above copy number and other regulators, with one column a sample, sorted by group.

    Groups can differ in their networks and not in mean expression, so a flat heatmap is no evidence against
    them. A single group is sorted along its first principal component, with its top-loading genes.
    Samples without a group are left out, and missing values are grey.

    Parameters
    ----------
    adata
        The cohort.
    genes
        The rows, in this order. By default each group's top markers from :func:`hetnet_omics.tl.markers`,
        among the genes of the fit if ``groupby`` names one.
    groupby
        A categorical column of ``.obs``.
    annotate
        Columns of ``.obs``, categorical or numeric, to draw as tracks above the heatmap.
    n_genes
        How many genes to choose. Each group contributes equally many.
    layer
        The expression layer. By default the one that was fitted, or else ``.X``.
    cna
        Where copy number is. The default is skipped if the cohort has none, and ``None`` always is.
    regulators
        Other layers or ``.obsm`` entries, such as methylation or mutations. By default those of the fit. A
        layer shows the same genes, and an entry the features that differ most between the groups.
    fig
        A figure or subfigure to draw in.

    Returns
    -------
    The figure.

    Examples
    --------
    >>> ho.pl.heatmap(adata, annotate=["SUBTYPE", "ER_STATUS", "AGE"])
    """
    groups = read_groups(adata, groupby).reset_index(drop=True).dropna().sort_values(kind="stable")
    style = GroupStyle(adata, groupby)
    candidates = adata.var_names
    sources = as_names(regulators)
    if has_fit(adata, groupby):
        fit = read_fit(adata, groupby)
        layer = layer or get_expression_layer(adata, fit, groupby)
        candidates = candidates.intersection(fit.genes.index)
        if regulators is None:
            fitted = as_names(fit.regulators.get("source"))
            sources = [source for source in fitted if source != "cna" and has_source(adata, source)]
    if cna is not None and (cna != "cna" or has_source(adata, cna)):
        sources = as_names([cna, *sources])
    if genes is not None:
        candidates = pd.Index(as_names(genes))
        if len(absent := candidates.difference(adata.var_names, sort=False)):
            raise KeyError(f"These genes are not in the data: {format_names(absent)}.")
    if len(candidates) == 0 or n_genes < 1:
        raise ValueError("There is no gene to draw. Name some with genes=.")

    expression = read_layer(adata, layer, adata.var_names.get_indexer(candidates))
    scores = _compute_z_scores(pd.DataFrame(expression, columns=candidates).loc[groups.index])
    notes = style.patient_notes
    if groups.nunique() == 1:
        scores = _order_by_first_component(scores, n_genes if genes is None else None)
        groups = groups[scores.index]
        notes = ["One group, sorted by its first principal component.", *notes]
    elif genes is None:
        scores = scores[_select_top_markers(scores, groups, n_genes)]
    blocks = [_Block("Expression (z-score)", scores, SIGNED, _Z_SCORES)]
    blocks += [
        _make_regulator_block(adata, source, source == cna, scores.columns, groups) for source in sources
    ]
    blocks = [block for block in blocks if block.values.size]

    sizes = groups.value_counts(sort=False)
    legend_colors = {f"{style.name(label)} (n = {n:,})": style.colors[label] for label, n in sizes.items()}
    tracks = [make_level_track("Group", groups, legend_colors)]
    tracks += [make_column_track(adata, column, groups.index) for column in as_names(annotate)]
    return _draw_heatmap(fig, tracks, blocks, sizes, notes)


def _compute_z_scores(values: pd.DataFrame) -> pd.DataFrame:
    return (values - values.mean()) / values.std().replace(0, 1)


def _select_top_markers(scores: pd.DataFrame, groups: pd.Series, n_genes: int) -> pd.Index:
    """Each group's best marker, then each one's second best and so on, listed by group."""
    complete = AnnData(scores.fillna(0).set_axis(scores.index.astype(str)))
    complete.obs["group"] = groups.array
    ranked = tl.markers(complete, groupby="group", n_genes=n_genes)
    if ranked.empty:
        return scores.columns[:n_genes]
    chosen = ranked.sort_values(["rank", "auc"], ascending=[True, False]).drop_duplicates("gene")
    return pd.Index(chosen.head(n_genes).sort_values(["group", "rank"])["gene"])


def _order_by_first_component(scores: pd.DataFrame, n_genes: int | None) -> pd.DataFrame:
    """Samples sorted by the first principal component, with its ``n_genes`` top-loading genes, or all."""
    from sklearn.utils.extmath import randomized_svd

    samples, _, (loadings,) = randomized_svd(scores.fillna(0).to_numpy(), 1, random_state=0)
    scores = scores.iloc[samples[:, 0].argsort()]
    if n_genes is None:
        return scores
    strongest = np.argsort(-np.abs(loadings))[:n_genes]
    return scores.iloc[:, strongest[loadings[strongest].argsort()]]


def _make_regulator_block(
    adata: AnnData, source: str, is_cna: bool, genes: pd.Index, groups: pd.Series
) -> _Block:
    features = get_source_features(adata, source)
    all_values = read_source_values(adata, source) / get_ploidy_divisors(adata, source)
    values = pd.DataFrame(all_values, columns=features).loc[groups.index]
    if source in adata.obsm:
        means = _compute_z_scores(values).groupby(groups, observed=True).mean().fillna(0)
        between = groups.value_counts(sort=False) @ means**2
        rows = between.nlargest(len(genes)).index
    else:
        rows = genes
    values = values[rows].dropna(axis=1, how="all")
    title = format_source_title(source)
    label = escape_text(title[:1].upper() + title[1:], 24, max_lines=1)
    if is_cna:
        neutral = find_neutral_level(all_values)
        limit = max(np.quantile((values - neutral).abs().fillna(0), 0.995), 0.5) if values.size else 1
        return _Block(label, values, SIGNED, Normalize(neutral - limit, neutral + limit))
    if np.isin(values.fillna(0), (0, 1)).all():
        return _Block(label, values, _PRESENCE, Normalize(0, 1))
    return _Block(f"{label}\n(z-score)", _compute_z_scores(values), SIGNED, _Z_SCORES)


def _draw_heatmap(
    fig: AnyFigure | None, tracks: list[Track], blocks: list[_Block], sizes: pd.Series, notes: list[str]
) -> AnyFigure:
    entries, n_legend_columns = make_track_legends(tracks)
    heights = [np.clip(_ROW_HEIGHT * block.values.shape[1], 1.2, 16) for block in blocks]
    heights.insert(0, _TRACK_HEIGHT * len(tracks))
    legend_height = _LEGEND_ROW * len(entries) / n_legend_columns + measure_note_height(notes, PAGE_WIDTH)
    fig = get_figure(fig, (PAGE_WIDTH, sum(heights) + legend_height + 0.45))
    top, *panels = map(style_axes, fig.subplots(len(heights), height_ratios=heights))

    _draw_image(top, np.stack([track.colors for track in tracks]), sizes)
    top.set_yticks(range(len(tracks)), [truncate_name(track.title) for track in tracks])
    top.hlines(np.arange(len(tracks) - 1) + 0.5, -0.5, sizes.sum() - 0.5, color="white", lw=1)
    for ax, height, (label, values, colormap, norm) in zip(panels, heights[1:], blocks, strict=True):
        _draw_image(ax, values.to_numpy().T, sizes, colormap.with_extremes(bad=FAINT), norm)
        label_ticks(ax.yaxis, values.columns, np.zeros(values.shape[1]), _MIN_LABEL_SPACING)
        add_colorbar(ax.images[0], [ax], label, shrink=min(1, 1.2 / height), aspect=14)
    legend = add_legend(fig, entries, notes, ncols=n_legend_columns, handlelength=1)
    for text, entry in zip(legend.get_texts(), entries, strict=True):
        text.set_fontweight("normal" if entry.get_visible() else "bold")
    return fig


def _draw_image(
    ax: Axes,
    values: np.ndarray,
    sizes: pd.Series,
    colormap: Colormap | None = None,
    norm: Normalize | None = None,
) -> None:
    # A copy of the scale, which the user may change in one figure alone.
    norm = norm and Normalize(norm.vmin, norm.vmax)
    ax.imshow(values, cmap=colormap, norm=norm, aspect="auto", interpolation="none")
    for boundary in sizes.cumsum().iloc[:-1]:
        ax.axvline(boundary - 0.5, color="black", lw=0.6)
    ax.set_xticks([])
    ax.spines[:].set_visible(False)
