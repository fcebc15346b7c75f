"""The page says what each kind of fit does and does not show."""

import base64
from pathlib import Path

import anndata
import numpy as np
import openpyxl
import pandas as pd
import pytest

import hetnet_omics as ho

MARKUP = "</script><b>$\\x$"


@pytest.fixture
def report(visit, tmp_path):
    return lambda adata, **options: visit(ho.report.write_html(adata, tmp_path / "page.html", **options))


def read_figures(page):
    sources = page.locator("figure img").evaluate_all("images => images.map(image => image.src)")
    return "".join(base64.b64decode(source.split(",")[1]).decode() for source in sources)


@pytest.fixture
def gradient():
    """One population, in which the first four genes rise together."""
    rng = np.random.default_rng(0)
    values = rng.normal(size=(200, 12))
    values[:, :4] += 2 * rng.normal(size=(200, 1))
    return anndata.AnnData(values, var=pd.DataFrame(index=[f"G{number}" for number in range(12)]))


def test_one_group_is_a_result(gradient, report):
    ho.tl.hetcggm(gradient, regulators=None)
    ho.tl.stability(gradient, n_resamples=2, n_jobs=1)
    page = report(gradient)
    assert "None of 2 refits on subsamples found groups" in page.inner_text("#no-groups")
    assert page.inner_text("h2").startswith("No distinct groups")
    assert "n_groups=2" in page.inner_text("#no-groups")
    assert page.locator("section[id]").evaluate_all("nodes => nodes.map(node => node.id)")[:4] == [
        "abstract",
        "finding",
        "factors",
        "coexpression",
    ]
    assert set(page.locator("#table-factors a").all_inner_texts()) == {"G0", "G1", "G2", "G3"}
    assert "along Factor 1" in page.inner_text("#coexpression-finding")
    page.fill("#search", "G0")
    figures = read_figures(page)
    assert "Group 1" not in page.text_content("main") + figures
    assert "Consensus" not in figures
    assert "Rejected" in page.inner_text("#table-splits")
    assert page.locator("#compare, #regulation, #stability-verdict").count() == 0


def test_forced_splits_are_marked_and_nothing_passing_is_said_with_its_limit(
    gradient, report, without_figures
):
    ho.tl.hetcggm(gradient, regulators=None, n_groups=2)
    page = report(gradient)
    assert "not distinct" in page.inner_text("h2")
    assert page.locator(".card .tag").all_inner_texts() == ["A cut along a gradient"] * 2
    for names in (".card h3", "#first option", "#group-buttons button"):
        assert page.locator(names).all_inner_texts() == ["Group 1†", "Group 2†"]
    limit = ho.get.differences(gradient).set_index("aspect").loc["network", "detectable"]
    assert f"could have shown a difference of about {limit:.2f}" in page.inner_text("#pair-edges")


def test_refits_without_groups_make_even_a_large_group_unstable(resampled, report, without_figures):
    adata = resampled.copy()
    stored = adata.uns["hetcggm_stability"]
    stored["groups"] = stored["groups"][["size", "confidence", "jaccard"]]
    stored["resamples"].loc[0, "n_groups"] = 1
    labels = adata.obsm["hetcggm_resamples"]
    labels[:, 0] = np.minimum(labels[:, 0], 0)
    page = report(adata)
    assert "1 of 3 refits found no groups" in page.inner_text("#abstract")
    assert "1 of the 3 found no groups" in page.inner_text("#stability-verdict")
    assert page.locator(".tag.weak").all_inner_texts() == ["Distinct, but not stable"] * 3
    assert page.inner_text(".cards").count("found again in 2 of 3 refits") == 3


def test_confounded_and_small_groups_say_so(report):
    rng = np.random.default_rng(0)
    values = rng.normal(size=(200, 24))
    values[:90, :12] += 3 * np.resize([1, -1], 12)
    adata = anndata.AnnData(values, var=pd.DataFrame(index=[f"G{number}" for number in range(24)]))
    adata.obs["TISSUE_SITE"] = np.repeat(["BA", "4P"], [90, 110])
    adata.obs["CANCER_TYPE"] = "Glioma"
    ho.tl.hetcggm(adata, regulators=None)
    adata.uns["hetcggm"]["group_properties"]["borrows_network"] = [False, True]
    page = report(adata)
    assert page.inner_text("h1") == "Glioma"
    assert page.locator(".tag").all_inner_texts() == ["Confounded with Contributing hospital"] * 2
    (notice,) = page.locator(".confounder").all_inner_texts()
    assert 'ho.tl.hetcggm(adata, covariates=["TISSUE_SITE"])' in notice
    text = page.text_content("main") + read_figures(page)
    assert all(term not in text for term in ("gradient", "Tissue site", "4P<"))
    assert page.locator(".card:has(.borrows) h3").all_inner_texts() == ["Group 2†"]


def test_edges_that_a_programme_explains_and_genes_outside_the_network(report, download, without_figures):
    rng = np.random.default_rng(0)
    values = rng.normal(size=(200, 70))
    values[:, 8:] += 2 * rng.normal(size=(200, 1))
    values[:, 3] += values[:, 2]
    values[:, 6] = np.arange(200) < 3
    values[:, 7] = np.maximum(values[:, 7], 0)
    adata = anndata.AnnData(values, var=pd.DataFrame(index=[f"G{number}" for number in range(70)]))
    adata.obs["ARM"] = np.resize(["A", "B"], 200)
    ho.pp.subset_pathway(adata, list(adata.var_names[:10]))
    ho.tl.hetcggm(adata, regulators=None, known_groups="ARM")
    page = report(adata)
    explained = download(page.locator("#table-explained_edges"))
    assert set(explained["Gene"] + explained["Neighbour"]) == {"G8G9"}
    page.check("#unexplained")
    assert [text[:7] for text in page.locator(".edge title").all_text_contents()] == ["G2 – G3"]
    markers = download(page.locator("[data-download=markers]")).groupby("gene")["mean"].count()
    assert markers.to_dict() == dict.fromkeys(adata.var_names, 2) | {"G6": 0}


def test_crossing_hazards_point_to_the_restricted_means(gradient, report, without_figures):
    rng = np.random.default_rng(0)
    gradient.obs["ARM"] = np.repeat(["A", "B"], 100)
    gradient.obs["OS_MONTHS"] = 40 * rng.weibull(np.repeat([0.7, 3], 100))
    gradient.obs["OS_STATUS"] = 1
    ho.tl.hetcggm(gradient, regulators=None, known_groups="ARM")
    assert "hazards are not proportional" in report(gradient).inner_text(".non-proportional")


def test_a_network_without_edges(gradient, report):
    ho.tl.hetcggm(gradient, regulators=None, lambda_network=100.0, n_groups=1)
    page = report(gradient)
    page.fill("#search", "G1")
    assert "no edges" in page.inner_text("#network-title")
    assert "It has no edge." in page.inner_text("#details")


def test_known_groups_whose_names_stay_text(visit, download, tmp_path, without_figures):
    adata = ho.datasets.simulate("S1", n_genes=8, group_sizes=(100, 100))
    adata.var_names = [MARKUP, "=G2", *adata.var_names[2:]]
    adata.obs["TRIAL_ARM"] = adata.obs["true_group"].map({"1": "=1+1", "2": MARKUP})
    ho.tl.hetcggm(adata, known_groups="TRIAL_ARM")
    page = visit(ho.report.write(adata, tmp_path, title=MARKUP))
    assert page.title() == page.inner_text("h1") == MARKUP
    assert page.inner_text("h2") == "The 2 known groups of Trial arm"
    assert set(page.locator("#group-buttons button").all_inner_texts()) == {"=1+1", MARKUP}
    page.fill("#search", MARKUP)
    assert page.inner_text("#details h3") == MARKUP
    assert page.locator("b, .tag, #stability-verdict").count() == 0

    assert set(download(page.locator("[data-download=hubs]"))["group"]) == {"'=1+1", MARKUP}
    assert set(pd.read_csv(tmp_path / "tables/samples.tsv", sep="\t")["group"]) == {"'=1+1", MARKUP}
    cells = [
        cell for sheet in openpyxl.load_workbook(tmp_path / "tables.xlsx") for row in sheet for cell in row
    ]
    assert {cell.data_type for cell in cells if cell.value in ("=1+1", "=G2")} == {"s"}


def test_cards_have_markers_changes_and_confounders(report, without_figures):
    adata = ho.datasets.demo()
    rng = np.random.default_rng(0)
    is_first = (adata.obs["true_group"] == "1").to_numpy()
    gene = adata.var_names.get_loc("ERBB2")
    adata.X[is_first, gene] += 5
    adata.layers["cna"][is_first, gene] = rng.choice([1, 2], is_first.sum())
    adata.obs["PlateID"] = np.where(is_first & (rng.random(450) < 0.7), 1007, rng.choice([1008, 1009], 450))
    adata.obs["PURITY"] = rng.random(450)
    ho.tl.hetcggm(adata, known_groups="true_group")
    page = report(adata)
    card = page.locator(".card").first
    assert card.locator("a").first.inner_text() == "ERBB2"
    assert "Gain of 17q12 (ERBB2) in 100%" in card.inner_text()
    (notice,) = page.locator(".confounder").all_inner_texts()
    assert notice.startswith("Group 1")
    assert 'covariates=["PlateID"]' in notice


def test_sources_are_kept_apart_and_copy_number_is_named_by_region(report, download, without_figures):
    adata = ho.datasets.demo()[:, ["ESR1", "PGR", "ERBB2", "MYC", "APC"]].copy()
    mutated = (np.random.default_rng(0).random(450) < 0.3).astype(float)
    adata.obsm["mutation"] = pd.DataFrame({"TP53": mutated}, index=adata.obs_names)
    adata.X[:, 0] += 3 * mutated + 2 * adata.layers["cna"][:, 2]
    ho.tl.hetcggm(adata, regulators=["cna", "mutation"], n_groups=1)
    page = report(adata)
    assert set(download(page.locator("#table-regulation_summary"))["Effect of"]) == {
        "copy number",
        "mutation",
    }
    effects = download(page.locator("[data-name=distant_effects]")).query("Gene == 'ESR1'")["Effect of"]
    assert set(effects) >= {"copy number at 17q12 (ERBB2)", "mutation at TP53"}


def test_a_prediction_says_which_cohort_each_part_comes_from(resampled, report, without_figures):
    new = ho.datasets.demo(rng=0)[:200, :30].copy()
    ho.tl.predict(new, resampled, reference_name="The pilot")
    page = report(new)
    assert page.inner_text("h2") == "200 patients assigned to the 3 groups of The pilot (450 patients)"
    assert "30 of the model's 40 genes" in page.inner_text("header")
    assert "not a replication" in page.inner_text("#provenance")
    assert "We analysed" not in page.inner_text("#methods")
    for section in ("evidence", "compare", "networks", "regulation"):
        assert page.inner_text(f"#{section} .source").startswith("From The pilot")
    for section in ("patients", "survival"):
        assert page.inner_text(f"#{section} .source") == "From the 200 patients of this cohort."
    page.fill("#search", resampled.var_names[-1])
    assert "not measured in this cohort" in page.inner_text("#details")


def test_a_fit_in_format_1_says_that_it_carries_no_tests(report):
    adata = anndata.read_h5ad(Path(__file__).parents[1] / "data" / "format_1.h5ad")
    page = report(adata)
    assert page.inner_text("#no-tests").startswith("This fit carries no tests")
    assert page.locator(".edge").count() == len(ho.get.edges(adata, "1"))
    page.fill("#search", ho.get.edges(adata)["gene_a"][0])
    assert "q-value" not in page.inner_text("#comparison") + page.inner_text("#details")
    assert "false discovery" not in page.inner_text("main")
    assert page.locator("#finding .notice").count() == 1


def test_renamed_groups_and_normal_tissue(report, without_figures):
    adata = ho.datasets.demo()
    adata.obs["SAMPLE_TYPE"] = ["Solid Tissue Normal"] * 20 + ["Primary Tumor"] * 430
    ho.tl.hetcggm(adata, known_groups="true_group")
    ho.tl.rename_groups(adata, {"1": "Luminal"})
    page = report(adata)
    n = (adata.obs["hetcggm"] == "Luminal").sum()
    assert page.locator(".card").first.inner_text().split()[:3] == ["Luminal", str(n), "patients"]
    assert "430 patients" in page.inner_text("header")
    assert "20 samples out of the fit as normal tissue" in page.inner_text("#methods-genes")


def test_a_replication(visit, download, tmp_path):
    adata = ho.datasets.demo()
    reference = ho.tl.hetcggm(adata[::2].copy(), known_groups="true_group", copy=True)
    reference.uns["title"] = "Discovery"
    new = adata[1::2].copy()
    new.uns["title"] = "Validation"
    new.X[:, :12] = np.random.default_rng(0).permuted(new.X[:, :12], axis=0)
    result = ho.tl.replicate(new, reference)
    path = ho.report.write_replication(result, tmp_path)
    page = visit(path)
    assert page.inner_text("h1") == "Replication of Discovery in Validation"
    assert "copy number at own locus" in page.inner_text("#table-slopes")
    markers = ho.tl.markers(reference).query("auc >= 0.65")
    assert len(markers)
    for group, genes in markers.groupby("group", observed=True)["gene"]:
        assert genes.iloc[0] in page.inner_text(f".card:has-text('Group {group}')")
    n_failures = page.locator("#table-slopes .failure").count()
    assert n_failures == pytest.approx(15 * (1 - result.slopes["replicated"].mean()), abs=1)
    assert 0 < n_failures < 15
    edges = result.summary.loc["edges"]
    assert f"{edges['replicated']} of the {edges['tested']} tested" in page.inner_text("#verdicts")
    shown = download(page.locator("#table-edges"))
    np.testing.assert_allclose(sorted(shown["New cohort"]), sorted(result.edges["estimate"]), atol=1e-5)
    assert download(page.locator("figure")).count("<text") > 5
    assert "SIMULATED-" not in path.read_text(encoding="utf-8")
    assert len(pd.read_csv(tmp_path / "replication/samples.tsv", sep="\t")) == result.n_patients
    page.set_viewport_size({"width": 360, "height": 640})
    assert page.evaluate("document.documentElement.scrollWidth") == 360


def test_a_gene_outside_the_network_is_counted_and_found_by_its_alias(report, without_figures):
    rng = np.random.default_rng(0)
    values = rng.normal(size=(100, 12)) + 2 * rng.normal(size=(100, 1))
    values[:, 0] = np.maximum(values[:, 0], -1)
    genes = ["ERBB2", "NEUROD1", *(f"G{number}" for number in range(10))]
    adata = anndata.AnnData(values, var=pd.DataFrame(index=genes))
    ho.tl.hetcggm(adata, regulators=None, n_groups=1)
    page = report(adata)
    assert page.title() == "12 genes in 100 patients"
    assert "12 genes (11 in the network)" in page.inner_text("header")
    assert "We analysed 12 genes" in page.inner_text("#methods-genes")
    page.fill("#search", "HER2/neu")
    answer = page.inner_text("#details")
    assert answer.startswith("ERBB2")
    assert all(fact in answer for fact in ("17q12", "loads most on Factor 1", "not in the network"))
