"""A gene's response to a regulator, which need not be linear: an amplification is more than two gains."""

import numpy as np

from .._numerics.compile import kernel
from .._numerics.scaling import standardise
from . import constants
from .cohort import GroupedCohort
from .estimates import compute_excess_fraction

_MIN_VARIANCE_FRACTION = 1e-10  # of a term: what is left of it below this is rounding error


def compute_response_basis(regulators: np.ndarray, nuisance: np.ndarray) -> np.ndarray:
    """m × RESPONSE_TERMS × n orthonormal terms for m regulators: the z-score, then powers of its asinh.

    The inverse hyperbolic sine keeps a few high amplifications from taking all of the curvature. The terms
    are orthogonal to the orthonormal rows of ``nuisance``, which span the constant. A regulator with k levels
    has k − 1 terms, and the others are zero.
    """
    scores = standardise(regulators.astype(np.float32, copy=False))
    magnitudes = np.abs(scores)
    # NumPy's logarithm uses vector instructions, and its arcsinh may not.
    compressed = np.copysign(np.log(magnitudes + np.sqrt(magnitudes * magnitudes + 1)), scores)
    basis = np.empty((len(scores), constants.RESPONSE_TERMS, scores.shape[1]), dtype=np.float32)
    _write_response_basis(scores, compressed, np.ascontiguousarray(nuisance, dtype=float), basis)
    return basis


@kernel
def _write_response_basis(
    scores: np.ndarray, compressed: np.ndarray, nuisance: np.ndarray, out: np.ndarray
) -> None:
    """Modified Gram-Schmidt in double precision, since the powers are nearly collinear."""
    n_regulators, n_terms, n = out.shape
    basis = np.empty((n_terms, n))
    term = np.empty(n)
    for regulator in range(n_regulators):
        for index in range(n_terms):
            values = basis[index]
            source = compressed[regulator] if index else scores[regulator]
            total = 0.0
            for i in range(n):
                term[i] = term[i] * source[i] if index > 1 else source[i]
                values[i] = term[i]
                total += term[i] * term[i]
            for j in range(len(nuisance) + index):
                earlier = nuisance[j] if j < len(nuisance) else basis[j - len(nuisance)]
                product = 0.0
                for i in range(n):
                    product += values[i] * earlier[i]
                for i in range(n):
                    values[i] -= product * earlier[i]
            left = 0.0
            for i in range(n):
                left += values[i] * values[i]
            scale = 1 / np.sqrt(left) if left > _MIN_VARIANCE_FRACTION * total else 0.0
            for i in range(n):
                values[i] *= scale
                out[regulator, index, i] = values[i]


def remove_cis_responses(
    residuals: np.ndarray, cohort: GroupedCohort, cell: slice, loci: np.ndarray
) -> np.ndarray:
    """One cell's p × n residuals, less what still follows their cis regulators beyond chance.

    That is mostly curvature. Left in, it would join the genes of one amplicon more strongly in the group that
    has more amplifications.
    """
    n = residuals.shape[1]
    residuals = residuals - residuals.mean(axis=1, keepdims=True)
    for column in loci.T:
        genes = np.flatnonzero(column >= 0)
        regulators = cohort.unadjusted_regulators[column[genes], cell]
        basis = compute_response_basis(regulators, np.full((1, n), n**-0.5))
        values = residuals[genes].astype(np.float32)
        coefficients = np.vecdot(basis, values[:, None])
        # The null variance includes what the response explains, so a tiny cell has no significant response.
        scale = np.sqrt(np.maximum(np.vecdot(values, values) / max(n - 1, 1), 1e-30))
        term_counts = np.maximum(np.count_nonzero(coefficients, axis=1), 1)
        fractions = compute_excess_fraction(coefficients.T / scale, term_counts, 1)
        at = np.flatnonzero(fractions)
        residuals[genes[at]] -= np.einsum("g,gd,gdn->gn", fractions[at], coefficients[at], basis[at])
    return residuals
