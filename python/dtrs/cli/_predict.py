"""`dtrs predict` and `dtrs evaluate`, which hold one batch of rows at a time."""

import warnings
from collections import Counter
from collections.abc import Iterator, Sequence
from functools import reduce
from pathlib import Path
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from sklearn.base import is_classifier

from dtrs._input import Column
from dtrs.cli import _report
from dtrs.cli._classes import read_costs, refuse_for_numbers
from dtrs.cli._data import WORKBOOK_SUFFIXES, DataFile, batch_rows, open_data
from dtrs.cli._file_format import FileFormat
from dtrs.cli._messages import listed, note, rows, working
from dtrs.cli._model_file import open_model
from dtrs.cli._names import find_columns, find_listed
from dtrs.cli._options import ReadOptions
from dtrs.cli._show import check_tree_options, event_of, write_report
from dtrs.cli._text_file import TextFile
from dtrs.cli._writing import write_tables

_UNWRITTEN_SUFFIXES = (*WORKBOOK_SUFFIXES, ".numbers", ".arff", ".json", ".jsonl")


class FeatureSelector:
    """A model's features among a file's columns."""

    def __init__(self, model: Any, data: DataFile, target: str | None = None) -> None:
        self._schema = schema = _report.schema_of(model)
        if schema.names is not None:
            names = find_columns(schema.names, data.names)
        else:
            names = [name for name in data.names if name != target]
            warnings.filterwarnings("ignore", "X has feature names")
        if len(set(names)) != schema.n_features:
            raise ValueError(
                f"The model takes {schema.n_features} columns, and the data has {len(set(names))} "
                "for it."
            )
        self.columns: dict[str, Column | None] = dict(zip(names, schema.columns, strict=True))
        for name, column in zip(names, schema.columns, strict=True):
            if isinstance(data, TextFile) and column.kind in ("duration", "mixed"):
                raise ValueError(
                    f"The model's column {name!r} holds {column.kind} values, which a text file "
                    "cannot express. Predict from Python or from a Parquet file."
                )
        used = zip(names, schema.columns, model.feature_importances_, strict=True)
        # Where most values were rare in training, new ones are expected and get no note.
        self._checked_columns = {
            name: column
            for name, column, importance in used
            if importance and column.kind == "text"
            if column.common_checksums or not column.has_other
        }
        self._unseen: Counter[str] = Counter()
        self._examples: dict[str, str] = {}
        self._empty_rows = 0

    def select(self, batch: pa.Table) -> pa.Table:
        """Return a batch's features under the model's names, counting what the model cannot use."""
        for name, column in self._checked_columns.items():
            values = batch[name].drop_null().cast(pa.string())
            new = [text for text in values.unique().to_pylist() if not column.recognises(text)]
            if len(unseen := values.filter(pc.is_in(values, pa.array(new, pa.string())))):
                self._unseen[name] += len(unseen)
                self._examples.setdefault(name, unseen[0].as_py())
        X = batch.select(list(self.columns))
        self._empty_rows += reduce(pc.and_, map(pc.is_null, X.columns)).to_numpy().sum()
        return X if self._schema.names is None else X.rename_columns(list(self._schema.names))

    def note_unusable(self) -> None:
        if self._empty_rows:
            note(
                f"Predicted {rows(self._empty_rows)} without a value in any of the model's columns."
            )
        for name, count in self._unseen.items():
            counted = "rare" if self._checked_columns[name].has_other else "missing"
            note(
                f"Column {name!r} has categories that the model seldom or never saw, such as "
                f"{self._examples[name]!r}, in {rows(count)}. They count as {counted}."
            )


def predict(
    options: ReadOptions,
    *,
    model: Path,
    data: Path,
    output: Path | None,
    proba: bool,
    keep: Sequence[str],
    no_escape: bool,
) -> None:
    if output and output.suffix.lower() in _UNWRITTEN_SUFFIXES:
        raise ValueError(f"Cannot write {output.suffix} files. Name a .csv, .tsv or .parquet file.")
    estimator = _load(model)
    if proba and not is_classifier(estimator):
        raise ValueError("--proba needs a classifier, and this model predicts numbers.")
    file = _open_for(estimator, data, options)
    features = FeatureSelector(estimator, file)
    kept_names = dict.fromkeys(find_listed(keep, file.all_names))
    copied = list(map(file.all_names.index, kept_names)) or range(len(file.all_names))
    added = [f"proba_{label}" for label in estimator.classes_] if proba else []
    names = _without_clashes(
        [file.all_names[position] for position in copied], [*added, "prediction"]
    )
    count = 0

    def scored() -> Iterator[pa.Table]:
        nonlocal count
        for typed, kept in file.batches(features.columns, batch_rows(file), copied):
            X = features.select(typed)
            shares = estimator.predict_proba(X).T[: len(added)] if proba else []
            count += len(X)
            yield pa.table([*kept, *shares, estimator.predict(X)], names)

    with working(f"Predicting {data}"):
        write_tables(scored(), names, output, escape=not no_escape)
    features.note_unusable()
    note(f"Wrote {rows(count)}{f' to {output}' if output else ''}.")


def evaluate(
    options: ReadOptions,
    *,
    model: Path,
    data: Path,
    target: str | None,
    event: str | None,
    costs: Sequence[str],
    report: Path | None,
) -> None:
    estimator = _load(model)
    check_tree_options(_report.is_single_tree(estimator), report)
    if not is_classifier(estimator):
        refuse_for_numbers(event, costs)
    if costs and report:
        raise ValueError("A report uses the costs that the tree was fitted with. Omit --cost.")
    label = event_of(estimator, event)
    prices = read_costs(costs, estimator.classes_.tolist()) if costs else {}
    target = target or getattr(estimator, "target_name_", None)
    if target is None:
        raise ValueError("The model does not name its target. Pass --target.")
    file = _open_for(estimator, data, options, target)
    (target,) = find_columns([target], file.names)
    features, score = (
        FeatureSelector(estimator, file, target),
        _report.new_score(estimator, label, prices),
    )
    if target in features.columns:
        raise ValueError(f"{target!r} is one of the model's features, so it is not its target.")
    columns = {**features.columns, target: _target_column(estimator)}
    tables, targets = [], []  # A report needs all the rows at once.
    with working(f"Predicting {data}"):
        for typed, _ in file.batches(columns, batch_rows(file), required=target):
            if len(labelled := typed.filter(typed[target].is_valid())):
                X, y = features.select(labelled), labelled[target].to_numpy()
                score.add(estimator, X, y)
                if report:
                    tables.append(X)
                    targets.append(y)
    if not score.rows:
        raise ValueError(f"{data} has no row with a value for {target!r}.")
    features.note_unusable()
    if isinstance(score, _report.ClassScore):
        _note_new_labels(score.actual, estimator.classes_.tolist(), target)
    print(f"{_report.summary(estimator)}\n\nScore on {rows(score.rows)}\n{score}")
    if report:
        X = pa.concat_tables(tables, promote_options="permissive")
        write_report(estimator, report, X, np.concatenate(targets), label)


def _note_new_labels(counts: Counter[Any], classes: list[Any], target: str) -> None:
    known = set(classes)
    if new := [label for label, _ in counts.most_common() if label not in known]:
        note(
            f"Column {target!r} has labels that the model never saw, in "
            f"{rows(sum(counts[label] for label in new))}: {listed(new)}. They count as errors. "
            f"The model's classes are {listed(classes)}."
        )


def _open_for(estimator: Any, path: Path, options: ReadOptions, *targets: str) -> DataFile:
    """Open a file to be read as the training file was, if `dtrs fit` made the model."""
    trained = FileFormat(**getattr(estimator, "file_format_", {}))
    wanted = [*targets, *getattr(estimator, "feature_names_in_", [])]
    return open_data(path, wanted, options, trained)


def _load(path: Path) -> Any:
    estimator = open_model(path)
    if getattr(estimator, "n_outputs_", 1) > 1:
        raise ValueError("The model predicts several targets at once. Use it from Python.")
    return estimator


def _target_column(estimator: Any) -> Column:
    if not is_classifier(estimator):
        return Column("number")
    label = estimator.classes_[0]
    if isinstance(label, str):
        return Column("text", tuple(estimator.classes_.tolist()))
    return Column("boolean" if isinstance(label, bool | np.bool) else "number")


def _without_clashes(copied: Sequence[str], added: list[str]) -> list[str]:
    """Return the output's names, in which an earlier run's columns make way."""
    taken, names = {*copied, *added}, []
    for name in copied:
        free = name
        while name in added and free in taken:
            free = f"input_{free}"
        if free != name:
            note(f"The data's column {name!r} is written as {free!r}.")
        names.append(free)
    return names + added
