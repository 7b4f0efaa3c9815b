"""The docstring entries that the ensembles share."""

from collections.abc import Callable
from typing import TypeVar

from dtrs._docstrings import from_entries
from dtrs.tree._docs import ENTRIES

_Class = TypeVar("_Class", bound=type)

_SHARED = """\
random_state : int, RandomState or None
    Seeds every draw, and the choice between equally good splits. An int fixes the model.
ccp_alpha : float
    The price of a leaf in the cost-complexity pruning of each tree. 0 prunes nothing.
verbose : int
    Above 0, `fit` shows a progress bar with the time left, on stderr.
warm_start : bool
    Keep the fitted trees and add to them. On the same data, this gives the model of one fit.
feature_importances_ : ndarray of shape (n_features,)
    Each feature's share of the trees' impurity decrease, less what many categories gain by chance.
"""


def document(*texts: str, attributes: str) -> Callable[[_Class], _Class]:
    """Fill a docstring from `texts`, and failing that from the shared entries."""
    return from_entries(ENTRIES, _SHARED, *texts, attributes=attributes)
