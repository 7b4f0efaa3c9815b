"""The options that name classes: `--event` and `--cost`."""

import math
from collections.abc import Sequence
from typing import Any, TypeAlias

from dtrs.cli._messages import listed

Costs: TypeAlias = dict[tuple[Any, Any], float]  # By actual and predicted class.


def refuse_for_numbers(event: str | None, costs: Sequence[str]) -> None:
    if event is not None or costs:
        option = "--cost" if costs else "--event"
        raise ValueError(f"{option} is for classes, and this model predicts numbers.")


def find_event(text: str | None, classes: list[Any]) -> Any:
    """Return the class that `--event` names, or None without that option."""
    if text is None:
        return None
    if not (found := _matches(text, classes)):
        raise ValueError(f"--event {text!r} is not a class. The classes are {listed(classes)}.")
    return found[0]


def read_costs(options: Sequence[str], classes: list[Any]) -> Costs:
    costs: Costs = {}
    for option in options:
        names, equals, number = option.rpartition("=")
        if not equals or ":" not in names:
            raise ValueError(f"--cost takes ACTUAL:PREDICTED=N, as in bad:good=5, not {option!r}.")
        pair = _pair(names, classes, option)
        if pair in costs:
            raise ValueError(f"--cost gives {names!r} twice.")
        costs[pair] = _cost(number, option)
    return costs


def _pair(names: str, classes: list[Any], option: str) -> tuple[Any, Any]:
    """Split two classes at a colon. Their own names may have colons too."""
    splits = [(names[:at], names[at + 1 :]) for at, mark in enumerate(names) if mark == ":"]
    pairs = [
        (actual, predicted)
        for first, second in splits
        for actual in _matches(first, classes)
        for predicted in _matches(second, classes)
    ]
    if len(pairs) > 1:
        raise ValueError(f"--cost {option!r} can be read as more than one pair of classes.")
    if not pairs:
        unknown = next(name for name in splits[0] if not _matches(name, classes))
        raise ValueError(
            f"--cost {option!r} names {unknown!r}, which is not a class. The classes are "
            f"{listed(classes)}."
        )
    return pairs[0]


def _cost(text: str, option: str) -> float:
    cost = _number(text)
    if not 0 <= cost < math.inf:
        raise ValueError(f"--cost {option!r} must end in a number that is 0 or more.")
    return cost


def _matches(text: str, classes: list[Any]) -> list[Any]:
    """Return the class that a text spells, exactly or as a file might: 1.0 for 1, true for True."""

    def is_spelt(label: Any) -> bool:
        if isinstance(label, bool):
            return text.strip().lower() == str(label).lower()
        return text.strip() == label if isinstance(label, str) else _number(text) == label

    return [label for label in classes if str(label) == text] or list(filter(is_spelt, classes))


def _number(text: str) -> float:
    try:
        return float(text)
    except ValueError:
        return math.nan
