"""`dtrs show` and `dtrs export`."""

import json
import sys
from pathlib import Path
from typing import Any

import numpy as np
from sklearn.base import is_classifier

from dtrs._utils.files import replacing
from dtrs._utils.table import printable
from dtrs.cli import _report
from dtrs.cli._classes import find_event, refuse_for_numbers
from dtrs.cli._messages import note, working
from dtrs.cli._model_file import open_model
from dtrs.cli._options import EXPORT_SUFFIXES

_PICTURE_SUFFIXES = (".svg", ".png", ".html")


def show(
    *,
    model: Path,
    rules: bool,
    tree: int | None,
    plot: Path | None,
    layout: str | None,
    event: str | None,
    report: Path | None,
) -> None:
    check_picture(plot, layout)
    estimator = open_model(model)
    if tree is not None:
        estimator = _member(estimator, tree)
    is_tree = _report.is_single_tree(estimator)
    check_tree_options(is_tree, report, layout=layout, event=event)
    label = event_of(estimator, event)
    parts = [f"{_report.summary(estimator)}\n{' '.join(repr(estimator).split())}"]
    if is_tree:
        parts.append(_rules(estimator) if rules else estimator.to_text().rstrip())
        parts += _report.remarks(estimator, label)
    elif rules:
        raise ValueError("Rules are for a single tree. Choose one of the ensemble's with --tree.")
    print(*parts, _report.top_features(estimator), sep="\n\n")
    draw(estimator, plot, label, layout)
    write_report(estimator, report, None, None, label)


def export(
    *,
    model: Path,
    form: str | None,
    output: Path | None,
    table: str | None,
    dialect: str | None,
    select: str | None,
) -> None:
    form = form or (EXPORT_SUFFIXES.get(output.suffix.lower()) if output else None)
    if form is None:
        raise ValueError(f"Pass --format, or an output that ends in {', '.join(EXPORT_SUFFIXES)}.")
    if form != "sql" and (table or dialect or select):
        raise ValueError("--table, --dialect and --select are only for SQL.")
    if form == "onnx" and not output:
        raise ValueError("ONNX is binary. Name a file with --output.")
    estimator = open_model(model)
    if form in ("dot", "json", "text") and not _report.is_single_tree(estimator):
        raise ValueError(
            f"{form} is for a single tree. An ensemble exports to sql, python or onnx."
        )
    exported = {
        "sql": lambda: estimator.to_sql(table or "data", dialect or "ansi", select or "predict"),
        "python": lambda: estimator.to_python(),
        "onnx": lambda: estimator.to_onnx().SerializeToString(),
        "dot": lambda: estimator.to_dot(),
        "json": lambda: _json(estimator),
        "text": lambda: estimator.to_text(),
    }[form]()  # type: ignore[no-untyped-call]
    content = exported if isinstance(exported, bytes) else f"{exported.rstrip()}\n".encode()
    if output is None:
        sys.stdout.buffer.write(content)
        return
    with replacing(output) as draft:
        draft.write_bytes(content)
    note(f"Wrote {output}.")


def _json(tree: Any) -> str:
    try:
        return json.dumps(tree.to_dict(), indent=2)
    except RecursionError:
        raise ValueError(
            f"The tree's {tree.get_depth():,} levels are too many to nest in JSON. Export it as "
            "text or dot."
        ) from None


def check_picture(path: Path | None, layout: str | None) -> None:
    if path and path.suffix.lower() not in _PICTURE_SUFFIXES:
        raise ValueError(f"--plot takes a name that ends in {', '.join(_PICTURE_SUFFIXES)}.")
    if layout and not path:
        raise ValueError("--layout is for a picture, so it needs --plot.")


def check_tree_options(is_tree: bool, report: Path | None, **others: str | None) -> None:
    """Refuse `--report`, and some other options, unless the model is a single tree."""
    if report and report.suffix.lower() not in (".html", ".htm"):
        raise ValueError("--report takes a name that ends in .html.")
    given = [name for name, value in {"report": report, **others}.items() if value is not None]
    if given and not is_tree:
        raise ValueError(f"--{given[0]} is for a single tree, and this model is an ensemble.")


def event_of(estimator: Any, text: str | None) -> Any:
    """Return the class that `--event` names among a fitted model's."""
    if text is None:
        return None
    if not is_classifier(estimator):
        refuse_for_numbers(text, ())
    if getattr(estimator, "n_outputs_", 1) > 1:
        raise ValueError("The model predicts several targets at once. Use it from Python.")
    return find_event(text, estimator.classes_.tolist())


def draw(estimator: Any, path: Path | None, event: Any, layout: str | None) -> None:
    """Draw a tree, or an ensemble's feature importances."""
    if path:
        if _report.is_single_tree(estimator):
            title = getattr(estimator, "target_name_", None)
            estimator.plot(path, event=event, layout=layout or "right", title=title)
        else:
            estimator.plot_importances(path)
        note(f"Drew {path}.")


def write_report(tree: Any, path: Path | None, X: Any, y: Any, event: Any) -> None:
    if path:
        with working("Writing the report"):
            tree.report(path, X, y, event)
        note(f"Wrote {path}.")


def _member(estimator: Any, index: int) -> Any:
    trees = [estimator] if _report.is_single_tree(estimator) else estimator.estimators_
    trees = trees.ravel().tolist() if isinstance(trees, np.ndarray) else trees
    if index >= len(trees):
        raise ValueError(f"--tree counts from 0, and the model's last tree is {len(trees) - 1}.")
    return trees[index]


def _rules(tree: Any) -> str:
    """Write every rule in full, where the printed table would shorten long ones."""
    table = tree.rules()
    lines = []
    for index, rule in enumerate(table["rule"]):
        sure = f", confidence {table['confidence'][index]:.3f}" if "confidence" in table else ""
        outcome = printable(str(table["prediction"][index]))
        lines.append(f"if {rule} then {outcome}  (n = {round(table['n'][index], 2)}{sure})")
    return "\n".join(lines)
