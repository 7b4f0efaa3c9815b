"""The ordered categories that an export compares by rank.

Listing their levels at every test would make the export as long as nodes times levels.
"""

from dtrs._input import Schema
from dtrs._native import Condition
from dtrs.export._terms import TreeTerms

_MOST_LISTED_LEVELS = 32


def rank_cuts(schema: Schema, trees: list[TreeTerms]) -> dict[int, list[int]]:
    """Return the features to compare by rank, each with the last rank before each of its cuts."""
    tests: dict[int, list[Condition]] = {
        feature: []
        for feature, column in enumerate(schema.columns)
        if column.ordered and len(column.levels or ()) > _MOST_LISTED_LEVELS
    }
    if not tests:
        return {}
    for tree in trees:
        for branches in filter(None, tree.branches):
            _, condition = branches[0]
            if condition.feature in tests:
                tests[condition.feature].append(condition)
    cuts = {}
    for feature, conditions in tests.items():
        has_set_test = any(condition.codes for condition in conditions)
        if len(conditions) > 1 and not has_set_test:
            ranks = {int(test.threshold) for test in conditions if test.operator == "<="}
            cuts[feature] = sorted(ranks)
    return cuts
