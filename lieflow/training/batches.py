"""Minibatch indices, drawn with replacement or by shuffled epochs."""

import math
from typing import Literal

import torch
from torch import Tensor


class BatchSampler:
    """Indices of `batch_size` of `row_count` rows. Pass `prepare_step` to the `Objective`.

    With `epochs`, each epoch is a permutation that depends only on torch's initial seed and the
    epoch number, so a resumed run has the same batches. The last batch is filled from the start
    of the permutation, because a CUDA graph needs a fixed shape.
    """

    def __init__(
        self,
        row_count: int,
        batch_size: int,
        mode: Literal["replacement", "epochs"],
        device: torch.device,
    ) -> None:
        self.row_count, self.batch_size, self.mode = row_count, batch_size, mode
        self._indices = torch.zeros(batch_size, dtype=torch.long, device=device)
        self._seed = torch.initial_seed()
        self._epoch = -1
        self._batches = self._indices[None]

    def prepare_step(self, step: int) -> None:
        """Select the batch of the zero-based `step`."""
        if self.mode == "replacement":
            return
        batch_count = math.ceil(self.row_count / self.batch_size)
        epoch, batch_index = divmod(step, batch_count)
        if epoch != self._epoch:
            device = self._indices.device
            generator = torch.Generator(device).manual_seed(hash((self._seed, epoch)))
            order = torch.randperm(self.row_count, generator=generator, device=device)
            positions = torch.arange(batch_count * self.batch_size, device=device)
            self._epoch, self._batches = (
                epoch,
                order[positions % self.row_count].view(batch_count, -1),
            )
        self._indices.copy_(self._batches[batch_index])

    def sample_indices(self) -> Tensor:
        """Return the (batch_size,) indices of the current step."""
        if self.mode == "replacement":
            return torch.randint(self.row_count, (self.batch_size,), device=self._indices.device)
        return self._indices
