"""The loop of gradient boosting, and what both kinds of it do with the fitted model."""

from __future__ import annotations

from abc import abstractmethod
from collections import deque
from collections.abc import Callable, Iterator
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import ArrayLike, NDArray
from sklearn.base import ClassifierMixin
from sklearn.dummy import DummyClassifier, DummyRegressor

from dtrs import _native
from dtrs._input import Schema, n_rows
from dtrs._input.labels import warn_if_mostly_distinct
from dtrs._utils.progress import progress
from dtrs._model.shap import NotAdditiveError, Scale, TreeSum
from dtrs._utils.threads import thread_count
from dtrs._input.weights import check_weights, read_weights, weigh_classes
from dtrs.ensemble._base import BaseEnsemble, Scores
from dtrs.ensemble._members import Member, Model, core_seeds, draw_states
from dtrs.ensemble._objective import Objective
from dtrs.ensemble._targets import read_one_label, read_one_target
from dtrs.ensemble._stopping import Rows
from dtrs.tree import DecisionTreeRegressor
from dtrs.tree._base import Targets

Classes = NDArray[Any] | None

# The rounds of one call to the core, which takes their seeds in advance. A limit that early
# stopping never reaches then costs nothing.
_BATCH = 10_000

# What the scores are, by link and link scale.
_SCALES: dict[tuple[str, float], Scale] = {
    ("identity", 1.0): "prediction",
    ("exp", 1.0): "log of the prediction",
    ("logistic", 1.0): "log odds",
}


class Origin(NamedTuple):
    """What the first fit decides, and `warm_start` keeps."""

    objective: Objective
    classes: Classes
    split_seed: int  # Chooses the rows that are held out.
    base: list[float]
    init: Any = None  # A fitted estimator whose scores are added to `base`.
    is_zero: bool = False  # Whether `base` is zero by request.

    def scores(self, X: Callable[[], Any], rows: int) -> Scores:
        """Return the scores before the first round. Only `init` needs the user's table."""
        if self.init is None:
            return np.tile(self.base, (rows, 1))
        return self.objective.scores_of(self.init, X())

    def stage(self, trees: list[_native.Tree], weights: list[float]) -> _native.Ensemble:
        """Return what one round adds to the scores."""
        return _native.Ensemble(trees, weights, "sum", [0.0] * len(self.base))


class Losses(NamedTuple):
    """A round's mean losses: on its own rows, and on those that it left out, before and after."""

    training: float
    left_out_before: float
    left_out_after: float


class Booster:
    """A model in the making, and the rows whose scores follow it from round to round."""

    def __init__(self, estimator: BaseBoosting, origin: Origin, schema: Schema) -> None:
        earlier = estimator._earlier_model()
        self.estimator, self.origin, self.schema = estimator, origin, schema
        self.trees = earlier.recoded(schema).core.trees if earlier else []
        self.weights = earlier.core.weights if earlier else []
        self.members = list(earlier.members) if earlier else []
        self._followed: list[tuple[Rows, Scores, int]] = []

    @property
    def rounds(self) -> int:
        return len(self.trees) // len(self.origin.base)

    def model(self) -> Model:
        objective = self.origin.objective
        core = _native.Ensemble(
            self.trees, self.weights, "sum", self.origin.base, objective.link, objective.link_scale
        )
        return Model(core, self.schema, list(self.members), classes=[])

    def scores(self, rows: Rows) -> Scores:
        """Return the scores so far, summed in the order in which boosting sums them."""
        threads = thread_count(self.estimator.n_jobs, len(rows.y) * len(self.trees))
        if self.trees and self.origin.init is None:
            return self.model().core.scores(rows.features, threads)
        scores = self.origin.scores(lambda: rows.X, len(rows.y))
        for stage in stages(self.origin, self.trees, self.weights):
            scores += stage.scores(rows.features, threads)
        return scores

    def follow(self, rows: Rows) -> Scores:
        """Return the rows' scores, in an array that each round updates."""
        scores = self.scores(rows)
        self._followed.append((rows, scores, thread_count(self.estimator.n_jobs, len(rows.y))))
        return scores

    def follow_loss(self, rows: Rows) -> Callable[[], float]:
        """Return a function that gives the rows' mean loss after the latest round."""
        loss, scores = self.origin.objective.loss(), self.follow(rows)
        return lambda: loss.mean(rows.y, scores, rows.weights)

    def run(
        self,
        training: Rows,
        template: DecisionTreeRegressor,
        total_rounds: int,
        should_stop: Callable[[Losses], bool] | None,
        subsample: float = 1.0,
        newton: _native.Newton | None = None,
    ) -> None:
        """Boost on rows in memory."""
        estimator, rows = self.estimator, len(training.y)
        # A round's trees are grown side by side.
        cells = rows * self.schema.n_features * len(self.origin.base)
        start = self.origin.base[0] if self.origin.init is None else None

        def fit(
            params: _native.TreeParams, seeds: list[int], on_round: Callable[..., bool]
        ) -> None:
            objective = self.origin.objective
            is_constant = not self.trees and self.origin.init is None
            _native.fit_boosting(
                training.features,
                training.y,
                training.weights,
                params,
                thread_count(estimator.n_jobs, cells),
                seeds=seeds,
                ccp_alpha=float(template.ccp_alpha),
                loss=objective.training_loss(training.y, training.weights, start, self.rounds),
                start=np.array([self.origin.base]) if is_constant else self.scores(training),
                learning_rate=float(estimator.learning_rate),
                subsample=float(subsample),
                newton=newton,
                measure=should_stop is not None,
                on_round=on_round,
            )

        self.run_with(fit, rows, template, total_rounds, should_stop, _BATCH)

    def run_with(
        self,
        fit: Callable[[_native.TreeParams, list[int], Callable[..., bool]], None],
        rows: int,
        template: DecisionTreeRegressor,
        total_rounds: int,
        should_stop: Callable[[Losses], bool] | None,
        batch: int,
    ) -> None:
        """Have `fit` boost until there are `total_rounds`, or `should_stop` says so after one.

        `fit` gets `batch` rounds at a time, and goes on from the trees so far as a warm start does.
        """
        estimator = self.estimator
        if self.rounds >= total_rounds:
            return
        learning_rate, stopped = float(estimator.learning_rate), False
        states: deque[int] = deque()

        def on_round(trees: list[_native.Tree], *losses: float) -> bool:
            nonlocal stopped
            weights = [learning_rate] * len(trees)
            self.trees += trees
            self.weights += weights
            self.members += [Member(template, states.popleft())] * len(trees)
            for followed, scores, threads in self._followed:
                scores += self.origin.stage(trees, weights).scores(followed.features, threads)
            if advance:
                advance()
            stopped = should_stop is not None and bool(should_stop(Losses(*losses)))
            return stopped

        params = template._params(rows, self.schema, Targets(np.empty((0, 1)), None, []))
        with progress(estimator.verbose, "Boosting", total_rounds - self.rounds) as advance:
            while not stopped and (left := total_rounds - self.rounds):
                # The split's seed is the first that was drawn.
                drawn = draw_states(estimator.random_state, min(left, batch), 1 + self.rounds)
                states.extend(drawn)
                fit(params, core_seeds(drawn), on_round)


def stages(
    origin: Origin, trees: list[_native.Tree], weights: list[float]
) -> Iterator[_native.Ensemble]:
    width = len(origin.base)
    for at in range(0, len(trees), width):
        yield origin.stage(trees[at : at + width], weights[at : at + width])


class BaseBoosting(BaseEnsemble):
    """Scores that are a start plus the shrunken values of regression trees."""

    _origin: Origin
    learning_rate: float

    @property
    def estimators_(self) -> NDArray[np.object_]:
        """The regression trees, shaped (rounds, trees per round) and made on first use."""
        trees = self._fitted().estimators
        return np.fromiter(trees, object, len(trees)).reshape(-1, self.n_trees_per_iteration_)

    @abstractmethod
    def _objective(self, classes: Classes) -> Objective:
        pass

    def _importances(self, tree: _native.Tree, weight: float) -> NDArray[np.float64]:
        return tree.impurity_decreases()

    def _tree_sum(self) -> TreeSum:
        model, origin = self._fitted(), self._origin
        scale = _SCALES.get((origin.objective.link, origin.objective.link_scale), "score")
        classes = [] if origin.classes is None else [origin.classes]
        total = TreeSum(model.core, model.schema, classes, scale)
        if origin.init is None:
            return total
        is_dummy = isinstance(origin.init, DummyClassifier | DummyRegressor)
        if not is_dummy or origin.init.strategy == "stratified":
            raise NotAdditiveError(f"this one starts from a {type(origin.init).__name__} as init")
        start = origin.scores(lambda: np.zeros((1, model.schema.n_features)), 1)
        return total._replace(view=lambda scores: scores + start)

    def _read_rows(
        self,
        X: Any,
        features: _native._Features,
        y: Any,
        sample_weight: ArrayLike | None,
        known: Classes,
        class_weight: Any = None,
    ) -> tuple[Rows, Classes]:
        rows = n_rows(features)
        weights = check_weights(read_weights(sample_weight, rows))
        if not isinstance(self, ClassifierMixin):
            targets = read_one_target(y, rows)
            self._objective(None).check(targets)
            return Rows(X, features, targets, weights), None
        labels = read_one_label(y, rows, None if known is None else [known])
        if known is None:
            warn_if_mostly_distinct(labels)
        weights = check_weights(weigh_classes(weights, class_weight, labels))
        return Rows(X, features, labels.codes[:, 0].astype(np.float64), weights), labels.classes[0]

    def _begin(
        self, X: Any, y: Any, sample_weight: ArrayLike | None, limit: str, class_weight: Any = None
    ) -> tuple[Rows, Schema, Origin]:
        """Read the training data. The origin of a new model is yet to be given its start."""
        self._check_rounds(limit)
        features, schema = self._read_training(X)
        known = self._origin.classes if self._earlier_model() else None
        rows, classes = self._read_rows(X, features, y, sample_weight, known, class_weight)
        return rows, schema, self._origin_for(classes)

    def _check_rounds(self, limit: str) -> None:
        if self._earlier_model() and getattr(self, limit) < (done := self._rounds()):
            raise ValueError(
                f"{limit}={getattr(self, limit)} must be larger than or equal to the {done} rounds "
                "fitted so far when warm_start=True."
            )

    def _origin_for(self, classes: Classes) -> Origin:
        objective = self._objective(classes)
        if not self._earlier_model():
            return Origin(objective, classes, draw_states(self.random_state, 1)[0], [])
        before = self._origin.objective
        if (objective.link, objective.link_scale) != (before.link, before.link_scale):
            raise ValueError(
                f"warm_start cannot go on with loss={objective.name!r} from loss={before.name!r}, "
                "whose scores are on another scale."
            )
        return self._origin._replace(objective=objective)

    def _rounds(self) -> int:
        return len(self._fitted().members) // self.n_trees_per_iteration_

    def _keep_rounds(self, booster: Booster) -> None:
        self._origin = booster.origin
        self.n_trees_per_iteration_ = len(booster.origin.base)
        if booster.origin.classes is not None:
            self.classes_ = booster.origin.classes
        self._keep(booster.model())

    def _scores(self, X: Any) -> Scores:
        scores = self._fitted().core.scores(*self._read(X))
        if self._origin.init is not None:
            scores += self._origin.scores(lambda: X, len(scores))
        return scores

    def _predictions(self, X: Any) -> Scores:
        core = self._fitted().core
        if self._origin.init is None:
            return core.predict(*self._read(X))
        return core.link(self._scores(X))

    def _stages(self, X: Any) -> Iterator[Scores]:
        features, threads = self._read(X)
        scores = self._origin.scores(lambda: X, n_rows(features))
        for stage in stages(self._origin, self._model.core.trees, self._model.core.weights):
            scores += stage.scores(features, threads)
            yield scores.copy()

    def _compute_partial_dependence_recursion(
        self, grid: NDArray[Any], target_features: NDArray[np.integer]
    ) -> NDArray[np.float64]:
        """Serve `sklearn.inspection.partial_dependence`, which leaves out the start."""
        if self._origin.init is not None:
            raise ValueError("The 'recursion' method cannot see into init. Use method='brute'.")
        total = np.zeros((self.n_trees_per_iteration_, len(grid)))
        weights = self._model.core.weights
        for at, tree in enumerate(self._model.structures()):
            dependence = tree._partial_dependence(grid, target_features)[0]
            total[at % len(total)] += weights[at] * dependence
        return total
