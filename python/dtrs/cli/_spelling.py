"""How numbers, dates and booleans are written in text files."""

import calendar
import datetime as dt
import re
from collections.abc import Callable
from contextlib import suppress
from functools import cache, lru_cache, partial
from typing import Any, NamedTuple

import pyarrow as pa
import pyarrow.compute as pc

from dtrs.cli._options import ReadOptions

_CURRENCIES = "$\u20ac\u00a3\u00a5\u20b9"
_GROUPING = " '\u00a0\u2019\u202f"
_MONTH_NAMES = [name.lower() for name in calendar.month_name]
_MONTHS = {name[:size]: month for month, name in enumerate(_MONTH_NAMES) for size in (3, 4, 9)}
_WEEKDAY = r"(?:(?:mon|tue|wed|thu|fri|sat|sun)[a-z]*,? )?"
_DAY, _YEAR = r"(?P<day>\d\d?)(?:st|nd|rd|th)?", r"(?P<year>\d{4}|\d\d)"
_DAY_PATTERNS = (  # Two unnamed groups are the day and the month, in either order.
    r"(?P<year>\d{4})[-/.](?P<month>\d\d?)[-/.](?P<day>\d\d?)",
    r"(\d\d?)[-/.](\d\d?)[-/.](?P<year>\d{4})",
    r"(\d\d?)/(\d\d?)/(?P<year>\d\d)",
    r"(\d\d)\.(\d\d)\.(?P<year>\d\d)",
    rf"{_WEEKDAY}{_DAY}[-/. ]*(?P<month>[a-z]+)[-/., ]*{_YEAR}",
    rf"{_WEEKDAY}(?P<month>[a-z]+)[-/. ]+{_DAY}[-/, ]+{_YEAR}",
)
_CLOCK = re.compile(r"(\d\d?)(:\d\d(?::\d\d(?:\.\d+)?)?) ?([ap]m)? ?(z|utc|[-+][\d:]+)?")
_DATE = re.compile(r"(?i)^\d+[-/.]\d+[-/.]\d|(jan|feb|ma[ry]|apr|ju[nl]|aug|sep|oct|nov|dec).*\d\d")
_TIME = re.compile(r"^\d\d?:\d\d(:\d\d(\.\d+)?)?$")
_TRUTH = re.compile("(?i)^(true|false)$")
_DAY_NUMBER = re.compile(r"^[1-9]\d{2,5}([.,]\d+)?$")


class Spelling(NamedTuple):
    family: str  # The kind of column that it gives.
    noun: str
    pattern: re.Pattern[str]  # Found in every text that fits.
    read: Callable[[pa.Array], pa.Array]  # Takes trimmed texts; gives null where one does not fit.
    convention: str | None = None  # The value of --decimal or --dates that chooses it.


def matches(texts: pa.Array, pattern: str) -> pa.Array:
    return pc.match_substring_regex(texts, pattern).fill_null(False)


def only(texts: pa.Array, pattern: str) -> pa.Array:
    return pc.if_else(matches(texts, pattern), texts, None)


def read_each(texts: pa.Array, read: Callable[[str], Any], kind: pa.DataType) -> pa.Array:
    """Call a Python function once for each distinct text."""
    encoded = texts.dictionary_encode()
    return pa.array(map(read, encoded.dictionary.to_pylist()), kind).take(encoded.indices)


def _booleans(texts: pa.Array) -> pa.Array:
    return pc.index_in(pc.ascii_lower(texts), pa.array(["false", "true"])).cast(pa.bool_())


def _number_spelling(convention: str) -> Spelling:
    mark, group = (".", ",") if convention == "point" else (",", ".")
    plain = rf"[-+]?((\d+[{mark}]?\d*|[{mark}]\d+)(e[-+]?\d+)?|inf(inity)?)"
    money = f"([{_CURRENCIES}] ?)?"
    digits = rf"([1-9]\d{{0,2}}([{group}{_GROUPING}]\d{{3}})+|\d+)([{mark}]\d+)?"
    amount = f"{money}{digits}([ \u00a0]?[%{_CURRENCIES}])?"
    pattern = f"(?i)^({plain}|([+]|{money}[-\u2212])?{amount}|[(]{amount}[)]|{amount}-)$"

    def read(texts: pa.Array) -> pa.Array:
        # Arrow reads plain numbers by itself, but would take "nan" for one too.
        if mark == "." or not pc.match_substring(texts, ".").true_count:
            with suppress(pa.ArrowInvalid):
                numbers = _doubles(texts, mark)
                if not pc.is_nan(numbers).true_count:
                    return numbers
        texts = only(texts, pattern)
        sign = pc.if_else(matches(texts, "[-\u2212(]"), "-", "")
        scale = pc.if_else(pc.match_substring(texts, "%"), "e-2", "")
        unsigned = pc.replace_substring_regex(texts, f"[^0-9{mark}]", "")
        rewritten = pc.binary_join_element_wise(sign, unsigned, scale, "")
        return _doubles(pc.coalesce(only(texts, f"(?i)^{plain}$"), rewritten), mark)

    return Spelling("number", "a number", re.compile(pattern), read, convention)


def _doubles(texts: pa.Array, mark: str) -> pa.Array:
    return (texts if mark == "." else pc.replace_substring(texts, mark, ".")).cast(pa.float64())


def _day(order: str, first_year: int, text: str) -> dt.datetime | None:
    group_names = {"dmy": ("day", "month"), "mdy": ("month", "day")}[order]
    for found in filter(None, (re.fullmatch(pattern, text) for pattern in _DAY_PATTERNS)):
        parts = dict(zip(group_names, found.groups(), strict=False)) | found.groupdict()
        year, month = int(parts["year"]), _MONTHS.get(parts["month"], parts["month"])
        if len(parts["year"]) == 2:
            year = first_year + (year - first_year) % 100
        with suppress(ValueError):
            return dt.datetime(year, int(month), int(parts["day"]))
    return None


@lru_cache(2**17)  # Every second of a day fits.
def _since_midnight(text: str) -> dt.timedelta | None:
    """Read a clock, less its offset from UTC."""
    if found := _CLOCK.fullmatch(text or "0:00"):
        hour, (rest, half, zone) = int(found[1]), found.groups("")[1:]
        if half and hour <= 12:
            hour = hour % 12 + (12 if half == "pm" else 0)
        with suppress(ValueError):
            iso = f"2000-01-01T{hour:02}{rest}{zone.strip('zutc') or 'Z'}"
            return dt.datetime.fromisoformat(iso) - dt.datetime(2000, 1, 1, tzinfo=dt.UTC)
    return None


def _dates(order: str, first_year: int, texts: pa.Array) -> pa.Array:
    parts = r"(?s)^(?P<day>.*?)(?:,?[ t]+(?P<clock>\d\d?:.*))?$"
    day, clock = pc.extract_regex(pc.ascii_lower(only(texts, _DATE.pattern)), parts).flatten()
    days = read_each(day, partial(_day, order, first_year), pa.timestamp("us"))
    return pc.add(days, read_each(clock, _since_midnight, pa.duration("us")))


def _day_numbers(texts: pa.Array) -> pa.Array:
    """Read a spreadsheet's count of days. Below 61, Excel and the others disagree by one."""
    seconds = pc.round(pc.multiply(_doubles(only(texts, _DAY_NUMBER.pattern), ","), 86400))
    return pc.add(dt.datetime(1899, 12, 30), seconds.cast("int64").cast(pa.duration("s")))


def _times(texts: pa.Array) -> pa.Array:
    clocks = only(texts, _TIME.pattern)
    return read_each(clocks, _since_midnight, pa.duration("us")).view(pa.time64("us"))


# Any number would fit this one, so it is tried only on the columns that the user names.
DAY_NUMBERS = Spelling("date", "a spreadsheet's day number", _DAY_NUMBER, _day_numbers)

# A model of another library knows its boolean columns only as numbers.
TRUTH_AS_NUMBERS = Spelling(
    "number", "a number", _TRUTH, lambda texts: _booleans(texts).cast(pa.float64())
)


@cache
def spellings(options: ReadOptions) -> list[Spelling]:
    marks = [options.decimal] if options.decimal else ["point", "comma"]
    orders = [options.dates] if options.dates else ["dmy", "mdy"]
    first_year = options.years_from or 1969  # As in POSIX.
    return [
        Spelling("boolean", "true or false", _TRUTH, _booleans),
        *map(_number_spelling, marks),
        *(Spelling("date", "a date", _DATE, partial(_dates, o, first_year), o) for o in orders),
        Spelling("time", "a time", _TIME, _times),
    ]
