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


class _Shape(NamedTuple):
    delimiter: str
    width: int


class _Candidate(NamedTuple):
    row_index: int
    n_found: int  # How many of the wanted names the row has.
    n_filled: int  # How many of its cells are not empty.


def find_header(
    tops: dict[str, Rows], wanted: Sequence[str], has_header: bool | None, trained: FileFormat
) -> Header:
    """Take the delimiter and the row that show the most of the wanted names."""
    if not any(any(map(any, top)) for top in tops.values()):
        raise ValueError("The data file is empty.")
    keys = set(map(loosely, wanted))
    candidates = {delimiter: _likeliest_row(top, keys) for delimiter, top in tops.items()}
    delimiter = max(
        candidates, key=lambda mark: (candidates[mark].n_found, candidates[mark].n_filled)
    )
    row_index, n_found, _ = candidates[delimiter]
    names = [cell.strip() for cell in tops[delimiter][row_index]]
    below = tops[delimiter][row_index + 1 :]
    if has_header is False or (has_header is None and trained.unnamed_columns and not n_found):
        # Take the delimiter that splits the most rows alike.
        shapes = Counter(_Shape(mark, len(row)) for mark, top in tops.items() for row in top if row)
        delimiter, width = max(shapes, key=lambda shape: shapes[shape] if shape.width > 1 else 0)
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
    is_aligned = all(len(row) <= len(names) for row in below)
    while names and not names[-1] and not (is_aligned and _has_values(below, len(names) - 1)):
        names.pop()
    if repeated := [name for name, count in Counter(names).items() if name and count > 1]:
        raise ValueError(f"The data has several columns named {listed(repeated)}.")
    return Header(delimiter, names, row_index + 1)


def _likeliest_row(top: Rows, wanted: set[str]) -> _Candidate:
    n_filled = [sum(map(bool, row)) for row in top]
    # Titles and remarks fill few cells, so they are tried last.
    is_sparse = [2 * count <= max(n_filled) for count in n_filled]
    candidates = []
    for index in sorted(range(len(top)), key=is_sparse.__getitem__):
        n_found = len(wanted.intersection(map(loosely, top[index])))
        candidates.append(_Candidate(index, n_found, n_filled[index]))
        if n_found == len(wanted):
            break
    return max(candidates, key=lambda candidate: candidate.n_found)


def _has_values(rows: Rows, position: int) -> bool:
    return any(row[position].strip() for row in rows if position < len(row))


def _is_data(names: list[str], below: Rows, wanted: set[str]) -> bool:
    """Whether most of a header's cells are like the values under them, and none is a title."""
    rows = [list(map(str.strip, row)) for row in below if len(row) == len(names)]
    alike = 0
    for name, *column in zip(names, *(row for row in rows if row != names), strict=True):
        if _is_number(name) or name in ("", *MISSING_MARKERS, *column):
            alike += 1
        elif loosely(name) in wanted or (
            any(column) and all(map(_is_number, filter(None, column)))
        ):
            return False
    return 2 * alike > len(names)
