import math

import pytest
import torch

import lieflow
from lieflow.flow import posterior
from lieflow.flow.model import compute_time_grid
from lieflow.groups.targets import build_target_group

MODES = torch.arange(-2, 2) * math.pi / 2


@pytest.mark.parametrize("t", [0.1, 0.4, 0.6])
def test_exact_posterior_and_field_match_simulation(t, rng):
    mode, velocity = torch.randint(4, (400_000,)), math.pi * (2 * torch.rand(400_000) - 1)
    x_t, query = MODES[mode] - (1 - t) * velocity, torch.tensor([0.6])
    is_near = posterior.wrap_angles(x_t - query).abs() < 0.05
    expected = mode[is_near].bincount(minlength=4) / is_near.sum()
    assert posterior.compute_exact_posterior(query, t, MODES)[0] == pytest.approx(
        expected, abs=0.02
    )
    field = posterior.build_exact_field(MODES)
    assert field(query, t).item() == pytest.approx(velocity[is_near].mean().item(), abs=0.08)


def test_estimate_posterior_approximates_closed_form_on_learnt_flow(rng):
    points = build_target_group(cyclic=4).draw(2000, rng)[:, None, :, 0]
    model = lieflow.fit(points, "SO2", "lieflow_scalar", steps=350, batch=256, device="cpu")
    field, times = posterior.build_scalar_field(model), compute_time_grid(50, 1)
    path = posterior.integrate_field(field, torch.linspace(-3, 3, 200), times)
    expected = [
        posterior.compute_exact_posterior(x, t, MODES) for x, t in zip(path, times, strict=True)
    ]
    error = posterior.estimate_posterior(field, path, times, MODES) - torch.stack(expected)
    assert error.abs().mean() < 0.05  # a uniform posterior scores 0.2
