"""The new cohort's independent patients, on the genes and the scale of the reference's fit."""

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
import pandas as pd
from anndata import AnnData

from ... import model
from ..._cohort.groups import read_labels
from ..._cohort.samples import choose_samples
from ..._consistency.aligned import align_covariates, align_expression, align_regulators
from ..._consistency.checksums import check_unique_samples
from ..._genes.cis import build_cis_mask
from ..._schema.fit import Fit
from ..._stats.collinearity import find_independent_columns
from ..._text.names import format_names
from .._fitting.imputed import resample_imputed_cells
from .._fitting.store import compute_tail_probabilities
from .._prediction.assign import assign_samples, build_mixture
from .._prediction.rescale import rescale_cohort
from .._prediction.scale import check_expression_scale, check_regulator_scale
from .overlap import find_reference_patients

MIN_GENES = 10
MIN_PATIENTS = 30
_MAX_MISSING_FRACTION = 0.2  # of a gene's patients, or of a patient's genes


@dataclass(frozen=True, kw_only=True)
class NewCohort:
    """Columns are in the fit's order. Each is complete, or all NaN if it was not measured."""

    fit: Fit
    rows: np.ndarray  # n indices in the AnnData
    expression: np.ndarray  # n × p
    regulators: np.ndarray  # n × q
    covariates: np.ndarray  # n × c
    loci: np.ndarray  # n × p × sources: each gene's own regulators, also those that the reference lacks
    known_codes: np.ndarray | None  # n indices in fit.groups, if the cohort has the labels itself
    is_identified: bool = True  # False if rescaling could not tell which groups the cohort holds

    @cached_property
    def has_gene(self) -> np.ndarray:
        return ~np.isnan(self.expression[0])

    @cached_property
    def has_regulator(self) -> np.ndarray:
        return np.ptp(self.regulators, axis=0) > 0

    @property
    def design(self) -> np.ndarray:
        """The covariates that can be adjusted for here."""
        measured = self.covariates[:, ~np.isnan(self.covariates[0])]
        return measured[:, find_independent_columns(measured)]

    @cached_property
    def cis_mask(self) -> np.ndarray:
        """Which of the measured regulators are cis to which of the shared genes."""
        return build_cis_mask(self.fit.genes.index[self.has_gene], self.fit.regulators[self.has_regulator])

    @cached_property
    def mixture(self) -> model.Mixture:
        """The reference's model."""
        return build_mixture(self.fit)

    @cached_property
    def scatters(self) -> np.ndarray:
        """K × p × p: the reference model's scatter in each group, with its hidden factors."""
        mixture = self.mixture
        return (
            np.linalg.inv(mixture.precisions)
            + mixture.loadings @ mixture.compute_factor_scatters() @ mixture.loadings.T
        )

    @property
    def is_predicted(self) -> bool:
        """Whether the patients' groups depend on their expression."""
        return self.known_codes is None and len(self.fit.groups) > 1

    @cached_property
    def codes(self) -> np.ndarray:
        """Each patient's index in ``fit.groups``."""
        return self.assign_codes(self.expression)

    def assign_codes(self, expression: np.ndarray) -> np.ndarray:
        """The groups that the patients would have with this expression."""
        if self.is_predicted:
            return assign_samples(
                self.fit, expression, self.regulators, self.covariates
            ).responsibilities.argmax(axis=1)
        return np.zeros(len(expression), dtype=int) if self.known_codes is None else self.known_codes


def read_new_cohort(
    adata: AnnData, reference: AnnData, fit: Fit, key: str, layer: str | None, notes: list[str]
) -> NewCohort:
    """One tumour of each patient who is not in the reference. What is left out is added to ``notes``."""
    check_unique_samples(adata.obs_names)
    known = _read_known_codes(adata, fit, notes)
    samples = choose_samples(
        adata, layer=layer, groups=known, keep_normal=bool(fit.settings.get("keep_normal"))
    )
    rows = samples.fitted
    for reason, count in samples.reasons.value_counts().items():
        notes += [f"Samples left out as {reason}: {count}."] * bool(count)
    _check_patient_count(len(rows))

    expression = align_expression(adata, fit, layer)[rows]
    has_gene = _is_measured(expression) & (pd.DataFrame(expression).nunique() > 1).to_numpy()
    if has_gene.sum() < min(MIN_GENES, len(fit.genes)):
        raise ValueError(
            f"This cohort has {has_gene.sum()} of the reference's {len(fit.genes)} genes, too few to "
            f"conclude anything: it takes {min(MIN_GENES, len(fit.genes))}. Among those that it lacks are "
            f"{format_names(fit.genes.index[~has_gene])}. Load more of its genes, or fit the "
            "reference on the genes that both have."
        )
    expression[:, ~has_gene] = np.nan
    reasons = {
        "they are in the reference too": find_reference_patients(
            adata.obs.iloc[rows], expression, reference, fit, key
        ),
        "they lack over a fifth of the genes": ~_is_measured(expression[:, has_gene].T),
        "they are in none of the reference's groups": known is not None and known[rows] < 0,
    }
    kept = np.ones(len(rows), dtype=bool)
    exclusions = []
    for reason, applies in reasons.items():
        if (kept & applies).any():
            exclusions.append(f"Patients left out because {reason}: {(kept & applies).sum()}.")
            kept[applies] = False
    notes += exclusions
    rows = rows[kept]
    _check_patient_count(len(rows), *exclusions)
    expression = expression[kept]
    regulators = align_regulators(adata, fit, fit.regulators)[rows]
    _draw_missing_cells(fit, expression, regulators)
    return NewCohort(
        fit=fit,
        rows=rows,
        expression=expression,
        regulators=regulators,
        covariates=_impute_medians(align_covariates(adata, fit)[rows]),
        loci=_read_cis_regulators(adata, fit, rows),
        known_codes=None if known is None else known[rows],
    )


def match_reference_scale(cohort: NewCohort, *, rescale: bool, same_mix: bool) -> NewCohort:
    """The cohort brought to the fit's scale, or as it is if it is on that scale already."""
    fit = cohort.fit
    values = (cohort.expression, cohort.regulators, cohort.covariates)
    if rescale:
        rescaled = rescale_cohort(fit, *values, same_mix=same_mix, known_codes=cohort.known_codes)
        return replace(
            cohort,
            expression=rescaled.expression,
            regulators=rescaled.regulators,
            covariates=rescaled.covariates,
            is_identified=rescaled.is_identified,
        )
    n_measured = np.isfinite(cohort.expression).sum(axis=1)
    distances = assign_samples(fit, *values).distances
    tail_probabilities = compute_tail_probabilities(distances, n_measured, fit.degrees_of_freedom)
    try:
        check_regulator_scale(fit, cohort.regulators)
        check_expression_scale(fit, cohort.expression, tail_probabilities)
    except ValueError as error:
        raise ValueError("This cohort is not on the reference's scale, so it needs rescale=True.") from error
    return cohort


def _read_cis_regulators(adata: AnnData, fit: Fit, rows: np.ndarray) -> np.ndarray:
    sources = fit.regulators.groupby("source", observed=True)[["mean", "scale"]].median().reset_index()
    requested = pd.DataFrame({"feature": fit.genes.index}).merge(sources, how="cross")
    return _impute_medians(align_regulators(adata, fit, requested)[rows]).reshape(
        len(rows), len(fit.genes), len(sources)
    )


def _read_known_codes(adata: AnnData, fit: Fit, notes: list[str]) -> np.ndarray | None:
    """If the reference's groups were given, the cohort's own labels in the column of that name."""
    column = fit.settings.get("known_groups")
    if column is None or column not in adata.obs or adata.obs[column].isna().all():
        return None
    codes = fit.groups.get_indexer(read_labels(adata, column).astype(object))
    if len(set(codes) - {-1}) < 2:
        return None
    notes.append(f"The patients' groups are those in {column!r}, as in the reference, and not predicted.")
    return codes


def _check_patient_count(n: int, *exclusions: str) -> None:
    if n < MIN_PATIENTS:
        problem = f"Replication needs {MIN_PATIENTS} independent patients, and this cohort has {n}."
        raise ValueError(" ".join([problem, *exclusions, "The new cohort comes first, then the reference."]))


def _is_measured(values: np.ndarray) -> np.ndarray:
    return np.isnan(values).mean(axis=0) <= _MAX_MISSING_FRACTION


def _draw_missing_cells(fit: Fit, expression: np.ndarray, regulators: np.ndarray) -> None:
    """Fill the columns that have any value, in place, with draws as a fit does for imputed cells."""
    has_gene = ~np.isnan(expression).all(axis=0)
    has_regulator = ~np.isnan(regulators).all(axis=0)
    cis_mask = build_cis_mask(fit.genes.index[has_gene], fit.regulators[has_regulator])
    expression[:, has_gene], regulators[:, has_regulator] = resample_imputed_cells(
        expression[:, has_gene], regulators[:, has_regulator], np.empty((len(expression), 0)), cis_mask
    )


def _impute_medians(values: np.ndarray) -> np.ndarray:
    """Missing values take their column's median, which can only weaken a finding."""
    return np.where(np.isnan(values), pd.DataFrame(values).median().to_numpy(), values)
