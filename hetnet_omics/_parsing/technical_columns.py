"""Columns that describe how a sample was collected or measured, and not the tumour."""

import re

import pandas as pd

from .._text.titles import format_column_title

_PATTERNS = {
    "batch": r"batch|plate|platform|cohort|study|dataset|run|lane|flow ?cell|chip|slide|protocol|ffpe",
    "site": r"site|tss|cent(er|re)|hospital|institution|lab(oratory)?",
    "sex": r"sex|gender",
    "purity": r"purity|cellularity|tumou?r (content|fraction|nuclei)",
}
# An anatomical site belongs to the disease. TCGA's "tissue site" is the contributing hospital.
_ANATOMICAL_SITE = r"\b(tumou?r|primary|anatomic(al)?|disease|metastatic|icd\w*( \w+)*) site\b"
_SOURCE_SITE_NAME = re.compile(r"source site|\btss\b")
_SOURCE_SITE_CODE = r"[0-9A-Z]{2}"  # the second field of a TCGA barcode


def classify_technical_column(name: object) -> str | None:
    """``"batch"``, ``"site"``, ``"sex"`` or ``"purity"``, if the column's name says that it holds one."""
    words = re.sub(_ANATOMICAL_SITE, "", split_name_into_words(name))
    matches = (kind for kind, pattern in _PATTERNS.items() if re.search(rf"\b({pattern})(id)?\d*\b", words))
    return next(matches, None)


def make_column_titles(obs: pd.DataFrame) -> dict[str, str]:
    """A title for each column of tissue source sites, which are hospitals although they read as anatomy."""
    titles: dict[str, str] = {}
    for name in obs:
        if classify_technical_column(name) != "site":
            continue
        # Not all, since a report renames the rare levels.
        has_codes = obs[name].dropna().astype(str).str.fullmatch(_SOURCE_SITE_CODE).mean() > 0.5
        if has_codes or _SOURCE_SITE_NAME.search(split_name_into_words(name)):
            titles[str(name)] = "Contributing hospital" + f" {len(titles) + 1}" * bool(titles)
    return titles


def format_variable_title(obs: pd.DataFrame, name: object) -> str:
    """What a figure calls a column of ``obs``."""
    return make_column_titles(obs).get(str(name)) or format_column_title(name)


def split_name_into_words(name: object) -> str:
    """A column's name in lower case, with spaces where it had marks or a change of case."""
    return re.sub(r"[\W_]+|(?<=[a-z])(?=[A-Z])", " ", str(name)).lower()
