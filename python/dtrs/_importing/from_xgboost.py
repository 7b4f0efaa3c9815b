"""XGBoost's models, from the JSON or UBJSON document that its `save_model` writes.

XGBoost rounds its input to float32, and sends a row left if its value is below the threshold or is
not among the listed categories.
"""

from __future__ import annotations

import json
import math
from collections.abc import Iterator
from dataclasses import replace
from itertools import pairwise
from typing import Any

import numpy as np
from sklearn.base import is_classifier

from dtrs._importing import ubjson
from dtrs._importing.boosted_trees import BoostedTree
from dtrs._importing.example_table import ASK_FOR_TABLE, ExampleTable, WrongTableError
from dtrs._importing.missing_numbers import MissingNumbers
from dtrs._importing.source import LevelSet, SourceModel, SourceTree, UnequalError
from dtrs._importing.thresholds import at_most_in_float32, below_in_float32
from dtrs._input.cells import Cells
from dtrs._input.from_numpy import numpy_cells
from dtrs._input.names import read_labels
from dtrs._input.row import are_names
from dtrs._model.fitted import Link

_LINKS: dict[str, Link] = {
    **dict.fromkeys(("reg:squarederror", "reg:linear", "reg:squaredlogerror"), "identity"),
    **dict.fromkeys(("reg:pseudohubererror", "reg:absoluteerror", "reg:quantileerror"), "identity"),
    **dict.fromkeys(("rank:pairwise", "rank:ndcg", "rank:map", "binary:logitraw"), "identity"),
    **dict.fromkeys(("count:poisson", "reg:gamma", "reg:tweedie"), "exp"),
    **dict.fromkeys(("survival:cox", "survival:aft"), "exp"),
    **dict.fromkeys(("binary:logistic", "reg:logistic"), "logistic"),
    **dict.fromkeys(("multi:softprob", "multi:softmax"), "softmax"),
}
_LEAST_PROBABILITY = 1e-6  # XGBoost keeps a base score this far from 0 and 1.


def read_booster(booster: Any, example: ExampleTable | None) -> SourceModel:
    """Read all rounds, as `Booster.predict` does."""
    return _read(_document(booster)["learner"], example, stops_at_best=False)


def read_estimator(estimator: Any, example: ExampleTable | None) -> SourceModel:
    """Read the rounds up to the best, as the estimator's `predict` does."""
    source = _read(_document(estimator.get_booster())["learner"], example, stops_at_best=True)
    if is_classifier(estimator) and not source.classes:
        raise UnequalError("its objective gives no probabilities. Pass its get_booster()")
    if source.classes and not is_classifier(estimator):
        raise UnequalError(
            "it predicts probabilities. Pass its get_booster(), and call the result's predict_proba"
        )
    if estimator.missing is not None and not math.isnan(estimator.missing):
        _set_missing(source, estimator.missing)
    return source


def read_document(document: dict[str, Any], example: ExampleTable | None) -> SourceModel:
    """Read the rounds that the estimator or booster which saved the file predicts with."""
    learner = document["learner"]
    return _read(learner, example, stops_at_best="scikit_learn" in learner["attributes"])


def _document(booster: Any) -> Any:
    return ubjson.loads(bytes(booster.save_raw("ubj")))


def _read(
    learner: dict[str, Any], example: ExampleTable | None, stops_at_best: bool
) -> SourceModel:
    booster, parameters = learner["gradient_booster"], learner["learner_model_param"]
    if booster["name"] == "gblinear":
        raise UnequalError("it is a linear model (gblinear), which has no trees")
    model = booster.get("gbtree", booster)["model"]  # DART wraps an ordinary booster.
    n_features = int(parameters["num_feature"])
    n_scores = max(int(parameters["num_class"]), int(parameters.get("num_target", 1)))
    documents, scores = model["trees"], list(model["tree_info"])
    if len(documents) != int(model["gbtree_model_param"]["num_trees"]):
        raise ValueError("its number of trees is wrong")
    if not documents:
        raise UnequalError("it has no trees")
    weights = np.asarray(booster.get("weight_drop", np.ones(len(documents))), np.float32).tolist()

    # By score, its trees with their weights. A tree with vector leaves gives one to each score.
    by_score: dict[int, list[tuple[SourceTree, float]]] = {}
    for document, first_score, weight in zip(documents, scores, weights, strict=True):
        for score, tree in enumerate(_trees(document), int(first_score)):
            by_score.setdefault(score, []).append((tree, weight))
    if len(by_score) != n_scores:
        raise ValueError(f"its trees do not make {n_scores} scores")
    turns = list(zip(*(by_score[score] for score in range(n_scores)), strict=True))
    if stops_at_best and "best_iteration" in learner["attributes"]:
        per_round = int(model["gbtree_model_param"].get("num_parallel_tree", 1))
        turns = turns[: (int(learner["attributes"]["best_iteration"]) + 1) * per_round]

    names, types = learner.get("feature_names"), learner.get("feature_types", [])
    if (names and len(names) != n_features) or len(types) not in (0, n_features):
        raise ValueError(f"it does not describe each of its {n_features} features")
    labels = read_labels(names or None)
    source = SourceModel(
        trees=[tree for turn in turns for tree, _ in turn],
        tree_weights=[weight for turn in turns for _, weight in turn],
        combine="sum",
        n_features=n_features,
        labels=labels and replace(labels, are_names=are_names(labels.texts)),
        classes=[],
        boolean_features={feature for feature, kind in enumerate(types) if kind == "i"},
        absent_is_missing=True,
    )
    _set_objective(source, learner["objective"]["name"], parameters["base_score"], n_scores)
    if example:
        example.check(n_features, source.labels)
    for feature in (feature for feature, kind in enumerate(types) if kind == "c"):
        if cells := _categories(model, feature, names and names[feature], example):
            source.categories[feature] = cells
    return source


def _set_objective(source: SourceModel, name: str, base_score: str, n_scores: int) -> None:
    if name not in _LINKS:
        raise UnequalError(f"dtrs has no link function for its objective {name!r:.40}")
    source.set_link(_LINKS[name], n_scores)
    # The base score is saved as a prediction: one number, or since version 3.1 one per score.
    starts = np.broadcast_to(np.array(json.loads(base_score), np.float32), n_scores)
    if source.link == "logistic":
        if n_scores > 1:
            raise UnequalError("it predicts several labels for each row")
        # Near 1 these odds lose many digits in float32, and the trees were fitted to the result.
        odds_against = 1 / starts.clip(_LEAST_PROBABILITY, 1 - _LEAST_PROBABILITY) - 1
        source.base_scores = [-math.log(odds) for odds in odds_against]
    elif source.link == "exp":
        if not starts.all():
            raise UnequalError("its base_score is 0, so it predicts 0 whatever its trees say")
        source.base_scores = list(map(math.log, starts))
    else:
        source.base_scores = starts.tolist()


def _trees(document: dict[str, Any]) -> Iterator[SourceTree]:
    """Yield a tree for each number that the leaves hold."""
    left, right, feature = (
        np.asarray(document[key], np.int64)
        for key in ("left_children", "right_children", "split_indices")
    )
    width = int(document["tree_param"].get("size_leaf_vector", 1))
    conditions = _floats(document["split_conditions"])  # At a leaf, this is its value.
    values = conditions[np.newaxis]
    if width > 1:
        if "leaf_weights" not in document:
            raise UnequalError("its vector leaves (multi_output_tree) are from before XGBoost 3.2")
        # A leaf's right child is the index of its vector.
        values = (
            _floats(document["leaf_weights"]).reshape(-1, width)[np.where(left < 0, right, 0)].T
        )
    tree = BoostedTree(
        left=left,
        right=right,
        feature=feature,
        threshold=below_in_float32(conditions),
        missing_left=np.asarray(document["default_left"], bool),
        value=conditions,
        cover=_floats(document["sum_hessian"]),
        gain=_floats(document["loss_changes"]),
        level_sets=_level_sets(document),
    )
    for value in values:
        # XGBoost keeps sums of hessians, and no counts of rows.
        yield replace(replace(tree, value=value).completed(), rows=np.zeros(len(left), np.uint32))


def _floats(numbers: Any) -> Any:
    """JSON has the shortest decimal for each float32, which is another double."""
    with np.errstate(over="ignore"):
        return np.asarray(numbers, np.float32).astype(np.float64)


def _level_sets(document: dict[str, Any]) -> dict[int, LevelSet]:
    nodes, starts, sizes, codes = (
        np.asarray(document.get(key, []), np.int64).tolist()
        for key in ("categories_nodes", "categories_segments", "categories_sizes", "categories")
    )
    are_sets = np.flatnonzero(document.get("split_type", [])).tolist()
    if nodes != are_sets or [*starts, len(codes)] != np.cumsum([0, *map(abs, sizes)]).tolist():
        raise ValueError("a tree's sets of categories do not match its tests")
    return {
        node: LevelSet(codes[start : start + size], go_left=False)
        for node, start, size in zip(nodes, starts, sizes, strict=True)
    }


def _categories(
    model: dict[str, Any], feature: int, name: str | None, example: ExampleTable | None
) -> Cells | None:
    """Return what a categorical feature's codes stand for, or None if they were given as codes."""
    given = example.categories.get(feature) if example else None
    encodings = model.get("cats", {}).get("enc")
    if not encodings:
        # Before version 3.1, a model kept only the codes of a frame's category columns.
        if name and not example and "cats" not in model:
            raise UnequalError(f"it does not list the categories of {name!r}. {ASK_FOR_TABLE}")
        return given
    encoding = encodings[feature]
    if not len(encoding["values"]) and not len(encoding.get("offsets", ())):
        return None
    if "offsets" not in encoding:
        return numpy_cells(np.array(np.asarray(encoding["values"]).tolist()))
    text = np.asarray(encoding["values"], np.int64).astype(np.uint8).tobytes()
    bounds = np.asarray(encoding["offsets"], np.int64).tolist()
    stored = [text[start:end] for start, end in pairwise(bounds)]
    if text.isascii():
        return numpy_cells(np.array(list(map(bytes.decode, stored)), object))
    # XGBoost counts pandas' categories in characters but cuts them in bytes, which garbles them.
    if len(set(stored)) < len(stored):
        raise UnequalError(
            f"XGBoost itself confuses some categories of {name!r}, because it garbles those "
            "outside ASCII. Train it on categories in ASCII"
        )
    if given is None:
        raise UnequalError(
            f"XGBoost does not keep categories outside ASCII whole, and {name!r} has some. "
            f"{ASK_FOR_TABLE}"
        )
    joined = "".join(map(str, given.expanded().values)).encode()
    if given.n_rows != len(bounds) - 1 or not joined.startswith(text):
        raise WrongTableError(f"X's column {name!r} has other categories than in training")
    return given


def _set_missing(source: SourceModel, missing: float) -> None:
    """Route a number as NaN, as an estimator's parameter `missing` does."""
    above, at_most = below_in_float32(missing), at_most_in_float32(np.float32(missing))
    numbers = MissingNumbers(float(above), float(at_most), f"missing={missing}")
    for tree in source.trees if float(missing).is_integer() else ():  # It may be a code too.
        for node, levels in tree.level_sets.items():
            others = [code for code in levels.codes if code != missing]
            levels.codes = others if tree.missing_left[node] else [*others, int(missing)]
    source.trees = [numbers.rerouted(tree, tree.left >= 0) for tree in source.trees]
