import re

import numpy as np
import pytest
from ase.build import molecule
from ase.cluster import Icosahedron
from scipy.spatial.distance import pdist

from lieflow import InputError, discover
from lieflow.data.point_clouds import PointClouds, Source
from lieflow.data.readers import read_clouds
from lieflow.discovery.candidates.point_groups import get_point_group

GROUP_NAMES = [
    *["C1", "Cs", "Ci", "T", "Td", "Th", "O", "Oh", "I", "Ih", "S4", "S6", "S16", "D39", "C64v"],
    *[
        f"{family[0]}{n}{family[1:]}"
        for family in ("C", "Cv", "Ch", "D", "Dh", "Dd")
        for n in (2, 3, 8)
    ],
]
TEXTBOOK_GROUPS = {
    "H2O": "C2v", "NH3": "C3v", "CH4": "Td", "C6H6": "D6h", "CO2": "Dinfh", "HCN": "Cinfv",
    "H2": "Dinfh", "CO": "Cinfv", "C": "Kh", "C2H6": "D3d", "C3H4_D2d": "D2d", "H2O2": "C2",
    "BF3": "D3h", "C2H4": "D2h", "butadiene": "C2h", "HOCl": "Cs", "C60": "Ih", "CH3Cl": "C3v",
}  # fmt: skip


def create_molecule(points, types=None):
    types = np.zeros(len(points), int) if types is None else types
    values, types = np.unique(types, return_inverse=True)
    names = tuple(map(str, values))
    return PointClouds.from_sizes(
        points, [len(points)], types=types, type_names=names, source=Source("molecule")
    )


def generate_orbits(rng, name):
    """Return the points and types of five generic orbits, with atoms at least 1 apart."""
    elements = get_point_group(name).components
    orbits = []
    while len(orbits) < 5:
        orbit = elements @ rng.normal(0, 1.5 + len(elements) / 12, 3)
        if pdist(np.concatenate([*orbits, orbit])).min(initial=1) >= 1:
            orbits.append(orbit)
    return np.concatenate(orbits), np.repeat(np.arange(5), len(elements))


@pytest.mark.parametrize("name", GROUP_NAMES)
@pytest.mark.parametrize("noise", [0, 0.01])
def test_discover_names_generated_molecule(name, noise, rng, move_rigidly, measure_deviation):
    points, types = generate_orbits(rng, name)
    order = rng.permutation(len(points))
    points = move_rigidly(points + rng.normal(0, noise, points.shape))[order]
    symmetry = discover(create_molecule(points, types[order]))
    assert symmetry.group == name
    assert measure_deviation(symmetry, points) == pytest.approx(symmetry.tolerance, abs=1e-9)
    assert symmetry.tolerance < 1e-9 + 10 * noise
    if not noise:
        assert symmetry.verdict == ("none" if name == "C1" else "exact")


@pytest.mark.parametrize(("formula", "name"), TEXTBOOK_GROUPS.items())
@pytest.mark.parametrize("unit", [1e-10, 1, 100])
def test_discover_names_ase_molecule_in_any_unit(formula, name, unit, move_rigidly):
    atoms = molecule(formula)
    assert (
        discover(create_molecule(unit * move_rigidly(atoms.positions), atoms.numbers)).group == name
    )


@pytest.mark.parametrize(
    ("formula", "names"),
    [
        ("C6H6", ("D6", "C6")),
        ("CH4", ("T", "C3")),
        ("C60", ("I", "C5")),
        ("C3H4_D2d", ("D2", "C2")),
        ("HOCl", ("C1", "C1")),
        ("CO2", ("O2", "SO2")),
        ("HCN", ("SO2", "SO2")),
        ("C", ("SO3", "SO2")),
    ],
)
def test_discover_restricts_group_to_hypothesis(formula, names, move_rigidly, measure_deviation):
    atoms = molecule(formula)
    points = move_rigidly(atoms.positions)
    for hypothesis, name in zip(("SO3", "SO2"), names, strict=True):
        symmetry = discover(create_molecule(points, atoms.numbers), hypothesis)
        assert symmetry.group == name
        assert measure_deviation(symmetry, points) <= symmetry.tolerance + 1e-6 < 0.03


def test_discover_distinguishes_chemical_elements():
    points = molecule("CH4").positions
    assert discover(create_molecule(points, [6, 1, 1, 9, 9])).group == "C2v"
    assert discover(create_molecule(points, [6, 1, 9, 17, 35])).verdict == "none"


def test_discover_reports_larger_group_at_looser_tolerance():
    atoms = molecule("CH4")
    atoms.set_distance(0, 1, atoms.get_distance(0, 1) + 0.1, fix=0)
    clouds = create_molecule(atoms.positions, atoms.numbers)
    symmetry = discover(clouds)
    assert (symmetry.group, symmetry.verdict, symmetry.looser_group) == ("C3v", "exact", "Td")
    assert symmetry.looser_tolerance == pytest.approx(0.1, rel=0.3)
    loose = discover(clouds, tolerance=1.001 * symmetry.looser_tolerance)
    assert (loose.group, loose.verdict) == ("Td", "approximate")
    assert discover(clouds, tolerance=0.999 * symmetry.looser_tolerance).group == "C3v"


def test_discover_calls_noise_exact_only_in_large_molecule(rng):
    for formula, verdict in [("H2O", "approximate"), ("C6H6", "approximate"), ("C60", "exact")]:
        atoms = molecule(formula)
        points = atoms.positions + rng.normal(0, 0.01, atoms.positions.shape)
        assert discover(create_molecule(points, atoms.numbers)).verdict == verdict


@pytest.mark.parametrize("name", ["T", "Oh", "I", "D8h", "D39"])
@pytest.mark.parametrize("distortion", ["one atom", "strain", "one orbit"])
def test_discover_never_calls_distortion_exact(name, distortion, rng):
    points, types = generate_orbits(rng, name)
    if distortion == "one atom":
        points[3] += [0.05, 0.03, 0]
    elif distortion == "strain":
        points += points @ rng.normal(0, 0.02 / np.abs(points).max(), (3, 3))
    else:
        points[types == 0] += [0.01, 0.02, 0]
    symmetry = discover(create_molecule(points + rng.normal(0, 0.003, points.shape), types))
    assert (symmetry.group, symmetry.verdict) != (name, "exact")


def test_discover_names_large_cluster(move_rigidly):
    points = move_rigidly(Icosahedron("Au", 6).positions).round(3)
    symmetry = discover(create_molecule(points))
    assert (symmetry.group, symmetry.verdict) == ("Ih", "exact")


@pytest.mark.parametrize("order", [2, 3, 7, 64])
def test_discover_names_polygon_in_2d(order, measure_deviation):
    angles = 0.3 + 2 * np.pi * np.arange(order) / order
    points = np.column_stack([np.cos(angles), np.sin(angles)]) + 5
    symmetry = discover(points)
    assert (symmetry.group, symmetry.verdict, symmetry.hypothesis) == (f"C{order}", "exact", "SO2")
    assert measure_deviation(symmetry, points) < 1e-9


@pytest.mark.parametrize("tolerance", [0, -1, np.nan, np.inf])
def test_discover_rejects_invalid_tolerance(tolerance):
    with pytest.raises(InputError, match="tolerance must be a positive"):
        discover(molecule("H2O").positions, tolerance=tolerance)


def test_discover_names_labelled_molecules(real_data):
    path = real_data / "molecules" / "otterbein.xyz"
    clouds = read_clouds(path)
    expected = re.findall(r'label="(\w+):', path.read_text(encoding="utf-8"))
    assert [discover(clouds[[index]]).group for index in range(len(clouds))] == expected
