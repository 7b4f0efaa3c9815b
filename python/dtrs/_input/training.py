"""Rows with their targets, as the core borrows them."""

from __future__ import annotations

from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from dtrs._input.labels import EncodedLabels, encode_labels, recode_labels
from dtrs._input.schema import Schema
from dtrs._input.targets import read_targets
from dtrs._input.weights import Weights, check_weights

if TYPE_CHECKING:
    from dtrs import _native


class Targets(NamedTuple):
    """What is to be predicted."""

    y: NDArray[np.uint32] | NDArray[np.float64]  # Class indices or numbers: (rows, outputs).
    weights: Weights
    classes: list[NDArray[Any]]  # Per output; empty for regression.
    declared_classes: int = 0  # Of a category dtype, whether they occur or not.

    @classmethod
    def without_rows(cls, classes: list[NDArray[Any]], n_outputs: int = 1) -> Targets:
        """Return targets for what needs only their classes and shape."""
        return cls(np.empty((0, n_outputs)), None, classes)

    @property
    def n_classes(self) -> list[int]:
        return list(map(len, self.classes))

    @property
    def n_outputs(self) -> int:
        return int(self.y.shape[1])

    def numbered_as(self, classes: list[NDArray[Any]]) -> Targets:
        """Number labels by a model's classes. One that the model lacks comes after them all."""
        if not classes:
            return self
        labels = EncodedLabels(self.classes, self.y.astype(np.uint32, copy=False))
        return Targets(recode_labels(labels, classes), self.weights, classes)


class TrainingRows(NamedTuple):
    """What the core takes to learn from."""

    features: _native._Features
    y: NDArray[np.uint32] | NDArray[np.float64]  # Class indices or numbers: (rows, outputs).
    weights: Weights


class TrainingSet(NamedTuple):
    """A table that has been read, its targets, and the number of threads to fit on."""

    features: _native._Features
    schema: Schema
    targets: Targets
    threads: int
    sample_weights: Weights = None  # As they were given. Those of `targets` have class weights too.

    @property
    def n_rows(self) -> int:
        return len(self.targets.y)

    @property
    def rows(self) -> TrainingRows:
        return TrainingRows(self.features, self.targets.y, self.targets.weights)

    def as_observed(self) -> TrainingSet:
        """Return the rows with their sample weights alone, for figures that people will read."""
        return self.with_weights(self.sample_weights)

    def with_class_factors(self, factors: NDArray[np.float64]) -> TrainingSet:
        """Multiply each row's weight by its class's factor. A class beyond them has the mean."""
        labels = np.asarray(self.targets.y[:, 0], np.uint32)
        by_row = np.append(factors, factors.mean()).take(labels, mode="clip")
        weights = check_weights(self.targets.weights)
        return self.with_weights(by_row if weights is None else weights * by_row)

    def with_weights(self, weights: Weights) -> TrainingSet:
        return self._replace(targets=self.targets._replace(weights=weights))


def read_for_model(
    y: Any, n_rows: int, classes: list[NDArray[Any]], n_outputs: int
) -> NDArray[np.uint32] | NDArray[np.float64]:
    """Read targets, or labels as indices into a model's classes, shaped (rows, outputs)."""
    if not classes:
        targets = read_targets(y, n_rows)
        check_outputs(targets.shape[1], n_outputs)
        return targets
    labels = encode_labels(y, n_rows)
    check_outputs(len(labels.classes), n_outputs)
    return recode_labels(labels, classes)


def check_outputs(given: int, fitted: int) -> None:
    if given != fitted:
        raise ValueError(f"y has {given} output(s), but the model was fitted on {fitted}.")
