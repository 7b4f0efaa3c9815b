"""Model files: `container` frames the bytes, `values` and `records` say what they mean."""

from dtrs._storage.saving import Saveable, load

__all__ = ["Saveable", "load"]
