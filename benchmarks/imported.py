"""Models of other libraries: what `dtrs.from_model` gives, against the original."""

import importlib

import numpy as np

import dtrs
from benchmarks import tables, workloads
from benchmarks.measure import best_time
from benchmarks.report import Row, at_least, duration
from benchmarks.run import Group
from benchmarks.trees import scaled

SHAP_ROWS = 500
# Each source's peer, module, class and parameters.
SOURCES = {
    "lightgbm": ("LightGBM", "lightgbm", "LGBMClassifier", {"verbose": -1}),
    "xgboost": ("XGBoost", "xgboost", "XGBClassifier", {"enable_categorical": True}),
    "histogram": ("scikit-learn", "sklearn.ensemble", "HistGradientBoostingClassifier", {}),
    "forest": (
        "scikit-learn",
        "sklearn.ensemble",
        "RandomForestClassifier",
        {"n_estimators": 20, "min_samples_leaf": 5, "n_jobs": -1},
    ),
}


def dense(scale):
    X, y = workloads.dense(scaled(20_000, scale), target="binary")
    return X, y, workloads.dense(scaled(200_000, scale), seed=1)[0]


def adult(scale):
    X, y, _ = tables.load("adult", scaled(50_000, scale))
    X = X.astype(dict.fromkeys(tables.string_columns(X), "category"))
    return X, y, X


def their_shap_values(model, X):
    """Return a call of the library's own SHAP values, or else of the shap package's."""
    if hasattr(model, "booster_"):
        return lambda: model.predict(X, pred_contrib=True)[:, :-1]
    if hasattr(model, "get_booster"):
        from xgboost import DMatrix

        predict = model.get_booster().predict
        return lambda: predict(DMatrix(X, enable_categorical=True), pred_contribs=True)[:, :-1]
    import shap

    explainer = shap.TreeExplainer(model)
    return lambda: explainer.shap_values(X, check_additivity=False)


def race(what, ours, peer, theirs):
    np.testing.assert_allclose(ours(), theirs(), atol=1e-4)
    our_time, their_time = best_time(ours, 0.5), best_time(theirs, 0.5)
    ratio = their_time / our_time
    return Row(duration(our_time), f"{peer}, {what}", duration(their_time), ratio, at_least(2))


def against_original(source, workload):
    def case(run):
        peer, module, name, parameters = SOURCES[source]
        if peer not in run.peers:
            return
        X, y, rows = workload(run.scale)
        original = getattr(importlib.import_module(module), name)(random_state=0, **parameters)
        model = dtrs.from_model(original.fit(X, y))
        ours, theirs = model.predict_proba, original.predict_proba
        yield race("predict", lambda: ours(rows), peer, lambda: theirs(rows))
        few = rows[:SHAP_ROWS]
        yield race("SHAP", lambda: model.shap_values(few), peer, their_shap_values(original, few))

    return case


GROUPS = {
    "from_model": Group(
        "An imported model against the original, on the same rows, with all cores.",
        {
            **{f"import-{source}": against_original(source, dense) for source in SOURCES},
            "import-lightgbm-adult": against_original("lightgbm", adult),
            "import-xgboost-adult": against_original("xgboost", adult),
        },
    )
}
