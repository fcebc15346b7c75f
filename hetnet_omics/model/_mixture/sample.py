"""Each group's weighted samples, from which the M-step takes its cross-products."""

from dataclasses import dataclass

import numpy as np

from .._numerics.indices import find_nonzero
from .._numerics.parallel import ParallelMap
from .parameters import Parameters
from .problem import Problem
from .solvers.products import compute_cross_products
from .solvers.regulation import add_products, gather_weighted_rows, split_by_group

_MIN_WEIGHT = 1e-9  # a sample's weight in a group


@dataclass
class WeightedSample:
    """The groups' weighted samples side by side, scaled so that inner products are means over the cohort."""

    members: np.ndarray
    sqrt_weights: np.ndarray
    offsets: np.ndarray
    centred: bool
    design: np.ndarray
    design_means: np.ndarray
    design_squares: np.ndarray
    expression_means: np.ndarray
    residuals: np.ndarray
    parallel_map: ParallelMap

    def split(self, rows: np.ndarray) -> list[np.ndarray]:
        return split_by_group(rows, self.offsets)

    def products(self, left: np.ndarray, right: np.ndarray) -> np.ndarray:
        """Each group's inner products of the rows of two arrays."""
        return compute_cross_products(self.split(left), self.split(right), parallel_map=self.parallel_map)


def remove_covariate_effects(problem: Problem, parameters: Parameters) -> np.ndarray:
    """Expression without the covariates' effects."""
    if not len(problem.covariates):
        return problem.expression
    return problem.expression - parameters.covariate_effects @ problem.covariates


def build_weighted_sample(
    problem: Problem,
    parameters: Parameters,
    weights: np.ndarray,
    *,
    centre: bool,
    parallel_map: ParallelMap = map,
) -> WeightedSample:
    """Gather the samples that have non-negligible ``weights`` (K × n) in each group."""
    groups, members = find_nonzero(weights > _MIN_WEIGHT)
    sqrt_weights = np.sqrt(weights[groups, members] / problem.n_samples)
    offsets = np.searchsorted(groups, np.arange(len(weights) + 1))
    (design, design_means, design_squares), (residuals, means, _) = parallel_map(
        lambda rows: gather_weighted_rows(rows, members, sqrt_weights, offsets, centre),
        (problem.design, remove_covariate_effects(problem, parameters)),
    )
    add_products(residuals, parameters.coefficients, design, offsets, -1.0)
    return WeightedSample(
        members,
        sqrt_weights,
        offsets,
        centre,
        design,
        design_means,
        design_squares,
        means,
        residuals,
        parallel_map,
    )
