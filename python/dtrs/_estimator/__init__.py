"""What every estimator has, tree or ensemble: the methods that use its `FittedModel`."""

from dtrs._estimator.base import Estimator
from dtrs._estimator.classifier import Classifier
from dtrs._estimator.regressor import Regressor

__all__ = ["Classifier", "Estimator", "Regressor"]
