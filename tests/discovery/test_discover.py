import json
import subprocess
import sys

import numpy as np
import pytest
import torch
from scipy.spatial.transform import Rotation

import lieflow
from lieflow.cli import main
from lieflow.data.point_clouds import PointClouds, Source
from lieflow.data.readers import read_clouds
from lieflow.data.readers.files import BINARY_LIMIT
from lieflow.discovery import analysis
from lieflow.discovery.candidates import learned
from lieflow.discovery.candidates.spectra import Spectrum
from lieflow.discovery.preprocessing.normalization import create_training_array

STRETCH = np.array([[2, 0.7], [0, 0.8]])


@pytest.fixture(scope="module")
def d3(create_group):
    rng = np.random.default_rng(1)
    clouds = rng.normal(size=(16, 3)) @ rng.choice(create_group("D3"), 300).mT
    clouds += 0.01 * rng.normal(size=clouds.shape)
    return clouds, lieflow.discover(torch.tensor(clouds))


@pytest.mark.parametrize("name", ["C12", "I"])
def test_discover_names_group_in_data_frame(name, create_group, apply_poses, assert_exact, rng):
    elements = create_group(name)
    assert_exact(lieflow.discover(apply_poses(rng.choice(elements, 1200))), name, elements)


def test_discover_handles_shuffled_ragged_offset_clouds(
    create_group, apply_poses, assert_exact, rng
):
    clouds = 1e4 * (apply_poses(rng.choice(create_group("T"), 600)) + np.array([5, 0, 2]))
    symmetry = lieflow.discover([rng.permutation(c)[: rng.integers(14, 17)] for c in clouds])
    assert_exact(symmetry, "T", create_group("T"))
    assert not symmetry.evidence["ordered"]
    assert symmetry.centre == pytest.approx([5e4, 0, 2e4], abs=300)


def test_discover_finds_continuous_group_of_single_points(frame, rng):
    rotations = Rotation.from_rotvec(np.outer(rng.uniform(0, 2 * np.pi, 1500), frame[:, 2]))
    symmetry = lieflow.discover(rotations.apply(rng.choice(rng.normal(size=(3, 3)), 1500)))
    assert (symmetry.group, symmetry.verdict, symmetry.elements) == ("SO2", "exact", None)
    np.testing.assert_allclose(symmetry.sample(9) @ frame[:, 2], [frame[:, 2]] * 9, atol=0.03)


@pytest.mark.parametrize("seed", range(3))
def test_discover_fits_centre_of_tight_clusters(seed, create_group, assert_exact):
    rng, elements = np.random.default_rng(seed), create_group("C3", planar=True)
    points = rng.normal([1, 0.4], 0.05, (1500, 1, 2)) @ rng.choice(elements, 1500).mT
    symmetry = lieflow.discover(points + np.array([10, 5]))
    assert_exact(symmetry, "C3", elements)
    assert symmetry.centre == pytest.approx([10, 5], abs=0.01)


def test_discover_finds_mirrors_under_o3(frame, create_group, apply_poses, assert_exact, rng):
    mirror = frame @ np.diag([1, -1, 1]) @ frame.T
    elements = np.concatenate([create_group("C3"), create_group("C3") @ mirror])
    assert_exact(lieflow.discover(apply_poses(rng.choice(elements, 600)), "O3"), "C3v", elements)


def test_discover_finds_stretch_under_gl2(create_group, apply_poses, assert_exact, rng):
    elements = create_group("C5", planar=True)
    symmetry = lieflow.discover(apply_poses(rng.choice(elements, 600), noise=0) @ STRETCH.T, "GL2")
    assert_exact(symmetry, "C5", STRETCH @ elements @ np.linalg.inv(STRETCH))


def test_discover_distinguishes_chemical_elements(frame, rng):
    corners = np.array(list(np.ndindex(2, 2, 2)))
    points = (corners - 0.5) @ frame.T + 0.01 * rng.normal(size=(100, 8, 3))
    types, source = np.tile(corners.sum(1) % 2, 100), Source("molecule")
    for fields, expected in ({"types": types}, "Td"), ({"types": 0 * types}, "Oh"):
        clouds = PointClouds.from_sizes(
            points.reshape(-1, 3), [8] * 100, type_names=("Na", "Cl"), source=source, **fields
        )
        symmetry = lieflow.discover(clouds, "O3")
        assert (symmetry.group, symmetry.verdict) == (expected, "exact")


def test_discover_rejects_all_groups_for_random_clusters(apply_poses, rng):
    poses = rng.choice(Rotation.random(5, rng=rng).as_matrix(), 600)
    symmetry = lieflow.discover(apply_poses(poses))
    assert (symmetry.group, symmetry.verdict) == ("C1", "none")


def test_discover_measures_uneven_poses(create_group, apply_poses, rng):
    poses = rng.choice(create_group("C4"), 1200, p=[0.45, 0.15, 0.25, 0.15])
    symmetry = lieflow.discover(apply_poses(poses))
    assert (symmetry.group, symmetry.verdict) == ("C4", "approximate")
    # The chi-square divergence is 0.24.
    assert symmetry.evidence["imbalance"] == pytest.approx(0.24 / 1.24 / 0.75, abs=0.06)


def test_discover_measures_tilted_poses(create_group, apply_poses, rng):
    tilts = Rotation.from_rotvec(0.05 * rng.normal(size=(12, 3))).as_matrix()
    symmetry = lieflow.discover(apply_poses(rng.choice(tilts @ create_group("T"), 1000), 1))
    assert (symmetry.group, symmetry.verdict) == ("T", "approximate")
    assert symmetry.evidence["displacement"] == pytest.approx(0.05 * 3**0.5, rel=0.5)


def test_discover_keeps_subgroup_of_unevenly_weighted_cosets(create_group, apply_poses, rng):
    poses = rng.choice(create_group("C6"), 2000, p=np.tile([0.25, 1 / 12], 3))
    symmetry = lieflow.discover(apply_poses(poses))
    assert (symmetry.group, symmetry.verdict) == ("C3", "exact")
    assert "C6 is approximate" in str(symmetry)


def test_discover_lists_elements_of_partial_symmetry(create_group, apply_poses, rng):
    symmetry = lieflow.discover(apply_poses(rng.choice(create_group("C4", planar=True)[:3], 600)))
    assert (symmetry.group, symmetry.verdict) == ("C4", "partial")
    assert np.mean([len(has) == 3 for has in symmetry.evidence["partial"]["has"]]) > 0.95


@pytest.mark.parametrize("cloud_count", [2, 9, 70])
def test_discover_is_undetermined_without_power(cloud_count, create_group, apply_poses, rng):
    symmetry = lieflow.discover(apply_poses(rng.choice(create_group("O"), cloud_count)))
    assert symmetry.verdict == "undetermined"
    assert "few" in str(symmetry) or "not a sample" in str(symmetry)


def test_exact_verdict_reports_bound_and_power(d3):
    _, symmetry = d3
    planted = symmetry.evidence["planted"]
    assert planted["rejected_count"] == planted["replicate_count"]
    assert symmetry.evidence["deviation"] <= symmetry.evidence["deviation_bound"] < 0.15
    assert "deviation at most" in str(symmetry)
    assert "p = " not in str(symmetry)


@pytest.mark.parametrize(
    ("file", "groups", "verdicts", "axis"),
    [
        ("capsid.npz", ["I"], ["exact"], None),
        ("orbits.npz", ["SO2"], ["exact"], None),
        ("dimuon.csv", ["SO2", "O2"], ["exact", "approximate"], [0, 0, 1]),
        ("skeletons.npz", ["C2", "C4", "SO2"], ["approximate", "partial"], [0, 1, 0]),
    ],
)
def test_discover_names_known_symmetry_of_real_data(file, groups, verdicts, axis, real_data):
    symmetry = lieflow.discover(read_clouds(real_data / "wild" / file))
    assert symmetry.group in groups
    assert symmetry.verdict in verdicts
    assert symmetry.axis == pytest.approx(axis, abs=0.05)


def test_discover_does_not_import_torch(d3, tmp_path):
    np.save(path := tmp_path / "clouds.npy", d3[0])
    code = "import sys, numpy, lieflow; lieflow.discover(numpy.load(sys.argv[1]))"
    subprocess.run(
        [sys.executable, "-c", f"{code}; exit('torch' in sys.modules)", path], check=True
    )


def test_symmetry_round_trips_through_files(d3, create_group, assert_exact, tmp_path):
    _, symmetry = d3
    symmetry.save(tmp_path)
    loaded = lieflow.Symmetry.load(tmp_path)
    assert_exact(loaded, "D3", create_group("D3"))
    assert loaded.to_json() == symmetry.to_json()
    assert "D3, order 6" in loaded._repr_html_()


def test_augmentation_applies_an_element_to_each_cloud(d3, create_group):
    clouds, symmetry = d3
    batch = torch.tensor(clouds[:60])
    batch[:, 0] = 0
    augmented = symmetry.augmentation()(batch)
    elements = torch.linalg.lstsq(batch, augmented).solution.mT.numpy()
    distances = np.linalg.norm(elements[:, None] - create_group("D3"), axis=(2, 3))
    assert distances.min(1).max() < 0.05
    assert len(set(distances.argmin(1))) == 6
    assert not augmented[:, 0].any()
    assert symmetry.augmentation().eval()(batch) is batch


def test_training_array_is_centred_and_scaled(d3):
    clouds = 50 * d3[0] + 1000
    clouds[3, 5, 1] = -9999
    array = create_training_array(clouds)
    assert (array.shape, array.dtype) == (clouds.shape, np.float32)
    assert np.count_nonzero(~array.any(2)) == 1
    assert np.abs(array.sum(1)).max() < 1e-4
    assert np.median(np.linalg.norm(array[array.any(2)], axis=1)) == pytest.approx(1, abs=0.01)


def test_command_prints_three_lines_and_writes_documented_keys(d3, tmp_path, capsys):
    np.save(tmp_path / "clouds.npy", d3[0])
    assert main(["discover", str(tmp_path / "clouds.npy"), "--out", str(tmp_path / "o ut")]) == 0
    lines = capsys.readouterr().out.splitlines()
    assert len(lines) == 3
    assert lines[:2] == str(d3[1]).splitlines()[:2]
    assert "300 clouds of 16 points" in lines[2]
    record = json.loads((tmp_path / "o ut/symmetry.json").read_text())
    assert [record[key] for key in ("format", "group", "order", "verdict")] == [1, "D3", 6, "exact"]
    assert {"axis", "elements", "generators", "evidence"} <= set(record)
    assert (tmp_path / "o ut/symmetry.png").read_bytes().startswith(b"\x89PNG")


def write_oversized_file(path):
    with path.open("wb") as file:
        file.truncate(BINARY_LIMIT + 1)


@pytest.mark.parametrize(
    ("write", "cause"),
    [
        (lambda path: np.save(path, np.full((40, 5, 3), np.nan)), "NaN"),
        (lambda path: np.save(path, np.ones((40, 3, 17))), "wrong shape"),
        (lambda path: np.save(path, np.ones((40, 5, 3))), "identical"),
        (lambda path: np.save(path, np.array([{}])), "pickled"),
        (lambda path: path.touch(), "is empty"),
        (write_oversized_file, "too large"),
    ],
)
def test_command_refuses_bad_input_and_keeps_earlier_result(write, cause, tmp_path, capsys):
    write(tmp_path / "a.npy")
    (tmp_path / "symmetry.json").write_text("earlier")
    assert main(["discover", str(tmp_path / "a.npy"), "--out", str(tmp_path)]) == 2
    (line,) = capsys.readouterr().err.replace(str(tmp_path), "").splitlines()
    assert cause in line
    assert (tmp_path / "symmetry.json").read_text() == "earlier"


def test_flow_proposes_frames_when_spectra_are_noise(create_group, apply_poses, monkeypatch, rng):
    monkeypatch.setattr(Spectrum, "z_score", 0.0)
    monkeypatch.setattr(analysis, "fit_candidates", lambda *arguments: [])
    monkeypatch.setattr(learned, "STEP_COUNT", 200)
    symmetry = lieflow.discover(apply_poses(rng.choice(create_group("C3"), 600), 1))
    assert (symmetry.group, symmetry.verdict) == ("C3", "exact")
    assert symmetry.evidence["source"] == "flow"


def test_discover_finds_only_the_mirror_of_a_scanned_chair(frame):
    rng = np.random.default_rng(1)
    seat = rng.uniform([-0.4, -0.5, -0.05], [0.4, 0.4, 0], (600, 3))
    back = rng.uniform([-0.4, 0.35, 0], [0.4, 0.4, 0.5], (300, 3))
    legs = rng.uniform([0.36, 0.36, -0.75], [0.4, 0.4, 0], (200, 3))
    legs[:, :2] *= rng.choice([-1, 1], (200, 2))
    points = np.vstack([seat, back, legs]) @ frame.T
    scan = lieflow.discover(points[None])
    assert (scan.group, scan.verdict) == ("Cs", "exact")
    assert abs(scan.axis @ frame[:, 0]) > 0.999
    assert "1,100 points, about a common centre" in str(scan)
