"""The data as the estimator sees them, and the bounds that keep the objective finite."""

from dataclasses import dataclass, replace
from functools import cached_property
from threading import Event

import numpy as np

from .. import _constants as constants
from .._dataset import Dataset
from .._grouping import Grouping
from .._numerics.indices import find_nonzero
from .._numerics.ranks import count_max_ties
from .._numerics.scaling import standardise_with_scale
from .._options import Options
from .._result import Mixture
from .solvers.entries import CIS, EDGE, FREE, TRANS
from .solvers.inverse_cache import InverseCache
from .solvers.shapes import PENALTY_KINDS
from .solvers.sparse import SparseStack

_MAX_GENES_IN_FLOAT64 = 400

MAX_SEARCH_SAMPLES = 5000


@dataclass(frozen=True)
class Problem:
    """Features are rows and samples columns. The last row of ``design`` is the intercept's ones."""

    expression: np.ndarray  # p × n
    design: np.ndarray  # (q + 1) × n
    covariates: np.ndarray  # c × n, centred, with orthonormal rows times √n
    regulation_classes: np.ndarray  # p × (q + 1)
    max_diagonals: np.ndarray  # p upper bounds on θ_jj
    min_group_size: float
    known_memberships: np.ndarray | None  # K × n memberships that are given
    options: Options
    class_sizes: np.ndarray  # how many entries of each class a group has; an edge counts once
    log_jacobian: float  # what a sample's log density gains on the input's scale
    cancelled: Event
    inverse_cache: InverseCache | None = None  # for runs of EM that follow each other

    @property
    def n_samples(self) -> int:
        return self.expression.shape[1]

    @property
    def n_genes(self) -> int:
        return self.expression.shape[0]

    @property
    def max_factors(self) -> int:
        """The most hidden factors that the criterion may choose."""
        return min(self.n_genes, self.n_samples) // 4

    @property
    def kind(self) -> int:
        return PENALTY_KINDS[self.options.penalty]

    @property
    def free_intercepts(self) -> bool:
        return not _is_published_objective(self.options)

    @property
    def dtype(self) -> type:
        """The type of the dense arrays that steer the M-step. Parameters are always in double precision."""
        return select_dtype(self.n_genes, self.options)

    @cached_property
    def leverages(self) -> np.ndarray:
        """For each row of the design, the most that one sample adds to its mean square."""
        return np.abs(self.design).max(axis=1) ** 2 / self.n_samples

    @cached_property
    def network_classes(self) -> np.ndarray:
        classes = np.full((self.n_genes, self.n_genes), EDGE, np.int8)
        np.fill_diagonal(classes, FREE)
        return classes

    def draw_search_samples(self, rng: np.random.Generator) -> np.ndarray:
        """All samples, or a random part with 50 of the smallest group that is allowed."""
        n = self.n_samples
        size = max(MAX_SEARCH_SAMPLES, 50 * n // int(self.min_group_size))
        return np.arange(n) if n <= size else np.sort(rng.choice(n, size, replace=False))

    def select_samples(self, samples: np.ndarray) -> Problem:
        """The same problem on some samples, given in ascending order."""
        if len(samples) == self.n_samples:
            return self
        return replace(
            self,
            expression=self.expression.take(samples, axis=1),
            design=self.design.take(samples, axis=1),
            covariates=self.covariates.take(samples, axis=1),
            min_group_size=self.min_group_size * len(samples) / self.n_samples,
            known_memberships=None
            if self.known_memberships is None
            else self.known_memberships.take(samples, axis=1),
        )


@dataclass(frozen=True)
class Scaling:
    """The transformation back to the input's scale."""

    gene_ranks: np.ndarray  # each input gene's row in the problem
    gene_means: np.ndarray
    gene_scales: np.ndarray
    regulator_means: np.ndarray  # of the design's rows
    regulator_scales: np.ndarray
    design_rows: np.ndarray  # for each regulator, its row of the design, or -1 if it is constant
    cis_mask: np.ndarray  # input genes by regulators
    covariate_means: np.ndarray
    covariate_basis: np.ndarray  # maps centred covariates to the problem's
    initial_effects: np.ndarray  # least-squares covariate effects, already removed from the expression

    def restore(
        self,
        mixing_weights: np.ndarray,
        coefficients: SparseStack,
        precisions: SparseStack,
        effects: np.ndarray,
        loadings: np.ndarray,
        nu: float,
    ) -> Mixture:
        """Parameters of the problem as a mixture on the input's scale."""
        scales = self.gene_scales
        ranks = self.gene_ranks
        genes = np.argsort(ranks)
        effects = (self.initial_effects + effects * scales[:, None]) @ self.covariate_basis
        rows = coefficients.rows
        columns = coefficients.columns
        values = coefficients.values * scales[rows] / np.append(self.regulator_scales, 1)[columns]
        at_origin = coefficients._replace(values=values).multiply(
            np.append(-self.regulator_means, 1)[:, None]
        )
        intercepts = at_origin[:, :, 0] + self.gene_means - effects @ self.covariate_means

        is_slope = columns < len(self.regulator_means)
        rows = rows[is_slope]
        columns = columns[is_slope]
        slopes = np.zeros((len(mixing_weights), len(genes), len(self.design_rows)))
        slopes[:, genes[rows], self._attribute_slopes(rows, columns)] = values[:, is_slope]

        rows = precisions.rows
        columns = precisions.columns
        networks = np.zeros((len(mixing_weights), len(genes), len(genes)))
        networks[:, genes[rows], genes[columns]] = precisions.values / (scales[rows] * scales[columns])
        return Mixture(
            weights=mixing_weights,
            intercepts=intercepts.take(ranks, axis=1),
            coefficients=slopes,
            precisions=networks,
            covariate_effects=effects[ranks],
            loadings=(loadings * scales[:, None])[ranks],
            degrees_of_freedom=nu,
        )

    def _attribute_slopes(self, genes: np.ndarray, rows: np.ndarray) -> list[int]:
        """For each effect, one of the identical regulators behind its row: the gene's own, or the first."""
        design_rows = self.design_rows.tolist()
        first = {row: regulator for regulator, row in reversed(list(enumerate(design_rows)))}
        cis_genes, cis_regulators = find_nonzero(self.cis_mask)
        pairs = zip(
            self.gene_ranks[cis_genes].tolist(), self.design_rows[cis_regulators].tolist(), strict=True
        )
        cis_regulator_of = dict(zip(pairs, cis_regulators.tolist(), strict=True))
        return [
            cis_regulator_of.get(pair, first[pair[1]])
            for pair in zip(genes.tolist(), rows.tolist(), strict=True)
        ]


def select_dtype(n_genes: int, options: Options) -> type:
    """Single precision where dense products take most of the time."""
    return np.float32 if n_genes > _MAX_GENES_IN_FLOAT64 and options.solver != "admm" else np.float64


def count_classes(regulation_classes: np.ndarray) -> np.ndarray:
    """How many entries of each class one group has."""
    sizes = np.array([np.count_nonzero(regulation_classes == kind) for kind in range(TRANS + 1)], float)
    sizes[EDGE] = len(regulation_classes) * (len(regulation_classes) - 1) / 2
    return sizes


def _is_published_objective(options: Options) -> bool:
    return options.noise == "gaussian" and not options.backbone and not options.standardize


def _compute_variance_floors(expression: np.ndarray) -> np.ndarray:
    """The minimum conditional variance of each gene (row), as a fraction of its variance.

    A value that a fraction f of the samples repeat, such as a detection limit, stands for an interval
    about 3f standard deviations wide. No group may claim more precision than that.
    """
    tied_fraction = (count_max_ties(expression) - 1) / expression.shape[1]
    return np.clip((3 * tied_fraction) ** 2, *constants.VARIANCE_FLOORS)


def _compute_canonical_gene_order(expression: np.ndarray) -> np.ndarray:
    """Genes (columns) by a statistic that ignores their units, so that the fit ignores their order too."""
    centred = expression - expression.mean(axis=0, dtype=np.float64)
    return np.argsort(np.round(np.abs(centred).mean(axis=0) / centred.std(axis=0), 10), kind="stable")


def _build_unique_design(regulators: np.ndarray, gene: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """A design of the distinct, varying regulators and a row of ones; and each regulator's row in it.

    Rows are in order of their correlation with one ``gene``, so that the input's order breaks no ties.
    """
    varying = np.flatnonzero(np.ptp(regulators, axis=0) > 0)
    products = ((gene - gene.mean()) / gene.std() @ regulators)[varying]
    correlations = products / regulators.std(axis=0, dtype=np.float64)[varying] / len(gene)
    seen: dict[bytes, int] = {}
    rows = np.full(regulators.shape[1], -1)
    for m in varying[np.argsort(np.round(correlations, 10), kind="stable")]:
        rows[m] = seen.setdefault(regulators[:, m].astype(np.float64).tobytes(), len(seen))
    design = np.ones((len(seen) + 1, len(regulators)))
    for values, row in seen.items():
        design[row] = np.frombuffer(values)
    return design, rows


def _transform_rows(rows: np.ndarray, options: Options) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """The rows on the objective's scale, with the means and scales that were removed."""
    means = np.zeros(len(rows)) if _is_published_objective(options) else rows.mean(axis=1)
    if not options.standardize:
        return rows - means[:, None], means, np.ones(len(rows))
    standardised, scales = standardise_with_scale(rows)
    return standardised, means, scales


def prepare_problem(
    data: Dataset, options: Options, cancelled: Event | None = None
) -> tuple[Problem, Scaling]:
    """Standardise ``data`` into a problem. EM on that problem stops when ``cancelled`` is set."""
    expression = data.expression
    regulators = data.regulators
    covariates = data.covariates
    n, p = expression.shape
    gene_order = _compute_canonical_gene_order(expression)
    gene_ranks = np.argsort(gene_order)
    y = np.ascontiguousarray(expression.T[gene_order], dtype=np.float64)
    floors = _compute_variance_floors(y)
    design, design_rows = _build_unique_design(regulators, y[0])

    covariate_means = covariates.mean(axis=0)
    basis = np.linalg.inv(np.linalg.qr(covariates - covariate_means, mode="r")).T * np.sqrt(n)
    z = basis @ (covariates - covariate_means).T
    initial_effects = y @ z.T / n
    if len(z):
        y -= initial_effects @ z

    is_published = _is_published_objective(options)
    y, gene_means, gene_scales = _transform_rows(y, options)
    design[:-1], regulator_means, regulator_scales = _transform_rows(design[:-1], options)

    classes = np.full((p, len(design)), TRANS, dtype=np.int8)
    cis_genes, cis_regulators = find_nonzero(data.cis_mask & (design_rows >= 0))
    classes[gene_ranks[cis_genes], design_rows[cis_regulators]] = CIS
    classes[:, -1] = TRANS if is_published else FREE
    problem = Problem(
        expression=y,
        design=design,
        covariates=z,
        regulation_classes=classes,
        max_diagonals=1 / (floors * y.var(axis=1)),
        min_group_size=options.min_group_size
        or max(constants.MIN_GROUP_SIZE, int(constants.MIN_GROUP_FRACTION * n)),
        known_memberships=None
        if data.known_groups is None
        else Grouping.from_labels(data.known_groups).memberships,
        options=options,
        class_sizes=count_classes(classes),
        log_jacobian=-float(np.log(gene_scales).sum()),
        cancelled=cancelled or Event(),
    )
    scaling = Scaling(
        gene_ranks=gene_ranks,
        gene_means=gene_means,
        gene_scales=gene_scales,
        regulator_means=regulator_means,
        regulator_scales=regulator_scales,
        design_rows=design_rows,
        cis_mask=data.cis_mask,
        covariate_means=covariate_means,
        covariate_basis=basis,
        initial_effects=initial_effects,
    )
    return problem, scaling
