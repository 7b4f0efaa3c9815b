"""The CART regressors."""

from __future__ import annotations

from dataclasses import KW_ONLY
from typing import Any, ClassVar, Literal, TypeAlias, get_args

import sklearn.tree

from dtrs._docstrings import from_entries
from dtrs._utils.parameters import Rules, one_of, parameters
from dtrs._input.targets import read_targets
from dtrs._utils.warnings import warn
from dtrs._input.weights import Weights
from dtrs.tree._base import BaseTreeRegressor, Targets
from dtrs.tree._cart import CART_RULES, BaseCart, MaxFeatures, Splitter
from dtrs.tree._docs import CART_ATTRIBUTES, ENTRIES, REGRESSION_CRITERION

Criterion: TypeAlias = Literal["squared_error", "absolute_error", "poisson"]

_document = from_entries(ENTRIES, REGRESSION_CRITERION, attributes=CART_ATTRIBUTES)


@_document
@parameters
class DecisionTreeRegressor(BaseTreeRegressor, BaseCart):
    """A regression tree (CART) whose every numeric split is the best one there is.

    It takes arrays, sparse matrices, and data frames with strings, dates and missing values.

    Parameters
    ----------
    {parameters}

    Attributes
    ----------
    {attributes}

    Examples
    --------
    >>> from dtrs import DecisionTreeRegressor
    >>> tree = DecisionTreeRegressor(max_depth=1).fit([[1], [2], [8], [9]], [1, 2, 10, 12])
    >>> tree.predict([[0], [10]]).tolist()
    [1.5, 11.0]
    """

    _rules: ClassVar[Rules] = {"criterion": (one_of(*get_args(Criterion)),), **CART_RULES}

    _: KW_ONLY
    criterion: Criterion = "squared_error"

    def __post_init__(self) -> None:
        self.criterion = current_name(self.criterion)

    def _read_targets(self, y: Any, rows: int, weights: Weights, warn: bool) -> Targets:
        return Targets(read_targets(y, rows, poisson=self.criterion == "poisson"), weights, [])


@_document
@parameters
class ExtraTreeRegressor(DecisionTreeRegressor):
    """An extremely randomised regression tree, meant to be one of many in an ensemble.

    Each node draws `max_features` features and one cut on each, and takes the best of those.

    Parameters
    ----------
    {parameters}

    Attributes
    ----------
    {attributes}

    Examples
    --------
    >>> from dtrs import ExtraTreeRegressor
    >>> tree = ExtraTreeRegressor(random_state=0).fit([[1], [2], [8], [9]], [1, 2, 10, 12])
    >>> tree.predict([[0], [10]]).tolist()
    [1.0, 12.0]
    """

    _: KW_ONLY
    splitter: Splitter = "random"
    max_features: MaxFeatures = 1.0


def current_name(criterion: Any) -> Any:
    if not (isinstance(criterion, str) and criterion == "friedman_mse"):
        return criterion
    warn(
        'criterion="friedman_mse" is deprecated. Use "squared_error", which grows the same tree.',
        FutureWarning,
    )
    return "squared_error"


# scikit-learn's plot_tree and export_text accept only instances of its own classes.
sklearn.tree.DecisionTreeRegressor.register(DecisionTreeRegressor)
sklearn.tree.ExtraTreeRegressor.register(ExtraTreeRegressor)
