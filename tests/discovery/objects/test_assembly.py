import csv

import numpy as np
import pytest
from scipy.spatial.transform import Rotation

from lieflow import discover
from lieflow.data.point_clouds import ATOM_DTYPE, Chain, PointClouds, Source

RESIDUE_NAMES = ["ALA", "GLY", "SER", "LEU", "LYS", "ASP", "PHE", "VAL", "THR", "PRO"]


def generate_chain(rng, length=40, radius=30):
    """Return the (length,) atom records and (length, 3) points of a random walk."""
    steps = rng.normal(size=(length, 3))
    points = np.cumsum(3.8 * steps / np.linalg.norm(steps, axis=1, keepdims=True), axis=0)
    atoms = np.zeros(length, ATOM_DTYPE)
    atoms["residue_number"], atoms["atom_name"] = np.arange(1, length + 1), "CA"
    atoms["residue_name"] = rng.choice(RESIDUE_NAMES, length)
    offset = rng.uniform(0.5, 1, 3) * rng.choice([-1, 1], 3)
    return atoms, points - points.mean(0) + radius * offset


def generate_oligomer(rng, name, length=40):
    elements = Rotation.create_group(name).as_matrix()
    atoms, points = generate_chain(rng, length, radius=15 + 2 * len(elements))
    return [(atoms.copy(), points @ element.T) for element in elements]


def create_assembly(chains):
    sizes = [len(atoms) for atoms, _ in chains]
    atoms = np.concatenate([atoms for atoms, _ in chains])
    atoms["chain"] = np.repeat(np.arange(len(chains)), sizes)
    return PointClouds.from_sizes(
        np.concatenate([points for _, points in chains]),
        sizes,
        atoms=atoms,
        chains=tuple(Chain(str(index), "") for index in range(len(chains))),
        is_assembly=True,
        source=Source("protein"),
    )


@pytest.mark.parametrize("name", ["C2", "C3", "C11", "D2", "D7", "D39", "T", "O", "I"])
@pytest.mark.parametrize(("noise", "verdict"), [(0, "exact"), (0.5, "approximate")])
def test_discover_names_array_of_copies(name, noise, verdict, rng, move_rigidly, measure_deviation):
    points = np.array([points for _, points in generate_oligomer(rng, name)])
    points = move_rigidly(rng.permutation(points) + rng.normal(0, noise, points.shape)).round(3)
    symmetry = discover(points)
    assert (symmetry.group, symmetry.verdict) == (name, verdict)
    assert symmetry.tolerance == pytest.approx(noise * np.sqrt(6), rel=0.2, abs=0.002)
    assert measure_deviation(symmetry, points) < 0.005 + 10 * noise


def test_discover_names_capsid_of_three_orbits(rng):
    elements = Rotation.create_group("I").as_matrix()
    _, chain = generate_chain(rng, radius=0)
    unit = chain @ Rotation.random(3, rng=rng).as_matrix() + rng.normal(0, 100, (3, 1, 3))
    symmetry = discover((unit @ elements[:, None]).reshape(180, -1, 3))
    assert (symmetry.group, symmetry.verdict) == ("I", "exact")


def test_discover_matches_chains_by_sequence(rng):
    chains = generate_oligomer(rng, "C6")
    for atoms, _ in chains[::2]:
        atoms["residue_name"] = atoms["residue_name"][::-1]
    symmetry = discover(create_assembly(chains))
    assert (symmetry.group, symmetry.verdict) == ("C3", "exact")


def test_discover_names_common_subgroup_of_hetero_oligomer(rng):
    chains = generate_oligomer(rng, "D6") + generate_oligomer(rng, "C3", length=25)
    assert discover(create_assembly(chains)).group == "C3"


@pytest.mark.parametrize("numbering", ["kept", "shifted", "consecutive"])
def test_discover_aligns_chains_with_missing_residues(numbering, rng):
    chains = []
    for index, (atoms, points) in enumerate(generate_oligomer(rng, "D4", length=80)):
        gap = rng.integers(20, 50)
        kept = np.r_[rng.integers(8) : gap, gap + rng.integers(8) : 80 - rng.integers(8)]
        atoms = atoms[kept]
        if numbering == "shifted":
            atoms["residue_number"] += 100 * index
        elif numbering == "consecutive":
            atoms["residue_number"] = np.arange(len(kept))
        chains.append((atoms, points[kept]))
    symmetry = discover(create_assembly(chains))
    assert (symmetry.group, symmetry.verdict) == ("D4", "exact")


@pytest.mark.parametrize("name", ["C3", "C4", "C12", "D2", "D6", "T", "I"])
def test_discover_reports_missing_chain_as_partial(name, rng, move_rigidly):
    points = np.array([points for _, points in generate_oligomer(rng, name)])
    points = move_rigidly(points)
    symmetry = discover(points[1:] + rng.normal(0, 0.1, points[1:].shape))
    assert (symmetry.group, symmetry.verdict) == (name, "partial")
    assert "1 missing chain" in str(symmetry)
    completed = (points[1] - symmetry.centre) @ symmetry.elements.mT + symmetry.centre
    assert np.abs(completed - points[0]).max((1, 2)).min() < 1


def test_discover_ignores_short_peptide(rng):
    chains = [*generate_oligomer(rng, "C2", length=90), generate_chain(rng, length=6, radius=0)]
    symmetry = discover(create_assembly(chains))
    assert symmetry.group == "C2"
    assert "without 1 short peptide" in str(symmetry)


@pytest.mark.parametrize(("count", "rise"), [(14, 5.0), (7, 0.5), (30, 27.0)])
def test_discover_rejects_helical_filament(count, rise, rng, move_rigidly):
    _, chain = generate_chain(rng)
    steps = np.arange(count)[:, None] * [0, 0, 1]
    points = chain @ Rotation.from_rotvec(steps * 2 * np.pi / 7).as_matrix().mT
    symmetry = discover(move_rigidly(points + rise * steps[:, None]))
    assert (symmetry.group, symmetry.verdict) == ("C1", "none")
    assert symmetry.evidence["helix"] == pytest.approx({"rise": rise, "twist": 360 / 7})
    assert "helical" in str(symmetry)


@pytest.mark.parametrize("name", ["C4", "D6", "I"])
def test_discover_rejects_scattered_chains(name, rng):
    points = np.array([points for _, points in generate_oligomer(rng, name)])
    symmetry = discover(points + rng.normal(0, 20, (len(points), 1, 3)))
    assert (symmetry.group, symmetry.verdict) == ("C1", "none")


def test_discover_never_calls_displaced_chain_exact(rng):
    points = np.array([points for _, points in generate_oligomer(rng, "O")])
    points[5] += 0.1
    symmetry = discover(points + rng.normal(0, 0.02, points.shape))
    assert (symmetry.group, symmetry.verdict) == ("O", "approximate")


def test_discover_names_deposited_assemblies(real_data):
    directory = real_data / "proteins"
    arrays = np.load(directory / "assemblies.npz")
    for row in csv.DictReader((directory / "assemblies.csv").read_text().splitlines()):
        symmetry = discover(arrays[row["pdb_id"]])
        rmsd = symmetry.looser_tolerance if row["point_group"] == "C1" else symmetry.tolerance
        assert symmetry.group == row["point_group"]
        assert rmsd == pytest.approx(float(row["max_rmsd_angstrom"]), rel=0.01, abs=0.002)
