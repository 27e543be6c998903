"""Rotations on a Mollweide map of their Euler angles (Figures 3 and 22)."""

import math
from collections.abc import Sequence

import numpy as np
import seaborn as sns
from matplotlib.axes import Axes
from matplotlib.collections import PathCollection
from matplotlib.figure import Figure

from lieflow.plot_style import PAGE_WIDTH, create_subplots
from lieflow.reporting.plots.panels import Panel

SAMPLE_COUNT = 5000
# Cyclic, with constant lightness. The direction of a point's offset encodes the roll as well.
ROLL_COLORMAP = sns.husl_palette(l=0.58, as_cmap=True)
# Fractions of the map's height. Without the offset, elements that differ only in roll coincide.
ROLL_OFFSET, JITTER = 0.028, 0.006
POLAR_CAP_RADIUS = np.radians(4)


def compute_euler_angles(elements: np.ndarray) -> np.ndarray:
    """Return the (n, 3) yaw, pitch and roll of (n, 3, 3) rotations, in radians.

    At a pole only one combination of yaw and roll is defined, so within `POLAR_CAP_RADIUS` of a
    pole the yaw is 0 and the roll is that combination.
    """
    pitch = -np.arcsin(elements[:, 2, 0].clip(-1, 1))
    is_polar = np.abs(pitch) > np.pi / 2 - POLAR_CAP_RADIUS
    yaw = np.where(is_polar, 0, np.arctan2(elements[:, 1, 0], elements[:, 0, 0]))
    roll = np.where(
        is_polar,
        np.arctan2(-elements[:, 1, 2], elements[:, 1, 1]),
        np.arctan2(elements[:, 2, 1], elements[:, 2, 2]),
    )
    return np.column_stack([yaw, pitch, roll])


def compute_positions(axes: Axes, angles: np.ndarray) -> np.ndarray:
    """Return the (n, 2) axes coordinates of (n, 3) Euler angles, offset towards their roll."""
    # Offsets come after the projection, which would stretch them along the rim.
    positions = (axes.transData - axes.transAxes).transform(angles[:, :2])
    offsets = ROLL_OFFSET * np.column_stack([np.cos(angles[:, 2]), np.sin(angles[:, 2])])
    offsets += np.random.default_rng(0).uniform(-JITTER, JITTER, offsets.shape)
    return positions + offsets * [0.5, 1]  # the map is twice as wide as it is high


def plot_rotations(axes: Axes, elements: np.ndarray, true_elements: np.ndarray) -> PathCollection:
    """Plot (n, 3, 3) rotations with yaw as longitude, pitch as latitude and roll as color.

    `axes` has the Mollweide projection. A ring marks each of `true_elements`.
    """
    axes.grid(color="0.88", linewidth=0.4)
    axes.spines["geo"].set(color="0.7", linewidth=0.6, zorder=0)
    axes.set(xticks=np.radians([-90, 0, 90]), yticks=np.radians([-60, -30, 0, 30, 60]))
    axes.set(xticklabels=[], ylabel="Pitch", axisbelow=True)
    axes.set_xlabel("Yaw, -180° to 180°", labelpad=9)
    # The spaces keep the labels clear of the rings on the rim.
    axes.yaxis.set_major_formatter(lambda pitch, _: f"{np.degrees(pitch):.0f}°  ")
    angles = compute_euler_angles(elements)
    x, y = compute_positions(axes, angles).T
    points = axes.scatter(x, y, 2, np.degrees(angles[:, 2]), cmap=ROLL_COLORMAP, linewidths=0)
    points.set(offset_transform=axes.transAxes, clim=(-180, 180), clip_on=False, rasterized=True)
    rings = compute_euler_angles(true_elements)[:, :2]
    seam_rings = rings[np.isclose(abs(rings[:, 0]), np.pi)]  # visible at both edges
    x, y = np.concatenate([rings, seam_rings * [-1, 1]]).T
    axes.scatter(x, y, 110, facecolors="none", edgecolors="0.35", linewidths=0.5, clip_on=False)
    return points


def add_roll_colorbar(figure: Figure, points: PathCollection, axes: Axes | np.ndarray) -> None:
    """Add the color scale of the result of `plot_rotations`, beside `axes`."""
    ticks = [-180, -90, 0, 90, 180]
    figure.colorbar(points, ax=axes, label="Roll (degrees)", ticks=ticks, shrink=0.5, aspect=30)


def plot_rotation_maps(panels: Sequence[Panel]) -> Figure:
    """Plot one map per panel, in two columns. Each panel needs `samples`."""
    row_count = math.ceil(len(panels) / 2)
    options = {"subplot_kw": {"projection": "mollweide"}, "gridspec_kw": {"wspace": 0.08}}
    figure, grid = create_subplots(row_count, 2, 1.9 * row_count, PAGE_WIDTH, **options)
    for axes, panel in zip(grid.flat, panels, strict=False):
        samples = panel.load_array("samples")[:SAMPLE_COUNT]
        points = plot_rotations(axes, samples, panel.target.get_grid(24))
        axes.set_title(panel.label, pad=9)
    for axes in grid.flat[len(panels) :]:
        axes.set_visible(False)
    add_roll_colorbar(figure, points, grid)
    return figure
