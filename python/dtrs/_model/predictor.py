"""What an estimator asks for predictions.

That is nearly always its `FittedModel`. The other predictors exist because AdaBoost can boost any
estimator, and gradient boosting can start from one.
"""

from __future__ import annotations

from abc import ABC, abstractmethod
from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property
from typing import Any, TypeAlias

import numpy as np
from numpy.typing import NDArray

from dtrs import _native

Classes: TypeAlias = list[NDArray[Any]]  # Each output's sorted labels; empty for regression.
Scores: TypeAlias = NDArray[np.float64]  # Shaped (rows, scores).


@dataclass(slots=True)
class Caller:
    """Who wants a table read and predicted."""

    name: str | None = None  # For messages. None silences the warnings about the table.
    n_jobs: int | None = 1


class Predictor(ABC):
    """Turns rows into scores, and scores into predictions and classes."""

    classes: Classes

    @abstractmethod
    def scores(self, X: Any, caller: Caller) -> Scores:
        """Return each row's scores, before the link."""

    @abstractmethod
    def staged_scores(self, X: Any, caller: Caller) -> Iterator[Scores]:
        """Yield a new array of the scores after each round of boosting."""

    @abstractmethod
    def link(self, scores: Scores) -> Scores:
        """Return the targets or the class probabilities that scores stand for."""

    @abstractmethod
    def row_predictions(self, row: Any) -> list[float]:
        """Return what `predictions` would, for one row of raw values."""

    @abstractmethod
    def row_class_indices(self, row: Any) -> list[int]:
        """Return what `class_indices` would, for one row of raw values."""

    @cached_property
    def decision_rule(self) -> _native.DecisionRule:
        return _native.DecisionRule([len(labels) for labels in self.classes])

    def predictions(self, X: Any, caller: Caller) -> Scores:
        """Return each row's targets, or its class probabilities with the outputs end to end."""
        return self.link(self.scores(X, caller))

    def class_indices(self, X: Any, caller: Caller) -> NDArray[np.int64]:
        """Return the class that each row is given, shaped (rows, outputs)."""
        return self.decide(self.scores(X, caller))

    def decide(self, scores: Scores) -> NDArray[np.int64]:
        """Return the class indices that scores stand for, shaped (rows, outputs)."""
        return self.decision_rule.decide(np.ascontiguousarray(scores, np.float64))
