"""What the cases of one run share: its options, and the models fitted so far."""

import sys
from collections.abc import Callable
from dataclasses import dataclass, field
from functools import lru_cache
from typing import Any, NamedTuple

from benchmarks.measure import best_time
from benchmarks.report import Row, at_least, duration


class Group(NamedTuple):
    """Cases by name. A case takes the `Run` and yields report rows."""

    description: str
    cases: dict[str, Callable]


class Data(NamedTuple):
    X: Any
    y: Any
    X_test: Any
    y_test: Any
    kind: str


@dataclass(frozen=True, eq=False)
class Fit:
    """A workload, from the run's scale to `Data`, and each library's builder of a model for it."""

    workload: Callable[[float], Data]
    builders: dict[str, Callable]
    params: dict[str, Any]


class Timed(NamedTuple):
    seconds: float
    score: float
    model: Any


@lru_cache(maxsize=1)
def load(workload, scale):
    return workload(scale)


@dataclass
class Run:
    peers: list[str]
    scale: float = 1.0
    fits: dict = field(default_factory=dict)

    def data(self, fit):
        return load(fit.workload, self.scale)

    def fitted(self, fit, library):
        """Time a library's fit, once per run: the prediction cases reuse the slow peers' models."""
        if (fit, library) not in self.fits:
            data = self.data(fit)
            model = fit.builders[library](data.kind, **fit.params)
            seconds = best_time(lambda: model.fit(data.X, data.y))
            self.fits[fit, library] = Timed(seconds, model.score(data.X_test, data.y_test), model)
        return self.fits[fit, library]

    def race(self, measure, peers, targets):
        """Yield a row per peer. `targets` has the ratio to reach by peer's name or "fastest"."""
        ours, theirs = measure("dtrs"), {}
        for peer in (peer for peer in peers if peer in self.peers):
            try:
                theirs[peer] = measure(peer)
            except ModuleNotFoundError as error:
                print(f"Skipping {peer}: {error}", file=sys.stderr)
                self.peers.remove(peer)
        if not theirs:
            yield Row(duration(ours.seconds), scores=(ours.score,))
        fastest = min(theirs, key=lambda peer: theirs[peer].seconds, default=None)
        for peer, timed in theirs.items():
            target = targets.get(peer, targets.get("fastest") if peer == fastest else None)
            yield Row(
                duration(ours.seconds),
                peer,
                duration(timed.seconds),
                timed.seconds / ours.seconds,
                at_least(target),
                (ours.score, timed.score),
            )
