"""A model as the source of a Python module that needs only the standard library."""

from __future__ import annotations

import datetime
import inspect
import math
import re
from collections.abc import Iterator
from decimal import Decimal
from fractions import Fraction
from typing import TYPE_CHECKING, Any

import numpy as np

from dtrs._input import Column
from dtrs._input.row import are_names
from dtrs._input.ticks import ATTOSECONDS
from dtrs._model import FittedModel
from dtrs._model.comparisons import column_names, comparison
from dtrs._model.wording import sentence
from dtrs.export import _runtime
from dtrs.export._blending import node_blends
from dtrs.export._cases import Cases, as_cases
from dtrs.export._plan import Member, Plan, plan_of

if TYPE_CHECKING:
    from dtrs._native import _Condition

_HEADER = '''"""A fitted {name}, exported by dtrs."""

from __future__ import annotations

import datetime
import math
from decimal import Decimal
from fractions import Fraction
from typing import Any'''


def to_python(model: FittedModel, name: str) -> str:
    return _Writer(plan_of(model, name)).write()


class _Writer:
    def __init__(self, plan: Plan) -> None:
        self.plan = plan
        self.names = column_names(plan.schema)
        self.tested: set[int] = set()

    def write(self) -> str:
        plan = self.plan
        trees = list(self._blended_nodes() if plan.blends else self._trees())
        entries = [*self._entry_points(), self._scores()]
        constants = self._constants()
        helpers = _helpers("\n".join([*entries, self._readers()]))
        parts = [_HEADER.format(name=plan.name), *entries, *trees, *helpers, constants]
        return "\n\n\n".join(parts) + "\n"

    def _entry_points(self) -> Iterator[str]:
        plan = self.plan
        scaled = f"[score * {plan.link_scale!r} for score in scores]"
        linked = "scores" if plan.link_scale == 1 else scaled
        linked = linked if plan.link == "identity" else f"_{plan.link}({linked})"
        single = len(plan.widths) == 1
        parts = [("", "")]
        if not single:
            parts = [
                (f"[{at}]", f"[{own.start}:{own.stop}]") for at, own in enumerate(plan.outputs)
            ]

        has_names = are_names(plan.schema.labels.texts if plan.schema.labels else None)
        read = f"_read(row, _COLUMNS, has_names={has_names})"

        def function(name: str, summary: str, results: list[str]) -> str:
            result = results[0] if single else f"[{', '.join(results)}]"
            return _function(
                f"{name}(row: dict)",
                [f'"""{summary}"""', f"scores = _scores({read})", f"return {result}"],
            )

        if not plan.classes:
            results = [f"{linked}[{at}]" for at in range(len(parts))]
        elif plan.link == "logistic":
            results = ["CLASSES[scores[0] > 0]"]
        else:
            results = [f"_likeliest(CLASSES{at}, scores{own})" for at, own in parts]
        yield function("predict", "Predict from a dict of raw values by column name.", results)
        if plan.classes:
            results = [f"dict(zip(CLASSES{at}, {linked}{own}))" for at, own in parts]
            yield function("predict_proba", "Return each class's probability.", results)

    def _scores(self) -> str:
        plan = self.plan
        if plan.blends:
            scores = f"_blend(_node_0, x, {plan.n_scores})"
        elif plan.combine == "tree":
            scores = "_tree_0(x)"
        elif plan.combine == "median":
            scores = f"_median(_TREES, x, _WEIGHTS, {plan.total_weight / 2!r})"
        else:
            scores = f"_add_up(_TREES, x, {_literal(plan.base or [0.0] * plan.n_scores)})"
        if plan.divisor:
            scores = f"[score / {plan.divisor!r} for score in {scores}]"
        return _function("_scores(x)", [f"return {scores}"])

    def _constants(self) -> str:
        plan, lines = self.plan, []
        if classes := [list(labels) for labels in plan.classes]:
            lines.append(f"CLASSES = {_literal(classes[0] if len(classes) == 1 else classes)}")
        lines.append(self._readers())
        if plan.combine != "tree":
            lines += ["_TREES = [", *(f"    _tree_{at}," for at in range(len(plan.trees))), "]"]
        if plan.combine == "median":
            lines.append(f"_WEIGHTS = {_literal(plan.weights)}")
        return "\n".join(lines)

    def _readers(self) -> str:
        columns = self.plan.schema.columns
        lines = [
            f"    {self.names[feature]!r}: ({feature}, {_reader(columns[feature])}),"
            for feature in sorted(self.tested)
        ]
        return "\n".join(["_COLUMNS = {", *lines, "}"])

    def _trees(self) -> Iterator[str]:
        for at, member in enumerate(self.plan.members):
            yield _function(f"_tree_{at}(x)", list(self._lines(_value_cases(member))))

    def _lines(self, cases: Cases) -> Iterator[str]:
        for (condition,), then in cases.cases:
            yield self._if(condition)
            yield from (f"    {line}" for line in self._lines(then))
        yield f"return {cases.otherwise}"

    def _blended_nodes(self) -> Iterator[str]:
        """Write a function per node, which returns the children that a row goes to, with shares."""
        (member,) = self.plan.members
        blends = node_blends(member)

        def way(child: int, share: float) -> str:
            is_inner = member.branches[child]
            return (
                f"({share!r}, {f'_node_{child}' if is_inner else _literal(member.values[child])})"
            )

        for node, branches in enumerate(member.branches):
            lines = []
            for child, condition in branches:
                lines += [self._if(condition), f"    return [{way(child, 1.0)}]"]
            if blend := blends.get(node):
                ways = [way(child, share) for child, share in blend.shares.items()]
                ways += [] if blend.leaves is None else [f"(1.0, {_literal(blend.leaves)})"]
                lines += ["return [", *(f"    {own}," for own in ways), "]"]
            if branches:
                yield _function(f"_node_{node}(x)", lines)

    def _if(self, condition: _Condition) -> str:
        feature = condition[0]
        self.tested.add(feature)
        column, x = self.plan.schema.columns[feature], f"x[{self.names[feature]!r}]"
        operator, values, missing = comparison(column, condition)
        operands = [
            _literal(int(value.view(np.int64)) if column.unit else value) for value in values
        ]
        if operator == "any":
            test = "True" if missing else f"{x} is not None"
        elif operator == "nothing":
            test = f"{x} is None" if missing else "False"
        elif operator in ("in", "not in"):
            if missing == (operator == "in"):
                operands.append("None")
            test = f"{x} {operator} {{{', '.join(operands)}}}"
        else:
            test = (
                f"{x} {'is None or' if missing else 'is not None and'} {x} {operator} {operands[0]}"
            )
        return f"if {test}:" + (
            f"  # {sentence(self.plan.schema, condition)}" if column.unit else ""
        )


def _value_cases(member: Member) -> Cases:
    return as_cases(member, lambda leaf: _literal(member.values[leaf]))


def _function(signature: str, lines: list[str]) -> str:
    return "\n    ".join([f"def {signature}:", *lines])


def _reader(column: Column) -> str:
    if column.unit:
        arguments = f"{column.kind!r}, {column.zone is not None}, {ATTOSECONDS[column.unit]:_}"
        return f"lambda value: _ticks(value, {arguments})"
    if column.kind in ("text", "mixed"):
        return "_text" if column.kind == "text" else "_text_or_number"
    is_exact = column.kind == "integer" or column.breaks or column.levels is not None
    return "_exact_number" if is_exact else "_number"


def _helpers(source: str) -> list[str]:
    """Return the source of the functions in `_runtime` that `source` needs."""
    available = {
        name: re.sub(r"  # noqa: .*", "", inspect.getsource(function).rstrip())
        for name, function in vars(_runtime).items()
        if inspect.isfunction(function)
    }
    needed, pending = set[str](), [source]
    while pending:
        for name in set(re.findall(r"\b_\w+", pending.pop())) & available.keys() - needed:
            needed.add(name)
            pending.append(available[name])
    return [text for name, text in available.items() if name in needed]


def _literal(value: Any) -> str:
    if isinstance(value, list | np.ndarray):
        return f"[{', '.join(map(_literal, value))}]"
    if isinstance(value, np.datetime64 | np.timedelta64):
        rounded = value.astype(f"{value.dtype.kind}8[us]")
        value = rounded if rounded == value and isinstance(value.item(), int) else value
        if isinstance(value.item(), int):
            raise ValueError(f"Python's standard library cannot hold the label {value!r}.")
    value = value.item() if isinstance(value, np.generic) else value
    if isinstance(value, float) and math.isinf(value):
        return "math.inf" if value > 0 else "-math.inf"
    is_naive = getattr(value, "tzinfo", None) is None
    if type(value) in _LITERAL_TYPES and is_naive:
        return repr(value)
    raise ValueError(f"Python's standard library has no literal for {value!r}.")


_LITERAL_TYPES = (
    *(bool, int, float, str, bytes, Decimal, Fraction),
    *(datetime.date, datetime.datetime, datetime.time, datetime.timedelta),
)
