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
from numpy.typing import NDArray
from sklearn.base import clone
from sklearn.dummy import DummyClassifier

from dtrs._estimator.fitted_parameters import as_fitted
from dtrs._input import Column
from dtrs._model import FittedModel
from dtrs._model.comparisons import column_names
from dtrs.export._plan import Plan, plan_of
from dtrs.export._sklearn_trees import histogram_tree, plain_tree

_SKLEARN = {
    name: getattr(module, name)
    for module in (sklearn.tree, sklearn.ensemble)
    for name in module.__all__
    if name.endswith(("Classifier", "Regressor")) and not name.startswith("Base")
}


def to_sklearn(estimator: Any, fitted: FittedModel, X: Any) -> Any:
    plan, estimator = plan_of(fitted), as_fitted(estimator)
    if plan.combine == "sum":  # The loss decides the link, and every model file has it here.
        estimator.loss = estimator._init.objective.name
        if estimator.loss == "quantile" and hasattr(estimator, "quantile"):
            estimator.quantile = estimator._init.objective.parameter
    for column, name in zip(plan.schema.columns, column_names(plan.schema), strict=True):
        if not column.is_plain:
            raise ValueError(
                f"Cannot export to scikit-learn, whose trees read plain numbers: column {name!r} "
                f"holds {_contents(column)}. Encode it as numbers and fit again."
            )
    if not all(tree.is_binary for tree in plan.trees):
        raise ValueError(
            "Cannot export to scikit-learn, whose trees send each row left or right: this one "
            "blends missing values or gives them a branch of their own."
        )
    namesake = next((cls for cls in type(estimator).__mro__ if cls.__name__ in _SKLEARN), None)
    converted = _placeholder(
        _SKLEARN[namesake.__name__ if namesake else "DecisionTreeClassifier"], estimator, plan
    )
    if namesake:
        _copy_parameters(estimator, converted)
    if plan.combine == "tree":
        converted.tree_ = plain_tree(converted.tree_, plan, 0)
    elif hasattr(converted, "_predictors"):
        _fill_histogram_boosting(converted, estimator, plan)
    elif plan.combine == "sum":
        _fill_gradient_boosting(converted, estimator, plan)
    else:
        _fill_members(converted, estimator, plan)
    for name in ("classes_", "feature_names_in_", "train_score_", "validation_score_"):
        if hasattr(estimator, name):
            setattr(converted, name, copy(getattr(estimator, name)))
    if X is not None:
        _check_rows(converted, estimator, X)
    return converted


def _contents(column: Column) -> str:
    if column.levels is not None:
        return "categories"
    return "dates or times" if column.unit else "numbers that a double cannot tell apart"


def _placeholder(cls: type, estimator: Any, plan: Plan) -> Any:
    """Fit the smallest estimator that has the model's features, outputs, classes and loss."""
    converted = cls()
    wanted = {"n_estimators": 1, "max_iter": 1, "bootstrap": False, "random_state": 0}
    wanted |= {
        name: getattr(estimator, name) for name in ("loss", "quantile") if hasattr(estimator, name)
    }
    if plan.combine == "vote":  # A stump may do no better than chance, which AdaBoost refuses.
        wanted["estimator"] = sklearn.tree.DecisionTreeClassifier()
    converted.set_params(
        **{name: wanted[name] for name in wanted.keys() & converted.get_params().keys()}
    )
    rows = np.arange(8 + 2 * max(plan.widths))  # Enough for a resample of them to be split too.
    y = np.column_stack([rows % width if plan.classes else rows + 1.0 for width in plan.widths])
    X = np.zeros((len(rows), plan.schema.n_features))
    X[:, 0] = rows
    return converted.fit(X, y[:, 0] if len(plan.widths) == 1 else y)


def _copy_parameters(estimator: Any, converted: Any) -> None:
    given = estimator.get_params(deep=False)
    given["ccp_alpha"] = getattr(estimator, "ccp_alpha_", given.get("ccp_alpha"))
    shared = (given.keys() & converted.get_params(deep=False).keys()) - {"categorical_features"}
    converted.set_params(**{name: given[name] for name in shared})


def _members(template: Any, estimator: Any, plan: Plan, scales: list[float]) -> list[Any]:
    members = [copy(template) for _ in plan.trees]
    for at, (member, original) in enumerate(
        zip(members, np.ravel(estimator.estimators_), strict=True)
    ):
        _copy_parameters(original, member)
        member.tree_ = plain_tree(template.tree_, plan, at, scales[at])
    return members


def _fill_members(converted: Any, estimator: Any, plan: Plan) -> None:
    template = converted.estimators_[0]
    if plan.combine == "vote":
        template.classes_ = estimator.classes_
    converted.estimators_ = _members(template, estimator, plan, [1.0] * len(plan.trees))
    if plan.combine == "mean":
        del converted._n_samples  # Or `estimators_samples_` would tell of the placeholder rows.
        return
    converted.estimator_weights_ = estimator.estimator_weights_.copy()
    converted.estimator_errors_ = estimator.estimator_errors_.copy()
    converted.estimator = converted.estimator_ = clone(converted.estimators_[0])


def _fill_gradient_boosting(converted: Any, estimator: Any, plan: Plan) -> None:
    converted.learning_rate = (
        plan.weights[-1] or 1.0
    )  # `warm_start` may have changed it on the way.
    scales = [weight / converted.learning_rate for weight in plan.weights]
    members = _members(converted.estimators_[0, 0], estimator, plan, scales)
    converted.estimators_ = np.array(members, object).reshape(-1, plan.n_scores)
    converted.n_estimators_ = len(converted.estimators_)
    converted.init_ = estimator.init_
    if plan.link == "logistic" and plan.base == [0.0]:
        # scikit-learn gives a score of zero to the second class, and dtrs to the first.
        X = np.zeros((2, plan.schema.n_features))
        converted.init_ = DummyClassifier().fit(X, [0, 1], sample_weight=[1 + 2.0**-51, 1])


def _fill_histogram_boosting(converted: Any, estimator: Any, plan: Plan) -> None:
    trees = [histogram_tree(converted._predictors[0][0], plan, at) for at in range(len(plan.trees))]
    converted._predictors = [
        trees[at : at + plan.n_scores] for at in range(0, len(trees), plan.n_scores)
    ]
    converted._baseline_prediction = np.array([plan.base])
    converted.do_early_stopping_ = estimator.do_early_stopping_


def _check_rows(converted: Any, estimator: Any, X: Any) -> None:
    def results(estimator: Any) -> NDArray[np.float64]:
        values = getattr(estimator, "predict_proba", estimator.predict)(X)
        return np.column_stack(values if isinstance(values, list) else [values])

    expected = results(estimator)
    rounding = 1e-12 * np.abs(expected).max()
    if differing := int((np.abs(results(converted) - expected) > rounding).any(axis=1).sum()):
        raise ValueError(
            f"No scikit-learn estimator equals this one on X: it rounds values to float32, which "
            f"changes the prediction for {differing} of the rows. Fit on float32 values."
        )
