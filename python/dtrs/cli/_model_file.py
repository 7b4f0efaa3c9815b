"""Opening the MODEL of a command."""

from pathlib import Path
from typing import Any

import dtrs
from dtrs._importing import is_other_library_file


def open_model(path: Path) -> Any:
    """Open a file of dtrs, LightGBM or XGBoost. A pipe can be read only once, so only as dtrs's."""
    is_foreign = path.is_file() and is_other_library_file(path)
    return dtrs.from_model(path) if is_foreign else dtrs.load(path)
