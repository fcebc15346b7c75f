"""Removing the groups that have too few patients. A group's intercept is their mean profile."""

from collections.abc import Mapping
from copy import replace
from typing import Any

import numpy as np
import pandas as pd

from .._schema.fit import Fit

_PAIR_FIELD_PREFIXES = ("difference_", "multiplicity")


def clear_networks(fit: Fit, is_small: np.ndarray) -> Fit:
    """``fit`` with no fitted edge in these groups. They are too small to have tested ones."""
    if not is_small.any():
        return fit
    precisions = fit.precisions.copy()
    precisions[is_small] *= np.eye(len(fit.genes))
    return replace(fit, precisions=precisions)


def drop_groups(fit: Fit, is_small: np.ndarray, regulator_means: np.ndarray) -> Fit:
    """``fit`` without these groups. ``regulator_means`` is K × q."""
    if not is_small.any():
        return fit
    is_kept = ~is_small
    gene_means = fit.intercepts + np.einsum("kpq,kq->kp", fit.coefficients, regulator_means)
    if len(fit.covariates):
        gene_means += fit.covariate_effects @ fit.covariates["mean"].to_numpy()
    weights = fit.weights[is_small]
    genes = _remove_from_moments(fit.genes, gene_means[is_small], weights)
    return replace(
        fit,
        groups=fit.groups[is_kept],
        genes=genes,
        factor_model=fit.factor_model and _restandardize_factors(fit.factor_model, genes),
        regulators=_remove_from_moments(fit.regulators, regulator_means[is_small], weights),
        weights=fit.weights[is_kept] / fit.weights[is_kept].sum(),
        intercepts=fit.intercepts[is_kept],
        coefficients=fit.coefficients[is_kept],
        precisions=fit.precisions[is_kept],
        factor_scatters=None if fit.factor_scatters is None else fit.factor_scatters[is_kept],
        splits=_select_splits(fit.splits, is_kept),
        tests=_select_tests(fit.tests, is_kept),
    )


def _remove_from_moments(table: pd.DataFrame, means: np.ndarray, weights: np.ndarray) -> pd.DataFrame:
    """The cohort's mean and variance without groups of these ``means``, which would follow by subtraction."""
    if table.empty:
        return table
    deviations = means - table["mean"].to_numpy()
    shift = -(weights @ deviations) / (1 - weights.sum())
    variance = table["scale"] ** 2 - weights @ deviations**2 - (1 - weights.sum()) * shift**2
    scale = np.sqrt(variance.where(variance > 0, table["scale"] ** 2))
    return table.assign(mean=table["mean"] + shift, scale=scale)


def _restandardize_factors(factor_model: Mapping[str, Any], moments: pd.DataFrame) -> dict[str, Any]:
    """The factor model on these genes' new ``moments``, since it holds the cohort's means and scales too."""
    old = factor_model["genes"]
    new = moments.reindex(old.index).fillna(old)
    parameters = dict(factor_model["parameters"])
    parameters["intercepts"] = parameters["intercepts"] + (new["mean"] - old["mean"]).to_numpy()
    for name in ("limits", "scales"):
        parameters[name] = parameters[name] * (new["scale"] / old["scale"]).to_numpy()
    return {**factor_model, "genes": new, "parameters": parameters}


def _select_splits(splits: pd.DataFrame, is_kept: np.ndarray) -> pd.DataFrame:
    """The splits that keep a group on both sides, with the groups' new indices."""
    if splits.empty:
        return splits
    new_indices = is_kept.cumsum() - 1

    def renumber_child(side: tuple[int, ...]) -> tuple[int, ...]:
        return tuple(int(new_indices[index]) for index in side if is_kept[index])

    sides = splits[["side_a", "side_b"]].map(renumber_child)
    return splits.assign(**sides)[sides.map(bool).all(axis=1)].reset_index(drop=True)


def _select_tests(tests: Mapping[str, Any], is_kept: np.ndarray) -> dict[str, Any]:
    first, second = np.triu_indices(len(is_kept), 1)
    is_kept_pair = is_kept[first] & is_kept[second]

    def select_rows(part: str, name: str, values: np.ndarray) -> np.ndarray:
        if values.ndim < 2:
            return values
        return values[
            is_kept_pair if part == "comparisons" or name.startswith(_PAIR_FIELD_PREFIXES) else is_kept
        ]

    return {
        part: {name: select_rows(part, name, values) for name, values in arrays.items()}
        if isinstance(arrays, Mapping)
        else arrays
        for part, arrays in tests.items()
    }
