"""A model of another library, in terms that are the same for every library."""

from __future__ import annotations

from dataclasses import dataclass, field

import numpy as np
from numpy.typing import NDArray

from dtrs._input.cells import Cells
from dtrs._input.names import Labels
from dtrs._model import Classes
from dtrs._model.fitted import Combine, Link

# A file may claim any number of features without listing them.
MAX_FEATURES = 2**24


class UnequalError(ValueError):
    """No dtrs model predicts what this one does. The message says why."""


@dataclass
class LevelSet:
    """The categories that go one way at a node. All others go the other way."""

    codes: list[int]
    go_left: bool


@dataclass
class SourceTree:
    """A binary tree's nodes, as `_native.Nodes` describes them, with the library's own codes."""

    left: NDArray[np.int64]
    right: NDArray[np.int64]
    feature: NDArray[np.int64]
    threshold: NDArray[np.float64]
    missing_left: NDArray[np.bool]
    rows: NDArray[np.uint32]
    weight: NDArray[np.float64]
    impurity: NDArray[np.float64]
    value: NDArray[np.float64]
    level_sets: dict[int, LevelSet]

    def has_threshold(self) -> NDArray[np.bool]:
        """Mark the nodes that test a threshold."""
        marks = self.left >= 0
        marks[list(self.level_sets)] = False
        return marks


@dataclass
class SourceModel:
    """Trees, how they combine (see `_native.Ensemble`), and the columns that they read."""

    trees: list[SourceTree]
    tree_weights: list[float]
    combine: Combine
    n_features: int
    labels: Labels | None
    classes: Classes  # Empty for regression.
    n_outputs: int = 1
    base_scores: list[float] = field(default_factory=list)
    link: Link = "identity"
    link_scale: float = 1.0
    # By feature, the value that each code stands for. Elsewhere a code stands for itself.
    categories: dict[int, Cells] = field(default_factory=dict)
    boolean_features: set[int] = field(default_factory=set)
    # Features that no tree tests, and that may hold anything.
    unknown_features: set[int] = field(default_factory=set)
    absent_is_missing: bool = False  # Whether that is how a sparse matrix is read.

    def set_link(self, link: Link, n_scores: int) -> None:
        """Set what a booster's scores stand for. It knows no labels, so classes are numbered."""
        self.link = link
        if link in ("logistic", "softmax"):
            self.classes = [np.arange(max(n_scores, 2))]
        else:
            self.n_outputs = n_scores
