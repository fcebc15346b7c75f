"""Finding a set's genes in a cohort."""

from collections.abc import Iterable, Mapping

from anndata import AnnData

from .._genes.names import GeneMatcher


def match_gene_sets(adata: AnnData, gene_sets: Mapping[str, Iterable[str]]) -> dict[str, list[str]]:
    """Translate gene sets to the cohort's own gene names, without subsetting it.

    A gene is matched by Entrez id (``.var["entrez_id"]``), then by symbol in any letter case, then by
    an alias that belongs to one gene only.

    Parameters
    ----------
    adata
        The cohort.
    gene_sets
        Symbols, Entrez ids or Ensembl ids by set name, as :func:`~hetnet_omics.datasets.gene_sets` gives.

    Returns
    -------
    For every set, the entries of ``adata.var_names`` that belong to it. The list may be empty.

    Examples
    --------
    >>> ho.pp.match_gene_sets(adata, {"receptors": ["ESR1", "HER2", "5241"]})
    {'receptors': ['ESR1', 'ERBB2', 'PGR']}
    """
    matcher = GeneMatcher(adata.var)
    return {name: matcher.labels(genes) for name, genes in gene_sets.items()}
