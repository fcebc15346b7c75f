import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy import stats

from hetnet_omics.model import Dataset, coexpression
from hetnet_omics.model._coexpression.scores import downweight_outlying_samples

SIGNS = np.array([[1, 1, -1, 1, 0, 0, 0, 0], [0, 0, 0, 0, 1, -1, 1, 0]], dtype=np.float32)


def draw_scores(rng, n_samples, degrees_of_freedom):
    factors = rng.normal(size=(2, n_samples)) + 0.5 * rng.normal(size=n_samples)
    values = SIGNS.T @ factors + rng.normal(size=(8, n_samples))
    values /= np.sqrt(rng.chisquare(degrees_of_freedom, n_samples))
    return stats.zscore(values, axis=1).astype(np.float32)


def test_entries_equal_correlations_computed_from_samples():
    scores = draw_scores(np.random.default_rng(0), 200, 10)
    index = coexpression.EntryIndex(SIGNS)
    fisher_z = index.compute_fisher_z(np.corrcoef(scores))
    expected = [
        np.corrcoef((signs[:, None] * scores)[signs != 0])[np.triu_indices(np.count_nonzero(signs), 1)].mean()
        for signs in SIGNS
    ]
    expected.append(stats.pearsonr(*(SIGNS @ scores)).statistic)
    expected += [
        stats.pearsonr(np.delete(signs, gene) @ np.delete(scores, gene, axis=0), scores[gene]).statistic
        for signs in SIGNS
        for gene in range(8)
    ]
    expected += list(np.corrcoef(scores)[np.triu_indices(8, 1)])
    np.testing.assert_allclose(index.to_correlations(fisher_z, np.arange(len(fisher_z))), expected, atol=1e-5)


def test_sandwich_variances_match_the_sampling_variance_under_heavy_tails():
    rng = np.random.default_rng(1)
    index = coexpression.EntryIndex(SIGNS)
    estimates = [index.compute_fisher_z(np.corrcoef(draw_scores(rng, 500, 9))) for _ in range(1500)]
    scores = draw_scores(rng, 200_000, 9)
    sandwich = index.compute_sandwich_variances(scores, np.corrcoef(scores))
    np.testing.assert_allclose(500 * np.var(estimates, axis=0), sandwich, rtol=0.15)
    assert (sandwich > 1.2 * index.compute_normal_variances()).all()


def test_selection_on_the_genes_is_not_a_difference():
    """With this many samples, the plain difference of every pair is many standard errors."""
    rng = np.random.default_rng(2)
    expression = rng.normal(size=(20_000, 12)) + rng.normal(size=(20_000, 1))
    score = expression @ rng.uniform(0.5, 1.5, 12)
    design = coexpression.Design.from_groups(1 * (score > np.quantile(score, 0.8)), [(1, 0)])
    estimates = coexpression.estimate_strata(Dataset.from_arrays(expression, np.zeros((20_000, 0))), design)
    differences = coexpression.compute_differences(estimates, 0)
    assert np.max((differences.sides[0] - differences.sides[1]) / differences.errors) < -5
    assert np.abs(differences.statistics).max() < 3


@settings(derandomize=True, max_examples=40, deadline=None)
@given(counts=st.lists(st.integers(1, 60), min_size=1, max_size=12))
def test_trend_strata_are_ordered_keep_ties_and_are_large_enough(counts):
    values = np.repeat(np.arange(len(counts)), counts).astype(float)
    design = coexpression.Design.from_trend(values)
    smaller_sides = np.minimum(np.cumsum(counts), len(values) - np.cumsum(counts))
    assert (design is not None) == (smaller_sides.max() >= coexpression.MIN_STRATUM_SIZE)
    if design is not None:
        assert np.bincount(design.codes).min() >= coexpression.MIN_STRATUM_SIZE
        assert set(np.diff(design.codes)) <= {0, 1}
        assert not np.diff(design.codes)[np.diff(values) == 0].any()
        means = np.bincount(design.codes, design.trend) / np.bincount(design.codes)
        np.testing.assert_allclose(design.weights[0] @ (3 + 2 * means), 3 + 2 * means[[-1, 0]])


@pytest.mark.parametrize(("n_genes", "n_samples"), [(6, 40), (50, 30)])
def test_sample_weights_come_from_leave_one_out_mahalanobis_distances(n_genes, n_samples):
    rng = np.random.default_rng(3)
    values = rng.standard_t(4, (n_genes, n_samples)) + rng.normal(size=n_samples)
    strata = [stats.zscore(part, axis=1).astype(np.float32) for part in np.split(values, [12], axis=1)]
    pooled = np.hstack(strata).astype(float)
    ridge = max(n_genes / n_samples, 1) * np.eye(n_genes)
    distances = np.array(
        [y @ np.linalg.solve((pooled @ pooled.T - np.outer(y, y)) / n_samples + ridge, y) for y in pooled.T]
    )
    expected = pooled / np.sqrt(4 + n_genes * distances / distances.mean())
    found = downweight_outlying_samples(strata)
    np.testing.assert_allclose(found[1], stats.zscore(expected[:, 12:], axis=1), atol=1e-4)
