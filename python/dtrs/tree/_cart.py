"""Growing a binary tree: from scikit-learn's parameters to the core's."""

from __future__ import annotations

from math import ceil, isqrt
from typing import Any, Literal, TypeAlias

from numpy.typing import ArrayLike

from dtrs import _native
from dtrs._input import Schema
from dtrs._input.monotonic import Monotonic, monotonic_signs
from dtrs._input.training import Targets, TrainingSet
from dtrs._model import FittedModel
from dtrs._utils.parameters import (
    ARRAY_LIKE,
    INTEGERS,
    N_JOBS,
    NONE,
    RANDOM_STATE,
    RandomState,
    Rules,
    draw_seed,
    fraction,
    instance_of,
    integer,
    number,
    one_of,
)
from dtrs._utils.tuning import current_tuning
from dtrs.tree._cost_complexity import CostComplexityTree
from dtrs.tree._forcing import Editor
from dtrs.tree._pruning import PRUNING_RULES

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
    **PRUNING_RULES,
    "monotonic_cst": (ARRAY_LIKE, instance_of(dict), NONE),
    "categorical_features": (one_of("from_dtype"), ARRAY_LIKE, NONE),
    "min_samples_category": (one_of("auto"), integer(1)),
    "max_bins": (integer(2), NONE),
    "shrinkage": (number(0.0),),
    "n_jobs": N_JOBS,
}


class BaseCart(CostComplexityTree):
    """Growth, shared by the classifiers and the regressors."""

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
    monotonic_cst: Monotonic
    min_samples_category: MinSamplesCategory
    max_bins: int | None
    shrinkage: float

    max_features_: int

    def _grow(self, data: TrainingSet, n_counted: int) -> _native.Tree:
        return _native.fit_tree(data.rows, self._seeded_params(n_counted, data), data.threads)

    def _grow_leaves(
        self, tree: _native.Tree, leaves: list[int], data: TrainingSet
    ) -> list[_native.Tree]:
        params = self._seeded_params(data.n_rows, data)
        return _native.grow_leaves(tree, leaves, data.rows, params, data.threads)

    def _editor(self, data: TrainingSet) -> Editor:
        params = self._params(data.n_rows, data.schema, data.targets)
        return Editor(
            data,
            params["criterion"],
            params["monotonic"],
            self.max_depth,
            self.max_leaf_nodes,
            params["min_samples_leaf"],
            params["min_weight_fraction_leaf"],
        )

    def _seeded_params(self, n_counted: int, data: TrainingSet) -> _native.TreeParams:
        params = self._params(n_counted, data.schema, data.targets)
        # Only growth that draws at random needs a seed.
        if params["random_splits"] or params["max_features"] < data.schema.n_features:
            params["seed"] = draw_seed(self.random_state)
        return params

    def _report_splits(
        self, tree: _native.Tree, data: TrainingSet, node: int | None
    ) -> _native.SplitReport:
        params = self._params(data.n_rows, data.schema, data.targets)
        return _native.split_report(tree, data.rows, params, node, data.threads)

    def _shrinkage(self) -> float:
        return float(self.shrinkage)

    def _keep(self, model: FittedModel) -> None:
        self.max_features_ = feature_count(self.max_features, model.schema.n_features)
        super()._keep(model)

    def _params(self, n_rows: int, schema: Schema, targets: Targets) -> _native.TreeParams:
        n_classes, n_outputs = targets.n_classes, targets.n_outputs
        max_features = feature_count(self.max_features, schema.n_features)
        return {
            "criterion": "entropy" if self.criterion == "log_loss" else self.criterion,
            "n_classes": n_classes,
            "random_splits": self.splitter == "random",
            "max_depth": capped(self.max_depth, n_rows),
            "min_samples_split": max(2, row_count(self.min_samples_split, n_rows)),
            "min_samples_leaf": row_count(self.min_samples_leaf, n_rows),
            "min_weight_fraction_leaf": float(self.min_weight_fraction_leaf),
            "max_leaf_nodes": capped(self.max_leaf_nodes, n_rows),
            "min_impurity_decrease": float(self.min_impurity_decrease),
            "max_features": min(max_features, schema.n_features),
            "max_bins": capped(self.max_bins, n_rows),
            "monotonic": _monotonic(self.monotonic_cst, schema, n_outputs, n_classes),
            "categorical": schema.n_levels,
            "min_samples_category": (
                None
                if isinstance(self.min_samples_category, str)
                else row_count(self.min_samples_category, n_rows)
            ),
            "seed": 0,
            "tuning": current_tuning(),
        }


def capped(limit: int | None, n_rows: int) -> int | None:
    """Cap a limit just above what the rows can reach, so that it fits the core's integers."""
    return None if limit is None else min(int(limit), n_rows + 1)


def row_count(size: float, n_rows: int) -> int:
    """Return a size as a number of rows. A float is a fraction of `n_rows`."""
    return min(int(size), n_rows + 1) if isinstance(size, INTEGERS) else ceil(size * n_rows)


def feature_count(max_features: MaxFeatures, n_features: int) -> int:
    if max_features is None:
        return n_features
    if isinstance(max_features, str):
        return max(1, isqrt(n_features) if max_features == "sqrt" else n_features.bit_length() - 1)
    if isinstance(max_features, INTEGERS):
        return int(max_features)
    return max(1, int(max_features * n_features))


def _monotonic(
    monotonic_cst: Monotonic, schema: Schema, n_outputs: int, n_classes: list[int]
) -> list[int]:
    if monotonic_cst is None:
        return []
    if n_outputs > 1:
        raise ValueError("Monotonicity constraints are not supported with multiple outputs.")
    if n_classes and n_classes[0] > 2:
        raise ValueError(
            "Monotonicity constraints are not supported with multiclass classification."
        )
    return monotonic_signs(monotonic_cst, schema) or []
