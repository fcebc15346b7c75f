"""Time and peak memory of fits of many shapes, beside the baselines.

    python benchmarks/speed_features.py [CASE ...]

Each case runs in a fresh process, after a small fit has loaded the kernels. Peak memory is that of the main
process, with its data. Run it on a quiet machine. The plain pipeline takes minutes in each "-all" case.
The case "functions" times every public function and subcommand.
"""

import logging
import os
import shutil
import subprocess
import sys
import tempfile
import time
from functools import partial
from pathlib import Path

import numpy as np
from cohorts import (
    DATA,
    KEGG,
    PANEL,
    load_panel_cohort,
    load_real_cohort,
    simulate_amplicon_cohort,
    simulate_over_real_cna,
    simulate_wide_cohort,
)
from speed import get_peak_gigabytes
from threadpoolctl import threadpool_limits

import hetnet_omics as ho
from hetnet_omics.model._groups.covariance import compute_null_evidence

SEED = 1000
HERE = Path(__file__).parent
METABRIC = DATA / "studies" / "brca_metabric"
simulate = partial(ho.datasets.simulate, rng=SEED)
fit = partial(ho.tl.hetcggm, progress=False)


def measure_median_seconds(action, repeats=1):
    """The median wall time."""
    times = []
    for _ in range(repeats):
        compute_null_evidence.cache_clear()  # a user's first fit draws its null replicates
        start = time.perf_counter()
        action()
        times.append(time.perf_counter() - start)
    return float(np.median(times))


def time_fit(make, repeats=1, **options):
    adata = make()
    measured = {
        "seconds": measure_median_seconds(lambda: fit(adata, **options), repeats),
        "groups": adata.obs["hetcggm"].nunique(),
    }
    return measured | ({"ari": ho.tl.score(adata)["ari"]} if "truth" in adata.uns else {})


def time_beside_plain_pipeline(make, repeats=1):
    """A default fit with its evidence and tests, and the plain pipeline on the same genes if R is there."""
    from plain_pipeline import time_plain_pipeline

    adata = make()
    start = time.process_time()
    measured = {"seconds": measure_median_seconds(lambda: fit(adata), repeats)}
    measured |= {"CPU": (time.process_time() - start) / repeats, "GB": get_peak_gigabytes()}
    expression = adata.X[:, adata.var["hetcggm_used"].to_numpy()]
    measured |= {"genes": expression.shape[1], "groups": adata.obs["hetcggm"].nunique()}
    if shutil.which("Rscript"):
        measured["plain CPU"] = time_plain_pipeline(expression)
        measured["ratio"] = measured["plain CPU"] / measured["CPU"]
    return measured


def time_machine():
    matrix = np.ones((2000, 2000))
    with threadpool_limits(1):
        return {"GFLOP/s on one core": 16 / measure_median_seconds(lambda: matrix @ matrix, 5)}


def time_start_up():
    program = (
        "import time; t = time.perf_counter; a = t(); import hetnet_omics as ho; b = t()\n"
        "d = ho.datasets.simulate(); c = t(); ho.tl.hetcggm(d); e = t(); ho.tl.hetcggm(d)\n"
        "print(b - a, c - b, 2 * e - c - t())"
    )
    with tempfile.TemporaryDirectory() as cache:
        environment = os.environ | {"NUMBA_CACHE_DIR": cache}
        first, later = (
            subprocess.run(
                [sys.executable, "-c", program], env=environment, check=True, capture_output=True
            ).stdout.split()
            for _ in range(2)
        )
    names = ("import", "first AnnData", "extra in a later process", "extra in the first fit ever")
    return dict(zip(names, map(float, [*later, first[2]]), strict=True))


def time_solvers(n_genes):
    paper = partial(time_fit, partial(simulate, n_genes=n_genes), noise="gaussian", backbone=False)
    return {solver: paper(solver=solver)["seconds"] for solver in ("numba", "admm")}


def time_cores(make):
    one, two = (time_fit(make, n_jobs=n_jobs)["seconds"] for n_jobs in (1, 2))
    return {"one": one, "two": two, "ratio": one / two}


def time_lassos(n_genes):
    from peers import compare_lassos

    return compare_lassos(n_genes)


def time_on_tcga(action):
    adata = fit(load_real_cohort("tcga_brca"), copy=True)
    return {"seconds": measure_median_seconds(lambda: action(adata))}


def time_predict():
    reference = fit(simulate(n_genes=100), copy=True)
    new = simulate(n_genes=100, group_sizes=(3334, 3333, 3333))
    return {"seconds": measure_median_seconds(lambda: ho.tl.predict(new, reference))}


def time_scan():
    adata = simulate_over_real_cna((500, 300, 200), 2000, SEED, degrees_of_freedom=10)
    rng = np.random.default_rng(SEED)
    windows = zip(rng.integers(0, 1850, 300), rng.integers(20, 151, 300), strict=True)
    sets = {
        f"set {k}": list(adata.var_names[first : first + size]) for k, (first, size) in enumerate(windows)
    }
    return {
        "seconds": measure_median_seconds(
            lambda: ho.tl.scan_pathways(adata, sets, n_random=0, progress=False)
        )
    }


def time_kegg_scan():
    adata = load_panel_cohort("tcga_brca_956")
    sets = KEGG
    return {
        "seconds": measure_median_seconds(
            lambda: ho.tl.scan_pathways(adata, sets, n_random=0, progress=False)
        )
    }


six_groups = partial(
    simulate_over_real_cna, (500, 400, 350, 300, 200, 150), 147, SEED, changed=0.3, degrees_of_freedom=10
)
five_hundred = partial(simulate, n_genes=500, group_sizes=(667, 667, 666))
CASES = {
    "machine": time_machine,
    "start-up": time_start_up,
    "p50": partial(time_fit, partial(simulate, n_genes=50), 7),
    "p100": partial(time_fit, partial(simulate, n_genes=100), 7),
    "tcga": partial(time_beside_plain_pipeline, partial(load_real_cohort, "tcga_brca"), 3),
    **{
        f"{name}-pathway": partial(
            time_beside_plain_pipeline, partial(load_panel_cohort, name, "Pathways in cancer"), 3
        )
        for name in (*PANEL, "metabric_489")
    },
    **{
        f"{name}-all": partial(time_beside_plain_pipeline, partial(load_panel_cohort, name)) for name in PANEL
    },
    "amplicons": partial(time_fit, partial(simulate_amplicon_cohort, SEED)),
    "p5000": partial(time_fit, partial(simulate_wide_cohort, SEED)),
    "metabric-shape": partial(time_fit, six_groups),
    "p500": partial(time_fit, five_hundred),
    "p1000": partial(time_fit, partial(five_hundred, n_genes=1000)),
    "p600-dense": partial(
        time_fit,
        partial(simulate_over_real_cna, (450, 350, 200), 600, SEED, n_neighbours=6, degrees_of_freedom=10),
    ),
    "n25000": partial(time_fit, partial(simulate, n_genes=100, group_sizes=(8334, 8333, 8333))),
    "n100000": partial(time_fit, partial(simulate, n_genes=100, group_sizes=(33334, 33333, 33333))),
    "q20000": partial(
        time_fit, partial(simulate_over_real_cna, (450, 350, 200), 150, SEED, n_regulators=20000, changed=0.3)
    ),
    "cores-p100": partial(time_cores, partial(simulate, n_genes=100)),
    "cores-metabric-shape": partial(time_cores, six_groups),
    "cores-p500": partial(time_cores, five_hundred),
    "cores-amplicons": partial(time_cores, partial(simulate_amplicon_cohort, SEED)),
    "cores-lgg-all": partial(time_cores, partial(load_panel_cohort, "tcga_lgg")),
    "solvers-p50": partial(time_solvers, 50),
    "solvers-p100": partial(time_solvers, 100),
    "lasso-p100": partial(time_lassos, 100),
    "lasso-p500": partial(time_lassos, 500),
    "stability": partial(time_on_tcga, partial(ho.tl.stability, progress=False)),
    "compare-methods": partial(time_on_tcga, ho.tl.compare_methods),
    "predict": time_predict,
    "scan": time_scan,
    "scan-kegg": time_kegg_scan,
}
SCRIPTS = {
    "functions": ["speed_functions.py"],
    "loading": ["loading.py"],
    "statistics": [
        "group_statistics.py",
        METABRIC,
        DATA / "genesets/KEGG_2021_Human.gmt",
        "--groupby",
        "INTCLUST",
    ],
    "report": ["report.py", METABRIC],
}


def run_case(name):
    logging.getLogger("hetnet_omics").setLevel(logging.ERROR)
    fit(simulate(n_genes=10))
    fit(simulate(n_genes=401, group_sizes=(50,)), n_groups=1)  # the kernels in single precision
    measured = CASES[name]()
    measured.setdefault("GB", get_peak_gigabytes())
    print(f"{name}: " + ", ".join(f"{key} {value:.4g}" for key, value in measured.items()))


def main():
    names = sys.argv[1:] or [*CASES, *SCRIPTS]
    if unknown := set(names) - {*CASES, *SCRIPTS}:
        sys.exit(f"No case {sorted(unknown)}. The cases are {', '.join([*CASES, *SCRIPTS])}.")
    if len(names) == 1 and names[0] in CASES:
        return run_case(names[0])
    for name in names:
        script, *arguments = SCRIPTS.get(name, ["speed_features.py", name])
        subprocess.run([sys.executable, HERE / script, *arguments], check=True)


if __name__ == "__main__":
    main()
