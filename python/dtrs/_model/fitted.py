"""`FittedModel`: a single tree or an ensemble, with its columns and its classes."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import dataclass, field, fields, replace
from functools import cached_property
from itertools import pairwise
from typing import Any, Literal, TypeAlias

import numpy as np
from numpy.typing import NDArray

from dtrs import _native
from dtrs._input import Schema, n_rows
from dtrs._input.costs import CostMatrix
from dtrs._input.recoding import drop_untested, features_with_fixed_levels, recode
from dtrs._input.row import row_values
from dtrs._model.column_traits import ColumnTraits
from dtrs._model.dependence import partial_dependence
from dtrs._model.predictor import Caller, Classes, Predictor, Scores
from dtrs._model.stages import staged_scores
from dtrs._model.tree_view import TreeView, ensemble_of_one
from dtrs._utils.threads import thread_count

Combine: TypeAlias = Literal["tree", "sum", "mean", "vote", "median"]
Link: TypeAlias = Literal["identity", "exp", "logistic", "softmax"]


@dataclass(eq=False)
class FittedModel(Predictor):
    """All that predictions depend on. It never changes: each edit returns a new model."""

    core: _native.Ensemble  # A single tree is an ensemble of one.
    schema: Schema
    classes: Classes
    n_outputs: int = 1
    # SHAP values share a row among a node's children in proportion to this.
    cover: Literal["weight", "rows"] = "weight"
    # Whether the trees' own weights, values and impurities are the plain figures of their training
    # rows. If not, only a tree that holds counts can give those.
    has_plain_nodes: bool = False
    costs: CostMatrix | None = None  # Without them, the likeliest class is predicted.
    traits: ColumnTraits = field(default_factory=ColumnTraits)  # Only a single tree has any.

    @classmethod
    def of_tree(
        cls, tree: _native.Tree, schema: Schema, classes: Classes, n_outputs: int
    ) -> FittedModel:
        return cls(ensemble_of_one(tree), schema, classes, n_outputs)

    def __reduce__(self) -> tuple[Any, ...]:
        """Leave what is cached out of pickles and copies."""
        return FittedModel, tuple(getattr(self, part.name) for part in fields(self))

    # What the model is made of. `_native.Ensemble` says how the parts combine.

    @property
    def trees(self) -> list[_native.Tree]:
        return self.core.trees

    @property
    def tree_weights(self) -> list[float]:
        return self.core.weights

    @cached_property
    def n_trees(self) -> int:
        return self.core.n_trees

    @property
    def combine(self) -> Combine:
        return self.core.combine

    @property
    def base_scores(self) -> list[float]:
        return self.core.base_scores

    @property
    def link_function(self) -> Link:
        return self.core.link_function

    @property
    def link_scale(self) -> float:
        return self.core.link_scale

    @property
    def widths(self) -> list[int]:
        """How many of a row's predictions belong to each output."""
        return [len(labels) for labels in self.classes] or [1] * self.n_outputs

    @property
    def output_slices(self) -> list[slice]:
        """Each output's part of a row's predictions."""
        return [slice(*ends) for ends in pairwise(np.cumsum([0, *self.widths]).tolist())]

    @property
    def tree_classes(self) -> Classes:
        """The classes that each tree predicts. Boosting's trees predict numbers."""
        return [] if self.combine == "sum" else self.classes

    @property
    def tree_outputs(self) -> int:
        """The number of outputs that each tree predicts. Boosting's trees take turns."""
        return 1 if self.combine == "sum" else self.n_outputs

    @cached_property
    def tree(self) -> TreeView:
        """The nodes of a model that is a single tree."""
        (tree,) = self.tree_views()
        return tree

    def tree_views(self) -> list[TreeView]:
        widths = [1] if self.combine == "sum" else self.widths
        rule = self.decision_rule if self.combine == "tree" else _native.DecisionRule(widths)
        return [
            TreeView(tree, self.schema, widths, rule, self.has_plain_nodes) for tree in self.trees
        ]

    @cached_property
    def decision_rule(self) -> _native.DecisionRule:
        if self.costs is None or self.widths == [1]:  # A lone class leaves no choice.
            return _native.DecisionRule(self.widths)
        log_scale = None if self.link_function == "identity" else self.link_scale
        return _native.DecisionRule(self.widths, self.costs.ravel().tolist(), log_scale)

    def feature_importances(self) -> NDArray[np.float64]:
        """Return each feature's share of the impurity decrease; zeros if no tree splits."""
        if self.combine == "tree":
            return self.tree.core.impurity_decreases(normalized=True)
        total = np.zeros(self.schema.n_features)
        for tree, weight in zip(self.trees, self.tree_weights, strict=True):
            if self.combine == "sum":  # Early rounds, which lower the loss most, count most.
                total += tree.impurity_decreases()
            else:
                total += weight * tree.impurity_decreases(normalized=True)
        return total / (total.sum() or 1.0)

    # Prediction.

    def read(self, X: Any, caller: Caller) -> tuple[_native._Features, int]:
        """Return a table as the core reads it, and the number of threads to predict it with."""
        features = self.schema.read(X, caller.name, caller.n_jobs)
        return features, thread_count(caller.n_jobs, n_rows(features) * self.n_trees)

    def scores(self, X: Any, caller: Caller) -> Scores:
        return self.core.scores(*self.read(X, caller))

    def staged_scores(self, X: Any, caller: Caller) -> Iterator[Scores]:
        features, threads = self.read(X, caller)
        if self.combine == "sum":
            start = np.tile(self.base_scores, (n_rows(features), 1))
        else:
            start = np.zeros((n_rows(features), sum(self.widths)))
        return staged_scores(self.combine, self.trees, self.tree_weights, start, features, threads)

    def link(self, scores: Scores) -> Scores:
        return self._without_absent_class(self.core.link(scores))

    def predictions(self, X: Any, caller: Caller) -> Scores:
        return self._without_absent_class(self.core.predict(*self.read(X, caller)))

    def class_indices(self, X: Any, caller: Caller) -> NDArray[np.int64]:
        return self.core.predict_classes(*self.read(X, caller), self.decision_rule)

    def leaves(self, X: Any, caller: Caller) -> NDArray[np.int64]:
        """Return the leaf that each row reaches in each tree, shaped (rows, trees)."""
        features, threads = self.read(X, caller)
        if self.n_trees == 1:
            return self.trees[0].apply(features, threads)[:, np.newaxis]
        return np.array([tree.apply(features, threads) for tree in self.trees]).T

    def partial_dependence(
        self, grid: NDArray[Any], target_features: NDArray[np.integer]
    ) -> NDArray[np.float64]:
        """Return the mean scores at grid points, less the base scores, shaped (scores, points)."""
        return partial_dependence(self.core, self.schema, grid, target_features)

    def row_predictions(self, row: Any) -> list[float]:
        # The core reads dicts, lists and tuples itself, and answers None to any other row.
        while (predictions := self.schema.row_reader.predict(self.core, row)) is None:
            row = self._row_as_list(row)
        return predictions

    def row_class_indices(self, row: Any) -> list[int]:
        reader = self.schema.row_reader
        while (indices := reader.predict_classes(self.core, self.decision_rule, row)) is None:
            row = self._row_as_list(row)
        return indices

    def _row_as_list(self, row: Any) -> list[Any]:
        return row_values(row, self.schema.labels, self.schema.n_features)

    def _without_absent_class(self, predictions: Scores) -> Scores:
        """Boosting fits a lone class as the first of two."""
        is_lone = self.link_function == "logistic" and self.widths == [1]
        return predictions[:, :1] if is_lone else predictions

    # Models that differ from this one in their trees or their schema.

    def with_trees(self, trees: list[_native.Tree], schema: Schema) -> FittedModel:
        """Return a model in which as many other trees combine in the same way."""
        return replace(self, core=self.core.with_trees(trees), schema=schema)

    def without_untested_values(self) -> FittedModel:
        """Return an equal model whose schema holds only the levels and breaks that it tests."""
        trees, schema = drop_untested(self.trees, self.schema)
        return self if schema is self.schema else self.with_trees(trees, schema)

    def read_extending(
        self, X: Any, caller: Caller, *, keep_declared: bool = False
    ) -> tuple[_native._Features, FittedModel]:
        """Read rows for an equal model that knows their untested values too, and return both."""
        fixed = self.features_with_fixed_levels()
        features, schema = self.schema.read_extending(
            X, caller.name, caller.n_jobs, fixed, keep_declared=keep_declared
        )
        traits = self.traits.named_by(self.schema, schema)
        model = self.recoded(schema)
        return features, model if traits is self.traits else replace(model, traits=traits)

    def recoded(self, schema: Schema) -> FittedModel:
        """Return an equal model for the rows that an extension of its schema reads."""
        if schema is self.schema:
            return self
        return self.with_trees(recode(self.trees, self.schema, schema), schema)

    def features_with_fixed_levels(self) -> set[int]:
        return features_with_fixed_levels(self.trees, self.schema)
