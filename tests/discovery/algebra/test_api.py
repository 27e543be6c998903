import json

import numpy as np
import pandas as pd
import pytest
import torch
from scipy.linalg import expm

import lieflow
from lieflow.cli import main
from lieflow.data.readers import read_clouds
from lieflow.discovery.algebra import predictor
from lieflow.groups.algebra import build_orthogonal_basis
from lieflow.workflow.plan import Plan

MINKOWSKI = np.diag([1.0, -1, -1, -1])
J = np.array([[0.0, -1], [1, 0]])
POINTS = np.random.default_rng(0).normal(size=(300, 4))
LABELS = POINTS[:, 0]


def test_command_finds_lorentz_algebra_of_labelled_table(rng, tmp_path, capsys, compute_distance):
    momenta = rng.normal(size=(2000, 4)) * [1.2, 1, 0.8, 1]
    table = pd.DataFrame(momenta, columns=["E", "px", "py", "pz"])
    table["kind"] = np.where(np.abs((momenta @ MINKOWSKI * momenta).sum(1) + 1) < 1, "near", "far")
    table.to_csv(tmp_path / "a.csv", index=False)
    options = ["--columns", "E,px,py,pz", "--label", "kind", "--out", str(tmp_path)]
    assert main(["discover", str(tmp_path / "a.csv"), *options]) == 0

    symmetry, output = lieflow.Symmetry.load(tmp_path), capsys.readouterr().out
    assert (symmetry.group, symmetry.verdict, symmetry.method) == (
        "SO1_3",
        "exact",
        "predictor_null_space",
    )
    assert compute_distance(symmetry.lie_algebra, build_orthogonal_basis(1, 3)) < 0.15
    assert output == f"{symmetry}\n"
    assert "dimension 6 (in 100% of resamples)" in output
    assert "labels from column kind" in output
    record = json.loads((tmp_path / "symmetry.json").read_text())
    assert record["format"] == 2
    assert json.loads(symmetry.to_json()) == record
    frame = symmetry.standard_frame()
    standard = frame @ symmetry.sample(50, seed=0) @ np.linalg.inv(frame)
    assert np.abs(standard.mT @ MINKOWSKI @ standard - MINKOWSKI).max() < 1e-8
    assert standard[:, 0, 0].max() > 1.1
    assert standard[:, 1, 1].min() < -0.5


def test_discover_finds_equivariance_of_tensor_labels(rng, compute_distance):
    clouds = rng.normal(size=(1500, 2, 3))
    inertia = (clouds**2).sum((1, 2))[:, None, None] * np.eye(3) - clouds.mT @ clouds
    symmetry = lieflow.discover(
        torch.tensor(clouds), labels=torch.tensor(inertia), label_kind="tensor", unordered=True
    )
    assert (symmetry.group, symmetry.verdict) == ("SO3 x scaling", "exact")
    assert compute_distance(symmetry.lie_algebra, [*build_orthogonal_basis(3), np.eye(3)]) < 0.05
    moved, labels = symmetry.augmentation()(torch.tensor(clouds[:20]), torch.tensor(inertia[:20]))
    expected = moved.square().sum((1, 2))[:, None, None] * torch.eye(3) - moved.mT @ moved
    assert (labels - expected).norm() < 0.05 * expected.norm()


def test_discover_names_cyclic_group_and_reports_scaling_beyond_hypothesis(rng, create_group):
    points = rng.normal(size=(2000, 2))
    symmetry = lieflow.discover(points, labels=np.sin(5 * np.arctan2(*points.T)))
    assert (symmetry.group, symmetry.verdict) == ("C5", "exact")
    assert (
        np.abs(create_group("C5", planar=True)[:, None] - symmetry.elements)
        .max((2, 3))
        .min(1)
        .max()
        < 1e-9
    )
    assert "within GL2, scaling (dimension 1)" in str(symmetry)


def test_discover_gives_no_generators_for_asymmetric_label(rng, monkeypatch):
    monkeypatch.setattr(predictor, "MIN_STEP_COUNT", 0)
    points = rng.normal(size=(1500, 2))
    symmetry = lieflow.discover(
        points, "GL2", labels=np.sin(points @ rng.normal(size=(2, 6)) + 1).sum(1)
    )
    assert (symmetry.group, symmetry.verdict, len(symmetry.generators)) == ("C1", "none", 0)


def test_discover_gives_no_generators_for_shuffled_labels(rng, tmp_path, monkeypatch):
    monkeypatch.setattr(predictor, "MIN_STEP_COUNT", 0)
    points = rng.normal(size=(1000, 4))
    lieflow.discover(points, labels=rng.permutation((points**2).sum(1))).save(tmp_path)
    symmetry = lieflow.Symmetry.load(tmp_path)
    assert (symmetry.verdict, symmetry.generators.shape) == ("undetermined", (0, 4, 4))
    assert "cannot be predicted" in str(symmetry)
    np.testing.assert_array_equal(symmetry.sample(2), [np.eye(4)] * 2)


def test_discover_finds_rotation_of_unlabelled_points_in_subspace(rng, compute_distance):
    embedding, generator = rng.normal(size=(6, 4)), np.kron(np.diag([1, 2]), J)
    poses = expm(rng.uniform(0, 2 * np.pi, (2000, 1, 1)) * generator)
    clouds = (rng.normal(size=(2, 4)) + 0.05 * rng.normal(size=(2000, 2, 4))) @ poses.mT
    symmetry = lieflow.discover(clouds @ embedding.T)
    assert (symmetry.group, symmetry.verdict, symmetry.method) == (
        "SO2",
        "exact",
        "moment_null_space",
    )
    assert compute_distance(symmetry.lie_algebra @ embedding, [embedding @ generator]) < 0.02
    assert "span 4 of 6 dimensions" in str(symmetry)
    invariant = symmetry.average(torch.nn.Sequential(torch.nn.Flatten(), torch.nn.Softplus()))
    batch = torch.tensor(clouds[:10] @ embedding.T)
    element = torch.tensor(symmetry.discretize()[5])
    torch.testing.assert_close(invariant(batch @ element.T), invariant(batch), atol=1e-4, rtol=1e-4)


def test_discover_tells_unlabelled_sphere_from_cube(rng):
    assert lieflow.discover(rng.normal(size=(4000, 6))).group == "SO6"
    symmetry = lieflow.discover(rng.uniform(-1, 1, (4000, 6)))
    assert (symmetry.verdict, len(symmetry.generators)) == ("undetermined", 0)


def test_discover_merges_points_to_fit_hypothesis(rng):
    symmetry = lieflow.discover(rng.normal(size=(2000, 2, 2)), "SO4")
    assert (symmetry.group, symmetry.lie_algebra.shape) == ("SO4", (6, 4, 4))


def test_discover_finds_rotation_of_two_body_steps(real_data, compute_distance):
    arrays = np.load(real_data / "wild/orbits.npz")
    states = np.dstack([arrays[name].reshape(-1, 20, 4) for name in ("points", "velocities")])
    symmetry = lieflow.discover(states[:, :4].reshape(-1, 2, 8))
    span = np.array(symmetry.evidence["span"]).T
    assert compute_distance(symmetry.lie_algebra @ span, [np.kron(np.eye(4), J) @ span]) < 0.03


@pytest.mark.parametrize(
    ("points", "options", "message"),
    [
        (POINTS, {"labels": np.full(300, 7)}, "labels is 7 for every cloud"),
        (POINTS, {"labels": LABELS[:-1]}, r"labels has shape \(299,\), but there are 300 clouds"),
        (POINTS, {"labels": "is_top"}, "read_clouds.*label='is_top'"),
        (POINTS, {"labels": np.insert(LABELS[1:], 5, np.nan)}, "labels is nan for cloud 5"),
        (POINTS, {"labels": ["a", "b", None] * 100}, "labels is nan for cloud 2"),
        (POINTS, {"labels": np.arange(300).astype(str)}, "300 distinct values"),
        (
            POINTS,
            {"labels": POINTS[:, :3], "label_kind": "vector"},
            r"'vector' needs 4 .*\(300, 3\)",
        ),
        (POINTS, {"labels": LABELS, "label_kind": "vektor"}, "Did you mean 'vector'"),
        (POINTS, {"label_kind": "vector"}, "no labels"),
        (POINTS, {"labels": LABELS, "hypothesis": "SO3"}, "'SO3' does not fit 4D points.*GL4"),
        (POINTS, {"hypothesis": "SE3"}, "'SE3' does not fit 4D points"),
        (POINTS, {"tolerance": 0.1}, "tolerance applies to one object"),
        (POINTS[:50], {}, "50 clouds.*at least 256"),
        (np.outer(LABELS, np.ones(4)), {}, "one line"),
        (np.vstack([POINTS, [0, -9999, 0, 0]]), {}, "-9999.*fill value"),
        (np.ones((300, 17)), {}, "17 coordinates.*2 to 16"),
    ],
)
def test_discover_refuses_bad_input(points, options, message):
    with pytest.raises(lieflow.InputError, match=message):
        lieflow.discover(points, **options)


@pytest.fixture
def labelled_files(tmp_path):
    table = pd.DataFrame(POINTS, columns=list("abcd")).assign(
        y=LABELS, one=1, pair=np.arange(300) // 2
    )
    table["gap"], table["word"] = table.y.where(table.index != 3), ["u", "v", "NaN"] * 100
    table.to_csv(tmp_path / "a.csv", index=False)
    np.savez(tmp_path / "a.npz", momenta=POINTS, y=LABELS)
    return tmp_path


@pytest.mark.parametrize(
    ("name", "options"),
    [("a.npz", {}), ("a.csv", {"columns": "a,b,c,d", "cloud": "none", "types": "none"})],
)
def test_read_clouds_reads_labels_and_four_coordinates(name, options, labelled_files):
    clouds = read_clouds(labelled_files / name, label="y", **options)
    np.testing.assert_allclose(clouds.points, POINTS)
    np.testing.assert_allclose(clouds[::-1].labels.ravel(), LABELS[::-1])


@pytest.mark.parametrize(
    ("name", "options", "message"),
    [
        ("a.npz", {"label": "z"}, "no array named 'z' for --label. It has: momenta, y"),
        ("a.csv", {"label": "z"}, "no column 'z' for --label. It has: a, b"),
        ("a.csv", {"label": "one"}, "--label one is 1.0 for every cloud"),
        ("a.csv", {"label": "gap"}, "line 5: column 'gap' is empty"),
        ("a.csv", {"label": "word"}, "line 4: the label 'word' is missing"),
        ("a.csv", {"label": "a"}, "'a', which has another role"),
        ("a.csv", {"label": "y", "cloud": "pair"}, "line 3: --label y varies within a cloud"),
    ],
)
def test_read_clouds_refuses_bad_labels(name, options, message, labelled_files):
    defaults = {"columns": "a,b,c,d", "cloud": "none", "types": "none"} if name == "a.csv" else {}
    with pytest.raises(lieflow.InputError, match=message):
        read_clouds(labelled_files / name, **defaults | options)


def test_plan_runs_only_discovery_on_labelled_entry(labelled_files, monkeypatch):
    monkeypatch.chdir(labelled_files)
    entry = {"file": "a.npz", "hypothesis": "GL4", "label": "y"}
    plan = Plan({"own_data": {"mine": entry}})
    assert sorted(plan.targets["own_data"]) == [
        f"own_data/mine/symmetry.{s}" for s in ("json", "png")
    ]
    assert (
        plan.published["own_data/mine/symmetry.json"].job.arguments["reader_options"]["label"]
        == "y"
    )
    with pytest.raises(lieflow.InputError, match=r"own_data\.mine.*`label: y`"):
        Plan({"own_data": {"mine": entry | {"methods": ["lieflow"]}}})
