"""What the trees that fit themselves share: the steps of a fit, and the splits that they weigh."""

from __future__ import annotations

from abc import ABCMeta, abstractmethod
from typing import TYPE_CHECKING, Any, ClassVar, Self

import numpy as np
from numpy.typing import ArrayLike
from sklearn.base import clone
from sklearn.utils import Bunch
from sklearn.utils.metadata_routing import UNUSED

from dtrs._estimator.fitted_parameters import as_fitted
from dtrs._input import Schema, n_rows, read_training
from dtrs._utils.parameters import INTEGERS, Rules, check_parameters
from dtrs._utils.progress import progress
from dtrs._utils.table import Table
from dtrs._utils.threads import thread_count
from dtrs._input.weights import read_weights
from dtrs.tree._base import BaseTree, Targets
from dtrs.tree._folds import make_folds
from dtrs.tree._pruning import CcpAlpha, cross_validate
from dtrs._model.wording import feature_name, phrase

if TYPE_CHECKING:
    from dtrs import _native
    from dtrs.tree._structure import TreeStructure


class BaseLearner(BaseTree, metaclass=ABCMeta):
    """A tree with a way to grow."""

    __metadata_request__fit: ClassVar = {"check_input": UNUSED}

    _rules: ClassVar[Rules]
    _keeps_declared_levels: ClassVar = False

    categorical_features: Any

    def fit(
        self, X: Any, y: Any, sample_weight: ArrayLike | None = None, check_input: bool = True
    ) -> Self:
        """Grow the tree, and prune it as the parameters say.

        Parameters
        ----------
        X : array-like or data frame of shape (n_samples, n_features)
            The training rows. A pandas, polars or Arrow table may hold numbers, strings,
            categories, booleans, dates and durations. NaN and nulls are missing values.
        y : array-like of shape (n_samples,)
            Class labels of any sortable type.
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
        features, schema, targets, threads = self._read_training(X, y, sample_weight, check_input)
        core = self._grow(targets.rows(features), len(targets.y), schema, targets, threads)
        self._keep_fit(core, schema, targets)
        return self

    def split_table(
        self, X: Any, y: Any, node: int | None = None, sample_weight: ArrayLike | None = None
    ) -> Table:
        """Show each feature's best split at each node, as the learner measures it.

        Parameters
        ----------
        X : array-like or data frame of shape (n_samples, n_features)
            The rows to measure on: the training rows, to see why each split won.
        y : array-like of shape (n_samples,) or (n_samples, n_outputs)
            Their labels or targets.
        node : int, default=None
            One node, which may be a leaf. None takes every inner node that a row reaches.
        sample_weight : array-like of shape (n_samples,), default=None
            The rows' weights.

        Returns
        -------
        table : Table
            A row per node and feature. `split` lists the branches, or is None if the learner
            allows no split on the feature. `impurity` is the node's, and `gain` is how much the
            split lowers it. `split_info` is the entropy of the branches' sizes, and `gain_ratio`
            is `gain` over that. `chosen` marks the tree's own split.
        """
        offers, schema = self._offers(X, y, sample_weight, node)
        columns: list[list[Any]] = [[offer[column] for offer in offers] for column in range(7)]
        nodes, features, branches, *measures, chosen = columns
        impurity, gain, split_info = np.array(measures, np.float64)
        return Table(
            node=np.array(nodes, np.int64),
            feature=[feature_name(schema, feature) for feature in features],
            split=[" | ".join(phrase(schema, way) for way in ways) or None for ways in branches],
            impurity=impurity,
            gain=gain,
            split_info=split_info,
            gain_ratio=np.divide(gain, split_info, out=np.zeros_like(gain), where=split_info > 0),
            chosen=np.array(chosen, bool),
        )

    @abstractmethod
    def _grow(
        self, rows: _native._Rows, size: int, schema: Schema, targets: Targets, threads: int
    ) -> _native.Tree:
        """Grow a tree. Parameters that are fractions of the rows are fractions of `size`."""

    @abstractmethod
    def _survey(
        self,
        tree: TreeStructure,
        rows: _native._Rows,
        targets: Targets,
        node: int | None,
        threads: int,
    ) -> list[_native._Offer]:
        """Ask the core what each feature offers the nodes of the fitted tree."""

    def _read_training(
        self, X: Any, y: Any, sample_weight: ArrayLike | None, warn: bool
    ) -> tuple[_native._Features, Schema, Targets, int]:
        check_parameters(self, self._rules)
        features, schema = read_training(
            X, self.categorical_features, self.n_jobs, keep_declared=self._keeps_declared_levels
        )
        rows = n_rows(features)
        targets = self._read_targets(y, rows, read_weights(sample_weight, rows), warn)
        return features, schema, targets, thread_count(self.n_jobs, rows * schema.n_features)

    def _offers(
        self, X: Any, y: Any, sample_weight: ArrayLike | None, node: int | None
    ) -> tuple[list[_native._Offer], Schema]:
        """Return the offers, and a schema that has the levels which they name."""
        features, tree = self._fitted_tree()._read_extending(
            X, type(self).__name__, self.n_jobs, keep_declared=self._keeps_declared_levels
        )
        features, targets, threads = self._with_targets(features, y, sample_weight)
        count = self.tree_.node_count
        if node is not None and not (isinstance(node, INTEGERS) and 0 <= node < count):
            raise ValueError(f"node must be None or an int from 0 to {count - 1}. Got {node!r}.")
        rows = targets.rows(features)
        return as_fitted(self)._survey(tree, rows, targets, node, threads), tree._schema


class BaseCostComplexity(BaseLearner):
    """A tree that is pruned by `ccp_alpha`, which it may choose for itself."""

    ccp_alpha: CcpAlpha
    cv: Any
    verbose: int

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
        features, schema, targets, threads = self._read_training(X, y, sample_weight, check_input)
        rows, alpha, table = targets.rows(features), self.ccp_alpha, None
        if groups is not None and not isinstance(alpha, str):
            raise ValueError('groups is only for the folds of ccp_alpha="cv" or "cv-1se".')
        seed = getattr(self, "random_state", None)  # ID3 has none.
        folds = make_folds(self.cv, X, targets, groups, seed) if isinstance(alpha, str) else ()
        n_trees = 1
        if self.verbose:  # Otherwise the folds are made one at a time, and never counted.
            folds = list(folds)
            n_trees += len(folds)

        with progress(self.verbose, "Growing trees", n_trees) as advance:

            def grow(rows: _native._Rows, size: int) -> _native.Tree:
                tree = self._grow(rows, size, schema, targets, threads)
                if advance:
                    advance()
                return tree

            core = grow(rows, len(targets.y))
            if isinstance(alpha, str):
                alpha, table = cross_validate(core, rows, folds, grow, alpha, threads)
        self._keep_fit(core.pruned(float(alpha)) if alpha > 0 else core, schema, targets)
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
        alphas, impurities = unpruned.tree_._core.pruning_path()
        return Bunch(ccp_alphas=alphas, impurities=impurities)

    def _keep_pruning(self, alpha: float, table: Table | None) -> None:
        self.ccp_alpha_ = alpha
        if table is None:
            self.__dict__.pop("pruning_table_", None)
        else:
            self.pruning_table_ = table

    def _note_pruning(self, alpha: float) -> None:
        if alpha > getattr(self, "ccp_alpha_", 0.0):
            self.ccp_alpha = alpha
            self._keep_pruning(alpha, None)
