"""The fitted model, which text, pictures, SHAP values, exports and files all take.

Nothing here knows an estimator or a parameter of training.
"""

from dtrs._model.counts import NodeCounts
from dtrs._model.fitted import FittedModel
from dtrs._model.predictor import Caller, Classes, Predictor, Scores
from dtrs._model.tree_view import TreeView

__all__ = ["Caller", "Classes", "FittedModel", "NodeCounts", "Predictor", "Scores", "TreeView"]
