"""Where gradient boosting starts from."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from dtrs._model import Scores
from dtrs._storage import register_named_tuple
from dtrs.ensemble._objective import Objective


@register_named_tuple("origin")
class BoostingInit(NamedTuple):
    """What the first fit decides, and `warm_start` keeps."""

    objective: Objective
    classes: NDArray[Any] | None
    split_seed: int  # Chooses the rows that are held out.
    base: list[float]  # The constant scores before the first round; empty until they are known.
    estimator: Any = None  # The fitted `init`, whose scores take the place of `base`.
    is_zero: bool = False  # Whether `base` is zero by request.

    def scores(self, table: Callable[[], Any], n_rows: int) -> Scores:
        """Return the scores before the first round. Only an estimator needs the user's table."""
        if self.estimator is None:
            return np.tile(self.base, (n_rows, 1))
        return self.objective.scores_of(self.estimator, table())
