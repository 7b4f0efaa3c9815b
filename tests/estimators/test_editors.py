"""Tools that read the source without running it see each estimator as Python does."""

import inspect
import re
from functools import cache
from pathlib import Path

import jedi
import mypy.api
import pytest

import dtrs
import dtrs.dask

SOURCE = Path(dtrs.__file__).parents[1]
ESTIMATORS = {
    f"{package.__name__}.{name}": getattr(package, name)
    for package in (dtrs, dtrs.dask)
    for name in package.__all__
    if name.endswith(("Classifier", "Regressor"))
}
every_estimator = pytest.mark.parametrize("name", ESTIMATORS)


@cache
def fitted_attributes(name):
    """Return those that the docstring lists and those that a fit sets."""
    local = getattr(dtrs, name.rpartition(".")[2])
    documented = re.findall(r"^ *(\w+_) : ", local.__doc__, re.MULTILINE)
    fitted = vars(local().fit([[0], [1], [2], [3]], [0, 0, 1, 1]))
    return {*documented, *(key for key in fitted if re.fullmatch(r"[a-z]\w*_", key))}


def script(line):
    project = jedi.Project(SOURCE, added_sys_path=[str(SOURCE)])
    code = f"import dtrs, dtrs.dask\n{line}"
    return jedi.Script(code, project=project, environment=jedi.InterpreterEnvironment())


@every_estimator
def test_jedi_shows_the_signature_and_the_docstring(name):
    (signature,) = script(f"{name}(").get_signatures()
    expected = inspect.signature(ESTIMATORS[name]).parameters.values()
    assert [(p.name, p.kind) for p in signature.params] == [(p.name, p.kind) for p in expected]
    (definition,) = script(name).infer()
    docstring = definition.docstring(raw=True)
    assert docstring == inspect.cleandoc(ESTIMATORS[name].__doc__)
    assert "{parameters}" not in docstring


@every_estimator
def test_jedi_completes_the_fitted_attributes(name):
    completions = {completion.name for completion in script(f"{name}().").complete()}
    assert fitted_attributes(name) - completions == set()


def test_mypy_accepts_right_calls_and_rejects_wrong_ones(tmp_path, monkeypatch):
    right = ["import dtrs, dtrs.dask", "dtrs.RandomForestClassifier(10)"]
    wrong = ["dtrs.DecisionTreeClassifier(10)", "dtrs.RandomForestClassifier('ten')"]
    for name, estimator in ESTIMATORS.items():
        parameters = inspect.signature(estimator).parameters.values()
        right.append(f"{name}({', '.join(f'{p.name}={p.default!r}' for p in parameters)})")
        right += [f"{name}().fit([[0]], [0]).{key}" for key in sorted(fitted_attributes(name))]
        wrong += [f"{name}(max_dept=3)", f"{name}().fit([[0]], [0]).n_feature_in_"]
    lines = right + wrong
    (tmp_path / "program.py").write_text("\n".join(lines))
    # A base class without types would let any attribute pass, so scikit-learn's get empty stubs.
    bases = ("BaseEstimator", "ClassifierMixin", "MetaEstimatorMixin", "RegressorMixin")
    (tmp_path / "sklearn").mkdir()
    (tmp_path / "sklearn/base.pyi").write_text("".join(f"class {base}: ...\n" for base in bases))
    monkeypatch.setenv("MYPYPATH", str(SOURCE))
    monkeypatch.chdir(tmp_path)
    options = ["--no-site-packages", "--ignore-missing-imports", "--follow-imports=silent"]
    report, _, _ = mypy.api.run([*options, "program.py"])
    rejected = {lines[int(line) - 1] for line in re.findall(r"program.py:(\d+): error", report)}
    assert rejected == set(wrong), report
