import runpy
from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest
import torch
from torch import nn

from lieflow import InputError, Symmetry
from lieflow.discovery.candidates.point_groups import get_point_group
from lieflow.groups.algebra import build_orthogonal_basis

CENTRE = np.array([1.0, -2, 0.5])


def create_symmetry(name, frame, centre=CENTRE):
    fields = {"verdict": "exact", "hypothesis": "O3", "evidence": {}}
    return Symmetry.from_group(get_point_group(name), frame, centre, **fields)


def create_network(*shape):
    layers = [nn.Linear(12, 16), nn.Tanh(), nn.Linear(16, int(np.prod(shape)))]
    return nn.Sequential(nn.Flatten(), *layers, nn.Unflatten(1, shape))


@pytest.mark.parametrize(
    "name", ["C1", "Cs", "C7", "D3", "T", "Oh", "I", "D2d", "SO2", "O2", "SO3"]
)
def test_standard_frame_rotates_group_to_catalogue(name, frame):
    symmetry = create_symmetry(name, frame)
    rotation = symmetry.standard_frame()
    np.testing.assert_allclose(rotation @ rotation.T, np.eye(3), atol=1e-9)
    assert np.linalg.det(rotation) > 0
    standard = rotation @ symmetry.sample(40, seed=0) @ rotation.T
    if symmetry.order:
        errors = np.abs(standard[:, None] - get_point_group(name).components).max((2, 3))
        assert errors.min(1).max() < 1e-8
    elif name != "SO3":
        np.testing.assert_allclose(np.abs(standard[:, 2, 2]), 1)


@pytest.mark.parametrize("name", ["C5", "SO2"])
def test_standard_frame_undoes_planar_stretch(name):
    symmetry = create_symmetry(name, np.array([[2, 1, 0], [0, 0.5, 0], [0, 0, 1]]), CENTRE[:2])
    frame = symmetry.standard_frame()
    standard = frame @ symmetry.sample(20, seed=0) @ np.linalg.inv(frame)
    assert np.abs(standard @ standard.mT - np.eye(2)).max() < 1e-9


@pytest.mark.parametrize("name", ["D3", "Td", "O2", "SO3"])
@pytest.mark.parametrize(
    ("kind", "shape"), [("scalar", (2,)), ("vector", (2, 3)), ("tensor", (3, 3))]
)
def test_average_is_equivariant_and_trainable(name, kind, shape, frame, rng):
    symmetry = create_symmetry(name, frame)
    model = symmetry.average(create_network(*shape), kind)
    clouds, centre = torch.randn(5, 4, 3), torch.tensor(CENTRE).float()
    g = torch.tensor(symmetry.discretize()[-2]).float()
    outputs = model(clouds)
    expected = {"scalar": lambda y: y, "vector": lambda y: y @ g.T, "tensor": lambda y: g @ y @ g.T}
    torch.testing.assert_close(model((clouds - centre) @ g.T + centre), expected[kind](outputs))
    assert outputs.std(0).mean() > 1e-3
    outputs.square().sum().backward()
    assert model.network[1].weight.grad.any()


def test_average_refuses_outputs_of_wrong_shape(frame):
    with pytest.raises(InputError, match=r"outputs of shape \(30, \.\.\., 3\), not \(30, 2\)"):
        create_symmetry("D3", frame).average(create_network(2), "vector")(torch.ones(5, 4, 3))


def test_sample_is_uniform_on_compact_group(frame):
    basis, identity = build_orthogonal_basis(4), np.eye(4)
    symmetry = replace(
        create_symmetry("C1", frame),
        centre=np.zeros(4),
        components=identity[None],
        lie_algebra=basis,
        frame=identity,
    )
    elements = symmetry.sample(3000, seed=0)
    # Schur orthogonality
    moments = np.cov(elements.reshape(-1, 16).T)
    assert np.abs(elements.mean(0)).max() < 0.04
    assert np.abs(moments - np.eye(16) / 4).max() < 0.03


def test_averaging_example_matches_true_group():
    example = runpy.run_path(Path(__file__).parents[2] / "docs/examples/averaging.py")
    symmetry, errors = example["compare_models"](seed=0)
    assert (symmetry.group, symmetry.verdict) == ("T", "exact")
    assert errors["discovered"] < 0.7 * errors["none"]
    assert errors["discovered"] < 1.2 * errors["true"]
