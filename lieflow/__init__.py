"""Find the symmetry group of data by flow matching on a Lie group."""

from importlib import import_module
from typing import TYPE_CHECKING

from lieflow.errors import InputError

__all__ = ["InputError", "Symmetry", "discover", "fit", "load"]

if TYPE_CHECKING:
    from lieflow.api import fit
    from lieflow.discovery import Symmetry, discover
    from lieflow.loading import load
else:
    # Imported on first use: torch takes seconds to load, and most commands do not need it.
    _MODULES = {"Symmetry": "discovery", "discover": "discovery", "fit": "api", "load": "loading"}

    def __getattr__(name: str) -> object:
        if name not in _MODULES:
            raise AttributeError(f"module 'lieflow' has no attribute {name!r}")
        return getattr(import_module(f"lieflow.{_MODULES[name]}"), name)
