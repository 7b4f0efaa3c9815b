"""`to_dot`: features in the nodes, exact conditions on the branches, answers in the leaves."""

from dtrs._model import FittedModel
from dtrs._model.comparisons import Branches, is_blended
from dtrs._model.wording import feature_name, literal, phrase
from dtrs._show.graphviz import Style, digraph
from dtrs._show.node_summary import predictions, size, support
from dtrs._utils.table import printable

BLEND_NOTE = "missing: blend the branches"


def to_dot(model: FittedModel, max_depth: int | None) -> str:
    tree, schema, classes = model.tree, model.schema, model.classes

    def label(node: int, branches: Branches) -> list[str]:
        if not branches:
            answer = ", ".join(map(literal, predictions(tree, node, classes)))
            return [answer, support(tree, node, classes)]
        lines = [printable(feature_name(schema, tree.feature[node])), size(tree, node)]
        if is_blended(branches):
            lines.append(BLEND_NOTE)
        return lines

    def edges(node: int, branches: Branches) -> list[str]:
        return [phrase(schema, condition) for _, condition in branches]

    return digraph(model, label, edges, max_depth, Style())
