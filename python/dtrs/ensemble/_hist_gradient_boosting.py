"""Boosting by Newton steps on binned features, with trees grown leaf by leaf."""

from __future__ import annotations

from collections.abc import Callable, Mapping
from dataclasses import KW_ONLY
from math import ceil
from typing import Any, ClassVar, Literal, Self, TypeAlias, get_args

import numpy as np
import sklearn.ensemble
from numpy.typing import ArrayLike, NDArray
from sklearn.base import clone

from dtrs import _native
from dtrs._input import Schema
from dtrs._input.labels import Labels
from dtrs._utils.parameters import (
    ARRAY_LIKE,
    BOOLEAN,
    CALLABLE,
    NONE,
    RandomState,
    Rules,
    check_parameters,
    fraction,
    instance_of,
    integer,
    number,
    one_of,
    parameters,
    positive,
)
from dtrs._model.shap import TreeSum
from dtrs._input.weights import balanced_weights
from dtrs.ensemble._base import (
    ENSEMBLE_RULES,
    Scores,
    StagedClassifier,
    StagedRegressor,
    tree_rules,
)
from dtrs.ensemble._boosting import Booster, Classes, Origin
from dtrs.ensemble._constraints import Interactions, Monotonic, interaction_groups, monotonic_signs
from dtrs.ensemble._docs import document
from dtrs.ensemble._hist_stopping import WatchedBoosting, sample_rows
from dtrs.ensemble._objective import Objective
from dtrs.tree import DecisionTreeRegressor
from dtrs.tree._cart import CategoricalFeatures, MinSamplesCategory

RegressorLoss: TypeAlias = Literal[
    "squared_error", "absolute_error", "gamma", "poisson", "quantile"
]

_RULES: Rules = {
    "learning_rate": (positive(),),
    "max_iter": (integer(1),),
    "min_samples_leaf": (integer(1),),
    "l2_regularization": (number(0.0),),
    "max_features": (fraction(whole=True),),
    "monotonic_cst": (ARRAY_LIKE, instance_of(dict), NONE),
    "interaction_cst": (ARRAY_LIKE, one_of("pairwise", "no_interactions"), NONE),
    "warm_start": (BOOLEAN,),
    "early_stopping": (one_of("auto"), BOOLEAN),
    "scoring": (instance_of(str), CALLABLE, NONE),
    "validation_fraction": (fraction(whole=False), integer(1), NONE),
    "n_iter_no_change": (integer(1),),
    "tol": (number(0.0),),
    **tree_rules("max_leaf_nodes", "max_depth"),
    **ENSEMBLE_RULES,
    "max_bins": (integer(2, 255),),
}

_ENTRIES = """\
learning_rate : float
    Multiplies each tree's values.
max_iter : int
    The most rounds.
min_samples_leaf : int
    The fewest rows in a leaf.
l2_regularization : float
    Added to each leaf's sum of hessians, which shrinks the steps of small leaves.
max_features : float
    The share of the features drawn as candidates at each node, rounded up.
max_bins : int
    The most bins per feature, from 2 to 255. Missing values have one more.
monotonic_cst : array-like of int of shape (n_features,), or dict by column name
    1 if the prediction must not fall as the feature rises, -1 if it must not rise, 0 if it
    is free. In classification it needs two classes, and is on the second's probability.
interaction_cst : "pairwise", "no_interactions" or sequence of groups of indices or names
    A branch may combine only features of one group. Features in no group form one more.
early_stopping : "auto" or bool
    "auto" stops early if there are more than 10,000 rows, or `fit` is given `X_val`.
scoring : str, callable or None
    What early stopping watches: "loss", a scorer or its name, or None for `score`.
validation_fraction : float, int or None
    The share or number of rows held out for early stopping. None watches the training rows.
n_iter_no_change : int
    Stop when none of this many rounds beats the score before them.
tol : float
    By how much a score must be higher to count as better. With `early_stopping="auto"`, a
    regressor whose first loss is below 1 takes it as a share of that loss.
quantile : float
    The quantile of the target that loss="quantile" predicts.
class_weight : dict or "balanced"
    Weights by label, which multiply `sample_weight` and `sample_weight_val`. "balanced" weighs
    each class in inverse proportion to its number of rows in `y`.
do_early_stopping_ : bool
    Whether scores were watched.
estimators_ : ndarray of DecisionTreeRegressor of shape (n_iter_, n_trees_per_iteration_)
    The trees, made on first use. Their values are yet to be multiplied by `learning_rate`.
n_iter_ : int
    The number of rounds that were run.
n_trees_per_iteration_ : int
    The number of classes if there are more than two, and else 1.
train_score_ : ndarray of shape (n_iter_ + 1,)
    With early stopping: the training rows' score at the start and after each round. A loss is
    negated. A scorer sees 10,000 rows at most.
validation_score_ : ndarray of shape (n_iter_ + 1,)
    The same for the rows held out, if there are any.
classes_ : ndarray of shape (n_classes,)
    The labels, sorted.
"""
_ATTRIBUTES = (
    "do_early_stopping_ estimators_ n_iter_ n_trees_per_iteration_ train_score_ validation_score_"
)


@parameters
class BaseHistGradientBoosting(WatchedBoosting):
    """Each round grows trees on the gradients and hessians, best split first."""

    loss: str
    _: KW_ONLY
    learning_rate: float = 0.1
    max_iter: int = 100
    max_leaf_nodes: int | None = 31
    max_depth: int | None = None
    min_samples_leaf: int = 20
    l2_regularization: float = 0.0
    max_features: float = 1.0
    max_bins: int = 255
    categorical_features: CategoricalFeatures = "from_dtype"
    monotonic_cst: Monotonic = None
    interaction_cst: Interactions = None
    warm_start: bool = False
    early_stopping: bool | Literal["auto"] = "auto"
    scoring: str | Callable[..., float] | None = "loss"
    validation_fraction: float | None = 0.1
    n_iter_no_change: int = 10
    tol: float = 1e-7
    verbose: int = 0
    random_state: RandomState = None
    min_samples_category: MinSamplesCategory = "auto"
    n_jobs: int | None = None

    def fit(
        self,
        X: Any,
        y: Any,
        sample_weight: ArrayLike | None = None,
        *,
        X_val: Any = None,
        y_val: Any = None,
        sample_weight_val: ArrayLike | None = None,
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
        X_val, y_val, sample_weight_val : like `X`, `y` and `sample_weight`, default=None
            The rows that early stopping watches, in place of rows held out of `X`.

        Returns
        -------
        self : object
            The fitted estimator.
        """
        check_parameters(self, self._rules)
        class_weight = getattr(self, "class_weight", None)
        training, schema, origin = self._begin(X, y, sample_weight, "max_iter", class_weight)
        template, newton = self._template(schema, origin), self._newton(schema)
        validation = None
        if self._has_validation(X_val, y_val, sample_weight_val):
            features = schema.read(X_val, type(self).__name__, self.n_jobs)
            if class_weight == "balanced" and origin.classes is not None:
                # The classes weigh what they do in training, whatever their shares of X_val.
                codes = training.y.astype(np.uint32)[:, np.newaxis]
                class_weight = balanced_weights(Labels([origin.classes], codes), None)
            validation, _ = self._read_rows(
                X_val, features, y_val, sample_weight_val, origin.classes, class_weight
            )
        stops = self._stops(len(training.weighted()), validation is not None)
        if stops and validation is None and self.validation_fraction is not None:
            held = sample_rows(training, self.validation_fraction, origin)
            training, validation = training.hold_out(held)
        loss = origin.objective.loss()
        origin = origin._replace(base=origin.base or loss.baseline(training.y, training.weights))

        booster = Booster(self, origin, schema)
        history, should_stop = self._history(booster, stops), None
        if stops:
            should_stop = self._stopping(
                booster,
                history,
                lambda: loss.mean(training.y, booster.scores(training), training.weights),
                training=self._training_scorer(booster, training),
                validation=self._scorer(booster, validation) if validation else None,
            )
        booster.run(training, template, self.max_iter, should_stop, newton=newton)
        self._keep_fit(booster, stops, history)
        return self

    @property
    def n_iter_(self) -> int:
        """The number of rounds that were run."""
        return self._rounds()

    def _tree_sum(self) -> TreeSum:
        """Weigh nodes by their rows, as the shap package does for scikit-learn's equivalent."""
        return super()._tree_sum()._replace(by_rows=True)

    def _template(self, schema: Schema, origin: Origin) -> DecisionTreeRegressor:
        if self.monotonic_cst is not None and origin.objective.n_scores > 1:
            raise ValueError(
                "monotonic constraints are not supported for multiclass classification."
            )
        template: DecisionTreeRegressor = clone(
            DecisionTreeRegressor(
                max_features=ceil(self.max_features * schema.n_features),
                monotonic_cst=monotonic_signs(self.monotonic_cst, schema),
                **self._tree_parameters("max_leaf_nodes", "max_depth", "min_samples_leaf"),
            )
        )
        return template

    def _newton(self, schema: Schema) -> _native.Newton:
        groups = interaction_groups(self.interaction_cst, schema)
        return {"l2_regularization": float(self.l2_regularization), "interactions": groups}


@document(
    _ENTRIES,
    """\
loss : {"log_loss"}
    The negative log likelihood.
""",
    attributes=f"{_ATTRIBUTES} classes_",
)
@parameters
class HistGradientBoostingClassifier(BaseHistGradientBoosting, StagedClassifier):
    """Gradient boosting for classes on binned features: the fastest choice for large tables.

    Parameters
    ----------
    {parameters}

    Attributes
    ----------
    {attributes}

    Examples
    --------
    >>> from dtrs import HistGradientBoostingClassifier
    >>> model = HistGradientBoostingClassifier().fit([[1], [5], [9]] * 30, list("aba") * 30)
    >>> model.predict([[0], [5], [10]]).tolist()
    ['a', 'b', 'a']
    """

    _rules: ClassVar[Rules] = {
        "loss": (one_of("log_loss"),),
        "class_weight": (instance_of(dict), one_of("balanced"), NONE),
        **_RULES,
    }

    loss: Literal["log_loss"] = "log_loss"
    _: KW_ONLY
    class_weight: Mapping[Any, float] | Literal["balanced"] | None = None

    def predict_proba(self, X: Any) -> NDArray[np.float64]:
        """Predict class probabilities, shaped (rows, classes), in the order of `classes_`."""
        return self._predictions(X)[:, : len(self.classes_)]

    def _link(self, scores: Scores) -> Scores:
        """One class is fitted as the first of two."""
        return super()._link(scores)[:, : len(self.classes_)]

    def _objective(self, classes: Classes) -> Objective:
        return Objective(self.loss, 2 if classes is None else max(2, len(classes)))


@document(
    _ENTRIES,
    """\
loss : {"squared_error", "absolute_error", "gamma", "poisson", "quantile"}
    "gamma" needs positive targets and "poisson" non-negative ones; both predict the
    exponential of the trees' sum.
""",
    attributes=_ATTRIBUTES,
)
@parameters
class HistGradientBoostingRegressor(BaseHistGradientBoosting, StagedRegressor):
    """Gradient boosting for numbers on binned features: the fastest choice for large tables.

    Parameters
    ----------
    {parameters}

    Attributes
    ----------
    {attributes}

    Examples
    --------
    >>> from dtrs import HistGradientBoostingRegressor
    >>> model = HistGradientBoostingRegressor().fit([[1], [9]] * 30, [1, 9] * 30)
    >>> model.predict([[0], [10]]).round(2).tolist()
    [1.0, 9.0]
    """

    _rules: ClassVar[Rules] = {
        "loss": (one_of(*get_args(RegressorLoss)),),
        "quantile": (fraction(whole=False), NONE),
        **_RULES,
    }

    loss: RegressorLoss = "squared_error"
    _: KW_ONLY
    quantile: float | None = None

    def _objective(self, classes: Classes) -> Objective:
        if self.loss != "quantile":
            return Objective(self.loss)
        if self.quantile is None:
            raise ValueError("loss='quantile' needs quantile, a float between 0 and 1.")
        return Objective(self.loss, self.quantile)


# scikit-learn's partial_dependence chooses its method by the estimator's class.
sklearn.ensemble.HistGradientBoostingClassifier.register(HistGradientBoostingClassifier)
sklearn.ensemble.HistGradientBoostingRegressor.register(HistGradientBoostingRegressor)
