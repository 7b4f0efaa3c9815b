"""The fit of histogram boosting, for classes and for numbers."""

from __future__ import annotations

from collections.abc import Callable
from math import ceil
from typing import Any, Literal, Self

from numpy.typing import ArrayLike
from sklearn.base import clone

from dtrs import _native
from dtrs._input import Schema
from dtrs._input.monotonic import Monotonic, monotonic_signs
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
    positive,
)
from dtrs.ensemble._base import (
    ENSEMBLE_RULES,
    tree_rules,
)
from dtrs.ensemble._boosting_init import BoostingInit
from dtrs.ensemble._constraints import Interactions, interaction_groups
from dtrs.ensemble._hist_stopping import EarlyStoppingBoosting, sample_rows
from dtrs.ensemble._stopping import check_spread
from dtrs.tree import DecisionTreeRegressor
from dtrs.tree._cart import CategoricalFeatures, MinSamplesCategory

HIST_GRADIENT_BOOSTING_RULES: Rules = {
    "learning_rate": (positive(),),
    "max_iter": (integer(1),),
    "min_samples_leaf": (integer(1),),
    "l2_regularization": (number(0.0),),
    "max_features": (fraction(whole=True),),
    "subsample": (positive(1.0),),
    "interaction_cst": (ARRAY_LIKE, one_of("pairwise", "no_interactions"), NONE),
    "warm_start": (BOOLEAN,),
    "early_stopping": (one_of("auto"), BOOLEAN),
    "scoring": (instance_of(str), CALLABLE, NONE),
    "validation_fraction": (fraction(whole=False), integer(1), NONE),
    "n_iter_no_change": (integer(1),),
    "tol": (number(0.0),),
    **tree_rules("max_leaf_nodes", "max_depth", "monotonic_cst"),
    **ENSEMBLE_RULES,
    "max_bins": (integer(2, 255),),
}


class BaseHistGradientBoosting(EarlyStoppingBoosting):
    """Each round grows trees on the gradients and hessians, best split first."""

    loss: str
    learning_rate: float
    max_iter: int
    max_leaf_nodes: int | None
    max_depth: int | None
    min_samples_leaf: int
    l2_regularization: float
    max_features: float
    subsample: float
    max_bins: int
    categorical_features: CategoricalFeatures
    monotonic_cst: Monotonic
    interaction_cst: Interactions
    warm_start: bool
    early_stopping: bool | Literal["auto"]
    scoring: str | Callable[..., float] | None
    validation_fraction: float | None
    n_iter_no_change: int
    tol: float
    verbose: int
    random_state: RandomState
    min_samples_category: MinSamplesCategory
    n_jobs: int | None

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
            The rows to score after each round. Early stopping watches them, in place of rows
            held out of `X`.

        Returns
        -------
        self : object
            The fitted estimator.
        """
        check_parameters(self, self._rules)
        class_weight = getattr(self, "class_weight", None)
        training, schema, init = self._begin(X, y, sample_weight, "max_iter", class_weight)
        template, newton = self._template(schema, init), self._newton(schema)
        validation = self._read_validation(X_val, y_val, sample_weight_val, training, schema, init)
        stops = self._stops(len(training.weighted()), validation is not None)
        if stops and self.scoring == "loss":
            check_spread(training, self.loss, may_overflow=True)  # Boosting then never stops.
        if stops and validation is None and self.validation_fraction is not None:
            held = sample_rows(training, self.validation_fraction, init)
            training, validation = training.hold_out(held)
        loss = init.objective.loss()
        init = init._replace(base=init.base or loss.baseline(training.y, training.weights))

        booster = self._booster(init, schema)
        stopping = None
        if stops or validation:
            stopping = self._stopping(
                booster,
                stops,
                lambda: loss.mean(training.y, booster.scores(training), training.weights),
                training=self._training_scorer(booster, training),
                validation=self._scorer(booster, validation) if validation else None,
            )
        booster.run(training, template, self.max_iter, stopping, self.subsample, newton)
        self._keep_boosting(booster, stopping)
        return self

    @property
    def n_iter_(self) -> int:
        """The number of rounds that were run."""
        return self._rounds()

    def _template(self, schema: Schema, init: BoostingInit) -> DecisionTreeRegressor:
        check_monotonic(self.monotonic_cst, init)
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


def check_monotonic(monotonic_cst: Monotonic, init: BoostingInit) -> None:
    if monotonic_cst is not None and init.objective.n_scores > 1:
        raise ValueError("monotonic_cst needs regression or two classes, and y is multiclass.")
