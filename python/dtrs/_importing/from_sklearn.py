"""scikit-learn's trees, forests and boosters.

Its boosters keep their starting scores, and histogram boosting its trees, under private names. So
each result is compared with the original on some rows.
"""

from __future__ import annotations

import math
import warnings
from dataclasses import replace
from typing import Any

import numpy as np
from numpy.typing import NDArray
from sklearn import __version__ as sklearn_version
from sklearn import ensemble, tree
from sklearn.base import is_classifier
from sklearn.dummy import DummyClassifier, DummyRegressor
from sklearn.utils.validation import check_is_fitted

import dtrs.tree
from dtrs._estimator.sklearn_check import count_differing, rows_between_splits
from dtrs._importing.boosted_trees import BoostedTree
from dtrs._importing.source import LevelSet, SourceModel, SourceTree, UnequalError
from dtrs._importing.thresholds import at_most_in_float32
from dtrs._input.doubles import MAX_EXACT_INTEGER
from dtrs._input.from_numpy import numpy_cells
from dtrs._input.names import Labels
from dtrs._model import FittedModel
from dtrs._model.fitted import Combine
from dtrs._utils.optional import require
from dtrs.ensemble._predictors import vote_link_scale

_TREES = (tree.DecisionTreeClassifier, tree.DecisionTreeRegressor)
_FORESTS = (
    ensemble.RandomForestClassifier,
    ensemble.RandomForestRegressor,
    ensemble.ExtraTreesClassifier,
    ensemble.ExtraTreesRegressor,
)
_ADABOOST = (ensemble.AdaBoostClassifier, ensemble.AdaBoostRegressor)
_BOOSTING = (ensemble.GradientBoostingClassifier, ensemble.GradientBoostingRegressor)
_HISTOGRAM = (ensemble.HistGradientBoostingClassifier, ensemble.HistGradientBoostingRegressor)


def read_estimator(estimator: Any) -> SourceModel:
    if not isinstance(estimator, (*_TREES, *_FORESTS, *_ADABOOST, *_BOOSTING, *_HISTOGRAM)):
        raise UnequalError(f"it is not a tree, a forest or a booster{_hint(estimator)}")
    check_is_fitted(estimator)
    if isinstance(estimator, _TREES):
        return _of_members(estimator, [estimator], "tree")
    if isinstance(estimator, _FORESTS):
        return _of_members(estimator, estimator.estimators_, "mean")
    if isinstance(estimator, _ADABOOST):
        return _adaboost(estimator)
    try:
        return _boosting(estimator) if isinstance(estimator, _BOOSTING) else _histogram(estimator)
    except (AttributeError, LookupError) as error:
        raise UnequalError(
            f"scikit-learn {sklearn_version} keeps it in a way that dtrs does not know ({error})"
        ) from error


def namesake(estimator: Any, model: FittedModel) -> Any:
    """Return dtrs's estimator of a single tree, with the original's parameters."""
    names = (
        cls.__name__ for cls in type(estimator).__mro__ if cls.__module__.startswith("sklearn.")
    )
    imported = getattr(dtrs.tree, next(names))()
    given = estimator.get_params(deep=False)
    shared = given.keys() & imported.get_params(deep=False).keys()
    imported.set_params(**{name: given[name] for name in shared})
    imported._keep(replace(model, has_plain_nodes=imported._has_plain_nodes(model.n_outputs)))
    imported._keep_pruning(float(imported.ccp_alpha), None)
    return imported


def check_equal(estimator: Any, model: FittedModel) -> None:
    X = rows_between_splits(estimator, model)
    if count_differing(estimator, model, _as_frame(X, model) if X.dtype == object else X):
        raise UnequalError(
            "it predicts otherwise than its trees do. It may be a subclass with ways of its own, "
            f"or scikit-learn {sklearn_version} may keep it in a way that dtrs does not know"
        )


def _as_frame(X: Any, model: FittedModel) -> Any:
    """Histogram boosting that was fitted on a frame with categories takes only frames."""
    if model.schema.names is None:
        return X
    return require("pandas", "Checking the import").DataFrame(X, columns=model.schema.names)


def _hint(estimator: Any) -> str:
    if hasattr(estimator, "steps"):
        return ". Import its last step, and put the result in that step's place"
    return ". Pass its best_estimator_" if hasattr(estimator, "best_estimator_") else ""


def _described(estimator: Any, trees: list[SourceTree], combine: Combine) -> SourceModel:
    names = getattr(estimator, "feature_names_in_", None)
    classes = estimator.classes_ if is_classifier(estimator) else []
    return SourceModel(
        trees=trees,
        tree_weights=[1.0] * len(trees),
        combine=combine,
        n_features=int(estimator.n_features_in_),
        labels=None if names is None else Labels(list(map(str, names)), are_names=True),
        classes=list(map(np.array, classes if isinstance(classes, list) else [classes])),
        n_outputs=int(getattr(estimator, "n_outputs_", 1)),
    )


def _of_members(estimator: Any, members: Any, combine: Combine) -> SourceModel:
    return _described(estimator, [_tree(member.tree_) for member in members], combine)


def _tree(nodes: Any) -> SourceTree:
    # Each output's classes are padded to the most that any has.
    is_used = np.arange(nodes.max_n_classes) < nodes.n_classes[:, np.newaxis]
    return SourceTree(
        left=nodes.children_left.astype(np.int64),
        right=nodes.children_right.astype(np.int64),
        feature=nodes.feature.astype(np.int64),
        threshold=at_most_in_float32(nodes.threshold),
        missing_left=nodes.missing_go_to_left.astype(bool),
        rows=nodes.n_node_samples.astype(np.uint32),
        weight=nodes.weighted_n_node_samples.copy(),
        impurity=nodes.impurity.copy(),
        value=np.ascontiguousarray(nodes.value[:, is_used]),
        level_sets={},
    )


def _adaboost(estimator: Any) -> SourceModel:
    members = estimator.estimators_
    # dtrs's own trees pass for scikit-learn's, but their `tree_` has no `__setstate__`.
    if not all(
        isinstance(member, _TREES) and hasattr(member.tree_, "__setstate__") for member in members
    ):
        raise UnequalError(f"it boosts a {type(members[0]).__name__}, not a tree of scikit-learn's")
    source = _of_members(estimator, members, "vote" if is_classifier(estimator) else "median")
    source.tree_weights = estimator.estimator_weights_[: len(members)].tolist()
    if source.classes:
        source.link, source.link_scale = "softmax", vote_link_scale(len(estimator.classes_))
    return source


def _boosting(estimator: Any) -> SourceModel:
    init = estimator.init_
    is_dummy = isinstance(init, DummyClassifier | DummyRegressor) and init.strategy != "stratified"
    if not is_dummy and init != "zero":
        raise UnequalError(f"its scores start from a {type(init).__name__} as init")
    source = _of_members(estimator, estimator.estimators_.ravel(), "sum")
    source.tree_weights = [float(estimator.learning_rate)] * len(source.trees)
    row = np.zeros((1, source.n_features), np.float32)
    with warnings.catch_warnings(action="ignore", category=UserWarning):  # About absent names.
        _set_start(source, estimator._raw_predict_init(row)[0])
    if estimator.loss == "exponential":
        source.link_scale = 2.0
    if source.link == "logistic" and source.base_scores == [0.0]:
        # scikit-learn gives a score of zero to the second class, and dtrs to the first. Rounds can
        # cancel exactly, so what tips the score must be added after them.
        source.trees.append(_single_leaf(source.trees[0], math.ulp(1.0) ** 4))
        source.tree_weights.append(1.0)
    return source


def _single_leaf(tree: SourceTree, value: float) -> SourceTree:
    """Return a tree's root as a leaf that predicts `value`."""
    root = {name: part[:1] for name, part in vars(tree).items() if isinstance(part, np.ndarray)}
    leaf = {"left": np.array([-1]), "right": np.array([-1]), "value": np.array([[value]])}
    return SourceTree(**root | leaf, level_sets={})


def _set_start(source: SourceModel, base_scores: NDArray[np.float64]) -> None:
    source.base_scores = base_scores.tolist()
    if source.classes:
        source.link = "logistic" if len(base_scores) == 1 else "softmax"


def _histogram(estimator: Any) -> SourceModel:
    # The trees number the categorical features first.
    is_categorical = np.zeros(estimator.n_features_in_, bool)
    categories: dict[int, list[Any]] = {}
    if estimator.is_categorical_ is not None:
        is_categorical = estimator.is_categorical_
        encoder = estimator._preprocessor.named_transformers_["encoder"]
        listed = np.flatnonzero(is_categorical).tolist()
        for feature, levels in zip(listed, encoder.categories_, strict=True):
            if levels.dtype.kind == "f" and (np.abs(levels) >= MAX_EXACT_INTEGER).any():
                raise UnequalError(
                    f"it rounds the categories of feature {feature}, which reach 2**53, to floats. "
                    "Train it on them as text"
                )
            categories[feature] = [level for level in levels.tolist() if level == level]  # No NaN.
    features = np.argsort(~is_categorical, kind="stable")
    trees = [
        _histogram_tree(predictor, features, categories)
        for predictors in estimator._predictors
        for predictor in predictors
    ]
    source = _described(estimator, trees, "sum")
    for feature, levels in categories.items():
        if present := [level for level in levels if level is not None]:  # None is the last.
            source.categories[feature] = numpy_cells(np.fromiter(present, object))
        else:
            source.unknown_features.add(feature)
    _set_start(source, estimator._baseline_prediction.ravel())
    if estimator.loss in ("poisson", "gamma"):
        source.link = "exp"
    return source


def _histogram_tree(
    predictor: Any, features: NDArray[np.intp], categories: dict[int, list[Any]]
) -> SourceTree:
    nodes = predictor.nodes
    is_inner, missing_left = nodes["is_leaf"] == 0, nodes["missing_go_to_left"].astype(bool)
    feature = features[nodes["feature_idx"]].astype(np.int64)
    level_sets = {}
    for node in np.flatnonzero(is_inner & (nodes["is_categorical"] > 0)).tolist():
        levels = categories[int(feature[node])]
        words = predictor.raw_left_cat_bitsets[nodes["bitset_idx"][node]].astype("<u4")
        goes_left = np.unpackbits(words.view(np.uint8), bitorder="little")[: len(levels)]
        # An unknown category goes with the missing values, so list those that do not.
        codes = np.flatnonzero(goes_left != missing_left[node]).tolist()
        if codes and levels[codes[-1]] is None:
            raise UnequalError("it tells the category None from NaN, and to dtrs both are missing")
        level_sets[node] = LevelSet(codes, go_left=not missing_left[node])
    return BoostedTree(
        left=np.where(is_inner, nodes["left"].astype(np.int64), -1),
        right=nodes["right"].astype(np.int64),
        feature=feature,
        threshold=nodes["num_threshold"].astype(np.float64),
        missing_left=missing_left,
        value=nodes["value"],
        cover=nodes["count"].astype(np.float64),
        gain=nodes["gain"],
        level_sets=level_sets,
    ).completed()
