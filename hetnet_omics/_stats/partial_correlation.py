"""Partial rank correlations of many scores with one variable."""

from functools import lru_cache
from typing import Any

import numpy as np
import pandas as pd
from scipy import special, stats
from scipy.optimize import elementwise

from .collinearity import COLLINEARITY_TOLERANCE, find_independent_columns
from .cox import CRITICAL_Z

_MIN_RESIDUAL_DF = 3
# The variance of Fisher's z is this much larger for Spearman's correlation than for Pearson's.
_SPEARMAN_VARIANCE_RATIO = 1.06
_MAX_CORRELATION = 1 - 1e-6


class PartialCorrelations:
    """Tests of variables against each column of ``scores``, given ``covariates``. All share their index."""

    def __init__(self, scores: pd.DataFrame, covariates: pd.DataFrame) -> None:
        self._scores = scores
        self._covariates = covariates
        self._is_complete = (covariates.notna().all(axis=1) & scores.notna().all(axis=1)).to_numpy()
        # Most variables are complete, or lack the same patients as the one before.
        self._encode_rows = lru_cache(1)(self._encode_selected_rows)

    def _encode_selected_rows(self, mask: bytes) -> tuple[np.ndarray, np.ndarray]:
        """The ranks of the scores, and the design of the covariates."""
        is_selected = np.frombuffer(mask, dtype=bool)
        ranks = stats.rankdata(self._scores.to_numpy(float)[is_selected], axis=0)
        columns = (_encode_variable(column[is_selected]) for _, column in self._covariates.items())
        return ranks, np.hstack([np.empty((len(ranks), 0)), *columns])

    def test(self, variable: pd.Series) -> dict[str, Any]:
        """The F test of ``variable`` in a linear model of each column, with all numbers as ranks.

        Rows with a missing value are dropped, which leaves ``n``. ``effect``, ``ci_low``, ``ci_high`` and
        ``pvalue`` have a value for each column, or are NaN. For a number or two levels the effect is
        Spearman's partial correlation. For more levels it is the partial correlation ratio.
        """
        is_complete = self._is_complete & variable.notna().to_numpy()
        ranks, adjusted = self._encode_rows(is_complete.tobytes())
        return _test_variable(ranks, adjusted, variable[is_complete]) | {"n": len(ranks)}


def _test_variable(ranks: np.ndarray, adjusted: np.ndarray, variable: pd.Series) -> dict[str, Any]:
    n = len(ranks)
    design = np.hstack([adjusted, _encode_variable(variable)])
    is_kept = find_independent_columns(design)
    df = int(is_kept[adjusted.shape[1] :].sum())
    residual_df = n - 1 - int(is_kept.sum())
    if df == 0 or residual_df < _MIN_RESIDUAL_DF:
        return dict.fromkeys(["effect", "ci_low", "ci_high", "pvalue"], np.nan)

    basis, triangle = np.linalg.qr(np.column_stack([np.ones(n), design[:, is_kept]]))
    coordinates = (basis * np.sign(np.diag(triangle))).T @ ranks
    total = (ranks**2).sum(axis=0)
    unexplained = total - (coordinates[:-df] ** 2).sum(axis=0)
    unexplained[unexplained < COLLINEARITY_TOLERANCE**2 * total] = np.nan
    correlations = np.minimum(np.sqrt((coordinates[-df:] ** 2).sum(axis=0) / unexplained), _MAX_CORRELATION)
    statistics = correlations**2 / (1 - correlations**2) * residual_df / df
    if variable.dtype == "category" and variable.nunique() > 2:
        bounds = _compute_ratio_bounds(statistics, df, residual_df)
    else:
        correlations *= np.sign(coordinates[-1])
        margin = CRITICAL_Z * np.sqrt(_SPEARMAN_VARIANCE_RATIO / (residual_df - 1))
        bounds = np.tanh(np.arctanh(correlations) + np.array([[-margin], [margin]]))
    pvalues = special.fdtrc(df, residual_df, statistics)
    return {"effect": correlations, "ci_low": bounds[0], "ci_high": bounds[1], "pvalue": pvalues}


def _encode_variable(values: pd.Series) -> np.ndarray:
    """A number's ranks, or an indicator of each of a categorical's observed levels but the first."""
    if values.dtype != "category":
        return stats.rankdata(values)[:, None]
    codes = values.cat.codes.to_numpy()
    return (codes[:, None] == np.unique(codes)[1:]).astype(float)


def _compute_ratio_bounds(statistics: np.ndarray, df: int, residual_df: int) -> np.ndarray:
    """The 2 × k bounds of 95% intervals for correlation ratios, from the noncentral F distribution."""
    n = df + residual_df + 1

    def compute_excess(ratio: np.ndarray, statistic: np.ndarray, probability: np.ndarray) -> np.ndarray:
        cumulative = special.ncfdtr(df, residual_df, n * ratio**2 / (1 - ratio**2), statistic)
        return np.nan_to_num(cumulative) - probability

    probabilities = special.ndtr([[CRITICAL_Z], [-CRITICAL_Z]])
    result = elementwise.find_root(
        compute_excess, (0, _MAX_CORRELATION), args=(statistics, probabilities), tolerances={"xatol": 1e-6}
    )
    is_zero = compute_excess(np.zeros(1), statistics, probabilities) <= 0
    return np.where(np.isnan(statistics), np.nan, np.where(is_zero, 0, np.where(result.success, result.x, 1)))
