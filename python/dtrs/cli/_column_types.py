"""Deciding what a text file's column holds. What could be misread stops with the fix named."""

import datetime as dt
from collections.abc import Callable
from contextlib import suppress

import pyarrow as pa
import pyarrow.compute as pc

from dtrs._input import Column
from dtrs._utils.texts import tidied
from dtrs.cli._messages import listed, note
from dtrs.cli._options import ReadOptions
from dtrs.cli._spelling import DAY_NUMBERS, TRUTH_AS_NUMBERS, matches, only, read_each, spellings

_SAMPLE = 20  # So many of a column's texts rule out most spellings, before any is tried on all.
_FEW_VALUES = 10  # So few distinct values, of which some are words, are labels: 1, 2 and "3+".
_FEW_MISFITS = 3  # More kinds of word than this among numbers are no typos: the column holds codes.
_FIRST_DAY, _LAST_DAY = 32874, 51135  # 1990 to 2039, as a spreadsheet counts them.
_DAY_HINT = "If these are a spreadsheet's dates, pass --serial-dates {!r}."
_FAMILIES = {"integer": "number", "datetime": "date"}  # Any other kind is a family by itself.
_CHOICES = {"number": "--decimal point or --decimal comma", "date": "--dates dmy or --dates mdy"}


class TextColumn:
    """A column's cells, and the spellings that can read them all. Categories have none."""

    def __init__(
        self,
        name: str,
        cells: pa.ChunkedArray,
        known: Column | None,
        options: ReadOptions,
        line_of: Callable[[int], str],
    ) -> None:
        self.name, self._known, self._options, self._line_of = name, known, options, line_of
        encoded = cells.combine_chunks().dictionary_encode()  # Each distinct text is read once.
        self._raw, self._codes = encoded.dictionary, encoded.indices
        trimmed = pc.utf8_trim_whitespace(self._raw)
        self._labels = _without(trimmed, trimmed, options.missing)
        self._texts = _without(self._labels, pc.ascii_lower(trimmed), options.missing_unless_text)
        self._sample = self._texts.drop_null()[:_SAMPLE].to_pylist()
        if name in options.serial_dates:
            self._known = Column("date")
            self._tried = [DAY_NUMBERS, *(s for s in spellings(options) if s.family == "date")]
        elif known:
            family = _FAMILIES.get(known.kind, known.kind)
            self._tried = [s for s in spellings(options) if s.family == family]
            self._tried += [TRUTH_AS_NUMBERS] if known.kind == "number" else []
        else:
            self._tried = spellings(options) if self._sample and not _has_codes(self._texts) else []
        likely = [s for s in self._tried if all(map(s.pattern.search, self._sample))]
        self._readings = {spelling: spelling.read(self._texts) for spelling in likely}
        n_missing = self._texts.null_count
        self.spellings = [s for s in likely if self._readings[s].null_count == n_missing]
        if self._tried and not self.spellings:
            self._check_unit()
            self._check_misfits()

    @property
    def convention(self) -> str | None:
        """The decimal mark or the order of dates, if just one is left."""
        return self.spellings[0].convention if len(self.spellings) == 1 else None

    def prefer(self, convention: str | None) -> None:
        """Keep just the spelling of a convention, if it is among those that fit."""
        fitting = [spelling for spelling in self.spellings if spelling.convention == convention]
        self.spellings = fitting or self.spellings

    def choose(self, shown: set[str], earlier: str | None) -> None:
        """Choose among several spellings, by the model's file or by what other columns show."""
        as_earlier = [spelling for spelling in self.spellings if spelling.convention == earlier]
        as_shown = [spelling for spelling in self.spellings if spelling.convention in shown]
        first, last = self._readings[self.spellings[0]], self._readings[self.spellings[-1]]
        if not first.equals(last):
            (where, text), family = self._first(pc.not_equal(first, last)), self.spellings[0].family
            # Semicolons are a sign of a country where 1.234 is more than a thousand.
            hints_at_commas = as_shown or self._options.delimiter == ";" or "," in text
            if as_earlier:
                note(f"{where} is read as in the training file ({earlier}).")
            elif family == "number" and not hints_at_commas:
                note(f"In {self.name!r}, the point is taken for a decimal mark; see --decimal.")
                as_shown = self.spellings[:1]
            elif len(as_shown) != 1:
                raise ValueError(f"{where} can be read in two ways. Pass {_CHOICES[family]}.")
        self.spellings = as_earlier or as_shown or self.spellings

    def values(self) -> pa.Array:
        if not self.spellings:
            return self._categories().take(self._codes)
        values, family = self._readings[self.spellings[0]], self.spellings[0].family
        if family == "number":
            values = self._numbers(values)
        elif family == "date":
            values = self._dates(values)
        return values.take(self._codes)

    def _categories(self) -> pa.Array:
        accented = pc.if_else(pc.string_is_ascii(self._labels), None, self._labels)
        labels = pc.coalesce(read_each(accented, tidied, pa.string()), self._labels)
        # A model that was fitted in Python may have levels that tidying would change.
        literal = pa.array(self._options.literal_levels(self._known), pa.string())
        return pc.if_else(pc.is_in(self._raw, literal), self._raw, labels)

    def _numbers(self, doubles: pa.Array) -> pa.Array:
        low, high = (bound or 0 for bound in pc.min_max(doubles).as_py().values())
        are_days = low >= _FIRST_DAY and high <= _LAST_DAY and len(self._sample) > _FEW_VALUES
        if are_days and not self._known:
            note(f"Column {self.name!r} is read as numbers. {_DAY_HINT.format(self.name)}")
        if not doubles.equals(pc.trunc(doubles)):
            return doubles
        if max(-low, high) < 2**53:
            return doubles.cast(pa.int64())
        # A double may have rounded these, so their digits are read again.
        digits = pc.ascii_ltrim(only(self._texts, r"^[-+]?\d+$"), "+")
        others = pc.if_else(digits.is_valid(), None, doubles)
        for kind in (pa.int64(), pa.uint64()):
            with suppress(pa.ArrowInvalid):
                return pc.coalesce(digits.cast(kind), others.cast(kind))
        # No type of number holds them all, but categories do.
        return doubles if self._known or others.null_count < len(others) else self._categories()

    def _dates(self, moments: pa.Array) -> pa.Array:
        with_short_year = pc.if_else(matches(self._texts, r"^[^:]*\d{4}"), None, moments)
        years_ahead = pc.subtract(pc.year(with_short_year), dt.date.today().year)
        if not self._options.years_from and (is_ahead := pc.greater(years_ahead, 0)).true_count:
            remedy = "--years-from and the first year that the file may hold, such as 1930"
            if (is_far := pc.greater(years_ahead, 10)).true_count:
                raise ValueError(
                    f"{self._first(is_far)[0]} may be of either century. Pass {remedy}."
                )
            note(f"{self._first(is_ahead)[0]} is taken to lie ahead. If it is past, pass {remedy}.")
        if matches(self._texts, r"(?i):\d\d[\d.]* ?([ap]m)? ?(z|utc|[-+][\d:]+)$").true_count:
            return moments.cast(pa.timestamp("us", "UTC"))
        has_clock = matches(self._texts, r":|^\d+[.,]0*[1-9]\d*$").true_count  # Or part of a day.
        return moments if has_clock else moments.cast(pa.date32())

    def _check_unit(self) -> None:
        texts = self._texts.drop_null()
        units = pc.utf8_ltrim(texts, "-0123456789., ").unique()
        is_suspect = not self._known and len(texts) > _FEW_VALUES and len(units) == 1
        if is_suspect and not matches(texts, r"^-?\d[\d.,]* ?\pL[\pL/]{0,7}$").false_count:
            raise ValueError(
                f"{self._first(self._texts.is_valid())[0]} and the other numbers have a unit. "
                f"Remove the unit, or pass --categorical {self.name!r} or --drop."
            )

    def _check_misfits(self) -> None:
        """Stop at a cell that the best spelling cannot read, unless these may be categories."""
        likely = [s for s in self._tried if any(map(s.pattern.search, self._sample))]
        if not likely and not self._known:
            return
        readings = {spelling: spelling.read(self._texts) for spelling in likely or self._tried}
        best = min(readings, key=lambda spelling: readings[spelling].null_count)
        is_value = self._texts.is_valid()
        is_misfit = pc.and_(is_value, readings[best].is_null())
        where, text = self._first(is_misfit)
        fault = f"{where} is not {best.noun}."
        remedy = f"Correct it, or pass --na {text!r} if it stands for a missing value"
        if self._known:
            is_day = best.family == "date" and DAY_NUMBERS.pattern.search(text)
            raise ValueError(f"{fault} {_DAY_HINT.format(self.name) if is_day else f'{remedy}.'}")
        misfits, n_texts = self._texts.filter(is_misfit), is_value.true_count
        n_cells = is_value.take(self._codes).true_count
        are_rare = 5 * is_misfit.take(self._codes).true_count <= n_cells
        are_labels = n_texts <= _FEW_VALUES and best.family == "number"
        if 2 * len(misfits) <= n_texts:
            if are_rare and len(misfits) <= _FEW_MISFITS and not are_labels:
                raise ValueError(f"{fault} {remedy}, or --categorical {self.name!r}.")
            note(f"Column {self.name!r} is read as categories, for {listed(misfits[:2])}.")

    def _first(self, is_found: pa.Array) -> tuple[str, str]:
        """Return the first such cell as a message names it, and its text."""
        row = pc.index(is_found.take(self._codes), True).as_py()
        text = self._texts[self._codes[row].as_py()].as_py()[:60]
        return f"{self._line_of(row)}, column {self.name!r}: {text!r}", text


def _without(texts: pa.Array, keys: pa.Array, missing: tuple[str, ...]) -> pa.Array:
    is_missing = pc.is_in(keys, pa.array(missing, pa.string()))
    return pc.if_else(is_missing, None, texts) if is_missing.true_count else texts


def _has_codes(texts: pa.Array) -> bool:
    """Whether a text such as 007 would lose digits as a number."""
    digits = texts.filter(pc.ascii_is_decimal(texts))
    return bool(len(digits) and matches(digits, r"^(0\d+|\d{20,})$").true_count)
