"""Replication between TCGA's and METABRIC's breast tumours, and in cohorts where little should replicate.

    python benchmarks/replication.py PANEL [--nulls 10]

PANEL is the directory with tcga_brca_956/ and metabric_489/. Each reference is fitted on the genes that both
have. A null replicate is one population with the new cohort's correlations and cis slopes, so its edges and
slopes are real, and its groups and their differences are not. In a shuffled cohort nothing is. Both are run
with same_mix=True, so that they are tested even where they show no groups.
"""

import argparse
import logging
import time
from pathlib import Path

import numpy as np
import pandas as pd
import planted

import hetnet_omics as ho

NAMES = ("tcga_brca_956", "metabric_489")


def read_cohort(directory):
    files = (directory / name for name in ("expression.tsv.gz", "cna.tsv.gz", "clinical.tsv"))
    return ho.pp.impute(ho.io.read_tables(*files), copy=True)


def shuffle_genes(adata, rng):
    return planted.replace_expression(adata, planted.shuffle_genes(adata, rng))


def draw_null_replicate(adata, rng):
    return planted.replace_expression(adata, planted.draw_null_sample(adata, rng, shrink=False))


def reverse_ranks(adata, genes, rng):
    """In 40% of patients, these genes' ranks are reversed, which gives two groups with different networks."""
    members = rng.random(adata.n_obs) < planted.PLANTED_FRACTION
    expression = planted.reverse_ranks(adata.X, members, adata.var_names.isin(genes))
    return planted.replace_expression(adata, expression), np.where(members, "reversed", "plain")


def print_replication(title, reference, new, nulls, n_nulls):
    rng = np.random.default_rng(1)
    start = time.process_time()
    result = ho.tl.replicate(new, reference)
    print(f"\n## {title}: {time.process_time() - start:.1f} CPU seconds\n{result}\n")
    for table in (result.groups, result.differences, result.hazard_ratios):
        print(table.round(3).to_string(index=False))
    for null in nulls if n_nulls else ():
        runs = pd.concat(
            [ho.tl.replicate(null(new, rng), reference, same_mix=True).summary for _ in range(n_nulls)]
        )
        runs["runs with a finding"] = runs["verdict"].str.endswith("holds")
        totals = runs.groupby("finding", sort=False)[["tested", "replicated", "runs with a finding"]].sum()
        print(f"\nSums over {n_nulls} runs, {null.__name__}\n{totals}")


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("panel", type=Path)
    parser.add_argument("--nulls", type=int, default=10, help="How many null cohorts of each kind to try.")
    options = parser.parse_args()
    logging.getLogger("hetnet_omics").setLevel(logging.ERROR)
    rng = np.random.default_rng(0)
    cohorts = [read_cohort(options.panel / name) for name in NAMES]
    shared = cohorts[0].var_names.intersection(cohorts[1].var_names)
    cohorts = [cohort[:, shared].copy() for cohort in cohorts]
    for first, second in ((0, 1), (1, 0)):
        reference = ho.tl.hetcggm(cohorts[first], copy=True)
        title = f"{NAMES[first]} in {NAMES[second]}"
        print_replication(
            title, reference, cohorts[second], (draw_null_replicate, shuffle_genes), options.nulls
        )

    genes = rng.choice(shared, len(shared) // 5, replace=False)
    reference, labels = reverse_ranks(cohorts[0], genes, rng)
    reference.obs["planted"] = labels
    ho.tl.hetcggm(reference, known_groups="planted")
    print_replication(
        "Rank-reversed in both",
        reference,
        reverse_ranks(cohorts[1], genes, rng)[0],
        (draw_null_replicate,),
        options.nulls,
    )
    print_replication("Rank-reversed in the reference alone", reference, cohorts[1], (), 0)


if __name__ == "__main__":
    main()
