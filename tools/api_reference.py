"""Write docs/api.md from the signatures and docstrings: python tools/api_reference.py"""

import inspect
import re
import textwrap
from collections import defaultdict
from pathlib import Path

from sklearn.base import is_classifier

import dtrs

PAGE = Path(__file__).parents[1] / "docs" / "api.md"

FAMILIES = """
    DecisionTree ExtraTree OptimizedTree ID3 C45
    RandomForest ExtraTrees GradientBoosting HistGradientBoosting AutoBoost AdaBoost
"""
KIND = re.compile("Classifier|Regressor")

PUBLIC = {name: getattr(dtrs, name) for name in dtrs.__all__}
ESTIMATORS = {
    name: cls
    for family in FAMILIES.split()
    for name, cls in PUBLIC.items()
    if KIND.sub("", name) == family
}
FUNCTIONS = {
    **{f"dtrs.{name}": item for name, item in PUBLIC.items() if inspect.isfunction(item)},
    **{f"dtrs.tree.{n}": getattr(dtrs.tree, n) for n in dtrs.tree.__all__ if n not in PUBLIC},
}

TREES = {name for name in ESTIMATORS if name in dtrs.tree.__all__}
CLASSIFIERS = {name for name, cls in ESTIMATORS.items() if is_classifier(cls())}
KINDS = {"classifiers": CLASSIFIERS, "regressors": ESTIMATORS.keys() - CLASSIFIERS}
GROUPS = {
    "all": set(ESTIMATORS),
    "ensembles": ESTIMATORS.keys() - TREES,
    "trees": TREES,
    "CART": {name for name in TREES if name.startswith(("DecisionTree", "ExtraTree"))},
    "forests": {name for name in ESTIMATORS if name.startswith(("RandomForest", "ExtraTrees"))},
}

TEMPLATE = """\
<!-- Written by tools/api_reference.py. Edit the docstrings, and run it. -->

# API reference

[Estimators](#estimators) · [Parameters](#parameters) · [Methods](#methods) ·
[Fitted attributes](#fitted-attributes) · [Functions](#functions) · [Dask](#dask)

`help()` on any name has its arguments in full. In the tables, *trees* are the single trees,
*CART* `DecisionTree` and `ExtraTree`, and *forests* `RandomForest` and `ExtraTrees`. A family's
name stands for its classifier and its regressor.

## Estimators

All are in `dtrs`, and in `dtrs.tree` or `dtrs.ensemble`.

{estimators}

## Parameters

{parameters}

## Methods

Every estimator also has scikit-learn's `get_params`, `set_params` and metadata routing.

{methods}

## Fitted attributes

{attributes}

## Functions

{functions}

## Dask

`dtrs.dask` has these estimators for Dask arrays and frames. They have the parameters of their
namesakes above; see [Dask](dask.md).

- `DecisionTreeClassifier`, `DecisionTreeRegressor`
- `RandomForestClassifier`, `RandomForestRegressor`
- `HistGradientBoostingClassifier`, `HistGradientBoostingRegressor`
"""


def summary(item):
    return " ".join(inspect.getdoc(item).split("\n\n")[0].split())


def call(name, item):
    """Spell a signature without `self` and annotations."""
    given = inspect.signature(item).parameters.values()
    bare = [p.replace(annotation=p.empty) for p in given if p.name != "self"]
    return f"{name}{inspect.Signature(bare)}"


def entries(cls, section):
    """Yield the name, the type and the text of each entry in a section of a class's docstring."""
    text = inspect.getdoc(cls).split(f"{section}\n{'-' * len(section)}\n")[1].split("\n\n")[0]
    for name, kind, body in re.findall(r"(\w+) : (.*?)(?:, default=.*)?((?:\n    .*)+)", text):
        yield name, kind, " ".join(body.split())


def parameters(cls):
    for name, kind, text in entries(cls, "Parameters"):
        yield name, (f"`{name}`", kind, text)


def attributes(cls):
    listed = {name: f"{text} *{kind}*" for name, kind, text in entries(cls, "Attributes")}
    computed = inspect.getmembers(cls, lambda member: isinstance(member, property))
    properties = {name: summary(member) for name, member in computed if not name.startswith("_")}
    for name, text in (properties | listed).items():
        yield name, (f"`{name}`", text)


def methods(cls):
    for name, method in inspect.getmembers(cls, inspect.isfunction):
        if not name.startswith("_") and method.__module__.startswith("dtrs."):
            yield name, (f"`{call(name, method)}`", summary(method))


def owners(names):
    """Name some estimators briefly: by their groups, then by their families."""
    left, parts, scope, suffix = set(names), [], set(ESTIMATORS), ""
    if len(left) == 1:
        return left.pop()
    for kind, members in KINDS.items():
        if left == members:
            return kind
        if left < members:
            scope, suffix = members, f" ({kind})"
    for group, members in GROUPS.items():
        if members & scope <= left:
            left -= members
            parts.append(group)
    for family in FAMILIES.split():
        kin = {name for name in scope if KIND.sub("", name) == family}
        parts += [family] if kin and kin <= left else sorted(kin & left)
    return ", ".join(parts) + suffix


def table(header, rows):
    lines = [header, ["---"] * len(header), *rows]
    return "\n".join(f"| {' | '.join(c.replace('|', '&#124;') for c in row)} |" for row in lines)


def merged(describe, *header):
    """Tabulate what `describe` says of each estimator, with one row for those that agree."""
    found = defaultdict(list)
    for estimator, cls in ESTIMATORS.items():
        for row in describe(cls):
            found[row].append(estimator)
    ordered = sorted(found.items(), key=lambda item: item[0][0])
    rows = [[first, owners(names), *rest] for (_, (first, *rest)), names in ordered]
    return table([header[0], "Of", *header[1:]], rows)


def section(name, cls):
    signature = textwrap.fill(call(name, cls), 100, subsequent_indent="    ")
    return f"### {name}\n\n{summary(cls)}\n\n```text\n{signature}\n```"


def render():
    functions = [[f"`{call(name, item)}`", summary(item)] for name, item in FUNCTIONS.items()]
    return TEMPLATE.format(
        estimators="\n\n".join(section(name, cls) for name, cls in ESTIMATORS.items()),
        parameters=merged(parameters, "Parameter", "Takes", "Meaning"),
        methods=merged(methods, "Method", "Does"),
        attributes=merged(attributes, "Attribute", "Holds"),
        functions=table(["Function", "Does"], functions),
    )


if __name__ == "__main__":
    PAGE.write_text(render(), encoding="utf-8")
