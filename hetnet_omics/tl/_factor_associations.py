"""Tests of the factors against survival, clinical columns and arm-level copy number."""

from collections.abc import Iterable
from typing import Any

import numpy as np
import pandas as pd
from anndata import AnnData

from .._cohort.arms import ARMS_KEY, compute_arm_copy_number
from .._cohort.clinical import read_covariates, read_variables
from .._cohort.endpoints import (
    Endpoint,
    check_same_units,
    choose_endpoints,
    find_endpoints,
    parse_unit,
    read_outcomes,
    read_strata,
)
from .._cohort.groups import read_labels
from .._cohort.patients import find_repeated_samples
from .._consistency.checksums import read_consistent_fit
from .._consistency.factor_scores import read_factor_scores
from .._parsing.columns import as_names, is_categorical
from .._schema.factors import read_factors
from .._schema.keys import DEFAULT_KEY
from .._slots import get_obsm_frame
from .._stats.association import compute_qvalues
from .._stats.cox import scan_hazard_ratios
from .._stats.partial_correlation import PartialCorrelations

_COLUMNS = {
    "factor": object,
    "reproducible": "boolean",
    "variable": object,
    "kind": object,
    "measure": object,
    "level": object,
    **dict.fromkeys(["effect", "ci_low", "ci_high", "pvalue", "qvalue"], float),
    "n": int,
    "events": "Int64",
    **dict.fromkeys(["added_effect", "added_pvalue", "added_qvalue"], float),
}


def factor_associations(
    adata: AnnData,
    variables: str | Iterable[str] | None = None,
    *,
    adjust: str | Iterable[str] | None = None,
    strata: str | Iterable[str] | None = None,
    entry: str | None = None,
    time: str | None = None,
    event: str | None = None,
    event_value: object = None,
    censored_value: object = None,
    max_time: float | None = None,
    key: str = DEFAULT_KEY,
) -> pd.DataFrame:
    """Test every factor against each survival endpoint, clinical column and chromosome arm's copy number.

    An endpoint gets a Cox model for each factor, and the others an F test in a linear model of the ranks of
    the factor's scores. Each patient counts once. The factors were fitted without survival or clinical
    columns, so the tests need no correction for that fit.

    Parameters
    ----------
    adata
        A fitted cohort, or one that :func:`predict` has scored.
    variables
        Endpoints such as ``"OS"``, columns of ``.obs``, and arms such as ``"8q"``. By default all endpoints,
        the columns that :func:`clinical` takes, and all arms.
    adjust
        Columns to include in every model, such as age and stage.
    strata
        Columns within whose levels patients are compared: strata of a Cox model, and fixed effects otherwise.
    entry, time, event, event_value, censored_value, max_time
        As in :func:`survival`.
    key
        Where the fit is stored.

    Returns
    -------
    One row for each ``factor`` and ``variable``, with whether the factor is ``reproducible``. Nothing is
    stored.

    ``kind``
        ``"survival"``, ``"clinical"`` or ``"arm"``.
    ``measure``, ``level``, ``effect``, ``ci_low``, ``ci_high``
        The effect given ``adjust`` and ``strata``, with its 95% interval. It is a ``"hazard ratio"`` per
        standard deviation of the scores; a ``"rank correlation"`` with a number, or with the ``level`` of a
        column that has two; or a ``"correlation ratio"``, from 0 to 1, for more levels.
    ``pvalue``, ``qvalue``
        Its two-sided test, and the Benjamini-Hochberg q-value over all rows of its ``kind``.
    ``n``, ``events``
        The patients and the events in the model.
    ``added_effect``, ``added_pvalue``, ``added_qvalue``
        The same within the fit's groups: what the factor adds to them.

    Examples
    --------
    >>> table = ho.tl.factor_associations(adata, adjust=["AGE", "STAGE"])
    >>> table.query("reproducible and qvalue < 0.05")
    """
    fit = read_consistent_fit(adata, key)
    scores = read_factor_scores(adata, fit, key)
    groups = read_labels(adata, key).rename(None)  # unnamed, since here the groups may be strata
    has_group = groups.notna().to_numpy()
    rows = np.flatnonzero(has_group & ~find_repeated_samples(adata, has_group))
    scores = (scores / scores.iloc[rows].std()).dropna(axis=1, how="all")
    covariates = read_covariates(adata, as_names(adjust))
    requested = None if variables is None else as_names(variables)
    endpoints = _select_endpoints(adata, requested, time, event, event_value, censored_value)
    if max_time is not None:
        check_same_units(endpoints, "max_time")
    if entry is not None and not parse_unit(entry):
        check_same_units(endpoints, "entry")
    is_divided = groups.nunique() > 1

    tables = []
    for endpoint in endpoints:
        outcomes, _ = read_outcomes(adata, endpoint, groups, max_time, strata=strata, entry=entry)
        table = within_groups = scan_hazard_ratios(outcomes, scores, covariates)
        if is_divided:
            stratum = outcomes.groupby(list(outcomes.filter(["group", "stratum"])), observed=True).ngroup()
            within_groups = scan_hazard_ratios(outcomes.assign(stratum=stratum), scores, covariates)
        tables.append(
            _combine_tests(
                scores.columns, dict(table), dict(within_groups), endpoint.name, "survival", "hazard ratio"
            )
        )

    design = covariates.set_axis(range(covariates.shape[1]), axis=1)
    if strata_columns := as_names(strata):
        codes = read_strata(adata, strata_columns, groups)
        design["stratum"] = pd.Categorical.from_codes(codes, range(codes.max() + 1))
    design = design.iloc[rows]
    if requested is not None:
        tested = {endpoint.name.upper() for endpoint in endpoints}
        requested = [name for name in requested if str(name).upper() not in tested]
    in_model = {*covariates, *strata_columns, entry, time, event}
    overall = PartialCorrelations(scores.iloc[rows], design)
    given_groups = PartialCorrelations(scores.iloc[rows], design.assign(group=groups.array[rows]))
    has_covariates = design.notna().all(axis=1)
    for name, kind, column in _read_columns(adata, requested, key, rows):
        if requested is None and name in in_model:
            continue
        test = overall.test(column)
        added = given_groups.test(column) if is_divided else test
        observed = column[has_covariates]
        levels = observed.cat.remove_unused_categories().cat.categories if is_categorical(column) else []
        measure = "correlation ratio" if len(levels) > 2 else "rank correlation"
        test = test | {"level": levels[1] if len(levels) == 2 else ""}
        tables.append(_combine_tests(scores.columns, test, added, name, kind, measure))

    if not tables:
        return pd.DataFrame(columns=list(_COLUMNS)).astype(_COLUMNS)
    result = pd.concat(tables).rename_axis("factor").reset_index().reindex(columns=list(_COLUMNS))
    result["reproducible"] = read_factors(fit).table["reproducible"].reindex(result["factor"]).array
    for prefix in ("", "added_"):
        result[f"{prefix}qvalue"] = result.groupby("kind")[f"{prefix}pvalue"].transform(compute_qvalues)
    return result.astype(_COLUMNS).fillna({"level": ""})


def _select_endpoints(
    adata: AnnData,
    requested: list[str] | None,
    time: str | None,
    event: str | None,
    event_value: object,
    censored_value: object,
) -> list[Endpoint]:
    """The endpoint of ``time`` and ``event``, or else the cohort's endpoints among ``requested``."""
    if time is not None or event is not None:
        return choose_endpoints(adata, None, time, event, event_value, censored_value)
    names = list(find_endpoints(adata.obs.columns))
    if requested is not None:
        names = [name for name in names if name.upper() in {str(other).upper() for other in requested}]
    return choose_endpoints(adata, names, None, None, event_value, censored_value) if names else []


def _read_columns(
    adata: AnnData, requested: list[str] | None, key: str, rows: np.ndarray
) -> list[tuple[str, str, pd.Series]]:
    """The name, kind and values of each clinical column and arm, for the patients at ``rows``."""
    arms = pd.DataFrame()
    if requested is None or any(name not in adata.obs for name in requested):
        arms = get_obsm_frame(adata, ARMS_KEY) if ARMS_KEY in adata.obsm else compute_arm_copy_number(adata)
    if requested is not None:
        arms = arms[[name for name in requested if name in arms and name not in adata.obs]]
        requested = [name for name in requested if name not in arms]
    _, clinical = read_variables(adata, requested, key, None, None)
    return [
        *((name, "clinical", values.set_axis(rows)) for name, values in clinical.items()),
        *((str(name), "arm", values.iloc[rows].set_axis(rows)) for name, values in arms.items()),
    ]


def _combine_tests(
    factors: pd.Index,
    test: dict[Any, Any],
    within_groups: dict[Any, Any],
    variable: str,
    kind: str,
    measure: str,
) -> pd.DataFrame:
    added = {f"added_{name}": within_groups[name] for name in ("effect", "pvalue")}
    return pd.DataFrame(test | added | {"variable": variable, "kind": kind, "measure": measure}, factors)
