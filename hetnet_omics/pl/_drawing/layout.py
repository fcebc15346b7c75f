"""Positions for the genes of a network: partners close together, and space for every label."""

import networkx as nx
import numpy as np
import pandas as pd
from scipy.optimize import linear_sum_assignment
from scipy.spatial.distance import cdist

from ..._memo import memoize

_NAME_ASPECT = 1.5  # genes lie this much further apart across than down, because names are wide
_MAX_SWEEPS = 15


def compute_gene_layout(genes: pd.Index, edges: pd.DataFrame, edge_weights: pd.Series) -> pd.DataFrame:
    """``x`` and ``y`` of each gene. Repeated edges add their weights; other genes' edges are ignored."""
    first = genes.get_indexer(edges["gene_a"])
    second = genes.get_indexer(edges["gene_b"])
    inside = (first >= 0) & (second >= 0)
    weights = np.zeros((len(genes), len(genes)))
    np.add.at(weights, (first[inside], second[inside]), edge_weights.to_numpy()[inside])
    return pd.DataFrame(compute_layout(weights + weights.T), index=genes, columns=["x", "y"], copy=True)


@memoize
def compute_layout(weights: np.ndarray) -> np.ndarray:
    """p × 2 positions in the unit square for a symmetric matrix of edge weights, the same at each call.

    A spring layout alone piles the hubs on each other. So its genes are moved to evenly spaced sites, and
    then trade sites while that shortens the edges.
    """
    n_genes = len(weights)
    if n_genes < 2:
        return np.full((n_genes, 2), 0.5)
    spring_positions = nx.spring_layout(nx.from_numpy_array(weights), seed=0, iterations=100)
    start = np.array([spring_positions[gene] for gene in range(n_genes)])
    sites = _make_spiral_sites(n_genes)
    _, chosen = linear_sum_assignment(cdist(start, sites, "sqeuclidean"))
    positions = _shorten_edges(weights, sites[chosen])
    return (positions - positions.min(axis=0)) / np.ptp(positions, axis=0)


def _make_spiral_sites(n: int) -> np.ndarray:
    """A rounded square cut from a sunflower spiral, in which few sites lie in line."""
    index = np.arange(4 * n) + 0.5
    angles = index * np.pi * (3 - np.sqrt(5))
    sites = np.sqrt(index / n)[:, None] * np.column_stack([np.cos(angles), np.sin(angles) / _NAME_ASPECT])
    return sites[np.argsort((sites**4).sum(axis=1))[:n]]


def _shorten_edges(weights: np.ndarray, positions: np.ndarray) -> np.ndarray:
    lengths = cdist(positions, positions)
    site = np.arange(len(weights))
    costs = weights @ lengths  # of each gene at each site, while the others stay
    for _ in range(_MAX_SWEEPS):
        before = site.copy()
        for gene, current_site in enumerate(site):
            current = costs[np.arange(len(site)), site]
            gains = current[gene] + current - costs[gene, site] - costs[:, current_site]
            gains -= 2 * weights[gene] * lengths[current_site, site]
            other = gains.argmax()
            if gains[other] > 1e-9:
                edge_weights = weights[gene] - weights[other]
                partners = np.flatnonzero(edge_weights)
                costs[partners] += np.outer(
                    edge_weights[partners], lengths[site[other]] - lengths[current_site]
                )
                site[[gene, other]] = site[[other, gene]]
        if (site == before).all():
            break
    return positions[site]
