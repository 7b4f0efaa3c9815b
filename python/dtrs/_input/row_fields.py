"""The fields of a row that names its values. Exported Python gets a copy of this function."""

from typing import Any


def _fields(row: Any) -> Any:
    """Return a dict of a named tuple, a NumPy record or a database's row. Others give None."""
    if type(row).__name__ in ("void", "record"):
        names = row.dtype.names
    elif hasattr(type(row), "_fields"):
        names = row._fields
    elif isinstance(row, tuple):
        names = getattr(row, "__fields__", None)  # Spark's rows.
    elif hasattr(type(row), "cursor_description"):  # pyodbc's rows.
        names = [column[0] for column in row.cursor_description]
    else:
        names = None
    return {name: row[at] for at, name in enumerate(names)} if names else None
