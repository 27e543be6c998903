"""Data that would mislead a plain two-sample test, in either direction."""

import numpy as np
import pytest
from scipy.spatial.transform import Rotation

import lieflow
from lieflow.discovery.preprocessing import sampling


def create_z_rotations(angles):
    return Rotation.from_rotvec(np.outer(angles, [0, 0, 1])).as_matrix()


@pytest.mark.parametrize(("name", "verdict"), [("C1", "none"), ("D3", "exact")])
@pytest.mark.parametrize("artifact", ["one fill value", "filled rows", "outlier in each cloud"])
def test_extreme_values_do_not_change_group(
    artifact, name, verdict, create_group, apply_poses, rng
):
    clouds = 0.003 * apply_poses(rng.choice(create_group(name), 400))
    if artifact == "one fill value":
        clouds[7, 3, 2] = -9999
    elif artifact == "filled rows":
        clouds[rng.random(clouds.shape[:2]) < 0.1] = 999
    else:
        clouds[np.arange(400), rng.integers(16, size=400)] = 10 * rng.normal(size=(400, 3))
    symmetry = lieflow.discover(clouds)
    assert (symmetry.group, symmetry.verdict) == (name, verdict)
    assert "not tested:" in str(symmetry)


def test_small_clouds_count_as_much_as_large_ones(create_group, apply_poses, rng):
    large = 1000 * apply_poses(rng.choice(create_group("O"), 600), 1)
    fixed, posed = (apply_poses(rng.choice(create_group(name), 400), 1) for name in ("C1", "O"))
    assert lieflow.discover(np.concatenate([fixed, large])).verdict != "exact"
    assert repr(lieflow.discover(np.concatenate([posed, large]))) == "<Symmetry O, exact>"


@pytest.mark.parametrize(
    ("name", "pose_count", "shape_count", "cloud_count"), [("O", 20, 25, 600), ("I", 59, 1, 1500)]
)
def test_missing_poses_are_not_exact(
    name, pose_count, shape_count, cloud_count, create_group, apply_poses, rng
):
    poses = rng.choice(rng.permutation(create_group(name))[:pose_count], cloud_count)
    symmetry = lieflow.discover(apply_poses(poses, shape_count))
    assert symmetry.group == name
    assert symmetry.verdict != "exact"


@pytest.mark.parametrize(
    ("pose_count", "cloud_count", "verdict"),
    [(23, 1000, "undetermined"), (24, 1000, "undetermined"), (24, 4500, "exact")],
)
def test_exact_verdict_excludes_one_missing_pose(
    pose_count, cloud_count, verdict, create_group, apply_poses, rng
):
    poses = rng.choice(create_group("O")[:pose_count], cloud_count)
    symmetry = lieflow.discover(apply_poses(poses, 60))
    assert (symmetry.group, symmetry.verdict) == ("O", verdict)
    assert ("all 24 poses" in str(symmetry)) == (verdict == "undetermined")


def test_undetermined_sample_is_extended(create_group, apply_poses, monkeypatch, rng):
    monkeypatch.setattr(sampling, "MAX_CLOUD_COUNT", 100)
    symmetry = lieflow.discover(apply_poses(rng.choice(create_group("O"), 800)))
    assert (symmetry.verdict, symmetry.evidence["clouds_used"]) == ("exact", 800)


def test_uneven_poses_of_masked_shapes_are_approximate(create_group, apply_poses, rng):
    weights = rng.permutation(np.linspace(1, 4, 60))
    clouds = apply_poses(rng.choice(create_group("I"), 2000, p=weights / weights.sum()), 25)
    clouds[rng.random(clouds.shape[:2]) < 0.1] = 0
    symmetry = lieflow.discover(clouds)
    assert symmetry.group == "I"
    assert symmetry.verdict in ("approximate", "partial")


def test_broad_poses_of_many_shapes_are_not_continuous(apply_poses, rng):
    poses = Rotation.from_rotvec(1.15 * rng.normal(size=(1000, 3))).as_matrix()
    symmetry = lieflow.discover(apply_poses(poses, 100, 0.05))
    assert symmetry.verdict in ("approximate", "none")


def test_bound_covers_poses_too_broad_to_reject(apply_poses, rng):
    poses = Rotation.from_rotvec(1.4 * rng.normal(size=(1000, 3))).as_matrix()
    evidence = lieflow.discover(apply_poses(poses, 100, 0.05)).evidence
    # The mean rotation matrix is 0.093 times the identity: a divergence of 9 * 0.093^2 = 0.078.
    assert evidence["deviation_bound"] > 0.078


def test_tilt_as_large_as_rounding_is_not_exact(create_group, rng):
    tilts = Rotation.from_rotvec(0.035 * rng.normal(size=(6, 3))).as_matrix()
    poses = rng.choice(tilts @ create_group("D3"), 1000)
    symmetry = lieflow.discover(np.rint(5 * rng.normal(size=(4, 3)) @ poses.mT))
    assert (symmetry.group, symmetry.verdict) == ("D3", "approximate")


def test_rounding_keeps_polyhedral_group(create_group, apply_poses, assert_exact, rng):
    clouds = np.rint(6 * apply_poses(rng.choice(create_group("T"), 1500), 5))
    assert_exact(lieflow.discover(clouds), "T", create_group("T"))


def test_slightly_uneven_poses_are_approximate(create_group, apply_poses, rng):
    poses = rng.choice(create_group("C4"), 1000, p=[0.32, 0.27, 0.23, 0.18])
    assert repr(lieflow.discover(apply_poses(poses, 5))) == "<Symmetry C4, approximate>"


@pytest.mark.parametrize("noise", [0, 0.01])
def test_duplicated_clouds_keep_continuous_group(noise, apply_poses, rng):
    clouds = apply_poses(Rotation.random(500, rng=rng).as_matrix(), 1, noise)
    symmetry = lieflow.discover(rng.choice(clouds, 1000))
    assert repr(symmetry) == "<Symmetry SO3, exact>"
    assert symmetry.evidence["clouds_used"] < 500


def test_noise_free_points_with_outliers_keep_their_repeats(create_group, assert_exact, rng):
    elements = create_group("C10")
    points = np.matvec(rng.choice(elements, 1500), rng.choice(rng.normal(size=(3, 3)), 1500))
    points[:8] = 100 * rng.normal(size=(8, 3))
    assert_exact(lieflow.discover(points), "C10", elements)


def test_noise_free_repeats_count_as_draws(create_group, apply_poses, rng):
    poses = rng.choice(create_group("C4"), 1000, p=[0.4, 0.3, 0.2, 0.1])
    assert repr(lieflow.discover(apply_poses(poses, 10, 0))) == "<Symmetry C4, approximate>"


@pytest.mark.parametrize(("step", "verdicts"), [(0.05, ["undetermined"]), (0.4, ["exact"])])
def test_rotational_diffusion_is_thinned(step, verdicts, apply_poses, rng):
    poses = [np.eye(3)]
    for rotation in Rotation.from_rotvec(rng.normal(0, step, (2999, 3))).as_matrix():
        poses.append(rotation @ poses[-1])
    symmetry = lieflow.discover(apply_poses(np.array(poses), 1))
    assert symmetry.verdict in verdicts
    assert symmetry.verdict == "undetermined" or symmetry.group == "SO3"
    assert "correlated" in str(symmetry)


def test_clouds_sorted_by_shape_are_not_thinned(create_group, apply_poses, rng):
    poses = rng.choice(create_group("C3"), (20, 50), p=[0.55, 0.3, 0.15])
    symmetry = lieflow.discover(np.concatenate([apply_poses(row, 1) for row in poses]))
    assert repr(symmetry) == "<Symmetry C3, approximate>"
    assert not symmetry.evidence["thinned"]


def test_subsampling_keeps_group_of_large_clouds(create_group, assert_exact, monkeypatch, rng):
    monkeypatch.setattr(sampling, "MAX_POINT_COUNT", 40_000)
    shape = (rng.normal(size=(64, 3)) * [1, 0.7, 0.5] @ create_group("C4").mT).reshape(-1, 3)
    symmetry = lieflow.discover(shape + 0.01 * rng.normal(size=(400, 256, 3)), unordered=True)
    assert_exact(symmetry, "C4", create_group("C4"))
    assert "100 random points" in str(symmetry)


@pytest.mark.parametrize(("scale", "shuffled"), [(8, False), (8, True), (50, True)])
def test_rounding_keeps_group(scale, shuffled, create_group, apply_poses, assert_exact, rng):
    elements = create_group("C6", planar=True)
    clouds = np.rint(scale * apply_poses(rng.choice(elements, 600), 1, 0)).astype(int)
    clouds = [rng.permutation(cloud) for cloud in clouds] if shuffled else clouds
    assert_exact(lieflow.discover(clouds), "C6", elements)


@pytest.mark.parametrize("name", ["C16", "D31", "C64", "C120"])
def test_high_order_axis_is_named(name, create_group, apply_poses, assert_exact, rng):
    elements = create_group(name)
    assert_exact(lieflow.discover(apply_poses(rng.choice(elements, 1500), 1)), name, elements)


@pytest.mark.parametrize(("twist", "name"), [(0.0, "D24"), (0.08, "C24")])
def test_high_order_axis_within_clouds_is_named(twist, name, frame, rng):
    tooth = np.array([[1, 0, 0.3], [1, 0, -0.3], [0.5, 0, 0]])
    tooth = np.matvec(create_z_rotations([0, 0, twist]), tooth)
    gear = (tooth @ create_z_rotations(2 * np.pi * np.arange(24) / 24).mT).reshape(-1, 3) @ frame.T
    symmetry = lieflow.discover(gear + 0.01 * rng.normal(size=(200, 72, 3)), unordered=True)
    assert (symmetry.group, symmetry.verdict) == (name, "exact")


@pytest.mark.parametrize(
    ("twist", "rise", "count"),
    [(2 * np.pi / 7, 0.7, 140), (2.91, 0.7, 200), (2 * np.pi / 7, 0.1, 1500), (0.3848, 0.02, 1000)],
)
def test_helix_is_not_a_point_group(twist, rise, count, rng):
    chain = rng.normal([4, 0, 0], 1, (30, 3))
    rises = rise * np.arange(count)[:, None, None] * [0, 0, 1]
    chains = chain @ create_z_rotations(twist * np.arange(count)).mT + rises
    chains += 0.02 * rng.normal(size=chains.shape)
    symmetry = lieflow.discover(rng.permutation(chains), unordered=True)
    assert (symmetry.group, symmetry.verdict) == ("C1", "none")
    assert "screw" in str(symmetry)


@pytest.mark.parametrize("name", ["T", "C20"])
def test_closure_includes_positions(name, create_group, assert_exact, rng):
    elements, centre = create_group(name), np.array([30, -20, 10])
    chains = rng.normal([5, 1, 2], 1, (30, 3)) @ elements.mT + centre
    symmetry = lieflow.discover(chains, unordered=True)
    assert_exact(symmetry, name, elements)
    moved = (chains.reshape(-1, 3) - symmetry.centre) @ symmetry.generators[0].T + symmetry.centre
    assert np.linalg.norm(moved[:, None] - chains.reshape(-1, 3), axis=2).min(1).max() < 0.2
    scattered = chains + 3 * rng.normal(size=(len(chains), 1, 3))
    assert lieflow.discover(scattered, unordered=True).verdict in ("none", "undetermined")


@pytest.mark.parametrize("scatter", [0, 10])
def test_scattered_clouds_have_a_group_of_orientations_only(scatter, create_group, rng):
    clouds = rng.normal([5, 1, 2], 1, (16, 3)) @ rng.choice(create_group("C3"), 300).mT
    symmetry = lieflow.discover(clouds + scatter * rng.normal(size=(300, 1, 3)) + 20)
    assert (symmetry.group, symmetry.verdict) == ("C3", "exact")
    assert ("orientations only" in str(symmetry)) == bool(scatter)


def test_data_listed_twice_is_reduced_before_it_is_rejected(create_group, monkeypatch, rng):
    monkeypatch.setattr(sampling, "MAX_CLOUD_COUNT", 1900)
    clouds = rng.choice(rng.normal(size=(20, 4, 3)), 1000) @ rng.choice(create_group("C4"), 1000).mT
    clouds = np.array([rng.permutation(cloud) for cloud in clouds])
    symmetry = lieflow.discover(np.concatenate([clouds, clouds]))
    assert (repr(symmetry), symmetry.evidence["clouds_used"]) == ("<Symmetry C4, exact>", 1000)


def test_dither_does_not_hide_uneven_poses(create_group, apply_poses, rng):
    weights = rng.permutation(np.linspace(1, 4, 12))
    poses = rng.choice(create_group("T"), 1000, p=weights / weights.sum())
    symmetry = lieflow.discover(np.rint(12 * apply_poses(poses, 25)), unordered=True)
    assert (symmetry.group, symmetry.verdict) == ("T", "approximate")


def test_dither_does_not_hide_a_missing_pose(create_group, apply_poses, rng):
    poses = rng.choice(create_group("O")[:23], 1000)
    symmetry = lieflow.discover(np.rint(6 * apply_poses(poses, 60, 0)), unordered=True)
    assert symmetry.verdict != "exact"
