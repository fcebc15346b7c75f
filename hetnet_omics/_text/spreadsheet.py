"""Tables that a spreadsheet opens without running their text as formulas."""

import csv
import os
import re
from functools import lru_cache
from pathlib import Path

import pandas as pd

from .._atomic import replace_atomically
from .workbook import build_workbook

SEPARATORS = {".tsv": "\t", ".txt": "\t", ".csv": ","}
TABLE_SUFFIXES = (*SEPARATORS, ".xlsx")
# A lone sign and a plain number are not formulas.
_FORMULA = re.compile(r"\A\s*(?:[=@]|[+-](?![\d.]*(?:[eE][+-]?\d+)?\Z))")


def write_table(table: pd.DataFrame, path: str | os.PathLike[str]) -> None:
    """Write the columns of ``table`` in the format of the suffix, one of ``TABLE_SUFFIXES``.

    Text formats cannot mark a cell as text, so there one that looks like a formula gets an apostrophe.
    Booleans are written as TRUE and FALSE, since R reads Python's spelling as text.
    """
    suffix = Path(path).suffix.lower()
    if suffix == ".xlsx":
        with replace_atomically(path) as temporary:
            temporary.write_bytes(build_workbook({"table": table}))
        return
    columns = [_convert_column(values) for _, values in table.items()]
    with replace_atomically(path) as temporary, temporary.open("w", encoding="utf-8", newline="") as file:
        writer = csv.writer(file, delimiter=SEPARATORS[suffix], lineterminator=os.linesep)
        writer.writerow(map(_convert_value, table.columns))
        writer.writerows(zip(*columns, strict=True))


def _convert_column(values: pd.Series) -> list[object]:
    if values.dtype.kind in "iuf":
        # NumPy gives single precision its own shortest text.
        numbers = values.astype(str) if values.dtype == "float32" else values
        return numbers.astype(object).where(values.notna(), None).tolist()
    return list(map(lru_cache(None, typed=True)(_convert_value), values.tolist()))


def _convert_value(value: object) -> object:
    if isinstance(value, str):
        return _FORMULA.sub(r"'\g<0>", value)
    if pd.api.types.is_bool(value):
        return str(value).upper()
    return None if pd.isna(value) else value  # type: ignore[call-overload]
