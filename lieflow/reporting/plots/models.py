"""Model loading, kept apart so that only the figures that run a model depend on its code."""

from lieflow.api import load
from lieflow.errors import InputError
from lieflow.flow.model import LieFlow
from lieflow.reporting.plots.panels import Panel


def load_flow(panel: Panel) -> LieFlow:
    """Load the panel's `model` on the CPU.

    Raises
    ------
    InputError
        If the model is not a LieFlow model.
    """
    model = load(panel.files["model"], "cpu")
    if not isinstance(model, LieFlow):
        raise InputError(
            f"Panel {panel.label!r} needs a method of kind 'lieflow', "
            f"but its model is {type(model).__name__}."
        )
    return model
