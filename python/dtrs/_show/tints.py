"""The fill colours of the boxes in `to_dot`, `export_graphviz` and `plot_tree`."""

from collections.abc import Callable

import numpy as np
from numpy.typing import NDArray

from dtrs._model import FittedModel
from dtrs._show.pictures.colours import CLASSES

_DEEPEST_TINT = 0.6  # Black text stays legible on it.


def node_tints(model: FittedModel) -> Callable[[int], NDArray[np.uint8]]:
    """Return a function from a node to its red, green and blue.

    They show its class and that class's lead, its value, or with several outputs its purity.
    """
    tree = model.tree

    def by_class(node: int) -> NDArray[np.uint8]:
        shares, index = tree.value_of(node)[0], int(tree.class_indices([node])[0, 0])
        runner_up = np.delete(shares, index).max(initial=0.0)
        if shares[index] <= runner_up:
            return _tint(index, 0.0)
        return _tint(index, (shares[index] - runner_up) / (1 - runner_up))

    if model.classes and tree.n_outputs == 1:
        return by_class
    level = tree.value[:, 0, 0] if tree.n_outputs == 1 else -tree.impurity
    strengths = np.nan_to_num(np.interp(level, [level.min(), level.max()], [0, 1]))
    return lambda node: _tint(0, strengths[node])


def _tint(hue: int, strength: float) -> NDArray[np.uint8]:
    colour = np.array(list(bytes.fromhex(CLASSES[hue % len(CLASSES)][1:])))
    return np.asarray(np.round(255 - (255 - colour) * (_DEEPEST_TINT * strength)), np.uint8)
