"""Forests and boosting: drop-in replacements for those of `sklearn.ensemble`, and AutoBoost."""

from dtrs.ensemble._adaboost import AdaBoostClassifier, AdaBoostRegressor
from dtrs.ensemble._auto_boost import AutoBoostClassifier, AutoBoostRegressor
from dtrs.ensemble._forests import (
    ExtraTreesClassifier,
    ExtraTreesRegressor,
    RandomForestClassifier,
    RandomForestRegressor,
)
from dtrs.ensemble._gradient_boosting import GradientBoostingClassifier, GradientBoostingRegressor
from dtrs.ensemble._hist_gradient_boosting import (
    HistGradientBoostingClassifier,
    HistGradientBoostingRegressor,
)

__all__ = [
    "AdaBoostClassifier",
    "AdaBoostRegressor",
    "AutoBoostClassifier",
    "AutoBoostRegressor",
    "ExtraTreesClassifier",
    "ExtraTreesRegressor",
    "GradientBoostingClassifier",
    "GradientBoostingRegressor",
    "HistGradientBoostingClassifier",
    "HistGradientBoostingRegressor",
    "RandomForestClassifier",
    "RandomForestRegressor",
]
