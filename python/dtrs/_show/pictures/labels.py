"""Branch conditions, cut down to what fits on a branch."""

from __future__ import annotations

import math
from collections import defaultdict
from typing import TYPE_CHECKING, NamedTuple

from dtrs._input import Column, Schema
from dtrs._model.wording import _value, phrase
from dtrs._show.pictures.lettering import clip, measure, rounded, visible, wrap
from dtrs._show.pictures.outline import Spot

if TYPE_CHECKING:
    from dtrs._native import _Condition

SIZE = 12
_WIDTH = 136
_LINES = 4
_EXACT_DIGITS = 6
_BEYOND_YEARS = 10_000
_PER_SECOND = {"s": 1, "ms": 10**3, "us": 10**6, "ns": 10**9}


class Label(NamedTuple):
    lines: list[str]
    or_missing: bool


def has_levels(column: Column) -> bool:
    return column.levels is not None or column.kind == "boolean"


def value_name(column: Column, number: float, digits: int = 4) -> str:
    """Write a value or a level. Text is quoted only where it could be misread."""
    if not has_levels(column):
        if column.is_plain:
            return rounded(number, digits, commas_from=_BEYOND_YEARS)
    elif isinstance(level := column.value(number), str):
        misleads = "," in level or level.startswith(("all but ", "missing", "not "))
        return visible(f'"{level}"' if misleads or not level or level != level.strip() else level)
    exact = _value(column, number)
    return exact.replace("T", " ").replace("Z", " UTC") if column.kind == "datetime" else exact


def passing(column: Column, condition: _Condition) -> set[int]:
    """Return the codes of the levels that a condition names, outright or by leaving them out."""
    _, operator, threshold, codes, _ = condition
    if operator in ("in", "nothing"):
        return set(codes)
    every = range(column.n_codes)
    if operator in ("not in", "any"):
        return set(every).difference(codes)
    first_above = int(threshold) + 1
    return set(every[:first_above] if operator == "<=" else every[first_above:])


class Labeller:
    """Words the branches of one picture."""

    def __init__(self, schema: Schema, spots: list[Spot]) -> None:
        self._schema = schema
        cuts = defaultdict(set)
        for spot in spots:
            if spot.condition and spot.condition[1] in ("<=", ">"):
                cuts[spot.condition[0]].add(spot.condition[2])
        self._cuts = cuts
        self._digits = {feature: _digits(thresholds) for feature, thresholds in cuts.items()}

    def threshold(self, feature: int, threshold: float) -> str:
        column = self._schema.columns[feature]
        if column.unit:
            return _moment(column, threshold, self._cuts[feature])
        if not column.is_plain or abs(threshold) >= 2**53:
            return value_name(column, threshold, 17)
        is_short = float(f"{threshold:.{_EXACT_DIGITS}g}") == threshold
        digits = max(self._digits[feature], _EXACT_DIGITS * is_short)
        return rounded(threshold, digits, decimals=1, commas_from=_BEYOND_YEARS)

    def label(self, spot: Spot) -> Label:
        if spot.condition is None:
            return Label([], False)
        feature, operator, threshold, _, gaps = spot.condition
        column = self._schema.columns[feature]
        if operator in ("any", "nothing"):
            return Label([phrase(self._schema, spot.condition)], False)
        if has_levels(column):
            lines = _levels(column, spot, spot.condition)
            return Label(lines, gaps == "included") if lines else Label(["missing"], False)
        signs = ("up to", "after") if column.kind in ("date", "datetime", "time") else ("≤", ">")
        words = f"{signs[operator == '>']} {self.threshold(feature, threshold)}"
        is_number = words.count(" ") == 1  # Which must not be broken, however long.
        return Label(
            [words] if is_number else wrap(words, _WIDTH, SIZE, bold=True), gaps == "included"
        )


def _digits(thresholds: set[float]) -> int:
    """Return how many digits keep a feature's thresholds apart."""
    for digits in range(4, 17):
        if len({rounded(cut, digits, decimals=1) for cut in thresholds}) == len(thresholds):
            return digits
    return 17


def _moment(column: Column, threshold: float, thresholds: set[float]) -> str:
    """Drop the half from cuts that all lie between whole days, or between whole seconds."""
    if column.unit in _PER_SECOND and all(map(math.isfinite, thresholds)):
        for seconds in (86_400, 1) if column.kind == "datetime" and not column.zone else (1,):
            ticks = seconds * _PER_SECOND[column.unit]
            halves = all(2 * cut % ticks == 0 for cut in thresholds)
            apart = len({cut // ticks for cut in thresholds}) == len(thresholds)
            if halves and apart and not column.breaks:
                return value_name(column, threshold // ticks * ticks)
    return value_name(column, threshold)


def _levels(column: Column, spot: Spot, condition: _Condition) -> list[str]:
    """List a branch's levels or those that it lacks, leaving out any that cannot get here."""
    taken = passing(column, condition)
    if condition[1] == "in" and len(taken) == 1:
        return _listed(column, taken)
    possible = passing(column, (condition[0], "any", 0.0, [], "excluded"))
    above = spot.parent
    while above and above.condition:
        if above.condition[0] == condition[0]:
            possible &= passing(column, above.condition)
        above = above.parent
    taken, others = taken & possible, possible - taken
    if not taken:
        return []
    if column.other_code in taken:  # These have no names.
        excluded = _listed(column, others, "not " if len(others) == 1 else "all but ")
        return excluded if len(excluded) == 1 else ["any other"]
    if column.other_code in others:
        return _listed(column, taken)
    own, other = _listed(column, taken), _listed(column, others)
    if len(own) == 1 or len(taken) == 1 or not others:
        return own
    if column.ordered and len(taken) > _LINES:
        span = f"{value_name(column, min(taken))} to {value_name(column, max(taken))}"
        return wrap(span, _WIDTH, SIZE, bold=True)
    if len(own) > _LINES and len(other) > _LINES:
        # The levels that no training row brought here go with the missing values, and say nothing.
        is_named = condition[1] in ("in", "<=")
    else:
        is_named = len(own) <= _LINES and (len(taken) <= len(others) or len(other) > _LINES)
    if is_named:
        return own
    return _listed(column, others, "all but ") if len(other) == 1 else ["any other"]


def _listed(column: Column, codes: set[int], prefix: str = "") -> list[str]:
    """List levels. If `_LINES` do not hold them, one more line counts the rest."""
    if len(codes) == 1:
        return wrap(prefix + value_name(column, min(codes)), _WIDTH, SIZE, bold=True)
    lines: list[str] = []
    for listed, code in enumerate(sorted(codes)):
        name = clip(value_name(column, code), _WIDTH - 4, SIZE, bold=True)
        name += "," * (listed + 1 < len(codes))
        if lines and measure(f"{lines[-1]} {name}", SIZE, bold=True) <= _WIDTH:
            lines[-1] += f" {name}"
        elif len(lines) < _LINES:
            lines.append(name if lines else prefix + name)
        else:
            return [*lines, f"and {len(codes) - listed:,} more"]
    return lines
