"""The entry point of stage 2."""

import warnings
from dataclasses import replace

import numpy as np

from .._arrays import FloatArray, IntArray
from .._dataset import Dataset
from .._grouping import Grouping
from .._numerics.parallel import ParallelMap, open_thread_pool
from .._options import Options
from .._progress import ProgressCallback, ignore_progress
from .._result import Result
from .calibration import fit_grouping
from .estimate import Estimate
from .likelihood import changes_groups, posterior, select_sample_offset
from .path import compute_merge_path
from .problem import Problem, prepare_problem
from .solvers.inverse_cache import InverseCache
from .summary import build_mixture, describe_nonconvergence, get_named_lambdas
from .threads import select_iteration_map
from .tuning.groups import fit_fixed_memberships


class ConvergenceWarning(UserWarning):
    """EM stopped before the objective converged."""


def order_by_size(responsibilities: FloatArray) -> IntArray:
    """The indices of the groups (rows of a K × n array) by descending number of assigned samples."""
    sizes = np.bincount(responsibilities.argmax(axis=0), minlength=len(responsibilities))
    return np.argsort(-sizes, kind="stable")


def _fit_to_groups(
    problem: Problem,
    grouping: Grouping,
    with_path: bool,
    parallel_map: ParallelMap,
    progress: ProgressCallback,
) -> tuple[Estimate, float, dict[str, np.ndarray]]:
    """The fit to tested or known groups, its temperature, and the table of its descriptive fusion path."""
    problem = replace(problem, inverse_cache=InverseCache())
    temperature = 1.0
    progress("networks")
    if problem.known_memberships is None:
        fit, temperature = fit_grouping(problem, grouping, parallel_map)
    else:
        fit = fit_fixed_memberships(problem, problem.known_memberships, parallel_map)
    progress("fusion path")
    return fit, temperature, compute_merge_path(problem, fit, parallel_map) if with_path else {}


def fit_mixture(
    data: Dataset,
    grouping: Grouping,
    options: Options | None = None,
    *,
    with_path: bool = True,
    n_jobs: int | None = -1,
    progress: ProgressCallback = ignore_progress,
) -> Result:
    """Stage 2: fit the penalised mixture of conditional graphical models to the groups of ``grouping``.

    ``grouping`` comes from :func:`find_groups` on the same ``data`` and ``options``, or from
    :meth:`Grouping.from_labels`. EM may reassign samples whose membership is uncertain, unless the groups are
    ``data.known_groups``. ``with_path=False`` omits the merges of the descriptive fusion path. ``n_jobs`` is
    the number of threads, which does not change the result.
    """
    arrays = (data.expression, data.regulators, data.covariates)
    temperature = 1.0
    with open_thread_pool(n_jobs) as pool:
        problem, scaling = prepare_problem(data, options or Options(), pool.cancelled)
        if grouping.fusion_path:
            fit = grouping.fusion_path.selected
            path = grouping.fusion_path.table
        else:
            fit, temperature, path = _fit_to_groups(problem, grouping, with_path, pool.map, progress)
        mixture = replace(build_mixture(scaling, fit, np.arange(fit.n_groups)), temperature=temperature)
        if problem.options.backbone:
            mixture, assigned = select_sample_offset(
                mixture, *arrays, select_iteration_map(problem, pool.map)
            )
        else:
            assigned = posterior(mixture, *arrays)
    # Groups may lie in genes outside the network, which the mixture does not see.
    uses_search_labels = (
        bool(grouping.splits)
        and any(block.search_gene_mask.any() for block in data.other_genes)
        and len(grouping.samples) == problem.n_samples
        and changes_groups(grouping.labels, assigned.responsibilities.argmax(axis=1))
    )
    if uses_search_labels:
        assigned = replace(assigned, responsibilities=grouping.memberships.T)
    free_level = mixture.free_level
    del mixture  # its dense arrays would double the peak memory
    order = (
        order_by_size(assigned.responsibilities.T)
        if problem.known_memberships is None
        else np.arange(fit.n_groups)
    )
    assigned = assigned.select_groups(order)
    labels = assigned.responsibilities.argmax(axis=1)
    if cause := describe_nonconvergence(problem, fit):
        warnings.warn(f"EM stopped before converging because {cause}.", ConvergenceWarning, stacklevel=2)
    return Result(
        mixture=replace(build_mixture(scaling, fit, order), temperature=temperature, free_level=free_level),
        posterior=assigned,
        strengths=get_named_lambdas(fit),
        path=path,
        objective_trace=np.array(fit.trace),
        converged=not cause,
        uses_search_labels=uses_search_labels,
        splits=[split.relabel(order, labels) for split in grouping.splits],
        reproducibility=None if grouping.reproducibility is None else grouping.reproducibility[order],
        min_network_size=problem.min_group_size if grouping.splits else 0,
    )
