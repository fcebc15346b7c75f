"""Each stratum's correlations, with their variances."""

from dataclasses import dataclass

import numpy as np

from .._dataset import Dataset
from . import constants
from .design import Design
from .entries import EntryIndex
from .modules import find_modules
from .scores import compute_stratum_scores
from .selection_bias import SelectionModel

_FISHER_DEGREES_OF_FREEDOM = 2  # the variance of z is 1 / (n − 3), and the mean has taken one


@dataclass(frozen=True, kw_only=True)
class StratumEstimates:
    """What the comparisons of a design need. The mappings hold the strata that are compared."""

    design: Design
    loadings: np.ndarray  # k × p, zero outside a module
    index: EntryIndex
    degrees_of_freedom: np.ndarray  # K
    correlations: dict[int, np.ndarray]  # p × p
    fisher_z: dict[int, np.ndarray]  # of the entries
    variances: dict[int, np.ndarray]  # of their z; NaN for a gene that is constant in the stratum
    selection: SelectionModel | None  # None if the covariates already remove the effect of selection


def estimate_strata(
    data: Dataset, design: Design, loadings: np.ndarray | None = None, *, with_variances: bool = True
) -> StratumEstimates:
    """Estimate every entry in the strata of ``design``, for the modules ``loadings`` or for new ones."""
    scores, degrees_of_freedom = compute_stratum_scores(data, design)
    is_varying = np.array([values.any(axis=1) for values in scores])
    if loadings is None:
        loadings = find_modules(np.hstack(scores) * is_varying.all(axis=0)[:, None])
    index = EntryIndex(np.sign(loadings).astype(np.float32))

    correlations = {}
    variances = {}
    pooled = np.zeros_like(index.class_sizes)
    for stratum, values in enumerate(scores):
        matrix = values @ values.T / values.shape[1]
        np.fill_diagonal(matrix, 1)
        if design.weights[:, :, stratum].any():
            correlations[stratum] = matrix
        if with_variances:
            sandwich = index.compute_sandwich_variances(values, matrix)
            pooled += sandwich * np.float32(degrees_of_freedom[stratum] / degrees_of_freedom.sum())
            if stratum in correlations:
                variances[stratum] = sandwich
    for stratum, sandwich in variances.items():
        degrees = float(degrees_of_freedom[stratum])
        shrunk = pooled + (sandwich - pooled) * (degrees / (degrees + constants.VARIANCE_PRIOR_SIZE))
        variance = np.maximum(shrunk, index.compute_normal_variances()) / (
            degrees - _FISHER_DEGREES_OF_FREEDOM
        )
        variances[stratum] = np.where(_find_estimable_entries(index, is_varying[stratum]), variance, np.nan)
    return StratumEstimates(
        design=design,
        loadings=loadings,
        index=index,
        degrees_of_freedom=degrees_of_freedom,
        correlations=correlations,
        fisher_z={stratum: index.compute_fisher_z(matrix) for stratum, matrix in correlations.items()},
        variances=variances,
        selection=None if design.is_conditioned else SelectionModel.from_data(data, design),
    )


def _find_estimable_entries(index: EntryIndex, is_varying: np.ndarray) -> np.ndarray:
    """The mask of the entries whose genes all vary."""
    modules = ~index.signs[:, ~is_varying].any(axis=1)
    masks = (np.outer(modules, modules), np.outer(modules, is_varying), np.outer(is_varying, is_varying))
    return index.flatten(modules, *masks) > 0
