"""The AUC and lift of a model's probabilities of one class, gathered batch by batch."""

from typing import Any

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray
from scipy.special import logit

from dtrs._show.ranking import TOP_SHARE, Ranking

# Rows whose log odds agree to so many decimals count as tied, which bounds the memory.
_DECIMALS = 5
_PROBABILITIES_AT_ONCE = 10_000_000


class EventRanking:
    def __init__(self, event: Any) -> None:
        self._event = event
        self._scores = np.empty(0)  # Distinct, and rising.
        self._rows: NDArray[Any] = np.empty(0)
        self._events: NDArray[Any] = np.empty(0)

    def add(self, model: Any, X: pa.Table, actual: NDArray[Any]) -> None:
        scores = np.round(logit(self._probabilities(model, X)), _DECIMALS)
        self._scores, groups = np.unique(np.append(self._scores, scores), return_inverse=True)
        self._rows = np.bincount(groups, np.append(self._rows, np.ones(len(actual))))
        self._events = np.bincount(groups, np.append(self._events, actual == self._event))

    def __str__(self) -> str:
        ranking, name = Ranking(self._rows[::-1], self._events[::-1]), repr(self._event)
        if np.isnan(auc := ranking.auc()):
            return (
                f"AUC and lift are undefined: they need rows that are {name} and rows that are not"
            )
        lift = ranking.lift()
        return (
            f"AUC {auc:.4f} (for {name}; guessing: 0.5)\n"
            f"Lift {lift:.2f} (the top {TOP_SHARE:.0%} of the rows hold {lift * TOP_SHARE:.1%} "
            f"of all {name})"
        )

    def _probabilities(self, model: Any, X: pa.Table) -> NDArray[np.float64]:
        classes = model.classes_.tolist()
        if self._event not in classes:  # A fold may lack a rare class.
            return np.zeros(len(X))
        column, step = classes.index(self._event), _PROBABILITIES_AT_ONCE // len(classes) + 1
        parts = (X.slice(start, step) for start in range(0, len(X), step))
        shares = np.concatenate([model.predict_proba(part)[:, column].copy() for part in parts])
        return np.asarray(np.clip(shares, 0.0, 1.0))
