"""Keeping the garbage collector's time low."""

import atexit
import gc
from collections.abc import Iterator
from contextlib import contextmanager

_COLLECTION_THRESHOLD = 50_000  # new objects between collections; Python's default is 2,000


def tune_garbage_collector() -> None:
    """For a process of our own. Collecting the libraries' objects takes a second at import and at exit."""
    gc.set_threshold(_COLLECTION_THRESHOLD)
    atexit.register(gc.freeze)


@contextmanager
def freeze_garbage_collector() -> Iterator[None]:
    """Exempt the existing objects. Figures have many cycles, and each collection would walk the libraries."""
    gc.freeze()
    try:
        yield
    finally:
        gc.unfreeze()
