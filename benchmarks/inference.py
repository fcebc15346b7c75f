"""Error rates and power of the edges, slopes and differences, beside a Fisher z test of correlations.

python benchmarks/inference.py [SECTION ...] [--runs 50] [--first-seed 3000]
"""

import argparse
import time
from dataclasses import replace
from unittest import mock

import coexpression
import inference_confounding
import numpy as np
import pandas as pd
import planted
from accuracy import FOUR_GROUPS, fit_cohort
from anndata import AnnData
from cohorts import PANEL, simulate_over_real_cna
from inference_peers import (
    compute_fisher_z,
    find_baseline_differences,
    find_baseline_edges,
    get_significant_signs,
)
from planted import draw_null_sample, load_prepared_cohort
from scipy import stats

import hetnet_omics as ho
from hetnet_omics._schema.fit import read_fit
from hetnet_omics.model import Dataset, _stages, compute_tests
from hetnet_omics.model._inference import constants

FIRST_SEED = 3000
COHORTS = (*PANEL, "tcga_brca", "metabric")  # those with copy number for nearly every gene


def replace_values(adata, expression, labels=0):
    return AnnData(
        expression,
        obs=pd.DataFrame({"label": labels}, index=adata.obs_names).astype(str),
        var=adata.var[[]],
        layers={"cna": planted.center_copy_number(adata)},
    )


def rerun_tests(template, expression, labels, covariates=None):
    """What a fit with these known groups would report. Its tests do not depend on the penalised model."""
    cna = template.layers["cna"]
    fit = read_fit(template)
    tests = compute_tests(
        Dataset.from_arrays(expression, cna, covariates=covariates, own_gene=np.arange(cna.shape[1])),
        labels,
        n_groups=2,
    )
    return AnnData(uns={"hetcggm": replace(fit, tests=tests.to_mapping()).to_uns()})


def fit_two_known_groups(adata):
    return fit_cohort(replace_values(adata, adata.X, np.arange(adata.n_obs) % 2), known_groups="label")


def count_findings(model, expression, labels):
    pvalues = ho.get.differences(model).set_index("aspect")["pvalue"]
    return {
        "edge": len(ho.get.differential_edges(model)) > 0,
        "slope": len(ho.get.differential_regulations(model)) > 0,
        "gene": len(ho.get.rewired_genes(model)) > 0,
        "Fisher z edge": compute_fisher_z(expression, labels).any(),
        **pvalues.add_prefix("p "),
    }


def summarise_nulls(rows):
    """The fraction of runs with any finding, and that of each aspect's p-values below 0.05."""
    table = pd.DataFrame(rows).set_index("case").astype(float)
    pvalues = table.filter(like="p ").copy()
    table[pvalues.columns] = pvalues < 0.05
    summary = table.groupby(level=0, sort=False).mean()
    summary.loc["all"] = table.mean()
    summary.loc["mean p-value"] = pvalues.mean()
    summary.loc["distance from uniform"] = pvalues.apply(lambda p: stats.kstest(p, "uniform").statistic)
    return summary


def measure_shuffled(seeds):
    """Random groups of 15% to 50% of each real cohort."""
    rows = []
    for name in COHORTS:
        template = fit_two_known_groups(load_prepared_cohort(name))
        for seed in seeds:
            rng = np.random.default_rng([seed, template.n_obs])
            labels = 1 * (rng.permutation(template.n_obs) < rng.uniform(0.15, 0.5) * template.n_obs)
            rows.append(
                {
                    "case": name,
                    **count_findings(rerun_tests(template, template.X, labels), template.X, labels),
                }
            )
    return summarise_nulls(rows)


def measure_twins(seeds):
    """One population, cut in two by the fit."""
    rows = []
    for name in COHORTS:
        for seed in seeds[: max(len(seeds) // 5, 1)]:
            adata = replace_values(
                load_prepared_cohort(name),
                draw_null_sample(load_prepared_cohort(name), np.random.default_rng(seed)),
            )
            adata = fit_cohort(adata, n_groups=2)
            rows.append({"case": name, **count_findings(adata, adata.X, adata.obs["hetcggm"].cat.codes)})
    return summarise_nulls(rows)


def measure_hard_nulls(seeds, n_cases=None):
    """Groups of 75% and 25% with the same network and slopes, and something else that could mislead."""
    shapes = {
        "unequal means and variances": (400, 60),
        "t(4) tails in the small group": (400, 60),
        "skewed noise": (400, 60),
        "a covariate that follows the groups": (400, 60),
        "one patient 20 SD out": (400, 60),
        "120 patients, 300 genes": (120, 300),
    }
    rows = []
    for number, (case, (n, p)) in enumerate(list(shapes.items())[:n_cases]):
        template = fit_two_known_groups(simulate_over_real_cna((n,), p, FIRST_SEED))
        cna = template.layers["cna"]
        labels = 1 * (np.arange(n) < n // 4)
        for seed in seeds:
            rng = np.random.default_rng([seed, number])
            small = labels[:, None]
            covariate = None
            mixing = np.linalg.cholesky(0.5 ** np.abs(np.subtract.outer(range(p), range(p)))).T
            noise = rng.normal(size=(n, p)) @ mixing + rng.normal(size=(n, 3)) @ rng.normal(0, 0.4, (3, p))
            if case.startswith("unequal"):
                noise = noise * rng.uniform(0.5, 2.5, p) ** small + small * rng.normal(size=p)
            elif case.startswith("t(4)"):
                noise /= np.sqrt(rng.chisquare(4, (n, 1)) / 4) ** small
            elif case.startswith("skewed"):
                noise = np.exp(0.6 * noise)
            elif case.startswith("a covariate"):
                covariate = rng.normal(small, 1 + small)
                noise += covariate * rng.normal(size=p)
            elif case.startswith("one patient"):
                noise[0, :10] += 20
            expression = noise + cna * rng.uniform(0, 1, p)
            rows.append(
                {
                    "case": case,
                    **count_findings(
                        rerun_tests(template, expression, labels, covariate), expression, labels
                    ),
                }
            )
    return summarise_nulls(rows)


def measure_unequal_spreads(seeds):
    """The first case of ``hard_nulls`` alone, so that it can have more runs."""
    return measure_hard_nulls(seeds, n_cases=1)


def measure_mirrored(seeds):
    """The ranks of 11 of 55 genes are reversed in 40% of patients. A true edge has one rank-reversed end."""
    rows = []
    for name in COHORTS[:-1]:
        for seed in seeds[: max(len(seeds) // 5, 1)]:
            rng = np.random.default_rng(seed)
            adata = load_prepared_cohort(name)[
                :, rng.permutation(load_prepared_cohort(name).n_vars)[:55]
            ].copy()
            labels = 1 * (rng.random(adata.n_obs) < 0.4)
            is_rank_reversed = np.arange(55) < 11
            y = planted.reverse_ranks(adata.X, labels, is_rank_reversed)
            model = fit_cohort(replace_values(adata, y, labels), known_groups="label")
            ours = np.zeros((55, 55), dtype=bool)
            table = ho.get.differential_edges(model)
            ours[
                adata.var_names.get_indexer(table["gene_a"]), adata.var_names.get_indexer(table["gene_b"])
            ] = True
            row = {
                "case": name,
                "rewired": adata.var_names[:11].isin(ho.get.rewired_genes(model)["gene"]).mean(),
            }
            plain = find_baseline_differences(y, model.layers["cna"], labels)
            for method, found in {
                "ours": ours,
                "plain": plain,
                "Fisher z": compute_fisher_z(y, labels),
            }.items():
                n_true = np.sum(found & (is_rank_reversed[:, None] != is_rank_reversed))
                row |= {
                    f"{method} true": n_true,
                    f"{method} false share": (found.sum() - n_true) / max(found.sum(), 1),
                }
            rows.append(row)
    table = pd.DataFrame(rows).groupby("case", sort=False).mean()
    return pd.concat([table, table.mean().to_frame("all").T])


def get_edge_matrices(adata, column="partial_correlation", **options):
    """K × p × p: a column of the listed edges, above the diagonal."""
    table = ho.get.edges(adata, **options)
    genes = adata.var_names
    matrices = np.zeros((len(table["group"].cat.categories), len(genes), len(genes)))
    matrices[
        table["group"].cat.codes, genes.get_indexer(table["gene_a"]), genes.get_indexer(table["gene_b"])
    ] = table[column]
    return matrices


def measure_halves(seeds):
    """Edges from half of METABRIC, tested in the other half by the partial correlation given all genes."""
    adata = load_prepared_cohort("metabric")
    rows = []
    adata = adata[adata.obs["ER_STATUS"].notna()]
    cases = {"default": {}, "one group": {"n_groups": 1}, "by ER status": {"known_groups": "ER_STATUS"}}
    for seed in seeds[: max(len(seeds) // 2, 1)]:
        half = np.random.default_rng(seed).permutation(adata.n_obs) < adata.n_obs // 2
        for case, options in cases.items():
            first = fit_cohort(adata[half].copy(), **options)
            second = adata[~half].copy()
            ho.tl.predict(second, first)
            codes = second.obs[options.get("known_groups", "hetcggm")].cat.codes.to_numpy()
            again = find_baseline_edges(second.X, second.layers["cna"], codes)
            plain = find_baseline_edges(
                first.X, first.layers["cna"], first.obs["hetcggm"].cat.codes.to_numpy()
            )
            row = {"case": case, "groups": len(plain)}
            for method, signs in {
                "ours": np.sign(get_edge_matrices(first)),
                "plain": get_significant_signs(plain),
            }.items():
                holds = (signs * again)[signs != 0] > stats.norm.isf(0.05)
                row |= {f"{method} edges": len(holds), f"{method} replicate": holds.mean()}
            rows.append(row)
    return pd.DataFrame(rows).groupby("case", sort=False).mean()


def get_true_correlations(adata):
    precisions = adata.uns["truth"]["precisions"]
    cholesky_factors = np.sqrt(np.einsum("kjj->kj", precisions))
    return -np.triu(precisions / cholesky_factors[:, :, None] / cholesky_factors[:, None, :], 1)


def measure_coverage(seeds):
    """Over real copy number: how often 95% intervals hold the truth, and the false fraction of the lists."""
    rows = []
    for sizes, p, degrees_of_freedom in [
        (FOUR_GROUPS, 100, 10),
        ((300, 200), 50, np.inf),
        ((300, 200), 50, 5),
        ((150, 80), 200, 10),
    ]:
        for seed in seeds[: max(len(seeds) // 10, 1)]:
            adata = simulate_over_real_cna(sizes, p, seed, degrees_of_freedom=degrees_of_freedom)
            adata = fit_cohort(adata, known_groups="true_group")
            row = {"case": f"{'/'.join(map(str, sizes))} patients, {p} genes, ν = {degrees_of_freedom}"}
            truths = {
                "edges": get_true_correlations(adata),
                "regulations": adata.uns["truth"]["coefficients"],
            }
            for name, truth in truths.items():
                table = getattr(ho.get, name)(adata, all_groups=True).dropna(subset="ci_low")
                ends = (adata.var_names.get_indexer(table.iloc[:, column]) for column in (1, 2))
                values = truth[table["group"].cat.codes, *ends]
                covered = (table["ci_low"] <= values) & (values <= table["ci_high"])
                list_findings = table["qvalue"] <= 0.05
                row |= {
                    f"{name}: non-zero": covered[values != 0].mean(),
                    f"{name}: listed": covered[list_findings].mean(),
                    f"{name}: false share": np.mean(values[list_findings] == 0),
                }
            rows.append(row)
    return pd.DataFrame(rows).groupby("case", sort=False).mean()


def measure_false_differences(seeds):
    """Simulations with a fifth of the network and slopes redrawn: findings, and their false fraction."""
    rows = []
    for sizes in (FOUR_GROUPS, (600, 400), (250, 150)):
        for seed in seeds[: max(len(seeds) // 5, 1)]:
            adata = fit_cohort(
                simulate_over_real_cna(sizes, 100, seed, degrees_of_freedom=10), known_groups="true_group"
            )
            edges = np.ptp(get_true_correlations(adata), axis=0) > 1e-9
            slopes = np.ptp(adata.uns["truth"]["coefficients"], axis=0) > 0
            truths = {
                "differential_edges": edges,
                "differential_regulations": slopes,
                "rewired_genes": edges.any(axis=0) | edges.any(axis=1),
            }
            row = {"case": "/".join(map(str, sizes))}
            for name, truth in truths.items():
                table = getattr(ho.get, name)(adata)
                true = truth[*(adata.var_names.get_indexer(table.iloc[:, at]) for at in range(truth.ndim))]
                row |= {name: len(true), f"{name}: false": np.sum(~true) / max(len(true), 1)}
            rows.append(row)
    return pd.DataFrame(rows).groupby("case", sort=False).mean()


def measure_paper(seeds):
    """The paper's settings: the edges that are listed by default, beside those of the penalised model."""
    rows = []
    sizes = [(200,) * 3, (500,) * 3]
    cases = [(setting, p, size) for setting in ("S1", "S2", "S3") for p in (50, 100) for size in sizes]
    for setting, p, size in cases:
        for seed in seeds[: max(len(seeds) // 10, 1)]:
            adata = ho.datasets.simulate(setting, n_genes=p, group_sizes=size, rng=seed)
            adata = fit_cohort(adata, known_groups="true_group")
            truth = get_true_correlations(adata)
            list_findings = get_edge_matrices(adata)
            score = ho.tl.score(adata)
            hits, n_listed, n_true = (
                np.count_nonzero(m, axis=(1, 2)) for m in (list_findings * truth, list_findings, truth)
            )
            rows.append(
                {
                    "case": f"{setting}, {p} genes, 3 × {size[0]}",
                    "listed F1": np.mean(2 * hits / (n_listed + n_true)),
                    "listed false share": 1 - hits.sum() / n_listed.sum(),
                    "listed error": np.linalg.norm(list_findings - truth, axis=(1, 2)).mean(),
                    **score[["edge_f1", "precision_error", "coefficient_error"]],
                }
            )
    return pd.DataFrame(rows).groupby("case", sort=False).mean()


def measure_sensitivity(seeds):
    """The least Jaccard index of the listed edges over the cohorts, with a constant 20% lower or higher."""
    rows = {}
    for name in ("tcga_brca_956", "tcga_lgg", "tcga_brca", "metabric"):
        adata = fit_cohort(load_prepared_cohort(name))
        codes = adata.obs["hetcggm"].cat.codes.to_numpy()
        cna = adata.layers["cna"]

        def list_findings(adata=adata, codes=codes, cna=cna):
            data = Dataset.from_arrays(adata.X, cna, own_gene=np.arange(adata.n_vars))
            tests = compute_tests(data, codes, n_groups=codes.max() + 1, differences=False)
            return set(zip(*tests.edges.passing(), strict=True))

        default_findings = list_findings()
        for constant in filter(str.isupper, vars(constants)):
            for factor in (0.8, 1.2):
                value = getattr(constants, constant)
                if isinstance(value, tuple):  # LEVEL_EDGES does not affect the edges
                    continue
                moved_value = round(value * factor) if isinstance(value, int) else value * factor
                with mock.patch.object(constants, constant, moved_value):
                    moved = list_findings()
                rows.setdefault(constant, {})[name, factor] = len(default_findings & moved) / len(
                    default_findings | moved
                )
    return pd.DataFrame(rows).min().to_frame("jaccard")


def measure_seconds(seeds):
    """CPU seconds of the default fit without its tests, and of the tests: the minimum of three runs."""
    cases = {name: load_prepared_cohort(name) for name in COHORTS}
    cases |= {f"S1, {p} genes": ho.datasets.simulate("S1", n_genes=p) for p in (50, 100)}
    rows = []

    def time_call(*arguments, **options):
        start = time.process_time()
        tests = compute_tests(*arguments, **options)
        rows[-1]["tests"] = time.process_time() - start
        return tests

    for name, adata in cases.items():
        for _ in range(3):
            rows.append({"case": name})
            start = time.process_time()
            with mock.patch.object(_stages, "compute_tests", time_call):
                fit_cohort(adata)
            rows[-1]["fit"] = time.process_time() - start - rows[-1]["tests"]
    return pd.DataFrame(rows).groupby("case", sort=False).min().eval("ratio = tests / fit")


SECTIONS = {
    section.__name__.removeprefix("measure_"): section
    for section in (
        measure_shuffled,
        measure_twins,
        measure_hard_nulls,
        measure_unequal_spreads,
        measure_mirrored,
        measure_halves,
        measure_coverage,
        measure_false_differences,
        measure_paper,
        *inference_confounding.SECTIONS,
        measure_sensitivity,
        measure_seconds,
        *coexpression.SECTIONS,
    )
}


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("sections", nargs="*", metavar="SECTION", help=", ".join(SECTIONS))
    parser.add_argument(
        "--runs", type=int, default=50, help="for each shuffle; sections with whole fits use fewer"
    )
    parser.add_argument("--first-seed", type=int, default=FIRST_SEED)
    options = parser.parse_args()
    for name in options.sections or SECTIONS:
        table = SECTIONS[name](range(options.first_seed, options.first_seed + options.runs))
        print(f"{name}: {SECTIONS[name].__doc__}\n{table.round(3).to_string(na_rep='')}\n", flush=True)


if __name__ == "__main__":
    main()
