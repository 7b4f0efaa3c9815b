"""The measures that choose splits, computed by the code that ID3 uses."""

from typing import Any, Literal, NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from dtrs.tree._multiway import ID3Classifier


class _Measures(NamedTuple):
    impurity: float
    gain: float
    split_info: float


def entropy(y: Any, sample_weight: ArrayLike | None = None) -> float:
    """Return the entropy of some labels, in bits: 0 if all are equal, 1 for two even classes.

    Parameters
    ----------
    y : array-like of shape (n_samples,)
        Class labels, one per row.
    sample_weight : array-like of shape (n_samples,), default=None
        How much each row counts.

    Examples
    --------
    >>> round(entropy(["yes"] * 9 + ["no"] * 5), 3)
    0.94
    """
    return _measure(np.zeros(len(y)), y, sample_weight, "entropy").impurity


def gini(y: Any, sample_weight: ArrayLike | None = None) -> float:
    """Return the Gini impurity of some labels: the chance that two drawn at random differ.

    Parameters
    ----------
    y : array-like of shape (n_samples,)
        Class labels, one per row.
    sample_weight : array-like of shape (n_samples,), default=None
        How much each row counts.

    Examples
    --------
    >>> gini(["yes", "no"], sample_weight=[3, 1])
    0.375
    """
    return _measure(np.zeros(len(y)), y, sample_weight, "gini").impurity


def information_gain(x: Any, y: Any, sample_weight: ArrayLike | None = None) -> float:
    """Return how much the entropy of `y` falls, in bits, when rows are grouped by `x`.

    Parameters
    ----------
    x : array-like of shape (n_samples,)
        Each distinct value is a group, and so are the missing values. To measure a cut of a
        numeric column, pass `column <= threshold`.
    y : array-like of shape (n_samples,)
        Class labels, one per row.
    sample_weight : array-like of shape (n_samples,), default=None
        How much each row counts.

    Examples
    --------
    >>> round(information_gain(["a", "a", "b", "c"], [0, 0, 1, 1]), 3)
    1.0
    """
    return _measure(x, y, sample_weight, "entropy").gain


def gain_ratio(x: Any, y: Any, sample_weight: ArrayLike | None = None) -> float:
    """Return the information gain over the entropy of `x` itself; 0 if `x` is constant.

    Parameters
    ----------
    x : array-like of shape (n_samples,)
        Each distinct value is a group, and so are the missing values.
    y : array-like of shape (n_samples,)
        Class labels, one per row.
    sample_weight : array-like of shape (n_samples,), default=None
        How much each row counts.

    Examples
    --------
    >>> round(gain_ratio(["a", "a", "b", "c"], [0, 0, 1, 1]), 3)
    0.667
    """
    measures = _measure(x, y, sample_weight, "entropy")
    return measures.gain / measures.split_info if measures.split_info else 0.0


def _measure(
    x: Any, y: Any, sample_weight: ArrayLike | None, criterion: Literal["entropy", "gini"]
) -> _Measures:
    """Return the impurity of `y`, and the gain and split information of grouping it by `x`."""
    if not len(y) or len(x) != len(y):
        raise ValueError(
            f"x has {len(x)} values, but y has {len(y)}." if len(y) else "y has no labels."
        )
    column = np.array(x, object) if isinstance(x, list | tuple) else x
    if np.ndim(column) != 1:
        raise ValueError(f"x must be one column, but its shape is {np.shape(column)}.")
    X = column.to_frame() if hasattr(column, "to_frame") else np.asanyarray(column)[:, np.newaxis]
    root = ID3Classifier(criterion, min_samples_split=len(y) + 1, categorical_features=[0])
    root.fit(X, y, sample_weight, check_input=False)
    report, _ = root._candidate_splits(X, y, sample_weight, node=0)
    return _Measures(report["impurity"][0], report["gain"][0], report["split_info"][0])
