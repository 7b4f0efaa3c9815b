"""How the cells of a text file are read, as far as a fitted model has to know."""

from unicodedata import normalize

MISSING_MARKERS = (
    *("NA", "N/A", "n/a", "NaN", "nan", "NaT", "null", "NULL", "<NA>", "\\N", "?"),
    *("#N/A", "#DIV/0!", "#VALUE!", "#REF!", "#NUM!", "#NAME?", "#NULL!"),
)


def tidied(text: str) -> str:
    """Trim spaces, and join accents to their letters."""
    return normalize("NFC", text.strip())
