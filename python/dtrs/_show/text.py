"""A tree as indented if/else text."""

from collections.abc import Iterator

from dtrs._model import FittedModel
from dtrs._model.comparisons import Branches, is_blended
from dtrs._model.wording import is_missing, literal, sentence
from dtrs._show.node_summary import predictions, size, support

_INDENT = "    "
BLEND_LINE = "blend the branches below by their rows"


def to_text(model: FittedModel, max_depth: int | None) -> str:
    return "\n".join(_INDENT * depth + line for depth, line in _lines(model, max_depth))


def _lines(model: FittedModel, max_depth: int | None) -> Iterator[tuple[int, str]]:
    """Yield each line with its depth."""
    tree, schema, classes = model.tree, model.schema, model.classes
    # Each node waits with its depth and the line that leads to it.
    pending = [(0, 0, "")]
    while pending:
        node, depth, heading = pending.pop()
        if heading:
            yield depth - 1, heading
        branches = tree.core.branches_of(node)
        if not branches:
            answer = ", ".join(map(literal, predictions(tree, node, classes)))
            yield depth, f"predict {answer}  # {support(tree, node, classes)}"
            continue
        if depth == max_depth:
            yield depth, f"...  # more tests, on {size(tree, node)}"
            continue
        children, conditions = zip(*_in_reading_order(branches), strict=True)
        *tests, last = (sentence(schema, condition) for condition in conditions)
        headings = [*(f"elif {test}:" for test in tests), f"else:  # {last}"]
        if is_blended(branches):
            yield depth, f"if {is_missing(schema, conditions[0].feature)}:"
            yield depth + 1, BLEND_LINE
        else:
            headings[0] = f"if {tests[0]}:"
        below = zip(children, headings, strict=True)
        pending.extend(reversed([(child, depth + 1, heading) for child, heading in below]))


def _in_reading_order(branches: Branches) -> Branches:
    """Put the branch that names its levels before the one that takes all the rest."""
    _, first = branches[0]
    return branches[::-1] if first.operator == "not in" else branches
