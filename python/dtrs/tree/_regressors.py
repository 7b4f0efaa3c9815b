"""The CART regressors."""

from __future__ import annotations

import warnings
from typing import Any, ClassVar, Literal, TypeAlias, get_args

import sklearn.tree
from numpy.typing import ArrayLike

from dtrs._parameters import RandomState, Rules, one_of
from dtrs._targets import read_targets
from dtrs._weights import Weights
from dtrs.tree._base import BaseTreeRegressor, Targets
from dtrs.tree._cart import (
    CART_RULES,
    BaseCart,
    CategoricalFeatures,
    MaxFeatures,
    MinSamplesCategory,
    Splitter,
)
from dtrs.tree._docs import document
from dtrs.tree._pruning import CcpAlpha

Criterion: TypeAlias = Literal["squared_error", "absolute_error", "poisson"]

_document = document(
    parameters="""\
criterion : {"squared_error", "absolute_error", "poisson"}, default="squared_error"
    The loss that splits minimise. A leaf predicts its weighted median under "absolute_error",
    and its weighted mean otherwise. "poisson" needs targets that are not negative.
"""
)


@_document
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

    def __init__(
        self,
        *,
        criterion: Criterion = "squared_error",
        splitter: Splitter = "best",
        max_depth: int | None = None,
        min_samples_split: float = 2,
        min_samples_leaf: float = 1,
        min_weight_fraction_leaf: float = 0.0,
        max_features: MaxFeatures = None,
        random_state: RandomState = None,
        max_leaf_nodes: int | None = None,
        min_impurity_decrease: float = 0.0,
        ccp_alpha: CcpAlpha = 0.0,
        monotonic_cst: ArrayLike | None = None,
        categorical_features: CategoricalFeatures = "from_dtype",
        min_samples_category: MinSamplesCategory = "auto",
        max_bins: int | None = None,
        cv: Any = 5,
        n_jobs: int | None = None,
    ) -> None:
        self.criterion = current_name(criterion)
        self.splitter = splitter
        self.max_depth = max_depth
        self.min_samples_split = min_samples_split
        self.min_samples_leaf = min_samples_leaf
        self.min_weight_fraction_leaf = min_weight_fraction_leaf
        self.max_features = max_features
        self.random_state = random_state
        self.max_leaf_nodes = max_leaf_nodes
        self.min_impurity_decrease = min_impurity_decrease
        self.ccp_alpha = ccp_alpha
        self.monotonic_cst = monotonic_cst
        self.categorical_features = categorical_features
        self.min_samples_category = min_samples_category
        self.max_bins = max_bins
        self.cv = cv
        self.n_jobs = n_jobs

    def _read_targets(self, y: Any, rows: int, weights: Weights, warn: bool) -> Targets:
        return Targets(read_targets(y, rows, poisson=self.criterion == "poisson"), weights, [])


@_document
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

    def __init__(
        self,
        *,
        criterion: Criterion = "squared_error",
        splitter: Splitter = "random",
        max_depth: int | None = None,
        min_samples_split: float = 2,
        min_samples_leaf: float = 1,
        min_weight_fraction_leaf: float = 0.0,
        max_features: MaxFeatures = 1.0,
        random_state: RandomState = None,
        max_leaf_nodes: int | None = None,
        min_impurity_decrease: float = 0.0,
        ccp_alpha: CcpAlpha = 0.0,
        monotonic_cst: ArrayLike | None = None,
        categorical_features: CategoricalFeatures = "from_dtype",
        min_samples_category: MinSamplesCategory = "auto",
        max_bins: int | None = None,
        cv: Any = 5,
        n_jobs: int | None = None,
    ) -> None:
        super().__init__(
            criterion=criterion,
            splitter=splitter,
            max_depth=max_depth,
            min_samples_split=min_samples_split,
            min_samples_leaf=min_samples_leaf,
            min_weight_fraction_leaf=min_weight_fraction_leaf,
            max_features=max_features,
            random_state=random_state,
            max_leaf_nodes=max_leaf_nodes,
            min_impurity_decrease=min_impurity_decrease,
            ccp_alpha=ccp_alpha,
            monotonic_cst=monotonic_cst,
            categorical_features=categorical_features,
            min_samples_category=min_samples_category,
            max_bins=max_bins,
            cv=cv,
            n_jobs=n_jobs,
        )


def current_name(criterion: Any) -> Any:
    if not (isinstance(criterion, str) and criterion == "friedman_mse"):
        return criterion
    warnings.warn(
        'criterion="friedman_mse" is deprecated. Use "squared_error", which grows the same tree.',
        FutureWarning,
        stacklevel=3,
    )
    return "squared_error"


# scikit-learn's plot_tree and export_text accept only instances of its own classes.
sklearn.tree.DecisionTreeRegressor.register(DecisionTreeRegressor)
sklearn.tree.ExtraTreeRegressor.register(ExtraTreeRegressor)
