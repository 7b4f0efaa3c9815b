"""A model as the scikit-learn estimator of the same name.

scikit-learn has no way to build an estimator from given trees. So one is fitted on a few
placeholder rows, which sets it up as the installed version expects, and its trees are replaced.
"""

from __future__ import annotations

from copy import copy
from typing import Any

import numpy as np
import sklearn.ensemble
import sklearn.tree
from sklearn.base import clone
from sklearn.dummy import DummyClassifier

from dtrs._estimator.fitted_parameters import as_fitted
from dtrs._estimator.sklearn_check import count_differing, rows_between_splits
from dtrs._input import Column
from dtrs._input.monotonic import monotonic_signs
from dtrs._model import FittedModel
from dtrs._model.comparisons import column_names
from dtrs.export._sklearn_trees import histogram_tree, plain_tree
from dtrs.export._terms import n_scores

_SKLEARN = {
    name: getattr(module, name)
    for module in (sklearn.tree, sklearn.ensemble)
    for name in module.__all__
    if name.endswith(("Classifier", "Regressor")) and not name.startswith("Base")
}
_SKLEARN["AutoBoostClassifier"] = sklearn.ensemble.HistGradientBoostingClassifier
_SKLEARN["AutoBoostRegressor"] = sklearn.ensemble.HistGradientBoostingRegressor
_HISTOGRAM_BOOSTING = (
    sklearn.ensemble.HistGradientBoostingClassifier,
    sklearn.ensemble.HistGradientBoostingRegressor,
)
_UNKNOWN_RELEASE = (
    f"Cannot export to scikit-learn {sklearn.__version__}, which keeps this kind of model in a way "
    "that this release of dtrs does not know. Upgrade dtrs, or use an older scikit-learn."
)
# For the losses that scikit-learn's histogram boosting lacks. Predictions need only the link.
_LOSS_WITH_SAME_LINK = {"huber": "squared_error", "tweedie": "poisson"}


def to_sklearn(estimator: Any, model: FittedModel, X: Any) -> Any:
    _check_model(model)
    estimator = as_fitted(estimator)
    if model.combine == "sum":
        # The loss decides the link, so take it from the objective, which every model file has.
        objective = estimator._init.objective
        estimator.loss = objective.name
        if _namesake(estimator) in _HISTOGRAM_BOOSTING:
            estimator.loss = _LOSS_WITH_SAME_LINK.get(objective.name, objective.name)
        if objective.name == "quantile" and "quantile" in estimator.get_params(deep=False):
            estimator.quantile = objective.parameter
    converted = _placeholder(estimator, model)
    try:
        _fill(converted, estimator, model)
        differs = count_differing(converted, model, rows_between_splits(converted, model))
    except (AttributeError, LookupError, TypeError) as error:
        raise RuntimeError(_UNKNOWN_RELEASE) from error
    if differs:
        raise RuntimeError(_UNKNOWN_RELEASE)
    if X is not None and (differing := count_differing(converted, model, X)):
        raise ValueError(
            f"No scikit-learn estimator equals this one on X: it rounds values to float32, which "
            f"changes the prediction for {differing} of the rows. Fit on float32 values."
        )
    return converted


def _fill(converted: Any, estimator: Any, model: FittedModel) -> None:
    if model.combine == "tree":
        converted.tree_ = plain_tree(converted.tree_, model.tree)
    elif model.combine == "mean":
        _fill_forest(converted, estimator, model)
    elif model.combine in ("vote", "median"):
        _fill_adaboost(converted, estimator, model)
    elif isinstance(converted, _HISTOGRAM_BOOSTING):
        _fill_histogram_boosting(converted, estimator, model)
    else:
        _fill_gradient_boosting(converted, estimator, model)
    if model.classes:
        converted.classes_ = copy(estimator.classes_)
    if model.schema.names is not None:
        converted.feature_names_in_ = copy(estimator.feature_names_in_)


def _check_model(model: FittedModel) -> None:
    if model.costs is not None:
        raise ValueError(
            "Cannot export to scikit-learn, whose classifiers predict the likeliest class: this "
            "one decides by `costs`. Use to_onnx, to_sql or to_python, or fit without them."
        )
    for column, name in zip(model.schema.columns, column_names(model.schema), strict=True):
        if not column.is_plain:
            raise ValueError(
                f"Cannot export to scikit-learn, whose trees read plain numbers: column {name!r} "
                f"holds {_contents(column)}. Encode it as numbers and fit again."
            )
    if not all(tree.is_binary for tree in model.trees):
        raise ValueError(
            "Cannot export to scikit-learn, whose trees send each row left or right: this one "
            "blends missing values or gives them a branch of their own."
        )


def _contents(column: Column) -> str:
    if column.levels is not None:
        return "categories"
    return "dates or times" if column.unit else "numbers that a double cannot tell apart"


def _namesake(estimator: Any) -> Any:
    names = (cls.__name__ for cls in type(estimator).__mro__)
    return next((_SKLEARN[name] for name in names if name in _SKLEARN), None)


def _placeholder(estimator: Any, model: FittedModel) -> Any:
    """Return a fitted estimator of scikit-learn's that lacks only the model's trees."""
    if namesake := _namesake(estimator):
        converted = _fit_smallest(namesake(), estimator, model)
        _copy_parameters(estimator, converted)
        return converted
    # The other single trees have no namesake, and their parameters would mean something else.
    kind = "Classifier" if model.classes else "Regressor"
    return _fit_smallest(_SKLEARN[f"DecisionTree{kind}"](), estimator, model)


def _fit_smallest(converted: Any, estimator: Any, model: FittedModel) -> Any:
    """Fit as little as gives the model's features, outputs, classes and loss."""
    wanted: dict[str, Any] = {
        "n_estimators": 1,
        "max_iter": 1,
        "bootstrap": False,
        "random_state": 0,
    }
    given = estimator.get_params(deep=False)
    wanted |= {name: given[name] for name in ("loss", "quantile") if name in given}
    if model.combine == "vote":  # A stump may do no better than chance, which AdaBoost refuses.
        wanted["estimator"] = sklearn.tree.DecisionTreeClassifier()
    accepted = wanted.keys() & converted.get_params().keys()
    converted.set_params(**{name: wanted[name] for name in accepted})
    rows = np.arange(8 + 2 * max(model.widths))  # Enough for a resample of them to be split too.
    y = np.column_stack([rows % width if model.classes else rows + 1.0 for width in model.widths])
    X = np.zeros((len(rows), model.schema.n_features))
    X[:, 0] = rows
    return converted.fit(X, y[:, 0] if len(model.widths) == 1 else y)


def _copy_parameters(estimator: Any, converted: Any) -> None:
    given = estimator.get_params(deep=False)
    given["ccp_alpha"] = getattr(estimator, "ccp_alpha_", given.get("ccp_alpha"))
    if isinstance(given.get("monotonic_cst"), dict):  # scikit-learn's trees take no names.
        given["monotonic_cst"] = monotonic_signs(given["monotonic_cst"], estimator._model.schema)
    shared = (given.keys() & converted.get_params(deep=False).keys()) - {"categorical_features"}
    converted.set_params(**{name: given[name] for name in shared})


def _members(template: Any, estimator: Any, model: FittedModel, scales: list[float]) -> list[Any]:
    """Return a copy of a fitted tree estimator for each tree, whose values are scaled."""
    members, originals = [], np.ravel(estimator.estimators_)
    for original, tree, scale in zip(originals, model.tree_views(), scales, strict=True):
        member = copy(template)
        _copy_parameters(original, member)
        member.tree_ = plain_tree(template.tree_, tree, scale)
        members.append(member)
    return members


def _fill_forest(converted: Any, estimator: Any, model: FittedModel) -> None:
    template = converted.estimators_[0]
    converted.estimators_ = _members(template, estimator, model, [1.0] * model.n_trees)
    del converted._n_samples  # Or `estimators_samples_` would tell of the placeholder rows.


def _fill_adaboost(converted: Any, estimator: Any, model: FittedModel) -> None:
    template = converted.estimators_[0]
    if model.classes:
        template.classes_ = estimator.classes_
    converted.estimators_ = _members(template, estimator, model, [1.0] * model.n_trees)
    converted.estimator_weights_ = estimator.estimator_weights_.copy()
    converted.estimator_errors_ = estimator.estimator_errors_.copy()
    converted.estimator = converted.estimator_ = clone(converted.estimators_[0])


def _fill_gradient_boosting(converted: Any, estimator: Any, model: FittedModel) -> None:
    # A warm start may have changed the rate on the way, and scikit-learn has one for all trees.
    converted.learning_rate = model.tree_weights[-1] or 1.0
    scales = [weight / converted.learning_rate for weight in model.tree_weights]
    members = _members(converted.estimators_[0, 0], estimator, model, scales)
    converted.estimators_ = np.array(members, object).reshape(-1, n_scores(model))
    converted.n_estimators_ = len(converted.estimators_)
    converted.init_ = estimator.init_
    converted.train_score_ = copy(estimator.train_score_)
    if model.link_function == "logistic" and model.base_scores == [0.0]:
        # scikit-learn gives a score of zero to the second class, and dtrs to the first.
        X = np.zeros((2, model.schema.n_features))
        converted.init_ = DummyClassifier().fit(X, [0, 1], sample_weight=[1 + 2.0**-51, 1])


def _fill_histogram_boosting(converted: Any, estimator: Any, model: FittedModel) -> None:
    template, per_round = converted._predictors[0][0], n_scores(model)
    trees = [
        histogram_tree(template, tree, weight)
        for tree, weight in zip(model.tree_views(), model.tree_weights, strict=True)
    ]
    converted._predictors = [
        trees[start : start + per_round] for start in range(0, len(trees), per_round)
    ]
    converted._baseline_prediction = np.array([model.base_scores])
    for name in ("do_early_stopping_", "train_score_", "validation_score_"):
        if hasattr(estimator, name):  # AutoBoost has none of them.
            setattr(converted, name, copy(getattr(estimator, name)))
