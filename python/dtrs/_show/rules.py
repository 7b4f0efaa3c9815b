"""A tree as a table of if-then rules."""

from __future__ import annotations

from functools import cache
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from dtrs._input import Schema
from dtrs._model import FittedModel, TreeView
from dtrs._model.wording import between, plain, sentence
from dtrs._native import Condition
from dtrs._show.regions import AllowedValues, leaf_regions
from dtrs._show.rule_statistics import held_out_statistics, training_statistics
from dtrs._utils.table import Table
from dtrs.export._predicates import Predicates, chained

if TYPE_CHECKING:
    from dtrs._input.training import TrainingSet


class Rules(Table):
    """A table of rules. It prints with the long `rule` last, and without `sql`."""

    _max_characters = 1000

    def _shown(self) -> dict[str, Any]:
        names = [name for name in self if name not in ("rule", "sql")]
        if "rule" in self:
            names.append("rule")
        return {name: self[name] for name in names}


class _Clause(NamedTuple):
    """A condition in words, and in SQL if the dialect can express it."""

    text: str
    sql: str | None


def rules(model: FittedModel, dialect: str, held_out: TrainingSet | None) -> Rules:
    """Tabulate the leaves. The labels of `held_out` are numbered as the model's classes."""
    tree, classes = model.tree, model.classes
    clauses = leaf_clauses(tree, dialect)
    leaves = np.array(list(clauses), np.int64)
    if classes:
        outputs = zip(classes, tree.class_indices(leaves).T, strict=True)
        predictions = [labels[indices] for labels, indices in outputs]
    else:
        predictions = list(tree.value[leaves, :, 0].T)
    if held_out:
        statistics = held_out_statistics(model, leaves, held_out)
    else:
        statistics = training_statistics(model, leaves)
    table = Rules(
        node=leaves,
        rule=[clause.text for clause in clauses.values()],
        prediction=_column(predictions),
        n=statistics.n,
        support=statistics.support,
    )
    if classes:
        with np.errstate(invalid="ignore"):
            lifts = list(np.divide(statistics.means, statistics.priors))
        table.update(confidence=_column(statistics.means), lift=_column(lifts))
    elif held_out:
        table.update(mean=_column(statistics.means))
    table.update(sql=[clause.sql for clause in clauses.values()])
    return table


def leaf_clauses(tree: TreeView, dialect: str) -> dict[int, _Clause]:
    """Return what leads to each leaf, from left to right."""
    schema, predicates = tree.schema, Predicates(tree.schema, dialect)

    @cache
    def column_clause(feature: int, allowed: AllowedValues) -> _Clause:
        conditions = allowed.conditions(feature, schema.columns[feature])
        try:
            sql = predicates.all(conditions)
        except ValueError:  # The dialect has no way to say it, but the words still hold.
            sql = None
        return _Clause(_words(schema, conditions), sql)

    clauses = {}
    for leaf, region in leaf_regions(tree.core):
        texts, tests = [], []
        for feature, allowed in region.items():
            text, sql = column_clause(feature, allowed)
            needs_brackets = len(region) > 1 and allowed.missing  # It has an "or" in it.
            texts.append(f"({text})" if needs_brackets else text)
            if sql is not None:
                tests.append(sql)
        if not region:
            clauses[leaf] = _Clause("always", predicates.all([]))
        elif len(tests) < len(region):
            clauses[leaf] = _Clause(" and ".join(texts), None)
        else:
            clauses[leaf] = _Clause(" and ".join(texts), chained(" AND ", tests))
    return clauses


def _words(schema: Schema, conditions: list[Condition]) -> str:
    if len(conditions) == 2:
        return between(schema, *conditions)
    (condition,) = conditions
    is_empty = condition.operator == "nothing" and condition.missing == "excluded"
    return "never" if is_empty else sentence(schema, condition)


def _column(outputs: list[NDArray[Any]]) -> Any:
    """Return one output's numbers or labels, or else a list of every output's for each rule."""
    if len(outputs) > 1:
        return [list(map(plain, row)) for row in zip(*outputs, strict=True)]
    return outputs[0].tolist() if outputs[0].dtype.kind in "OSUT" else outputs[0]
