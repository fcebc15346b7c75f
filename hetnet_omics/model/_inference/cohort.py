"""The input of the tests: sorted by group, standardised, and adjusted for the covariates."""

from dataclasses import dataclass, replace
from itertools import chain, pairwise

import numpy as np
from scipy import linalg

from .._numerics.scaling import standardise, standardise_with_scale
from .._numerics.strata import find_strata
from . import constants
from .estimates import compute_excess_fraction

MIN_DEGREES_OF_FREEDOM = 4  # in a smaller group, the variance of a correlation cannot be estimated


@dataclass(frozen=True, kw_only=True)
class GroupedCohort:
    """n samples as columns, sorted by group and then by stratum.

    A cell is one group's samples in one stratum. Expression and regulators have mean zero in each cell.
    """

    expression: np.ndarray  # p × n
    regulators: np.ndarray  # q × n
    unadjusted: np.ndarray  # p × n: expression with its groups' means and its covariates' effects
    unadjusted_regulators: np.ndarray  # q × n z-scores in the whole cohort, in single precision
    covariates: np.ndarray  # c × n
    strata: np.ndarray  # n codes
    members: list[slice]  # K
    degrees_of_freedom: np.ndarray  # K: samples, less what the means and the covariates take
    order: np.ndarray  # n: each column's row in the input
    gene_scale: np.ndarray  # p
    regulator_scale: np.ndarray  # q

    @property
    def usable(self) -> list[int]:
        """The groups that are large enough to test."""
        return np.flatnonzero(self.degrees_of_freedom >= MIN_DEGREES_OF_FREEDOM).tolist()

    @property
    def comparable(self) -> list[int]:
        """The groups that are large enough to compare in variances, network and regulation."""
        return [
            group for group in self.usable if len(self.get_samples(group)) >= constants.MIN_COMPARED_SAMPLES
        ]

    @property
    def selecting(self) -> list[int]:
        """The groups in which predictors are selected."""
        return self.comparable or self.usable

    def get_cells(self, group: int) -> list[slice]:
        """The columns of a group in each stratum that has any."""
        return _split_by_stratum(self.members[group], self.strata)

    def select_stratum(self, stratum: int) -> GroupedCohort:
        """The cohort of one stratum's samples."""
        is_inside = self.strata == stratum
        if is_inside.all():
            return self
        sizes = np.array([is_inside[rows].sum() for rows in self.members])
        matrices = ("expression", "regulators", "unadjusted", "unadjusted_regulators", "covariates")
        return replace(
            self,
            **{name: getattr(self, name).compress(is_inside, axis=1) for name in matrices},
            strata=self.strata[is_inside],
            order=self.order[is_inside],
            members=[slice(start, stop) for start, stop in pairwise([0, *sizes.cumsum()])],
            degrees_of_freedom=np.minimum(sizes - 1, self.degrees_of_freedom),
        )

    def adjust_like_expression(self, values: np.ndarray) -> np.ndarray:
        """Rows over the sorted samples, less the cells' means and the covariates' effects."""
        cells = [cell for group in range(len(self.members)) for cell in self.get_cells(group)]
        basis = compute_row_basis(_centre_within_cells(self.covariates, cells))
        return _project_out(basis, _centre_within_cells(values, cells), self.members)

    def pool_groups(self) -> GroupedCohort:
        """The same samples as one group, in which to choose regulators.

        Where a gene's variances clearly differ, each group is weighted by its precision. What is chosen then
        is independent of random differences in slopes, even if one group is noisier.
        """
        members = [self.members[group] for group in self.selecting]
        degrees_of_freedom = self.degrees_of_freedom[self.selecting]
        squares = [self.expression[:, rows] ** 2 for rows in members]
        variances = np.maximum([values.mean(axis=1) for values in squares], 1e-9)
        logs = np.log(variances / np.average(variances, axis=0, weights=degrees_of_freedom))
        relative_errors = np.maximum([values.std(axis=1) for values in squares], 1e-9) / variances
        logs *= compute_excess_fraction(
            logs / relative_errors * np.sqrt(degrees_of_freedom)[:, None],
            len(members) - 1,
            len(self.expression),
        )
        expression = np.zeros_like(self.expression)
        for rows, log in zip(members, logs, strict=True):
            expression[:, rows] = self.expression[:, rows] * np.exp(-log)[:, None]
        all_samples = [slice(0, len(self.order))]
        return replace(
            self,
            expression=expression,
            members=all_samples,
            degrees_of_freedom=degrees_of_freedom.sum(keepdims=True),
        )

    def get_samples(self, *groups: int, max_samples: int | None = None) -> np.ndarray:
        """The columns of these groups, evenly thinned to ``max_samples`` of each."""
        group_columns = (np.arange(self.members[group].start, self.members[group].stop) for group in groups)
        return np.concatenate(
            [
                columns if max_samples is None else thin_evenly(columns, max_samples)
                for columns in group_columns
            ]
        )


def thin_evenly(values: np.ndarray, max_samples: int) -> np.ndarray:
    """At most ``max_samples`` of the values, evenly spaced."""
    return values[np.linspace(0, len(values) - 1, min(max_samples, len(values))).round().astype(int)]


def build_grouped_cohort(
    expression: np.ndarray, regulators: np.ndarray, covariates: np.ndarray, groups: np.ndarray, n_groups: int
) -> GroupedCohort:
    """The cohort of arrays that have samples as rows. The covariates' effects are common to the groups."""
    genes, gene_scale = standardise_with_scale(expression.T.astype(float, copy=False))
    # The order within a group is the data's own, so that no result depends on the order of the input.
    strata = find_strata(covariates)
    order = np.lexsort((genes.sum(axis=0), strata, groups))
    strata = strata[order]
    edges = np.searchsorted(groups[order], np.arange(n_groups + 1))
    members = [slice(start, stop) for start, stop in pairwise(edges)]
    group_cells = [_split_by_stratum(rows, strata) for rows in members]
    cells = list(chain.from_iterable(group_cells))
    loci, regulator_scale = standardise_with_scale(regulators.T.astype(float, copy=False))
    genes = genes.take(order, axis=1)
    loci = loci.take(order, axis=1)
    design = standardise(covariates.T.astype(float, copy=False)).take(order, axis=1)
    basis = compute_row_basis(_centre_within_cells(design, cells))
    return GroupedCohort(
        expression=_project_out(basis, _centre_within_cells(genes, cells), members),
        regulators=_project_out(basis, _centre_within_cells(loci, cells), members),
        unadjusted=genes,
        unadjusted_regulators=loci.astype(np.float32),
        covariates=design,
        strata=strata,
        members=members,
        degrees_of_freedom=np.array(
            [
                rows.stop - rows.start - max(len(parts), 1) - np.sum(basis[:, rows] ** 2)
                for rows, parts in zip(members, group_cells, strict=True)
            ]
        ),
        order=order,
        gene_scale=gene_scale,
        regulator_scale=regulator_scale,
    )


def compute_row_basis(values: np.ndarray) -> np.ndarray:
    """Orthonormal rows that span the same space."""
    return linalg.orth(values.T, rcond=1e-8).T if values.size else values


def _split_by_stratum(rows: slice, strata: np.ndarray) -> list[slice]:
    starts = rows.start + np.flatnonzero(np.diff(strata[rows], prepend=-1))
    return [slice(start, stop) for start, stop in pairwise([*starts, rows.stop])]


def _centre_within_cells(values: np.ndarray, cells: list[slice]) -> np.ndarray:
    centred = np.zeros_like(values)
    for rows in cells:
        centred[:, rows] = values[:, rows] - values[:, rows.start, None]
        centred[:, rows] -= centred[:, rows].mean(axis=1, keepdims=True)
    return centred


def _project_out(basis: np.ndarray, values: np.ndarray, members: list[slice]) -> np.ndarray:
    """The rows less their projection on ``basis``. A row that was constant in a group stays so."""
    if not len(basis):
        return values
    adjusted = values - (values @ basis.T) @ basis
    for rows in members:
        adjusted[~values[:, rows].any(axis=1), rows] = 0.0
    return adjusted
