"""`dtrs.load`, which stands above every estimator because a file may hold any of them."""

import os
from typing import Any

# Importing these registers their estimators with the file format.
from dtrs import _importing, ensemble, tree  # noqa: F401
from dtrs._storage import read_estimator


def load(path: str | os.PathLike[str]) -> Any:
    """Open a file that an estimator's `save` wrote, in this release or an earlier one.

    No code from the file is run.

    Parameters
    ----------
    path : str or path-like
        The model file.

    Returns
    -------
    estimator : object
        The fitted estimator, of the class that was saved.

    Raises
    ------
    ValueError
        If the file is not a model, is truncated or altered, or needs a newer dtrs.
    """
    return read_estimator(path)
