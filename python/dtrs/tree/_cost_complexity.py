"""Fitting a tree that is pruned by `ccp_alpha`."""

from __future__ import annotations

from collections.abc import Iterable
from typing import TYPE_CHECKING, Any, Self

from numpy.typing import ArrayLike
from sklearn.base import clone
from sklearn.utils import Bunch

from dtrs._input.costs import costs_of
from dtrs._input.weights import Weights
from dtrs._utils.progress import progress
from dtrs._utils.table import Table
from dtrs.tree._costs import pricing_rule
from dtrs.tree._editable import EditableTree
from dtrs.tree._folds import Fold, make_folds
from dtrs.tree._pruning import CcpAlpha, cross_validate

if TYPE_CHECKING:
    from dtrs import _native


class CostComplexityTree(EditableTree):
    """A tree that is pruned by `ccp_alpha`, which it may choose for itself."""

    ccp_alpha: CcpAlpha
    cv: Any
    verbose: int
    ccp_alpha_: float
    pruning_table_: Table

    def fit(
        self,
        X: Any,
        y: Any,
        sample_weight: ArrayLike | None = None,
        check_input: bool = True,
        *,
        groups: ArrayLike | None = None,
    ) -> Self:
        """Grow the tree, then prune it as `ccp_alpha` says.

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
        data = self._read_training(X, y, sample_weight, warn=check_input)
        alpha, table = self.ccp_alpha, None
        folds: Iterable[Fold] = ()
        if isinstance(alpha, str):
            seed = getattr(self, "random_state", None)  # ID3 has none.
            folds = make_folds(self.cv, X, data.targets, groups, seed)
        elif groups is not None:
            raise ValueError('groups is only for the folds of ccp_alpha="cv" or "cv-1se".')
        n_trees = 1
        if self.verbose:  # Otherwise the folds are made one at a time, and never counted.
            folds = list(folds)
            n_trees += len(folds)

        with progress(self.verbose, "Growing trees", n_trees) as advance:

            def grow(weights: Weights, n_counted: int) -> _native.Tree:
                grown = self._grow_for_costs(data.with_weights(weights), n_counted)
                if advance:
                    advance()
                return grown

            tree = grow(data.targets.weights, data.n_rows)
            if isinstance(alpha, str):
                costs = costs_of(self, data.targets.classes)
                pricing = None if costs is None else pricing_rule(costs)
                tree, alpha, table = cross_validate(
                    tree, data.rows, folds, grow, alpha, data.threads, pricing
                )
            elif alpha > 0:
                tree = tree.pruned(float(alpha))
        self._keep_grown(tree, data)
        self._keep_pruning(float(alpha), table)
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
        alphas, impurities = unpruned._model.tree.core.pruning_path()
        return Bunch(ccp_alphas=alphas, impurities=impurities)

    def _keep_pruning(self, alpha: float, table: Table | None) -> None:
        self.ccp_alpha_ = alpha
        if table is None:
            self._forget("pruning_table_")
        else:
            self.pruning_table_ = table

    def _price_of_a_leaf(self) -> float:
        return self.ccp_alpha_ if isinstance(self.ccp_alpha, str) else float(self.ccp_alpha)

    def _note_regrowth(self) -> None:
        self.ccp_alpha_ = self._price_of_a_leaf()

    def _note_pruning(self, alpha: float) -> None:
        if alpha > getattr(self, "ccp_alpha_", 0.0):
            self.ccp_alpha = alpha
            self._keep_pruning(alpha, None)
