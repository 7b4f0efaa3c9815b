"""A SELECT that is built in steps, each of which adds working columns to the table's."""

import re
from collections.abc import Sequence
from itertools import count

from dtrs.export._dialects import Dialect

# Engines refuse expressions about 1,000 operators deep.
_TERMS_PER_STEP = 200
# Each class has a working column, and choosing among classes takes text in their square.
_MOST_WORKING_COLUMNS = 1400
# From about this many characters, PostgreSQL's JIT takes seconds to compile expressions.
_SLOW_TO_COMPILE = 5000

_JIT_NOTE = "On PostgreSQL, first run SET jit = off, or export with the dialect postgresql."
_VALUES_NOTE = (
    "Long expressions stand in VALUES beside a subquery, where the JIT leaves them alone."
)
# In a query's later steps, MySQL reads a TIMESTAMP as a local time, which may be ambiguous.
_ZONE_NOTE = "First run SET time_zone = '+00:00', for DATETIME columns and for changes of clocks."
_NAMES_NOTE = "Some names are not ASCII. If this is sent as UTF-8, first run SET NAMES utf8mb4."

# Stands for a line break of the layout, which unlike one inside a name or a value is indented.
BREAK = "\0"


def indent(text: str) -> str:
    return text.replace(BREAK, BREAK + "  ")


def case(whens: list[tuple[str, str]], otherwise: str) -> str:
    """Write a CASE expression, given each predicate with its result."""
    if not whens:
        return otherwise
    lines = [f"WHEN {predicate} THEN {result}" for predicate, result in whens]
    body = indent(BREAK.join(["", *lines, f"ELSE {otherwise}"]))
    return f"CASE{body}{BREAK}END"


class Query:
    def __init__(
        self, table: str | Sequence[str], dialect: Dialect, features: list[str], has_zones: bool
    ) -> None:
        parts = table.split(".") if isinstance(table, str) else table
        if not isinstance(parts, Sequence) or not parts or not all(type(p) is str for p in parts):
            raise TypeError(f"table must be a name or a tuple of its parts; got {table!r}.")
        self._source = ".".join(map(dialect.identifier, parts))
        self._dialect = dialect
        self._steps: list[str] = []
        self._features = features
        self._n_working_columns = 0
        self._notes = {_ZONE_NOTE} if has_zones and dialect.name == "mysql" else set()
        self._prefix = "dtrs_"
        while any(name.lower().startswith(self._prefix) for name in (*features, *parts)):
            self._prefix += "_"
        # BigQuery takes a name for the table's whole row before it takes it for a column.
        alias = parts[-1].rpartition(".")[-1].lower()
        if dialect.name == "bigquery" and alias in map(str.lower, features):
            self._source += f" AS {self._prefix}rows"

    def check_room(self, n_new_columns: int) -> None:
        """Refuse if the result would be too wide for the engine with this many more columns."""
        most, n_features = self._dialect.most_columns, len(self._features)
        # A model wider than any table can still run on a table of the columns that it tests.
        n_given = n_features if n_features <= most else 1
        n_added = self._n_working_columns + n_new_columns
        if n_given + n_added > most:
            raise ValueError(
                f"This query would add {n_added:,} or more columns to the table's {n_given:,}, and "
                f"the SQL dialect {self._dialect.name!r} allows {most:,} in all. Ask for "
                "output='predict', export a smaller model, or use to_onnx."
            )

    def add(self, columns: dict[str, str]) -> list[str]:
        """Compute some columns in a new step, and return their names."""
        self.check_room(len(columns))
        self._n_working_columns += len(columns)
        if self._n_working_columns > _MOST_WORKING_COLUMNS:
            raise ValueError(
                f"This model needs more than {_MOST_WORKING_COLUMNS:,} working columns in SQL, "
                "which is too large to run. Export a smaller one, or use to_onnx."
            )
        named = {self._prefix + name: expression for name, expression in columns.items()}
        step = f"{self._prefix}step_{len(self._steps) + 1}"
        body = BREAK.join(filter(None, ["", self._select(named), self._dialect.fence]))
        self._steps.append(f"{step} AS ({indent(BREAK + body)}{BREAK})")
        self._source = step
        return list(named)

    def add_sums(self, terms: list[list[str]], divisor: str | None = None) -> list[str]:
        """Compute a score from each list of terms, adding from left to right."""
        remaining = [list(score_terms) for score_terms in terms]
        for part in count(1):
            # The first terms of each long sum are added in a step, whose column replaces them.
            too_long = [
                score for score in range(len(terms)) if len(remaining[score]) > _TERMS_PER_STEP
            ]
            if not too_long:
                break
            partial_sums = {
                f"score_{score}_part_{part}": _sum(remaining[score][:_TERMS_PER_STEP])
                for score in too_long
            }
            for score, name in zip(too_long, self.add(partial_sums), strict=True):
                remaining[score][:_TERMS_PER_STEP] = [name]
        sums = list(map(_sum, remaining))
        if divisor:
            sums = [f"({total}) / {divisor}" for total in sums]
        return self.add({f"score_{score}": total for score, total in enumerate(sums)})

    def finish(self, columns: dict[str, str]) -> str:
        self.check_room(len(columns))
        self._check_names(columns)
        steps = f"WITH {f',{BREAK}'.join(self._steps)}{BREAK}" if self._steps else ""
        text = steps + self._select(columns)
        if self._dialect.name == "mysql" and not text.isascii():
            self._notes.add(_NAMES_NOTE)
        text = "".join(f"/* {note} */{BREAK}" for note in sorted(self._notes)) + text
        if len(text) > self._dialect.most_characters:  # It may fit without its indentation.
            text = re.sub(f"{BREAK} +", BREAK, text)
        self._dialect.check_length(len(text))
        return text.replace(BREAK, "\n")

    def _check_names(self, columns: dict[str, str]) -> None:
        """Refuse a feature that would pass for one of the result's new columns."""
        # Snowflake tells cases apart too, but reads an unquoted name in capitals.
        fold = str if self._dialect.name == "postgresql" else str.lower
        outputs = {fold(name.strip(self._dialect.quote)) for name in columns}
        if clashes := [name for name in self._features if fold(name) in outputs]:
            raise ValueError(
                f"In SQL, the column {clashes[0]!r} would have the name of a column that the query "
                "adds. Rename it and fit again."
            )

    def _select(self, columns: dict[str, str]) -> str:
        if sum(map(len, columns.values())) > _SLOW_TO_COMPILE:
            if self._dialect.name == "postgresql":
                return self._select_without_jit(columns)
            if self._dialect.name == "ansi":
                self._notes.add(_JIT_NOTE)
        items = ["*", *(f"{expression} AS {name}" for name, expression in columns.items())]
        return f"SELECT{_listed(items)}{BREAK}FROM {self._source}"

    def _select_without_jit(self, columns: dict[str, str]) -> str:
        """Compute the columns where PostgreSQL does not compile them.

        That is a row of VALUES with a subquery in it, which it also prepares only once (see its
        nodeValuesscan.c). The second row keeps the planner from dissolving the list. The list
        reads a copy of the table's row. Given the table itself, the planner may cache results
        with a key for every mention of a column, and then fail for having too many.
        """
        self._notes.add(_VALUES_NOTE)
        names, keep = ", ".join(columns), f"{self._prefix}keep"
        lines = [
            f"SELECT {names}",
            f"FROM (SELECT {self._source}.* OFFSET 0) AS {self._prefix}row,",
            f"LATERAL (VALUES ({_listed(['1 IN (SELECT 1)', *columns.values()])}",
            f"), (FALSE{', NULL' * len(columns)})) AS {self._prefix}values ({keep}, {names})",
            f"WHERE {keep}",
            "OFFSET 0",
        ]
        lateral = f"LATERAL ({indent(BREAK + BREAK.join(lines))}{BREAK}) AS {self._prefix}columns"
        return f"SELECT *{BREAK}FROM {self._source}, {lateral}"


def _listed(items: list[str]) -> str:
    return indent(BREAK + f",{BREAK}".join(items))


def _sum(terms: list[str]) -> str:
    return f"{BREAK}+ ".join(terms)
