"""What a picture calls features, classes and impurity."""

from collections.abc import Iterable, Mapping
from typing import Any

from numpy.typing import NDArray

from dtrs._model.wording import literal
from dtrs._show.pictures.lettering import visible


def name_features(names: Iterable[Any] | None, count: int) -> list[str]:
    if names is None:
        return [f"x[{feature}]" for feature in range(count)]
    return _checked("feature_names", names, count)


def name_classes(
    classes: list[NDArray[Any]], given: Iterable[Any] | None, target: str | None
) -> list[list[str]]:
    """Name each output's classes. A bare 0 or True says little, so it gets the target's name."""

    def name(label: Any, output: int) -> str:
        if isinstance(given, Mapping) and label in given:
            return visible(str(given[label]))
        words = str(label) if isinstance(label, str) and label.strip() else literal(label)
        if len(classes) > 1:
            return visible(f"y[{output}] = {words}")
        if target and not isinstance(label, str):
            return visible(f"{target} = {words}")
        return visible(words)

    if given is not None and not classes:
        raise ValueError("class_names is for classifiers, and this tree predicts numbers.")
    if given is None or isinstance(given, Mapping):
        return [[name(label, output) for label in labels] for output, labels in enumerate(classes)]
    if len(classes) > 1:
        raise ValueError("With several outputs, class_names must be a dict from label to name.")
    return [_checked("class_names", given, len(classes[0]))]


def name_impurity(criterion: str) -> str:
    return criterion.replace("_", " ")


def _checked(parameter: str, names: Iterable[Any], count: int) -> list[str]:
    texts = [visible(str(name)) for name in names]
    if isinstance(names, str) or len(texts) != count:
        raise ValueError(f"{parameter} must be a list of {count} names. Got {names!r}.")
    return texts
