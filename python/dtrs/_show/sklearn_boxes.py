"""The boxes of `export_graphviz` and `plot_tree`, worded as scikit-learn's are."""

from collections.abc import Iterable

from dtrs._model import FittedModel
from dtrs._model.comparisons import Branches, is_blended
from dtrs._model.wording import feature_name, phrase, sentence
from dtrs._native import Condition
from dtrs._show.dot import BLEND_NOTE
from dtrs._show.node_summary import predictions
from dtrs._show.sklearn_common import class_shares, class_texts, renamed_features, respell_operator
from dtrs._utils.table import printable


class Boxes:
    """What a diagram in scikit-learn's style says in its nodes and on its branches."""

    def __init__(
        self,
        model: FittedModel,
        *,
        criterion: str | None,
        feature_names: Iterable[str] | None,
        class_names: Iterable[str] | bool | None,
        label: str,
        node_ids: bool,
        proportion: bool,
        precision: int | None,
        special_characters: bool = False,
    ) -> None:
        self._tree = model.tree
        given = None if isinstance(class_names, bool) else class_names
        self._classes = class_texts(model.classes, given)
        self._schema = renamed_features(self._tree.schema, feature_names)
        self._shows_class = class_names is True or given is not None
        self._criterion = criterion  # None shows no impurity.
        self._label = label
        self._node_ids = node_ids
        self._proportion = proportion
        self._precision = precision
        self._at_most = "≤ " if special_characters else "<= "

    def lines(self, node: int, branches: Branches) -> list[str]:
        is_labelled = self._label == "all" or (self._label == "root" and node == 0)
        lines = []
        if self._node_ids:
            lines.append(f"node #{node}" if is_labelled else f"#{node}")
        if branches:
            lines += self._question(branches)
        for name, text in self._figures(node).items():
            lines.append(f"{name} = {text}" if is_labelled else text)
        return lines

    def edges(self, node: int, branches: Branches) -> list[str]:
        if _is_yes_or_no(branches):
            return ["True", "False"] if node == 0 else ["", ""]
        return [phrase(self._schema, self._shortened(condition)) for _, condition in branches]

    def _question(self, branches: Branches) -> list[str]:
        _, condition = branches[0]
        name = printable(feature_name(self._schema, condition.feature))
        if _is_yes_or_no(branches):
            test = sentence(self._schema, self._shortened(condition))
            return [respell_operator(test, name, "<= ", self._at_most)]
        return [name, BLEND_NOTE] if is_blended(branches) else [name]

    def _figures(self, node: int) -> dict[str, str]:
        tree, figures = self._tree, {}
        if self._criterion:
            figures[self._criterion] = str(self._short(tree.impurity[node]))
        n_rows, total = tree.n_node_samples[node], tree.n_node_samples[0]
        figures["samples"] = f"{n_rows / total:.1%}" if self._proportion else str(n_rows)
        figures["value"] = self._value(node)
        if self._classes and self._shows_class:
            figures["class"] = ", ".join(predictions(tree, node, self._classes))
        return figures

    def _value(self, node: int) -> str:
        if not self._classes:
            return ", ".join(str(self._short(value)) for value in self._tree.value_of(node)[:, 0])
        whole = 1.0 if self._proportion else self._tree.weighted_n_node_samples[node]
        # Weights are recovered from fractions, which leaves an error in the last digit.
        outputs = (
            ", ".join(f"{self._short(share):.15g}" for share in shares)
            for shares in class_shares(self._tree, node, whole)
        )
        return ", ".join(f"[{output}]" for output in outputs)

    def _shortened(self, condition: Condition) -> Condition:
        column = self._schema.columns[condition.feature]
        if not column.is_plain or column.kind == "boolean":
            return condition
        return condition._replace(threshold=self._short(condition.threshold))

    def _short(self, value: float) -> float:
        """Round a number, but never to zero."""
        if self._precision is None:
            return float(value)
        digits = max(self._precision, 1)
        return round(float(value), self._precision) or float(f"{value:.{digits}g}")


def _is_yes_or_no(branches: Branches) -> bool:
    return len(branches) == 2 and not is_blended(branches)
