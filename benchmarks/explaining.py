"""`shap_values` against the shap package and `importances` against scikit-learn, on equal trees."""

import numpy as np
from sklearn.inspection import permutation_importance

import dtrs
from benchmarks import workloads
from benchmarks.measure import best_time
from benchmarks.report import Row, at_least, duration
from benchmarks.run import Group
from benchmarks.trees import scaled


def for_shap(model):
    """Describe a model with numeric splits as `shap.TreeExplainer` takes it, but for its start."""
    members = np.ravel(getattr(model, "estimators_", [model]))
    turns = getattr(model, "n_trees_per_iteration_", 1)
    weight = getattr(model, "learning_rate", 1 / len(members))
    by_rows = type(model).__name__.startswith("Hist")

    def describe(index, tree):
        values = weight * tree.value.reshape(tree.node_count, -1)
        # The package compares in single precision, so a threshold must not be rounded up.
        single = tree.threshold.astype(np.float32)
        thresholds = np.where(single > tree.threshold, np.nextafter(single, -np.inf), single)
        cover = tree.n_node_samples if by_rows else tree.weighted_n_node_samples
        left, right = tree.children_left, tree.children_right
        return {
            "children_left": left,
            "children_right": right,
            "children_default": np.where(tree.missing_go_to_left, left, right),
            "features": tree.feature,
            "thresholds": thresholds.astype(float),
            "values": values * (np.arange(turns) == index % turns),
            "node_sample_weight": cover.astype(float),
        }

    return {"trees": [describe(index, member.tree_) for index, member in enumerate(members)]}


def against_shap(name, target, training_rows, rows, **params):
    def case(run):
        X, y = workloads.dense(scaled(training_rows, run.scale), target=target)
        model = getattr(dtrs, name)(random_state=0, **params).fit(X, y).set_params(n_jobs=1)
        X = workloads.dense(rows, seed=1)[0]
        ours = best_time(lambda: model.shap_values(X))
        if "shap" not in run.peers:
            yield Row(duration(ours))
            return
        import shap

        explainer, results = shap.TreeExplainer(for_shap(model)), []
        theirs = best_time(lambda: results.append(explainer.shap_values(X, check_additivity=False)))
        np.testing.assert_allclose(model.shap_values(X), results[0], atol=1e-6)
        yield Row(duration(ours), "shap", duration(theirs), theirs / ours, at_least(2))

    return case


def against_permutation_importance(name, target, training_rows, rows, **params):
    def case(run):
        X, y = workloads.dense(scaled(training_rows, run.scale) + rows, target=target)
        model = getattr(dtrs, name)(random_state=0, **params).fit(X[rows:], y[rows:])
        X, y, twin = X[:rows], y[:rows], model.to_sklearn()
        ours, results = best_time(lambda: model.importances(X, y)), []
        scoring = "neg_mean_squared_error" if target == "regression" else "neg_brier_score"
        theirs = best_time(
            lambda: results.append(
                permutation_importance(twin, X, y, scoring=scoring, random_state=0, n_jobs=-1)
            )
        )
        found, expected = model.importances(X, y), np.sort(results[0].importances_mean)[::-1]
        np.testing.assert_allclose(found["importance"], expected, atol=4 * found["se"].max())
        goal = at_least(20 if "Forest" in name else 2)
        yield Row(duration(ours), "scikit-learn", duration(theirs), theirs / ours, goal)

    return case


GROUPS = {
    "importances": Group(
        "Five permutations of each column, on the same trees and every core. The result is "
        "scikit-learn's time over dtrs's.",
        {
            "importances-forest": against_permutation_importance(
                "RandomForestClassifier", "binary", 20_000, 5000
            ),
            "importances-boosting": against_permutation_importance(
                "HistGradientBoostingRegressor", "regression", 20_000, 5000
            ),
        },
    ),
    "shap_values": Group(
        "Both explain the same trees, on one thread. The result is shap's time over dtrs's.",
        {
            "shap-tree": against_shap("DecisionTreeClassifier", "binary", 100_000, 256),
            "shap-tree-26-classes": against_shap("DecisionTreeClassifier", 26, 20_000, 256),
            "shap-forest": against_shap("RandomForestClassifier", "binary", 10_000, 64),
            "shap-boosting": against_shap(
                "HistGradientBoostingRegressor", "regression", 50_000, 2000
            ),
            "shap-shallow-boosting": against_shap(
                "GradientBoostingClassifier", "binary", 10_000, 10_000
            ),
            "shap-one-row": against_shap("HistGradientBoostingRegressor", "regression", 50_000, 1),
        },
    ),
}
