"""SOAP (Vyas et al., 2025): Adam in the eigenbasis of each weight matrix's gradient covariances."""

import math
from collections.abc import Iterable
from typing import Any

import torch
from torch import Tensor

MAX_BASIS_SIZE = 400  # along a longer axis, the rotation costs more time than it saves
COVARIANCE_INTERVAL, COVARIANCE_DECAY = 4, 0.95
EPSILON = 1e-12


class SOAP(torch.optim.Optimizer):
    """Takes AdamW's `lr`, `betas` and `weight_decay`. It has no bias correction: use a warm-up.

    `step` can be captured in a CUDA graph, because the occasional work is in `prepare_step`, which
    updates the state in place.
    """

    def __init__(
        self,
        groups: Iterable[dict[str, Any]],
        lr: float | Tensor,
        betas: tuple[float, float],
        weight_decay: float,
    ) -> None:
        rate = torch.as_tensor(lr)  # a scheduler updates a tensor in place
        super().__init__(groups, {"lr": rate, "betas": betas, "weight_decay": weight_decay})

    @torch.no_grad()
    def step(self, closure: None = None) -> None:  # type: ignore[override]
        """Update every parameter that has a gradient."""
        for group in self.param_groups:
            (beta_1, beta_2), rate = group["betas"], group["lr"]
            decay = 1 - rate * group["weight_decay"]
            for parameter in group["params"]:
                if parameter.grad is None:
                    continue
                state = self.state[parameter]
                if not state:
                    state |= _create_state(parameter)
                gradient = state["gradient"].copy_(parameter.grad.reshape(len(parameter), -1))
                bases = [(axis, state[f"basis_{axis}"]) for axis in _list_axes(state)]
                for axis, basis in bases:
                    gradient = _transform_axis(gradient, axis, basis)
                state["mean"].lerp_(gradient, 1 - beta_1)
                state["square"].mul_(beta_2).addcmul_(gradient, gradient, value=1 - beta_2)
                update = state["mean"] / state["square"].sqrt().add_(EPSILON)
                for axis, basis in bases:
                    update = _transform_axis(update, axis, basis.T)
                parameter.mul_(decay).sub_(update.view_as(parameter).mul_(rate))

    @torch.no_grad()
    def prepare_step(self, step: int) -> None:
        """Update the covariances and the bases, if they are due before the zero-based `step`."""
        for state in self.state.values():
            for axis in _list_axes(state):
                if step % COVARIANCE_INTERVAL == 1:
                    rows = state["gradient"].movedim(axis, 0)
                    state[f"covariance_{axis}"].addmm_(rows, rows.T, beta=COVARIANCE_DECAY)
                if math.isqrt(step) ** 2 == step:  # the bases drift ever more slowly
                    _update_basis(state, axis)


def _create_state(parameter: Tensor) -> dict[str, Tensor]:
    shape = len(parameter), parameter[0].numel()
    state = {name: parameter.new_zeros(shape) for name in ("gradient", "mean", "square")}
    for axis, size in enumerate(shape):
        if min(shape) > 1 and size <= MAX_BASIS_SIZE:
            state[f"covariance_{axis}"] = parameter.new_zeros(size, size)
            state[f"basis_{axis}"] = torch.eye(size, device=parameter.device)
    return state


def _list_axes(state: dict[str, Tensor]) -> list[int]:
    return [axis for axis in (0, 1) if f"basis_{axis}" in state]


def _transform_axis(matrix: Tensor, axis: int, basis: Tensor) -> Tensor:
    """Return the coordinates of `matrix` along `axis` in the columns of `basis`."""
    return matrix @ basis if axis else basis.T @ matrix


def _update_basis(state: dict[str, Tensor], axis: int) -> None:
    """Take one step of the power method, and express Adam's moments in the new basis."""
    covariance, basis = state[f"covariance_{axis}"], state[f"basis_{axis}"]
    product = (covariance / (covariance.trace() + 1e-30)) @ basis + 1e-8 * basis
    order = (product * basis).sum(0).argsort(descending=True)
    new_basis = torch.linalg.qr(product[:, order]).Q
    change = basis.T @ new_basis
    basis.copy_(new_basis)
    state["mean"].copy_(_transform_axis(state["mean"], axis, change))
    state["square"].copy_(_transform_axis(state["square"], axis, change.square()))
