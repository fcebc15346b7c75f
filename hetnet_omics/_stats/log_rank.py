"""The log-rank test, with strata and delayed entry, and a permutation null for small groups."""

from collections.abc import Mapping
from itertools import combinations

import numpy as np
import pandas as pd
from scipy import stats

from .._memo import memoize
from .._text.pvalues import format_pvalue
from .association import N_PERMUTATIONS, PERMUTATION_FLOOR, compute_qvalues
from .risk_sets import RiskSets

# A group is small if its proportional fraction of the events is below this. The χ² tail is then too light.
MIN_EXPECTED_EVENTS = 20
# Sampling stops once this many permutations reach the statistic: a relative standard error of at most 5%.
_MAX_EXCEEDANCES = 400
_BATCH_ELEMENTS = 2**17  # bounds the memory of one batch of permutations
_RELATIVE_TOLERANCE = 1e-9  # of ties between statistics, and of zero eigenvalues


def has_small_group(outcomes: pd.DataFrame) -> bool:
    """Whether some ``group`` has too few events for a normal approximation, if events fall at random."""
    sizes = np.bincount(pd.factorize(outcomes["group"])[0])
    return bool(sizes.min() * outcomes["event"].mean() < MIN_EXPECTED_EVENTS)


def compute_log_rank(outcomes: pd.DataFrame, rng: int | np.random.Generator | None = 0) -> dict[str, float]:
    """The test of all groups in ``outcomes["group"]``: ``statistic``, ``df``, ``pvalue``, ``permutations``.

    ``permutations`` is 0 if the p-value is from the χ² distribution. The test is missing if no event falls
    while two groups are at risk.
    """
    untestable = {"statistic": np.nan, "df": 0, "pvalue": np.nan, "permutations": 0}
    risk_sets = RiskSets(outcomes)
    outcomes = outcomes[risk_sets.start < risk_sets.stop]  # the others are at risk at no event
    codes, groups = pd.factorize(outcomes["group"])
    if len(groups) < 2:
        return untestable
    risk_sets = RiskSets(outcomes)
    (statistic,), (df,) = compute_log_rank_statistics(risk_sets, codes[None])
    if df == 0:
        return untestable
    if has_small_group(outcomes):
        # A seed gives the same p-value at each call, and a generator does not.
        permute = (
            memoize(_compute_permutation_pvalue) if isinstance(rng, int) else _compute_permutation_pvalue
        )
        pvalue, n_permutations = permute(risk_sets, codes, statistic, rng)
    else:
        pvalue = stats.chi2.sf(statistic, df)
        n_permutations = 0
    return {"statistic": statistic, "df": int(df), "pvalue": pvalue, "permutations": n_permutations}


def format_log_rank_pvalue(test: Mapping[str, float]) -> str:
    """As in ``p = 0.012`` or ``p ≤ 1.0e-04 (permutation)``."""
    text = format_pvalue(test["pvalue"])
    if not test["permutations"]:
        return text
    return (text.replace("=", "≤") if test["pvalue"] <= PERMUTATION_FLOOR else text) + " (permutation)"


def compute_pairwise_log_rank(outcomes: pd.DataFrame, rng: int | np.random.Generator | None) -> pd.DataFrame:
    """The test of each pair of groups, with Benjamini-Hochberg q-values."""
    rows = [
        {
            "group": first,
            "other": second,
            **compute_log_rank(outcomes[outcomes["group"].isin([first, second])], rng),
        }
        for first, second in combinations(outcomes["group"].drop_duplicates().sort_values(), 2)
    ]
    table = pd.DataFrame(rows, columns=["group", "other", "statistic", "pvalue", "permutations"])
    table = table.astype({"statistic": float, "pvalue": float, "permutations": int})
    table.insert(4, "qvalue", compute_qvalues(table["pvalue"]))
    return table


def compute_log_rank_statistics(risk_sets: RiskSets, codes: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """(O − E)ᵀ V⁻ (O − E) and the rank of the hypergeometric covariance V, for each row of group codes."""
    n_groups = codes.max() + 1
    at_risk = risk_sets.count_members(codes, n_groups)
    totals = at_risk[0].sum(axis=0)
    events = risk_sets.event_counts
    fractions = at_risk[:, 1:] / totals  # the first group is implied by the others
    event_codes = codes[:, risk_sets.is_event] + n_groups * np.arange(len(codes))[:, None]
    observed = np.bincount(event_codes.ravel(), minlength=len(codes) * n_groups).reshape(-1, n_groups)[:, 1:]
    weights = events * (totals - events) / np.maximum(totals - 1, 1)
    covariance = (fractions @ weights)[:, :, None] * np.eye(n_groups - 1)
    covariance -= (fractions * weights) @ fractions.mT
    eigenvalues, eigenvectors = np.linalg.eigh(covariance)
    is_positive = eigenvalues > _RELATIVE_TOLERANCE * weights.sum()
    projections = np.vecmat(observed - fractions @ events, eigenvectors)
    statistics = (projections**2 / np.where(is_positive, eigenvalues, np.inf)).sum(axis=1)
    return statistics, is_positive.sum(axis=1)


def _compute_permutation_pvalue(
    risk_sets: RiskSets, codes: np.ndarray, statistic: float, rng: int | np.random.Generator | None
) -> tuple[float, int]:
    """Besag and Clifford's sequential Monte Carlo p-value, and the number of permutations that it used.

    Labels are permuted within strata. The variance is estimated anew in each permutation.
    """
    generator = np.random.default_rng(rng)
    # A canonical order makes the p-value independent of the order of the patients and the groups' names.
    order = np.lexsort((risk_sets.is_event, risk_sets.start, risk_sets.stop))
    sizes = np.bincount(codes)
    codes = np.argsort(np.argsort(sizes))[codes]
    strata = [order[risk_sets.strata[order] == stratum] for stratum in np.unique(risk_sets.strata)]
    batch_size = max(1, _BATCH_ELEMENTS // (len(codes) + len(sizes) * risk_sets.n_sets))
    exceeds = np.zeros(0, dtype=bool)
    while len(exceeds) < N_PERMUTATIONS and exceeds.sum() < _MAX_EXCEEDANCES:
        permuted = np.empty((min(batch_size, N_PERMUTATIONS - len(exceeds)), len(codes)), dtype=int)
        for members in strata:
            labels = np.tile(np.sort(codes[members]), (len(permuted), 1))
            permuted[:, members] = generator.permuted(labels, axis=1)
        statistics = compute_log_rank_statistics(risk_sets, permuted)[0]
        exceeds = np.append(exceeds, statistics >= statistic - _RELATIVE_TOLERANCE * (1 + statistic))
    if exceeds.sum() < _MAX_EXCEEDANCES:
        return (1 + exceeds.sum()) / (1 + N_PERMUTATIONS), N_PERMUTATIONS
    n_permutations = int(np.flatnonzero(exceeds)[_MAX_EXCEEDANCES - 1]) + 1
    return _MAX_EXCEEDANCES / n_permutations, n_permutations
