"""All estimates and tests of a cohort with given groups."""

from dataclasses import astuple, replace
from itertools import combinations, product

import numpy as np

from .._dataset import Dataset
from .._numerics.parallel import ParallelMap, open_thread_pool
from .adjustment import AdjustedCohort, estimate_cross_fitted_slopes
from .coefficients import (
    Families,
    attach_adjusted,
    attach_qvalues,
    build_edge_table,
    build_slope_table,
    compute_slope_units,
    widen_listed_intervals,
)
from .cohort import build_grouped_cohort
from .compare import (
    EntryComparison,
    GlobalTestResult,
    compare_moments,
    compare_named_slopes,
    compare_network,
    compare_regulation,
)
from .correlations import compute_pair_residuals
from .estimates import Estimates
from .imputation import widen_errors
from .network import NetworkCandidates, estimate_edges, select_network_candidates
from .residuals import ResidualizedCohort
from .slopes import choose_pooled_regulators, choose_regulators, estimate_slopes_at, list_cis_regulators
from .tables import (
    ASPECTS,
    DIFFERENCE_FIELDS,
    CoefficientTable,
    Comparisons,
    Tests,
    decode_keys,
    encode_keys,
    encode_list_keys,
)

_MIN_PARALLEL_OPERATIONS = 1e7  # multiplications in the genes' correlations
IndexPair = tuple[np.ndarray, np.ndarray]
_NO_INDICES = (np.zeros(0, dtype=int), np.zeros(0, dtype=int))


def compute_tests(
    data: Dataset,
    groups: np.ndarray,
    *,
    n_groups: int,
    populations: np.ndarray | None = None,
    pairs: IndexPair = _NO_INDICES,
    slopes: IndexPair = _NO_INDICES,
    differences: bool = True,
    n_jobs: int | None = 1,
) -> Tests:
    """Stage 3: estimate and test each group's edges and slopes, and the differences between the groups.

    Parameters
    ----------
    data
        The arrays. Its known groups and its masks are not used.
    groups, n_groups
        Each sample's group, from 0. A group may be empty.
    populations
        A code for each group. Groups with one code are forced splits of one population.
    pairs, slopes
        The positions of pairs of genes, and of genes and regulators, to estimate however weak they are.
        They do not change any q-value.
    differences
        Whether to compare the groups. ``False`` also leaves out the rest that a refit does not need: the
        adjusted estimates, and the intervals' allowance for selection. The differences of ``slopes`` are
        still estimated.
    n_jobs
        The number of threads. It does not change the result.
    """
    n, p = data.expression.shape
    q = data.regulators.shape[1]

    def tabulate_edges(estimates: Estimates) -> CoefficientTable:
        masks = (data.imputed_expression, data.imputed_expression)
        return build_edge_table(edge_keys, widen_errors(estimates, edge_keys, groups, *masks))

    def tabulate_slopes(estimates: Estimates) -> CoefficientTable:
        masks = (data.imputed_expression, data.imputed_regulators)
        return build_slope_table(cohort, slope_keys, widen_errors(estimates, slope_keys, groups, *masks))

    with open_thread_pool(n_jobs if n * p * p > _MIN_PARALLEL_OPERATIONS else 1) as pool:
        parallel_map = pool.map
        cohort = build_grouped_cohort(
            data.expression, data.regulators, data.covariates, np.asarray(groups), n_groups
        )
        loci = list_cis_regulators(data.cis_mask)
        chosen = choose_regulators(cohort, loci, parallel_map)
        residualized = ResidualizedCohort.from_cohort(cohort, chosen.chosen, loci, parallel_map)
        network = select_network_candidates(residualized, parallel_map)

        selected_keys = encode_list_keys(chosen.chosen)
        slope_keys = np.union1d(selected_keys, encode_keys(*slopes))
        slope_estimates = estimate_slopes_at(cohort, chosen.chosen, slope_keys, residualized.slopes)
        is_cis = data.cis_mask[decode_keys(slope_keys)]
        slope_families: Families = [
            (is_cis, is_cis.sum()),
            (~is_cis & np.isin(slope_keys, selected_keys), p * q - is_cis.sum()),
        ]
        regulation = attach_qvalues(tabulate_slopes(slope_estimates), cohort, slope_families)

        adjusted = None
        edge_keys = np.union1d(network.keys, encode_keys(np.minimum(*pairs), np.maximum(*pairs)))
        if differences and data.components is not None:
            adjusted = AdjustedCohort.from_residualized(residualized, data.components, parallel_map)
            edge_keys = np.union1d(edge_keys, adjusted.network.keys)
        edge_estimates = estimate_edges(residualized, network.neighbours, edge_keys, parallel_map)
        edge_family = (np.isin(edge_keys, network.keys), p * (p - 1) / 2)
        edges = attach_qvalues(tabulate_edges(edge_estimates), cohort, [edge_family])

        comparisons = _allocate_comparisons(len(edges.difference_pvalue), p)
        if differences:
            edges = widen_listed_intervals(edges, cohort, edge_family)
            if adjusted is None:
                # An edge is given all the other genes already, so their components would add nothing to it.
                adjusted_slopes = estimate_cross_fitted_slopes(cohort, chosen.chosen, slope_keys)
            else:
                adjusted_slopes = adjusted.estimate_slopes(slope_keys)
                adjusted_edges = tabulate_edges(adjusted.estimate_edges(edge_keys, parallel_map))
                family = (np.isin(edge_keys, np.union1d(network.keys, adjusted.network.keys)), edge_family[1])
                edges = attach_adjusted(edges, adjusted_edges, cohort, [family])
            regulation = attach_adjusted(regulation, tabulate_slopes(adjusted_slopes), cohort, slope_families)
        if differences and len(cohort.usable) > 1:
            _compare_groups(
                residualized,
                network,
                np.arange(n_groups) if populations is None else populations,
                comparisons,
                (edges, edge_estimates),
                (regulation, slope_estimates),
                parallel_map,
            )
        if not differences and len(slopes[0]):
            _compare_named_slopes(residualized, regulation, np.unique(regulation.find(*slopes)))
    return Tests(
        edges=edges,
        slopes=regulation,
        comparisons=comparisons,
        neighbours=network.neighbours.astype(np.int32),
        regulators=residualized.predictor_indices.astype(np.int32),
        own_loci=loci.astype(np.int32),
        alternatives=chosen.alternatives.astype(np.int32),
    )


def estimate_gene_pair(
    expression: np.ndarray,
    regulators: np.ndarray,
    covariates: np.ndarray,
    *,
    groups: np.ndarray,
    tests: Tests,
    pair: np.ndarray,
    components: np.ndarray | None = None,
) -> tuple[np.ndarray, CoefficientTable]:
    """Two genes' n × 2 residuals and their edge, given what ``tests`` chose for them.

    With ``components`` the edge also has adjusted estimates.
    """
    cohort = build_grouped_cohort(expression, regulators, covariates, groups, len(tests.edges.estimate))
    residualized = ResidualizedCohort.from_cohort(cohort, tests.regulators, tests.own_loci)
    neighbours = tests.neighbours[pair]
    genes = np.append(pair, np.setdiff1d(neighbours[neighbours >= 0], pair))
    local_indices = np.full(len(tests.neighbours) + 1, -1)  # the last is for the padding
    local_indices[genes] = np.arange(len(genes))
    local_scores = {
        group: replace(
            scores,
            ridge_whitened=scores.ridge_whitened[genes],
            products=scores.products[np.ix_(genes, genes)],
        )
        for group, scores in residualized.scores.items()
    }
    residuals = np.full((len(groups), 2), np.nan)
    keys = encode_keys(np.zeros(1), np.ones(1))
    edge = build_edge_table(
        keys, estimate_edges(replace(residualized, scores=local_scores), local_indices[neighbours], keys)
    )
    for group, scores in local_scores.items():
        samples = cohort.order[cohort.members[group]]
        residuals[samples] = compute_pair_residuals(
            scores, local_indices[neighbours], edge.estimate[group, 0]
        ).T
    if components is not None:
        keys = encode_keys(pair[:1], pair[1:])
        adjusted = AdjustedCohort.from_residualized(residualized, components, map).estimate_edges(keys, map)
        edge = attach_adjusted(edge, build_edge_table(keys, adjusted), cohort, [])
    return residuals, edge


def _allocate_comparisons(n_pairs: int, n_genes: int) -> Comparisons:
    effect, pvalue, detectable = np.full((3, n_pairs, len(ASPECTS)), np.nan)
    gene_effect, gene_pvalue = np.full((2, n_pairs, n_genes), np.nan)
    return Comparisons(
        effect=effect, pvalue=pvalue, detectable=detectable, gene_effect=gene_effect, gene_pvalue=gene_pvalue
    )


def _compare_named_slopes(
    residualized: ResidualizedCohort, table: CoefficientTable, indices: np.ndarray
) -> None:
    """Fill in the differences of the slopes at these indices of ``table``."""
    ends = table.rows[indices], table.columns[indices]
    units = compute_slope_units(residualized.cohort, *ends)
    for index, pair in enumerate(combinations(range(len(table.estimate)), 2)):
        intervals = compare_named_slopes(residualized, pair, encode_keys(*ends))
        for name, values in zip(DIFFERENCE_FIELDS, intervals, strict=True):
            getattr(table, name)[index, indices] = values * units


def _compare_groups(
    residualized: ResidualizedCohort,
    network: NetworkCandidates,
    populations: np.ndarray,
    found: Comparisons,
    edges: tuple[CoefficientTable, Estimates],
    slopes: tuple[CoefficientTable, Estimates],
    parallel_map: ParallelMap,
) -> None:
    """Fill in the comparisons and the tables' differences, from each table's standardised estimates."""
    cohort = residualized.cohort
    pooled_predictors = choose_pooled_regulators(cohort, residualized.loci, parallel_map)
    without_forced_splits = (
        residualized.remove_forced_splits(populations)
        if len(set(populations)) < len(populations)
        else residualized
    )

    def compare_entries(aspect: str, index: int, pair: tuple[int, int]) -> GlobalTestResult | None:
        test_cohort = without_forced_splits if populations[pair[0]] == populations[pair[1]] else residualized
        if not set(pair) <= set(test_cohort.cohort.comparable):
            return None
        table, estimates = edges if aspect == "network" else slopes
        entries = encode_keys(table.rows, table.columns), estimates, table.multiplicity[index]
        comparison: EntryComparison | None
        if aspect == "network":
            comparison = compare_network(residualized, test_cohort, pair, network, *entries)
            units = np.ones(1)
            if comparison is not None:
                table.multiplicity[index] = comparison.multiplicity
                found.gene_effect[index] = comparison.gene_effect
                found.gene_pvalue[index] = comparison.gene_pvalue
        else:
            comparison = compare_regulation(
                residualized, test_cohort.cohort, pair, pooled_predictors, *entries
            )
            units = compute_slope_units(cohort, table.rows, table.columns)
        if comparison is None:
            return None
        table.difference_pvalue[index] = comparison.pvalue
        for name, values in zip(DIFFERENCE_FIELDS, comparison.intervals, strict=True):
            getattr(table, name)[index] = values * units
        return comparison.global_test

    def compare(task: tuple[str, tuple[int, tuple[int, int]]]) -> None:
        aspect, (index, pair) = task
        if not set(pair) <= set(cohort.usable if aspect == "means" else cohort.comparable):
            return
        result = (
            compare_moments(residualized, pair, aspect)
            if aspect in ("means", "variances")
            else compare_entries(aspect, index, pair)
        )
        if result is not None:
            at = index, ASPECTS.index(aspect)
            found.effect[at], found.pvalue[at], found.detectable[at] = astuple(result)

    # The slowest aspects go first, so that the threads finish together.
    list(parallel_map(compare, product(ASPECTS[::-1], enumerate(combinations(range(len(populations)), 2)))))
