"""Building blocks that the networks of both papers share."""

from itertools import pairwise

import torch
from torch import Tensor, nn

from lieflow.training.devices import use_mixed_precision

MIN_AUTOCAST_WIDTH = 256  # from this width, matrix products dominate and bfloat16 is faster


class AutocastSequential(nn.Sequential):
    """Layers that run in bfloat16 if `enabled` and the device has it. The output is float32."""

    def __init__(self, *layers: nn.Module, enabled: bool = True) -> None:
        super().__init__(*layers)
        self.enabled = enabled

    def forward(self, x: Tensor) -> Tensor:
        if not self.enabled:
            return super().forward(x)
        with use_mixed_precision(x.device):
            return super().forward(x).float()


def build_mlp(*sizes: int, activation: type[nn.Module] = nn.SiLU) -> nn.Sequential:
    """Return linear layers between consecutive `sizes`, with no activation after the last."""
    layers = [layer for pair in pairwise(sizes) for layer in (nn.Linear(*pair), activation())]
    return nn.Sequential(*layers[:-1])


def embed_times(t: Tensor, size: int) -> Tensor:
    """Return the (n, size) sinusoidal embedding of (n, 1) times."""
    phase = t * torch.logspace(0, -4, size // 2, device=t.device)
    return torch.cat([phase.sin(), phase.cos()], -1)
