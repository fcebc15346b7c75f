"""The statistics that a report shows."""

import logging
from collections.abc import Callable, Iterable
from dataclasses import dataclass, field
from typing import Any

import pandas as pd
from anndata import AnnData

from .. import get, tl
from .._cohort.clinical import read_variables
from .._cohort.endpoints import Endpoint, find_endpoints
from .._cohort.groups import read_column
from .._cohort.patients import find_patients
from .._cohort.samples import NO_REGULATORS, get_counted_samples
from .._cohort.subtypes import find_subtype
from .._consistency.checksums import check_unique_samples, read_consistent_fit
from .._consistency.stability import read_group_agreement
from .._genes.gene_sets import GeneSetSource
from .._parsing.columns import as_names
from .._parsing.technical_columns import make_column_titles
from .._schema.factors import read_factors
from .._schema.fit import Fit
from .._schema.keys import factors_key, left_out_key
from .._schema.prediction import Prediction, get_expression_layer, read_prediction
from .._schema.stability import Stability, read_stability
from .._slots import get_obs
from .._text.names import format_names
from .._text.titles import format_column_title
from ._confounders import find_confounders
from ._privacy import mask_cohort, select_shareable_variables

logger = logging.getLogger(__name__)
Names = str | Iterable[str] | None


@dataclass
class Analysis:
    """A fitted cohort and its statistics. One that the cohort does not allow is absent.

    ``adata`` is the masked cohort, and ``variables`` are the clinical columns that the page may describe.
    """

    adata: AnnData
    key: str
    fit: Fit
    prediction: Prediction | None
    stability: Stability | None
    layer: str | None
    sizes: pd.DataFrame  # by group: patients, samples
    patients: pd.Index  # one sample of each patient whose group is large enough to describe
    adjust: list[str]
    variables: list[str]
    n_withheld: int
    column_titles: dict[str, str]  # of the columns whose names would mislead
    agreement: pd.DataFrame | None  # of the groups with refits
    factors: pd.DataFrame | None = None
    associations: pd.DataFrame | None = None  # of all columns, so it is filtered for the page
    coexpression: tl.CoexpressionResult | None = None
    subtype: str | None = None
    crosstab: tl.CrosstabResult | None = None
    endpoints: dict[str, Endpoint] = field(default_factory=dict)
    survival: dict[str, tl.SurvivalResult] = field(default_factory=dict)
    clinical: pd.DataFrame | None = None  # of all columns, so only its tests may reach the page
    confounders: pd.DataFrame | None = None
    markers: pd.DataFrame | None = None
    enrichment: pd.DataFrame | None = None
    omissions: list[str] = field(default_factory=list)

    @property
    def groups(self) -> pd.Series:
        """The group of each of :attr:`patients`."""
        return self.adata.obs[self.key][self.patients].astype(str)

    def run_optional[T](
        self, description: str, function: Callable[..., T], *args: Any, **kwargs: Any
    ) -> T | None:
        """One unusable clinical column should cost its own part of the report, and not the fit."""
        try:
            return function(*args, **kwargs)
        except ValueError as error:
            self.record_omission(description, error)
            return None

    def record_omission(self, description: str, error: ValueError) -> None:
        """An error may quote a patient's value, so it goes to the log and not to the page."""
        self.omissions.append(description)
        logger.warning("%s is left out of the report. %s", description, error)


def start_analysis(
    adata: AnnData, key: str, subtype: str | None, adjust: Names, variables: Names
) -> Analysis:
    """Check and mask the cohort. :func:`add_statistics` completes the result."""
    check_unique_samples(adata.obs_names)
    fit = read_consistent_fit(adata, key, values=True)
    if key not in adata.obs:
        raise ValueError("A report needs the fitted cohort, and this is a model without its samples.")
    return _make_masked_analysis(
        adata, key, fit, as_names(adjust), [*as_names(subtype), *as_names(variables)]
    )


def add_statistics(
    result: Analysis, adata: AnnData, subtype: str | None, gene_sets: GeneSetSource | None
) -> None:
    """Run each statistic that applies. ``adata`` is the cohort before masking."""
    key = result.key
    fit = result.fit
    masked = result.adata
    n_groups = result.groups.nunique()
    if gene_sets is not None:
        result.enrichment = result.run_optional("Enrichment", tl.enrich, adata, gene_sets, key=key)
    if len(fit.factors):
        result.factors = get.factors(masked, gene_sets=gene_sets, key=key)
    if n_groups == 0:
        return

    for name, endpoint in find_endpoints(get_obs(masked)).items():
        model = {"groupby": key, "adjust": result.adjust}
        if survival := result.run_optional(endpoint.title, tl.survival, masked, name, **model):
            result.endpoints[name] = endpoint
            result.survival[name] = survival
        else:
            del get_obs(masked)[endpoint.event]  # It would fail the factors' tests of all other variables.
    if len(fit.factors) and factors_key(key) in masked.obsm:
        result.associations = result.run_optional(
            "The test of the factors", tl.factor_associations, masked, adjust=result.adjust, key=key
        )
    # Predicted groups were assigned by their correlations, so only tl.replicate can compare those.
    if result.prediction is None:
        result.coexpression = result.run_optional("Differential co-expression", _compare_coexpression, result)
    subtype = subtype or find_subtype(masked, key)
    if subtype in result.variables and subtype != fit.settings.get("known_groups"):
        description = f"The comparison with {format_column_title(subtype)}"
        result.crosstab = result.run_optional(description, tl.crosstab, masked, subtype, groupby=key)
        result.subtype = subtype if result.crosstab else None
    clinical = result.run_optional("The clinical table", tl.clinical, adata, groupby=key, by_level=True)
    result.clinical = None if clinical is None or clinical.empty else clinical
    if n_groups > 1:
        result.confounders = find_confounders(get_obs(adata).loc[result.patients], result.groups, fit)
        result.markers = result.run_optional(
            "The marker table", tl.markers, masked, groupby=key, layer=result.layer
        )


def _compare_coexpression(analysis: Analysis) -> tl.CoexpressionResult | None:
    """Between the groups, or along the leading reproducible factor if no two groups can be compared."""
    for groupby in filter(None, [analysis.key, read_factors(analysis.fit).leading_name]):
        result = tl.differential_coexpression(analysis.adata, groupby=groupby, key=analysis.key)
        if len(result.comparisons):
            return result
    return None


def _make_masked_analysis(
    adata: AnnData, key: str, fit: Fit, adjust: list[str], named: list[str]
) -> Analysis:
    """An analysis with no statistics yet."""
    for column in [*adjust, *named]:
        read_column(adata, column)
    prediction = read_prediction(adata, key)
    layer = get_expression_layer(adata, fit, key)
    patients = pd.Series(find_patients(adata, layer), index=adata.obs_names)
    is_counted = get_counted_samples(adata, key)
    if left_out_key(key) in adata.obs:
        is_counted = is_counted | (adata.obs[left_out_key(key)] == NO_REGULATORS).to_numpy()
    counted = pd.Series(is_counted, index=adata.obs_names).groupby(adata.obs[key].astype(object))
    sizes = counted.agg(patients="sum", samples="size")

    groups, candidates = read_variables(adata, None, key, None, None)
    allowed = select_shareable_variables(adata.obs, groups.index, candidates, named, adjust)
    if withheld := [name for name in candidates if name not in allowed]:
        logger.info(
            "Kept off the page, which is safe to share: %s. Name a column in variables= if its levels "
            "identify nobody.",
            format_names(pd.Index(withheld), 12),
        )
    masked = mask_cohort(adata, key, patients, allowed)
    return Analysis(
        adata=masked,
        key=key,
        fit=fit,
        prediction=prediction,
        stability=read_stability(adata, key),
        layer=layer,
        sizes=sizes.reindex(fit.groups, fill_value=0),
        patients=masked.obs[key][groups.index].dropna().index,
        adjust=adjust,
        variables=list(allowed),
        n_withheld=len(withheld),
        column_titles=make_column_titles(get_obs(adata)),
        agreement=read_group_agreement(adata, key),
    )
