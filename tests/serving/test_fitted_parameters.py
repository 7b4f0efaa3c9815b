"""What a fitted model does depends on no parameter that is set after the fit."""

import pickle
from functools import partial
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
import pandas as pd
import pytest
from sklearn.base import BaseEstimator
from sklearn.inspection import partial_dependence

import dtrs
from tests.serving.models import every_model, unfitted
from tests.serving.test_golden_files import GOLDEN
from tests.support import noisy

# They refit, or concern the parameters themselves.
EXEMPT = {"fit", "regrown", "cost_complexity_pruning_path"}
EXEMPT |= {"get_params", "get_metadata_routing", "save"}
# They say how to run, and may be changed at any time.
RUNNING = {"n_jobs": 2, "verbose": 1}


class Poison:
    """A parameter's value that fails any use, so one of these stands for all other values."""

    def refuse(self, *arguments):
        raise AssertionError("a parameter was read after the fit")

    __bool__ = __eq__ = __float__ = __index__ = __iter__ = __len__ = __lt__ = __gt__ = refuse
    __repr__ = __str__ = __hash__ = __call__ = refuse


def problem(name):
    X, y = noisy(80, 3)
    X = pd.DataFrame((4 * X).round() / 4, columns=list("abc"))
    return X, np.exp(y / 3) if name.endswith("Regressor") else np.where(y > 0, "up", "down")


def unusual(name):
    """Parameters that show in some method's result."""
    wanted = {"class_weight": {"up": 3, "down": 1}, "min_samples_leaf": 4, "max_depth": 3}
    if "Boost" not in name and name != "C45Classifier":
        wanted["criterion"] = "poisson" if name.endswith("Regressor") else "gini"
    wanted["loss"] = {
        "HistGradientBoostingRegressor": "poisson",
        "GradientBoostingClassifier": "exponential",
    }.get(name)
    known = getattr(dtrs, name)().get_params()
    return {key: value for key, value in wanted.items() if key in known and value is not None}


def described(value, X):
    if isinstance(value, BaseEstimator):
        parameters = {k: v for k, v in value.get_params().items() if k not in RUNNING}
        if "ccp_alpha_" in vars(value) or hasattr(value, "to_text"):
            return value.to_dot() if hasattr(value, "tree_") else repr(parameters)
        is_twin = hasattr(value, "feature_names_in_")
        if is_twin and "n_jobs" in value.get_params():
            value.set_params(n_jobs=1)  # scikit-learn's threads add up its trees in any order.
        return repr(parameters), is_twin and value.predict(X).tolist()
    if hasattr(value, "to_html"):
        return value.to_html()
    if hasattr(value, "toarray"):
        value = value.toarray()
    if isinstance(value, np.ndarray):
        value = value.tolist()
    if isinstance(value, dict):
        value = list(value.items())
    if isinstance(value, list | tuple) or hasattr(value, "__next__"):
        return [described(item, X) for item in value]
    return repr(value)


def report_of(model, X, y):
    with TemporaryDirectory() as folder:
        model.report(path := Path(folder, "report.html"), X, y)
        return path.read_text(encoding="utf-8")


def behaviour(model, X, y):
    """Call every public method and read every public attribute."""
    row = X.iloc[0].to_dict()
    arguments = {
        **dict.fromkeys(["predict_one", "predict_proba_one", "explain"], (row,)),
        **dict.fromkeys(["score", "staged_score", "split_table", "rules"], (X, y)),
        **dict.fromkeys(["segments", "rounded", "refitted", "importances"], (X, y)),
        "plot": (None, X, y),
        "pruned": (None, None, X[:40], y[:40]),
        "to_sql": ("t",),
    }
    calls = {}
    for name in set(dir(model)) - EXEMPT - model.get_params(deep=False).keys():
        if name.startswith(("_", "set_")):
            continue
        if callable(getattr(type(model), name, None)):
            default = () if name.startswith(("to_", "get_", "plot")) else (X,)
            calls[name] = partial(getattr(model, name), *arguments.get(name, default))
        else:
            calls[name] = partial(getattr, model, name, None)
    calls["dependence"] = lambda: partial_dependence(model, X, [0], grid_resolution=2).average
    if hasattr(model, "tree_"):
        calls["report"] = partial(report_of, model, X, y)
        calls["export_text"] = partial(dtrs.tree.export_text, model)
        calls["export_graphviz"] = partial(dtrs.tree.export_graphviz, model)
    results = {}
    for name, call in calls.items():
        try:
            results[name] = described(call(), X)
        except ValueError as refusal:  # As when C4.5 is exported to scikit-learn.
            results[name] = ValueError, str(refusal)
    return results


@every_model
def test_no_method_reads_a_later_parameter(name, tmp_path):
    X, y = problem(name)
    model = unfitted(name, 3, **unusual(name)).fit(X, y)
    expected = behaviour(model, X, y)
    assert sum(result[0] is ValueError for result in expected.values() if result) <= 3
    # scikit-learn's partial_dependence itself reads `init`.
    names = model.get_params(deep=False).keys() - {"init"}
    vars(model).update({name: RUNNING.get(name, Poison()) for name in names})
    assert behaviour(model, X, y) == expected

    defaults = type(model)().get_params(deep=False)
    model.set_params(**defaults).save(tmp_path / "model")
    assert behaviour(pickle.loads(pickle.dumps(model)), X, y) == expected
    if name == "RandomForestClassifier":
        # It drew its rows by class weights, and a file holds no row's weight.
        del expected["estimators_samples_"]
    assert behaviour(dtrs.load(tmp_path / "model"), X, y) == expected


def test_a_parameter_that_is_edited_in_place():
    X, y = problem("Classifier")
    weights = {"up": 3, "down": 1}
    model = dtrs.DecisionTreeClassifier(max_depth=2, class_weight=weights).fit(X, y)
    expected = repr(model.rules(X, y))
    weights["up"] = 1
    assert repr(model.rules(X, y)) == expected


def test_a_refit_takes_the_new_parameters():
    X, y = problem("Classifier")
    model = dtrs.DecisionTreeClassifier().fit(X, y).set_params(criterion="entropy").fit(X, y)
    assert "entropy = " in dtrs.tree.export_graphviz(model)


def test_a_model_that_is_rid_of_its_code_pickles():
    X, y = problem("Regressor")
    model = unfitted("RandomForestRegressor", 30, oob_score=lambda y, predicted: 1.0).fit(X, y)
    assert pickle.loads(pickle.dumps(model.set_params(oob_score=False))).oob_score_ == 1.0


@pytest.mark.parametrize("suffix", ["dtrs", "pickle"])
def test_an_older_file_counts_as_fitted_with_its_parameters(suffix):
    path = GOLDEN / "1" / f"DecisionTreeClassifier.{suffix}"
    model = dtrs.load(path) if suffix == "dtrs" else pickle.loads(path.read_bytes())
    assert "gini = " in dtrs.tree.export_graphviz(model.set_params(criterion="entropy"))
