"""Tables as an xlsx workbook."""

import logging
import math
from collections.abc import Iterator, Mapping
from functools import cache
from io import BytesIO
from itertools import product
from typing import Any

import numpy as np
import pandas as pd

from .xml import escape_illegal_characters

logger = logging.getLogger(__name__)

# Excel's limits. It reports a workbook beyond them as corrupt.
_MAX_SHEET_ROWS = 1_048_576
_MAX_SHEET_COLUMNS = 16_384
_MAX_CELL_LENGTH = 32_767  # UTF-16 code units
_MAX_SHEET_NAME_LENGTH = 31


def build_workbook(tables: Mapping[str, pd.DataFrame]) -> bytes:
    """A file with one sheet for each table. Text is marked as text, so ``MARCH1`` does not become a date.

    A table beyond Excel's limits continues on the sheets ``name (2)``, ``name (3)`` and so on. A longer text
    than a cell can hold is truncated, with a warning.
    """
    from xlsxwriter import Workbook

    make_cell_text = cache(_make_cell_text)

    def write_text(sheet: Any, row: int, column: int, text: str, *_: object) -> int:
        return sheet.write_string(row, column, make_cell_text(text)) if text else 0

    # Without in_memory, patients' values would pass through the system's temporary directory.
    with Workbook(file := BytesIO(), {"in_memory": True, "use_zip64": True}) as workbook:
        for name, table in _split_into_sheets(tables):
            sheet = workbook.add_worksheet(name)
            sheet.add_write_handler(str, write_text)
            sheet.freeze_panes(1, 0)
            sheet.write_row(0, 0, table.columns.tolist())
            for index, (_, values) in enumerate(table.items()):
                sheet.write_column(1, index, _list_cell_values(values))
    return file.getvalue()


def _split_into_sheets(tables: Mapping[str, pd.DataFrame]) -> Iterator[tuple[str, pd.DataFrame]]:
    n_rows = _MAX_SHEET_ROWS - 1  # below the header
    for name, table in tables.items():
        starts = product(range(0, max(len(table), 1), n_rows), range(0, table.shape[1], _MAX_SHEET_COLUMNS))
        for number, (row, column) in enumerate(starts, 1):
            suffix = f" ({number})" * (number > 1)
            block = table.iloc[row : row + n_rows, column : column + _MAX_SHEET_COLUMNS]
            yield name[: _MAX_SHEET_NAME_LENGTH - len(suffix)] + suffix, block


def _list_cell_values(values: pd.Series) -> list[object]:
    """Python's types, with None for a missing value and text for an infinite one."""
    return [
        None if is_missing else str(value) if value in (math.inf, -math.inf) else _unbox(value)
        for value, is_missing in zip(values.tolist(), values.isna().tolist(), strict=True)
    ]


def _unbox(value: object) -> object:
    return value.item() if isinstance(value, np.generic) else value


def _make_cell_text(text: str) -> str:
    text = escape_illegal_characters(text)
    encoded = text.encode("utf-16-le")
    if len(encoded) <= 2 * _MAX_CELL_LENGTH:
        return text
    logger.warning(
        "A text of %d characters exceeds Excel's limit of %d a cell, and is truncated in the workbook. "
        "A .tsv or .csv file holds all of it.",
        len(text),
        _MAX_CELL_LENGTH,
    )
    return encoded[: 2 * (_MAX_CELL_LENGTH - 1)].decode("utf-16-le", "ignore") + "…"
