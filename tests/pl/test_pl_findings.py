import matplotlib.pyplot as plt
import numpy as np
import pandas as pd
import pytest
from matplotlib.colors import to_hex

import hetnet_omics as ho

GENOME_ORDER = ["NRAS", "ESR1", "EGFR", "MYC", "PTEN", "CCND1", "AKT1", "TP53", "ERBB2", "AR"]


def test_edge_shows_each_patient_and_the_tested_estimate(planted):
    estimates = ho.get.edge(planted, "ESR1", "CCND1")
    panels = ho.pl.edge(planted, "ESR1", "CCND1").axes
    for ax, size, correlation in zip(panels, (200, 160), estimates["partial_correlation"], strict=True):
        dots = ax.collections[0].get_offsets()
        assert len(dots) == size
        assert np.corrcoef(dots.T)[0, 1] == pytest.approx(correlation, abs=0.05)
        assert f"r = {correlation:z.2f}".replace("-", "−") in ax.texts[0].get_text()
    assert [ax.lines[0].get_linestyle() for ax in panels] == ["--", "-"]


def test_edge_exposes_a_single_tumour(planted):
    planted.X[0, planted.var_names.get_indexer(["AR", "EGFR"])] = 14
    ho.tl.hetcggm(planted, known_groups="disease")
    ax = ho.pl.edge(planted, "AR", "EGFR", groups="A").axes[0]
    line, rings = ax.lines
    assert line.get_linestyle() == "--"
    np.testing.assert_array_equal(rings.get_xydata(), ax.collections[0].get_offsets()[:1])
    ax = ho.pl.edge(planted, "AR", "EGFR", groups="A", adjusted=False).axes[0]
    assert ax.collections[0].get_offsets()[0].tolist() == [14, 14]
    assert ax.viewLim.contains(14, 14)


def test_dosage_shows_the_measured_values_and_the_slope(planted):
    ax = ho.pl.dosage(planted, "ERBB2").axes[1]
    patients = planted[planted.obs["disease"] == "B", "ERBB2"]
    dots = ax.collections[0].get_offsets()
    np.testing.assert_array_equal(dots[:, 0].round(), patients.layers["cna"].ravel())
    np.testing.assert_allclose(dots[:, 1], patients.X.ravel())
    assert np.polyfit(*ax.lines[0].get_data(), 1)[0] == pytest.approx(1.6, abs=0.3)
    with pytest.raises(KeyError, match="no methylation measured at ERBB2"):
        ho.pl.dosage(planted, "ERBB2", source="methylation")


def test_difference_network_has_the_planted_difference_and_not_the_shared_edge(planted):
    ax = ho.pl.difference_network(planted).axes[0]
    assert {text.get_text() for text in ax.texts} == {"ESR1", "CCND1"}
    assert to_hex(ax.collections[0].get_edgecolor()[0]) == ho.pl.colors(planted)["B"]
    assert ax.collections[0].get_linestyle()[0][1] is not None  # negative


def test_differences_give_each_q_value(planted):
    cells = [text.get_text() for text in ho.pl.differences(planted).texts]
    drawn = [float(cell.split()[-1]) for cell in cells]
    assert drawn == pytest.approx(
        ho.get.differences(planted)["qvalue"].clip(1e-300).tolist(), rel=0.06, abs=0
    )


def test_nothing_is_drawn_between_random_groups(planted, words):
    planted.obs["disease"] = np.tile(["A", "B"], 180)
    ho.tl.hetcggm(planted, known_groups="disease")
    figure = ho.pl.difference_network(planted)
    assert not figure.axes[0].collections
    assert " ".join(ho.get.differential_edges(planted).attrs["note"].split()) in words(figure)
    assert "No single edge differs" in words(ho.pl.summary(planted))


@pytest.mark.parametrize(
    "rescale", [lambda calls: calls, lambda calls: calls + 2, lambda calls: 0.4 * calls + 0.05]
)
def test_genome_counts_gains_and_losses_on_any_scale(planted, rescale):
    calls = planted[planted.obs["disease"] == "B"].to_df("cna")[GENOME_ORDER]
    planted.layers["other"] = rescale(planted.layers["cna"])
    gains, losses = (
        line.get_xydata()[1::3] for line in ho.pl.genome(planted, "B", cna="other").axes[0].lines[:2]
    )
    order = gains[:, 0].argsort()
    np.testing.assert_allclose(gains[order, 1], 100 * (calls > 0).mean())
    np.testing.assert_allclose(losses[order, 1], -100 * (calls < 0).mean())


def test_genome_rings_the_slope_that_differs_on_its_chromosome(planted):
    ax = ho.pl.genome(planted).axes[3]
    (position, _), *others = ax.lines[1].get_xydata()
    assert not others
    assert ax.texts[0].get_text() == "ERBB2"
    chromosomes = {text.get_text(): text.xy[0] for text in ax.texts if text.get_text().isdecimal()}
    assert min(chromosomes, key=lambda name: abs(chromosomes[name] - position)) == "17"


def test_a_saved_model_draws_without_patients(planted, tmp_path, words):
    ho.io.write_model(planted, tmp_path / "model.h5ad")
    text = words(ho.pl.summary(ho.io.read_model(tmp_path / "model.h5ad")))
    assert "Slope (SD)" in text
    assert "Tumours" not in text


@pytest.mark.parametrize("kind", ["all", "cis"])
def test_coefficients_are_in_genome_order(planted, kind):
    figure = ho.pl.coefficients(planted, kind=kind)
    figure.canvas.draw()
    names = [text.get_text() for text in figure.axes[0].get_xticklabels()]
    slopes = ho.get.regulations(planted)
    acting = slopes["regulator"][(slopes["kind"] == "cis") | (kind == "all")]
    assert names == [gene for gene in GENOME_ORDER if gene in set(acting)]
    assert {"NRAS", "MYC", "TP53", "ERBB2"} <= set(names)


def get_row_labels(ax):
    ax.figure.canvas.draw()
    return [text.get_text() for text in ax.get_yticklabels()]


def test_heatmap_gives_a_small_group_its_marker(planted):
    planted.obs["size"] = np.select([np.arange(360) < 8, planted.obs["disease"] == "A"], ["rare", "A"], "B")
    planted.X[:8, planted.var_names.get_loc("AR")] += 3
    assert get_row_labels(ho.pl.heatmap(planted, groupby="size", n_genes=3).axes[1]) == ["NRAS", "MYC", "AR"]


def test_heatmap_takes_any_regulator(planted):
    rng = np.random.default_rng(0)
    mutations = pd.DataFrame(rng.random((360, 6)) < 0.1, planted.obs_names, list("UVWXYZ")).astype(float)
    planted.obsm["mutation"] = mutations.assign(IDH1=1.0 * (planted.obs["disease"] == "B"))
    ax = ho.pl.heatmap(planted, n_genes=2, cna=None, regulators="mutation").axes[2]
    assert get_row_labels(ax)[0] == "IDH1"
    np.testing.assert_array_equal(ax.images[0].get_array()[0], np.arange(360) >= 200)


def test_the_her2_group_shows_erbb2(shared_data):
    directory = shared_data / "cohorts" / "tcga_brca"
    adata = ho.io.read_tables(directory / "expression.tsv.gz", clinical=directory / "clinical.tsv")
    assert "ERBB2" in get_row_labels(ho.pl.heatmap(adata, groupby="PAM50_SUBTYPE", n_genes=4).axes[1])


def test_a_short_heatmap_labels_all_of_ten_genes(planted):
    figure = ho.pl.heatmap(
        planted, planted.var_names, fig=plt.figure(figsize=(3.5, 2.6), layout="constrained")
    )
    assert get_row_labels(figure.axes[1]) == get_row_labels(figure.axes[2]) == list(planted.var_names)


@pytest.mark.parametrize("n_groups", [1, 8])
def test_the_summary_fits_a_page_and_leads_with_findings(n_groups, assert_legible):
    adata = ho.datasets.demo()[:, :20].copy()
    adata.obs["label"] = np.resize(np.arange(n_groups) + 1, adata.n_obs).astype(str)
    adata.X[:, :6] += 3 * (np.log(adata.obs[["OS_MONTHS"]].to_numpy() + 1))
    ho.tl.hetcggm(adata, **({"n_groups": 1} if n_groups == 1 else {"known_groups": "label"}))
    figure = ho.pl.summary(adata)
    assert (figure.get_size_inches() * 25.4 <= [183, 225]).all()
    headings = [text.get_text() for text in assert_legible(figure) if text.get_fontweight() == "bold"]
    assert any(heading.endswith("Reproducible factors") for heading in headings)
    if n_groups == 1:
        assert {"a   Reproducible factors", "b   Survival by factor 1"} <= set(headings)


def test_an_end_of_a_differing_edge_is_named_even_with_no_room_below_it(planted, assert_legible):
    figure = ho.pl.difference_network(planted)
    figure.axes[0].set(xlim=(-1, 2), ylim=(-0.01, 2))
    assert {"ESR1", "CCND1"} <= {text.get_text() for text in assert_legible(figure)}
