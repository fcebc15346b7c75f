"""The groups' proportions in a new cohort, which rescaling must not mistake for a difference of platform."""

from dataclasses import dataclass
from functools import cached_property
from itertools import combinations
from typing import TYPE_CHECKING

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike
from scipy import stats

from ..._schema.fit import Fit
from .assign import assign_samples, build_mixture

if TYPE_CHECKING:
    from ...model import Posterior

_PROPORTIONS_ALPHA = 0.01  # of the test that a cohort has the reference's proportions
_MIN_WITHIN_FRACTION = 0.05  # of a gene's variance; the groups' fitted centres may account for all of it
_MAX_ITERATIONS = 20
_START_WEIGHT = 0.8  # of the group that a start favours
# On one platform, gene means depart from the model by at most this many within-group standard deviations
# beyond sampling error, and the median standard deviation by at most this factor.
_MAX_MEAN_ERROR = 0.3
_MAX_SCALE_RATIO = 1.5
# Gene means that vary by less than this fraction of their sampling variance have been centred.
_MIN_SAMPLING_FRACTION = 0.25
# One pattern over genes matches another if it explains this fraction of its variance.
_MIN_EXPLAINED_FRACTION = 0.5
# Groups from forced splits must differ by this fraction of what a whole cohort shows. Halving a normal
# distribution leaves 0.6 of its standard deviation.
_MIN_FORCED_SLOPE = 0.7
# Two groups are separated at this standardised distance. A threshold on one population gives 3 to 4.
_MIN_SEPARATION = 5.0
_MIN_SEPARATED_SIZE = 5
# Centres are negligible if their variance, summed over standardised genes, is below that of two equal groups
# at distance 1, after this multiple of its expectation under sampling error is subtracted.
_NEGLIGIBLE_VARIANCE = 0.25
_SAMPLING_ERROR_MULTIPLE = 2


@dataclass(frozen=True)
class MomentModel:
    """The genes' means and standard deviations that ``fit`` implies for given proportions of its groups."""

    fit: Fit
    regulators: np.ndarray  # n × q of the new cohort, on the fit's scale
    covariates: np.ndarray  # n × c

    @cached_property
    def _reference_centers(self) -> np.ndarray:
        return self.fit.intercepts + self.fit.coefficients @ self.fit.regulators["mean"].to_numpy(float)

    @cached_property
    def offsets(self) -> np.ndarray:
        """K × p: each group's centre minus the reference's mean."""
        return self._reference_centers - self.fit.weights @ self._reference_centers

    @cached_property
    def within_variances(self) -> np.ndarray:
        """Each gene's pooled variance within the reference's groups."""
        total = self.fit.genes["scale"].to_numpy() ** 2
        return np.maximum(total - self.fit.weights @ self.offsets**2, _MIN_WITHIN_FRACTION * total)

    @cached_property
    def _centers(self) -> np.ndarray:
        """K × p: the groups' centres at the new cohort's mean regulators and covariates."""
        fit = self.fit
        centers = fit.genes["mean"].to_numpy() + self.offsets
        centers += fit.coefficients @ _compute_mean_shifts(self.regulators, fit.regulators)
        if self.covariates.size:
            centers += fit.covariate_effects @ _compute_mean_shifts(self.covariates, fit.covariates)
        return centers

    def compute_moments(self, proportions: np.ndarray) -> pd.DataFrame:
        """Each gene's ``mean`` and ``scale``, by the law of total variance."""
        between = proportions @ (self.offsets - proportions @ self.offsets) ** 2
        return pd.DataFrame(
            {"mean": proportions @ self._centers, "scale": np.sqrt(self.within_variances + between)}
        )

    def compute_proportions(self, codes: np.ndarray) -> np.ndarray:
        """The fraction of ``codes`` in each group."""
        return np.bincount(codes, minlength=len(self.fit.groups)) / len(codes)

    def draw_scores(self) -> np.ndarray:
        """Standardised expression from the reference's model, at these regulators."""
        regulators = np.where(np.isnan(self.regulators), self.fit.regulators["mean"], self.regulators)
        return stats.zscore(build_mixture(self.fit).sample(regulators, rng=0)[0])

    def compute_posterior(self, expression: np.ndarray) -> Posterior:
        """The posterior of the new cohort, if this is its expression on the fit's scale."""
        return assign_samples(self.fit, expression, self.regulators, self.covariates)


def has_reference_proportions(fit: Fit, codes: np.ndarray) -> bool:
    """Whether Pearson's χ² test accepts that ``codes`` and the reference have the same proportions."""
    counts = [np.bincount(codes, minlength=len(fit.groups)), fit.weights * fit.settings["n_samples"]]
    return bool(stats.chi2_contingency(counts, correction=False).pvalue > _PROPORTIONS_ALPHA)


def has_negligible_centers(model: MomentModel, is_measured: np.ndarray) -> bool:
    """Whether the groups' means are so alike in these genes that rescaling does not depend on proportions."""
    fit = model.fit
    variance = (fit.weights @ model.offsets**2 / model.within_variances)[is_measured].sum()
    sampling_variance = is_measured.sum() * (len(fit.groups) - 1) / fit.settings["n_samples"]
    return bool(variance - _SAMPLING_ERROR_MULTIPLE * sampling_variance < _NEGLIGIBLE_VARIANCE)


def is_same_platform(model: MomentModel, expression: np.ndarray, codes: np.ndarray) -> bool:
    """Whether the genes have the moments that the proportions of ``codes`` imply, up to a common shift.

    The means of a cohort that was centred on its own say nothing of its groups. So the model must also
    explain how they differ, from each other or from the reference's, and they must vary at least by chance.
    """
    fit = model.fit
    proportions = model.compute_proportions(codes)
    expected = model.compute_moments(proportions)
    frame = pd.DataFrame(expression)
    means = frame.mean()

    def compute_squared_error(predicted: ArrayLike) -> float:
        errors = means - predicted
        return ((errors - fit.free_level * errors.mean()) ** 2 / model.within_variances).mean()

    error = compute_squared_error(expected["mean"])
    error_of_equal_means = compute_squared_error(means.mean())
    error_of_reference_means = compute_squared_error(fit.genes["mean"].to_numpy())
    sampling_variance = 1 / len(codes) + np.sum(proportions**2 / fit.weights) / fit.settings["n_samples"]
    return bool(
        error - sampling_variance <= _MAX_MEAN_ERROR**2
        and error <= (1 - _MIN_EXPLAINED_FRACTION) * max(error_of_equal_means, error_of_reference_means)
        and error_of_equal_means * len(codes) >= _MIN_SAMPLING_FRACTION
        and 1 / _MAX_SCALE_RATIO <= (frame.std() / expected["scale"]).median() <= _MAX_SCALE_RATIO
    )


def estimate_groups(model: MomentModel, scores: np.ndarray) -> np.ndarray | None:
    """Group codes from standardised expression, or None if it does not identify the groups.

    Classification EM alternates between the labels and the moments that their proportions imply. It starts
    from the reference's proportions, and if it leaves them also from each group as the majority.
    """
    weights = model.fit.weights
    runs = [_run_classification_em(model, scores, weights)]
    if not has_reference_proportions(model.fit, runs[0][0].argmax(axis=1)):
        starts = _START_WEIGHT * np.eye(len(weights)) + (1 - _START_WEIGHT) / len(weights)
        runs += [_run_classification_em(model, scores, start) for start in starts]
    responsibilities = max(runs, key=lambda run: run[1])[0]
    codes = responsibilities.argmax(axis=1)
    is_measured = ~np.isnan(scores).all(axis=0)
    scores = np.nan_to_num(scores[:, is_measured])
    offsets = (model.offsets / np.sqrt(model.within_variances))[:, is_measured]
    offsets -= offsets.mean(axis=1, keepdims=True)  # a shift of all genes may be sequencing depth
    correlation, slope = _compare_contrasts(scores, codes, offsets)
    is_correlated = correlation >= np.sqrt(_MIN_EXPLAINED_FRACTION)
    is_separated = _has_separated_pair(responsibilities)
    splits = model.fit.splits
    if len(splits) and (splits["used"] & ~splits["distinct"]).any():
        # Any part of a continuum can be split in the same direction, but only the whole at the same distance.
        # Without two modes, other proportions may be those of a skewed part, and are no estimate.
        is_anchored = is_separated or has_reference_proportions(model.fit, codes)
        is_identified = (
            is_correlated
            and is_anchored
            and slope >= _MIN_FORCED_SLOPE * _compute_expected_slope(model, is_measured, offsets)
        )
    else:
        is_identified = is_correlated or is_separated
    return codes if is_identified else None


def _run_classification_em(
    model: MomentModel, scores: np.ndarray, proportions: np.ndarray
) -> tuple[np.ndarray, float]:
    """The responsibilities at convergence, and the log-likelihood of ``scores``."""
    for _ in range(_MAX_ITERATIONS):
        mean, scale = model.compute_moments(proportions).to_numpy().T
        posterior = model.compute_posterior(mean + scale * scores)
        previous = proportions
        proportions = model.compute_proportions(posterior.responsibilities.argmax(axis=1))
        if np.array_equal(proportions, previous):
            break
    log_jacobian = np.isfinite(scores).sum(axis=0) @ np.log(scale)
    return posterior.responsibilities, posterior.log_density.sum() + log_jacobian


def _compute_expected_slope(model: MomentModel, is_measured: np.ndarray, offsets: np.ndarray) -> float:
    """The slope in a whole cohort drawn from the model. Hard labels part more than its soft groups do."""
    scores = np.where(is_measured, model.draw_scores(), np.nan)
    codes = _run_classification_em(model, scores, model.fit.weights)[0].argmax(axis=1)
    return _compare_contrasts(scores[:, is_measured], codes, offsets)[1]


def _compare_contrasts(scores: np.ndarray, codes: np.ndarray, offsets: np.ndarray) -> tuple[float, float]:
    """The correlation and the slope of the assigned groups' standardised offsets on the reference's."""
    present, counts = np.unique(codes, return_counts=True)
    if len(present) < 2:
        return 0.0, 0.0
    proportions = counts / len(codes)
    observed = pd.DataFrame(scores).groupby(codes).mean().to_numpy()
    observed = observed / np.sqrt(np.maximum(1 - proportions @ observed**2, _MIN_WITHIN_FRACTION))
    observed -= observed.mean(axis=1, keepdims=True)
    expected = offsets[present] - proportions @ offsets[present]
    weights = np.sqrt(proportions)[:, None]
    regression = stats.linregress((weights * expected).ravel(), (weights * observed).ravel())
    return regression.rvalue, regression.slope


def _has_separated_pair(responsibilities: np.ndarray) -> bool:
    """Whether the log odds between two assigned groups have two distant modes."""
    codes = responsibilities.argmax(axis=1)
    for first, second in combinations(np.flatnonzero(np.bincount(codes) >= _MIN_SEPARATED_SIZE), 2):
        log_odds = np.log(responsibilities[:, first] / responsibilities[:, second])
        upper = log_odds[codes == first]
        lower = log_odds[codes == second]
        pooled_deviation = np.sqrt((upper.var(ddof=1) + lower.var(ddof=1)) / 2)
        if upper.mean() - lower.mean() >= _MIN_SEPARATION * pooled_deviation:
            return True
    return False


def _compute_mean_shifts(values: np.ndarray, table: pd.DataFrame) -> np.ndarray:
    """Each column's mean minus the table's, or 0 if it has no values."""
    return np.nan_to_num(pd.DataFrame(values).mean().to_numpy() - table["mean"].to_numpy(float))
