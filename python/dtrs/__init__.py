"""Exact decision trees at histogram speed, with scikit-learn's API."""

from importlib import import_module
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from dtrs import dask as dask
    from dtrs import ensemble as ensemble
    from dtrs import tree as tree
    from dtrs._importing import from_model
    from dtrs._loading import load
    from dtrs.ensemble import (
        AdaBoostClassifier,
        AdaBoostRegressor,
        AutoBoostClassifier,
        AutoBoostRegressor,
        ExtraTreesClassifier,
        ExtraTreesRegressor,
        GradientBoostingClassifier,
        GradientBoostingRegressor,
        HistGradientBoostingClassifier,
        HistGradientBoostingRegressor,
        RandomForestClassifier,
        RandomForestRegressor,
    )
    from dtrs.tree import (
        C45Classifier,
        DecisionTreeClassifier,
        DecisionTreeRegressor,
        ExtraTreeClassifier,
        ExtraTreeRegressor,
        ID3Classifier,
        OptimizedTreeClassifier,
        OptimizedTreeRegressor,
    )
    from dtrs.tree._arithmetic import entropy, gain_ratio, gini, information_gain

    __version__: str

__all__ = [
    "AdaBoostClassifier",
    "AdaBoostRegressor",
    "AutoBoostClassifier",
    "AutoBoostRegressor",
    "C45Classifier",
    "DecisionTreeClassifier",
    "DecisionTreeRegressor",
    "ExtraTreeClassifier",
    "ExtraTreeRegressor",
    "ExtraTreesClassifier",
    "ExtraTreesRegressor",
    "GradientBoostingClassifier",
    "GradientBoostingRegressor",
    "HistGradientBoostingClassifier",
    "HistGradientBoostingRegressor",
    "ID3Classifier",
    "OptimizedTreeClassifier",
    "OptimizedTreeRegressor",
    "RandomForestClassifier",
    "RandomForestRegressor",
    "entropy",
    "from_model",
    "gain_ratio",
    "gini",
    "information_gain",
    "load",
]

# Importing scikit-learn takes most of a second, so each name is loaded on first use.
_EXPORTS = {
    "tree._arithmetic": ["entropy", "gain_ratio", "gini", "information_gain"],
    "_importing": ["from_model"],
    "_loading": ["load"],
    "dask": [],
    "ensemble": [name for name in __all__ if any(map(name.count, ("Boost", "Forest", "Trees")))],
    "tree": __all__,
}


def _load(name: str) -> object:
    if name == "__version__":
        globals()[name] = import_module("importlib.metadata").version(__name__)
        return globals()[name]
    for module, names in _EXPORTS.items():
        if name == module:
            return import_module(f"{__name__}.{module}")
        if name in names:
            globals()[name] = getattr(_load(module), name)
            return globals()[name]
    raise AttributeError(f"module {__name__!r} has no attribute {name!r}")


if not TYPE_CHECKING:  # Type checkers would otherwise accept any misspelt name.
    __getattr__ = _load


def __dir__() -> list[str]:
    return sorted([*__all__, "ensemble", "tree", "__version__"])
