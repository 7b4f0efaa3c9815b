"""The class of interest, whose rate segments, pictures and reports speak of."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from dtrs._input.labels import encode_labels
from dtrs._model import FittedModel
from dtrs._model.wording import literal

_CLASSES_NAMED = 12


def event_index(model: FittedModel, event: Any, output: int | None = None) -> int:
    """Return the position of a class among a single tree's. None is the rarest in training."""
    if not model.classes:
        raise ValueError(f"event={event!r} names a class, and this tree predicts numbers.")
    if output is None and model.n_outputs > 1:
        raise ValueError(f"An event needs a tree with one output. This has {model.n_outputs}.")
    labels = model.classes[output or 0]
    if event is None:
        weights = model.tree.counts.class_weights_of(0)[output or 0]
        # Of two equally rare classes the later is taken, as "yes" and True are.
        return len(labels) - 1 - int(np.argmin(np.where(weights > 0, weights, np.inf)[::-1]))
    for index, label in enumerate(labels):
        if np.ndim(event) == 0 and label == event:
            return index
    named = ", ".join(map(literal, labels[:_CLASSES_NAMED]))
    more = ", ..." if len(labels) > _CLASSES_NAMED else ""
    raise ValueError(f"event={event!r} is not a class. The classes are {named}{more}.")


def check_spelling(
    y: Any, codes: NDArray[Any], labels: NDArray[Any], event: int, output: int
) -> None:
    """Refuse later labels that have a new class in place of the event, as a misspelling gives.

    `codes` number one output of `y` by a model's `labels`.
    """
    is_new = codes >= len(labels)
    if is_new.any() and not (codes == event).any():
        given = encode_labels(y, len(codes))
        new = given.classes[output][given.codes[is_new.argmax(), output]]
        raise ValueError(
            f"y has {literal(new)}, which is not a class, and no row of {literal(labels[event])}. "
            "Spell the classes as in training."
        )
