"""The ranking of a scan, and how each set's groups relate to clinical columns."""

import logging
from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
import pandas as pd
from anndata import AnnData

from ..._cohort.endpoints import choose_endpoints, find_endpoints, read_outcomes
from ..._stats.association import compute_qvalues
from ..._stats.log_rank import compute_log_rank
from .random_sets import compare_with_random_sets
from .scan_fit import SetFit
from .tasks import Failure

logger = logging.getLogger(__name__)

_NULLABLE_DTYPES = dict.fromkeys(["rank", "n_groups", "smallest_group", "n_pairs"], "Int64") | {
    "converged": "boolean"
}


def read_scan_outcomes(adata: AnnData, endpoint: str | None) -> tuple[str, pd.DataFrame] | None:
    """The endpoint's name and each patient's outcome, by index. Only a requested endpoint can raise."""
    if endpoint is None and not find_endpoints(adata.obs.columns):
        return None
    chosen = choose_endpoints(adata, endpoint, None, None, None)[0]
    try:
        outcomes, _ = read_outcomes(adata, chosen, pd.Series(np.zeros(adata.n_obs)), None)
    except ValueError as error:
        if endpoint is not None:
            raise
        logger.warning("Survival is not tested. %s", error)
        return None
    return chosen.name, outcomes


def build_scan_table(
    sizes: pd.Series,
    outcomes: Mapping[str, SetFit | Failure],
    random_fits: Mapping[str, Sequence[SetFit]] | None,
    *,
    skip_reason: str,
    has_known_groups: bool,
    subtypes: pd.Series | None,
    survival: tuple[str, pd.DataFrame] | None,
) -> pd.DataFrame:
    """One row for each set in ``sizes``. A set with no outcome was skipped."""
    rows = []
    for name in sizes.index:
        outcome = outcomes.get(name)
        row: dict[str, Any] = {"status": "skipped", "reason": skip_reason}
        if isinstance(outcome, Failure):
            row = {"status": "failed", "reason": outcome.reason}
        elif outcome is not None:
            row = vars(outcome) | {"status": "fitted", "reason": ""}
            row |= {} if has_known_groups else _describe_groups(outcome, subtypes, survival)
            row |= {} if random_fits is None else compare_with_random_sets(outcome, random_fits.get(name, ()))
        rows.append(row)
    columns = ["rank", "evidence", "pvalue", "qvalue", "kind", "n_genes"]
    columns += ["n_pairs"] if has_known_groups else ["n_groups", "smallest_group", "confounder", "converged"]
    if random_fits is not None:
        columns += ["random_evidence", "random_pvalue", "random_qvalue"]
        columns += ["random_adjusted_rand"] * (not has_known_groups)
    columns += ["adjusted_rand"] * (subtypes is not None)
    columns += ["endpoint", "survival_pvalue", "survival_qvalue"] * (survival is not None)
    table = pd.DataFrame(rows, index=sizes.index.rename("gene_set"), columns=[*columns, "status", "reason"])
    table["rank"] = table["evidence"].rank(ascending=False, method="min")
    table["n_genes"] = sizes
    if survival is not None:
        table["endpoint"] = survival[0]
    for column in table.filter(like="pvalue"):
        table[column.replace("pvalue", "qvalue")] = compute_qvalues(table[column])
    table = table.astype({column: dtype for column, dtype in _NULLABLE_DTYPES.items() if column in table})
    return table.sort_values(["rank", "status"], kind="stable")


def _describe_groups(
    fit: SetFit, subtypes: pd.Series | None, survival: tuple[str, pd.DataFrame] | None
) -> dict[str, Any]:
    from sklearn.metrics import adjusted_rand_score

    codes = np.array(fit.codes)
    group_sizes = np.unique(codes, return_counts=True)[1]
    row: dict[str, Any] = {"n_groups": len(group_sizes), "smallest_group": group_sizes.min()}
    if subtypes is not None:
        known = subtypes.notna().to_numpy()
        row["adjusted_rand"] = adjusted_rand_score(subtypes.cat.codes[known], codes[known])
    if survival is not None and len(group_sizes) > 1 and len(patients := survival[1]):
        row["survival_pvalue"] = compute_log_rank(patients.assign(group=codes[patients.index]))["pvalue"]
    return row
