"""Single populations with the new cohort's correlations, slopes and values of each gene."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import batched

import numpy as np
from scipy import linalg

from ...model import numerics
from .._prediction.assign import assign_samples
from .new_cohort import NewCohort

# Values of genes and regulators in one assignment. Each factorises the model, however many it assigns.
_BATCH_SIZE = 2**24


@dataclass(frozen=True)
class Population:
    """The new cohort or a null replicate of it, on the shared genes."""

    cohort: NewCohort
    bases: list[np.ndarray]  # for each gene, orthonormal rows that span its predictors
    scores: np.ndarray  # shared genes × n: normal scores
    codes: np.ndarray  # n groups
    gene_folds: Sequence[np.ndarray]  # sets of indices among the shared genes
    fold_codes: np.ndarray  # folds × n: the groups with each fold held out of the assignment

    @classmethod
    def from_cohort(cls, cohort: NewCohort, gene_folds: Sequence[np.ndarray] = ()) -> Population:
        """A gene's predictors are the covariates, its cis regulators, and its regulators in the reference."""
        scores = numerics.compute_normal_scores(cohort.expression.T[cohort.has_gene])
        has_effect = np.asarray(cohort.fit.coefficients.any(axis=0))[
            np.ix_(cohort.has_gene, cohort.has_regulator)
        ]
        common = np.column_stack([np.ones(len(cohort.rows)), numerics.standardise(cohort.design, axis=0)])
        regulators = numerics.standardise(cohort.regulators[:, cohort.has_regulator], axis=0)
        loci = np.nan_to_num(cohort.loci[:, cohort.has_gene])
        loci = numerics.standardise(loci.reshape(len(loci), -1), axis=0).reshape(loci.shape)
        bases = [
            linalg.orth(np.hstack([common, loci[:, gene], regulators[:, regulator_mask]])).T
            for gene, regulator_mask in enumerate(has_effect)
        ]
        codes = _assign_equal_sizes(cohort, cohort.expression[None], gene_folds)[0]
        return cls(cohort, bases, scores, cohort.codes, gene_folds, codes)

    @cached_property
    def residuals(self) -> np.ndarray:
        """What each gene's predictors leave of its scores."""
        pairs = zip(self.bases, self.scores, strict=True)
        return self.scores - np.array([(basis @ gene) @ basis for basis, gene in pairs])

    def draw_null_replicates(self, count: int, rng: np.random.Generator) -> Iterator[Population]:
        """Draw normal residuals, give each gene its own values in that order, and assign the patients."""
        cohort = self.cohort
        copula = numerics.GaussianCopula.from_residuals((self.scores - self.residuals).T, self.residuals.T)
        sorted_scores = np.sort(self.scores)
        sorted_expression = np.sort(cohort.expression.T[cohort.has_gene])
        held_out = [np.empty(0, dtype=int), *self.gene_folds]
        batch_size = max(_BATCH_SIZE // (cohort.expression.size + cohort.regulators.size), 1)
        for batch in batched(range(count), batch_size, strict=False):
            scores = []
            expression = np.full((len(batch), *cohort.expression.shape), np.nan)
            for values in expression:
                ranks = copula.draw_ranks(rng).T
                scores.append(np.take_along_axis(sorted_scores, ranks, axis=1))
                values[:, cohort.has_gene] = np.take_along_axis(sorted_expression, ranks, axis=1).T
            for values, codes in zip(scores, _assign_equal_sizes(cohort, expression, held_out), strict=True):
                yield Population(cohort, self.bases, values, codes[0], self.gene_folds, codes[1:])


def _assign_equal_sizes(
    cohort: NewCohort, expression: np.ndarray, held_out: Sequence[np.ndarray]
) -> np.ndarray:
    """B × sets × n groups of B × n × p ``expression``, without each ``held_out`` set of the shared genes.

    Each group, from the smallest up, takes as many patients as it has in the cohort: the likeliest.
    """
    count, n, p = expression.shape
    if not cohort.is_predicted:
        return np.tile(cohort.codes, (count, len(held_out), 1))
    sizes = np.bincount(cohort.codes, minlength=len(cohort.fit.groups))
    predictors = [np.tile(values, (count, 1)) for values in (cohort.regulators, cohort.covariates)]
    codes = np.full((len(held_out), count, n), -1)
    for genes, set_codes in zip(held_out, codes, strict=True):
        values = expression.reshape(-1, p).copy()
        values[:, np.flatnonzero(cohort.has_gene)[genes]] = np.nan
        posterior = assign_samples(cohort.fit, values, *predictors)
        logs = np.log(np.maximum(posterior.responsibilities, np.finfo(float).tiny)).reshape(count, n, -1)
        for code in np.argsort(sizes):
            margins = logs[..., code] - np.delete(logs, code, axis=2).max(axis=2)
            likeliest = np.argsort(np.where(set_codes < 0, -margins, np.inf))[:, : sizes[code]]
            np.put_along_axis(set_codes, likeliest, code, axis=1)
    return codes.swapaxes(0, 1)
