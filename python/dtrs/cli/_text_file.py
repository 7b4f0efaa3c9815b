"""CSV and its relatives. The `csv` module splits the rows; this finds the table among them."""

import codecs
import csv
import gzip
import math
import re
import zlib
from collections import Counter
from collections.abc import Callable, Iterable, Iterator, Sequence
from functools import partial
from itertools import chain, islice
from pathlib import Path
from typing import TypeAlias

import numpy as np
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
_MAX_JOINED_LINES = 4
_END = ""  # Follows the last line, so that a quote left open there joins two lines like any other.
_KEPT_BYTES = (
    2**27
)  # Up to this much memory, keeping the cells is better than splitting them twice.
# `csv` splits at one character, which stands in for a longer delimiter. No text holds this one.
_STAND_IN = "\udfff"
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
        # Both are by the message that notes such rows.
        self._first_lines: dict[str, int] = {}
        self._row_counts: Counter[str] = Counter()
        if any("\n" in name for name in self.names):
            list(islice(self._rows(), self._rows_before_data))  # Stop if a stray quote is why.

    def file_format(self, target: str) -> FileFormat:
        return FileFormat.of(self._options, self._conventions, self.names, target)

    def batches(
        self, columns: Columns, size: int, copied: Sequence[int] = (), required: str | None = None
    ) -> Iterator[tuple[pa.Table, list[pa.Array]]]:
        """Yield `columns` with their types, and `copied` as they are, for rows with `required`."""
        places = {name: position for position, name in enumerate(self.all_names)}
        days = set(map(loosely, [*self._options.serial_dates, *self._trained.serial_dates]))
        typed = [TextColumn(n, places[n], columns[n], loosely(n) in days) for n in columns]

        def split() -> Iterator[Batch]:
            target = next((column for column in typed if column.name == required), None)
            table = self._without_totals(self._data(typed, target))
            return iter(lambda: _batch(islice(table, size)), None)

        # Inferring a type looks back at the cells, but then `fit` holds the whole table anyway.
        batches = _Repeatable(split, math.inf if None in columns.values() else _KEPT_BYTES)
        types = ColumnTypes(typed, self._options, self.line_noun)
        self._conventions = types.infer(batches, self._trained)
        for message, first_line in self._first_lines.items():
            counted = message.format(rows(self._row_counts[message]))
            note(f"{counted}, from {self.line_noun.lower()} {first_line}.")
        for batch in batches:
            yield (
                types.read(batch),
                [batch.texts.take(batch.codes[position]) for position in copied],
            )

    def _lines(self, seen: list[str]) -> Iterator[str]:
        """Yield the file's lines, and add each to `seen`."""
        encoding, count = self._options.encoding or "utf-8", 0
        opener = gzip.open if self._path.suffix.lower() == ".gz" else open
        try:
            with opener(self._path, "rb") as raw:
                is_big_endian = raw.read(2) == codecs.BOM_UTF16_BE
            # Python's "utf-16" refuses a file without a byte-order mark.
            codec = "utf-16-le" if encoding == "utf-16" and not is_big_endian else encoding
            with opener(self._path, "rt", encoding=codec, newline="") as file:
                for line in file:
                    count += 1
                    # Files that were joined end to end have a mark at the start of each.
                    seen.append(line.removeprefix("\ufeff"))
                    yield seen[-1]
            seen.append(_END)
            yield _END
        except (EOFError, gzip.BadGzipFile, zlib.error) as error:
            raise ValueError(f"Cannot read {self._path}: {error}.") from error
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
        likely = [delimiter for delimiter in "\t;|," if delimiter in text]
        if (earlier := self._trained.delimiter) and earlier not in likely and earlier in text:
            likely = [*(delimiter for delimiter in likely if delimiter not in earlier), earlier]
        self._splitters = {
            delimiter: partial(_split, delimiter=delimiter, skip_spaces=f'{delimiter} "' in text)
            for delimiter in ([given] if given else likely or [","])
        }
        return {delimiter: list(split(lines)) for delimiter, split in self._splitters.items()}

    def _rows(self) -> Iterator[Row]:
        delimiter = self._options.delimiter or ","
        first, lines, split = 1, list[str](), self._splitters[delimiter]
        try:
            for cells in split(self._lines(lines)):
                if len(lines) > 1:
                    # Lenient parsing allows spaces after a quote, but lets a stray one eat rows.
                    list(split(lines, strict=True))
                    widths = {line.count(delimiter) + 1 for line in lines if line.strip()}
                    look_like_rows = len(widths) == 1 and min(widths) >= len(self.all_names) > 1
                    if look_like_rows and (len(cells) == 1 or widths == {len(cells)}):
                        if len(lines) > _MAX_JOINED_LINES or len(cells) == 1:
                            raise csv.Error(f"it joins {len(lines)} lines that look like rows")
                        self._note_row("Quotes join lines that look like rows into {}", first)
                if lines != [_END]:
                    yield first, cells
                first += len(lines)
                lines.clear()
        except csv.Error as error:
            raise ValueError(f"Line {first} of {self._path} has a stray quote: {error}.") from error

    def _data(self, columns: list[TextColumn], target: TextColumn | None) -> Iterator[Row]:
        """Yield the rows that belong to the table."""
        names, width, missing = self.all_names, len(self.all_names), set(self._options.missing)
        if target:
            missing -= self._options.literal_levels(target.levels)
        is_first = True
        for line, cells in islice(self._rows(), self._rows_before_data, None):
            if not any(map(str.strip, cells)):
                self._note_row("Skipped {} without any value", line)
            elif len(cells) == 1 and len(self.names) > 2:
                self._note_row("Skipped {} with a single field", line)
            elif len(cells) != width and (len(cells) < width or "".join(cells[width:]).strip()):
                raise ValueError(
                    f"{self.line_noun} {line} of {self._path} has "
                    f"{'fewer' if len(cells) < width else 'more'} fields than its columns, "
                    f"{listed(names)}. Look for a separator that lacks quotes, or pass --delimiter."
                )
            elif cells[0].strip() == names[0] and [c.strip() for c in cells[:width]] == names:
                self._note_row("Skipped {} repeating the header", line)
            elif target and cells[target.position].strip() in missing:
                self._note_row("Skipped {} without a target", line)
            elif is_first and self._is_units(cells, columns):
                self._note_row("Skipped {} of units", line)
            else:
                is_first = False
                yield line, cells[:width]

    def _is_units(self, cells: list[str], columns: list[TextColumn]) -> bool:
        """Whether a row has words under a model's quantities, and no other value."""
        gaps = set(map(str.lower, (*self._options.missing, *self._options.missing_unless_text)))
        filled = [
            column for column in columns if cells[column.position].strip().lower() not in gaps
        ]
        are_words = not any(_QUANTITY.search(cells[column.position]) for column in filled)
        families = {column.family for column in filled}
        return bool(filled) and are_words and families <= {"number", "date", "time"}

    def _without_totals(self, table: Iterator[Row]) -> Iterator[Row]:
        """Skip totals at the end. Anywhere else, "Total" is a category like any other."""
        position, totals = self.all_names.index(self.names[0]), list[Row]()
        for rows_above, (line, cells) in enumerate(table):
            is_total = cells[position].strip(" :").lower() in _TOTALS
            if is_total and rows_above:
                totals.append((line, cells))
            elif is_total or totals:
                yield from chain(totals, [(line, cells)], table)
                return
            else:
                yield line, cells
        for line, _ in totals:
            self._note_row("Skipped {} of totals", line)

    def _note_row(self, message: str, line: int) -> None:
        self._first_lines.setdefault(message, line)
        self._row_counts[message] += 1


class _Repeatable:
    """Batches that can be gone through again: from memory if they fit, or else from the file."""

    def __init__(self, split: Callable[[], Iterator[Batch]], max_bytes: float) -> None:
        self._split, self._max_bytes = split, max_bytes
        self._all: list[Batch] | None = None

    def __iter__(self) -> Iterator[Batch]:
        if self._all is not None:
            yield from self._all
            return
        kept, size = [], 0
        for batch in self._split():
            size += batch.texts.nbytes + batch.codes.nbytes + batch.lines.nbytes
            kept.append(batch)
            if size > self._max_bytes:
                kept.clear()
            yield batch
        if size <= self._max_bytes:
            self._all = kept


def _split(
    lines: Iterable[str], *, delimiter: str, skip_spaces: bool, strict: bool = False
) -> Iterator[list[str]]:
    reader = partial(csv.reader, skipinitialspace=skip_spaces, strict=strict)
    if len(delimiter) == 1:
        return reader(lines, delimiter=delimiter)
    table = reader((line.replace(delimiter, _STAND_IN) for line in lines), delimiter=_STAND_IN)
    return ([cell.replace(_STAND_IN, delimiter) for cell in cells] for cells in table)


def _batch(table: Iterable[Row]) -> Batch | None:
    lines, cells = [], []
    for line, row in table:
        lines.append(line)
        cells += row
    if not lines:
        return None
    encoded = pa.array(cells, pa.string()).dictionary_encode()
    codes = encoded.indices.to_numpy().reshape(len(lines), -1).T
    return Batch(encoded.dictionary, codes, np.array(lines))
