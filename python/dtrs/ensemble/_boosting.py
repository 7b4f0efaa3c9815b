"""What all kinds of gradient boosting share: reading rows, warm starts and keeping the rounds."""

from __future__ import annotations

from abc import abstractmethod
from copy import copy
from dataclasses import replace
from typing import Any, ClassVar, Literal, Self, TypeVar

import numpy as np
from numpy.typing import ArrayLike, NDArray
from sklearn.base import ClassifierMixin
from sklearn.dummy import DummyClassifier, DummyRegressor

from dtrs import _native
from dtrs._input import Schema, n_rows
from dtrs._input.costs import costs_of
from dtrs._input.labels import EncodedLabels, warn_if_mostly_distinct
from dtrs._input.weights import balanced_weights, check_weights, read_weights, weigh_classes
from dtrs._model import FittedModel, Predictor
from dtrs._model.shap import NotAdditiveError
from dtrs._utils.parameters import NONE, check_values, integer
from dtrs.ensemble._base import BaseEnsemble
from dtrs.ensemble._booster import Booster, BoosterSettings
from dtrs.ensemble._boosting_init import BoostingInit
from dtrs.ensemble._members import draw_states
from dtrs.ensemble._objective import Objective
from dtrs.ensemble._predictors import TreesAfterInit
from dtrs.ensemble._stopping import Rows, best_round
from dtrs.ensemble._targets import read_one_label, read_one_target

ClassLabels = NDArray[Any] | None  # None for regression.
_History = TypeVar("_History", list[Any], NDArray[np.float64])


class BaseBoosting(BaseEnsemble):
    """Scores that are a start plus the shrunken values of regression trees."""

    _shap_cover: ClassVar[Literal["weight", "rows"]] = "weight"
    _init: BoostingInit

    learning_rate: float
    warm_start: bool
    n_trees_per_iteration_: int

    @property
    def estimators_(self) -> NDArray[np.object_]:
        """The regression trees, shaped (rounds, trees per round) and made on first use."""
        trees = super().estimators_
        return np.fromiter(trees, object, len(trees)).reshape(-1, self.n_trees_per_iteration_)

    @property
    def best_iteration_(self) -> int:
        """How many rounds scored best on the validation rows; all, if there were none."""
        rounds = self._rounds()
        return best_round(self._validation_scores(), rounds)

    def truncated(self, rounds: int | None = None) -> Self:
        """Return a new estimator that has only the first rounds.

        Parameters
        ----------
        rounds : int, default=None
            How many rounds to keep. None keeps `best_iteration_`.
        """
        model, n_rounds = self._fitted_model(), self._rounds()
        check_values("truncated", {"rounds": (integer(1, n_rounds), NONE)}, {"rounds": rounds}.get)
        rounds = self.best_iteration_ if rounds is None else int(rounds)
        n_trees = rounds * self.n_trees_per_iteration_
        core = _native.Ensemble(
            model.trees[:n_trees],
            model.tree_weights[:n_trees],
            "sum",
            model.base_scores,
            model.link_function,
            model.link_scale,
        )
        shorter = copy(self)
        shorter._set_model(replace(model, core=core).without_untested_values())
        shorter._members = self._members[:n_trees]
        shorter._forget_last_rounds(n_rounds - rounds)
        return shorter

    def apply(self, X: Any) -> NDArray[np.int64]:
        """Return the leaf that each row reaches in each tree.

        The shape is (rows, rounds) for a regressor, and (rows, rounds, trees per round) for a
        classifier.
        """
        leaves = self._fitted_model().leaves(X, self._caller())
        is_classifier = isinstance(self, ClassifierMixin)
        return leaves.reshape(len(leaves), self._rounds(), -1) if is_classifier else leaves

    @abstractmethod
    def _validation_scores(self) -> list[float]:
        """Return the scores of the latest rounds, if there are any. Higher is better."""

    @abstractmethod
    def _forget_last_rounds(self, count: int) -> None:
        """Cut the attributes that describe each round."""

    @abstractmethod
    def _objective(self, classes: ClassLabels) -> Objective:
        pass

    def _read_rows(
        self,
        X: Any,
        features: _native._Features,
        y: Any,
        sample_weight: ArrayLike | None,
        known: ClassLabels,
        class_weight: Any = None,
    ) -> tuple[Rows, ClassLabels]:
        rows = n_rows(features)
        weights = check_weights(read_weights(sample_weight, rows))
        if not isinstance(self, ClassifierMixin):
            targets = read_one_target(y, rows)
            self._objective(None).loss().check(targets)
            return Rows(X, features, targets, weights), None
        labels = read_one_label(y, rows, None if known is None else [known])
        if known is None:
            warn_if_mostly_distinct(labels)
        weights = check_weights(weigh_classes(weights, class_weight, labels))
        return Rows(X, features, labels.codes[:, 0].astype(np.float64), weights), labels.classes[0]

    def _has_validation(self, X: Any, y: Any, sample_weight: ArrayLike | None) -> bool:
        if X is None and y is None and sample_weight is None:
            return False
        if X is None or y is None:
            absent = "X_val" if X is None else "y_val"
            raise ValueError(
                f"Validation rows need X_val and y_val, but {absent} was not provided."
            )
        return True

    def _read_validation(
        self,
        X: Any,
        y: Any,
        sample_weight: ArrayLike | None,
        training: Rows,
        schema: Schema,
        init: BoostingInit,
    ) -> Rows | None:
        if not self._has_validation(X, y, sample_weight):
            return None
        features = schema.read(X, type(self).__name__, self.n_jobs)
        class_weight = getattr(self, "class_weight", None)
        if class_weight == "balanced" and init.classes is not None:
            # The classes weigh what they do in training, whatever their shares of X_val.
            codes = training.y.astype(np.uint32)[:, np.newaxis]
            class_weight = balanced_weights(EncodedLabels([init.classes], codes), None)
        return self._read_rows(X, features, y, sample_weight, init.classes, class_weight)[0]

    def _begin(
        self, X: Any, y: Any, sample_weight: ArrayLike | None, limit: str, class_weight: Any = None
    ) -> tuple[Rows, Schema, BoostingInit]:
        """Read the training data. A new model's `BoostingInit` is yet to get its base scores."""
        self._check_rounds(limit)
        features, schema = self._read_training(X)
        known = self._init.classes if self._earlier_model() else None
        rows, classes = self._read_rows(X, features, y, sample_weight, known, class_weight)
        return rows, schema, self._init_for(classes)

    def _check_rounds(self, limit: str) -> None:
        if self._earlier_model() and getattr(self, limit) < (done := self._rounds()):
            raise ValueError(
                f"A warm start can only add rounds, but {limit}={getattr(self, limit)} is fewer "
                f"than the {done} fitted so far."
            )

    def _init_for(self, classes: ClassLabels) -> BoostingInit:
        if classes is not None:
            costs_of(self, [classes])  # A mistake in them should not wait for the last round.
        objective = self._objective(classes)
        if not self._earlier_model():
            return BoostingInit(objective, classes, draw_states(self.random_state, 1)[0], [])
        before = self._init.objective
        if (objective.link, objective.link_scale) != (before.link, before.link_scale):
            raise ValueError(
                f"warm_start cannot go on with loss={objective.name!r} from loss={before.name!r}, "
                "whose scores are on another scale."
            )
        return self._init._replace(objective=objective)

    def _booster(self, init: BoostingInit, schema: Schema) -> Booster:
        settings = BoosterSettings(
            self.learning_rate, self.random_state, self.n_jobs, self.verbose, self._shap_cover
        )
        booster = Booster(settings, init, schema)
        if earlier := self._earlier_model():
            booster.resume(earlier, self._members)
        return booster

    def _rounds(self) -> int:
        return self._fitted_model().n_trees // self.n_trees_per_iteration_

    def _keep_rounds(self, booster: Booster) -> None:
        self._init = booster.init
        self.n_trees_per_iteration_ = booster.n_scores
        self._keep_ensemble(booster.model(), list(booster.members))

    def _predictor(self) -> Predictor:
        model = self._fitted_model()
        if self._init.estimator is None:
            return model
        return TreesAfterInit(self, model.classes, model, self._init)

    def _model_to_explain(self) -> FittedModel:
        model = self._fitted_model()
        estimator = self._init.estimator
        if estimator is None:
            return model
        is_dummy = isinstance(estimator, DummyClassifier | DummyRegressor)
        if not is_dummy or estimator.strategy == "stratified":
            raise NotAdditiveError(f"this one starts from a {type(estimator).__name__} as init")
        # The estimator gives every row the same scores, which can stand as the base.
        (base,) = self._init.scores(lambda: np.zeros((1, model.schema.n_features)), 1).tolist()
        core = _native.Ensemble(
            model.trees, model.tree_weights, "sum", base, model.link_function, model.link_scale
        )
        return replace(model, core=core)

    def _model_to_export(self) -> FittedModel:
        model = self._fitted_model()
        if self._init.estimator is not None:
            raise ValueError(
                f"Cannot export this {type(self).__name__}: its scores start from the estimator "
                "`init`."
            )
        return model

    def _compute_partial_dependence_recursion(
        self, grid: NDArray[Any], target_features: NDArray[np.integer]
    ) -> NDArray[np.float64]:
        """Serve `sklearn.inspection.partial_dependence`, which leaves out the start."""
        if self._init.estimator is not None:
            raise ValueError("The 'recursion' method cannot see into init. Use method='brute'.")
        return self._model.partial_dependence(grid, target_features)


def without_last(history: _History, count: int) -> _History:
    return history[: max(len(history) - count, 0)]
