"""`EditableTree`: the edits of a fitted tree."""

from __future__ import annotations

from abc import abstractmethod
from collections.abc import Iterable, Mapping
from copy import copy
from typing import Any, Self

from numpy.typing import ArrayLike

from dtrs import _native
from dtrs._estimator.fitted_parameters import as_fitted
from dtrs._input.subsets import blank_columns_but
from dtrs._input.training import TrainingSet
from dtrs._model import FittedModel
from dtrs._model.column_traits import ColumnTraits
from dtrs._model.wording import literal
from dtrs._utils.parameters import NONE, check_parameters, check_values, integer, number
from dtrs.tree import _history as history
from dtrs.tree._cuts import read_cut, with_room_for
from dtrs.tree._forcing import Editor
from dtrs.tree._nodes import (
    checked_node,
    checked_nodes,
    children_of,
    feature_index,
    node_at,
    route_to,
)
from dtrs.tree._pruning import alpha_for_leaves
from dtrs.tree._rounding import Rounding
from dtrs.tree._showable import ShowableTree


class EditableTree(ShowableTree):
    """Every edit but pruning counts the whole tree on the rows given, so that its figures agree."""

    max_depth: int | None

    def pruned(
        self,
        ccp_alpha: float | None = None,
        max_leaves: int | None = None,
        X: Any = None,
        y: Any = None,
        sample_weight: ArrayLike | None = None,
        *,
        nodes: int | Iterable[int] | None = None,
    ) -> Self:
        """Return a new estimator with a smaller tree, without refitting.

        If several ways of pruning are given, they are applied in the order `nodes`, `ccp_alpha`,
        held-out rows, `max_leaves`. What was pruned before cannot come back. Only `nodes` removes a
        split that `regrown` has forced.

        Parameters
        ----------
        ccp_alpha : float, default=None
            Prune by cost-complexity, at this price per leaf.
        max_leaves : int, default=None
            Take the largest tree of the cost-complexity sequence that has no more leaves than this.
        X : array-like, data frame or sparse matrix of shape (n_samples, n_features), default=None
            Held-out rows for reduced-error pruning, which leaves the smallest subtree that
            misclassifies fewest of them, or has the least cost or squared error on them.
        y : array-like of shape (n_samples,) or (n_samples, n_outputs), default=None
            Their labels or targets.
        sample_weight : array-like of shape (n_samples,), default=None
            Their weights.
        nodes : int or collection of int, default=None
            Nodes to make leaves of, by the numbers that `segments`, `plot` and `apply` give.

        Returns
        -------
        smaller : estimator
            A fitted estimator of the same class, whose nodes are numbered anew. This one is left
            as it is.
        """
        model = self._fitted_model()
        allowed = {"ccp_alpha": (number(0.0), NONE), "max_leaves": (integer(1), NONE)}
        check_values("pruned", allowed, {"ccp_alpha": ccp_alpha, "max_leaves": max_leaves}.get)
        if X is None and not (y is None and sample_weight is None):
            raise ValueError("Pruning on held-out rows needs both X and y.")
        if X is None and ccp_alpha is None and max_leaves is None and nodes is None:
            raise ValueError("pruned needs ccp_alpha, max_leaves, nodes, or held-out rows X and y.")

        tree = model.tree.core
        if nodes is not None:
            nodes = checked_nodes(tree, nodes)
            tree = _native.with_leaves(tree, nodes)
        if alpha := float(ccp_alpha or 0):
            tree = tree.pruned(alpha)
        if X is not None:
            held_out = self._read_held_out(X, y, sample_weight)
            tree = tree.pruned_on(held_out.rows, held_out.threads, model.tree.rule)
        if max_leaves is not None and (needed_alpha := alpha_for_leaves(tree, max_leaves)):
            tree = tree.pruned(needed_alpha)
            alpha = max(alpha, needed_alpha)
        smaller = copy(self)
        smaller._set_model(model.with_trees([tree], model.schema).without_untested_values())
        if X is None:
            smaller._note_pruning(alpha)
        if nodes is not None:
            smaller._forget("pruning_table_")
        n_held_out = None if X is None else held_out.n_rows
        smaller._edits = (*self._edits, history.pruning(nodes, ccp_alpha, n_held_out, max_leaves))
        return smaller

    def regrown(
        self,
        X: Any,
        y: Any,
        node: int = 0,
        feature: str | int | None = None,
        at: Any = None,
        *,
        sample_weight: ArrayLike | None = None,
    ) -> Self:
        """Return a new estimator in which a node's subtree is grown anew.

        Growth follows the parameters as they are now, so `set_params` can make room for it. Under
        `ccp_alpha="cv"` or `"cv-1se"`, the subtree is pruned at the price that the fit chose.

        Parameters
        ----------
        X : array-like, data frame or sparse matrix of shape (n_samples, n_features)
            The rows of the whole tree, usually those that it was fitted on.
        y : array-like of shape (n_samples,) or (n_samples, n_outputs)
            Their labels or targets.
        node : int, default=0
            The node's number, which may be a leaf's. The root is 0.
        feature : str or int, default=None
            The name or position of the column that the node must split on. Pruning never removes
            such a forced split, unless it names the node or one above it.
        at : number, date, level or collection of levels, default=None
            Where to split: the greatest value, or the levels, of the first branch. None takes the
            best split of `feature`.
        sample_weight : array-like of shape (n_samples,), default=None
            The rows' weights.

        Returns
        -------
        edited : estimator
            A fitted estimator of the same class, whose nodes may have other numbers.
        """
        model = self._fitted_model()
        check_parameters(self, self._rules)
        node = checked_node(model.tree.core, node)
        if feature is None and at is not None:
            raise ValueError(f"at={at!r} needs a feature to split on.")
        index = None if feature is None else feature_index(model.schema, feature)
        if index is not None and at is not None:
            model = model.recoded(with_room_for(model.schema, index, at))
        tree, data = self._read_for_edit(model, X, y, sample_weight)
        growth = self._for_growth(data)
        editor = self._editor(growth)

        route = route_to(tree, node)
        tree = editor.recount(_native.with_leaves(tree, [node]))
        leaf = node_at(tree, route)
        if not tree.node_arrays()["n_node_samples"][leaf]:
            raise ValueError(f"No row of X reaches node {node}, so it cannot be grown.")
        if index is not None and at is not None:
            tree = editor.with_cut(tree, leaf, node, index, read_cut(data.schema, index, at), at)
        elif index is not None:
            # A report weighs every column, and a blank one takes little time.
            needed = {index, *tree.node_arrays()["feature"].tolist()}
            blanked = growth._replace(features=blank_columns_but(growth.features, needed))
            tests = self._report_splits(tree, blanked, leaf)["test"]
            tree = editor.with_best_split(tree, leaf, node, index, tests[index])
        tree = self._priced(self._grown_below(tree, leaf, growth), data)
        if alpha := self._price_of_a_leaf():
            tree = _native.pruned_below(tree, [node_at(tree, route)], alpha)

        edited = copy(self)
        edited._keep_grown(tree, data)
        edited._note_regrowth()
        return self._followed_by(
            edited, history.regrowth(data, node, index, is_given=at is not None)
        )

    def rounded(
        self,
        X: Any,
        y: Any,
        steps: Mapping[Any, Any] | None = None,
        *,
        sample_weight: ArrayLike | None = None,
    ) -> Self:
        """Return a new estimator with round thresholds, and the counts and values that they give.

        A threshold moves to the roundest number, date or time that sends at most 2% of its node's
        rows the other way. One that was forced with `at` stays, unless `steps` names its column.

        Parameters
        ----------
        X : array-like, data frame or sparse matrix of shape (n_samples, n_features)
            The rows to count, usually those that the tree was fitted on.
        y : array-like of shape (n_samples,) or (n_samples, n_outputs)
            Their labels or targets.
        steps : dict, default=None
            By column name or position, a step to whose nearest multiple that column's thresholds
            move instead. For dates and times it is a timedelta, "year", "quarter", "month", "day",
            "hour", "minute" or "second". A split that no multiple leaves two sides is removed.
        sample_weight : array-like of shape (n_samples,), default=None
            The rows' weights.

        Returns
        -------
        edited : estimator
            A fitted estimator of the same class.
        """
        model, fitted = self._fitted_model(), as_fitted(self)
        tree, data = fitted._read_for_edit(model, X, y, sample_weight)
        rounding = Rounding(data.schema, ColumnTraits.measure(tree, data), steps)
        tree = _native.move_thresholds(tree, data.as_observed().rows, rounding, data.threads)
        edited = self._recounted(fitted, tree, data)
        return self._followed_by(edited, history.rounding(data, rounding.steps))

    def refitted(self, X: Any, y: Any, *, sample_weight: ArrayLike | None = None) -> Self:
        """Return a new estimator with the same tests, and with counts and values from these rows.

        A node that no row reaches predicts what its parent does.

        Parameters
        ----------
        X : array-like, data frame or sparse matrix of shape (n_samples, n_features)
            Rows with the columns seen in `fit`.
        y : array-like of shape (n_samples,) or (n_samples, n_outputs)
            Their labels or targets. Every label must be one of `classes_`.
        sample_weight : array-like of shape (n_samples,), default=None
            The rows' weights.

        Returns
        -------
        edited : estimator
            A fitted estimator of the same class, whose nodes keep their numbers.
        """
        model, fitted = self._fitted_model(), as_fitted(self)
        tree, data = fitted._read_for_edit(model, X, y, sample_weight)
        return self._followed_by(self._recounted(fitted, tree, data), history.refit(data))

    # What a subclass supplies.

    @abstractmethod
    def _editor(self, data: TrainingSet) -> Editor:
        """Say how the learner measures nodes, and what it allows of a split."""

    @abstractmethod
    def _grow_leaves(
        self, tree: _native.Tree, leaves: list[int], data: TrainingSet
    ) -> list[_native.Tree]:
        """Grow a subtree for each of some leaves, which are equally deep, and above `max_depth`."""

    def _price_of_a_leaf(self) -> float:
        """Return the alpha that a new subtree is pruned at."""
        return 0.0

    def _note_pruning(self, alpha: float) -> None:
        """Update the parameters of a copy whose tree has been pruned at `alpha`."""

    def _note_regrowth(self) -> None:
        """Update the attributes of a copy that has been regrown."""

    # The steps of an edit.

    def _grown_below(self, tree: _native.Tree, node: int, data: TrainingSet) -> _native.Tree:
        """Grow a leaf, or the children of a node that was just split."""
        sizes = tree.node_arrays()["n_node_samples"]
        leaves = [child for child in children_of(tree, node) if sizes[child]] or [node]
        if self.max_depth is not None and tree.node_depths()[leaves[0]] >= self.max_depth:
            return tree
        subtrees = self._grow_leaves(tree, leaves, data)
        return subtrees[0] if leaves == [0] else _native.with_subtrees(tree, leaves, subtrees)

    def _read_for_edit(
        self, model: FittedModel, X: Any, y: Any, sample_weight: ArrayLike | None
    ) -> tuple[_native.Tree, TrainingSet]:
        """Read rows with all their levels, and return the tree in the same codes."""
        features, model = model.read_extending(
            X, self._caller(), keep_declared=self._keeps_declared_levels
        )
        data = self._with_later_targets(features, model, y, sample_weight)
        targets = data.targets.numbered_as(model.classes)
        for given, known in zip(data.targets.classes, model.classes, strict=True):
            if unknown := set(given).difference(known):
                raise ValueError(
                    f"y has the class {literal(min(unknown))}, which the tree does not know. "
                    "To add a class, fit anew."
                )
        targets = data.targets._replace(y=targets.y, classes=targets.classes)
        return model.tree.core, data._replace(targets=targets)

    def _recounted(self, fitted: Self, tree: _native.Tree, data: TrainingSet) -> Self:
        """Count a tree by the parameters of `fitted`, for a copy that keeps its present ones."""
        tree = fitted._editor(fitted._for_growth(data)).recount(tree)
        fitted._keep_grown(fitted._priced(tree, data), data)
        edited = copy(self)
        edited._set_model(fitted._model)
        return edited

    def _followed_by(self, edited: Self, description: str) -> Self:
        """Note an edit on the copy that it has made."""
        edited._edits = (*self._edits, description)
        edited._forget("pruning_table_")
        return edited
