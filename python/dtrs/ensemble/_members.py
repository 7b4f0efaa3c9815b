"""A fitted ensemble: the core's model, its schema, and what makes an estimator of each tree."""

from __future__ import annotations

from copy import copy
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray
from sklearn.utils import check_random_state

from dtrs import _native
from dtrs._input import Schema
from dtrs._input.recoding import drop_untested, features_with_fixed_levels, recode
from dtrs._utils.parameters import INTEGERS, RandomState, draw_seed
from dtrs.tree._base import BaseTree, Targets
from dtrs.tree._cart import BaseCart
from dtrs.tree._structure import TreeStructure

_STATES = 2**31 - 1
# A member takes a kilobyte or so, even if it is a stump.
MAX_MEMBERS = 10_000_000


class Member(NamedTuple):
    """The settings that one tree was grown with."""

    template: BaseCart  # Shared by the trees of one `fit`; or the tree itself, if it fitted itself.
    random_state: int


@dataclass
class Model:
    core: _native.Ensemble
    schema: Schema
    members: list[Member]
    classes: list[NDArray[Any]]  # Per output of a tree; empty for regression trees.
    n_outputs: int = 1

    def __reduce__(self) -> tuple[Any, ...]:
        """Leave the cached estimators out of pickles and copies."""
        return Model, (self.core, self.schema, self.members, self.classes, self.n_outputs)

    @property
    def widths(self) -> list[int]:
        return [len(labels) for labels in self.classes] or [1] * self.n_outputs

    def features_with_fixed_levels(self) -> set[int]:
        return features_with_fixed_levels(self.core.trees, self.schema)

    def recoded(self, schema: Schema) -> Model:
        """Return the same model for the rows that an extended schema reads."""
        return self._with_trees(recode(self.core.trees, self.schema, schema), schema)

    def without_untested_values(self) -> Model:
        return self._with_trees(*drop_untested(self.core.trees, self.schema))

    def _with_trees(self, trees: list[_native.Tree], schema: Schema) -> Model:
        if schema is self.schema:
            return self
        core = _native.Ensemble(trees, *self.core.__getnewargs__()[1:])
        return replace(self, core=core, schema=schema)

    def structures(self) -> list[TreeStructure]:
        return [TreeStructure(tree, self.schema, self.widths) for tree in self.core.trees]

    @cached_property
    def estimators(self) -> list[BaseTree]:
        return list(map(self._estimator, self.core.trees, self.members))

    def _estimator(self, core: _native.Tree, member: Member) -> BaseTree:
        tree = copy(member.template)
        if not tree.__sklearn_is_fitted__():
            tree.random_state = member.random_state
            targets = Targets(np.empty((0, self.n_outputs)), None, self.classes)
            tree._keep_fit(core, self.schema, targets)
            tree._keep_pruning(float(tree.ccp_alpha), None)
        return tree


def draw_states(random_state: RandomState, count: int, drawn: int = 0) -> list[int]:
    """Return the `random_state` of each of `count` trees that follow `drawn` earlier ones."""
    # An int starts its stream anew at every fit, where a generator has moved on already.
    skipped = drawn if isinstance(random_state, INTEGERS) else 0
    states = check_random_state(random_state).randint(_STATES, size=skipped + count)
    return list(states[skipped:].tolist())


def core_seeds(states: list[int]) -> list[int]:
    """Return the seeds that single trees with these values of `random_state` give the core."""
    generator, seeds = np.random.RandomState(0), []
    for state in states:
        generator.seed(state)  # Many times faster than making a generator.
        seeds.append(draw_seed(generator))
    return seeds
