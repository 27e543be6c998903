"""Choose among nested groups, and decide whether a deviation is noise."""

from collections.abc import Iterable
from dataclasses import dataclass

import numpy as np
from scipy.special import chdtrc, fdtrc, ndtr

from lieflow.discovery.objects.search import Fit

SIGNIFICANCE = 0.0001
"""A test names a subgroup, in place of a group that noise could explain, below this p-value."""
EXACT_SIGNIFICANCE = 0.01
"""A test withholds the verdict `exact` below this p-value."""
MIN_TESTABLE_CONSTRAINTS = 100
"""With fewer degrees of freedom, the tests cannot tell noise from a distortion."""
LOOSER_RATIO = 1.5


@dataclass(frozen=True)
class Thresholds:
    """Lengths, in the object's units, that decide which group is named and whether it is exact."""

    rounding: float
    """A group is exact if no point is farther than this from its counterpart."""
    tolerance: float
    distortion: float
    """A group holds if its deviation is within `tolerance` and its `noise` within this."""
    noise: float
    """A group also holds if its residuals look like noise up to this, or twice it if testable."""
    exact_noise: float
    """The largest such noise at which a group is exact."""


def is_accepted(fit: Fit, fits: list[Fit], thresholds: Thresholds) -> bool:
    """Return whether `fit` is within the default tolerance, or noise explains its residuals."""
    if fit.deviation <= thresholds.tolerance and fit.noise <= thresholds.distortion:
        return True
    limit = thresholds.noise * (2 if fit.degrees_of_freedom >= MIN_TESTABLE_CONSTRAINTS else 1)
    return fit.noise <= limit and compute_noise_p_value(fit, fits) > SIGNIFICANCE


def get_largest_fit(fits: Iterable[Fit]) -> Fit:
    """Return the fit of the largest group; of equal groups, the one with the least deviation."""
    return max(fits, key=lambda fit: (fit.group.size, -fit.deviation))


def find_looser_fit(fit: Fit, fits: list[Fit]) -> Fit | None:
    """Return the largest group that holds at about the next deviation above that of `fit`."""
    larger = [other for other in fits if other.group.size > fit.group.size]
    larger = [other for other in larger if not other.missing_count]
    limit = LOOSER_RATIO * min((other.deviation for other in larger), default=0)
    return (
        get_largest_fit(other for other in larger if other.deviation <= limit) if larger else None
    )


def is_exact(fit: Fit, fits: list[Fit], thresholds: Thresholds) -> bool:
    """Return whether the deviation of `fit` is rounding error, or small and plainly noise."""
    if fit.max_distance <= thresholds.rounding:
        return True
    return (
        fit.noise <= thresholds.exact_noise
        and fit.degrees_of_freedom >= MIN_TESTABLE_CONSTRAINTS
        and compute_noise_p_value(fit, fits) > EXACT_SIGNIFICANCE
    )


def compute_noise_p_value(fit: Fit, fits: list[Fit]) -> float:
    """Test that the residuals of `fit` are independent Gaussian noise, with one variance.

    Returns the smallest p-value of three tests, each with a Bonferroni correction for its search:
    a point is an outlier, neighbours move together, or a subgroup among `fits` fits better.
    """
    count, variance = fit.degrees_of_freedom, fit.noise**2
    if not count or not variance:
        return 1.0
    p_values = [
        count * chdtrc(3, fit.peak_residual**2 / variance),
        ndtr(-fit.residual_correlation * np.sqrt(count / 2)),
    ]
    for other in fits:
        extra_count = count - other.degrees_of_freedom
        if other.group.size < fit.group.size and 0 < extra_count < count:
            extra_variance = (count * variance - other.degrees_of_freedom * other.noise**2) / (
                extra_count
            )
            ratio = max(extra_variance, 0) / max(other.noise**2, 1e-12 * variance)
            p_value = fdtrc(extra_count, other.degrees_of_freedom, ratio)
            p_values.append(len(fit.group.components) * p_value)
    return float(min(1, *p_values))
