"""Accuracy and CPU time of the point group of one object, beside pymatgen and pymsym.

    python benchmarks/point_groups.py [--data DIRECTORY] [--seed SEED]

Needs the `benchmark` extra. DIRECTORY holds `molecules/otterbein.xyz` and
`proteins/assemblies.{npz,csv}`; without it, only generated objects are measured.
"""

import argparse
import csv
import re
import signal
import time
from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np
import pymsym
from ase.data import atomic_numbers
from pymatgen.core import Molecule
from pymatgen.symmetry.analyzer import PointGroupAnalyzer
from scipy.spatial.distance import pdist
from scipy.spatial.transform import Rotation
from tabulate import tabulate

from lieflow import Symmetry, discover
from lieflow.data.point_clouds import PointClouds, Source
from lieflow.data.readers import read_clouds
from lieflow.discovery.candidates.point_groups import list_point_groups

NOISE = 0.01
TIMEOUT_SECONDS = 2
FINITE_GROUPS = [group for group in list_point_groups("O3", range(2, 9)) if group.order]


@dataclass(frozen=True)
class Case:
    group: str
    points: np.ndarray
    numbers: np.ndarray


def discover_molecule(case: Case) -> Symmetry:
    numbers, types = np.unique(case.numbers, return_inverse=True)
    fields = {"types": types, "type_names": tuple(map(str, numbers)), "source": Source("molecule")}
    return discover(PointClouds.from_sizes(case.points, [len(types)], **fields))


def run_pymatgen(case: Case) -> str:
    name = PointGroupAnalyzer(Molecule(case.numbers, case.points)).sch_symbol
    return name.replace("*", "inf")


def run_pymsym(case: Case) -> str:
    name = pymsym.get_point_group(case.numbers.tolist(), case.points.tolist())
    return {"C0v": "Cinfv", "D0h": "Dinfh"}.get(name, name)


PROGRAMS: dict[str, Callable[[Case], str]] = {
    "lieflow": lambda case: discover_molecule(case).group,
    "pymatgen": run_pymatgen,
    "pymsym": run_pymsym,
}


def raise_timeout(*_: object) -> None:
    raise TimeoutError


def measure_program(program: Callable[[Case], str], cases: list[Case]) -> str:
    """Return the count of right names and the times. An exception or a timeout is wrong."""
    right_count, seconds = 0, []
    for case in cases:
        # The process clock advances only in ticks while a CPU timer is set.
        start = time.thread_time()
        try:
            signal.setitimer(signal.ITIMER_PROF, TIMEOUT_SECONDS)
            right_count += program(case) == case.group
        except Exception:
            pass
        finally:
            signal.setitimer(signal.ITIMER_PROF, 0)
        seconds.append(time.thread_time() - start)
    return f"{right_count} ({1000 * np.median(seconds):.1f}; {1000 * max(seconds):.0f} ms)"


def perturb_cases(cases: list[Case], noise: float, rng: np.random.Generator) -> list[Case]:
    """Add Gaussian `noise` to each coordinate, and rotate and translate each case at random."""
    perturbed = []
    for case in cases:
        points = Rotation.random(rng=rng).apply(rng.normal(case.points, noise))
        perturbed.append(replace(case, points=points + rng.normal(0, 10, 3)))
    return perturbed


def read_molecules(path: Path) -> list[Case]:
    groups = re.findall(r'label="(\w+):', path.read_text(encoding="utf-8"))
    clouds = read_clouds(path)
    numbers = np.array([atomic_numbers[name] for name in clouds.type_names])[clouds.types]
    return list(map(Case, groups, clouds, np.split(numbers, clouds.offsets[1:-1]), strict=True))


def generate_molecules(rng: np.random.Generator) -> Iterator[Case]:
    """Yield four generic orbits of each group, with atoms at least 1 angstrom apart."""
    for group in FINITE_GROUPS:
        orbits: list[np.ndarray] = []
        while len(orbits) < 4:
            orbit = group.components @ rng.normal(0, 1.5 + group.order / 25, 3)
            if pdist(np.concatenate([*orbits, orbit])).min(initial=1) >= 1:
                orbits.append(orbit)
        yield Case(group.name, np.concatenate(orbits), np.repeat([1, 6, 7, 8], group.order))


def distort_case(case: Case, rng: np.random.Generator) -> Case:
    """Move one atom, one chemical element, or all atoms by a strain, by 0.05 angstroms at most."""
    direction = Rotation.random(rng=rng).apply([1, 0, 0])
    shifts = [
        np.outer(np.arange(len(case.points)) == 0, direction),
        np.outer(case.numbers == 1, direction),
        np.outer(case.points @ direction, direction),
    ][rng.integers(3)]
    return replace(case, points=case.points + 0.05 * shifts / np.linalg.norm(shifts, axis=1).max())


def report_assemblies(directory: Path) -> None:
    arrays = np.load(directory / "assemblies.npz")
    rows = []
    for entry in csv.DictReader((directory / "assemblies.csv").read_text().splitlines()):
        start = time.process_time()
        result = discover(arrays[entry["pdb_id"]])
        seconds = time.process_time() - start
        labels = entry["pdb_id"], entry["point_group"]
        rows.append([*labels, result.group, result.verdict, result.tolerance, seconds])
    print(tabulate(rows, ["PDB", "Label", "Found", "Verdict", "RMSD", "CPU s"], floatfmt=".2f"))
    print(f"{sum(row[1] == row[2] for row in rows)} of {len(rows)} assemblies right")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--data", type=Path, metavar="DIRECTORY")
    parser.add_argument("--seed", type=int, default=0)
    arguments = parser.parse_args()
    rng = np.random.default_rng(arguments.seed)
    signal.signal(signal.SIGPROF, raise_timeout)

    generated = list(generate_molecules(rng))
    suites = [("Generated", generated, 0), ("Generated, with noise", generated, NOISE)]
    if arguments.data:
        molecules = read_molecules(arguments.data / "molecules" / "otterbein.xyz")
        small = [case for case in molecules if len(case.points) <= 30]
        suites += [("At most 30 atoms", small, 0), ("The same, with noise", small, NOISE)]
        suites += [("All molecules", molecules, 0)]
    rows = []
    for name, cases, noise in suites:
        cases = perturb_cases(cases, noise, rng)
        rows.append([name, len(cases), *(measure_program(run, cases) for run in PROGRAMS.values())])
    print("Right (median; longest CPU time)")
    print(tabulate(rows, ["Molecules", "Count", *PROGRAMS]))

    # A strain keeps the inversion, and any distortion leaves C1.
    distorted = [
        distort_case(case, rng) for case in 4 * generated if case.group not in ("C1", "Ci")
    ]
    for noise in (0, 0.003):
        results = map(discover_molecule, perturb_cases(distorted, noise, rng))
        wrong_count = sum(
            (result.group, result.verdict) == (case.group, "exact")
            for case, result in zip(distorted, results, strict=True)
        )
        print(f"Distorted, noise {noise}: {wrong_count} of {len(distorted)} wrongly exact")
    if arguments.data:
        report_assemblies(arguments.data / "proteins")


if __name__ == "__main__":
    main()
