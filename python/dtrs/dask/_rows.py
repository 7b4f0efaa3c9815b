"""From a user's collections to blocks of features, targets and weights that the core reads."""

from __future__ import annotations

from collections.abc import Callable
from math import ceil
from typing import Any, NamedTuple, TypeAlias

import numpy as np
from distributed import Future
from numpy.typing import NDArray

from dtrs import _native
from dtrs._input import Schema
from dtrs._input.cells import factorize
from dtrs._input.labels import EncodedLabels, encode_labels, recode_labels, warn_if_mostly_distinct
from dtrs._input.targets import read_targets
from dtrs._input.training import TrainingRows
from dtrs._input.weights import (
    ClassWeight,
    Weights,
    balanced_weights,
    check_weights,
    read_weights,
    weigh_classes,
)
from dtrs._model.column_traits import ColumnTraits
from dtrs.dask._partitions import Block, Partitions, join, prefer_worker, rows_of_partition
from dtrs.dask._schema import (
    count_levels,
    extend,
    learn_schema,
    merge_summaries,
    summarize,
    unordered,
)
from dtrs.dask._workers import Workers
from dtrs.ensemble._targets import read_labels, read_one_target

Classes: TypeAlias = NDArray[Any] | None
# A block's targets or class indices, and its weights.
Outcomes: TypeAlias = tuple[NDArray[np.float64], Weights]

# A row's target, weight and bookkeeping.
_EXTRA_ROW_BYTES = 48


class EarlierFit(NamedTuple):
    """What an earlier fit has fixed."""

    schema: Schema
    classes: Classes
    # The features that later rows cannot add values to. None if they are only to be predicted.
    fixed: set[int] | None = None


class DistributedRows:
    """Rows on a cluster. Once their features are read, each list has a future per block."""

    schema: Schema
    blocks: list[Block]
    features: list[Future[Any]]
    outcomes: list[Future[Any]]
    classes: Classes = None
    class_weight: ClassWeight = None  # With "balanced" worked out.

    def __init__(
        self,
        workers: Workers,
        data: tuple[Any, Any, Any],
        categorical_features: Any,
        earlier_fit: EarlierFit | None,
    ) -> None:
        self.workers, self._categorical, self._earlier_fit = (
            workers,
            categorical_features,
            earlier_fit,
        )
        self._partitions = Partitions(workers, *data)
        if earlier_fit:
            self._categorical = (
                "from_dtype" if earlier_fit.fixed is None else unordered(earlier_fit.schema)
            )
        keywords = {"categorical_features": self._categorical}
        summaries = workers.map(summarize, self._partitions.X, priority=1, **keywords)
        self.n_rows = self._partitions.count()
        summary = merge_summaries(
            workers.gather(workers.merge(merge_summaries, summaries, **keywords)), **keywords
        )
        assert summary
        self._summary, self.row_bytes = summary, summary.row_bytes
        self.size = self.n_rows * (self.row_bytes + _EXTRA_ROW_BYTES)

    def gathered(self) -> tuple[Any, Any, Any]:
        """Bring X, y and the weights together on one worker."""
        (block,) = self._partitions.blocks(1)
        return (
            self.workers.submit(join, block.parts, **prefer_worker(block.worker)),
            block.y,
            block.weights,
        )

    def read_features(self, block_bytes: int) -> None:
        """Read the features, in blocks of about this size or of one partition."""
        workers, partitions = self.workers, self._partitions
        earlier_fit = self._earlier_fit
        learns = earlier_fit is None or earlier_fit.fixed is not None
        if earlier_fit and not learns:
            self.schema = earlier_fit.schema
        else:
            learned = learn_schema(
                workers, partitions.X, self.n_rows, self._summary, self._categorical
            )
            self.schema = (
                extend(earlier_fit.schema, learned, earlier_fit.fixed or set())
                if earlier_fit
                else learned
            )
        # Every thread gets the same number of blocks.
        per_thread = ceil(self.size / block_bytes / workers.n_threads)
        blocks = partitions.blocks(per_thread * workers.n_threads)
        schema = workers.share(self.schema)
        self.features = [
            workers.submit(_read_block, schema, block.parts, **prefer_worker(block.worker))
            for block in blocks
        ]
        if learns:
            self.schema = count_levels(workers, self.schema, self.features)
        self.blocks = [block._replace(parts=[]) for block in blocks]
        del self._partitions  # Dask may free each partition once its block has been read.

    def read_targets(self) -> None:
        self.outcomes = self._map_outcomes(block_targets)

    def read_labels(self, class_weight: ClassWeight, *, balance_weights: bool = False) -> None:
        """Find the classes. "balanced" evens out their rows, or else their weights."""
        examples, counts, total_weights = zip(
            *self.workers.gather(self._map_outcomes(_class_sizes)), strict=True
        )
        known_classes = self._earlier_fit.classes if self._earlier_fit else None
        labels = read_labels(
            join(examples),
            sum(map(len, examples)),
            None if known_classes is None else [known_classes],
        )
        warn_if_mostly_distinct(
            labels._replace(codes=np.broadcast_to(labels.codes[0], (self.n_rows, 1)))
        )
        if isinstance(class_weight, str):
            sizes = total_weights if balance_weights else counts
            class_weight = balanced_weights(labels, np.concatenate(sizes))
        (self.classes,), self.class_weight = labels.classes, class_weight
        one_row_per_class = EncodedLabels(
            labels.classes, np.arange(len(self.classes), dtype=np.uint32)[:, np.newaxis]
        )
        self.outcomes = self._map_outcomes(
            _read_labels,
            classes=self.classes,
            factors=weigh_classes(None, class_weight, one_row_per_class),
        )

    def count_weighted(self) -> int:
        """Return the number of rows whose weight is not zero."""
        return sum(self.workers.gather(self.workers.map(_count_weighted, self.outcomes)))

    def multiply_weights(self, class_factors: NDArray[np.float64]) -> None:
        self.outcomes = self.workers.map(_weighed, self.outcomes, factors=class_factors)

    def measure_columns(self) -> list[ColumnTraits]:
        schema = self.workers.share(self.schema)
        blocks = self.workers.map(ColumnTraits.measure_block, self.features, schema=schema)
        return self.workers.gather(blocks)

    def observed_outcomes(self) -> list[Future[Any]]:
        """Return the outcomes with their sample weights alone."""
        if self.classes is None:
            return self.outcomes
        return self._map_outcomes(_read_labels, classes=self.classes, factors=None)

    def counted(self, tree: _native.Tree, outcomes: list[Future[Any]]) -> _native.Tree:
        """Return the same tree, holding the counts of the rows with these outcomes."""
        keywords = {"tree": self.workers.share(tree), "has_classes": self.classes is not None}
        parts = self.workers.map(_count_block, self.features, outcomes, **keywords)
        return _native.with_summed_counts(tree, list(filter(None, self.workers.gather(parts))))

    def _map_outcomes(self, function: Callable[..., Any], **keywords: Any) -> list[Future[Any]]:
        y, weights = [block.y for block in self.blocks], [block.weights for block in self.blocks]
        return self.workers.map(function, y, weights, **keywords)


def join_features(parts: list[Any]) -> _native._Features:
    """Put dense features end to end."""
    if len(parts) == 1 or all(isinstance(part, np.ndarray) for part in parts):
        features: _native._Features = join(parts)
        return features
    columns = (part.T if isinstance(part, np.ndarray) else part for part in parts)
    return [np.concatenate(pieces) for pieces in zip(*columns, strict=True)]


def _read_block(schema: Schema, parts: list[Any]) -> _native._Features:
    return join_features([schema.read(part, None) for part in parts])


def check_one_column(shape: tuple[int, ...]) -> None:
    if shape[1:] > (1,):
        raise ValueError(f"On Dask, y must be one column. It has {shape[1]}.")


def _one_output(y: NDArray[Any]) -> NDArray[Any]:
    check_one_column(y.shape)
    return y[:, 0]


def block_weights(given: Any, rows: int) -> Weights:
    """Read and check a block's weights. Unlike a whole table's, they may all be zero."""
    weights = read_weights(given, rows)
    return check_weights(weights) if weights is not None and weights.any() else weights


def block_targets(y: Any, weights: Any) -> Outcomes:
    column = _one_output(read_targets(y, len(y)))
    return read_one_target(column, len(y)), block_weights(weights, len(y))


def _count_weighted(outcomes: Outcomes) -> int:
    y, weights = outcomes
    return len(y) if weights is None else int(np.count_nonzero(weights))


def _count_block(
    features: _native._Features, outcomes: Outcomes, tree: _native.Tree, has_classes: bool
) -> _native.Tree | None:
    if not _count_weighted(outcomes):
        return None
    y, weights = outcomes
    column = (y.astype(np.uint32) if has_classes else np.ascontiguousarray(y)).reshape(-1, 1)
    return _native.with_counts_of(tree, TrainingRows(features, column, weights), 1)


def _class_sizes(y: Any, weights: Any) -> tuple[Any, NDArray[Any], NDArray[Any]]:
    """Return a row of y for each of its classes, and those classes' numbers of rows and weights."""
    codes = _one_output(encode_labels(y, len(y)).codes)
    first_rows = factorize(codes)[1]
    counts = np.bincount(codes)
    totals = counts if weights is None else np.bincount(codes, block_weights(weights, len(y)))
    return rows_of_partition(y, first_rows), counts[codes[first_rows]], totals[codes[first_rows]]


def _read_labels(y: Any, given: Any, classes: NDArray[Any], factors: Weights) -> Outcomes:
    codes = recode_labels(encode_labels(y, len(y)), [classes])[:, 0]
    outcomes = codes.astype(np.float64), block_weights(given, len(y))
    return outcomes if factors is None else _weighed(outcomes, factors)


def _weighed(outcomes: Outcomes, factors: NDArray[np.float64]) -> Outcomes:
    """Multiply each row's weight by its class's factor."""
    y, weights = outcomes
    by_row = factors.take(y.astype(np.intp))
    return y, by_row if weights is None else weights * by_row
