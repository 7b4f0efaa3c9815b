"""Histogram boosting. The rows' scores and derivatives stay with their blocks."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any, Self

import numpy as np
from dask.base import is_dask_collection
from numpy.typing import ArrayLike
from sklearn.base import is_classifier

from dtrs import _native, ensemble
from dtrs._input.weights import check_weights
from dtrs._utils.parameters import INTEGERS, check_parameters, integer
from dtrs.dask._cluster import Cluster
from dtrs.dask._estimator import MYPY, OnDask
from dtrs.dask._lazy import lazy
from dtrs.dask._rows import DistributedRows, EarlierFit
from dtrs.dask._scoring import scored
from dtrs.dask._stopping import Blocks, LossMonitor, hold_out, initial_scores, summary_targets
from dtrs.ensemble._hist_gradient_boosting_base import BaseHistGradientBoosting
from dtrs.ensemble._members import MAX_MEMBERS


class BaseBoostingOnDask(OnDask, BaseHistGradientBoosting):
    apply = lazy(BaseHistGradientBoosting.apply)

    def fit(
        self,
        X: Any,
        y: Any,
        sample_weight: ArrayLike | None = None,
        *,
        X_val: Any = None,
        y_val: Any = None,
        sample_weight_val: ArrayLike | None = None,
    ) -> Self:
        """Run the rounds on the current Dask cluster, or in memory if `X` is no Dask collection."""
        if not is_dask_collection(X):
            return super().fit(
                X, y, sample_weight, X_val=X_val, y_val=y_val, sample_weight_val=sample_weight_val
            )
        # A cluster takes the seeds of all rounds in advance, even if it may stop early.
        check_parameters(self, {"max_iter": (integer(1, MAX_MEMBERS),)})
        validation = X_val, y_val, sample_weight_val
        if self._has_validation(*validation) and self.scoring != "loss":
            raise ValueError(f'scoring={self.scoring!r} needs all rows in one place. Use "loss".')
        return self._fit_collections(
            X,
            y,
            sample_weight,
            validation=validation if self._has_validation(*validation) else None,
        )

    def _unsupported_parameters(self) -> dict[str, str]:
        unsupported = {}
        if self.loss == "huber":
            unsupported["loss"] = 'Use "absolute_error".'
        if self.early_stopping and self.scoring != "loss":
            unsupported["scoring"] = 'Use "loss".'
        if self.subsample < 1:
            unsupported["subsample"] = "Use 1.0, and max_features to vary the trees."
        return unsupported

    def _earlier_fit(self) -> EarlierFit | None:
        earlier = self._earlier_model()
        if earlier is None:
            return None
        return EarlierFit(earlier.schema, self._init.classes, earlier.features_with_fixed_levels())

    def _fit_distributed(
        self, rows: DistributedRows, validation: tuple[Any, Any, Any] | None = None
    ) -> None:
        self._check_rounds("max_iter")
        workers = rows.workers
        self._read_blocks(rows, getattr(self, "class_weight", None))
        init = self._init_for(rows.classes)
        template, newton = self._template(rows.schema, init), self._newton(rows.schema)
        if not (n_weighted := rows.count_weighted()):
            check_weights(np.zeros(1))  # Refuses them as a fit in memory would.
        stops_early, validation_blocks = self._stops(n_weighted, validation is not None), None
        if validation:
            validation_rows = DistributedRows(
                workers, validation, None, EarlierFit(rows.schema, rows.classes)
            )
            self._read_blocks(validation_rows, rows.class_weight)
            validation_blocks = Blocks(validation_rows.features, validation_rows.outcomes)
        elif stops_early and (size := self.validation_fraction) is not None:
            share = size / n_weighted if isinstance(size, INTEGERS) else size
            if share >= 1:
                raise ValueError(f"validation_fraction={size} would leave no rows to train on.")
            validation_blocks = hold_out(rows, share, init.split_seed)
        objective, sample = init.objective, summary_targets(rows, init.objective)
        init = init._replace(base=init.base or objective.loss().baseline(*sample))

        booster = self._booster(init, rows.schema)
        stopping = None
        if stops_early or validation:
            monitor = (
                None
                if validation_blocks is None
                else LossMonitor(workers, validation_blocks, booster)
            )
            stopping = self._stopping(
                booster,
                stops_early,
                LossMonitor(workers, Blocks(rows.features, rows.outcomes), booster).loss,
                validation=(lambda: -monitor.loss()) if monitor else None,
            )
        cluster = Cluster(rows, initial_scores(workers, rows.features, booster))
        cluster.rereads_table = False

        def fit(
            params: _native.TreeParams, seeds: list[int], on_round: Callable[..., bool]
        ) -> None:
            _native.fit_distributed_boosting(
                cluster,
                params,
                seeds=seeds,
                loss=objective.training_loss(*sample, init.base[0], booster.rounds),
                learning_rate=float(self.learning_rate),
                newton=newton,
                measure_losses=stopping is not None,
                on_round=on_round,
            )

        # The shards have taken over the rows, so there can be no second batch.
        booster.run_with(fit, rows.n_rows, template, self.max_iter, stopping, self.max_iter)
        self._keep_boosting(booster, stopping)

    def _read_blocks(self, rows: DistributedRows, class_weight: Any) -> None:
        rows.read_features(rows.workers.block_bytes)
        if is_classifier(self):
            rows.read_labels(class_weight)
        else:
            rows.read_targets()


class HistGradientBoostingClassifier(BaseBoostingOnDask, ensemble.HistGradientBoostingClassifier):
    """`dtrs.HistGradientBoostingClassifier`, with the same parameters, for Dask collections."""

    if not MYPY:
        __init__ = ensemble.HistGradientBoostingClassifier.__init__

    predict = lazy(ensemble.HistGradientBoostingClassifier.predict)
    predict_proba = lazy(ensemble.HistGradientBoostingClassifier.predict_proba)
    predict_log_proba = lazy(ensemble.HistGradientBoostingClassifier.predict_log_proba)
    decision_function = lazy(ensemble.HistGradientBoostingClassifier.decision_function)
    score = scored(ensemble.HistGradientBoostingClassifier.score)


class HistGradientBoostingRegressor(BaseBoostingOnDask, ensemble.HistGradientBoostingRegressor):
    """`dtrs.HistGradientBoostingRegressor`, with the same parameters, for Dask collections."""

    if not MYPY:
        __init__ = ensemble.HistGradientBoostingRegressor.__init__

    predict = lazy(ensemble.HistGradientBoostingRegressor.predict)
    score = scored(ensemble.HistGradientBoostingRegressor.score)
