"""A tree as indented if/else text."""

from collections.abc import Iterator

from dtrs._input import Schema
from dtrs._model import FittedModel
from dtrs._model.comparisons import Branches, is_blended
from dtrs._model.wording import literal, sentence
from dtrs._native import Condition
from dtrs._show.node_summary import predictions, size, support

_INDENT = "    "


def to_text(model: FittedModel, max_depth: int | None) -> str:
    return "\n".join(_INDENT * depth + line for depth, line in _lines(model, max_depth))


def _lines(model: FittedModel, max_depth: int | None) -> Iterator[tuple[int, str]]:
    """Yield each line with its depth."""
    tree, schema, classes = model.tree, model.schema, model.classes
    # Each node waits with its depth and the line that leads to it. None stands for a blend.
    pending: list[tuple[int | None, int, str]] = [(0, 0, "")]
    while pending:
        node, depth, heading = pending.pop()
        if heading:
            yield depth - 1, heading
        if node is None:
            yield depth, "blend the branches above by their rows"
            continue
        branches = tree.core.branches_of(node)
        if not branches:
            answer = ", ".join(map(literal, predictions(tree, node, classes)))
            yield depth, f"predict {answer}  # {support(tree, node, classes)}"
            continue
        if depth == max_depth:
            yield depth, f"...  # more tests, on {size(tree, node)}"
            continue
        tested = _in_reading_order(branches)
        last_child = None if is_blended(branches) else tested.pop()[0]
        below = [
            (child, depth + 1, f"{'elif' if position else 'if'} {_test(schema, condition)}:")
            for position, (child, condition) in enumerate(tested)
        ]
        pending.extend([(last_child, depth + 1, "else:"), *reversed(below)])


def _in_reading_order(branches: Branches) -> Branches:
    """Put last the branch that takes every level without a name, or else the missing values."""

    def takes_the_rest(branch: tuple[int, Condition]) -> tuple[bool, bool]:
        _, condition = branch
        return condition.operator == "not in", condition.missing == "included"

    return sorted(branches, key=takes_the_rest)


def _test(schema: Schema, condition: Condition) -> str:
    """Word a condition so that no reader could take a missing value to meet it by mistake."""
    text = sentence(schema, condition)
    if condition.operator != "not in":
        return text
    return f"{text} and {sentence(schema, condition._replace(operator='any'))}"
