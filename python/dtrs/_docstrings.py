"""Class docstrings, assembled from an entry per parameter and attribute."""

import re
from collections.abc import Callable
from inspect import cleandoc, signature
from typing import TypeVar

_Class = TypeVar("_Class", bound=type)

_ENTRY = re.compile(r"^(\w+) : (.*)\n((?:    .*\n)+)", re.MULTILINE)
_FEATURES = "feature_importances_ feature_names_in_ is_categorical_ n_features_in_"


def from_entries(*texts: str, attributes: str) -> Callable[[_Class], _Class]:
    """Fill a docstring's `{parameters}` from the signature, and `{attributes}` from those named.

    An entry in a later text replaces that of the same name in an earlier one.
    """
    entries = {name: (kind, body) for text in texts for name, kind, body in _ENTRY.findall(text)}

    def describe(name: str, suffix: str = "") -> str:
        kind, body = entries[name]
        return f"{name} : {kind}{suffix}\n{body}"

    def fill(cls: _Class) -> _Class:
        if cls.__doc__ and "{parameters}" in cls.__doc__:  # `python -OO` drops docstrings.
            given = signature(cls).parameters.values()
            cls.__doc__ = cleandoc(cls.__doc__).format(
                parameters="".join(describe(p.name, f", default={p.default!r}") for p in given),
                attributes="".join(map(describe, sorted(f"{attributes} {_FEATURES}".split()))),
            )
            cls.__doc__ = cls.__doc__.replace("\n\n\n", "\n\n")
        return cls

    return fill
