"""How well scores rank rows: the gains curve, the area under the ROC curve, and lift."""

from __future__ import annotations

import math
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

TOP_SHARE = 0.1  # Lift is quoted for this share of the rows.


class Ranking(NamedTuple):
    """Groups of rows, by falling score. Rows in a group are tied, and are taken in any order."""

    rows: NDArray[Any]
    events: NDArray[Any]  # For a numeric target, its sum.

    @classmethod
    def by_score(cls, scores: NDArray[Any], rows: NDArray[Any], events: NDArray[Any]) -> Ranking:
        """Rank rows, or groups of them, and merge those of equal score."""
        groups = np.unique(-scores, return_inverse=True)[1]
        return cls(np.bincount(groups, rows), np.bincount(groups, events))

    def cumulative_shares(self) -> NDArray[np.float64]:
        """Return the share of the rows taken: none, and then after each group."""
        return np.append(0.0, self.rows.cumsum() / self.rows.sum())

    def cumulative_gains(self) -> NDArray[np.float64]:
        """Return the share of the events that those rows hold. There must be some events."""
        return np.append(0.0, self.events.cumsum() / self.events.sum())

    def lift(self, share: float = TOP_SHARE) -> float:
        """Return the event rate in the top share of the rows, over that in all; NaN without any."""
        if not self.events.any():
            return math.nan
        return float(np.interp(share, self.cumulative_shares(), self.cumulative_gains())) / share

    def auc(self) -> float:
        """Return the chance that an event outranks another row; NaN without both kinds."""
        others = self.rows - self.events
        pairs = self.events.sum() * others.sum()
        if pairs <= 0:
            return math.nan
        return float(self.events @ (others.sum() - others.cumsum() + others / 2) / pairs)
