"""One tree in each library, free to use every core.

A builder takes "Classifier" or "Regressor" and the tree's parameters. A booster stands in
for a tree with one unshrunk, unregularised round.
"""

from importlib import import_module

from sklearn.base import ClassifierMixin
from sklearn.ensemble import HistGradientBoostingRegressor

QUANTISED = "LightGBM quantised"


class RoundedRegressor(ClassifierMixin, HistGradientBoostingRegressor):
    def predict(self, X):
        return super().predict(X).round()


def estimator(module, name, **params):
    return getattr(import_module(module), name)(**params)


def dtrs(kind, **params):
    return estimator("dtrs", f"DecisionTree{kind}", **params)


def scikit_learn(kind, **params):
    return estimator("sklearn.tree", f"DecisionTree{kind}", random_state=0, **params)


def onedal(kind, max_depth):
    return estimator(
        "sklearnex.ensemble",
        f"RandomForest{kind}",
        n_estimators=1,
        bootstrap=False,
        max_features=None,
        max_depth=max_depth,
        n_jobs=-1,
        random_state=0,
    )


def hist_gradient_boosting(kind, max_depth):
    """Two classes are fitted as numbers, which is faster, and is Gini's split as well."""
    family = RoundedRegressor if kind == "Classifier" else HistGradientBoostingRegressor
    return family(
        max_iter=1,
        learning_rate=1.0,
        max_depth=max_depth,
        max_leaf_nodes=None,
        min_samples_leaf=1,
        early_stopping=False,
        random_state=0,
    )


def lightgbm(kind, max_depth):
    return estimator(
        "lightgbm",
        f"LGBM{kind}",
        n_estimators=1,
        learning_rate=1.0,
        max_depth=max_depth,
        num_leaves=2**max_depth,
        min_child_samples=1,
        n_jobs=-1,
        verbose=-1,
    )


def xgboost(kind, max_depth):
    return estimator(
        "xgboost",
        f"XGB{kind}",
        n_estimators=1,
        learning_rate=1.0,
        max_depth=max_depth,
        reg_lambda=0,
        min_child_weight=0,
        n_jobs=-1,
    )


TREES = {
    "dtrs": dtrs,
    "scikit-learn": scikit_learn,
    "oneDAL": onedal,
    "HistGradientBoosting": hist_gradient_boosting,
    "LightGBM": lightgbm,
    "XGBoost": xgboost,
}
PEERS = [name for name in TREES if name != "dtrs"] + ["J48", "shap", QUANTISED, "CatBoost"]
PEERS += ["ConTree", "LicketySPLIT"]


def binned_peers(max_depth):
    """Name the approximate peers worth timing at this depth."""
    # Boosters are built for small trees: at full depth they trail oneDAL and take minutes.
    return ["oneDAL", "HistGradientBoosting", "LightGBM", "XGBoost"] if max_depth else ["oneDAL"]
