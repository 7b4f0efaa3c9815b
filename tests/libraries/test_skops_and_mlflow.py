import mlflow
import mlflow.sklearn
import pytest
import skops.io
from numpy.testing import assert_array_equal
from sklearn.linear_model import LinearRegression
from sklearn.pipeline import make_pipeline

import dtrs
from tests.libraries.helpers import numbers
from tests.libraries.test_imported import X as IMPORTED_ROWS
from tests.libraries.test_imported import source
from tests.serving.models import every_model, fitted, outputs, table, unfitted


def type_name(model):
    return f"{type(model).__module__}.{type(model).__name__}"


def through_skops(model, *others):
    """The estimators' own classes are all that the reader has to trust."""
    return skops.io.loads(skops.io.dumps(model), trusted=list(map(type_name, (model, *others))))


@every_model
def test_skops(name):
    model = fitted(name)
    copy = through_skops(model)
    assert outputs(copy, table(30, shift=1)) == outputs(model, table(30, shift=1))
    assert (type(copy), vars(copy).keys()) == (type(model), vars(model).keys())
    assert through_skops(unfitted(name)).get_params() == unfitted(name).get_params()


def test_skops_with_other_libraries_estimators_inside_and_outside():
    X, y = numbers(0, gaps=False)
    booster = dtrs.GradientBoostingRegressor(n_estimators=2, init=LinearRegression())
    pipeline = make_pipeline(booster).fit(X, y)
    assert outputs(through_skops(pipeline, booster), X) == outputs(pipeline, X)
    imported = dtrs.from_model(source("lightgbm"))
    assert outputs(through_skops(imported), IMPORTED_ROWS) == outputs(imported, IMPORTED_ROWS)


def test_attributes_that_disagree_are_refused():
    model = dtrs.DecisionTreeRegressor().fit(*numbers(0))
    model.n_features_in_ = 1
    with pytest.raises(ValueError, match="its number of features is wrong"):
        through_skops(model)


@pytest.fixture(scope="module")
def experiment(tmp_path_factory):
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("MLFLOW_TRACKING_URI", tmp_path_factory.mktemp("mlflow").as_uri())
        patch.setenv("MLFLOW_ALLOW_FILE_STORE", "true")
        with mlflow.start_run(experiment_id=mlflow.create_experiment("trees")):
            yield


@every_model
def test_mlflow(name, experiment):
    model, rows = fitted(name), table(30, shift=1)
    logged = mlflow.sklearn.log_model(
        model, name="model", skops_trusted_types=[type_name(model)], pip_requirements=["dtrs"]
    )
    assert logged.flavors["sklearn"]["serialization_format"] == "skops"
    assert outputs(mlflow.sklearn.load_model(logged.model_uri), rows) == outputs(model, rows)
    assert_array_equal(
        mlflow.pyfunc.load_model(logged.model_uri).predict(rows), model.predict(rows)
    )
