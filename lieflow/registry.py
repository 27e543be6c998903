"""Construction of a symmetry method from its kind and settings."""

from importlib import import_module

from lieflow.config.base import RawConfig, check_keywords, parse_settings
from lieflow.config.groups import Hypothesis
from lieflow.config.symmetry import SETTINGS_CLASSES, get_method_module
from lieflow.method import Method


def build_method(kind: str, hypothesis: Hypothesis, points: int, settings: RawConfig) -> Method:
    """Return an untrained model. The parameters are the keys of a checkpoint's `origin`.

    Parameters
    ----------
    kind
        Selects the module whose `METHOD` is the class.
    hypothesis
        The name of the hypothesis group, or its settings.
    points
        The number of points in a cloud.
    settings
        Validated and passed as one object if `kind` has a settings class, else as keywords.

    Raises
    ------
    InputError
        If `kind`, `hypothesis` or a setting is invalid.
    """
    method_class = import_module(get_method_module(kind)).METHOD
    model: Method
    if kind in SETTINGS_CLASSES:
        model = method_class(hypothesis, points, parse_settings(SETTINGS_CLASSES[kind], settings))
    else:
        check_keywords(kind, method_class, (hypothesis, points), settings)
        model = method_class(hypothesis, points, **settings)
    model.origin = {"kind": kind, "hypothesis": hypothesis, "points": points, "settings": settings}
    return model
