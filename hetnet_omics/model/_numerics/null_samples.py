"""Samples from one population, for parametric bootstraps."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from scipy.fft import dct

from .scaling import standardise


@dataclass(frozen=True)
class GaussianCopula:
    """One population whose normal scores are ``means`` plus noise with covariance ``root.T @ root``."""

    means: np.ndarray  # n × p
    root: np.ndarray  # r × p

    @classmethod
    def from_residuals(cls, means: np.ndarray, residuals: np.ndarray) -> GaussianCopula:
        """The copula with the sample covariance of centred n × p ``residuals``."""
        n, p = residuals.shape
        return cls(means, (np.linalg.qr(residuals, mode="r") if n > p else residuals) / np.sqrt(n - 1))

    def draw_ranks(self, rng: np.random.Generator) -> np.ndarray:
        """Each column's ranks in one null sample. ``assign_by_rank`` gives them a cohort's own values."""
        scores = self.means + rng.standard_normal((len(self.means), len(self.root))) @ self.root
        order = np.ascontiguousarray(scores.T).argsort()
        ranks = np.empty_like(order)
        np.put_along_axis(ranks, order, np.arange(len(scores)), axis=1)
        return ranks.T


def rotate_samples(rows: np.ndarray, seed: int) -> np.ndarray:
    """Random orthogonal mixtures of the samples (columns): nearly normal, with the rows' own covariance.

    The rotation is a cosine transform of randomly ordered and signed samples, which takes n log n steps.
    """
    rng = np.random.default_rng(seed)
    n = rows.shape[1]
    rotated: np.ndarray = dct(
        rows.take(rng.permutation(n), axis=1) * rng.choice([-1, 1], n).astype(rows.dtype), norm="ortho"
    )
    return rotated


def draw_standardised_noise(shape: tuple[int, ...], seed: int | Sequence[int]) -> np.ndarray:
    """Independent normal rows in single precision, each standardised."""
    return standardise(np.random.default_rng(seed).standard_normal(shape, np.float32))


def draw_whitened_noise(shape: tuple[int, ...], seed: int | Sequence[int]) -> np.ndarray:
    """A random orthogonal frame: the whitened principal components of any one normal population."""
    noise = draw_standardised_noise(shape, seed)
    whitened: np.ndarray = np.linalg.inv(np.linalg.cholesky(noise @ noise.T / shape[1])) @ noise
    return whitened
