"""Opening a data file, and reading it as a model needs it."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from contextlib import suppress
from pathlib import Path
from typing import TYPE_CHECKING, TypeAlias

import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.parquet as pq

from dtrs._input.arrow_encodings import simplify
from dtrs.cli._file_format import FileFormat
from dtrs.cli._messages import note, rows
from dtrs.cli._options import ReadOptions
from dtrs.cli._other_formats import ArffFile, Workbook
from dtrs.cli._text_file import Columns, TextFile

if TYPE_CHECKING:
    from dtrs._input import Column

PARQUET_SUFFIXES = (".parquet", ".pq")
WORKBOOK_SUFFIXES = (".xlsx", ".xlsm", ".xls", ".ods")
_BATCH_CELLS = 1_000_000
_BATCH_ROWS = 25_000  # More are slower, as their cells outgrow the cache.


class ParquetFile:
    """A Parquet file, whose columns keep the types that it gives them."""

    def __init__(self, path: Path, na: tuple[str, ...]) -> None:
        self._na = na
        try:
            self._file = pq.ParquetFile(path, buffer_size=1 << 20, pre_buffer=False)
        except pa.ArrowException as error:
            raise ValueError(f"Cannot read {path}: {error}") from error
        self.all_names: list[str] = self._file.schema_arrow.names
        # pandas gives this name to an index that has none.
        self.names = [name for name in self.all_names if not name.startswith("__index_level_")]

    def file_format(self, target: str) -> FileFormat:
        return FileFormat(na=self._na)

    def batches(
        self, columns: Columns, size: int, copied: Sequence[int] = (), required: str | None = None
    ) -> Iterator[tuple[pa.Table, list[pa.Array]]]:
        """Yield `columns` with their types, and `copied` as they are, for rows with `required`."""
        skipped = 0
        copied_names = [self.all_names[position] for position in copied]
        needed = list(dict.fromkeys([*columns, *copied_names]))
        for whole in self._file.iter_batches(size, columns=needed):
            batch = whole
            if required:
                is_missing = self._column(whole, required).is_null(nan_is_null=True)
                batch = whole.filter(pc.invert(is_missing))
            skipped += len(whole) - len(batch)
            if len(batch):
                typed = {
                    name: _as_known(name, self._column(batch, name), known)
                    for name, known in columns.items()
                }
                yield pa.table(typed), [batch[name] for name in copied_names]
        if skipped:
            note(f"Skipped {rows(skipped)} without a target.")

    def _column(self, batch: pa.RecordBatch, name: str) -> pa.ChunkedArray:
        values = simplify(pa.chunked_array([batch[name]]))
        return pa.chunked_array([_without_codes(chunk, self._na) for chunk in values.chunks])


DataFile: TypeAlias = TextFile | ParquetFile


def open_data(
    path: Path, wanted: Sequence[str], options: ReadOptions, trained: FileFormat
) -> DataFile:
    """Open a file that should have the `wanted` columns, and may be like a training file."""
    suffix = Path(path.name.lower().removesuffix(".gz")).suffix
    if not path.is_file():
        raise ValueError(f"{path} is read more than once, so it must be a file and not a pipe.")
    if suffix == ".numbers":
        raise ValueError(f"Cannot read {path}. Save it as CSV or .xlsx.")
    if suffix in WORKBOOK_SUFFIXES:
        if options.delimiter or options.encoding:
            raise ValueError("--delimiter and --encoding are only for text files.")
        return Workbook(path, wanted, options, trained)
    if options.sheet:
        raise ValueError("--sheet is only for workbooks.")
    if suffix in PARQUET_SUFFIXES:
        if options._replace(na=()) not in (ReadOptions(), ReadOptions(encoding="utf-8")):
            raise ValueError("--decimal, --dates and the like are not for Parquet files.")
        return ParquetFile(path, trained.applied_to(options).na)
    if suffix == ".arff":
        if options.delimiter or options.header is False:
            raise ValueError("--delimiter and --no-header are not for ARFF files.")
        return ArffFile(path, wanted, options._replace(header=True), trained)
    return TextFile(path, wanted, options, trained)


def batch_rows(data: DataFile) -> int:
    return max(1, min(_BATCH_ROWS, _BATCH_CELLS // max(1, len(data.all_names))))


def _without_codes(values: pa.Array, na: tuple[str, ...]) -> pa.Array:
    """Make nulls of the texts, numbers and dates that `--na` names."""
    is_dictionary = pa.types.is_dictionary(values.type)
    for text in map(str.strip, na):
        distinct = values.dictionary if is_dictionary else values
        # A code that the column's type cannot hold is not in it.
        with suppress(pa.ArrowInvalid, pa.ArrowNotImplementedError):
            is_code = _equals(distinct, text)
            if is_dictionary:
                is_code = is_code.take(values.indices)
            values = pc.if_else(is_code, pa.scalar(None, values.type), values)
    return values


def _equals(values: pa.Array, text: str) -> pa.Array:
    if pa.types.is_string(values.type) or pa.types.is_large_string(values.type):
        spellings = ReadOptions(na=(text,), default_na=False).missing[1:]
        return pc.is_in(pc.utf8_trim_whitespace(values), pa.array(spellings, values.type))
    if pa.types.is_boolean(values.type):
        return pc.equal(values.cast(pa.string()), text.lower())  # Or "0" would name False.
    code = pa.scalar(text.replace(",", "."))
    if pa.types.is_integer(values.type):
        code = code.cast(pa.decimal128(38, 10))  # Which takes "-999.0" too.
    return pc.equal(values, code.cast(values.type))


def _as_known(name: str, values: pa.ChunkedArray, known: Column | None) -> pa.ChunkedArray:
    """Turn numbers into text where they are categories, and text into numbers where it is not."""
    is_number = pa.types.is_integer(values.type) or pa.types.is_floating(values.type)
    is_text = pa.types.is_string(values.type) or pa.types.is_large_string(values.type)
    if known and known.kind == "text" and is_number:
        return values.cast(pa.string())
    if known and known.kind == "integer" and is_text:
        with suppress(pa.ArrowInvalid):  # A double would round the large ones.
            return values.cast(pa.int64())
    if known and known.kind in ("number", "integer") and is_text:
        try:
            return values.cast(pa.float64())
        except pa.ArrowInvalid as error:
            raise ValueError(f"Column {name!r} must hold numbers. {error}") from error
    return values
