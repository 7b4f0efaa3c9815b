"""The parameters that the four CART estimators share, with their defaults."""

from dataclasses import KW_ONLY
from typing import Any

from numpy.typing import ArrayLike

from dtrs._parameters import RandomState, parameters
from dtrs.tree._cart import BaseCart, CategoricalFeatures, MaxFeatures, MinSamplesCategory, Splitter
from dtrs.tree._pruning import CcpAlpha


@parameters
class BaseDecisionTree(BaseCart):
    """A subclass gives `criterion` its type and default, and it stays first in the signature."""

    _: KW_ONLY
    criterion: Any
    splitter: Splitter = "best"
    max_depth: int | None = None
    min_samples_split: float = 2
    min_samples_leaf: float = 1
    min_weight_fraction_leaf: float = 0.0
    max_features: MaxFeatures = None
    random_state: RandomState = None
    max_leaf_nodes: int | None = None
    min_impurity_decrease: float = 0.0
    ccp_alpha: CcpAlpha = 0.0
    monotonic_cst: ArrayLike | None = None
    categorical_features: CategoricalFeatures = "from_dtype"
    min_samples_category: MinSamplesCategory = "auto"
    max_bins: int | None = None
    cv: Any = 5
    n_jobs: int | None = None
    verbose: int = 0
