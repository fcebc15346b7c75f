"""Whether the default finds the groups that are in real tumours, and no others, beside the baselines.

    python benchmarks/groups.py [SECTION ...] [--seeds 5]

Leiden and SNF need the `benchmark` extra. Seeds start at 4000. The search was developed on others, but with
these cohorts' published subtypes in view, so agreement with them is optimistic.
"""

import numpy as np
import pandas as pd
from accuracy import average_over_seeds, count_groups, fit_cohort, run_sections
from cohorts import PANEL, load_real_cohort
from group_peers import BASELINES
from planted import (
    COHORTS,
    center_copy_number,
    draw_null_sample,
    fit_cis_slopes,
    load_prepared_cohort,
    plant_split,
    replace_expression,
    shuffle_genes,
)
from scipy import stats
from sklearn.decomposition import PCA
from sklearn.linear_model import LogisticRegression
from sklearn.metrics import adjusted_rand_score
from sklearn.model_selection import cross_val_predict
from sklearn.preprocessing import scale
from subtypes import (
    list_cohorts,
    load_cohort,
    measure_diseases,
    measure_pooled,
    measure_subtypes,
    measure_survival,
)

import hetnet_omics as ho
from hetnet_omics.model._groups import constants as search_constants
from hetnet_omics.model._groups.candidate import get_max_evidence
from hetnet_omics.model._groups.means import MeanSplitter
from hetnet_omics.model._groups.subset import CohortSubset, RankedCohort

FIRST_SEED = 4000
PLANTINGS = [("mirrored", 0.2), ("mirrored", 0.1), ("detached", 0.5)]
PLANTINGS += [("slopes reversed", 0.3), ("slopes removed", 0.3)]


def run_all_methods(adata, n_groups=None):
    found = {"ours": count_groups(adata, n_groups=n_groups).cat.codes.to_numpy()}
    return found | {name: baseline(adata, n_groups) for name, baseline in BASELINES.items()}


def _draw_null_cohort(adata, kind, rng):
    """One population. The last two kinds add 4% of noisy samples, or five that share an artefact."""
    expression = shuffle_genes(adata, rng) if kind == "shuffled" else draw_null_sample(adata, rng)
    scales = expression.std(axis=0)
    if kind == "noisy samples":
        rows = rng.choice(adata.n_obs, max(5, adata.n_obs // 25), replace=False)
        expression[rows] += (
            scales * rng.uniform(1, 3, (len(rows), 1)) * rng.normal(size=(len(rows), adata.n_vars))
        )
    elif kind == "shared artefact":
        expression[:5] += scales * rng.uniform(1, 3, (5, 1)) * rng.normal(size=adata.n_vars)
    cna = center_copy_number(adata) if "cna" in adata.layers else np.zeros((adata.n_obs, 0))
    return ho.model.Dataset.from_arrays(expression, cna, own_gene=np.arange(cna.shape[1]))


def measure_one_population(seeds):
    """How many null samples of the 21 cohorts stay one group. Only the search for groups is run."""

    def measure_case(name, kind, seed):
        data = _draw_null_cohort(load_cohort(name), kind, np.random.default_rng(seed))
        return {"one group": len(ho.model.find_groups(data, n_jobs=1).memberships) == 1}

    kinds = ("copula", "shuffled", "noisy samples", "shared artefact")
    names = list_cohorts("panel", "other")
    table = average_over_seeds(measure_case, [(name, kind) for name in names for kind in kinds], seeds)
    counts = pd.DataFrame(table.to_numpy(float).reshape(len(names), -1) * len(seeds), names, kinds)
    return pd.concat([counts, counts.sum().to_frame(f"of {len(names) * len(seeds)}").T])


def measure_null_evidence(seeds):
    """The best mean split's evidence in normal noise, beside the distribution that gives its p-value."""

    def measure_case(n_samples, n_genes, seed):
        values = np.random.default_rng(seed).normal(size=(n_genes, n_samples))
        ranked = RankedCohort.from_arrays(
            values,
            values[:0],
            np.zeros((0, n_genes), int),
            np.zeros(n_samples, int),
            min_mean_size=7,
            min_size=15,
        )
        splitter = MeanSplitter(CohortSubset(ranked, np.arange(n_samples), np.arange(n_genes)))
        return get_max_evidence(splitter.search(ranked.min_mean_size))

    levels = [0.5, 0.9, 0.99]
    more_seeds = range(seeds[0], seeds[0] + 20 * len(seeds))
    rows = {
        shape: np.quantile([measure_case(*shape, seed) for seed in more_seeds], levels)
        for shape in ((40, 200), (75, 1000), (200, 20), (200, 200), (600, 10), (600, 60))
    }
    assumed = stats.gumbel_r(search_constants.NULL_EVIDENCE_LOCATION, search_constants.NULL_EVIDENCE_SCALE)
    return pd.DataFrame([*rows.values(), assumed.ppf(levels)], [*map(str, rows), "assumed"], levels)


def _map_to_majority_class(labels, truth):
    return np.bincount(labels, truth) > np.bincount(labels) / 2


def _classify_by_slopes(adata, truth):
    """Told the sides of the other patients, on each gene's residual times its copy number."""
    values = scale(adata.X)
    cna = center_copy_number(adata)
    residuals = values - cna * fit_cis_slopes(values, cna)
    factors = PCA(15, random_state=0).fit(residuals)
    residuals -= factors.inverse_transform(factors.transform(residuals))
    return cross_val_predict(LogisticRegression(alpha=20), scale(residuals * cna), truth, cv=10)


def measure_planted(seeds):
    """ARI after giving each group its majority side, and the calibration error of our probabilities."""

    def measure_case(name, effect, gene_fraction, seed):
        adata, truth = plant_split(
            load_prepared_cohort(name), effect, gene_fraction, np.random.default_rng(seed)
        )
        fit = fit_cohort(adata)
        found = {"ours": fit.obs["hetcggm"].cat.codes.to_numpy()}
        found |= {method: baseline(adata) for method, baseline in BASELINES.items() if seed == seeds[0]}
        row = {
            key: adjusted_rand_score(truth, _map_to_majority_class(one, truth)[one])
            for key, one in found.items()
        }
        if effect.startswith("slopes"):
            row["classifier"] = adjusted_rand_score(truth, _classify_by_slopes(adata, truth))
        sides = _map_to_majority_class(found["ours"], truth)
        if 0 < sides.mean() < 1:
            probabilities = fit.obsm["hetcggm_proba"].to_numpy() @ sides
            bins = np.minimum((10 * probabilities).astype(int), 9)
            row["calibration"] = np.abs(np.bincount(bins, probabilities - truth)).sum() / len(truth)
        return row

    tables = {
        f"{effect} {gene_fraction}": average_over_seeds(
            measure_case, [(name, effect, gene_fraction) for name in PANEL], seeds
        )
        for effect, gene_fraction in PLANTINGS
    }
    return pd.DataFrame(
        {key: {**table.mean(), "our worst": table["ours"].min()} for key, table in tables.items()}
    ).T


def measure_platforms(seeds):
    """ARI of each method with its own groups of TCGA, after a change of scale or of platform."""
    adata = load_prepared_cohort("tcga_brca")
    changed = {
        "log2(2^y + 50)": replace_expression(adata, np.log2(2**adata.X + 50)),
        "microarray": load_real_cohort("tcga_brca", "expression_agilent")[adata.obs_names].copy(),
    }
    rows = {}
    for n_groups in (None, 3):
        own = run_all_methods(adata, n_groups)
        for name, other in changed.items():
            found = run_all_methods(other, n_groups)
            rows[name, n_groups or "chosen"] = {key: adjusted_rand_score(own[key], found[key]) for key in own}
    return pd.DataFrame(rows).T


def measure_halves(seeds):
    """ARI between one half's groups and those predicted from the other half, where both find any."""

    def measure_case(name, seed):
        first = np.random.default_rng(seed).permutation(load_prepared_cohort(name).n_obs) % 2 == 0
        pair = [fit_cohort(load_prepared_cohort(name)[half].copy()) for half in (first, ~first)]
        if min(half.obs["hetcggm"].nunique() for half in pair) == 1:
            return {"both find groups": 0.0}
        scores = [
            adjusted_rand_score(half.obs["hetcggm"], ho.tl.predict(half, other, copy=True).obs["hetcggm"])
            for half, other in (pair, pair[::-1])
        ]
        return {"both find groups": 1.0, "ari": np.mean(scores)}

    table = average_over_seeds(measure_case, list(zip(COHORTS)), seeds)
    table.loc["all pairs", "ari"] = table.prod(axis=1, skipna=False).sum() / table["both find groups"].sum()
    return table


def main():
    section_functions = (
        measure_subtypes,
        measure_diseases,
        measure_survival,
        measure_pooled,
        measure_one_population,
        measure_null_evidence,
        measure_planted,
        measure_platforms,
        measure_halves,
    )
    run_sections(section_functions, __doc__, FIRST_SEED, 5)


if __name__ == "__main__":
    main()
