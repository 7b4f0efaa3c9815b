"""The trees that R's rpart grows on the same tables, with the same limits."""

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose

import dtrs
from tests.reference.criteria import COSTS
from tests.shared_data import needs_shared, reference_result, reference_table

pytestmark = needs_shared

CRITERIA = {"gini": "gini", "information": "entropy", "anova": "squared_error"}
FITS = [
    *(f"{table}.anova" for table in ("abalone", "cpu")),
    *(
        f"{table}.{split}"
        for table in ("car", "diabetes", "glass", "iris")
        for split in ("gini", "information")
    ),
]


def estimator(criterion):
    tree = (
        dtrs.DecisionTreeRegressor if criterion == "squared_error" else dtrs.DecisionTreeClassifier
    )
    return tree(criterion=criterion, min_samples_split=20, min_samples_leaf=7)


def goes_left(node, table):
    x = table[node["feature"]]
    if "left_categories" in node:
        return x.isin(node["left_categories"]).to_numpy()
    return (x < node["threshold"]).to_numpy() == (node["left_is"] == "<")


@pytest.mark.parametrize("fit", FITS)
def test_grown_tree_is_rparts_up_to_ties(fit):
    name, split = fit.split(".")
    table, target = reference_table(name)
    criterion, expected = CRITERIA[split], reference_result(f"rpart/{fit}.grown")
    y = target.to_numpy() if split == "anova" else pd.factorize(target)[0]

    def cost(rows, left):
        return COSTS[criterion](y[rows], np.array([left, ~left], dtype=float)).sum()

    def compare(theirs, rows):
        """Fit the rows, follow both trees down, and start afresh below a tie. Count the nodes."""
        model = estimator(criterion).fit(table.iloc[rows], y[rows])
        tree, paths = model.tree_, model.decision_path(table).astype(bool).toarray()
        count, pending = 0, [(0, theirs, rows)]
        while pending:
            ours, theirs, rows = pending.pop()
            count += 1
            assert len(rows) == theirs["n"] == tree.n_node_samples[ours]
            children = tree.children_left[ours], tree.children_right[ours]
            if children[0] < 0:
                assert "children" not in theirs or np.ptp(y[rows]) == 0
                continue
            left = paths[rows, children[0]]
            if "children" not in theirs:
                # rpart never takes a split that gains nothing.
                whole = tree.impurity[ours] * len(rows)
                assert_allclose(cost(rows, left), whole, rtol=1e-10)
                continue
            their_left = goes_left(theirs, table.iloc[rows])
            sides = list(
                zip(theirs["children"], (rows[their_left], rows[~their_left]), strict=True)
            )
            if (left == their_left).all() or (left != their_left).all():
                order = children if left[0] == their_left[0] else children[::-1]
                pending += [(child, *side) for child, side in zip(order, sides, strict=True)]
            else:
                assert_allclose(cost(rows, left), cost(rows, their_left), rtol=1e-10)
                count += sum(compare(*side) for side in sides)
        return count

    assert compare(expected["tree"], np.arange(len(y))) == 2 * expected["leaves"] - 1


def test_pruning_path_is_rparts_on_cpu():
    table, y = reference_table("cpu")
    expected = reference_result("rpart/cpu.anova.grown")
    steps = pd.DataFrame(expected["cptable"][::-1])
    path = estimator("squared_error").cost_complexity_pruning_path(table, y)
    scale = expected["root_risk"] / len(y)
    assert_allclose(path.ccp_alphas[1:], steps["CP"][1:] * scale, rtol=1e-9)
    assert_allclose(path.impurities, steps["rel_error"] * scale, rtol=1e-9)
