"""Steps that train, sample and score the symmetry methods."""

import json
from pathlib import Path
from typing import Any

import numpy as np

from lieflow.config.base import RawConfig
from lieflow.config.datasets import TargetSettings
from lieflow.config.groups import Hypothesis
from lieflow.io import write_array, write_text
from lieflow.workflow.steps import Runtime


def train_model(
    runtime: Runtime,
    clouds_file: Path,
    hypothesis: Hypothesis,
    kind: str,
    settings: RawConfig,
    seed: int,
    model_file: Path,
    record_file: Path,
    losses_file: Path,
) -> None:
    """Fit a method to a data set. The model keeps ten snapshots, for `score_snapshots`."""
    from lieflow.api import train_method
    from lieflow.workflow.resuming import (
        create_resumable_trainer,
        write_losses,
        write_training_record,
    )

    clouds = np.load(clouds_file)
    # A transformer saturates a GPU and needs several GiB of it. Other networks share one.
    exclusive = "transformer" in json.dumps(settings)  # in any candidate
    with create_resumable_trainer(runtime, model_file.parent, 10, exclusive) as trainer:
        model = train_method(clouds, hypothesis, kind, settings, seed, runtime.device, trainer)
        write_losses(losses_file, trainer)
        write_training_record(
            record_file, runtime, model.history["seconds"], encoder=model.encoder_name
        )
        model.save(model_file)


def sample_elements(
    runtime: Runtime,
    model_file: Path,
    clouds_file: Path,
    sample_count: int,
    seed: int,
    sampler: RawConfig,
    samples_file: Path,
) -> None:
    """Sample group elements from a fitted model."""
    from lieflow.api import load
    from lieflow.training.devices import acquire_gpu_lock

    with acquire_gpu_lock(runtime.device):
        model = load(model_file, runtime.device)
        samples = model.sample(np.load(clouds_file), sample_count, seed, **sampler)
    write_array(samples_file, samples)


def score_samples(
    samples_file: Path, target: TargetSettings, seed: int, block: int, scores_file: Path
) -> None:
    """Score sampled elements against the target group."""
    from lieflow.groups.targets import build_target_group
    from lieflow.metrics.elements import compute_scores

    scores = compute_scores(np.load(samples_file), build_target_group(**dict(target)), seed, block)
    write_text(scores_file, json.dumps(scores))


def write_floor(target: TargetSettings, sample_count: int, block: int, floor_file: Path) -> None:
    """Write the expected W1 of a perfect sampler, for the blocks that `score_samples` forms."""
    from lieflow.groups.targets import build_target_group
    from lieflow.metrics.elements import estimate_w1_floor, get_block_size

    group = build_target_group(**dict(target))
    floor = estimate_w1_floor(group, get_block_size(sample_count, block))
    write_text(floor_file, json.dumps({"w1_floor": floor}))


def score_snapshots(
    runtime: Runtime,
    model_file: Path,
    clouds_file: Path,
    target: TargetSettings,
    seed: int,
    block: int,
    curve_file: Path,
) -> None:
    """Write W1 and precision at each snapshot of training."""
    import pandas as pd

    from lieflow.api import load
    from lieflow.groups.targets import build_target_group
    from lieflow.metrics.elements import compute_precision, compute_w1, estimate_w1_floor
    from lieflow.training.devices import acquire_gpu_lock

    clouds, snapshot_samples = np.load(clouds_file), {}
    with acquire_gpu_lock(runtime.device):
        model = load(model_file, runtime.device)
        for step, parameters in model.history["snapshots"].items():
            model.load_state_dict(parameters, strict=False)
            snapshot_samples[step] = model.sample(clouds, block, seed)
    group, rows = build_target_group(**dict(target)), []
    for step, samples in snapshot_samples.items():
        epoch = step * model.origin["settings"]["batch"] / len(clouds)
        w1 = compute_w1(samples, group, seed, block=block)
        rows.append((step, epoch, w1, compute_precision(samples, group)))
    curve = pd.DataFrame(rows, columns=["step", "epoch", "w1", "precision"])
    curve["w1_floor"] = estimate_w1_floor(group, block)
    write_text(curve_file, curve.to_csv(index=False))


def search_settings(
    runtime: Runtime,
    clouds_file: Path,
    hypothesis: Hypothesis,
    kind: str,
    candidates: list[RawConfig],
    search_file: Path,
) -> None:
    """Validate each candidate setting on held-out clouds. The target group is not known here."""
    import pandas as pd

    from lieflow.search import validate_candidates

    settings = [candidate["settings"] for candidate in candidates]
    scores = validate_candidates(np.load(clouds_file), hypothesis, kind, settings, runtime.device)
    overrides = [json.dumps(candidate["overrides"]) for candidate in candidates]
    write_text(
        search_file, pd.DataFrame({"changes": overrides, "misfit": scores}).to_csv(index=False)
    )


def select_settings(searches: dict[str, Any], settings_file: Path, scores_file: Path) -> None:
    """Write each baseline's best settings in the form of config.yaml, and all their scores."""
    import pandas as pd

    from lieflow.config.loading import format_yaml
    from lieflow.search import select_greedy_subset

    methods, tables = {}, {}
    for method, search in searches.items():
        columns = {
            label: pd.read_csv(path, index_col="changes")["misfit"]
            for label, path in search["files"].items()
        }
        tables[method] = pd.DataFrame(columns)
        best = [json.loads(row) for row in select_greedy_subset(tables[method], search["keep"])]
        methods[method] = {"candidates": best} if search["keep"] > 1 else {"settings": best[0]}
    write_text(settings_file, format_yaml({"methods": methods}))
    write_text(scores_file, pd.concat(tables, names=["method"]).to_csv(float_format="%.4f"))


def time_epochs(
    runtime: Runtime,
    clouds_file: Path,
    hypothesis: Hypothesis,
    methods: dict[str, RawConfig],
    times_file: Path,
) -> None:
    """Time an epoch of each method with LieFlow's network and one batch size (Appendix C)."""
    from lieflow.api import train_method
    from lieflow.training.devices import acquire_gpu_lock, get_device_name
    from lieflow.training.timing import TimingTrainer

    clouds, times = np.load(clouds_file), {}
    shared = {"batch": 512, "network": methods["lieflow"]["settings"]["network"]}
    with acquire_gpu_lock(runtime.device, exclusive=True):
        for name, method in methods.items():
            trainer = TimingTrainer(compiled=runtime.compile, cuda_graph=runtime.cuda_graph)
            settings = method["settings"] | shared
            train_method(clouds, hypothesis, method["kind"], settings, 0, runtime.device, trainer)
            times[name] = trainer.estimate_epoch_seconds(len(clouds), shared["batch"])
        write_text(times_file, json.dumps(times | {"device": get_device_name(runtime.device)}))
