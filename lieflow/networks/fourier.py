"""The default network for the encoders `frames` and `points`."""

import torch
from torch import Tensor, nn

from lieflow.config.symmetry import FourierSettings
from lieflow.encoders import Encoder
from lieflow.encoders.encoding import Encoding
from lieflow.networks.layers import build_mlp

LABEL_EMBEDDING_SIZE = 8


class FourierMLP(nn.Module):
    """An MLP on random Fourier features, because near t = 1 the field is a sawtooth."""

    waves: Tensor  # frequencies of the input features
    ticks: Tensor  # frequencies of the time

    def __init__(self, encoder: Encoder, output_size: int, settings: FourierSettings) -> None:
        super().__init__()
        self.compute_features, feature_count = encoder.compute_features, encoder.feature_count
        self.register_buffer("waves", settings.scale * torch.randn(feature_count, settings.waves))
        self.register_buffer("ticks", torch.tensor([0.25, 0.5, 1, 2]))
        self.codes = nn.Parameter(torch.zeros(encoder.labels + 1, LABEL_EMBEDDING_SIZE))
        input_size = feature_count + LABEL_EMBEDDING_SIZE + 2 * (settings.waves + len(self.ticks))
        self.layers = build_mlp(input_size, *[settings.width] * settings.depth, output_size)

    def forward(self, x: Encoding, t: Tensor) -> Tensor:
        features = self.compute_features(x)
        # The field's gradient grows as 1 / (1 - t), so time is embedded on a logarithmic scale.
        phase = torch.cat([features @ self.waves, (1.01 - t).log() * self.ticks], 1)
        label_embedding = nn.functional.embedding(x.labels, self.codes)
        return self.layers(torch.cat([features, label_embedding, phase.sin(), phase.cos()], 1))
