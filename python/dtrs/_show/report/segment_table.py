"""The table of segments, as a report shows it."""

import math
from xml.etree.ElementTree import Element

import numpy as np

from dtrs._show.numbers import amount, counted, digits_between, rate, rounded
from dtrs._show.report.markup import Cell, add, add_table
from dtrs._utils.table import Table

MOST_SEGMENTS = 500
_RULE_LENGTH = 2000


def add_segments(parent: Element, segments: Table, predictions: list[str] | None) -> None:
    """Append the first segments. `predictions` is None if they are just the means."""
    is_rate = "rate" in segments
    figure = "rate" if is_rate else "mean"
    means = segments[figure]
    low, high = np.nanmin(means), np.nanmax(means)
    digits = digits_between(low, high)

    def write(mean: float) -> str:
        if math.isnan(mean):
            return ""
        return rate(mean) if is_rate else rounded(mean, digits)

    def bar(mean: float) -> float | None:
        return min(mean / high, 1) if low >= 0 and high > 0 and mean >= 0 else None

    def spread(row: int) -> str:
        if math.isnan(means[row]):
            return ""
        if is_rate:
            return f"{write(segments['rate_low'][row])} to {write(segments['rate_high'][row])}"
        return "" if math.isnan(segments["sd"][row]) else f"sd {rounded(segments['sd'][row], 3)}"

    rows = range(min(len(means), MOST_SEGMENTS))
    columns: dict[str, list[str] | list[Cell]] = {
        "Node": [f"#{segments['node'][row]}" for row in rows],
        "Rule": [Cell(_shortened(segments["rule"][row]), joint="and") for row in rows],
        **({} if predictions is None else {"Predict": predictions}),
        "Rows": [Cell(amount(segments["n"][row]), rate(segments["share"][row])) for row in rows],
        figure.title(): [Cell(write(means[row]), spread(row), bar(means[row])) for row in rows],
    }
    if "holdout_n" in segments:
        later, counts = segments[f"holdout_{figure}"], segments["holdout_n"]
        columns[f"Held-out {figure}"] = [
            Cell(write(later[row]), counted(counts[row], "row"), bar(later[row])) for row in rows
        ]
    if np.isfinite(segments["cumulative_gain"]).all():
        lifts, gains = segments["lift"], segments["cumulative_gain"]
        columns["Lift"] = ["" if math.isnan(lifts[row]) else f"{lifts[row]:.2f}" for row in rows]
        columns["Gain so far"] = [
            Cell(rate(gains[row]), f"in {rate(segments['cumulative_share'][row])} of rows")
            for row in rows
        ]
    add_table(parent, list(columns), zip(*columns.values(), strict=True), "segments")
    if rest := len(means) - len(rows):
        share = rate(segments["share"][len(rows) :].sum())
        add(parent, "p", f"Not listed: {counted(rest, 'lower segment')}, with {share} of the rows.")


def _shortened(rule: str) -> str:
    return rule if len(rule) <= _RULE_LENGTH else f"{rule[:_RULE_LENGTH]}… (see the SQL)"
