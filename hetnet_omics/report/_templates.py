"""Filling the templates in ``page/``, with numbers and names as a reader expects them."""

import base64
import json
import math
from collections.abc import Iterable, Mapping
from pathlib import Path
from typing import Any

import jinja2
import numpy as np
import pandas as pd

from .._disclosure.counts import MIN_PATIENTS
from .._stats.log_rank import format_log_rank_pvalue
from .._text.group_status import format_non_distinct_reason
from .._text.pvalues import format_pvalue
from .._text.titles import format_column_title, format_source_title, upper_first
from ._factors import format_factor_title
from ._privacy import format_total_events


def render_template(template: str, column_titles: Mapping[str, str], /, **values: Any) -> str:
    """A page as text. ``column_titles`` override the titles that the names of ``.obs`` columns give."""

    def format_title(name: str) -> str:
        return format_column_title(column_titles.get(name, name))

    environment = jinja2.Environment(
        loader=jinja2.FileSystemLoader(Path(__file__).parent / "page"),
        autoescape=True,
        undefined=jinja2.StrictUndefined,
    )
    environment.policies["json.dumps_kwargs"] = {"separators": (",", ":"), "allow_nan": False}
    environment.filters |= {
        "base64": lambda data: base64.b64encode(data).decode(),
        "cell": _format_cell,
        "column_title": format_title,
        "factor_title": format_factor_title,
        "count": lambda n, noun: f"{int(n):,} {noun}{'s' * (int(n) != 1)}",
        "extract": lambda key, mapping: mapping[key],
        "join_words": _join_words,
        "non_distinct_reason": lambda confounder, **options: format_non_distinct_reason(
            confounder and format_title(confounder), **options
        ),
        "percent": _format_percent,
        "pvalue": _format_pvalue,
        "log_rank_pvalue": _format_log_rank_pvalue,
        "sort_value": _format_sort_value,
        "upper_first": upper_first,
        "total_events": format_total_events,
        "source_title": format_source_title,
    }
    environment.tests |= {
        "numeric": pd.api.types.is_numeric_dtype,
        "known": pd.notna,
        "finite": math.isfinite,
    }
    return environment.get_template(template).render(min_patients=MIN_PATIENTS, **values)


def encode_tables(tables: Mapping[str, pd.DataFrame]) -> dict[str, Any]:
    """Tables as the page's scripts read them: by column, with text as codes and numbers to four digits."""
    return {
        name: {"length": len(table), "columns": [_encode_column(values) for _, values in table.items()]}
        for name, table in tables.items()
    }


def _encode_column(values: pd.Series) -> dict[str, Any]:
    if pd.api.types.is_float_dtype(values):
        numbers = values.to_numpy(dtype=float, na_value=np.nan).tolist()
        rounded = [float(f"{number:.4g}") if math.isfinite(number) else None for number in numbers]
        return {"name": values.name, "values": rounded}
    codes, levels = pd.factorize(values)
    return {"name": values.name, "values": codes.tolist(), "levels": levels.tolist()}


def _format_cell(value: Any, digits: int = 3) -> str:
    if isinstance(value, list | tuple | np.ndarray):
        return ", ".join(map(_format_cell, value))
    if pd.isna(value):
        return "–"
    if isinstance(value, bool | np.bool_):
        return "yes" if value else "no"
    if isinstance(value, int | np.integer):
        return f"{value:,}"
    if isinstance(value, float | np.floating):
        return "∞" if value == np.inf else f"{value:,.0f}" if np.abs(value) >= 100 else f"{value:.{digits}g}"
    return str(value)


def _format_sort_value(number: Any) -> str:
    """A cell's number as JSON, for sorting and for spreadsheets."""
    return "null" if pd.isna(number) else json.dumps(float(f"{number:.6g}") if np.isfinite(number) else "Inf")


def _format_percent(fraction: float, is_exact: bool = True) -> str:
    if not is_exact:
        return f"≥{math.floor(100 * fraction)}%"
    text = f"{fraction:.0%}"
    return ">99%" if text == "100%" and fraction < 1 else "<1%" if text == "0%" and fraction > 0 else text


def _format_log_rank_pvalue(test: pd.Series) -> str:
    return format_log_rank_pvalue(test) if test["permutations"] else _format_pvalue(test["pvalue"])


def _format_pvalue(value: float, symbol: str = "p") -> str:
    if not np.isfinite(value):
        return f"no {symbol}-value"
    return format_pvalue(value, symbol).replace(" ", "\N{NO-BREAK SPACE}")


def _join_words(items: Iterable[object]) -> str:
    *others, last = [str(item) for item in items] or [""]
    return f"{', '.join(others)} and {last}" if others else last
