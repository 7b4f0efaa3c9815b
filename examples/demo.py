"""Prune a tree on a real table, then time a fit on a million rows."""

from time import perf_counter

import numpy as np
from sklearn.datasets import load_breast_cancer
from sklearn.model_selection import GridSearchCV, train_test_split
from sklearn.tree import export_text

from dtrs import DecisionTreeClassifier


def prune_a_real_tree() -> None:
    data = load_breast_cancer()
    X, X_test, y, y_test = train_test_split(
        data.data, data.target_names[data.target], stratify=data.target, random_state=0
    )
    full = DecisionTreeClassifier().fit(X, y)
    alphas = full.cost_complexity_pruning_path(X, y).ccp_alphas
    # Largest first, so that the smaller tree wins a tie.
    search = GridSearchCV(DecisionTreeClassifier(), {"ccp_alpha": alphas[::-1]}).fit(X, y)
    pruned = search.best_estimator_

    print(f"Wisconsin breast cancer: {len(X)} rows to train on, {len(X_test)} held out\n")
    print(export_text(pruned, feature_names=data.feature_names, decimals=4))
    for name, tree in [("Unpruned", full), ("Pruned", pruned)]:
        accuracy = tree.score(X_test, y_test)
        print(f"{name:>8}: {tree.get_n_leaves():2} leaves, held-out accuracy {accuracy:.3f}")


def time_a_large_fit(rows: int = 1_000_000, columns: int = 28) -> None:
    rng = np.random.default_rng(0)
    X = rng.standard_normal((rows, columns), dtype=np.float32)
    y = np.sin(2 * X[:, 0]) + X[:, 1] * X[:, 2] + rng.standard_normal(rows) > 0

    start = perf_counter()
    tree = DecisionTreeClassifier(max_depth=10).fit(X, y)
    fitted = perf_counter()
    tree.predict(X)
    predicted = perf_counter()

    print(f"\nGenerated table: {rows:,} rows, {columns} columns, exact splits to depth 10")
    print(f"     Fit: {fitted - start:.2f} s, {tree.get_n_leaves()} leaves")
    print(f" Predict: {predicted - fitted:.3f} s")


if __name__ == "__main__":
    prune_a_real_tree()
    time_a_large_fit()
