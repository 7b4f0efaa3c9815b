"""Writing batches of rows as CSV, TSV or Parquet."""

import csv
import gzip
import io
import sys
from collections.abc import Iterator
from functools import partial
from itertools import chain
from pathlib import Path
from typing import Any, TextIO

import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.parquet as pq

from dtrs._files import replacing
from dtrs.cli._data import PARQUET_SUFFIXES

# What a spreadsheet would evaluate, and what it takes for a value although it starts that way.
_FORMULA = r"^(\s*[-+=@]|[\t\r])"
_HARMLESS = r"^\s*([-+]*|[-+]inf|[-+][$\x{20ac}\x{a3}]?[\d.,' \x{a0}]+([eE][-+]?\d+|%)?)\s*$"


def write_tables(
    tables: Iterator[pa.Table], names: list[str], path: Path | None, escape: bool
) -> None:
    # Most faults in the data show by the first batch, before anything is written.
    first = next(tables, pa.table({name: pa.array([], pa.string()) for name in names}))
    tables = chain([first], tables)
    if path is None:
        if isinstance(sys.stdout, io.TextIOWrapper):
            sys.stdout.reconfigure(encoding="utf-8", newline="")
        _write_text(tables, names, sys.stdout, ",", escape)
        return
    suffixes = [suffix.lower() for suffix in path.suffixes[-2:]]
    with replacing(path) as draft:
        if path.suffix.lower() in PARQUET_SUFFIXES:
            with pq.ParquetWriter(draft, first.schema) as writer:
                for table in tables:
                    writer.write_table(table)
            return
        opener: Any = partial(gzip.open, compresslevel=6) if suffixes[-1:] == [".gz"] else open
        with opener(draft, "wt", encoding="utf-8", newline="") as file:
            _write_text(tables, names, file, "\t" if ".tsv" in suffixes else ",", escape)


def _write_text(
    tables: Iterator[pa.Table], names: list[str], file: TextIO, delimiter: str, escape: bool
) -> None:
    header = pa.table([[name] for name in names], names)
    for table in chain([header], tables):
        columns = [_texts(column, escape) for column in table.columns]
        # `csv` may leave a lone carriage return unquoted, where it would start a row.
        has_returns = any(pc.any(pc.match_substring(texts, "\r")).as_py() for texts in columns)
        quoting: Any = csv.QUOTE_ALL if has_returns else csv.QUOTE_MINIMAL
        writer = csv.writer(file, delimiter=delimiter, lineterminator="\n", quoting=quoting)
        writer.writerows(zip(*(texts.to_pylist() for texts in columns), strict=True))


def _texts(values: pa.ChunkedArray, escape: bool) -> pa.ChunkedArray:
    if pa.types.is_nested(values.type):
        values = pa.array([None if item is None else str(item) for item in values.to_pylist()])
    texts = values.cast(pa.string())
    if escape:
        suspects = pc.match_substring_regex(texts, _FORMULA)
        if pc.any(suspects).as_py():
            is_formula = pc.and_not(suspects, pc.match_substring_regex(texts, _HARMLESS))
            texts = pc.if_else(is_formula, pc.binary_join_element_wise("'", texts, ""), texts)
    return texts
