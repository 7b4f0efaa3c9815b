"""CSV and its relatives. The `csv` module splits the rows; this finds the table among them."""

import csv
import gzip
import re
import zlib
from array import array
from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from functools import partial
from itertools import chain, islice
from pathlib import Path
from typing import TypeAlias

import pyarrow as pa

from dtrs._input import Column
from dtrs.cli._column_types import TextColumn
from dtrs.cli._file_format import FileFormat
from dtrs.cli._header import Rows, find_header
from dtrs.cli._messages import listed, note, rows
from dtrs.cli._names import find_listed, loosely
from dtrs.cli._options import ReadOptions

Columns: TypeAlias = dict[str, Column | None]  # None where the type is to be inferred.
Row: TypeAlias = tuple[int, list[str]]  # The line on which it starts, and its cells.

TOP_LINES = 100
_BLOCK_BATCHES = 12  # So many batches are typed together, if the columns' types are known.
_MAX_JOINED_LINES = 4
_END = ""  # Follows the last line, so that a quote left open there joins two lines like any other.
_TOTALS = {"total", "totals", "grand total", "grand totals"}
_QUANTITY_KINDS = {"number", "integer", "date", "datetime", "time"}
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
        days = [*find_listed(options.serial_dates, self.names), *trained.serial_dates]
        self._options = self._options._replace(
            delimiter=header.delimiter,
            header=header.rows_before_data > 0,
            serial_dates=tuple(name for name in self.names if loosely(name) in map(loosely, days)),
        )
        self._conventions: dict[str, str] = {}
        self._noted_lines: dict[str, array[int]] = defaultdict(partial(array, "q"))  # By the note.
        if any("\n" in name for name in self.names):
            list(islice(self._rows(), self._rows_before_data))  # Stop if a stray quote is why.

    def file_format(self, target: str) -> FileFormat:
        return FileFormat.of(self._options, self._conventions, self.names, target)

    def batches(
        self, columns: Columns, size: int, copied: Sequence[int] = (), required: str | None = None
    ) -> Iterator[tuple[pa.Table, list[pa.Array]]]:
        """Yield `columns` with their types, and `copied` as they are, for rows with `required`."""
        table = self._without_totals(self._data(columns, required))
        batches = iter(lambda: self._batch(islice(table, size)), None)
        # A type is inferred from the whole column, which `fit` has to hold anyway.
        while some := list(islice(batches, None if None in columns.values() else _BLOCK_BATCHES)):
            block = pa.Table.from_batches(some)
            typed = self._typed(block, columns)
            for start in range(0, len(block), size):
                yield typed.slice(start, size), [block[at].slice(start, size) for at in copied]
        for message, lines in self._noted_lines.items():
            note(f"{message.format(rows(len(lines)))}, from {self.line_noun.lower()} {lines[0]}.")

    def _batch(self, table: Iterable[Row]) -> pa.RecordBatch | None:
        """Return the rows' cells by column, with their lines as a last column."""
        texts = pa.array(list(chain.from_iterable([*row, str(line)] for line, row in table)), "str")
        names = [*self.all_names, ""]
        columns = [texts[position :: len(names)] for position in range(len(names))]
        return pa.record_batch(columns, names) if len(texts) else None

    def _typed(self, block: pa.Table, known: Columns) -> pa.Table:
        def line_of(row: int) -> str:
            return f"{self.line_noun} {block[-1][row]}"

        columns = [TextColumn(n, block[n], known[n], self._options, line_of) for n in known]
        for column in columns:
            column.prefer(self._conventions.get(column.name))  # That of the blocks above.
        evident = {column.name: column.convention for column in columns if column.convention}
        earlier = self._trained.conventions_like(evident, self._options)
        for column in columns:
            if len(column.spellings) > 1:
                column.choose(set(evident.values()), earlier(column.name))
            name, chosen = column.name, column.convention
            if chosen and self._conventions.setdefault(name, chosen) != chosen:
                raise ValueError(
                    f"{line_of(0)} and those below have column {name!r} written in another way "
                    f"({chosen}) than those above seemed to. Pass --decimal or --dates."
                )
        return pa.table({column.name: column.values() for column in columns})

    def _lines(self, seen: list[str]) -> Iterator[str]:
        """Yield the file's lines, and add each to `seen`."""
        encoding, count = self._options.encoding or "utf-8", 0
        opener = gzip.open if self._path.suffix.lower() == ".gz" else open
        try:
            with opener(self._path, "rt", encoding=encoding, newline="") as file:
                for line in chain(file, [_END]):
                    count += 1
                    # Files that were joined end to end have a mark at the start of each.
                    seen.append(line.removeprefix("\ufeff"))
                    yield seen[-1]
        except (EOFError, gzip.BadGzipFile, zlib.error) as error:
            raise ValueError(f"Cannot read {self._path}: {error}.") from error
        except UnicodeError as error:
            if isinstance(error, UnicodeDecodeError):
                count += error.object.count(b"\n", 0, error.start)
            raise ValueError(
                f"Cannot read {self._path}: line {count + 1} is not {encoding} text. Save it as "
                "UTF-8 CSV, or pass --encoding with cp1252, utf-16, utf-16-le or another name."
            ) from error

    def _top_rows(self) -> dict[str, Rows]:
        """Return the first rows as each likely delimiter splits them."""
        lines = list(islice(self._lines([]), TOP_LINES))
        text = "".join(lines)
        if "\0" in text[:100]:
            raise ValueError(f"Cannot read {self._path}: it is binary, or needs --encoding.")
        likely = [mark for mark in f"\t;|,{self._trained.delimiter or ''}" if mark in text]
        self._splitters = {
            mark: partial(csv.reader, delimiter=mark, skipinitialspace=f'{mark} "' in text)
            for mark in self._options.delimiter or likely or ","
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
                        self._noted_lines["Quotes, maybe stray, join lines into {}"].append(first)
                if lines != [_END]:
                    yield first, cells
                first += len(lines)
                lines.clear()
        except csv.Error as error:
            raise ValueError(f"Line {first} of {self._path} has a stray quote: {error}.") from error

    def _data(self, columns: Columns, required: str | None) -> Iterator[Row]:
        """Yield the rows that belong to the table."""
        names, width, is_first = self.all_names, len(self.all_names), True
        target = names.index(required) if required else None
        literal = self._options.literal_levels(columns[required] if required else None)
        missing = set(self._options.missing) - literal
        for line, cells in islice(self._rows(), self._rows_before_data, None):
            if not any(map(str.strip, cells)):
                self._noted_lines["Skipped {} without any value"].append(line)
            elif len(cells) == 1 and len(self.names) > 2:
                self._noted_lines["Skipped {} with a single field"].append(line)
            elif len(cells) != width and (len(cells) < width or "".join(cells[width:]).strip()):
                raise ValueError(
                    f"{self.line_noun} {line} of {self._path} has "
                    f"{'fewer' if len(cells) < width else 'more'} fields than its columns, "
                    f"{listed(names)}. Look for a separator that lacks quotes, or pass --delimiter."
                )
            elif cells[0].strip() == names[0] and [c.strip() for c in cells[:width]] == names:
                self._noted_lines["Skipped {} repeating the header"].append(line)
            elif target is not None and cells[target].strip() in missing:
                self._noted_lines["Skipped {} without a target"].append(line)
            elif is_first and self._is_units(dict(zip(names, cells, strict=False)), columns):
                self._noted_lines["Skipped {} of units"].append(line)
            else:
                is_first = False
                yield line, cells[:width]

    def _is_units(self, cells: dict[str, str], columns: Columns) -> bool:
        """Whether a row has words under a model's quantities, and no other value."""
        gaps = set(map(str.lower, (*self._options.missing, *self._options.missing_unless_text)))
        filled = {n: known for n, known in columns.items() if cells[n].strip().lower() not in gaps}
        are_words = not any(_QUANTITY.search(cells[name]) for name in filled)
        kinds = {known and known.kind for known in filled.values()}
        return bool(filled) and are_words and kinds <= _QUANTITY_KINDS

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
            self._noted_lines["Skipped {} of totals"].append(line)
