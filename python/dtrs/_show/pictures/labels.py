"""Branch conditions, cut down to what fits on a branch."""

from __future__ import annotations

import math
from collections import defaultdict
from collections.abc import Sequence
from string import ascii_uppercase
from typing import NamedTuple

from dtrs._input import Column, Schema
from dtrs._model.comparisons import has_levels, level_codes
from dtrs._model.wording import value_text
from dtrs._native import Condition
from dtrs._show.numbers import rounded
from dtrs._show.pictures.lettering import ELLIPSIS, measure, visible, wrap
from dtrs._show.pictures.plot_data import PlotData
from dtrs._show.pictures.selection import DrawnNode
from dtrs._show.pictures.style import Style
from dtrs._show.plain_words import PlainCondition, PlainWords
from dtrs._show.regions import AllowedValues

_SHORTEST_SPAN = 5  # Fewer ordered levels are listed.
_LABEL_LEVELS = 24
_FOOTNOTED_LINES = 2  # How much of a set a label shows, if a footnote has it all.
_FOOTNOTE_LEVELS = 300
_FOOTNOTE_LEVEL_LENGTH = 200
_EXACT_DIGITS = 6  # A threshold of so few digits is not rounded.
_COMMAS_FROM = 10_000  # A smaller number may be a year.
_FLOAT32_STEP = 2**-22  # Two of its steps at most, as a share of the value.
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
        words = PlainWords(data.model)
        self._conditions = {
            drawn: words.condition(
                drawn.condition.feature, _allowed(drawn, drawn.condition, self._schema)
            )
            for drawn in drawn_nodes
            if drawn.condition
        }
        self._cuts = defaultdict[int, set[float]](set)
        for plain in self._conditions.values():
            bounds = (plain.above, plain.at_most)
            self._cuts[plain.feature].update(bound for bound in bounds if bound is not None)
        self._digits = {feature: _digits(cuts) for feature, cuts in self._cuts.items()}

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
        if (plain := self._conditions.get(drawn)) is None:
            return Label([])
        if plain.codes is not None and not plain.codes:
            return Label(["missing" if plain.or_missing else "no value"])
        if plain.codes:
            lines = self._level_lines(plain, plain.codes, width)
        elif (bound := plain.at_most if plain.above is None else plain.above) is not None:
            is_time = plain.column.kind in ("date", "datetime", "time")
            up_to, after = ("up to", "after") if is_time else ("≤", ">")
            threshold = self.threshold(plain.feature, bound)
            if plain.column.is_plain and _is_just_below(bound, threshold):
                up_to, after = "<", "≥"
            sign = up_to if plain.above is None else after
            lines = self._joined([sign, *threshold.split(" ")], width)
        else:
            return Label(self._wrapped("anything" if plain.or_missing else "not missing", width))
        return Label(lines, ["or missing"] if plain.or_missing else [])

    def footnotes(self) -> list[str]:
        """Return the sets that the labels so far had no room for."""
        return [f"{mark} {text}" for text, mark in self._marks.items()]

    def _level_lines(self, plain: PlainCondition, codes: Sequence[int], width: float) -> list[str]:
        column, items = plain.column, _items(plain.column, codes)
        if plain.is_negated:  # The branch beside this one lists them.
            lines = self._joined(["other than" if len(codes) == 1 else "all but", *items], width)
            is_short = len(lines) == 1 and self._fits(lines[0], width)
            return lines if is_short else self._wrapped("any other", width)
        is_run = column.ordered and codes[-1] - codes[0] + 1 == len(codes) >= _SHORTEST_SPAN
        if is_run and not self._fits(" ".join(items), width):
            first, last = (value_name(column, code) for code in (codes[0], codes[-1]))
            return self._fitted(plain.feature, [first, "to", last], width)
        return self._listed(plain.feature, items, width)

    def _listed(self, feature: int, items: list[str], width: float) -> list[str]:
        """List levels. If the label cannot hold them, it counts the rest and has a footnote."""
        if len(items) == 1:
            return self._fitted(feature, items, width)
        shown = items[:_LABEL_LEVELS]
        if len(shown) == len(items) and (
            lines := self._whole(items, width, self._style.label_lines)
        ):
            return lines
        while shown and not (lines := self._whole(shown, width, _FOOTNOTED_LINES)):
            shown.pop()
        mark, rest = self._mark(feature, items), len(items) - len(shown)
        if not shown:
            return self._joined(f"one of {rest:,} {mark}".split(), width)
        endings = [f"{more} {mark}".strip() for more in (f"and {rest:,} more", f"+{rest:,} more")]
        fitting = (ending for ending in endings if self._fits(ending, width))
        return [*lines, next(fitting, f"+{rest:,} {mark}".strip())]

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


def _items(column: Column, codes: Sequence[int]) -> list[str]:
    """Name levels in order, each but the last with its comma."""
    names = [value_name(column, code) for code in codes]
    return [f"{name}," for name in names[:-1]] + names[-1:]


def _is_just_below(threshold: float, shown: str) -> bool:
    """Return whether a test is in effect `x < shown`, as those of XGBoost's trees are."""
    return 0 < float(shown.replace(",", "")) - threshold <= abs(threshold) * _FLOAT32_STEP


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


def _allowed(drawn: DrawnNode, condition: Condition, schema: Schema) -> AllowedValues:
    """Return what takes a branch, less the levels and gaps that earlier tests sent elsewhere."""
    own = allowed = AllowedValues().narrowed(condition)
    ancestor = drawn.parent
    while ancestor and ancestor.condition:
        if ancestor.condition.feature == condition.feature:
            allowed = allowed.narrowed(ancestor.condition)
        ancestor = ancestor.parent
    if has_levels(schema.columns[condition.feature]):
        return allowed
    return own._replace(missing=allowed.missing)
