"""Single decision trees, as drop-in replacements for those of `sklearn.tree`."""

from dtrs.tree._classifiers import DecisionTreeClassifier, ExtraTreeClassifier
from dtrs.tree._regressors import DecisionTreeRegressor, ExtraTreeRegressor

__all__ = [
    "DecisionTreeClassifier",
    "DecisionTreeRegressor",
    "ExtraTreeClassifier",
    "ExtraTreeRegressor",
]
