"""What every ensemble does with its fitted model, however that was grown."""

from __future__ import annotations

from abc import ABCMeta, abstractmethod
from collections.abc import Iterator
from typing import TYPE_CHECKING, Any, ClassVar

import numpy as np
from numpy.typing import ArrayLike, NDArray
from sklearn.base import BaseEstimator, ClassifierMixin, RegressorMixin
from sklearn.utils import Tags
from sklearn.utils.validation import check_is_fitted

from dtrs._estimator.fitted_parameters import keep_parameters
from dtrs._input import Schema, n_rows, read_training
from dtrs._input.labels import decode_labels
from dtrs._utils.parameters import (
    N_JOBS,
    RANDOM_STATE,
    VERBOSE,
    RandomState,
    Rules,
    number,
)
from dtrs._plotting import ImportancePlotMixin
from dtrs._estimator.scores import accuracy, r_squared
from dtrs._serving import ServingClassifier, ServingRegressor
from dtrs._model.shap import Scale, ShapMixin, TreeSum
from dtrs._storage import Saveable
from dtrs._utils.threads import thread_count
from dtrs.ensemble._members import Model
from dtrs.export._methods import ExportMixin
from dtrs.tree._base import keep_features
from dtrs.tree._cart import CART_RULES, CategoricalFeatures, MinSamplesCategory

if TYPE_CHECKING:
    from dtrs import _native

Scores = NDArray[np.float64]  # Shaped (rows, width).


def tree_rules(*names: str) -> Rules:
    """Return the rules of the parameters that an ensemble passes on to its trees."""
    rules = {**CART_RULES, "ccp_alpha": (number(0.0),)}
    return {name: rules[name] for name in names}


ENSEMBLE_RULES: Rules = {
    "random_state": RANDOM_STATE,
    "verbose": VERBOSE,
    "n_jobs": N_JOBS,
    **tree_rules("categorical_features", "min_samples_category", "max_bins"),
}


class BaseEnsemble(
    Saveable, ExportMixin, ShapMixin, ImportancePlotMixin, BaseEstimator, metaclass=ABCMeta
):
    """Reading rows, and scoring them with the core's model."""

    _rules: ClassVar[Rules]
    _model: Model

    random_state: RandomState
    verbose: int
    n_jobs: int | None
    categorical_features: CategoricalFeatures
    min_samples_category: MinSamplesCategory
    max_bins: int | None

    @property
    def estimators_(self) -> Any:
        """The fitted trees, made on first use."""
        return list(self._fitted().estimators)

    @property
    def feature_importances_(self) -> NDArray[np.float64]:
        """Each feature's share of the impurity decrease; zeros if no tree splits."""
        model = self._fitted()
        total = np.zeros(model.schema.n_features)
        for tree, weight in zip(model.core.trees, model.core.weights, strict=True):
            total += self._importances(tree, weight)
        return total / (total.sum() or 1.0)

    def __sklearn_is_fitted__(self) -> bool:
        return hasattr(self, "_model")

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.input_tags.sparse = True
        tags.input_tags.allow_nan = True
        return tags

    def _importances(self, tree: _native.Tree, weight: float) -> NDArray[np.float64]:
        return weight * tree.impurity_decreases(normalized=True)

    def _fitted(self) -> Model:
        if not hasattr(self, "_model"):  # The check alone would double a one-row prediction.
            check_is_fitted(self)
        return self._model

    def _tree_sum(self) -> TreeSum:
        model = self._fitted()
        scale: Scale = "probability" if model.classes else "prediction"
        return TreeSum(model.core, model.schema, model.classes, scale)

    def _earlier_model(self) -> Model | None:
        """Return the model that `warm_start` adds to, if any."""
        return getattr(self, "_model", None) if getattr(self, "warm_start", False) else None

    def _read_training(self, X: Any) -> tuple[_native._Features, Schema]:
        if earlier := self._earlier_model():
            fixed = earlier.features_with_fixed_levels()
            return earlier.schema.read_extending(X, type(self).__name__, self.n_jobs, fixed)
        return read_training(X, self.categorical_features, self.n_jobs)

    def _read(self, X: Any) -> tuple[_native._Features, int]:
        """Return the two arguments of the core's prediction methods."""
        model = self._fitted()
        features = model.schema.read(X, type(self).__name__, self.n_jobs)
        return features, thread_count(self.n_jobs, n_rows(features) * len(model.members))

    def _tree_parameters(self, *names: str) -> dict[str, Any]:
        shared = ("categorical_features", "min_samples_category", "max_bins", "n_jobs")
        return {name: getattr(self, name) for name in (*names, *shared)}

    def _scores(self, X: Any) -> Scores:
        return self._fitted().core.scores(*self._read(X))

    def _predictions(self, X: Any) -> Scores:
        """Return the scores through the link: targets or probabilities."""
        return self._fitted().core.predict(*self._read(X))

    def _link(self, scores: Scores) -> Scores:
        return self._model.core.link(scores)

    def _leaves(self, X: Any) -> NDArray[np.int64]:
        features, threads = self._read(X)
        return np.array([tree.apply(features, threads) for tree in self._model.core.trees]).T

    def _keep(self, model: Model) -> None:
        """Set the fitted attributes. Call it last, so that a failed fit changes nothing."""
        model = model.without_untested_values()
        keep_features(self, model.schema)
        keep_parameters(self)
        self._model = model

    def _forget(self, *attributes: str) -> None:
        for name in attributes:
            self.__dict__.pop(name, None)


class MemberSequence(BaseEnsemble):
    """An ensemble that can be indexed and iterated like its `estimators_`."""

    def __len__(self) -> int:
        return len(self.estimators_)

    def __getitem__(self, index: Any) -> Any:
        return self.estimators_[index]

    def __iter__(self) -> Iterator[Any]:
        yield from self.estimators_


class EnsembleClassifier(ServingClassifier, ClassifierMixin, BaseEnsemble):
    """Predictions from a score per class, or from one score that favours the second of two."""

    classes_: Any

    def predict(self, X: Any) -> NDArray[Any]:
        """Predict the likeliest of `classes_` for each row of `X`, or the first of several."""
        return self._labels(self._scores(X))

    def predict_proba(self, X: Any) -> Any:
        """Predict class probabilities, shaped (rows, classes), in the order of `classes_`."""
        return self._predictions(X)

    def predict_log_proba(self, X: Any) -> Any:
        """Predict the logarithms of the class probabilities."""
        proba = self.predict_proba(X)
        with np.errstate(divide="ignore"):
            return [np.log(part) for part in proba] if isinstance(proba, list) else np.log(proba)

    def score(self, X: Any, y: Any, sample_weight: ArrayLike | None = None) -> float:
        """Return the accuracy: the weighted share of rows whose every output is right."""
        return accuracy(y, self._choose(self._scores(X)), self._classes(), sample_weight)

    def _classes(self) -> list[NDArray[Any]]:
        """Return each output's classes, as a list even if there is one output."""
        return self.classes_ if isinstance(self.classes_, list) else [self.classes_]

    def _labels(self, scores: Scores) -> NDArray[Any]:
        return decode_labels(self._choose(scores), self._classes())

    def _choose(self, scores: Scores) -> NDArray[np.int64]:
        """Return the likeliest class indices, shaped (rows, outputs)."""
        if scores.shape[1] == 1 and len(self.classes_) == 2:
            return (scores > 0).astype(np.int64)
        return likeliest(scores)


class EnsembleRegressor(ServingRegressor, RegressorMixin, BaseEnsemble):
    """Predictions of a number per output."""

    def predict(self, X: Any) -> NDArray[np.float64]:
        """Predict the target of each row of `X`, shaped (rows,) or (rows, outputs)."""
        return flattened(self._predictions(X))

    def score(self, X: Any, y: Any, sample_weight: ArrayLike | None = None) -> float:
        """Return R², the share of the target's variance explained, averaged over outputs."""
        return r_squared(y, self._predictions(X), sample_weight)


class StagedClassifier(EnsembleClassifier):
    """A classifier that is built in rounds, and can predict after each."""

    def decision_function(self, X: Any) -> NDArray[np.float64]:
        """Return a score per row and class; for two classes, one that favours the second."""
        return self._decision(self._scores(X))

    def staged_decision_function(self, X: Any) -> Iterator[NDArray[np.float64]]:
        """Yield `decision_function(X)` after each round."""
        return map(self._decision, self._stages(X))

    def staged_predict(self, X: Any) -> Iterator[NDArray[Any]]:
        """Yield `predict(X)` after each round."""
        return map(self._labels, self._stages(X))

    def staged_predict_proba(self, X: Any) -> Iterator[NDArray[np.float64]]:
        """Yield `predict_proba(X)` after each round."""
        return map(self._link, self._stages(X))

    def _decision(self, scores: Scores) -> NDArray[np.float64]:
        return flattened(scores)

    @abstractmethod
    def _stages(self, X: Any) -> Iterator[Scores]:
        """Yield new arrays of the scores after each round."""


class StagedRegressor(EnsembleRegressor):
    """A regressor that is built in rounds, and can predict after each."""

    def staged_predict(self, X: Any) -> Iterator[NDArray[np.float64]]:
        """Yield `predict(X)` after each round."""
        return (flattened(self._link(scores)) for scores in self._stages(X))

    @abstractmethod
    def _stages(self, X: Any) -> Iterator[Scores]:
        """Yield new arrays of the scores after each round."""


def likeliest(scores: Scores) -> NDArray[np.int64]:
    """Return the column of each row's highest score, shaped (rows, 1)."""
    if scores.shape[1] == 2:  # `argmax` pays for a call per row.
        return (scores[:, 1:] > scores[:, :1]).astype(np.int64)
    return np.asarray(scores.argmax(axis=1, keepdims=True), np.int64)


def flattened(values: Scores) -> NDArray[np.float64]:
    return values[:, 0] if values.shape[1] == 1 else values
