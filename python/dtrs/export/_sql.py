"""A model as one SELECT: its result columns, given its leaves or its scores."""

from __future__ import annotations

import math
import re
from collections import Counter
from collections.abc import Sequence

from dtrs._model import FittedModel
from dtrs._model.comparisons import column_names
from dtrs.export._blending import is_blended_tree
from dtrs.export._dialects import Dialect, find_dialect
from dtrs.export._names import output_names
from dtrs.export._predicates import chained
from dtrs.export._query import BREAK, Query, case
from dtrs.export._sql_scores import add_scores
from dtrs.export._sql_trees import TreeWriter
from dtrs.export._terms import deciding_costs, tree_terms

_OUTPUTS = ("predict", "proba", "leaf")

# Some engines raise an error where an exponential overflows or underflows.
_LARGEST_EXPONENT = 700
_LONGEST_NAME = 63  # In bytes. PostgreSQL cuts off the rest.


def to_sql(model: FittedModel, table: str | Sequence[str], dialect_name: str, output: str) -> str:
    if output not in _OUTPUTS:
        raise ValueError(f"output must be one of {', '.join(map(repr, _OUTPUTS))}; got {output!r}.")
    if output == "proba" and not model.classes:
        raise ValueError("output='proba' needs a classifier, and this model is a regressor.")
    dialect = find_dialect(dialect_name)
    query, trees = _start_query(model, table, dialect), tree_terms(model)
    writer = TreeWriter(model.schema, trees, query, dialect)
    if output == "leaf" and model.combine == "tree":
        return query.finish({"prediction": writer.leaf_number(trees[0])})

    # Writing the trees takes long, so first refuse what is sure to be too wide.
    n_extra_columns = {"predict": 0, "proba": sum(model.widths), "leaf": len(trees)}[output]
    query.check_room(n_extra_columns + len(model.widths))
    is_lookup = model.combine == "tree" and not is_blended_tree(model, trees)
    if is_lookup:  # The row's leaf gives the answers, with no arithmetic.
        (tree,) = trees
        predictions = writer.labels(tree, model.classes) if model.classes else writer.terms(tree)
        probabilities = writer.terms(tree) if output == "proba" else []
    else:
        scores = add_scores(query, model, trees, writer)
        if model.classes:
            predictions = _decide(query, model, scores, dialect)
        else:
            predictions = _link(model, scores, dialect)
        probabilities = _link(model, scores, dialect) if output == "proba" else []

    columns: dict[str, str] = {}
    if output == "proba":
        columns = dict(zip(_probability_names(model, dialect), probabilities, strict=True))
    elif output == "leaf":
        columns = {f"leaf_{index}": writer.leaf_number(tree) for index, tree in enumerate(trees)}
    columns.update(zip(output_names(model, "prediction"), predictions, strict=True))
    return query.finish(columns)


def _start_query(model: FittedModel, table: str | Sequence[str], dialect: Dialect) -> Query:
    names = column_names(model.schema)
    counts = Counter(name.lower() for name in names)
    if dialect.names_ignore_case and len(counts) < len(names):
        alike = [name for name in names if counts[name.lower()] > 1]
        raise dialect.lacks(f"way to tell apart the columns {alike}")
    has_zones = any(column.zone for column in model.schema.columns)
    return Query(table, dialect, names, has_zones)


def _decide(query: Query, model: FittedModel, scores: list[str], dialect: Dialect) -> list[str]:
    """Write `model.decide`: each output's label, by a cut, the least cost or the highest score."""
    labels = [list(map(dialect.literal, classes)) for classes in model.classes]
    if model.link_function == "logistic":
        return [_by_margin(model, scores[0], labels[0], dialect)]
    if costs := deciding_costs(model):
        odds = _add_odds(query, model, scores, dialect)
        expected = {
            f"cost_{answer}": _weighted_sum(odds, by_actual, dialect)
            for answer, by_actual in enumerate(costs)
        }
        return [_first_best(query.add(expected), "<=", labels[0])]
    outputs = zip(labels, model.output_slices, strict=True)
    return [_first_best(scores[part], ">=", results) for results, part in outputs]


def _by_margin(model: FittedModel, score: str, labels: list[str], dialect: Dialect) -> str:
    sign, threshold = model.decision_rule.margin_cut
    if len(labels) == 1 or math.isinf(threshold):
        return labels[0] if threshold >= 0 else labels[-1]
    limit = dialect.double(sign * threshold) if threshold else "0"
    return case([(f"{score} {'>' if sign > 0 else '<'} {limit}", labels[1])], labels[0])


def _first_best(values: list[str], is_as_good: str, results: list[str]) -> str:
    """Write the result that goes with the first of the best values."""
    whens = []
    for index, value in enumerate(values[:-1]):
        beats_later = [f"{value} {is_as_good} {later}" for later in values[index + 1 :]]
        whens.append((chained(" AND ", beats_later), results[index]))
    return case(whens, results[-1])


def _add_odds(query: Query, model: FittedModel, scores: list[str], dialect: Dialect) -> list[str]:
    """Return columns that are in proportion to the classes' probabilities."""
    if model.link_function == "identity":
        return scores
    scores = _scaled(model, scores, dialect)
    (highest,) = query.add({"highest": _first_best(scores, ">=", scores)})
    odds = [_bounded_exp(f"{score} - {highest}") for score in scores]
    return query.add({f"odds_{index}": text for index, text in enumerate(odds)})


def _weighted_sum(columns: list[str], factors: list[float], dialect: Dialect) -> str:
    pairs = zip(columns, factors, strict=True)
    terms = [f"{column} * {dialect.double(factor)}" for column, factor in pairs if factor]
    return f"{BREAK}  + ".join(terms) or "0"


def _scaled(model: FittedModel, scores: list[str], dialect: Dialect) -> list[str]:
    if model.link_scale == 1:
        return scores
    return [f"{score} * {dialect.double(model.link_scale)}" for score in scores]


def _link(model: FittedModel, scores: list[str], dialect: Dialect) -> list[str]:
    scores = _scaled(model, scores, dialect)
    if model.link_function == "exp":
        return [f"EXP({score})" for score in scores]
    if model.link_function == "logistic":
        signs = ("", "-")[: model.widths[0]]
        return [f"1 / (1 + {_bounded_exp(sign + scores[0])})" for sign in signs]
    if model.link_function == "softmax":
        return [_softmax(score, scores, dialect) for score in scores]
    return scores


def _softmax(score: str, scores: list[str], dialect: Dialect) -> str:
    """Write one probability without a shared step, which a planner might paste into every use."""
    odds = [_bounded_exp(f"{other} - {score}") for other in scores if other != score]
    return f"1 / ({chained(f'{BREAK}  + ', [dialect.double(1.0), *odds])})"


def _bounded_exp(x: str) -> str:
    most = _LARGEST_EXPONENT
    return f"EXP(CASE WHEN {x} < -{most} THEN -{most} WHEN {x} > {most} THEN {most} ELSE {x} END)"


def _probability_names(model: FittedModel, dialect: Dialect) -> list[str]:
    all_names = []
    for stem, labels in zip(output_names(model, "proba"), model.classes, strict=True):
        names = [f"{stem}_{label}" for label in labels]
        # Engines fold case, cut long names and forbid some characters.
        are_distinct = len({name.lower() for name in names}) == len(names)
        if not are_distinct or not all(map(_is_safe_name, names)):
            names = [f"{stem}_{index}" for index in range(len(labels))]
        all_names += names
    return list(map(dialect.identifier, all_names))


def _is_safe_name(name: str) -> bool:
    return bool(re.fullmatch(r"[\w -]*\w", name)) and len(name.encode()) <= _LONGEST_NAME
