"""Strips that colour each sample by a column, and their keys."""

from typing import Any, NamedTuple

import numpy as np
import pandas as pd
from anndata import AnnData
from matplotlib import colormaps
from matplotlib.colors import Normalize, to_rgba_array
from matplotlib.patches import Patch

from ..._cohort.groups import read_column
from ..._parsing.columns import as_variable, is_categorical
from ..._parsing.technical_columns import format_variable_title
from ..._slots import get_obs
from .groups import GroupStyle
from .names import truncate_name
from .style import FAINT

_MAX_LEVELS = 12


class Track(NamedTuple):
    title: str
    colors: np.ndarray  # samples × RGBA
    key: dict[str, Any]  # colours by the text that explains them


def make_level_track(title: str, levels: pd.Series, key: dict[str, str]) -> Track:
    """The track of a categorical, whose categories ``key`` lists in their order."""
    return Track(title, to_rgba_array([*key.values(), FAINT])[levels.cat.codes], key)


def make_column_track(adata: AnnData, column: str, samples: pd.Index) -> Track:
    """The track of a column of ``.obs``, for the samples at these positions."""
    values = as_variable(read_column(adata, column)).iloc[samples]
    title = format_variable_title(get_obs(adata), column)
    if is_categorical(values):
        levels = values.cat.remove_unused_categories()
        if (n_levels := len(levels.cat.categories)) > _MAX_LEVELS:
            raise ValueError(
                f"{column!r} has {n_levels} different values, and a track shows at most {_MAX_LEVELS}. "
                "Merge some, or leave it out of annotate."
            )
        style = GroupStyle(adata, column)
        labels = levels.cat.categories
        colors = to_rgba_array([*(style.colors[level] for level in labels), FAINT])
        return Track(
            title,
            colors[levels.cat.codes],
            dict(zip(style.names(labels), colors, strict=False)),
        )
    low, high = values.quantile([0.02, 0.98])
    colormap = colormaps["viridis"].with_extremes(bad=FAINT)
    key = {f"{low:.3g} or less": colormap(0.0), f"{high:.3g} or more": colormap(1.0)}
    return Track(title, colormap(Normalize(low, high)(values.to_numpy())), key)


def make_track_legends(tracks: list[Track]) -> tuple[list[Patch], int]:
    """Entries in matplotlib's order, and their number of columns. Each key stays whole, under its title."""
    blocks = [
        [Patch(visible=False, label=truncate_name(track.title))]
        + [Patch(facecolor=color, label=text) for text, color in track.key.items()]
        for track in tracks
    ]
    longest = max(len(str(entry.get_label())) for block in blocks for entry in block)
    columns: list[list[Patch]] = [
        [] for _ in range(min(len(blocks), 5 if longest <= 16 else 4 if longest <= 24 else 3))
    ]
    for block in blocks:
        min(columns, key=len).extend(block)
    n_rows = max(map(len, columns))
    padded = [column + [Patch(visible=False, label=" ")] * (n_rows - len(column)) for column in columns]
    return [entry for column in padded for entry in column], len(columns)
