"""A model as one SELECT."""

from __future__ import annotations

import math
import re
from collections import Counter
from collections.abc import Callable, Sequence
from itertools import pairwise
from typing import TYPE_CHECKING, Any

from numpy.typing import NDArray

from dtrs._model import FittedModel
from dtrs._model.comparisons import column_names
from dtrs._model.leaf_values import likeliest_classes
from dtrs.export._blending import Step, blend_steps
from dtrs.export._cases import Cases, as_cases
from dtrs.export._plan import Member, Plan, plan_of
from dtrs.export._predicates import Predicates, chained
from dtrs.export._query import BREAK, Query, indent

if TYPE_CHECKING:
    from dtrs._native import _Condition

_OUTPUTS = ("predict", "proba", "leaf")

# Some engines raise an error where an exponential overflows or underflows.
_LARGEST_EXPONENT = 700

# A weighted median compares every tree with every other.
_MOST_MEDIAN_TREES = 500

# The weights of a blended tree's largest nodes are kept in columns, in a limited number of steps.
_KEPT_WEIGHTS = 600
_WEIGHT_STEPS = 24
_MOST_BLENDED_DEPTH = 500


def to_sql(model: FittedModel, table: str | Sequence[str], dialect: str, output: str) -> str:
    plan = plan_of(model)
    if output not in _OUTPUTS:
        raise ValueError(f"output must be one of {', '.join(map(repr, _OUTPUTS))}; got {output!r}.")
    if output == "proba" and not plan.classes:
        raise ValueError("output='proba' needs a classifier, and this model is a regressor.")
    return _Writer(plan, table, dialect).write(output)


class _Writer:
    def __init__(self, plan: Plan, table: str | Sequence[str], dialect: str) -> None:
        self.plan = plan
        self.predicates = Predicates(plan.schema, dialect)
        self.dialect = self.predicates.dialect
        names = column_names(plan.schema)
        counts = Counter(name.lower() for name in names)
        if self.dialect.names_ignore_case and len(counts) < len(names):
            alike = [name for name in names if counts[name.lower()] > 1]
            raise self.dialect.lacks(f"way to tell apart the columns {alike}")
        has_zones = any(column.zone for column in plan.schema.columns)
        self.query = Query(table, self.dialect, names, has_zones)
        self._predicate_characters = 0
        self._ranks: dict[int, str] = {}  # The working columns of `plan.rank_cuts`.

    def write(self, output: str) -> str:
        plan = self.plan
        if plan.rank_cuts:
            ranks = {f"rank_{feature}": self._rank(feature) for feature in plan.rank_cuts}
            self._ranks = dict(zip(plan.rank_cuts, self.query.add(ranks), strict=True))
        if output == "leaf" and plan.combine == "tree":
            return self.query.finish({"prediction": self._tree(plan.members[0], str)})
        # Writing the trees takes long, so first refuse what is sure to be too wide.
        n_extra = {"predict": 0, "proba": sum(plan.widths), "leaf": len(plan.trees)}[output]
        self.query.check_room(n_extra + len(plan.widths))
        is_lookup = plan.combine == "tree" and not plan.blends
        scores = [] if is_lookup else self._scores()
        predictions = self._leaf_predictions() if is_lookup else self._predictions(scores)
        columns: dict[str, str] = {}
        if output == "proba":
            values = self._terms(plan.members[0]) if is_lookup else self._linked(scores)
            columns = dict(zip(self._probability_names(), values, strict=True))
        elif output == "leaf":
            columns = {f"leaf_{at}": self._tree(tree, str) for at, tree in enumerate(plan.members)}
        columns.update(zip(plan.output_names("prediction"), predictions, strict=True))
        return self.query.finish(columns)

    def _number(self, value: float) -> str:
        return self.dialect.double(float(value))

    def _tree(self, member: Member, result: Callable[[int], str]) -> str:
        return self._cases(as_cases(member, result))

    def _predicate(self, condition: _Condition) -> str:
        """Write a predicate, and give up as soon as the predicates alone are too long."""
        rank = self._ranks.get(condition[0])
        predicate = _rank_test(rank, condition) if rank else self.predicates.one(condition)
        self._predicate_characters += len(predicate)
        self.dialect.check_length(self._predicate_characters)
        return predicate

    def _rank(self, feature: int) -> str:
        """Write an ordered level's rank, as finely as the cuts need. Other values have none."""
        last = len(self.plan.schema.columns[feature].levels or ()) - 1
        whens = []
        for low, high in pairwise(sorted({-1, *self.plan.rank_cuts[feature], last})):
            codes = list(range(low + 1, high + 1))
            whens.append((self._predicate((feature, "in", math.nan, codes, "excluded")), str(high)))
        return _case(whens, "NULL")

    def _cases(self, cases: Cases) -> str:
        whens = [
            (" OR ".join(map(self._predicate, conditions)), self._cases(then))
            for conditions, then in cases.cases
        ]
        return _case(whens, cases.otherwise)

    def _lookup(self, member: Member, by_node: NDArray[Any], write: Callable[[Any], str]) -> str:
        return self._tree(member, lambda leaf: write(by_node[leaf]))

    def _terms(self, member: Member) -> list[str]:
        lookups = [self._lookup(member, values, self._number) for values in member.columns()]
        return list(map(self.dialect.as_double.format, lookups))

    def _leaf_predictions(self) -> list[str]:
        (member,) = self.plan.members
        if not self.plan.classes:
            return self._terms(member)
        likeliest = likeliest_classes(member.tree, self.plan.widths)
        return [
            self._lookup(member, labels[codes], self.dialect.literal)
            for labels, codes in zip(self.plan.classes, likeliest.codes, strict=True)
        ]

    def _scores(self) -> list[str]:
        plan = self.plan
        if plan.combine == "median":
            return self._median()
        self.query.check_room(plan.n_scores)
        if plan.blends:
            return self._blended()
        terms = [[self._number(start)] for start in plan.base or [0.0] * plan.n_scores]
        for member in plan.members:
            for at, term in enumerate(self._terms(member), member.first):
                if term != self.dialect.as_double.format(self._number(0.0)):
                    terms[at].append(term)
        return self.query.add_sums(terms, self._number(plan.divisor) if plan.divisor else None)

    def _median(self) -> list[str]:
        plan = self.plan
        if len(plan.trees) > _MOST_MEDIAN_TREES:
            raise ValueError(
                f"In SQL, the weighted median of more than {_MOST_MEDIAN_TREES} trees is too large "
                "to run. Export a smaller model, or use to_onnx."
            )
        trees = self.query.add(
            {f"tree_{at}": self._terms(member)[0] for at, member in enumerate(plan.members)}
        )
        weights, half = list(map(self._number, plan.weights)), self._number(plan.total_weight / 2)

        def weight(operator: str, limit: str) -> str:
            terms = [
                f"CASE WHEN {tree} {operator} {limit} THEN {weight} ELSE 0 END"
                for tree, weight in zip(trees, weights, strict=True)
            ]
            return chained(f"{BREAK}  + ", list(map(self.dialect.as_double.format, terms)))

        whens = [
            (f"{weight('<', tree)} < {half}{BREAK}AND {weight('<=', tree)} >= {half}", tree)
            for tree in trees[:-1]
        ]
        return self.query.add({"score_0": _case(whens, trees[-1])})

    def _blended(self) -> list[str]:
        (member,) = self.plan.members
        if member.tree.max_depth > _MOST_BLENDED_DEPTH:
            raise ValueError(
                f"A tree that blends missing values over more than {_MOST_BLENDED_DEPTH} levels is "
                "too deep for SQL. Limit max_depth, or use to_python or to_onnx."
            )
        steps = blend_steps(member)
        factors, kept = list(map(self._factor, steps)), dict[int, str]()

        def weight(at: int) -> str:
            product = []
            while at >= 0 and at not in kept:
                product.append(factors[at])
                at = steps[at].parent
            return " * ".join([kept[at], *product[::-1]] if at >= 0 else product[::-1])

        for level in _levels_to_keep(steps):
            names = self.query.add({f"weight_{steps[at].node}": weight(at) for at in level})
            kept.update(zip(level, names, strict=True))
        terms = [[self._number(0.0)] for _ in range(self.plan.n_scores)]
        for at, step in enumerate(steps):
            for own, value in zip(terms, () if step.value is None else step.value, strict=False):
                if value:
                    own.append(weight(at) + ("" if value == 1 else f" * {self._number(value)}"))
        return self.query.add_sums(terms)

    def _factor(self, step: Step) -> str:
        whens = "".join(
            f"WHEN {self._predicate(condition)} THEN {self._number(factor)} "
            for condition, factor in [(step.taken, 1.0), (step.blended, step.share)]
            if condition
        )
        return self.dialect.as_double.format(f"CASE {whens}ELSE 0 END")

    def _predictions(self, scores: list[str]) -> list[str]:
        plan = self.plan
        if not plan.classes:
            return self._linked(scores)
        labels = [list(map(self.dialect.literal, classes)) for classes in plan.classes]
        if plan.link == "logistic":  # Boosting fits a lone class as the first of two.
            return [_case([(f"{scores[0]} > 0", label) for label in labels[0][1:]], labels[0][0])]
        return [_of_highest(scores[own], labels[at]) for at, own in enumerate(plan.outputs)]

    def _linked(self, scores: list[str]) -> list[str]:
        link, scale = self.plan.link, self.plan.link_scale
        if scale != 1:
            scores = [f"{score} * {self._number(scale)}" for score in scores]
        if link == "exp":
            return [f"EXP({score})" for score in scores]
        if link == "logistic":
            signs = ("", "-")[: self.plan.widths[0]]
            return [f"1 / (1 + {_bounded_exp(sign + scores[0])})" for sign in signs]
        if link == "softmax":
            # With no further step, since a planner may paste each score into every use of it.
            odds = [
                [_bounded_exp(f"{other} - {own}") for other in scores if other != own]
                for own in scores
            ]
            return [f"1 / ({chained(f'{BREAK}  + ', [self._number(1), *own])})" for own in odds]
        return scores

    def _probability_names(self) -> list[str]:
        names = []
        for stem, labels in zip(self.plan.output_names("proba"), self.plan.classes, strict=True):
            own = [f"{stem}_{label}" for label in labels]
            # Engines fold case, cut long names and forbid some characters.
            is_safe = all(
                re.fullmatch(r"[\w -]*\w", name) and len(name.encode()) < 64 for name in own
            )
            if not is_safe or len({name.lower() for name in own}) < len(own):
                own = [f"{stem}_{code}" for code in range(len(labels))]
            names += own
        return list(map(self.dialect.identifier, names))


def _case(whens: list[tuple[str, str]], otherwise: str) -> str:
    lines = [f"WHEN {condition} THEN {result}" for condition, result in whens]
    body = indent(BREAK.join(["", *lines, f"ELSE {otherwise}"]))
    return f"CASE{body}{BREAK}END" if whens else otherwise


def _rank_test(rank: str, condition: _Condition) -> str:
    _, operator, threshold, _, gaps = condition
    if operator in ("<=", ">"):
        test = f"{rank} {operator} {int(threshold)}"
    else:
        test = f"{rank} IS NOT NULL" if operator == "any" else "1 = 0"
    return f"({test} OR {rank} IS NULL)" if gaps == "included" else test


def _of_highest(scores: list[str], labels: list[str]) -> str:
    """Choose the label that goes with the first of the highest scores."""
    whens = [
        (chained(" AND ", [f"{score} >= {later}" for later in scores[at + 1 :]]), labels[at])
        for at, score in enumerate(scores[:-1])
    ]
    return _case(whens, labels[-1])


def _bounded_exp(x: str) -> str:
    most = _LARGEST_EXPONENT
    return f"EXP(CASE WHEN {x} < -{most} THEN -{most} WHEN {x} > {most} THEN {most} ELSE {x} END)"


def _levels_to_keep(steps: list[Step]) -> list[list[int]]:
    """Choose the steps whose weights the most others need, level by level."""
    below = [0] * len(steps)
    for at in reversed(range(len(steps))):
        if steps[at].parent >= 0:
            below[steps[at].parent] += below[at] + 1
    stride = math.ceil(max(step.depth for step in steps) / _WEIGHT_STEPS)
    inner = [at for at, step in enumerate(steps) if below[at] and step.depth % stride == 0]
    levels: dict[int, list[int]] = {}
    for at in sorted(sorted(inner, key=below.__getitem__)[-_KEPT_WEIGHTS:]):
        levels.setdefault(steps[at].depth, []).append(at)
    return [levels[depth] for depth in sorted(levels)]
