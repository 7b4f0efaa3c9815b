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


def lazy(local_method: Method) -> Method:
    """Make a method answer a Dask array with an array, and a frame with a series or a frame."""

    @wraps(local_method)
    def method(self: OnDask, X: Any, *more: Any, **named: Any) -> Any:
        if not is_dask_collection(X):
            return local_method(self, X, *more, **named)
        check_is_fitted(self)
        check_table(X := as_collection(X))
        # A row of missing values shows the result's type and shape, and checks the columns.
        missing = np.full((1, self.n_features_in_ if np.isnan(X.shape[1]) else X.shape[1]), np.nan)
        row = missing if isinstance(X, da.Array) else pd.DataFrame(missing, columns=X.columns)
        empty_result = local_method(self, row, *more, **named)[:0]
        if isinstance(empty_result, list):
            raise ValueError(f"On Dask, {local_method.__name__} needs a model of one output.")
        bound = delayed(
            _BoundMethod(self._for_workers(), local_method.__name__, empty_result), traverse=False
        )
        if not isinstance(X, da.Array):
            if empty_result.ndim > 2:  # No frame has this shape, so the answer is an array.
                return X.map_partitions(
                    VersionChecked(_on_array), bound, meta=empty_result, enforce_metadata=False
                )
            meta = _labelled(empty_result, make_meta(X).index, self, local_method.__name__)
            return X.map_partitions(
                VersionChecked(_on_frame), bound, meta=meta, enforce_metadata=False
            )
        axes = "ikl"[: empty_result.ndim]
        new_axes = dict(zip(axes[1:], empty_result.shape[1:], strict=True))
        return da.blockwise(
            VersionChecked(_on_array),
            axes,
            X,
            "ij",
            bound,
            None,
            new_axes=new_axes,
            concatenate=True,
            meta=empty_result,
        )

    return cast(Method, method)


class _BoundMethod:
    """A model's method, and its result for an empty partition, which the method would refuse."""

    def __init__(self, model: Any, name: str, empty_result: NDArray[Any]) -> None:
        self.model, self.name, self.empty_result = model, name, empty_result


def _on_array(part: Any, bound: _BoundMethod) -> Any:
    return getattr(bound.model, bound.name)(part) if len(part) else bound.empty_result


def _on_frame(part: Any, bound: _BoundMethod) -> Any:
    return _labelled(_on_array(part, bound), part.index, bound.model, bound.name)


def _labelled(values: NDArray[Any], index: Any, model: Any, name: str) -> Any:
    if values.ndim == 1:
        # Dask cannot write a column of objects to Parquet, and no rows may be here to infer from.
        typed = pd.Series(model.classes_).infer_objects() if values.dtype.kind in "OU" else values
        return pd.Series(values, index, typed.dtype)
    by_class = name in ("predict_proba", "predict_log_proba", "decision_function")
    return pd.DataFrame(values, index, model.classes_ if by_class else None)
