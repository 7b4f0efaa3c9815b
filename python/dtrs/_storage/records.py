"""Everything that a model file can hold: each kind's tag, its parts, and how it is rebuilt.

Tags, the order of parts and the names of estimators' attributes are the file format. Changing any
needs a new version and a migration, which the golden files in the tests enforce.
"""

import datetime as dt
import re
import sys
from collections.abc import Callable, Iterable
from decimal import Decimal
from fractions import Fraction
from operator import attrgetter
from typing import Any, NamedTuple, get_args
from uuid import UUID

import numpy as np
from numpy.typing import NDArray
from sklearn.base import is_classifier

import dtrs
from dtrs import _native
from dtrs._input import Column, Schema
from dtrs._input.cells import Kind
from dtrs._input.names import Labels
from dtrs._input.ticks import ATTOSECONDS
from dtrs._utils.table import Table
from dtrs.ensemble._boosting import Losses, Origin
from dtrs.ensemble._members import Member, Model
from dtrs.ensemble._objective import Objective
from dtrs.ensemble._sampling import Sampling
from dtrs.tree._base import BaseTree
from dtrs.tree._structure import TreeStructure

_ESTIMATORS: dict[str, type] = {
    name: getattr(dtrs, name) for name in dtrs.__all__ if name.endswith(("Classifier", "Regressor"))
}
_DTYPE = re.compile(r"[<>|]([biufcSU]\d+|[mM]8(\[\w+\])?)")
# Hashing a nest of shared tuples could take for ever, so keys are flat.
_KEYS = (str, int, float, bytes, type(None), np.generic, dt.date, dt.timedelta, Decimal, UUID)


class Record(NamedTuple):
    tag: str
    parts: Callable[[Any], Iterable[Any]]
    build: Callable[..., Any]
    is_shared: bool = False  # Whether it is written once, and referred to from then on.
    accepts: Callable[[Any], bool] = lambda value: True


def require(holds: object, fault: str) -> None:
    if not holds:
        raise ValueError(fault)


def is_own(cls: type) -> bool:
    return cls.__module__.startswith("dtrs.")


def estimator_name(cls: type) -> str | None:
    """Return the name of the nearest public estimator that `cls` is or derives from."""
    return next((c.__name__ for c in cls.__mro__ if _ESTIMATORS.get(c.__name__) is c), None)


def record_of(value: Any) -> Record | None:
    cls = type(value)
    if isinstance(value, np.generic):
        cls = np.generic
    record = _BY_TYPE.get(cls)
    if cls is getattr(sys.modules.get("pandas"), "Interval", None):  # What `pandas.cut` labels.
        record = _INTERVAL
    return record if record and record.accepts(value) else None


def _all_are(values: Any, types: Any) -> bool:
    return type(values) in (list, tuple) and all(isinstance(value, types) for value in values)


def _mapping_parts(mapping: dict[Any, Any]) -> list[Any]:
    return [part for pair in mapping.items() for part in pair]


def _mapping(*parts: Any) -> dict[Any, Any]:
    require(_all_are(parts[::2], _KEYS), "a key is not a plain value")
    return dict(zip(parts[::2], parts[1::2], strict=True))


def _set(*items: Any) -> set[Any]:
    require(_all_are(items, _KEYS), "a member of a set is not a plain value")
    return set(items)


def _has_plain_dtype(array: Any) -> bool:
    return bool(array.dtype == object or (array.itemsize and _DTYPE.fullmatch(array.dtype.str)))


def _array_parts(array: Any) -> tuple[Any, ...]:
    items = array.ravel().tolist() if array.dtype == object else array.tobytes()
    return array.dtype.str, list(array.shape), items


def _array(dtype: str, shape: list[int], items: Any) -> NDArray[Any]:
    if dtype == "|O":
        require(type(items) is list, "an array has no items")
        return np.fromiter(items, object, len(items)).reshape(shape)
    require(_DTYPE.fullmatch(dtype) and type(items) is bytes, "an array has an unknown type")
    if dtype[1] == "U":
        characters = np.frombuffer(items, f"{dtype[0]}u4")
        require(characters.max(initial=0) <= sys.maxunicode, "a text has an unknown character")
    return np.frombuffer(items, dtype).reshape(shape).copy()


def _random_state(keys: NDArray[np.uint32], position: int, has_next: int, normal: float) -> Any:
    # NumPy reads the keys at this position unchecked.
    require(type(position) is int and 0 <= position <= 624, "a random state is out of range")
    generator = np.random.RandomState()
    generator.set_state(("MT19937", keys, position, has_next, normal))
    return generator


def _interval(left: Any, right: Any, closed: Any) -> Any:
    import pandas

    return pandas.Interval(left, right, closed)


def _column_parts(column: Column) -> tuple[Any, ...]:
    parts = attrgetter("kind", "levels", "ordered", "unit", "zone", "breaks", "has_other")(column)
    return *parts, sorted(column.common_checksums)


def _column(
    kind: Any,
    levels: Any,
    ordered: Any,
    unit: Any,
    zone: Any,
    breaks: Any,
    has_other: Any = False,  # Version 1 has neither of the last two parts.
    checksums: Any = (),
) -> Column:
    numbers = (int, float, Decimal, Fraction)
    require(
        kind in get_args(Kind)
        and (levels is None or _all_are(levels, (str, *numbers)))
        and type(has_other) is bool
        and _all_are(checksums, int)
        and type(ordered) is bool
        and (unit is None or unit in ATTOSECONDS)
        and isinstance(zone, str | None)
        and _all_are(breaks, numbers),
        "a column's description is wrong",
    )
    return Column(kind, levels, ordered, unit, zone, breaks, has_other, frozenset(checksums))


def _schema_parts(schema: Schema) -> tuple[Any, ...]:
    """List each distinct column once, which leaves a byte per feature of a wide matrix."""
    distinct = {id(column): column for column in schema.columns}
    places = {key: place for place, key in enumerate(distinct)}
    index = np.array([places[id(column)] for column in schema.columns])
    labels = (schema.labels.texts, schema.labels.are_names) if schema.labels else (None, False)
    return list(distinct.values()), index.astype(np.min_scalar_type(len(places))), *labels


def _schema(distinct: Any, index: Any, texts: Any, are_names: bool) -> Schema:
    require(_all_are(distinct, Column) and index.ndim == 1, "its columns are not columns")
    is_labelled = _all_are(texts, str) and len(set(texts)) == len(texts) == len(index)
    require(texts is None or is_labelled, "its columns' names are wrong")
    columns = [distinct[place] for place in index.tolist()]
    return Schema(columns, None if texts is None else Labels(texts, bool(are_names)))


def _structure(core: _native.Tree, schema: Schema, widths: list[int]) -> TreeStructure:
    is_regression = set(widths) == {1} and core.suits(schema.level_counts, [], len(widths))
    is_sound = is_regression or core.suits(schema.level_counts, widths, len(widths))
    require(is_sound, "a tree does not suit its columns or classes")
    return TreeStructure(core, schema, widths)


def _model(core: Any, schema: Schema, members: Any, classes: Any, n_outputs: int) -> Model:
    n_classes = list(map(len, classes))
    require(
        isinstance(core, _native.Ensemble)
        and _all_are(classes, np.ndarray)
        and _all_are(members, Member)
        and _all_are([member.template for member in members], BaseTree)
        and len(members) == len(core.trees) > 0
        and all(tree.suits(schema.level_counts, n_classes, n_outputs) for tree in set(core.trees)),
        "an ensemble's trees do not suit its columns or classes",
    )
    return Model(core, schema, members, classes, n_outputs)


def _estimator(name: str, state: dict[str, Any]) -> Any:
    require(name in _ESTIMATORS, f"it holds a {name!r:.40}, which this release does not know")
    require(type(state) is dict and _all_are(list(state), str), "an estimator has no attributes")
    estimator = _ESTIMATORS[name]()  # A parameter that is not in the file keeps its default.
    estimator.__setstate__(state)
    if "_foreign" in state:
        members = state["_foreign"]
        is_sound = _all_are(members, tuple(_ESTIMATORS.values())) and len(members) > 0
        require(is_sound and estimator.__sklearn_is_fitted__(), "its rounds are not estimators")
    fitted: Any = state.get("tree_" if isinstance(estimator, BaseTree) else "_model")
    if fitted is not None:
        is_tree = isinstance(estimator, BaseTree)
        require(type(fitted) is (TreeStructure if is_tree else Model), "an estimator has no trees")
        schema, widths = (fitted._schema, fitted._widths) if is_tree else (fitted.schema, None)
        require(estimator.n_features_in_ == schema.n_features, "its number of features is wrong")
        if is_classifier(estimator):
            classes = estimator._classes()
            is_sound = all(type(labels) is np.ndarray and labels.ndim == 1 for labels in classes)
            require(is_sound and widths in (None, list(map(len, classes))), "its classes are wrong")
    return estimator


def _as_text(tag: str, build: Callable[[str], Any]) -> Record:
    return Record(tag, lambda value: [str(value)], build)


def _naive(tag: str, cls: Any) -> Record:
    return _as_text(tag, cls.fromisoformat)._replace(accepts=lambda value: value.tzinfo is None)


def _has_plain_keys(mapping: dict[Any, Any]) -> bool:
    return _all_are(list(mapping), _KEYS)


_MODEL_PARTS = attrgetter("core", "schema", "members", "classes", "n_outputs")
_ARRAY = Record("array", _array_parts, _array, True, _has_plain_dtype)
_INTERVAL = Record("interval", attrgetter("left", "right", "closed"), _interval)
ESTIMATOR = Record("estimator", lambda _: (), _estimator, True)

_BY_TYPE: dict[type, Record] = {
    float: _as_text("float", float),
    tuple: Record("tuple", tuple, lambda *items: items),
    set: Record("set", list, _set, accepts=_has_plain_keys),
    dict: Record("dict", _mapping_parts, _mapping, accepts=_has_plain_keys),
    Table: Record("table", _mapping_parts, lambda *parts: Table(_mapping(*parts))),
    Decimal: _as_text("decimal", Decimal),
    Fraction: Record("fraction", Fraction.as_integer_ratio, lambda n, d: Fraction(n, int(d))),
    UUID: _as_text("uuid", UUID),
    dt.date: _as_text("date", dt.date.fromisoformat),
    dt.datetime: _naive("datetime", dt.datetime),
    dt.time: _naive("time", dt.time),
    dt.timedelta: Record("duration", attrgetter("days", "seconds", "microseconds"), dt.timedelta),
    np.ndarray: _ARRAY,
    np.memmap: _ARRAY,
    np.generic: Record(
        "scalar",
        lambda value: _array_parts(np.asarray(value))[::2],
        lambda dtype, item: _array(dtype, [], item)[()],
        accepts=lambda value: _has_plain_dtype(np.asarray(value)),
    ),
    np.random.RandomState: Record(
        "random_state",
        lambda generator: generator.get_state()[1:],
        _random_state,
        True,
        lambda generator: generator.get_state(legacy=False)["bit_generator"] == "MT19937",
    ),
    Column: Record("column", _column_parts, _column),
    Schema: Record("schema", _schema_parts, _schema, True),
    _native.Tree: Record("tree", lambda tree: [tree.to_bytes()], _native.Tree, True),
    _native.Ensemble: Record("ensemble", _native.Ensemble.__getnewargs__, _native.Ensemble),
    TreeStructure: Record("structure", attrgetter("_core", "_schema", "_widths"), _structure),
    Model: Record("model", _MODEL_PARTS, _model),
    Member: Record("member", tuple, Member),
    Sampling: Record("sampling", tuple, Sampling, True),
    Origin: Record("origin", tuple, Origin),
    Objective: Record("objective", tuple, Objective),
    Losses: Record("losses", tuple, Losses),
}
BY_TAG = {record.tag: record for record in (*_BY_TYPE.values(), _INTERVAL, ESTIMATOR)}
