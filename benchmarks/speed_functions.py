"""The CPU time of every public function and subcommand on one core, on cohorts of three shapes.

    python benchmarks/speed_functions.py [COHORT ...] [--only REGEX] [--timeout SECONDS]

The calls run in order in one process, so the first that needs a library pays for its import. A figure's time
includes saving a PNG. Each subcommand is a fresh process. A call that is refused prints its reason.
"""

import argparse
import inspect
import io
import re
import resource
import signal
import subprocess
import sys
import tempfile
import time
from contextlib import chdir
from functools import cached_property, partial
from pathlib import Path

import matplotlib.pyplot as plt
import mudata
import rdata
from anndata import AnnData
from cohorts import DATA, KEGG
from speed import PATHWAY, get_peak_gigabytes, list_tables, load_kernels
from threadpoolctl import threadpool_limits

import hetnet_omics as ho
from hetnet_omics import _memo

COHORTS = {  # the directory, and the pathway to keep
    "small": ("panel/tcga_kirp", PATHWAY),
    "many-patients": ("panel/metabric_489", None),
    "many-genes": ("other/tcga_gbm_wide", None),
}
NOT_TIMED = {
    "datasets.metabric": "datasets.cbioportal after a download",
    "datasets.tcga_brca": "datasets.cbioportal after a download",
    "datasets.tcga_lgg": "datasets.cbioportal after a download",
    "io.read_gdc": "see loading.py",
}
STUDY = DATA / "studies" / "brca_metabric"
N_RESAMPLES = 4
N_SCANNED_SETS = 3
SERIAL = {"n_jobs": 1, "progress": False}


class Inputs:
    """What the calls take. Each is made when it is first needed, outside the timed call."""

    def __init__(self, cohort):
        directory, self.pathway = COHORTS[cohort]
        self.tables = list_tables(directory)

    @cached_property
    def raw(self):
        adata = ho.io.read_tables(*self.tables)
        if self.pathway:
            ho.pp.subset_pathway(adata, self.pathway, gene_sets=KEGG)
        return adata

    @cached_property
    def fitted(self):
        """With at least two groups, so that each comparison has something to compare."""
        adata = ho.tl.hetcggm(self.raw, copy=True, **SERIAL)
        if adata.obs["hetcggm"].nunique() == 1:
            ho.tl.hetcggm(adata, n_groups=2, **SERIAL)
        ho.tl.stability(adata, n_resamples=2, **SERIAL)
        return adata

    @cached_property
    def reference(self):
        return ho.tl.hetcggm(self.raw[::2].copy(), n_groups=2, copy=True, **SERIAL)

    @cached_property
    def replication(self):
        return ho.tl.replicate(self.raw[1::2].copy(), self.reference, n_jobs=1)

    @cached_property
    def gene_sets(self):
        """The largest sets of at most 200 genes."""
        matched = ho.pp.match_gene_sets(self.raw, ho.datasets.gene_sets(KEGG))
        names = sorted(
            (name for name in matched if len(matched[name]) <= 200), key=lambda name: -len(matched[name])
        )
        return {name: matched[name] for name in names[:N_SCANNED_SETS]}

    @cached_property
    def scan(self):
        return ho.tl.scan_pathways(self.raw, self.gene_sets, n_random=0, **SERIAL)

    @cached_property
    def pair(self):
        return ho.get.edges(self.fitted, fdr=None).iloc[0][["gene_a", "gene_b"]].tolist()

    @property
    def gene(self):
        return ho.get.dosage(self.fitted)["gene"].iloc[0]

    @property
    def modalities(self):
        copy_number = (
            AnnData(self.raw.to_df("cna").dropna(axis=1))
            if "cna" in self.raw.layers
            else AnnData(self.raw.obsm["cna"])
        )
        return mudata.MuData({"rna": AnnData(self.raw.to_df()), "cna": copy_number})

    @property
    def rds_file(self):
        rdata.write_rds("expression.rds", self.raw.to_df().T)
        return "expression.rds"

    @property
    def model_file(self):
        ho.io.write_model(self.fitted, "model.h5ad")
        return "model.h5ad"

    @property
    def reference_file(self):
        ho.io.write(self.reference, "reference.h5ad")
        return "reference.h5ad"

    @property
    def new_cohort_file(self):
        ho.io.write(self.raw[1::2].copy(), "new.h5ad")
        return "new.h5ad"

    @property
    def gene_set_file(self):
        with Path("sets.gmt").open("w", encoding="utf-8") as file:
            file.writelines("\t".join([name, "", *genes]) + "\n" for name, genes in self.gene_sets.items())
        return "sets.gmt"

    @property
    def study_options(self):
        expression, cna, clinical = self.tables
        return [expression, "--cna", cna, "--clinical", clinical]

    @property
    def pathway_options(self):
        return ["--pathway", self.pathway, "--gene-sets", KEGG] if self.pathway else []

    @property
    def with_probes(self):
        adata = self.raw.copy()
        adata.obsm["probes"] = adata.to_df().add_prefix("cg_")
        return adata


def pack(*args, **kwargs):
    return args, kwargs


# The arguments of each function that takes more than, or something other than, the fitted cohort.
ARGUMENTS = {
    "datasets.cbioportal": lambda _: pack(STUDY),
    "datasets.cohorts": lambda _: pack(),
    "datasets.demo": lambda _: pack(),
    "datasets.gene_sets": lambda _: pack(KEGG),
    "datasets.simulate": lambda _: pack(),
    "io.from_mudata": lambda inputs: pack(inputs.modalities, expression="rna", cna="cna"),
    "io.read_cbioportal": lambda _: pack(STUDY),
    "io.read_clinical": lambda inputs: pack(inputs.tables[2]),
    "io.read_model": lambda inputs: pack(inputs.model_file),
    "io.read_rds": lambda inputs: pack(inputs.rds_file),
    "io.read_tables": lambda inputs: pack(*inputs.tables),
    "io.write": lambda inputs: pack(inputs.fitted, "cohort.h5ad"),
    "io.write_model": lambda inputs: pack(inputs.fitted, "model.h5ad"),
    "io.write_networks": lambda inputs: pack(inputs.fitted, "networks.graphml"),
    "pp.filter_genes": lambda inputs: pack(inputs.raw.copy(), n_top_genes=100),
    "pp.impute": lambda inputs: pack(inputs.raw.copy()),
    "pp.map_regulators": lambda inputs: pack(
        inputs.with_probes, "probes", {f"cg_{gene}": gene for gene in inputs.raw.var_names}
    ),
    "pp.match_gene_sets": lambda inputs: pack(inputs.raw, ho.datasets.gene_sets(KEGG)),
    "pp.normalize": lambda inputs: pack(inputs.raw.copy(), "rank"),
    "pp.subset_pathway": lambda inputs: pack(inputs.raw.copy(), PATHWAY, gene_sets=KEGG),
    "tl.compare_methods": lambda inputs: pack(inputs.fitted, **SERIAL),
    "tl.crosstab": lambda inputs: pack(inputs.fitted, "SUBTYPE"),
    "tl.enrich": lambda inputs: pack(inputs.fitted, KEGG),
    "tl.hetcggm": lambda inputs: pack(inputs.raw.copy(), **SERIAL),
    "tl.predict": lambda inputs: pack(inputs.raw.copy(), inputs.fitted),
    "tl.rename_groups": lambda inputs: pack(inputs.fitted.copy(), {"1": "First"}),
    "tl.replicate": lambda inputs: pack(inputs.raw[1::2].copy(), inputs.reference, n_jobs=1),
    "tl.scan_pathways": lambda inputs: pack(inputs.raw, inputs.gene_sets, n_random=0, **SERIAL),
    "tl.score": lambda _: pack(ho.tl.hetcggm(ho.datasets.simulate(), copy=True, **SERIAL)),
    "tl.stability": lambda inputs: pack(inputs.fitted, n_resamples=N_RESAMPLES, **SERIAL),
    "get.coefficients": lambda inputs: pack(inputs.fitted, "1"),
    "get.edge": lambda inputs: pack(inputs.fitted, *inputs.pair),
    "get.edge_residuals": lambda inputs: pack(inputs.fitted, *inputs.pair),
    "get.neighbors": lambda inputs: pack(inputs.fitted, inputs.pair[0]),
    "get.precision": lambda inputs: pack(inputs.fitted, "1"),
    "pl.alluvial": lambda inputs: pack(inputs.fitted, "SUBTYPE"),
    "pl.crosstab": lambda inputs: pack(inputs.fitted, "SUBTYPE"),
    "pl.dosage": lambda inputs: pack(inputs.fitted, inputs.gene),
    "pl.edge": lambda inputs: pack(inputs.fitted, *inputs.pair),
    "pl.enrichment": lambda inputs: pack(ho.tl.enrich(inputs.fitted, KEGG)),
    "pl.factor": lambda inputs: pack(inputs.fitted, "factor_1"),
    "pl.replication": lambda inputs: pack(inputs.replication),
    "pl.scan": lambda inputs: pack(inputs.scan),
    "report.check_destination": lambda _: pack("results"),
    "report.check_scan_destination": lambda _: pack("scan"),
    "report.write": lambda inputs: pack(inputs.fitted, "results", n_jobs=1),
    "report.write_html": lambda inputs: pack(inputs.fitted, "report.html"),
    "report.write_replication": lambda inputs: pack(inputs.replication, "replication"),
    "report.write_scan": lambda inputs: pack(inputs.scan, "scan"),
}
COMMANDS = {
    "--help": lambda _: [],
    "demo": lambda _: ["--out", "demo"],
    "run": lambda inputs: [*inputs.study_options, *inputs.pathway_options, "--jobs", "1", "--out", "run"],
    "predict": lambda inputs: [inputs.model_file, inputs.new_cohort_file, "--out", "predicted.tsv"],
    "replicate": lambda inputs: [
        inputs.reference_file,
        inputs.new_cohort_file,
        "--jobs",
        "1",
        "--out",
        "replicate",
    ],
    "scan": lambda inputs: [
        *inputs.study_options,
        "--gene-sets",
        inputs.gene_set_file,
        "--random-sets",
        "0",
        "--jobs",
        "1",
        "--out",
        "scanned",
    ],
}


def list_calls(inputs):
    """Each public name, and what makes its arguments and returns the call to time."""

    def prepare_function(name, function):
        args, kwargs = ARGUMENTS.get(name, lambda inputs: pack(inputs.fitted))(inputs)
        return partial(call_and_draw, function, args, kwargs)

    def prepare_command(name):
        command = [sys.executable, "-P", "-c", "from hetnet_omics.cli import main; main()", name]
        return partial(run_command, command + COMMANDS[name](inputs))

    for part in ("datasets", "io", "pp", "tl", "get", "pl", "report"):
        for name, function in inspect.getmembers(getattr(ho, part), inspect.isfunction):
            if f"{part}.{name}" not in NOT_TIMED:
                yield f"{part}.{name}", partial(prepare_function, f"{part}.{name}", function)
    for name in COMMANDS:
        yield f"hetnet-omics {name}", partial(prepare_command, name)


def call_and_draw(function, args, kwargs):
    function(*args, **kwargs)
    for number in plt.get_fignums():
        plt.figure(number).savefig(io.BytesIO(), format="png", dpi=150)
        plt.close(number)


def run_command(command):
    finished = subprocess.run(command, capture_output=True, text=True, check=False)
    if finished.returncode:
        raise ValueError(finished.stderr.splitlines()[-1])


def measure_cpu_seconds(call, timeout):
    """Those of this process and of its finished children. The ``timeout`` counts this process alone."""

    def read_clock():
        children = resource.getrusage(resource.RUSAGE_CHILDREN)
        return time.process_time() + children.ru_utime + children.ru_stime

    def raise_timeout(*_):
        raise TimeoutError(f"more than {timeout:g}")

    _memo.results.clear()
    signal.signal(signal.SIGVTALRM, raise_timeout)
    signal.setitimer(signal.ITIMER_VIRTUAL, timeout)
    start = read_clock()
    try:
        call()
    finally:
        signal.setitimer(signal.ITIMER_VIRTUAL, 0)
    return read_clock() - start


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("cohorts", nargs="*", choices=list(COHORTS), help="by default all")
    parser.add_argument("--only", default="", help="time the names that match this regular expression")
    parser.add_argument("--timeout", type=float, default=120, help="CPU seconds for one function")
    arguments = parser.parse_args()
    plt.switch_backend("agg")
    load_kernels()
    print("| Cohort | Call | CPU seconds | Peak GB so far |\n| --- | --- | --- | --- |")
    for cohort in arguments.cohorts or COHORTS:
        with tempfile.TemporaryDirectory() as directory, chdir(directory), threadpool_limits(1):
            for name, prepare in list_calls(Inputs(cohort)):
                if not re.search(arguments.only, name):
                    continue
                try:
                    outcome = f"{measure_cpu_seconds(prepare(), arguments.timeout):.2f}"
                except (ValueError, KeyError, TimeoutError) as error:
                    outcome = str(error)
                print(f"| {cohort} | {name} | {outcome} | {get_peak_gigabytes():.1f} |", flush=True)


if __name__ == "__main__":
    main()
