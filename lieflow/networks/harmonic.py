"""The default network, which reads the steerable encoder's features."""

import torch
from torch import Tensor, nn

from lieflow.encoders.encoding import Encoding
from lieflow.encoders.steerable import Steerable
from lieflow.networks.layers import build_mlp

INPUT_GAIN = 4.0  # a significant block has norm 1, and most blocks are zero


class HarmonicMLP(nn.Module):
    """An MLP on harmonics, which are Fourier features on the group, the time and the bag size."""

    ticks: Tensor  # frequencies of the time

    def __init__(self, encoder: Steerable, output_size: int, width: int, depth: int) -> None:
        super().__init__()
        # A bound method, so that the encoder's parameters do not become this network's.
        self.compute_features = encoder.compute_features
        self.register_buffer("ticks", torch.tensor([0.25, 0.5, 1, 2]))
        input_size = encoder.feature_count + 2 * len(self.ticks) + 1
        self.layers = build_mlp(input_size, *[width] * depth, output_size)

    def forward(self, x: Encoding, t: Tensor) -> Tensor:
        phase = (1.01 - t).log() * self.ticks
        noise_level = (x.labels[:, None] + 1).rsqrt()
        inputs = [INPUT_GAIN * self.compute_features(x), phase.sin(), phase.cos(), noise_level]
        # The remaining displacement shrinks with 1 - t, and its error should too.
        output: Tensor = self.layers(torch.cat(inputs, 1)) * (1.05 - t).sqrt()
        return output
