"""Branch conditions, cut down to what fits on a branch."""

from __future__ import annotations

import math
from collections import defaultdict
from typing import NamedTuple

from dtrs._input import Column, Schema
from dtrs._input.common_levels import checksum
from dtrs._model.comparisons import has_levels, level_codes
from dtrs._model.wording import phrase, value_text
from dtrs._native import Condition
from dtrs._show.numbers import rounded
from dtrs._show.pictures.lettering import clip, measure, visible, wrap
from dtrs._show.pictures.selection import DrawnNode

SIZE = 12
_WIDTH = 136
_MOST_LINES = 4
_EXACT_DIGITS = 6  # A threshold of so few digits is not rounded.
_COMMAS_FROM = 10_000  # A smaller number may be a year.
_PER_SECOND = {"s": 1, "ms": 10**3, "us": 10**6, "ns": 10**9}


class Label(NamedTuple):
    lines: list[str]
    note: str = ""  # In small print: what else takes the branch.


def value_name(column: Column, number: float, digits: int = 4) -> str:
    """Write a value or a level. Text is quoted only where it could be misread."""
    if not has_levels(column):
        if column.is_plain:
            return rounded(number, digits, commas_from=_COMMAS_FROM)
    elif isinstance(level := column.value(number), str):
        misleads = "," in level or level.startswith(("all but ", "missing", "not ", "other than "))
        return visible(f'"{level}"' if misleads or not level or level != level.strip() else level)
    exact = value_text(column, number)
    return exact.replace("T", " ").replace("Z", " UTC") if column.kind == "datetime" else exact


def passing_codes(column: Column, condition: Condition) -> set[int]:
    """Return the codes of the levels that meet a condition."""
    return set(level_codes(condition, column.n_codes, passing=True))


class Labeller:
    """Words the branches of one picture."""

    def __init__(self, schema: Schema, drawn_nodes: list[DrawnNode]) -> None:
        self._schema = schema
        cuts = defaultdict(set)
        for drawn in drawn_nodes:
            if drawn.condition and drawn.condition.operator in ("<=", ">"):
                cuts[drawn.condition.feature].add(drawn.condition.threshold)
        self._cuts = cuts
        self._digits = {feature: _digits(thresholds) for feature, thresholds in cuts.items()}

    def threshold(self, feature: int, threshold: float) -> str:
        column = self._schema.columns[feature]
        if column.unit:
            return _moment(column, threshold, self._cuts[feature])
        if not column.is_plain or abs(threshold) >= 2**53:
            return value_name(column, threshold, 17)
        digits = self._digits[feature]
        if float(f"{threshold:.{_EXACT_DIGITS}g}") == threshold:
            digits = max(digits, _EXACT_DIGITS)
        return rounded(threshold, digits, decimals=1, commas_from=_COMMAS_FROM)

    def label(self, drawn: DrawnNode) -> Label:
        condition = drawn.condition
        if condition is None:
            return Label([])
        if condition.operator in ("any", "nothing"):
            return Label([phrase(self._schema, condition)])
        column = self._schema.columns[condition.feature]
        note = "or missing" if condition.missing == "included" else ""
        if (code := _second_level(column, condition)) is not None:
            note = "or other, or missing" if note else "or other"
            return Label(_listed(column, {code}), note)
        if has_levels(column):
            lines = _level_lines(column, drawn, condition)
            return Label(lines, note) if lines else Label(["missing"])
        is_time = column.kind in ("date", "datetime", "time")
        signs = {"<=": "up to", ">": "after"} if is_time else {"<=": "≤", ">": ">"}
        threshold = self.threshold(condition.feature, condition.threshold)
        words = f"{signs[condition.operator]} {threshold}"
        if words.count(" ") == 1:  # A number must not be broken, however long.
            return Label([words], note)
        return Label(wrap(words, _WIDTH, SIZE, bold=True), note)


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


def _second_level(column: Column, condition: Condition) -> int | None:
    """Return the code of the level that is left when a test excludes one of only two.

    A model knows only the level that it tests, so the other comes from the picture's rows. The
    checksums tell whether training had just these two, rare ones aside.
    """
    levels = column.levels or ()
    if condition.operator != "not in" or len(condition.codes) != 1 or len(levels) != 2:
        return None
    if column.common_checksums != set(map(checksum, levels)):
        return None
    return 1 - condition.codes[0]


def _level_lines(column: Column, drawn: DrawnNode, condition: Condition) -> list[str]:
    """List a branch's levels or those that it lacks, leaving out any that cannot get here."""
    taken = passing_codes(column, condition)
    if condition.operator == "in" and len(taken) == 1:
        return _listed(column, taken)
    possible = _codes_that_reach(column, condition.feature, drawn.parent)
    taken, others = taken & possible, possible - taken
    if not taken:
        return []
    if column.other_code in taken:  # The levels that no split tests have no names.
        excluded = _listed(column, others, "other than " if len(others) == 1 else "all but ")
        return excluded if len(excluded) == 1 else ["any other"]
    if column.other_code in others:
        return _listed(column, taken)
    taken_lines, other_lines = _listed(column, taken), _listed(column, others)
    if len(taken_lines) == 1 or len(taken) == 1 or not others:
        return taken_lines
    if column.ordered and len(taken) > _MOST_LINES:
        span = f"{value_name(column, min(taken))} to {value_name(column, max(taken))}"
        return wrap(span, _WIDTH, SIZE, bold=True)
    taken_fit, others_fit = len(taken_lines) <= _MOST_LINES, len(other_lines) <= _MOST_LINES
    if taken_fit and others_fit:
        lists_taken = len(taken) <= len(others)
    elif taken_fit or others_fit:
        lists_taken = taken_fit
    else:  # The side that the test names has no levels that merely follow the missing values.
        lists_taken = condition.operator in ("in", "<=")
    if lists_taken:
        return taken_lines
    return _listed(column, others, "all but ") if len(other_lines) == 1 else ["any other"]


def _codes_that_reach(column: Column, feature: int, drawn: DrawnNode | None) -> set[int]:
    """Return the codes of the levels that pass every test on the way to a node."""
    codes = set(range(column.n_codes))
    while drawn and drawn.condition:
        if drawn.condition.feature == feature:
            codes &= passing_codes(column, drawn.condition)
        drawn = drawn.parent
    return codes


def _listed(column: Column, codes: set[int], prefix: str = "") -> list[str]:
    """List levels. If `_MOST_LINES` do not hold them, one more line counts the rest."""
    if len(codes) == 1:
        return wrap(prefix + value_name(column, min(codes)), _WIDTH, SIZE, bold=True)
    lines: list[str] = []
    for n_listed, code in enumerate(sorted(codes)):
        name = clip(value_name(column, code), _WIDTH - 4, SIZE, bold=True)
        if n_listed + 1 < len(codes):
            name += ","
        if lines and measure(f"{lines[-1]} {name}", SIZE, bold=True) <= _WIDTH:
            lines[-1] += f" {name}"
        elif len(lines) < _MOST_LINES:
            lines.append(name if lines else prefix + name)
        else:
            return [*lines, f"and {len(codes) - n_listed:,} more"]
    return lines
