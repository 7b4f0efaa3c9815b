"""`score` on Dask collections."""

from functools import wraps
from typing import Any, cast

import numpy as np
from dask.base import is_dask_collection
from sklearn.base import is_classifier
from sklearn.utils.validation import check_is_fitted

from dtrs._weights import check_weights, read_weights
from dtrs.dask._estimator import Method, OnDask
from dtrs.dask._partitions import Partitions, join
from dtrs.dask._team import Team
from dtrs.ensemble._reading import read_one_target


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
    team = Team(estimator.n_jobs)
    partitions = Partitions(team, X, y, sample_weight)
    partitions.count()
    blocks, model = (
        partitions.blocks(len(partitions.X)),
        team.share(estimator._for_workers()),
    )
    lists = zip(*((block.parts, block.y, block.weights) for block in blocks), strict=True)
    weights, errors, means, variances = np.array(
        team.gather(team.map(_errors, *lists, model=model))
    ).T
    if not weights.any():
        raise ValueError("sample_weight must be finite, and not all zero.")
    error = np.average(errors, weights=weights)
    if is_classifier(estimator):
        return float(1 - error)
    variance = np.average(
        variances + (means - np.average(means, weights=weights)) ** 2, weights=weights
    )
    return float(1 - error / variance if variance else error == 0)


def _errors(parts: list[Any], y: Any, sample_weight: Any, model: Any) -> tuple[Any, ...]:
    """Return some rows' weight, their mean error, and their targets' mean and variance."""
    X, weights = join(parts), read_weights(sample_weight, len(y))
    if weights is not None and not weights.any():
        return 0, 0, 0, 0
    weight = len(y) if weights is None else weights.sum()
    if is_classifier(model):
        return weight, 1 - model.score(X, y, weights), 0, 0
    targets = read_one_target(y, len(y))
    mean = np.average(targets, weights=check_weights(weights))
    error, variance = (
        np.average((targets - own) ** 2, weights=weights) for own in (model.predict(X), mean)
    )
    return weight, error, mean, variance
