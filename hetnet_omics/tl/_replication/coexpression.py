"""Whether correlations differ in the new cohort as they did in the reference."""

from dataclasses import replace

import numpy as np
import pandas as pd
from anndata import AnnData

from ... import model
from ..._cohort.groups import read_column, read_labels
from ..._consistency.factor_scores import MIN_RECOVERY
from ..._parsing.columns import as_numbers, is_categorical
from ...model import coexpression
from .._coexpression.inputs import ComparisonInputs, compare_groups, compare_trend
from .._coexpression.result import CoexpressionResult
from .._coexpression.tables import KEY_COLUMNS
from .._differential_coexpression import differential_coexpression
from .._fitting.inputs import select_samples
from .._prediction.factor_scores import align_factor_genes, compute_factor_recovery, compute_factor_scores
from .new_cohort import NewCohort
from .null_replicates import Population
from .verdicts import add_test_columns, to_one_sided_pvalues

# They estimate only a bias, and add a tenth to the variance.
_N_NULL_REPLICATES = 10


def replicate_coexpression(
    adata: AnnData,
    cohort: NewCohort,
    reference: AnnData,
    key: str,
    result: CoexpressionResult | None,
    *,
    layer: str | None,
    rescale: bool,
    is_testable: np.ndarray,
    notes: list[str],
    rng: np.random.Generator,
) -> dict[str, pd.DataFrame]:
    """Test the findings of ``result``, or by default the differences between the reference's groups.

    A model assigns samples partly by their correlations. So for predicted groups, a difference must exceed
    its mean in null replicates that are assigned in the same way.
    """
    if result is None and len(cohort.fit.groups) > 1:
        result = _find_reference_coexpression(reference, key, notes)
    claims = {level: _list_claims(result, level) for level in KEY_COLUMNS}
    if result is not None and any(map(len, claims.values())):
        if result.groupby == key:
            codes = np.where(is_testable[cohort.codes], cohort.codes, -1)
            variable = pd.Series(pd.Categorical.from_codes(codes, cohort.fit.groups))
        else:
            variable = _read_new_variable(adata, cohort, result, layer, rescale=rescale)
        _test_claims(
            claims, cohort, result, variable, rng if result.groupby == key and cohort.is_predicted else None
        )
    return {
        f"coexpression_{level}": add_test_columns(table.drop(columns="pvalue"), table["pvalue"])
        for level, table in claims.items()
    }


def _find_reference_coexpression(reference: AnnData, key: str, notes: list[str]) -> CoexpressionResult | None:
    """What differs between the reference's groups, or ``None`` if that cannot be tested."""
    if key not in reference.obs:
        notes.append("A model has no patients. To test co-expression, pass the reference's as coexpression=.")
        return None
    try:
        return differential_coexpression(reference, groupby=key)
    except ValueError as error:
        notes.append(f"Co-expression is not tested. {error}")
        return None


def _read_new_variable(
    adata: AnnData,
    cohort: NewCohort,
    result: CoexpressionResult,
    layer: str | None,
    *,
    rescale: bool,
) -> pd.Series:
    """The new patients' values of ``result.groupby``, a factor or a column."""
    fit = cohort.fit
    if result.groupby in fit.factors and fit.factor_model:
        index = fit.factors.get_loc(result.groupby)
        expression = align_factor_genes(adata, fit, layer, cohort.rows, cohort.expression, rescale=rescale)
        scores = pd.Series(compute_factor_scores(fit, expression, cohort.covariates)[:, index])
        return scores if compute_factor_recovery(fit, expression)[index] >= MIN_RECOVERY else scores * np.nan
    if result.is_trend:
        return as_numbers(read_column(adata, result.groupby)).iloc[cohort.rows]
    return read_labels(adata, result.groupby).iloc[cohort.rows]


def _list_claims(result: CoexpressionResult | None, level: str) -> pd.DataFrame:
    columns = [*KEY_COLUMNS[level], "change", "group", "other", "difference"]
    columns += ["genes", "partner_genes"] * (level == "modules")
    table = pd.DataFrame(columns=columns) if result is None else getattr(result, level)[columns]
    return (
        table.rename(columns={"difference": "reference"})
        .astype({"reference": float})
        .assign(estimate=np.nan, pvalue=np.nan)
    )


def _test_claims(
    claims: dict[str, pd.DataFrame],
    cohort: NewCohort,
    result: CoexpressionResult,
    variable: pd.Series,
    rng: np.random.Generator | None,
) -> None:
    """Fill in ``estimate`` and ``pvalue``. With ``rng``, null replicates correct for the assignment."""
    shared = cohort.fit.genes.index[cohort.has_gene]
    membership = result.membership[result.membership.index.isin(shared)]
    if len(membership) < 2:
        return
    gene_indices = shared.get_indexer(membership.index)
    data = model.Dataset.from_arrays(
        cohort.expression[:, cohort.has_gene][:, gene_indices],
        cohort.regulators[:, cohort.has_regulator],
        covariates=cohort.design,
        cis_mask=cohort.cis_mask[gene_indices],
    )
    comparisons = _build_comparisons(data, variable, result)
    if comparisons is None:
        return
    sizes = membership["module"].value_counts(sort=False)
    modules = pd.Index(sizes.index[sizes >= coexpression.MIN_MODULE_SIZE], dtype=object)
    is_member = modules.to_numpy()[:, None] == membership["module"].to_numpy(dtype=object)
    loadings = np.where(is_member, membership["loading"], 0)
    estimates = coexpression.estimate_strata(comparisons.data, comparisons.design, loadings)

    biases = np.zeros((len(comparisons.table), len(estimates.index.class_sizes)), dtype=np.float32)
    inflation = 1.0
    if rng is not None:
        for sample in Population.from_cohort(cohort).draw_null_replicates(_N_NULL_REPLICATES, rng):
            biases += (
                _compute_null_excess(
                    replace(data, expression=sample.scores[gene_indices].T),
                    sample.codes,
                    variable,
                    result,
                    loadings,
                )
                / _N_NULL_REPLICATES
            )
        inflation = np.sqrt(1 + 1 / _N_NULL_REPLICATES)

    for row, (group, other) in enumerate(comparisons.table[["group", "other"]].to_numpy()):
        differences = coexpression.compute_differences(estimates, row)
        for level, table in claims.items():
            ends = [
                (modules if column in ("module", "partner") else membership.index).get_indexer(table[column])
                for column in KEY_COLUMNS[level]
            ]
            is_selected = table[["group", "other"]].isin([group, other]).all(axis=1).to_numpy()
            is_selected = is_selected & (np.min(ends, axis=0) >= 0)
            entries = estimates.index.locate_entries(level, ends[0][is_selected], ends[1][is_selected])
            # The smaller group comes first, and that may be the other one here.
            orientation = np.where(table["group"][is_selected] == group, 1, -1)
            direction = orientation * np.sign(table["reference"][is_selected].to_numpy())
            excess = direction * differences.excess[entries] - np.maximum(direction * biases[row, entries], 0)
            statistics = excess / (differences.errors[entries] * inflation)
            first, second = estimates.index.to_correlations(differences.sides[:, entries], entries)
            table.loc[is_selected, "estimate"] = orientation * (first - second)
            table.loc[is_selected, "pvalue"] = to_one_sided_pvalues(
                differences.compute_pvalues(statistics), excess > 0
            )


def _compute_null_excess(
    data: model.Dataset,
    codes: np.ndarray,
    variable: pd.Series,
    result: CoexpressionResult,
    loadings: np.ndarray,
) -> np.ndarray:
    """Comparisons × entries: the differences in a null replicate with the group sizes of ``variable``."""
    tested_codes = np.where(np.isin(codes, variable.cat.codes), codes, -1)
    labels = pd.Series(pd.Categorical.from_codes(tested_codes, variable.cat.categories))
    comparisons = _build_comparisons(data, labels, result)
    if comparisons is None:
        raise RuntimeError("A null replicate must have the group sizes of the cohort.")
    estimates = coexpression.estimate_strata(
        comparisons.data, comparisons.design, loadings, with_variances=False
    )
    return np.array([coexpression.compute_excess(estimates, row)[1] for row in comparisons.table.index])


def _build_comparisons(
    data: model.Dataset, variable: pd.Series, result: CoexpressionResult
) -> ComparisonInputs | None:
    rows = np.flatnonzero(variable.notna())
    if is_categorical(variable):
        labels = [label for label in result.correlations if label in variable.cat.categories]
        return compare_groups(data, variable, labels, [])
    return compare_trend(select_samples(data, rows), variable.iloc[rows]) if len(rows) else None
