"""Results as Markdown tables, padded to read well in a terminal and printed row by row."""

import operator
from dataclasses import dataclass


@dataclass(frozen=True)
class Target:
    sign: str
    value: float

    def verdict(self, result):
        holds = {">=": operator.ge, "<=": operator.le}[self.sign](result, self.value)
        return f"{self.sign} {self.value:g} {'met' if holds else 'MISSED'}"


def at_least(value):
    return None if value is None else Target(">=", value)


def at_most(value):
    return Target("<=", value)


@dataclass(frozen=True)
class Row:
    """A measurement of dtrs, beside the one that it is compared with, if any."""

    ours: str
    against: str = ""
    theirs: str = ""
    result: float | None = None
    target: Target | None = None
    scores: tuple[float, ...] = ()


def duration(seconds):
    if seconds < 1e-3:
        return f"{seconds * 1e6:.1f} us"
    return f"{seconds * 1e3:.1f} ms" if seconds < 1 else f"{seconds:.2f} s"


WIDTHS = {
    "Case": 36,
    "dtrs": 9,
    "Against": 20,
    "Theirs": 9,
    "Result": 7,
    "Target": 15,
    "Held-out scores": 15,
}


def print_cells(cells):
    padded = (cell.ljust(width) for cell, width in zip(cells, WIDTHS.values(), strict=True))
    print("|", " | ".join(padded), "|", flush=True)


def print_heading(group, description):
    print(f"\n### {group}\n\n{description}\n")
    print_cells(WIDTHS)
    print_cells("-" * width for width in WIDTHS.values())


def print_row(case, row):
    result = "" if row.result is None else f"{row.result:.{1 if row.result >= 10 else 3}f}"
    verdict = row.target.verdict(row.result) if row.target else ""
    scores = " / ".join(f"{score:.4f}" for score in row.scores)
    print_cells([case, row.ours, row.against, row.theirs, result, verdict, scores])
