"""What exports call their results."""

from dtrs._model import FittedModel


def output_names(model: FittedModel, stem: str) -> list[str]:
    """Return the stem alone for one output, and numbered for several."""
    count = len(model.widths)
    return [stem] if count == 1 else [f"{stem}_{output}" for output in range(count)]
