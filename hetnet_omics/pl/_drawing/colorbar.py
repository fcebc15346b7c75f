"""A colour scale in the common style."""

from collections.abc import Sequence
from typing import Any

from matplotlib.axes import Axes
from matplotlib.cm import ScalarMappable
from matplotlib.ticker import MaxNLocator

from .font import font


def add_colorbar(image: ScalarMappable, axes: Sequence[Axes], label: str, **options: Any) -> None:
    """Put the scale of ``image`` beside ``axes``. ``options`` go to matplotlib's ``colorbar``."""
    bar = axes[0].figure.colorbar(image, ax=list(axes), ticks=MaxNLocator(4), **{"pad": 0.02, **options})
    bar.set_label(label, size=font.small)
    bar.ax.tick_params(labelsize=font.small, width=0.6, length=2)
    bar.ax.yaxis.get_offset_text().set_fontsize(font.small)
    bar.ax.spines[:].set_visible(False)
