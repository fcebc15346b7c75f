"""The fit."""

import logging
from dataclasses import asdict, replace
from itertools import count
from typing import Any, Literal

import numpy as np
from anndata import AnnData

from .. import model
from .._cohort.gene_checks import MAX_TIED_FRACTION
from .._cohort.groups import read_labels
from .._cohort.imputed import read_mask
from .._cohort.name import get_cohort_name
from .._cohort.regulators import Names
from .._cohort.samples import Samples
from .._parsing.columns import as_names
from .._parsing.covariates import describe_covariates
from .._parsing.tissue import is_normal
from .._schema.fit import Fit
from .._schema.keys import DEFAULT_KEY
from .._slots import get_obs
from ..model import CriterionName, MethodName, NoiseName, PenaltyName, SolverName
from ._fitting.batches import mark_confounded_splits
from ._fitting.factors import build_factor_model
from ._fitting.inputs import gather_inputs
from ._fitting.memory import check_memory
from ._fitting.messages import log_gene_selection, log_result
from ._fitting.network_genes import count_network_genes
from ._fitting.other_slopes import attach_other_slopes
from ._fitting.reassign import reassign_imputed_samples
from ._fitting.store import build_fit, store_fit
from ._fitting.tests import attach_tests
from ._ownership import check_key
from ._prediction.assign import align_values, assign_samples
from ._prediction.factor_scores import score_fitted_cohort
from ._prediction.marginal import merge_posteriors
from ._progress import make_progress_bar

logger = logging.getLogger(__name__)

_DEFAULTS = model.Options()
_PROGRESS_STEPS = 4  # of the default fit: splits, networks, fusion path and tests


@model.numerics.limit_blas_threads()
def hetcggm(
    adata: AnnData,
    *,
    layer: str | None = None,
    regulators: Names = "cna",
    covariates: Names = None,
    method: MethodName | None = None,
    n_groups: int | Literal["stable"] | None = None,
    max_groups: int = _DEFAULTS.max_groups,
    min_group_size: int | None = None,
    known_groups: str | None = None,
    keep_normal: bool = False,
    keep_replicates: bool = False,
    penalty: PenaltyName = _DEFAULTS.penalty,
    lambda_network: float | None = None,
    lambda_regulation: float | None = None,
    lambda_fusion: float | None = None,
    lambda_departure: float | None = None,
    criterion: CriterionName = _DEFAULTS.criterion,
    noise: NoiseName = _DEFAULTS.noise,
    backbone: bool = _DEFAULTS.backbone,
    n_factors: int | None = None,
    standardize: bool = _DEFAULTS.standardize,
    solver: SolverName = _DEFAULTS.solver,
    search_rounds: int = _DEFAULTS.search_rounds,
    max_iter: int = _DEFAULTS.max_iter,
    tol: float | None = _DEFAULTS.tol,
    n_network_genes: int | None = None,
    max_tied_share: float = MAX_TIED_FRACTION,
    check_counts: bool = True,
    progress: bool | None = None,
    n_jobs: int = -1,
    rng: int | np.random.Generator | None = 0,
    key_added: str = DEFAULT_KEY,
    copy: bool = False,
) -> AnnData | None:
    """Find groups of samples that differ in their gene network and in how expression is regulated.

    The cohort is split step by step, in mean expression, co-expression or regulation. A split stands only if
    its sides are separated, it does not rest on a few genes, and the same search rarely scores as high in
    null replicates of those patients. One group is a result too. :func:`hetnet_omics.get.splits` has the
    evidence.

    The full model is then fitted to these groups, and their edges, slopes and differences are tested. In
    group l, a sample's expression y given its regulators x and covariates z has location μₗ + Γₗx + Bz and
    scatter Θₗ⁻¹ + ΛSₗΛᵀ. Θₗ is the group's network, Γₗ its regulation, Λ a low-rank term that all
    groups share, and Sₗ its scatter in the group. The fit maximises the log-likelihood less three
    penalties: on edges, on regulations, and on the distances between groups, which fuses them. The rank of
    Λ and the strengths are chosen from the data. With ``method="fusion"``, the fusion path gives the
    groups instead.

    Parameters
    ----------
    adata
        The cohort, with expression on a log scale and no missing values.
    layer
        The expression layer, by default ``.X``.
    regulators
        A layer or ``.obsm`` entry, a list of them, or ``None``. With several, regulators are named
        ``"source:feature"``. Among equally good regulators, a gene gets the one that bears its name.
        A regulator with no values is passed over. A sample with no values in a source, such as a patient who
        was not sequenced, is assigned to a group but not fitted.
    covariates
        Columns of ``.obs`` to adjust for, with unpenalised effects B that all groups share. A measurement
        gets a slope. Text, a categorical, and a few one-digit codes get an effect for each level. The
        search also removes the scale, floor and covariance of each level with at least 30 samples.
    method
        Where the groups come from: ``"splits"`` for tested splits, or ``"fusion"`` for the fusion path, as in
        the paper. The default is ``"fusion"`` if ``lambda_fusion`` is given or if ``noise="gaussian",
        backbone=False``, and otherwise ``"splits"``. It has no effect with ``known_groups``.
    n_groups
        The number of groups, if it is not to be chosen. Distinct groups are kept, or merged if there are
        more. Further groups are forced splits of them, from a consensus of mixtures, and are marked so.
        ``"stable"`` makes as many forced splits as recur in subsamples, and takes about ten times as long.
    max_groups
        The most groups to consider.
    min_group_size
        The fewest samples that a group may have. By default 7 for a distinct difference in means, and
        otherwise 15, or 2% of the cohort if that is more. A group below that borrows the shared network.
    known_groups
        A column of ``.obs`` whose labels are the groups. They are kept and never merged.
    keep_normal
        Fit the samples that a barcode or a sample-type column marks as normal tissue. By default they get no
        group, unless they are one of the known groups.
    keep_replicates
        Fit every sample of a patient. By default each patient counts once (once in each known group), and
        their other samples are assigned afterwards. Samples are one patient's if a patient column or a
        barcode says so, or if their profiles are near duplicates.
    penalty
        The shape of all three penalties.
    lambda_network, lambda_regulation, lambda_fusion, lambda_departure
        The strengths of the penalties on edges, regulations, distances between groups, and departures from
        the backbone. One that is given is used as given.
    criterion
        What chooses the strengths, and on the fusion path the number of groups: minimum description length,
        BIC or Hannan-Quinn.
    noise
        Student-t noise, with estimated degrees of freedom, keeps heavy tails from becoming false groups.
    backbone
        Fit each group as a common part plus sparse departures. ``noise="gaussian", backbone=False`` is the
        model of Li, Zhang and Ma.
    n_factors
        The number of factors, and the rank of Λ, if they are not to be chosen. Both stand for unmeasured
        causes that move many genes, such as tumour purity. :func:`hetnet_omics.get.factors` reports the
        factors, and there are none with ``backbone=False``. With the lasso, Λ needs a given number.
    standardize
        Penalise on standardised data, so that units do not matter. Results are always on the input's scale.
    solver
        ``"admm"`` is the paper's algorithm, for the paper's model only. It is much slower.
    search_rounds
        How hard to search for better groups on the fusion path. Splits do not depend on it.
    max_iter, tol
        EM stops after ``max_iter`` iterations, or when the objective rises by less than ``tol`` a gene.
        By default that is 0.025 / n for each of a gene's parameters, which then move by about a fifth of
        their standard errors.
    n_network_genes
        The number of genes in the networks. By default all usable genes if there are at most 5,000, and
        otherwise the 1,000 most informative, ranked as in :func:`hetnet_omics.pp.filter_genes`. The other
        genes still inform the splits and the factors, and have markers and cis slopes.
    max_tied_share
        A gene that is constant, or has one value in this fraction of the samples or more, is left out of the
        network. Ties that rounding explains do not count. Unless it has one value in 90% of the samples, it
        still informs the factors, and the splits too if most genes are tied.
    check_counts
        Reject expression that looks unlogged, as counts or as z-scores, and missing-value codes such as -999.
    progress
        Show a progress bar. By default it shows in terminals and notebooks.
    n_jobs
        The number of threads; -1 is all cores. It does not change the result.
    rng
        Draws the samples that the search uses in a cohort of more than 5,000. Nothing else varies, so
        another seed is no check on the groups: use :func:`stability`.
    key_added
        The key of the results. An earlier fit under it is replaced, and its stability results removed.
        A key that would replace anything else, such as a clinical column, is an error.
    copy
        Return a fitted copy and leave ``adata`` as it is.

    Returns
    -------
    The copy if ``copy=True``, and otherwise ``None``. An error or an interrupt leaves ``adata`` as it was.

    ``.obs[key_added]``
        Each sample's group: ``"1"``, ``"2"``, ... by falling size, or the known labels.
    ``.obs[key_added + "_loglik"]``
        The log density of its expression given its regulators.
    ``.obs[key_added + "_outlier"]``
        Whether it lies further from every group than 99.9% of that group's members should.
    ``.obs[key_added + "_left_out"]``
        Why it was not fitted, if any sample was not.
    ``.obsm[key_added + "_proba"]``
        Its probability of each group.
    ``.obsm[key_added + "_factors"]``
        Its scores on the cohort's factors, if there are any: see :func:`hetnet_omics.get.factors`.
    ``.obsm[key_added + "_checksums"]``
        What lets later calls notice that its label or its values no longer belong to the fit.
    ``.var[key_added + "_used"]``
        Whether a gene is in the network.
    ``.uns[key_added]``, ``.uns[key_added + "_colors"]``
        The model, which ``ho.get`` and ``ho.pl`` read, and the groups' colours.

    Examples
    --------
    >>> adata = ho.datasets.simulate("S1")
    >>> ho.tl.hetcggm(adata)
    >>> list(adata.obs["hetcggm"].cat.categories)
    ['1', '2', '3']
    """
    check_key(adata, key_added)
    if known_groups is not None and n_groups is not None:
        raise ValueError("known_groups sets the number of groups. Leave out n_groups.")
    options = model.Options(
        method=method,
        n_groups=None if n_groups == "stable" else n_groups,
        stable_partition=n_groups == "stable",
        max_groups=max_groups,
        min_group_size=min_group_size,
        penalty=penalty,
        lambda_network=lambda_network,
        lambda_regulation=lambda_regulation,
        lambda_fusion=lambda_fusion,
        lambda_departure=lambda_departure,
        criterion=criterion,
        noise=noise,
        backbone=backbone,
        n_factors=n_factors,
        standardize=standardize,
        solver=solver,
        search_rounds=search_rounds,
        max_iter=max_iter,
        tol=tol,
    )
    check_memory(adata, regulators, options, n_jobs, count_network_genes(adata.n_vars, n_network_genes))
    inputs = gather_inputs(
        adata,
        layer=layer,
        regulators=regulators,
        covariates=covariates,
        known_groups=known_groups,
        keep_normal=keep_normal,
        keep_replicates=keep_replicates,
        max_tied_share=max_tied_share,
        check_counts=check_counts,
        network_genes=n_network_genes,
    )
    # Of more than 5,000 genes, fewer may be usable, and the network then takes them all.
    check_memory(adata, regulators, options, n_jobs, len(inputs.genes))
    inputs.samples.log(adata.obs_names)
    log_gene_selection(inputs, max_tied_share)
    if columns := as_names(covariates):
        logger.info("Adjusting for %s.", describe_covariates(columns, inputs.covariates))

    factor_model: dict[str, Any] = {}
    arrays = inputs.arrays
    if backbone and n_factors != 0:
        factor_model, leading_factor = build_factor_model(adata, inputs, n_factors, n_jobs)
        arrays = replace(arrays, leading_factor=leading_factor)

    with make_progress_bar("Fitting", progress) as bar:
        bar.total = _PROGRESS_STEPS
        steps = count()

        def show_step(step: str) -> None:
            bar.n = min(next(steps), _PROGRESS_STEPS - 1)
            bar.set_description(step.capitalize())

        result = model.run_stages(arrays, options, rng=rng, n_jobs=n_jobs, progress=show_step)

    settings = {
        **asdict(options),
        "layer": layer,
        "regulators": as_names(regulators) or None,
        "covariates": columns or None,
        "known_groups": known_groups,
        "keep_normal": bool(keep_normal),
        "keep_replicates": bool(keep_replicates),
        "n_network_genes": n_network_genes,
        "n_unselected_genes": inputs.n_unselected,
        "uses_search_labels": result.uses_search_labels,
        "n_other_genes": inputs.n_other_genes,
        "max_tied_share": max_tied_share,
        "check_counts": check_counts,
        "rng": int(rng) if isinstance(rng, int | np.integer) and rng < 2**63 else None,
        "n_samples": len(inputs.samples.fitted),
        "n_normal": int(is_normal(adata.obs)[inputs.samples.fitted].sum()),
        "cohort": get_cohort_name(adata) or None,
    }
    fit = replace(build_fit(inputs, result, settings=settings), factor_model=factor_model)
    result = reassign_imputed_samples(adata, fit, inputs, result, n_jobs)
    fit = attach_tests(fit, inputs, result.tests)
    fit = attach_other_slopes(
        fit, inputs, result.labels if arrays.known_groups is None else arrays.known_groups, n_jobs
    )
    fit = mark_confounded_splits(fit, get_obs(adata).iloc[inputs.samples.fitted], result.labels)
    fitted = adata.copy() if copy else adata
    _store_result(fitted, fit, inputs.samples, result.posterior, key_added)
    log_result(fitted, key_added)
    return fitted if copy else None


def _store_result(adata: AnnData, fit: Fit, samples: Samples, posterior: model.Posterior, key: str) -> None:
    """Write the fit, with the samples that it did not use assigned as :func:`predict` would."""
    parts = [(samples.fitted, posterior)]
    genes = adata.var_names.get_indexer(fit.genes.index)
    n_observed = (~read_mask(adata, fit.settings["layer"], genes)).sum(axis=1)
    if len(rows := samples.assigned):
        y, x, z = align_values(adata[rows], fit, fit.settings["layer"])
        n_observed[rows] = np.isfinite(y).sum(axis=1)
        if (measured := n_observed[rows] > 0).any():
            parts.append((rows[measured], assign_samples(fit, y[measured], x[measured], z[measured])))
    posterior = merge_posteriors(adata.n_obs, *parts)
    codes = None
    if (column := fit.settings["known_groups"]) is not None:
        codes = fit.groups.get_indexer(read_labels(adata, column).astype(object))
        codes[np.isnan(posterior.log_density)] = -1
    assigned = np.flatnonzero(~np.isnan(posterior.log_density))
    scores = score_fitted_cohort(adata, fit, assigned) if fit.factor_model else None
    store_fit(
        adata, fit, posterior, key, codes=codes, n_observed=n_observed, samples=samples, factor_scores=scores
    )
