"""Which features of a LightGBM model were category columns of a frame.

A model lists the categories of each such column in order, but not the columns. An unordered one is
usually a categorical feature. An ordered one is a numeric feature, whose values are the codes.
"""

import math
from collections import defaultdict
from typing import Any, NamedTuple

import numpy as np

from dtrs._importing.example_table import ASK_FOR_TABLE, ExampleTable, WrongTableError
from dtrs._importing.source import UnequalError
from dtrs._input.cells import Cells
from dtrs._input.from_objects import object_cells

# For each list so far, its feature; or None if that is one which LightGBM found no use for.
_Placing = tuple[int | None, ...]


class _Feature(NamedTuple):
    is_categorical: bool
    n_codes: float  # The categories that it must have had: 0 if unused, infinity if not codes.


def category_columns(
    category_lists: list[list[Any]], infos: list[str], example: ExampleTable | None
) -> dict[int, Cells]:
    """Return the categories by feature. `infos` has each feature's range, codes or "none"."""
    if example:
        placing: _Placing = tuple(example.categories)
        if len(placing) != len(category_lists):
            raise WrongTableError(
                f"X has {len(placing)} category columns, but the model had {len(category_lists)}"
            )
    else:
        placing = _inferred_placing(category_lists, list(map(_feature, infos)))
    return {
        feature: object_cells(np.fromiter(categories, object))
        for feature, categories in zip(placing, category_lists, strict=True)
        if feature is not None and categories
    }


def _inferred_placing(lists: list[list[Any]], features: list[_Feature]) -> _Placing:
    """Return the only likely placing if that is safe, or else the only possible one.

    Texts in the wrong place make prediction fail, since that column holds numbers. Numbers in the
    wrong place would go unnoticed, so they are never put where another feature would do as well.
    """
    likely = _placings(lists, features, only_likely=True)
    if len(likely) == 1 and not _has_rival(placing := likely.pop(), lists, features):
        return placing
    possible = _placings(lists, features, only_likely=False)
    if len(possible) == 1:
        return possible.pop()
    raise UnequalError(f"it lists categories but not the columns that have them. {ASK_FOR_TABLE}")


def _has_rival(placing: _Placing, lists: list[list[Any]], features: list[_Feature]) -> bool:
    """Tell whether a list of numbers fits a feature that has no list as well as it fits its own.

    `categorical_feature` may have named a column of integers, and left a category column numeric.
    """
    placed = set(placing)
    others = {feature.n_codes for index, feature in enumerate(features) if index not in placed}
    for index, categories in zip(placing, lists, strict=True):
        are_codes = categories == list(range(len(categories)))
        if index is None or are_codes or _is_text(categories):
            continue
        n_codes, n_listed = features[index].n_codes, len(categories)
        has_unused_rival = 0 in others and n_codes < n_listed
        if has_unused_rival or any(n_codes <= other <= n_listed for other in others):
            return True
    return False


def _is_text(categories: list[Any]) -> bool:
    return any(isinstance(category, str) for category in categories[:1])


def _placings(lists: list[list[Any]], features: list[_Feature], only_likely: bool) -> set[_Placing]:
    """Return up to two ways to give the lists, in order, to features whose codes they can name.

    In a likely way, every categorical feature has a list, and ordered texts are as many as their
    feature's codes.
    """

    def suits(categories: list[Any], feature: _Feature) -> bool:
        if only_likely and not feature.is_categorical and _is_text(categories):
            return feature.n_codes in (0, len(categories))
        return feature.n_codes <= len(categories)

    by_count: dict[int, set[_Placing]] = {0: {()}}
    for index, feature in enumerate(features):
        extended: defaultdict[int, set[_Placing]] = defaultdict(set)
        for count, placings in by_count.items():
            has_room = len(lists) - count < len(features) - index
            if has_room and not (only_likely and feature.is_categorical):
                extended[count] |= placings
            if count < len(lists) and suits(lists[count], feature):
                placed = index if feature.n_codes else None
                extended[count + 1] |= {(*placing, placed) for placing in placings}
        by_count = {count: set(list(placings)[:2]) for count, placings in extended.items()}
    return by_count.get(len(lists), set())


def _feature(info: str) -> _Feature:
    if info == "none":
        return _Feature(is_categorical=False, n_codes=0)
    is_categorical = not info.startswith("[")
    values = list(map(float, info.strip("[]").split(":")))
    are_codes = is_categorical or all(value.is_integer() and value >= 0 for value in values)
    return _Feature(is_categorical, max(values) + 1 if are_codes else math.inf)
