"""Removing the slopes that rest on too few patients. With one carrier, a slope is that patient's residual."""

from collections.abc import Mapping
from copy import replace

import numpy as np
from scipy import sparse

from .._schema.fit import Fit
from .counts import MIN_PATIENTS
from .moments import compute_effective_sizes

_ESTIMATE_FIELDS = (
    "estimate",
    "error",
    "ci_low",
    "ci_high",
    "pvalue",
    "adjusted_estimate",
    "adjusted_qvalue",
)


def withhold_rare_slopes(fit: Fit, moments: Mapping[str, np.ndarray]) -> Fit:
    """``fit`` without the fitted and tested slopes whose effective number of patients is too small."""
    return _withhold_tested_slopes(_withhold_fitted_slopes(fit, moments), moments)


def _withhold_fitted_slopes(fit: Fit, moments: Mapping[str, np.ndarray]) -> Fit:
    """Groups that share a value pool their patients. A withheld value becomes the best supported one, or 0.

    The intercept keeps the group's mean, from which the altered samples' values would otherwise follow.
    """
    genes, regulators = fit.find_support("coefficients")
    values = fit.get_entries("coefficients", genes, regulators)
    is_shared = np.isclose(values[:, None], values[None], rtol=1e-9, atol=0)
    squares = (is_shared * moments["squares"][:, regulators]).sum(axis=1)
    fourth_powers = (is_shared * moments["fourth_powers"][:, regulators]).sum(axis=1)
    sizes = compute_effective_sizes(squares, fourth_powers)
    is_rare = (sizes < MIN_PATIENTS) & (values != 0)
    if not is_rare.any():
        return fit
    best = sizes.argmax(axis=0), np.arange(len(genes))
    masked = np.where(is_rare, values[best] * (sizes[best] >= MIN_PATIENTS), values)
    intercepts = np.array(fit.intercepts)
    np.add.at(intercepts.T, genes, ((values - masked) * moments["means"][:, regulators]).T)
    group, entry = np.nonzero(masked)
    coefficients = sparse.csr_matrix(
        (masked[group, entry], (group * len(fit.genes) + genes[entry], regulators[entry])),
        shape=(intercepts.size, len(fit.regulators)),
    )
    return replace(fit, coefficients=coefficients, intercepts=intercepts)


def _withhold_tested_slopes(fit: Fit, moments: Mapping[str, np.ndarray]) -> Fit:
    """Each group's estimate is its own, so none is pooled."""
    if not fit.tests:
        return fit
    slopes = dict(fit.tests["slopes"])
    sizes = compute_effective_sizes(moments["squares"], moments["fourth_powers"])
    is_rare = sizes[:, slopes["columns"]] < MIN_PATIENTS
    first, second = np.triu_indices(len(fit.groups), 1)
    for name in slopes:
        if name.startswith("difference_"):
            slopes[name] = np.where(is_rare[first] | is_rare[second], np.nan, slopes[name])
        elif name == "qvalue":
            slopes[name] = np.where(is_rare, 1.0, slopes[name])
        elif name in _ESTIMATE_FIELDS:
            slopes[name] = np.where(is_rare, np.nan, slopes[name])
    return replace(fit, tests={**fit.tests, "slopes": slopes})
