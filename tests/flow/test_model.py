import numpy as np
import pytest
import torch
from scipy import stats
from scipy.spatial.transform import Rotation

import lieflow
from lieflow.data.synthetic import sample_orbit_clouds
from lieflow.errors import InputError
from lieflow.flow.model import compute_time_grid, compute_time_quantiles, sample_training_times
from lieflow.groups.targets import FiniteTarget, build_target_group
from lieflow.metrics.elements import (
    compute_coverage,
    compute_frobenius_distances,
    compute_matched_mass,
    compute_precision,
)
from lieflow.registry import build_method

C4, TET = build_target_group(cyclic=4), build_target_group(finite="T")
SHAPE_2D = np.array([(0, 1), (0.5, 0.4), (0.2, -1), (-0.2, -1), (-0.5, 0.4)])
SHORT_RUN = {"steps": 250, "batch": 128, "device": "cpu"}
PAPER = {"encoder": "points", "paths": "exponential", "predict": "velocity"}


def test_default_finds_tet_on_ragged_offset_clouds(rng):
    shapes, centre = rng.normal(size=(5, 20, 3)), np.array([40, -10, 5])
    clouds = rng.choice(shapes, 3000) @ TET.draw(3000, rng).mT + centre
    clouds = [1e-9 * rng.permutation(cloud)[: rng.integers(19, 21)] for cloud in clouds]
    model = lieflow.fit(clouds, **SHORT_RUN)
    assert compute_matched_mass(model.sample(clouds, 1000), TET) > 0.9
    np.testing.assert_allclose(1e9 * model.centre, centre, atol=0.05)


def test_pooled_samples_stay_at_identity_without_symmetry(rng):
    clouds = SHAPE_2D + 0.1 * rng.normal(size=(1000, 5, 2))
    samples = lieflow.fit(clouds, **SHORT_RUN | {"steps": 150}).sample(clouds, 300)
    assert np.linalg.norm(samples - np.eye(2), axis=(1, 2)).mean() < 0.03


@pytest.mark.parametrize("is_achiral", [True, False])
def test_o3_has_improper_elements_only_if_data_has(is_achiral, rng):
    group = Rotation.create_group("D2").as_matrix()
    group = np.concatenate([group, group @ np.eye(3)[[1, 0, 2]]]) if is_achiral else group
    clouds = rng.normal(size=(6, 3)) @ rng.choice(group, 1000).mT
    samples = lieflow.fit(clouds, "O3", **SHORT_RUN | {"steps": 200}).sample(clouds, 500)
    assert compute_matched_mass(samples, FiniteTarget(group)) > 0.85


def test_aligned_finds_tet_on_masked_shapes(rng):
    clouds = rng.choice(rng.normal(size=(5, 20, 3)), 3000) @ TET.draw(3000, rng).mT
    clouds[rng.random((3000, 20)).argsort(1) < 2] = 0
    model = lieflow.fit(clouds, encoder="frames", **SHORT_RUN | {"steps": 350, "batch": 256})
    samples = model.sample(clouds, 1000)
    assert compute_precision(samples, TET) < 0.1  # a uniform guess scores 1.2
    assert compute_coverage(samples, TET) == 1
    with pytest.raises(InputError, match="Pooled sampling needs"):
        model.sample(clouds, 5, pooled=True)


def test_lieflow_finds_conjugated_c4_in_gl2(rng):
    transform = np.array([[2, 0.5], [0, 1]])
    clouds = SHAPE_2D @ C4.draw(2000, rng).mT @ transform.T
    samples = lieflow.fit(clouds, "GL2", **SHORT_RUN | {"steps": 400}).sample(clouds, 400)
    rotations = np.linalg.inv(transform) @ samples @ transform
    assert compute_precision(rotations, C4) < 0.15
    assert np.bincount(compute_frobenius_distances(rotations, C4.elements).argmin(1)).min() > 60


def test_lieflow_finds_boosted_group_in_so1_3(rng):
    boost = np.array([[5, 3, 0, 0], [3, 5, 0, 0], [0, 0, 4, 0], [0, 0, 0, 4]]) / 4
    target = build_target_group(generators=[np.eye(4)[[0, 2, 3, 1]]], conjugate_by=boost)
    clouds = rng.choice(rng.normal(size=(3, 8, 4)), 600) @ target.draw(600, rng).mT
    samples = lieflow.fit(clouds, "SO1_3", **SHORT_RUN | {"steps": 400}).sample(clouds, 300)
    assert compute_matched_mass(samples, target) > 0.85


def test_lieflow_finds_distant_centre_in_se2(rng):
    target = build_target_group(cyclic=3, centre=[30, -20])
    shapes = rng.choice(rng.normal(size=(3, 8, 2)), 600) + np.array([31, -20])
    clouds = sample_orbit_clouds(shapes, target, rng, clouds=600, mask=0.125)
    model = lieflow.fit(clouds, "SE2", **SHORT_RUN)
    samples = model.sample(clouds, 300)
    assert np.abs(samples @ [30, -20, 1] - [30, -20, 1]).mean() < 0.03
    assert np.bincount(compute_frobenius_distances(samples, target.elements).argmin(1)).min() > 70
    assert not model.centre.any()


def test_sample_closes_partial_group_unless_conditioned_on_one_cloud(rng):
    clouds = SHAPE_2D @ rng.choice(C4.elements[[0, 1, 3]], 2000).mT
    model = lieflow.fit(clouds, "SO2", "lieflow", **SHORT_RUN | {"steps": 450})
    for condition, expected in ((SHAPE_2D[None], [0, 1, 3]), (clouds, [0, 1, 2, 3])):
        is_near = compute_frobenius_distances(model.sample(condition, 600), C4.elements) < 0.1
        assert np.flatnonzero(is_near.mean(0) > 0.05).tolist() == expected


@pytest.mark.parametrize("powers", [[1], [5], [1, 8]])
def test_training_times_have_power_density(powers, rng):
    times = sample_training_times(4000, powers, torch.device("cpu"))[:, 0]
    assert stats.kstest(times, lambda t: np.mean([t**p for p in powers], 0)).pvalue > 0.01


def test_time_quantiles_invert_mixture_cdf():
    times = np.array(compute_time_quantiles(10, [1, 8]))
    np.testing.assert_allclose((times + times**8) / 2, np.linspace(0, 1, 11), atol=1e-12)


def test_quantile_grid_follows_time_powers(rng):
    settings = PAPER | {"time_powers": [5], "sampler": {"steps": 10, "grid": "quantiles"}}
    model, times = build_method("lieflow", "SO3", 4, settings), []
    model.network.register_forward_hook(lambda _, inputs, output: times.append(inputs[1].item()))
    model.sample(rng.normal(size=(1, 4, 3)), 1)
    np.testing.assert_allclose(times, (np.arange(10) / 10) ** (1 / 5), atol=1e-6)


@pytest.mark.parametrize(
    ("hypothesis", "algebra"),
    [("SO2", "hypothesis"), ("SO2", "free"), ("SO3", "hypothesis"), ("GL2_M", "hypothesis")],
)
def test_flow_integrates_constant_field_exactly(hypothesis, algebra, rng):
    model = build_method("lieflow", hypothesis, 4, PAPER | {"algebra": algebra})
    group = model.group
    a, g = torch.randn(5, group.dimension), group.sample_prior(5)
    model.network.forward = lambda x, t: a
    x_1 = model.encode_clouds(torch.randn(5, 4, group.space))
    *_, end = model.flow(x_1, g, compute_time_grid(20, 1))
    expected = torch.linalg.matrix_exp(torch.tensordot(a, group.get_basis(), 1)).to(g) @ g
    torch.testing.assert_close(end, expected, atol=1e-4, rtol=1e-4)
