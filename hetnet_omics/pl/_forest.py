"""A forest plot of Cox hazard ratios."""

from collections.abc import Iterable

import numpy as np
import pandas as pd
from anndata import AnnData
from matplotlib.axes import Axes

from .. import tl
from .._cohort.endpoints import choose_endpoints
from .._disclosure.counts import format_count, format_event_counts, is_small_count
from .._parsing.technical_columns import format_variable_title
from .._schema.keys import DEFAULT_KEY
from .._slots import get_obs
from .._stats.cox import PROPORTIONAL_HAZARDS_ALPHA
from .._text.pvalues import format_pvalue
from ._drawing.font import font
from ._drawing.groups import GroupStyle
from ._drawing.notes import add_footnote, measure_note_height
from ._drawing.style import INK, MUTED, draw_empty_panel, escape_text, get_axes
from ._drawing.survival_notes import describe_risk_sets

_COLUMN_OFFSETS = {"Events / n": 0.9, "HR (95% CI)": 8, "p": 19.7}  # font sizes right of the axes
_MAX_AXIS_RATIO = 50.0


def forest(
    adata: AnnData,
    endpoint: str | None = None,
    *,
    groupby: str = DEFAULT_KEY,
    adjust: str | Iterable[str] | None = None,
    strata: str | Iterable[str] | None = None,
    entry: str | None = None,
    reference: str | int | None = None,
    time: str | None = None,
    event: str | None = None,
    event_value: object = None,
    censored_value: object = None,
    max_time: float | None = None,
    min_count: int = 1,
    ax: Axes | None = None,
) -> Axes:
    """Draw the hazard ratios of the groups, and of the variables adjusted for, with 95% intervals.

    The title has the likelihood-ratio test of the groups. A note below names the variables whose hazards
    are not proportional at p < 0.05: their ratios are averages over time.

    Parameters
    ----------
    adata
        A cohort with survival columns in ``.obs``.
    endpoint
        Such as ``"RFS"``. By default the first that is found, which is overall survival if there is one.
    groupby, adjust, strata, entry, reference, time, event, event_value, censored_value, max_time
        As in :func:`hetnet_omics.tl.survival`.
    min_count
        For a figure to share. Smaller counts are hidden, as are the ratios of levels with fewer patients.
    ax
        Where to draw. The table beside it takes about 2.4 inches.

    Returns
    -------
    The axes.

    Examples
    --------
    >>> ho.pl.forest(adata, adjust=["AGE", "STAGE"])
    """
    chosen = choose_endpoints(adata, endpoint, time, event, event_value)[0]
    result = tl.survival(
        adata,
        chosen.name,
        groupby=groupby,
        time=time,
        event=event,
        event_value=event_value,
        censored_value=censored_value,
        adjust=adjust,
        strata=strata,
        entry=entry,
        reference=reference,
        max_time=max_time,
    )
    ratios = result.cox.copy()
    ratios.loc[is_small_count(ratios["n"], min_count), ["hazard_ratio", "lower", "upper"]] = np.nan
    n_rows = len(ratios) + ratios["variable"][ratios["level"] != ""].nunique()
    style = GroupStyle(adata, groupby)
    notes = style.patient_notes + describe_risk_sets(strata, entry)
    ax = get_axes(ax, (6.3, 1.3 + 0.16 * n_rows + measure_note_height(notes, 6.3)))
    if ratios["lower"].isna().all():
        return draw_empty_panel(
            ax, "There is no hazard ratio to estimate: it takes more than one group with events."
        )

    labels = []
    is_heading = []
    _write_cells(ax, -1, list(_COLUMN_OFFSETS), "bold")
    for variable, rows in ratios.groupby("variable", sort=False):
        name = (
            "Group"
            if variable == DEFAULT_KEY
            else escape_text(format_variable_title(get_obs(adata), variable), 28, max_lines=1)
        )
        labels.append(name if rows["level"].iloc[0] else f"{name}, per unit")
        is_heading.append(True)
        events = format_event_counts(rows["events"], rows["n"], min_count)
        counts = [f"{text} / {format_count(n, min_count)}" for text, n in zip(events, rows["n"], strict=True)]
        is_hidden = is_small_count(rows["n"], min_count)
        for _, row in rows.assign(counts=counts, is_hidden=is_hidden).iterrows():
            if row["level"]:
                labels.append(
                    style.name(row["level"], 28)
                    if variable == groupby
                    else escape_text(row["level"], 28, max_lines=1)
                )
                is_heading.append(False)
            y = len(labels) - 1
            color = style.colors[row["level"]] if variable == groupby else INK
            ax.plot([row["lower"], row["upper"]], [y, y], color=color, lw=1.2, solid_capstyle="butt")
            ax.plot(
                row["hazard_ratio"], y, "s", ms=4, color=color, mfc="white" if row["reference"] else color
            )
            _write_cells(ax, y, _format_cells(row), "normal")

    ax.axvline(1, color=MUTED, lw=0.6, ls="--", zorder=0)
    _set_ratio_axis(ax, ratios)
    ax.set_yticks(range(len(labels)), labels)
    for tick, bold in zip(ax.get_yticklabels(), is_heading, strict=True):
        tick.set_fontweight("bold" if bold else "normal")
    ax.set_ylim(len(labels) - 0.4, -1.5)
    ax.tick_params(axis="y", length=0)
    ax.spines["left"].set_visible(False)

    pvalue = result.cox_test["pvalue"].iloc[0]
    test = "" if np.isnan(pvalue) else f"\nLikelihood-ratio test of the groups: {format_pvalue(pvalue)}"
    window = "" if max_time is None else f", censored at {max_time:g}"
    ax.set_title(escape_text(chosen.title) + window + test, loc="left", fontsize=font.title)
    ax.set_xlabel("Hazard ratio")
    checks = result.proportional_hazards.iloc[:-1]
    rejected = checks["variable"][checks["pvalue"] < PROPORTIONAL_HAZARDS_ALPHA].replace(DEFAULT_KEY, "Group")
    if names := ", ".join(format_variable_title(get_obs(adata), name) for name in rejected):
        notes.append(f"Hazards are not proportional (p < {PROPORTIONAL_HAZARDS_ALPHA}) for: {names}")
    add_footnote(ax, notes)
    return ax


def _format_cells(row: pd.Series) -> list[str]:
    counts = row["counts"]
    if row["is_hidden"]:
        return ["too few", "", ""]
    if row["reference"]:
        return [counts, "reference", ""]
    if np.isnan(row["lower"]):
        return [counts, "not estimable" if row["events"] else "no events", ""]
    # A ratio per unit can be so close to 1 that two decimals would hide its interval.
    decimals = 3 if row["upper"] - row["lower"] < 0.05 else 2
    ratio, lower, upper = (
        f"{value:.{decimals if value < 10 else 1}f}" if 0.01 <= value < 1000 else f"{value:.0e}"
        for value in row[["hazard_ratio", "lower", "upper"]]
    )
    return [
        counts,
        f"{ratio} ({lower}–{upper})",
        format_pvalue(row["pvalue"]).removeprefix("p ").removeprefix("= "),
    ]


def _write_cells(ax: Axes, y: int, cells: list[str], weight: str) -> None:
    for cell, offset in zip(cells, _COLUMN_OFFSETS.values(), strict=True):
        ax.annotate(
            cell,
            (1, y),
            (offset * font.small, 0),
            ("axes fraction", "data"),
            "offset points",
            va="center",
            size=font.small,
            weight=weight,
        )


def _set_ratio_axis(ax: Axes, ratios: pd.DataFrame) -> None:
    """A log axis that holds every estimate, and the intervals unless they are very wide."""
    ends = (
        ratios[["lower", "upper"]]
        .clip(1 / _MAX_AXIS_RATIO, _MAX_AXIS_RATIO)
        .assign(ratio=ratios["hazard_ratio"].clip(1e-4, 1e4))
    )
    low = min(ends.min().min() / 1.1, 0.65)
    high = max(ends.max().max() * 1.1, 1.55)
    base = next(
        (base for base in (1.5, 2, 4, 10) if high / low <= base**5), 10 ** np.ceil(np.log10(high / low) / 4)
    )
    ticks = float(base) ** np.arange(-5, 6)
    ax.set_xscale("log")
    ax.set_xticks(ticks, [f"{tick:.2g}" if tick < 1 else f"{tick:.3g}" for tick in ticks])
    ax.minorticks_off()
    ax.set_xlim(low, high)
