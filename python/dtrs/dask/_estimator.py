"""What the six estimators share: the choice of where to fit."""

from __future__ import annotations

from abc import abstractmethod
from collections.abc import Callable
from copy import copy
from typing import Any, ClassVar, Self, TypeVar

import numpy as np

from dtrs._estimator.fitted_parameters import keep_parameters
from dtrs._storage import is_fitted_state
from dtrs._utils.parameters import INTEGERS, Rules, check_parameters, draw_seed
from dtrs._utils.progress import progress
from dtrs.dask._rows import DistributedRows, EarlierFit, check_one_column
from dtrs.dask._workers import Workers

Method = TypeVar("Method", bound=Callable[..., Any])

# Jedi searches base classes depth first, and so finds `object.__init__` unless an estimator names
# the one that it inherits. mypy, for which this constant is true, would then check no arguments.
MYPY = False


class OnDask:
    """Takes Dask collections, and leaves any other input to the estimator that it is mixed into."""

    _rules: ClassVar[Rules]
    categorical_features: Any
    n_features_in_: int
    n_jobs: int | None
    random_state: Any
    verbose: int

    def _fit_collections(self, X: Any, y: Any, sample_weight: Any, **more: Any) -> Self:
        check_parameters(self, self._rules)
        for name, instead in self._unsupported_parameters().items():
            raise ValueError(
                f"{name}={getattr(self, name)!r} needs all rows in one place. {instead}"
            )
        with Workers(self.n_jobs) as workers:
            rows = DistributedRows(
                workers, (X, y, sample_weight), self.categorical_features, self._earlier_fit()
            )
            has_validation_rows = any(value is not None for value in more.values())
            if rows.size <= self._single_worker_bytes(workers) and not has_validation_rows:
                self._fit_gathered(workers, rows.gathered())
            else:
                self._fit_distributed(rows, **more)
        return self

    @abstractmethod
    def _unsupported_parameters(self) -> dict[str, str]:
        """Return the parameters whose values Dask cannot honour, each with what to do instead."""

    def _earlier_fit(self) -> EarlierFit | None:
        return None

    def _single_worker_bytes(self, workers: Workers) -> int:
        """Return the size up to which the whole table moves to one worker."""
        return workers.block_bytes

    def _fit_gathered(self, workers: Workers, data: tuple[Any, Any, Any]) -> None:
        model = self._for_workers(min(workers.threads.values()))
        if not isinstance(self.random_state, INTEGERS):
            # A fixed seed gives the same model if Dask has to run the task again.
            model.random_state = draw_seed(self.random_state) % 2**32
        with progress(self.verbose, "Fitting on one worker", 1) as advance:
            self._copy_fitted_state(workers.submit(fit_on_worker, model, *data).result())
            if advance:
                advance()

    @abstractmethod
    def _fit_distributed(self, rows: DistributedRows) -> None:
        pass

    def _for_workers(self, threads: int = 1) -> Any:
        """Return a copy to send to the workers, which a later fit cannot change."""
        model = copy(self)
        model.n_jobs = threads if self.n_jobs is None else self.n_jobs
        model.verbose = 0  # Nobody watches a worker's stderr.
        return model

    def _copy_fitted_state(self, fitted: OnDask) -> None:
        for name in list(filter(is_fitted_state, vars(self))):
            delattr(self, name)
        vars(self).update(
            {name: value for name, value in vars(fitted).items() if is_fitted_state(name)}
        )
        keep_parameters(self)


def fit_on_worker(model: Any, X: Any, y: Any, sample_weight: Any) -> Any:
    check_one_column(np.shape(y))
    return copy(model).fit(X, y, sample_weight)
