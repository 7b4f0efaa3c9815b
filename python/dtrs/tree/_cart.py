"""Growing and pruning a binary tree: from scikit-learn's parameters to the core's."""

from __future__ import annotations

from abc import ABCMeta, abstractmethod
from math import ceil, isqrt
from typing import Any, ClassVar, Literal, Self, TypeAlias

import numpy as np
from numpy.typing import ArrayLike, NDArray
from sklearn.base import clone
from sklearn.utils import Bunch
from sklearn.utils.metadata_routing import UNUSED

from dtrs import _native
from dtrs._input import Schema, n_rows, read_training
from dtrs._parameters import (
    ARRAY_LIKE,
    INTEGERS,
    N_JOBS,
    NONE,
    RANDOM_STATE,
    RandomState,
    Rules,
    check_parameters,
    draw_seed,
    fraction,
    integer,
    number,
    one_of,
)
from dtrs._threads import thread_count
from dtrs._tuning import current_tuning
from dtrs._weights import Weights, read_weights
from dtrs.tree._base import BaseTree

Splitter: TypeAlias = Literal["best", "random"]
MaxFeatures: TypeAlias = float | Literal["sqrt", "log2"] | None
CategoricalFeatures: TypeAlias = ArrayLike | Literal["from_dtype"] | None
MinSamplesCategory: TypeAlias = int | Literal["auto"]

CART_RULES: Rules = {
    "splitter": (one_of("best", "random"),),
    "max_depth": (integer(1), NONE),
    "min_samples_split": (integer(2), fraction(whole=True)),
    "min_samples_leaf": (integer(1), fraction(whole=False)),
    "min_weight_fraction_leaf": (number(0.0, 0.5),),
    "max_features": (integer(1), fraction(whole=True), one_of("sqrt", "log2"), NONE),
    "random_state": RANDOM_STATE,
    "max_leaf_nodes": (integer(2), NONE),
    "min_impurity_decrease": (number(0.0),),
    "ccp_alpha": (number(0.0),),
    "monotonic_cst": (ARRAY_LIKE, NONE),
    "categorical_features": (one_of("from_dtype"), ARRAY_LIKE, NONE),
    "min_samples_category": (one_of("auto"), integer(1)),
    "max_bins": (integer(2), NONE),
    "n_jobs": N_JOBS,
}


class BaseCart(BaseTree, metaclass=ABCMeta):
    """Fitting, shared by the classifiers and the regressors."""

    __metadata_request__fit: ClassVar = {"check_input": UNUSED}

    _rules: ClassVar[Rules]

    criterion: Any
    splitter: Splitter
    max_depth: int | None
    min_samples_split: float
    min_samples_leaf: float
    min_weight_fraction_leaf: float
    max_features: MaxFeatures
    random_state: RandomState
    max_leaf_nodes: int | None
    min_impurity_decrease: float
    ccp_alpha: float
    monotonic_cst: ArrayLike | None
    categorical_features: CategoricalFeatures
    min_samples_category: MinSamplesCategory
    max_bins: int | None

    def fit(
        self, X: Any, y: Any, sample_weight: ArrayLike | None = None, check_input: bool = True
    ) -> Self:
        """Grow the tree, then prune it if `ccp_alpha` is positive.

        Parameters
        ----------
        X : array-like, data frame or sparse matrix of shape (n_samples, n_features)
            The training rows. A pandas, polars or Arrow table may hold numbers, strings,
            categories, booleans, dates and durations. NaN and nulls are missing values.
        y : array-like of shape (n_samples,) or (n_samples, n_outputs)
            Class labels of any sortable type for a classifier; numbers for a regressor.
        sample_weight : array-like of shape (n_samples,), default=None
            Finite, non-negative weights. A row of weight zero is left out.
        check_input : bool, default=True
            False silences the warning about labels that look like a regression target.
            Input that cannot be fitted is refused either way.

        Returns
        -------
        self : object
            The fitted estimator.
        """
        check_parameters(self, self._rules)
        features, schema = read_training(X, self.categorical_features, self.n_jobs)
        self._fit(features, schema, y, read_weights(sample_weight, n_rows(features)), check_input)
        return self

    def cost_complexity_pruning_path(
        self, X: Any, y: Any, sample_weight: ArrayLike | None = None
    ) -> Bunch:
        """Grow an unpruned tree and list the steps by which `ccp_alpha` would prune it.

        The estimator itself is left as it is.

        Parameters
        ----------
        X : array-like, data frame or sparse matrix of shape (n_samples, n_features)
            The training rows, as for `fit`.
        y : array-like of shape (n_samples,) or (n_samples, n_outputs)
            Their labels or targets.
        sample_weight : array-like of shape (n_samples,), default=None
            Their weights.

        Returns
        -------
        path : Bunch
            `ccp_alphas` increases strictly, from 0 to the alpha that leaves only the root.
            `impurities` holds the leaves' total weighted impurity at each alpha.
        """
        unpruned = clone(self).set_params(ccp_alpha=0.0).fit(X, y, sample_weight=sample_weight)
        alphas, impurities = unpruned.tree_._core.pruning_path()
        return Bunch(ccp_alphas=alphas, impurities=impurities)

    @abstractmethod
    def _fit(
        self, features: _native._Features, schema: Schema, y: Any, weights: Weights, warn: bool
    ) -> None:
        """Read `y`, and call `_grow` with it."""

    def _grow(
        self,
        features: _native._Features,
        schema: Schema,
        y: NDArray[np.uint32] | NDArray[np.float64],
        weights: Weights,
        n_classes: list[int],
    ) -> None:
        rows, outputs = y.shape
        max_features = _feature_count(self.max_features, schema.n_features)
        random_splits = self.splitter == "random"
        needs_seed = random_splits or max_features < schema.n_features
        params: _native.TreeParams = {
            "criterion": "entropy" if self.criterion == "log_loss" else self.criterion,
            "n_classes": n_classes,
            "random_splits": random_splits,
            "max_depth": _limit(self.max_depth, rows),
            "min_samples_split": max(2, _row_count(self.min_samples_split, rows)),
            "min_samples_leaf": _row_count(self.min_samples_leaf, rows),
            "min_weight_fraction_leaf": float(self.min_weight_fraction_leaf),
            "max_leaf_nodes": _limit(self.max_leaf_nodes, rows),
            "min_impurity_decrease": float(self.min_impurity_decrease),
            "max_features": min(max_features, schema.n_features),
            "max_bins": _limit(self.max_bins, rows),
            "monotonic": _monotonic(self.monotonic_cst, schema, outputs, n_classes),
            "categorical": schema.n_levels,
            "min_samples_category": (
                None
                if isinstance(self.min_samples_category, str)
                else _row_count(self.min_samples_category, rows)
            ),
            "seed": draw_seed(self.random_state) if needs_seed else 0,
            "tuning": current_tuning(),
        }
        threads = thread_count(self.n_jobs, rows * schema.n_features)
        core = _native.fit_tree(features, y, weights, params, threads)
        if self.ccp_alpha > 0:
            core = core.pruned(float(self.ccp_alpha))
        self.max_features_ = max_features
        self._keep(core, schema, n_classes or [1] * outputs)


def _limit(limit: int | None, rows: int) -> int | None:
    """Bring a limit that the rows cannot reach into the range of the core's integers."""
    return None if limit is None else min(int(limit), rows + 1)


def _row_count(size: float, rows: int) -> int:
    return min(int(size), rows + 1) if isinstance(size, INTEGERS) else ceil(size * rows)


def _feature_count(max_features: MaxFeatures, n_features: int) -> int:
    if max_features is None:
        return n_features
    if isinstance(max_features, str):
        return max(1, isqrt(n_features) if max_features == "sqrt" else n_features.bit_length() - 1)
    if isinstance(max_features, INTEGERS):
        return int(max_features)
    return max(1, int(max_features * n_features))


def _monotonic(
    monotonic_cst: ArrayLike | None, schema: Schema, outputs: int, n_classes: list[int]
) -> list[int]:
    if monotonic_cst is None:
        return []
    if outputs > 1:
        raise ValueError("Monotonicity constraints are not supported with multiple outputs.")
    if n_classes and n_classes[0] > 2:
        raise ValueError(
            "Monotonicity constraints are not supported with multiclass classification."
        )
    signs = np.asarray(monotonic_cst)
    if signs.shape != (schema.n_features,):
        shape = len(signs) if signs.ndim == 1 else signs.shape
        raise ValueError(
            f"monotonic_cst has shape {shape} but the input data X has "
            f"{schema.n_features} features."
        )
    if not np.isin(signs, (-1, 0, 1)).all():
        raise ValueError(
            f"monotonic_cst must be None or an array-like of -1, 0 or 1, but got {signs}"
        )
    for index, levels in enumerate(schema.n_levels):
        if levels and signs[index]:
            column = index if schema.names is None else schema.names[index]
            raise ValueError(
                "Categorical features cannot have monotonic constraints unless they are "
                f"ordered, and column {column!r} is not."
            )
    return [int(sign) for sign in signs]
