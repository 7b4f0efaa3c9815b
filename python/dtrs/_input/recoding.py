"""Move trees from one schema to another: without the values that they do not test, or with more.

A fitted model drops the levels and breaks that no split needs, so it cannot leak them. Whatever
measures or learns from later rows first extends the schema by the values of those rows.
"""

from dataclasses import replace
from typing import Any

import numpy as np

from dtrs import _native
from dtrs._input.column import MISSING_TEXTS, Column
from dtrs._input.doubles import BreakMap
from dtrs._input.schema import Schema
from dtrs._utils.texts import MISSING_MARKERS, tidied

_READ_AS_MISSING = frozenset({*MISSING_TEXTS, *MISSING_MARKERS})
_MISSING_LINES = "\n".join(_READ_AS_MISSING)


def drop_untested(trees: list[_native.Tree], schema: Schema) -> tuple[list[_native.Tree], Schema]:
    """Return trees that route as these do, with a schema of only the values that they test."""
    if not (features := schema.features_with_values):
        return trees, schema
    tested, exhaustive = _native.tested_values(trees, features)
    columns = list(schema.columns)
    recodings: dict[int, _native._Recoding] = {}
    for feature in features:
        column = columns[feature]
        codes, thresholds = tested.get(feature, ([], []))
        if column.levels is None:
            columns[feature] = replace(column, breaks=BreakMap(column.breaks).breaks_at(thresholds))
            if thresholds and columns[feature].breaks != column.breaks:
                recodings[feature] = [], [], _moved(thresholds, column, columns[feature])
        elif thresholds or feature in exhaustive:
            columns[feature] = replace(column, has_other=False)
        else:
            kept = _kept_codes(column, codes) if feature in tested else []
            columns[feature] = _with_only(column, kept, keeps_checksums=bool(codes))
            if codes and kept.index(codes[-1]) != codes[-1]:
                recodings[feature] = kept, range(len(kept)), []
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
    recodings: dict[int, _native._Recoding] = {}
    tested, _ = _native.tested_values(trees, changed)
    for feature, (codes, thresholds) in tested.items():
        before, after = old.columns[feature], new.columns[feature]
        levels = before.levels
        new_codes = [after.code_of_level[levels[code]] for code in codes] if levels else codes
        recodings[feature] = codes, new_codes, _moved(thresholds, before, after)
    return _native.recode_trees(trees, recodings)


def _kept_codes(column: Column, tested: list[int]) -> list[int]:
    """Return the tested levels, and any that would be read as one, or as missing, once dropped.

    Exports take some texts for missing values. The command line takes more, and tidies its cells.
    """
    levels: tuple[Any, ...] = column.levels or ()
    if column.kind != "text" or len(tested) == len(levels):
        return tested
    if not (doubtful := _native.doubtful_texts(levels, _MISSING_LINES)):
        return tested
    meanings = {code: tidied(levels[code]) for code in doubtful}
    meaningful = _READ_AS_MISSING
    if any(meaning != levels[code] for code, meaning in meanings.items()):
        meaningful = meaningful.union(map(levels.__getitem__, tested))
    alike = [code for code, meaning in meanings.items() if meaning in meaningful]
    return sorted({*tested, *alike}) if alike else tested


def _with_only(column: Column, codes: list[int], *, keeps_checksums: bool) -> Column:
    levels = column.levels or ()
    if len(codes) == len(levels) and column.has_other and keeps_checksums:
        return column
    return Column(  # `replace` would take three times as long.
        column.kind,
        tuple([levels[code] for code in codes]),
        column.ordered,
        column.unit,
        column.zone,
        column.breaks,
        True,
        column.common_checksums if keeps_checksums else frozenset(),
        column.absent_is_missing,
    )


def _moved(thresholds: list[float], before: Column, after: Column) -> list[tuple[float, float]]:
    """Pair each threshold with the one that takes its place."""
    if not thresholds:
        return []
    moved = BreakMap(before.breaks).thresholds_in(BreakMap(after.breaks), np.array(thresholds))
    return list(zip(thresholds, moved.tolist(), strict=True))
