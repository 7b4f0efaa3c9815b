"""Finding a column by a name that may be typed in another way."""

import unicodedata
from collections import defaultdict
from collections.abc import Iterable, Sequence
from difflib import get_close_matches
from functools import cache

from dtrs.cli._messages import listed


@cache
def loosely(name: str) -> str:
    """Drop what people vary in a name: case, spaces, underscores and hyphens."""
    folded = unicodedata.normalize("NFKC", name).casefold()
    return "".join(folded.split()).replace("_", "").replace("-", "")


def find_columns(wanted: Iterable[str], names: Sequence[str]) -> list[str]:
    """Return each wanted column's name as the file spells it."""
    exact, alike = set(names), defaultdict(list)
    for name in names:
        alike[loosely(name)].append(name)

    def find(name: str) -> str:
        matches = [name] if name in exact else alike[loosely(name)]
        if len(matches) == 1:
            return matches[0]
        close = matches or get_close_matches(name, names, n=1)
        hint = f"Did you mean {listed(close)}?" if close else f"It has {listed(names)}."
        raise ValueError(f"The data has no column {name!r}. {hint}")

    return list(map(find, wanted))


def find_listed(options: Iterable[str], names: Sequence[str]) -> list[str]:
    """Return the columns of repeated options, each of which is a name or names with commas."""
    lists = ([option] if option in names else option.split(",") for option in options)
    return find_columns((name for given in lists for name in given), names)
