import json

import numpy as np
import pytest
from ase.build import molecule
from scipy.spatial.transform import Rotation
from trimesh import creation

from lieflow import InputError, Symmetry, discover
from lieflow.cli import main
from lieflow.data.point_clouds import to_point_clouds
from lieflow.discovery.objects.api import discover_object
from lieflow.discovery.objects.plot import list_symmetry_elements


def write_xyz(path, *formulas):
    for formula in formulas:
        molecule(formula).write(path, format="xyz", append=True)
    return str(path)


def generate_poses(rng, count):
    poses = rng.choice(Rotation.create_group("D3").as_matrix(), count)
    return rng.normal(size=(16, 3)) @ poses + rng.normal(0, 0.01, (count, 16, 3))


DATA_SETS = {
    "poses": lambda rng: generate_poses(rng, 60),
    "translated poses": lambda rng: generate_poses(rng, 100) + rng.normal(0, 5, (100, 1, 3)),
    "duplicates": lambda rng: np.tile(rng.normal(size=(16, 3)), (40, 1, 1)),
    "unrelated clouds": lambda rng: rng.normal(size=(50, 16, 3)),
    "samples": lambda rng: rng.normal(size=(500, 3)),
    "samples in a plane": lambda rng: rng.normal(size=(500, 3)) * [1, 1, 0],
    "samples near a plane": lambda rng: rng.normal(size=(100, 3)) * [1, 1, 0.002],
    "uneven samples of a square": lambda rng: rng.choice([[0, 0], [0, 1], [1, 0], [1, 1]], 500),
    "scan": lambda rng: rng.normal(size=(1, 500, 3)),
}


@pytest.mark.parametrize("generate", DATA_SETS.values(), ids=DATA_SETS)
def test_discover_object_declines_data_set(generate, rng):
    assert discover_object(to_point_clouds(generate(rng))) is None


def test_discover_rejects_tolerance_for_data_set(rng):
    with pytest.raises(InputError, match="tolerance applies to one object"):
        discover(rng.normal(size=(50, 16, 2)), tolerance=0.1)


def test_command_writes_point_group_of_molecule(tmp_path, capsys):
    path = write_xyz(tmp_path / "benzene.xyz", "C6H6")
    main(["discover", path, "--out", str(tmp_path)])
    printed = capsys.readouterr().out
    assert printed.startswith("Group:   D6h, order 24, axis (0.000, 0.000, 1.000)\nVerdict: exact")
    assert json.loads((tmp_path / "symmetry.json").read_text())["tolerance"] < 1e-5
    assert (tmp_path / "symmetry.png").read_bytes().startswith(b"\x89PNG")
    assert f"{Symmetry.load(tmp_path)}\n" == printed


def test_command_asks_for_one_frame_of_different_molecules(tmp_path, capsys):
    arguments = ["discover", write_xyz(tmp_path / "set.xyz", "H2O", "NH3", "CH4")]
    arguments += ["--out", str(tmp_path)]
    assert main(arguments) == 2
    assert "3 different formulas" in capsys.readouterr().err
    main([*arguments, "--frame", "1", "--tolerance", "0.1"])
    assert Symmetry.load(tmp_path).group == "C3v"


@pytest.mark.parametrize(
    ("points", "axis_counts", "mirror_count"),
    [
        (creation.box().vertices, {"C4": 3, "C3, S6": 4, "C2": 6}, 9),
        (molecule("CH4").positions, {"C3": 4, "C2, S4": 3}, 6),
        (molecule("C6H6").positions, {"C6": 1, "C2": 6}, 7),
        (molecule("CO2").positions, {"C∞": 1, "C2": 1}, 2),
    ],
)
def test_list_symmetry_elements_matches_character_table(points, axis_counts, mirror_count):
    axes, normals = list_symmetry_elements(discover(points))
    assert {symbol: len(directions) for symbol, directions in axes.items()} == axis_counts
    assert len(normals) == mirror_count


@pytest.mark.parametrize(
    ("points", "panel_count"),
    [([[1.0, 2, 3]], 3), ([[0, 0], [1, 1]], 2), (np.arange(15.0).reshape(1, 5, 3) ** 3 % 7, 3)],
)
def test_figure_draws_degenerate_object(points, panel_count):
    assert len(discover(points).figure().axes) == panel_count
