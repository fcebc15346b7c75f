"""More gene names than may fit. Which are visible is decided when the figure is drawn, at whatever size."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
from matplotlib.artist import Artist
from matplotlib.axis import Axis
from matplotlib.backend_bases import RendererBase
from matplotlib.text import Text
from matplotlib.ticker import FuncFormatter, Locator

from .font import font
from .style import escape_text

_LABEL_SPACING = 1.15  # font sizes


def truncate_name(name: object) -> str:
    """A name on one line, cut if it would squeeze the panel."""
    return escape_text(name, 22, max_lines=1)


def label_ticks(
    axis: Axis, names: Sequence[str], importance: np.ndarray, min_spacing: float = _LABEL_SPACING
) -> None:
    """Name the rows or columns 0, 1, ... of a heatmap: all if they fit, or else the most important.

    All fit if they are ``min_spacing`` font sizes apart.
    """
    size = font.name
    axis.set_major_locator(_NonOverlappingLocator(np.argsort(-importance, kind="stable"), size, min_spacing))
    axis.set_major_formatter(FuncFormatter(lambda position, _: truncate_name(names[round(position)])))
    axis.set_tick_params(labelsize=size, length=1.5, pad=1, labelrotation=90 * (axis is axis.axes.xaxis))


class _NonOverlappingLocator(Locator):
    def __init__(self, order: np.ndarray, size: float, min_spacing: float) -> None:
        self.order = order
        self.size = size
        self.min_spacing = min_spacing

    def __call__(self) -> list[float]:
        assert isinstance(self.axis, Axis)
        ax = self.axis.axes
        length = (ax.bbox.width if self.axis is ax.xaxis else ax.bbox.height) * 72 / ax.figure.dpi
        spacing = max(length, 1) / abs(np.diff(self.axis.get_view_interval())[0]) / self.size
        half_extent = 0 if spacing >= self.min_spacing else int(_LABEL_SPACING / spacing)
        free = np.ones(len(self.order), dtype=bool)
        ticks = []
        for position in self.order:
            if free[position]:
                free[max(position - half_extent, 0) : position + half_extent + 1] = False
                ticks.append(float(position))
        return sorted(ticks)


class HideCrowded(Artist):
    """Hides a text that comes within ``gap`` points of an earlier one or, if ``within``, leaves the axes.

    ``placements`` has, for some texts, the properties of each position to try first, in order.
    """

    zorder = -1  # so that it acts before the texts are drawn

    def __init__(
        self,
        texts: Sequence[Text],
        *,
        within: bool = True,
        gap: float = 0.1,
        placements: Mapping[Text, Sequence[dict[str, Any]]] | None = None,
    ) -> None:
        super().__init__()
        self.texts = texts
        self.within = within
        self.gap = gap
        self.placements = placements or {}
        self.set_in_layout(False)

    def draw(self, renderer: RendererBase) -> None:
        assert self.axes is not None
        panel = self.axes.bbox
        gap = np.asarray(renderer.points_to_pixels(self.gap)).item()
        taken = np.zeros((0, 4))
        for text in self.texts:
            text.set_visible(True)
            for placement in self.placements.get(text, [{}]):
                text.update(placement)
                left, bottom, right, top = extents = text.get_window_extent(renderer).padded(gap).extents
                inside = panel.x0 <= left and right <= panel.x1 and panel.y0 <= bottom and top <= panel.y1
                touches = (taken[:, :2] < extents[2:]).all(axis=1) & (taken[:, 2:] > extents[:2]).all(axis=1)
                if (inside or not self.within) and not touches.any():
                    taken = np.vstack([taken, extents])
                    break
            else:
                text.set_visible(False)
