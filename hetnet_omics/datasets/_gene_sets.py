"""The public name of the gene-set loader."""

from .._genes.gene_sets import gene_sets

__all__ = ["gene_sets"]
