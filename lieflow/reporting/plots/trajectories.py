"""Paths of the clouds' centroids in two principal components (Figure 17)."""

import textwrap
from collections.abc import Sequence

import numpy as np
from matplotlib.collections import LineCollection
from matplotlib.figure import Figure

from lieflow.flow.model import trace_paths
from lieflow.plot_style import PALETTE, create_subplots
from lieflow.reporting.plots.models import load_flow
from lieflow.reporting.plots.panels import Panel

SAMPLE_COUNT, STEP_COUNT, COLUMN_COUNT = 100, 100, 5


def plot_trajectories(panels: Sequence[Panel]) -> Figure:
    """Plot one row per panel, with the paths up to five times. Each needs `model` and `clouds`."""
    figure, grid = create_subplots(
        len(panels), COLUMN_COUNT, 1.4 * len(panels), sharex=True, sharey=True
    )
    for row, panel in zip(grid, panels, strict=True):
        clouds = panel.load_array("clouds")[:SAMPLE_COUNT]
        centroids = (clouds @ trace_paths(load_flow(panel), clouds, STEP_COUNT).mT).mean(2)
        centered = centroids - centroids.mean((0, 1))
        pooled = centered.reshape(-1, centered.shape[-1])
        paths = centered @ np.linalg.svd(pooled, full_matrices=False).Vh[:2].T
        for axes, step in zip(
            row, np.linspace(0, STEP_COUNT, COLUMN_COUNT, dtype=int), strict=True
        ):
            segments = list(paths[: step + 1].swapaxes(0, 1))
            axes.add_collection(LineCollection(segments, color="0.7", lw=0.4, rasterized=True))
            axes.scatter(*paths[step].T, 5, color=PALETTE[0], linewidths=0, zorder=3)
            axes.set(aspect="equal", title=f"t = {step / STEP_COUNT:g}")
        row[0].set_ylabel(textwrap.fill(panel.label, 16))
    figure.supxlabel("First principal component")
    figure.supylabel("Second principal component")
    return figure
