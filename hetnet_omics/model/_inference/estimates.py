"""Estimates with Student-t errors, and their tests."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cache
from typing import Any

import numpy as np
from scipy import special

from . import constants

# The logarithm of Student's quantile is nearly linear in 1 / ν, so these knots give it to six digits.
_INVERSE_DEGREES = np.linspace(1e-9, 4, 4000)


@cache
def _tabulate_log_quantiles(alpha: float) -> np.ndarray:
    return np.log(special.stdtrit(1 / _INVERSE_DEGREES, 1 - alpha / 2))


@dataclass(frozen=True)
class Estimates:
    """Arrays of one shape. All three are NaN where there is no estimate."""

    value: np.ndarray
    error: np.ndarray
    degrees_of_freedom: np.ndarray

    @classmethod
    def make_missing(cls, *shape: int) -> Estimates:
        """Arrays to fill."""
        return cls(*np.full((3, *shape), np.nan))

    def __getitem__(self, index: Any) -> Estimates:
        return Estimates(*(values[index] for values in vars(self).values()))

    def __setitem__(self, index: Any, other: Estimates) -> None:
        for name, values in vars(self).items():
            values[index] = getattr(other, name)

    def __sub__(self, other: Estimates) -> Estimates:
        """The difference between independent estimates, with Welch's degrees of freedom."""
        error = np.hypot(self.error, other.error)
        inverse = (self.error / error) ** 4 / self.degrees_of_freedom + (
            other.error / error
        ) ** 4 / other.degrees_of_freedom
        return Estimates(self.value - other.value, error, 1 / inverse)

    @classmethod
    def from_weighted_mean(cls, parts: Sequence[Estimates], weights: np.ndarray) -> Estimates:
        """The mean of independent estimates, with Satterthwaite's degrees of freedom. NaN is left out."""
        if len(parts) == 1:
            return parts[0]
        value, error, degrees_of_freedom = np.stack([list(vars(part).values()) for part in parts], axis=1)
        fractions = np.where(np.isnan(value), 0, weights[:, None])
        with np.errstate(divide="ignore", invalid="ignore"):
            fractions = fractions / fractions.sum(axis=0)
            variances = (fractions * np.nan_to_num(error)) ** 2
            variance = variances.sum(axis=0)
            return cls(
                np.sum(fractions * np.nan_to_num(value), axis=0),
                np.sqrt(variance),
                variance**2 / np.nansum(variances**2 / degrees_of_freedom, axis=0),
            )

    @property
    def pvalue(self) -> np.ndarray:
        """The two-sided p-value against zero."""
        return 2 * special.stdtr(self.degrees_of_freedom, -np.abs(self.value) / self.error)

    @property
    def margin(self) -> np.ndarray:
        """Half the width of the interval."""
        log_quantiles = _tabulate_log_quantiles(constants.ALPHA)
        return self.error * np.exp(np.interp(1 / self.degrees_of_freedom, _INVERSE_DEGREES, log_quantiles))

    def compute_detectable_size(self, n_tests: float) -> float:
        """The size at which a typical one would be found four times in five, were it the only one."""
        if np.isnan(self.error).all():
            return np.nan
        quantiles = special.stdtrit(
            np.nanmedian(self.degrees_of_freedom), [constants.ALPHA / 2 / n_tests, 1 - constants.POWER]
        )
        return float(-quantiles.sum() * np.nanmedian(self.error))


def compute_excess_fraction(
    scores: np.ndarray, degrees_of_freedom: int | np.ndarray, n_tests: int
) -> np.ndarray:
    """The fraction of the groups' summed squared scores that exceeds the threshold of a test."""
    critical_value = special.chdtri(degrees_of_freedom, constants.ALPHA / n_tests)
    return 1 - critical_value / np.maximum(np.nansum(scores**2, axis=0), critical_value)
