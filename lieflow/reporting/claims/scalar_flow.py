"""The measurements of Appendix D's flow on the circle that its claims rest on."""

import math

import torch

from lieflow.flow import posterior

STEP_COUNT, PATH_COUNT = 100, 1000


def measure_scalar_flow(field: posterior.VelocityField) -> dict[str, float]:
    """Integrate `field` from evenly spaced angles, with C4 as the target.

    Returns
    -------
    dict
        `endpoint_error` is the mean angle from a path's end to the nearest mode.
        `late_path_fraction` is the fraction of the path length after t = 0.6.
        `min_relative_entropy` is the lowest mean entropy up to t = 0.9 of Algorithm 4's posterior
        with a constant prior density, divided by the maximum.
    """
    modes = torch.arange(-2, 2) * math.pi / 2
    times = [step / STEP_COUNT for step in range(STEP_COUNT + 1)]
    initial_angles = (torch.arange(PATH_COUNT) + 0.5) / PATH_COUNT * 2 * math.pi - math.pi
    paths = posterior.integrate_field(field, initial_angles, times)
    step_lengths = paths.diff(dim=0).abs().mean(1)
    estimate = posterior.estimate_posterior(field, paths, times, modes, bounded=False)
    entropy = posterior.compute_entropy(estimate).mean(1) / math.log(len(modes))
    endpoint_errors = posterior.wrap_angles(paths[-1, :, None] - modes).abs().amin(1)
    return {
        "endpoint_error": float(endpoint_errors.mean()),
        "late_path_fraction": float(step_lengths[times.index(0.6) :].sum() / step_lengths.sum()),
        "min_relative_entropy": float(entropy[: times.index(0.9) + 1].min()),
    }
