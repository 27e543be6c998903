"""Each baseline on a case that its own paper solves."""

import numpy as np
import pytest
import torch
from torch.nn.functional import softplus

import lieflow
from lieflow.encoders.encoding import Encoding
from lieflow.groups.rotations import build_rotations_2d
from lieflow.groups.targets import build_target_group
from lieflow.metrics.elements import compute_coverage, compute_precision, compute_w1
from lieflow.registry import build_method
from lieflow.training import Trainer

TET, CIRCLE = build_target_group(finite="T"), build_target_group(axis=[0, 0.6, 0.8])
TETRAHEDRON = np.array([(0, 0, 0), (1, 0, 0), (0.5, 1, 0.2), (0.3, 0.4, 1.1)])


def test_liegan_finds_so2(rng):
    clouds = TETRAHEDRON @ CIRCLE.draw(5000, rng).mT
    model = lieflow.fit(
        clouds,
        method="liegan",
        steerable={"max_degree": 1, "steps": 150},
        generators=1,
        algebra="hypothesis",
        steps=800,
        optimiser={"learning_rate": 0.025},
    )
    assert compute_w1(model.sample(clouds, 2500), CIRCLE, seed=0) < 0.12


def test_liegan_finds_rotation_generator_of_two_body_orbits(real_data):
    clouds = np.load(real_data / "wild" / "orbits.npz")["points"]
    model = lieflow.fit(clouds, "SO2", "liegan", encoder="points", steps=1000)
    generator = model.compute_generators().detach().flatten()
    assert abs(torch.cosine_similarity(generator, torch.tensor([0.0, -1, 1, 0]), 0)) > 0.98
    assert generator.norm() > 1  # it has not collapsed to the identity


def test_augerino_width_reaches_class_boundary(rng):
    """Each class covers half of the circle, and its data a quarter."""
    settings = {"steps": 900, "first_width": 1, "optimiser": {"learning_rate": 0.02}}
    model = build_method("augerino", "SO2", 1, settings)
    labels = torch.randint(2, (2000,))
    angles = torch.pi * (labels + (torch.rand(2000) - 0.5) / 2)
    model.fit_labelled(Encoding(build_rotations_2d(angles)[:, None, :, 0], labels), Trainer())
    assert softplus(model.raw_widths).item() == pytest.approx(np.pi / 2, abs=0.3)


def test_sgm_finds_tet(rng):
    clouds = TETRAHEDRON @ TET.draw(5000, rng).mT
    model = lieflow.fit(clouds, method="sgm", steps=450, density_steps=250, kernels=128)
    samples = model.sample(clouds, 2000)
    assert compute_precision(samples, TET) < 0.25  # a uniform guess scores 1.2
    assert compute_coverage(samples, TET) == 1


def test_align_mean_shift_reduces_noise(rng):
    clouds = TETRAHEDRON @ TET.draw(5000, rng).mT + rng.normal(0, 0.02, (5000, 4, 3))
    raw, clustered = (
        lieflow.fit(clouds, method="align", kept=500, rounds=rounds).sample(clouds, 500)
        for rounds in (0, 3)
    )
    assert compute_precision(clustered, TET) < 0.6 * compute_precision(raw, TET)
