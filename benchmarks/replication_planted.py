"""The error rate and the power of the replication of differences, with differences planted in real cohorts.

    python benchmarks/replication_planted.py [--runs 10] [--first-seed 0]

Each run takes 60 genes of a pair of cohorts, changes 15 of them in 40% of the reference's patients, and fits
those as known groups. The new cohort is tested as it is, where nothing should replicate, and in every third
run also with the same change. It has no labels, and is rescaled with same_mix=True so that it is always
assigned. Only the tests of differences are run, since the rest of tl.replicate takes far longer.
"""

import argparse
from itertools import product

import numpy as np
import pandas as pd
import planted
from accuracy import fit_cohort
from anndata import AnnData

import hetnet_omics as ho
from hetnet_omics._schema.fit import read_fit
from hetnet_omics.tl._replication.differences import replicate_differences
from hetnet_omics.tl._replication.new_cohort import match_reference_scale, read_new_cohort

N_GENES = 60
N_CHANGED = 15
PAIRS = (
    ("tcga_brca_956", "metabric_489"),
    ("metabric_489", "tcga_brca_956"),
    ("tcga_lgg", "tcga_lgg"),
    ("tcga_luad", "tcga_luad"),
)
# The aspects in which each effect makes a difference.
EFFECTS = {
    "ranks reversed": ("network", "regulation"),
    "slopes reversed": ("regulation",),
    "shifted and scaled": ("means", "variances"),
}


def draw_cohort_pair(names, rng):
    """Two cohorts, or random halves of one, on shared genes. Genes with copy number in both come first."""
    cohorts = [planted.load_prepared_cohort(name, "all") for name in names]
    genes = rng.permutation(cohorts[0].var_names.intersection(cohorts[1].var_names))
    has_cna = np.all([np.isfinite(adata[:, genes].layers["cna"][0]) for adata in cohorts], axis=0)
    genes = genes[np.argsort(~has_cna, kind="stable")][:N_GENES]
    is_first = rng.random(cohorts[0].n_obs) < 0.5
    samples = (is_first, ~is_first) if names[0] == names[1] else (slice(None),) * 2
    views = [adata[rows, genes] for adata, rows in zip(cohorts, samples, strict=True)]
    return [
        AnnData(np.array(view.X), view.obs[[]], view.var[[]], layers={"cna": np.array(view.layers["cna"])})
        for view in views
    ]


def plant_effect(adata, effect, signs, rng):
    """A changed copy and the mask of its changed patients. ``signs`` is 0 for genes that stay as they are."""
    patients = rng.random(adata.n_obs) < planted.PLANTED_FRACTION
    y = adata.X
    if effect == "ranks reversed":
        changed = planted.reverse_ranks(y, patients, signs != 0)
    elif effect == "slopes reversed":
        cna = planted.center_copy_number(adata)
        changed = y - 2 * (cna - cna[patients].mean(axis=0)) * planted.fit_cis_slopes(y, cna)
    else:
        changed = y.mean(axis=0) + (y - y.mean(axis=0)) * 1.5**signs + 0.5 * y.std(axis=0) * signs[::-1]
        return planted.replace_expression(adata, np.where(patients[:, None], changed, y)), patients
    return planted.replace_expression(adata, np.where(np.outer(patients, signs), changed, y)), patients


def run_difference_tests(adata, reference, rng):
    cohort = read_new_cohort(adata, reference, read_fit(reference), "hetcggm", None, [])
    cohort = match_reference_scale(cohort, rescale=True, same_mix=True)
    return replicate_differences(cohort, ho.get.differences(reference), np.ones(2, dtype=bool), rng)


def run_trials(seeds):
    """Yield each trial's table of claims."""
    for seed, (pair, names), (number, effect) in product(seeds, enumerate(PAIRS), enumerate(EFFECTS)):
        rng = np.random.default_rng([seed, pair, number])
        reference, new = draw_cohort_pair(names, rng)
        signs = rng.choice([-1.0, 1.0], N_GENES) * (rng.permutation(N_GENES) < N_CHANGED)
        reference, patients = plant_effect(reference, effect, signs, rng)
        reference.obs["planted"] = patients.astype(str)
        reference = fit_cohort(reference, known_groups="planted")
        yield run_difference_tests(new, reference, rng).assign(planted_in="reference", new=names[1])
        if seed % 3 == 0:
            table = run_difference_tests(plant_effect(new, effect, signs, rng)[0], reference, rng)
            yield table[table["kind"].isin(EFFECTS[effect])].assign(planted_in="both", new=names[1])


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("--runs", type=int, default=10, help="for each pair of cohorts and each effect")
    parser.add_argument("--first-seed", type=int, default=0)
    options = parser.parse_args()
    claims = pd.concat(run_trials(range(options.first_seed, options.first_seed + options.runs)))
    for column in ("kind", "new"):
        print(claims.groupby(["planted_in", column])["replicated"].agg(["count", "sum", "mean"]).round(3))


if __name__ == "__main__":
    main()
