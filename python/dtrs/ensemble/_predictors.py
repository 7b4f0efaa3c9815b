"""Predictors in which an estimator has a part, where a `FittedModel` has only trees."""

from __future__ import annotations

from collections import deque
from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property
from math import nan
from typing import Any

import numpy as np
from numpy.typing import NDArray
from scipy.special import softmax
from sklearn.utils.validation import validate_data

from dtrs import _native
from dtrs._input.names import Labels
from dtrs._input.row import row_values
from dtrs._input.subsets import with_rows
from dtrs._model import Caller, Classes, FittedModel, Predictor, Scores
from dtrs._model.stages import staged_medians, staged_scores, staged_vote_shares, weighted_medians
from dtrs.ensemble._boosting_init import BoostingInit
from dtrs.ensemble._targets import read_labels


@dataclass
class _TablePredictor(Predictor):
    """Estimators take only tables, so a single row is made into one."""

    owner: Any  # The fitted ensemble, for the names and the number of its features.
    classes: Classes

    def row_predictions(self, row: Any) -> list[float]:
        return list(self.predictions(self._as_table(row), Caller())[0].tolist())

    def row_class_indices(self, row: Any) -> list[int]:
        return list(self.class_indices(self._as_table(row), Caller())[0].tolist())

    def _as_table(self, row: Any) -> Any:
        names = list(getattr(self.owner, "feature_names_in_", []))
        values = row_values(row, Labels(names, are_names=True), self.owner.n_features_in_)
        values = [nan if value is None else value for value in values]
        if not names:
            return [values]
        import pandas

        return pandas.DataFrame([values], columns=names)


@dataclass
class _BoostedEstimators(_TablePredictor):
    """AdaBoost's rounds of an estimator that is not one of dtrs's CART trees."""

    estimators: list[Any]
    weights: NDArray[np.float64]

    def _predictions_by_round(self, X: Any) -> Iterator[NDArray[Any]]:
        X = with_rows(X)
        validate_data(self.owner, X, reset=False, skip_check_array=True)
        return (estimator.predict(X) for estimator in self.estimators)


class EstimatorVote(_BoostedEstimators):
    """The scores are the classes' shares of the rounds' weighted vote."""

    def scores(self, X: Any, caller: Caller) -> Scores:
        return deque(self.staged_scores(X, caller), maxlen=1).pop()

    def staged_scores(self, X: Any, caller: Caller) -> Iterator[Scores]:
        votes = (
            read_labels(labels, len(labels), self.classes).codes.astype(np.int64)
            for labels in self._predictions_by_round(X)
        )
        return staged_vote_shares(votes, self.weights, len(self.classes[0]))

    def link(self, scores: Scores) -> Scores:
        return np.asarray(softmax(scores * vote_link_scale(scores.shape[1]), axis=1))


class EstimatorMedian(_BoostedEstimators):
    """The score is the weighted median of the rounds' predictions."""

    def scores(self, X: Any, caller: Caller) -> Scores:
        return weighted_medians(np.column_stack(list(self._predictions_by_round(X))), self.weights)

    def staged_scores(self, X: Any, caller: Caller) -> Iterator[Scores]:
        return staged_medians(np.column_stack(list(self._predictions_by_round(X))), self.weights)

    def link(self, scores: Scores) -> Scores:
        return scores


@dataclass
class _OtherScores(_TablePredictor):
    """Scores from elsewhere, which are linked and decided as a model's own are."""

    model: FittedModel

    @cached_property
    def decision_rule(self) -> _native.DecisionRule:
        return self.model.decision_rule

    def link(self, scores: Scores) -> Scores:
        return self.model.link(scores)


@dataclass
class TreesAfterInit(_OtherScores):
    """Gradient boosting whose scores start from those of the estimator `init`."""

    init: BoostingInit

    def scores(self, X: Any, caller: Caller) -> Scores:
        scores = self.model.scores(X, caller)
        return scores + self.init.scores(lambda: X, len(scores))

    def staged_scores(self, X: Any, caller: Caller) -> Iterator[Scores]:
        features, threads = self.model.read(X, caller)
        start = self.init.objective.scores_of(self.init.estimator, X)
        trees, weights = self.model.trees, self.model.tree_weights
        return staged_scores("sum", trees, weights, start, features, threads)


@dataclass
class KnownScores(_OtherScores):
    """A model that answers for one table from scores that early stopping has kept up to date."""

    table: Any
    table_scores: Scores

    def scores(self, X: Any, caller: Caller) -> Scores:
        return self.table_scores.copy() if X is self.table else self.model.scores(X, caller)

    def staged_scores(self, X: Any, caller: Caller) -> Iterator[Scores]:
        return self.model.staged_scores(X, caller)


def vote_link_scale(n_classes: int) -> float:
    """Return the factor from shares of AdaBoost's vote to log probabilities."""
    return n_classes / max(1, n_classes - 1) ** 2
