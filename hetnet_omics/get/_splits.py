"""The evidence for the groups."""

import numpy as np
import pandas as pd
from anndata import AnnData

from .._consistency.checksums import read_consistent_fit
from .._schema.keys import DEFAULT_KEY

_COLUMNS = {
    "side_a": object,
    "side_b": object,
    "n_a": int,
    "n_b": int,
    "kind": object,
    "separation": float,
    "evidence": float,
    "twin_evidence": float,
    "pvalue": float,
    "distinct": bool,
    "used": bool,
    "gradient": bool,
    "genes": object,
    "regulator": object,
    "region": object,
    "confounder": object,
}


def splits(adata: AnnData, *, key: str = DEFAULT_KEY) -> pd.DataFrame:
    """The splits that made the groups, and the best ones that were rejected.

    Parameters
    ----------
    adata
        A fitted AnnData, or a model from :func:`hetnet_omics.io.read_model`.
    key
        Where the fit is stored.

    Returns
    -------
    One row a split. It is empty for known groups, the paper's model and fits in format 1.

    ``side_a``, ``side_b``, ``n_a``, ``n_b``
        The groups on each side, and their patients. A split that was not used names the group that it would
        have cut on both sides.
    ``kind``
        Whether the sides differ in ``"means"``, ``"network"`` or ``"regulation"``.
    ``separation``
        The distance between the sides in standard deviations, with each patient left out of its own score.
    ``evidence``, ``twin_evidence``, ``pvalue``
        How much better two groups describe the patients than one, how much the same search typically gains
        in one population, and the chance that one population gains as much.
    ``distinct``
        Whether the split has the evidence and the separation to stand, and no ``confounder``.
    ``used``, ``gradient``
        Whether it divides the fit's groups, and whether it is a cut along a gradient. Such cuts make up
        ``n_groups``. Where no groups are distinct, the first row is a cut at the median of the first
        reproducible factor of :func:`factors`, if there is one.
    ``genes``, ``regulator``, ``region``
        The genes that carry it most. The regulator that goes with it, if one does, and the region of the
        genome in which the loci do about as well.
    ``confounder``
        The batch or site column of ``.obs`` with which the split all but coincides, if there is one.

    Examples
    --------
    >>> ho.get.splits(adata).query("used")
    """
    fit = read_consistent_fit(adata, key)
    table = fit.splits.reindex(columns=list(_COLUMNS), fill_value="").astype(_COLUMNS).reset_index(drop=True)
    for column in ("side_a", "side_b"):
        table[column] = [", ".join(fit.groups[list(side)]) for side in table[column]]
    return table


def groups(adata: AnnData, *, key: str = DEFAULT_KEY) -> pd.DataFrame:
    """Each group's fraction of the cohort, whether it is distinct, and what qualifies it.

    Parameters
    ----------
    adata
        A fitted AnnData, or a model from :func:`hetnet_omics.io.read_model`.
    key
        Where the fit is stored.

    Returns
    -------
    One row a group.

    ``weight``, ``distinct``
        A group is distinct if every split on the way to it is. That is missing for a single group, and for
        groups that were not tested, such as known ones.
    ``confounder``
        The batch column that coincides with one of those splits, or an empty string.
    ``borrows_network``
        Whether the group is too small for a network of its own. Its fitted network and slopes are then the
        backbone that all groups share, with the few departures that its samples support.
    ``reproducibility``
        With ``n_groups="stable"``, its mean Jaccard index with its best match in subsamples.

    Examples
    --------
    >>> ho.get.groups(adata)
    """
    fit = read_consistent_fit(adata, key)
    used = [split for split in fit.splits.itertuples() if split.used]
    distinct = pd.array(np.full(len(fit.groups), True if used else None), dtype="boolean")
    confounders = np.full(len(fit.groups), "", dtype=object)
    for split in (split for split in used if not split.distinct):
        members = [*split.side_a, *split.side_b]
        distinct[members] = False
        if confounder := getattr(split, "confounder", ""):  # format 2 has no such column
            confounders[members] = confounder
    properties = {"borrows_network": False, "reproducibility": np.nan}
    properties |= {name: values.to_numpy() for name, values in fit.group_properties.items()}
    return pd.DataFrame(
        {"weight": fit.weights, "distinct": distinct, "confounder": confounders, **properties},
        index=fit.groups.rename("group"),
    )
