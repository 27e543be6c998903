"""Histograms of the rotation angles of 2D elements (Figure 2)."""

from collections.abc import Sequence

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from lieflow.plot_style import GREY, PALETTE, create_subplots
from lieflow.reporting.plots.models import load_flow
from lieflow.reporting.plots.panels import Panel

SAMPLE_COUNT = 5000
# From -135 to 225 degrees, so that the peak at 180 degrees is not split.
BIN_EDGES = np.arange(-135 - 2.5, 225, 5)


def plot_angles(panels: Sequence[Panel]) -> Figure:
    """Plot a histogram per panel, and below it the last panel's samples given single clouds.

    Each panel needs `samples`. The last also needs `clouds` and `model`.
    """
    last_panel = panels[-1]
    clouds = np.unique(last_panel.load_array("clouds").round(5) + 0.0, axis=0)[: len(panels) - 1]
    figure, grid = create_subplots(2, len(panels), 3.7, sharey=True)
    for axes, panel in zip(grid[0], panels, strict=True):
        samples = panel.load_array("samples")[:SAMPLE_COUNT]
        _plot_histogram(axes, samples, panel.target.get_grid(), panel.label)
    model = load_flow(last_panel)
    for axes, cloud in zip(grid[1], clouds, strict=False):
        angle = np.degrees(np.arctan2(cloud[0, 1], cloud[0, 0]))
        title = f"{last_panel.label},\ngiven the arrow at {angle:.0f}°"
        samples = model.sample(cloud[None], SAMPLE_COUNT)
        _plot_histogram(axes, samples, last_panel.target.get_grid(), title)
    for axes in grid[1, len(clouds) :]:
        axes.set_axis_off()
    inset = grid[1, -1].inset_axes([0, 0, 1, 1], aspect="equal", title="The arrows in its data")
    for cloud, color in zip(clouds, PALETTE, strict=False):
        inset.fill(*(cloud + 1.3 * cloud[0]).T, color=color)
    inset.set_axis_off()
    figure.legend(grid[0, 0].lines[:1], ["True elements"], loc="outside lower right")
    for axes in grid[:, 0]:
        axes.set_ylabel("Fraction of samples")
    return figure


def _compute_degrees(elements: np.ndarray) -> np.ndarray:
    """Return the angle of the rotation nearest to each of (n, 2, 2) elements."""
    sine, cosine = elements[:, 1, 0] - elements[:, 0, 1], np.trace(elements, axis1=1, axis2=2)
    return (np.degrees(np.arctan2(sine, cosine)) - BIN_EDGES[0]) % 360 + BIN_EDGES[0]


def _plot_histogram(axes: Axes, samples: np.ndarray, true_elements: np.ndarray, title: str) -> None:
    for angle in _compute_degrees(true_elements):
        axes.axvline(angle, color=GREY, linestyle="--", linewidth=0.6, zorder=0)
    weights = np.full(len(samples), 1 / len(samples))
    angles = _compute_degrees(samples)
    axes.hist(angles, BIN_EDGES.tolist(), weights=weights, color=PALETTE[0], edgecolor="none")
    axes.set(title=title, xticks=[-90, 0, 90, 180], xlabel="Angle (degrees)")
