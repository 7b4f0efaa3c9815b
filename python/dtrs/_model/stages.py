"""The scores of a boosted model after each of its rounds."""

from __future__ import annotations

from collections.abc import Iterable, Iterator

import numpy as np
from numpy.typing import ArrayLike, NDArray

from dtrs import _native
from dtrs._model.predictor import Scores


def staged_scores(
    combine: str,
    trees: list[_native.Tree],
    weights: list[float],
    start: Scores,
    features: _native._Features,
    threads: int,
) -> Iterator[Scores]:
    """Yield a new array after each round. `start` has the scores before the first."""
    if combine == "sum":
        return _staged_sums(trees, weights, start, features, threads)
    if combine == "vote":
        votes = (tree.predict_classes(features, threads) for tree in trees)
        return staged_vote_shares(votes, weights, start.shape[1])
    values = np.hstack([tree.predict_values(features, threads) for tree in trees])
    return staged_medians(values, weights)


def sum_of_rounds(
    trees: list[_native.Tree], weights: list[float], n_scores: int
) -> _native.Ensemble:
    """Return what some rounds of gradient boosting, of a tree per score, add to the scores."""
    return _native.Ensemble(trees, weights, "sum", [0.0] * n_scores)


def rounds_of_sum(
    trees: list[_native.Tree], weights: list[float], n_scores: int
) -> Iterator[_native.Ensemble]:
    for first in range(0, len(trees), n_scores):
        end = first + n_scores
        yield sum_of_rounds(trees[first:end], weights[first:end], n_scores)


def staged_vote_shares(
    votes: Iterable[NDArray[np.int64]], weights: Iterable[float], n_classes: int
) -> Iterator[Scores]:
    """Yield each class's share of the weight so far. A vote is a column of class indices."""
    weight_by_class = np.zeros(n_classes)
    total_weight = 0.0
    for vote, weight in zip(votes, weights, strict=True):
        weight_by_class = weight_by_class + weight * (vote == np.arange(n_classes))
        total_weight += weight
        yield weight_by_class / total_weight


def staged_medians(values: NDArray[np.float64], weights: ArrayLike) -> Iterator[Scores]:
    """Yield the weighted medians so far, of values that have a column per round."""
    for n_rounds in range(1, values.shape[1] + 1):
        yield weighted_medians(values[:, :n_rounds], weights)


def weighted_medians(values: NDArray[np.float64], weights: ArrayLike) -> Scores:
    """Return each row's lowest value at which the columns' weights reach half, as a column."""
    first_weights = np.asarray(weights, np.float64)[: values.shape[1]]
    return _native.weighted_medians(np.asarray(values, np.float64), first_weights.tolist())


def _staged_sums(
    trees: list[_native.Tree],
    weights: list[float],
    start: Scores,
    features: _native._Features,
    threads: int,
) -> Iterator[Scores]:
    scores = start
    for step in rounds_of_sum(trees, weights, start.shape[1]):
        scores += step.scores(features, threads)
        yield scores.copy()
