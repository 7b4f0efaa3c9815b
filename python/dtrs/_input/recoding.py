"""Move trees from one schema to another: without the values that they do not test, or with more.

A fitted model drops the levels and breaks that no split needs, so it cannot leak them. Whatever
measures or learns from later rows first extends the schema by the values of those rows.
"""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from dtrs import _native
from dtrs._input.column import MISSING_TEXTS, Column
from dtrs._input.doubles import BreakMap
from dtrs._input.schema import Schema
from dtrs._utils.texts import MISSING_MARKERS, tidied


def drop_untested(trees: list[_native.Tree], schema: Schema) -> tuple[list[_native.Tree], Schema]:
    """Return trees that route as these do, with a schema of only the values that they test."""
    if not (features := schema.features_with_values):
        return trees, schema
    tested, exhaustive = _native.tested_values(trees, features)
    columns = list(schema.columns)
    for feature in features:
        column = columns[feature]
        codes, thresholds = tested.get(feature, ([], []))
        if column.levels is None:
            columns[feature] = replace(column, breaks=BreakMap(column.breaks).breaks_at(thresholds))
        elif thresholds or feature in exhaustive:
            columns[feature] = replace(column, has_other=False)
        else:
            columns[feature] = _with_only(column, codes, is_tested=feature in tested)
    smaller = Schema(columns, schema.labels)
    return recode(trees, schema, smaller), smaller


def features_with_fixed_levels(trees: list[_native.Tree], schema: Schema) -> set[int]:
    """Return the categorical features whose tests have no place for another level."""
    features = [
        feature for feature in schema.features_with_values if schema.is_categorical[feature]
    ]
    if not features:
        return set()
    tested, exhaustive = _native.tested_values(trees, features)
    return {feature for feature, (_, thresholds) in tested.items() if thresholds}.union(exhaustive)


def recode(trees: list[_native.Tree], old: Schema, new: Schema) -> list[_native.Tree]:
    """Return the same trees for rows that `new` reads. It must hold every value that they test."""
    changed = [
        feature
        for feature in {*old.features_with_values, *new.features_with_values}
        if old.columns[feature].levels != new.columns[feature].levels
        or old.columns[feature].breaks != new.columns[feature].breaks
    ]
    if not changed:
        return trees
    recodings = {}
    tested, _ = _native.tested_values(trees, changed)
    for feature, (codes, thresholds) in tested.items():
        before, after = old.columns[feature], new.columns[feature]
        recodings[feature] = _new_codes(codes, before, after), _moved(thresholds, before, after)
    return _native.recode_trees(trees, recodings)


def _with_only(column: Column, codes: Sequence[int], *, is_tested: bool) -> Column:
    levels = np.fromiter(column.levels or (), dtype=object)
    kept = np.zeros(len(levels), dtype=bool)
    kept[list(codes)] = True
    if is_tested and column.kind == "text":
        kept[~kept] = _mistakable(levels[~kept].tolist(), levels[kept].tolist())
    return replace(
        column,
        levels=tuple(levels[kept].tolist()),
        has_other=True,
        common_checksums=column.common_checksums if codes else frozenset(),
    )


def _mistakable(untested: list[str], tested: list[str]) -> list[bool]:
    """Mark the levels that, once dropped, would be read as missing or as a tested level.

    Exports take some texts for missing values. The command line takes more, and tidies its cells.
    """
    meaningful = {*MISSING_TEXTS, *MISSING_MARKERS, *tested}
    return [tidied(text) in meaningful for text in untested]


def _moved(thresholds: list[float], before: Column, after: Column) -> list[tuple[float, float]]:
    """Pair each threshold with the one that takes its place."""
    if not thresholds:
        return []
    moved = BreakMap(before.breaks).thresholds_in(BreakMap(after.breaks), np.array(thresholds))
    return list(zip(thresholds, moved.tolist(), strict=True))


def _new_codes(codes: list[int], before: Column, after: Column) -> list[int]:
    """Return the new code of each old one. Only those in `codes`, which increase, matter."""
    if not codes or before.levels is None:
        return []
    new_codes = [0] * (codes[-1] + 1)
    for code in codes:
        new_codes[code] = after.code_of_level[before.levels[code]]
    return new_codes
