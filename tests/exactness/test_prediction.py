"""Every way of predicting agrees with a plain walk of `tree_`."""

import numpy as np
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_array_equal

from tests.exactness.problems import examples, problems, seeds


def walk(tree, X):
    """Return which nodes each row visits, and its leaf."""
    visits, node = np.zeros((len(X), tree.node_count), dtype=bool), np.zeros(len(X), dtype=int)
    visits[:, 0] = True
    while (rows := np.flatnonzero(tree.children_left[node] >= 0)).size:
        at = node[rows]
        x = X[rows, tree.feature[at]].astype(np.float64)
        left = np.where(np.isnan(x), tree.missing_go_to_left[at], x <= tree.threshold[at])
        node[rows] = np.where(left, tree.children_left[at], tree.children_right[at])
        visits[rows, node[rows]] = True
    return visits, node


def probes(rng, model, X, count, dtype):
    """Return rows made of training values, thresholds, their neighbours and special values."""
    tree, columns = model.tree_, []
    for feature, x in enumerate(X.T):
        with np.errstate(over="ignore"):
            cuts = tree.threshold[tree.feature == feature].astype(dtype)
            beside = [np.nextafter(cuts, dtype(end)) for end in (-np.inf, np.inf)]
            pool = np.concatenate([x, cuts, *beside, [np.nan, np.inf, -np.inf, -0.0]]).astype(dtype)
        columns.append(rng.choice(pool, count))
    return np.column_stack(columns)


@examples(200)
@given(
    problems(rows=(1, 300), max_leaf_nodes=st.none() | st.integers(2, 40)),
    st.integers(1, 200) | st.just(20_001),
    st.sampled_from([np.float32, np.float64]),
    st.sampled_from("CF"),
    seeds,
)
def test_predictions_follow_the_published_tree(problem, count, dtype, order, seed):
    model = problem.fit({})
    X = np.asarray(probes(np.random.default_rng(seed), model, problem.X, count, dtype), order=order)
    visits, leaves = walk(model.tree_, X)
    assert_array_equal(model.apply(X), leaves)
    assert (model.decision_path(X).astype(bool).toarray() == visits).all()
    assert model.get_depth() == walk(model.tree_, problem.X)[0].sum(axis=1).max() - 1

    values, predicted = model.tree_.value[leaves], model.predict(X).reshape(count, -1)
    if problem.kind == "Regressor":
        assert_array_equal(predicted, values[:, :, 0])
        return
    assert_array_equal(predicted, values.argmax(axis=2))
    probabilities = model.predict_proba(X) if model.n_outputs_ > 1 else [model.predict_proba(X)]
    for output, fractions in enumerate(probabilities):
        assert_array_equal(fractions, values[:, output, : problem.Y[:, output].max() + 1])
