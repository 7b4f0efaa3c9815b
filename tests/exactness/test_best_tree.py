"""On tiny tables the search finds the best tree, and on none a worse one than the greedy tree."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

import dtrs
from tests.exactness.comparing import assert_nodes_describe_rows, model_bytes
from tests.exactness.problems import (
    ALL_WEIGHTS,
    EXTREME_TARGETS,
    ORDINARY_TARGETS,
    examples,
    problems,
)
from tests.reference.best_tree import leaf_loss, least_loss

OBJECTIVES = ["error", "costs", "brier", "squared"]


class Problem:
    """A random table with gaps, a categorical column, and sometimes weights or two outputs."""

    def __init__(self, seed, objective, rows, columns=3, values=6):
        rng = np.random.default_rng(seed)
        self.X = rng.integers(values, size=(rows, columns)).astype(float)
        self.X[:, 0] %= 4
        self.X[rng.random(self.X.shape) < 0.1 * (seed % 2)] = np.nan
        self.weights = rng.uniform(0.2, 3, rows) if seed % 3 == 0 else np.ones(rows)
        shape = rows, 2 if seed % 5 == 0 and objective != "costs" else 1
        n_classes = 2 + seed % 4 // 2 * (1 + seed % 3)
        self.y = rng.permuted(np.resize(np.arange(n_classes), shape[::-1]).T, axis=0)
        self.kind, self.objective, self.params = "Classifier", objective, {}
        if objective == "squared":
            self.kind, self.y = "Regressor", rng.normal(size=shape)
        elif objective == "costs":
            self.objective = "error"
            self.params["costs"] = rng.uniform(1, 6, (n_classes,) * 2) * (1 - np.eye(n_classes))

    def loss_of(self, rows):
        return leaf_loss(self.y[rows], self.weights[rows], self.objective, self.params.get("costs"))

    def fit(self, family, **params):
        if family == "OptimizedTree":
            params["cv"] = None
            params |= {"objective": "brier"} if self.objective == "brier" else {}
        model = getattr(dtrs, family + self.kind)(categorical_features=[0], **self.params, **params)
        return model.fit(self.X, self.y, sample_weight=self.weights)

    def loss(self, model):
        leaves = model.apply(self.X)
        return sum(self.loss_of(np.flatnonzero(leaves == leaf)) for leaf in set(leaves))


@pytest.mark.parametrize("objective", OBJECTIVES)
@pytest.mark.parametrize(
    ("depth", "leaves", "rows", "values"),
    [(1, 2, 40, 30), (2, 4, 16, 7), (2, 3, 16, 7), (3, 8, 10, 3), (4, 5, 9, 3)],
)
def test_no_tree_is_better(objective, depth, leaves, rows, values):
    for seed in range(leaves, leaves + 4):
        problem, leaf_size = Problem(seed, objective, rows, values=values), 1 + (seed % 4 == 1)
        budget = {"max_depth": depth, "max_leaf_nodes": leaves, "min_samples_leaf": leaf_size}
        model = problem.fit("OptimizedTree", **budget)
        least = least_loss(problem.X, problem.loss_of, depth, leaves, leaf_size, categorical=[0])
        assert problem.loss(model) == pytest.approx(least, rel=1e-9, abs=1e-12), seed


@pytest.mark.parametrize("objective", OBJECTIVES)
def test_the_tree_keeps_its_limits_and_is_no_worse_than_the_greedy_one(objective):
    for seed in range(12):
        problem = Problem(seed, objective, rows=150 + 50 * seed, columns=5, values=1000)
        depth, leaves, leaf_size = (
            [None, 3, 5][seed % 3],
            [6, 16, 11, 3][seed % 4],
            1 + seed % 5 * 4,
        )
        budget = {"max_depth": depth, "max_leaf_nodes": leaves, "min_samples_leaf": leaf_size}
        model = problem.fit("OptimizedTree", effort=0.1, **budget)
        assert model.get_n_leaves() <= leaves
        assert model.get_depth() <= (depth or leaves)
        assert np.unique(model.apply(problem.X), return_counts=True)[1].min() >= leaf_size
        loss, greedy_loss = problem.loss(model), problem.loss(problem.fit("DecisionTree", **budget))
        assert loss <= greedy_loss
        assert model.improvement_ == pytest.approx(1 - loss / greedy_loss, abs=1e-9)
        assert model.kept_ == ("optimized" if loss < greedy_loss else "greedy")


AWKWARD = {
    "criteria": ["gini", "squared_error"],
    "rows": (1, 200),
    "weights": ALL_WEIGHTS,
    "targets": ORDINARY_TARGETS | EXTREME_TARGETS,
}
budgets = st.fixed_dictionaries(
    {
        "max_leaf_nodes": st.integers(2, 12),
        "max_depth": st.sampled_from([None, 1, 2, 4]),
        "min_samples_leaf": st.sampled_from([1, 2, 7]),
    }
)


@examples(60)
@given(problems(**AWKWARD) | problems(levels=(2, 40), **AWKWARD), budgets, st.booleans())
def test_awkward_tables_give_a_true_tree_within_the_limits(problem, budget, is_validated):
    def fit(family, **params):
        categorical = problem.rules.categorical_features or None
        cls = getattr(dtrs, family + problem.kind)
        model = cls(categorical_features=categorical, **budget, **params)
        return model.fit(problem.X, problem.y, sample_weight=problem.sample_weight)

    def loss(model):
        leaves = np.where(problem.weights > 0, model.apply(problem.X), -1)
        objective = "squared" if problem.kind == "Regressor" else "error"
        parts = (leaves == leaf for leaf in set(leaves) - {-1})
        return sum(leaf_loss(problem.Y[rows], problem.weights[rows], objective) for rows in parts)

    params = {"cv": 3 if is_validated else None, "effort": 0.1, "shrinkage": 0}
    model = fit("OptimizedTree", n_jobs=1, **params)
    assert_nodes_describe_rows(model, problem)
    assert model.get_n_leaves() <= budget["max_leaf_nodes"]
    assert model.get_depth() <= (budget["max_depth"] or np.inf)
    assert (model.tree_.n_node_samples[1:] >= budget["min_samples_leaf"]).all()
    assert model_bytes(fit("OptimizedTree", n_jobs=2, **params)) == model_bytes(model)
    if not is_validated:
        rounding = 1e-9 * loss(model.pruned(max_leaves=1))
        assert loss(model) <= loss(fit("DecisionTree")) + rounding
