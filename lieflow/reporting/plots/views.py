"""The figures of view synthesis, drawn from the predictions that a table lists."""

from collections.abc import Sequence
from typing import Any

import numpy as np
import pandas as pd
import seaborn as sns
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.lines import Line2D

from lieflow.plot_style import PAGE_WIDTH, PALETTE, create_subplots
from lieflow.reporting.plots.panels import ViewPanel
from lieflow.reporting.tables.views import CONTROLS, METHOD_LABELS

METHOD_COLORS = {
    "nft": PALETTE[1],
    "rlf": PALETTE[0],
    "rlf_small": PALETTE[9],
    "nft_longer": PALETTE[4],
    "regression": PALETTE[2],
}
BIN_DEGREES = 30
SAMPLE_COUNT = 7


def plot_misalignment(panels: Sequence[ViewPanel]) -> Figure:
    """Plot one object's true and predicted latents, and the latent error by rotation angle."""
    figure, axes = _create_dataset_columns(panels, row_count=2)
    for panel, (top, bottom) in zip(panels, axes.T, strict=True):
        _plot_latent_orbit(top, panel)
        _plot_metric_by_angle(bottom, panel, "latent_err_relative")
    axes[1, 0].set_ylabel("Latent error / variance")
    _add_legend(figure, axes[0, 0].get_lines()[:1] + axes[1, 0].get_lines())
    return figure


def plot_displacement(panels: Sequence[ViewPanel]) -> Figure:
    """Plot PSNR and angle error on new objects against the angle between the two views."""
    figure, axes = _create_dataset_columns(panels, row_count=2)
    for panel, (top, bottom) in zip(panels, axes.T, strict=True):
        _plot_metric_by_angle(top, panel, "psnr")
        _plot_metric_by_angle(bottom, panel, "angle_err_deg")
    axes[0, 0].set_ylabel("PSNR (dB)")
    axes[1, 0].set_ylabel("Angle error (degrees)")
    _add_legend(figure, axes[0, 0].get_lines())
    return figure


def plot_predictions(panels: Sequence[ViewPanel]) -> Figure:
    """Plot the input, the target and the predictions for the first test pairs of each split."""
    figure, axes = create_subplots(len(panels), 2, height=1.95 * len(panels))
    for panel, row in zip(panels, axes, strict=True):
        for axis, split, split_label in zip(
            row, ("in", "ood"), ("new views", "new objects"), strict=True
        ):
            base, flow = panel.load_predictions("nft", split), panel.load_predictions("rlf", split)
            image_rows = {"Input": base["source"], "Truth": base["target"]}
            image_rows |= {"Base": base["predicted"], "RLF": flow["predicted"]}
            _plot_image_grid(
                axis, {name: images[:SAMPLE_COUNT] for name, images in image_rows.items()}
            )
            axis.set_title(f"{panel.label}: {split_label}")
    return figure


def _create_dataset_columns(
    panels: Sequence[ViewPanel], row_count: int
) -> tuple[Figure, np.ndarray]:
    width = max(PAGE_WIDTH, 1.4 * len(panels))
    figure, axes = create_subplots(
        row_count, len(panels), height=1.5 * row_count + 0.6, width=width
    )
    for panel, axis in zip(panels, axes[0], strict=True):
        axis.set_title(panel.label)
    axes[-1, len(panels) // 2].set_xlabel("Angle between the views (degrees)")
    return figure, axes


def _add_legend(figure: Figure, lines: list[Line2D]) -> None:
    figure.legend(handles=lines, loc="outside lower center", ncols=3)


def _plot_latent_orbit(axis: Axes, panel: ViewPanel) -> None:
    """Plot the latents on two principal axes. A line joins each prediction to its target."""
    sweeps = {method: panel.load_predictions(method, "sweep") for method in ("nft", "rlf")}
    true = sweeps["nft"]["true_latent"]
    center = true.mean(0)
    _, _, directions = np.linalg.svd((true - center).reshape(len(true), -1), full_matrices=False)

    def project_latents(latents: np.ndarray) -> np.ndarray:
        return directions[:2] @ (latents - center).reshape(len(latents), -1).T

    marker_style: dict[str, Any] = {"marker": "o", "linestyle": "", "markeredgewidth": 0}
    x, y = project_latents(true)
    axis.plot(
        x, y, color="black", markersize=2.6, label="Encoding of the true view", **marker_style
    )
    for method, sweep in sweeps.items():
        predicted_x, predicted_y = project_latents(sweep["predicted_latent"])
        axis.plot(
            [x, predicted_x], [y, predicted_y], color=METHOD_COLORS[method], lw=0.3, alpha=0.4
        )
        axis.plot(
            predicted_x, predicted_y, color=METHOD_COLORS[method], markersize=1.8, **marker_style
        )
    axis.set(xticks=[], yticks=[])
    axis.set_aspect("equal", adjustable="datalim")
    sns.despine(ax=axis, left=True, bottom=True)


def _plot_metric_by_angle(axis: Axes, panel: ViewPanel, metric: str) -> None:
    runs = panel.runs.drop_duplicates("method").set_index("method")
    for method in runs.index.intersection(list(METHOD_COLORS)):
        arrays = panel.load_predictions(method, "ood")
        degrees = np.degrees(arrays["angle"]).round(2).clip(0, 179.99)
        bins = pd.DataFrame({"degrees": degrees, "metric": arrays[metric]})
        means = bins.groupby(degrees // BIN_DEGREES).mean()
        size = runs["flow_parameters"][method]
        label = METHOD_LABELS[method] + (f" ({size / 1e6:.2g}M)" if pd.notna(size) else "")
        style = "--" if method in CONTROLS else "-"
        axis.plot(
            means["degrees"], means["metric"], style, color=METHOD_COLORS[method], lw=1, label=label
        )
    axis.set(xlim=(0, 180), xticks=[0, 90, 180])


def _plot_image_grid(axis: Axes, image_rows: dict[str, np.ndarray]) -> None:
    """Plot a labelled row for each (n, channels, size, size) array."""
    tiles = np.pad(
        np.stack(list(image_rows.values())), [(0, 0)] * 3 + [(0, 1)] * 2, constant_values=1
    )
    row_count, column_count, channels, size, _ = tiles.shape
    mosaic = tiles.transpose(0, 3, 1, 4, 2).reshape(row_count * size, column_count * size, channels)
    axis.imshow(mosaic, cmap="gray", vmin=0, vmax=1, interpolation="nearest")
    axis.set_yticks(size * (np.arange(row_count) + 0.5), list(image_rows))
    axis.set_xticks([])
    axis.tick_params(length=0)
    sns.despine(ax=axis, left=True, bottom=True)
