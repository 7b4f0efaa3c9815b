"""From a `SourceModel` to a `FittedModel`: its columns, and its trees in their codes."""

from collections import defaultdict
from dataclasses import replace

import numpy as np

from dtrs import _native
from dtrs._importing.source import MAX_FEATURES, LevelSet, SourceModel, SourceTree, UnequalError
from dtrs._input import Column, Schema
from dtrs._input.cells import Cells
from dtrs._input.learning import PLAIN, learn_column
from dtrs._model import FittedModel
from dtrs._storage.models import checked_model

_NewCodes = dict[int, dict[int, int]]  # By feature, the dtrs code for each of the library's.


def assemble(source: SourceModel) -> FittedModel:
    if not source.trees:
        raise UnequalError("it has no trees")
    if source.n_features > MAX_FEATURES:
        raise UnequalError(f"it has {source.n_features:,} features, of at most {MAX_FEATURES:,}")
    if not np.isfinite([*source.base_scores, *source.tree_weights, source.link_scale]).all():
        raise ValueError("a base score or a tree's weight is not a finite number")
    columns, new_codes = _columns(source)
    n_classes = [] if source.combine == "sum" else list(map(len, source.classes))
    trees = [
        _native.build_tree(_recoded(tree, new_codes), source.n_features, n_classes)
        for tree in source.trees
    ]
    core = _native.Ensemble(
        trees,
        source.tree_weights,
        source.combine,
        source.base_scores,
        source.link,
        source.link_scale,
    )
    return checked_model(core, Schema(columns, source.labels), source.classes, source.n_outputs)


def _columns(source: SourceModel) -> tuple[list[Column], _NewCodes]:
    has_threshold: set[int] = set()
    listed_codes: defaultdict[int, set[int]] = defaultdict(set)
    for tree in source.trees:
        has_threshold.update(tree.feature[tree.has_threshold()].tolist())
        for node, levels in tree.level_sets.items():
            listed_codes[int(tree.feature[node])].update(levels.codes)
    tested = has_threshold.union(listed_codes)
    if outside := [feature for feature in tested if not 0 <= feature < source.n_features]:
        raise ValueError(f"a test reads feature {outside[0]}, of {source.n_features}")
    if both := has_threshold.intersection(listed_codes):
        raise UnequalError(f"it tests feature {min(both)} both as numbers and as categories")

    columns = [PLAIN["number"]] * source.n_features
    for feature in source.boolean_features:
        columns[feature] = PLAIN["boolean"]
    for feature in source.unknown_features - tested:
        columns[feature] = PLAIN["empty"]
    new_codes = {}
    for feature, codes in listed_codes.items():
        columns[feature] = Column("integer", tuple(sorted(codes)), has_other=True)
        new_codes[feature] = {code: place for place, code in enumerate(sorted(codes))}
    for feature, cells in source.categories.items():
        columns[feature], new_codes[feature] = _category_column(cells, feature in has_threshold)
    if source.absent_is_missing:
        for feature in tested:
            columns[feature] = replace(columns[feature], absent_is_missing=True)
    return columns, new_codes


def _category_column(cells: Cells, is_ordered: bool) -> tuple[Column, dict[int, int]]:
    """Return a column with these levels, and its code for each. Thresholds on codes rank them."""
    if not cells.n_rows:
        return PLAIN["empty"], {}
    cells = replace(cells.expanded(), order="ranked" if is_ordered else None)
    column, codes = learn_column(cells, "unlisted" if is_ordered else "listed", False)
    if len(column.levels or ()) != cells.n_rows:
        raise UnequalError("a column has categories that are missing values, or equal to another")
    return replace(column, common_checksums=frozenset()), dict(enumerate(codes.tolist()))


def _recoded(tree: SourceTree, new_codes: _NewCodes) -> SourceTree:
    """Return a tree whose sets have the columns' codes. A code that no value has is dropped."""
    level_sets = {}
    for node, levels in tree.level_sets.items():
        code_of = new_codes[int(tree.feature[node])]
        codes = sorted({code_of[code] for code in levels.codes if code in code_of})
        level_sets[node] = LevelSet(codes, levels.go_left)
    return replace(tree, level_sets=level_sets)
