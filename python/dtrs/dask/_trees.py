"""Single trees, which are those that the same rows give in memory."""

from __future__ import annotations

from copy import copy
from typing import Any, Self

from dask.base import is_dask_collection
from numpy.typing import ArrayLike

from dtrs import _native, tree
from dtrs._input.costs import altered_priors, costs_of
from dtrs._input.training import Targets
from dtrs._model.column_traits import ColumnTraits
from dtrs._utils.parameters import draw_seed
from dtrs._utils.progress import progress
from dtrs.dask._cluster import NO_SCORES, Cluster
from dtrs.dask._estimator import MYPY, OnDask
from dtrs.dask._lazy import lazy
from dtrs.dask._rows import DistributedRows
from dtrs.dask._scoring import scored
from dtrs.dask._workers import Workers
from dtrs.tree._cart import BaseCart
from dtrs.tree._costs import priced


class BaseTreeOnDask(OnDask, BaseCart):
    apply = lazy(BaseCart.apply)

    def fit(
        self,
        X: Any,
        y: Any,
        sample_weight: ArrayLike | None = None,
        check_input: bool = True,
        *,
        groups: ArrayLike | None = None,
    ) -> Self:
        """Grow the tree on the current Dask cluster, or in memory if `X` is no Dask collection."""
        if not is_dask_collection(X):
            return super().fit(X, y, sample_weight, check_input, groups=groups)
        if groups is not None:
            raise ValueError(
                "groups is only for cross-validation, which needs all rows in one place."
            )
        return self._fit_collections(X, y, sample_weight)

    def _unsupported_parameters(self) -> dict[str, str]:
        refused = unsupported_criterion(self.criterion)
        if self.splitter == "random":
            refused["splitter"] = 'Use "best".'
        if isinstance(self.ccp_alpha, str):
            refused["ccp_alpha"] = "Give a number, or call `pruned` with held-out rows afterwards."
        return refused

    def _single_worker_bytes(self, workers: Workers) -> int:
        return workers.tree_block_bytes

    def _fit_distributed(self, rows: DistributedRows) -> None:
        rows.read_features(rows.workers.tree_block_bytes)
        self._read_outcomes(rows)
        targets = empty_targets(rows)
        costs = costs_of(self, targets.classes)
        factors = None if costs is None else altered_priors(costs)
        params = self._params(rows.n_rows, rows.schema, targets)
        samples_features = params["max_features"] < rows.schema.n_features
        # The cluster takes the blocks from `rows`, so that Dask can free them.
        measured = rows.measure_columns()
        to_count = None if self._has_plain_nodes(n_outputs=1) else copy(rows)
        if factors is not None:
            rows.multiply_weights(factors)
        with progress(self.verbose, "Growing trees", 1) as advance:
            (core,) = _native.fit_distributed_trees(
                Cluster(rows, [NO_SCORES] * len(rows.blocks)),
                params,
                seeds=[draw_seed(self.random_state) if samples_features else 0],
                ccp_alpha=float(self.ccp_alpha) if costs is None else 0.0,
                resampling=None,
                on_tree=advance,
            )
        if costs is not None and factors is not None:
            if to_count and self.monotonic_cst is not None:  # Clipped values tell no weights.
                core = to_count.counted(core, to_count.outcomes)
            core = priced(core, factors, costs)
            core = core.pruned(float(self.ccp_alpha)) if self.ccp_alpha else core
        if to_count:
            core = to_count.counted(core, to_count.observed_outcomes())
        traits = ColumnTraits.of_blocks(measured, core, rows.schema)
        self._keep_tree(core, rows.schema, targets, traits)
        self._keep_pruning(float(self.ccp_alpha), None)

    def _read_outcomes(self, rows: DistributedRows) -> None:
        rows.read_targets()


def unsupported_criterion(criterion: str) -> dict[str, str]:
    instead = "Histogram boosting has a loss of that name."
    return {"criterion": instead} if criterion == "absolute_error" else {}


def empty_targets(rows: DistributedRows) -> Targets:
    """Return targets without rows, for what needs only their classes and shape."""
    return Targets.without_rows([] if rows.classes is None else [rows.classes])


class DecisionTreeClassifier(BaseTreeOnDask, tree.DecisionTreeClassifier):
    """`dtrs.DecisionTreeClassifier`, with the same parameters, for Dask arrays and frames."""

    if not MYPY:
        __init__ = tree.DecisionTreeClassifier.__init__

    predict = lazy(tree.DecisionTreeClassifier.predict)
    predict_proba = lazy(tree.DecisionTreeClassifier.predict_proba)
    predict_log_proba = lazy(tree.DecisionTreeClassifier.predict_log_proba)
    score = scored(tree.DecisionTreeClassifier.score)

    def _read_outcomes(self, rows: DistributedRows) -> None:
        rows.read_labels(self.class_weight)


class DecisionTreeRegressor(BaseTreeOnDask, tree.DecisionTreeRegressor):
    """`dtrs.DecisionTreeRegressor`, with the same parameters, for Dask arrays and frames."""

    if not MYPY:
        __init__ = tree.DecisionTreeRegressor.__init__

    predict = lazy(tree.DecisionTreeRegressor.predict)
    score = scored(tree.DecisionTreeRegressor.score)
