"""Accuracy and CPU time of `discover` with labels or in over 3 dimensions, beside LieGAN.

    python benchmarks/labelled.py [--data DIRECTORY] [--table {main,controls,tuning}]

DIRECTORY holds `jets.npz` and `orbits.npz`; without it, only generated tasks are measured.
`controls` runs `discover` on tasks with no symmetry. `tuning` searches LieGAN's settings.
"""

import argparse
import time
from dataclasses import replace
from functools import partial
from itertools import product

import labelled_tasks as tasks
import numpy as np
import torch
from scipy.linalg import expm, subspace_angles
from tabulate import tabulate

from lieflow import discover
from lieflow.baselines.supervised.liegan import fit_generators
from lieflow.config.symmetry import LieGANSettings
from lieflow.discovery.actions import get_label_rank, transform_labels
from lieflow.errors import NumericalError

JET_SEED_COUNT = 3
LIEGAN_STEPS = 5000
# The best settings of `--table tuning`, for continuous and for finite groups.
LIEGAN_RATE, CONTINUOUS_REPULSION, FINITE_REPULSION = 3e-2, 10, 1


def compute_distance(task, basis):
    """The Grassmann distance on the span of the points; infinite if the dimension is wrong."""
    if len(basis) != len(task.algebra):
        return np.inf
    points = task.clouds.reshape(-1, task.clouds.shape[2])[:10_000].astype(float)
    projector = np.linalg.pinv(points, rtol=1e-5) @ points
    columns = [(b @ projector).reshape(len(b), -1).T for b in (basis, task.algebra)]
    return np.linalg.norm(subspace_angles(*columns))


def compute_element_error(task, elements):
    """The largest error in an entry, from each true element to the nearest one found."""
    return np.abs(task.elements[:, None] - elements).max((2, 3)).min(1).max()


def run_discover(task, seed):
    symmetry = discover(task.clouds, labels=task.labels, label_kind=task.label_kind, seed=seed)
    if task.elements is not None:
        return symmetry, compute_element_error(task, symmetry.components)
    return symmetry, compute_distance(task, symmetry.lie_algebra)


def run_liegan(
    task,
    seed,
    point_count=None,
    mask=1.0,
    steps=LIEGAN_STEPS,
    rate=LIEGAN_RATE,
    repulsion=None,
):
    """Return LieGAN's error. It is given the dimension, and whether the group is finite."""
    torch.manual_seed(seed)
    clouds = torch.tensor(task.clouds[:, :point_count]).float()
    labels = (
        torch.zeros(len(clouds), 1) if task.labels is None else torch.tensor(task.labels).float()
    )
    is_finite = task.elements is not None
    settings = LieGANSettings(
        generators=len(task.algebra) or 1,
        law="integers" if is_finite else "gaussian",
        spread=10 if is_finite else 1,
        repulsion=repulsion or (FINITE_REPULSION if is_finite else CONTINUOUS_REPULSION),
        steps=steps,
        batch=128,
        optimiser={"learning_rate": rate, "betas": (0.5, 0.999)},
    )
    try:
        generators = fit_generators(
            clouds / clouds.std(),
            (labels if labels.ndim > 1 else labels[:, None]) / (labels.std() or 1),
            settings,
            mask=mask,
            transform_labels=partial(transform_labels, rank=get_label_rank(task.label_kind)),
        )
    except NumericalError:
        return np.inf
    basis = generators.double().numpy()
    if is_finite:
        return compute_element_error(task, expm(np.arange(-3, 4)[:, None, None] * basis))
    return compute_distance(task, basis)


def measure_seeds(function, seed_count):
    start_time = time.process_time()
    results = [function(seed) for seed in range(seed_count)]
    return results, (time.process_time() - start_time) / seed_count


def format_errors(errors):
    text = f"{np.mean(errors):.2g}"
    return text + f" ({', '.join(f'{error:.2g}' for error in errors)})" * (len(errors) > 1)


def print_main_table(directory):
    rng = np.random.default_rng(0)
    # LieGAN's published protocol: the two leading constituents of a jet, and 2 x 2 blocks.
    cases = [
        ("C7 regression", tasks.generate_c7(rng), 1, {}),
        ("Inertia", tasks.generate_inertia(rng), 1, {}),
        ("O(5) regression", tasks.generate_o5(rng), 1, {}),
    ]
    if directory:
        blocks = torch.block_diag(*torch.ones(4, 2, 2))
        cases[:0] = [
            ("Jets", tasks.load_jets(directory), JET_SEED_COUNT, {"point_count": 2}),
            ("Two-body steps", tasks.load_two_body_steps(directory), 1, {"mask": blocks}),
        ]
    rows = []
    for name, task, seed_count, options in cases:
        results, seconds = measure_seeds(partial(run_discover, task), seed_count)
        symmetries, errors = zip(*results, strict=True)
        found = sorted({f"{s.group} ({len(s.lie_algebra)}), {s.verdict}" for s in symmetries})
        baseline, baseline_seconds = measure_seeds(partial(run_liegan, task, **options), seed_count)
        rows.append(
            [
                name,
                "; ".join(found),
                format_errors(errors),
                seconds,
                format_errors(baseline),
                baseline_seconds,
            ]
        )
    headers = ["Task", "Found (dimension)", "Error", "CPU s", "Our LieGAN", "CPU s"]
    print(tabulate(rows, headers, "github", floatfmt=".0f", disable_numparse=[2, 4]))


def print_controls(directory):
    rng = np.random.default_rng(1)

    def shuffle_labels(task):
        return replace(task, labels=rng.permutation(task.labels))

    generators = [tasks.generate_c7, tasks.generate_o5, tasks.generate_decays]
    sizes = [4, 5, 6, 8, 10, 12, 16]
    families = {
        "Shuffled labels": [shuffle_labels(generate(rng, 2000)) for generate in generators * 2],
        "Random functions": [
            tasks.generate_asymmetric(rng, 2000, size) for size in [2, 3, 4, 6] * 3
        ],
        "Uniform cubes, no labels": [
            tasks.Task(rng.uniform(-1, 1, (5000, size)), None) for size in sizes
        ],
        "Gaussian mixtures, no labels": [tasks.generate_mixture(rng, 5000, size) for size in sizes],
    }
    if directory:
        families["Jets, shuffled labels"] = [shuffle_labels(tasks.load_jets(directory))]
    rows = []
    for name, family in families.items():
        symmetries = [
            discover(task.clouds, f"GL{task.clouds.shape[-1]}", labels=task.labels)
            for task in family
        ]
        rows.append(
            [
                name,
                len(family),
                ", ".join(s.group for s in symmetries if len(s.generators)) or "none",
            ]
        )
    print(tabulate(rows, ["Tasks", "Runs", "Groups reported"], "github"))


def print_liegan_search(_):
    rng = np.random.default_rng(2)
    cases = [
        tasks.generate_decays(rng, particle_count=4),
        tasks.generate_symplectic(rng),
        tasks.generate_c7(rng, order=5),
    ]
    rows = [
        [
            rate,
            repulsion,
            *(run_liegan(task, 0, steps=2000, rate=rate, repulsion=repulsion) for task in cases),
        ]
        for rate, repulsion in product([3e-3, 3e-2], [0.1, 1, 10])
    ]
    print(tabulate(rows, ["Rate", "Repulsion", "Decays", "Symplectic", "C5"], "github"))


if __name__ == "__main__":
    tables = {"main": print_main_table, "controls": print_controls, "tuning": print_liegan_search}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--data", metavar="DIRECTORY")
    parser.add_argument("--table", choices=tables, default="main")
    arguments = parser.parse_args()
    tables[arguments.table](arguments.data)
