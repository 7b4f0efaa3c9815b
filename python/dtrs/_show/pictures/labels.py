"""Branch conditions, cut down to what fits on a branch."""

from __future__ import annotations

import math
from collections import defaultdict
from collections.abc import Sequence
from string import ascii_uppercase
from typing import NamedTuple

from dtrs._input import Column
from dtrs._input.common_levels import checksum
from dtrs._model.comparisons import has_levels, level_codes
from dtrs._model.wording import phrase, value_text
from dtrs._native import Condition
from dtrs._show.numbers import rounded
from dtrs._show.pictures.lettering import ELLIPSIS, measure, visible, wrap
from dtrs._show.pictures.plot_data import PlotData
from dtrs._show.pictures.selection import DrawnNode
from dtrs._show.pictures.style import Style

_SHORTEST_SPAN = 5  # Fewer ordered levels are listed.
_LABEL_LEVELS = 24
_FOOTNOTED_LINES = 2  # How much of a set a label shows, if a footnote has it all.
_FOOTNOTE_LEVELS = 300
_FOOTNOTE_LEVEL_LENGTH = 200
_EXACT_DIGITS = 6  # A threshold of so few digits is not rounded.
_COMMAS_FROM = 10_000  # A smaller number may be a year.
_PER_SECOND = {"s": 1, "ms": 10**3, "us": 10**6, "ns": 10**9}


class Label(NamedTuple):
    lines: list[str]
    note: Sequence[str] = ()  # In small print: what else takes the branch.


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

    def __init__(
        self, data: PlotData, drawn_nodes: list[DrawnNode], style: Style, *, has_footnotes: bool
    ) -> None:
        self._schema, self._names, self._style = data.tree.schema, data.feature_names, style
        self._has_footnotes = has_footnotes
        self._marks: dict[str, str] = {}  # Each footnote's mark, by its text.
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

    def label(self, drawn: DrawnNode, width: float) -> Label:
        """Word the branch to a node, in lines no wider than `width` unless a number needs more."""
        condition = drawn.condition
        if condition is None:
            return Label([])
        if condition.operator in ("any", "nothing"):
            return Label(self._wrapped(phrase(self._schema, condition), width))
        column = self._schema.columns[condition.feature]
        note = "or missing" if condition.missing == "included" else ""
        if (code := _second_level(column, condition)) is not None:
            note = "or other, or missing" if note else "or other"
            lines = self._listed(condition.feature, {code}, width)
        elif has_levels(column):
            if not (lines := self._level_lines(drawn, condition, width)):
                return Label(["missing"])
        else:
            is_time = column.kind in ("date", "datetime", "time")
            signs = {"<=": "up to", ">": "after"} if is_time else {"<=": "≤", ">": ">"}
            threshold = self.threshold(condition.feature, condition.threshold)
            lines = self._joined([signs[condition.operator], *threshold.split(" ")], width)
        return Label(lines, wrap(note, width, self._style.note) if note else [])

    def footnotes(self) -> list[str]:
        """Return the sets that the labels so far had no room for."""
        return [f"{mark} {text}" for text, mark in self._marks.items()]

    def _level_lines(self, drawn: DrawnNode, condition: Condition, width: float) -> list[str]:
        """List a branch's levels or those that it lacks, leaving out any that cannot get here."""
        feature = condition.feature
        column = self._schema.columns[feature]
        taken = passing_codes(column, condition)
        if condition.operator == "in" and len(taken) == 1:
            return self._listed(feature, taken, width)
        possible = _codes_that_reach(column, feature, drawn.parent)
        taken, others = taken & possible, possible - taken
        if not taken:
            return []
        if column.other_code in taken:  # The levels that no split tests have no names.
            return self._all_but(column, others, width)
        if column.other_code in others or len(taken) == 1 or not others:
            return self._listed(feature, taken, width)
        n_lines = len(self._joined(_items(column, taken), width))
        if column.ordered and len(taken) >= _SHORTEST_SPAN and n_lines > 1:
            first, last = (value_name(column, code) for code in (min(taken), max(taken)))
            return self._fitted(feature, [first, "to", last], width)
        # Of two long sides, the test names the one whose levels do not merely follow the gaps.
        is_named = condition.operator in ("in", "<=")
        if n_lines > self._style.label_lines and not is_named:
            return self._all_but(column, others, width)
        return self._listed(feature, taken, width)

    def _all_but(self, column: Column, codes: set[int], width: float) -> list[str]:
        opening = "other than" if len(codes) == 1 else "all but"
        lines = self._joined([opening, *_items(column, codes)], width)
        return lines if len(lines) == 1 else self._wrapped("any other", width)

    def _listed(self, feature: int, codes: set[int], width: float) -> list[str]:
        """List levels. If the label cannot hold them, it counts the rest and has a footnote."""
        items, most = _items(self._schema.columns[feature], codes), self._style.label_lines
        if len(items) == 1:
            return self._fitted(feature, items, width)
        shown = items[:_LABEL_LEVELS]
        if len(shown) == len(items) and (lines := self._whole(items, width, most)):
            return lines
        while shown and not (lines := self._whole(shown, width, _FOOTNOTED_LINES)):
            shown.pop()
        mark, rest = self._mark(feature, items), len(items) - len(shown)
        if not shown:
            return self._joined(f"one of {rest:,} {mark}".split(), width)
        last = f"and {rest:,} more {mark}".strip()
        return [*lines, last if self._fits(last, width) else f"+{rest:,} {mark}".strip()]

    def _whole(self, items: list[str], width: float, most: int) -> list[str]:
        """Return lines that hold every word of the items, or none if `most` lines cannot."""
        parts = [
            part
            for item in items
            for part in ([item] if self._fits(item, width) else item.split(" "))
        ]
        lines = self._joined(parts, width)
        return lines if len(lines) <= most and all(self._fits(x, width) for x in lines) else []

    def _fitted(self, feature: int, items: list[str], width: float) -> list[str]:
        """Wrap a text, and give it a footnote if that cuts it short."""
        text = " ".join(items)
        lines = self._wrapped(text, width)
        if ELLIPSIS in lines[-1] and ELLIPSIS not in text and (mark := self._mark(feature, items)):
            lines = self._wrapped(f"{text} {mark}", width)
        return lines

    def _mark(self, feature: int, items: list[str]) -> str:
        """Keep a footnote, and return its mark. Letters cannot be taken for nodes' numbers."""
        if not self._has_footnotes:
            return ""
        listed = [
            item
            if len(item) <= _FOOTNOTE_LEVEL_LENGTH
            else item[:_FOOTNOTE_LEVEL_LENGTH] + ELLIPSIS
            for item in items[:_FOOTNOTE_LEVELS]
        ]
        if rest := len(items) - len(listed):
            listed.append(f"and {rest:,} more")
        rounds, letter = divmod(len(self._marks), len(ascii_uppercase))
        mark = f"[{ascii_uppercase[letter]}{rounds or ''}]"
        return self._marks.setdefault(f"{self._names[feature]}: {' '.join(listed)}", mark)

    def _joined(self, items: list[str], width: float) -> list[str]:
        """Fill lines with items, none of which is broken."""
        lines: list[str] = []
        for item in items:
            if lines and self._fits(f"{lines[-1]} {item}", width):
                lines[-1] += f" {item}"
            else:
                lines.append(item)
        return lines

    def _wrapped(self, text: str, width: float) -> list[str]:
        return wrap(text, width, self._style.label, bold=True, lines=self._style.label_lines)

    def _fits(self, line: str, width: float) -> bool:
        return measure(line, self._style.label, bold=True) <= width


def _items(column: Column, codes: set[int]) -> list[str]:
    """Name levels in order, each but the last with its comma."""
    names = [value_name(column, code) for code in sorted(codes)]
    return [f"{name}," for name in names[:-1]] + names[-1:]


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


def _codes_that_reach(column: Column, feature: int, drawn: DrawnNode | None) -> set[int]:
    """Return the codes of the levels that pass every test on the way to a node."""
    codes = set(range(column.n_codes))
    while drawn and drawn.condition:
        if drawn.condition.feature == feature:
            codes &= passing_codes(column, drawn.condition)
        drawn = drawn.parent
    return codes
