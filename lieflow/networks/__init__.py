"""Networks that map an encoded cloud and a time to a vector."""

from importlib import import_module
from typing import Any

from torch import nn

from lieflow.config.base import Settings, check_keywords, parse_settings
from lieflow.config.symmetry import (
    FourierSettings,
    MLPSettings,
    TransformerSettings,
    list_custom_networks,
)
from lieflow.encoders import Encoder
from lieflow.encoders.steerable import Steerable
from lieflow.errors import InputError, get_option
from lieflow.networks.fourier import FourierMLP
from lieflow.networks.harmonic import HarmonicMLP
from lieflow.networks.mlp import TimeMLP
from lieflow.networks.transformer import Transformer

_NETWORKS: dict[str, tuple[type[nn.Module], type[Settings]]] = {
    "fourier": (FourierMLP, FourierSettings),
    "mlp": (TimeMLP, MLPSettings),
    "transformer": (Transformer, TransformerSettings),
}


def build_network(encoder: Encoder, outputs: int, kind: str, **settings: Any) -> nn.Module:
    """Return a network from an `Encoding` of n clouds and (n, 1) times to (n, `outputs`).

    `kind` and `settings` are the keys of a `network` entry in the config. A user's `kind` names a
    module of this package, whose `NETWORK` is called with `(encoder, outputs, **settings)`.

    Raises
    ------
    InputError
        If `kind` or a setting is invalid.
    """
    if kind in list_custom_networks():
        constructor = import_module(f"{__name__}.{kind}").NETWORK
        check_keywords(f"network {kind}", constructor, (encoder, outputs), settings)
        return constructor(encoder, outputs, **settings)
    network_class, settings_class = get_option(_NETWORKS, kind, "network")
    parsed = parse_settings(settings_class, settings, "network")
    if not isinstance(encoder, Steerable):
        return network_class(encoder, outputs, parsed)
    if not isinstance(parsed, FourierSettings):
        raise InputError(
            f"The network {kind!r} reads coordinates. Set `encoder` to `points` or `frames`."
        )
    return HarmonicMLP(encoder, outputs, parsed.width, parsed.depth)
