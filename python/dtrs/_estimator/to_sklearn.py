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
from dtrs._model.comparisons import column_names
from dtrs.export._plan import Plan, plan_of
from dtrs.export._sklearn_trees import histogram_tree, plain_tree

_SKLEARN = {
    name: getattr(module, name)
    for module in (sklearn.tree, sklearn.ensemble)
    for name in module.__all__
    if name.endswith(("Classifier", "Regressor")) and not name.startswith("Base")
}


def to_sklearn(model: Any, X: Any) -> Any:
    plan, model = plan_of(model), as_fitted(model)
    if plan.combine == "sum":  # The loss decides the link, and every model file has it here.
        model.loss = model._origin.objective.name
        if model.loss == "quantile" and hasattr(model, "quantile"):
            model.quantile = model._origin.objective.parameter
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
    namesake = next((own for own in type(model).__mro__ if own.__name__ in _SKLEARN), None)
    twin = _placeholder(
        _SKLEARN[namesake.__name__ if namesake else "DecisionTreeClassifier"], model, plan
    )
    if namesake:
        _copy_parameters(model, twin)
    if plan.combine == "tree":
        twin.tree_ = plain_tree(twin.tree_, plan, 0)
    elif hasattr(twin, "_predictors"):
        _fill_histogram_boosting(twin, model, plan)
    elif plan.combine == "sum":
        _fill_gradient_boosting(twin, model, plan)
    else:
        _fill_members(twin, model, plan)
    for name in ("classes_", "feature_names_in_", "train_score_", "validation_score_"):
        if hasattr(model, name):
            setattr(twin, name, copy(getattr(model, name)))
    if X is not None:
        _check_rows(twin, model, X)
    return twin


def _contents(column: Column) -> str:
    if column.levels is not None:
        return "categories"
    return "dates or times" if column.unit else "numbers that a double cannot tell apart"


def _placeholder(cls: type, model: Any, plan: Plan) -> Any:
    """Fit the smallest estimator that has the model's features, outputs, classes and loss."""
    twin = cls()
    wanted = {"n_estimators": 1, "max_iter": 1, "bootstrap": False, "random_state": 0}
    wanted |= {name: getattr(model, name) for name in ("loss", "quantile") if hasattr(model, name)}
    if plan.combine == "vote":  # A stump may do no better than chance, which AdaBoost refuses.
        wanted["estimator"] = sklearn.tree.DecisionTreeClassifier()
    twin.set_params(**{name: wanted[name] for name in wanted.keys() & twin.get_params().keys()})
    rows = np.arange(8 + 2 * max(plan.widths))  # Enough for a resample of them to be split too.
    y = np.column_stack([rows % width if plan.classes else rows + 1.0 for width in plan.widths])
    X = np.zeros((len(rows), plan.schema.n_features))
    X[:, 0] = rows
    return twin.fit(X, y[:, 0] if len(plan.widths) == 1 else y)


def _copy_parameters(model: Any, twin: Any) -> None:
    given = model.get_params(deep=False)
    given["ccp_alpha"] = getattr(model, "ccp_alpha_", given.get("ccp_alpha"))
    shared = (given.keys() & twin.get_params(deep=False).keys()) - {"categorical_features"}
    twin.set_params(**{name: given[name] for name in shared})


def _members(template: Any, model: Any, plan: Plan, scales: list[float]) -> list[Any]:
    members = [copy(template) for _ in plan.trees]
    for at, (member, own) in enumerate(zip(members, model._model.estimators, strict=True)):
        _copy_parameters(own, member)
        member.tree_ = plain_tree(template.tree_, plan, at, scales[at])
    return members


def _fill_members(twin: Any, model: Any, plan: Plan) -> None:
    template = twin.estimators_[0]
    if plan.combine == "vote":
        template.classes_ = model.classes_
    twin.estimators_ = _members(template, model, plan, [1.0] * len(plan.trees))
    if plan.combine == "mean":
        del twin._n_samples  # Or `estimators_samples_` would tell of the placeholder rows.
        return
    twin.estimator_weights_ = model.estimator_weights_.copy()
    twin.estimator_errors_ = model.estimator_errors_.copy()
    twin.estimator = twin.estimator_ = clone(twin.estimators_[0])


def _fill_gradient_boosting(twin: Any, model: Any, plan: Plan) -> None:
    twin.learning_rate = plan.weights[-1] or 1.0  # `warm_start` may have changed it on the way.
    scales = [weight / twin.learning_rate for weight in plan.weights]
    members = _members(twin.estimators_[0, 0], model, plan, scales)
    twin.estimators_ = np.array(members, object).reshape(-1, plan.n_scores)
    twin.n_estimators_ = len(twin.estimators_)
    twin.init_ = model.init_
    if plan.link == "logistic" and plan.base == [0.0]:
        # scikit-learn gives a score of zero to the second class, and dtrs to the first.
        X = np.zeros((2, plan.schema.n_features))
        twin.init_ = DummyClassifier().fit(X, [0, 1], sample_weight=[1 + 2.0**-51, 1])


def _fill_histogram_boosting(twin: Any, model: Any, plan: Plan) -> None:
    trees = [histogram_tree(twin._predictors[0][0], plan, at) for at in range(len(plan.trees))]
    twin._predictors = [
        trees[at : at + plan.n_scores] for at in range(0, len(trees), plan.n_scores)
    ]
    twin._baseline_prediction = np.array([plan.base])
    twin.do_early_stopping_ = model.do_early_stopping_


def _check_rows(twin: Any, model: Any, X: Any) -> None:
    def results(estimator: Any) -> NDArray[np.float64]:
        values = getattr(estimator, "predict_proba", estimator.predict)(X)
        return np.column_stack(values if isinstance(values, list) else [values])

    expected = results(model)
    rounding = 1e-12 * np.abs(expected).max()
    if differing := int((np.abs(results(twin) - expected) > rounding).any(axis=1).sum()):
        raise ValueError(
            f"No scikit-learn estimator equals this one on X: it rounds values to float32, which "
            f"changes the prediction for {differing} of the rows. Fit on float32 values."
        )
