"""Time schedules: their densities (Figure 13) and their effect on training (Figure 15)."""

from collections.abc import Sequence

import numpy as np
import seaborn as sns
from matplotlib.figure import Figure

from lieflow.config.figures import ScheduleDensityOptions
from lieflow.plot_style import COLUMN_WIDTH, GREY, create_subplots
from lieflow.reporting.plots.panels import Panel


def plot_schedule_densities(options: ScheduleDensityOptions) -> Figure:
    """Plot the density p t^(p - 1) for each p in `options.powers`."""
    figure, ((axes,),) = create_subplots(1, 1, 2.3, COLUMN_WIDTH)
    t = np.linspace(0, 1, 200)
    colors = sns.color_palette("viridis", len(options.powers))
    for power, color in zip(options.powers, colors, strict=True):
        axes.plot(t, power * t ** (power - 1), color=color, label=f"Skew {power:g}")
    axes.set(xlabel="Time t", ylabel="Density", xlim=(0, 1))
    axes.legend()
    return figure


def plot_training_curves(panels: Sequence[Panel]) -> Figure:
    """Plot W1 and precision against the epoch. Each panel needs `curve`."""
    figure, ((w1_axes, precision_axes),) = create_subplots(1, 2, 2.5)
    for panel, color in zip(panels, sns.color_palette("viridis", len(panels)), strict=True):
        curve = panel.read_curve()
        for axes, metric in ((w1_axes, "w1"), (precision_axes, "precision")):
            axes.plot(curve["epoch"], curve[metric], ".-", color=color, label=panel.label)
    w1_axes.axhline(curve["w1_floor"][0], color=GREY, linestyle="--", label="Floor")
    w1_axes.set(xlabel="Epoch", ylabel="W1", ylim=0)
    w1_axes.legend()
    precision_axes.set(xlabel="Epoch", ylabel="Precision (lower is better)", yscale="log")
    precision_axes.yaxis.set_major_formatter("{x:g}")
    precision_axes.yaxis.set_minor_formatter("")
    return figure
