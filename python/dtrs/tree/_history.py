"""A sentence for each edit of a tree, which its report lists.

Files keep them, so they hold no threshold or level: a later edit may remove the test that had it.
"""

from collections.abc import Iterable

from dtrs._input.training import TrainingSet
from dtrs._model.wording import feature_name
from dtrs._show.numbers import counted


def pruning(
    nodes: list[int] | None, ccp_alpha: float | None, n_held_out: int | None, max_leaves: int | None
) -> str:
    ways = []
    if nodes is not None:
        ways.append(f"below {', '.join(f'#{node}' for node in nodes) or 'no node'}")
    if ccp_alpha is not None:
        ways.append(f"at ccp_alpha={float(ccp_alpha):g}")
    if n_held_out is not None:
        ways.append(f"on {counted(n_held_out, 'held-out row')}")
    if max_leaves is not None:
        ways.append(f"to at most {counted(max_leaves, 'leaf', 'leaves')}")
    return f"Pruned {', then '.join(ways)}."


def regrowth(data: TrainingSet, node: int, feature: int | None, *, is_given: bool) -> str:
    words = f"Regrown from #{node}, on {counted(data.n_rows, 'row')}"
    if feature is None:
        return f"{words}."
    how = "a split chosen by hand" if is_given else "the best split"
    return f"{words}, starting with {how} of {_columns(data, [feature])}."


def rounding(data: TrainingSet, stepped_features: Iterable[int]) -> str:
    words = f"Thresholds rounded, on {counted(data.n_rows, 'row')}"
    stepped = _columns(data, stepped_features)
    return f"{words}, with steps chosen by hand for {stepped}." if stepped else f"{words}."


def refit(data: TrainingSet) -> str:
    return f"Counts and values taken anew from {counted(data.n_rows, 'row')}."


def _columns(data: TrainingSet, features: Iterable[int]) -> str:
    return ", ".join(f"“{feature_name(data.schema, feature)}”" for feature in features)
