"""Workbooks and Weka's ARFF, whose rows a library reads and which are then typed as text is."""

import re
from abc import ABC, abstractmethod
from collections.abc import Iterator, Sequence
from typing import Any

import pyarrow as pa

from dtrs._input import Column
from dtrs._utils.optional import require
from dtrs.cli._header import Rows
from dtrs.cli._messages import listed, note
from dtrs.cli._text_file import TOP_LINES, Columns, Row, TextFile

_READS_AS_THOUSANDS = re.compile(r"-?[1-9]\d{0,2}\.\d{3}")
# liac-arff refuses dates, and cuts the fractions that Weka allows in an integer attribute.
_ATTRIBUTE = r"""(?im)^(\s*@attribute\s+(?:'.*'|".*"|\S+)\s+)"""


class _LoadedFile(TextFile, ABC):
    """A table whose values a library hands over all at once."""

    first_number = 1

    @abstractmethod
    def _values(self) -> Sequence[Sequence[Any]]: ...

    def _top_rows(self) -> dict[str, Rows]:
        self._loaded = self._values()
        return {",": [list(map(self._text, row)) for row in self._loaded[:TOP_LINES]]}

    def _rows(self) -> Iterator[Row]:
        return enumerate((list(map(self._text, row)) for row in self._loaded), self.first_number)

    def _text(self, value: Any) -> str:
        """Write a value so that it can be read in just one way."""
        if not isinstance(value, float):
            return "" if value is None else str(value)
        text = repr(value).removesuffix(".0")
        text += "0" if _READS_AS_THOUSANDS.fullmatch(text) else ""
        return text.replace(".", ",") if self._options.decimal == "comma" else text


class Workbook(_LoadedFile):
    line_noun = "Row"

    def _values(self) -> Sequence[Sequence[Any]]:
        calamine = require("python_calamine", "Reading a workbook")
        try:
            with calamine.load_workbook(self._path) as book:
                sheets, name = book.sheet_names, self._options.sheet or book.sheet_names[0]
                if name not in sheets:
                    raise ValueError(
                        f"{self._path} has no sheet {name!r}. It has {listed(sheets)}."
                    )
                if len(sheets) > 1 and not self._options.sheet:
                    note(f"Reading the first of the sheets {listed(sheets)}; see --sheet.")
                sheet = book.get_sheet_by_name(name, load_merged_cells=False)
                self.first_number = 1 + (sheet.start or (0, 0))[0]
                rows: Sequence[Sequence[Any]] = sheet.to_python()
                return rows
        except calamine.CalamineError as error:
            raise ValueError(f"Cannot read {self._path}: {error}") from error


class ArffFile(_LoadedFile):
    line_noun = "Instance"
    first_number = 0  # The names come before the first instance.

    def batches(
        self, columns: Columns, size: int, copied: Sequence[int] = (), required: str | None = None
    ) -> Iterator[tuple[pa.Table, list[pa.Array]]]:
        declared = {name: known or self._nominal.get(name) for name, known in columns.items()}
        return super().batches(declared, size, copied, required)

    def _values(self) -> Sequence[Sequence[Any]]:
        arff = require("arff", "Reading ARFF")
        text = "".join(self._lines([]))
        text = re.sub(rf"{_ATTRIBUTE}date\b.*", r"\1string", text)
        text = re.sub(rf"{_ATTRIBUTE}integer\b", r"\1numeric", text)
        try:
            content = arff.loads(text)
        except arff.ArffException as error:
            raise ValueError(f"Cannot read {self._path}: {error}") from error
        attributes = content["attributes"]
        self._nominal = {
            name: Column("text", tuple(kind)) for name, kind in attributes if isinstance(kind, list)
        }
        return [[name for name, _ in attributes], *content["data"]]
