"""Functions that `to_python` copies into its modules. They may use only the imports below."""

import datetime
import math
from decimal import Decimal
from fractions import Fraction
from typing import Any

from dtrs._input.row_fields import _fields


def _is_missing(value: Any) -> bool:
    return type(value).__name__ in ("NoneType", "NAType", "MaskedConstant") or value != value


def _number(value: Any) -> Any:
    if isinstance(value, (str, bytes)) or type(value).__name__.endswith(("time64", "delta64")):
        raise TypeError(f"expected a number, not {value!r}")
    return float(value)


def _exact_number(value: Any) -> Any:
    """Keep the digits of large integers and decimals."""
    if hasattr(value, "__index__"):
        return int(value)
    double = _number(value)
    return (
        Fraction(*value.as_integer_ratio()) if math.isfinite(double) and value != double else double
    )


def _text(value: Any) -> Any:
    if isinstance(value, bytes):
        return value.decode(errors="surrogateescape")
    if isinstance(value, (int, float, Decimal)):
        raise TypeError(f"expected text, not {value!r}")
    return str.__str__(value) if isinstance(value, str) else str(value)


def _text_or_number(value: Any) -> Any:
    return _exact_number(value) if hasattr(type(value), "__round__") else _text(value)


def _ticks(value: Any, kind: str, zoned: bool, attoseconds: int) -> int:
    """Count units of this length since 1970 began, since midnight, or in a duration."""
    nanoseconds = getattr(value, "nanosecond", 0) or getattr(value, "nanoseconds", 0)
    if type(value).__name__ in ("datetime64", "timedelta64"):
        whole = value.astype(f"{value.dtype.kind}8[us]")
        value, nanoseconds = whole.item(), int((value - whole).astype("m8[ns]").astype("i8"))
    elif hasattr(value, "to_timestamp"):  # A period counts as its start.
        value = value.to_timestamp()
    types = {"duration": datetime.timedelta, "time": datetime.time}.get(kind, datetime.date)
    if not isinstance(value, types) or zoned != (getattr(value, "tzinfo", None) is not None):
        zone = " with a time zone" if zoned else " without a time zone"
        if kind == "duration":
            zone = ""
        raise TypeError(f"expected a {kind}{zone}, not {value!r}")
    epoch = datetime.datetime(1970, 1, 1, tzinfo=datetime.timezone.utc if zoned else None)  # noqa: UP017
    if isinstance(value, datetime.time):
        value = datetime.datetime.combine(epoch, value)
    elif isinstance(value, datetime.date) and not isinstance(value, datetime.datetime):
        value = datetime.datetime.combine(value, datetime.time())
    length = value - epoch if isinstance(value, datetime.datetime) else value
    microseconds = (length.days * 86_400 + length.seconds) * 10**6 + length.microseconds
    exact = (microseconds * 1000 + int(nanoseconds)) * 10**9
    # An instant belongs to the day it falls in. Rounding others up keeps `x <= limit` as it is.
    return exact // attoseconds if kind == "date" else -(-exact // attoseconds)


def _rank_reader(read: Any, levels: list[Any]) -> Any:
    """Return a reader of ordered levels' ranks. Any other value counts as missing."""
    ranks = {level: rank for rank, level in enumerate(levels)}
    return lambda value: ranks.get(read(value))


def _read(row: Any, columns: dict[str, Any], has_names: bool) -> dict[str, Any]:
    """Return the values that the trees test, with None for a missing one."""
    if has_names:
        row = _fields(row) or row
    is_mapping = hasattr(type(row), "keys") and not isinstance(row, tuple)
    if is_mapping:
        row = {str(key): row[key] for key in row.keys()}  # noqa: SIM118 (a Series yields values)
    is_numbered = is_mapping and all(str(at) in row for at in range(len(row)))
    values = {}
    for name, (position, read) in columns.items():
        key = name if is_mapping else position
        if is_mapping and name not in row:
            key = str(position)
            if key not in row or (has_names and not is_numbered):
                raise KeyError(f"The row has no {name!r}. Give None for a missing value.")
        try:
            values[name] = None if _is_missing(row[key]) else read(row[key])
        except TypeError as error:
            raise TypeError(f"Cannot use column {name!r}: {error}.") from None
    return values


def _dense(entries: dict[int, float], width: int) -> list[float]:
    """Return a list that has the entries at their positions, and zeros elsewhere."""
    values = [0.0] * width
    for position, value in entries.items():
        values[position] = value
    return values


def _blend(root: Any, x: dict[str, Any], width: int) -> list[float]:
    """Follow a row down every branch that it takes, and add up its shares of the leaves."""
    total, pending = [0.0] * width, [(1.0, root)]
    while pending:
        weight, node = pending.pop()
        if callable(node):
            pending += [(weight * share, child) for share, child in node(x)]
        else:
            total = [total[at] + weight * node[at] for at in range(width)]
    return total


def _add_up(trees: list[Any], x: dict[str, Any], start: list[float]) -> list[float]:
    """Add the trees' values to the scores, which trees with one value take in turn."""
    scores = list(start)
    for at, value in enumerate(value for tree in trees for value in tree(x)):
        scores[at % len(scores)] += value
    return scores


def _median(trees: list[Any], x: dict[str, Any], weights: list[float], half: float) -> list[float]:
    """Return the lowest value at which the weight of the trees reaches half."""
    votes, passed = sorted((tree(x)[0], weights[at]) for at, tree in enumerate(trees)), 0.0
    for value, weight in votes:
        passed += weight
        if passed >= half:
            return [value]
    return [votes[-1][0]]


def _exp(scores: list[float]) -> list[float]:
    return [math.exp(score) if score <= 709.782712893384 else math.inf for score in scores]


def _logistic(scores: list[float]) -> list[float]:
    return [1 / (1 + odds) for odds in _exp([scores[0], -scores[0]])]


def _softmax(scores: list[float]) -> list[float]:
    highest = max(scores)
    odds = [math.exp(score - highest) for score in scores]
    total = sum(odds)
    return [part / total for part in odds]


def _odds(scores: list[float]) -> list[float]:
    highest = max(scores)
    return [math.exp(max(score - highest, -700.0)) for score in scores]


def _cheapest(classes: list[Any], odds: list[float], costs: list[list[float]]) -> Any:
    """Return the first class of least expected cost. `costs` has a list for each answer."""
    expected = [0.0] * len(classes)
    for actual, chance in enumerate(odds):
        for answer in range(len(classes)):
            expected[answer] += chance * costs[answer][actual]
    return classes[expected.index(min(expected))]


def _likeliest(classes: list[Any], scores: list[float]) -> Any:
    return classes[scores.index(max(scores))]
