"""One training step: each objective's loss, backward pass, clipping and optimiser update."""

import math
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from functools import partial
from typing import Any

import torch
from torch import Tensor, nn
from torch.optim import AdamW, Optimizer
from torch.optim.lr_scheduler import LambdaLR

from lieflow.errors import get_option
from lieflow.training.cuda_graph import GraphedFunction

WARMUP_FRACTION = 0.1


def compute_one_cycle_factor(progress: float) -> float:
    """Return the factor of a linear warm-up and cosine decay, for `progress` in [0, 1]."""
    if progress < WARMUP_FRACTION:
        return progress / WARMUP_FRACTION
    return (1 + math.cos(math.pi * (progress - WARMUP_FRACTION) / (1 - WARMUP_FRACTION))) / 2


RATE_SCHEDULES: dict[str, Callable[[float], float]] = {
    "constant": lambda progress: 1.0,
    "one_cycle": compute_one_cycle_factor,
}


@dataclass(frozen=True)
class Objective:
    """A loss and its optimiser.

    Parameters
    ----------
    loss
        Samples a batch and returns a scalar.
    parameters
        The tensors that it trains.
    learning_rate
        The peak of the schedule.
    rate_schedule
        `one_cycle` or `constant`.
    weight_decay
        AdamW's decoupled weight decay.
    betas
        The decay rates of AdamW's two moments.
    clip
        The largest gradient norm, or None for no clipping.
    prepare
        Called with the zero-based step before `loss`. It may update tensors in place.
    capturable
        Declares that `loss` may be replayed as a CUDA graph: its shapes are fixed, it samples on
        the device, and it reads no Python value that changes between steps.
    optimiser_class
        Takes AdamW's `lr`, `betas` and `weight_decay`. None is AdamW. If it has a `prepare_step`
        method, that is called like `prepare`.
    """

    loss: Callable[[], Tensor]
    parameters: Iterable[Tensor]
    learning_rate: float
    rate_schedule: str = "one_cycle"
    weight_decay: float = 0.0
    betas: Sequence[float] = (0.9, 0.999)
    clip: float | None = None
    prepare: Callable[[int], None] | None = None
    capturable: bool = False
    optimiser_class: Callable[..., Optimizer] | None = None


class TrainingStep:
    """Updates every objective once, in order, and accumulates the losses on the device.

    Parameters
    ----------
    objectives
        Their parameters must be on one device.
    step_count
        The length of the learning rate schedules.
    compiled
        Whether to pass the losses through `torch.compile`, on a GPU.
    cuda_graph
        Whether to replay the step as a CUDA graph, if all objectives are `capturable`.
    """

    def __init__(
        self, objectives: Sequence[Objective], step_count: int, compiled: bool, cuda_graph: bool
    ) -> None:
        self.objectives, self.step_count = objectives, step_count
        self.optimisers = [_build_optimiser(objective) for objective in objectives]
        device = self.optimisers[0].param_groups[0]["params"][0].device
        self.loss_sums = torch.zeros(len(objectives), dtype=torch.float64, device=device)
        self.losses = [objective.loss for objective in objectives]
        if compiled and device.type == "cuda":
            self.losses = [torch.compile(loss, dynamic=False) for loss in self.losses]
        self.index = 0  # the number of completed steps
        self.schedulers = self._build_schedulers()
        self.update: Callable[[], None] = self._update_parameters
        if cuda_graph and device.type == "cuda" and all(o.capturable for o in objectives):
            self.update = GraphedFunction(self._update_parameters, device)

    def run_step(self) -> None:
        """Take the next step, with no host synchronisation."""
        for objective, optimiser in zip(self.objectives, self.optimisers, strict=True):
            for prepare in (objective.prepare, getattr(optimiser, "prepare_step", None)):
                if prepare:
                    prepare(self.index)
        self.update()
        self.index += 1
        for scheduler in self.schedulers:
            scheduler.step()

    def get_state(self) -> dict[str, Any]:
        """Return what `restore_state` needs to continue, on any device."""
        moments = [optimiser.state_dict()["state"] for optimiser in self.optimisers]
        return {"index": self.index, "loss_sums": self.loss_sums, "moments": moments}

    def restore_state(self, state: dict[str, Any]) -> None:
        self.index = state["index"]
        self.loss_sums.copy_(state["loss_sums"])
        for optimiser, moments in zip(self.optimisers, state["moments"], strict=True):
            optimiser.load_state_dict(optimiser.state_dict() | {"state": moments})
        self.schedulers = self._build_schedulers()

    def _update_parameters(self) -> None:
        for index, optimiser in enumerate(self.optimisers):
            parameters = optimiser.param_groups[0]["params"]
            loss = self.losses[index]()
            loss.backward(inputs=parameters)
            if max_norm := self.objectives[index].clip:
                nn.utils.clip_grad_norm_(parameters, max_norm, foreach=True)
            optimiser.step()
            optimiser.zero_grad()
            self.loss_sums[index].add_(loss.detach().squeeze())

    def _build_schedulers(self) -> list[LambdaLR]:
        def build_scheduler(objective: Objective, optimiser: Optimizer) -> LambdaLR:
            schedule = get_option(RATE_SCHEDULES, objective.rate_schedule, "rate_schedule")
            offset = self.index + 0.5  # the midpoint of each step, so that no rate is zero
            return LambdaLR(optimiser, lambda step: schedule((offset + step) / self.step_count))

        return [
            build_scheduler(*pair) for pair in zip(self.objectives, self.optimisers, strict=True)
        ]


def _build_optimiser(objective: Objective) -> Optimizer:
    parameters = list(objective.parameters)
    is_cuda, learning_rate = parameters[0].is_cuda, float(objective.learning_rate)
    optimiser_class = objective.optimiser_class or partial(AdamW, fused=True, capturable=is_cuda)
    return optimiser_class(
        [{"params": parameters, "initial_lr": learning_rate}],
        # A graph freezes a float. The scheduler writes to a tensor in place.
        torch.full((), learning_rate, device=parameters[0].device) if is_cuda else learning_rate,
        betas=(objective.betas[0], objective.betas[1]),
        weight_decay=objective.weight_decay,
    )
