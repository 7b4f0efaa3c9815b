"""Branch conditions as SQL predicates."""

from __future__ import annotations

import math
import sys
from collections import defaultdict
from collections.abc import Iterable
from typing import Any

import numpy as np

from dtrs._input import Column, Schema
from dtrs._model.comparisons import Comparison, column_names, comparison
from dtrs._native import Condition
from dtrs.export._dialects import find_dialect

# SQLite keeps timestamps as text, and its own functions round them to milliseconds. These put the
# whole seconds in one form, in UTC if zoned, and leave the digits after them as they are.
_SQLITE_TIMESTAMP = "replace({0}, 'T', ' ')"
_SQLITE_INSTANT = (
    "datetime(substr({0}, 1, 19) || ltrim(substr({0}, 20), '.0123456789'))"
    " || rtrim(substr({0}, 20), 'Z')"
)
_LONGEST_CHAIN = 200


class Predicates:
    """Writes predicates that are true for just the rows that meet a condition.

    For other rows they are false or NULL, so they must not be negated. What the dialect cannot
    express raises ValueError.
    """

    def __init__(self, schema: Schema, dialect: str = "ansi") -> None:
        self.dialect = find_dialect(dialect)
        self._columns = schema.columns
        self._names = column_names(schema)
        # By feature and level. Rules list an ordered column's levels again and again.
        self._level_literals: dict[int, dict[Any, str]] = defaultdict(dict)

    def one(self, condition: Condition) -> str:
        """Write a predicate that can be joined to others by AND or OR as it is."""
        try:
            return self._write(condition)
        except ValueError as error:
            name = self._names[condition.feature]
            raise ValueError(f"Cannot test column {name!r}. {error}") from None

    def all(self, conditions: Iterable[Condition]) -> str:
        return chained(" AND ", list(map(self.one, conditions))) or "1 = 1"

    def _write(self, condition: Condition) -> str:
        column = self._columns[condition.feature]
        name = self.dialect.identifier(self._names[condition.feature])
        if column.zone:
            name = self.dialect.in_utc.format(name)
        test = comparison(column, condition)
        # A NaN is in no list of categories, and needs no test if it goes with the unlisted ones.
        goes_with_unlisted = test.missing_passes == (test.operator in ("not in", "any"))
        needs_nan_test = column.levels is None or (column.has_other and not goes_with_unlisted)
        may_be_nan = column.kind in ("number", "integer") and needs_nan_test
        is_nan = self.dialect.is_nan.format(name) if self.dialect.is_nan and may_be_nan else None

        if test.operator == "any" and test.missing_passes:
            return "1 = 1"
        if test.operator == "any":
            terms = [f"{name} IS NOT NULL"]
        elif test.operator == "nothing":
            terms = []
        elif test.operator in ("in", "not in"):
            terms = [self._membership(condition.feature, name, test)]
        else:
            terms = [self._bound(column, name, test)]
        if test.missing_passes:
            return _joined(" OR ", [*terms, f"{name} IS NULL", is_nan])
        if is_nan and test.operator in (">", "any", "not in"):  # Most engines sort NaN last.
            return _joined(" AND ", [*terms, self.dialect.is_not_nan(name)])
        return terms[0] if terms else "1 = 0"

    def _membership(self, feature: int, name: str, test: Comparison) -> str:
        column, dialect = self._columns[feature], self.dialect
        if column.kind == "mixed" and dialect.name != "sqlite":
            raise dialect.lacks("column type that holds both text and numbers")
        if column.unit and column.kind != "date" and dialect.name == "sqlite":
            raise dialect.lacks("single spelling of a time, which a category needs")
        if column.unit and column.unit not in ("D", "us"):
            raise dialect.lacks(f"exact match for times counted in {column.unit!r}")
        if column.kind == "text":
            name = dialect.exact_text.format(name)
        elif column.kind == "date" and dialect.name == "sqlite":
            name = f"substr({name}, 1, 10)"
        literals = self._level_literals[feature]
        for level in test.values:
            if level not in literals:
                literals[level] = self._literal(column, level)
        values = [literals[level] for level in test.values]
        if len(values) == 1:
            return f"{name} {'=' if test.operator == 'in' else '<>'} {values[0]}"
        return f"{name} {test.operator.upper()} ({', '.join(values)})"

    def _bound(self, column: Column, name: str, test: Comparison) -> str:
        operator: str = test.operator
        (limit,) = test.values
        if column.kind == "date":  # So that a timestamp counts as its day.
            operator, limit = _STRICT[operator], limit + np.timedelta64(1, "D")
        elif column.kind == "datetime" and self.dialect.name == "sqlite":
            name = (_SQLITE_INSTANT if column.zone else _SQLITE_TIMESTAMP).format(name)
        elif isinstance(limit, float) and limit == -math.inf:  # Not every dialect can spell it.
            operator, limit = _STRICT[operator], -sys.float_info.max
        return f"{name} {operator} {self._literal(column, limit)}"

    def _literal(self, column: Column, value: Any) -> str:
        if column.unit:
            return self.dialect.moment(value, column.kind, column.zone is not None)
        if column.kind == "boolean":
            value = bool(value)
        if isinstance(value, float) and abs(value) < 2**20 and (4 * value).is_integer():
            return repr(value).removesuffix(".0")  # Every numeric type holds this exactly.
        return self.dialect.literal(value)


# The operators that mean the same against the next value up.
_STRICT = {"<=": "<", ">": ">="}


def chained(operator: str, terms: list[str]) -> str:
    """Join terms, in groups if one chain would be deeper than engines allow."""
    while len(terms) > _LONGEST_CHAIN:
        starts = range(0, len(terms), _LONGEST_CHAIN)
        terms = [f"({operator.join(terms[start : start + _LONGEST_CHAIN])})" for start in starts]
    return operator.join(terms)


def _joined(operator: str, terms: list[str | None]) -> str:
    present = list(filter(None, terms))
    return present[0] if len(present) == 1 else f"({operator.join(present)})"
