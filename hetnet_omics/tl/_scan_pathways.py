"""One fit for each gene set of a collection."""

import logging
import os
from collections.abc import Callable, Iterable, Mapping
from dataclasses import fields, replace
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from anndata import AnnData

from .. import datasets, model, pp
from .._cohort.gene_checks import MAX_TIED_FRACTION, check_unique_genes
from .._cohort.groups import read_labels
from .._cohort.layers import read_layer
from .._cohort.regulators import Names, get_source_features
from .._cohort.samples import Samples, choose_samples
from .._parsing.columns import as_names
from .._parsing.covariates import build_covariate_design
from .._slots import get_obs
from .._stats.log_scale import check_log_scale
from .._stats.subsample import make_strided_slice
from .._text.names import format_names
from ._coexpression.inputs import MAX_COMPARED_GROUPS, MIN_GROUP_SIZE
from ._fitting.batches import read_batches
from ._fitting.gene_subset import GENE_BLOCK_SIZE, classify_genes, subset_genes
from ._fitting.inputs import check_sample_count, gather_inputs
from ._fitting.memory import check_memory
from ._many_fits.random_sets import assign_random_sizes, draw_random_sets
from ._many_fits.scan_fit import SetFit, compare_set, fit_set, search_set
from ._many_fits.scan_runner import ScanRunner
from ._many_fits.scan_table import build_scan_table, read_scan_outcomes
from ._many_fits.tasks import Failure

logger = logging.getLogger(__name__)


def scan_pathways(
    adata: AnnData,
    gene_sets: str | os.PathLike[str] | Mapping[str, Iterable[str]] = "kegg",
    *,
    known_groups: str | None = None,
    n_random: int = 20,
    reference: str | None = None,
    endpoint: str | None = None,
    min_genes: int = 10,
    max_genes: int = 500,
    checkpoint: str | os.PathLike[str] | None = None,
    layer: str | None = None,
    regulators: Names = "cna",
    covariates: Names = None,
    keep_normal: bool = False,
    keep_replicates: bool = False,
    max_tied_share: float = MAX_TIED_FRACTION,
    check_counts: bool = True,
    progress: bool | None = None,
    n_jobs: int = -1,
    rng: int | np.random.Generator | None = 0,
    **options: Any,
) -> pd.DataFrame:
    """Rank the sets of a collection by their evidence for groups, or by how known groups' networks differ.

    A set's evidence is the sum, over the distinct splits that make its groups, of each split's ``evidence``
    less that of its null replicates: see :func:`hetnet_omics.get.splits`. Many sets of a real cohort find
    the same subtypes, so each is also compared with random sets of its size. Clinical columns are compared
    with the groups afterwards, and affect the ranking only in that a split which coincides with a batch
    column adds no evidence.

    Parameters
    ----------
    adata
        The cohort with all its genes. It is not changed.
    gene_sets
        ``"kegg"``, ``"hallmark"``, a GMT file, or a mapping from names to genes.
    known_groups
        A column of ``.obs``. No groups are then sought: each set is tested for
        :func:`differential_coexpression` between these. Unlabelled samples and groups of under 10 are left
        out.
    n_random
        How many random sets of the cohort's genes to compare each set with. Sets of similar size share
        them. With 0 there are no ``random_`` columns.
    reference
        A column of ``.obs`` with known subtypes, to compare each set's groups with.
    endpoint
        The survival endpoint to test, such as ``"RFS"``. By default the first that the cohort has, if any.
    min_genes, max_genes
        Sets with fewer or more usable genes in the cohort are skipped.
    checkpoint
        A directory in which each fit is saved as it ends. Another scan with the same one takes from it the
        fits whose data, settings and seed are the same.
    layer, regulators, covariates, keep_normal, keep_replicates, max_tied_share, check_counts, progress
        As in :func:`hetcggm`. A layer, methylation and mutations give each set the regulators of its own
        genes. Any other ``.obsm`` entry gives every set all its columns.
    n_jobs
        The number of processes; -1 is all cores, or all of a Dask cluster. It does not change the result.
    rng
        A seed or a generator. Every set gets the same seed, so :func:`hetcggm` on a set's genes, with that
        seed, gives its groups.
    **options
        Settings of :func:`hetcggm`, such as ``max_groups`` or ``min_group_size``.

    Returns
    -------
    One row for each set, the strongest evidence first.

    ``rank``, ``evidence``
        Sets with one group have evidence 0 and share the last rank. The paper's model tests no splits: its
        evidence is how far the criterion lies below that of one group, over twice the number of values.
        With ``known_groups`` it is the gene pairs' mean squared t statistic less 1, or 0.
    ``pvalue``, ``qvalue``
        The test of the set's first distinct split, which is 1 without one, or the global test between the
        known groups; and its Benjamini-Hochberg correction over all sets.
    ``kind``
        Whether the strongest split is in ``"means"``, ``"network"`` or ``"regulation"``.
    ``n_genes``, ``n_groups``, ``smallest_group``, ``converged``
        The usable genes, and the fit.
    ``confounder``
        The batch or site columns that coincide with one of the set's splits, or an empty string.
    ``n_pairs``
        With ``known_groups``, in place of the fit's columns: the gene pairs that differ within the set.
    ``random_evidence``, ``random_pvalue``, ``random_qvalue``
        The random sets' median evidence; the fraction with at least the set's evidence, counting the set
        itself; and its correction over all sets.
    ``random_adjusted_rand``
        The median agreement of the random sets' groups with the set's. Near 1, any genes find these groups.
    ``adjusted_rand``
        Agreement with ``reference``, if one was given.
    ``endpoint``, ``survival_pvalue``, ``survival_qvalue``
        The log-rank test between the groups, and its Benjamini-Hochberg correction over all tested sets.
    ``status``, ``reason``
        ``"fitted"``, ``"skipped"`` or ``"failed"``, and why.

    Examples
    --------
    >>> scan = ho.tl.scan_pathways(adata, "hallmark", reference="SUBTYPE", checkpoint="hallmark_scan")
    >>> ho.pl.scan(scan)
    >>> ho.tl.scan_pathways(adata, "hallmark", known_groups="SUBTYPE")
    """
    settings = _build_options(options)
    if not 2 <= min_genes <= max_genes:
        raise ValueError(f"min_genes must lie between 2 and max_genes ({max_genes}), not {min_genes!r}.")
    if not isinstance(n_random, int | np.integer) or n_random < 0:
        raise ValueError(f"n_random must be an integer of at least 0, not {n_random!r}.")
    if known_groups is not None and (options or reference or endpoint):
        unused = [*options, *["reference"] * bool(reference), *["endpoint"] * bool(endpoint)]
        raise ValueError(f"With known_groups no groups are sought. Leave out {', '.join(unused)}.")
    # Mistakes that would fail every set are raised before the first fit.
    sources = as_names(regulators)
    covariate_names = as_names(covariates)
    if known_groups in covariate_names:
        raise ValueError(f"{known_groups!r} cannot be both known_groups and a covariate.")
    check_unique_genes(adata.var_names)
    for source in sources:
        get_source_features(adata, source)
    adata, codes = _select_samples(
        adata,
        known_groups,
        layer=layer,
        sources=sources,
        keep_normal=keep_normal,
        keep_replicates=keep_replicates,
    )
    build_covariate_design(adata.obs, covariate_names)
    subtypes = None if reference is None else read_labels(adata, reference)
    survival = read_scan_outcomes(adata, endpoint) if codes is None else None

    members = {
        name: np.sort(adata.var_names.get_indexer(genes))
        for name, genes in pp.match_gene_sets(adata, datasets.gene_sets(gene_sets)).items()
    }
    is_usable, is_complete = classify_genes(adata, layer, max_tied_share)
    sizes = pd.Series({name: is_usable[indices].sum() for name, indices in members.items()}, dtype=int)
    members = {name: members[name] for name in sizes.index[sizes.between(min_genes, max_genes)]}
    if not members:
        raise ValueError(
            f"No set has {min_genes} to {max_genes} usable genes in this cohort of {adata.n_vars} genes; the "
            f"largest has {max(sizes, default=0)}. Use all the cohort's genes, or change min_genes."
        )
    if check_counts:  # on all usable genes, since one set's may be skewed
        stride = make_strided_slice(is_usable.sum(), GENE_BLOCK_SIZE)
        check_log_scale(read_layer(adata, layer, np.flatnonzero(is_usable)[stride]))

    def read_dataset(indices: np.ndarray) -> model.Dataset:
        cohort = subset_genes(adata, indices, layer=layer, sources=sources, covariates=covariate_names)
        check_memory(cohort, sources, settings, 1, cohort.n_vars)
        inputs = gather_inputs(
            cohort,
            layer=layer,
            regulators=sources,
            covariates=covariate_names,
            max_tied_share=max_tied_share,
            check_counts=False,
            check_codes=check_counts,
            network_genes=cohort.var_names,
            samples=Samples.from_count(adata.n_obs),
        )
        return replace(inputs.arrays, known_groups=codes)

    seed = int(rng if isinstance(rng, int | np.integer) else np.random.default_rng(rng).integers(2**63))
    batches = read_batches(get_obs(adata))
    runner = ScanRunner(
        read_dataset=read_dataset,
        settings=repr((settings, seed, {name: levels.tolist() for name, levels in batches.items()})),
        checkpoint=None if checkpoint is None else Path(checkpoint).expanduser(),
        progress=progress,
        n_jobs=n_jobs,
    )
    if runner.checkpoint is not None:
        runner.checkpoint.mkdir(parents=True, exist_ok=True)
    fit_function, random_function = (
        partial(function, options=settings, seed=seed, batches=batches) if codes is None else compare_set
        for function in (fit_set, search_set)
    )
    outcomes, n_restored = runner.run_fits("Scanning", members, fit_function)
    random_fits = None
    if n_random:
        candidates = np.flatnonzero(is_usable & is_complete)
        draw_sets = partial(draw_random_sets, candidates, count=n_random, seed=seed)
        random_fits = _fit_random_sets(runner, sizes, outcomes, draw_sets, random_function)
    table = build_scan_table(
        sizes,
        outcomes,
        random_fits,
        skip_reason=f"needs {min_genes} to {max_genes} usable genes",
        has_known_groups=codes is not None,
        subtypes=subtypes,
        survival=survival,
    )
    _log_outcomes(table, n_restored)
    return table


def _build_options(options: dict[str, Any]) -> model.Options:
    allowed = [option.name for option in fields(model.Options) if option.name != "n_groups"]
    if unknown := sorted(set(options) - set(allowed)):
        raise TypeError(f"A scan does not take {', '.join(unknown)}. Its fits take {', '.join(allowed)}.")
    return model.Options(**options)


def _select_samples(
    adata: AnnData, known_groups: str | None, **rules: Any
) -> tuple[AnnData, np.ndarray | None]:
    """The cohort of the samples that count, and their known groups. ``rules`` go to ``choose_samples``."""
    labels = None if known_groups is None else read_labels(adata, known_groups)
    samples = choose_samples(adata, groups=None if labels is None else labels.cat.codes.to_numpy(), **rules)
    samples.log(adata.obs_names)
    rows = samples.fitted
    codes = None
    if labels is not None:
        sizes = labels.iloc[rows].value_counts(sort=False)
        compared = list(sizes.index[sizes >= MIN_GROUP_SIZE])
        if not 2 <= len(compared) <= MAX_COMPARED_GROUPS:
            raise ValueError(
                f"known_groups needs 2 to {MAX_COMPARED_GROUPS} groups of {MIN_GROUP_SIZE} or more patients, "
                f"and {known_groups!r} has {len(compared)}."
            )
        if small := list(sizes.index[sizes < MIN_GROUP_SIZE]):
            logger.warning(
                "Groups of under %d patients are left out: %s.", MIN_GROUP_SIZE, format_names(small)
            )
        codes = labels.cat.set_categories(compared).cat.codes.to_numpy(dtype=np.intp)
        rows = rows[codes[rows] >= 0]
        codes = codes[rows]
    check_sample_count(len(rows), adata.n_obs)
    return adata if len(rows) == adata.n_obs else adata[rows].copy(), codes


def _fit_random_sets(
    runner: ScanRunner,
    sizes: pd.Series,
    outcomes: Mapping[str, SetFit | Failure],
    draw_sets: Callable[[list[int]], dict[tuple[int, int], np.ndarray]],
    fit_function: Callable[[model.Dataset], SetFit],
) -> dict[str, list[SetFit]]:
    """The fits of each set's random sets. A set without evidence cannot exceed them, and gets none."""
    names = [name for name, fit in outcomes.items() if isinstance(fit, SetFit) and fit.evidence > 0]
    random_sizes = assign_random_sizes(sizes[names])
    sets = draw_sets(random_sizes.unique().tolist())
    results, _ = runner.run_fits("Random sets", sets, fit_function)
    if reasons := [result.reason for result in results.values() if isinstance(result, Failure)]:
        logger.warning("Random sets that failed: %d of %d. One said: %s", len(reasons), len(sets), reasons[0])
    return {
        name: [
            fit
            for (size, _), fit in results.items()
            if size == random_sizes[name] and isinstance(fit, SetFit)
        ]
        for name in names
    }


def _log_outcomes(table: pd.DataFrame, n_restored: int) -> None:
    n_fitted, n_skipped = ((table["status"] == status).sum() for status in ("fitted", "skipped"))
    logger.info(
        "Fitted %d sets (%d from the checkpoint), and skipped %d for their size.",
        n_fitted,
        n_restored,
        n_skipped,
    )
    if "confounder" in table and len(confounded := table["confounder"].replace("", None).dropna()):
        logger.warning(
            "Sets with a split that coincides with a batch, and adds no evidence: %d. To adjust for %s, name "
            "it in covariates.",
            len(confounded),
            confounded.mode()[0],
        )
    if len(failed := table.loc[table["status"] == "failed", "reason"]):
        logger.warning("Sets that failed: %d. %s said: %s", len(failed), failed.index[0], failed.iloc[0])
