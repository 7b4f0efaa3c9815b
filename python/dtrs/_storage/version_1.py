"""Reading estimators of format version 1, which had no `FittedModel`.

A tree kept its nodes only in `tree_`, and an ensemble kept its trees and members in `_model`. The
classes of gradient boosting were the estimator's alone.
"""

from typing import Any, NamedTuple

from dtrs._model.tree_view import ensemble_of_one
from dtrs._storage.models import checked_model
from dtrs._storage.records import Record, register_tag

_RENAMED = {"_foreign": "_boosted_estimators", "_origin": "_init"}


class _Model(NamedTuple):
    ensemble: Any
    schema: Any
    members: Any
    tree_classes: Any
    n_outputs: Any


def upgraded(state: dict[str, Any]) -> dict[str, Any]:
    """Return an estimator's attributes as this version has them, whichever version wrote them."""
    state = {_RENAMED.get(name, name): value for name, value in state.items()}
    classes = state.get("classes_", [])
    classes = classes if isinstance(classes, list) else [classes]
    if "tree_" in state and "_model" not in state:
        _, (tree, schema, widths) = state["tree_"].__reduce__()
        state["_model"] = checked_model(ensemble_of_one(tree), schema, classes, len(widths))
    elif type(model := state.get("_model")) is _Model:
        is_histogram_boosting = "do_early_stopping_" in state
        cover = "rows" if is_histogram_boosting else "weight"
        state["_model"] = checked_model(
            model.ensemble, model.schema, classes, model.n_outputs, cover
        )
        state["_members"] = model.members
    return state


register_tag(Record("model", tuple, _Model))
