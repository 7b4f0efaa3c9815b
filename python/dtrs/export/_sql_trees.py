"""Trees as SQL CASE expressions."""

from __future__ import annotations

import math
from itertools import pairwise

from dtrs._input import Schema
from dtrs._model import Classes
from dtrs._native import Condition
from dtrs.export._cases import CaseLayout, Cases
from dtrs.export._dialects import Dialect
from dtrs.export._predicates import Predicates
from dtrs.export._query import Query, case
from dtrs.export._ranks import rank_cuts
from dtrs.export._terms import TreeTerms


class TreeWriter:
    """Writes the trees of one query, to which it first adds the ranks that they compare."""

    def __init__(
        self, schema: Schema, trees: list[TreeTerms], query: Query, dialect: Dialect
    ) -> None:
        self.dialect = dialect
        self._schema = schema
        self._predicates = Predicates(schema, dialect.name)
        self._n_predicate_characters = 0
        self._rank_columns: dict[int, str] = {}
        if cuts := rank_cuts(schema, trees):
            ranks = {f"rank_{feature}": self._rank(feature, cuts[feature]) for feature in cuts}
            self._rank_columns = dict(zip(cuts, query.add(ranks), strict=True))

    def leaf_number(self, tree: TreeTerms) -> str:
        return self._write(CaseLayout(tree).cases({leaf: str(leaf) for leaf in tree.leaves}))

    def labels(self, tree: TreeTerms, classes: Classes) -> list[str]:
        """Write the label of a row's leaf, for each output."""
        expressions = []
        for output, labels in enumerate(classes):
            results = {
                leaf: self.dialect.literal(labels[indices[output]])
                for leaf, indices in tree.leaf_classes.items()
            }
            expressions.append(self._write(CaseLayout(tree).cases(results)))
        return expressions

    def terms(self, tree: TreeTerms) -> list[str]:
        """Write what a row's leaf adds to each of the tree's scores."""
        layout, double = CaseLayout(tree), self.dialect.double
        expressions = []
        for terms in tree.by_score():
            results = {leaf: double(term) for leaf, term in terms.items()}
            cases = layout.cases(results, default=double(0.0))
            expressions.append(self.dialect.as_double.format(self._write(cases)))
        return expressions

    def predicate(self, condition: Condition) -> str:
        """Write a predicate, and give up as soon as the predicates alone are too long."""
        if condition.feature in self._rank_columns:
            predicate = _rank_test(self._rank_columns[condition.feature], condition)
        else:
            predicate = self._predicates.one(condition)
        self._n_predicate_characters += len(predicate)
        self.dialect.check_length(self._n_predicate_characters)
        return predicate

    def _write(self, cases: Cases) -> str:
        whens = [
            (" OR ".join(map(self.predicate, conditions)), self._write(then))
            for conditions, then in cases.cases
        ]
        return case(whens, cases.otherwise)

    def _rank(self, feature: int, cuts: list[int]) -> str:
        """Write an ordered level's rank, as finely as the cuts need. Other values get NULL."""
        last_rank = len(self._schema.columns[feature].levels or ()) - 1
        whens = []
        for low, high in pairwise(sorted({-1, *cuts, last_rank})):
            codes = list(range(low + 1, high + 1))
            is_between = Condition(feature, "in", math.nan, codes, "excluded")
            whens.append((self.predicate(is_between), str(high)))
        return case(whens, "NULL")


def _rank_test(rank: str, condition: Condition) -> str:
    if condition.operator in ("<=", ">"):
        test = f"{rank} {condition.operator} {int(condition.threshold)}"
    elif condition.operator == "any":
        test = f"{rank} IS NOT NULL"
    else:
        test = "1 = 0"
    return f"({test} OR {rank} IS NULL)" if condition.missing == "included" else test
