"""Conditions and paths in plain words, for segments and pictures.

The words are true of every row that is like the training rows: one with gaps only in columns that
had some, whole numbers where there were only those, and no new level. Text and SQL are exact.
"""

from __future__ import annotations

import math
import re
from collections.abc import Mapping, Sequence
from typing import NamedTuple

from dtrs._input import Column
from dtrs._input.common_levels import checksum
from dtrs._input.doubles import MAX_EXACT_INTEGER
from dtrs._model import FittedModel
from dtrs._model.comparisons import has_levels
from dtrs._model.wording import feature_name, value_text
from dtrs._show.regions import AllowedValues
from dtrs._utils.table import printable

# More levels than this are listed only if those that are left out are more still.
_LONGEST_LIST = 12
_SHORTEST_RANGE = 6  # Fewer ordered levels are listed.
# A level that has other characters, or one of these words, is quoted.
_PLAIN_LEVEL = re.compile(r"\w[\w .\-/+&%]*(?<! )")
_MISLEADING = re.compile(r"\b(and|or|to)\b|^(missing|not)\b")


class PlainCondition(NamedTuple):
    """What one column must hold. Without bounds or codes, any value will do."""

    feature: int
    column: Column  # What turns the numbers below into values. It may name untested levels.
    above: float | None = None
    at_most: float | None = None
    codes: Sequence[int] | None = None  # Levels, in order; empty if no value passes.
    is_negated: bool = False  # Whether `codes` are the levels that fail.
    or_missing: bool = False  # Whether gaps pass, and are worth a mention.


class PlainWords:
    """Words the conditions of a single tree.

    `AllowedValues().narrowed(condition)` is one branch, and `leaf_regions` gives whole paths.
    """

    def __init__(self, model: FittedModel) -> None:
        self._schema, self._traits = model.schema, model.traits
        self._texts: dict[tuple[int, AllowedValues], str] = {}

    def path(self, region: Mapping[int, AllowedValues]) -> str:
        """Word what leads to a node, as in `30 < age <= 60 and job in {retired, student}`."""
        texts = []
        for feature, allowed in region.items():
            if (feature, allowed) not in self._texts:
                self._texts[feature, allowed] = self.text(self.condition(feature, allowed))
            text = self._texts[feature, allowed]
            needs_brackets = len(region) > 1 and text.endswith(" or missing")
            texts.append(f"({text})" if needs_brackets else text)
        return " and ".join(texts) or "all rows"

    def condition(self, feature: int, allowed: AllowedValues) -> PlainCondition:
        """Simplify the values that one or more tests of a column allow."""
        column = self._schema.columns[feature]
        or_missing = allowed.missing and feature not in self._traits.without_gaps
        plain = PlainCondition(feature, column, or_missing=or_missing)
        if allowed.only == frozenset():
            return plain._replace(codes=[], or_missing=allowed.missing)
        if allowed._replace(missing=True) == AllowedValues():
            return plain
        if has_levels(column):
            plain = self._with_levels(plain, allowed)
            return plain if plain.codes else plain._replace(or_missing=allowed.missing)
        above, at_most = (self._bound(feature, cut) for cut in (allowed.above, allowed.at_most))
        if allowed.above is not None and allowed.at_most is not None:
            if allowed.above >= allowed.at_most:
                return plain._replace(codes=[], or_missing=allowed.missing)
            if above == at_most:  # No training value lies between the two.
                above, at_most = allowed.above, allowed.at_most
        return plain._replace(above=above, at_most=at_most)

    def text(self, condition: PlainCondition) -> str:
        """Word a condition, as in `age <= 60 or missing`."""
        name = printable(feature_name(self._schema, condition.feature))
        if condition.codes is not None and not condition.codes:
            return f"{name} is missing" if condition.or_missing else f"{name} has no possible value"
        if condition.codes:
            words = (
                f"{name} {_levels_text(condition.column, condition.codes, condition.is_negated)}"
            )
        elif condition.above is None and condition.at_most is None:
            return f"{name} is anything" if condition.or_missing else f"{name} is not missing"
        else:
            words = self._bounds_text(name, condition)
        return f"{words} or missing" if condition.or_missing else words

    def _spacing(self, feature: int) -> int | None:
        column = self._schema.columns[feature]
        is_integer = column.kind in ("integer", "date") and not column.breaks
        return self._traits.spacings.get(feature, 1 if is_integer else None)

    def _bound(self, feature: int, threshold: float | None) -> float | None:
        """Lower a threshold to the last value that a training row could have had."""
        spacing = self._spacing(feature)
        if threshold is None or spacing is None or not abs(threshold) < MAX_EXACT_INTEGER:
            return threshold
        return float(math.floor(threshold) // spacing * spacing)

    def _bounds_text(self, name: str, condition: PlainCondition) -> str:
        column, above, at_most = condition.column, condition.above, condition.at_most
        if at_most is None:
            return f"{name} > {_value_text(column, above or 0.0)}"
        high = _value_text(column, at_most)
        if above is None:
            return f"{name} <= {high}"
        spacing = self._spacing(condition.feature)
        if at_most - above == spacing and abs(at_most) < MAX_EXACT_INTEGER:
            return f"{name} = {high}"
        return f"{_value_text(column, above)} < {name} <= {high}"

    def _with_levels(self, plain: PlainCondition, allowed: AllowedValues) -> PlainCondition:
        """List the levels that pass if they all have names, and else those that fail."""
        column = plain.column
        codes = allowed.codes(column.n_codes)
        if not column.has_other or column.other_code not in codes:
            return plain._replace(codes=codes)
        failing = sorted(allowed.without)
        full = self._traits.full_columns.get(plain.feature)
        if full is not None:
            levels = full.levels or ()
            passing = [
                code
                for code, level in enumerate(levels)
                if column.code_of_level.get(level) not in allowed.without
            ]
            # A rare level, such as a person's name, is never shown unless a split tests it.
            may_be_named = all(
                levels[code] in column.code_of_level
                or checksum(levels[code]) in full.common_checksums
                for code in passing
            )
            if may_be_named and 0 < len(passing) <= max(_LONGEST_LIST, len(failing)):
                return plain._replace(column=full, codes=passing)
        return plain._replace(codes=failing, is_negated=True)


def _levels_text(column: Column, codes: Sequence[int], is_negated: bool) -> str:
    is_run = column.ordered and codes[-1] - codes[0] + 1 == len(codes)
    if is_run and len(codes) >= _SHORTEST_RANGE and not is_negated:
        return f"from {_value_text(column, codes[0])} to {_value_text(column, codes[-1])}"
    names = [_value_text(column, code) for code in codes]
    if len(names) == 1:
        return f"{'!=' if is_negated else '='} {names[0]}"
    return f"{'not in' if is_negated else 'in'} {{{', '.join(names)}}}"


def _value_text(column: Column, number: float) -> str:
    """Write a value or a level exactly. Text is quoted only where it could be misread."""
    if column.kind == "text":
        level = str(column.value(number))
        if _PLAIN_LEVEL.fullmatch(level) and not _MISLEADING.search(level):
            return level
    text = value_text(column, number)
    return text.replace("T", " ").replace("Z", " UTC") if column.kind == "datetime" else text
