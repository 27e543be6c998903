"""W1 and precision under each condition of the data."""

import pandas as pd
import seaborn as sns
from matplotlib.figure import Figure

from lieflow.plot_style import GREY, PALETTE, create_subplots
from lieflow.reporting.tables.symmetry import list_data_settings

SWEEP_LABELS = {"noise": "Point noise", "mask": "Fraction masked", "clouds": "Training clouds"}
LINE_STYLE = {"hue": "method", "errorbar": "sd", "markersize": 3.5, "markeredgewidth": 0, "lw": 0.9}
MARKERS = "osD^vPX*<>"


def plot_robustness(table: pd.DataFrame) -> Figure:
    """Plot a W1 table's CSV, which has the condition `clean`, against the settings of the data.

    The conditions that differ from `clean` in only one key of `SWEEP_LABELS` form a sweep.
    The last column shows all other conditions by name.
    """
    is_uniform = table["method"] == "uniform"
    uniform_runs, runs = table[is_uniform], table[~is_uniform]
    sweeps, other_runs = _split_sweeps(runs)
    methods = list(runs["method"].unique())
    colors = dict(zip(methods, sns.color_palette(PALETTE, len(methods)), strict=True))
    markers = {method: MARKERS[index % len(MARKERS)] for index, method in enumerate(methods)}
    width_ratios = [1] * len(sweeps) + [max(1, 0.45 * other_runs["condition"].nunique())]
    figure, grid = create_subplots(
        2, len(sweeps) + 1, 4.4, sharey="row", sharex="col", width_ratios=width_ratios
    )
    for row, metric in zip(grid, ("w1", "precision"), strict=True):
        options = LINE_STYLE | {"y": metric, "hue_order": methods, "palette": colors}
        for axes, (key, sweep) in zip(row, sweeps.items(), strict=False):
            line_options = {"style": "method", "markers": markers, "dashes": False}
            sns.lineplot(sweep, x=key, ax=axes, legend=False, **line_options, **options)
            axes.set(xlabel=SWEEP_LABELS[key], xscale="log" if key == "clouds" else "linear")
            axes.xaxis.set_major_formatter("{x:,g}")
        point_options = {"markers": list(markers.values()), "linestyle": "none"}
        dodge = 0.6 if len(methods) > 1 else False
        sns.pointplot(
            other_runs, x="condition", dodge=dodge, ax=row[-1], **point_options, **options
        )
        row[-1].get_legend().remove()
        row[-1].set(xlabel="Condition")
        row[-1].tick_params("x", rotation=30, labelrotation_mode="xtick")
        for axes in row:
            if len(uniform_runs):
                axes.axhline(uniform_runs[metric].mean(), color=GREY, ls=":", label="uniform guess")
            if metric == "w1":
                axes.axhline(runs["w1_floor"].mean(), color=GREY, lw=0.8, zorder=0, label="floor")
    grid[0, 0].set(ylabel="W1", ylim=0)
    grid[1, 0].set_yscale("symlog", linthresh=1e-3, linscale=0.5)
    grid[1, 0].set(ylabel="Precision (lower is better)", ylim=(-2e-4, 3))
    grid[1, 0].yaxis.set_major_formatter("{x:g}")
    figure.legend(*grid[0, -1].get_legend_handles_labels(), loc="outside upper center", ncols=5)
    return figure


def _split_sweeps(runs: pd.DataFrame) -> tuple[dict[str, pd.DataFrame], pd.DataFrame]:
    """Return each sweep's runs by key, and the runs that are in no sweep. All include `clean`."""
    is_clean = runs["condition"] == "clean"
    if not is_clean.any():
        return {}, runs
    settings = runs[list_data_settings(runs)].fillna(0)
    is_changed = settings != settings[is_clean].iloc[0]
    is_swept = is_changed[list(SWEEP_LABELS)].mul(is_changed.sum(axis=1) == 1, axis=0)
    sweeps = {key: runs[is_clean | is_swept[key]] for key in SWEEP_LABELS if is_swept[key].any()}
    return sweeps, runs[~is_swept.any(axis=1)]
