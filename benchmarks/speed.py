"""The speed targets, beside another checkout of the package if one is given.

    python benchmarks/speed.py [--baseline PATH] [CASE ...]

Each case runs in a fresh process for each checkout, after small fits have loaded the kernels. Times are wall
times in seconds unless they say CPU. Peak memory is that of the main process, with its data. Run it on a
quiet machine with two cores. ``speed_features.py`` times the other functions and shapes of cohort.
"""

import argparse
import json
import logging
import os
import resource
import shutil
import subprocess
import sys
import tempfile
import time
from functools import partial
from pathlib import Path
from statistics import median

import hetnet_omics as ho

CHECKOUT = Path(__file__).resolve().parents[1]
DATA = CHECKOUT.parent / "shared" / "data"
KEGG = DATA / "genesets" / "KEGG_2021_Human.gmt"
PATHWAY = "Pathways in cancer"
PATHWAY_COHORTS = ("tcga_blca", "tcga_brca_956", "tcga_coadread", "tcga_lgg", "tcga_luad", "tcga_stad")
SEED = 1000


def list_tables(name):
    return [DATA / name / file for file in ("expression.tsv.gz", "cna.tsv.gz", "clinical.tsv")]


def measure_seconds(action, clock=time.perf_counter):
    start = clock()
    action()
    return clock() - start


def get_peak_gigabytes():
    unit = 1 if sys.platform == "darwin" else 1024
    return resource.getrusage(resource.RUSAGE_SELF).ru_maxrss * unit / 1e9


def load_kernels():
    """Fit in double and in single precision, and read the tables of gene names."""
    logging.getLogger("hetnet_omics").setLevel(logging.ERROR)
    ho.tl.hetcggm(ho.datasets.simulate(n_genes=10), progress=False)
    ho.tl.hetcggm(ho.datasets.simulate(n_genes=401, group_sizes=(50,)), n_groups=1, progress=False)


def time_pathways(is_baseline):
    """CPU times on one core. The plain pipeline needs R, and is timed beside this checkout only."""
    times = []
    ratios = []
    for name in PATHWAY_COHORTS:
        adata = ho.io.read_tables(*list_tables(f"panel/{name}"))
        ho.pp.subset_pathway(adata, PATHWAY, gene_sets=KEGG)
        times.append(
            measure_seconds(partial(ho.tl.hetcggm, adata, progress=False, n_jobs=1), time.process_time)
        )
        if not is_baseline and shutil.which("Rscript"):
            from plain_pipeline import time_plain_pipeline

            ratios.append(times[-1] / time_plain_pipeline(adata.X[:, adata.var["hetcggm_used"].to_numpy()]))
    measured = {"median CPU": median(times)}
    return measured | (
        {"over the plain pipeline": median(ratios), "the same, worst": max(ratios)} if ratios else {}
    )


def time_all_genes(is_baseline):
    adata = ho.io.read_tables(*list_tables("panel/tcga_lusc"))
    fit = partial(ho.tl.hetcggm, adata, progress=False)
    measured = {"fit": measure_seconds(partial(fit, n_jobs=2))}
    measured["groups"] = adata.obs["hetcggm"].nunique()
    if not is_baseline:
        # Both are repeated fits, since the first one also loads tables and caches null replicates.
        one_core, two_cores = (measure_seconds(partial(fit, n_jobs=n_jobs)) for n_jobs in (1, 2))
        measured["one core over two"] = one_core / two_cores
    measured["stability, 10 resamples"] = measure_seconds(
        partial(ho.tl.stability, adata, n_resamples=10, progress=False, n_jobs=2)
    )
    with tempfile.TemporaryDirectory() as directory:
        measured["report"] = measure_seconds(partial(ho.report.write, adata, f"{directory}/out", n_jobs=2))
    return measured


def time_command(is_baseline):
    expression, cna, clinical = list_tables("panel/tcga_lgg")
    with tempfile.TemporaryDirectory() as directory:
        command = [sys.executable, "-P", "-c", "from hetnet_omics.cli import main; main()", "run", expression]
        command += ["--cna", cna, "--clinical", clinical, "--pathway", PATHWAY, "--gene-sets", KEGG]
        command += ["--jobs", "2", "--out", f"{directory}/out"]
        return {"run": measure_seconds(partial(subprocess.run, command, check=True, capture_output=True))}


def time_transcriptome(is_baseline):
    def read_and_fit():
        ho.tl.hetcggm(ho.io.read_tables(*list_tables("other/tcga_gbm_wide")), progress=False, n_jobs=2)

    return {"read and fit": measure_seconds(read_and_fit), "GB": get_peak_gigabytes()}


def time_large_transcriptome(is_baseline):
    from cohorts import simulate_wide_cohort

    adata = simulate_wide_cohort(SEED, n_genes=20_000)
    fit = partial(ho.tl.hetcggm, adata, keep_replicates=True, progress=False, n_jobs=2)
    measured = {"fit": measure_seconds(fit), "GB": get_peak_gigabytes()}
    adata.obs["basal"] = (adata.obs["SUBTYPE"] == "Basal").astype("category")
    return measured | {"ARI with basal": ho.tl.crosstab(adata, "basal").adjusted_rand}


def time_simulation(is_baseline):
    """Each cohort has another size, so that no fit reuses the null replicates of an earlier one."""
    cohorts = [
        ho.datasets.simulate("S1", n_genes=50, group_sizes=(200 + index,) * 3, rng=SEED + index)
        for index in range(7)
    ]
    fit = partial(ho.tl.hetcggm, progress=False, n_jobs=2)
    return {"fit": median(measure_seconds(partial(fit, adata)) for adata in cohorts)}


CASES = {
    "pathways": time_pathways,
    "lusc": time_all_genes,
    "command": time_command,
    "gbm-wide": time_transcriptome,
    "20000-genes": time_large_transcriptome,
    "s1": time_simulation,
}
# A checkout that puts every gene in the network would need tens of gigabytes for these.
WITHOUT_BASELINE = ("gbm-wide", "20000-genes")


def run_case(name, checkout):
    """The measurements of one case, in a process that imports the package from ``checkout``."""
    command = [sys.executable, __file__, name, "--worker", "own" if checkout == CHECKOUT else "baseline"]
    environment = os.environ | {"PYTHONPATH": str(checkout)}
    output = subprocess.run(command, env=environment, check=True, stdout=subprocess.PIPE, text=True).stdout
    return json.loads(output.splitlines()[-1])


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("cases", nargs="*", choices=list(CASES), help="by default all")
    parser.add_argument("--baseline", type=Path, help="another checkout of this repository")
    parser.add_argument("--worker", choices=["own", "baseline"], help=argparse.SUPPRESS)
    arguments = parser.parse_args()
    if arguments.worker:
        load_kernels()
        print(json.dumps(CASES[arguments.cases[0]](arguments.worker == "baseline")))
        return
    if arguments.baseline and not (arguments.baseline / "hetnet_omics").is_dir():
        parser.error(f"{arguments.baseline} has no directory hetnet_omics")
    print("| Case | Measure | This checkout | Baseline | Ratio |\n| --- | --- | --- | --- | --- |")
    for name in arguments.cases or CASES:
        has_baseline = arguments.baseline and name not in WITHOUT_BASELINE
        baseline = run_case(name, arguments.baseline.resolve()) if has_baseline else {}
        for measure, value in run_case(name, CHECKOUT).items():
            other = (
                f"{baseline[measure]:.3g} | {value / baseline[measure]:.2f}" if measure in baseline else "|"
            )
            print(f"| {name} | {measure} | {value:.3g} | {other} |", flush=True)


if __name__ == "__main__":
    main()
