"""Removing the covariate effects that rest on too few patients. A rare level's effect is their profile."""

from copy import replace

import numpy as np
import pandas as pd

from .._schema.fit import Fit
from .counts import MIN_PATIENTS


def withhold_rare_covariates(fit: Fit, sizes: np.ndarray) -> Fit:
    """``fit`` without the design columns whose effective ``sizes`` are too small, or a rare baseline.

    The model of the other levels is unchanged, and prediction takes a withheld level for a new one. The
    genes' means lose the withheld effects, which would otherwise follow from them by subtraction.
    """
    shareable = _withhold_effects(fit, sizes)
    if shareable is fit or not fit.factor_model:
        return shareable
    # The factor model has its own genes, intercepts and effects for the same design.
    parameters = fit.factor_model["parameters"]
    linear = {name: parameters[name] for name in ("intercepts", "covariate_effects")}
    withheld = _withhold_effects(replace(fit, genes=fit.factor_model["genes"], **linear), sizes)
    parameters = {**parameters, **{name: getattr(withheld, name) for name in linear}}
    return replace(
        shareable, factor_model={**fit.factor_model, "genes": withheld.genes, "parameters": parameters}
    )


def _withhold_effects(fit: Fit, sizes: np.ndarray) -> Fit:
    if fit.covariates.empty:
        return fit
    table = fit.covariates.copy()
    n_patients = fit.settings["n_samples"]
    effects = np.array(fit.covariate_effects)
    old_mean_effect = effects @ table["mean"].to_numpy()
    offset = np.zeros(len(fit.genes))
    is_level = (table["baseline"] != "").to_numpy()
    is_kept = (sizes >= MIN_PATIENTS) & (
        ~is_level | (np.rint(table["mean"] * n_patients) >= MIN_PATIENTS).to_numpy()
    )
    offset += effects[:, ~is_level & ~is_kept] @ table["mean"].to_numpy()[~is_level & ~is_kept]

    for column in table["column"][is_level].unique():
        rows = np.flatnonzero(is_level & (table["column"] == column))
        fractions = table["mean"].to_numpy()[rows]
        baseline_fraction = 1 - fractions.sum()
        has_baseline = round(baseline_fraction * n_patients) >= MIN_PATIENTS
        if has_baseline and is_kept[rows].all():
            continue
        if not is_kept[rows].any():
            offset += effects[:, rows] @ fractions * (not has_baseline)
            continue
        fractions = fractions / (fractions[is_kept[rows]].sum() + baseline_fraction * has_baseline)
        table.loc[table.index[rows], "mean"] = fractions
        table.loc[table.index[rows], "scale"] = np.sqrt(np.abs(fractions * (1 - fractions)))
        if not has_baseline:
            largest = rows[np.argmax(fractions * is_kept[rows])]
            table["baseline"] = table["baseline"].astype(object)
            table.loc[table.index[rows], "baseline"] = table["level"].iloc[largest]
            offset += effects[:, largest]
            effects[:, rows] -= effects[:, [largest]]
            is_kept[largest] = False

    if is_kept.all() and table.equals(fit.covariates):
        return fit
    # A categorical column would still list the withheld levels.
    table = table[is_kept].astype(dict.fromkeys(("column", "level", "baseline"), object))
    table.index = pd.Index(list(table.index), dtype=object)
    effects = effects[:, is_kept]
    mean_shift = offset + effects @ table["mean"].to_numpy() - old_mean_effect
    return replace(
        fit,
        covariates=table if len(table) else pd.DataFrame(),
        covariate_effects=effects,
        intercepts=fit.intercepts + offset,
        genes=fit.genes.assign(mean=fit.genes["mean"] + mean_shift),
    )
