import pytest
import torch

from lieflow.config.symmetry import SteerableSettings
from lieflow.encoders.steerable import Steerable
from lieflow.groups.hypotheses import hypothesis_group
from lieflow.groups.rotations import build_rotations_2d
from lieflow.training import Trainer


@pytest.mark.parametrize("hypothesis", ["SO2", "SO3", "GL2"])
def test_moved_encoding_equals_encoding_of_moved_cloud(hypothesis, rng):
    group = hypothesis_group(hypothesis)
    encoder, g = Steerable(group, 9, SteerableSettings(max_degree=3)), group.sample_prior(20)
    clouds = torch.randn(20, 9, group.space)
    clouds[:, 4] = 0
    encoder.moments.fit_scale(clouds)
    expected = encoder.compute_features(encoder(clouds @ g.float().mT))
    actual = encoder.compute_features(encoder(clouds).moved(g))
    tolerance = 1e-4 if group.compact else 0.1  # GL2 regularises each cloud's covariance
    assert (actual - expected).norm() < tolerance * expected.norm()


def test_encoder_keeps_only_degrees_that_group_leaves_invariant(rng):
    poses = build_rotations_2d(torch.pi / 2 * torch.randint(4, (1000,)))
    # The rounding error differs by pose, and must not reveal it.
    clouds = (torch.randn(6, 2) @ poses.mT).round(decimals=3)
    encoder = Steerable(hypothesis_group("SO2"), 6, SteerableSettings(steps=100))
    encoder.learn(clouds, Trainer())
    degrees = encoder.basis.sum_degrees(encoder.gains).any(0).nonzero()[:, 0] + 1
    assert degrees.tolist() == [4, 8, 12]


def test_average_rows_equals_mean_of_following_rows(rng):
    x = Steerable(hypothesis_group("SO3"), 5, SteerableSettings())(torch.randn(12, 5, 3))
    bags = x.average_rows(torch.tensor([2, 7, 3]))
    expected = torch.stack([x.harmonics[rows].mean(0) for rows in ([1, 2], range(2, 9), [3, 4, 5])])
    torch.testing.assert_close(bags.harmonics, expected)
