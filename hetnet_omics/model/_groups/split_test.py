"""The test of a split: the null distribution of the search, and a refit without the top-ranked genes."""

from dataclasses import dataclass, replace
from itertools import chain, islice
from math import log

import numpy as np
from scipy.special import logsumexp, softmax

from .._numerics.parallel import ParallelMap
from . import constants
from .candidate import CandidateSplit
from .covariance import CovarianceSplitter
from .means import MeanSplitter, compute_mean_split_pvalue, refine_clusters
from .subset import CohortSubset
from .terms import SlopeSplitter, TermSplitter

Splitter = MeanSplitter | CovarianceSplitter | TermSplitter
type Candidates = list[tuple[Splitter, CandidateSplit]]
_REPLICATE_COUNTS = (4, 8, 16)  # cumulative, until the test is decided
_DESCRIPTIVE_REPLICATE_COUNTS = (2,)  # for evidence too small to be significant against any replicates
_GUMBEL_SCALES = np.geomspace(1, 1000, 200)


@dataclass(frozen=True)
class SplitTestResult:
    """A candidate split of some samples, with its test."""

    splitter_type: type[Splitter]
    kind: str
    samples: np.ndarray
    candidate: CandidateSplit
    separation: float
    null_evidence: float
    pvalue: float
    ranked_genes: np.ndarray  # the cohort's genes, by descending contribution to the split
    distinct: bool
    is_forced: bool = False
    is_crossing: bool = False  # nearly uncorrelated with all splits of these samples that precede it

    def restrict_to(self, samples: np.ndarray) -> CandidateSplit:
        """The same boundary, for some of its samples."""
        return self.candidate.select_samples(np.isin(self.samples, samples))


def compute_tail_probability(evidence: float, replicates: np.ndarray) -> float:
    """The posterior predictive probability that another null replicate has at least this evidence.

    The maximum over a search is modelled as Gumbel. Its location and scale are integrated out, so few
    replicates give a conservative p-value. A single log-likelihood ratio has a scale of 1.
    """
    scaled = -replicates[:, None] / _GUMBEL_SCALES
    totals = logsumexp(scaled, axis=0)
    weights = softmax(
        scaled.sum(axis=0) - len(replicates) * totals - (len(replicates) - 1) * np.log(_GUMBEL_SCALES)
    )
    return float(weights @ -np.expm1(-len(replicates) * np.logaddexp(0, -evidence / _GUMBEL_SCALES - totals)))


def _get_alpha(subset: CohortSubset) -> float:
    """The significance level, divided among groups by size so that more groups give no more false splits."""
    return constants.ALPHA * len(subset.samples) / len(subset.cohort.samples)


def compute_pvalue(
    subset: CohortSubset, splitter: Splitter, evidence: float, parallel_map: ParallelMap
) -> tuple[float, float]:
    """The median null evidence and the p-value. Replicates are added while they could change the decision."""
    if isinstance(splitter, MeanSplitter):
        return compute_mean_split_pvalue(evidence)
    replicates: list[float] = []
    for count in _REPLICATE_COUNTS if evidence > -log(_get_alpha(subset)) else _DESCRIPTIVE_REPLICATE_COUNTS:
        replicates += parallel_map(
            lambda seed: splitter.simulate_null_evidence(seed, subset.min_product_size),
            range(len(replicates), count),
        )
        null_median = float(np.median(replicates))
        pvalue = compute_tail_probability(max(evidence, 0), np.array(replicates))
        if pvalue < _get_alpha(subset) or evidence - null_median < -log(_get_alpha(subset)):
            break
    return null_median, pvalue


def _can_be_significant(subset: CohortSubset, splitter: Splitter, candidate: CandidateSplit) -> bool:
    """Whether the clusters are separated, and the p-value's lower bound exp(−evidence) is below alpha."""
    min_separation = (
        constants.MIN_SEPARATION if isinstance(splitter, TermSplitter) else constants.MIN_COMPONENT_SEPARATION
    )
    return candidate.evidence > -log(_get_alpha(subset)) and candidate.separation >= min_separation


def run_split_test(
    subset: CohortSubset, splitter: Splitter, candidate: CandidateSplit, parallel_map: ParallelMap
) -> SplitTestResult:
    null_median, pvalue = compute_pvalue(subset, splitter, candidate.evidence, parallel_map)
    contributions = splitter.compute_gene_contributions(subset, candidate.membership)
    order = np.argsort(-contributions, kind="stable")
    ranked_genes = subset.genes[order[~np.isnan(contributions[order])]]
    distinct = bool(pvalue < _get_alpha(subset) and _can_be_significant(subset, splitter, candidate))
    return SplitTestResult(
        splitter_type=type(splitter),
        kind=splitter.get_kind(candidate.membership),
        samples=subset.samples,
        candidate=candidate,
        separation=candidate.separation,
        null_evidence=null_median,
        pvalue=pvalue,
        ranked_genes=ranked_genes,
        distinct=distinct,
    )


def _correlate_memberships(first: np.ndarray, second: np.ndarray) -> float:
    return float(np.corrcoef(first, second)[0, 1]) if first.std() * second.std() > 0 else 0.0


def _list_splitter_types(subset: CohortSubset) -> list[type[Splitter]]:
    if len(subset.samples) < 2 * subset.cohort.min_size:
        return [MeanSplitter]
    if not subset.network_mask.any():
        return [MeanSplitter, CovarianceSplitter]
    return [TermSplitter, MeanSplitter, CovarianceSplitter, SlopeSplitter]


def find_candidates(subsets: list[CohortSubset], parallel_map: ParallelMap) -> list[Candidates]:
    """Each subset's candidates. Those of the splitter with the best separated split come first."""

    def build_splitters(subset: CohortSubset) -> list[Splitter]:
        return [splitter_type.from_subset(subset) for splitter_type in _list_splitter_types(subset)]

    def search(task: tuple[CohortSubset, Splitter]) -> Candidates:
        subset, splitter = task
        is_mean = isinstance(splitter, MeanSplitter)
        candidates = splitter.search(subset.cohort.min_mean_size if is_mean else subset.min_product_size)
        significant = [one for one in candidates if _can_be_significant(subset, splitter, one)]
        best = sorted(candidates, key=lambda candidate: -candidate.evidence)[:1]
        return [(splitter, candidate) for candidate in significant or best]

    splitters = list(parallel_map(build_splitters, subsets))
    tasks = [(subset, one) for subset, own in zip(subsets, splitters, strict=True) for one in own]
    results = iter(parallel_map(search, tasks))
    return [
        list(
            chain(*sorted(filter(None, islice(results, len(own))), key=lambda pairs: -pairs[0][1].separation))
        )
        for own in splitters
    ]


def _drop_top_genes(subset: CohortSubset, test: SplitTestResult) -> CohortSubset:
    count = min(constants.N_TOP_GENES, int(len(test.ranked_genes) * constants.MAX_TOP_GENE_FRACTION))
    return subset.select_genes(~np.isin(subset.genes, test.ranked_genes[:count]))


def _is_reproduced(subset: CohortSubset, splitter: Splitter, candidate: CandidateSplit) -> bool:
    refitted = splitter.from_subset(subset).refine(candidate.membership, 1)
    return (
        _correlate_memberships(refitted.membership, candidate.membership) >= constants.SAME_SPLIT_CORRELATION
    )


def run_candidate_tests(
    subset: CohortSubset, found: Candidates, parallel_map: ParallelMap
) -> list[SplitTestResult]:
    """The best distinct split and those that can be applied after it, or else the best rejected split."""
    passed: list[SplitTestResult] = []
    rejected: list[SplitTestResult] = []
    for splitter, candidate in found:
        correlations = [
            _correlate_memberships(candidate.membership, one.candidate.membership) for one in passed
        ]
        is_crossing = np.abs(correlations).max(initial=0) <= constants.CROSSING_SPLIT_CORRELATION
        can_be_nested = isinstance(splitter, MeanSplitter)
        if not (_can_be_significant(subset, splitter, candidate) and (is_crossing or can_be_nested)):
            continue
        test = run_split_test(subset, splitter, candidate, parallel_map)
        if not test.distinct:
            rejected.append(test)
        elif _is_reproduced(others := _drop_top_genes(subset, test), splitter, candidate):
            passed.append(replace(test, is_crossing=bool(is_crossing)))
        elif not passed and len(others.genes) < len(subset.genes):
            # Those genes would hide any other split, so the search starts again without them.
            (remaining,) = find_candidates([others], parallel_map)
            return [replace(test, distinct=False), *run_candidate_tests(others, remaining, parallel_map)]
    if found and not passed and not rejected:
        rejected.append(run_split_test(subset, *max(found, key=lambda pair: pair[1].evidence), parallel_map))
    return passed or sorted(rejected, key=lambda test: test.pvalue)[:1]


def find_weak_term_split(subset: CohortSubset) -> SplitTestResult | None:
    """The best split in regression terms, if it has some evidence and rests on more than a few genes."""
    splitters = [
        kind.from_subset(subset) for kind in _list_splitter_types(subset) if issubclass(kind, TermSplitter)
    ]
    found = [
        (splitter, candidate)
        for splitter in splitters
        for candidate in splitter.search(subset.min_product_size)
        if candidate.evidence > constants.MIN_WEAK_EVIDENCE
        and candidate.separation >= constants.MIN_SEPARATION
    ]
    if not found:
        return None
    splitter, candidate = max(found, key=lambda pair: pair[1].evidence)
    test = run_split_test(subset, splitter, candidate, map)
    return test if _is_reproduced(_drop_top_genes(subset, test), splitter, candidate) else None


def refine_boundary(
    subset: CohortSubset, boundary: CandidateSplit, splitter_type: type[Splitter]
) -> CandidateSplit | None:
    """The first refit of ``boundary`` on these samples alone that has enough evidence, if any has.

    The splitter that found the boundary goes first. A refit is no search, so it needs no null replicates.
    """
    for other_type in sorted(_list_splitter_types(subset), key=lambda other: other is not splitter_type):
        splitter = other_type.from_subset(subset)
        refit = splitter.refine(boundary.membership, constants.REFINEMENT_ITERATIONS)
        correlation = _correlate_memberships(refit.membership, boundary.membership)
        if correlation >= constants.SAME_SPLIT_CORRELATION and _can_be_significant(subset, splitter, refit):
            if not isinstance(splitter, MeanSplitter):
                return refit
            return CandidateSplit(refine_clusters(subset, refit.memberships)[1], refit.evidence)
    return None
