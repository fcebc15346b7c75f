"""The values that are correlated: expression without the effects of regulators and covariates."""

import numpy as np

from .._dataset import Dataset
from .._inference.cohort import build_grouped_cohort
from .._inference.correlations import whiten_with_ridge
from .._inference.residuals import compute_residual_scores
from .._inference.slopes import choose_regulators, estimate_slopes, list_cis_regulators
from .._numerics.ranks import compute_normal_scores
from .._numerics.scaling import standardise
from . import constants
from .design import Design


def compute_stratum_scores(data: Dataset, design: Design) -> tuple[list[np.ndarray], np.ndarray]:
    """Each stratum's p × n weighted normal scores of residuals, and its degrees of freedom.

    Trans regulators are selected in the pooled strata, so that the selection does not follow a chance
    difference between them.
    """
    # A skewed gene is not linear in the trend, and its normal scores nearly are.
    expression = data.expression if design.trend is None else compute_normal_scores(data.expression, axis=0)
    covariates = np.hstack([data.covariates, design.build_covariates()])
    cohort = build_grouped_cohort(expression, data.regulators, covariates, design.codes, design.n_strata)
    if len(cohort.usable) < design.n_strata:
        size = np.bincount(design.codes)[cohort.degrees_of_freedom.argmin()]
        raise ValueError(
            f"A group of {size} samples has too few degrees of freedom left after "
            f"{data.covariates.shape[1]} covariate columns. Use fewer covariates."
        )
    loci = list_cis_regulators(data.cis_mask)
    predictor_indices = choose_regulators(cohort.pool_groups(), loci, map).chosen
    slopes = estimate_slopes(cohort, predictor_indices)
    scores = compute_residual_scores(cohort, predictor_indices, loci, slopes)
    return downweight_outlying_samples(scores), cohort.degrees_of_freedom


def downweight_outlying_samples(strata: list[np.ndarray]) -> list[np.ndarray]:
    """One step of the multivariate t M-estimator: each sample over √(ν + d), for its Mahalanobis distance d.

    The distance is from the pooled correlations of the other samples, with a ridge. Unlike a mean square, it
    hardly grows along the modules, so the samples that show a module best keep their weight.
    """
    pooled = np.hstack(strata)
    p, n = pooled.shape
    half_whitened = whiten_with_ridge(pooled, constants.DISTANCE_RIDGE * max(p / n, 1))[0]
    distances = np.einsum("pn,pn->n", half_whitened, half_whitened)
    distances /= 1 - distances / n  # leaves the sample out, by the Sherman-Morrison formula
    pooled /= np.sqrt(constants.TAIL_DEGREES_OF_FREEDOM + p * distances / max(distances.mean(), 1e-9))
    boundaries = np.cumsum([scores.shape[1] for scores in strata[:-1]])
    return [standardise(scores) for scores in np.split(pooled, boundaries, axis=1)]
