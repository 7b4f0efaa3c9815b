"""Bad input gets an exception that names the cause, and leaves the estimator as it was."""

import numpy as np
import pandas as pd
import pytest
from sklearn.exceptions import NotFittedError

from tests.support import ROWS, STAIRS, STEP, assert_close, classifier, column, regressor

X = column(ROWS, float)
both_tasks = pytest.mark.parametrize("make", [classifier, regressor])


@both_tasks
@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ((X[:0], STEP[:0]), "0 sample"),
        ((X[:, :0], STEP), "0 feature"),
        ((ROWS, STEP), "it is 1D"),
        ((X[:, :, np.newaxis], STEP), "3 dimensions"),
        ((X, None), "y is None"),
        ((X, STEP[1:]), "has 39 for 40 rows"),
        ((X, []), "has 0 for 40 rows"),
        ((X, pd.Series([], dtype="str")), "has 0 for 40 rows"),
        ((X, 1.0), "has 1 for 40 rows"),
        ((X, STEP.reshape(40, 1, 1)), r"\(40, 1, 1\)"),
        ((X, np.empty((40, 0))), r"\(40, 0\)"),
        ((X, STEP * 1j), "Complex"),
        ((X, STEP * np.nan), "NaN"),
        ((X, STEP - np.inf), "infinit"),
        ((X, STEP, STEP[1:]), "one weight per row"),
        ((X, STEP, X), "one weight per row"),
        ((X, STEP, STEP - 0.5), "(?i)weight.*negative|negative.*weight"),
        ((X, STEP, STEP + np.inf), "(?i)weight.*finit"),
        ((X, STEP, STEP * 0), "(?i)weight.*zero"),
        ((X, STEP, np.ma.masked_equal(STEP, 0)), "masked"),
    ],
)
def test_fit(make, arguments, message):
    model = make().fit(np.c_[ROWS, ROWS], STAIRS)
    with pytest.raises(ValueError, match=message):
        model.fit(*arguments)
    assert_close(model.predict(np.c_[ROWS, ROWS]), STAIRS)


@pytest.mark.parametrize(
    ("y", "message"),
    [
        (["low", "high"], "must be numbers.*low"),
        (np.array([0, 1], "M8[D]"), "must be numbers.*datetime64"),
        ([1.0, None], "NaN"),
        (pd.Series([1, None], dtype="Int64"), "NaN"),
        (np.ma.masked_equal([0.0, 1.0], 1), "masked"),
        ([2**60, 2**60 + 1], "distinct integers"),
        ([10**30, 10**30 + 1], "distinct integers"),
    ],
)
def test_regression_targets(y, message):
    with pytest.raises(ValueError, match=message):
        regressor().fit([[0], [1]], y)


def test_large_integer_targets_that_stay_distinct_are_fitted():
    assert regressor().fit([[0], [1]], [2**60, 2**61]).predict([[1]]) == 2.0**61


@pytest.mark.parametrize(("y", "message"), [([1, -1], "negative"), ([0, 0], "not positive")])
def test_poisson_targets(y, message):
    with pytest.raises(ValueError, match=message):
        regressor(criterion="poisson").fit([[0], [1]], y)


@pytest.mark.parametrize(
    "use",
    [
        lambda model: model.predict(X),
        lambda model: model.apply(X),
        lambda model: model.decision_path(X),
        lambda model: model.score(X, STEP),
        lambda model: model.get_depth(),
        lambda model: model.get_n_leaves(),
        lambda model: model.feature_importances_,
    ],
)
@both_tasks
def test_use_before_fit(make, use):
    with pytest.raises(NotFittedError):
        use(make())


@pytest.mark.parametrize("check_input", [True, False])
@pytest.mark.parametrize("method", ["predict", "predict_proba", "apply", "decision_path"])
def test_wrong_number_of_columns(method, check_input):
    with pytest.raises(ValueError, match=r"X has 2 features, but .* is expecting 1"):
        getattr(classifier().fit(X, STEP), method)(np.c_[X, X], check_input=check_input)


@pytest.mark.filterwarnings("error")
def test_an_array_in_place_of_a_frame_gets_a_warning():
    model = regressor().fit(pd.DataFrame({"x": ROWS}), STEP)
    with pytest.warns(UserWarning, match="feature names") as caught:
        model.predict(X)
    assert caught[0].filename == __file__
    assert_close(model.predict(X, check_input=False), STEP)
