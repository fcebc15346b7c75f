"""The compiled regressions and the forward selection, against plain least squares."""

import numpy as np
import pytest
import statsmodels.api as sm
from scipy import stats

from hetnet_omics.model._inference.cohort import build_grouped_cohort
from hetnet_omics.model._inference.estimates import Estimates
from hetnet_omics.model._inference.regression import fit_regressions
from hetnet_omics.model._inference.selection import select_regulators
from hetnet_omics.model._inference.slope_differences import PairDesign, estimate_slope_differences
from hetnet_omics.model._inference.subclasses import find_subclasses


def test_regressions_match_least_squares_and_drop_a_repeated_predictor():
    rng = np.random.default_rng(0)
    x = rng.standard_t(5, (3, 200))
    y = 2 + np.array([[1.0, -0.5, 0], [0, 0, 0.7]]) @ x + rng.uniform(-1, 1, (2, 200))
    found = fit_regressions(y, x, np.array([[0, 1, 0, 2], [2, -1, -1, -1]]), 199).coefficients
    for row, columns, predictors in ((0, [0, 1, 3], x), (1, [0], x[2:])):
        expected = sm.OLS(y[row], sm.add_constant(predictors.T)).fit()
        np.testing.assert_allclose(found.value[row, columns], expected.params[1:], atol=1e-5)
        errors = np.maximum(expected.bse, expected.HC3_se)[1:]
        np.testing.assert_allclose(found.error[row, columns], errors, rtol=1e-3)
    assert np.isnan(found.value).sum() == 4


def compute_gain(y, x, given, candidate):
    """(ν − the number given) r², for the partial correlation r."""
    values = np.array([y, x[candidate]]).T
    values = values - x[given].T @ np.linalg.lstsq(x[given].T, values)[0]
    return (len(y) - 1 - len(given)) * np.corrcoef(values.T)[0, 1] ** 2


@pytest.mark.parametrize("seed", range(3))
def test_forward_selection_matches_a_search_by_refitting(seed):
    rng = np.random.default_rng(seed)
    slopes = rng.normal(0, 0.5, (6, 12)) * (rng.random((6, 12)) < 0.3)
    xs = [stats.zscore(rng.normal(size=(12, n)), axis=1) for n in (150, 90)]
    ys = [stats.zscore(slopes @ x + rng.normal(size=(6, x.shape[1])), axis=1) for x in xs]
    forced = np.array([[0], [1], [-1], [3], [-1], [5]])
    chosen = select_regulators(ys, xs, np.array([149.0, 89.0]), 0.01, forced, map).chosen
    for gene, row in enumerate(chosen):
        expected = forced[gene, forced[gene] >= 0].tolist()
        while True:
            gains = {
                candidate: sum(
                    compute_gain(y[gene], x, expected, candidate) for y, x in zip(ys, xs, strict=True)
                )
                for candidate in set(range(12)) - set(expected)
            }
            if max(gains.values()) <= stats.chi2.isf(0.01, 2):
                break
            expected.append(max(gains, key=gains.get))
        assert row[row >= 0].tolist() == expected


def test_margins_are_students_quantiles():
    degrees = np.array([0.51, 1, 2.3, 30, 1e6, np.nan])
    margins = Estimates(np.zeros(6), np.ones(6), degrees).margin
    np.testing.assert_allclose(margins, stats.t.isf(0.025, degrees), rtol=1e-5)


@pytest.mark.parametrize(
    ("amplified_noise", "min_power"),
    [((1, 1), 0.6), ((3, 3), 0.05), ((2, 1), 0.3)],
    ids=["equal", "both", "one"],
)
def test_slope_differences_hold_their_level_where_few_amplified_samples_carry_them(
    amplified_noise, min_power
):
    """8 against 50 amplified samples, whose noise is scaled in each group."""
    rng = np.random.default_rng(1)
    n_genes = 1000
    labels = np.repeat([0, 1], [400, 200])[:, None]
    is_amplified = rng.random((600, n_genes)) < np.where(labels, 0.25, 0.02)
    x = np.where(
        is_amplified, 0.8 + rng.exponential(0.7, is_amplified.shape), rng.normal(0, 0.3, (600, n_genes))
    )
    noise = rng.normal(0, 0.85, x.shape) * np.where(is_amplified, np.array(amplified_noise)[labels], 1)
    rates = []
    for difference in (0, 0.6):
        y = 0.6 * 2**x + difference * x * labels + noise
        cohort = build_grouped_cohort(y, x, x[:, :0], labels[:, 0], 2)
        genes = np.arange(n_genes)
        design = PairDesign.from_cohort(cohort, find_subclasses(cohort, (0, 1)), genes)
        rates.append(np.mean(estimate_slope_differences(design, genes[:, None], genes).pvalue < 0.01))
    assert rates[0] < 0.025
    assert rates[1] > min_power


def test_interactions_of_two_regulators_match_weighted_least_squares():
    rng = np.random.default_rng(2)
    labels = np.repeat([0, 1], [300, 200])
    x = rng.binomial(2, 0.3 + 0.3 * labels[:, None], (500, 2)) * 1.0
    y = x**2 @ [1, -0.5] + 0.4 * x[:, 0] * labels + rng.uniform(-1, 1, 500) * (1 + labels)
    cohort = build_grouped_cohort(y[:, None], x, x[:, :0], labels, 2)
    design = PairDesign.from_cohort(cohort, find_subclasses(cohort, (0, 1)), np.arange(2))
    found = estimate_slope_differences(design, np.array([[0, 1]]), np.array([0]))
    units = cohort.gene_scale / cohort.regulator_scale
    variances = np.array(
        [sm.OLS(y[labels == code], sm.add_constant(x[labels == code])).fit().scale for code in (0, 1)]
    )
    predictors = np.column_stack([x * (1 - labels[:, None]), labels, 1 - labels, x, x**2])
    expected = sm.WLS(y, predictors, 1 / variances[labels]).fit(cov_type="HC3")
    np.testing.assert_allclose(found.value[0] * units, expected.params[:2], atol=0.002)
    error_ratios = found.error[0] * units / expected.bse[:2]  # HC3 is the lower bound
    assert error_ratios.min() == pytest.approx(1, abs=0.001)
    assert error_ratios.max() < 1.1
