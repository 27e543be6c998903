"""The figure of a result of `discover_algebra`: the spectrum, and the generators."""

import math

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure, SubFigure
from matplotlib.ticker import MaxNLocator

from lieflow.discovery.plot import ACCEPTED_COLOR, REJECTED_COLOR
from lieflow.discovery.record import SymmetryRecord
from lieflow.plot_style import create_summary_figure

MAX_MATRIX_COUNT, MAX_ANNOTATED_SIZE = 12, 4


def create_algebra_figure(symmetry: SymmetryRecord) -> Figure:
    """Plot the sensitivity to each generator of the hypothesis, and the group's generators."""
    with create_summary_figure(str(symmetry), height=3.6) as figure:
        grid = figure.add_gridspec(1, 2, width_ratios=[1, 1.6])
        left, right = figure.add_subfigure(grid[0]), figure.add_subfigure(grid[1])
        _plot_spectrum(left.add_subplot(), symmetry)
        _plot_generators(right, symmetry)
    return figure


def _plot_spectrum(ax: Axes, symmetry: SymmetryRecord) -> None:
    values = np.maximum(symmetry.evidence.get("sensitivities", []), 1e-4)
    if not len(values):
        ax.text(0.5, 0.5, "No spectrum", ha="center", transform=ax.transAxes)
        ax.set_axis_off()
        return
    indices, dimension = np.arange(len(values)) + 1, len(symmetry.lie_algebra)
    for rows, color, label in (
        (indices <= dimension, ACCEPTED_COLOR, "In the algebra"),
        (indices > dimension, REJECTED_COLOR, "Not in it"),
    ):
        if rows.any():
            ax.semilogy(indices[rows], values[rows], "o", color=color, markersize=3, label=label)
    ax.set(xlabel=f"Generator of {symmetry.hypothesis}", ylabel="Sensitivity")
    ax.set_ylim(values.min() / 4, values.max() * 4)
    ax.xaxis.set_major_locator(MaxNLocator(integer=True, min_n_ticks=1))
    ax.yaxis.set_major_formatter("{x:g}")
    ax.yaxis.set_minor_formatter("")
    ax.legend(loc="lower right")


def _plot_generators(figure: SubFigure, symmetry: SymmetryRecord) -> None:
    matrices = symmetry.lie_algebra if len(symmetry.lie_algebra) else symmetry.generators
    title = "Basis of the Lie algebra" if len(symmetry.lie_algebra) else "Generators"
    if len(matrices) > MAX_MATRIX_COUNT:
        title += f": the first {MAX_MATRIX_COUNT} of {len(matrices)}"
    figure.suptitle(title if len(matrices) else "No generators")
    matrices = matrices[:MAX_MATRIX_COUNT]
    for index, matrix in enumerate(matrices):
        ax = figure.add_subplot(math.ceil(len(matrices) / 4), min(len(matrices), 4), index + 1)
        limit = 1.6 * np.abs(matrix).max()
        ax.imshow(matrix, cmap="RdBu_r", vmin=-limit, vmax=limit)
        ax.set_axis_off()
        if len(matrix) <= MAX_ANNOTATED_SIZE or len(matrices) == 1:
            for (row, column), value in np.ndenumerate(matrix):
                ax.text(column, row, f"{value:z.2f}", ha="center", va="center", fontsize=5)
