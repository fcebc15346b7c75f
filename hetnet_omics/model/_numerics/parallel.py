"""The threads of one stage."""

from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from dataclasses import dataclass
from functools import cache
from threading import Event
from typing import Any

from joblib import cpu_count
from threadpoolctl import ThreadpoolController

type ParallelMap = Callable[[Callable[..., Any], Iterable[Any]], Iterable[Any]]


@dataclass(frozen=True)
class ThreadPool:
    """A map over threads, and the event that tells running tasks to stop."""

    map: ParallelMap
    cancelled: Event


def count_threads(n_jobs: int | None) -> int:
    """The number of threads for ``n_jobs``, by joblib's convention."""
    if n_jobs == 0:
        raise ValueError("n_jobs must not be 0. Use 1 for one core, or -1 for all.")
    return 1 if n_jobs is None else n_jobs if n_jobs > 0 else max(cpu_count() + 1 + n_jobs, 1)


@cache
def _get_blas_controller() -> ThreadpoolController:
    """The BLAS libraries of NumPy and SciPy, which ``model`` has loaded. Finding them takes milliseconds."""
    return ThreadpoolController().select(user_api="blas")


@contextmanager
def limit_blas_threads() -> Iterator[None]:
    """One BLAS thread. Further ones would spin between small products, on cores that a pool needs."""
    with _get_blas_controller().limit(limits=1):
        yield


@contextmanager
def open_thread_pool(n_jobs: int | None) -> Iterator[ThreadPool]:
    """A pool of ``n_jobs`` threads. BLAS is limited to one thread, so no result depends on ``n_jobs``."""
    n_threads = count_threads(n_jobs)
    cancelled = Event()
    with limit_blas_threads(), ThreadPoolExecutor(n_threads) as executor:
        try:
            yield ThreadPool(map if n_threads == 1 else executor.map, cancelled)
        finally:
            cancelled.set()
