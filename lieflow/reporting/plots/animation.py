"""The flow from uniform rotations to a subgroup, as a GIF."""

from pathlib import Path

import numpy as np
from matplotlib.animation import FuncAnimation, PillowWriter

from lieflow.plot_style import create_subplots
from lieflow.reporting.plots.mollweide import (
    add_roll_colorbar,
    compute_euler_angles,
    compute_positions,
    plot_rotations,
)

HOLD_FRAME_COUNT = 10  # frames that repeat the last time


def write_animation(trajectory: np.ndarray, true_elements: np.ndarray, gif_path: Path) -> None:
    """Write (times, samples, 3, 3) rotations, at evenly spaced times in [0, 1], as a GIF."""
    figure, ((axes,),) = create_subplots(1, 1, 2.7, 5.4, subplot_kw={"projection": "mollweide"})
    points = plot_rotations(axes, trajectory[0], true_elements)
    points.set_sizes([5])
    add_roll_colorbar(figure, points, axes)

    def update_frame(frame: int) -> list:
        step = min(frame, len(trajectory) - 1)
        angles = compute_euler_angles(trajectory[step])
        points.set(offsets=compute_positions(axes, angles), array=np.degrees(angles[:, 2]))
        axes.set_title(f"t = {step / (len(trajectory) - 1):.2f}", pad=8)
        return [points]

    update_frame(0)
    figure.draw_without_rendering()
    figure.set_layout_engine("none")  # laid out once, so that nothing shifts between frames
    FuncAnimation(figure, update_frame, len(trajectory) + HOLD_FRAME_COUNT).save(
        gif_path, PillowWriter(fps=10), dpi=110
    )
