"""The estimators that hold an imported forest or booster."""

from __future__ import annotations

from typing import Any, ClassVar, NoReturn

import numpy as np
from numpy.typing import NDArray
from sklearn.utils.metaestimators import available_if

from dtrs._estimator import Classifier, Regressor
from dtrs._estimator.regressor import vector_if_one_column
from dtrs._model import FittedModel
from dtrs._model.decision import vote_margins
from dtrs._model.shap import NotAdditiveError
from dtrs._storage import register_estimators
from dtrs._utils.parameters import N_JOBS, Rules
from dtrs.ensemble._base import BaseEnsemble
from dtrs.ensemble._members import Member
from dtrs.tree import DecisionTreeClassifier, DecisionTreeRegressor


class ImportedEnsemble(BaseEnsemble):
    """Trees that another library grew. They predict, explain and export, but cannot be refitted."""

    _rules: ClassVar[Rules] = {"n_jobs": N_JOBS}

    source_: str
    n_outputs_: int

    def __init__(self, *, n_jobs: int | None = None) -> None:
        self.n_jobs = n_jobs

    def fit(self, X: Any, y: Any) -> NoReturn:
        """Refuse, since only the library that made the model knows how it was fitted."""
        raise TypeError(
            "An imported model cannot be fitted. Fit the original and call dtrs.from_model again, "
            "or fit one of dtrs's own estimators."
        )

    def to_sklearn(self, X: Any = None) -> NoReturn:
        """Refuse, since an imported ensemble has no namesake in scikit-learn."""
        raise ValueError("Cannot export an imported ensemble to scikit-learn. Use the original.")

    def _model_to_explain(self) -> FittedModel:
        model = self._fitted_model()
        if model.combine == "median":
            raise NotAdditiveError("AdaBoostRegressor predicts the weighted median of its rounds")
        return model


def _is_boosted(estimator: ImportedEnsemble) -> bool:
    return estimator._fitted_model().combine != "mean"


class ImportedClassifier(Classifier, ImportedEnsemble):
    """A forest or booster of another library that predicts classes, as `from_model` returns it.

    Parameters
    ----------
    n_jobs : int, default=None
        The threads to predict with, as in dtrs's other estimators.

    Attributes
    ----------
    source_ : str
        The library that grew the trees.
    """

    @available_if(_is_boosted)  # type: ignore[untyped-decorator]
    def decision_function(self, X: Any) -> NDArray[np.float64]:
        """Return a booster's raw score per row and class; for two classes, that of the second."""
        model = self._fitted_model()
        scores = model.scores(X, self._caller())
        return vector_if_one_column(vote_margins(scores) if model.combine == "vote" else scores)


class ImportedRegressor(Regressor, ImportedEnsemble):
    """A forest or booster of another library that predicts numbers, as `from_model` returns it.

    Parameters
    ----------
    n_jobs : int, default=None
        The threads to predict with, as in dtrs's other estimators.

    Attributes
    ----------
    source_ : str
        The library that grew the trees.
    """


def imported_ensemble(model: FittedModel, source: str) -> ImportedEnsemble:
    estimator = ImportedClassifier() if model.classes else ImportedRegressor()
    estimator.source_, estimator.n_outputs_ = source, model.n_outputs
    template = DecisionTreeClassifier() if model.tree_classes else DecisionTreeRegressor()
    estimator._keep_ensemble(model, [Member(template, 0)] * model.n_trees)
    return estimator


register_estimators(ImportedClassifier, ImportedRegressor)
