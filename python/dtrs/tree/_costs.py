"""A tree for costs, as rpart makes one for a loss matrix.

It is grown on altered priors. Its nodes then get their true rates back, and the expected costs of
their answers as impurities, so that pruning weighs a leaf against the cost that it saves.
"""

import numpy as np
from numpy.typing import NDArray

from dtrs import _native
from dtrs._input.costs import CostMatrix


def pricing_rule(costs: CostMatrix) -> _native.DecisionRule:
    """Return the rule that gives a node the cheapest class for its rates."""
    return _native.DecisionRule([len(costs)], costs.ravel().tolist())


def priced(grown: _native.Tree, factors: NDArray[np.float64], costs: CostMatrix) -> _native.Tree:
    """Finish a tree that was grown with each class's weights multiplied by its factor."""
    return grown.priced(factors.tolist(), pricing_rule(costs))
