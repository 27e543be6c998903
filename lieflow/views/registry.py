"""Building a view-synthesis model from the name of its kind."""

from collections.abc import Mapping
from importlib import import_module
from typing import Any

import torch
from torch import nn

from lieflow.config.base import parse_settings
from lieflow.config.views import get_view_module
from lieflow.views.base import Task, ViewModel


def build_model(kind: str, task: Task, settings: Mapping[str, Any]) -> ViewModel:
    """Return an untrained model of `kind`.

    Raises
    ------
    InputError
        If `kind` is unknown, or `settings` are invalid for it or for `task.size`.
    """
    model_class: type[ViewModel] = import_module(get_view_module(kind)).METHOD
    model = model_class(task, parse_settings(model_class.settings_class, settings, kind))
    for layer in model.modules():
        if isinstance(layer, nn.Conv2d | nn.ConvTranspose2d):  # the faster memory layout
            layer.weight.data = layer.weight.data.to(memory_format=torch.channels_last)
    return model
