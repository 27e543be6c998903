"""Training views and their pair samplers, and the fixed test pairs that score every method.

`in` pairs are held-out views of training objects; `ood` pairs are views of held-out objects.
"""

from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import torch
from torch import Tensor

from lieflow.data.images.transforms import compute_z_angles, rotate_images
from lieflow.data.images.types import CanonicalImages, ImageDataset, MultiViewDataset, ViewPairs
from lieflow.errors import InputError
from lieflow.groups.z_rotations import create_z_rotations
from lieflow.io import write_atomically

HOLDOUT_STRIDE = 6
SWEEP_VIEW_COUNT = 72
TEST_SETS = ("in", "ood", "sweep")

type PairSampler = Callable[[int], ViewPairs]
"""Returns the given number of random training pairs, using torch's generator."""


class InsufficientDataError(InputError):
    """There are too few objects or views for the test sets. The caller adds the file's name."""


@dataclass(frozen=True)
class Split:
    """A data set's training images and test pairs.

    Attributes
    ----------
    training
        Views are sorted by orbit and, in SO(2), then by angle.
    tests
        `in`, `ood`, and a `sweep` from one view of a held-out object to all of its views.
    mean_image
        The mean of the training views, in [0, 1], of shape (channel_count, size, size).
    """

    training: ImageDataset
    tests: dict[str, ViewPairs]
    mean_image: Tensor

    def save(self, path: Path) -> None:
        """Write an `.npz` file atomically, for `load_training_images` and `load_test_sets`."""
        arrays = {name: value for name, value in vars(self.training).items() if value is not None}
        for name, pairs in self.tests.items():
            arrays |= {f"{name}_{key}": value.numpy() for key, value in pairs._asdict().items()}
        with write_atomically(path) as temporary_path:
            np.savez(temporary_path, mean_image=self.mean_image.numpy(), **arrays)


def load_training_images(path: Path) -> ImageDataset:
    """Read only the `training` part of a saved `Split`."""
    with np.load(path) as file:
        if "poses" not in file:
            return CanonicalImages(file["images"])
        return MultiViewDataset(
            file["group"].item(), file["images"], file["poses"], file["objects"]
        )


def load_test_sets(path: Path) -> tuple[dict[str, ViewPairs], Tensor]:
    """Read only the `tests` and the `mean_image` of a saved `Split`."""
    with np.load(path) as file:
        tests = {
            name: ViewPairs(*(torch.from_numpy(file[f"{name}_{key}"]) for key in ViewPairs._fields))
            for name in TEST_SETS
        }
        return tests, torch.from_numpy(file["mean_image"])


def split_dataset(
    data: ImageDataset,
    test_fraction: float,
    pair_count: int,
    rng: np.random.Generator,
    overwrite: bool = False,
) -> Split:
    """Split `data` into training images and test pairs.

    Parameters
    ----------
    test_fraction
        The fraction of the objects to hold out, unless `data` has an official test split.
    pair_count
        The maximum number of pairs in each of `in` and `ood`.
    overwrite
        Whether the training images may reuse the memory of `data.images`, which invalidates `data`.

    Raises
    ------
    InsufficientDataError
        If there is only one object, or an orbit has at most `HOLDOUT_STRIDE` views.
    """
    test_mask = data.test_mask
    if test_mask is None:
        objects = (
            data.objects if isinstance(data, MultiViewDataset) else np.arange(len(data.images))
        )
        test_mask = _sample_test_mask(objects, test_fraction, rng)
    if isinstance(data, MultiViewDataset):
        return _split_multiview(data, test_mask, pair_count, rng, overwrite)
    return _split_canonical(data, test_mask, pair_count, rng)


def create_pair_sampler(data: ImageDataset, device: torch.device) -> PairSampler:
    """Move the training images `data` to `device`, and return a sampler that runs there."""
    if isinstance(data, CanonicalImages):
        return _RotatedPairSampler(data, device)
    return _OrbitPairSampler(data, device)


class _RotatedPairSampler:
    """Rotates a canonical image by two independent uniform angles."""

    def __init__(self, data: CanonicalImages, device: torch.device) -> None:
        self.images = torch.as_tensor(data.images, device=device)

    def __call__(self, pair_count: int) -> ViewPairs:
        device = self.images.device
        indices = torch.randint(len(self.images), (pair_count,), device=device)
        source_angles, target_angles = 2 * torch.pi * torch.rand(2, pair_count, device=device)
        return _create_rotated_pairs(self.images[indices] / 255, source_angles, target_angles)


class _OrbitPairSampler:
    """Selects two distinct views of one orbit. The views must be sorted by orbit."""

    def __init__(self, data: MultiViewDataset, device: torch.device) -> None:
        self.images = torch.as_tensor(data.images, device=device)
        self.poses = torch.tensor(data.poses, device=device)
        orbits = torch.tensor(data.orbits, device=device)
        self.orbit_starts = torch.searchsorted(orbits, orbits)
        self.orbit_lengths = torch.searchsorted(orbits, orbits, right=True) - self.orbit_starts

    def __call__(self, pair_count: int) -> ViewPairs:
        device = self.images.device
        sources = torch.randint(len(self.images), (pair_count,), device=device)
        starts, lengths = self.orbit_starts[sources], self.orbit_lengths[sources]
        offsets = 1 + (torch.rand(pair_count, device=device) * (lengths - 1)).long()
        targets = starts + (sources - starts + offsets) % lengths
        rotation = self.poses[targets] @ self.poses[sources].mT
        return ViewPairs(self.images[sources] / 255, self.images[targets] / 255, rotation)


def _create_rotated_pairs(
    images: Tensor, source_angles: Tensor, target_angles: Tensor
) -> ViewPairs:
    """Both views are rotated from the canonical image, so each is interpolated exactly once."""
    return ViewPairs(
        rotate_images(images, source_angles),
        rotate_images(images, target_angles),
        create_z_rotations(target_angles - source_angles, torch),
    )


def _sample_test_mask(objects: np.ndarray, fraction: float, rng: np.random.Generator) -> np.ndarray:
    names = np.unique(objects)
    if len(names) < 2:
        raise InsufficientDataError("it has one object; two are needed, so that one is held out")
    count = np.clip(round(fraction * len(names)), 1, len(names) - 1)
    return np.isin(objects, rng.choice(names, count, replace=False))


def _split_canonical(
    data: CanonicalImages, test_mask: np.ndarray, pair_count: int, rng: np.random.Generator
) -> Split:
    def sample_pairs(images: np.ndarray) -> ViewPairs:
        selected = rng.choice(images, pair_count, replace=pair_count > len(images))
        angles = torch.tensor(rng.uniform(0, 2 * np.pi, (2, pair_count))).float()
        return _create_rotated_pairs(torch.tensor(selected) / 255, *angles)

    training_images, test_images = data.images[~test_mask], data.images[test_mask]
    sweep_images = torch.tensor(test_images[[0] * SWEEP_VIEW_COUNT]) / 255
    sweep_angles = 2 * torch.pi * torch.arange(SWEEP_VIEW_COUNT) / SWEEP_VIEW_COUNT
    tests = {
        "in": sample_pairs(training_images),
        "ood": sample_pairs(test_images),
        "sweep": _create_rotated_pairs(sweep_images, torch.zeros_like(sweep_angles), sweep_angles),
    }
    upright_mean = _compute_mean_image(training_images).expand_as(sweep_images)
    mean_image = rotate_images(upright_mean, sweep_angles).mean(0)
    return Split(CanonicalImages(training_images), tests, mean_image)


def _split_multiview(
    data: MultiViewDataset,
    test_mask: np.ndarray,
    pair_count: int,
    rng: np.random.Generator,
    overwrite: bool,
) -> Split:
    def select_pairs(sources: np.ndarray, targets: np.ndarray) -> ViewPairs:
        source, target = (torch.tensor(data.images[rows]) / 255 for rows in (sources, targets))
        return ViewPairs(source, target, torch.tensor(data.poses[targets] @ data.poses[sources].mT))

    orbits = _group_rows_by_orbit(data)
    shortest = min(orbits, key=len)
    if len(shortest) <= HOLDOUT_STRIDE:
        raise InsufficientDataError(
            f"object {data.objects[shortest[0]]} has only {len(shortest)} views; each needs "
            f"{HOLDOUT_STRIDE + 1}, so that two are held out"
        )
    training_orbits = [rows for rows in orbits if not test_mask[rows[0]]]
    test_orbits = [rows for rows in orbits if test_mask[rows[0]]]
    augmented_mask = (
        np.zeros_like(test_mask) if data.augmented_mask is None else data.augmented_mask
    )
    held_out_views = [r[::HOLDOUT_STRIDE] for r in training_orbits if not augmented_mask[r[0]]]
    tests = {
        "in": select_pairs(*_sample_distinct_pairs(held_out_views, pair_count, rng)),
        "ood": select_pairs(*_sample_distinct_pairs(test_orbits, pair_count, rng)),
        "sweep": select_pairs(np.full_like(test_orbits[0], test_orbits[0][0]), test_orbits[0]),
    }
    kept = np.concatenate(training_orbits)
    kept = kept[~np.isin(kept, np.concatenate(held_out_views))]
    images = _select_rows_in_place(data.images, kept) if overwrite else data.images[kept]
    training = MultiViewDataset(data.group, images, data.poses[kept], data.orbits[kept])
    return Split(training, tests, _compute_mean_image(images))


def _select_rows_in_place(array: np.ndarray, rows: np.ndarray) -> np.ndarray:
    """Return `array[rows]`, for distinct `rows`, as a prefix of the permuted `array`."""
    positions, occupants = np.arange(len(array)), np.arange(len(array))
    for destination, row in enumerate(rows):
        source, displaced = positions[row], occupants[destination]
        array[[destination, source]] = array[[source, destination]]
        positions[displaced], occupants[source] = source, displaced
    return array[: len(rows)]


def _compute_mean_image(images: np.ndarray) -> Tensor:
    return torch.tensor(images.mean(0) / 255).float()


def _group_rows_by_orbit(data: MultiViewDataset) -> list[np.ndarray]:
    orbits, sort_key = data.orbits, np.arange(len(data.images))
    if data.group == "SO2":
        sort_key = compute_z_angles(torch.tensor(data.poses)).numpy().round(5) % (2 * np.pi)
    order = np.lexsort([sort_key, orbits])
    return np.split(order, np.flatnonzero(np.diff(orbits[order])) + 1)


def _sample_distinct_pairs(
    orbits: list[np.ndarray], max_count: int, rng: np.random.Generator
) -> np.ndarray:
    """Return the source and target rows of up to `max_count` ordered pairs within an orbit."""
    pairs = np.concatenate([rows[np.argwhere(~np.eye(len(rows), dtype=bool))] for rows in orbits])
    return rng.choice(pairs, min(max_count, len(pairs)), replace=False).T
