"""What both kinds of gradient boosting share: reading rows, warm starts and keeping the rounds."""

from __future__ import annotations

from abc import abstractmethod
from dataclasses import replace
from typing import Any, ClassVar, Literal

import numpy as np
from numpy.typing import ArrayLike, NDArray
from sklearn.base import ClassifierMixin
from sklearn.dummy import DummyClassifier, DummyRegressor

from dtrs import _native
from dtrs._input import Schema, n_rows
from dtrs._input.costs import costs_of
from dtrs._input.labels import warn_if_mostly_distinct
from dtrs._input.weights import check_weights, read_weights, weigh_classes
from dtrs._model import FittedModel, Predictor
from dtrs._model.shap import NotAdditiveError
from dtrs.ensemble._base import BaseEnsemble
from dtrs.ensemble._booster import Booster, BoosterSettings
from dtrs.ensemble._boosting_init import BoostingInit
from dtrs.ensemble._members import draw_states
from dtrs.ensemble._objective import Objective
from dtrs.ensemble._predictors import TreesAfterInit
from dtrs.ensemble._stopping import Rows
from dtrs.ensemble._targets import read_one_label, read_one_target

ClassLabels = NDArray[Any] | None  # None for regression.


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
