"""Combine sample weights and class weights into one weight per row."""

from collections.abc import Mapping
from numbers import Real
from typing import Any, Literal, TypeAlias, cast

import numpy as np
from numpy.typing import ArrayLike, NDArray
from sklearn.utils import check_array

from dtrs import _native
from dtrs._input.labels import EncodedLabels
from dtrs._input.outcomes import decode_arrow

_ByLabel: TypeAlias = Mapping[Any, float]
ClassWeight: TypeAlias = _ByLabel | list[_ByLabel] | Literal["balanced"] | None
Weights: TypeAlias = NDArray[np.float64] | None


def read_weights(sample_weight: ArrayLike | None, n_rows: int) -> Weights:
    """Return the weights as the core borrows them. The core checks their values."""
    if sample_weight is None:
        return None
    if isinstance(sample_weight, Real):
        return np.full(n_rows, float(sample_weight))
    if np.ma.is_masked(sample_weight):
        raise ValueError("sample_weight has masked values. Give those rows a weight of 0.")
    weights: NDArray[np.float64] = check_array(
        decode_arrow(sample_weight),
        dtype=np.float64,
        ensure_2d=False,
        ensure_all_finite=False,
        input_name="sample_weight",
    )
    if weights.shape != (n_rows,):
        raise ValueError(
            "sample_weight must hold one weight per row: "
            f"sample_weight.shape == {weights.shape}, expected {(n_rows,)}."
        )
    return np.require(weights, np.float64, ["C", "ALIGNED"])


def check_weights(weights: Weights) -> Weights:
    """Check the values of weights that are used before, or without, reaching the core."""
    if weights is not None:
        _native.check_weights(np.require(weights, np.float64, ["C", "ALIGNED"]))
    return weights


def weigh_classes(weights: Weights, class_weight: ClassWeight, labels: EncodedLabels) -> Weights:
    """Multiply each row's weight by the weight of its class in every output."""
    if class_weight is None:
        return weights
    rules = _one_per_output(class_weight, len(labels.classes))
    for rule, classes, codes in zip(rules, labels.classes, labels.codes.T, strict=True):
        if isinstance(rule, str):
            by_class = len(codes) / (len(classes) * np.bincount(codes))
        else:
            by_class = _look_up(rule, classes)
        weights = by_class.take(codes) if weights is None else weights * by_class.take(codes)
    return weights


def balanced_weights(labels: EncodedLabels, weights: Weights) -> ClassWeight:
    """Return class weights that give each class that is present the same total weight."""
    rules = []
    for classes, codes in zip(labels.classes, labels.codes.T, strict=True):
        totals = np.bincount(codes, weights, len(classes))
        share = totals.sum() / np.count_nonzero(totals)
        pairs = zip(classes, totals, strict=True)
        rules.append({label: share / total if total else 0.0 for label, total in pairs})
    return list(rules)


def for_every_class(class_weight: ClassWeight, classes: list[NDArray[Any]]) -> ClassWeight:
    """Spell out the weights of a model's classes, so that one which some rows lack is no error."""
    if class_weight is None or isinstance(class_weight, str):
        return class_weight
    rules = cast("list[_ByLabel]", _one_per_output(class_weight, len(classes)))
    return [
        dict(zip(labels, _look_up(rule, labels).tolist(), strict=True))
        for rule, labels in zip(rules, classes, strict=True)
    ]


def _one_per_output(
    class_weight: _ByLabel | list[_ByLabel] | str, n_outputs: int
) -> list[_ByLabel | str]:
    if isinstance(class_weight, str):
        return [class_weight] * n_outputs
    given = class_weight if isinstance(class_weight, list) else [class_weight]
    if len(given) != n_outputs or not all(isinstance(rule, Mapping) for rule in given):
        raise ValueError(
            "class_weight needs one dict per output: the number of elements in class_weight "
            f"should match number of outputs. Got {class_weight!r} for {n_outputs} output(s)."
        )
    return list(given)


def _look_up(by_label: _ByLabel, classes: NDArray[Any]) -> NDArray[np.float64]:
    # A spare key alone is normal, since a fold may lack a class. Beside a class that has no
    # weight, it is most likely a misspelling.
    unweighted = np.array([label not in by_label for label in classes])
    if unweighted.any() and (unknown_keys := by_label.keys() - set(classes)):
        raise ValueError(
            f"class_weight has no weight for {classes[unweighted].tolist()}, and its keys "
            f"{sorted(unknown_keys, key=repr)} are not in y."
        )
    for label, weight in by_label.items():
        if not (isinstance(weight, Real) and 0 <= float(weight) < np.inf):
            raise ValueError(
                f"class_weight must be finite and not negative, but {label!r} has {weight!r}."
            )
    return np.array([by_label.get(label, 1.0) for label in classes], dtype=np.float64)
