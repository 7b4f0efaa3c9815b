"""The choices that the commands offer."""

from typing import NamedTuple

# Each algorithm's estimators, less "Classifier" or "Regressor".
ALGORITHMS = {
    "tree": "DecisionTree",
    "id3": "ID3",
    "c45": "C45",
    "extra-tree": "ExtraTree",
    "random-forest": "RandomForest",
    "extra-trees": "ExtraTrees",
    "adaboost": "AdaBoost",
    "gradient-boosting": "GradientBoosting",
    "hist-gradient-boosting": "HistGradientBoosting",
}

EXPORT_SUFFIXES = {
    ".sql": "sql",
    ".py": "python",
    ".onnx": "onnx",
    ".dot": "dot",
    ".json": "json",
    ".txt": "text",
}


class ReadOptions(NamedTuple):
    """What the user says about a text file."""

    na: tuple[str, ...]
    no_default_na: bool
    decimal: str | None
    dates: str | None
    serial_dates: tuple[str, ...]
    delimiter: str | None
    encoding: str
