"""Remembering small results that are slow to compute, and that tables and figures ask for repeatedly."""

from collections.abc import Callable
from functools import wraps
from typing import Any

import joblib

results: dict[str, Any] = {}  # by a hash of the function's name and arguments; a worker may be sent a copy


def memoize[**P, T](function: Callable[P, T]) -> Callable[P, T]:
    """Cache a pure function by the contents of its arguments. Callers must not change what it returns."""

    @wraps(function)
    def call(*args: P.args, **kwargs: P.kwargs) -> T:
        key = joblib.hash((function.__module__, function.__name__, args, kwargs))
        if key not in results:
            results[key] = function(*args, **kwargs)
        return results[key]

    return call
