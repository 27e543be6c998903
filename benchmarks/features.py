"""Time each feature from Python and the command line, at two sizes.

    python benchmarks/features.py [WORD ...]      only the features whose names contain a word

The reference is the `paper` preset or the plain library call on the larger input. The shapes, the
group and the sizes here were not used in tuning. It takes one core, unless OMP_NUM_THREADS is set.
"""

import os

os.environ.setdefault("OMP_NUM_THREADS", "1")

import logging
import multiprocessing
import resource
import sys
import tempfile
import time
from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import Any

import ase.io
import gemmi
import h5py
import numpy as np
import ot
import pandas as pd
import trimesh
from measuring import LIEFLOW, time_command
from scipy.spatial.transform import Rotation

import lieflow
from lieflow.api import train_method
from lieflow.data import furniture
from lieflow.data.images.rendering import render_meshes
from lieflow.data.readers import read_clouds
from lieflow.data.synthetic import sample_orbit_clouds
from lieflow.groups.targets import build_target_group
from lieflow.metrics.elements import compute_frobenius_distances, compute_w1_between
from lieflow.training import Trainer
from lieflow.training.timing import TimingTrainer
from lieflow.workflow.plan import Plan

Seconds = dict[str, float]  # `ours`, and `reference` if it is asked for and there is one
METHODS = ("lieflow", "liegan", "liegan_tuned", "augerino", "sgm", "align")
PAPERS_METHODS = ("lieflow", "liegan")
RNG = np.random.default_rng(7)
SHAPES, GROUP = RNG.normal(size=(40, 64, 3)) / 3, build_target_group(finite="D7")


def measure_seconds(work: Callable[[], object]) -> float:
    start_time = time.perf_counter()
    work()
    return time.perf_counter() - start_time


def generate_clouds(count: int) -> np.ndarray:
    return sample_orbit_clouds(SHAPES, GROUP, RNG, clouds=count, noise=0.01)


def get_method_arguments(preset: str, method: str) -> dict[str, Any]:
    settings = vars(Plan({"preset": preset}, None).symmetry.resolve_method(method, "furniture"))
    return settings | {"hypothesis": "SO3", "device": "cpu"}


def time_dataset(size: int, has_reference: bool) -> Seconds:
    def generate_directly() -> np.ndarray:
        moved = RNG.choice(SHAPES, size) @ GROUP.draw(size, RNG).mT
        return moved + RNG.normal(0, 0.01, moved.shape)

    return {"ours": measure_seconds(lambda: generate_clouds(size))} | (
        {"reference": measure_seconds(generate_directly)} if has_reference else {}
    )


def time_rendering(size: int, has_reference: bool) -> Seconds:
    meshes = furniture.meshes(size // 10, RNG).values()
    return {"ours": measure_seconds(lambda: render_meshes(meshes, "tumbling", 30, 32, RNG))}


def time_training(method: str, size: int, has_reference: bool) -> Seconds:
    """Timed over some steps, and extrapolated."""
    presets = {"ours": "default"} | (
        {"reference": "paper"} if has_reference and method in PAPERS_METHODS else {}
    )
    data, seconds = generate_clouds(size), {}
    for name, preset in presets.items():
        trainer = TimingTrainer(seconds=0.3, warmup_steps=1)
        model = train_method(data, **get_method_arguments(preset, method), trainer=trainer)
        seconds[name] = model.history["seconds"] + trainer.skipped_seconds
    return seconds


def time_sampling(method: str, size: int, has_reference: bool) -> Seconds:
    """Only LieFlow's sampler has a convergence test, so the other models barely train."""
    data, trainer = generate_clouds(2000), TimingTrainer(seconds=1e-6, warmup_steps=1)
    arguments = get_method_arguments("default", method)
    model = train_method(data, **arguments, trainer=Trainer() if method == "lieflow" else trainer)
    seconds = {"ours": measure_seconds(lambda: model.sample(data, size))}
    if has_reference and method == "lieflow":  # extrapolated from 16 elements
        paper = get_method_arguments("paper", method)
        paper["settings"]["batch"] = 16
        model = train_method(data, **paper, trainer=trainer)
        seconds["reference"] = measure_seconds(lambda: model.sample(data, 16)) * size / 16
    return seconds


def time_w1(entry: dict[str, Any], size: int, has_reference: bool) -> Seconds:
    target = build_target_group(**entry)
    jitter = Rotation.from_rotvec(RNG.normal(0, 0.002, (size, 3))).as_matrix()
    a, b = target.draw(size, RNG) @ jitter, target.draw(size, RNG)
    seconds = {"ours": measure_seconds(lambda: compute_w1_between(a, b))}
    if has_reference:
        seconds["reference"] = measure_seconds(
            lambda: ot.emd2([], [], compute_frobenius_distances(a, b), numItermax=10**9)
        )
    return seconds


def write_clouds(path: Path, data: np.ndarray) -> None:
    if path.suffix in (".npy", ".npz"):
        (np.save if path.suffix == ".npy" else np.savez)(path, data)
    elif path.suffix == ".h5":
        with h5py.File(path, "w") as file:
            file["points"] = data
    elif path.suffix == ".csv":
        index = pd.Index(np.arange(len(data)).repeat(data.shape[1]), name="cloud")
        pd.DataFrame(data.reshape(-1, 3), index, [*"xyz"]).to_csv(path)
    elif path.suffix:
        ase.io.write(path, [ase.Atoms("C" * len(cloud), cloud) for cloud in data])
    else:
        path.mkdir()
        for number, cloud in enumerate(data):
            trimesh.PointCloud(cloud).export(path / f"{number}.ply")


PLAIN_READERS: dict[str, Callable[[Path], object]] = {
    "a.npy": np.load,
    "a.npz": lambda path: dict(np.load(path)),
    "a.h5": lambda path: h5py.File(path)["points"][()],
    "a.csv": pd.read_csv,
    "a.xyz": lambda path: ase.io.read(path, ":"),
    "a.pdb": lambda path: gemmi.read_structure(str(path)),
    "meshes": lambda path: [trimesh.load(file) for file in path.iterdir()],
}


def time_reading(name: str, size: int, has_reference: bool) -> Seconds:
    with tempfile.TemporaryDirectory() as directory:
        write_clouds(path := Path(directory, name), generate_clouds(size))
        read_clouds(path)  # loads the reader's library
        readers = {"ours": read_clouds} | (
            {"reference": PLAIN_READERS[name]} if has_reference else {}
        )
        return {key: measure_seconds(partial(reader, path)) for key, reader in readers.items()}


def time_discover_in_python(size: int, has_reference: bool) -> Seconds:
    return {"ours": measure_seconds(partial(lieflow.discover, generate_clouds(size)))}


def time_discover_command(size: int, has_reference: bool) -> Seconds:
    with tempfile.TemporaryDirectory() as directory:
        write_clouds(path := Path(directory, "a.npy"), generate_clouds(size))
        return {"ours": time_command(LIEFLOW, "discover", path, "--out", directory)[0]}


FEATURES: dict[str, tuple[Callable[[int, bool], Seconds], int]] = {
    "data set (clouds)": (time_dataset, 8000),
    "renders (meshes)": (time_rendering, 10),
    **{f"train {method} (clouds)": (partial(time_training, method), 3000) for method in METHODS},
    **{
        f"sample {method} (elements)": (partial(time_sampling, method), 10_000)
        for method in METHODS
    },
    "W1, Ico (elements)": (partial(time_w1, {"finite": "I"}), 500),
    "W1, a circle (elements)": (partial(time_w1, {"axis": [1, 2, 3]}), 500),
    **{f"read {name} (clouds)": (partial(time_reading, name), 200) for name in PLAIN_READERS},
    "discover in Python (clouds)": (time_discover_in_python, 3000),
    "discover command (clouds)": (time_discover_command, 3000),
}


def measure_feature(name: str, scale: int, has_reference: bool = False) -> Seconds:
    feature, size = FEATURES[name]
    seconds = feature(size * scale, has_reference)
    scopes = (resource.RUSAGE_SELF, resource.RUSAGE_CHILDREN)
    return seconds | {"peak": max(resource.getrusage(scope).ru_maxrss for scope in scopes) / 1e6}


def main(keywords: list[str]) -> None:
    logging.disable(logging.WARNING)  # an untrained encoder warns that it has no signal
    print(f"lieflow --help: {min(time_command(LIEFLOW, '--help')[0] for _ in range(5)):.2f} s\n")
    print("| Feature | n | At n (s) | At 10n (s) | Reference (s) | Peak GB at n, 10n |")
    print("|---|--:|--:|--:|--:|--:|")
    # Each measurement gets a process of its own, so that its peak memory is its own.
    with multiprocessing.get_context("fork").Pool(1, maxtasksperchild=1) as pool:
        for name, (_, size) in FEATURES.items():
            if not keywords or any(word in name for word in keywords):
                small, large = (pool.apply(measure_feature, (name, scale)) for scale in (1, 10))
                other = pool.apply(measure_feature, (name, 10, True))
                reference = f"{other['reference']:.3g}" if "reference" in other else ""
                print(
                    f"| {name} | {size:,} | {small['ours']:.3g} | {large['ours']:.3g} "
                    f"| {reference} "
                    f"| {small['peak']:.1f}, {large['peak']:.1f} |",
                    flush=True,
                )


if __name__ == "__main__":
    main(sys.argv[1:])
