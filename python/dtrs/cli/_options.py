"""The choices that the commands offer."""

import re
from typing import TYPE_CHECKING, NamedTuple

from dtrs._utils.texts import MISSING_MARKERS

if TYPE_CHECKING:
    from dtrs._input import Column

# Each algorithm's estimators, less "Classifier" or "Regressor".
ALGORITHMS = {
    "tree": "DecisionTree",
    "optimized-tree": "OptimizedTree",
    "id3": "ID3",
    "c45": "C45",
    "extra-tree": "ExtraTree",
    "random-forest": "RandomForest",
    "extra-trees": "ExtraTrees",
    "adaboost": "AdaBoost",
    "gradient-boosting": "GradientBoosting",
    "hist-gradient-boosting": "HistGradientBoosting",
    "auto-boost": "AutoBoost",
}

EXPORT_SUFFIXES = {
    ".sql": "sql",
    ".py": "python",
    ".onnx": "onnx",
    ".dot": "dot",
    ".json": "json",
    ".txt": "text",
}

# In any case, these are missing among numbers and dates. Among categories they may be real.
MISSING_UNLESS_TEXT = ("none", "na", "n.a.", "n/a", "nan", "null", "-", "--", "\u2014", ".")

_is_decimal = re.compile(r"-?\d+[.,]\d+").fullmatch


class ReadOptions(NamedTuple):
    """What the user says about a data file. None is where they say nothing."""

    na: tuple[str, ...] = ()
    default_na: bool | None = None
    decimal: str | None = None
    dates: str | None = None
    years_from: int | None = None
    serial_dates: tuple[str, ...] = ()
    header: bool | None = None
    delimiter: str | None = None
    encoding: str | None = None
    sheet: str | None = None

    @property
    def missing(self) -> tuple[str, ...]:
        """The texts that are missing in any column."""
        codes = [text for text in self.na if text.lstrip("-").isdigit()]  # -999 is also -999.0.
        padded = [code + zeros for code in codes for zeros in (".0", ".00", ",0", ",00")]
        padded += [text + zeros for text in self.na if _is_decimal(text) for zeros in ("0", "00")]
        return (
            "",
            *map(str.strip, self.na),
            *padded,
            *(MISSING_MARKERS if self.default_na is not False else ()),
        )

    def literal_levels(self, column: "Column | None") -> set[str]:
        """Return those of a model's levels that are read as they stand, even if spelt `NA`."""
        levels = column.levels if column and column.kind == "text" else None
        named_as_missing = self.missing if self.default_na else ("", *self.na)
        return set(map(str, levels or ())).difference(named_as_missing)

    @property
    def missing_unless_text(self) -> tuple[str, ...]:
        return MISSING_UNLESS_TEXT if self.default_na is not False else ()
