"""The output of an encoder, and the identity encoder."""

from dataclasses import dataclass, replace
from typing import Self

import torch
from torch import Tensor, nn

from lieflow.groups.base import Group


@dataclass(frozen=True)
class Encoding:
    """A batch of n clouds: (n, k, d) equivariant `vectors` and (n,) invariant integer `labels`."""

    vectors: Tensor
    labels: Tensor

    def __len__(self) -> int:
        return len(self.vectors)

    def __getitem__(self, indices: Tensor | slice) -> Self:
        return replace(self, **{name: values[indices] for name, values in vars(self).items()})

    @property
    def device(self) -> torch.device:
        return self.vectors.device

    def draw(self, n: int) -> Self:
        """Sample `n` of the clouds, with replacement."""
        return self[torch.randint(len(self), (n,), device=self.device)]

    def unlabelled(self) -> Self:
        """Return the same vectors with every label set to 0."""
        return replace(self, labels=torch.zeros_like(self.labels))

    def add_noise(self, deviation: float) -> Self:
        """Add Gaussian noise to the learnt features, of which this class has none."""
        return self

    def moved(self, elements: Tensor) -> Self:
        """Return g x, for (n, d, d) `elements` g."""
        return replace(self, vectors=self.vectors @ elements.mT.to(self.vectors.dtype))


class VectorEncoder(nn.Module):
    """The base class of encoders whose output is `vector_count` vectors and a label."""

    def __init__(self, group: Group, vector_count: int) -> None:
        super().__init__()
        self.group, self.vector_count = group, vector_count

    @property
    def feature_count(self) -> int:
        """The width of the result of `compute_features`."""
        example = torch.eye(self.vector_count, self.group.space)[None]
        return self.group.compute_features(example).shape[1]

    def compute_features(self, x: Encoding) -> Tensor:
        """Return the (len(x), feature_count) input of a network."""
        return self.group.compute_features(x.vectors)


class Points(VectorEncoder):
    """The paper's encoder: the vectors are the points, and all clouds have the label 0."""

    labels = 1  # the number of labels

    def fit(self, clouds: Tensor) -> None:
        """Do nothing: this encoder has no state."""

    def forward(self, clouds: Tensor) -> Encoding:
        labels = clouds.new_zeros(len(clouds), dtype=torch.long)
        return Encoding(clouds.to(self.group.dtype), labels)
