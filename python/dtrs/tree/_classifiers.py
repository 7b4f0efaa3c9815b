"""The CART classifiers."""

from __future__ import annotations

from dataclasses import KW_ONLY
from typing import ClassVar, Literal, TypeAlias, get_args

import sklearn.tree

from dtrs._docstrings import from_entries
from dtrs._input.labels import Labels
from dtrs._utils.parameters import NONE, Rules, instance_of, one_of, parameters
from dtrs._input.weights import ClassWeight, Weights, weigh_classes
from dtrs.tree._base import BaseTreeClassifier
from dtrs.tree._cart import CART_RULES, BaseCart, MaxFeatures, Splitter
from dtrs.tree._docs import CART_ATTRIBUTES, CLASS_ATTRIBUTES, ENTRIES

Criterion: TypeAlias = Literal["gini", "entropy", "log_loss"]

_document = from_entries(ENTRIES, attributes=f"{CART_ATTRIBUTES} {CLASS_ATTRIBUTES}")


@_document
@parameters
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

    _: KW_ONLY
    criterion: Criterion = "gini"
    class_weight: ClassWeight = None

    def _weigh_classes(self, weights: Weights, labels: Labels) -> Weights:
        return weigh_classes(weights, self.class_weight, labels)


@_document
@parameters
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

    _: KW_ONLY
    splitter: Splitter = "random"
    max_features: MaxFeatures = "sqrt"


# scikit-learn's plot_tree and export_text accept only instances of its own classes.
sklearn.tree.DecisionTreeClassifier.register(DecisionTreeClassifier)
sklearn.tree.ExtraTreeClassifier.register(ExtraTreeClassifier)
