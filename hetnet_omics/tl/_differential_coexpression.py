"""Correlations that differ between groups or along a trend: in modules, genes and pairs."""

import logging
from collections.abc import Sequence
from typing import Any

import numpy as np
import pandas as pd
from anndata import AnnData

from .._cohort.gene_checks import MAX_TIED_FRACTION, check_unique_genes
from .._cohort.layers import list_layers
from .._cohort.regulators import Names
from .._cohort.samples import choose_samples
from .._colors import get_level_colors
from .._parsing.columns import as_names, is_categorical
from .._schema.fit import has_fit, read_fit
from .._schema.keys import DEFAULT_KEY
from ..model import coexpression, numerics
from ._coexpression.inputs import (
    MIN_GROUP_SIZE,
    compare_groups,
    compare_trend,
    find_informative_genes,
    read_variable,
    select_groups,
)
from ._coexpression.result import CoexpressionResult
from ._coexpression.tables import tabulate_correlations, tabulate_findings, tabulate_membership
from ._fitting.gene_subset import subset_genes
from ._fitting.inputs import gather_inputs
from ._forced_splits import find_forced_groups

logger = logging.getLogger(__name__)

_AUTO = "auto"
_GENE_LIMIT = 5000  # 12.5 million pairs, which take about 1.3 GB for two groups


@numerics.limit_blas_threads()
def differential_coexpression(
    adata: AnnData,
    *,
    groupby: str = DEFAULT_KEY,
    groups: Sequence[str | int] | None = None,
    fdr: float | None = 0.05,
    max_genes: int = 2000,
    layer: str | None = None,
    regulators: Names = _AUTO,
    covariates: Names = _AUTO,
    check_counts: bool = True,
    key: str = DEFAULT_KEY,
) -> CoexpressionResult:
    """Find the modules, genes and pairs whose correlations differ between groups, or along a trend.

    These are correlations given the regulators and the covariates, but not given the other genes. So a pair
    is not an edge: for direct links, see :func:`hetnet_omics.get.differential_edges`. The groups or the trend
    may come from the same genes. :doc:`/coexpression` gives the tests and their error rates.

    Parameters
    ----------
    adata
        The cohort. It needs no fit if ``groupby`` is a column of your own.
    groupby
        A column of ``.obs``, or a factor of the fit, such as ``"factor_1"``. A factor, or a numeric column
        with more than two values, is tested for a trend. Samples without a value are left out.
    groups
        Two or more groups to compare, each with each. By default all that have 10 patients.
    fdr
        The false discovery rate of each table, or ``None`` to list every test.
    max_genes
        Of more genes than this, those that :func:`hetnet_omics.pp.filter_genes` ranks highest are tested.
        That ranking does not use ``groupby``. At most 5,000.
    layer, regulators, covariates, check_counts
        As in :func:`hetcggm`. By default they are the fit's. Without a fit, the regulators are ``"cna"`` if
        the cohort has it.
    key
        The fit that gives the factors and these defaults, unless ``groupby`` names another fit.

    Returns
    -------
    A :class:`CoexpressionResult`, whose ``.modules``, ``.genes`` and ``.pairs`` list what passes. They are
    empty if there is only one group. Nothing is stored.

    Examples
    --------
    >>> result = ho.tl.differential_coexpression(adata)
    >>> result.modules
    >>> len(ho.tl.differential_coexpression(adata, groupby="AGE").pairs)  # no correlation varies with age
    0
    """
    if fdr is not None and not 0 < fdr <= 1:
        raise ValueError(f"fdr must be above 0 and at most 1, or None, not {fdr!r}.")
    if not 2 <= max_genes <= _GENE_LIMIT:
        raise ValueError(f"max_genes must lie between 2 and {_GENE_LIMIT}, not {max_genes!r}.")
    key = groupby if has_fit(adata, groupby) else key
    variable = read_variable(adata, groupby, key, as_groups=groups is not None)
    is_trend = not is_categorical(variable)
    if is_trend and groups is not None:
        raise ValueError(f"{groupby!r} is a factor and has no groups. Leave out groups=.")
    labels = [] if is_trend else select_groups(variable, groups)
    colors = {} if is_trend else get_level_colors(adata, groupby)
    forced_groups = find_forced_groups(adata, groupby)

    settings = _resolve_settings(adata, key, groupby, layer, regulators, covariates)
    if groupby in settings["covariates"]:
        raise ValueError(f"{groupby!r} cannot be both groupby and a covariate. Remove it from covariates.")
    if not (has_value := variable.notna().to_numpy()).all():
        adata = adata[has_value]
        variable = variable[has_value]
    samples = choose_samples(
        adata,
        layer=settings["layer"],
        sources=settings["regulators"],
        groups=None if is_trend else variable.cat.codes.to_numpy(),
        keep_normal=settings.pop("keep_normal"),
        keep_replicates=settings.pop("keep_replicates"),
    )
    notes = []
    check_counts = check_counts and not has_fit(adata, key)
    if adata.n_vars > max_genes:
        check_unique_genes(adata.var_names)
        layer = settings["layer"]
        indices = find_informative_genes(adata, samples.fitted, layer, settings["max_tied_share"], max_genes)
        notes.append(f"Of {adata.n_vars:,} genes, the {len(indices):,} most informative were tested.")
        adata = subset_genes(
            adata, indices, layer=layer, sources=settings["regulators"], covariates=settings["covariates"]
        )
    inputs = gather_inputs(
        adata, samples=samples, check_counts=check_counts, network_genes=adata.var_names, **settings
    )
    variable = variable.iloc[samples.fitted]
    data = inputs.arrays
    genes = inputs.genes.index

    comparisons = compare_trend(data, variable) if is_trend else compare_groups(data, variable, labels, notes)
    if comparisons is None:
        notes.append(
            f"A trend needs {MIN_GROUP_SIZE} patients on each side of some value of {groupby!r}."
            if is_trend
            else f"{groupby!r} has no two groups to compare. For a trend, pass groupby='factor_1' or a "
            "numeric column."
        )
        membership = tabulate_membership(np.zeros((0, len(genes))), genes)
        frames = tabulate_findings(
            [], pd.DataFrame(columns=["group", "other", "n", "n_other"]), membership, 1
        )
        correlations = {}
    else:
        estimates = coexpression.estimate_strata(comparisons.data, comparisons.design)
        tests = coexpression.compute_comparison_tests(estimates, fdr or 1)
        membership = tabulate_membership(estimates.loadings, genes)
        frames = tabulate_findings(tests, comparisons.table, membership, fdr or 1)
        correlations = tabulate_correlations(estimates, comparisons, membership)
    for note in notes:
        logger.info("%s", note)
    return CoexpressionResult(
        **frames,
        membership=membership,
        correlations=correlations,
        groupby=groupby,
        is_trend=is_trend,
        fdr=fdr,
        colors=colors,
        forced_groups=forced_groups,
        notes=notes,
    )


def _resolve_settings(
    adata: AnnData, key: str, groupby: str, layer: str | None, regulators: Names, covariates: Names
) -> dict[str, Any]:
    """The arguments of ``gather_inputs``. The defaults are the fit's, as far as the cohort has them."""
    stored = read_fit(adata, key).settings if has_fit(adata, key) else {"regulators": "cna"}
    sources = [*list_layers(adata), *adata.obsm]
    if as_names(regulators) == [_AUTO]:
        regulators = [name for name in as_names(stored.get("regulators")) if name in sources]
    if as_names(covariates) == [_AUTO]:
        covariates = [
            name
            for name in as_names(stored.get("covariates"))
            if name in adata.obs.columns.drop(groupby, errors="ignore")
        ]
    if layer is None and stored.get("layer") in sources:
        layer = stored["layer"]
    return {
        "layer": layer,
        "regulators": as_names(regulators),
        "covariates": as_names(covariates),
        "keep_normal": stored.get("keep_normal", False),
        "keep_replicates": stored.get("keep_replicates", False),
        "max_tied_share": stored.get("max_tied_share", MAX_TIED_FRACTION),
    }
