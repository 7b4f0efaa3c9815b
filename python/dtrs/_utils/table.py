"""The tables that methods return."""

from html import escape
from io import StringIO
from math import floor, isfinite, log10
from typing import Any

import numpy as np
import rich.box
import rich.console
import rich.table
import rich.text

_MAX_ROWS = 100
_LINE_WIDTH = 120
_GAP = "..."


class Table(dict[str, Any]):
    """A dict of equally long columns, which prints as a table in a terminal and a notebook.

    Numbers are in NumPy arrays and text in lists, so `pandas.DataFrame(table)` and
    `polars.DataFrame(table)` both work. Printing rounds numbers and shortens long tables and long
    texts; the columns hold everything.
    """

    _max_characters = 120

    def __repr__(self) -> str:
        shown = rich.table.Table(box=rich.box.SIMPLE_HEAD, show_edge=False, pad_edge=False)
        for name, is_numeric in zip(self._shown(), self._numeric(), strict=True):
            shown.add_column(rich.text.Text(name), justify="right" if is_numeric else "left")
        for row in self._rows():
            shown.add_row(*map(rich.text.Text, row))
        out = StringIO()
        width = (2 * self._max_characters + 3) * max(1, len(self))
        console = rich.console.Console(
            file=out, width=width, color_system=None, force_jupyter=False, legacy_windows=False
        )
        console.print(shown)
        # Not every terminal's encoding has the character that rich draws its rule with.
        lines = [line.rstrip() for line in out.getvalue().splitlines()]
        if len(lines) > 1:
            header, rule = lines[:2]
            lines[1] = "-" * min(len(rule), max(len(header), _LINE_WIDTH))
        return "\n".join(lines + self._footer())

    def _repr_html_(self) -> str:
        sides = ["right" if is_numeric else "left" for is_numeric in self._numeric()]

        def line(tag: str, cells: list[str]) -> str:
            pairs = zip(sides, map(escape, cells), strict=True)
            return "".join(f'<{tag} style="text-align:{s}">{text}</{tag}>' for s, text in pairs)

        head = line("th", list(self._shown()))
        body = "".join(f"<tr>{line('td', row)}</tr>" for row in self._rows())
        footer = "".join(f"<p>{text}</p>" for text in self._footer())
        return f"<table><thead><tr>{head}</tr></thead><tbody>{body}</tbody></table>{footer}"

    def _shown(self) -> dict[str, Any]:
        return self

    def _length(self) -> int:
        return min(map(len, self.values()), default=0)

    def _numeric(self) -> list[bool]:
        return [isinstance(c, np.ndarray) and c.dtype.kind in "iuf" for c in self._shown().values()]

    def _rows(self) -> list[list[str]]:
        rows, end = list(range(self._length())), _MAX_ROWS // 4
        is_long = len(rows) > _MAX_ROWS
        if is_long:
            del rows[end:-end]
        shown, limit = self._shown().values(), self._max_characters
        columns = [_texts([column[row] for row in rows], limit) for column in shown]
        lines = list(map(list, zip(*columns, strict=True)))
        return [*lines[:end], [_GAP] * len(columns), *lines[end:]] if is_long else lines

    def _footer(self) -> list[str]:
        return [f"{self._length():,} rows"] if self._length() > _MAX_ROWS else []


def _texts(values: list[Any], limit: int) -> list[str]:
    if not all(isinstance(value, float | np.floating) for value in values):
        return [_text(value, limit) for value in values]
    # One format for the column, which shows two digits of its smallest number.
    sizes = [abs(value) for value in values if value and isfinite(value)] or [1.0]
    decimals = max(4, 1 - floor(log10(min(sizes))))
    style = f".{decimals}f" if decimals <= 8 and max(sizes) < 1e9 else ".3e"
    return [format(value, style) for value in values]


def _text(value: object, limit: int) -> str:
    text = "" if value is None else printable(str(value))
    return text if len(text) <= limit else text[: limit - len(_GAP)] + _GAP


def printable(text: str) -> str:
    """Quote and escape a text only if it has line breaks or other control characters."""
    return text if text.isprintable() else repr(text)
