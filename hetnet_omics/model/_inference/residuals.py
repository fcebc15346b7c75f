"""Expression without its regulators' effects, from which the networks are estimated."""

from dataclasses import dataclass

import numpy as np

from .._numerics.parallel import ParallelMap
from .._numerics.ranks import compute_normal_scores
from .._numerics.scaling import standardise
from .cohort import GroupedCohort, build_grouped_cohort, compute_row_basis
from .correlations import GroupScores
from .estimates import Estimates, compute_excess_fraction
from .regression import compute_fitted_values, fit_regressions
from .response import remove_cis_responses
from .slopes import estimate_slopes


@dataclass(frozen=True)
class ResidualizedCohort:
    """A cohort with its slopes on the selected regulators, and the normal scores of the residuals."""

    cohort: GroupedCohort
    predictor_indices: np.ndarray
    loci: np.ndarray  # the leading columns of the predictor indices: the cis regulators
    slopes: Estimates  # K × p × predictors
    scores: dict[int, GroupScores]  # of each usable group

    @classmethod
    def from_cohort(
        cls,
        cohort: GroupedCohort,
        predictor_indices: np.ndarray,
        loci: np.ndarray,
        parallel_map: ParallelMap = map,
    ) -> ResidualizedCohort:
        """Regress each gene on the regulators in its row of ``predictor_indices``."""
        slopes = estimate_slopes(cohort, predictor_indices)
        values = _downweight_noisy_samples(
            compute_residual_scores(cohort, predictor_indices, loci, slopes, parallel_map)
        )
        scores = parallel_map(
            lambda index: GroupScores.from_values(
                values[index], cohort.degrees_of_freedom[cohort.usable[index]]
            ),
            range(len(values)),
        )
        return cls(cohort, predictor_indices, loci, slopes, dict(zip(cohort.usable, scores, strict=True)))

    def remove_forced_splits(self, populations: np.ndarray) -> ResidualizedCohort:
        """The cohort in which forced splits of one population do not differ by construction.

        A forced split truncates the latent factor that it follows, and gives skewed genes unequal variances.
        So each population gets normal scores, and the directions between its groups' means become covariates.
        Each sample is assigned to the nearest mean, since near a boundary the fit's labels depend on the
        networks.
        """
        cohort = self.cohort
        groups = np.repeat(np.arange(len(populations)), [rows.stop - rows.start for rows in cohort.members])
        expression = cohort.unadjusted.copy()
        covariates = [cohort.covariates]
        for population in np.unique(populations[groups]):
            inside = populations[groups] == population
            if len(forced_groups := np.unique(groups[inside])) > 1:
                for stratum in np.unique(cohort.strata[inside]):
                    cell = inside & (cohort.strata == stratum)
                    expression[:, cell] = standardise(compute_normal_scores(expression[:, cell]))
                scores = expression[:, inside]
                means = np.array(
                    [scores[:, groups[inside] == forced_group].mean(axis=1) for forced_group in forced_groups]
                )
                covariates.append(compute_row_basis(means[1:] - means[0]) @ expression * inside)
                groups[inside] = forced_groups[
                    np.argmax(means @ scores - np.sum(means**2, axis=1)[:, None] / 2, axis=0)
                ]
        regulators = cohort.unadjusted_regulators.T
        return ResidualizedCohort.from_cohort(
            build_grouped_cohort(expression.T, regulators, np.vstack(covariates).T, groups, len(populations)),
            self.predictor_indices,
            self.loci,
        )


def compute_residual_scores(
    cohort: GroupedCohort,
    predictor_indices: np.ndarray,
    loci: np.ndarray,
    estimates: Estimates,
    parallel_map: ParallelMap = map,
) -> list[np.ndarray]:
    """For each usable group, the normal scores of each gene's residuals on its regulators.

    Each stratum has its own slopes and its own ranks, so its scale and its floor do not count. A trans slope
    is shrunk to zero as its evidence nears the threshold, so that a gene's edges do not jump when it enters
    the list.
    """
    z_scores = (estimates.value / estimates.error)[cohort.selecting]
    is_trans = np.arange(predictor_indices.shape[1]) >= (loci >= 0).sum(axis=1, keepdims=True)
    kept = compute_excess_fraction(z_scores, max(len(z_scores), 1), max(len(cohort.regulators), 1))
    cells = []
    for code in np.unique(cohort.strata):
        stratum = cohort.select_stratum(code)
        own_estimates = estimates if stratum is cohort else estimate_slopes(stratum, predictor_indices)
        slopes = _shrink_slopes(stratum, predictor_indices, own_estimates) * np.where(is_trans, kept, 1)
        cells += [
            (group, stratum, rows, slopes[group])
            for group in cohort.usable
            for rows in stratum.get_cells(group)
        ]

    def score_cell(cell: tuple[int, GroupedCohort, slice, np.ndarray]) -> np.ndarray:
        _, stratum, rows, slopes = cell
        values = stratum.expression[:, rows]
        slopes = slopes * values.any(axis=1, keepdims=True)
        residuals = values - compute_fitted_values(slopes, stratum.regulators[:, rows], predictor_indices)
        residuals = remove_cis_responses(residuals, stratum, rows, loci)
        return standardise(compute_normal_scores(residuals).astype(np.float32))

    cell_scores: dict[int, list[np.ndarray]] = {group: [] for group in cohort.usable}
    for (group, *_), scores in zip(cells, parallel_map(score_cell, cells), strict=True):
        cell_scores[group].append(scores)
    return [standardise(np.hstack(scores)) for scores in cell_scores.values()]


def _shrink_slopes(cohort: GroupedCohort, predictor_indices: np.ndarray, slopes: Estimates) -> np.ndarray:
    """K × p × predictors: each group's slopes, shrunk to the common ones unless they differ.

    The noise in a small group's own slopes would weaken all its correlations, and pass for a difference.
    """
    common = np.nan_to_num(
        fit_regressions(cohort.expression, cohort.regulators, predictor_indices).coefficients.value
    )
    departures = np.nan_to_num(slopes.value - common)
    z_scores = departures / slopes.error
    selecting = cohort.selecting
    # A group that is too small to select predictors has its own test.
    fractions = compute_excess_fraction(z_scores[None], 1, 1)
    fractions[selecting] = compute_excess_fraction(z_scores[selecting], max(len(selecting) - 1, 1), 1)
    return common + departures * fractions


def _downweight_noisy_samples(groups: list[np.ndarray]) -> list[np.ndarray]:
    """The groups' scores with noisy samples weighted down, as a Student-t model would.

    A sample's mean square varies by chance, and with the sample's own noise. Only the second part counts,
    so normal data keep equal weights.
    """
    squares = [np.einsum("pn,pn->n", scores, scores) / len(scores) for scores in groups]
    null_variance = 0.0
    for scores in groups:
        p, n = scores.shape
        products = scores @ scores.T if p < n else scores.T @ scores
        null_variance += 2 * max(np.sum(products**2, dtype=float) / (n * p**2) - 1, 1 / p)
    observed_variance = sum(float(np.sum((values - values.mean()) ** 2)) for values in squares)
    own = 1 - null_variance / observed_variance if observed_variance > null_variance else 0.0
    return [
        standardise(scores / np.sqrt(1 + own * (values - 1))).astype(np.float32)
        for scores, values in zip(groups, squares, strict=True)
    ]
