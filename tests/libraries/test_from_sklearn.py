import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from sklearn import ensemble, tree
from sklearn.base import is_classifier
from sklearn.exceptions import NotFittedError
from sklearn.linear_model import LinearRegression
from sklearn.pipeline import make_pipeline
from sklearn.utils import get_tags

import dtrs
from dtrs._importing.thresholds import at_most_in_float32, below_in_float32
from tests.libraries.helpers import assert_equal_models, check_import, frame, numbers, seeds, target

FEW = {"n_estimators": 6}
MODELS = [
    (tree.DecisionTreeClassifier, {"class_weight": "balanced"}, 6),
    (tree.DecisionTreeClassifier, {"max_leaf_nodes": 12, "ccp_alpha": 0.001}, 2),
    (tree.DecisionTreeRegressor, {}, "number"),
    (tree.ExtraTreeClassifier, {}, 3),
    (tree.ExtraTreeRegressor, {"criterion": "poisson"}, "positive"),
    (ensemble.RandomForestClassifier, FEW, 3),
    (ensemble.RandomForestRegressor, FEW, "number"),
    (ensemble.ExtraTreesClassifier, {**FEW, "min_samples_leaf": 3}, 6),
    (ensemble.ExtraTreesRegressor, FEW, "number"),
    (ensemble.AdaBoostClassifier, FEW, 2),
    (ensemble.AdaBoostClassifier, FEW, 3),
    (ensemble.AdaBoostRegressor, FEW, "number"),
    (ensemble.GradientBoostingClassifier, FEW, 3),
    (ensemble.GradientBoostingClassifier, {**FEW, "loss": "exponential"}, 2),
    (ensemble.GradientBoostingClassifier, {**FEW, "init": "zero", "subsample": 0.5}, 2),
    (ensemble.GradientBoostingRegressor, {**FEW, "loss": "huber"}, "number"),
    (ensemble.GradientBoostingRegressor, {"n_iter_no_change": 1, "learning_rate": 1}, "number"),
    (ensemble.HistGradientBoostingClassifier, {"max_iter": 6}, 2),
    (ensemble.HistGradientBoostingClassifier, {"max_iter": 4, "categorical_features": [3]}, 3),
    (ensemble.HistGradientBoostingRegressor, {"max_iter": 6, "loss": "gamma"}, "positive"),
    (ensemble.HistGradientBoostingRegressor, {"early_stopping": True, "tol": 0.5}, "number"),
]


@seeds
@pytest.mark.parametrize(("cls", "parameters", "kind"), MODELS)
def test_predictions_are_equal(cls, parameters, kind, seed):
    source = cls(**parameters, random_state=seed)
    gaps = get_tags(source).input_tags.allow_nan
    X, score = numbers(seed, gaps)
    y = target(score, kind)
    source.fit(X, np.array(list("fedcba"))[y] if is_classifier(source) else y)
    imported = check_import(source, X, gaps=gaps)
    assert hasattr(imported, "decision_function") == hasattr(source, "decision_function")
    if hasattr(source, "decision_function"):
        assert_allclose(imported.decision_function(X), source.decision_function(X), atol=1e-12)


@pytest.mark.parametrize("cls", [tree.DecisionTreeClassifier, ensemble.RandomForestRegressor])
def test_several_outputs(cls):
    X, score = numbers(0, rows=60)
    check_import(cls(random_state=0).fit(X, np.c_[target(score, 2), target(-score, 4)]), X)


@seeds
def test_histogram_boosting_reads_categories_by_value(seed):
    X, y = frame(seed)
    source = ensemble.HistGradientBoostingRegressor(max_iter=10).fit(X, y)
    imported = check_import(source, X)
    new = X.assign(city=X["city"].cat.rename_categories({"city 7": "new", "city 3": "newer"}))
    assert_equal_models(imported, source, new)
    assert_array_equal(
        imported.predict(X.astype({"city": object})[X.columns[::-1]]), imported.predict(X)
    )


def test_categories_that_histogram_boosting_rounds_are_refused():
    codes = np.arange(90) % 3 - 1
    X = pd.DataFrame({"id": pd.Categorical.from_codes(codes, [2**60 + 1, 3])})
    with pytest.raises(ValueError, match="rounds the categories of feature 0"):
        dtrs.from_model(ensemble.HistGradientBoostingRegressor(max_iter=2).fit(X, codes))


def test_a_single_tree_becomes_its_namesake():
    X, score = numbers(0)
    source = tree.DecisionTreeClassifier(max_depth=3, criterion="entropy").fit(X, score > 1)
    imported = dtrs.from_model(source)
    assert (type(imported), imported.criterion) == (dtrs.DecisionTreeClassifier, "entropy")
    assert_array_equal(imported.apply(X), source.apply(X))
    assert_allclose(imported.feature_importances_, source.feature_importances_)
    assert imported._model.tree.counts.is_real
    assert sum(imported.rules()["n"]) == len(X)
    assert imported.pruned(max_leaves=2).get_n_leaves() == 2


def test_a_score_of_zero_keeps_its_class():
    X = np.zeros((4, 1))
    source = ensemble.GradientBoostingClassifier(n_estimators=2).fit(X, [0, 1, 0, 1])
    assert_array_equal(dtrs.from_model(source).predict(X), source.predict(X))


def test_rounds_that_cancel_keep_their_class():
    X, score = numbers(0, gaps=False)
    source = ensemble.GradientBoostingClassifier(n_estimators=2).fit(X, target(score, 2))
    for (member,), value in zip(source.estimators_, [1, -1], strict=True):
        member.tree_.value[:] = value
    assert not source.decision_function(X).any()
    assert_array_equal(dtrs.from_model(source).predict(X), source.predict(X))


def test_thresholds_are_the_last_doubles_that_pass():
    patterns = np.random.default_rng(0).integers(0, 2**32, 5000).astype(np.uint32)
    edges = np.finfo(np.float32)
    limits = np.float32(
        [*patterns.view(np.float32), 0, edges.max, edges.min, edges.smallest_subnormal]
    )
    limits = limits[np.isfinite(limits)]
    for last, passes in [
        (at_most_in_float32(limits), np.less_equal),
        (below_in_float32(limits), np.less),
    ]:
        with np.errstate(over="ignore"):
            assert passes(last.astype(np.float32), limits).all()
            assert not passes(np.nextafter(last, np.inf).astype(np.float32), limits).any()


class Shifted(ensemble.RandomForestRegressor):
    def predict(self, X):
        return super().predict(X) + 1


@pytest.mark.parametrize(
    ("source", "reason"),
    [
        (LinearRegression(), "not a tree, a forest or a booster"),
        (make_pipeline(tree.DecisionTreeRegressor()), "Import its last step"),
        (ensemble.AdaBoostRegressor(LinearRegression(), **FEW), "boosts a LinearRegression"),
        (ensemble.GradientBoostingRegressor(init=LinearRegression(), **FEW), "LinearRegression as"),
        (Shifted(**FEW), "predicts otherwise than its trees do"),
    ],
)
def test_what_cannot_be_equal_is_refused(source, reason):
    with pytest.raises(ValueError, match=f"Cannot import this {type(source).__name__}: .*{reason}"):
        dtrs.from_model(source.fit(*numbers(0, gaps=False)))


def test_a_private_attribute_that_has_moved_is_noticed():
    source = ensemble.HistGradientBoostingRegressor(max_iter=2).fit(*numbers(0))
    del source._predictors
    with pytest.raises(ValueError, match="keeps it in a way that dtrs does not know"):
        dtrs.from_model(source)


@pytest.mark.parametrize("change", [lambda stored: stored + 1, lambda stored: stored.renamed])
def test_to_sklearn_notices_a_release_that_reads_private_attributes_otherwise(change, monkeypatch):
    model = dtrs.HistGradientBoostingRegressor(max_iter=2).fit(*numbers(0))
    cls = ensemble.HistGradientBoostingRegressor
    predict = cls.predict
    monkeypatch.setattr(cls, "predict", lambda self, X: change(predict(self, X)))
    with pytest.raises(RuntimeError, match="in a way that this release of dtrs does not know"):
        model.to_sklearn()


def test_other_arguments():
    with pytest.raises(NotFittedError):
        dtrs.from_model(tree.DecisionTreeRegressor())
    with pytest.raises(TypeError, match="not a dict"):
        dtrs.from_model({})
    model = dtrs.DecisionTreeRegressor().fit(*numbers(0))
    assert dtrs.from_model(model) is model
