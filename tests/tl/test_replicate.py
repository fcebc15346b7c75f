from copy import copy

import anndata
import matplotlib.pyplot as plt
import numpy as np
import pandas as pd
import pytest
from lifelines import CoxPHFitter
from numpy.testing import assert_allclose
from scipy import stats

import hetnet_omics as ho
from hetnet_omics.tl._replication.differences import _Contrast, _test_contrast
from hetnet_omics.tl._replication.entries import _partition_pairs

GENES = [f"G{number}" for number in range(24)]


def simulate_cohort(seed, n=400, *, shift=1.5, flip=True, hazard=3.0, fraction=1 / 3):
    """Genes come in correlated pairs, and follow their own locus. In a third of the patients, G0 to G7 are
    higher, the pairs among G8 to G15 change sign, G16 and G17 ignore their loci, and death comes sooner."""
    rng = np.random.default_rng(seed)
    second = rng.random(n) < fraction
    correlations = np.full((n, 12), 0.6)
    slopes = np.full((n, 24), 0.6)
    if flip:
        correlations[second, 4:8] = -0.6
        slopes[second, 16:18] = 0
    noise, cna = rng.normal(size=(2, n, 24))
    noise[:, 1::2] = correlations * noise[:, ::2] + 0.8 * noise[:, 1::2]
    values = 8 + noise + slopes * cna + shift * np.outer(second, np.arange(24) < 8) * 1.5
    times = rng.exponential(50 / np.where(second, hazard, 1))
    obs = pd.DataFrame({"truth": np.where(second, "b", "a"), "OS_MONTHS": times.clip(max=60)})
    obs = obs.assign(OS_STATUS=(times < 60).astype(int)).set_axis([f"P{i}" for i in range(n)])
    return anndata.AnnData(values, obs=obs, var=pd.DataFrame(index=GENES), layers={"cna": cna})


def get_gene_pairs(table):
    return set(zip(table["gene_a"], table["gene_b"], strict=True))


@pytest.fixture(scope="module")
def reference():
    return ho.tl.hetcggm(simulate_cohort(0), copy=True)


@pytest.fixture(scope="module")
def result(reference):
    return ho.tl.replicate(simulate_cohort(1), reference)


def test_planted_findings_hold_and_are_estimated_afresh(result):
    assert list(result.summary.loc[:"hazard_ratios", "verdict"]) == ["holds"] * 7
    assert (result.n_patients, len(result.genes), result.notes) == (400, 24, [])
    assert result.agreement.adjusted_rand > 0.9
    flipped = result.differential_edges.query("replicated")
    assert get_gene_pairs(flipped) == {(f"G{a}", f"G{a + 1}") for a in (8, 10, 12, 14)}
    assert_allclose(flipped["estimate"], 1.2, atol=0.25)
    assert set(result.differential_regulations.query("replicated")["gene"]) <= {"G16", "G17"}
    assert "24 of the reference's 24 genes" in repr(result)


def test_hazard_ratios_match_lifelines(result):
    obs = simulate_cohort(1).obs[["OS_MONTHS", "OS_STATUS"]].assign(second=result.samples["predicted"] == "2")
    expected = CoxPHFitter().fit(obs, "OS_MONTHS", "OS_STATUS").summary.loc["second"]
    row = result.hazard_ratios.iloc[0]
    assert_allclose(
        [row["estimate"], np.log(row["pvalue"])],
        [expected["exp(coef)"], np.log(expected["p"] / 2)],
        rtol=1e-3,
    )


def test_an_opposite_hazard_ratio_does_not_replicate(reference):
    assert ho.tl.replicate(simulate_cohort(1, hazard=1 / 3), reference).hazard_ratios["pvalue"].item() > 0.99


def test_a_model_file_and_another_platform_give_the_same_findings(result, reference, tmp_path):
    ho.io.write_model(reference, tmp_path / "model.h5ad")
    new = simulate_cohort(1)[:, ::-1].copy()
    new.X = (new.X - 8) * np.linspace(0.3, 1.5, 24)
    before = new.copy()
    other = ho.tl.replicate(new, tmp_path / "model.h5ad")
    pd.testing.assert_frame_equal(other.edges, result.edges, atol=1e-6)
    pd.testing.assert_frame_equal(other.slopes, result.slopes, atol=1e-6)
    assert other.hazard_ratios["reference"].isna().all()
    assert "no survival" in other.notes[0]
    np.testing.assert_array_equal(new.X, before.X)
    assert (list(new.obs), list(new.uns)) == (list(before.obs), [])


def change_platform(adata):
    adata.X = stats.zscore(adata.X) * np.linspace(0.3, 1.5, adata.n_vars)
    return adata


@pytest.mark.parametrize(("fraction", "transform"), [(1, copy), (0, copy), (0.85, change_platform)])
def test_another_mix_of_groups_is_assigned_correctly(reference, fraction, transform):
    new = transform(simulate_cohort(1, 100, fraction=fraction))
    expected = new.obs["truth"].map({"a": "1", "b": "2"}).to_numpy()
    assert np.mean(ho.tl.replicate(new, reference, n_jobs=1).samples["predicted"] == expected) >= 0.97
    for same_mix in (False, True):
        predicted = ho.tl.predict(new, reference, rescale=True, same_mix=same_mix, copy=True)
        assert (np.mean(predicted.obs["hetcggm"] == expected) >= 0.97) != same_mix


def test_one_group_on_another_platform_is_not_assigned(reference, tmp_path):
    new = change_platform(simulate_cohort(1, 100, fraction=1))
    with pytest.raises(ValueError, match=r"only one of those groups.*same_mix=True"):
        ho.tl.predict(new, reference, rescale=True)
    result = ho.tl.replicate(new, reference, n_jobs=1)
    assert result.samples["predicted"].isna().all()
    assert list(result.summary.loc[:"hazard_ratios", "tested"]) == [2, 0, 0, 0, 0, 0, 0]
    assert result.summary.loc["groups", "verdict"] == "not shown"
    assert "No patient is assigned" in ho.report.write_replication(result, tmp_path).read_text()


def test_one_side_of_a_forced_split_on_another_platform_is_rejected():
    rng = np.random.default_rng(0)
    factor = rng.normal(size=600)
    values = 8 + np.outer(factor, np.linspace(-0.8, 0.8, 24)) + rng.normal(size=(600, 24))
    adata = anndata.AnnData(values, var=pd.DataFrame(index=GENES))
    reference = ho.tl.hetcggm(adata[:300].copy(), regulators=None, n_groups=2, n_jobs=1, copy=True)
    complete = ho.tl.predict(change_platform(adata[300:].copy()), reference, rescale=True, copy=True)
    expected = ho.tl.predict(adata[300:].copy(), reference, copy=True)
    assert np.mean(complete.obs["hetcggm"] == expected.obs["hetcggm"]) > 0.9
    with pytest.raises(ValueError, match="same_mix=True"):
        ho.tl.predict(
            change_platform(adata[300:][expected.obs["hetcggm"] == "1"].copy()), reference, rescale=True
        )


def test_basal_tumours_alone_stay_basal(shared_data):
    directory = shared_data / "cohorts" / "tcga_brca"
    adata = ho.io.read_tables(
        *(directory / name for name in ("expression.tsv.gz", "cna.tsv.gz", "clinical.tsv"))
    )
    reference = ho.tl.hetcggm(adata[::2].copy(), n_jobs=1, copy=True)
    new = adata[1::2]
    basal = new[new.obs["SUBTYPE"].str.contains("Basal", na=False)].copy()
    assert np.mean(ho.tl.replicate(basal, reference, n_jobs=1).samples["predicted"] == "2") > 0.9


def test_mistaken_calls_name_their_cause(reference):
    stretched = simulate_cohort(1)
    stretched.X = stretched.X * 3 - 20
    stretched.obs["age"] = np.arange(400)
    with pytest.raises(ValueError, match="needs rescale=True"):
        ho.tl.replicate(stretched, reference, rescale=False)
    with pytest.raises(KeyError, match="The reference has no column 'age'"):
        ho.tl.replicate(stretched, reference, adjust="age")
    with pytest.raises(ValueError, match="The new cohort comes first"):
        ho.tl.replicate(reference, stretched)


def test_assigning_by_the_network_does_not_make_the_network_replicate():
    """These groups differ only in what is tested, so the assignment picks patients who look the part."""
    reference = ho.tl.hetcggm(simulate_cohort(0, 600, shift=0), known_groups="truth", copy=True)
    summaries = []
    for seed in range(1, 5):
        new = simulate_cohort(seed, 600, shift=0, flip=False, hazard=1)
        del new.obs["truth"]
        summaries.append(ho.tl.replicate(new, reference).summary[["tested", "replicated"]])
    total = sum(summaries)
    false = total.loc[["groups", "differences", "differential_edges", "differential_regulations"]].sum()
    assert false["tested"] >= 30
    assert false["replicated"] <= 0.15 * false["tested"]
    assert total.loc["edges", "replicated"] > 0.7 * total.loc["edges", "tested"]


@pytest.mark.parametrize(
    ("claim_scale", "control_scale"), [(1, 1), (3, 3), (3, 1)], ids=["none", "everywhere", "in the claims"]
)
def test_differences_unrelated_to_the_reference_do_not_replicate(claim_scale, control_scale):
    """The cohort departs from its null replicates at random, by these multiples of their noise."""
    rng = np.random.default_rng(0)
    entries = np.arange(60)
    is_control = entries >= 30
    pvalues = []
    for _ in range(200):
        values = rng.choice([-1.0, 1.0], 60) * ~is_control
        contrast = _Contrast("regulation", (0, 1), entries, entries, values, values, is_control)
        observed = rng.normal(0, np.where(is_control, control_scale, claim_scale))
        nulls = rng.normal(size=(40, 60))
        pvalues.append([_test_contrast(contrast, observed + size * values, nulls)[2] for size in (0, 5)])
    false_rate, power = np.mean(np.array(pvalues) <= 0.05, axis=0)
    assert false_rate < 0.08
    assert power > 0.95


def get_regulation_difference(result):
    return result.differences.set_index("kind").loc["regulation"]


def test_a_shared_convex_response_with_unequal_amplification_is_no_difference_in_regulation():
    reference = simulate_cohort(0, shift=0)
    ho.tl.hetcggm(reference, known_groups="truth", n_jobs=1)
    new = simulate_cohort(1, 1000, shift=0, flip=False)
    copy_number = new.layers["cna"][:, 16:18]
    new.X[:, 16:18] -= 0.6 * copy_number
    copy_number[new.obs["truth"] == "a"] += 1.5
    new.X[:, 16:18] += np.maximum(copy_number - 0.5, 0) ** 2
    assert not get_regulation_difference(ho.tl.replicate(new, reference, n_jobs=1))["replicated"]


def test_slopes_are_compared_in_groups_that_were_assigned_without_their_genes():
    """With the genes in the assignment, one population shows much of the reference's difference."""
    reference = simulate_cohort(0, 600, shift=0)
    ho.tl.hetcggm(reference, known_groups="truth", n_jobs=1)
    rows = {}
    for flip in (False, True):
        new = simulate_cohort(1, 600, shift=0, flip=flip)
        del new.obs["truth"]
        rows[flip] = get_regulation_difference(ho.tl.replicate(new, reference, n_jobs=1))
    assert abs(rows[False]["twin_estimate"]) < 0.1 * rows[False]["reference"]
    assert not rows[False]["replicated"]
    assert rows[True]["pvalue"] < 0.001


def test_known_groups_are_read_from_the_new_cohort_if_it_has_them():
    reference = ho.tl.hetcggm(simulate_cohort(0, shift=0), known_groups="truth", copy=True)
    new = simulate_cohort(1, shift=0)
    new.obs.loc["P0", "truth"] = "c"
    result = ho.tl.replicate(new, reference)
    assert list(result.samples["predicted"]) == list(new.obs["truth"][1:])
    assert result.summary.loc["differential_edges", "verdict"] == "holds"


def test_nothing_holds_in_shuffled_genes(reference):
    new = simulate_cohort(1)
    new.X = np.random.default_rng(0).permuted(new.X, axis=0)
    summary = ho.tl.replicate(new, reference).summary
    assert summary.loc["groups", "replicated"] == 0
    assert summary["replicated"].sum() <= 2.5 * summary["chance"].sum()
    assert (summary.loc[["edges", "slopes"], "verdict"] == "not shown").all()


def test_absent_genes_and_regulators_are_counted_and_not_tested(reference):
    new = simulate_cohort(1)[:, :19].copy()
    new.X[::50, 3] = np.nan
    del new.layers["cna"]
    result = ho.tl.replicate(new, reference)
    assert list(result.genes) == GENES[:19]
    is_shared = result.edges[["gene_a", "gene_b"]].isin(GENES[:19]).all(axis=1)
    assert list(result.edges["replicated"].notna()) == list(is_shared)
    assert list(result.summary.loc[["edges", "slopes"], "verdict"]) == ["holds", "too few"]
    with pytest.raises(ValueError, match="9 of the reference's 24 genes, too few"):
        ho.tl.replicate(new[:, :9], reference)


def test_groups_that_the_shared_genes_cannot_find_get_no_verdict():
    reference = ho.tl.hetcggm(simulate_cohort(0, flip=False), copy=True)
    result = ho.tl.replicate(simulate_cohort(1, flip=False)[:, 8:], reference)
    assert result.groups["recovery"].min() < 0.3
    assert list(result.summary.loc[["groups", "differences", "hazard_ratios"], "verdict"]) == ["too few"] * 3


def test_patients_of_the_reference_and_replicates_are_no_evidence(result, reference):
    with pytest.raises(ValueError, match="in the reference too: 400"):
        ho.tl.replicate(simulate_cohort(0), reference)
    again = simulate_cohort(0)[:50].copy()
    again.X += np.random.default_rng(0).normal(0, 0.5, again.shape)
    new = simulate_cohort(1)
    new.obs_names = "new " + new.obs_names
    replicates = new[:20].copy()
    replicates.obs_names = replicates.obs_names + " again"
    mixed = ho.tl.replicate(anndata.concat([new, again, replicates]), reference)
    assert mixed.n_patients == 400
    pd.testing.assert_frame_equal(mixed.edges, result.edges)


def test_one_group_has_edges_to_replicate_and_a_figure():
    one = {"shift": 0, "flip": False}
    result = ho.tl.replicate(simulate_cohort(1, **one), ho.tl.hetcggm(simulate_cohort(0, **one), copy=True))
    assert list(result.summary.loc[:"hazard_ratios"].query("verdict != 'nothing to test'").index) == [
        "edges",
        "slopes",
    ]
    assert "no distinct groups" in ho.pl.replication(result).axes[1].get_title("right")
    plt.close("all")


def test_the_figure_draws_each_tested_edge_and_the_counts(result):
    fractions, _, edges, *_ = ho.pl.replication(result).axes
    assert_allclose(edges.collections[0].get_offsets(), result.edges[["reference", "estimate"]])
    assert fractions.texts[0].get_text() == "2 of 2: holds"
    plt.close("all")


@pytest.mark.parametrize("seed", range(5))
def test_batches_take_each_pair_once_within_their_limit(seed):
    rng = np.random.default_rng(seed)
    genes = rng.integers(30, size=(200, 2))
    max_genes = rng.integers(2, 12)
    batches = list(_partition_pairs(genes, max_genes))
    assert (np.sum(batches, axis=0) == 1).all()
    assert max(len(np.unique(genes[batch])) for batch in batches) <= max_genes
