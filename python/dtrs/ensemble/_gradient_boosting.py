"""Friedman's gradient boosting, on exact splits."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import KW_ONLY
from inspect import signature
from typing import Any, ClassVar, Literal, Self, TypeAlias, get_args

import numpy as np
import sklearn.ensemble
from numpy.typing import ArrayLike, NDArray
from sklearn.base import clone
from sklearn.dummy import DummyClassifier, DummyRegressor
from sklearn.model_selection import train_test_split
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
    implementing,
    integer,
    number,
    one_of,
    parameters,
    positive,
)
from dtrs._utils.warnings import warn
from dtrs.ensemble._base import (
    ENSEMBLE_RULES,
    MemberSequence,
    StagedClassifier,
    StagedRegressor,
    tree_rules,
)
from dtrs.ensemble._boosting import BaseBoosting, Booster, Classes, Losses, Origin
from dtrs.ensemble._docs import document
from dtrs.ensemble._objective import Objective
from dtrs.ensemble._loss_table import LossTable
from dtrs.ensemble._stopping import Positions, Rows, check_unstoppable, latest_is_worst
from dtrs.tree import DecisionTreeRegressor
from dtrs.tree._cart import CategoricalFeatures, MaxFeatures, MinSamplesCategory, feature_count

ClassifierLoss: TypeAlias = Literal["log_loss", "exponential"]
RegressorLoss: TypeAlias = Literal["squared_error", "absolute_error", "huber", "quantile"]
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

_RULES: Rules = {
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

_ENTRIES = """\
learning_rate : float
    Multiplies each tree's values.
n_estimators : int
    The most rounds.
subsample : float
    The share of the rows that each round draws, without replacement.
criterion : {"deprecated", "squared_error", "friedman_mse"}
    Deprecated. All three mean squared error.
init : estimator, "zero" or None
    Gives the scores that boosting starts from. None is the best constant.
alpha : float
    The quantile of the losses "quantile" and "huber".
validation_fraction : float
    The share of the rows held out if `n_iter_no_change` is set.
n_iter_no_change : int
    Stop when a round's held-out loss beats none of this many before it. None never stops.
tol : float
    By how much a loss must be lower to count as better.
verbose : int
    Above 0, `fit` shows a progress bar on stderr and prints the losses; above 1, every round's.
estimators_ : ndarray of DecisionTreeRegressor of shape (n_estimators_, n_trees_per_iteration_)
    The trees, made on first use. Their values are yet to be multiplied by `learning_rate`.
init_ : estimator or "zero"
    What gives the starting scores.
n_estimators_ : int
    The number of rounds that were run.
n_trees_per_iteration_ : int
    The number of classes if there are more than two, and else 1.
train_score_ : ndarray of shape (n_estimators_,)
    The loss after each round, on the rows that it drew.
oob_scores_ : ndarray of shape (n_estimators_,)
    With `subsample` below 1: the loss after each round, on the rows that it left out.
oob_score_ : float
    The last of `oob_scores_`.
oob_improvement_ : ndarray of shape (n_estimators_,)
    With `subsample` below 1: by how much each round lowered the loss on the rows it left out.
classes_ : ndarray of shape (n_classes,)
    The labels, sorted.
n_classes_ : int
    The number of classes.
"""
_ATTRIBUTES = (
    "estimators_ init_ max_features_ n_estimators_ n_trees_per_iteration_ train_score_ "
    "oob_scores_ oob_score_ oob_improvement_"
)


@parameters
class BaseGradientBoosting(BaseBoosting, MemberSequence):
    """Each round fits trees to the gradients, and then sets each leaf's step by the loss."""

    _: KW_ONLY
    loss: str
    learning_rate: float = 0.1
    n_estimators: int = 100
    subsample: float = 1.0
    criterion: Literal["deprecated", "squared_error", "friedman_mse"] = "deprecated"
    min_samples_split: float = 2
    min_samples_leaf: float = 1
    min_weight_fraction_leaf: float = 0.0
    max_depth: int | None = 3
    min_impurity_decrease: float = 0.0
    init: Any = None
    random_state: RandomState = None
    max_features: MaxFeatures = None
    verbose: int = 0
    max_leaf_nodes: int | None = None
    warm_start: bool = False
    validation_fraction: float = 0.1
    n_iter_no_change: int | None = None
    tol: float = 1e-4
    ccp_alpha: float = 0.0
    categorical_features: CategoricalFeatures = "from_dtype"
    min_samples_category: MinSamplesCategory = "auto"
    max_bins: int | None = None
    n_jobs: int | None = None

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
        training, schema, origin = self._begin(X, y, sample_weight, "n_estimators")
        _check_classes(training, origin)
        validation = None
        if self.n_iter_no_change is not None:
            training, validation = training.hold_out(self._held_out(training, origin))
        if not origin.base:
            origin = self._start(origin, training, is_weighted=sample_weight is not None)

        booster = Booster(self, origin, schema)
        losses = list(self._losses) if booster.rounds else []
        held_out_scores = list(self._held_out_scores) if booster.rounds else []
        held_out_loss = booster.follow_loss(validation) if validation else None
        # scikit-learn reports the squared error and the binomial deviance, not their halves.
        factor = 2 if origin.objective in (("squared_error", 0), ("log_loss", 2)) else 1
        table = LossTable(
            self.verbose, len(losses), self.n_estimators, out_of_bag=self.subsample < 1
        )
        seen = {"X": X, "y": training.y, "sample_weight": training.weights}
        if monitor:
            seen["raw_predictions"] = booster.follow(training)

        def should_stop(measured: Losses) -> bool:
            latest = Losses(*(factor * loss for loss in measured))
            losses.append(latest)
            table.add(len(losses), latest.training, latest.left_out_before - latest.left_out_after)
            if held_out_loss:
                held_out_scores.append(-factor * held_out_loss())
            if monitor:
                self._keep_history(booster, losses, held_out_scores)
                if monitor(booster.rounds - 1, self, dict(seen)):
                    return True
            patience = self.n_iter_no_change
            return patience is not None and latest_is_worst(held_out_scores, patience, self.tol)

        template = clone(DecisionTreeRegressor(**self._tree_parameters(*_TREE_PARAMETERS)))
        booster.run(training, template, self.n_estimators, should_stop, self.subsample)
        self._keep_history(booster, losses, held_out_scores)
        return self

    @property
    def init_(self) -> Any:
        """What gives the starting scores. The best constant is shown as a dummy estimator."""
        self._fitted()
        origin = self._origin
        if origin.init is not None or origin.is_zero:
            return "zero" if origin.init is None else origin.init
        start = self._link(np.array([origin.base]))[0]
        X = np.zeros((len(start), self.n_features_in_))
        if origin.classes is None:
            return DummyRegressor().fit(X, start)
        return DummyClassifier().fit(X, np.arange(len(start)), sample_weight=start)

    def _held_out(self, rows: Rows, origin: Origin) -> Positions:
        """Choose the rows that scikit-learn would, given an int as `random_state`."""
        candidates = rows.weighted()
        by_class = None if origin.classes is None else rows.y[candidates]
        is_int = isinstance(self.random_state, INTEGERS)
        kept, held = train_test_split(
            candidates,
            test_size=self.validation_fraction,
            random_state=self.random_state if is_int else origin.split_seed,
            stratify=by_class,
        )
        if by_class is not None and len(np.unique(rows.y[kept])) < len(np.unique(by_class)):
            raise ValueError(
                "The training data after the early stopping split lacks a class. "
                "Lower validation_fraction."
            )
        return np.sort(held)

    def _start(self, origin: Origin, training: Rows, *, is_weighted: bool) -> Origin:
        base = origin.objective.loss().baseline(training.y, training.weights)
        if self.init is None:
            return origin._replace(base=base)
        origin = origin._replace(base=[0.0] * len(base))
        if isinstance(self.init, str):
            return origin._replace(is_zero=True)
        init = clone(self.init, safe=False)
        if not is_weighted:
            rows = training if training.weights is None else training.take(training.weighted())
            init.fit(rows.X, rows.y)
        elif _takes_weights(init):
            init.fit(training.X, training.y, sample_weight=training.weights)
        else:
            raise ValueError(
                f"The initial estimator {type(init).__name__} does not support sample weights."
            )
        return origin._replace(init=init)

    def _keep_history(
        self, booster: Booster, losses: list[Losses], held_out_scores: list[float]
    ) -> None:
        self._losses, self._held_out_scores = losses, held_out_scores
        self.train_score_, before, after = np.array(losses).T.copy()
        self._forget("oob_scores_", "oob_score_", "oob_improvement_")
        if self.subsample < 1 or not np.isnan(after).all():
            self.oob_scores_ = np.where(np.isnan(after), 0.0, after)
            self.oob_improvement_ = np.where(np.isnan(after), 0.0, before - after)
            self.oob_score_ = self.oob_scores_[-1]
        self.n_estimators_ = booster.rounds
        self.max_features_ = feature_count(self.max_features, booster.schema.n_features)
        self._keep_rounds(booster)


@document(
    _ENTRIES,
    """\
loss : {"log_loss", "exponential"}
    "log_loss" is the negative log likelihood. "exponential" is AdaBoost's, for two classes.
""",
    attributes=f"{_ATTRIBUTES} classes_ n_classes_",
)
@parameters
class GradientBoostingClassifier(BaseGradientBoosting, StagedClassifier):
    """Gradient boosting for classes, in which every numeric split is the best one there is.

    Parameters
    ----------
    {parameters}

    Attributes
    ----------
    {attributes}

    Examples
    --------
    >>> from dtrs import GradientBoostingClassifier
    >>> model = GradientBoostingClassifier().fit([[1], [2], [8], [9]], list("abba"))
    >>> model.predict([[0], [5], [10]]).tolist()
    ['a', 'b', 'a']
    """

    _rules: ClassVar[Rules] = {
        "loss": (one_of(*get_args(ClassifierLoss)),),
        "init": (one_of("zero"), NONE, implementing("fit", "predict_proba")),
        **_RULES,
    }

    _: KW_ONLY
    loss: ClassifierLoss = "log_loss"

    def apply(self, X: Any) -> NDArray[np.int64]:
        """Return the leaf that each row reaches, shaped (rows, rounds, trees per round)."""
        leaves = self._leaves(X)
        return leaves.reshape(len(leaves), self.n_estimators_, -1)

    def _objective(self, classes: Classes) -> Objective:
        n_classes = 0 if classes is None else len(classes)
        if self.loss == "exponential" and n_classes > 2:
            raise ValueError(
                f"loss='exponential' is only suitable for a binary classification, and y has "
                f"{n_classes} classes. Use loss='log_loss'."
            )
        return Objective(self.loss, n_classes)

    def _keep_rounds(self, booster: Booster) -> None:
        super()._keep_rounds(booster)
        self.n_classes_ = len(self.classes_)


@document(
    _ENTRIES,
    """\
loss : {"squared_error", "absolute_error", "huber", "quantile"}
    "huber" is squared for errors up to their `alpha` quantile, and absolute beyond.
    "quantile" predicts the `alpha` quantile of the target.
""",
    attributes=_ATTRIBUTES,
)
@parameters
class GradientBoostingRegressor(BaseGradientBoosting, StagedRegressor):
    """Gradient boosting for numbers, in which every numeric split is the best one there is.

    Parameters
    ----------
    {parameters}

    Attributes
    ----------
    {attributes}

    Examples
    --------
    >>> from dtrs import GradientBoostingRegressor
    >>> model = GradientBoostingRegressor().fit([[1], [2], [8], [9]], [1, 1, 9, 9])
    >>> model.predict([[0], [10]]).round(2).tolist()
    [1.0, 9.0]
    """

    _rules: ClassVar[Rules] = {
        "loss": (one_of(*get_args(RegressorLoss)),),
        "init": (one_of("zero"), NONE, implementing("fit", "predict")),
        "alpha": (fraction(whole=False),),
        **_RULES,
    }

    _: KW_ONLY
    loss: RegressorLoss = "squared_error"
    alpha: float = 0.9

    def apply(self, X: Any) -> NDArray[np.int64]:
        """Return the leaf that each row reaches in each tree, shaped (rows, rounds)."""
        return self._leaves(X)

    def _objective(self, classes: Classes) -> Objective:
        return Objective(self.loss, self.alpha if self.loss in ("huber", "quantile") else 0)


def _check_classes(rows: Rows, origin: Origin) -> None:
    if origin.classes is not None and np.ptp(rows.y[rows.weighted()]) == 0:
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


# scikit-learn's partial_dependence chooses its method by the estimator's class.
sklearn.ensemble.GradientBoostingClassifier.register(GradientBoostingClassifier)
sklearn.ensemble.GradientBoostingRegressor.register(GradientBoostingRegressor)
