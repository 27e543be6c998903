"""From a user's clouds or object to a named group, with a verdict and its evidence."""

from lieflow.discovery.pipeline import discover
from lieflow.discovery.result import Symmetry

__all__ = ["Symmetry", "discover"]
