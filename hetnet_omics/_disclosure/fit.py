"""A fit in which no parameter rests on fewer than ``MIN_PATIENTS`` patients."""

import logging
from collections.abc import Mapping
from copy import replace

import numpy as np
import pandas as pd
from anndata import AnnData

from .._consistency.aligned import read_cohort_values
from .._consistency.checksums import read_consistent_fit
from .._schema.fit import Fit
from .._schema.keys import prediction_key
from .counts import MIN_PATIENTS
from .covariates import withhold_rare_covariates
from .groups import clear_networks, drop_groups
from .moments import compute_predictor_moments
from .slopes import withhold_rare_slopes

logger = logging.getLogger(__name__)


def read_shareable_fit(adata: AnnData, key: str, *, keep_labels: bool = False) -> Fit:
    """The fit under ``key``, without rare covariate levels, rare regulators' slopes and small groups.

    With ``keep_labels`` a small group stays listed, with no edges: for tables that show no intercepts.
    """
    original = read_consistent_fit(adata, key)
    moments = original.predictor_moments or _recover_moments(adata, original, key)
    # No moments say how many patients the slopes of genes outside the network rest on.
    fit = replace(original, predictor_moments={}, other_slopes=pd.DataFrame())
    fit = withhold_rare_covariates(fit, moments["covariate_sizes"])
    if "squares" in moments:
        fit = withhold_rare_slopes(fit, moments)
    is_small = moments["group_sizes"] < MIN_PATIENTS
    if keep_labels:
        return clear_networks(fit, is_small)
    if is_small.all():
        raise ValueError(
            f"Every group under {key!r} has fewer than {MIN_PATIENTS} patients, so the model would give them "
            "away. Merge groups, or save the cohort with ho.io.write."
        )
    fit = drop_groups(fit, is_small, moments["means"])
    _log_withheld(original, fit)
    return fit


def _recover_moments(adata: AnnData, fit: Fit, key: str) -> Mapping[str, np.ndarray]:
    """Formats 1 and 2 store no moments. They come from the cohort, or in part from weights and means."""
    n_groups = len(fit.groups)
    moments = {
        "group_sizes": np.rint(fit.weights * fit.settings["n_samples"]),
        "means": np.tile(fit.regulators["mean"].to_numpy(float), (n_groups, 1)),
        "covariate_sizes": np.full(len(fit.covariates), np.inf),
    }
    if key not in adata.obs or prediction_key(key) in adata.uns:
        return moments
    cohort = read_cohort_values(adata, key)
    design = cohort.covariates[:, ~np.asarray(fit.covariates.get("redundant", []), dtype=bool)]
    is_complete = np.isfinite(cohort.regulators).all() and np.isfinite(design).all()
    if not is_complete:
        return moments
    return compute_predictor_moments(cohort.codes, n_groups, cohort.regulators, design, fit.covariates)


def _log_withheld(original: Fit, fit: Fit) -> None:
    counts = {
        "groups": len(original.groups) - len(fit.groups),
        "covariate effects": len(original.covariates) - len(fit.covariates),
    }
    kept = original.groups.get_indexer(fit.groups)
    entries = original.find_support("coefficients")
    counts["fitted slopes"] = int(
        (
            original.get_entries("coefficients", *entries)[kept] != fit.get_entries("coefficients", *entries)
        ).sum()
    )
    if withheld := [f"{noun} ({count})" for noun, count in counts.items() if count]:
        logger.info(
            "Withheld from the model file, since they rest on fewer than %d patients: %s. A file from "
            "ho.io.write has the whole fit.",
            MIN_PATIENTS,
            ", ".join(withheld),
        )
