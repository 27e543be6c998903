"""The headings of motion-capture skeletons: the true ones, and those that a model generates."""

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from lieflow.plot_style import GREY, PALETTE, create_subplots
from lieflow.reporting.plots.models import load_flow
from lieflow.reporting.plots.panels import Panel

POSE_COUNT = 300
SAMPLES_PER_POSE = 40
# From -135 to 225 degrees, so that no peak at a multiple of 90 degrees is split.
BIN_EDGES = np.arange(-135, 226, 10)


def plot_headings(panel: Panel) -> Figure:
    """Plot the headings and tilts of generated skeletons, and the rotations that produce them.

    The panel needs `model`, `clouds` and `headings` (in degrees, about y, from +z to +x).
    """
    model, clouds = load_flow(panel), panel.load_array("clouds")
    headings, rng = panel.load_array("headings"), np.random.default_rng(0)
    indices = rng.integers(len(clouds), size=POSE_COUNT)
    elements = np.concatenate(
        [
            model.sample(clouds[index][None], SAMPLES_PER_POSE, seed)
            for seed, index in enumerate(indices)
        ]
    )
    initial = headings[indices].repeat(SAMPLES_PER_POSE)
    forward = np.stack([np.sin(np.radians(initial)), 0 * initial, np.cos(np.radians(initial))], 1)
    x, _, z = np.einsum("nij,nj->in", elements, forward)
    generated = np.degrees(np.arctan2(x, z))
    differences = np.subtract(*rng.choice(headings, (2, 200_000)))

    figure, grid = create_subplots(1, 3, 2.3)
    heading_axes, rotation_axes, tilt_axes = grid[0]
    _plot_angle_histograms(heading_axes, headings, generated)
    heading_axes.set(xlabel="Heading (degrees)", ylabel="Fraction of samples")
    _plot_angle_histograms(rotation_axes, differences, generated - initial)
    rotation_axes.set(xlabel="Change of heading (degrees)")
    tilts = np.degrees(np.arccos(elements[:, 1, 1].clip(-1, 1)))
    weights = np.full(len(tilts), 1 / len(tilts))
    tilt_axes.hist(tilts, np.arange(0, 181, 5), weights=weights, color=PALETTE[0], lw=0)
    tilt_axes.set(xlabel="Tilt of the vertical axis (degrees)", xticks=range(0, 181, 45))
    figure.legend(*heading_axes.get_legend_handles_labels(), loc="outside upper right", ncols=2)
    figure.suptitle(panel.label, x=0.01, ha="left")
    return figure


def _plot_angle_histograms(axes: Axes, true: np.ndarray, learned: np.ndarray) -> None:
    def compute_fractions(degrees: np.ndarray) -> np.ndarray:
        wrapped = (degrees - BIN_EDGES[0]) % 360 + BIN_EDGES[0]
        return np.histogram(wrapped, BIN_EDGES)[0] / len(degrees)

    axes.stairs(compute_fractions(true), BIN_EDGES, fill=True, color=GREY, alpha=0.5, label="Data")
    axes.stairs(compute_fractions(learned), BIN_EDGES, color=PALETTE[0], lw=1.2, label="Learned")
    axes.set_xticks([-90, 0, 90, 180])
