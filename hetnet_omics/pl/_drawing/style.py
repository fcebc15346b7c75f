"""What all figures share. Nothing here changes ``rcParams``, so pass the font sizes where text is made."""

import textwrap
from collections.abc import Iterable, Sequence
from functools import partial
from typing import Any

import matplotlib as mpl
import matplotlib.pyplot as plt
from anndata import AnnData
from matplotlib.axes import Axes
from matplotlib.colors import LinearSegmentedColormap
from matplotlib.figure import Figure, SubFigure

from ..._parsing.technical_columns import format_variable_title
from ..._schema.keys import DEFAULT_KEY
from ..._slots import get_obs
from .font import font

AnyFigure = Figure | SubFigure

# inches, as journals print them
COLUMN_WIDTH = 3.5
PAGE_WIDTH = 7.2
INK = "#222222"
MUTED = "#6b6b6b"
FAINT = "#dddddd"
MAX_VECTOR_MARKS = 2000  # in one layer; more are saved as pixels, to keep a PDF or SVG small
POSITIVE = "#b2182b"
NEGATIVE = "#2166ac"
SIGNED = LinearSegmentedColormap.from_list("signed", [NEGATIVE, "white", POSITIVE], N=255)


class _NotebookFigure(Figure):
    def _repr_mimebundle_(self, **_: Any) -> dict[str, Any]:
        """A notebook that shows this figure as a cell's value must not show it again at the cell's end."""
        if "inline" in mpl.get_backend():
            plt.close(self)
        return {}


def get_figure(fig: AnyFigure | None, size: tuple[float, float]) -> AnyFigure:
    """``fig``, or a new figure of ``size`` inches with constrained layout. Either saves editable text."""
    if fig is None:
        fig = plt.figure(
            figsize=(size[0] * font.magnification, size[1] * font.magnification),
            layout="constrained",
            FigureClass=_NotebookFigure,
        )
    root = fig.figure
    root.savefig = partial(_save_with_editable_text, root)  # type: ignore[method-assign]
    return fig


def get_axes(ax: Axes | None, size: tuple[float, float]) -> Axes:
    """``ax``, or the axes of a new figure of ``size`` inches, in the common style."""
    figure = get_figure(None if ax is None else ax.figure, size)
    return style_axes(figure.add_subplot() if ax is None else ax)


def style_axes(ax: Axes) -> Axes:
    """Thin lines, no grid and no box. Call ``set_title`` with ``fontsize=font.title``."""
    ax.grid(False)
    ax.spines[["top", "right"]].set_visible(False)
    ax.spines[:].set_linewidth(0.6)
    ax.tick_params(which="both", labelsize=font.small, width=0.6)
    ax.tick_params("y", which="both", labelsize=font.size("ytick.labelsize"))
    ax.tick_params(length=2.5, pad=2)
    for axis in (ax.xaxis, ax.yaxis):
        axis.label.set_fontsize(font.label)
        axis.get_offset_text().set_fontsize(font.small)
    return ax


def escape_text(text: object, width: int | None = None, max_lines: int = 3) -> str:
    """A user's text, never read as mathtext. With ``width``, wrapped and cut to about ``max_lines``."""
    shown = str(text)
    if width is not None:
        if len(shown) > (max_length := width * max_lines):
            # Long names often differ only at their ends.
            shown = shown[: max_length // 2] + "…" + shown[len(shown) - (max_length - 1) // 2 :]
        shown = textwrap.fill(shown, width)
    return shown.replace("$", r"\$")


def label_columns(ax: Axes, positions: Iterable[float], shown: Sequence[str], max_length: int = 4) -> None:
    """Label the x axis with literal texts, rotated if one exceeds ``max_length`` characters."""
    ax.set_xticks(list(positions), shown)
    if max(map(len, shown), default=0) > max_length:
        plt.setp(ax.get_xticklabels(), rotation=45, ha="right", rotation_mode="anchor")


def draw_empty_panel(ax: Axes, reason: str) -> Axes:
    """Turn ``ax`` into a panel that says why it is empty."""
    ax.set_axis_off()
    message = escape_text(textwrap.fill(reason, 36))
    ax.text(0.5, 0.5, message, ha="center", va="center", color=MUTED, size=font.label, transform=ax.transAxes)
    return ax


def format_group_title(adata: AnnData, column: str) -> str:
    """What to call the groups in ``.obs[column]``."""
    if column == DEFAULT_KEY:
        return "Group"
    return escape_text(format_variable_title(get_obs(adata), column), 24, max_lines=2)


def _save_with_editable_text(figure: Figure, *args: Any, **kwargs: Any) -> None:
    """matplotlib reads these settings when it saves, and by default turns letters into outlines."""
    with mpl.rc_context({"pdf.fonttype": 42, "ps.fonttype": 42, "svg.fonttype": "none"}):
        type(figure).savefig(figure, *args, **kwargs)
