"""The paper's network for synthetic shapes (Appendix C)."""

import torch
from torch import Tensor, nn

from lieflow.config.symmetry import MLPSettings
from lieflow.encoders import Encoder
from lieflow.encoders.encoding import Encoding
from lieflow.networks.layers import MIN_AUTOCAST_WIDTH, AutocastSequential, build_mlp, embed_times


class TimeMLP(nn.Module):
    """An MLP on the flattened cloud and a time embedding of the same size."""

    def __init__(self, encoder: Encoder, output_size: int, settings: MLPSettings) -> None:
        super().__init__()
        self.width = width = settings.width
        input_size = encoder.vector_count * encoder.group.space
        autocast = width >= MIN_AUTOCAST_WIDTH
        self.clock = nn.Sequential(  # projects the time embedding
            AutocastSequential(nn.Linear(width, width), nn.ReLU(), enabled=autocast),
            nn.Linear(width, input_size),
        )
        sizes = (2 * input_size, *[width] * settings.depth, output_size)
        first, *hidden, last = build_mlp(*sizes, activation=nn.ReLU)
        self.layers = nn.Sequential(first, AutocastSequential(*hidden, enabled=autocast), last)

    def forward(self, x: Encoding, t: Tensor) -> Tensor:
        time_embedding = self.clock(embed_times(t, self.width))
        return self.layers(torch.cat([x.vectors.flatten(1).float(), time_embedding], 1))
