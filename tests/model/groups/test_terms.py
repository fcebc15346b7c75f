import numpy as np
import pytest
from scipy import stats
from sklearn.metrics import adjusted_rand_score

import hetnet_omics as ho
from hetnet_omics.model._groups import term_mixture
from hetnet_omics.model._groups.candidate import get_max_evidence
from hetnet_omics.model._groups.divisive import build_split_tree
from hetnet_omics.model._groups.forced import set_group_count
from hetnet_omics.model._groups.subset import CohortSubset, RankedCohort
from hetnet_omics.model._groups.term_selection import _regress_on_neighbours
from hetnet_omics.model._groups.terms import TermSplitter
from hetnet_omics.model._groups.tree import SplitTree


def make_subset(expression, regulators):
    p, n = expression.shape
    cohort = RankedCohort.from_arrays(
        expression, regulators, np.arange(p)[None], np.zeros(n, int), min_mean_size=7, min_size=15
    )
    return CohortSubset(cohort, np.arange(n), np.arange(p))


def test_a_terms_score_matches_refits_that_leave_each_sample_out():
    rng = np.random.default_rng(0)
    n = 300
    is_second = rng.random(n) < 0.4
    x = rng.normal(size=n)
    y = 0.25 * x * is_second + rng.normal(size=n)
    y -= x * (x @ y) / (x @ x)
    expected = np.empty(n)
    for sample in range(n):
        sides = [side & (np.arange(n) != sample) for side in (is_second, ~is_second)]
        squares = np.array([x[side] @ x[side] for side in sides])
        difference = -np.diff([x[side] @ y[side] for side in sides] / squares)[0]
        squared_z = difference**2 / (1 / squares).sum()
        expected[sample] = difference * squared_z / (squared_z + term_mixture._HALF_SHRINKAGE_Z_SQUARED)
    scores, information = np.zeros((2, n))
    term_mixture._add_term_scores.py_func(
        x * y, x * x, x @ x, 0.0, is_second * 1.0, np.zeros(n), scores, information
    )
    held_out = scores / (x * y)
    assert np.median(held_out) == pytest.approx(np.median(expected), rel=0.03)
    assert stats.linregress(expected, held_out).slope == pytest.approx(1, abs=0.1)


@pytest.mark.parametrize("n_genes", [1, 3, 200])
def test_neighbours_are_the_most_correlated_earlier_genes(n_genes):
    rng = np.random.default_rng(1)
    rows = stats.zscore(rng.normal(size=(n_genes, 150)) + 2 * rng.normal(size=150), axis=1)
    residuals, (later, earlier) = _regress_on_neighbours(rows)
    for gene in range(1, n_genes):
        expected = np.argsort(-np.abs(rows[:gene] @ rows[gene]))[:3]
        assert earlier[later == gene].tolist() == expected.tolist()
        fitted = np.linalg.lstsq(rows[expected].T, rows[gene])[0] @ rows[expected]
        assert np.corrcoef(residuals[gene], rows[gene] - fitted)[0, 1] > 0.999
    np.testing.assert_allclose(residuals[0], rows[0])


@pytest.mark.parametrize("seed", range(5))
def test_the_tail_of_a_skewed_factor_is_no_evidence_in_terms(seed):
    rng = np.random.default_rng(seed)
    regulators = rng.choice([-1.0, 0, 0, 1], (80, 400))
    factors = rng.normal(size=(80, 3)) * [1, 0.5, 0.4] @ rng.exponential(size=(3, 400))
    subset = make_subset(factors + 0.6 * regulators + rng.normal(size=(80, 400)), regulators)
    assert get_max_evidence(TermSplitter.from_subset(subset).search(40)) < 5


def test_a_weak_mean_split_survives_a_split_that_crosses_it():
    rng = np.random.default_rng(2)
    first, second = rng.random((2, 360)) < 0.5
    regulators = rng.normal(size=(60, 360))
    slopes = np.where(np.outer(np.arange(60) < 30, second), -0.5, 0.5)
    shifts = np.outer(np.arange(60) >= 30, first) * rng.choice([-0.85, 0.85], (60, 1))
    cohort = make_subset(slopes * regulators + shifts + rng.normal(size=(60, 360)), regulators).cohort
    labels = build_split_tree(cohort, 8, map).labels
    assert adjusted_rand_score((first + 2 * second)[cohort.samples], labels) > 0.8


def test_a_given_number_takes_a_weak_split_in_slopes_before_a_gradient():
    rng = np.random.default_rng(4)
    is_second = rng.random(400) < 0.45
    regulators = rng.normal(size=(60, 400))
    gradient = np.outer(rng.normal(size=60), rng.normal(size=400))
    expression = np.where(is_second, 0.42, 0) * regulators + gradient + rng.normal(size=(60, 400))
    cohort = make_subset(expression, regulators).cohort
    tree = SplitTree(cohort, {0: np.zeros(400)})
    set_group_count(tree, 2)
    (split,) = tree.splits
    assert (split.test.kind, split.test.distinct, split.test.is_forced) == ("regulation", False, True)
    assert adjusted_rand_score(is_second[cohort.samples], tree.labels) > 0.5


@pytest.mark.parametrize("seed", range(3))
def test_slopes_that_explain_most_of_a_few_genes_variance_are_found(seed):
    adata = ho.datasets.simulate("small", rng=seed)
    ho.tl.hetcggm(adata, n_jobs=1)
    score = ho.tl.score(adata)
    assert score["n_groups"] == 3
    assert score["ari"] > 0.4


def test_a_plain_group_of_just_under_a_tenth_is_found_by_its_slopes():
    rng = np.random.default_rng(5)
    is_second = np.arange(1000) < 96
    regulators = rng.normal(size=(60, 1000))
    expression = np.where(is_second, -0.5, 0.5) * regulators + rng.normal(size=(60, 1000))
    cohort = make_subset(expression, regulators).cohort
    assert adjusted_rand_score(is_second[cohort.samples], build_split_tree(cohort, 8, map).labels) > 0.9
