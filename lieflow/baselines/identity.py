"""A baseline that always returns the identity, as a collapsed method does."""

import torch
from torch import Tensor

from lieflow.baselines.uniform import Uniform
from lieflow.encoders.encoding import Encoding


class Identity(Uniform):
    def draw(self, x: Encoding) -> Tensor:
        return torch.eye(self.group.space, device=x.device).expand(len(x), -1, -1)


METHOD = Identity
