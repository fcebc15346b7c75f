"""Small diseases, given and stable numbers of groups, and batches."""

import logging

import anndata as ad
import numpy as np
import pandas as pd
import pytest
from click.testing import CliRunner
from sklearn.metrics import adjusted_rand_score
from sklearn.mixture import GaussianMixture

import hetnet_omics as ho
from hetnet_omics.cli import main
from hetnet_omics.model._groups.consensus import _run_em


def make_cohort(sizes, seed, *, shift=1.2, n_genes=100):
    """Diseases of these sizes over two gradients. Each but the first shifts its own 40% of the genes."""
    rng = np.random.default_rng(seed)
    codes = np.repeat(np.arange(len(sizes)), sizes)
    shifts = (
        shift * rng.choice([-1, 0, 0, 0, 1], (len(sizes), n_genes)) * (np.arange(len(sizes)) > 0)[:, None]
    )
    gradients = rng.normal(size=(len(codes), 2)) @ rng.normal(0, 0.5, (2, n_genes))
    obs = pd.DataFrame({"disease": codes}, index=[f"S{seed}_{index}" for index in range(len(codes))])
    return ad.AnnData(8 + shifts[codes] + gradients + rng.normal(size=gradients.shape), obs=obs)


def fit_labels(adata, **options):
    ho.tl.hetcggm(adata, regulators=None, n_jobs=1, **options)
    return adata.obs["hetcggm"]


def test_several_small_diseases_are_found_in_a_small_cohort(caplog):
    adata = make_cohort([50, 10, 8, 7], 0, shift=2)
    with caplog.at_level(logging.INFO):
        assert adjusted_rand_score(adata.obs["disease"], fit_labels(adata)) == 1
    groups = ho.get.groups(adata)
    assert groups["distinct"].all()
    assert groups["borrows_network"].tolist() == [False, True, True, True]
    assert "Group 4 is too small for a network of its own" in caplog.text
    assert "n_groups='stable'" in caplog.text
    assert set(ho.tl.markers(adata)["group"]) == {"1", "2", "3", "4"}


def test_min_group_size_also_bounds_small_diseases():
    assert fit_labels(make_cohort([100, 8], 1, shift=2), min_group_size=15).value_counts().min() >= 15


@pytest.mark.parametrize("seed", range(4))
def test_noisy_samples_make_no_group(seed):
    adata = make_cohort([120], seed)
    adata.X[:10] += np.random.default_rng(seed).normal(0, 2.5, (10, adata.n_vars))
    assert fit_labels(adata).nunique() == 1


def test_merging_keeps_the_division_of_most_samples():
    adata = make_cohort([120, 100, 9], 2, shift=1.8)
    table = pd.crosstab(adata.obs["disease"], fit_labels(adata, n_groups=2))
    assert table.loc[0].idxmax() != table.loc[1].idxmax()
    assert (table > 0).sum(axis=1).max() == 1


def test_overlapping_diseases_are_forced_splits_that_recur():
    adata = make_cohort([90, 80, 70], 1, shift=0.62)
    assert adjusted_rand_score(adata.obs["disease"], fit_labels(adata, n_groups=3)) > 0.6
    assert ho.get.groups(adata)["reproducibility"].isna().all()
    fit_labels(adata, n_groups="stable", max_groups=5)
    groups = ho.get.groups(adata)
    assert len(groups) >= 3
    assert (groups["reproducibility"][~groups["distinct"]] >= 0.75).all()
    assert not groups["distinct"].all()


def test_noise_has_no_stable_partition():
    adata = ad.AnnData(np.random.default_rng(4).normal(size=(150, 60)))
    assert fit_labels(adata, n_groups="stable", max_groups=3).nunique() == 1


def test_an_unknown_number_of_groups_is_named():
    with pytest.raises(ValueError, match="or 'stable', not 'auto'"):
        fit_labels(make_cohort([30], 0), n_groups="auto")
    assert "nor 'stable'" in CliRunner().invoke(main, ["run", "--groups", "auto"]).output


def test_tied_mixtures_equal_scikit_learn():
    rng = np.random.default_rng(5)
    codes = rng.integers(3, size=200)
    rows = ho.model.numerics.standardise(rng.normal(size=(4, 200)) + 3 * np.eye(4)[:, codes])
    components = ho.model.numerics.compute_principal_components(rows, 4)[0]
    start = np.eye(3)[:, codes]
    means = start @ components.T / start.sum(axis=1, keepdims=True)
    reference = GaussianMixture(
        3, covariance_type="tied", means_init=means, reg_covar=1e-3, tol=1e-9, random_state=0
    )
    expected = reference.fit(components.T).predict_proba(components.T)
    np.testing.assert_allclose(
        _run_em(components, start[None], np.float32(0), 200)[0][0].T, expected, atol=2e-3
    )


@pytest.fixture(scope="module")
def pooled():
    """Two studies of two diseases. The second has another scale, a floor and gradients of its own."""
    complete = make_cohort([220, 100], 6, shift=1.5)
    studies = {"A": complete[::2].copy(), "B": complete[1::2].copy()}
    rng = np.random.default_rng(6)
    values = studies["B"].X + rng.normal(size=(160, 5)) @ rng.normal(0, 0.6, (5, 100))
    studies["B"].X = np.log2(2**values + 60) * rng.uniform(0.3, 2, 100)
    return ad.concat(studies, label="study")


@pytest.mark.parametrize("n_groups", [None, 3])
def test_an_adjusted_study_makes_no_group(pooled, n_groups):
    adata = pooled.copy()
    labels = fit_labels(adata, covariates="study", n_groups=n_groups)
    assert pd.crosstab(labels, adata.obs["disease"]).max(axis=1).sum() > 0.97 * adata.n_obs
    assert adjusted_rand_score(adata.obs["study"], labels) < 0.05


def test_a_split_by_study_is_confounded_and_not_distinct(pooled, caplog):
    adata = pooled.copy()
    fit_labels(adata)
    groups = ho.get.groups(adata)
    assert not groups["distinct"].any()
    assert set(groups["confounder"]) == {"study"}
    assert "ho.tl.hetcggm(adata, covariates=['study'])" in caplog.text
    legend = ho.pl.splits(adata).legends[0]
    assert "Confounded with study, not a distinct group" in legend.get_title().get_text()


def test_a_disease_that_follows_its_anatomical_site_stays_distinct():
    adata = make_cohort([80, 40], 7, shift=2)
    adata.obs["TUMOR_SITE"] = adata.obs["disease"].astype(str)
    adata.obs["plate"] = np.arange(120) % 50
    fit_labels(adata)
    assert ho.get.groups(adata)["distinct"].tolist() == [True, True]


@pytest.mark.parametrize(
    ("name", "diseases"),
    [
        ("aml_balgobind", ["t(8;21)", "inv(16)", "t(15;17)"]),
        ("tcga_laml", ["t(8;21)", "inv(16)", "t(15;17)"]),
    ],
)
def test_the_classic_leukaemias_are_groups(shared_data, name, diseases):
    directory = shared_data / "other" / name
    adata = ho.io.read_tables(directory / "expression.tsv.gz", clinical=directory / "clinical.tsv")
    ho.pp.filter_genes(adata)
    data = ho.model.Dataset.from_arrays(adata.X, np.zeros((adata.n_obs, 0)))
    table = pd.crosstab(adata.obs["SUBTYPE"], ho.model.find_groups(data).labels)
    f1 = 2 * table / np.add.outer(table.sum(axis=1).to_numpy(), table.sum().to_numpy())
    assert f1.max(axis=1)[diseases].min() >= 0.8


@pytest.mark.parametrize("seed", range(6))
def test_a_single_gradient_is_cut_along_itself(seed):
    rng = np.random.default_rng(seed)
    factor = rng.normal(size=300)
    adata = ad.AnnData(np.outer(factor, np.linspace(-0.8, 0.8, 24)) + rng.normal(size=(300, 24)))
    assert abs(np.corrcoef(fit_labels(adata, n_groups=2).cat.codes, factor)[0, 1]) > 0.6
