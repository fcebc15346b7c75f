"""Genes as dots and edges as arcs."""

from collections.abc import Sequence
from typing import Any

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.collections import PathCollection
from matplotlib.lines import Line2D
from matplotlib.path import Path
from matplotlib.transforms import offset_copy

from .font import font
from .names import HideCrowded, truncate_name
from .style import FAINT, INK, MUTED

ENDS = ["gene_a", "gene_b"]
DASHED = (0, (2.5, 1))
_EDGE_CURVATURE = 0.1  # so that an edge is not mistaken for two where it passes a gene
# The direction from a dot to its name, and the name's alignment.
_BELOW = (0, -1, "center", "top")
_ABOVE = (0, 1, "center", "bottom")
_RIGHT = (1, 0, "left", "center")
_LEFT = (-1, 0, "right", "center")


class Canvas:
    """The scale of dots, lines and names for genes at ``positions``, in a panel of this side in points."""

    def __init__(self, positions: pd.DataFrame, panel_size: float) -> None:
        self.positions = positions
        self.spacing = panel_size / np.sqrt(max(len(positions), 25))  # points for each gene
        self.name_size = float(np.clip(self.spacing / 4.5, font.crowded, font.small))
        self._margin = min(3 * self.name_size / panel_size, 0.2)  # for the names of the outermost genes
        self._foot = max(0.8 * self._margin, 0.055)
        self._slack = max(np.sqrt(10 / max(len(positions), 1)) - 1, 0) / 2  # keeps a few genes together

    def compute_max_line_width(self, n_edges: float) -> float:
        """In points. Dense networks get thinner lines."""
        mean_degree = 2 * n_edges / max(len(self.positions), 1)
        return min(0.13 * self.spacing, 3.0) * np.sqrt(7 / max(mean_degree, 7))

    def set_limits(self, ax: Axes) -> None:
        panel_size = self._margin + self._slack
        foot = self._foot + self._slack
        ax.set(xlim=(-panel_size, 1 + panel_size), ylim=(-foot, 1.055 + self._slack), xticks=[], yticks=[])
        ax.spines[:].set(visible=True, color=FAINT)

    def draw_edges(self, ax: Axes, edges: pd.DataFrame, widths: pd.Series, **style: Any) -> None:
        """``style`` goes to matplotlib's ``PathCollection``."""
        start, end = (self.positions.loc[edges[column]].to_numpy() for column in ENDS)
        control_points = (start + end) / 2 + _EDGE_CURVATURE * (end - start)[:, ::-1] * [1, -1]
        codes = [Path.MOVETO, Path.CURVE3, Path.CURVE3]
        curves = [Path(points, codes) for points in np.stack([start, control_points, end], axis=1)]
        linewidths = np.maximum(widths.to_numpy(), 0.2)
        ax.add_collection(
            PathCollection(curves, facecolors="none", linewidths=linewidths, **style), autolim=False
        )

    def draw_genes(
        self,
        ax: Axes,
        sizes: pd.Series,
        fills: np.ndarray,
        named: Sequence[str],
        key_edges: pd.DataFrame | None = None,
    ) -> None:
        """Dots of ``sizes`` between 0 and 1, and as many of the ``named`` as fit, in that order.

        A name stands below its dot. Given ``key_edges``, it tries each side, first the one away from them.
        """
        diameters = min(self.spacing, 28) * (0.11 + 0.29 * sizes)
        ax.scatter(
            self.positions["x"], self.positions["y"], diameters**2, fills, lw=0.3, ec="white", zorder=2
        )
        backing = {"facecolor": "white", "edgecolor": "none", "alpha": 0.7, "pad": 0.2}
        style: dict[str, Any] = {"size": self.name_size, "color": INK, "bbox": backing, "in_layout": False}
        texts = []
        placements = {}
        heights = {} if key_edges is None else self._compute_neighbour_heights(key_edges)
        for gene, x, y in self.positions.loc[list(named)].itertuples():
            order = [_BELOW]
            if key_edges is not None:
                is_upper_end = heights.get(gene, y) < y
                order = [_ABOVE, _RIGHT, _LEFT, _BELOW] if is_upper_end else [_BELOW, _RIGHT, _LEFT, _ABOVE]
            distance = diameters[gene] / 2 + 0.5
            sides: list[dict[str, Any]] = [
                {
                    "transform": offset_copy(
                        ax.transData, ax.figure.figure, dx * distance, dy * distance, "points"
                    ),
                    "ha": ha,
                    "va": va,
                }
                for dx, dy, ha, va in order
            ]
            texts.append(ax.text(x, y, truncate_name(gene), **sides[0], **style))
            if len(sides) > 1:
                placements[texts[-1]] = sides
        ax.add_artist(HideCrowded(texts, placements=placements))

    def _compute_neighbour_heights(self, edges: pd.DataFrame) -> dict[str, float]:
        """The mean ``y`` of each gene's neighbours."""
        ends = edges[ENDS].to_numpy()
        return self.positions["y"][ends[:, ::-1].ravel()].groupby(ends.ravel()).mean().to_dict()


def measure_panel_side(ax: Axes, shape: tuple[int, int] | None) -> float:
    """The shorter side in points. The layout of a new grid is not final, so its fraction is used."""
    pixels = ax.bbox.size if shape is None else 0.9 * np.divide(ax.figure.bbox.size, shape[::-1])
    return float(min(pixels) * 72 / ax.figure.dpi)


def select_edges_among(edges: pd.DataFrame, genes: pd.Index) -> pd.DataFrame:
    """The edges that join two of these genes."""
    return edges[edges["gene_a"].isin(genes) & edges["gene_b"].isin(genes)]


def count_degrees(edges: pd.DataFrame, genes: pd.Index) -> pd.Series:
    """Each gene's number of edges."""
    return pd.Series(edges[ENDS].to_numpy().ravel()).value_counts().reindex(genes, fill_value=0)


def select_top_genes(edges: pd.DataFrame, limit: int) -> pd.Index:
    """The genes of as many of the first edges as have at most ``limit`` between them."""
    if limit < 2:
        raise ValueError(f"max_genes must be at least 2, not {limit!r}.")
    genes = pd.Index(edges[ENDS].to_numpy().ravel()).unique()[:limit]
    return genes[count_degrees(select_edges_among(edges, genes), genes) > 0]


def make_width_legend(largest: float, widest: float, label: str) -> list[Line2D]:
    """Two lines that explain the widths. ``label`` has a placeholder for the value."""
    values = [float(f"{value:.{1 + (value > 1)}g}") for value in (largest / 3, largest)]
    return [
        Line2D([], [], color=MUTED, lw=value / largest * widest, label=label.format(value))
        for value in values
    ]
