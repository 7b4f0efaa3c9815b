"""What a model remembers of how its training file was read."""

from collections.abc import Callable
from dataclasses import dataclass, field

from dtrs.cli._names import loosely
from dtrs.cli._options import ReadOptions


@dataclass(frozen=True)
class FileFormat:
    """Options and column names, and nothing from the rows. A model saves the fields by name."""

    na: tuple[str, ...] = ()
    default_na: bool | None = None
    years_from: int | None = None
    serial_dates: tuple[str, ...] = ()
    delimiter: str | None = None
    conventions: dict[str, str] = field(default_factory=dict)  # Decimal marks and orders of dates.
    unnamed_columns: int = 0  # The number of columns, if the file had no header.
    target_place: int | None = None

    @classmethod
    def of(
        cls, options: ReadOptions, conventions: dict[str, str], names: list[str], target: str
    ) -> "FileFormat":
        return cls(
            na=options.na,
            default_na=options.default_na,
            years_from=options.years_from,
            serial_dates=options.serial_dates,
            delimiter=options.delimiter,
            conventions=conventions,
            unnamed_columns=0 if options.header else len(names),
            target_place=names.index(target),
        )

    def applied_to(self, options: ReadOptions) -> ReadOptions:
        """Fill in what the user has not said anew."""
        return options._replace(
            na=(*self.na, *options.na),
            default_na=self.default_na if options.default_na is None else options.default_na,
            years_from=options.years_from or self.years_from,
        )

    def conventions_like(
        self, evident: dict[str, str], options: ReadOptions
    ) -> Callable[[str], str | None]:
        """Return a column's convention by its name, unless the new file is written in another way.

        The signs of that are a column whose `evident` convention differs, and new semicolons.
        """
        earlier = {loosely(name): convention for name, convention in self.conventions.items()}
        differs = any(earlier.get(loosely(name), new) != new for name, new in evident.items())
        if not earlier or differs or (options.delimiter == ";" and self.delimiter != ";"):
            return lambda name: None
        return lambda name: earlier.get(loosely(name))

    def numbered_names(self, width: int) -> list[str]:
        """Name the columns of a file without a header, which may lack the target's."""
        expected = self.unnamed_columns or width
        if width not in (expected, expected - 1):
            raise ValueError(f"The model's file had {expected} columns, and the data has {width}.")
        absent = self.target_place if width < expected else None
        return [f"x{position}" for position in range(expected) if position != absent]
