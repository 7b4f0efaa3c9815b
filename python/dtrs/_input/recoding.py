"""Move trees from one schema to another: without the values that they do not test, or with more.

A fitted model drops the levels and breaks that no split needs, so it cannot leak them. Whatever
measures or learns from later rows first extends the schema by the values of those rows.
"""

from collections.abc import Sequence
from dataclasses import replace
from itertools import accumulate, compress
from operator import or_
from typing import Any

import numpy as np

from dtrs import _native
from dtrs._input.column import MISSING_TEXTS, Column
from dtrs._input.doubles import BreakMap
from dtrs._input.schema import Schema
from dtrs._utils.texts import MISSING_MARKERS, are_tidy, tidied

_READ_AS_MISSING = frozenset({*MISSING_TEXTS, *MISSING_MARKERS})


def drop_untested(trees: list[_native.Tree], schema: Schema) -> tuple[list[_native.Tree], Schema]:
    """Return trees that route as these do, with a schema of only the values that they test."""
    if not (features := schema.features_with_values):
        return trees, schema
    tested, exhaustive = _native.tested_values(trees, features)
    columns = list(schema.columns)
    recodings: dict[int, tuple[list[int], list[tuple[float, float]]]] = {}
    for feature in features:
        column = columns[feature]
        codes, thresholds = tested.get(feature, ([], []))
        if column.levels is None:
            columns[feature] = replace(column, breaks=BreakMap(column.breaks).breaks_at(thresholds))
            if thresholds and columns[feature].breaks != column.breaks:
                recodings[feature] = [], _moved(thresholds, column, columns[feature])
        elif thresholds or feature in exhaustive:
            columns[feature] = replace(column, has_other=False)
        else:
            kept = _kept_levels(column, codes, is_tested=feature in tested)
            columns[feature] = replace(
                column,
                levels=tuple(compress(column.levels, kept)),
                has_other=True,
                common_checksums=column.common_checksums if codes else frozenset(),
            )
            # A level's new code is the number of kept levels before it.
            if codes and not all(kept[: codes[-1]]):
                recodings[feature] = list(accumulate(kept[: codes[-1]], initial=0)), []
    recoded = _native.recode_trees(trees, recodings) if recodings else trees
    return recoded, Schema(columns, schema.labels)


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


def _kept_levels(column: Column, codes: Sequence[int], *, is_tested: bool) -> list[bool]:
    """Mark the tested levels, and any that would be read as one, or as missing, once dropped.

    Exports take some texts for missing values. The command line takes more, and tidies its cells.
    """
    levels: tuple[Any, ...] = column.levels or ()
    kept = [False] * len(levels)
    for code in codes:
        kept[code] = True
    if not is_tested or column.kind != "text":
        return kept
    if are_tidy(levels):
        return list(map(or_, kept, map(_READ_AS_MISSING.__contains__, levels)))
    meaningful = _READ_AS_MISSING.union(compress(levels, kept))
    return list(map(or_, kept, map(meaningful.__contains__, map(tidied, levels))))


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
