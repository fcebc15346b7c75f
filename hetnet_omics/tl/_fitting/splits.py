"""The tested splits, with the names of their genes and regulators."""

from collections.abc import Sequence

import pandas as pd

from ..._genes.positions import format_region_names
from ...model import SplitRecord
from .inputs import Inputs


def name_splits(inputs: Inputs, splits: Sequence[SplitRecord]) -> pd.DataFrame:
    """The records as the table of a fit. The sides stay group indices, so that groups can be renamed."""
    if not splits:
        return pd.DataFrame()
    genes = pd.concat([block.genes for block in inputs.blocks]).index
    regulators = [inputs.regulators.iloc[list(split.regulators)] for split in splits]
    table = pd.DataFrame(map(vars, splits)).drop(columns=["regulators", "second_fraction"])
    return table.assign(
        genes=[", ".join(map(str, genes[list(split.genes)])) for split in splits],
        regulator=["".join(map(str, found.index[:1])) for found in regulators],
        region=format_region_names(found["feature"] for found in regulators),
    )
