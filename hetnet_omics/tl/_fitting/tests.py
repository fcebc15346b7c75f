"""Adding the intervals and tests to a fit."""

from dataclasses import replace

import numpy as np
import pandas as pd

from ..._schema.fit import Fit
from ...model import inference, numerics
from .inputs import Inputs


def attach_tests(fit: Fit, inputs: Inputs, tests: inference.Tests | None) -> Fit:
    """The fit with the output of stage 3, if that has run."""
    if tests is None:
        return fit
    if fit.settings.get("lambda_network") is not None:
        tests = replace(tests, edges=_restrict_to_support(tests.edges, fit, "precisions"))
    if fit.settings.get("lambda_regulation") is not None:
        tests = replace(tests, slopes=_restrict_to_support(tests.slopes, fit, "coefficients"))
    return replace(
        fit,
        tests=tests.to_mapping(),
        alternatives=_merge_alternatives(fit, tests.alternatives, inputs.arrays.regulators),
    )


def _restrict_to_support(
    entries: inference.CoefficientTable, fit: Fit, name: str
) -> inference.CoefficientTable:
    """Whoever sets a strength asks for that sparsity, so what it removes does not pass."""
    kept = fit.get_entries(name, entries.rows, entries.columns) != 0
    multiplicity = np.where(kept.any(axis=0), entries.multiplicity, np.nan)
    return replace(
        entries,
        qvalue=np.where(kept, entries.qvalue, 1),
        adjusted_qvalue=np.where(kept, entries.adjusted_qvalue, np.maximum(entries.adjusted_qvalue, 1)),
        multiplicity=multiplicity,
    )


def _merge_alternatives(fit: Fit, positions: np.ndarray, values: np.ndarray) -> pd.DataFrame:
    """The fit's table of alternatives, with those of the tested slopes."""
    genes = fit.genes.index
    regulators = fit.regulators.index
    names = {"gene": genes, "regulator": regulators, "alternative": regulators}
    tested = pd.DataFrame({column: names[column][at] for column, at in zip(names, positions.T, strict=True)})
    involved, indices = np.unique(positions[:, 1:], return_inverse=True)
    scores = numerics.standardise(values.T[involved])
    correlations = np.array([scores[a] @ scores[b] for a, b in indices.tolist()]) / len(values)
    tested["correlation"] = correlations.clip(-1, 1)
    combined = pd.concat([table for table in (fit.alternatives, tested) if len(table)] or [tested])
    return combined.drop_duplicates(list(names), ignore_index=True).astype(dict.fromkeys(names, "category"))
