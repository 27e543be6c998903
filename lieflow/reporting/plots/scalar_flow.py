"""Appendix D: the flow on the circle, and its posterior (Figures 7-12)."""

import math
from collections.abc import Sequence
from typing import Any

import numpy as np
import torch
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from torch import Tensor

from lieflow.config.figures import ScalarFlowOptions
from lieflow.flow import posterior
from lieflow.flow.model import compute_time_grid
from lieflow.flow.posterior import wrap_angles
from lieflow.groups.rotations import compute_angles
from lieflow.plot_style import COLUMN_WIDTH, GREY, PALETTE, create_subplots
from lieflow.reporting.plots.models import load_flow
from lieflow.reporting.plots.panels import Panel

STEP_COUNT = 200
TIMES = compute_time_grid(STEP_COUNT, 1)
ANGLE_TICKS = {"-π": -math.pi, "-π/2": -math.pi / 2, "0": 0.0, "π/2": math.pi / 2, "π": math.pi}
UNCLIPPED: dict[str, Any] = {"clip_on": False, "in_layout": False}
ESTIMATE_LINE_STYLES = {
    "Closed form": "-",
    "Algorithm 4": "--",
    "Algorithm 4, prior unbounded": ":",
}


def _create_angle_grid(n: int) -> Tensor:
    return (torch.arange(n) + 0.5) / n * 2 * math.pi - math.pi


def _embed_angles(angles: Tensor) -> np.ndarray:
    return torch.stack([angles.cos(), angles.sin()]).numpy()


class ScalarFlowPlotter:
    """The plots of one flow on the circle."""

    def __init__(self, panel: Panel) -> None:
        self.field = posterior.build_scalar_field(load_flow(panel))
        self.modes = (
            wrap_angles(compute_angles(torch.tensor(panel.target.get_grid())) + 1e-9)
            .sort()
            .values.float()
        )
        self.mode_labels = [
            f"{math.degrees(mode):.0f}°" for mode in self.modes.round(decimals=4) + 0.0
        ]

    def simulate_paths(self, initial_angles: Tensor) -> Tensor:
        """Return the (times, n) angles of the paths from (n,) initial angles."""
        return posterior.integrate_field(self.field, initial_angles, TIMES)

    def create_circle_axes(self, circle_count: int) -> tuple[Figure, list[tuple[Axes, int]]]:
        """Return a figure of unit circles with the modes marked, and each circle's time step."""
        column_count = min(circle_count, 6)
        figure, grid = create_subplots(
            circle_count // column_count, column_count, 0.45 + 1.3 * (circle_count // column_count)
        )
        steps = np.linspace(
            0, STEP_COUNT, circle_count if circle_count <= 6 else circle_count - 1, dtype=int
        ).tolist()
        if circle_count > 6:
            steps.insert(-1, int(0.95 * STEP_COUNT))
        for axes, step in zip(grid.flat, steps, strict=True):
            axes.plot(*_embed_angles(torch.linspace(0, 2 * math.pi, 100)), color="0.8", zorder=0)
            for mode, name, color in zip(self.modes, self.mode_labels, PALETTE, strict=False):
                axes.plot(
                    *_embed_angles(mode), "o", color=color, markersize=4, label=f"Mode at {name}"
                )
            axes.set(
                title=f"t = {TIMES[step]:.2f}", aspect="equal", xlim=(-1.5, 1.5), ylim=(-1.5, 1.5)
            )
            axes.set_axis_off()
        handles, labels = grid[0, 0].get_legend_handles_labels()
        figure.legend(handles, labels, loc="outside lower center", ncols=len(labels))
        return figure, list(zip(grid.flat, steps, strict=True))

    @staticmethod
    def add_arrows(
        axes: Axes, angles: Tensor, velocities: Tensor, radius: Any = 1, **style: Any
    ) -> None:
        """Add arrows that are tangent to the circle at `angles`."""
        x, y = _embed_angles(angles)
        u, v = -y * velocities.numpy(), x * velocities.numpy()
        axes.quiver(
            x * radius, y * radius, u, v, angles="xy", scale_units="xy", **UNCLIPPED, **style
        )

    def plot_single_path(self) -> Figure:
        """Plot one path, with the exact posterior of each mode (Figure 7)."""
        figure, circles = self.create_circle_axes(6)
        path = self.simulate_paths(torch.tensor([0.6]))
        for axes, step in circles:
            x_t, t = path[step], min(TIMES[step], TIMES[-2])
            weights = posterior.compute_exact_posterior(x_t, t, self.modes)[0]
            colors = PALETTE[: len(self.modes)]
            x, y = _embed_angles(self.modes)
            axes.scatter(x, y, 500 * weights.numpy(), colors, alpha=0.3, linewidths=0, **UNCLIPPED)
            radii = np.linspace(0.75, 1.25, len(self.modes))
            displacements = wrap_angles(self.modes - x_t)
            self.add_arrows(
                axes,
                x_t.expand(len(displacements)),
                displacements,
                radii,
                color=colors,
                scale=3,
                width=0.015,
            )
            axes.plot(*_embed_angles(x_t), "k.", markersize=6)
        figure.suptitle(
            "Dot: x_t. Arrows: the displacement to each mode. Discs: the mode's posterior."
        )
        return figure

    def plot_angle_grid(self) -> Figure:
        """Plot evenly spaced angles and their velocities along the flow (Figure 9)."""
        figure, circles = self.create_circle_axes(12)
        path = self.simulate_paths(_create_angle_grid(32))
        for axes, step in circles:
            velocities = self.field(path[step], min(TIMES[step], TIMES[-2]))
            self.add_arrows(axes, path[step], velocities, 1.12, color="0.3", scale=4, width=0.01)
            axes.plot(*_embed_angles(path[step]), "k.", markersize=2)
        figure.suptitle("Dots: the grid. Arrows: its velocities.")
        return figure

    def plot_paths(self) -> Figure:
        """Plot 100 paths against time (Figure 10)."""
        figure, ((axes,),) = create_subplots(1, 1, 2.6, COLUMN_WIDTH)
        path = self.simulate_paths(
            torch.tensor(np.random.default_rng(0).uniform(-np.pi, np.pi, 100)).float()
        )
        final_modes = wrap_angles(path[-1, :, None] - self.modes).abs().argmin(1)
        for line, end in zip(path.T, final_modes, strict=True):
            axes.plot(TIMES, line, color=PALETTE[int(end)], linewidth=0.5)
        axes.set_yticks(list(ANGLE_TICKS.values()), list(ANGLE_TICKS))
        axes.set(xlabel="Time t", ylabel="Angle x_t", xlim=(0, 1))
        return figure

    def plot_phase_portraits(self) -> Figure:
        """Plot the learned and the exact velocity against the angle (Figure 12)."""
        figure, grid = create_subplots(2, 5, 3.1, sharex=True)
        x, exact = _create_angle_grid(400), posterior.build_exact_field(self.modes)
        times = (0.0, 0.1, 0.2, 0.3, 0.4, 0.5, 0.6, 0.7, 0.8, 0.9)
        for axes, t in zip(grid.flat, times, strict=True):
            axes.plot(x, exact(x, t), color=GREY, linewidth=0.8, label="Exact")
            axes.plot(x, self.field(x, t), color=PALETTE[0], linewidth=1, label="Learned")
            axes.set_xticks(list(ANGLE_TICKS.values())[::2], list(ANGLE_TICKS)[::2])
            axes.set_title(f"t = {t:g}")
        figure.supxlabel("Angle x_t")
        figure.supylabel("Velocity (radians per unit of time)")
        figure.legend(*axes.get_legend_handles_labels(), loc="outside upper center", ncols=2)
        return figure

    def plot_posteriors(self, class_count: int) -> Figure:
        """Plot the entropy, and each estimate's mean posterior by initial mode (Figures 8, 11)."""
        class_count = min(class_count, len(self.modes))
        initial_angles = _create_angle_grid(1000)
        path = self.simulate_paths(initial_angles)
        exact = [
            posterior.compute_exact_posterior(x, t, self.modes)
            for x, t in zip(path, TIMES, strict=True)
        ]
        estimates = [torch.stack(exact)] + [
            posterior.estimate_posterior(self.field, path, TIMES, self.modes, bounded)
            for bounded in (True, False)
        ]
        nearest = wrap_angles(initial_angles[:, None] - self.modes).abs().argmin(1)
        figure, grid = create_subplots(class_count, 4, 0.7 + 1.25 * class_count, sharex=True)
        entropy_axes = figure.add_subplot(grid[0, 0].get_gridspec()[:, 0])
        for axes in grid[:, 0]:
            axes.remove()
        for (name, line), estimate, column in zip(
            ESTIMATE_LINE_STYLES.items(), estimates, grid.T[1:], strict=True
        ):
            entropy_axes.plot(
                TIMES, posterior.compute_entropy(estimate).mean(1), "k", linestyle=line, label=name
            )
            column[0].set_title(name.replace(", ", ",\n"))
            column[-1].set_xlabel("Time t")
            for start, axes in enumerate(column):
                labels = [f"Ends at {mode}" for mode in self.mode_labels]
                axes.plot(TIMES, estimate[:, nearest == start].mean(1), label=labels)
                axes.set_ylim(-0.03, 1.03)
                grid[start, 1].set_ylabel(f"Posterior, from\nnear {self.mode_labels[start]}")
        entropy_axes.set(xlabel="Time t", ylabel="Entropy of the posterior (nats)")
        figure.legend(
            *entropy_axes.get_legend_handles_labels(), loc="outside upper center", ncols=3
        )
        figure.legend(*axes.get_legend_handles_labels(), loc="outside lower center", ncols=4)
        return figure


def plot_scalar_flow(panels: Sequence[Panel], options: ScalarFlowOptions) -> Figure:
    """Plot `options.view` of the first panel's `model`, which was fitted to points on a circle."""
    plotter = ScalarFlowPlotter(panels[0])
    match options.view:
        case "one_path":
            return plotter.plot_single_path()
        case "posterior":
            return plotter.plot_posteriors(options.classes)
        case "grid":
            return plotter.plot_angle_grid()
        case "paths":
            return plotter.plot_paths()
        case "phases":
            return plotter.plot_phase_portraits()
