"""The diagnostic figure of a fitted model: its samples and its losses."""

from collections.abc import Mapping, Sequence
from itertools import groupby
from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from scipy.spatial.transform import Rotation

MIN_AXIS_DEGREES = 5  # a smaller rotation has no meaningful axis
BIN_DEGREES = 3


def plot_diagnostics(
    elements: np.ndarray | None, losses: Sequence[Mapping[str, Any]], is_general: bool = False
) -> Figure:
    """Plot (n, d, d) `elements`, if there are any, and the records of `history["losses"]`.

    If `is_general`, the elements are any matrices, and an angle is the largest of an eigenvalue.
    """
    has_axes = not is_general and elements is not None and elements.shape[1] == 3
    panel_count = has_axes + (elements is not None) + bool(losses)
    figure = Figure(figsize=(4 * max(panel_count, 1), 3.2), layout="constrained")
    if elements is not None:
        axes = figure.add_subplot(1, panel_count, 1)
        if is_general:
            _plot_angles(axes, np.angle(np.linalg.eigvals(elements), deg=True).max(1), 0, 180)
        elif has_axes:
            # An improper element is plotted as the rotation that follows the inversion.
            signs = np.sign(np.linalg.det(elements))[:, None, None]
            vectors = Rotation.from_matrix(signs * elements).as_rotvec(degrees=True)
            _plot_angles(axes, np.linalg.norm(vectors, axis=1), 0, 180)
            _plot_axes(figure.add_subplot(1, panel_count, 2, projection="mollweide"), vectors)
        else:
            (a, b), (c, d) = elements.transpose(1, 2, 0)
            _plot_angles(axes, (np.degrees(np.arctan2(c - b, a + d)) + 135) % 360 - 135, -135, 225)
    if losses:
        _plot_losses(figure.add_subplot(1, panel_count, panel_count), losses)
    return figure


def _plot_angles(axes: Axes, degrees: np.ndarray, low: int, high: int) -> None:
    edges = np.arange(low - BIN_DEGREES / 2, high + BIN_DEGREES, BIN_DEGREES)
    axes.hist(degrees, edges.tolist(), weights=np.full(len(degrees), 1 / len(degrees)))
    ticks = np.arange(0, 181, 30) if low == 0 else np.arange(-90, 181, 90)
    axes.set(title="Rotation angles", xlabel="degrees", ylabel="fraction of samples", xticks=ticks)


def _plot_axes(axes: Axes, vectors: np.ndarray) -> None:
    degrees = np.linalg.norm(vectors, axis=1)
    x, y, z = vectors[degrees > MIN_AXIS_DEGREES].T
    colours = degrees[degrees > MIN_AXIS_DEGREES]
    latitudes = np.arctan2(z, np.hypot(x, y))
    points = axes.scatter(np.arctan2(y, x), latitudes, 12, colours, vmin=0, vmax=180)
    axes.set(title="Rotation axes (z up, x at the centre)", xticklabels=[], yticklabels=[])
    axes.grid(alpha=0.3)
    axes.figure.colorbar(points, orientation="horizontal", label="degrees", shrink=0.7)


def _plot_losses(axes: Axes, losses: Sequence[Mapping[str, Any]]) -> None:
    def get_key(record: Mapping[str, Any]) -> tuple[int, int]:
        return record["stage"], record["objective"]

    for (stage, objective), records in groupby(sorted(losses, key=get_key), get_key):
        steps, values = zip(*((record["step"], record["loss"]) for record in records), strict=True)
        axes.plot(steps, values, ".-", label=f"stage {stage}, objective {objective}")
    axes.set(title="Training loss", xlabel="step")
    axes.set_yscale("log" if min(record["loss"] for record in losses) > 0 else "linear")
    axes.legend(fontsize="small")
