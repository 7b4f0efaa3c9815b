"""The CART classifiers."""

from __future__ import annotations

from typing import Any, ClassVar, Literal, TypeAlias, get_args

import sklearn.tree
from numpy.typing import ArrayLike

from dtrs._labels import Labels
from dtrs._parameters import NONE, RandomState, Rules, instance_of, one_of
from dtrs._weights import ClassWeight, Weights, weigh_classes
from dtrs.tree._base import BaseTreeClassifier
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

Criterion: TypeAlias = Literal["gini", "entropy", "log_loss"]

_document = document(
    parameters="""\
criterion : {"gini", "entropy", "log_loss"}, default="gini"
    The impurity that splits minimise. The last two both mean entropy, in bits.
class_weight : dict, list of dicts or "balanced", default=None
    Weights by label, with one dict per output. They multiply each other and `sample_weight`.
    "balanced" weighs each class in inverse proportion to its number of rows.
""",
    attributes="""\
classes_ : ndarray of shape (n_classes,), or a list with one per output
    The labels, sorted.
n_classes_ : int, or ndarray of shape (n_outputs,)
    The number of classes.
""",
)


@_document
class DecisionTreeClassifier(BaseTreeClassifier, BaseCart):
    """A classification tree (CART) whose every numeric split is the best one there is.

    It takes arrays, sparse matrices, and data frames with strings, dates and missing values.

    Parameters
    ----------
    {parameters}

    Attributes
    ----------
    {attributes}

    Examples
    --------
    >>> from dtrs import DecisionTreeClassifier
    >>> tree = DecisionTreeClassifier().fit([[1], [2], [8], [9]], ["low", "low", "high", "high"])
    >>> tree.predict([[3], [7]]).tolist()
    ['low', 'high']
    """

    _rules: ClassVar[Rules] = {
        "criterion": (one_of(*get_args(Criterion)),),
        "class_weight": (instance_of(dict), instance_of(list), one_of("balanced"), NONE),
        **CART_RULES,
    }

    def __init__(
        self,
        *,
        criterion: Criterion = "gini",
        splitter: Splitter = "best",
        max_depth: int | None = None,
        min_samples_split: float = 2,
        min_samples_leaf: float = 1,
        min_weight_fraction_leaf: float = 0.0,
        max_features: MaxFeatures = None,
        random_state: RandomState = None,
        max_leaf_nodes: int | None = None,
        min_impurity_decrease: float = 0.0,
        class_weight: ClassWeight = None,
        ccp_alpha: CcpAlpha = 0.0,
        monotonic_cst: ArrayLike | None = None,
        categorical_features: CategoricalFeatures = "from_dtype",
        min_samples_category: MinSamplesCategory = "auto",
        max_bins: int | None = None,
        cv: Any = 5,
        n_jobs: int | None = None,
    ) -> None:
        self.criterion = criterion
        self.splitter = splitter
        self.max_depth = max_depth
        self.min_samples_split = min_samples_split
        self.min_samples_leaf = min_samples_leaf
        self.min_weight_fraction_leaf = min_weight_fraction_leaf
        self.max_features = max_features
        self.random_state = random_state
        self.max_leaf_nodes = max_leaf_nodes
        self.min_impurity_decrease = min_impurity_decrease
        self.class_weight = class_weight
        self.ccp_alpha = ccp_alpha
        self.monotonic_cst = monotonic_cst
        self.categorical_features = categorical_features
        self.min_samples_category = min_samples_category
        self.max_bins = max_bins
        self.cv = cv
        self.n_jobs = n_jobs

    def _weigh_classes(self, weights: Weights, labels: Labels) -> Weights:
        return weigh_classes(weights, self.class_weight, labels)


@_document
class ExtraTreeClassifier(DecisionTreeClassifier):
    """An extremely randomised classification tree, meant to be one of many in an ensemble.

    Each node draws `max_features` features and one cut on each, and takes the best of those.

    Parameters
    ----------
    {parameters}

    Attributes
    ----------
    {attributes}

    Examples
    --------
    >>> from dtrs import ExtraTreeClassifier
    >>> tree = ExtraTreeClassifier(random_state=0).fit([[1], [2], [8], [9]], [0, 0, 1, 1])
    >>> tree.predict([[0], [10]]).tolist()
    [0, 1]
    """

    def __init__(
        self,
        *,
        criterion: Criterion = "gini",
        splitter: Splitter = "random",
        max_depth: int | None = None,
        min_samples_split: float = 2,
        min_samples_leaf: float = 1,
        min_weight_fraction_leaf: float = 0.0,
        max_features: MaxFeatures = "sqrt",
        random_state: RandomState = None,
        max_leaf_nodes: int | None = None,
        min_impurity_decrease: float = 0.0,
        class_weight: ClassWeight = None,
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
            class_weight=class_weight,
            ccp_alpha=ccp_alpha,
            monotonic_cst=monotonic_cst,
            categorical_features=categorical_features,
            min_samples_category=min_samples_category,
            max_bins=max_bins,
            cv=cv,
            n_jobs=n_jobs,
        )


# scikit-learn's plot_tree and export_text accept only instances of its own classes.
sklearn.tree.DecisionTreeClassifier.register(DecisionTreeClassifier)
sklearn.tree.ExtraTreeClassifier.register(ExtraTreeClassifier)
