"""Class labels to indices and back, without ever sorting more than the distinct labels."""

from collections.abc import Iterable
from numbers import Real
from typing import Any, NamedTuple

import narwhals as nw
import numpy as np
from numpy.typing import NDArray

from dtrs._input.cells import Cells, count_codes, factorize
from dtrs._input.opening import open_table
from dtrs._input.outcomes import decode_arrow
from dtrs._input.targets import as_array, as_matrix
from dtrs._utils.warnings import warn

_FEW_ROWS = 256
_SAMPLE_ROWS = 4096
_MISSING = "Input y contains NaN or missing labels. Drop the rows that have no label."


class _Output(NamedTuple):
    classes: NDArray[Any]  # Sorted.
    codes: NDArray[np.uint32]  # Each row's index into `classes`.


class EncodedLabels(NamedTuple):
    classes: list[NDArray[Any]]  # Per output, sorted.
    codes: NDArray[np.uint32]  # Shaped (rows, outputs).


def encode_labels(y: Any, n_rows: int) -> EncodedLabels:
    """Find each output's classes, and number the rows' labels by them."""
    outputs = _encode_outputs(y, n_rows)
    classes, codes = zip(*outputs, strict=True)
    matrix = codes[0] if len(codes) == 1 else np.column_stack(codes)
    return EncodedLabels(list(classes), as_matrix(matrix, n_rows))


def decode_labels(codes: NDArray[np.int64], classes: list[NDArray[Any]]) -> NDArray[Any]:
    """Return the labels that `codes` stand for, as a vector if there is one output."""
    if len(classes) == 1:
        labels = classes[0]
        are_codes = labels.dtype == codes.dtype and labels[0] == 0 and labels[-1] == len(labels) - 1
        return codes[:, 0] if are_codes else labels.take(codes[:, 0])
    one_kind = len({labels.dtype.kind for labels in classes}) == 1
    return np.column_stack(
        [
            (labels if one_kind else labels.astype(object)).take(column)
            for labels, column in zip(classes, codes.T, strict=True)
        ]
    )


def recode_labels(labels: EncodedLabels, classes: list[NDArray[Any]]) -> NDArray[np.uint32]:
    """Number labels by a model's `classes`. One that the model lacks comes after them all."""
    recoded = np.empty_like(labels.codes)
    for output, (known, given) in enumerate(zip(classes, labels.classes, strict=True)):
        if isinstance(known[0], str) != isinstance(given[0], str):
            raise ValueError(
                f"y has labels like {given.item(0)!r}, but the model's are like {known.item(0)!r}."
            )
        code_of = {label: code for code, label in enumerate(known)}
        codes = np.array([code_of.get(label, len(known)) for label in given], dtype=np.uint32)
        recoded[:, output] = codes.take(labels.codes[:, output])
    return recoded


def warn_if_mostly_distinct(labels: EncodedLabels) -> None:
    rows = len(labels.codes)
    if rows > 20 and max(map(len, labels.classes)) > round(rows / 2):
        warn(
            "The number of unique classes in y is over half the number of rows. "
            "If y is a quantity, use a regressor."
        )


def _encode_outputs(y: Any, n_rows: int) -> list[_Output]:
    if isinstance(y, list | tuple):
        return [_encode_list(column) for column in as_matrix(np.array(y, object), n_rows).T]
    if not isinstance(getattr(y, "dtype", None), np.dtype):
        y = decode_arrow(y)
        table = nw.from_native(y, eager_only=True, allow_series=True, pass_through=True)
        if isinstance(table, nw.Series):
            return [_encode_series(table, n_rows)]
        if isinstance(table, nw.DataFrame) and table.shape[1]:
            return [_encode_series(column, n_rows) for column in table.iter_columns()]
    return [_encode(column) for column in as_matrix(as_array(y), n_rows).T]


def _encode_list(objects: NDArray[np.object_]) -> _Output:
    """Choose a dtype only afterwards: NumPy would turn a NaN among strings into "nan"."""
    classes, codes = _encode(objects)
    typed = np.array(classes.tolist())
    is_lossless = typed.ndim == 1 and typed.tolist() == classes.tolist()
    return _Output(typed if is_lossless else classes, codes)


def _encode_series(series: nw.Series[Any], n_rows: int) -> _Output:
    if series.null_count():
        raise ValueError(_MISSING)
    if len(series) > _FEW_ROWS and series.dtype != nw.Object and type(series.item(0)) is str:
        # The frame's library can encode its strings without making a Python object of each.
        cells = _series_cells(series)
        if cells.codes is not None:
            if cells.codes.min() < 0:
                raise ValueError(_MISSING)
            if cells.order != "ranked":
                return _sort(cells.values, cells.codes)
            codes, first_rows = factorize(cells.codes)  # Not every ranked level need be in use.
            return _sort(cells.values[cells.codes[first_rows]], codes)
    if series.dtype == nw.Time and len(series):
        _check_times(_series_cells(series))
    return _encode(as_matrix(series.to_numpy(), n_rows)[:, 0])


def _series_cells(series: nw.Series[Any]) -> Cells:
    table = open_table(series.to_frame().to_native())
    return table.cells(table.columns()[0])


def _check_times(cells: Cells) -> None:
    """Refuse times of day that would become one class, as Python's times end at microseconds."""
    distinct = np.unique(cells.values)
    if cells.unit == "ns" and len(np.unique(distinct // 1000)) < len(distinct):
        raise ValueError(
            "y has times of day that differ by under a microsecond, which classes_ cannot tell "
            "apart. Convert them to durations or to integers."
        )


def _encode(labels: NDArray[Any]) -> _Output:
    if labels.dtype.kind in "iub" and (encoded := _encode_range(labels)):
        return encoded
    if labels.dtype.kind == "T":  # StringDType holds pointers, which cannot be hashed as bytes.
        labels = labels.astype(object)
    codes, first_rows = factorize(labels.view(np.int64) if labels.dtype.kind in "mM" else labels)
    return _sort(labels[first_rows], codes)


def _encode_range(labels: NDArray[Any]) -> _Output | None:
    """Subtract the lowest label, if a sample shows every integer up to the highest."""
    lowest, highest = int(labels.min()), int(labels.max())
    if highest - lowest >= min(len(labels), _SAMPLE_ROWS):
        return None
    codes = labels.astype(np.uint32)  # This wraps around, and the subtraction wraps back.
    if lowest:
        codes -= np.uint32(lowest % 2**32)
    if highest - lowest > 1:
        counts = count_codes(codes[:: 1 + len(codes) // _SAMPLE_ROWS], highest - lowest)
        if np.count_nonzero(counts[1:]) < highest - lowest - 1:
            return None
    return _Output(np.array(range(lowest, highest + 1), labels.dtype), codes)


def _sort(seen: NDArray[Any], codes: NDArray[np.integer]) -> _Output:
    """Renumber `codes` from the labels in `seen`, which may repeat, to the sorted classes."""
    if seen.dtype.kind == "O":
        classes, ranks = _sort_objects(seen.tolist())
    else:
        _check_values(seen)
        classes, ranks = np.unique(seen, return_inverse=True)
    return _Output(classes, ranks.astype(np.uint32).take(codes))


def _sort_objects(seen: list[Any]) -> tuple[NDArray[np.object_], NDArray[np.intp]]:
    try:
        distinct = set(seen)
        _check_objects(distinct)
        rank_of = {label: rank for rank, label in enumerate(sorted(distinct))}
    except TypeError as error:
        raise ValueError(
            f"Unknown label type: labels must be single values that can be sorted, but {error}."
        ) from None
    classes = np.fromiter(rank_of, object, len(rank_of))
    return classes, np.fromiter(map(rank_of.__getitem__, seen), np.intp, len(seen))


def _check_objects(labels: Iterable[Any]) -> None:
    # Only missing values differ from themselves; pandas' NA answers with NA.
    if any(label is None or str(label == label) != "True" for label in labels):
        raise ValueError(_MISSING)
    inexact = [label for label in labels if isinstance(label, Real) and not isinstance(label, int)]
    _check_values(np.array(inexact, np.float64))


def _check_values(labels: NDArray[Any]) -> None:
    kind = labels.dtype.kind
    if kind == "c":
        raise ValueError("Complex data not supported, and y is complex.")
    if kind in "fmM" and np.isnan(labels).any():
        raise ValueError(_MISSING)
    if kind == "f" and np.isinf(labels).any():
        raise ValueError("Input y contains infinity, which is not a class label.")
    if kind == "f" and (fractional := labels != np.trunc(labels)).any():
        raise ValueError(
            f"Unknown label type: continuous. y holds {labels[fractional][0]}, and a classifier "
            "needs discrete classes. Use a regressor, or turn the labels into strings."
        )
