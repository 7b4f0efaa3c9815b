"""Importing the libraries that only some features need."""

from importlib import import_module
from types import ModuleType


def require(module: str, purpose: str, extra: str = "all") -> ModuleType:
    """Import a module, or say in one line what to install."""
    try:
        return import_module(module)
    except ModuleNotFoundError as error:
        raise ImportError(f'{purpose} needs {error.name}: pip install "dtrs[{extra}]"') from None
