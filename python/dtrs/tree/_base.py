"""`BaseTree`: how a single tree reads its rows, keeps a fit and routes rows."""

from __future__ import annotations

from abc import abstractmethod
from copy import copy
from dataclasses import replace
from typing import TYPE_CHECKING, Any, ClassVar

import numpy as np
from numpy.typing import ArrayLike, NDArray
from sklearn.utils import Tags
from sklearn.utils.metadata_routing import UNUSED

from dtrs import _native
from dtrs._estimator import Estimator
from dtrs._estimator.fitted_parameters import as_fitted
from dtrs._input import Schema, n_rows, read_training
from dtrs._input.costs import CostMatrix, altered_priors, costs_of
from dtrs._input.training import Targets, TrainingSet, check_outputs
from dtrs._input.weights import Weights, for_every_class, read_weights
from dtrs._model import FittedModel
from dtrs._model.column_traits import ColumnTraits
from dtrs._storage import require
from dtrs._storage.records import all_are
from dtrs._utils.parameters import (
    check_parameters,
)
from dtrs._utils.threads import thread_count
from dtrs.tree._costs import priced
from dtrs.tree._structure import TreeStructure

if TYPE_CHECKING:
    pass


class BaseTree(Estimator):
    """A subclass says how to read targets and how to grow."""

    __metadata_request__fit: ClassVar = {"check_input": UNUSED}

    # Whether a category dtype's levels all count, even those that no row has.
    _keeps_declared_levels: ClassVar = False

    categorical_features: Any
    n_outputs_: int
    tree_: TreeStructure
    _edits: tuple[str, ...] = ()  # What was done to the tree since its fit, in words.

    def apply(self, X: Any, check_input: bool = True) -> NDArray[np.int64]:
        """Return the leaf that each row reaches.

        Parameters
        ----------
        X : array-like, data frame or sparse matrix of shape (n_samples, n_features)
            Rows with the columns seen in `fit`.
        check_input : bool, default=True
            False silences the warning about absent or unexpected column names.

        Returns
        -------
        leaves : ndarray of shape (n_samples,)
            Node numbers, as in `tree_`.
        """
        return self._fitted_model().leaves(X, self._caller(check_input))[:, 0]

    def decision_path(self, X: Any, check_input: bool = True) -> Any:
        """Return the nodes that each row passes through.

        Parameters
        ----------
        X : array-like, data frame or sparse matrix of shape (n_samples, n_features)
            Rows with the columns seen in `fit`.
        check_input : bool, default=True
            False silences the warning about absent or unexpected column names.

        Returns
        -------
        indicator : CSR matrix of shape (n_samples, n_nodes)
            1 where the row visits the node.
        """
        model = self._fitted_model()
        return model.tree.decision_path(*model.read(X, self._caller(check_input)))

    def get_depth(self) -> int:
        """Return the number of tests on the longest path from the root to a leaf."""
        return self._fitted_model().tree.max_depth

    def get_n_leaves(self) -> int:
        """Return the number of leaves."""
        return self._fitted_model().tree.n_leaves

    def __setstate__(self, state: dict[str, Any]) -> None:
        super().__setstate__(state)
        if "_fitted_parameters" not in state and self.__sklearn_is_fitted__():  # Format version 1.
            has_plain_nodes = self._has_plain_nodes(self._model.n_outputs)
            self._model = replace(self._model, has_plain_nodes=has_plain_nodes)

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.target_tags.multi_output = True
        return tags

    # What a subclass supplies.

    @abstractmethod
    def _read_targets(self, y: Any, n_rows: int, weights: Weights, warn: bool) -> Targets:
        """Read `y`. With `warn`, say so if it looks like a mistake."""

    @abstractmethod
    def _grow(self, data: TrainingSet, n_counted: int) -> _native.Tree:
        """Grow a tree. Parameters that are fractions of the rows are fractions of `n_counted`.

        That is fewer than `data.n_rows` in a fold, whose held-out rows stay in at zero weight.
        """

    @abstractmethod
    def _report_splits(
        self, tree: _native.Tree, data: TrainingSet, node: int | None
    ) -> _native.SplitReport:
        """Ask the core for each feature's best split at the nodes of the fitted tree."""

    def _has_plain_nodes(self, n_outputs: int) -> bool:
        """Return whether nodes that are grown with these parameters tell their rows' real figures.

        That takes sample weights as weights, class rates or means as values and, in a regressor,
        the variance as impurity.
        """
        return True

    def _shrinkage(self) -> float:
        """Return the strength with which a tree's values are shrunk when it is kept."""
        return 0.0

    # Reading rows, and keeping a fit.

    def _read_training(
        self, X: Any, y: Any, sample_weight: ArrayLike | None, warn: bool
    ) -> TrainingSet:
        check_parameters(self, self._rules)
        features, schema = read_training(
            X, self.categorical_features, self.n_jobs, keep_declared=self._keeps_declared_levels
        )
        return self._with_targets(features, schema, y, sample_weight, warn)

    def _read_held_out(self, X: Any, y: Any, sample_weight: ArrayLike | None) -> TrainingSet:
        """Read rows to measure the fitted tree on, with their labels numbered as its classes."""
        model = self._fitted_model()
        features, _ = model.read(X, self._caller())
        data = as_fitted(self)._with_later_targets(features, model, y, sample_weight)
        return data._replace(targets=data.targets.numbered_as(model.classes))

    def _with_targets(
        self,
        features: _native._Features,
        schema: Schema,
        y: Any,
        sample_weight: ArrayLike | None,
        warn: bool,
    ) -> TrainingSet:
        size = n_rows(features)
        weights = read_weights(sample_weight, size)
        targets = self._read_targets(y, size, weights, warn)
        threads = thread_count(self.n_jobs, size * schema.n_features)
        return TrainingSet(features, schema, targets, threads, weights)

    def _with_later_targets(
        self,
        features: _native._Features,
        model: FittedModel,
        y: Any,
        sample_weight: ArrayLike | None,
    ) -> TrainingSet:
        """Do as `_with_targets` for rows after the fit, which need not have every class."""
        reader = copy(self)
        if class_weight := getattr(self, "class_weight", None):
            reader.set_params(class_weight=for_every_class(class_weight, model.classes))
        data = reader._with_targets(features, model.schema, y, sample_weight, warn=False)
        check_outputs(data.targets.n_outputs, model.n_outputs)
        return data

    def _keep_grown(self, tree: _native.Tree, data: TrainingSet) -> None:
        """Keep a tree, with what the rows that it was made from say of its nodes and columns."""
        traits = ColumnTraits.measure(tree, data)
        self._keep_tree(self._with_counts(tree, data), data.schema, data.targets, traits)

    def _keep_tree(
        self,
        tree: _native.Tree,
        schema: Schema,
        targets: Targets,
        traits: ColumnTraits | None = None,
    ) -> None:
        if strength := self._shrinkage():
            tree = _native.shrink_tree(tree, strength)
        model = FittedModel.of_tree(tree, schema, targets.classes, targets.n_outputs)
        has_plain_nodes = self._has_plain_nodes(targets.n_outputs)
        self._keep(replace(model, has_plain_nodes=has_plain_nodes, traits=traits or model.traits))
        self._forget("_edits")

    def _grow_for_costs(self, data: TrainingSet, n_counted: int) -> _native.Tree:
        """Do as `_grow`. With `costs`, grow on the altered priors, and price the nodes."""
        return self._priced(self._grow(self._for_growth(data), n_counted), data)

    def _for_growth(self, data: TrainingSet) -> TrainingSet:
        """Return the rows with the weights that a tree is grown on."""
        costs = costs_of(self, data.targets.classes)
        if costs is None:
            return data
        return data.with_class_factors(self._class_factors(costs, data.targets))

    def _priced(self, tree: _native.Tree, data: TrainingSet) -> _native.Tree:
        """Finish a tree that was grown on `_for_growth(data)`."""
        costs = costs_of(self, data.targets.classes)
        if costs is None:
            return tree
        if getattr(self, "monotonic_cst", None) is not None:  # Clipped values tell no weights.
            tree = _native.with_counts_of(tree, data.rows, data.threads)
        return priced(tree, self._class_factors(costs, data.targets), costs)

    def _class_factors(self, costs: CostMatrix, targets: Targets) -> NDArray[np.float64]:
        """Return, by class, what growth for these costs multiplies the rows' weights by."""
        return altered_priors(costs)

    def _with_counts(self, tree: _native.Tree, data: TrainingSet) -> _native.Tree:
        """Return a tree that knows the real figures of `data`, the rows that it was made from."""
        if self._has_plain_nodes(data.targets.n_outputs):
            return tree
        return _native.with_counts_of(tree, data.as_observed().rows, data.threads)

    def _set_model(self, model: FittedModel) -> None:
        self.n_outputs_ = model.n_outputs
        self.tree_ = TreeStructure(model.tree.core, model.schema, model.widths)
        super()._set_model(model)

    def _check_loaded(self) -> None:
        super()._check_loaded()
        require(all_are(self._edits, str), "its edits are not texts")
        if self.__sklearn_is_fitted__():
            require(self._model.combine == "tree", "a single tree holds an ensemble")
            require(self.n_outputs_ == self._model.n_outputs, "its number of outputs is wrong")
            require(type(self.tree_) is TreeStructure, "an estimator has no trees")
            view, expected = self.tree_._view, self._model.tree
            is_same = view.core is expected.core and view.schema is expected.schema
            require(is_same and view.widths == expected.widths, "its tree_ is not its model's")
