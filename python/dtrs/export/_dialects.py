"""How each SQL dialect spells names and values, and which values it cannot hold."""

import math
import re
from dataclasses import dataclass, field
from decimal import Decimal
from fractions import Fraction
from typing import Any

import numpy as np

from dtrs._input.ticks import ATTOSECONDS, numpy_ticks

_UNWRITABLE = re.compile("[\0\ud800-\udfff]")
_EPOCH = np.datetime64(0, "s")
_CALENDAR = (np.datetime64("0001-01-01"), np.datetime64("9999-12-31"))


@dataclass(frozen=True)
class Dialect:
    """Templates take their operand as `{}`. None stands for a thing that the dialect lacks."""

    name: str
    quote: str = '"'
    name_escapes: dict[str, str] = field(default_factory=lambda: {'"': '""'})
    names_ignore_case: bool = True
    text_escapes: dict[str, str] = field(default_factory=lambda: {"'": "''"})
    exact_text: str = "{}"  # Makes a column compare without regard to its collation.
    in_utc: str = "{}"  # Makes a column of zoned timestamps compare without regard to the session.
    double_cast: str | None = None  # Needed where an exponent does not make a number a double.
    as_double: str = "{}"  # For a result, where engines of the dialect differ on that.
    is_nan: str | None = None
    infinity: str | None = None  # Takes the sign.
    date: str = "DATE '{}'"
    timestamp: str = "TIMESTAMP '{}'"
    nano_timestamp: str | None = None
    instant: str = "TIMESTAMP WITH TIME ZONE '{}+00:00'"
    time: str | None = "TIME '{}'"
    duration: str | None = None
    second_digits: int = 6
    fence: str = ""  # Keeps the planner from pasting a step's expressions into each of their uses.
    most_columns: float = math.inf  # Of a result.
    most_characters: float = math.inf  # Of a query.

    def identifier(self, name: str) -> str:
        if not name or _UNWRITABLE.search(name):
            raise ValueError(f"SQL cannot spell the name {name!r}.")
        return self.quote + name.translate(str.maketrans(self.name_escapes)) + self.quote

    def is_not_nan(self, name: str) -> str:
        """Write a test that only numbers pass, in a dialect that has `is_nan`."""
        return f"NOT {self.is_nan}".removeprefix("NOT NOT ").format(name)

    def literal(self, value: Any, zoned: bool = False) -> str:
        """Write a label or a category, which must come out exactly."""
        if isinstance(value, np.datetime64 | np.timedelta64):
            return self.moment(value, "datetime" if value.dtype.kind == "M" else "duration", zoned)
        value = value.item() if isinstance(value, np.generic) else value
        if isinstance(value, str):
            return self.text(value)
        if isinstance(value, bool):
            return str(value).upper()
        if isinstance(value, float):
            return self.double(value)
        if isinstance(value, int) and (self.name != "sqlite" or -(2**63) <= value < 2**63):
            return str(value)
        if isinstance(value, Decimal) and value.is_finite() and self.name != "sqlite":
            return f"BIGNUMERIC '{value:f}'" if self.name == "bigquery" else f"{value:f}"
        raise self.lacks(f"exact literal for {value!r}")

    def text(self, value: str) -> str:
        if _UNWRITABLE.search(value):
            raise self.lacks(f"literal for {value!r}, which has a NUL or is not valid Unicode")
        # The session's mode decides what a backslash means, and its character set the other bytes.
        if self.name == "mysql" and ("\\" in value or not value.isascii()):
            return f"CONVERT(X'{value.encode().hex()}' USING utf8mb4)"
        return "'" + value.translate(str.maketrans(self.text_escapes)) + "'"

    def double(self, value: float) -> str:
        """Write a number that is read as this very double, and never as a decimal or a float."""
        if math.isinf(value):
            if self.infinity is None:
                raise self.lacks("infinity")
            return self.infinity.format("-" if value < 0 else "")
        digits = repr(value)
        if self.name == "sqlite" and 0 < abs(value) < 1e-250:  # It misreads numbers this small.
            return f"({self.double(value * 2.0**300)} * {self.double(2.0**-300)})"
        if self.name in ("ansi", "sqlite") and _is_near_halfway(digits, value):
            digits = f"{value:.19g}"
        if self.double_cast:
            return self.double_cast.format(digits)
        return digits if "e" in digits else f"{digits.removesuffix('.0')}e0"

    def moment(self, value: Any, kind: str, zoned: bool) -> str:
        """Write a date, timestamp, time or duration, rounded down to what the dialect can hold."""
        if (
            kind in ("date", "datetime")
            and not _CALENDAR[0] <= value.astype("M8[D]") <= _CALENDAR[1]
        ):
            raise self.lacks(f"literal for {value}, which is outside the years 1 to 9999")
        if kind == "date":
            return self.date.format(value)
        ticks, unit = numpy_ticks(np.array([value]))
        has_nanos = kind == "datetime" and not zoned and self.nano_timestamp
        digits = 9 if has_nanos else self.second_digits
        count = int(ticks[0]) * ATTOSECONDS[unit] // 10 ** (18 - digits)
        if kind == "duration":
            return self._duration(count)
        seconds, part = divmod(count, 10**digits)
        day, clock = str(_EPOCH + np.timedelta64(seconds, "s")).split("T")
        fraction = f".{part:0{digits}}".rstrip(".0")
        if self.name == "sqlite":  # As text, this sorts after every spelling of the same time.
            fraction = f".{part:0{digits}}0"
        if kind == "time":
            if self.time is None:
                raise self.lacks("type for times of day")
            return self.time.format(clock + fraction)
        if zoned:
            template = self.instant
        elif self.nano_timestamp and len(fraction) > len(".123456"):
            template = self.nano_timestamp
        else:
            template = self.timestamp
        return template.format(f"{day} {clock}{fraction}")

    def check_length(self, n_characters: int) -> None:
        if n_characters > self.most_characters:
            raise ValueError(
                f"This model's query is longer than the {self.most_characters:,} characters that "
                f"the SQL dialect {self.name!r} allows. Export a smaller model, or use to_onnx."
            )

    def lacks(self, thing: str) -> ValueError:
        return ValueError(f"The SQL dialect {self.name!r} has no {thing}.")

    def _duration(self, count: int) -> str:
        if self.duration is None:
            raise self.lacks("type for durations: fit on a number of seconds instead")
        seconds, part = divmod(abs(count), 10**self.second_digits)
        sign, fraction = "-" if count < 0 else "", f".{part:0{self.second_digits}}".rstrip(".0")
        clock = f"{seconds // 3600}:{seconds // 60 % 60:02}:{seconds % 60:02}"
        return self.duration.format(
            seconds=f"{sign}{seconds}{fraction}", clock=sign + clock + fraction
        )


def _is_near_halfway(digits: str, value: float) -> bool:
    """SQLite rounds twice as it reads a number, and may then take the neighbouring double."""
    written = Fraction(digits)
    if written.denominator <= 1000 and abs(value) < 1e15:  # Too coarse to come that near.
        return False
    return abs(written - Fraction(value)) > Fraction(math.ulp(value)) * Fraction(49, 100)


_BACKTICKS: dict[str, Any] = {"quote": "`", "name_escapes": {"`": "``"}}
_BACKSLASHES = {"\\": "\\\\", "'": "\\'", "\n": "\\n", "\r": "\\r"}

_DIALECTS = [
    Dialect(
        "ansi",
        as_double="CAST({} AS DOUBLE PRECISION)",
        # No number is above zero here, and NaN fails whether it sorts highest or is unordered.
        # Without the factor, ABS and the minus would overflow on some integers.
        is_nan="NOT -ABS(1e0 * {}) <= 0",
        duration="INTERVAL '{seconds}' SECOND",
        second_digits=9,
        most_columns=1664,  # PostgreSQL's limit, the lowest of these engines'.
    ),
    Dialect(
        "sqlite",
        **_BACKTICKS,  # A name in double quotes that is no column would silently be a string.
        infinity="{}9e999",
        date="'{}'",
        timestamp="'{}'",
        instant="'{}'",
        time="'{}'",
        second_digits=9,
        fence="LIMIT -1 OFFSET 0",
        most_columns=2000,
    ),
    Dialect(
        "duckdb",
        is_nan="isnan({})",
        infinity="'{}Infinity'::DOUBLE",
        nano_timestamp="TIMESTAMP_NS '{}'",
        duration="INTERVAL '{clock}'",
    ),
    Dialect(
        "postgresql",
        names_ignore_case=False,
        double_cast="'{}'::float8",
        is_nan="{} = 'NaN'::float8",
        infinity="'{}Infinity'::float8",
        duration="INTERVAL '{clock}'",
        fence="OFFSET 0",
        most_columns=1664,
    ),
    Dialect(
        "mysql",
        **_BACKTICKS,
        exact_text="CAST(CONVERT({} USING utf8mb4) AS BINARY)",
        # UNIX_TIMESTAMP reads a TIMESTAMP as it is stored. It gives 0 or NULL outside that type's
        # range, where the column can only be a DATETIME.
        in_utc="COALESCE(TIMESTAMP '1970-01-01 00:00:00'"
        " + INTERVAL NULLIF(UNIX_TIMESTAMP({0}), 0) SECOND, {0})",
        instant="TIMESTAMP '{}'",
        most_columns=4096,
    ),
    Dialect(
        "bigquery",
        quote="`",
        name_escapes={"`": "\\`", "\\": "\\\\", "\n": "\\n"},
        text_escapes=_BACKSLASHES,
        is_nan="IS_NAN({})",
        infinity="CAST('{}inf' AS FLOAT64)",
        timestamp="DATETIME '{}'",
        instant="TIMESTAMP '{}+00:00'",
        duration="INTERVAL '{clock}' HOUR TO SECOND",
        most_columns=10_000,
        most_characters=1024 * 1024,
    ),
    Dialect(
        "snowflake",
        names_ignore_case=False,
        text_escapes=_BACKSLASHES,
        double_cast="'{}'::DOUBLE",
        is_nan="{} = 'NaN'::DOUBLE",
        infinity="'{}inf'::DOUBLE",
        timestamp="'{}'::TIMESTAMP_NTZ",
        instant="'{} +00:00'::TIMESTAMP_TZ",
        second_digits=9,
    ),
    Dialect(
        "spark",
        **_BACKTICKS,
        text_escapes={**_BACKSLASHES, "{": "\\{"},  # Spark substitutes ${name} even in quotes.
        is_nan="isnan({})",
        infinity="CAST('{}Infinity' AS DOUBLE)",
        timestamp="TIMESTAMP_NTZ '{}'",
        instant="TIMESTAMP '{}+00:00'",
        time=None,
        duration="INTERVAL '{clock}' HOUR TO SECOND",
    ),
]
DIALECTS = {dialect.name: dialect for dialect in _DIALECTS}


def find_dialect(name: str) -> Dialect:
    spelling = str(name).lower()
    if dialect := DIALECTS.get("postgresql" if spelling == "postgres" else spelling):
        return dialect
    raise ValueError(f"dialect must be one of {', '.join(map(repr, DIALECTS))}; got {name!r}.")
