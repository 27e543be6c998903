"""The paper's network for ModelNet10 (Appendix C)."""

from copy import deepcopy

import torch
from torch import Tensor, nn

from lieflow.config.symmetry import TransformerSettings
from lieflow.encoders import Encoder
from lieflow.encoders.encoding import Encoding
from lieflow.networks.layers import MIN_AUTOCAST_WIDTH, AutocastSequential, build_mlp, embed_times


class Transformer(nn.Module):
    """A pre-norm transformer encoder with one token for each point, then mean pooling."""

    def __init__(self, encoder: Encoder, output_size: int, settings: TransformerSettings) -> None:
        super().__init__()
        width, self.time_size = settings.width, settings.clock
        self.clock = build_mlp(self.time_size, width, self.time_size, activation=nn.ReLU)
        self.embed = nn.Linear(encoder.group.space + self.time_size, width)
        self.places = nn.Parameter(0.02 * torch.randn(encoder.vector_count, width))  # positional
        block = nn.TransformerEncoderLayer(
            width, settings.heads, 4 * width, activation="gelu", batch_first=True, norm_first=True
        )
        # Copies of one block, as nn.TransformerEncoder makes them.
        blocks = [deepcopy(block) for _ in range(settings.depth)]
        self.blocks = AutocastSequential(*blocks, enabled=width >= MIN_AUTOCAST_WIDTH)
        self.head = build_mlp(width, width, width, output_size, activation=nn.ReLU)
        for module in self.modules():
            if isinstance(module, nn.Linear):
                nn.init.xavier_uniform_(module.weight)
                nn.init.zeros_(module.bias)

    def forward(self, x: Encoding, t: Tensor) -> Tensor:
        time_embedding = self.clock(embed_times(t, self.time_size))
        time_embedding = time_embedding[:, None].expand(-1, len(self.places), -1)
        tokens = self.embed(torch.cat([x.vectors.float(), time_embedding], -1)) + self.places
        return self.head(self.blocks(tokens).mean(1))
