"""LightGBM's models, from the text that its `save_model` writes.

Rows are routed as by `Tree::Decision` in its `include/LightGBM/tree.h`.
"""

from __future__ import annotations

import json
import re
from dataclasses import replace
from typing import Any

import numpy as np
from numpy.typing import NDArray
from sklearn.base import is_classifier

from dtrs._importing.boosted_trees import BoostedTree
from dtrs._importing.example_table import ExampleTable
from dtrs._importing.lightgbm_categories import category_columns
from dtrs._importing.missing_numbers import MissingNumbers
from dtrs._importing.source import LevelSet, SourceModel, SourceTree, UnequalError
from dtrs._input.names import Labels, read_labels
from dtrs._input.row import are_names
from dtrs._model.fitted import Link

_LINKS: dict[str, Link] = {
    **dict.fromkeys(("regression", "regression_l1", "huber", "fair", "quantile"), "identity"),
    **dict.fromkeys(("mape", "lambdarank", "rank_xendcg", "custom"), "identity"),
    **dict.fromkeys(("poisson", "gamma", "tweedie"), "exp"),
    **dict.fromkeys(("binary", "cross_entropy"), "logistic"),
    "multiclass": "softmax",
}

# The bits of a node's `decision_type`, and what its next two say is missing.
_IS_CATEGORICAL, _DEFAULT_LEFT = 1, 2
_NOTHING_IS_MISSING, _ZERO_IS_MISSING = 0, 1
# LightGBM reads every number from `-_ZERO` to `_ZERO` as zero.
_ZERO = float(np.float32(1e-35))
_BELOW_ZERO = float(np.nextafter(-_ZERO, -1))

# The categories come last, and a model that was cut short of them would read values as codes.
_ENDING = re.compile(r"\nend of parameters\s*(\Z|\nparser:)|\npandas_categorical:")


def read_estimator(estimator: Any, example: ExampleTable | None) -> SourceModel:
    source = read_text(estimator.booster_.model_to_string(), example)
    if estimator.get_params().get("pred_early_stop"):
        raise UnequalError("with pred_early_stop, it skips trees. Pass its booster_ to use all")
    if is_classifier(estimator):
        if not source.classes:
            raise UnequalError("its objective gives no probabilities. Pass its booster_")
        if len(estimator.classes_) < len(source.classes[0]):
            raise UnequalError("it was fitted on fewer classes than it predicts")
        return replace(source, classes=[np.array(estimator.classes_)])
    if source.classes:
        raise UnequalError(
            "it predicts probabilities. Pass its booster_, and call the result's predict_proba"
        )
    return source


def read_text(text: str, example: ExampleTable | None) -> SourceModel:
    """Read a model. LightGBM writes an early-stopped one only up to its best iteration."""
    body, end, tail = text.replace("\r\n", "\n").partition("\nend of trees")
    if not end or not _ENDING.search(tail):
        raise ValueError("it ends early")
    header, *blocks = map(_fields, body.split("\nTree="))
    n_scores, n_features = int(header["num_tree_per_iteration"]), int(header["max_feature_idx"]) + 1
    names, infos = (header[key].split(" ") for key in ("feature_names", "feature_infos"))
    if not len(names) == len(infos) == n_features:
        raise ValueError(f"it does not describe each of its {n_features} features")
    n_listed = len(header["tree_sizes"].split()) if "tree_sizes" in header else len(blocks)
    if n_listed != len(blocks) or n_scores < 1 or len(blocks) % n_scores:
        raise ValueError("its number of trees is wrong")

    zeros = MissingNumbers(_BELOW_ZERO, _ZERO, "zero_as_missing")
    source = SourceModel(
        trees=[_tree(block, zeros) for block in blocks],
        tree_weights=[
            n_scores / len(blocks) if "average_output" in header else 1.0 for _ in blocks
        ],
        combine="sum",
        n_features=n_features,
        labels=_labels(names),
        classes=[],
        base_scores=[0.0] * n_scores if blocks else [],
    )
    _set_objective(source, header.get("objective", "custom"), n_scores)
    listed = re.search("^pandas_categorical:(.*)", tail, re.MULTILINE)
    if category_lists := listed and json.loads(listed[1]):
        source.categories = category_columns(category_lists, infos, example)
        source.unknown_features = {feature for feature, info in enumerate(infos) if info == "none"}
    return source


def _fields(block: str) -> dict[str, str]:
    lines = (line.strip(" \t").partition("=") for line in block.split("\n"))
    return {key: value for key, _, value in lines}


def _labels(names: list[str]) -> Labels | None:
    if names == [f"Column_{feature}" for feature in range(len(names))]:
        return None  # These are made up for an array.
    read_labels(names)  # Refuses repeats.
    return Labels(names, are_names(names), has_replaced_spaces=True)


def _set_objective(source: SourceModel, objective: str, n_scores: int) -> None:
    name, *options = objective.split()
    if name not in _LINKS:
        raise UnequalError(f"dtrs has no link function for its objective {name!r:.40}")
    if "sqrt" in options:
        raise UnequalError("with reg_sqrt, it squares the sum of its trees")
    source.set_link(_LINKS[name], n_scores)
    for option in options:
        if option.startswith("sigmoid:"):
            source.link_scale = float(option.removeprefix("sigmoid:"))


def _tree(fields: dict[str, str], zeros: MissingNumbers) -> SourceTree:
    """Read a tree, whose inner nodes come first and are followed by its leaves."""
    if int(fields.get("is_linear", 0)):
        raise UnequalError("its leaves are linear models (linear_tree), and dtrs's are constants")
    n_leaves = int(fields["num_leaves"])

    def numbers(key: str, dtype: Any, count: int) -> NDArray[Any]:
        values = np.array(fields[key].split(), dtype)
        if len(values) != count:
            raise ValueError(f"a tree has {len(values)} values of {key}, where {count} belong")
        return values

    def at_inner_nodes(key: str, dtype: Any) -> NDArray[Any]:
        return np.concatenate([numbers(key, dtype, n_leaves - 1), np.zeros(n_leaves, dtype)])

    def at_leaves(key: str) -> NDArray[np.float64]:
        values = numbers(key, np.float64, n_leaves)
        return np.concatenate([np.zeros(n_leaves - 1), values])

    def children(key: str) -> NDArray[np.int64]:
        child = numbers(key, np.int64, n_leaves - 1)  # Leaf `i` is written as `~i`.
        nodes = np.where(child < 0, n_leaves - 1 + ~child, child)
        return np.concatenate([nodes, np.full(n_leaves, -1)])

    decision = at_inner_nodes("decision_type", np.int64)
    threshold = at_inner_nodes("threshold", np.float64)
    is_set, missing_type = decision & _IS_CATEGORICAL > 0, decision >> 2 & 3
    level_sets = _level_sets(fields, np.flatnonzero(is_set), threshold)
    is_near_zero = np.abs(threshold) <= _ZERO
    threshold[is_near_zero] = np.where(threshold[is_near_zero] < 0, _BELOW_ZERO, _ZERO)
    # Where nothing was missing in training, NaN is read as zero.
    default_left = decision & _DEFAULT_LEFT > 0
    missing_left = np.where(missing_type == _NOTHING_IS_MISSING, threshold > 0, default_left)
    tree = BoostedTree(
        left=children("left_child"),
        right=children("right_child"),
        feature=at_inner_nodes("split_feature", np.int64),
        threshold=threshold,
        missing_left=missing_left & ~is_set,
        value=at_leaves("leaf_value"),
        # Older releases give a tree of one leaf no count.
        cover=at_leaves("leaf_count") if fields["leaf_count"] else np.ones(1),
        gain=at_inner_nodes("split_gain", np.float64),
        level_sets=level_sets,
    )
    return zeros.rerouted(tree.completed(), missing_type == _ZERO_IS_MISSING)


def _level_sets(
    fields: dict[str, str], nodes: NDArray[np.intp], threshold: NDArray[np.float64]
) -> dict[int, LevelSet]:
    """Read the codes that go left. A node's threshold is the index of a bit set of 32-bit words."""
    if not len(nodes):
        return {}
    bounds = np.array(fields["cat_boundaries"].split(), np.int64)
    words = np.array(fields["cat_threshold"].split(), "<u4")
    is_partition = bounds[0] == 0 and bounds[-1] == len(words) and (np.diff(bounds) >= 0).all()
    if not is_partition or sorted(threshold[nodes]) != list(range(len(bounds) - 1)):
        raise ValueError("a tree's sets of categories do not match its tests")
    sets = {}
    for node in nodes.tolist():
        index = int(threshold[node])
        bits = np.unpackbits(
            words[bounds[index] : bounds[index + 1]].view(np.uint8), bitorder="little"
        )
        sets[node] = LevelSet(np.flatnonzero(bits).tolist(), go_left=True)
    return sets
