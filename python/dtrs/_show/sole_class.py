"""A tree whose leaves all predict one class, as a rare event often makes them."""

import numpy as np

from dtrs._model import FittedModel


def sole_class(model: FittedModel) -> int | None:
    """Return the index of the class that every leaf of a single tree predicts, if they agree."""
    if not model.classes or model.n_outputs > 1:
        return None
    predicted = model.tree.class_indices(np.flatnonzero(model.tree.feature < 0))
    return int(predicted[0, 0]) if (predicted == predicted[0]).all() else None
