"""Classical alignment, with no training: register clouds of one shape, and cluster the poses."""

import torch
from torch import Tensor

from lieflow.config.groups import Hypothesis
from lieflow.config.symmetry import AlignSettings
from lieflow.encoders.encoding import Encoding
from lieflow.groups.hypotheses import hypothesis_group
from lieflow.method import Method
from lieflow.training import Trainer

MAX_NEIGHBOURS = 10_000
CHUNK_SIZE = 512


class Align(Method):
    """A cloud's pose relative to another cloud of its shape is already a group element.

    Mean shift then removes noise. It contracts the poses onto the elements of a finite group, or
    onto the circle of a continuous one.
    """

    elements: Tensor

    def __init__(self, hypothesis: Hypothesis, point_count: int, settings: AlignSettings) -> None:
        super().__init__(hypothesis_group(hypothesis), point_count, "frames")
        self.settings = settings
        d = self.group.space
        self.register_buffer("elements", torch.zeros(settings.kept, d, d))

    def learn(self, data: Encoding, trainer: Trainer) -> None:
        # Without replacement, because resampling would add its variance to W1.
        frames = data.vectors[torch.randperm(len(data), device=data.device)].mT.float()
        elements, neighbours = frames[: len(self.elements)], frames[:MAX_NEIGHBOURS]
        for _ in range(self.settings.rounds):
            chunks = elements.split(CHUNK_SIZE)
            elements = torch.cat([self._compute_local_means(chunk, neighbours) for chunk in chunks])
        indices = torch.arange(len(self.elements), device=data.device) % len(frames)
        self.elements.copy_(elements[indices])

    def draw(self, x: Encoding) -> Tensor:
        # Relative to a second element, as the flow's samples are relative to their own cloud.
        indices = torch.randint(len(self.elements), (2, len(x)), device=x.device)
        targets, sources = self.elements[indices]
        return targets @ sources.inverse()

    def _compute_local_means(self, centres: Tensor, frames: Tensor) -> Tensor:
        """Return the mean of the `frames` near each centre, projected onto the group."""
        is_near = torch.cdist(centres.flatten(1), frames.flatten(1)) < self.settings.radius
        total = (is_near.float() @ frames.flatten(1)).view_as(centres) + centres
        mean = total / (is_near.sum(1) + 1)[:, None, None]
        identity = torch.eye(self.group.space, device=centres.device).expand_as(mean)
        return self.group.register_clouds(identity, mean.mT)


METHOD = Align
