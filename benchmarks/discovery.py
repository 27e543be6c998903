"""Measure `lieflow discover` against its targets. The exit status is 1 if one is missed.

python benchmarks/discovery.py [symmetric] [asymmetric] [speed] [--data DIRECTORY]
"""

import argparse
import sys
import tempfile
import time
from collections import Counter, defaultdict
from collections.abc import Iterator
from pathlib import Path

import numpy as np
from discovery_cases import Case, generate_asymmetric_case, generate_symmetric_case
from measuring import LIEFLOW, time_command
from scipy.spatial.transform import Rotation

from lieflow.data.readers import read_clouds
from lieflow.discovery import Symmetry, discover

type Checks = Iterator[tuple[bool, str]]

MAX_ANGLE_ERROR = 0.05


def run_case(case: Case) -> tuple[Symmetry, float]:
    start = time.process_time()
    return discover(case.points), time.process_time() - start


def print_outcomes(outcomes: dict[object, Counter[str]]) -> None:
    for kind, counts in outcomes.items():
        print(f"  {kind}: {', '.join(f'{count} {name}' for name, count in counts.most_common())}")


def check_symmetric_cases(first_seed: int, count: int = 200) -> Checks:
    """A result is wrong if it is `none`, or `exact` for a group that is not the true one."""
    outcomes: dict[object, Counter[str]] = defaultdict(Counter)
    errors, seconds = [], []
    for seed in range(first_seed, first_seed + count):
        symmetry, duration = run_case(case := generate_symmetric_case(seed))
        seconds.append(duration)
        is_named = symmetry.group == case.group
        error = case.compute_error(symmetry.elements, symmetry.axis) if is_named else np.inf
        if symmetry.verdict == "exact" and error <= MAX_ANGLE_ERROR:
            outcome = "exact"
            errors.append(error)
        elif symmetry.verdict in ("exact", "none"):
            outcome = "wrong"
        else:
            outcome = f"{symmetry.verdict}{'' if is_named else ' as another group'}"
        if outcome != "exact":
            verdict = str(symmetry).splitlines()[1]
            print(f"  seed {seed}: {case.group} gave {symmetry!r}: {case.recipe}\n    {verdict}")
        outcomes[case.recipe["artifact"]][outcome] += 1
    print_outcomes(outcomes)
    totals = sum(outcomes.values(), Counter())
    yield (
        totals["exact"] >= 0.95 * count and not totals["wrong"],
        f"{totals['exact']} of {count} named and exact, "
        f"{totals['wrong']} wrong; error of the elements: median {np.median(errors):.4f} rad, "
        f"largest {max(errors):.3f}; "
        f"median {np.median(seconds):.2f} CPU seconds",
    )


def check_asymmetric_cases(first_seed: int, count: int = 1000) -> Checks:
    outcomes: dict[object, Counter[str]] = defaultdict(Counter)
    for seed in range(first_seed, first_seed + count):
        symmetry, _ = run_case(case := generate_asymmetric_case(seed))
        outcome = str(symmetry.verdict)
        if outcome == "exact" and symmetry.order == len(case.elements):
            outcome = "exact for the subgroup that is left"
        elif outcome == "exact":
            print(f"  seed {seed}: {symmetry!r}: {case.recipe}", flush=True)
        outcomes[case.recipe["violation"]][outcome] += 1
        if (done_count := seed - first_seed + 1) % 50 == 0:
            print(f"  {done_count} of {count:,} cases done", file=sys.stderr, flush=True)
    print_outcomes(outcomes)
    wrong_count = sum(counts["exact"] for counts in outcomes.values())
    yield wrong_count <= count / 1000, f"{wrong_count} of {count:,} wrongly exact"


def check_real_data(directory: Path) -> Checks:
    def has_axis(symmetry: Symmetry, index: int) -> bool:
        return symmetry.axis is not None and abs(symmetry.axis[index]) > np.cos(0.05)

    expectations = {
        "capsid.npz": lambda s: (s.group, s.verdict) == ("I", "exact"),
        "orbits.npz": lambda s: (s.group, s.verdict) == ("SO2", "exact"),
        "dimuon.csv": lambda s: s.order is None and has_axis(s, 2),
        "skeletons.npz": lambda s: s.verdict in ("approximate", "partial") and has_axis(s, 1),
    }
    for name, is_expected in expectations.items():
        symmetry = discover(read_clouds(directory / name))
        yield is_expected(symmetry), f"{name}\n{symmetry}"


def check_speed(seed: int) -> Checks:
    rng = np.random.default_rng(seed)
    shapes = rng.normal(size=(100, 128, 3)).astype(np.float32)
    elements = Rotation.create_group("I").as_matrix().astype(np.float32)
    runs = [
        (20_000, shapes, elements, "exact"),
        (200_000, shapes, elements, "exact"),
        (200_000, shapes[:10], elements[:40], "partial"),
    ]
    with tempfile.TemporaryDirectory() as directory:
        for count, kinds, poses, verdict in runs:
            # Written in blocks to keep this process small: a child starts from its peak memory.
            with (path := Path(directory, "clouds.npy")).open("wb") as file:
                header = {"descr": "<f4", "fortran_order": False, "shape": (count, 128, 3)}
                np.lib.format.write_array_header_1_0(file, header)
                for _ in range(count // 1000):
                    (rng.choice(kinds, 1000) @ rng.choice(poses, 1000).mT).tofile(file)
            wall, cpu, peak = time_command(LIEFLOW, "discover", path, "--out", directory)
            symmetry = Symmetry.load(directory)
            yield (
                wall <= 10 and peak <= 1 and (symmetry.group, symmetry.verdict) == ("I", verdict),
                f"{count:,} clouds, {symmetry!r}: {wall:.1f} s, {cpu:.1f} CPU seconds, "
                f"{peak:.2f} GB",
            )


def main() -> int:
    parts = {
        "speed": check_speed,
        "symmetric": check_symmetric_cases,
        "asymmetric": check_asymmetric_cases,
    }
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("parts", nargs="*", help=f"any of {', '.join(parts)} (default: all)")
    parser.add_argument("--data", type=Path, help="directory with capsid.npz, dimuon.csv and so on")
    parser.add_argument("--first-seed", type=int, default=108_000)
    arguments = parser.parse_args()
    checks = [parts[name](arguments.first_seed) for name in arguments.parts or parts]
    is_missed = False
    for check in [*checks, *([check_real_data(arguments.data)] if arguments.data else [])]:
        for is_met, line in check:
            print("met   " if is_met else "MISSED", line, flush=True)
            is_missed |= not is_met
    return int(is_missed)


if __name__ == "__main__":
    sys.exit(main())
