"""Finding the row that names the columns, among the first rows as each delimiter splits them."""

import re
from collections import Counter
from collections.abc import Sequence
from typing import NamedTuple, TypeAlias

from dtrs.cli._file_format import FileFormat
from dtrs.cli._messages import listed
from dtrs.cli._names import loosely
from dtrs.cli._options import MISSING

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
    keys, choices = set(map(loosely, wanted)), []
    for delimiter, top in tops.items():
        filled, found = [sum(map(bool, row)) for row in top], {}
        # Titles and remarks fill few cells, so they come last.
        for at in sorted(range(len(top)), key=lambda at: 2 * filled[at] <= max(filled)):
            found[at] = len(keys.intersection(map(loosely, top[at])))
            if found[at] == len(keys):
                break
        at = max(found, key=found.__getitem__)
        choices.append((found[at], filled[at], delimiter, at))
    n_found, _, delimiter, at = max(choices, key=lambda choice: choice[:2])
    names, below = [cell.strip() for cell in tops[delimiter][at]], tops[delimiter][at + 1 :]
    if has_header is False or (has_header is None and trained.unnamed_columns and not n_found):
        # Take the delimiter that splits the most rows alike.
        shapes = Counter((mark, len(row)) for mark, top in tops.items() for row in top if row)
        delimiter, width = max(shapes, key=lambda shape: shapes[shape] if shape[1] > 1 else 0)
        return Header(delimiter, trained.numbered_names(width), 0)
    # pandas names columns 0, 1, 2 by default. A short row of data may read the same by chance.
    is_counting = "".join(names) == "".join(map(str, range(sum(map(bool, names)))))
    is_sure = has_header or n_found > 1 or (is_counting and (n_found or len(names) > 3))
    if not is_sure and _is_data(names, below, keys):
        raise ValueError(
            f"The row {listed(names)} looks like data. If the file has no header, pass "
            "--no-header, which names its columns x0, x1 and so on. Otherwise pass --header."
        )
    while names and not names[-1]:  # A separator may end each line.
        names.pop()
    if repeated := [name for name, count in Counter(names).items() if name and count > 1]:
        raise ValueError(f"The data has several columns named {listed(repeated)}.")
    return Header(delimiter, names, at + 1)


def _is_data(names: list[str], below: Rows, wanted: set[str]) -> bool:
    """Whether most of a header's cells are like the values under them, and none is a title."""
    rows = [list(map(str.strip, row)) for row in below if len(row) == len(names)]
    alike = 0
    for name, *column in zip(names, *(row for row in rows if row != names), strict=True):
        if _is_number(name) or name in ("", *MISSING, *column):
            alike += 1
        elif loosely(name) in wanted or (
            any(column) and all(map(_is_number, filter(None, column)))
        ):
            return False
    return 2 * alike > len(names)
