"""Steps from files to files: one function for each rule of the workflow.

A step imports what it needs inside its body. That keeps a job's start short, and keeps the code of
other steps out of its hash.
"""

from dataclasses import dataclass
from pathlib import Path

COMPLETION_MARKER = "done"
BENCHMARK_FILE = "benchmark.tsv"


@dataclass(frozen=True)
class Runtime:
    """Where and how a step runs. None of it is part of a job's hash."""

    results: Path
    device: str = "cpu"
    compile: bool = False
    cuda_graph: bool = True
    checkpoint_seconds: float = 30.0


@dataclass(frozen=True)
class Step:
    """A function, and the name of the file for each of its output keywords."""

    name: str
    outputs: dict[str, str]
    is_protected: bool = False
    """The rule declares only a marker file, since a workflow engine deletes declared outputs
    before a rerun and after a failure."""
    needs_gpu: bool = False

    @property
    def function(self) -> str:
        """The function's full name, as `module:function`."""
        return f"{__name__}.{self.name}"

    @property
    def makes_plots(self) -> bool:
        """Whether one of the outputs is an image."""
        return any(name.endswith((".png", ".gif")) for name in self.outputs.values())

    @property
    def declared_files(self) -> list[str]:
        """The names of the files that the step's rule declares."""
        return [COMPLETION_MARKER] if self.is_protected else list(self.outputs.values())


_TABLE = {"csv_file": "table.csv", "markdown_file": "table.md", "latex_file": "table.tex"}
_TRAINING = {"record_file": "training.json", "losses_file": "losses.csv", "model_file": "model.pt"}

STEPS = {
    "shapes": Step("data:write_shapes", {"shapes_file": "shapes.npz"}),
    "clouds": Step("data:write_clouds", {"clouds_file": "clouds.npy"}),
    "skeleton_clouds": Step(
        "data:write_skeletons", {"clouds_file": "clouds.npy", "headings_file": "headings.npy"}
    ),
    "view_data": Step("data:write_view_split", {"split_file": "split.npz"}),
    "download": Step("data:download_datasets", {}),
    "train": Step("symmetry:train_model", _TRAINING, is_protected=True, needs_gpu=True),
    "sample": Step("symmetry:sample_elements", {"samples_file": "samples.npy"}),
    "score": Step("symmetry:score_samples", {"scores_file": "scores.json"}),
    "floor": Step("symmetry:write_floor", {"floor_file": "floor.json"}),
    "curve": Step("symmetry:score_snapshots", {"curve_file": "curve.csv"}),
    "search": Step("symmetry:search_settings", {"search_file": "search.csv"}, needs_gpu=True),
    "select_settings": Step(
        "symmetry:select_settings", {"settings_file": "winners.yaml", "scores_file": "misfits.csv"}
    ),
    "epoch_times": Step("symmetry:time_epochs", {"times_file": "times.json"}, needs_gpu=True),
    "train_views": Step("views:train_view_model", _TRAINING, is_protected=True, needs_gpu=True),
    "score_views": Step("views:score_view_models", {"scores_file": "scores.json"}),
    "discover": Step(
        "discovery:discover_symmetry",
        {"symmetry_file": "symmetry.json", "figure_file": "symmetry.png"},
    ),
    "own_clouds": Step("discovery:write_custom_clouds", {"clouds_file": "clouds.npy"}),
    "own_table": Step("discovery:write_methods_table", _TABLE),
    "table": Step("reporting:write_symmetry_table", _TABLE),
    "view_table": Step("reporting:write_view_table", _TABLE),
    "figure": Step(
        "reporting:run_notebook",
        {"png_file": "figure.png", "pdf_file": "figure.pdf", "notebook_file": "figure.ipynb"},
    ),
    "animation": Step("reporting:write_animation", {"gif_file": "flow.gif"}),
    "measure_claims": Step("reporting:write_measurements", {"csv_file": "measurements.csv"}),
    "judge_claims": Step("reporting:write_claims", _TABLE),
    "write_report": Step("reporting:write_report", {"html_file": "report.html"}),
    "clean": Step("cleanup:delete_directories", {}),
}
"""By rule name."""
