import pytest
import torch

from lieflow.encoders.frames import Frames
from lieflow.groups.hypotheses import hypothesis_group
from lieflow.groups.targets import build_target_group
from lieflow.metrics.elements import compute_precision

TET = build_target_group(finite="T")


@pytest.mark.parametrize("shuffle", [False, True])
def test_frames_are_relative_poses_in_any_point_order(shuffle, rng):
    shapes = rng.choice(rng.exponential(size=(4, 30, 3)) * [1, 2, 3], 300)
    if shuffle:
        shapes = [rng.permutation(shape) for shape in shapes]
    clouds = torch.tensor(shapes @ TET.draw(300, rng).mT).float()
    frames = Frames(hypothesis_group("SO3"), 30)
    frames.fit(clouds)
    assert (bool(frames.ordered), int(frames.count)) == (not shuffle, 4)
    assert compute_precision(frames(clouds).vectors.mT.numpy(), TET) < 1e-3


@pytest.mark.parametrize("name", ["SO4", "SO1_3", "GL4"])
def test_frames_treat_mirror_images_as_two_shapes(name, rng):
    group, shape = hypothesis_group(name), torch.randn(10, 4)
    shapes = torch.stack([shape, shape * torch.tensor([1, 1, 1, -1])]).repeat(30, 1, 1)
    clouds, frames = shapes @ group.sample_prior(60).mT, Frames(group, 10)
    frames.fit(clouds)
    x = frames(clouds)
    assert frames.count == 2
    torch.testing.assert_close(frames.anchors[x.labels] @ x.vectors, clouds, atol=1e-3, rtol=0)
