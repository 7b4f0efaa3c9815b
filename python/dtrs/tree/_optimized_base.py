"""Fitting a tree that is searched for."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import replace
from typing import Any, ClassVar, Literal, Self, TypeAlias

import numpy as np
from numpy.typing import ArrayLike

from dtrs import _native
from dtrs._input.costs import costs_of
from dtrs._input.training import TrainingSet
from dtrs._input.weights import check_weights
from dtrs._utils.parameters import (
    INTEGERS,
    RandomState,
    Rules,
    check_parameters,
    number,
    one_of,
    positive,
)
from dtrs._utils.progress import progress
from dtrs._utils.table import Table
from dtrs.tree._cart import CART_RULES, BaseCart, MinSamplesCategory
from dtrs.tree._editable import EditableTree
from dtrs.tree._folds import make_folds
from dtrs.tree._forcing import Editor
from dtrs.tree._leaf_totals import LeafTotals
from dtrs.tree._search import SEARCH_STEPS, Loss, Search, check_budget
from dtrs.tree._validation import (
    LEAF_SIZES,
    SHRINKAGES,
    Choice,
    FoldRows,
    Method,
    Validation,
    improvement,
    prepare_folds,
)

NumberOrAuto: TypeAlias = float | Literal["auto"]
_Advance: TypeAlias = Callable[[], None] | None

_MAX_EFFORT = 1000.0
# The folds' searches only compare settings, so they share this part of the effort, as at most
# so many folds would.
_VALIDATION_EFFORT = 0.5
_MAX_SHARING_FOLDS = 5

_LIKE_CART = (
    *("max_leaf_nodes", "max_depth", "cv", "categorical_features", "min_samples_category"),
    *("random_state", "n_jobs", "verbose"),
)
OPTIMIZED_RULES: Rules = {
    **{name: CART_RULES[name] for name in _LIKE_CART},
    "effort": (positive(_MAX_EFFORT),),
    "min_samples_leaf": (one_of("auto"), *CART_RULES["min_samples_leaf"]),
    "shrinkage": (one_of("auto"), number(0.0)),
}


class BaseOptimizedTree(EditableTree):
    """The search and its validation, shared by the classifier and the regressor."""

    _greedy_class: ClassVar[Callable[..., BaseCart]]

    max_leaf_nodes: int | None
    max_depth: int | None
    objective: Loss
    effort: float
    cv: Any
    min_samples_leaf: NumberOrAuto
    shrinkage: NumberOrAuto
    min_samples_category: MinSamplesCategory
    random_state: RandomState
    verbose: int

    kept_: Method
    improvement_: float
    min_samples_leaf_: float
    shrinkage_: float
    validation_table_: Table

    def fit(
        self,
        X: Any,
        y: Any,
        sample_weight: ArrayLike | None = None,
        check_input: bool = True,
        *,
        groups: ArrayLike | None = None,
    ) -> Self:
        """Choose the settings that are "auto" by cross-validation, and search for the tree.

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
        groups : array-like of shape (n_samples,), default=None
            Rows of one group stay in one fold. If `cv` is a splitter, it is given them.

        Returns
        -------
        self : object
            The fitted estimator.
        """
        check_parameters(self, self._rules)
        check_budget(type(self).__name__, self.max_leaf_nodes, self.max_depth)
        data = self._read_training(X, y, sample_weight, warn=check_input)
        folds = self._make_folds(X, data, groups)
        leaf_sizes = self._leaf_sizes(folds)
        n_steps = len(folds) * len(leaf_sizes) + SEARCH_STEPS
        with progress(self.verbose, "Searching", n_steps) as advance:
            if folds:
                choice = self._validate(data, folds, leaf_sizes, advance)
                tree, choice = self._fit_choice(data, choice, advance)
            else:
                tree, choice = self._fit_without_validation(data, leaf_sizes[0], advance)

        self.kept_, self.improvement_ = choice.method, choice.improvement
        self.min_samples_leaf_, self.shrinkage_ = choice.min_samples_leaf, choice.shrinkage
        self._keep_grown(tree, data)
        if folds:
            self.validation_table_ = choice.table
        else:
            self._forget("validation_table_")
        return self

    # Validation.

    def _make_folds(self, X: Any, data: TrainingSet, groups: ArrayLike | None) -> list[FoldRows]:
        cv, weights = self.cv, check_weights(data.targets.weights)
        if cv is None:
            if groups is not None:
                raise ValueError("groups is only for the folds of cv, which is None.")
            return []
        if isinstance(cv, INTEGERS) and groups is None:
            cv = min(cv, data.n_rows if weights is None else np.count_nonzero(weights))
            if cv == 1:  # One row makes one leaf, so there is nothing to choose.
                return []
        return prepare_folds(data, make_folds(cv, X, data.targets, groups, self.random_state))

    def _leaf_sizes(self, folds: list[FoldRows]) -> list[float]:
        if not isinstance(self.min_samples_leaf, str):
            return [self.min_samples_leaf]
        n_rows = min((fold.n_training for fold in folds), default=0)
        return [size for size in LEAF_SIZES if size == 1 or 4 * size <= n_rows]

    def _validate(
        self, data: TrainingSet, folds: list[FoldRows], leaf_sizes: list[float], advance: _Advance
    ) -> Choice:
        share = _VALIDATION_EFFORT / min(len(folds), _MAX_SHARING_FOLDS)
        search = replace(self._search(data), effort=share * self.effort)

        def fit(fold: FoldRows, leaf_size: float, searches: bool) -> dict[Method, _native.Tree]:
            rows = self._for_growth(fold.training)
            limits = self._limits(rows, fold.n_training, leaf_size)
            greedy = _native.fit_tree(rows.rows, limits, rows.threads)
            trees: dict[Method, _native.Tree] = {"greedy": greedy}
            if searches:
                trees["optimized"] = search.improve(greedy, rows, limits) or greedy
            if advance:
                advance()
            return {method: self._priced(tree, fold.training) for method, tree in trees.items()}

        shrinkages = SHRINKAGES if isinstance(self.shrinkage, str) else [float(self.shrinkage)]
        costs = costs_of(self, data.targets.classes)
        validation = Validation(data, folds, shrinkages, self.objective == "error", costs)
        return validation.choose(leaf_sizes, fit)

    # The fit on all rows.

    def _fit_choice(
        self, data: TrainingSet, choice: Choice, advance: _Advance
    ) -> tuple[_native.Tree, Choice]:
        rows = self._for_growth(data)
        limits = self._limits(rows, data.n_rows, choice.min_samples_leaf)
        greedy = _native.fit_tree(rows.rows, limits, rows.threads)
        if choice.method == "optimized":
            if searched := self._search(data).improve(greedy, rows, limits, advance):
                return self._priced(searched, data), choice
            choice = choice._replace(method="greedy", improvement=0.0)
        elif advance:
            for _ in range(SEARCH_STEPS):
                advance()
        return self._priced(greedy, data), choice

    def _fit_without_validation(
        self, data: TrainingSet, leaf_size: float, advance: _Advance
    ) -> tuple[_native.Tree, Choice]:
        rows = self._for_growth(data)
        limits = self._limits(rows, data.n_rows, leaf_size)
        greedy = _native.fit_tree(rows.rows, limits, rows.threads)
        searched = self._search(data).improve(greedy, rows, limits, advance)
        greedy = self._priced(greedy, data)
        shrinkage = 0.0 if isinstance(self.shrinkage, str) else float(self.shrinkage)
        if searched is not None:
            searched = self._priced(searched, data)
            gain = improvement(*(self._training_loss(tree, data) for tree in (greedy, searched)))
            # Costs weigh the rows that are searched on, so the real Brier score may have risen.
            if gain >= 0:
                return searched, Choice("optimized", leaf_size, shrinkage, gain, Table())
        return greedy, Choice("greedy", leaf_size, shrinkage, 0.0, Table())

    def _training_loss(self, tree: _native.Tree, data: TrainingSet) -> float:
        given = data.targets.weights
        weights = np.ones(data.n_rows) if given is None else given / given.max()
        totals = LeafTotals(tree, data, np.arange(data.n_rows), weights)
        values = tree.node_values().reshape(1, tree.node_count, -1)
        if self.objective == "error":
            return float(totals.errors(values, costs_of(self, data.targets.classes))[0])
        return float(totals.squares(values)[0])

    def _search(self, data: TrainingSet) -> Search:
        costs = costs_of(self, data.targets.classes)
        if costs is not None:
            costs = costs / self._class_factors(costs, data.targets)[:, np.newaxis]
        return Search(self.objective, costs, float(self.effort), self.cv is not None)

    def _greedy(self, leaf_size: float) -> BaseCart:
        """Return the greedy learner that has the same limits."""
        return self._greedy_class(
            max_leaf_nodes=self.max_leaf_nodes,
            max_depth=self.max_depth,
            min_samples_leaf=leaf_size,
            min_samples_category=self.min_samples_category,
        )

    def _limits(self, data: TrainingSet, n_counted: int, leaf_size: float) -> _native.TreeParams:
        return self._greedy(leaf_size)._params(n_counted, data.schema, data.targets)

    # What the other methods of a tree ask of its learner. A parameter that is "auto" is as the
    # fit chose it.

    def _leaf_size(self) -> float:
        size = self.min_samples_leaf
        return self.min_samples_leaf_ if isinstance(size, str) else size

    def _shrinkage(self) -> float:
        return self.shrinkage_ if isinstance(self.shrinkage, str) else float(self.shrinkage)

    def _note_regrowth(self) -> None:
        self.min_samples_leaf_, self.shrinkage_ = self._leaf_size(), self._shrinkage()

    def _criterion_name(self) -> str:
        if self._fitted_model().costs is not None:
            return "cost"
        return "gini" if self._fitted_model().classes else "squared_error"

    def _report_splits(
        self, tree: _native.Tree, data: TrainingSet, node: int | None
    ) -> _native.SplitReport:
        return self._greedy(self._leaf_size())._report_splits(tree, data, node)

    def _editor(self, data: TrainingSet) -> Editor:
        return self._greedy(self._leaf_size())._editor(data)

    def _grow(self, data: TrainingSet, n_counted: int) -> _native.Tree:
        return self._searched(data, self._limits(data, n_counted, self._leaf_size()))

    def _searched(self, data: TrainingSet, limits: _native.TreeParams) -> _native.Tree:
        """Search again, unless validation found the greedy tree better."""
        greedy = _native.fit_tree(data.rows, limits, data.threads)
        if self.cv is not None and self.kept_ == "greedy" and self.improvement_ != 0:
            return greedy
        return self._search(data).improve(greedy, data, limits) or greedy

    def _grow_leaves(
        self, tree: _native.Tree, leaves: list[int], data: TrainingSet
    ) -> list[_native.Tree]:
        """Search below each leaf, with as many leaves as greedy growth would give it."""
        check_budget(type(self).__name__, self.max_leaf_nodes, self.max_depth)
        if leaves == [0]:
            return [self._grow(data, data.n_rows)]
        subtrees = self._greedy(self._leaf_size())._grow_leaves(tree, leaves, data)
        for index, leaf in enumerate(leaves):
            limits = self._limits(data, data.n_rows, self._leaf_size())
            if self.max_depth is not None:
                limits["max_depth"] = int(self.max_depth - tree.node_depths()[leaf])
            if self.max_leaf_nodes is not None:
                limits["max_leaf_nodes"] = subtrees[index].n_leaves
            if subtrees[index].n_leaves > 1:
                weights = _native.weights_at(tree, leaf, data.rows, data.threads)
                subtrees[index] = self._searched(data.with_weights(weights), limits)
        return subtrees
