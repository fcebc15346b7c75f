"""The cohort's factors, with the names of their genes and copy-number regions."""

from typing import Any

import numpy as np
import pandas as pd
from anndata import AnnData
from scipy import stats

from ... import model
from ..._cohort.arms import ARMS_KEY
from ..._cohort.layers import COPY_NUMBER_LAYER
from ..._genes.positions import format_region_names
from ..._slots import get_obsm_frame
from .inputs import Inputs
from .store import expand_covariate_effects

# A region goes with a factor if it correlates at least this much, at this level over all loci and factors.
_MIN_REGION_CORRELATION = 0.3
_REGION_ALPHA = 0.05
# Loci with this fraction of the largest correlation make up the region.
_REGION_FRACTION = 0.9


def build_factor_model(
    adata: AnnData, inputs: Inputs, n_factors: int | None, n_jobs: int
) -> tuple[dict[str, Any], np.ndarray | None]:
    """The factors as a fit stores them, and the fitted samples' scores on the first reproducible one."""
    genes = pd.concat([block.genes for block in inputs.blocks])
    order = np.argsort(adata.var_names.get_indexer(genes.index))
    expression = np.hstack([block.arrays.expression for block in inputs.blocks]).take(order, axis=1)
    covariates = inputs.arrays.covariates
    factors = model.fit_factors(expression, covariates, n_factors=n_factors, n_jobs=n_jobs)
    scores = factors.compute_scores(expression, covariates)
    table = _find_regions(scores, adata, inputs).assign(
        reproducibility=factors.reproducibility, reproducible=factors.is_reproducible
    )
    parameters = vars(factors) | {
        "covariate_effects": expand_covariate_effects(factors.covariate_effects, inputs.covariates)
    }
    leading_scores = None if factors.leading_index is None else scores[:, factors.leading_index]
    return {"genes": genes.iloc[order], "table": table, "parameters": parameters}, leading_scores


def _find_regions(scores: np.ndarray, adata: AnnData, inputs: Inputs) -> pd.DataFrame:
    """For each factor, the locus or arm whose copy number correlates most with its standardised scores."""
    regulators = pd.concat([block.regulators for block in inputs.blocks])
    is_locus = (regulators["source"] == COPY_NUMBER_LAYER).to_numpy() & ~regulators.index.duplicated()
    loci = regulators["feature"][is_locus].to_numpy(dtype=object)
    arms = pd.DataFrame(index=pd.RangeIndex(len(scores)))
    if ARMS_KEY in adata.obsm:
        arms = get_obsm_frame(adata, ARMS_KEY).iloc[inputs.samples.fitted].dropna(axis=1, how="all")
    arm_values = arms.to_numpy(float)
    names = np.array([*loci, *arms.columns], dtype=object)
    correlations = np.hstack(
        [
            np.hstack([_correlate_columns(scores, block.arrays.regulators) for block in inputs.blocks])[
                :, is_locus
            ],
            _correlate_columns(
                scores, np.where(np.isnan(arm_values), np.nanmean(arm_values, axis=0), arm_values)
            ),
        ]
    )
    critical_t = stats.t.isf(_REGION_ALPHA / 2 / max(correlations.size, 1), len(scores) - 2)
    threshold = max(_MIN_REGION_CORRELATION, critical_t / np.sqrt(len(scores) - 2 + critical_t**2))
    is_found = np.abs(correlations).max(axis=1, initial=0) >= threshold
    table = pd.DataFrame({"regulator": "", "region": "", "region_correlation": np.nan}, range(len(is_found)))
    if not is_found.any():
        return table
    correlations = correlations[is_found]
    best = np.abs(correlations).argmax(axis=1)
    largest = np.take_along_axis(correlations, best[:, None], axis=1)
    is_close = correlations / largest >= _REGION_FRACTION
    locus_regions = format_region_names(loci[row[: len(loci)]] for row in is_close)
    arm_regions = [", ".join(map(str, arms.columns[row[len(loci) :]])) for row in is_close]
    table.loc[is_found, "regulator"] = list(map(str, names[best]))
    table.loc[is_found, "region"] = np.where(best < len(loci), locus_regions, arm_regions).tolist()
    table.loc[is_found, "region_correlation"] = largest[:, 0]
    return table


def _correlate_columns(scores: np.ndarray, values: np.ndarray) -> np.ndarray:
    return scores.T @ model.numerics.standardise(values, axis=0) / len(scores)
