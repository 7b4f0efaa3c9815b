"""CSV and its relatives. The `csv` module splits the rows; this finds the table among them."""

import csv
import gzip
import re
from collections.abc import Iterable, Iterator, Sequence
from itertools import chain, islice
from pathlib import Path
from typing import TypeAlias

import pyarrow as pa

from dtrs._input import Column
from dtrs.cli._column_types import Batch, ColumnTypes, TextColumn
from dtrs.cli._file_format import FileFormat
from dtrs.cli._header import Rows, find_header
from dtrs.cli._messages import listed, note, rows
from dtrs.cli._names import find_listed, loosely
from dtrs.cli._options import ReadOptions

Columns: TypeAlias = dict[str, Column | None]  # None where the type is to be inferred.
Row: TypeAlias = tuple[int, list[str]]  # The line on which it starts, and its cells.

TOP_LINES = 100
_SMALL_FILE = 2**24  # Up to this many bytes, keeping the cells is better than splitting them twice.
_TOTALS = {"total", "totals", "grand total", "grand totals"}
_QUANTITY = re.compile(r"(?i)^[\W_]*\d|\d\d|^[-+]?inf")  # What a unit, even m2, never has.
csv.field_size_limit(2**24)


class TextFile:
    """A table of text, whose header is the row that has the most of the `wanted` names."""

    line_noun = "Line"

    def __init__(
        self, path: Path, wanted: Sequence[str], options: ReadOptions, trained: FileFormat
    ) -> None:
        self._path, self._options, self._trained = path, trained.applied_to(options), trained
        header = find_header(self._top_rows(), wanted, options.header, trained)
        self.all_names, self._rows_before_data = header.names, header.rows_before_data
        self.names = list(filter(None, self.all_names))
        self._options = self._options._replace(
            delimiter=header.delimiter,
            header=header.rows_before_data > 0,
            serial_dates=tuple(find_listed(options.serial_dates, self.names)),
        )
        self._notes: dict[str, list[int]] = {}  # Each one's first line and number of rows.

    def file_format(self, target: str) -> FileFormat:
        return FileFormat.of(self._options, self._conventions, self.names, target)

    def batches(
        self, columns: Columns, size: int, copied: Sequence[int] = (), required: str | None = None
    ) -> Iterator[tuple[pa.Table, list[pa.Array]]]:
        """Yield `columns` with their types, and `copied` as they are, for rows with `required`."""
        places = {name: place for place, name in enumerate(self.all_names)}
        days = set(map(loosely, [*self._options.serial_dates, *self._trained.serial_dates]))
        typed = [TextColumn(n, places[n], columns[n], loosely(n) in days) for n in columns]

        def split() -> Iterator[Batch]:
            table = self._without_totals(self._data(typed, places[required] if required else None))
            return iter(lambda: _batch(islice(table, size)), None)

        is_kept = None in columns.values() or self._path.stat().st_size < _SMALL_FILE
        kept = list(split()) if is_kept else None
        types = ColumnTypes(typed, self._options, self.line_noun)
        self._conventions = types.infer(split() if kept is None else kept, self._trained)
        for message, (first, count) in self._notes.items():
            note(f"{message.format(rows(count))}, from {self.line_noun.lower()} {first}.")
        for batch in split() if kept is None else kept:
            yield types.read(batch), [batch.texts.take(batch.codes[place]) for place in copied]

    def _lines(self, seen: list[str]) -> Iterator[str]:
        """Yield the file's lines, and add each to `seen`."""
        encoding, count = self._options.encoding or "utf-8", 0
        opener = gzip.open if self._path.suffix.lower() == ".gz" else open
        codec = "utf-8-sig" if encoding == "utf-8" else encoding
        try:
            with opener(self._path, "rt", encoding=codec, newline="") as file:
                for line in file:
                    count += 1
                    seen.append(line)
                    yield line
        except UnicodeDecodeError as error:
            count += 1 + error.object.count(b"\n", 0, error.start)
            raise ValueError(
                f"Cannot read {self._path}: line {count} is not {encoding} text. Save it as UTF-8 "
                "CSV, or pass --encoding with cp1252, latin-1, utf-16 or another name."
            ) from error

    def _top_rows(self) -> dict[str, Rows]:
        """Return the first rows as each likely delimiter splits them."""
        lines = list(islice(self._lines([]), TOP_LINES))
        text, given = "".join(lines), self._options.delimiter
        if "\0" in text[:100]:
            raise ValueError(f"Cannot read {self._path}: it is binary, or needs --encoding.")
        likely = [d for d in ("\t", ";", "|", ",", self._trained.delimiter) if d and d in text]
        self._dialects = {
            d: csv.reader([], delimiter=d, skipinitialspace=f'{d} "' in text).dialect
            for d in ([given] if given else likely or [","])
        }
        return {d: list(csv.reader(lines, dialect)) for d, dialect in self._dialects.items()}

    def _rows(self) -> Iterator[Row]:
        first, lines, dialect = 1, list[str](), self._dialects[self._options.delimiter or ","]
        try:
            for cells in csv.reader(self._lines(lines), dialect):
                if len(lines) > 1:
                    # Lenient parsing allows spaces after a quote, but lets a stray one eat rows.
                    list(csv.reader(lines, dialect, strict=True))
                    widths = {s.count(dialect.delimiter) + 1 for s in lines if s.strip()}
                    if widths == {len(cells)} and len(cells) > 1:  # Each line looks like a row.
                        if len(lines) > 4:
                            raise csv.Error(f"it joins the next {len(lines) - 1} lines to this one")
                        self._count("Quotes join lines that look like rows into {}", first)
                yield first, cells
                first += len(lines)
                lines.clear()
        except csv.Error as error:
            raise ValueError(f"Line {first} of {self._path} has a stray quote: {error}.") from error

    def _data(self, columns: list[TextColumn], target: int | None) -> Iterator[Row]:
        """Yield the rows that belong to the table."""
        names, width, missing = self.all_names, len(self.all_names), set(self._options.missing)
        is_first = True
        for line, cells in islice(self._rows(), self._rows_before_data, None):
            if not any(map(str.strip, cells)):
                self._count("Skipped {} without any value", line)
            elif len(cells) == 1 and len(self.names) > 2:
                self._count("Skipped {} with a single field", line)
            elif len(cells) != width and (len(cells) < width or "".join(cells[width:]).strip()):
                raise ValueError(
                    f"{self.line_noun} {line} of {self._path} has "
                    f"{'fewer' if len(cells) < width else 'more'} fields than its columns, "
                    f"{listed(names)}. Look for a separator that lacks quotes, or pass --delimiter."
                )
            elif cells[0].strip() == names[0] and [c.strip() for c in cells[:width]] == names:
                self._count("Skipped {} repeating the header", line)
            elif target is not None and cells[target].strip() in missing:
                self._count("Skipped {} without a target", line)
            elif is_first and self._is_units(cells, columns):
                self._count("Skipped {} of units", line)
            else:
                is_first = False
                yield line, cells[:width]

    def _is_units(self, cells: list[str], columns: list[TextColumn]) -> bool:
        """Whether a row has words under a model's quantities, and no other value."""
        gaps = set(map(str.lower, (*self._options.missing, *self._options.missing_unless_text)))
        filled = [column for column in columns if cells[column.place].strip().lower() not in gaps]
        are_words = not any(_QUANTITY.search(cells[column.place]) for column in filled)
        families = {column.family for column in filled}
        return bool(filled) and are_words and families <= {"number", "date", "time"}

    def _without_totals(self, table: Iterator[Row]) -> Iterator[Row]:
        """Skip totals at the end. Anywhere else, "Total" is a category like any other."""
        place, totals = self.all_names.index(self.names[0]), list[Row]()
        for rows_above, (line, cells) in enumerate(table):
            is_total = cells[place].strip(" :").lower() in _TOTALS
            if is_total and rows_above:
                totals.append((line, cells))
            elif is_total or totals:
                yield from chain(totals, [(line, cells)], table)
                return
            else:
                yield line, cells
        for line, _ in totals:
            self._count("Skipped {} of totals", line)

    def _count(self, message: str, line: int) -> None:
        self._notes.setdefault(message, [line, 0])[1] += 1


def _batch(table: Iterable[Row]) -> Batch | None:
    lines, cells = [], []
    for line, row in table:
        lines.append(line)
        cells += row
    if not lines:
        return None
    encoded = pa.array(cells, pa.string()).dictionary_encode()
    return Batch(encoded.dictionary, encoded.indices.to_numpy().reshape(len(lines), -1).T, lines)
