from pathlib import Path

import anndata
import numpy as np
import pandas as pd
import pytest
from anndata import AnnData
from numpy.testing import assert_allclose
from sklearn.decomposition import PCA

import hetnet_omics as ho


@pytest.fixture(scope="module")
def fitted():
    rng = np.random.default_rng(0)
    truth = rng.normal(size=(150, 2))
    expression = rng.uniform(-1.5, 1.5, (150, 30))
    expression[:, :18] += np.repeat(truth, [11, 7], axis=1)
    obs = pd.DataFrame(
        {
            "OS_MONTHS": rng.exponential(40 * np.exp(-truth[:, 0])),
            "OS_STATUS": rng.choice(["0:LIVING", "1:DECEASED"], 150, p=[0.2, 0.8]),
            "$cost$": truth[:, 1] + rng.normal(size=150),
            "site": rng.choice(["_a", "b", "c"], 150),
        },
        index=[f"P{number}" for number in range(150)],
    )
    adata = AnnData(expression, obs=obs, var=pd.DataFrame(index=[f"G{number}" for number in range(30)]))
    return ho.tl.hetcggm(adata, regulators=None, n_groups=1, n_jobs=1, copy=True)


def test_the_overview_draws_the_reproducible_factors_effects_and_findings(fitted, assert_legible):
    figure = ho.pl.factors(fitted, gene_sets={"Cycle": fitted.var_names[:11]})
    texts = " ".join(text.get_text() for text in assert_legible(figure))
    assert "1: Cycle" in texts
    assert "not reproducible: 2 of 4" in texts
    ratios = ho.tl.factor_associations(fitted, "OS")["effect"][:2]
    assert_allclose(2 ** figure.axes[1].images[0].get_array()[:, 0], ratios)
    assert figure.axes[1].collections[0].get_offsets().tolist() == [[0, 0]]


def test_one_factor_shows_its_hazard_ratio_and_is_marked_if_unreproducible(fitted, assert_legible, words):
    texts = " ".join(text.get_text() for text in assert_legible(ho.pl.factor(fitted, "factor_1")))
    assert f"HR per SD {ho.tl.factor_associations(fitted, 'OS')['effect'][0]:.2f}" in texts
    assert "Not reproducible" not in texts
    without_survival = fitted.copy()
    del without_survival.obs["OS_MONTHS"]
    assert "Not reproducible" in words(ho.pl.factor(without_survival, 4))
    with pytest.raises(KeyError, match="factor_1"):
        ho.pl.factor(fitted, "factor_9")


def test_a_factor_whose_genes_are_absent_says_so(fitted, words):
    subset = AnnData(fitted.X[:, 11:], obs=fitted.obs.iloc[:, :2], var=fitted.var.iloc[11:, :0])
    ho.tl.predict(subset, fitted)
    assert "too few of the factor's genes" in words(ho.pl.factor(subset, 1))


def test_the_embedding_is_pca_and_a_set_scores_its_mean_against_the_other_genes(fitted):
    before = fitted.copy()
    points = ho.pl.embedding(fitted, list(fitted.var_names[:11])).collections[0]
    z_scores = ((fitted.X - fitted.X.mean(axis=0)) / fitted.X.std(axis=0, ddof=1)).clip(-3, 3)
    assert_allclose(abs(points.get_offsets()), abs(PCA(2).fit_transform(z_scores)), atol=1e-3)
    expected = z_scores[:, :11].mean(axis=1) - z_scores[:, 11:].mean(axis=1)
    assert_allclose(points.get_array(), expected, atol=0.2)  # scanpy leaves one gene out of the controls
    assert (list(fitted.obs), list(fitted.obsm)) == (list(before.obs), list(before.obsm))
    assert np.array_equal(fitted.X, before.X)


def test_the_embedding_names_every_level_and_suggests_a_column(fitted, assert_legible):
    texts = {text.get_text() for text in assert_legible(ho.pl.embedding(fitted[:40], "site", method="tsne"))}
    assert {"_a", "b", "c", "t-SNE 1"} <= texts
    with pytest.raises(KeyError, match="site"):
        ho.pl.embedding(fitted, "sites")


def test_a_format_2_fit_draws_its_stored_factors(words):
    adata = anndata.read_h5ad(Path(__file__).parents[1] / "data" / "format_2.h5ad")
    assert "Variance" in words(ho.pl.factors(adata))
    assert "reproducib" not in words(ho.pl.factor(adata, 1))


@pytest.mark.parametrize(
    ("levels", "expected"),
    [(["BA", "CV", "4P"], "Contributing hospital"), (["Larynx", "Tonsil"], "Tissue site")],
)
def test_every_figure_calls_a_source_site_a_hospital(fitted, words, levels, expected):
    adata = fitted.copy()
    adata.obs["TISSUE_SITE"] = np.resize(levels, adata.n_obs)
    figures = [
        ho.pl.factors(adata, ho.tl.factor_associations(adata, "TISSUE_SITE")),
        ho.pl.clinical(adata, "TISSUE_SITE"),
        ho.pl.crosstab(adata, "TISSUE_SITE"),
        ho.pl.forest(adata, adjust="TISSUE_SITE"),
    ]
    for figure in figures:
        assert expected in words(figure)
