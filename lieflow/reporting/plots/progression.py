"""Samples along the flow from the prior to the group (Figures 4, 14, 16 and 18-21)."""

from collections.abc import Sequence

import numpy as np
from matplotlib.cm import ScalarMappable
from matplotlib.colors import LogNorm
from matplotlib.figure import Figure

from lieflow.config.figures import ProgressionOptions
from lieflow.flow.model import trace_paths
from lieflow.groups.targets import compute_target_distances
from lieflow.plot_style import PAGE_WIDTH, create_subplots
from lieflow.reporting.plots.models import load_flow
from lieflow.reporting.plots.panels import Panel
from lieflow.reporting.plots.shapes import plot_projection

SAMPLE_COUNT = 5


def plot_progressions(panels: Sequence[Panel], options: ProgressionOptions) -> Figure:
    """Plot one row per sample and one column per time. Each panel needs `model` and `clouds`."""
    step_count = options.steps
    height = 0.6 + 0.85 * PAGE_WIDTH * SAMPLE_COUNT / (step_count + 1)
    figure, grid = create_subplots(len(panels), 1, height * len(panels))
    for axes, panel in zip(grid[:, 0], panels, strict=True):
        clouds, model = panel.load_array("clouds")[:SAMPLE_COUNT], load_flow(panel)
        elements = trace_paths(model, clouds, step_count)
        transformed_clouds = clouds @ elements.mT
        cell_size = 2 * np.quantile(np.linalg.norm(transformed_clouds, axis=-1).max(-1), 0.9)
        color_scale = None if model.group.compact else ScalarMappable(LogNorm(0.5, 2))
        for step, sample in np.ndindex(transformed_clouds.shape[:2]):
            offset = (step * cell_size, -sample * cell_size)
            determinant = np.linalg.det(elements[step, sample])
            plot_projection(axes, clouds[sample], offset, "0.85")
            color = tuple(color_scale.to_rgba(determinant)) if color_scale else None
            plot_projection(axes, transformed_clouds[step, sample], offset, color)
        ticks = np.linspace(0, step_count, 11)
        axes.set_xticks(ticks * cell_size, [f"{step / step_count:g}" for step in ticks])
        axes.set_yticks(
            -np.arange(SAMPLE_COUNT) * cell_size, [str(k + 1) for k in range(SAMPLE_COUNT)]
        )
        axes.set(
            xlim=(-cell_size / 2, (step_count + 0.5) * cell_size),
            ylim=((0.5 - SAMPLE_COUNT) * cell_size, cell_size / 2),
        )
        axes.set(title=panel.label, aspect="equal", xlabel="Time t", ylabel="Sample")
        errors = compute_target_distances(elements[-1], panel.target)
        error_axis = axes.secondary_yaxis("right", ylabel="Final distance\nto the group")
        error_axis.set_yticks(axes.get_yticks(), [f"{error:.2f}" for error in errors])
        if color_scale:
            colorbar = figure.colorbar(
                color_scale, ax=axes, label="Determinant", shrink=0.7, pad=0.01
            )
            colorbar.set_ticks([0.5, 1, 2], labels=["0.5", "1", "2"])
            colorbar.minorticks_off()
    return figure
