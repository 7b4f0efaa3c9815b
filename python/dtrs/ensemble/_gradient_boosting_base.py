"""The fit of Friedman's gradient boosting, for classes and for numbers."""

from __future__ import annotations

from collections.abc import Callable
from functools import partial
from inspect import signature
from typing import Any, Literal, Self, TypeAlias

import numpy as np
from numpy.typing import ArrayLike, NDArray
from sklearn.base import clone
from sklearn.dummy import DummyClassifier, DummyRegressor
from sklearn.pipeline import Pipeline
from sklearn.utils.validation import has_fit_parameter

from dtrs._utils.parameters import (
    BOOLEAN,
    INTEGERS,
    NONE,
    RandomState,
    Rules,
    check_parameters,
    fraction,
    integer,
    number,
    one_of,
    positive,
)
from dtrs._utils.warnings import warn
from dtrs.ensemble._base import (
    ENSEMBLE_RULES,
    IndexedEnsemble,
    tree_rules,
)
from dtrs.ensemble._booster import Booster, Losses
from dtrs.ensemble._boosting import BaseBoosting, without_last
from dtrs.ensemble._boosting_init import BoostingInit
from dtrs.ensemble._loss_table import LossTable
from dtrs.ensemble._stopping import (
    EarlyStopping,
    Rows,
    check_unstoppable,
    latest_is_worst,
    split_sample,
)
from dtrs.tree import DecisionTreeRegressor
from dtrs.tree._cart import (
    CategoricalFeatures,
    MaxFeatures,
    MinSamplesCategory,
    feature_count,
)

Monitor: TypeAlias = Callable[[int, Any, dict[str, Any]], object]

_TREE_PARAMETERS = (
    "min_samples_split",
    "min_samples_leaf",
    "min_weight_fraction_leaf",
    "max_depth",
    "min_impurity_decrease",
    "max_features",
    "max_leaf_nodes",
    "ccp_alpha",
)

GRADIENT_BOOSTING_RULES: Rules = {
    "learning_rate": (number(0.0),),
    "n_estimators": (integer(1),),
    "subsample": (positive(1.0),),
    "criterion": (one_of("deprecated", "squared_error", "friedman_mse"),),
    "warm_start": (BOOLEAN,),
    "validation_fraction": (fraction(whole=False),),
    "n_iter_no_change": (integer(1), NONE),
    "tol": (number(0.0),),
    **tree_rules(*_TREE_PARAMETERS),
    **ENSEMBLE_RULES,
}


class BaseGradientBoosting(BaseBoosting, IndexedEnsemble):
    """Each round fits trees to the gradients, and then sets each leaf's step by the loss."""

    loss: str
    learning_rate: float
    n_estimators: int
    subsample: float
    criterion: Literal["deprecated", "squared_error", "friedman_mse"]
    min_samples_split: float
    min_samples_leaf: float
    min_weight_fraction_leaf: float
    max_depth: int | None
    min_impurity_decrease: float
    init: Any
    random_state: RandomState
    max_features: MaxFeatures
    verbose: int
    max_leaf_nodes: int | None
    warm_start: bool
    validation_fraction: float
    n_iter_no_change: int | None
    tol: float
    ccp_alpha: float
    categorical_features: CategoricalFeatures
    min_samples_category: MinSamplesCategory
    max_bins: int | None
    n_jobs: int | None

    max_features_: int
    n_estimators_: int
    train_score_: NDArray[np.float64]
    oob_scores_: NDArray[np.float64]
    oob_improvement_: NDArray[np.float64]
    oob_score_: float

    def fit(
        self,
        X: Any,
        y: Any,
        sample_weight: ArrayLike | None = None,
        monitor: Monitor | None = None,
    ) -> Self:
        """Run the rounds.

        Parameters
        ----------
        X : array-like, data frame or sparse matrix of shape (n_samples, n_features)
            The training rows: anything that a single tree takes.
        y : array-like of shape (n_samples,)
            Class labels for a classifier; numbers for a regressor.
        sample_weight : array-like of shape (n_samples,), default=None
            Finite, non-negative weights. A row of weight zero is left out.
        monitor : callable, default=None
            Called after each round with its index, the estimator as fitted so far, and a dict
            of "X", "y" (classes as indices), "sample_weight" and "raw_predictions" (the rows'
            scores). It returns True to stop.

        Returns
        -------
        self : object
            The fitted estimator.
        """
        check_parameters(self, self._rules)
        if self.criterion != "deprecated":
            message = "criterion is deprecated, and every value gives the same model. Leave it out."
            warn(message, FutureWarning)
        if self.n_iter_no_change is None and not monitor:
            check_unstoppable("n_estimators", self.n_estimators)
        training, schema, init = self._begin(X, y, sample_weight, "n_estimators")
        _check_classes(training, init)
        validation = None
        if self.n_iter_no_change is not None:
            # An int as `random_state` holds out the rows that scikit-learn would.
            given = self.random_state
            seed = int(given) if isinstance(given, INTEGERS) else init.split_seed
            by_class = init.classes is not None
            held_out = split_sample(training, self.validation_fraction, seed, by_class=by_class)
            training, validation = training.hold_out(held_out)
        if not init.base:
            init = self._start(init, training, is_weighted=sample_weight is not None)

        booster = self._booster(init, schema)
        losses = list(self._losses) if booster.rounds else []
        held_out_loss = booster.track_loss(validation) if validation else None
        # scikit-learn reports the squared error and the binomial deviance, not their halves.
        factor = 2 if init.objective in (("squared_error", 0), ("log_loss", 2)) else 1
        table = LossTable(
            self.verbose, len(losses), self.n_estimators, out_of_bag=self.subsample < 1
        )
        seen = {"X": X, "y": training.y, "sample_weight": training.weights}
        if monitor:
            seen["raw_predictions"] = booster.track_scores(training)

        patience = self.n_iter_no_change
        stopping = EarlyStopping(
            partial(latest_is_worst, patience=patience, tol=self.tol) if patience else None,
            None,
            (lambda: -factor * held_out_loss()) if held_out_loss else None,
            [],
            list(self._held_out_scores) if booster.rounds else [],
        )

        def should_stop(measured: Losses) -> bool:
            latest = Losses(*(factor * loss for loss in measured))
            losses.append(latest)
            table.add(len(losses), latest.training, latest.left_out_before - latest.left_out_after)
            has_stalled = stopping(measured)
            if monitor:
                self._keep_history(booster, losses, stopping.validation_scores)
                if monitor(booster.rounds - 1, self, dict(seen)):
                    return True
            return has_stalled

        template = clone(DecisionTreeRegressor(**self._tree_parameters(*_TREE_PARAMETERS)))
        booster.run(training, template, self.n_estimators, should_stop, self.subsample)
        self._keep_history(booster, losses, stopping.validation_scores)
        return self

    @property
    def init_(self) -> Any:
        """What gives the starting scores. The best constant is shown as a dummy estimator."""
        self._fitted_model()
        init = self._init
        if init.estimator is not None or init.is_zero:
            return "zero" if init.estimator is None else init.estimator
        start = self._model.link(np.array([init.base]))[0]
        X = np.zeros((len(start), self.n_features_in_))
        if init.classes is None:
            return DummyRegressor().fit(X, start)
        return DummyClassifier().fit(X, np.arange(len(start)), sample_weight=start)

    def _start(self, init: BoostingInit, training: Rows, *, is_weighted: bool) -> BoostingInit:
        base = init.objective.loss().baseline(training.y, training.weights)
        if self.init is None:
            return init._replace(base=base)
        init = init._replace(base=[0.0] * len(base))
        if isinstance(self.init, str):
            return init._replace(is_zero=True)
        estimator = clone(self.init, safe=False)
        if not is_weighted:
            rows = training if training.weights is None else training.take(training.weighted())
            estimator.fit(rows.X, rows.y)
        elif _takes_weights(estimator):
            estimator.fit(training.X, training.y, sample_weight=training.weights)
        else:
            raise ValueError(
                f"The initial estimator {type(estimator).__name__} does not support sample weights."
            )
        return init._replace(estimator=estimator)

    def _keep_history(
        self, booster: Booster, losses: list[Losses], held_out_scores: list[float]
    ) -> None:
        self._keep_losses(losses, held_out_scores, self.subsample < 1)
        self.max_features_ = feature_count(self.max_features, booster.schema.n_features)
        self._keep_rounds(booster)

    def _validation_scores(self) -> list[float]:
        return self._held_out_scores

    def _forget_last_rounds(self, count: int) -> None:
        self._keep_losses(
            without_last(self._losses, count),
            without_last(self._held_out_scores, count),
            hasattr(self, "oob_scores_"),
        )

    def _keep_losses(
        self, losses: list[Losses], held_out_scores: list[float], is_subsampled: bool
    ) -> None:
        self._losses, self._held_out_scores = losses, held_out_scores
        self.train_score_, before, after = np.array(losses).T.copy()
        self._forget("oob_scores_", "oob_score_", "oob_improvement_")
        if is_subsampled or not np.isnan(after).all():
            self.oob_scores_ = np.where(np.isnan(after), 0.0, after)
            self.oob_improvement_ = np.where(np.isnan(after), 0.0, before - after)
            self.oob_score_ = self.oob_scores_[-1]
        self.n_estimators_ = len(losses)


def _check_classes(rows: Rows, init: BoostingInit) -> None:
    if init.classes is not None and np.ptp(rows.y[rows.weighted()]) == 0:
        raise ValueError(
            "y contains 1 class after sample_weight trimmed classes with zero weights, while a "
            "minimum of 2 classes are required."
        )


def _takes_weights(estimator: Any) -> bool:
    """A pipeline's `fit` takes any keyword, but only in the form step__parameter."""
    parameters = signature(estimator.fit).parameters.values()
    takes_any = any(parameter.kind is parameter.VAR_KEYWORD for parameter in parameters)
    return bool(has_fit_parameter(estimator, "sample_weight")) or (
        takes_any and not isinstance(estimator, Pipeline)
    )
