"""The patients in two dimensions."""

from collections.abc import Sequence
from typing import Literal

import numpy as np
import pandas as pd
from anndata import AnnData
from matplotlib import colormaps
from matplotlib.axes import Axes

from .._cohort.gene_checks import check_unique_genes
from .._cohort.groups import read_column, read_labels
from .._cohort.layers import read_layer
from .._consistency.checksums import read_consistent_fit
from .._consistency.factor_scores import read_factor_scores
from .._genes.find_sets import find_sets
from .._genes.gene_sets import GeneSetSource
from .._genes.names import GeneMatcher
from .._parsing.columns import as_variable, is_categorical
from .._schema.fit import has_fit, read_fit
from .._schema.keys import DEFAULT_KEY
from .._schema.prediction import get_expression_layer
from ._drawing.colorbar import add_colorbar
from ._drawing.font import font
from ._drawing.groups import GroupStyle
from ._drawing.notes import add_footnote
from ._drawing.style import (
    COLUMN_WIDTH,
    FAINT,
    MAX_VECTOR_MARKS,
    escape_text,
    format_group_title,
    get_axes,
)

type EmbeddingMethod = Literal["pca", "umap", "tsne"]

_AXIS_TITLES = {"pca": "PC", "umap": "UMAP", "tsne": "t-SNE"}
_MIN_SAMPLES = 10
_MIN_GENES = 3
_MIN_SET_SIZE = 2
_N_COMPONENTS = 30  # that UMAP and t-SNE start from
_N_NEIGHBORS = 15
_PERPLEXITY = 30
_MAX_Z_SCORE = 3
_COLOR_QUANTILES = (0.02, 0.98)
_MAX_LEGEND_ROWS = 20


def embedding(
    adata: AnnData,
    color: str | Sequence[str] | None = None,
    *,
    method: EmbeddingMethod = "pca",
    gene_sets: GeneSetSource | None = None,
    layer: str | None = None,
    rng: int | np.random.Generator | None = 0,
    key: str = DEFAULT_KEY,
    ax: Axes | None = None,
) -> Axes:
    """Draw the samples in two dimensions of their expression, as scanpy embeds them. Nothing is stored.

    The embedding uses the standardised genes, clipped at 3 standard deviations. It knows nothing of the
    groups or the covariates, and needs no fit.

    Parameters
    ----------
    adata
        The cohort.
    color
        A column of ``.obs``, a factor, a gene, the name of a set in ``gene_sets``, or a list of genes. A set
        or a list is scored by :func:`scanpy.tl.score_genes`: its mean z-score less that of control genes.
        By default the fit's groups.
    method
        ``"pca"`` is a linear projection. ``"umap"`` and ``"tsne"`` show neighbourhoods, and can draw gaps in
        a continuum. UMAP compiles for several seconds at its first call.
    gene_sets
        Anything that :func:`hetnet_omics.datasets.gene_sets` takes.
    layer
        The expression layer. By default the one that was fitted, or ``.X``.
    rng
        A seed or a generator for UMAP and t-SNE.
    key
        Where the fit is stored.
    ax
        Where to draw.

    Returns
    -------
    The axes.

    Examples
    --------
    >>> ho.pl.embedding(adata)
    >>> ho.pl.embedding(adata, "factor_1")
    """
    if method not in _AXIS_TITLES:
        raise ValueError(f"method must be 'pca', 'umap' or 'tsne', not {method!r}.")
    if layer is None and has_fit(adata, key):
        layer = get_expression_layer(adata, read_fit(adata, key), key)
    standardized = _standardize_expression(adata, layer)
    color = key if color is None and key in adata.obs else color
    values = None if color is None else _read_color_values(adata, standardized, color, gene_sets, layer, key)
    x, y = _compute_coordinates(standardized, method, rng).T

    ax = get_axes(ax, (COLUMN_WIDTH + 0.9, COLUMN_WIDTH))
    marks = {"s": np.clip(4000 / len(x), 3, 20), "linewidths": 0, "rasterized": len(x) > MAX_VECTOR_MARKS}
    titles = [f"{_AXIS_TITLES[method]} {number}" for number in (1, 2)]
    if method == "pca":
        fractions = standardized.uns["pca"]["variance_ratio"]
        titles = [f"{title} ({fraction:.0%})" for title, fraction in zip(titles, fractions, strict=False)]
    else:
        ax.set(xticks=[], yticks=[])
    ax.set(xlabel=titles[0], ylabel=titles[1])
    if values is None:
        ax.scatter(x, y, **marks)
    elif is_categorical(values):
        _draw_levels(
            ax, x, y, values, GroupStyle(adata, str(color)), marks, format_group_title(adata, str(color))
        )
    else:
        low, high = values.quantile(_COLOR_QUANTILES)
        colormap = colormaps["viridis"].with_extremes(bad=FAINT)
        points = ax.scatter(x, y, c=values, cmap=colormap, vmin=low, vmax=high, plotnonfinite=True, **marks)
        add_colorbar(points, [ax], escape_text(values.name, 40, max_lines=2), shrink=0.6)
    return ax


def _standardize_expression(adata: AnnData, layer: str | None) -> AnnData:
    """The varying genes as clipped z-scores, with a missing value at its gene's mean."""
    import scanpy as sc

    check_unique_genes(adata.var_names)
    frame = pd.DataFrame(read_layer(adata, layer)).replace([np.inf, -np.inf], np.nan)
    is_varying = (frame.max() > frame.min()).to_numpy()
    if adata.n_obs < _MIN_SAMPLES or is_varying.sum() < _MIN_GENES:
        raise ValueError(
            f"An embedding needs {_MIN_SAMPLES} samples and {_MIN_GENES} varying genes, and there are "
            f"{adata.n_obs} and {is_varying.sum()}."
        )
    values = frame.to_numpy()[:, is_varying]
    values = np.where(np.isnan(values), frame.mean().to_numpy()[is_varying], values)
    standardized = AnnData(values, var=pd.DataFrame(adata.var)[is_varying].copy())
    sc.pp.scale(standardized, max_value=_MAX_Z_SCORE)
    return standardized


def _compute_coordinates(
    standardized: AnnData, method: str, rng: int | np.random.Generator | None
) -> np.ndarray:
    import scanpy as sc

    n_components = min(2 if method == "pca" else _N_COMPONENTS, min(standardized.shape) - 1)
    sc.pp.pca(standardized, n_components, mask=None, rng=0)
    components = np.asarray(standardized.obsm["X_pca"])
    if method == "pca":
        return components
    reduced = AnnData(components)
    if method == "umap":
        sc.pp.neighbors(reduced, min(_N_NEIGHBORS, reduced.n_obs - 1), n_pcs=0, rng=rng)
        sc.tl.umap(reduced, rng=rng)
    else:
        sc.tl.tsne(reduced, n_pcs=0, perplexity=min(_PERPLEXITY, (reduced.n_obs - 1) / 3), rng=rng)
    return np.asarray(reduced.obsm[f"X_{method}"])


def _read_color_values(
    adata: AnnData,
    standardized: AnnData,
    color: str | Sequence[str],
    gene_sets: GeneSetSource | None,
    layer: str | None,
    key: str,
) -> pd.Series:
    """One value for each sample, under the name that the legend shows."""
    if not isinstance(color, str):
        return _score_gene_set(standardized, "Gene set", color)
    if color not in adata.obs:
        if has_fit(adata, key) and color in read_fit(adata, key).factors:
            scores = read_factor_scores(adata, read_consistent_fit(adata, key), key)
            return scores[color].rename(color.replace("factor_", "Factor "))
        if color in adata.var_names:
            return pd.Series(read_layer(adata, layer, adata.var_names.get_indexer([color]))[:, 0], name=color)
        if gene_sets is not None:
            ((title, genes),) = find_sets([color], gene_sets).items()
            return _score_gene_set(standardized, title, genes)
    values = as_variable(read_column(adata, color))
    return read_labels(adata, color) if is_categorical(values) or has_fit(adata, color) else values


def _score_gene_set(standardized: AnnData, title: str, genes: Sequence[str]) -> pd.Series:
    import scanpy as sc

    members = GeneMatcher(pd.DataFrame(standardized.var)).labels(genes)
    if not _MIN_SET_SIZE <= len(members) <= standardized.n_vars - _MIN_SET_SIZE:
        raise ValueError(
            f"{title} has {len(members)} of the cohort's {standardized.n_vars} varying genes. A score needs "
            f"at least {_MIN_SET_SIZE} in the set, and as many outside it as controls."
        )
    # Standardised genes share one mean, so the controls come from as few bins as scanpy allows.
    sc.tl.score_genes(standardized, members, ctrl_as_ref=True, ctrl_size=standardized.n_vars, n_bins=2, rng=0)
    return pd.Series(standardized.obs["score"].to_numpy(), name=f"{title} score ({len(members)} genes)")


def _draw_levels(
    ax: Axes, x: np.ndarray, y: np.ndarray, levels: pd.Series, style: GroupStyle, marks: dict, title: str
) -> None:
    if (is_missing := levels.isna().to_numpy()).any():
        ax.scatter(x[is_missing], y[is_missing], color=FAINT, label="Missing", **marks)
    for label in levels.cat.categories:
        members = (levels == label).to_numpy()
        ax.scatter(x[members], y[members], color=style.colors[label], label=style.name(label), **marks)
    ax.legend(
        ax.collections,
        [str(points.get_label()) for points in ax.collections],
        title=title,
        loc="upper left",
        bbox_to_anchor=(1, 1),
        ncols=-(-len(ax.collections) // _MAX_LEGEND_ROWS),
        frameon=False,
        fontsize=font.legend,
        title_fontsize=font.legend,
    )
    add_footnote(ax, style.patient_notes)
