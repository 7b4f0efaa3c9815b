"""Class docstrings, assembled from an entry per parameter and attribute."""

import re
from collections.abc import Callable
from inspect import cleandoc, signature
from typing import TypeVar

from dtrs.tree import DecisionTreeClassifier

_Class = TypeVar("_Class", bound=type)

_SHARED = """\
random_state : int, RandomState or None
    Seeds every draw, and the choice between equally good splits. An int fixes the model.
n_jobs : int
    Threads for fitting and predicting. None or -1 uses the available cores, within
    `OMP_NUM_THREADS` and a joblib worker's share; -2 spares one. The model does not depend
    on it.
ccp_alpha : float
    The price of a leaf in the cost-complexity pruning of each tree. 0 prunes nothing.
verbose : int
    Above 0, `fit` shows a progress bar with the time left, on stderr.
warm_start : bool
    Keep the fitted trees and add to them. On the same data, this gives the model of one fit.
feature_importances_ : ndarray of shape (n_features,)
    Each feature's share of the trees' impurity decrease.
"""

_FEATURES = "feature_importances_ feature_names_in_ is_categorical_ n_features_in_"


def document(*texts: str, attributes: str) -> Callable[[_Class], _Class]:
    """Fill a docstring's `{parameters}` from the signature, and `{attributes}` from those named.

    Entries come from `texts`, the last first, and failing that from a single tree's docstring.
    """
    entries = {
        name: (kind, body)
        for text in (DecisionTreeClassifier.__doc__ or "", _SHARED, *texts)
        for name, kind, body in re.findall(
            r"^(\w+) : (.*?)(?:, default=.*)?\n((?:    .*\n)+)", text, re.MULTILINE
        )
    }

    def describe(name: str, suffix: str = "") -> str:
        kind, body = entries[name]
        return f"{name} : {kind}{suffix}\n{body}"

    def fill(cls: _Class) -> _Class:
        if cls.__doc__ and "{parameters}" in cls.__doc__:  # `python -OO` drops docstrings.
            given = signature(cls).parameters.values()
            cls.__doc__ = cleandoc(cls.__doc__).format(
                parameters="".join(describe(p.name, f", default={p.default!r}") for p in given),
                attributes="".join(map(describe, sorted(f"{attributes} {_FEATURES}".split()))),
            )
            cls.__doc__ = cls.__doc__.replace("\n\n\n", "\n\n")
        return cls

    return fill
