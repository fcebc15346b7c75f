"""The directory of results, and what is refused."""

import shutil

import anndata
import networkx as nx
import numpy as np
import openpyxl
import pandas as pd
import pytest

import hetnet_omics as ho


def read_table(path):
    return pd.read_csv(path, sep="\t", dtype={"group": str})


def read_files(directory):
    return {path.relative_to(directory): path.read_bytes() for path in directory.rglob("*") if path.is_file()}


def test_the_files_agree(results):
    adata = anndata.read_h5ad(results / "cohort.h5ad")
    samples = read_table(results / "tables/samples.tsv")
    assert samples["sample"].tolist() == adata.obs_names.tolist()
    edges = read_table(results / "tables/edges.tsv")
    groups = read_table(results / "tables/groups.tsv").set_index("group")
    for group, row in groups.iterrows():
        assert nx.read_graphml(results / f"networks/group_{group}.graphml").size() == row["edges"]
        assert (edges["group"] == group).sum() == row["edges"]
        assert (samples["group"] == group).sum() == row["samples"] == row["patients"]
    pvalues = read_table(results / "tables/survival_cox_test.tsv")["pvalue"]
    np.testing.assert_allclose(pvalues, ho.tl.survival(adata, adjust=["AGE", "STAGE"]).cox_test["pvalue"])
    for name in (
        "summary",
        "network",
        "genome",
        "survival_RFS",
        "forest_OS",
        "clinical",
        "heatmap",
        "edge",
        "factors",
        "coexpression",
        "difference_network",
    ):
        assert b"/FontFile2" in (results / f"figures/{name}.pdf").read_bytes()
        assert (results / f"figures/{name}.png").read_bytes().startswith(b"\x89PNG")
    associations = ho.tl.factor_associations(adata, adjust=["AGE", "STAGE"])
    np.testing.assert_allclose(
        read_table(results / "tables/factor_associations.tsv")["qvalue"], associations["qvalue"]
    )
    assert (
        read_table(results / "tables/factors.tsv")["factor"].tolist() == ho.get.factors(adata).index.tolist()
    )
    pairs = ho.tl.differential_coexpression(adata).pairs
    np.testing.assert_allclose(
        read_table(results / "tables/coexpression_pairs.tsv")["qvalue"], pairs["qvalue"]
    )
    sheets = openpyxl.load_workbook(results / "tables.xlsx").sheetnames
    assert sorted(sheets) == sorted(path.stem for path in (results / "tables").iterdir())
    for shareable in ("report.html", "model.h5ad", "networks/all_groups.graphml"):
        assert b"SIMULATED-" not in (results / shareable).read_bytes()


def test_earlier_results_survive_a_failure_in_the_last_step(resampled, results, tmp_path, monkeypatch):
    directory = shutil.copytree(results, tmp_path / "results")

    def fail(*_, **__):
        raise OSError("No space left on device")

    monkeypatch.setattr("hetnet_omics.report._write.collect_figures", fail)
    with pytest.raises(OSError, match="No space"):
        ho.report.write(resampled, directory)
    assert read_files(directory) == read_files(results)


def rename_labels(adata):
    adata.obs["hetcggm"] = adata.obs["hetcggm"].cat.rename_categories(["A", "B", "C"])
    return adata


def repeat_samples(adata):
    adata.obs.index = np.resize(adata.obs_names[:400], 450)
    return adata


def change_values(adata):
    adata.X = adata.X**2
    return adata


def concat_cohorts(adata):
    other = ho.datasets.demo(rng=1)
    ho.tl.hetcggm(other, known_groups="true_group")
    return anndata.concat([adata, other], index_unique="-", uns_merge="first")


@pytest.mark.parametrize(
    ("spoil", "cause"),
    [
        (rename_labels, "rename_groups"),
        (repeat_samples, "names are repeated"),
        (change_values, "have changed"),
        (concat_cohorts, "joined"),
    ],
)
def test_a_cohort_that_no_longer_belongs_to_its_fit_is_refused(resampled, tmp_path, spoil, cause):
    with pytest.raises(ValueError, match=cause):
        ho.report.write(spoil(resampled.copy()), tmp_path / "results")
    assert list(tmp_path.iterdir()) == []
