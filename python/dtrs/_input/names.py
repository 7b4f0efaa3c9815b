"""Column labels, and finding a model's columns in another table."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

from dtrs._utils.warnings import warn

_NAMES_SHOWN = 5


@dataclass(frozen=True)
class Labels:
    """A frame's column labels as text. As in scikit-learn, only strings count as feature names."""

    texts: list[str]
    are_names: bool
    has_replaced_spaces: bool = False  # LightGBM writes an underscore for each space.

    def spelt(self, given: "Labels") -> "Labels":
        """Return another table's labels as these would have been written."""
        if not self.has_replaced_spaces:
            return given
        texts = [text.replace(" ", "_") for text in given.texts]
        return Labels(_distinct(texts), given.are_names)

    def with_spelt_keys(self, row: dict[str, Any]) -> dict[str, Any]:
        """Return a row whose keys are as these labels would have been written."""
        keys = self.spelt(Labels(list(row), are_names=True)).texts
        return dict(zip(keys, row.values(), strict=True))


def read_labels(labels: list[Any] | None) -> Labels | None:
    if labels is None:
        return None
    texts = _distinct(list(map(str, labels)))
    return Labels(texts, any(isinstance(label, str) for label in labels))


def _distinct(texts: list[str]) -> list[str]:
    if len(set(texts)) < len(texts):
        repeated = [text for text, count in Counter(texts).items() if count > 1]
        raise ValueError(
            f"X has duplicate column names: {repeated}. Give each column a distinct name."
        )
    return texts


def match(
    fitted: Labels | None, given: Labels | None, n_fitted: int, n_given: int, estimator: str | None
) -> Sequence[int]:
    """Return each fitted column's position in the given table. Without `estimator`, never warn."""
    if fitted and given:
        given = fitted.spelt(given)
        if fitted.texts == given.texts:
            return range(n_fitted)
        positions = {text: position for position, text in enumerate(given.texts)}
        # Labels such as 0, 1, 2 are mere positions, and would hide a column added in front.
        may_select = fitted.are_names or n_given == n_fitted
        if may_select and all(text in positions for text in fitted.texts):
            return [positions[text] for text in fitted.texts]
        if fitted.are_names and given.are_names:
            raise ValueError(_mismatch(set(fitted.texts), set(given.texts)))

    had_names, has_names = (labels is not None and labels.are_names for labels in (fitted, given))
    if estimator and had_names != has_names:
        # These start as scikit-learn's warnings do, so that users' filters catch both.
        if has_names:
            difference = f"X has feature names, but {estimator} was fitted without any"
        else:
            difference = f"X does not have valid feature names, but {estimator} has some"
        warn(f"{difference}. The columns are taken by position.")
    if n_given != n_fitted:
        raise ValueError(
            f"X has {n_given} features, but {estimator or 'the model'} is expecting {n_fitted} "
            "features as input."
        )
    return range(n_fitted)


def _mismatch(fitted: set[str], given: set[str]) -> str:
    # scikit-learn's estimator checks match all of this.
    lines = ["The feature names should match those that were passed during fit."]
    for heading, names in [
        ("Feature names unseen at fit time:", sorted(given - fitted)),
        ("Feature names seen at fit time, yet now missing:", sorted(fitted - given)),
    ]:
        shown = names if len(names) <= _NAMES_SHOWN else [*names[:_NAMES_SHOWN], "..."]
        if shown:
            lines += [heading, *(f"- {name}" for name in shown)]
    return "\n".join(lines) + "\n"
