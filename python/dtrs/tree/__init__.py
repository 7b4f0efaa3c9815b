"""Single decision trees: drop-in replacements for those of `sklearn.tree`, and further learners."""

from dtrs.tree._classifiers import DecisionTreeClassifier, ExtraTreeClassifier
from dtrs.tree._export import export_graphviz, export_text
from dtrs.tree._multiway import C45Classifier, ID3Classifier
from dtrs.tree._optimized import OptimizedTreeClassifier, OptimizedTreeRegressor
from dtrs.tree._plot_tree import plot_tree
from dtrs.tree._regressors import DecisionTreeRegressor, ExtraTreeRegressor

__all__ = [
    "C45Classifier",
    "DecisionTreeClassifier",
    "DecisionTreeRegressor",
    "ExtraTreeClassifier",
    "ExtraTreeRegressor",
    "ID3Classifier",
    "OptimizedTreeClassifier",
    "OptimizedTreeRegressor",
    "export_graphviz",
    "export_text",
    "plot_tree",
]
