import numpy as np
import pytest
import torch

from lieflow.data.images.datasets.digits import generate_glyphs
from lieflow.data.images.interpolation import interpolate_views
from lieflow.data.images.splits import (
    InsufficientDataError,
    create_pair_sampler,
    load_test_sets,
    load_training_images,
    split_dataset,
)
from lieflow.data.images.transforms import build_z_poses, compute_z_angles, rotate_images
from lieflow.data.images.types import MultiViewDataset

CPU = torch.device("cpu")


def create_turntable(objects=10, views=72):
    """Shuffled images of two pixels: the object's number and the view's."""
    labels = np.random.default_rng(1).permutation(list(np.ndindex(objects, views)))
    poses = build_z_poses(2 * np.pi * labels[:, 1] / views)
    return MultiViewDataset("SO2", labels.astype(np.uint8)[:, None, None], poses, labels[:, 0])


def decode_labels(images):
    return (255 * images[:, 0, 0]).T


def assert_rotations_match_labels(pairs):
    (first, start), (second, end) = decode_labels(pairs.source), decode_labels(pairs.target)
    torch.testing.assert_close(first, second)
    expected = torch.tensor(build_z_poses(np.radians(5) * (end - start).numpy()))
    torch.testing.assert_close(pairs.rotation, expected, atol=1e-4, rtol=0)


@pytest.mark.parametrize("overwrite", [False, True])
def test_split_holds_out_views_and_objects(overwrite, rng, tmp_path):
    data, path = create_turntable(), tmp_path / "split.npz"
    split = split_dataset(data, 0.2, 2400, rng, overwrite)
    assert np.shares_memory(split.training.images, data.images) == overwrite
    split.save(path)
    training, (tests, mean_image) = load_training_images(path), load_test_sets(path)
    objects, views = training.images[:, 0, 0].T
    np.testing.assert_allclose(training.poses, build_z_poses(np.radians(5.0 * views)), atol=1e-6)
    np.testing.assert_allclose(255 * mean_image.ravel(), [objects.mean(), 36], rtol=1e-5)
    assert len(set(objects)) == 8
    assert set(views) == {view for view in range(72) if view % 6}
    in_pairs = tests["in"]
    actual = (
        torch.cat([decode_labels(in_pairs.source), decode_labels(in_pairs.target)[1:]])
        .round()
        .T.tolist()
    )
    held_out = range(0, 72, 6)
    assert sorted(actual) == [
        [o, a, b] for o in sorted(set(objects)) for a in held_out for b in held_out if a != b
    ]
    assert set(decode_labels(tests["ood"].source)[0].round().tolist()).isdisjoint(objects)
    for pairs in tests.values():
        assert_rotations_match_labels(pairs)


def test_pair_sampler_selects_distinct_views_of_one_orbit(rng):
    pairs = create_pair_sampler(split_dataset(create_turntable(), 0.2, 2, rng).training, CPU)(3000)
    assert_rotations_match_labels(pairs.append_reversed())
    assert (decode_labels(pairs.source)[1] != decode_labels(pairs.target)[1]).all()
    assert len(decode_labels(pairs.target)[1].unique()) == 60


def test_interpolate_views_follows_motion():
    def render_spots(degrees):
        x, y = np.meshgrid(np.arange(24), np.arange(24))
        centers = 8 + 0.3 * np.reshape(degrees, (-1, 1, 1, 1))
        return 255 * np.exp(-((x - centers) ** 2 + (y - 12) ** 2) / 8)

    captured_degrees = [0, 10, 30]
    data = MultiViewDataset(
        "SO2",
        render_spots(captured_degrees).astype(np.uint8),
        build_z_poses(np.radians(captured_degrees)),
        np.zeros(3, int),
    )
    interpolated = interpolate_views(data, 3)
    degrees = compute_z_angles(torch.tensor(interpolated.poses)).rad2deg().numpy()
    np.testing.assert_allclose(sorted(degrees), [0, 2.5, 5, 7.5, 10, 30], atol=1e-4)
    cross_fade = render_spots([0, 10]).mean(0)
    assert (
        np.abs(interpolated.images - render_spots(degrees)).max()
        < np.abs(cross_fade - render_spots(5)).max() / 4
    )


def test_rotated_pairs_match_their_rotation(rng):
    pairs = split_dataset(generate_glyphs(30, 28, rng), 0.5, 40, rng).tests["ood"]
    error = rotate_images(pairs.source, compute_z_angles(pairs.rotation)) - pairs.target
    assert error.square().mean() < 0.05 * (pairs.source - pairs.target).square().mean()


@pytest.mark.parametrize(("objects", "views", "cause"), [(1, 72, "one object"), (3, 6, "6 views")])
def test_split_rejects_insufficient_data(objects, views, cause, rng):
    with pytest.raises(InsufficientDataError, match=cause):
        split_dataset(create_turntable(objects, views), 0.1, 10, rng)
