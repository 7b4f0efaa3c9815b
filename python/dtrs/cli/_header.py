"""Finding the row that names the columns, among the first rows as each delimiter splits them."""

import re
from collections import Counter
from collections.abc import Sequence
from typing import NamedTuple, TypeAlias

from dtrs._utils.texts import MISSING_MARKERS
from dtrs.cli._file_format import FileFormat
from dtrs.cli._messages import listed
from dtrs.cli._names import loosely

Rows: TypeAlias = list[list[str]]

_is_number = re.compile(r"\W*\d[\d\WeET]*").fullmatch  # Or a date, or a time.


class Header(NamedTuple):
    delimiter: str
    names: list[str]  # A column without a name has an empty one.
    rows_before_data: int  # 0 if the file has no header.


def find_header(
    tops: dict[str, Rows], wanted: Sequence[str], has_header: bool | None, trained: FileFormat
) -> Header:
    """Take the delimiter and the row that show the most of the wanted names."""
    if not any(any(map(any, top)) for top in tops.values()):
        raise ValueError("The data file is empty.")
    keys = set(map(loosely, wanted))
    best = {delimiter: _likeliest_row(top, keys) for delimiter, top in tops.items()}
    delimiter = max(tops, key=lambda mark: _resemblance(tops[mark][best[mark]], keys))
    first, *below = tops[delimiter][best[delimiter] :]
    n_found, _ = _resemblance(first, keys)
    names = [cell.strip() for cell in first]
    if has_header is False or (has_header is None and trained.unnamed_columns and not n_found):
        # Take the delimiter that splits the most rows alike.
        widths = Counter((mark, len(row)) for mark, top in tops.items() for row in top if row)
        shapes = [shape for shape, _ in widths.most_common()]
        delimiter, width = next(((mark, n) for mark, n in shapes if n > 1), shapes[0])
        return Header(delimiter, trained.numbered_names(width), 0)
    # pandas names columns 0, 1, 2 by default. A short row of data may read the same by chance.
    is_counting = "".join(names) == "".join(map(str, range(sum(map(bool, names)))))
    is_sure = has_header or n_found > 1 or (is_counting and (n_found or len(names) > 3))
    if not is_sure and _is_data(names, below, keys):
        raise ValueError(
            f"The row {listed(names)} looks like data. If the file has no header, pass "
            "--no-header, which names its columns x0, x1 and so on. Otherwise pass --header."
        )
    # A separator may end each line. A longer row would show that a value there has slipped.
    aligned = below if all(len(row) <= len(names) for row in below) else []
    while names and not any("".join(row[len(names) - 1 :]).strip() for row in [names, *aligned]):
        names.pop()
    if repeated := [name for name, count in Counter(names).items() if name and count > 1]:
        raise ValueError(f"The data has several columns named {listed(repeated)}.")
    return Header(delimiter, names, best[delimiter] + 1)


def _resemblance(row: list[str], wanted: set[str]) -> tuple[int, int]:
    """Return how many of the wanted names a row has, and how many cells it fills."""
    return len(wanted.intersection(map(loosely, row))), sum(map(bool, row))


def _likeliest_row(top: Rows, wanted: set[str]) -> int:
    n_filled = [sum(map(bool, row)) for row in top]
    # Titles and remarks fill few cells, so they are tried last.
    order = sorted(range(len(top)), key=lambda at: 2 * n_filled[at] <= max(n_filled))
    if wanted.issubset(map(loosely, top[order[0]])):
        return order[0]
    return max(order, key=lambda at: _resemblance(top[at], wanted)[0])


def _is_data(names: list[str], below: Rows, wanted: set[str]) -> bool:
    """Whether most of a header's cells are like the values under them, and none is a title."""
    rows = [list(map(str.strip, row)) for row in below if len(row) == len(names)]
    alike = 0
    for name, *column in zip(names, *(row for row in rows if row != names), strict=True):
        heads_numbers = any(column) and all(map(_is_number, filter(None, column)))
        if _is_number(name) or name in ("", *MISSING_MARKERS, *column):
            alike += 1
        elif heads_numbers or loosely(name) in wanted:
            return False
    return 2 * alike > len(names)
