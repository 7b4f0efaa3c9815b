"""Predictions that are Dask collections themselves."""

from functools import wraps
from typing import Any, cast

import dask.array as da
import numpy as np
import pandas as pd
from dask.base import is_dask_collection
from dask.dataframe.dispatch import make_meta
from dask.delayed import delayed
from numpy.typing import NDArray
from sklearn.utils.validation import check_is_fitted

from dtrs.dask._estimator import Method, OnDask
from dtrs.dask._partitions import as_collection, check_table
from dtrs.dask._versions import VersionChecked


def lazy(local: Method) -> Method:
    """Make a method answer a Dask array with an array, and a frame with a series or a frame."""

    @wraps(local)
    def method(self: OnDask, X: Any, *more: Any, **named: Any) -> Any:
        if not is_dask_collection(X):
            return local(self, X, *more, **named)
        check_is_fitted(self)
        check_table(X := as_collection(X))
        # A row of gaps shows the result's type and shape, and that the columns are the right ones.
        gaps = np.full((1, self.n_features_in_ if np.isnan(X.shape[1]) else X.shape[1]), np.nan)
        row = gaps if isinstance(X, da.Array) else pd.DataFrame(gaps, columns=X.columns)
        blank = local(self, row, *more, **named)[:0]
        if isinstance(blank, list):
            raise ValueError(f"On Dask, {local.__name__} needs a model of one output.")
        call = delayed(_Call(self._for_workers(), local.__name__, blank), traverse=False)
        if not isinstance(X, da.Array):
            meta = _labelled(blank, make_meta(X).index, self, local.__name__)
            return X.map_partitions(
                VersionChecked(_on_frame), call, meta=meta, enforce_metadata=False
            )
        axes = "ikl"[: blank.ndim]
        new_axes = dict(zip(axes[1:], blank.shape[1:], strict=True))
        return da.blockwise(
            VersionChecked(_on_array),
            axes,
            X,
            "ij",
            call,
            None,
            new_axes=new_axes,
            concatenate=True,
            meta=blank,
        )

    return cast(Method, method)


class _Call:
    """A model's method, for partitions that may be empty."""

    def __init__(self, model: Any, name: str, blank: NDArray[Any]) -> None:
        self.model, self.name, self.blank = model, name, blank


def _on_array(part: Any, call: _Call) -> Any:
    return getattr(call.model, call.name)(part) if len(part) else call.blank


def _on_frame(part: Any, call: _Call) -> Any:
    return _labelled(_on_array(part, call), part.index, call.model, call.name)


def _labelled(values: NDArray[Any], index: Any, model: Any, name: str) -> Any:
    if values.ndim == 1:
        # Dask cannot write a column of objects to Parquet, and no rows may be here to infer from.
        typed = pd.Series(model.classes_).infer_objects() if values.dtype.kind in "OU" else values
        return pd.Series(values, index, typed.dtype)
    by_class = name in ("predict_proba", "predict_log_proba", "decision_function")
    return pd.DataFrame(
        values.reshape(len(index), np.prod(values.shape[1:])),
        index,
        model.classes_ if by_class else None,
    )
