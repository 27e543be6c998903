"""Torch modules that give a network a discovered symmetry: by augmentation, or by averaging."""

import torch
from torch import Tensor, nn

from lieflow.discovery.actions import get_label_rank, transform_labels
from lieflow.discovery.record import DEFAULT_SCALE, SymmetryRecord
from lieflow.errors import InputError


class Augmentation(nn.Module):
    """Apply an independent random element to each cloud of (..., points, d), from torch's seed.

    Missing points, which are zero, stay zero. In `eval` mode the clouds are returned unchanged.
    `scale` is that of `Symmetry.sample`.
    """

    def __init__(self, symmetry: SymmetryRecord, scale: float = DEFAULT_SCALE) -> None:
        super().__init__()
        self.symmetry, self.scale = symmetry, scale

    def forward(
        self, clouds: Tensor, labels: Tensor | None = None
    ) -> Tensor | tuple[Tensor, Tensor]:
        """Return the moved clouds, and `labels` as the symmetry's `label_kind` moves them."""
        size, rank = len(self.symmetry.centre), get_label_rank(self.symmetry.label_kind or "scalar")
        _check_clouds(clouds, size)
        batch = clouds.shape[:-2]
        if labels is not None:
            _check_labels(labels, batch, size, rank, "labels")
        if self.training:
            samples = self.symmetry.sample(batch.numel(), int(torch.randint(2**62, ())), self.scale)
            elements = clouds.new_tensor(samples).reshape(*batch, size, size)
            clouds = _move_clouds(elements, clouds, clouds.new_tensor(self.symmetry.centre))
            if labels is not None and rank:
                labels = transform_labels(elements.to(labels), labels, rank)
        return clouds if labels is None else (clouds, labels)


class GroupAverage(nn.Module):
    """The mean of g^-1 network(g x) over a fixed set of elements g. See `Symmetry.average`."""

    elements: Tensor
    inverses: Tensor
    centre: Tensor

    def __init__(
        self, symmetry: SymmetryRecord, network: nn.Module, output_kind: str, count: int | None
    ) -> None:
        super().__init__()
        self.network, self.output_rank = network, get_label_rank(output_kind, "output_kind")
        elements = torch.tensor(symmetry.discretize(count))
        self.register_buffer("elements", elements.float())
        self.register_buffer("inverses", elements.inverse().float())
        self.register_buffer("centre", torch.tensor(symmetry.centre).float())

    def forward(self, clouds: Tensor) -> Tensor:
        """Map (n, points, d) `clouds` to the network's (n, ...) outputs, in one call of it."""
        size = len(self.centre)
        _check_clouds(clouds, size)
        moved = _move_clouds(
            self.elements.to(clouds), clouds[..., None, :, :], self.centre.to(clouds)
        )
        outputs = self.network(moved.flatten(0, -3))
        batch = moved.shape[:-2]
        _check_labels(outputs, (batch.numel(),), size, self.output_rank, "the network's outputs")
        outputs = outputs.unflatten(0, batch)
        inverses = self.inverses.to(outputs).expand(*batch, size, size)
        return transform_labels(inverses, outputs, self.output_rank).mean(len(batch) - 1)


def _move_clouds(elements: Tensor, clouds: Tensor, centre: Tensor) -> Tensor:
    return ((clouds - centre) @ elements.mT + centre) * clouds.any(-1, keepdim=True)


def _check_clouds(clouds: Tensor, size: int) -> None:
    if clouds.ndim < 2 or clouds.shape[-1] != size or not clouds.is_floating_point():
        raise InputError(
            f"Expected floats of shape (..., points, {size}), "
            f"not {clouds.dtype} of shape {tuple(clouds.shape)}."
        )


def _check_labels(labels: Tensor, batch: tuple[int, ...], size: int, rank: int, name: str) -> None:
    rest = labels.shape[len(batch) :]
    if labels.shape[: len(batch)] != batch or (rank and rest[-rank:] != (size,) * rank):
        expected = ", ".join(map(str, [*batch, "...", *[size] * rank]))
        raise InputError(f"Expected {name} of shape ({expected}), not {tuple(labels.shape)}.")
