"""What a fit returns."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
from numpy.typing import NDArray
from scipy.linalg import cholesky, solve_triangular

from ._arrays import FloatArray, IntArray
from ._grouping import SplitRecord
from ._inference.tables import Tests
from ._numerics.indices import find_nonzero


@dataclass(frozen=True, kw_only=True)
class Mixture:
    """K groups for p genes, q regulators, c covariates and r hidden factors, on the input's scale."""

    weights: FloatArray  # K
    intercepts: FloatArray  # K × p
    coefficients: FloatArray  # K × p × q
    precisions: FloatArray  # K × p × p
    covariate_effects: FloatArray  # p × c
    loadings: FloatArray  # p × r
    degrees_of_freedom: float  # inf for Gaussian noise
    factor_scatters: FloatArray | None = None  # K × r × r, of the scores in each group; None for identities
    temperature: float = 1.0  # responsibilities are proportional to (weight × density) ** (1 / temperature)
    free_level: bool = False  # a shift common to a sample's genes, such as depth, does not bear on its group

    @property
    def edge_support(self) -> tuple[IntArray, IntArray]:
        """The row and column indices, above the diagonal, of the edges that any group has."""
        rows, columns = find_nonzero(self.precisions.any(axis=0))
        return rows[rows < columns], columns[rows < columns]

    @property
    def slope_support(self) -> tuple[IntArray, IntArray]:
        """The gene and regulator indices of the slopes that any group has."""
        return find_nonzero(self.coefficients.any(axis=0))

    def compute_factor_scatters(self) -> FloatArray:
        """Each group's Sₗ. Its noise has scatter Θₗ⁻¹ + ΛSₗΛᵀ."""
        identities = np.tile(np.eye(self.loadings.shape[1]), (len(self.weights), 1, 1))
        return identities if self.factor_scatters is None else self.factor_scatters

    def sample(
        self,
        regulators: FloatArray,
        covariates: FloatArray | None = None,
        *,
        groups: IntArray | None = None,
        rng: int | np.random.Generator | None = None,
    ) -> tuple[FloatArray, IntArray]:
        """Draw expression (n × p) for each row of ``regulators``. Also returns each sample's group.

        The groups are drawn by their weights, unless they are given as codes from 0.
        """
        rng = np.random.default_rng(rng)
        n = len(regulators)
        nu = self.degrees_of_freedom
        groups = rng.choice(len(self.weights), n, p=self.weights) if groups is None else groups
        cholesky_factors = np.linalg.cholesky(self.compute_factor_scatters())[groups]
        expression = (cholesky_factors @ rng.standard_normal((*cholesky_factors.shape[:2], 1)))[
            :, :, 0
        ] @ self.loadings.T
        scales = np.ones((n, 1)) if nu == np.inf else np.sqrt(nu / rng.chisquare(nu, (n, 1)))
        for group, precision in enumerate(self.precisions):
            members = groups == group
            innovations = rng.standard_normal((len(precision), members.sum()))
            noise = expression[members] + solve_triangular(cholesky(precision), innovations).T
            location = self.intercepts[group] + regulators[members] @ self.coefficients[group].T
            expression[members] = location + scales[members] * noise
        if covariates is not None:
            expression += covariates @ self.covariate_effects.T
        return expression, groups


@dataclass(frozen=True, kw_only=True)
class Posterior:
    """How n samples relate to the groups of a mixture."""

    responsibilities: FloatArray  # n × K
    log_density: FloatArray  # n, of expression given regulators
    distances: FloatArray  # n × K squared Mahalanobis distances
    factor_scores: FloatArray  # n × r

    def select_groups(self, order: IntArray) -> Posterior:
        """The same posterior with its groups in this order."""
        return replace(
            self, responsibilities=self.responsibilities[:, order], distances=self.distances[:, order]
        )


@dataclass(frozen=True, kw_only=True)
class Result:
    """A fitted mixture. Groups are in order of falling size, or in the order of the known groups' codes."""

    mixture: Mixture
    posterior: Posterior
    strengths: dict[str, float]
    # Columns with one row for each number of groups: n_groups, lambda_fusion, log_likelihood, objective,
    # n_parameters, n_edges, n_regulations, n_factors, smallest_group, criterion, selected
    path: dict[str, NDArray[Any]]
    objective_trace: FloatArray  # of the last EM run, at fixed strengths; larger is better
    converged: bool
    # The network's genes do not recover the groups, so the responsibilities are the search's.
    uses_search_labels: bool = False
    splits: Sequence[SplitRecord] = ()
    reproducibility: FloatArray | None = None  # of each group of a stable partition
    min_network_size: float = 0  # a smaller group borrows the backbone's network and slopes
    tests: Tests | None = None  # the output of stage 3, if it has run

    @property
    def labels(self) -> IntArray:
        """Each sample's most probable group."""
        return self.posterior.responsibilities.argmax(axis=1)

    @property
    def populations(self) -> IntArray:
        """A code for each group. Groups that forced splits made from one distinct group share a code."""
        codes = np.arange(len(self.mixture.weights))
        for split in self.splits:
            if split.used and not split.distinct:
                joined = codes[[*split.side_a, *split.side_b]]
                codes[np.isin(codes, joined)] = joined.min()
        return codes
