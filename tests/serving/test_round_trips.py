"""Whatever `save` writes, `load` opens: every estimator, alone and inside others."""

import pickle

import numpy as np
import pandas as pd
import pytest
from sklearn.linear_model import LogisticRegression

import dtrs
from tests.serving.models import NAMES, outputs, table, target, unfitted
from tests.serving.test_golden_files import GOLDEN
from tests.support import noisy

# Each is tried where the estimator has the parameter.
CHOICES = {
    "max_depth": [1, 3],
    "ccp_alpha": [0.0, 0.01],
    "class_weight": [None, "balanced"],
    "max_leaf_nodes": [None, 5],
    "random_state": [0, np.int64(1), np.random.RandomState(2)],
    "subsample": [1.0, 0.7],
    "early_stopping": [False, True],
    "init": [None, "zero"],
}


def holders(name):
    """The estimators that can hold this one."""
    task = "Regressor" if name.endswith("Regressor") else "Classifier"
    return [f"AdaBoost{task}", f"GradientBoosting{task}"]


def nested(names, rng):
    """Return the first estimator, holding the second, which holds the third."""
    model = unfitted(names[0], 2)
    for name in sorted(CHOICES.keys() & model.get_params().keys()):
        model.set_params(**{name: CHOICES[name][rng.integers(len(CHOICES[name]))]})
    if names[1:]:
        slot = "estimator" if names[0].startswith("AdaBoost") else "init"
        model.set_params(**{slot: nested(names[1:], rng)})
    if names[0].startswith("AdaBoost"):  # These would be passed on.
        model.set_params(min_samples_category="auto", n_jobs=None)
    return model


NESTINGS = [
    *([name] for name in NAMES),
    *([outer, name] for name in NAMES for outer in holders(name)),
    *([*holders(name)[:: 1 if at % 4 < 2 else -1], name] for at, name in enumerate(NAMES)),
]


@pytest.mark.filterwarnings("ignore:The number of unique classes")
@pytest.mark.parametrize("names", NESTINGS, ids="-".join)
def test_what_save_writes_load_opens(names, tmp_path):
    rng, path = np.random.default_rng(NESTINGS.index(names)), tmp_path / "model"
    columns = ["amount", "count", *rng.choice(table(2).columns[2:], 3, replace=False)]
    X, later = table()[columns], table(30, shift=1)[columns]
    model = nested(names, rng).fit(X, target(X, names[0], int(rng.choice([2, 5]))))
    model.save(path)
    saved = path.read_bytes()
    for restored in (dtrs.load(path), pickle.loads(pickle.dumps(model))):
        assert type(restored) is type(model)
        assert outputs(restored, later) == outputs(model, later)
    dtrs.load(path).save(path)
    assert path.read_bytes() == saved


def test_a_file_of_the_first_version_with_boosted_c45_opens():
    model = dtrs.load(GOLDEN / "boosted-c45.v1")
    assert [type(member) for member in model] == [dtrs.C45Classifier] * 2
    assert model.predict([[0], [15], [29]]).tolist() == ["a", "b", "b"]


@pytest.mark.parametrize(
    "edit",
    [
        lambda model: setattr(model, "classes_", ["no", "yes"]),
        lambda model: setattr(model, "classes_", np.arange(3)),
        lambda model: setattr(model, "n_features_in_", 9),
        lambda model: delattr(model, "n_outputs_"),
    ],
)
def test_a_model_that_could_not_be_loaded_replaces_no_file(edit, tmp_path):
    path, model = tmp_path / "model", dtrs.DecisionTreeClassifier().fit([[0], [1]], [0, 1])
    model.save(path)
    edit(model)
    with pytest.raises(ValueError, match="Cannot save"):
        model.save(path)
    assert dtrs.load(path).predict([[1]]) == [1]


def test_boosting_of_another_librarys_estimator_is_refused(tmp_path):
    X, y = noisy(100)
    model = dtrs.AdaBoostClassifier(LogisticRegression(), n_estimators=2).fit(X, y > 0)
    with pytest.warns(UserWarning, match="estimator"), pytest.raises(TypeError, match="Logistic"):
        model.save(tmp_path / "model")
    assert not list(tmp_path.iterdir())


@pytest.mark.parametrize(
    "column",
    [
        pd.Categorical([None] * 4, categories=[]),
        pd.Categorical([None] * 4, categories=["a"]),
        pd.Categorical([True, False, True, None]),
        pd.cut([1, 2, 3, 4], 2),
        pd.Categorical(pd.to_datetime(["2020-01-01", "2021-01-01"] * 2)),
        pd.Categorical([0.5, np.inf, 0.5, 2**70]),
        pd.period_range("2020-01", periods=4, freq="M"),
        [b"a", b"\xff", None, b""],
        ["a", 1, 2.5, None],
        [None] * 4,
        np.arange(4, dtype=np.longdouble) * np.finfo(np.longdouble).eps + 1,
    ],
    ids=lambda column: str(list(column)[:2]),
)
@pytest.mark.parametrize("name", ["DecisionTreeClassifier", "C45Classifier"])
def test_unusual_columns(name, column, tmp_path):
    X = pd.DataFrame({"column": column})
    model = unfitted(name).fit(X, [0, 1, 0, 1])
    model.save(tmp_path / "model")
    assert outputs(dtrs.load(tmp_path / "model"), X) == outputs(model, X)
