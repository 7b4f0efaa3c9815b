"""The settings that each tree of an ensemble was grown with, and the estimators made from them."""

from __future__ import annotations

from copy import copy
from typing import TYPE_CHECKING, NamedTuple
from weakref import WeakKeyDictionary

import numpy as np
from sklearn.utils import check_random_state

from dtrs._model import FittedModel
from dtrs._storage import register_named_tuple
from dtrs._utils.parameters import INTEGERS, RandomState, draw_seed
from dtrs.tree._cart import BaseCart

if TYPE_CHECKING:
    from dtrs import _native

_STATES = 2**31 - 1
# A member takes a kilobyte or so, even if it is a stump.
MAX_MEMBERS = 10_000_000

# Kept beside the models, so that pickles, files and copies are without them.
_ESTIMATORS: WeakKeyDictionary[FittedModel, list[BaseCart]] = WeakKeyDictionary()


@register_named_tuple("member")
class Member(NamedTuple):
    """The settings that one tree was grown with."""

    template: BaseCart  # Shared by the trees of one `fit`; or the tree itself, if it fitted itself.
    random_state: int


def member_estimators(model: FittedModel, members: list[Member]) -> list[BaseCart]:
    """Return a fitted estimator for each of a model's trees. They are made once."""
    if model not in _ESTIMATORS:
        pairs = zip(model.trees, members, strict=True)
        _ESTIMATORS[model] = [_estimator(model, tree, member) for tree, member in pairs]
    return list(_ESTIMATORS[model])


def _estimator(model: FittedModel, tree: _native.Tree, member: Member) -> BaseCart:
    estimator = copy(member.template)
    if not estimator.__sklearn_is_fitted__():
        estimator.random_state = member.random_state
        estimator._keep(
            FittedModel.of_tree(tree, model.schema, model.tree_classes, model.tree_outputs)
        )
        estimator._keep_pruning(float(estimator.ccp_alpha), None)
    return estimator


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
