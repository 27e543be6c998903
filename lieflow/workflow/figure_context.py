"""The inputs and the output path of the figure that a notebook plots."""

from contextlib import chdir
from pathlib import Path
from typing import Any

import pandas as pd
from matplotlib.figure import Figure

from lieflow.config.figures import parse_figure_options
from lieflow.errors import InputError, get_option
from lieflow.groups.targets import build_target_group
from lieflow.plot_style import save_figure
from lieflow.reporting.plots.panels import Panel, ViewPanel
from lieflow.reporting.tables.formats import read_table


class FigureContext:
    """An entry under `figures` in the config, with the files that it reads.

    Parameters
    ----------
    figure
        The workflow passes the figure's description. In an interactive session, pass its name.
    results
        The results directory. In an interactive session it comes from the config.
    config
        In an interactive session, the values that followed `--config` when the results were made.

    Raises
    ------
    InputError
        If an option is invalid, or an input file does not exist.
    """

    def __init__(
        self,
        figure: str | dict[str, Any],
        results: str | None,
        config: dict[str, Any] | None = None,
    ) -> None:
        self.is_interactive = isinstance(figure, str)
        if isinstance(figure, str):
            figure, results = _describe_figure(figure, config or {})
        self.results_directory = Path(str(results))
        self.name, self.description = figure["name"], figure
        self.options = parse_figure_options(
            figure["notebook"], figure["options"], f"figures.{self.name}.options"
        )
        self.panels = [
            Panel(
                panel["label"],
                build_target_group(**panel["group"]),
                {kind: self._check_path(path) for kind, path in panel["files"].items()},
            )
            for panel in figure["panels"]
        ]

    def read_table(self) -> pd.DataFrame:
        """Return the CSV of the figure's `table`."""
        return read_table(self._check_path(self.description["table"]))

    def read_view_panels(self) -> list[ViewPanel]:
        """Return the first seed's runs in a view-synthesis table, one panel per data set."""
        runs, panels = self.read_table().query("seed == 0 and status == 'done'"), []
        for dataset, label in self.description["labels"]:
            rows, files = runs[runs["dataset"] == dataset], {}
            for method, split, path in rows[["method", "split", "predictions"]].to_numpy():
                files[method, split] = self._check_path(self.results_directory / path)
                files[method, "sweep"] = files[method, split].with_name(f"{method}-sweep.npz")
            panels.append(ViewPanel(label, rows, files))
        return panels

    def save(self, figure: Figure) -> None:
        """Write `figure` as PNG and PDF. An interactive session leaves the results unchanged."""
        if not self.is_interactive:
            for suffix in ("png", "pdf"):
                save_figure(figure, Path(f"{self.description['output_stem']}.{suffix}"))

    def _check_path(self, path: str | Path) -> Path:
        if not Path(path).exists():
            raise InputError(
                f"{path} is missing: the current settings and code have not made it. Run "
                f"`snakemake --cores all {self.name}` first, "
                "and set `config` above to the values that followed --config."
            )
        return Path(path)


def _describe_figure(name: str, overrides: dict[str, Any]) -> tuple[dict[str, Any], str]:
    """Return a figure's description and the results directory, from the project or notebooks/."""
    from lieflow.workflow.plan import Plan

    with chdir(".." if Path.cwd().name == "notebooks" else "."):
        plan = Plan(overrides)
        results = plan.results.resolve()
    job, _ = get_option(plan.figures, name, "figure")
    return job.resolve_arguments(results)["figure"], str(results)
