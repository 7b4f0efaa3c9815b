"""Deciding what a text file's columns hold. What could be misread stops with the fix named.

One pass counts each column's cells by their traits, for all the columns of a batch at once. The
counts choose each column's spelling, with which a second pass reads it.
"""

from collections.abc import Iterable
from dataclasses import dataclass, field
from functools import cache, partial
from typing import NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray

from dtrs._input import Column
from dtrs._utils.texts import tidied
from dtrs.cli._file_format import FileFormat
from dtrs.cli._messages import listed, note
from dtrs.cli._options import ReadOptions
from dtrs.cli._spelling import DAY_NUMBERS, Spelling, matches, only, read_each, spellings, traits

_FEW_VALUES = 10  # So few distinct values, of which some are words, are labels: 1, 2 and "3+".
_FEW_MISFITS = 3  # More kinds of word than this among numbers are no typos: the column holds codes.
_CHOICES = {"number": "--decimal point or --decimal comma", "date": "--dates dmy or --dates mdy"}
# Decimals that all have the same traits, unlike 1.234, 1.0 and a spreadsheet's 45322.5.
_ORDINARY_DECIMAL = r"^-?(\d{1,4}|\d{6,14})\.(\d?|\d{3,})[1-9]$"


class Batch(NamedTuple):
    texts: pa.Array  # The distinct texts of some rows' cells, so that each is read once.
    codes: NDArray[np.int32]  # Indices into `texts`: columns by rows.
    lines: NDArray[np.int_]  # Where each row starts in the file.


@dataclass
class TraitCount:
    where: str  # The line, the column and the text of the first cell that has some trait.
    text: str
    cells: int = 0


@dataclass
class TextColumn:
    name: str
    position: int
    known: Column | None  # What it must hold, if that is not to be inferred.
    has_day_numbers: bool
    trait_counts: dict[str | Spelling, TraitCount] = field(default_factory=dict)  # By trait.
    spellings: list[Spelling] = field(default_factory=list)  # Those that read all of it.

    @property
    def family(self) -> str | None:
        """The family of spellings that the column must have, if it is not to be inferred."""
        if self.has_day_numbers:
            return "date"
        if self.known is None:
            return None
        return {"integer": "number", "datetime": "date"}.get(self.known.kind, self.known.kind)

    @property
    def levels(self) -> tuple[object, ...]:
        """The texts that a model knows this column to hold."""
        if self.known is None or self.known.kind != "text":
            return ()
        return self.known.levels or ()

    def is_all(self, trait: str) -> bool:
        """Return whether every cell that is not missing has a trait."""
        counts = self.trait_counts
        return trait in counts and counts[trait].cells == counts["value"].cells


class ColumnTypes:
    def __init__(self, columns: list[TextColumn], options: ReadOptions, line_noun: str) -> None:
        self._columns, self._options, self._line_noun = columns, options, line_noun
        self._spellings = spellings(options)
        if any(column.has_day_numbers for column in columns):
            self._spellings.insert(0, DAY_NUMBERS)

    def infer(self, batches: Iterable[Batch], trained: FileFormat) -> dict[str, str]:
        """Choose the columns' spellings, and return their decimal marks and orders of dates."""
        for batch in batches:
            self._count_traits(batch)
        for column in self._columns:
            column.spellings = self._fitting_spellings(column, batches)
        evident = self._conventions()
        shown, earlier = set(evident.values()), trained.conventions_like(evident, self._options)
        for column in self._columns:
            if column.spellings:
                self._choose_convention(column, shown, earlier(column.name))
        return self._conventions()

    def read(self, batch: Batch) -> pa.Table:
        values = self._tidied(batch.texts)
        read = cache(lambda spelling: spelling.read(values))
        categories = cache(partial(self._tidied, batch.texts, as_categories=True))
        arrays = {}
        for column in self._columns:
            codes = pa.array(batch.codes[column.position])
            if column.spellings:
                array = _narrowed(column, read(column.spellings[0]).take(codes), values, codes)
            else:
                array = categories().take(codes)
            if levels := self._options.literal_levels(column.levels):
                # A model that was fitted in Python may have levels that tidying would change.
                texts = batch.texts.take(codes)
                array = pc.if_else(pc.is_in(texts, pa.array(levels, "string")), texts, array)
            arrays[column.name] = array
        return pa.table(arrays)

    def _conventions(self) -> dict[str, str]:
        chosen = {c.name: c.spellings[0].convention for c in self._columns if len(c.spellings) == 1}
        return {name: convention for name, convention in chosen.items() if convention}

    def _tidied(self, texts: pa.Array, as_categories: bool = False) -> pa.Array:
        texts = pc.utf8_trim_whitespace(texts)
        texts = pc.if_else(pc.is_in(texts, pa.array(self._options.missing)), None, texts)
        if as_categories:
            accented = pc.if_else(pc.string_is_ascii(texts), None, texts)
            return pc.coalesce(read_each(accented, tidied, pa.string()), texts)
        gaps = pa.array(self._options.missing_unless_text, "string")
        return pc.if_else(pc.is_in(pc.ascii_lower(texts), gaps), None, texts)

    def _count_traits(self, batch: Batch) -> None:
        codes, texts = batch.codes[[c.position for c in self._columns]], self._tidied(batch.texts)
        # Most of a large table's distinct texts are ordinary decimals, and one can stand for all.
        samples = pc.if_else(matches(texts, _ORDINARY_DECIMAL), "0.5", texts)
        samples = samples.dictionary_encode("encode")
        cell_samples = samples.indices.to_numpy()[codes]
        for trait, has_trait in traits(samples.dictionary, self._spellings):
            if not has_trait.true_count:
                continue
            cells = has_trait.fill_null(False).to_numpy(zero_copy_only=False)[cell_samples]
            found = np.flatnonzero(cells.any(axis=1))
            counts, rows = cells[found].sum(axis=1).tolist(), cells[found].argmax(axis=1)
            firsts = texts.take(codes[found, rows]).to_pylist()
            for index, count, row, text in zip(found, counts, rows, firsts, strict=True):
                column, line = self._columns[index], f"{self._line_noun} {batch.lines[row]}"
                first = TraitCount(f"{line}, column {column.name!r}: {text[:60]!r}", text)
                column.trait_counts.setdefault(trait, first).cells += count

    def _fitting_spellings(self, column: TextColumn, batches: Iterable[Batch]) -> list[Spelling]:
        """Return the spellings that read a whole column, or none if it holds categories."""
        found, family, name = column.trait_counts, column.family, column.name
        tried = [s for s in self._spellings if family in (None, s.family)]
        tried = [s for s in tried if s is not DAY_NUMBERS or column.has_day_numbers]
        if not tried or (not family and ("code" in found or "value" not in found)):
            return []

        @cache
        def distinct() -> pa.Array:
            texts = [batch.texts.take(np.unique(batch.codes[column.position])) for batch in batches]
            return self._tidied(pa.chunked_array(texts).unique()).drop_null()

        hint = f"If these are a spreadsheet's dates, pass --serial-dates {name!r}."
        if fitting := [spelling for spelling in tried if spelling not in found]:
            if not family and column.is_all("recent day") and len(distinct()) > _FEW_VALUES:
                note(f"Column {name!r} is read as numbers, such as {found['value'].text}. {hint}")
            return fitting
        best = min(tried, key=lambda spelling: found[spelling].cells)
        misfit, fault = found[best], f"{found[best].where} is not {best.noun}."
        remedy = f"Correct it, or pass --na {misfit.text[:60]!r} if it stands for a missing value"
        if family:
            is_day = family == "date" and column.is_all("recent day")
            raise ValueError(f"{fault} {hint}" if is_day else f"{fault} {remedy}.")
        if column.is_all("unit") and len(distinct()) > _FEW_VALUES:
            if len(pc.utf8_ltrim(distinct(), "-0123456789., ").unique()) == 1:
                remedy = f"Remove the unit, or pass --categorical {name!r} or --drop."
                raise ValueError(f"{misfit.where} and the other numbers have a unit. {remedy}")
        elif misfit.cells < found["value"].cells:
            misfits = distinct().filter(best.read(distinct()).is_null())
            are_typos = len(misfits) <= _FEW_MISFITS and 5 * misfit.cells <= found["value"].cells
            are_labels = len(distinct()) <= _FEW_VALUES and best.family == "number"
            if 2 * len(misfits) <= len(distinct()):
                if are_typos and not are_labels:
                    raise ValueError(f"{fault} {remedy}, or --categorical {name!r}.")
                note(f"Column {name!r} is read as categories, for {listed(misfits[:2])}.")
        return []

    def _choose_convention(self, column: TextColumn, shown: set[str], earlier: str | None) -> None:
        """Pick a column's convention by its cells, the model's file or the other columns."""
        found, fitting, family = column.trait_counts, column.spellings, column.spellings[0].family
        as_earlier = [spelling for spelling in fitting if spelling.convention == earlier]
        as_shown = [spelling for spelling in fitting if spelling.convention in shown]
        if len(fitting) > 1 and (example := found.get("ambiguous")):
            # Semicolons are a sign of a country where 1.234 is more than a thousand.
            hints_at_commas = as_shown or self._options.delimiter == ";" or "," in example.text
            if as_earlier:
                note(f"{example.where} is read as in the training file ({earlier}).")
            elif family == "number" and not hints_at_commas:
                note(f"In {column.name!r}, the point is taken for a decimal mark; see --decimal.")
                as_shown = fitting[:1]
            elif len(as_shown) != 1:
                raise ValueError(
                    f"{example.where} can be read in two ways. Pass {_CHOICES[family]}."
                )
        column.spellings = as_earlier or as_shown or fitting
        if family == "date" and "future" in found and not self._options.years_from:
            remedy = "--years-from and the first year that the file may hold, such as 1930"
            if example := found.get("far future"):
                raise ValueError(f"{example.where} may be of either century. Pass {remedy}.")
            note(f"{found['future'].where} is taken to lie ahead. If it is past, pass {remedy}.")


def _narrowed(column: TextColumn, values: pa.Array, texts: pa.Array, codes: pa.Array) -> pa.Array:
    """Narrow a column to integers or dates, or give it a zone, as its cells show."""
    found, spelling = column.trait_counts, column.spellings[0]
    if spelling.family == "date":
        if "zone" in found:
            return values.cast(pa.timestamp("us", "UTC"))
        return values if "clock" in found else values.cast(pa.date32())
    if spelling.family != "number" or f"not whole by {spelling.convention}" in found:
        return values
    if "long" in found:  # A double may have rounded these.
        exact = only(texts.take(codes), r"^-?\d+$").cast("int64")
        return pc.coalesce(exact, values.cast("int64", safe=False))
    return values.cast("int64")
