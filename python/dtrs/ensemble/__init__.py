"""Forests and boosting, as drop-in replacements for those of `sklearn.ensemble`."""

from dtrs.ensemble._adaboost import AdaBoostClassifier, AdaBoostRegressor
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
    "ExtraTreesClassifier",
    "ExtraTreesRegressor",
    "GradientBoostingClassifier",
    "GradientBoostingRegressor",
    "HistGradientBoostingClassifier",
    "HistGradientBoostingRegressor",
    "RandomForestClassifier",
    "RandomForestRegressor",
]
