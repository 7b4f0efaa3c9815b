"""One row's prediction, and why it was made."""

from __future__ import annotations

from dataclasses import dataclass
from html import escape
from typing import Any

import numpy as np

from dtrs import _native
from dtrs._input.one_row import one_row
from dtrs._model import Caller, FittedModel, shap
from dtrs._model.wording import feature_name, literal, plain
from dtrs._show.node_summary import support
from dtrs._show.paths import BLENDED, leaves_of, path_of
from dtrs._utils.table import Table

_FEATURES_SHOWN = 15


@dataclass(frozen=True, repr=False)
class Explanation:
    """Why a model predicts what it does for one row. Prints as a short report.

    Attributes
    ----------
    prediction
        What `predict` gives.
    probability
        The predicted class's probability; None for a regressor.
    quantity
        What the contributions are measured in, such as "log odds of 'yes'".
    expected_value, value
        That quantity on average, and for this row.
    contributions
        Each feature's SHAP value by name, largest in size first. They lead from `expected_value`
        to `value`.
    row
        Each feature's value as it was given.
    path
        The conditions that the row met, from the root down; None for an ensemble.
    leaf
        The number of the row's leaf, and its real training rows in words; None for an ensemble, and
        for a row that C4.5 blends.
    is_class_weighted
        Whether `class_weight` has moved the probabilities away from the real rates.
    """

    prediction: Any
    probability: float | None
    quantity: str
    expected_value: float
    value: float
    contributions: dict[str, float]
    row: dict[str, Any]
    path: list[str] | None
    leaf: str | None = None
    is_class_weighted: bool = False

    def __repr__(self) -> str:
        steps = ["Path:", *(f"  {step}" for step in self.path)] if self.path else []
        leaf = [self.leaf] if self.leaf else []
        return "\n".join([self._headline(), *steps, *leaf, self._caption(), repr(self._table())])

    def _repr_html_(self) -> str:
        steps = "".join(f"<li>{escape(step)}</li>" for step in self.path or [])
        path = f"<ol>{steps}</ol>" if steps else ""
        path += f"<p>{escape(self.leaf)}</p>" if self.leaf else ""
        return (
            f"<p><b>{escape(self._headline())}</b></p>{path}"
            f"<p>{escape(self._caption())}</p>{self._table()._repr_html_()}"
        )

    def _headline(self) -> str:
        noun = "class-weighted probability" if self.is_class_weighted else "probability"
        chance = "" if self.probability is None else f" ({noun} {self.probability:.4g})"
        return f"Prediction: {literal(self.prediction)}{chance}"

    def _caption(self) -> str:
        return f"Contributions to the {self.quantity}:"

    def _table(self) -> Table:
        ranked = [(name, part) for name, part in self.contributions.items() if part]
        shown, rest = ranked[:_FEATURES_SHOWN], ranked[_FEATURES_SHOWN:]
        lines = [(name, _shown(self.row[name]), part) for name, part in shown]
        if rest:
            lines.append((f"({len(rest):,} more)", "", sum(part for _, part in rest)))
        lines = [("(average)", "", self.expected_value), *lines, ("(this row)", "", self.value)]
        names, values, parts = zip(*lines, strict=True)
        # Rounding error would otherwise set the number of digits for the whole column.
        numbers = np.where(np.abs(parts) < 1e-12 * np.abs(parts).max(), 0.0, parts)
        return Table(feature=list(names), value=list(values), contribution=numbers)


def explain(model: FittedModel, row: Any, output: int, caller: Caller) -> Explanation:
    schema = model.schema
    X, given = one_row(row, schema)
    features = schema.read(X, caller.name)
    scores = model.scores(X, Caller())
    predictions = model.link(scores)[0, model.output_slices[output]]
    contributions = shap.by_output(model, shap.shap_values(model, features, n_jobs=1)[0])[output]
    baseline = shap.by_output(model, shap.expected_value(model))[output]
    scale = shap.scale_of(model)
    quantity: str = scale
    prediction, class_index, probability = predictions[0], 0, None
    if model.classes:
        class_index = int(model.decide(scores)[0, output])
        prediction, probability = (
            model.classes[output][class_index],
            float(predictions[class_index]),
        )
        quantity = f"{scale} of {literal(prediction)}"
        if len(baseline) == 1 and scale != "probability":  # The one score favours the second class.
            contributions, baseline = (
                np.hstack([0.0 - contributions, contributions]),
                np.hstack([-baseline, baseline]),
            )
    contributions, expected = contributions[:, class_index], float(baseline[class_index])
    names = [feature_name(schema, feature) for feature in range(schema.n_features)]
    ranking = np.argsort(-np.abs(contributions), kind="stable")
    return Explanation(
        plain(prediction),
        probability,
        quantity,
        expected,
        expected + float(contributions.sum()),
        {names[feature]: float(contributions[feature]) for feature in ranking},
        dict(zip(names, given, strict=True)),
        path_of(model.tree.core, schema, features) if model.combine == "tree" else None,
        _leaf_in_words(model, features),
    )


def _leaf_in_words(model: FittedModel, features: _native._Features) -> str | None:
    if model.combine != "tree":
        return None
    (leaf,) = leaves_of(model.tree.core, features, 1).tolist()
    return None if leaf == BLENDED else f"Leaf {leaf}: {support(model.tree, leaf, model.classes)}"


def _shown(value: Any) -> str:
    is_missing = not isinstance(value, str) and str(value) in ("None", "nan", "NaT", "<NA>")
    return "missing" if is_missing else literal(value)
