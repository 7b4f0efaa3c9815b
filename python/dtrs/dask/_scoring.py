"""`score` on Dask collections."""

from functools import wraps
from typing import Any, cast

import numpy as np
from dask.base import is_dask_collection
from sklearn.base import is_classifier
from sklearn.utils.validation import check_is_fitted

from dtrs._scores import check_outputs
from dtrs.dask._estimator import Method, OnDask
from dtrs.dask._partitions import Partitions, join
from dtrs.dask._rows import block_targets, block_weights
from dtrs.dask._team import Team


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
    with Team(estimator.n_jobs) as team:
        partitions = Partitions(team, X, y, sample_weight)
        partitions.count()
        blocks, model = partitions.blocks(len(partitions.X)), team.share(estimator._for_workers())
        lists = zip(*((block.parts, block.y, block.weights) for block in blocks), strict=True)
        found = team.gather(team.map(_errors, *lists, model=model))
    weights, errors, means, spreads = np.array(found).T
    if not weights.any():
        raise ValueError("sample_weight must be finite, and not all zero.")
    if is_classifier(estimator):
        return float(1 - np.average(errors, weights=weights))
    offsets = means - np.average(means, weights=weights)
    error, spread = (_rms(own, weights) for own in (errors, np.hypot(spreads, offsets)))
    return float(1 - np.square(error / spread) if spread else error == 0)


def _errors(parts: list[Any], y: Any, sample_weight: Any, model: Any) -> tuple[Any, ...]:
    """Return some rows' weight, their error, and their targets' mean and standard deviation."""
    X, weights = join(parts), block_weights(sample_weight, len(y))
    if not (weight := len(y) if weights is None else weights.sum()):
        return 0, 0, 0, 0
    if is_classifier(model):
        return weight, 1 - model.score(X, y, weights), 0, 0
    targets, _ = block_targets(y, None)
    check_outputs(1, getattr(model, "n_outputs_", 1))
    mean = np.average(targets, weights=weights)
    return weight, _rms(targets - model.predict(X), weights), mean, _rms(targets - mean, weights)


def _rms(values: Any, weights: Any) -> float:
    """Return the root mean square, even where the squares are beyond the range of doubles."""
    unit = np.abs(values).max() or 1.0
    return float(unit * np.sqrt(np.average((values / unit) ** 2, weights=weights)))
