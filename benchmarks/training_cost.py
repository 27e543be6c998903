"""Training time of Tables 1-4 under `default` and under `paper`, on one core, in one run.

    python benchmarks/training_cost.py

Each distinct kind of run is timed over some steps and extrapolated. The time of a step does not
depend on the target group or the meshes, so `furniture` under Tet stands for all of them.
"""

from collections import Counter

import numpy as np
import pandas as pd
import torch

from lieflow.api import train_method
from lieflow.data.shapes import build_shapes
from lieflow.data.synthetic import generate_clouds
from lieflow.groups.targets import build_target_group
from lieflow.training.timing import TimingTrainer
from lieflow.workflow.plan import Plan
from lieflow.workflow.symmetry import Run


def generate_example_clouds(plan: Plan, run: Run) -> np.ndarray:
    """Return the run's data set, without running its jobs."""
    settings = plan.symmetry.plan_shapes(run.dataset).arguments["settings"]
    shapes = build_shapes(**{key: value for key, value in settings.items() if value is not None})
    target = build_target_group(**dict(plan.config.targets[run.target]))
    return generate_clouds(shapes, target, 0, **dict(plan.symmetry.resolve_condition(run)))


def count_run_kinds(plan: Plan) -> Counter[Run]:
    """Count the trained models of Tables 1-4 by data set, hypothesis and method."""
    outputs = (plan.published[path] for path in plan.targets["tables"])
    kinds = {
        cell["files"]["training"].job.key: Run(
            cell["dataset"],
            "C4" if cell["dataset"] == "arrow" else "Tet",
            hypothesis=cell["hypothesis"],
            method=plan.symmetry.get_model_name(cell["method"]),
        )
        for output in outputs
        for cell in output.job.arguments["cells"]
        if cell["method"] in ("lieflow", "liegan")
    }
    return Counter(kinds.values())


def main() -> None:
    torch.set_num_threads(1)
    rows = []
    for preset in ("default", "paper"):
        plan = Plan({"preset": preset}, None)
        for run, count in count_run_kinds(plan).items():
            trainer = TimingTrainer(seconds=0.6, warmup_steps=1)
            method = plan.symmetry.resolve_method(run.method, run.dataset)
            clouds = generate_example_clouds(plan, run)
            model = train_method(
                clouds, run.hypothesis, **vars(method), device="cpu", trainer=trainer
            )
            seconds = model.history["seconds"] + trainer.skipped_seconds
            rows.append((preset, run.method, run.dataset, run.hypothesis, count, seconds))
    table = pd.DataFrame(
        rows, columns=["preset", "method", "dataset", "hypothesis", "runs", "seconds"]
    )
    each = table.pivot_table("seconds", ["method", "dataset", "hypothesis", "runs"], "preset")
    total = each.mul(each.index.get_level_values("runs"), axis=0).sum()
    print(each.assign(ratio=each["paper"] / each["default"]).round(1).to_string())
    print(f"\nIn all: {total['default']:.0f} s against {total['paper'] / 3600:.0f} h,", end=" ")
    print(f"{total['paper'] / total['default']:.0f} times less")


if __name__ == "__main__":
    main()
