"""Fits on blocks whose tasks run at once in this process, so that thousands are quick."""

import pickle
from itertools import cycle

import numpy as np

from dtrs._input import read_training
from dtrs._input.subsets import take_features
from dtrs.dask._partitions import Block
from dtrs.dask._rows import DistributedRows
from dtrs.dask._workers import Workers

OPTIONS = {"priority", "fifo_timeout", "workers", "allow_other_workers"}


class Immediate(Workers):
    """Every result is pickled, as if it were spilled or sent."""

    def __init__(self, message_bytes, n_jobs):
        self.message_bytes, self.block_bytes, self.n_jobs = message_bytes, 0, n_jobs
        self.direct_calls_succeed = cycle([True, True, False])

    def submit(self, function, *arguments, **named):
        named = {name: value for name, value in named.items() if name not in OPTIONS}
        return pickle.loads(pickle.dumps(function(*arguments, **named)))

    def map(self, function, *lists, **keywords):
        return [
            self.submit(function, *arguments, **keywords) for arguments in zip(*lists, strict=True)
        ]

    def gather(self, futures):
        return list(futures)

    def call_directly(self, function, futures, **keywords):
        """Every third call fails, so that a fit mixes direct calls with tasks."""
        return self.map(function, futures, **keywords) if next(self.direct_calls_succeed) else None


class Blocks(DistributedRows):
    def __init__(self, workers, model, X, y, weights, cuts):
        features, self.schema = read_training(X, model.categorical_features)
        spans = [span for span in np.split(np.arange(len(y)), cuts) if len(span)]
        self.workers, self.n_rows, self.row_bytes, self._earlier_fit = (
            workers,
            len(y),
            8 * X.shape[1],
            None,
        )
        self.features = [take_features(features, span) for span in spans]
        self.blocks = [
            Block(span[0], len(span), [], y[span], None if weights is None else weights[span], "")
            for span in spans
        ]

    def read_features(self, block_bytes):
        """They are as they were cut."""


def fit_in_blocks(model, X, y, weights=None, cuts=(), message_bytes=2**25):
    model._fit_distributed(
        Blocks(Immediate(message_bytes, model.n_jobs), model, X, y, weights, cuts)
    )
    return model
