"""A fit's posterior for samples that it was not made on."""

from dataclasses import fields
from typing import TYPE_CHECKING

import numpy as np
import pandas as pd
from anndata import AnnData

from ... import model
from ..._consistency.aligned import align_covariates, align_expression, align_regulators
from ..._schema.fit import Fit
from .marginal import compute_marginal_posterior

if TYPE_CHECKING:
    from ...model import Posterior


def align_values(adata: AnnData, fit: Fit, layer: str | None) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Expression, regulators and covariates in the fit's order, with NaN for what was not measured.

    A regulator that neither acts on a gene nor could substitute for one is not read.
    """
    needed = find_active_regulators(fit) | fit.regulators.index.isin(fit.alternatives.get("alternative", []))
    regulators = np.full((adata.n_obs, len(needed)), np.nan)
    regulators[:, needed] = align_regulators(adata, fit, fit.regulators[needed])
    return align_expression(adata, fit, layer), regulators, align_covariates(adata, fit)


def find_active_regulators(fit: Fit) -> np.ndarray:
    """Which regulators have an effect on some gene."""
    return np.asarray(fit.coefficients.any(axis=(0, 1)))


def build_mixture(fit: Fit) -> model.Mixture:
    """The model that ``fit`` stores."""
    return model.Mixture(**{item.name: getattr(fit, item.name) for item in fields(model.Mixture)})


def assign_samples(
    fit: Fit, expression: np.ndarray, regulators: np.ndarray, covariates: np.ndarray
) -> Posterior:
    """The E-step for :func:`align_values`. Covariates are predictors whose slopes all groups share."""
    is_active = find_active_regulators(fit)
    regulators = regulators.copy()
    unexplained_fractions = _impute_absent_regulators(regulators, fit.regulators, fit.alternatives)
    n_groups, p = fit.intercepts.shape
    c = covariates.shape[1]
    shared = np.broadcast_to(fit.covariate_effects.reshape(p, c), (n_groups, p, c))
    mixture = model.Mixture(
        weights=fit.weights,
        intercepts=fit.intercepts,
        coefficients=np.concatenate([fit.coefficients[:, :, is_active], shared], axis=2),
        precisions=fit.precisions,
        covariate_effects=np.zeros((p, 0)),
        loadings=fit.loadings,
        factor_scatters=fit.factor_scatters,
        degrees_of_freedom=fit.degrees_of_freedom,
        temperature=fit.temperature,
        free_level=fit.free_level,
    )
    tables = (fit.regulators[is_active], fit.covariates)
    means, scales = np.vstack(
        [table.reindex(columns=["mean", "scale"]).to_numpy(float) for table in tables]
    ).T
    predictors = np.hstack([regulators[:, is_active], covariates])
    return compute_marginal_posterior(
        mixture, expression, predictors, means, scales**2, np.pad(unexplained_fractions[is_active], (0, c))
    )


def _impute_absent_regulators(
    values: np.ndarray, regulators: pd.DataFrame, alternatives: pd.DataFrame
) -> np.ndarray:
    """Fill each empty column, in place, by regression on its closest measured alternative.

    Returns the fraction of each regulator's variance that this leaves unexplained.
    """
    unexplained_fractions = np.zeros(len(regulators))
    absent = np.isnan(values).all(axis=0)
    if alternatives.empty or not absent.any():
        return unexplained_fractions
    pairs = pd.DataFrame(
        {
            "target": regulators.index.get_indexer(alternatives["regulator"]),
            "proxy": regulators.index.get_indexer(alternatives["alternative"]),
            "correlation": alternatives["correlation"].to_numpy(),
        }
    )
    pairs = pairs[absent[pairs["target"]] & ~absent[pairs["proxy"]]]
    best = pairs.sort_values("correlation", key=abs, ascending=False, kind="stable").drop_duplicates("target")
    target, proxy, correlation = (best[column].to_numpy() for column in best)
    mean = regulators["mean"].to_numpy()
    scale = regulators["scale"].to_numpy()
    slopes = correlation * scale[target] / scale[proxy]
    values[:, target] = mean[target] + slopes * (values[:, proxy] - mean[proxy])
    unexplained_fractions[target] = 1 - correlation**2
    return unexplained_fractions
