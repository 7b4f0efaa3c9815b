"""CSV and its relatives. DuckDB splits the text into cells; this finds the table among them."""

from __future__ import annotations

import glob
import re
from collections import Counter
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import TYPE_CHECKING

import duckdb
import pyarrow as pa

from dtrs.cli._column_types import ColumnTypes, TextColumn
from dtrs.cli._messages import listed, note, rows
from dtrs.cli._names import find_listed, loosely
from dtrs.cli._options import ReadOptions
from dtrs.cli._spelling import literal

if TYPE_CHECKING:
    from dtrs._input import Column

_HEADER_ROWS = 100
_DELIMITERS = ",;\t|"
_NO_DELIMITER = "\x1f"
_CONFIG: dict[str, str | bool | int | float | list[str]] = {
    "autoinstall_known_extensions": False,
    "temp_directory": "",
}
_TOTAL = r"(?i)\s*(grand )?totals?:?\s*"
_SKIPPED = {
    "blank": "without any value",
    "remark": "with a single field",
    "header": "repeating the header",
    "unlabelled": "without a target",
    "units": "of units",
    "total": "of totals",
}


class TextFile:
    """A table in a text file, whose header is the row that has the most of the `wanted` names."""

    def __init__(self, path: Path, wanted: Sequence[str], options: ReadOptions) -> None:
        self._path, self._options = path, options
        self._database = duckdb.connect(config=_CONFIG)
        self._database.execute("SET TimeZone = 'UTC'; SET enable_progress_bar = false")
        with self._explaining():
            self._delimiter, self._first_row, header = self._find_header(wanted)
        self.names = list(filter(None, header))
        if repeated := [name for name, count in Counter(self.names).items() if count > 1]:
            raise ValueError(f"{path} has several columns named {listed(repeated)}.")
        self._cells = {name: f"c{place}" for place, name in enumerate(header) if name}
        # Columns beyond the header's catch any longer row.
        self._all_cells = [f"c{place}" for place in range(len(header) + 2)]

    def batches(
        self,
        columns: dict[str, Column | None],
        batch_rows: int,
        copied: Sequence[str] = (),
        required: str | None = None,
    ) -> Iterator[tuple[pa.Table, pa.Table]]:
        """Yield `columns` with their types, and `copied` as they are, for rows with `required`."""
        with self._explaining():
            options = self._options._replace(delimiter=self._delimiter)
            types = ColumnTypes(self._database, "data", options)
            has_required = (
                f"{types.text(self._cells[required])} IS NOT NULL" if required else "true"
            )
            serial = find_listed(options.serial_dates, self.names)
            typed = [
                TextColumn(name, self._cells[name], known, "serial" if name in serial else None)
                for name, known in columns.items()
            ]
            # Inferring types takes several passes, and is followed by a fit on all the rows anyway.
            storage = "TABLE" if None in columns.values() else "VIEW"
            self._define_data(storage, has_required, types.is_units(typed))
            query = types.query(typed, [self._cells[name] for name in copied])
            for batch in self._database.sql(query).to_arrow_reader(batch_rows):
                yield (
                    pa.table(batch.columns[: len(typed)], list(columns)),
                    pa.table(batch.columns[len(typed) :], list(copied)),
                )
            self._database.close()

    def _find_header(self, wanted: Sequence[str]) -> tuple[str, int, list[str]]:
        """Return the delimiter, the row number and the cells that show most of the wanted names.

        DuckDB's own guess goes by the rows' lengths, which one title or ragged row can mislead.
        """
        names, given = set(map(loosely, wanted)), self._options.delimiter
        lines = [line for (line,) in self._top(_NO_DELIMITER, 1, quote="")]
        if not any(lines):
            raise ValueError(f"{self._path} is empty.")
        if "\0" in lines[0]:
            raise ValueError(f"Cannot read {self._path}: it is binary, or needs --encoding utf-16.")
        choices: list[tuple[tuple[int, int], tuple[str, int, list[str]]]] = []
        for delimiter in [given.replace("\\t", "\t")] if given else _DELIMITERS:
            width = 1 + max(line.count(delimiter) for line in lines)
            if width == 1 and choices:
                continue
            try:
                top = self._top(delimiter, width)
            except duckdb.InvalidInputException:
                continue  # Quotes that are in place for one delimiter are astray for the others.
            filled = [sum(map(bool, row)) for row in top]
            found = [len(names.intersection(map(loosely, row))) for row in top]
            if any(filled):
                at = max(range(len(top)), key=lambda i: (found[i], 2 * filled[i] > max(filled)))
                choices.append(((found[at], filled[at]), (delimiter, at + 1, top[at])))
        if not choices:
            raise ValueError(
                f"Cannot read {self._path}: it has no header, or a quote is never closed."
            )
        return max(choices, key=lambda choice: choice[0])[1]

    def _top(self, delimiter: str, width: int, quote: str = '"') -> list[list[str]]:
        query = f"FROM {self._reader(delimiter, width, quote)} LIMIT {_HEADER_ROWS}"
        return [[(c or "").strip() for c in row] for row in self._database.sql(query).fetchall()]

    def _reader(self, delimiter: str, width: int, quote: str = '"') -> str:
        columns = ", ".join(f"c{place}: 'VARCHAR'" for place in range(width))
        compression = "gzip" if self._path.suffix.lower() == ".gz" else "auto"
        # Cells that a row lacks are NULL, and since none holds a lone line feed, no others are.
        return f"""read_csv(
            {literal(glob.escape(str(self._path.absolute())))}, hive_partitioning = false,
            compression = '{compression}', encoding = {literal(self._options.encoding)},
            auto_detect = false, header = false, columns = {{{columns}}},
            delim = {literal(delimiter)}, quote = '{quote}', escape = '{quote}',
            strict_mode = false, parallel = false,
            null_padding = true, nullstr = chr(10), allow_quoted_nulls = false
        )"""

    def _define_data(self, storage: str, has_required: str, is_units: str) -> None:
        """Check the rows' lengths, and make `data` the rows that belong to the table."""
        first, *_, last = [*self._cells.values()] * 2
        beyond = self._all_cells[self._all_cells.index(last) + 1 :]
        is_header = " AND ".join(f"trim({c}) = {literal(n)}" for n, c in self._cells.items())
        is_remark = "c1 IS NULL" if len(self.names) > 2 else "false"
        self._database.execute(f"""
            CREATE {storage} lines AS SELECT *, CASE
                WHEN trim(concat({", ".join(self._all_cells)})) = '' THEN 'blank'
                WHEN {is_remark} THEN 'remark'
                WHEN {last} IS NULL THEN 'short'
                WHEN trim(concat({", ".join(beyond)})) != '' THEN 'long'
                WHEN {is_header} THEN 'header'
                WHEN NOT ({has_required}) THEN 'unlabelled'
                WHEN line = {self._first_row + 1} AND {is_units} THEN 'units'
                WHEN regexp_full_match({first}, {literal(_TOTAL)}) THEN 'total'
                ELSE 'data' END AS role
            FROM (
                SELECT row_number() OVER () AS line, *
                FROM {self._reader(self._delimiter, len(self._all_cells))}
            ) WHERE line > {self._first_row}
        """)
        summary = "SELECT role, count(*), min(line), max(line) FROM lines GROUP BY role"
        roles = {role: facts for role, *facts in self._database.sql(summary).fetchall()}
        for role, comparison in (("short", "fewer"), ("long", "more")):
            if role in roles:
                raise ValueError(
                    f"Row {roles[role][1]} of {self._path} has {comparison} fields than its "
                    f"header, which names {len(self.names)}: {listed(self.names)}. Look for a "
                    "separator that is not in quotes, or pass --delimiter."
                )
        # Anywhere but once at the end, "Total" is a category like any other.
        if "total" in roles and not ("data" in roles and roles["total"][1] > roles["data"][2]):
            del roles["total"]
        for role, reason in _SKIPPED.items():
            if role in roles:
                note(f"Skipped {rows(roles[role][0])} {reason}, from row {roles[role][1]}.")
        kept = "'data'" if "total" in roles else "'data', 'total'"
        self._database.execute(f"CREATE VIEW data AS FROM lines WHERE role IN ({kept})")

    @contextmanager
    def _explaining(self) -> Iterator[None]:
        """Shorten DuckDB's page-long errors to their cause."""
        try:
            yield
        except duckdb.InterruptException:
            raise KeyboardInterrupt from None
        except duckdb.Error as error:
            cause = re.split(r"\n\s*(?:Possible|The search space|file =|LINE)", str(error))[0]
            if "unicode" in cause.lower():
                cause = (
                    f"it is not {self._options.encoding} text. Save it as UTF-8 CSV, or pass "
                    "--encoding latin-1 or --encoding utf-16."
                )
            raise ValueError(f"Cannot read {self._path}: {cause[:400]}") from error
