"""LieFlow's default setting on groups in a random frame, and on data with no symmetry.

    python benchmarks/generalization.py [--archive ModelNet10.zip] [--seed SEED] [--groups C4 T]

The meshes are ModelNet10's test split, which no table uses, or procedural furniture without
`--archive`. Each row is one run in its own process, on one thread. `chi_square` is Pearson's
statistic of the element counts per degree of freedom, about 1 for an even sampler.
"""

import argparse
import resource
import time
from concurrent.futures import ProcessPoolExecutor
from pathlib import Path

import numpy as np
from scipy.spatial.transform import Rotation
from tabulate import tabulate

from lieflow.data import furniture, modelnet
from lieflow.data.meshes import surface_cloud
from lieflow.data.synthetic import CanonicalShapes, generate_clouds
from lieflow.groups.targets import FiniteTarget
from lieflow.metrics.elements import compute_frobenius_distances, compute_matched_mass

GROUPS = ["C1", "C4", "C6", "D3", "D5", "T", "O", "I"]
CONDITIONS = {
    "clean": {},
    "unaligned": {"new_shapes": True, "shuffle": True, "noise": 0.05, "mask": 0.1},
}
CLOUD_COUNT = SAMPLE_COUNT = 20_000


def build_test_shapes(archive: Path | None, seed: int) -> CanonicalShapes:
    rng = np.random.default_rng(seed + 1)  # the tables' meshes come from seed 0
    meshes = (
        modelnet.sample_meshes(archive, 10, rng, "test") if archive else furniture.meshes(10, rng)
    )
    surfaces = np.array([surface_cloud(mesh, 2048, rng) for mesh in meshes.values()])
    return CanonicalShapes(surfaces[:, :128], surfaces)


def measure_run(shapes: CanonicalShapes, group: str, condition: str, seed: int) -> list[dict]:
    """Fit one model, and return a row for each way to sample from it."""
    import torch

    from lieflow import fit

    torch.set_num_threads(1)
    frame = Rotation.random(rng=seed).as_matrix()
    target = FiniteTarget(frame @ Rotation.create_group(group).as_matrix() @ frame.T)
    clouds = generate_clouds(shapes, target, seed, clouds=CLOUD_COUNT, **CONDITIONS[condition])
    start_time = time.process_time()
    model = fit(clouds, seed=seed, device="cpu")
    fit_seconds, rows = time.process_time() - start_time, []
    for method, pooled in (("lieflow", False), ("lieflow_pooled", True)):
        start_time = time.process_time()
        samples = model.sample(clouds, SAMPLE_COUNT, seed, pooled=pooled)
        seconds = fit_seconds + time.process_time() - start_time
        distances = compute_frobenius_distances(samples, target.elements)
        counts = np.bincount(distances.argmin(1), minlength=len(target.elements))
        rows.append(
            {
                "group": group,
                "condition": condition,
                "method": method,
                "precision": distances.min(1).mean(),
                "matched_mass": compute_matched_mass(samples, target),
                "chi_square": counts.var() / counts.mean() * len(counts) / max(len(counts) - 1, 1),
                "cpu_seconds": seconds,
                "peak_gb": resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 1e6,
            }
        )
    return rows


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--archive", type=Path)
    parser.add_argument("--seed", type=int, default=0)
    parser.add_argument("--groups", nargs="+", default=GROUPS)
    parser.add_argument("--conditions", nargs="+", default=list(CONDITIONS), choices=CONDITIONS)
    arguments = parser.parse_args()
    shapes, rows = build_test_shapes(arguments.archive, arguments.seed), []
    with ProcessPoolExecutor(1, max_tasks_per_child=1) as executor:
        for condition in arguments.conditions:
            for group in arguments.groups:
                rows += executor.submit(
                    measure_run, shapes, group, condition, arguments.seed
                ).result()
    print(tabulate(rows, "keys", "github", floatfmt=".3f"))


if __name__ == "__main__":
    main()
