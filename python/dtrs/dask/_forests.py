"""Random forests. Each tree is grown over all blocks, on a separate draw of their rows."""

from __future__ import annotations

from collections.abc import Callable
from itertools import pairwise
from typing import Any, Self

import numpy as np
from dask.base import is_dask_collection
from numpy.typing import ArrayLike
from sklearn.base import clone
from sklearn.utils import check_random_state

from dtrs import _native, ensemble
from dtrs._input import Schema, read_training
from dtrs._model import FittedModel
from dtrs._utils.parameters import INTEGERS, draw_seed
from dtrs._utils.progress import progress
from dtrs.dask._cluster import NO_SCORES, Cluster
from dtrs.dask._estimator import MYPY, OnDask, fit_on_worker
from dtrs.dask._lazy import lazy
from dtrs.dask._partitions import prefer_worker
from dtrs.dask._rows import DistributedRows, EarlierFit, Outcomes
from dtrs.dask._scoring import scored
from dtrs.dask._trees import empty_targets, unsupported_criterion
from dtrs.dask._workers import Workers
from dtrs.ensemble._bagging import BaseForest
from dtrs.ensemble._members import draw_states
from dtrs.ensemble._out_of_bag import mean_of
from dtrs.ensemble._sampling import UNKNOWN, draw_count


class BaseForestOnDask(OnDask, BaseForest):
    apply = lazy(BaseForest.apply)

    def fit(self, X: Any, y: Any, sample_weight: ArrayLike | None = None) -> Self:
        """Grow the trees on the current Dask cluster, or in memory if `X` is no Dask collection."""
        if not is_dask_collection(X):
            return super().fit(X, y, sample_weight)
        self._check_settings()
        return self._fit_collections(X, y, sample_weight)

    def _unsupported_parameters(self) -> dict[str, str]:
        refused = unsupported_criterion(self.criterion)
        if self.oob_score:
            refused["oob_score"] = "Call `score` with held-out rows."
        return refused

    def _earlier_fit(self) -> EarlierFit | None:
        earlier = self._earlier_model()
        if earlier is None:
            return None
        classes = earlier.classes[0] if earlier.classes else None
        return EarlierFit(earlier.schema, classes, earlier.features_with_fixed_levels())

    def _fit_gathered(self, workers: Workers, data: tuple[Any, Any, Any]) -> None:
        """Share the trees among the threads, each with the seed that it has in a local fit."""
        if self._earlier_model():
            return super()._fit_gathered(workers, data)
        seed = self.random_state
        seed = seed if isinstance(seed, INTEGERS) else draw_seed(seed) % 2**32
        shares = np.linspace(
            0, self.n_estimators, min(workers.n_threads, self.n_estimators) + 1, dtype=int
        )
        models = []
        for first, end in pairwise(shares.tolist()):
            generator = check_random_state(seed)
            draw_states(generator, first)  # Skip the seeds of the trees before this share.
            params = {"n_estimators": end - first, "random_state": generator}
            models.append(clone(self._for_workers()).set_params(**params))
        addresses = [name for name, threads in workers.threads.items() for _ in range(threads)]
        tasks = [
            workers.submit(fit_on_worker, model, *data, **prefer_worker(address))
            for model, address in zip(models, addresses, strict=False)
        ]
        parts = []
        with progress(self.verbose, "Growing trees", self.n_estimators) as advance:
            for task in tasks:
                parts.append(task.result())
                for _ in parts[-1]._samplings:
                    if advance:
                        advance()
        # Each part has kept only the values that its trees test.
        schema = workers.submit(_training_schema, data[0], self.categorical_features).result()
        trees = [tree for part in parts for tree in part._model.recoded(schema).trees]
        members = [member for part in parts for member in part._members]
        self._copy_fitted_state(parts[0])
        self._samplings = parts[0]._samplings[:1] * len(trees)
        self._keep_ensemble(FittedModel(mean_of(trees), schema, self._model.classes), members)
        return None

    def _fit_distributed(self, rows: DistributedRows) -> None:
        rows.read_features(rows.workers.tree_block_bytes)
        self._read_outcomes(rows)
        draws = None
        if self.bootstrap:
            weight = sum(rows.workers.gather(rows.workers.map(_total_weight, rows.outcomes)))
            draws = draw_count(rows.n_rows, self.max_samples, weight)
        cluster = Cluster(rows, [NO_SCORES] * len(rows.blocks))

        def grow(
            params: _native.TreeParams, seeds: list[int], on_tree: Callable[[], None] | None
        ) -> list[_native.Tree]:
            return _native.fit_distributed_trees(
                cluster,
                params,
                seeds=seeds,
                ccp_alpha=float(self.ccp_alpha),
                resampling={"draws": draws, "balances_classes": self._balances_samples()},
                on_tree=on_tree,
            )

        model, members = self._grow(grow, rows.n_rows, rows.schema, empty_targets(rows))
        self._keep_trees(model, members, UNKNOWN)

    def _read_outcomes(self, rows: DistributedRows) -> None:
        rows.read_targets()


def _training_schema(X: Any, categorical_features: Any) -> Schema:
    return read_training(X, categorical_features)[1]


def _total_weight(outcomes: Outcomes) -> float:
    y, weights = outcomes
    return float(len(y) if weights is None else weights.sum())


class RandomForestClassifier(BaseForestOnDask, ensemble.RandomForestClassifier):
    """`dtrs.RandomForestClassifier`, with the same parameters, for Dask arrays and frames."""

    if not MYPY:
        __init__ = ensemble.RandomForestClassifier.__init__

    predict = lazy(ensemble.RandomForestClassifier.predict)
    predict_proba = lazy(ensemble.RandomForestClassifier.predict_proba)
    predict_log_proba = lazy(ensemble.RandomForestClassifier.predict_log_proba)
    score = scored(ensemble.RandomForestClassifier.score)

    def _read_outcomes(self, rows: DistributedRows) -> None:
        rule: Any = None if self._balances_samples() else self.class_weight
        rows.read_labels(rule, balance_weights=True)


class RandomForestRegressor(BaseForestOnDask, ensemble.RandomForestRegressor):
    """`dtrs.RandomForestRegressor`, with the same parameters, for Dask arrays and frames."""

    if not MYPY:
        __init__ = ensemble.RandomForestRegressor.__init__

    predict = lazy(ensemble.RandomForestRegressor.predict)
    score = scored(ensemble.RandomForestRegressor.score)
