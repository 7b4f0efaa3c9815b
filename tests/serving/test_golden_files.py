"""Every release opens the files of every earlier one, and predicts the same from them.

These files are never rewritten. For a new format version or a new estimator, add what is missing
with `python -m tests.serving.test_golden_files`. `1-pooled` has models of version 1 with rare
levels, whose unseen levels go with the missing values.
"""

import json
import pickle
from pathlib import Path

import pytest
from numpy.testing import assert_allclose

import dtrs
from dtrs._storage.container import VERSION
from tests.serving.models import NAMES, outputs, table, target, unfitted

GOLDEN = Path(__file__).parent / "golden"
FILES = sorted([*GOLDEN.glob("*/*.dtrs"), *GOLDEN.glob("*/*.pickle")])
PICKLED = ["DecisionTreeClassifier", "HistGradientBoostingRegressor"]


def answers(model):
    return outputs(model, table(12, shift=1)) | {"importances": list(model.feature_importances_)}


@pytest.mark.parametrize("path", FILES, ids=lambda path: f"{path.parent.name}/{path.name}")
def test_golden_file(path):
    model = dtrs.load(path) if path.suffix == ".dtrs" else pickle.loads(path.read_bytes())
    expected, actual = json.loads(path.with_suffix(".json").read_text()), answers(model)
    assert type(model).__name__ == path.stem
    assert model.get_params(deep=False).keys() == type(model)().get_params(deep=False).keys()
    if expected["proba"] is None:
        assert_allclose(actual["predict"], expected["predict"], rtol=1e-13)
    else:
        assert actual["predict"] == expected["predict"]
        assert_allclose(actual["proba"], expected["proba"], rtol=1e-13)
    assert_allclose(actual["importances"], expected["importances"], rtol=1e-9)


def test_the_current_version_has_a_file_of_every_estimator():
    assert {path.stem for path in (GOLDEN / str(VERSION)).glob("*.dtrs")} == set(NAMES)


def write_missing():
    folder, X = GOLDEN / str(VERSION), table(120).drop(columns="shop")
    folder.mkdir(exist_ok=True)
    for place, name in enumerate(NAMES):
        if (path := folder / f"{name}.dtrs").exists():
            continue
        depth = {} if name.startswith(("AdaBoost", "AutoBoost")) else {"max_depth": 4}
        model = unfitted(name, 2, **depth).fit(X, target(X, name, [2, 3, 6][place % 3]))
        model.save(path)
        path.with_suffix(".json").write_text(json.dumps(answers(model)) + "\n")
        if name in PICKLED:
            path.with_suffix(".pickle").write_bytes(pickle.dumps(model))


if __name__ == "__main__":
    write_missing()
