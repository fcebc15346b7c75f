"""Splits that all but coincide with a batch, and so are no evidence of distinct tumours."""

from collections.abc import Mapping, Sequence
from dataclasses import replace

import numpy as np
import pandas as pd

from ..._parsing.columns import as_groups, mask_placeholders
from ..._parsing.technical_columns import classify_technical_column
from ..._schema.fit import Fit

# A split is confounded if a batch explains this fraction of its variance: a correlation of 0.8.
_MIN_EXPLAINED_FRACTION = 0.64


def read_batches(obs: pd.DataFrame) -> dict[str, np.ndarray]:
    """The level codes of each column that is named like a batch or a site."""
    return {
        str(name): as_groups(mask_placeholders(obs[name])).cat.codes.to_numpy()
        for name in obs
        if classify_technical_column(name) in ("batch", "site")
    }


def find_confounder(
    batches: Mapping[str, np.ndarray], labels: np.ndarray, side_a: Sequence[int], side_b: Sequence[int]
) -> str:
    """The batch that coincides with the split between the groups ``side_a`` and ``side_b``, or ``""``."""
    inside = np.isin(labels, [*side_a, *side_b])
    is_second = np.isin(labels[inside], side_b)
    explained = {
        name: _measure_explained_fraction(is_second, codes[inside]) for name, codes in batches.items()
    }
    best = max(explained, key=explained.__getitem__, default="")
    return best if best and explained[best] >= _MIN_EXPLAINED_FRACTION else ""


def mark_confounded_splits(fit: Fit, obs: pd.DataFrame, labels: np.ndarray) -> Fit:
    """``fit`` with each split's ``confounder``. ``obs`` and the group indices are of the fitted samples."""
    if fit.splits.empty:
        return fit
    batches = read_batches(obs)
    confounders = [
        find_confounder(batches, labels, split.side_a, split.side_b) if split.used else ""
        for split in fit.splits.itertuples()
    ]
    splits = fit.splits.assign(confounder=confounders)
    return replace(fit, splits=splits.assign(distinct=splits["distinct"] & (splits["confounder"] == "")))


def _measure_explained_fraction(is_second: np.ndarray, codes: np.ndarray) -> float:
    """The adjusted R² of a split on a batch's levels. Samples without a level (-1) are not explained."""
    known = codes >= 0
    level_count = len(np.unique(codes[known]))
    residual_df = len(codes) - level_count - (not known.all())
    if level_count < 2 or residual_df < len(codes) / 2 or is_second.var() == 0:
        return 0.0
    fitted = pd.Series(is_second, dtype=float).groupby(codes).transform("mean").where(known, is_second.mean())
    return float(1 - ((is_second - fitted) ** 2).sum() / residual_df / is_second.var(ddof=1))
