"""What each estimator parameter may be."""

from collections.abc import Callable, Mapping, Sized
from functools import lru_cache
from inspect import signature
from math import inf
from typing import Any, NamedTuple, TypeAlias

import numpy as np
from sklearn.utils import check_random_state

RandomState: TypeAlias = int | np.random.RandomState | None

# Concrete types, because the `numbers` classes take several times as long to test.
INTEGERS = (int, np.integer)
_FLOATS = (float, np.floating)


class InvalidParameterError(ValueError, TypeError):
    """A parameter has the wrong type or is out of range."""


class Option(NamedTuple):
    """One kind of value that a parameter accepts."""

    description: str
    accepts: Callable[[Any], bool]


Rules: TypeAlias = Mapping[str, tuple[Option, ...]]


def _interval(noun: str, types: tuple[type, ...], low: float, high: float, ends: str) -> Option:
    def accepts(value: Any) -> bool:
        number: float = value
        return (
            isinstance(value, types)
            and (low <= number if ends[0] == "[" else low < number)
            and (number <= high if ends[1] == "]" else number < high)
        )

    return Option(f"{noun} in the range {ends[0]}{low}, {high}{ends[1]}", accepts)


def integer(low: int, high: float = inf) -> Option:
    return _interval("an int", INTEGERS, low, high, "[)" if high == inf else "[]")


def number(low: float, high: float = inf) -> Option:
    return _interval("a float", _FLOATS + INTEGERS, low, high, "[)" if high == inf else "[]")


def positive(high: float = inf) -> Option:
    return _interval("a float", _FLOATS + INTEGERS, 0.0, high, "()" if high == inf else "(]")


def fraction(*, whole: bool) -> Option:
    """Accept a float, never an int, above 0 and below 1, or equal to 1 if `whole`."""
    return _interval("a float", _FLOATS, 0.0, 1.0, "(]" if whole else "()")


def one_of(*words: str) -> Option:
    return Option(
        f"a str among {{{', '.join(map(repr, words))}}}",
        lambda value: isinstance(value, str) and value in words,
    )


def instance_of(kind: type) -> Option:
    return Option(f"an instance of {kind.__name__!r}", lambda value: isinstance(value, kind))


def implementing(*methods: str) -> Option:
    return Option(
        f"an object implementing {' and '.join(map(repr, methods))}",
        lambda value: all(callable(getattr(value, method, None)) for method in methods),
    )


CALLABLE = Option("a callable", callable)
NONE = Option("None", lambda value: value is None)
BOOLEAN = Option("a bool", lambda value: isinstance(value, bool | np.bool))
ARRAY_LIKE = Option(
    "an array-like",
    lambda value: isinstance(value, Sized) and not isinstance(value, str | bytes | Mapping),
)
N_JOBS = (Option("a non-zero int", lambda value: isinstance(value, INTEGERS) and value != 0), NONE)
VERBOSE = (integer(0), BOOLEAN)
RANDOM_STATE = (integer(0, 2**32 - 1), instance_of(np.random.RandomState), NONE)


def store_parameters(arguments: dict[str, Any]) -> None:
    """Keep the `locals()` of an estimator's `__init__` as attributes, as scikit-learn expects."""
    estimator = arguments["self"]
    for name, value in arguments.items():
        if name != "self":
            setattr(estimator, name, value)


def default_of(cls: type, parameter: str) -> Any:
    """Return a parameter's default, in the nearest of an estimator's classes that names it."""
    for base in cls.__mro__:
        if "__init__" in vars(base) and parameter in (declared := signature(base).parameters):
            return declared[parameter].default
    raise AttributeError(f"{cls.__name__} has no parameter {parameter!r}.")


def check_parameters(estimator: object, rules: Rules) -> None:
    """Raise `InvalidParameterError` for the first parameter that no option accepts."""
    check_values(type(estimator).__name__, rules, estimator.__getattribute__)


def check_values(owner: str, rules: Rules, value_of: Callable[[str], object]) -> None:
    for name, options in rules.items():
        value = value_of(name)
        for option in options:
            if option.accepts(value):
                break
        else:
            *others, last = (option.description for option in options)
            allowed = f"{', '.join(others)} or {last}" if others else last
            raise InvalidParameterError(  # scikit-learn's estimator checks match all of this.
                f"The {name!r} parameter of {owner} must be {allowed}. Got {value!r} instead."
            )


def draw_seed(random_state: RandomState) -> int:
    """Draw the core's seed. An int gives the same one as a new `RandomState` made from it."""
    if isinstance(random_state, INTEGERS):
        return _first_seed(int(random_state))
    return int(check_random_state(random_state).randint(2**31 - 1))


@lru_cache  # Making a RandomState takes longer than fitting a small tree.
def _first_seed(random_state: int) -> int:
    return draw_seed(np.random.RandomState(random_state))
