"""Worker processes. joblib keeps them between calls that ask for them in the same way."""

import os
import pkgutil
import threading
import time
import warnings
from collections.abc import Generator, Iterator, Sequence
from contextlib import contextmanager, suppress

import psutil
from joblib import Parallel, delayed, effective_n_jobs

from ._garbage import tune_garbage_collector

_MAX_PRELOADED_WORKERS = 8  # Of more, some would take the memory and get no work.


def open_worker_pool(n_jobs: int) -> Parallel:
    """Runs calls one to a worker, and yields their results as they end."""
    kwargs = {
        "batch_size": 1,
        "max_nbytes": None,
        "initializer": _initialize_worker,
        "initargs": (os.getpid(),),
    }
    return Parallel(n_jobs=n_jobs, return_as="generator_unordered", **kwargs)


@contextmanager
def cancel_on_exit[T](results: Generator[T]) -> Iterator[Generator[T]]:
    """Cancel those of a pool's calls whose ``results`` the block has not read, as after an error."""
    try:
        yield results
    finally:
        with warnings.catch_warnings(action="ignore"):  # joblib warns of them
            results.close()


@contextmanager
def preload_workers(n_jobs: int, names: Sequence[str]) -> Iterator[None]:
    """Let the workers start and import ``names``, such as ``"package:function"``, while the block runs."""
    n_workers = effective_n_jobs(n_jobs)
    if not 1 < n_workers <= _MAX_PRELOADED_WORKERS:
        yield
        return
    calls = (delayed(_import_names)(names) for _ in range(n_workers))
    with cancel_on_exit(open_worker_pool(n_jobs)(calls)) as results:
        try:
            yield
        except Exception:
            list(results)  # Cancelling a call just after its submission can raise in joblib's manager thread.
            raise
        list(results)


def _import_names(names: Sequence[str]) -> None:
    for name in names:
        pkgutil.resolve_name(name)


def _initialize_worker(parent_pid: int) -> None:
    tune_garbage_collector()
    _watch_parent_process(parent_pid)


def _watch_parent_process(parent_pid: int) -> None:
    """Let a local worker exit when its parent is killed, which gives the parent no time to stop it."""

    def poll_parent() -> None:
        with suppress(psutil.NoSuchProcess):
            parent = psutil.Process(parent_pid)
            while parent.is_running() and parent.status() != psutil.STATUS_ZOMBIE:
                time.sleep(0.5)
        os._exit(1)

    threading.Thread(target=poll_parent, daemon=True).start()
