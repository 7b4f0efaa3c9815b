"""`dtrs fit`."""

import ast
from collections.abc import Iterator, Sequence
from dataclasses import asdict
from difflib import get_close_matches
from pathlib import Path
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray
from sklearn.base import clone

import dtrs
from dtrs._input import Column
from dtrs.cli import _report
from dtrs.cli._classes import Costs, find_event, read_costs, refuse_for_numbers
from dtrs.cli._data import DataFile, batch_rows, open_data
from dtrs.cli._file_format import FileFormat
from dtrs.cli._messages import listed, note, rows, working
from dtrs.cli._names import find_columns, find_listed
from dtrs.cli._options import ALGORITHMS, ReadOptions
from dtrs.cli._show import check_picture, check_tree_options, draw, write_report
from dtrs.cli._text_file import Columns
from dtrs.tree._base import BaseTree

_FOLDS = 5
# Up to this size, one held-out part would give a noisy score, and five fits take no time.
_CROSS_VALIDATED_ROWS = 10_000
_HOLDOUT = 0.2
# Below this size, cross-validation cannot tell a real split from chance and prunes all away.
_PRUNED_ROWS = 30
_MAX_INTEGER_CLASSES = 20
_FEW_CODES = 20
_TREE_LINES = 120
_LINE_LENGTH = 200
_WORDS = {"none": None, "true": True, "false": False}


def fit(
    options: ReadOptions,
    *,
    data: Path,
    target: str,
    output: Path | None,
    algorithm: str,
    task: str | None,
    settings: Sequence[str],
    drop: Sequence[str],
    categorical: Sequence[str],
    numeric: Sequence[str],
    plot: Path | None,
    layout: str | None,
    event: str | None,
    costs: Sequence[str],
    report: Path | None,
    holdout: float | None,
    seed: int,
) -> None:
    check_picture(plot, layout)
    parameters = dict(map(_setting, settings))
    with working(f"Reading {data}"):
        file = open_data(data, [target], options, FileFormat())
        (target,) = find_columns([target], file.names)
        X, labels = _read(file, target, _columns(file.names, drop, categorical, numeric))
    if task is None:
        task = "classification" if algorithm in ("id3", "c45") else _infer_task(labels)
    y = _targets(labels, target, task)
    # Files are often sorted, and the held-out rows are dealt out in order.
    order = np.random.default_rng(seed).permutation(len(y))
    X, y = X.take(order), y[order]
    template = _estimator(algorithm, task, seed, len(y), parameters)
    check_tree_options(isinstance(template, BaseTree), report, layout=layout)
    label = None
    if task == "regression":
        refuse_for_numbers(event, costs)
    elif event is not None or costs:
        classes = sorted(pa.array(y).unique().to_pylist())
        label = find_event(event, classes)
        _set_costs(template, read_costs(costs, classes), algorithm)
    held = X_held = y_held = None
    if report and holdout != 0:  # The report must describe the very tree that is saved.
        (held,) = _held_out_parts(y, task, holdout or _HOLDOUT)
        X_held, y_held = X.filter(held), y[held]
        note(f"The report needs held-out rows, so {rows(len(y_held))} stay out of the model.")

    size = len(y) if held is None else int(np.count_nonzero(~held))
    with working(f"Fitting {type(template).__name__} to {rows(size)}"):
        model = clone(template).fit(X, y) if held is None else _fitted_without(held, template, X, y)
    model.target_name_ = target
    model.file_format_ = asdict(file.file_format(target))
    parts = [_report.summary(model)]
    if _report.is_single_tree(model):
        parts += [_shortened(model.to_text()), *_report.remarks(model, label)]
    score = _report.new_score(model, label, {})
    if y_held is not None:
        score.add(model, X_held, y_held)
        parts.append(f"Held-out score, on {rows(score.rows)}\n{score}")
    elif holdout != 0:
        with working("Scoring on held-out rows"):
            parts.append(_held_out_score(score, template, X, y, task, holdout))
    if output:
        model.save(output)
        note(f"Saved the model in {output}.")
    print(*parts, _report.top_features(model), sep="\n\n")
    draw(model, plot, label, layout)
    write_report(model, report, X_held, y_held, label)


def _set_costs(template: Any, costs: Costs, algorithm: str) -> None:
    if not costs:
        return
    if "costs" not in template.get_params():
        raise ValueError(f"{algorithm} takes no --cost. Choose another --algorithm.")
    if template.costs is not None:
        raise ValueError("Give costs with --cost or with --set, and not with both.")
    template.set_params(costs=costs)


def _fitted_without(held: NDArray[np.bool], template: Any, X: pa.Table, y: NDArray[Any]) -> Any:
    model, X, y, y_held = clone(template), X.filter(~held), y[~held], y[held]
    if isinstance(costs := getattr(model, "costs", None), dict):
        # A class that occurs only among the held-out rows cannot be priced.
        absent = set(pa.array(y_held).unique().to_pylist()) - set(pa.array(y).unique().to_pylist())
        model.set_params(costs={pair: costs[pair] for pair in costs if absent.isdisjoint(pair)})
    return model.fit(X, y)


def _setting(text: str) -> tuple[str, Any]:
    name, equals, value = map(str.strip, text.partition("="))
    if not equals:
        raise ValueError(f"--set takes NAME=VALUE, as in max_depth=3, and not {text!r}.")
    try:
        return name.replace("-", "_"), ast.literal_eval(value)
    except (ValueError, SyntaxError):
        return name.replace("-", "_"), _WORDS.get(value.lower(), value)


def _columns(
    names: list[str], drop: Sequence[str], categorical: Sequence[str], numeric: Sequence[str]
) -> Columns:
    """Return the columns to read, with the types that the user gives them."""
    dropped, texts, numbers = (set(find_listed(o, names)) for o in (drop, categorical, numeric))
    if both := sorted(texts & numbers):
        raise ValueError(f"{listed(both)} cannot be both --categorical and --numeric.")
    known = dict.fromkeys(texts, Column("text")) | dict.fromkeys(numbers, Column("number"))
    return {name: known.get(name) for name in names if name not in dropped}


def _read(data: DataFile, target: str, columns: Columns) -> tuple[pa.Table, pa.ChunkedArray]:
    """Return the features and the target."""
    if target not in columns:
        raise ValueError(f"{target!r} is the target, and cannot be dropped.")
    parts = [typed for typed, _ in data.batches(columns, batch_rows(data), required=target)]
    table = pa.concat_tables(parts, promote_options="permissive") if parts else None
    if table is not None and table[target].null_count:  # Such as "-" among numbers.
        note(f"Skipped {rows(table[target].null_count)} without a target.")
        table = table.filter(table[target].is_valid())
    if table is None or len(table) < 2:
        raise ValueError(f"The data has fewer than two rows with a value for {target!r}.")
    if empty := [name for name in columns if table[name].null_count == len(table)]:
        note(f"Left out {listed(empty)}, for lack of any value.")
    for name, known in columns.items():
        if known is None and pa.types.is_string(table[name].type):
            _note_suspect_levels(name, pc.unique(table[name]).drop_null())
    X = table.drop_columns([target, *empty])
    if not X.num_columns:
        raise ValueError(f"The data has no column to predict {target!r} from.")
    return X, table[target]


def _note_suspect_levels(name: str, levels: pa.Array) -> None:
    """Point out categories that may not be meant as such, since they would change the tree."""
    if len(levels) > _FEW_CODES and pc.all(pc.match_substring_regex(levels, r"\d")).as_py():
        note(
            f"Column {name!r} is read as categories, such as {levels[0].as_py()!r}. If these are "
            "dates or numbers, write them as in 2024-01-31 or 1234.5."
        )
        return
    folded = pc.utf8_lower(levels)
    counts = pc.value_counts(folded)
    repeated = counts.field("values").filter(pc.greater(counts.field("counts"), 1))
    if len(repeated):
        alike = levels.filter(pc.equal(folded, repeated[0])).to_pylist()
        note(f"In column {name!r}, {listed(alike)} differ only in case, and are kept apart.")


def _is_numeric(values: pa.ChunkedArray) -> bool:
    kinds = (pa.types.is_integer, pa.types.is_floating, pa.types.is_decimal)
    return any(is_kind(values.type) for is_kind in kinds)


def _infer_task(labels: pa.ChunkedArray) -> str:
    """Take words, and a few whole numbers that repeat, for classes."""
    if not _is_numeric(labels):
        return "classification"
    distinct = np.array(pc.unique(labels), np.float64)
    few = max(2, min(_MAX_INTEGER_CLASSES, len(labels) // 3))
    if len(distinct) > few or (distinct != np.trunc(distinct)).any():
        return "regression"
    if len(distinct) > 2:
        note(f"The target's {len(distinct)} values are taken for classes; see --task.")
    return "classification"


def _targets(labels: pa.ChunkedArray, name: str, task: str) -> NDArray[Any]:
    if pa.types.is_temporal(labels.type):
        raise ValueError(f"The target {name!r} holds dates or times. Pass --categorical {name!r}.")
    if task == "regression":
        if not _is_numeric(labels):
            raise ValueError(
                f"Regression needs numbers, but {name!r} has values like {labels[0].as_py()!r}."
            )
        return np.array(labels, np.float64)
    if pa.types.is_decimal(labels.type):
        labels = labels.cast(pa.float64())
    y: NDArray[Any] = labels.to_numpy()
    if y.dtype.kind == "f" and (y != np.trunc(y)).any():
        raise ValueError(
            f"The target {name!r} has fractions. To take them for classes, pass "
            f"--categorical {name!r}."
        )
    counts = pc.value_counts(labels).field("counts").to_numpy()
    if len(y) >= _PRUNED_ROWS and len(counts) > len(y) / 2:
        raise ValueError(
            f"The target {name!r} has {len(counts):,} different values in {rows(len(y))}, such as "
            f"{labels[0].as_py()!r}. Classes must repeat for a model to learn them."
        )
    if len(counts) == 1:
        note(f"Every row has the same {name!r}, so there is nothing to learn.")
    return y


def _estimator(algorithm: str, task: str, seed: int, size: int, parameters: dict[str, Any]) -> Any:
    name = ALGORITHMS[algorithm] + ("Classifier" if task == "classification" else "Regressor")
    if name not in dtrs.__all__:
        raise ValueError(f"{algorithm} predicts classes only. Choose another --algorithm.")
    estimator = getattr(dtrs, name)()
    known = estimator.get_params()
    if unknown := [parameter for parameter in parameters if parameter not in known]:
        close = get_close_matches(unknown[0], known, n=1)
        hint = f"Did you mean {close[0]}?" if close else f"It has {', '.join(known)}."
        raise ValueError(f"{name} has no parameter {unknown[0]!r}. {hint}")
    defaults: dict[str, Any] = {"random_state": seed} if "random_state" in known else {}
    if algorithm in ("tree", "extra-tree") and "ccp_alpha" not in parameters:
        if size >= _PRUNED_ROWS:
            defaults["ccp_alpha"] = "cv-1se"
        else:
            note(f"{rows(size)} are too few to choose a pruning by, so the tree is not pruned.")
    return estimator.set_params(**defaults | parameters)


def _held_out_parts(
    y: NDArray[Any], task: str, holdout: float | None
) -> Iterator[NDArray[np.bool]]:
    """Deal the shuffled rows out class by class, which works for classes of any size."""
    rank = np.arange(len(y))
    if task == "classification":
        codes = pa.array(y).dictionary_encode().indices.to_numpy()
        rank[np.argsort(codes, kind="stable")] = np.arange(len(y))
    if holdout is None:
        yield from (rank % _FOLDS == fold for fold in range(min(_FOLDS, len(y))))
        return
    held = np.floor((rank + 1) * holdout) > np.floor(rank * holdout)
    if not held.any():
        raise ValueError(f"--holdout {holdout} of {rows(len(y))} leaves none to score on.")
    yield held


def _held_out_score(
    score: _report.ClassScore | _report.NumberScore,
    template: Any,
    X: pa.Table,
    y: NDArray[Any],
    task: str,
    holdout: float | None,
) -> str:
    if holdout is None and len(y) > _CROSS_VALIDATED_ROWS:
        holdout = _HOLDOUT
    for held in _held_out_parts(y, task, holdout):
        score.add(_fitted_without(held, template, X, y), X.filter(held), y[held])
    if holdout is None:
        return f"Held-out score, by cross-validation over all {rows(score.rows)}\n{score}"
    return f"Held-out score, on {rows(score.rows)}, of a model fitted to the others\n{score}"


def _shortened(text: str) -> str:
    whole = text.splitlines()
    lines = [
        line if len(line) <= _LINE_LENGTH else f"{line[:_LINE_LENGTH]} ..."
        for line in whole[:_TREE_LINES]
    ]
    if lines != whole:
        lines.append(f"(Shortened. `dtrs show` prints all {len(whole):,} lines in full.)")
    return "\n".join(lines)
