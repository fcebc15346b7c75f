"""Each alternative method on one cohort, from the input's arrays to a result on the input's scale."""

import warnings
from contextlib import suppress
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
from threadpoolctl import threadpool_limits

from .._dataset import Dataset
from .._mixture.fit import ConvergenceWarning, order_by_size
from .._mixture.likelihood import posterior
from .._mixture.problem import prepare_problem
from .._mixture.solvers.sparse import SparseStack
from .._numerics.parallel import limit_blas_threads
from .._options import Options
from .._result import Result
from .._stages import run_stages
from ._conditional_lasso import fit_group
from ._mcggm import fit_mcggm
from ._nonparametric import fit_nonparametric_mixture

_GAUSSIAN = Options(noise="gaussian", backbone=False, criterion="bic")
_KMEANS_STARTS = 10
_NONPARAMETRIC_STARTS = 5
_RANDOM_STARTS = 2


@dataclass(frozen=True)
class Grouping:
    """Each sample's group, coded from 0 by falling size, and the networks if the method has any."""

    codes: np.ndarray
    result: Result | None = None


def _order_nonempty_groups(responsibilities: np.ndarray) -> np.ndarray:
    """The groups (rows) that have samples, the largest first."""
    return order_by_size(responsibilities)[: len(np.unique(responsibilities.argmax(axis=0)))]


def _reorder_groups(responsibilities: np.ndarray) -> np.ndarray:
    kept = responsibilities[_order_nonempty_groups(responsibilities)]
    return kept / kept.sum(axis=0)


class Alternatives:
    """The methods on the arrays of a :class:`hetnet_omics.model.Dataset`.

    Every method sees expression adjusted for the covariates. With ``max_groups``, HeteroGGM chooses its own
    number of groups up to that. A method's result does not depend on which others are run.
    """

    def __init__(
        self,
        expression: np.ndarray,
        regulators: np.ndarray,
        *,
        covariates: np.ndarray,
        cis_mask: np.ndarray,
        n_groups: int,
        max_groups: int | None = None,
        rng: int | np.random.Generator | None = 0,
        n_jobs: int | None = -1,
    ) -> None:
        self._arrays = expression, regulators, covariates
        self._n_groups = n_groups
        self._max_groups = max_groups
        self._n_jobs = n_jobs
        self._seed = int(np.random.default_rng(rng).integers(2**31))
        data = Dataset.from_arrays(expression, regulators, covariates=covariates, cis_mask=cis_mask)
        problem, self._scaling = prepare_problem(data, _GAUSSIAN)
        self._y = problem.expression
        self._x = problem.design[:-1]
        self._floors = 1 / problem.max_diagonals
        self._no_effects = np.zeros((problem.n_genes, len(problem.covariates)))

    def fit(self, method: str) -> Grouping:
        """Run one method."""
        methods = {
            "kmeans": lambda: Grouping(self._kmeans.argmax(axis=0)),
            "nonparametric": lambda: Grouping(self._nonparametric.argmax(axis=0)),
            "heteroggm": self._fit_heteroggm,
            "cglasso": lambda: self._fit_two_step(None),
            "mrce": lambda: self._fit_two_step(np.random.default_rng(self._seed)),
            "mcggm": self._fit_mcggm,
        }
        with limit_blas_threads():
            return methods[method]()

    def _run_kmeans(self, expression: np.ndarray, n_starts: int, seed: int) -> np.ndarray:
        from sklearn.cluster import KMeans

        with threadpool_limits(1):
            labels = KMeans(self._n_groups, n_init=n_starts, random_state=seed).fit_predict(expression.T)
        return _reorder_groups(np.eye(self._n_groups)[:, labels])

    @cached_property
    def _kmeans(self) -> np.ndarray:
        return self._run_kmeans(self._y * self._scaling.gene_scales[:, None], _KMEANS_STARTS, self._seed)

    @cached_property
    def _nonparametric(self) -> np.ndarray:
        others = [
            self._run_kmeans(self._y, 1, self._seed + start) for start in range(1, _NONPARAMETRIC_STARTS)
        ]
        return _reorder_groups(fit_nonparametric_mixture(self._y, [self._kmeans, *others]))

    def _fit_heteroggm(self) -> Grouping:
        expression, regulators, covariates = self._arrays
        data = Dataset.from_arrays(expression, regulators[:, :0], covariates=covariates)

        def fit(options: Options) -> Grouping:
            with warnings.catch_warnings(action="ignore", category=ConvergenceWarning):  # the result says so
                result = run_stages(data, options, with_tests=False, rng=self._seed, n_jobs=self._n_jobs)
            return Grouping(result.labels, result)

        if self._max_groups is not None:
            return fit(replace(_GAUSSIAN, max_groups=self._max_groups))
        for n_groups in range(self._n_groups, 1, -1):
            with suppress(ValueError):  # the data do not hold so many groups
                return fit(replace(_GAUSSIAN, n_groups=n_groups))
        return fit(replace(_GAUSSIAN, n_groups=1))

    def _fit_two_step(self, folds: np.random.Generator | None) -> Grouping:
        responsibilities = self._nonparametric
        members = responsibilities.argmax(axis=0) == np.arange(len(responsibilities))[:, None]
        groups = [
            fit_group(self._y[:, is_member], self._x[:, is_member], self._floors, folds)
            for is_member in members
        ]
        lambdas = {
            f"{part}_{code + 1}": lambda_
            for code, group in enumerate(groups)
            for part, lambda_ in zip(("network", "regulation"), group.lambdas, strict=True)
        }
        return self._build_grouping(
            responsibilities,
            members.mean(axis=1),
            np.array([group.coefficients for group in groups]),
            np.array([group.precision for group in groups]),
            lambdas,
            all(group.converged for group in groups),
        )

    def _fit_mcggm(self) -> Grouping:
        size = (_RANDOM_STARTS, self._y.shape[1])
        rng = np.random.default_rng(self._seed)
        random = [draw.T for draw in rng.dirichlet(np.ones(self._n_groups), size)]
        starts = [self._kmeans, self._nonparametric, *random]
        fit, (network, regulation) = fit_mcggm(self._y, self._x, self._floors, starts)
        order = _order_nonempty_groups(fit.responsibilities)
        return self._build_grouping(
            fit.responsibilities[order],
            fit.mixing_weights[order],
            fit.coefficients()[order],
            fit.precisions[order],
            {"network": network, "regulation": regulation},
            fit.converged,
        )

    def _build_grouping(
        self,
        responsibilities: np.ndarray,
        mixing_weights: np.ndarray,
        coefficients: np.ndarray,
        precisions: np.ndarray,
        lambdas: dict[str, float],
        converged: bool,
    ) -> Grouping:
        no_factors = self._no_effects[:, :0]
        mixture = self._scaling.restore(
            mixing_weights,
            SparseStack.from_dense(coefficients),
            SparseStack.from_dense(precisions),
            self._no_effects,
            no_factors,
            np.inf,
        )
        result = Result(
            mixture=mixture,
            posterior=replace(posterior(mixture, *self._arrays), responsibilities=responsibilities.T),
            strengths=lambdas,
            path={},
            objective_trace=np.zeros(0),
            converged=converged,
        )
        return Grouping(responsibilities.argmax(axis=0), result)
