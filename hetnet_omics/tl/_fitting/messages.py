"""What a fit says of its groups when it ends."""

import logging

import pandas as pd
from anndata import AnnData

from ... import get
from ..._cohort.samples import get_counted_samples
from ..._schema.fit import Fit, read_fit
from ..._text.group_status import format_non_distinct_messages, select_non_distinct_groups
from ..._text.names import format_names
from .inputs import Inputs

logger = logging.getLogger(__name__)


def log_gene_selection(inputs: Inputs, max_tied_fraction: float) -> None:
    """Which genes the network leaves out, and how many of them the groups and factors still use."""
    if len(inputs.left_out):
        logger.info(
            "Left out of the network, as constant or at one value in %.3g%% of the samples or more: %s.",
            100 * max_tied_fraction,
            format_names(inputs.left_out),
        )
    if inputs.n_unselected:
        logger.info(
            "The networks take the %s most informative of %s usable genes: see .var, and n_network_genes.",
            f"{len(inputs.genes):,}",
            f"{len(inputs.genes) + inputs.n_unselected:,}",
        )
    if inputs.n_other_genes:
        are_searched = any(block.search_gene_mask.any() for block in inputs.arrays.other_genes)
        users = "Splits and factors" if are_searched else "Factors"
        logger.info("%s also use %s genes outside the network.", users, f"{inputs.n_other_genes:,}")


def warn_of_search_labels(fit: Fit) -> None:
    """Warn if the model, which assigns further samples, does not recover the fitted samples' groups."""
    if fit.settings.get("uses_search_labels"):
        logger.warning(
            "The groups differ mostly in genes outside the network, so the model assigns further samples "
            "poorly. To predict them, fit with a higher max_tied_share or n_network_genes."
        )


def log_result(adata: AnnData, key: str) -> None:
    """The groups' sizes, and whatever would be misread if it went unsaid."""
    fit = read_fit(adata, key)
    splits = fit.splits
    sizes = adata.obs[key][get_counted_samples(adata, key)].value_counts(sort=False)
    logger.info(
        "Fitted %d group%s of %s samples on %d genes: see .obs[%r].",
        len(sizes),
        "s" * (len(sizes) > 1),
        ", ".join(map(str, sizes)),
        len(fit.genes),
        key,
    )
    warn_of_search_labels(fit)
    is_chosen = "n_groups" not in fit.settings
    if (
        is_chosen
        and any(split.distinct and not split.used for split in splits.itertuples())
        and len(sizes) >= fit.settings["max_groups"]
    ):
        logger.warning("max_groups=%d stopped a distinct split. Raise it for more groups.", len(sizes))
    _log_factors(adata, key, has_no_groups=len(sizes) == 1 and len(splits) > 0)
    groups = get.groups(adata, key=key)
    _log_qualifiers(groups, list(fit.settings.get("covariates", ())))
    if groups["reproducibility"].notna().all() and len(sizes) > 1:
        logger.info(
            "The finest partition that recurs in subsamples. Reproducibility of each group: %s.",
            ", ".join(f"{value:.2f}" for value in groups["reproducibility"]),
        )
    elif is_chosen and len(splits) and not fit.settings["stable_partition"]:
        logger.info("Only distinct groups are reported. For the finest that recur, pass n_groups='stable'.")
    if len(sizes) > 1 and len(splits) and not fit.free_level:
        logger.warning(
            "Assignment to these groups uses the genes' overall level. Check that this is not sequencing "
            "depth, and give ho.tl.predict samples at the same depth."
        )


def _log_qualifiers(groups: pd.DataFrame, covariates: list[str]) -> None:
    for confounder, message in format_non_distinct_messages(select_non_distinct_groups(groups)).items():
        if confounder:
            adjusted = list(dict.fromkeys([*covariates, confounder]))
            logger.warning("%s To adjust for it, run ho.tl.hetcggm(adata, covariates=%r).", message, adjusted)
        else:
            logger.warning("%s See ho.get.splits.", message)
    for label in groups.index[groups["borrows_network"]]:
        logger.info(
            "Group %s is too small for a network of its own, and borrows the network and slopes that all "
            "groups share. Its label, markers and survival are its own.",
            label,
        )


def _log_factors(adata: AnnData, key: str, *, has_no_groups: bool) -> None:
    factors = get.factors(adata, key=key)
    reproducible = factors[factors["reproducible"].fillna(False)]
    if len(reproducible):
        leading = reproducible.iloc[0]
        logger.info(
            "%sThe strongest gradient involves %s; it is %s. Factors that are reproducible: %d of %d. See "
            "ho.get.factors and ho.tl.factor_associations.",
            "No distinct groups. " * has_no_groups,
            ", ".join(filter(None, leading[["high_genes", "low_genes"]])),
            leading.name,
            len(reproducible),
            len(factors),
        )
    elif has_no_groups:
        logger.info("No distinct groups. See ho.get.splits for the splits that were rejected.")
