"""A tree as text, laid out as scikit-learn's `export_text` does."""

from collections.abc import Iterable, Iterator

from dtrs._model import FittedModel
from dtrs._model.comparisons import is_blended
from dtrs._model.wording import feature_name, is_missing, sentence
from dtrs._show.node_summary import predictions
from dtrs._show.sklearn_common import class_shares, class_texts, renamed_features, respell_operator
from dtrs._utils.table import printable


def sklearn_text(
    model: FittedModel,
    *,
    feature_names: Iterable[str] | None,
    class_names: Iterable[str] | None,
    max_depth: int | None,
    spacing: int,
    decimals: int,
    show_weights: bool,
) -> str:
    tree = model.tree
    if feature_names is None and tree.schema.names is None:
        feature_names = [f"feature_{feature}" for feature in range(tree.n_features)]
    schema = renamed_features(tree.schema, feature_names)
    classes = class_texts(model.classes, class_names)

    def numbers(values: Iterable[float]) -> str:
        return f"[{', '.join(f'{value:.{decimals}f}' for value in values)}]"

    def leaf(node: int) -> str:
        answers = predictions(tree, node, classes)
        if not classes:
            return f"value: {numbers(answers)}"
        answer = f"class: {', '.join(answers)}"
        if not show_weights:
            return answer
        weights = class_shares(tree, node, tree.weighted_n_node_samples[node])
        return f"weights: {', '.join(map(numbers, weights))} {answer}"

    def lines() -> Iterator[tuple[int, str]]:
        _, _, heights = tree.core.subtrees()
        # Each node waits with its depth and the line that leads to it.
        pending = [(0, 0, "")]
        while pending:
            node, depth, heading = pending.pop()
            if heading:
                yield depth - 1, heading
            branches = tree.core.branches_of(node)
            if not branches:
                yield depth, leaf(node)
            elif max_depth is not None and depth > max_depth:
                yield depth, f"truncated branch of depth {heights[node]}"
            else:
                feature = tree.feature[node]
                if is_blended(branches):
                    yield depth, is_missing(schema, feature)
                    yield depth + 1, "blend the branches below by their rows"
                name = printable(feature_name(schema, feature))
                for child, condition in reversed(branches):
                    test = sentence(schema, condition, decimals)
                    pending.append((child, depth + 1, respell_operator(test, name, "> ", ">  ")))

    indent, marker = "|" + " " * spacing, "|" + "-" * spacing
    return "".join(f"{indent * depth}{marker} {line}\n" for depth, line in lines())
