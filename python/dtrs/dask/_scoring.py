"""`score` on Dask collections."""

from functools import wraps
from typing import Any, NamedTuple, cast

import numpy as np
from dask.base import is_dask_collection
from sklearn.base import is_classifier
from sklearn.utils.validation import check_is_fitted

from dtrs._input.training import check_outputs
from dtrs.dask._estimator import Method, OnDask
from dtrs.dask._partitions import Partitions, join
from dtrs.dask._rows import block_targets, block_weights
from dtrs.dask._workers import Workers


class BlockScore(NamedTuple):
    weight: float
    error: float  # The share of wrong labels, or the root mean squared error.
    target_mean: float = 0.0
    target_deviation: float = 0.0


def scored(local: Method) -> Method:
    """Make `score` take Dask collections."""

    @wraps(local)
    def score(self: OnDask, X: Any, y: Any, sample_weight: Any = None) -> Any:
        if is_dask_collection(X):
            return _score(self, X, y, sample_weight)
        return local(self, X, y, sample_weight)

    return cast(Method, score)


def _score(estimator: OnDask, X: Any, y: Any, sample_weight: Any) -> float:
    check_is_fitted(estimator)
    with Workers(estimator.n_jobs) as workers:
        partitions = Partitions(workers, X, y, sample_weight)
        partitions.count()
        blocks = partitions.blocks(len(partitions.X))
        scores = workers.map(
            _score_block,
            [block.parts for block in blocks],
            [block.y for block in blocks],
            [block.weights for block in blocks],
            model=workers.share(estimator._for_workers()),
        )
        weights, errors, means, deviations = np.array(workers.gather(scores)).T
    if not weights.any():
        raise ValueError("sample_weight must be finite, and not all zero.")
    if is_classifier(estimator):
        return float(1 - np.average(errors, weights=weights))
    offsets = means - np.average(means, weights=weights)
    error = _rms(errors, weights)
    deviation = _rms(np.hypot(deviations, offsets), weights)  # By the law of total variance.
    if deviation == 0:  # Constant targets score 1 or 0, as in scikit-learn.
        return float(error == 0)
    return float(1 - np.square(error / deviation))


def _score_block(parts: list[Any], y: Any, sample_weight: Any, model: Any) -> BlockScore:
    X, weights = join(parts), block_weights(sample_weight, len(y))
    weight = len(y) if weights is None else weights.sum()
    if weight == 0:
        return BlockScore(weight, error=0.0)
    if is_classifier(model):
        return BlockScore(weight, error=1 - model.score(X, y, weights))
    targets, _ = block_targets(y, None)
    check_outputs(1, getattr(model, "n_outputs_", 1))
    mean = float(np.average(targets, weights=weights))
    error = _rms(targets - model.predict(X), weights)
    return BlockScore(weight, error, mean, _rms(targets - mean, weights))


def _rms(values: Any, weights: Any) -> float:
    """Return the root mean square, even where the squares are beyond the range of doubles."""
    unit = np.abs(values).max() or 1.0
    return float(unit * np.sqrt(np.average((values / unit) ** 2, weights=weights)))
