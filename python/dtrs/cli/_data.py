"""Opening a data file, and reading it as a model needs it."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import TYPE_CHECKING, TypeAlias

import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.parquet as pq

from dtrs.cli._messages import note, rows
from dtrs.cli._options import ReadOptions
from dtrs.cli._text_file import TextFile

if TYPE_CHECKING:
    from dtrs._input import Column

PARQUET_SUFFIXES = (".parquet", ".pq")
SPREADSHEET_SUFFIXES = (".xlsx", ".xlsm", ".xls", ".ods", ".numbers")
_BATCH_CELLS = 1_000_000


class ParquetFile:
    """A Parquet file, whose columns keep the types that it gives them."""

    def __init__(self, path: Path) -> None:
        try:
            self._file = pq.ParquetFile(path, buffer_size=1 << 20, pre_buffer=False)
        except pa.ArrowException as error:
            raise ValueError(f"Cannot read {path}: {error}") from error
        names = self._file.schema_arrow.names
        self.names = [name for name in names if not name.startswith("__index_level_")]  # pandas'.

    def batches(
        self,
        columns: dict[str, Column | None],
        batch_rows: int,
        copied: Sequence[str] = (),
        required: str | None = None,
    ) -> Iterator[tuple[pa.Table, pa.Table]]:
        """Yield `columns` with their types, and `copied` as they are, for rows with `required`."""
        skipped = 0
        needed = list(dict.fromkeys([*columns, *copied]))
        for whole in self._file.iter_batches(batch_rows, columns=needed):
            batch = whole
            if required:
                batch = whole.filter(pc.invert(whole[required].is_null(nan_is_null=True)))
            skipped += len(whole) - len(batch)
            if len(batch):
                typed = {name: _as_known(batch[name], known) for name, known in columns.items()}
                yield pa.table(typed), pa.table({name: batch[name] for name in copied})
        if skipped:
            note(f"Skipped {rows(skipped)} without a target.")


DataFile: TypeAlias = TextFile | ParquetFile


def open_data(path: Path, wanted: Sequence[str], options: ReadOptions) -> DataFile:
    if not path.is_file():
        raise ValueError(f"{path} is read more than once, so it must be a file and not a pipe.")
    if path.suffix.lower() in SPREADSHEET_SUFFIXES:
        raise ValueError(f"{path} is a spreadsheet. Save it as CSV.")
    if path.suffix.lower() in PARQUET_SUFFIXES:
        if options != ReadOptions((), False, None, None, (), None, "utf-8"):
            raise ValueError("--na, --decimal, --dates and the like are only for text files.")
        return ParquetFile(path)
    return TextFile(path, wanted, options)


def batch_rows(data: DataFile) -> int:
    return max(1, _BATCH_CELLS // max(1, len(data.names)))


def _as_known(values: pa.Array, known: Column | None) -> pa.Array:
    """Turn numbers into text where they are categories."""
    is_number = pa.types.is_integer(values.type) or pa.types.is_floating(values.type)
    return values.cast(pa.string()) if is_number and known and known.kind == "text" else values
