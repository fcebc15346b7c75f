"""Sections of ``inference.py`` in which something other than the groups could pass for a difference."""

import numpy as np
import pandas as pd
from cohorts import KEGG, load_genomewide_cna, load_panel_cohort
from planted import center_copy_number, load_prepared_cohort
from scipy import stats
from statsmodels.regression.linear_model import WLS

import hetnet_omics as ho
from hetnet_omics.model import Dataset, compute_tests, inference

MEANS, VARIANCES, NETWORK, REGULATION = range(4)


def draw_noise(n, p, rng, correlation=0.5):
    """An autoregressive network and three broad factors."""
    mixing = np.linalg.cholesky(correlation ** np.abs(np.subtract.outer(range(p), range(p)))).T
    return rng.normal(size=(n, p)) @ mixing + rng.normal(size=(n, 3)) @ rng.normal(0, 0.4, (3, p))


def draw_calls(n, p, rng):
    """Real GISTIC calls of random tumours at random loci."""
    cna = load_genomewide_cna()
    return cna.iloc[rng.choice(len(cna), n, replace=False), rng.choice(cna.shape[1], p, replace=False)].values


def run_tests(expression, regulators, labels, covariates=None):
    """The tests of given groups, with regulator j at gene j."""
    data = Dataset.from_arrays(
        expression, regulators, covariates=covariates, own_gene=np.arange(regulators.shape[1])
    )
    return compute_tests(data, labels, n_groups=labels.max() + 1)


def find_differences(tests, aspect):
    """The mask of the edges or slopes that differ between the first two groups."""
    table = tests.edges if aspect == NETWORK else tests.slopes
    arrays = table.difference_pvalue, table.multiplicity, tests.comparisons.pvalue[:, aspect]
    return inference.difference_qvalues(*(values[:1] for values in arrays))[2] <= 0.05


def summarize_findings(tests):
    pvalues = tests.comparisons.pvalue[0]
    return {
        "edge": find_differences(tests, NETWORK).any(),
        "slope": find_differences(tests, REGULATION).any(),
        **dict(zip(inference.ASPECTS, pvalues < 0.05, strict=True)),
    }


def count_planted_slopes(tests, n_planted):
    """The fraction of the first ``n_planted`` genes whose cis slope is found to differ."""
    slopes = tests.slopes
    is_planted = (slopes.rows == slopes.columns) & (slopes.rows < n_planted)
    return find_differences(tests, REGULATION)[is_planted].mean()


def average_by_case(rows):
    return pd.DataFrame(rows).groupby("case", sort=False).mean()


def compute_oracle_pvalues(expression, x, response, noise_scale, labels):
    """The t test of each δ by weighted least squares, given the true shapes of the response and the noise."""
    pvalues = []
    for gene in range(x.shape[1]):
        terms = [x[:, gene] * labels, labels, 1 - labels, x[:, gene], response[:, gene]]
        design = np.column_stack(terms[: np.linalg.matrix_rank(terms)])
        pvalues.append(WLS(expression[:, gene], design, noise_scale[:, gene] ** -2).fit().pvalues[0])
    return pvalues


def measure_amplification(seeds):
    """One curved response to copy number in two groups, and then 5 of 30 slopes raised by 0.6 in one."""
    n = 600
    p = 30
    labels = 1 * (np.arange(n) < n // 3)
    frequencies = np.array([[0.01, 0.17, 0.6, 0.2, 0.02], [0.01, 0.14, 0.4, 0.2, 0.25]])
    rows = []
    cases = ("calls", "calls in amplicons of 3 genes", "log ratios", "log ratios, a threshold")
    for case in (*cases, "log ratios, noise of twice in amplifications", "linear"):
        for seed in seeds:
            rng = np.random.default_rng(seed)
            cumulative = frequencies.cumsum(axis=1)[labels * (case != "linear")]
            x = np.sum(rng.random((n, p, 1)) > cumulative[:, None], axis=2) - 2.0
            if "amplicons" in case:
                x = np.where(rng.random((n, p)) < 0.95, x[:, ::3].repeat(3, axis=1), x)
            response = 0.3 * x + 2.0 * (x == 2) * (case != "linear")
            noise_scale = 0.7 * np.where(x == 2, 2 if "noise" in case else 1, 1)
            if case.startswith("log"):
                x = 0.4 * x + rng.normal(0, 0.1, (n, p)) + (x == 2) * rng.exponential(0.7, (n, p))
                response = 2 * np.maximum(x - 0.5, 0) if "threshold" in case else 0.6 * 2**x
            expression = response + noise_scale * draw_noise(n, p, rng)
            row = {"case": case, **summarize_findings(run_tests(expression, x, labels))}
            expression[:, :5] += 0.6 * x[:, :5] * labels[:, None]
            row["planted"] = count_planted_slopes(run_tests(expression, x, labels), 5)
            pvalues = compute_oracle_pvalues(expression, x, response, noise_scale, labels)
            rows.append(row | {"oracle": np.mean(stats.false_discovery_control(pvalues)[:5] <= 0.05)})
    return average_by_case(rows).drop(columns=["means", "variances"])


def measure_unequal_variances(seeds):
    """Equal slopes on real calls, with the noise scaled in one group. Then 10 slopes raised by 0.8."""
    n = 400
    p = 60
    cases = {
        "0.5 to 2.5 times, in 25%": (0.25, 0.5, 2.5),
        "3 times, in 15%": (0.15, 3, 3),
        "a third, in 25%": (0.25, 1 / 3, 1 / 3),
        "equal, in 25%": (0.25, 1, 1),
    }
    rows = []
    for case, (fraction, low, high) in cases.items():
        labels = 1 * (np.arange(n) < fraction * n)
        for seed in seeds:
            rng = np.random.default_rng(seed)
            x = draw_calls(n, p, rng)
            noise = draw_noise(n, p, rng) * rng.uniform(low, high, p) ** labels[:, None]
            expression = noise + x * rng.uniform(0, 1, p)
            row = {"case": case, **summarize_findings(run_tests(expression, x, labels))}
            expression[:, :10] += 0.8 * x[:, :10] * labels[:, None]
            rows.append(row | {"planted": count_planted_slopes(run_tests(expression, x, labels), 10)})
    return average_by_case(rows).drop(columns=["means", "variances"])


def measure_pooled_studies(seeds):
    """Two studies that differ in scale, floor, network and slopes, with the study as a covariate."""
    n = 600
    p = 40
    study = np.arange(n) % 2
    rows = []
    for mix in (0.5, 0.6, 0.8, 0.95):
        for seed in seeds:
            rng = np.random.default_rng(seed)
            labels = 1 * (rng.random(n) < np.where(study, mix, 1 - mix))
            x = draw_calls(n, p, rng)
            first = draw_noise(n, p, rng) + 0.3 * x
            second = np.maximum(draw_noise(n, p, rng, -0.3) + 0.9 * x, -1.5) * rng.uniform(1, 3, p)
            expression = np.where(study[:, None], second, first)
            covariate = 1.0 * study[:, None]
            row = {"case": f"{mix:.0%} against {1 - mix:.0%}"}
            row |= summarize_findings(run_tests(expression, x, labels, covariate))
            expression[:, 0] += 1.5 * x[:, 0] * labels
            expression[:, 10] += expression[:, 30] * labels
            tests = run_tests(expression, x, labels, covariate)
            row["planted slope"] = count_planted_slopes(tests, 1)
            is_planted = (tests.edges.rows == 10) & (tests.edges.columns == 30)
            rows.append(row | {"planted edge": find_differences(tests, NETWORK)[is_planted].any()})
    return average_by_case(rows)


def measure_pooled_cancers(seeds):
    """Real gliomas and lung tumours as two studies, in random groups with 80% and 20% of the gliomas."""
    cohorts = [load_prepared_cohort(name) for name in ("tcga_lgg", "tcga_luad")]
    genes = cohorts[0].var_names.intersection(cohorts[1].var_names)[:60]
    expression = np.vstack([adata[:, genes].X for adata in cohorts])
    x = np.vstack([center_copy_number(adata[:, genes]) for adata in cohorts])
    study = np.repeat([1.0, 0.0], [adata.n_obs for adata in cohorts])
    rows = []
    for seed in seeds:
        labels = 1 * (np.random.default_rng(seed).random(len(study)) < np.where(study, 0.8, 0.2))
        tests = run_tests(expression, x, labels, study[:, None])
        rows.append({"case": "80% against 20%", **summarize_findings(tests)})
    return average_by_case(rows)


def measure_small_groups(seeds):
    """Groups of 200 and 150 that differ in 10 of 60 genes, alone and beside groups of 7, 10 and 14.

    The small groups' genes are independent of each other and of copy number, so all that they list is false.
    """
    p = 60
    labels = np.repeat(range(5), [200, 150, 7, 10, 14])
    is_small = labels > 1
    rows = []
    for seed in seeds:
        rng = np.random.default_rng(seed)
        x = draw_calls(len(labels), p, rng)
        expression = draw_noise(len(labels), p, rng) + x * rng.uniform(0, 1, p)
        expression[labels == 1, :20:2] *= -1
        expression[is_small] = rng.standard_t(5, (is_small.sum(), p))
        for case, samples in {"alone": ~is_small, "with small groups": slice(None)}.items():
            tests = run_tests(expression[samples], x[samples], labels[samples])
            row = {"case": case, "edges": np.sum(tests.edges.qvalue[:2] <= 0.05)}
            row["differential edges"] = find_differences(tests, NETWORK).sum()
            row["differential slopes"] = find_differences(tests, REGULATION).sum()
            if case != "alone":
                row["small: any edge"] = (tests.edges.qvalue[2:] <= 0.05).any(axis=1).mean()
                row["small: any slope"] = (tests.slopes.qvalue[2:] <= 0.05).any(axis=1).mean()
                row["small: means"] = np.mean(tests.comparisons.pvalue[-3:, MEANS] < 0.05)
            rows.append(row)
    return average_by_case(rows)


def measure_adjusted_edges(seeds):
    """Edges of the breast cancer pathway in non-basal tumours, and their size beside a second pathway."""
    tumours = load_panel_cohort("tcga_brca_956")
    tumours = tumours[
        tumours.obs["SUBTYPE"].notna() & ~tumours.obs["SUBTYPE"].str.contains("Basal", na=False)
    ]
    fits = []
    for pathways in (["Breast cancer"], ["Breast cancer", "Pathways in cancer"]):
        adata = ho.pp.subset_pathway(tumours.copy(), pathways, gene_sets=KEGG, copy=True)
        ho.pp.filter_genes(adata)
        ho.pp.impute(adata)
        ho.tl.hetcggm(adata, n_groups=1, n_jobs=1)
        fits.append(adata)
    short, long = fits
    adjusted = ho.get.edges(short, adjusted=True)
    columns = ["partial_correlation", "adjusted_correlation"]
    longer = ho.get.edges(long, fdr=1).set_index(["gene_a", "gene_b"])[columns]
    selections = {
        "listed": (ho.get.edges(short), columns[0]),
        "adjusted": (adjusted, columns[1]),
        "adjusted, and listed": (adjusted.query("qvalue <= 0.05"), columns[1]),
    }
    rows = []
    for case, (table, column) in selections.items():
        pairs = zip(table["gene_a"], table["gene_b"], strict=True)
        again = pd.DataFrame(
            [
                longer.loc[pair] if pair in longer.index else ho.get.edge(long, *pair)[columns].iloc[0]
                for pair in pairs
            ]
        )
        row = {"case": case, "genes": short.n_vars, "among": long.n_vars, "edges": len(table)}
        for other in dict.fromkeys([column, columns[0]]):
            row[f"keep half in {other}"] = np.mean(again[other].to_numpy() / table[column] >= 0.5)
        rows.append(row)
    return average_by_case(rows)


def measure_purity_hubs(seeds):
    """Two simulated probes beside real expression: one reads the measured purity, and one drives 10 genes."""
    rows = []
    for name in ("tcga_brca_956", "tcga_luad", "tcga_blca", "tcga_stad"):
        adata = load_prepared_cohort(name)
        adata = adata[adata.obs["PURITY"].notna()].copy()
        rng = np.random.default_rng(seeds[0])
        noise, driver = rng.normal(size=(2, adata.n_obs))
        probes = {"purity": stats.zscore(adata.obs["PURITY"].to_numpy(float)) + 0.5 * noise, "driver": driver}
        adata.obsm["methylation"] = pd.DataFrame(probes, adata.obs_names)
        genes = rng.choice(adata.n_vars, 10, replace=False)
        adata.X[:, genes] += 0.4 * np.outer(driver, adata.X[:, genes].std(axis=0))
        ho.tl.hetcggm(adata, regulators=["cna", "methylation"], n_groups=1, progress=False, n_jobs=1)
        hubs = ho.get.hubs(adata, of="regulators")
        hubs = hubs[hubs["regulator"].str.contains("purity|driver")]
        rows.append(hubs.assign(case=name).set_index(["case", "regulator"]))
    return pd.concat(rows)[["rank", "degree", "adjusted_degree", "explained_degree"]]


SECTIONS = (
    measure_amplification,
    measure_unequal_variances,
    measure_pooled_studies,
    measure_pooled_cancers,
    measure_small_groups,
    measure_adjusted_edges,
    measure_purity_hubs,
)
