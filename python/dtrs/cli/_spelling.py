"""How numbers, dates and booleans are written in text files."""

import calendar
import datetime as dt
import re
from collections import defaultdict
from collections.abc import Callable, Iterator
from contextlib import suppress
from functools import lru_cache, partial
from typing import Any, NamedTuple
from zoneinfo import ZoneInfo, ZoneInfoNotFoundError

import pyarrow as pa
import pyarrow.compute as pc

from dtrs.cli._options import ReadOptions

_CURRENCIES = "$\u20ac\u00a3\u00a5\u20b9"
_GROUPING = " '\u00a0\u2019\u202f"
_MONTHS = {
    calendar.month_name[month].lower()[:letters]: month
    for month in range(1, 13)
    for letters in (3, 4, 9)
}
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


class Spelling(NamedTuple):
    family: str  # The kind of column that it gives.
    noun: str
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


def _numbers(convention: str, texts: pa.Array) -> pa.Array:
    mark, group = (".", ",") if convention == "point" else (",", ".")
    money = f"(?:[{_CURRENCIES}] ?)?"
    digits = rf"(?:[1-9]\d{{0,2}}(?:[{group}{_GROUPING}]\d{{3}})+|\d+)(?:[{mark}]\d+)?"
    amount = rf"{money}{digits}(?:[ \x{{a0}}]?[%{_CURRENCIES}])?"
    signed = rf"^(?:(?:\+|{money}[-\x{{2212}}])?{amount}|\({amount}\)|{amount}-)$"
    plain = only(texts, rf"(?i)^[-+]?((\d+[{mark}]?\d*|[{mark}]\d+)(e[-+]?\d+)?|inf(inity)?)$")
    formatted = only(pc.if_else(plain.is_valid(), None, texts), signed)
    if formatted.null_count < len(formatted):
        sign = pc.if_else(matches(formatted, "[-\u2212(]"), "-", "")
        scale = pc.if_else(pc.match_substring(formatted, "%"), "e-2", "")
        unsigned = pc.replace_substring_regex(formatted, f"[^0-9{mark}]", "")
        plain = pc.coalesce(plain, pc.binary_join_element_wise(sign, unsigned, scale, ""))
    return (plain if mark == "." else pc.replace_substring(plain, ",", ".")).cast("double")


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
        is_next_midnight = hour == 24 and not rest.strip(":.0")
        day, hour = (2, 0) if is_next_midnight else (1, hour)
        with suppress(ValueError):
            iso = f"2000-01-0{day}T{hour:02}{rest}{zone.strip('zutc') or 'Z'}"
            return dt.datetime.fromisoformat(iso) - dt.datetime(2000, 1, 1, tzinfo=dt.UTC)
    return None


def _in_utc(text: str) -> str | None:
    """Convert an ISO timestamp that ends in the name of a time zone."""
    timestamp, _, zone = text.rpartition(" ")
    with suppress(ValueError, OSError, ZoneInfoNotFoundError):
        local = dt.datetime.fromisoformat(timestamp).replace(tzinfo=ZoneInfo(zone))
        return local.astimezone(dt.UTC).isoformat()
    return None


def _dates(order: str, first_year: int, texts: pa.Array) -> pa.Array:
    with_zone_name = only(texts, r"^\d{4}-[\d-]+[ T][\d:.]+ [A-Z][\w/+-]{2,}$")
    texts = pc.coalesce(read_each(with_zone_name, _in_utc, pa.string()), texts)
    shape = r"(?i)^\d+[-/.]\d+[-/.]\d|(jan|feb|ma[ry]|apr|ju[nl]|aug|sep|oct|nov|dec).*\d\d"
    parts = r"(?s)^(?P<day>.*?)(?:,?[ t]+(?P<clock>\d\d?:.*))?$"
    day, clock = pc.extract_regex(pc.ascii_lower(only(texts, shape)), parts).flatten()
    days = read_each(day, partial(_day, order, first_year), pa.timestamp("us"))
    return pc.add(days, read_each(clock, _since_midnight, pa.duration("us")))


def _day_numbers(texts: pa.Array) -> pa.Array:
    """Read a spreadsheet's count of days. Below 61, Excel and the others disagree by one."""
    days = pc.replace_substring(only(texts, r"^[1-9]\d{2,5}([.,]\d+)?$"), ",", ".").cast("double")
    seconds = pc.round(pc.multiply(days, 86400))
    return pc.add(dt.datetime(1899, 12, 30), seconds.cast("int64").cast(pa.duration("s")))


def _times(texts: pa.Array) -> pa.Array:
    clocks = only(texts, r"^\d\d?:\d\d(:\d\d(\.\d+)?)?$")
    return read_each(clocks, _since_midnight, pa.duration("us")).view(pa.time64("us"))


# Any number would fit this one, so it is tried only on the columns that the user names.
DAY_NUMBERS = Spelling("date", "a spreadsheet's day number", _day_numbers)


def spellings(options: ReadOptions) -> list[Spelling]:
    marks = [options.decimal] if options.decimal else ["point", "comma"]
    orders = [options.dates] if options.dates else ["dmy", "mdy"]
    first_year = options.years_from or 1969  # As in POSIX.
    return [
        Spelling("boolean", "true or false", _booleans),
        *(Spelling("number", "a number", partial(_numbers, mark), mark) for mark in marks),
        *(
            Spelling("date", "a date", partial(_dates, order, first_year), order)
            for order in orders
        ),
        Spelling("time", "a time", _times),
    ]


def traits(texts: pa.Array, tried: list[Spelling]) -> Iterator[tuple[str | Spelling, pa.Array]]:
    """Yield which texts have each trait. A spelling stands for the texts that it cannot read."""
    yield "value", texts.is_valid()
    readings = defaultdict(list)
    for spelling in tried:
        values = spelling.read(texts)
        yield spelling, pc.and_not(texts.is_valid(), values.is_valid())
        if spelling is DAY_NUMBERS:
            yield "clock", pc.not_equal(values, pc.floor_temporal(values, unit="day"))
        else:
            readings[spelling.family].append(values)
        if spelling.family == "number":
            whole = pc.if_else(pc.less(pc.abs(values), 2.0**63), pc.trunc(values), 0)
            yield f"not whole by {spelling.convention}", pc.not_equal(values, whole)
    for family in ("number", "date"):
        yield "ambiguous", pc.not_equal(readings[family][0], readings[family][-1])
    numbers, dates = pc.coalesce(*readings["number"]), pc.coalesce(*readings["date"])
    yield "long", pc.greater_equal(pc.abs(numbers), 2.0**53)
    yield "recent day", pc.and_(pc.greater(numbers, 32873), pc.less(numbers, 51136))  # 1990-2039.
    yield "code", matches(texts, r"^(0\d+|\d{20,})$")  # As a number, it would lose digits.
    yield "unit", matches(texts, r"^-?\d[\d.,]* ?\pL[\pL/]{0,7}$")
    yield "clock", matches(texts, ":")
    yield "zone", matches(texts, r"(?i):\d\d[\d.]* ?([ap]m)? ?(z|utc|[-+][\d:]+)$")
    years_ahead = pc.subtract(pc.year(dates), dt.date.today().year)
    years_ahead = pc.if_else(matches(texts, r"^[^:]*\d{4}"), None, years_ahead)  # Two digits only.
    yield "future", pc.greater(years_ahead, 0)
    yield "far future", pc.greater(years_ahead, 10)
