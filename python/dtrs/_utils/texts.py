"""How the cells of a text file are read, as far as a fitted model has to know."""

from collections.abc import Iterable, Iterator
from functools import partial
from unicodedata import normalize

MISSING_MARKERS = (
    *("NA", "N/A", "n/a", "NaN", "nan", "NaT", "null", "NULL", "<NA>", "\\N", "?"),
    *("#N/A", "#DIV/0!", "#VALUE!", "#REF!", "#NUM!", "#NAME?", "#NULL!"),
)


def tidied(text: str) -> str:
    """Trim spaces, and join accents to their letters."""
    return normalize("NFC", text.strip())


def all_tidied(texts: Iterable[str]) -> Iterator[str]:
    """Do as `tidied` for many texts, without a Python call for each."""
    return map(partial(normalize, "NFC"), map(str.strip, texts))
