"""CPU time of the statistics and their figures on a cohort, beside the same survival analysis in lifelines.

    python benchmarks/group_statistics.py STUDY GENE_SETS [--groupby CLAUDIN_SUBTYPE]

STUDY is METABRIC's cBioPortal directory, and GENE_SETS a GMT file. A figure's time includes saving a PNG. The
first call of each job also pays for the imports that no earlier job needed.
"""

import argparse
import io
import logging
import time
import warnings

import matplotlib.pyplot as plt
import pandas as pd

import hetnet_omics as ho
from hetnet_omics import _memo

ADJUST = ["AGE_AT_DIAGNOSIS", "TUMOR_STAGE", "THREEGENE"]


def run_lifelines(obs: pd.DataFrame, groupby: str) -> None:
    """Curves, log-rank tests, a Cox model and its check, for both endpoints."""
    from lifelines import CoxPHFitter, KaplanMeierFitter, statistics

    for endpoint in ("OS", "RFS"):
        table = obs[[f"{endpoint}_MONTHS", f"{endpoint}_STATUS", groupby]].dropna()
        times = table.iloc[:, 0]
        events = table.iloc[:, 1].str.startswith("1")
        groups = table[groupby].astype(str)
        for label in groups.unique():
            KaplanMeierFitter().fit(times[groups == label], events[groups == label])
        statistics.multivariate_logrank_test(times, groups, events)
        statistics.pairwise_logrank_test(times, groups, events)
        design = pd.get_dummies(groups, drop_first=True, dtype=float).assign(time=times, event=events)
        with warnings.catch_warnings(action="ignore"):
            statistics.proportional_hazard_test(CoxPHFitter().fit(design, "time", "event"), design)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("study")
    parser.add_argument("gene_sets")
    parser.add_argument("--groupby", default="CLAUDIN_SUBTYPE")
    arguments = parser.parse_args()
    logging.getLogger("hetnet_omics").setLevel(logging.ERROR)
    adata = ho.io.read_cbioportal(arguments.study)
    by = {"groupby": arguments.groupby}
    adata = ho.pp.impute(adata, copy=True)

    def run_enrichment() -> pd.DataFrame:
        return ho.tl.enrich(adata, arguments.gene_sets, genes="markers", **by)

    jobs = {
        "tl.survival": lambda: ho.tl.survival(adata, **by),
        "the same in lifelines": lambda: run_lifelines(adata.obs, **by),
        "tl.survival, adjusted": lambda: ho.tl.survival(adata, adjust=ADJUST, **by),
        "tl.clinical": lambda: ho.tl.clinical(adata, **by),
        "tl.crosstab": lambda: ho.tl.crosstab(adata, "THREEGENE", **by),
        "tl.markers": lambda: ho.tl.markers(adata, **by),
        "tl.enrich": run_enrichment,
        "pl.survival": lambda: ho.pl.survival(adata, **by),
        "pl.forest, adjusted": lambda: ho.pl.forest(adata, adjust=ADJUST, **by),
        "pl.clinical": lambda: ho.pl.clinical(adata, **by),
        "pl.crosstab": lambda: ho.pl.crosstab(adata, "THREEGENE", **by),
        "pl.alluvial": lambda: ho.pl.alluvial(adata, "THREEGENE", **by),
        "pl.enrichment, with tl.enrich": lambda: ho.pl.enrichment(run_enrichment()),
    }
    print(f"{adata.n_obs} samples, {adata.n_vars} genes, {adata.obs[arguments.groupby].nunique()} groups")
    print(f"{'CPU seconds':30}{'first':>8}{'later':>8}")
    for name, job in jobs.items():
        seconds = []
        for _ in range(3):
            _memo.results.clear()
            start = time.process_time()
            result = job()
            if name.startswith("pl."):
                result.figure.savefig(io.BytesIO(), dpi=150)
                plt.close(result.figure)
            seconds.append(time.process_time() - start)
        print(f"{name:30}{seconds[0]:8.2f}{min(seconds[1:]):8.2f}")


if __name__ == "__main__":
    main()
