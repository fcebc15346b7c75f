import os
import signal
import sys
import time
from contextlib import suppress

import anndata
import matplotlib.pyplot as plt
import numpy as np
import pandas as pd
import psutil
import pytest
from joblib import parallel_config
from lifelines.statistics import multivariate_logrank_test
from sklearn.metrics import adjusted_rand_score
from statsmodels.stats.multitest import multipletests

import hetnet_omics as ho
from hetnet_omics.tl import _scan_pathways
from hetnet_omics.tl._many_fits.tasks import Failure, run_tasks

QUICK = {"max_groups": 3, "search_rounds": 0, "n_jobs": 1}
SCAN = QUICK | {"n_random": 2}


@pytest.fixture(scope="module")
def cohort():
    """The genes A differ between two groups, as do B between two others. The genes N have no groups."""
    parts = [
        ho.datasets.simulate("S1", n_genes=n_genes, group_sizes=sizes, rng=seed)
        for seed, (n_genes, sizes) in enumerate([(15, (150, 150)), (15, (200, 100)), (50, (300,))])
    ]
    adata = anndata.concat(parts, axis=1, keys=list("ABN"), index_unique="_")
    adata.obs["subtype"] = parts[0].obs["true_group"]
    adata.obs["OS_MONTHS"] = np.random.default_rng(0).exponential(
        np.where(adata.obs["subtype"] == "1", 30, 90)
    )
    adata.obs["OS_STATUS"] = np.where(np.arange(300) % 4, "1:DECEASED", "0:LIVING")
    return adata


@pytest.fixture(scope="module")
def sets(cohort):
    a, b, null = (list(cohort.var_names[cohort.var_names.str.endswith(name)]) for name in "ABN")
    return {"null": null, "diluted": a + null, "a": a, "b/$c$": b, "tiny": [*a[:3], "ABSENT"]}


@pytest.fixture(scope="module")
def scan(cohort, sets):
    return ho.tl.scan_pathways(cohort, sets, reference="subtype", **SCAN)


def test_size_alone_earns_no_rank(scan):
    assert set(scan.index[:2]) == {"a", "b/$c$"}
    assert list(scan.index[2:]) == ["diluted", "null", "tiny"]
    assert scan.loc["null", ["evidence", "n_groups"]].tolist() == [0, 1]
    assert scan.loc["tiny", ["status", "n_genes"]].tolist() == ["skipped", 3]


def test_rows_follow_the_planted_groups():
    """Three sets divide the same patients by increasing mean shifts, and a larger one has only a gradient."""
    rng = np.random.default_rng(0)
    planted = np.arange(300) < 100
    shifts = {"narrow": 1.9, "wide": 4, "middle": 2.4}
    blocks = {
        name: rng.normal(size=(300, 16)) + np.outer(planted, [difference, -difference] * 8)
        for name, difference in shifts.items()
    }
    blocks["gradient"] = rng.normal(size=(300, 40)) + 2 * rng.normal(size=(300, 1))
    sets = {name: [f"{name}{column}" for column in range(block.shape[1])] for name, block in blocks.items()}
    adata = anndata.AnnData(
        np.hstack(list(blocks.values())), var=pd.DataFrame(index=np.concatenate(list(sets.values())))
    )
    months = rng.exponential(np.where(planted, 30, 60))
    event = np.arange(300) % 4 > 0
    subtype = np.arange(300) < 150
    adata.obs = adata.obs.assign(OS_MONTHS=months, OS_STATUS=event.astype(int), subtype=subtype)
    # Normal tissue would be a group of its own in every set.
    normal = anndata.AnnData(rng.normal(9, 1, (30, adata.n_vars)), obs=adata.obs[:30], var=adata.var)
    combined = anndata.concat({"Normal": normal, "Tumor": adata}, label="sample_type", index_unique="-")

    table = ho.tl.scan_pathways(combined, sets, reference="subtype", regulators=None, n_random=0, n_jobs=1)
    assert list(table.index) == ["wide", "middle", "narrow", "gradient"]
    assert table.loc["gradient", ["evidence", "n_groups"]].tolist() == [0, 1]
    found = table[:3]
    pvalue = multivariate_logrank_test(months, planted, event).p_value
    assert found[["kind", "n_groups", "smallest_group"]].to_numpy().tolist() == [["means", 2, 100]] * 3
    np.testing.assert_allclose(found["adjusted_rand"], adjusted_rand_score(subtype, planted))
    np.testing.assert_allclose(found["survival_pvalue"], pvalue)
    assert "hetcggm" not in combined.obs


def test_a_split_that_coincides_with_a_batch_adds_no_evidence(tmp_path, caplog):
    rng = np.random.default_rng(0)
    is_late = np.arange(240) < 100
    is_subtype = np.arange(240) % 3 == 0
    blocks = {"batch": is_late, "subtype": is_subtype}
    sets = {name: [f"{name}{column}" for column in range(16)] for name in blocks}
    adata = anndata.AnnData(
        np.hstack([rng.normal(size=(240, 16)) + np.outer(mask, [3, -3] * 8) for mask in blocks.values()]),
        var=pd.DataFrame(index=sets["batch"] + sets["subtype"]),
    )
    sets["both"] = list(adata.var_names)
    options = {"regulators": None, "n_random": 0, "n_jobs": 1, "checkpoint": tmp_path}
    unmarked = ho.tl.scan_pathways(adata, sets, **options)
    adata.obs["batch"] = np.where(is_late, "late", "early")
    marked = ho.tl.scan_pathways(adata, sets, **options)
    assert (unmarked["confounder"] == "").all()
    assert marked["confounder"].to_dict() == {"batch": "batch", "both": "batch", "subtype": ""}
    assert marked.loc["batch", ["evidence", "pvalue", "n_groups"]].tolist() == [0, 1, 2]
    assert 0 < marked.loc["both", "evidence"] < unmarked.loc["both", "evidence"]
    assert marked.loc["subtype", "evidence"] == unmarked.loc["subtype", "evidence"]
    assert "coincides with a batch" in caplog.text


def test_survival_is_corrected_over_the_tested_sets(scan):
    tested = scan.dropna(subset="survival_pvalue")
    assert "null" not in tested.index
    expected = multipletests(tested["survival_pvalue"], method="fdr_bh")[1]
    np.testing.assert_allclose(tested["survival_qvalue"], expected)


def test_the_splits_are_corrected_over_all_fitted_sets(cohort, sets, scan):
    fitted = scan.query("status == 'fitted'")
    np.testing.assert_allclose(fitted["qvalue"], multipletests(fitted["pvalue"], method="fdr_bh")[1])
    splits = ho.get.splits(ho.tl.hetcggm(cohort[:, sets["a"]].copy(), copy=True, **QUICK))
    assert scan.loc["a", "pvalue"] == splits.query("used")["pvalue"].iloc[0]
    assert scan.loc["null", ["pvalue", "random_pvalue"]].tolist() == [1, 1]


def build_cohort(expression, **columns):
    adata = anndata.AnnData(expression, var=pd.DataFrame(index=[f"G{j}" for j in range(expression.shape[1])]))
    adata.obs = adata.obs.assign(**columns)
    return adata


@pytest.mark.parametrize("n_shifted", [12, 150])
def test_random_sets_tell_a_pathway_s_groups_from_genome_wide_ones(n_shifted):
    expression = np.random.default_rng(0).normal(size=(150, 150))
    expression[:60, :n_shifted] += [2.5, -2.5] * (n_shifted // 2)
    adata = build_cohort(expression)
    row = ho.tl.scan_pathways(
        adata, {"set": adata.var_names[:12]}, regulators=None, n_random=7, **QUICK
    ).iloc[0]
    assert row["n_groups"] == 2
    if n_shifted == 12:
        assert row[["random_pvalue", "random_evidence", "random_adjusted_rand"]].tolist() == [1 / 8, 0, 0]
    else:
        assert row["random_adjusted_rand"] == 1
        assert row["random_evidence"] == pytest.approx(row["evidence"], rel=0.2)


def test_known_groups_rank_sets_by_their_networks_and_not_their_means(tmp_path):
    rng = np.random.default_rng(0)
    expression = rng.normal(size=(300, 200))
    expression[:120, :12] += rng.normal(size=(120, 1))
    expression[:120, 12:24] += 3
    adata = build_cohort(expression, label=np.repeat(["a", "b", "tiny", None], [120, 170, 5, 5]))
    sets = {"means": adata.var_names[12:24], "network": adata.var_names[:12], "null": adata.var_names[24:60]}
    options = {"known_groups": "label", "regulators": None, "checkpoint": tmp_path, "n_jobs": 1}
    table = ho.tl.scan_pathways(adata, sets, **options)
    assert table.index[0] == "network"
    assert (table["qvalue"] <= 0.05).tolist() == [True, False, False]
    assert table.loc["network", "random_pvalue"] == 1 / 21
    expected = ho.tl.differential_coexpression(adata[:, :12].copy(), groupby="label").comparisons.iloc[0]
    assert table.loc["network", "n_pairs"] == expected["n_pairs"]
    assert table.loc["network", "pvalue"] == pytest.approx(expected["pvalue"])
    pd.testing.assert_frame_equal(ho.tl.scan_pathways(adata, sets, **options), table)
    assert "co-expression" in ho.pl.scan(table).axes[0].get_xlabel()
    plt.close("all")
    adata.obs["label"] = rng.permutation(adata.obs["label"])
    assert not (ho.tl.scan_pathways(adata, sets, **options)["qvalue"] <= 0.05).any()


def test_the_paper_s_model_is_ranked_by_its_criterion(cohort, sets):
    two = {name: sets[name][:15] for name in ("null", "a")}
    table = ho.tl.scan_pathways(cohort, two, noise="gaussian", backbone=False, **SCAN)
    assert table["n_groups"].to_dict() == {"a": 2, "null": 1}
    assert table.loc["a", "evidence"] > table.loc["null", "evidence"] == 0


def test_a_set_gets_the_methylation_of_its_own_genes(cohort, sets, monkeypatch):
    adata = cohort.copy()
    given = []
    adata.obsm["methylation"] = adata.to_df("cna")
    monkeypatch.setattr(
        _scan_pathways, "fit_set", lambda arrays, **_: given.append(arrays) or Failure("seen")
    )
    ho.tl.scan_pathways(adata, {"b": sets["b/$c$"]}, regulators="methylation", **SCAN)
    np.testing.assert_array_equal(given[0].regulators, cohort.layers["cna"][:, 15:30])
    np.testing.assert_array_equal(given[0].cis_mask, np.eye(15, dtype=bool))


def test_one_failure_does_not_end_the_scan(cohort, sets):
    adata = cohort[:, :30].copy()
    adata.X[4, 0] = np.nan
    table = ho.tl.scan_pathways(adata, sets, **SCAN)
    assert table.loc[["a", "b/$c$"], "status"].tolist() == ["failed", "fitted"]
    assert "G1_A in samples S5" in table.loc["a", "reason"]


def test_an_interrupted_scan_resumes_and_changed_data_is_fitted_anew(
    cohort, sets, scan, tmp_path, monkeypatch
):
    fit_set = _scan_pathways.fit_set
    fitted = []

    def interrupt_second_fit(arrays, **others):
        fitted.append(arrays.expression.shape)
        if len(fitted) == 2:
            raise KeyboardInterrupt
        return fit_set(arrays, **others)

    def run_scan(adata):
        return ho.tl.scan_pathways(adata, two, reference="subtype", checkpoint=tmp_path / "scan", **SCAN)

    two = {name: sets[name] for name in ("a", "b/$c$")}
    monkeypatch.setattr(_scan_pathways, "fit_set", interrupt_second_fit)
    with pytest.raises(KeyboardInterrupt):
        run_scan(cohort)
    pd.testing.assert_series_equal(run_scan(cohort)["evidence"], scan["evidence"][:2])
    assert fitted == [(300, 15)] * 3
    changed = cohort.copy()
    changed.layers["cna"][0, 0] += 1
    run_scan(changed)
    assert len(fitted) == 4


@pytest.mark.parametrize(
    ("options", "error", "message"),
    [
        ({"reference": "PAM50"}, KeyError, "PAM50"),
        ({"regulators": "mirna"}, KeyError, "mirna"),
        ({"endpoint": "RFS"}, KeyError, "endpoints are OS"),
        ({"n_groups": 3}, TypeError, "does not take n_groups"),
        ({"n_random": -1}, ValueError, "n_random"),
        ({"known_groups": "subtype", "max_groups": 3}, ValueError, "Leave out max_groups"),
        ({"known_groups": "OS_MONTHS"}, ValueError, "OS_MONTHS"),
        ({"min_genes": 100}, ValueError, "largest has 65"),
    ],
)
def test_a_mistake_common_to_all_sets_is_raised(cohort, sets, options, error, message):
    with pytest.raises(error, match=message):
        ho.tl.scan_pathways(cohort, sets, **options)


def test_the_figure_shows_the_ranking(scan, tmp_path):
    fig = ho.pl.scan(scan, n_top=3)
    fig.savefig(tmp_path / "scan.svg")
    assert [bar.get_width() for bar in fig.axes[0].patches] == list(scan["evidence"][:3])
    assert ">b/$c$<" in (tmp_path / "scan.svg").read_text()
    empty = ho.pl.scan(scan[scan["status"] == "skipped"])
    assert empty.axes[0].texts[0].get_text() == "No gene set was fitted."
    plt.close("all")


def test_a_task_that_kills_its_process_fails_alone():
    tasks = {k: (lambda k=k: os._exit(1) if k == 2 else k) for k in range(12)}
    outcomes = list(run_tasks(tasks.items(), 2))
    assert sorted(name for name, _ in outcomes) == list(range(12))
    assert all(outcome == name for name, outcome in outcomes if name != 2)
    assert "workers died" in dict(outcomes)[2].reason


@pytest.mark.filterwarnings("ignore::ResourceWarning")
def test_a_dask_cluster_gives_the_serial_results_though_a_worker_dies(cohort, sets, scan, tmp_path):
    distributed = pytest.importorskip("distributed")

    class KillOneBusyWorker(distributed.WorkerPlugin):
        """The first worker to start a second task kills itself."""

        started = 0

        def transition(self, key, start, finish, **_):
            self.started += finish == "executing"
            if self.started == 2 and not (tmp_path / "killed").exists():
                (tmp_path / "killed").touch()
                os.kill(os.getpid(), signal.SIGKILL)

    fitted = ho.tl.hetcggm(cohort[:, sets["a"]].copy(), copy=True, **QUICK)
    serial = ho.tl.stability(fitted, n_resamples=4, n_jobs=1, copy=True)
    cluster = distributed.LocalCluster(
        n_workers=2,
        threads_per_worker=1,
        host="127.0.0.1",
        dashboard_address="127.0.0.1:0",
        local_directory=tmp_path,
    )
    with cluster, distributed.Client(cluster) as client, parallel_config(backend="dask"):
        client.register_plugin(KillOneBusyWorker())
        table = ho.tl.scan_pathways(cohort, sets, reference="subtype", **SCAN | {"n_jobs": -1})
        assert (tmp_path / "killed").exists()
        ho.tl.stability(fitted, n_resamples=4)
        client.wait_for_workers(2, timeout=120)  # With one, joblib would run the fatal task in this process.
        outcomes = dict(run_tasks({"fatal": lambda: os._exit(1), "fine": lambda: 1}.items(), -1))
    assert outcomes["fine"] == 1
    assert "workers died" in outcomes["fatal"].reason
    pd.testing.assert_frame_equal(table, scan)
    np.testing.assert_array_equal(fitted.obsm["hetcggm_resamples"], serial.obsm["hetcggm_resamples"])
    pd.testing.assert_frame_equal(
        fitted.uns["hetcggm_stability"]["edges"], serial.uns["hetcggm_stability"]["edges"]
    )


def test_workers_end_with_a_killed_parent(tmp_path):
    code = (
        "import os, sys, time, pathlib\n"
        "from hetnet_omics.tl._many_fits.tasks import run_tasks\n"
        "def work(folder=pathlib.Path(sys.argv[1])):\n"
        "    (folder / str(os.getpid())).touch()\n"
        "    time.sleep(600)\n"
        "list(run_tasks([(0, work)], 2))"
    )
    with psutil.Popen([sys.executable, "-c", code, tmp_path]) as parent:
        while not any(tmp_path.iterdir()):
            assert parent.poll() is None
            time.sleep(0.1)
        children = parent.children(recursive=True)
        parent.kill()

    def is_alive(process):
        with suppress(psutil.NoSuchProcess):
            return process.status() != psutil.STATUS_ZOMBIE

    for _ in range(600):
        if not (alive := list(filter(is_alive, children))):
            break
        time.sleep(0.1)
    for process in alive:
        process.kill()
    assert len(children) >= 2
    assert not alive
