"""Deciding what a text file's columns hold. What could be misread stops with the fix named.

A sample proposes a family for each column, unless a model dictates it. One pass over all the rows
then counts the values that each of the family's spellings can read.
"""

from __future__ import annotations

from collections.abc import Iterable
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Any, NamedTuple
from unicodedata import is_normalized

from dtrs.cli._messages import listed, note
from dtrs.cli._options import ReadOptions
from dtrs.cli._spelling import (
    MISSING,
    MISSING_UNLESS_TEXT,
    SERIAL,
    SPELLINGS,
    Family,
    Spelling,
    is_among,
    literal,
)

if TYPE_CHECKING:
    from duckdb import DuckDBPyConnection

    from dtrs._input import Column

_SAMPLE = 2000
# Numbers with no more distinct values than this, among words, are labels such as 1, 2 and "3+".
_FEW_VALUES = 10
# More kinds of word than this among numbers are no slips: the column holds codes.
_FEW_STRAYS = 3
_MOSTLY = 0.8
_EXACT_DIGITS = 15  # A double may round a longer integer.

_FAMILIES: dict[str, Family] = {
    "number": "number",
    "integer": "number",
    "boolean": "boolean",
    "date": "moment",
    "datetime": "moment",
    "time": "time",
}
_NOUNS = {
    "serial": "a spreadsheet's day number",
    "number": "a number",
    "boolean": "true or false",
    "moment": "a date",
    "time": "a time",
}
_CHOICES = {
    "number": "--decimal point or --decimal comma",
    "moment": "--dates dmy or --dates mdy",
}
# A number would lose its zeros, or its last digits.
_IS_CODE = r"if(v ^@ '0' OR strlen(v) >= 20, regexp_full_match(v, '0\d+|\d{20,}'), false)"
_IS_RECENT_SERIAL = "try_cast(v AS DOUBLE) BETWEEN 32874 AND 51136"  # From 1990 to 2040.
_WITH_UNIT = r"^-?\d[\d.,]* ?(\pL[\pL/]{0,7})$"
_QUANTITY = r"(?i)^\PL*\d|\d\d|^[-+]?inf"  # What a unit, even m2, never has.
_WITH_ZONE = r":\d\d(\.\d+)? ?(Z|UTC|[-+]\d\d(:?\d\d)?)$"


class Reading(NamedTuple):
    """What one spelling makes of a column."""

    spelling: Spelling
    failures: int
    strays: list[str]  # A few of the values that it cannot read.
    fingerprint: int  # Equal for spellings that read the same values.
    is_whole: bool  # Whether all are integers, or dates without a time.


@dataclass
class TextColumn:
    name: str
    cell: str  # The SQL of its text.
    known: Column | None = None  # What it must hold, if that is not to be inferred.
    family: Family | None = None  # Set beforehand only if the user has named it.
    distinct: int = 0  # In the sample.
    present: int = 0
    longest: int = 0
    example: str | None = None  # With a comma or else a point, if any value has one.
    has_codes: bool = False
    has_zone: bool = False
    may_be_serial: bool = False
    readings: list[Reading] = field(default_factory=list)

    def complete(self) -> list[Reading]:
        return [reading for reading in self.readings if not reading.failures]

    def is_ambiguous(self) -> bool:
        return len({reading.fingerprint for reading in self.complete()}) > 1


class ColumnTypes:
    """Gives SQL for the typed values of columns of the relation `rows`, which `line` numbers."""

    def __init__(self, database: DuckDBPyConnection, rows: str, options: ReadOptions) -> None:
        self._database, self._rows, self._options = database, rows, options
        defaults = not options.no_default_na
        self._missing = ("", *options.na, *(MISSING if defaults else ()))
        self._gaps = MISSING_UNLESS_TEXT if defaults else ()

    def query(self, columns: list[TextColumn], copied: list[str]) -> str:
        """Return a query of the columns with their types, then of the `copied` cells."""
        undecided = [column for column in columns if column.family is None]
        self._propose([column for column in undecided if column.known is None])
        for column in undecided:
            if column.known is not None:
                column.family = _dictated_family(column.name, column.known)
        for family in {column.family for column in columns} - {None}:
            self._measure([column for column in columns if column.family == family])
        shown = {
            column.complete()[0].spelling.convention
            for column in columns
            if len(column.complete()) == 1
        }
        selected = [*(self._typed(column, shown) for column in columns), *copied]
        aliased = ", ".join(f"{sql} AS out{place}" for place, sql in enumerate(selected))
        # A spelling mentions its text many times, and DuckDB would tidy it anew for each.
        tidied = "".join(f", {self._value(c.cell)} AS tidy_{c.cell}" for c in columns if c.family)
        return f"SELECT {aliased} FROM (SELECT *{tidied} FROM {self._rows})"

    def text(self, cell: str) -> str:
        return f"if({is_among(f'trim({cell})', self._missing)}, NULL, trim({cell}))"

    def is_units(self, columns: list[TextColumn]) -> str:
        """Return SQL for a row with words under a model's quantities, and no other value."""
        words, rest = [], []
        for column in columns:
            if column.known is None:
                return "false"
            value = self._value(column.cell)
            if _FAMILIES.get(column.known.kind) in ("number", "moment", "time"):
                is_word = f"NOT regexp_matches({value}, {literal(_QUANTITY)})"
                words.append(f"coalesce({is_word}, false)")
                rest.append(f"coalesce({is_word}, true)")
            else:
                rest.append(f"{value} IS NULL")
        return " AND ".join([f"({' OR '.join(words) or 'false'})", *rest])

    def _value(self, cell: str) -> str:
        return f"if({is_among(f'lower(trim({cell}))', self._gaps)}, NULL, {self.text(cell)})"

    def _spellings(self, family: Family | None) -> list[Spelling]:
        if family == "serial":
            return [SERIAL]
        chosen = {"number": self._options.decimal, "moment": self._options.dates}
        return [
            spelling
            for spelling in SPELLINGS
            if family in (None, spelling.family)
            and chosen.get(spelling.family) in (None, spelling.convention)
        ]

    def _propose(self, columns: list[TextColumn]) -> None:
        """Give each column the family that reads most of a sample, if any reads half of it."""
        if not columns:
            return
        spellings = self._spellings(None)
        cells = ", ".join(column.cell for column in columns)
        counts = ", ".join(f"count({spelling.read('v')})" for spelling in spellings)
        unit = f"regexp_extract(v, {literal(_WITH_UNIT)}, 1)"
        # Sampling each column on its own finds the values of one that is nearly always empty.
        samples = self._database.sql(f"""
            WITH cells AS (
                SELECT unnest(range({len(columns)})) AS place, unnest([{cells}]) AS cell, line
                FROM {self._rows}
            ), sample AS (
                SELECT place, unnest(list_distinct(min_by(cell, hash(line), {_SAMPLE}))) AS cell
                FROM cells WHERE NOT {is_among("cell", self._missing)} GROUP BY place
            )
            SELECT place, count(v), min(v), min({unit}) = max({unit}) AND min({unit}) != '',
                [{counts}]
            FROM (SELECT place, {self._value("cell")} AS v FROM sample) GROUP BY place
        """).fetchall()
        for place, distinct, example, has_unit, readable in samples:
            column, most = columns[place], max(readable)
            column.distinct = distinct
            if most and 2 * most >= distinct:
                column.family = spellings[readable.index(most)].family
            elif has_unit and distinct > _FEW_VALUES:
                raise ValueError(
                    f"Column {column.name!r} holds numbers with a unit, such as {example!r}. "
                    f"Remove the unit, or pass --categorical {column.name!r} or --drop."
                )

    def _measure(self, columns: list[TextColumn]) -> None:
        """Try one family's spellings on every value of its columns."""
        family = columns[0].family
        spellings = self._spellings(family)
        readings = ", ".join(f"{s.read('v')} AS r{at}" for at, s in enumerate(spellings))
        is_whole = {
            "number": "bool_and({r} = trunc({r}) AND abs({r}) < 9.2e18)",
            "moment": "bool_and(NOT contains(v, ':'))",
            "serial": "bool_and({r} = {r}::DATE)",
        }.get(family or "", "false")
        measures = ", ".join(
            f"row(count(v) - count({r}), approx_top_k(v, {_FEW_STRAYS + 1}) FILTER ({r} IS NULL), "
            f"sum(hash({r})), {is_whole.format(r=r)})"
            for r in (f"r{at}" for at in range(len(spellings)))
        )
        has_codes = _IS_CODE if family == "number" else "false"
        has_zone = f"regexp_matches(v, {literal(_WITH_ZONE)})" if family == "moment" else "false"
        is_serial = f"coalesce({_IS_RECENT_SERIAL}, false)" if family != "serial" else "false"
        cells = ", ".join(column.cell for column in columns)
        measured = self._database.sql(f"""
            WITH cells AS (
                SELECT unnest(range({len(columns)})) AS place, unnest([{cells}]) AS cell
                FROM {self._rows}
            ), texts AS (SELECT place, {self._value("cell")} AS v FROM cells)
            SELECT place, count(v), max(strlen(v)),
                arg_max(v, (contains(v, ','), contains(v, '.'), v)),
                bool_or({has_codes}), bool_or({has_zone}),
                bool_and({is_serial}) FILTER (v IS NOT NULL), {measures}
            FROM (SELECT place, v, {readings} FROM texts) GROUP BY place
        """).fetchall()
        for place, *facts in measured:
            column = columns[place]
            column.present, column.longest, column.example, *facts = facts
            column.has_codes, column.has_zone, column.may_be_serial, *results = facts
            column.readings = [Reading(s, *r) for s, r in zip(spellings, results, strict=True)]

    def _typed(self, column: TextColumn, shown: set[str | None]) -> str:
        if column.family and not column.present:
            return "NULL::DOUBLE"
        if not column.family or (column.has_codes and column.known is None):
            return self._category(column)
        if not column.complete():
            _object_to_strays(column)
            return self._category(column)
        reading = _choose(column, shown, self._options.delimiter)
        text = f"tidy_{column.cell}"
        value = reading.spelling.read(text)
        if column.may_be_serial and column.known is None and column.distinct > _FEW_VALUES:
            note(
                f"Column {column.name!r} is read as numbers, such as {column.example}. If these "
                f"are a spreadsheet's dates, pass --serial-dates {column.name!r}."
            )
        if column.family in ("moment", "serial"):
            cast = "TIMESTAMPTZ" if column.has_zone else "DATE" if reading.is_whole else "TIMESTAMP"
            return f"({value})::{cast}"
        if column.family == "number" and reading.is_whole:
            if column.longest <= _EXACT_DIGITS:
                return f"({value})::BIGINT"
            exact = f"if(regexp_full_match({text}, '-?[0-9]+'), try_cast({text} AS BIGINT), NULL)"
            return f"coalesce({exact}, ({value})::BIGINT)"
        return value

    def _category(self, column: TextColumn) -> str:
        levels: Iterable[Any] = (column.known.levels if column.known else None) or ()
        # A model that was fitted elsewhere may know levels that tidying would change.
        untidy = [level for level in levels if level and not _is_tidy(level, self._missing)]
        tidied = f"nfc_normalize({self.text(column.cell)})"
        return f"if({is_among(column.cell, untidy)}, {column.cell}, {tidied})"


def _is_tidy(level: str, missing: tuple[str, ...]) -> bool:
    return level == level.strip() and level not in missing and is_normalized("NFC", level)


def _dictated_family(name: str, known: Column) -> Family | None:
    if known.kind in ("duration", "mixed"):
        raise ValueError(
            f"The model's column {name!r} holds {known.kind} values, which a text file cannot "
            "express. Predict from Python or from a Parquet file."
        )
    return _FAMILIES.get(known.kind)


def _object_to_strays(column: TextColumn) -> None:
    """Stop, or let the user know, if values keep a column from being what it looks like."""
    best = min(column.readings, key=lambda reading: reading.failures)
    strays = sorted(best.strays)
    fault = f"{strays[0]!r} is not {_NOUNS[best.spelling.family]}"
    if column.may_be_serial:
        raise ValueError(
            f"In column {column.name!r}, {fault}. If it is a spreadsheet's day number, pass "
            f"--serial-dates {column.name!r}."
        )
    if column.known is not None or column.family == "serial":
        need = "" if column.family == "serial" else ", as the model needs"
        raise ValueError(
            f"In column {column.name!r}, {fault}{need}. Correct it, or pass "
            f"--na {strays[0]!r} if it stands for a missing value."
        )
    is_mostly_read = best.failures <= (1 - _MOSTLY) * column.present
    is_labels = column.distinct <= _FEW_VALUES and column.family == "number"
    if is_mostly_read and len(strays) <= _FEW_STRAYS and not is_labels:
        raise ValueError(
            f"In column {column.name!r}, {fault} like the other values. Correct it, pass --na "
            f"{strays[0]!r} if it stands for a missing value, or --categorical {column.name!r}."
        )
    note(f"Column {column.name!r} is read as categories, for values like {listed(strays[:2])}.")


def _choose(column: TextColumn, shown: set[str | None], delimiter: str | None) -> Reading:
    """Pick among the spellings that read a whole column, by what the other columns show."""
    readings = column.complete()
    if not column.is_ambiguous():
        return readings[0]
    backed = [reading for reading in readings if reading.spelling.convention in shown]
    if len(backed) == 1:
        return backed[0]
    # Semicolons are a sign of a country where 1.234 is more than a thousand.
    hints_at_commas = backed or delimiter == ";" or "," in (column.example or "")
    if column.family == "number" and not hints_at_commas:
        note(f"In column {column.name!r}, the point is taken for a decimal mark; see --decimal.")
        return readings[0]
    raise ValueError(
        f"In column {column.name!r}, {column.example!r} can be read in two ways. "
        f"Pass {_CHOICES[column.family or '']}."
    )
