"""From statistics to q-values: a global test for each comparison, and then its modules, genes and pairs."""

from dataclasses import dataclass, replace

import numpy as np
from scipy import special

from .._inference.discovery import qvalues
from . import constants
from .differences import Differences, compute_differences
from .entries import EntryIndex
from .estimates import StratumEstimates


@dataclass(frozen=True, kw_only=True)
class Findings:
    """m entries of one level in one comparison."""

    rows: np.ndarray  # m modules, or genes at the level of pairs
    columns: np.ndarray  # m genes, or modules at the level of modules
    correlations: np.ndarray  # 2 × m, on each side
    pvalues: np.ndarray
    weights: np.ndarray  # relative, of the p-values; all zero at a level without weights
    qvalues: np.ndarray


@dataclass(frozen=True, kw_only=True)
class ComparisonTests:
    """The tests of one comparison. Pairs that cannot pass are omitted."""

    pvalue: float  # against no difference in any entry
    qvalue: float
    excess_chi_square: float  # the pairs' mean squared statistic, less its expectation of about 1
    total_weight: float  # of all pairs, with the omitted ones
    levels: dict[str, Findings]


def compute_comparison_tests(estimates: StratumEstimates, fdr: float) -> list[ComparisonTests]:
    """Test every comparison of the design. Each level is one family of tests across the comparisons.

    No q-value is below that of its comparison's global test, so the chance of any finding where nothing
    differs is that of the global tests.
    """
    index = estimates.index
    n_comparisons = len(estimates.design.weights)
    tests = [
        _test_comparison(compute_differences(estimates, comparison), index, fdr)
        for comparison in range(n_comparisons)
    ]
    global_qvalues = qvalues(np.array([test.pvalue for test in tests]), n_comparisons)
    total_weight = sum(test.total_weight for test in tests)
    for level, count in _count_tests(index).items():
        findings = [test.levels[level] for test in tests]
        pvalues = np.concatenate([found.pvalues for found in findings])
        fractions = np.full(len(pvalues), 1 / max(count * n_comparisons, 1))
        if level == "pairs" and total_weight > 0:
            weighted = np.concatenate([found.weights for found in findings]) / total_weight
            fractions = weighted + constants.UNWEIGHTED_FRACTION * (fractions - weighted)
        adjusted = np.maximum(qvalues(pvalues, 1 / fractions), pvalues)
        parts = np.split(adjusted, np.cumsum([len(found.pvalues) for found in findings])[:-1])
        for test, part, floor in zip(tests, parts, global_qvalues, strict=True):
            test.levels[level] = replace(test.levels[level], qvalues=np.maximum(part, floor))
    return [replace(test, qvalue=float(qvalue)) for test, qvalue in zip(tests, global_qvalues, strict=True)]


def _count_tests(index: EntryIndex) -> dict[str, int]:
    return {
        "modules": index.module_pairs.shape[1],
        "genes": index.n_genes if index.n_modules else 0,
        "pairs": index.gene_pairs.shape[1],
    }


def _test_comparison(differences: Differences, index: EntryIndex, fdr: float) -> ComparisonTests:
    """The p-values. The global one is Bonferroni's combination of Simes' test at each level."""
    statistics = differences.statistics

    def select_findings(level: str, offsets: np.ndarray, ends: np.ndarray) -> Findings:
        entries = index.slices[level].start + offsets
        return Findings(
            rows=ends[0],
            columns=ends[1],
            correlations=index.to_correlations(differences.sides[:, entries], entries),
            pvalues=differences.compute_pvalues(statistics[entries]),
            weights=np.zeros(len(entries)),
            qvalues=np.ones(len(entries)),
        )

    counts = _count_tests(index)
    modules = select_findings("modules", np.arange(counts["modules"]), index.module_pairs)

    # A gene's p-value is Simes' over the modules, and its entry is that of the clearest module.
    gene_statistics = statistics[index.slices["genes"]].reshape(index.signs.shape)[:, : counts["genes"]]
    ends = np.zeros((2, 0), dtype=int)
    if index.n_modules:
        ends = np.array([np.abs(gene_statistics).argmax(axis=0), np.arange(index.n_genes)])
    ordered = np.sort(differences.compute_pvalues(gene_statistics), axis=0)
    simes = np.min(ordered * index.n_modules / np.arange(1, index.n_modules + 1)[:, None], axis=0, initial=1)
    genes = replace(select_findings("genes", ends[0] * index.n_genes + ends[1], ends), pvalues=simes)

    squares = statistics[index.slices["pairs"]].astype(float) ** 2
    weights = _compute_pair_weights(squares, index)
    critical_value = special.stdtrit(differences.degrees_of_freedom, max(fdr, constants.SCREENING_ALPHA) / 2)
    kept = np.flatnonzero(squares >= critical_value**2 * (fdr < 1))
    pairs = select_findings("pairs", kept, index.gene_pairs[:, kept])
    is_screened = pairs.pvalues <= constants.SCREENING_ALPHA

    pvalues = {"modules": modules.pvalues, "genes": genes.pvalues, "pairs": pairs.pvalues[is_screened]}
    level_pvalues = [
        qvalues(pvalues[level], count).min(initial=1) for level, count in counts.items() if count
    ]
    return ComparisonTests(
        pvalue=min(1.0, len(level_pvalues) * float(min(level_pvalues))),
        qvalue=1.0,
        excess_chi_square=float(squares.mean() - 1),
        total_weight=float(weights.sum()),
        levels={
            "modules": modules,
            "genes": genes,
            "pairs": replace(pairs, weights=weights[kept] * is_screened),
        },
    )


def _compute_pair_weights(squares: np.ndarray, index: EntryIndex) -> np.ndarray:
    """For each pair, a power of the product of its two genes' mean squared statistics with all other genes.

    Differences cluster in genes, so a pair of two such genes is likelier to differ, and by more. The pair's
    own statistic is left out of its weight.
    """
    n_others = max(index.n_genes - 2, 1)
    totals = np.sum([np.bincount(genes, squares, index.n_genes) for genes in index.gene_pairs], axis=0)
    first, second = ((totals[genes] - squares) / n_others for genes in index.gene_pairs)
    weights: np.ndarray = (first * second) ** constants.WEIGHT_EXPONENT
    return weights
