"""Names of columns and layers as a reader would say them."""

import re

_ABBREVIATIONS = """
    AJCC BMI CIMP CIN CNA CPE DNA EBV ECOG EGFR ER FFPE FIGO FISH GI ICD ID IDH IHC II III IV KRAS M MSI N NPI
    PR PSA RNA T
"""
_SPELLINGS = {word: word for word in _ABBREVIATIONS.split()} | {
    "DX": "diagnosis",
    "INTCLUST": "integrative cluster",
    "MIRNA": "miRNA",
    "MRNA": "mRNA",
    "PATH": "pathologic",
    "THREEGENE": "three-gene class",
    "TMB": "mutation burden",
    "TX": "treatment",
}
_SOURCES = {"cna": "copy number", "mutation": "mutation", "methylation": "methylation"}


def format_column_title(name: object) -> str:
    """``AGE_AT_DIAGNOSIS`` as "Age at diagnosis". Abbreviations, and words in mixed case, keep their case."""
    parts = [_spell_word(word) for word in re.split(r"[_\s]+|(?<=[^\W\d])\.(?=\w)", str(name)) if word]
    if parts and parts[0].split()[0].islower():
        parts[0] = upper_first(parts[0])
    return " ".join(parts) or str(name)


def format_source_title(source: str) -> str:
    """What a layer or ``.obsm`` entry of regulators holds, to stand inside a sentence."""
    return _SOURCES.get(source.lower()) or " ".join(map(_spell_word, source.split("_")))


def upper_first(text: str) -> str:
    """Unlike ``str.capitalize``, this keeps the case of the other letters."""
    return text[:1].upper() + text[1:]


def _spell_word(word: str) -> str:
    if word.upper() in _SPELLINGS:
        return _SPELLINGS[word.upper()]
    is_word = word.isalpha() and re.search("[AEIOUY]", word.upper())
    return word.lower() if is_word and word.isupper() else word
