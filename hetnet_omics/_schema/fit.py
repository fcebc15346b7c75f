"""The stored form of a fit, and the translation to and from ``.uns``."""

import difflib
from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass, field, fields, replace
from typing import Any

import numpy as np
import pandas as pd
from anndata import AnnData
from scipy import sparse

from .keys import DEFAULT_KEY

FORMAT_VERSION = 3


class _GroupMatrices:
    """A field that reads as K × p × m numbers. It takes that, or their K p rows as a sparse matrix.

    A sparse one is expanded when it is first read, which at thousands of genes takes gigabytes.
    """

    def __set_name__(self, owner: type, name: str) -> None:
        self.slot = f"_{name}"

    def __set__(self, fit: Fit, values: Any) -> None:
        vars(fit)[self.slot] = values

    def __get__(self, fit: Fit | None, owner: type) -> np.ndarray:
        if fit is None:
            raise AttributeError  # tells dataclasses that there is no default
        if sparse.issparse(values := vars(fit)[self.slot]):
            vars(fit)[self.slot] = values.toarray().reshape(len(fit.groups), len(fit.genes), values.shape[1])
        return vars(fit)[self.slot]


@dataclass(frozen=True, kw_only=True)
class Fit:
    """A fitted model on the input's scale, with no patient rows.

    There are K groups, p genes and q regulators. In group ``l``, expression has location
    ``intercepts[l] + coefficients[l] @ x + covariate_effects @ z`` and scatter
    ``inv(precisions[l]) + loadings @ factor_scatters[l] @ loadings.T``.
    """

    method: str
    groups: pd.Index
    genes: pd.DataFrame  # p rows by name: mean, scale
    regulators: pd.DataFrame  # q rows by name: source, feature, mean, scale
    weights: np.ndarray  # K
    intercepts: np.ndarray  # K × p
    coefficients: _GroupMatrices = _GroupMatrices()  # K × p × q
    precisions: _GroupMatrices = _GroupMatrices()  # K × p × p
    loadings: np.ndarray  # p × the rank of the low-rank term
    factor_scatters: np.ndarray | None = None  # K × rank × rank; None for identities
    degrees_of_freedom: float = np.inf
    temperature: float = 1.0  # tempers the posterior, so that its probabilities are calibrated
    free_level: bool = False  # a shift common to a sample's genes does not bear on its group
    covariates: pd.DataFrame = field(default_factory=pd.DataFrame)  # one row a design column
    covariate_effects: np.ndarray = field(default_factory=lambda: np.zeros((0, 0)))  # p × design columns
    # gene, regulator, alternative: regulators that the data cannot tell from the chosen one
    alternatives: pd.DataFrame = field(default_factory=pd.DataFrame)
    # n_groups, lambda_fusion, log_likelihood, n_parameters, criterion, ..., selected
    path: pd.DataFrame = field(default_factory=pd.DataFrame)
    splits: pd.DataFrame = field(default_factory=pd.DataFrame)  # a row a split; sides are index tuples
    # borrows_network, reproducibility: a row for each group, if the groups come from splits
    group_properties: pd.DataFrame = field(default_factory=pd.DataFrame)
    tests: Mapping[str, Any] = field(
        default_factory=dict
    )  # of model.inference.Tests; empty if there are none
    settings: Mapping[str, Any] = field(default_factory=dict)
    strengths: Mapping[str, float] = field(default_factory=dict)
    convergence: Mapping[str, Any] = field(default_factory=dict)
    # How many patients each parameter rests on: see _disclosure/moments.py. Empty in a shareable model.
    predictor_moments: Mapping[str, np.ndarray] = field(default_factory=dict)
    # The reported factors: their own table of `genes`, a `table` by factor, and model.FactorModel's
    # `parameters`. Empty if none were estimated.
    factor_model: Mapping[str, Any] = field(default_factory=dict)
    # The cis slopes of genes outside the network: a row for each group index, gene and regulator.
    other_slopes: pd.DataFrame = field(default_factory=pd.DataFrame)

    @property
    def factors(self) -> pd.Index:
        """The names of the reported factors: see :func:`.factors.read_factors`."""
        count = len(self.factor_model["table"]) if self.factor_model else self.loadings.shape[1]
        return pd.Index([f"factor_{number + 1}" for number in range(count)], dtype=object)

    def __replace__(self, /, **changes: Any) -> Fit:
        """For ``copy.replace``. ``dataclasses.replace`` would expand the sparse matrices."""
        matrices = {name: vars(self)[f"_{name}"] for name in ("coefficients", "precisions")}
        return replace(self, **matrices | changes)

    def get_group_index(self, group: object) -> int:
        """Where the group with this label lies along the first axis of the parameters."""
        if str(group) not in self.groups:
            raise KeyError(f"There is no group {group!r}. The groups are {', '.join(self.groups)}.")
        return int(self.groups.get_loc(str(group)))

    def get_gene_indices(self, genes: str | Iterable[str]) -> np.ndarray:
        """Where these genes lie in the matrices, each once."""
        names = list(dict.fromkeys([genes] if isinstance(genes, str) else genes))
        positions = self.genes.index.get_indexer(names)
        if (positions < 0).any():
            name = names[int(positions.argmin())]
            by_upper_case = {gene.upper(): gene for gene in self.genes.index}
            close = [
                by_upper_case[match] for match in difflib.get_close_matches(str(name).upper(), by_upper_case)
            ]
            hint = f" The nearest names are {', '.join(close)}." if close else ""
            raise KeyError(
                f"{name!r} is not among the {len(self.genes)} genes of the network: it is absent from the "
                f"data, or was left out as unusable.{hint}"
            )
        return positions

    def get_stacked_matrix(self, name: str) -> sparse.csr_matrix:
        """The ``"precisions"`` or ``"coefficients"`` with one group's rows below another's, unexpanded."""
        values = vars(self)[f"_{name}"]
        if sparse.issparse(values):
            return sparse.csr_matrix(values)
        shape = len(self.groups) * len(self.genes), values.shape[2]
        indices = np.flatnonzero(values != 0)  # several times faster than SciPy's search
        return sparse.csr_matrix((values.flat[indices], np.divmod(indices, max(shape[1], 1))), shape)

    def find_support(self, name: str) -> tuple[np.ndarray, np.ndarray]:
        """The rows and columns of the entries that any group has: of the precisions, above the diagonal."""
        stacked = self.get_stacked_matrix(name)
        rows, columns = stacked.nonzero()
        flat = np.unique(rows % len(self.genes) * np.int64(stacked.shape[1]) + columns)
        rows, columns = np.divmod(flat, max(stacked.shape[1], 1))
        kept = rows < columns if name == "precisions" else slice(None)
        return rows[kept], columns[kept]

    def get_entries(self, name: str, rows: np.ndarray, columns: np.ndarray) -> np.ndarray:
        """K × m values of the ``"precisions"`` or ``"coefficients"``."""
        stacked_rows = len(self.genes) * np.arange(len(self.groups))[:, None] + rows
        if not len(rows):
            return np.zeros(stacked_rows.shape)
        values = self.get_stacked_matrix(name)[stacked_rows.ravel(), np.tile(columns, len(self.groups))]
        return np.asarray(values).reshape(stacked_rows.shape)

    def to_uns(self) -> dict[str, Any]:
        """A mapping that survives h5ad and zarr."""
        stored = {
            item.name: self.get_stacked_matrix(item.name)
            if item.type is _GroupMatrices
            else getattr(self, item.name)
            for item in fields(self)
            if item.type is _GroupMatrices or getattr(self, item.name) is not None
        }
        stored["groups"] = self.groups.to_numpy(dtype=object)
        stored["splits"] = _convert_sides(self.splits, lambda side: " ".join(map(str, side)))
        stored["settings"] = {name: value for name, value in self.settings.items() if value is not None}
        return {"format_version": FORMAT_VERSION, **stored}

    @classmethod
    def from_uns(cls, stored: Mapping[str, Any]) -> Fit:
        """The inverse of :meth:`to_uns`."""
        if stored["format_version"] > FORMAT_VERSION:
            raise ValueError(
                f"This fit has format version {stored['format_version']}, and this hetnet_omics reads up to "
                f"version {FORMAT_VERSION}. Upgrade hetnet_omics."
            )
        # Fields that an older format lacks take their defaults.
        values = {item.name: stored[item.name] for item in fields(cls) if item.name in stored}
        values["groups"] = pd.Index([str(label) for label in stored["groups"]])
        if "splits" in values:
            values["splits"] = _convert_sides(values["splits"], lambda side: tuple(map(int, side.split())))
        return cls(**values)


def _convert_sides(splits: pd.DataFrame, convert: Callable[[Any], object]) -> pd.DataFrame:
    """The table of splits with each side converted. h5ad has no ragged column, so a stored side is text."""
    sides = splits.columns.intersection(["side_a", "side_b"])
    return splits.assign(**{column: [convert(side) for side in splits[column]] for column in sides})


def has_fit(adata: AnnData, key: str = DEFAULT_KEY) -> bool:
    """Whether ``.uns[key]`` holds a fit."""
    stored = adata.uns.get(key)
    return isinstance(stored, Mapping) and "format_version" in stored and "precisions" in stored


def read_fit(adata: AnnData, key: str = DEFAULT_KEY) -> Fit:
    """The fit stored under ``key``."""
    if not has_fit(adata, key):
        others = [repr(name) for name in adata.uns if has_fit(adata, name)]
        hint = f"Pass key={' or '.join(others)}." if others else "Run ho.tl.hetcggm(adata) first."
        raise KeyError(f"There is no fit under {key!r}. {hint}")
    return Fit.from_uns(adata.uns[key])
