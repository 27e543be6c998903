"""Samples in any matrix group: where they map one point, and their distance from the target."""

from collections.abc import Sequence
from itertools import batched

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from lieflow.errors import InputError
from lieflow.groups.targets import FiniteTarget, Target, compute_target_distances
from lieflow.plot_style import PALETTE, create_subplots
from lieflow.reporting.plots.panels import Panel

SAMPLE_COUNT = 2000
DISTANCE_BIN_EDGES = np.logspace(-4, 1, 41)


def plot_orbits(panels: Sequence[Panel], row_labels: Sequence[str]) -> Figure:
    """Plot a row of orbits for each of `row_labels`, then histograms of the samples' errors.

    `panels` fill the rows in order and need `samples`. The panels of a column share a target.

    Raises
    ------
    InputError
        If the panels do not fill the rows equally.
    """
    column_count, remainder = divmod(len(panels), len(row_labels))
    if remainder or not column_count:
        raise InputError(f"{len(panels)} panels cannot fill {len(row_labels)} `rows` equally.")
    figure, grid = create_subplots(len(row_labels) + 1, column_count, 1.45 * (len(row_labels) + 1))
    for index, row in enumerate(batched(panels, column_count, strict=True)):
        color, label = PALETTE[index % len(PALETTE)], row_labels[index]
        grid[index, 0].set_ylabel(label)
        for axes, histogram_axes, panel in zip(grid[index], grid[-1], row, strict=True):
            samples = panel.load_array("samples")[:SAMPLE_COUNT].astype(float)
            _plot_orbit(axes, samples, panel.target, color)
            distances = compute_target_distances(samples, panel.target)
            counts, _ = np.histogram(
                distances.clip(*DISTANCE_BIN_EDGES[[0, -1]]), DISTANCE_BIN_EDGES
            )
            histogram_axes.stairs(
                counts / len(samples),
                DISTANCE_BIN_EDGES,
                fill=True,
                color=color,
                alpha=0.8,
                linewidth=0,
            )
    for axes, histogram_axes, panel in zip(grid[0], grid[-1], panels, strict=False):
        axes.set_title(panel.label.replace(" in ", "\nin "))
        histogram_axes.set(
            xscale="log", xticks=[1e-4, 1e-2, 1], xticklabels=["0.0001", "0.01", "1"]
        )
        histogram_axes.sharey(grid[-1, 0])
        histogram_axes.minorticks_off()
        histogram_axes.label_outer()
    grid[-1, 0].set_ylabel("Fraction of samples")
    figure.supxlabel("Frobenius distance from a sample to the nearest true element")
    return figure


def _plot_orbit(axes: Axes, samples: np.ndarray, target: Target, color: tuple[float, ...]) -> None:
    """Plot the images of one point, in the two principal axes of its true orbit."""
    # It is generic, and its last entry is the 1 of homogeneous coordinates.
    point = np.append(np.random.default_rng(3).normal(size=samples.shape[1] - 1), 1)
    is_finite = isinstance(target, FiniteTarget)
    orbit = target.get_grid() if is_finite else target.draw(SAMPLE_COUNT, np.random.default_rng(0))
    orbit = orbit @ point
    mean = orbit.mean(0)
    plane = np.linalg.eigh((orbit - mean).T @ (orbit - mean)).eigenvectors[:, -2:]
    x, y = ((orbit - mean) @ plane).T
    face, edge = ("none", "0.4") if is_finite else ("0.85", "none")
    axes.scatter(x, y, 30, facecolors=face, edgecolors=edge, linewidths=0.5, rasterized=True)
    limit = 1.2 * np.abs([x, y]).max() or 1
    x, y = ((samples @ point - mean) @ plane).T
    axes.scatter(x, y, 1.5, color=color, linewidths=0, rasterized=True)
    axes.set(aspect="equal", xlim=(-limit, limit), ylim=(-limit, limit), xticks=[], yticks=[])
    axes.spines[:].set_visible(False)
