"""Writing batches of rows as CSV, TSV or Parquet."""

import gzip
import io
import shutil
import sys
import tempfile
from collections.abc import Iterator
from functools import partial
from itertools import chain
from pathlib import Path
from typing import IO, Any

import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.parquet as pq

from dtrs._utils.files import replacing
from dtrs.cli._data import PARQUET_SUFFIXES
from dtrs.cli._spelling import matches, read_each

# What a spreadsheet would evaluate, and what it takes for a value although it starts that way.
_FORMULA = r"^(\s*[-+=@]|[\t\r])"
_HARMLESS = r"^\s*([-+]*|[-+]inf|[-+][$\x{20ac}\x{a3}]?[\d.,' \x{a0}]+([eE][-+]?\d+|%)?)\s*$"


def write_tables(
    tables: Iterator[pa.Table], names: list[str], path: Path | None, escape: bool
) -> None:
    first = next(tables, pa.table([pa.array([], pa.string())] * len(names), names))
    tables = chain([first], tables)
    if path is None:
        if isinstance(sys.stdout, io.TextIOWrapper):
            sys.stdout.reconfigure(encoding="utf-8", newline="")
        # A fault in the last row must not leave what looks like a whole result.
        with tempfile.TemporaryFile("w+", encoding="utf-8", newline="") as spool:
            _write_text(tables, names, spool, ",", escape)
            spool.seek(0)
            shutil.copyfileobj(spool, sys.stdout)
        return
    suffixes = [suffix.lower() for suffix in path.suffixes[-2:]]
    with replacing(path) as draft:
        if path.suffix.lower() in PARQUET_SUFFIXES:
            # Parquet's readers need a name for each column. This is the one that pandas gives.
            names = [name or f"Unnamed: {position}" for position, name in enumerate(names)]
            with pq.ParquetWriter(draft, first.rename_columns(names).schema) as writer:
                for table in tables:
                    writer.write_table(table.rename_columns(names))
            return
        opener: Any = partial(gzip.open, compresslevel=6) if suffixes[-1:] == [".gz"] else open
        with opener(draft, "wt", encoding="utf-8", newline="") as file:
            _write_text(tables, names, file, "\t" if ".tsv" in suffixes else ",", escape)


def _write_text(
    tables: Iterator[pa.Table], names: list[str], file: IO[str], delimiter: str, escape: bool
) -> None:
    header = pa.Table.from_arrays([pa.array([name]) for name in names], names)
    for table in filter(len, chain([header], tables)):
        # All the columns go as one, since compiling a pattern takes longer than a short column.
        texts = pa.chunked_array([chunk for c in table.columns for chunk in _texts(c).chunks])
        fields, n_rows = (
            _fields(texts.combine_chunks().fill_null(""), delimiter, escape),
            len(table),
        )
        columns = [fields[start : start + n_rows] for start in range(0, len(fields), n_rows)]
        lines = pc.binary_join_element_wise(*columns, delimiter).to_pylist()
        file.write("\n".join(lines) + "\n")


def _fields(texts: pa.Array, delimiter: str, escape: bool) -> pa.Array:
    """Quote only what needs it. Arrow's writer would quote every text, and `csv` is slow."""
    is_number = pc.is_in(pc.ascii_rtrim(texts, "0123456789."), pa.array(["", "-"]))
    is_other = pc.invert(pc.or_(is_number, pc.ascii_is_alnum(texts)))
    others = texts.filter(is_other)
    if escape:
        others = _escaped(others)
    quoted = pc.binary_join_element_wise('"', pc.replace_substring(others, '"', '""'), '"', "")
    others = pc.if_else(matches(others, f'[{delimiter}"\r\n]'), quoted, others)
    return pc.replace_with_mask(texts, is_other, others)


def _texts(values: pa.ChunkedArray) -> pa.ChunkedArray:
    if pa.types.is_binary(values.type) or pa.types.is_large_binary(values.type):
        decode = partial(bytes.decode, errors="backslashreplace")
        return pa.chunked_array([read_each(values.combine_chunks(), decode, pa.string())])
    if pa.types.is_nested(values.type):
        items = [None if item is None else str(item) for item in values.to_pylist()]
        return pa.chunked_array([items], pa.string())
    return values.cast(pa.string())


def _escaped(texts: pa.Array) -> pa.Array:
    is_formula = pc.and_not(matches(texts, _FORMULA), matches(texts, _HARMLESS))
    return pc.if_else(is_formula, pc.binary_join_element_wise("'", texts, ""), texts)
