"""The figure of a discovered symmetry: the elements between clouds, the poses and the tests."""

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from scipy.spatial.transform import Rotation

from lieflow.discovery.record import SymmetryRecord
from lieflow.plot_style import GREY, PALETTE, create_summary_figure

ACCEPTED_COLOR, REJECTED_COLOR = PALETTE[0], PALETTE[3]


def create_figure(symmetry: SymmetryRecord) -> Figure:
    """Plot the rotations between similar clouds, the poses about the axis, and the tests."""
    with create_summary_figure(str(symmetry), height=3.0) as figure:
        grid = figure.add_gridspec(1, 3, width_ratios=[1.5, 1.2, 0.8])
        elements_cell, poses_cell, tests_cell = grid[0], grid[1], grid[2]
        samples = np.reshape(symmetry.evidence["samples"], (-1, 3))
        marks = _to_rotation_vectors(symmetry.components[1:])
        if len(symmetry.centre) == 2:
            _plot_angles(
                figure.add_subplot(elements_cell), samples[:, 2], marks[:, 2], min_angle=-180
            )
        else:
            _plot_axes(
                figure.add_subplot(elements_cell, projection="mollweide"), samples, marks, symmetry
            )
        if symmetry.evidence["turns"]:
            _plot_poses(figure.add_subplot(poses_cell), symmetry)
        else:
            sizes, marked = (np.linalg.norm(vectors, axis=1) for vectors in (samples, marks))
            _plot_angles(figure.add_subplot(poses_cell), sizes, marked, min_angle=0)
        _plot_tests(figure.add_subplot(tests_cell), symmetry)
    return figure


def _to_rotation_vectors(elements: np.ndarray) -> np.ndarray:
    if elements.shape[-1] == 2:
        # A stretch changes the entries of a rotation, but not its trace or its sense.
        cosines = np.clip(np.trace(elements, axis1=1, axis2=2) / 2, -1, 1)
        return np.outer(np.copysign(np.arccos(cosines), elements[:, 1, 0]), [0, 0, 1])
    rotations = elements * np.linalg.det(elements)[:, None, None]
    return Rotation.from_matrix(rotations).as_rotvec().reshape(-1, 3)


def _plot_axes(ax: Axes, samples: np.ndarray, marks: np.ndarray, symmetry: SymmetryRecord) -> None:
    def to_spherical(vectors: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        x, y, z = vectors.T
        return np.arctan2(y, x), np.arctan2(z, np.hypot(x, y))

    # The axis of a small rotation is mostly noise.
    samples, marks = (v[np.linalg.norm(v, axis=1) > 0.2] for v in (samples, marks))
    if symmetry.axis is not None:
        marks = np.vstack([symmetry.axis, marks[: 0 if symmetry.order is None else None]])
    angles = np.degrees(np.linalg.norm(samples, axis=1))
    scatter = ax.scatter(*to_spherical(samples), c=angles, s=4, vmin=0, vmax=180, linewidths=0)
    ax.scatter(
        *to_spherical(np.vstack([marks, -marks])), s=45, c="none", edgecolors="k", linewidths=0.4
    )
    ax.figure.colorbar(
        scatter, location="bottom", shrink=0.6, ticks=[0, 90, 180], label="Angle (°)"
    )
    ax.set(title="Rotation axes between similar clouds (rings: the group's)")
    ax.set(xticklabels=[], yticklabels=[])
    ax.grid(linewidth=0.3)


def _plot_angles(ax: Axes, samples: np.ndarray, marks: np.ndarray, min_angle: int) -> None:
    ax.hist(
        np.degrees(samples),
        np.arange(min_angle - 1.5, 183, 3).tolist(),
        color=ACCEPTED_COLOR,
        linewidth=0,
    )
    for mark in np.unique(np.degrees(marks).round(1)):
        ax.axvline(mark, color=GREY, linewidth=0.5, linestyle="--", zorder=0)
    ax.set(title="Rotations between similar clouds", xlabel="Angle (°)")
    ax.set(ylabel="Pairs", xticks=np.linspace(min_angle, 180, 5))


def _count_axis_rotations(symmetry: SymmetryRecord) -> int:
    """Return the order of a finite group's main axis."""
    rotations = symmetry.components[np.linalg.det(symmetry.components) > 0]
    if symmetry.axis is None:
        return len(rotations)
    return int(np.isclose(rotations @ symmetry.axis, symmetry.axis, atol=1e-3).all(1).sum())


def _plot_poses(ax: Axes, symmetry: SymmetryRecord) -> None:
    counts = np.array(symmetry.evidence["turns"])
    # Start 45 degrees early, so that the mode at 0 is not cut in two.
    width, shift = 360 / len(counts), len(counts) // 8
    angles = (np.arange(len(counts)) - shift) * width
    ax.bar(angles, np.roll(counts, shift), width, color=ACCEPTED_COLOR, linewidth=0)
    ax.set(
        title="Poses about the axis", xlabel="Angle from the commonest pose (°)", ylabel="Clouds"
    )
    ax.set(xticks=[0, 90, 180, 270])
    if symmetry.order and 1 < (order := _count_axis_rotations(symmetry)) <= len(counts) // 4:
        ax.set_title(f"Poses about the axis (period {360 / order:.3g}°)")
        for angle in (np.arange(order) * 360 / order - angles[0]) % 360 + angles[0]:
            ax.axvline(angle, color=GREY, linestyle="--", linewidth=0.6, zorder=0)


def _plot_tests(ax: Axes, symmetry: SymmetryRecord) -> None:
    tested, threshold = symmetry.evidence["tested"], symmetry.evidence["threshold"]
    ax.set(title="Tests")
    if not tested:
        ax.text(0.5, 0.5, "No test\nwas run", ha="center", transform=ax.transAxes)
        ax.set_axis_off()
        return
    sigmas = np.maximum([test["sigmas"] for test in tested], 0.1)
    colors = [REJECTED_COLOR if sigma > threshold else ACCEPTED_COLOR for sigma in sigmas]
    ax.barh(range(len(tested)), sigmas, color=colors, tick_label=[test["group"] for test in tested])
    ax.axvline(threshold, color="k", linewidth=0.6)
    ax.set_xscale("symlog", linthresh=threshold)
    ax.set_xticks([0, threshold, 10, 30], ["0", f"{threshold}", "10", "30"])
    ax.set(
        xlabel="Evidence against (sigma)",
        xlim=(0, max(40, *sigmas)),
        ylim=(max(len(tested), 4) - 0.4, -0.6),
    )
    ax.minorticks_off()
