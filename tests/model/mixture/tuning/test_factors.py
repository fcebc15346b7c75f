"""Hidden factors: a continuum is no group, and a group is no continuum."""

import anndata
import numpy as np
import pandas as pd
import pytest
from sklearn.decomposition import FactorAnalysis
from sklearn.metrics import adjusted_rand_score

import hetnet_omics as ho


def simulate_cohort(seed, *, sizes=(400,), n_genes=60, n_factors=1, loading_scale=0.4):
    """The paper's S1, with unmeasured causes that move every gene."""
    adata = ho.datasets.simulate("S1", n_genes=n_genes, group_sizes=sizes, rng=seed)
    rng = np.random.default_rng([seed, 1])
    adata.obsm["causes"] = rng.normal(size=(adata.n_obs, n_factors))
    adata.X = adata.X + adata.obsm["causes"] @ rng.normal(0, loading_scale, (n_factors, n_genes))
    return adata


def get_mixture_loadings(adata):
    """Λ of the mixture's low-rank term, which is not the factor model that ``get.loadings`` reports."""
    return pd.DataFrame(adata.uns["hetcggm"]["loadings"], index=adata.var_names)


@pytest.mark.parametrize("seed", range(2))
@pytest.mark.parametrize(("n_factors", "loading_scale"), [(1, 0.3), (1, 1.0), (3, 0.5)])
def test_a_continuum_is_a_factor_and_no_group(seed, n_factors, loading_scale):
    adata = simulate_cohort(seed, n_factors=n_factors, loading_scale=loading_scale)
    data = ho.model.Dataset.from_arrays(adata.X, adata.layers["cna"], own_gene=np.arange(adata.n_vars))
    result = ho.model.run_stages(data, ho.model.Options(max_groups=4), with_tests=False)
    assert len(result.mixture.weights) == 1
    scores = result.posterior.factor_scores
    causes = adata.obsm["causes"]
    assert scores.shape == causes.shape
    assert (np.linalg.lstsq(scores, causes)[1] / adata.n_obs < 0.35).all()


@pytest.mark.parametrize("seed", range(3))
def test_a_dense_gaussian_cohort_is_one_group(seed):
    rng = np.random.default_rng(seed)
    mixing = np.vstack([np.eye(30), rng.normal(0, 0.3, (12, 30))])
    adata = anndata.AnnData(rng.normal(size=(1500, 42)) @ mixing)
    ho.tl.hetcggm(adata, regulators=None, max_groups=4)
    assert adata.obs["hetcggm"].nunique() == 1


@pytest.mark.parametrize("seed", range(3))
@pytest.mark.parametrize("n_factors", [0, 2])
def test_bimodal_means_are_groups_and_no_factor(seed, n_factors):
    adata = simulate_cohort(seed, n_factors=n_factors, loading_scale=1.0)
    rng = np.random.default_rng([seed, 2])
    truth = rng.random(adata.n_obs) < 0.35
    direction = rng.normal(size=adata.n_vars)
    adata.X = adata.X + np.outer(truth, 6 * direction / np.linalg.norm(direction))
    ho.tl.hetcggm(adata, max_groups=4)
    assert adjusted_rand_score(truth, adata.obs["hetcggm"]) > 0.9
    assert get_mixture_loadings(adata).shape == (adata.n_vars, n_factors)


def test_networks_are_recovered_behind_factors():
    adata = simulate_cohort(0, sizes=(200, 200, 200), n_factors=2, loading_scale=0.8)
    found, without = (ho.tl.score(ho.tl.hetcggm(adata, n_factors=k, copy=True)) for k in (None, 0))
    assert found["ari"] > 0.99
    assert found["edge_f1"] > 0.9 > 0.7 > without["edge_f1"]


def test_with_no_edges_the_fit_is_a_factor_analysis():
    rng = np.random.default_rng(0)
    y = rng.normal(size=(300, 2)) @ rng.normal(size=(2, 12)) + rng.normal(size=(300, 12))
    adata = anndata.AnnData(y * rng.uniform(0.5, 3, 12) + 5)
    options = {"noise": "gaussian", "lambda_network": 10.0, "tol": 1e-14, "max_iter": 5000}
    ho.tl.hetcggm(adata, regulators=None, n_groups=1, n_factors=2, **options)
    reference = FactorAnalysis(2, tol=1e-12, max_iter=100_000, svd_method="lapack").fit(adata.X)
    loadings = get_mixture_loadings(adata).to_numpy()
    scatter = np.linalg.inv(ho.get.precision(adata, "1")) + loadings @ loadings.T
    np.testing.assert_allclose(scatter, reference.get_covariance(), atol=1e-3)
    np.testing.assert_allclose(adata.obs["hetcggm_loglik"], reference.score_samples(adata.X), atol=1e-3)


def test_factors_ignore_the_order_and_units_of_genes():
    adata = simulate_cohort(0, n_genes=30, n_factors=2, loading_scale=1.0)
    rng = np.random.default_rng(0)
    other = adata[:, rng.permutation(30)].copy()
    units = 10 ** rng.uniform(-2, 2, 30)
    other.X = other.X * units
    for one in (adata, other):
        ho.tl.hetcggm(one, n_groups=1)
    assert get_mixture_loadings(adata).shape == (30, 2)
    expected = get_mixture_loadings(adata).loc[other.var_names] * units[:, None]
    pd.testing.assert_frame_equal(get_mixture_loadings(other).abs(), expected.abs(), rtol=1e-4)


@pytest.mark.parametrize("seed", range(3))
@pytest.mark.parametrize(("setting", "n_genes"), [("S1", 30), ("S2", 50), ("small", 8)])
def test_a_chain_or_a_small_module_is_no_factor(setting, n_genes, seed):
    adata = ho.datasets.simulate(setting, n_genes=n_genes, rng=seed)
    ho.tl.hetcggm(adata, known_groups="true_group")
    assert get_mixture_loadings(adata).shape[1] == 0


def test_a_fit_without_factors_removes_the_earlier_scores():
    adata = simulate_cohort(0, n_genes=20, loading_scale=1.0)
    ho.tl.hetcggm(adata, n_groups=1, n_factors=3)
    assert adata.obsm["hetcggm_factors"].shape == (400, 3)
    assert ho.get.path(adata)["n_factors"].tolist() == [3]
    ho.tl.hetcggm(adata, n_groups=1, noise="gaussian", backbone=False)
    assert "hetcggm_factors" not in adata.obsm
    assert get_mixture_loadings(adata).shape == (20, 0)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"n_factors": -1}, "whole number"),
        ({"n_factors": 11}, "at most 10"),
        ({"n_factors": 1, "backbone": False}, "needs backbone=True"),
    ],
)
def test_impossible_numbers_of_factors_are_named(options, message):
    with pytest.raises(ValueError, match=message):
        ho.tl.hetcggm(simulate_cohort(0, n_genes=20), **options)


def test_groups_that_differ_in_the_correlation_of_two_modules_are_recovered():
    rng = np.random.default_rng(0)
    truth = rng.random(600) < 0.4
    first = rng.normal(size=600)
    second = np.where(truth, -0.95, 0.95) * first + 0.3 * rng.normal(size=600)
    y = np.repeat(np.column_stack([first, second]), 30, axis=1) + rng.normal(size=(600, 60))
    result = ho.model.run_stages(
        ho.model.Dataset.from_arrays(y, y[:, :0], known_groups=truth.astype(int)), with_tests=False
    )
    loadings = result.mixture.loadings
    scatters = result.mixture.factor_scatters
    between_modules = (loadings @ scatters @ loadings.T)[:, :30, 30:].mean(axis=(1, 2))
    np.testing.assert_allclose(between_modules, [0.95, -0.95], atol=0.2)
    np.testing.assert_allclose(np.tensordot(result.mixture.weights, scatters, 1), np.eye(2), atol=1e-8)
    assert np.mean(result.posterior.responsibilities.argmax(axis=1) == truth) > 0.8


def test_factors_do_not_absorb_the_cis_effects_of_an_amplicon():
    """All genes follow one copy number, and also a part of it that the regulator misses."""
    rng = np.random.default_rng(0)
    measured, unmeasured = rng.normal(size=(2, 400, 1))
    slopes = rng.uniform(0.5, 3, 60)
    y = (measured + unmeasured / 2) * slopes + rng.normal(size=(400, 60))
    data = ho.model.Dataset.from_arrays(
        y, measured, cis_mask=np.ones((60, 1), bool), known_groups=np.zeros(400, int)
    )
    mixture = ho.model.run_stages(data, with_tests=False).mixture
    least_squares = np.polyfit(measured[:, 0], y, 1)[0]
    np.testing.assert_allclose(mixture.coefficients[0, :, 0], least_squares, atol=0.05)
