"""How much of a fit survives resampling."""

import logging
from collections.abc import Iterator
from dataclasses import fields, replace
from functools import partial
from typing import Any

import numpy as np
from anndata import AnnData

from .. import model
from .._consistency.checksums import get_group_codes
from .._schema.fit import Fit, read_fit
from .._schema.keys import (
    DEFAULT_KEY,
    confidence_key,
    consensus_key,
    prediction_key,
    resamples_key,
    stability_key,
)
from .._schema.stability import Stability
from .._stats.consensus import MIN_STABLE_JACCARD, compute_consensus
from .._text.names import format_names
from ._fitting.inputs import gather_fitted_inputs, select_samples
from ._many_fits.frequencies import make_edge_table, make_regulation_table
from ._many_fits.resample import Refit, draw_subsample, refit_subsample
from ._many_fits.stability_tables import (
    compute_sample_confidence,
    make_group_table,
    make_resample_table,
)
from ._many_fits.tasks import Failure, run_tasks
from ._ownership import check_stability_slots
from ._progress import make_progress_bar

logger = logging.getLogger(__name__)

MAX_CONSENSUS_SAMPLES = 3000
_REFIT_TOL = 1e-5  # on the fusion path, whose groups and zeros converge long before the values do


def stability(
    adata: AnnData,
    *,
    n_resamples: int = 100,
    fraction: float = 0.8,
    choose_n_groups: bool = True,
    search_rounds: int = 0,
    progress: bool | None = None,
    n_jobs: int = -1,
    rng: int | np.random.Generator | None = 0,
    key: str = DEFAULT_KEY,
    copy: bool = False,
) -> AnnData | None:
    """Refit on subsamples, and measure how often each sample's group, edge and regulation recurs.

    Each subsample of the fitted patients gets the fit's settings, and never sees the fitted groups. Its
    groups are then matched one to one with the fitted ones, for the largest overlap. Known groups are kept,
    and each is subsampled on its own. Where groups differ in their means, a refit keeps the labels of its
    splits and omits the penalised model, on which no listed edge or slope depends.

    Parameters
    ----------
    adata
        A cohort that :func:`hetcggm` has fitted.
    n_resamples
        The number of subsamples.
    fraction
        The fraction of the samples in each, drawn without replacement.
    choose_n_groups
        Let each refit choose its number of groups and its rank, even if ``n_groups`` was given.
        Otherwise it has the fit's, which measures the stability of a forced split.
    search_rounds
        The search rounds of each refit on the fusion path, as in :func:`hetcggm`. An optimum that the default
        of 0 misses counts as instability, so that default is conservative.
    progress
        Show a progress bar. By default it shows in terminals and notebooks.
    n_jobs
        The number of processes; -1 is all cores, or all of a Dask cluster. It does not change the result.
    rng
        A seed or a generator.
    key
        The fit.
    copy
        Return a copy with the results and leave ``adata`` as it is.

    Returns
    -------
    The copy if ``copy=True``, and otherwise ``None``. Failed refits count in no fraction.

    ``.obs[key + "_confidence"]``
        The fraction of a sample's refits that put it in its own group.
    ``.obsm[key + "_resamples"]``
        Samples by successful refits: the index of the matched group, or -1 if the sample was not drawn.
    ``.obsp[key + "_consensus"]``
        The fraction of the refits with both samples that put them together, for up to 3,000 samples.
    ``.uns[key + "_stability"]``
        ``n_resamples``, ``n_failed``, ``fraction``, the median ``adjusted_rand`` and four frames. ``groups``
        has each group's ``size``, mean ``confidence`` and mean ``jaccard`` index with its match; that index
        by chance (``chance_jaccard``); ``adjusted_jaccard``, which is 0 by chance and in a refit without
        groups; and the ``frequency`` of refits in which that reaches 0.5.
        ``edges`` and ``regulations`` have the ``frequency`` with which refits report each entry with the
        fit's ``sign``, and whether it is ``in_fit``, as ``ho.get`` reports it; a regulation's
        ``locus_frequency`` counts its alternatives too. ``resamples`` has each
        refit's ``n_groups``, ``adjusted_rand`` with the fit, ``converged`` and ``error``.
        ``groups_refitted`` is false where the groups agree by construction, as known ones do.

    Examples
    --------
    >>> adata = ho.datasets.simulate("S1", n_genes=20)
    >>> ho.tl.hetcggm(adata)
    >>> ho.tl.stability(adata, n_resamples=20)
    >>> adata.uns["hetcggm_stability"]["groups"]
    """
    if not (isinstance(n_resamples, int | np.integer) and n_resamples >= 1):
        raise ValueError(f"n_resamples must be a whole number of at least 1, not {n_resamples!r}.")
    if not 0 < fraction < 1:
        raise ValueError(f"fraction must lie between 0 and 1, not {fraction!r}.")
    fit = read_fit(adata, key)
    if fit.method != "hetcggm" or prediction_key(key) in adata.uns:
        raise ValueError(
            f"The groups under {key!r} were not fitted to this cohort by ho.tl.hetcggm. Run it first."
        )
    check_stability_slots(adata, key)
    inputs = gather_fitted_inputs(adata, key)
    arrays = inputs.arrays
    codes = get_group_codes(adata, fit, key)[inputs.samples.fitted]
    n_groups = len(fit.groups)
    options = _make_refit_options(fit, fraction, search_rounds)
    if not choose_n_groups:
        options = replace(options, n_factors=fit.loadings.shape[1])
    if arrays.known_groups is None:
        max_groups = max(options.max_groups, n_groups)
        # Choosing a stable partition is itself resampling, so its refits keep the number of groups.
        count = None if choose_n_groups and not options.stable_partition else n_groups
        options = replace(options, n_groups=count, stable_partition=False, max_groups=max_groups)

    seeds = np.random.default_rng(rng).integers(2**63, size=(n_resamples, 2)).tolist()
    strata = np.zeros_like(codes) if arrays.known_groups is None else codes

    def generate_tasks() -> Iterator[tuple[int, Any]]:
        for index, (draw_seed, seed) in enumerate(seeds):
            subsample = select_samples(arrays, draw_subsample(strata, fraction, draw_seed))
            yield index, partial(refit_subsample, subsample, options, seed, tested=bool(fit.tests))

    outcomes: list[Any] = [None] * n_resamples
    with make_progress_bar("Resampling", progress, n_resamples) as bar:
        for index, outcome in run_tasks(generate_tasks(), n_jobs):
            outcomes[index] = outcome
            bar.update()
    succeeded = [index for index, outcome in enumerate(outcomes) if isinstance(outcome, Refit)]
    failures = [outcome.reason for outcome in outcomes if isinstance(outcome, Failure)]
    if not succeeded:
        raise ValueError(f"All {n_resamples} refits failed. The first said: {failures[0]}")

    labels = np.full((len(codes), len(succeeded)), -1, dtype=np.int16)
    refits = []
    for column, index in enumerate(succeeded):
        samples = draw_subsample(strata, fraction, seeds[index][0])
        refits.append(outcomes[index].match_groups(codes[samples], n_groups))
        labels[samples, column] = refits[-1].codes
    confidence = compute_sample_confidence(labels, codes)
    resamples = make_resample_table(outcomes, succeeded, labels, codes)
    summary = Stability(
        n_resamples=int(n_resamples),
        n_failed=len(failures),
        fraction=float(fraction),
        groups_refitted=arrays.known_groups is None and options.n_groups != 1,
        adjusted_rand=float(resamples["adjusted_rand"].median()),
        groups=make_group_table(fit, labels, codes, confidence),
        edges=make_edge_table(fit, refits),
        regulations=make_regulation_table(fit, refits),
        resamples=resamples,
    )
    # A patient's other samples go wherever the fitted one does.
    labels = inputs.samples.broadcast_rows(labels)
    confidence = compute_sample_confidence(labels, get_group_codes(adata, fit, key))
    consensus = compute_consensus(labels) if adata.n_obs <= MAX_CONSENSUS_SAMPLES else None

    result = adata.copy() if copy else adata
    result.obs[confidence_key(key)] = confidence
    result.obsm[resamples_key(key)] = labels
    result.uns[stability_key(key)] = summary.to_uns()
    if consensus is not None:
        result.obsp[consensus_key(key)] = consensus
    if failures:
        logger.warning("%d of %d refits failed. The first said: %s", len(failures), n_resamples, failures[0])
    if summary.groups_refitted:
        _log_agreement(summary, key)
    return result if copy else None


def _log_agreement(summary: Stability, key: str) -> None:
    if len(summary.groups) == 1:
        n_with_groups = summary.n_refits - summary.n_without_groups
        logger.info("The fit has one group, and %d of %d refits found more.", n_with_groups, summary.n_refits)
        return
    logger.info(
        "%d refits agree with the groups at a median adjusted Rand index of %.2f, and %d found no groups: "
        "see .uns[%r].",
        summary.n_refits,
        summary.adjusted_rand,
        summary.n_without_groups,
        stability_key(key),
    )
    if len(unstable := summary.groups.index[summary.groups["adjusted_jaccard"] < MIN_STABLE_JACCARD]):
        logger.info(
            "Not stable, with an adjusted Jaccard index below %.2f: groups %s.",
            MIN_STABLE_JACCARD,
            format_names(unstable),
        )


def _make_refit_options(fit: Fit, fraction: float, search_rounds: int) -> model.Options:
    names = {option.name for option in fields(model.Options)}
    # A file returns NumPy's scalars for Python's.
    given = {name: np.asarray(value).item() for name, value in fit.settings.items() if name in names}
    if "min_group_size" in given:
        given["min_group_size"] = max(2, int(fraction * given["min_group_size"]))
    options = replace(model.Options(**given), search_rounds=search_rounds)
    return (
        replace(options, tol=max(options.tol or 0, _REFIT_TOL))
        if options.resolved_method == "fusion"
        else options
    )
