"""A SELECT that is built in steps, each of which adds working columns to the table's own."""

from collections.abc import Sequence

from dtrs.export._dialects import Dialect

# Engines refuse expressions about 1,000 operators deep, and PostgreSQL rows of over 1,664 columns.
_TERMS_PER_STEP = 200
_MOST_WORKING_COLUMNS = 1400

# Stands for a line break of the layout, which unlike one inside a name or a value is indented.
BREAK = "\0"


def indent(text: str) -> str:
    return text.replace(BREAK, BREAK + "  ")


class Query:
    def __init__(self, table: str | Sequence[str], dialect: Dialect, taken: list[str]) -> None:
        parts = table.split(".") if isinstance(table, str) else table
        if not isinstance(parts, Sequence) or not parts or not all(type(p) is str for p in parts):
            raise TypeError(f"table must be a name or a tuple of its parts; got {table!r}.")
        self._source = ".".join(map(dialect.identifier, parts))
        self._dialect = dialect
        self._steps: list[str] = []
        self._n_columns = 0
        self._prefix = "dtrs_"
        while any(name.lower().startswith(self._prefix) for name in (*taken, *parts)):
            self._prefix += "_"

    def add(self, columns: dict[str, str]) -> list[str]:
        """Compute some columns in a new step, and return their names."""
        self._n_columns += len(columns)
        if self._n_columns > _MOST_WORKING_COLUMNS:
            raise ValueError(
                f"This model needs more than {_MOST_WORKING_COLUMNS:,} working columns in SQL, "
                "which is more than engines allow. Export a smaller one, or use to_onnx."
            )
        named = {self._prefix + name: expression for name, expression in columns.items()}
        step = f"{self._prefix}step_{len(self._steps) + 1}"
        body = BREAK.join(filter(None, ["", self._select(named), self._dialect.fence]))
        self._steps.append(f"{step} AS ({indent(BREAK + body)}{BREAK})")
        self._source = step
        return list(named)

    def add_sums(self, terms: list[list[str]], divisor: str | None = None) -> list[str]:
        """Compute a score from each list of terms, adding from left to right."""
        terms, part = [list(own) for own in terms], 0
        while long := [at for at, own in enumerate(terms) if len(own) > _TERMS_PER_STEP]:
            part += 1
            heads = {f"score_{at}_part_{part}": _sum(terms[at][:_TERMS_PER_STEP]) for at in long}
            for at, name in zip(long, self.add(heads), strict=True):
                terms[at][:_TERMS_PER_STEP] = [name]
        sums = [f"({_sum(own)}) / {divisor}" if divisor else _sum(own) for own in terms]
        return self.add({f"score_{at}": expression for at, expression in enumerate(sums)})

    def finish(self, columns: dict[str, str]) -> str:
        steps = f"WITH {f',{BREAK}'.join(self._steps)}{BREAK}" if self._steps else ""
        return (steps + self._select(columns)).replace(BREAK, "\n")

    def _select(self, columns: dict[str, str]) -> str:
        items = ["*", *(f"{expression} AS {name}" for name, expression in columns.items())]
        return f"SELECT{indent(BREAK + f',{BREAK}'.join(items))}{BREAK}FROM {self._source}"


def _sum(terms: list[str]) -> str:
    return f"{BREAK}+ ".join(terms)
