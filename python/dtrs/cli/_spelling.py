"""How numbers, dates and booleans are written in text files, as SQL that reads them.

Each function takes the SQL of a trimmed text, and gives SQL that is NULL where it does not fit.
"""

from collections.abc import Callable
from functools import partial
from typing import Literal, NamedTuple, TypeAlias

Family: TypeAlias = Literal["boolean", "number", "moment", "serial", "time"]

# These are missing in any column.
MISSING = (
    *("NA", "N/A", "n/a", "NaN", "nan", "NaT", "null", "NULL", "<NA>", "\\N", "?"),
    *("#N/A", "#DIV/0!", "#VALUE!", "#REF!", "#NUM!", "#NAME?", "#NULL!"),
)
# In any case, these are missing among numbers and dates. Among categories they may be real.
MISSING_UNLESS_TEXT = ("none", "na", "n.a.", "n/a", "nan", "null", "-", "--", "\u2014", ".")

_CLOCKS = ("", " %H:%M", " %H:%M:%S", " %H:%M:%S.%f", " %I:%M %p", " %I:%M:%S %p", "T%H:%M:%S")
_WEEKDAY = r"(?i:(?:mon|tue|wed|thu|fri|sat|sun)[a-z]*,? )?"
_DAY = r"(\d\d?)(?:st|nd|rd|th)?"
_DAY_ZERO = "TIMESTAMP '1899-12-30'"
_CURRENCIES = "$\u20ac\u00a3\u00a5\u20b9"
_GROUPING = " '\u00a0\u2019\u202f"


class Spelling(NamedTuple):
    family: Family
    read: Callable[[str], str]
    convention: str | None = None  # The value of the option that chooses it among its family.


def literal(text: str) -> str:
    return "'" + text.replace("'", "''").replace("\0", "' || chr(0) || '") + "'"


def is_among(sql: str, texts: list[str] | tuple[str, ...]) -> str:
    return f"{sql} IN ({', '.join(map(literal, texts))})" if texts else "false"


def _if_matches(text: str, pattern: str, value: str) -> str:
    return f"CASE WHEN regexp_full_match({text}, {literal(pattern)}) THEN {value} END"


def _boolean(text: str) -> str:
    return f"CASE lower({text}) WHEN 'true' THEN true WHEN 'false' THEN false END"


def _number(mark: str, group: str, text: str) -> str:
    bare = text if mark == "." else f"replace({text}, ',', '.')"
    # DuckDB takes 1_000 for a number, and in a file it is more likely a code.
    is_bare = f"NOT contains({text}, '_') AND NOT contains({text}, '{group}')"
    quick = f"CASE WHEN {is_bare} THEN try_cast({bare} AS DOUBLE) END"

    money = f"(?:[{_CURRENCIES}] ?)?"
    digits = rf"(?:[1-9]\d{{0,2}}(?:[{group}{_GROUPING}]\d{{3}})+|\d+)(?:[{mark}]\d+)?"
    amount = rf"{money}{digits}(?:[ \x{{a0}}]?[%{_CURRENCIES}])?"
    minus = "[-\u2212]"
    pattern = rf"(?:\+|{money}{minus})?{amount}|\({amount}\)|{amount}-"
    sign = f"if(regexp_matches({text}, '[-\u2212(]'), '-', '')"
    kept = f"replace(regexp_replace({text}, '[^0-9{mark}]', '', 'g'), ',', '.')"
    scale = f"if(contains({text}, '%'), 'e-2', '')"
    dressed = _if_matches(text, pattern, f"try_cast({sign} || {kept} || {scale} AS DOUBLE)")
    return f"coalesce({quick}, {dressed})"


def _strptime(text: str, pattern: str, days: tuple[str, ...]) -> str:
    formats = ", ".join(literal(day + clock) for day in days for clock in _CLOCKS)
    return _if_matches(text, pattern, f"try_strptime({text}, [{formats}])")


def _named_month(text: str, pattern: str, order: str) -> str:
    """Read a date whose `pattern` captures a day and a month's name, which `order` sorts."""
    start = f"{_WEEKDAY}{pattern}"
    plain = f"regexp_replace({text}, {literal(f'^{start}')}, '{order} ')"
    readings = [
        _strptime(plain, r"\d+ \w+ \d{4}( .*)?", ("%d %b %Y", "%d %B %Y")),
        _strptime(plain, r"\d+ \w+ \d\d( .*)?", ("%d %b %y", "%d %B %y")),
    ]
    return _if_matches(text, rf"{start}\d\d.*", f"coalesce({', '.join(readings)})")


def _moment(first: str, second: str, text: str) -> str:
    iso = f"try_cast({text} AS TIMESTAMPTZ)::TIMESTAMP"
    long_years = tuple(mark.join((first, second, "%Y")) for mark in "/.-")
    readings = [
        _if_matches(text, r"\d{4}[-/]\d\d?[-/]\d\d?([ T].*)?", iso),
        _strptime(text, r"\d\d?[-/.]\d\d?[-/.]\d{4}([ T].*)?", long_years),
        _strptime(text, r"\d\d?/\d\d?/\d\d( .*)?", (f"{first}/{second}/%y",)),
        _strptime(text, r"\d{4}\.\d\d\.\d\d( .*)?", ("%Y.%m.%d",)),
        _strptime(text, r"\d\d\.\d\d\.\d\d( .*)?", (f"{first}.{second}.%y",)),
        _named_month(text, rf"{_DAY}[-/. ]*([A-Za-z]+)[-/., ]*", r"\1 \2"),
        _named_month(text, rf"([A-Za-z]+)[-/. ]+{_DAY}[-/, ]+", r"\2 \1"),
    ]
    return f"coalesce({', '.join(readings)})"


def _serial(text: str) -> str:
    """Read a spreadsheet's count of days. Below 61, Excel and the others disagree by one."""
    seconds = f"round(try_cast(replace({text}, ',', '.') AS DOUBLE) * 86400)"
    return _if_matches(text, r"[1-9]\d{2,5}([.,]\d+)?", f"{_DAY_ZERO} + to_seconds({seconds})")


def _time(text: str) -> str:
    return _if_matches(text, r"\d\d?:\d\d(:\d\d(\.\d+)?)?", f"try_cast({text} AS TIME)")


SPELLINGS = (
    Spelling("boolean", _boolean),
    Spelling("number", partial(_number, ".", ","), "point"),
    Spelling("number", partial(_number, ",", "."), "comma"),
    Spelling("moment", partial(_moment, "%d", "%m"), "dmy"),
    Spelling("moment", partial(_moment, "%m", "%d"), "mdy"),
    Spelling("time", _time),
)
# Any number would fit this one, so it is tried only on the columns that the user names.
SERIAL = Spelling("serial", _serial)
