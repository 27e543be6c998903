"""A check, from the images alone, that poses follow the convention of `MultiViewDataset`.

Two views from nearly the same direction differ by little more than the in-plane part of their
relative rotation. With inverted, mirrored or shuffled poses, the views that this predicts to match
do not.
"""

from dataclasses import replace
from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor
from torch.nn.functional import adaptive_avg_pool2d

from lieflow.data.images.transforms import rotate_images
from lieflow.data.images.types import MultiViewDataset
from lieflow.errors import InputError

MAX_ORBIT_COUNT, SOURCES_PER_ORBIT, NEIGHBOR_COUNT = 100, 8, 4
MAX_NEIGHBOR_DEGREES = 25
MIN_PAIR_COUNT = 50
THUMBNAIL_SIZE = 16  # downsampling removes most of the parallax
NOISE_VARIANCE = 1e-4
MIN_SCORE_GAP = 0.15
MIN_Z_SCORE = 3

# A change of the camera's axes that keeps the viewing axis and the sense of in-plane rotations is
# not observable here. It conjugates the representation, which a learned latent absorbs.
_CAMERA_FRAMES = {
    "": np.eye(3),
    "have the image's y axis pointing down": np.diag([1, -1, -1]),
    **{
        f"have the camera looking along {sign}{axis}": np.roll(np.eye(3), shift, 0) * factors
        for axis, shift in (("x", 2), ("y", 1))
        for sign, factors in (("-", 1), ("+", np.array([[1], [-1], [-1]])))
    },
}


class PoseScore(NamedTuple):
    """The mean log ratio of a random view's squared error to a neighboring view's. Chance is 0."""

    mean: float
    standard_error: float

    def exceeds(self, other: PoseScore) -> bool:
        """Return whether this score is higher than `other`, both materially and significantly."""
        noise = MIN_Z_SCORE * np.hypot(self.standard_error, other.standard_error)
        return bool(self.mean - other.mean > max(MIN_SCORE_GAP, noise))


def check_poses(data: MultiViewDataset) -> None:
    """Verify that the relative poses predict which views match. Sparse views are not checked.

    Raises
    ------
    InputError
        If another convention fits the images better, or the poses fit no better than chance.
    """
    if data.group == "SO2" and _compute_angle_span(data.poses) <= np.radians(2 * np.pi):
        raise InputError("its angles span at most 6.3 degrees, so they are probably radians")
    score = score_poses(data)
    if score is None:
        return
    alternatives = _score_other_conventions(data) if data.group == "SO3" else {}
    if alternatives:
        cause, best = max(alternatives.items(), key=lambda item: item[1].mean)
        if best.exceeds(score):
            raise InputError(
                f"its poses seem to {cause}: read that way, neighboring views match with a score "
                f"of {best.mean:.2f}, against {score.mean:.2f}"
            )
    if score.mean + MIN_Z_SCORE * score.standard_error < 2 * MIN_SCORE_GAP:
        raise InputError(
            "views with neighboring poses are hardly more alike than random views of the same "
            f"object (score {score.mean:.2f}), so the poses do not belong to these images"
        )


def score_poses(data: MultiViewDataset) -> PoseScore | None:
    """Return how well the poses fit the images, or None if too few views have a neighbor."""
    rng, orbits = np.random.default_rng(0), data.orbits
    names = rng.permutation(np.unique(orbits))[:MAX_ORBIT_COUNT]
    ratios = torch.cat([_compare_views(data, np.flatnonzero(orbits == n), rng) for n in names])
    if len(ratios) < MIN_PAIR_COUNT:
        return None
    return PoseScore(ratios.mean().item(), ratios.std().item() / len(ratios) ** 0.5)


def _score_other_conventions(data: MultiViewDataset) -> dict[str, PoseScore]:
    scores = {}
    for inversion, poses in (("", data.poses), ("be inverted (camera to object)", data.poses.mT)):
        for frame, matrix in _CAMERA_FRAMES.items():
            if cause := " and ".join(filter(None, (inversion, frame))):
                scores[cause] = score_poses(replace(data, poses=matrix.astype(np.float32) @ poses))
    return {cause: score for cause, score in scores.items() if score}


def _compare_views(data: MultiViewDataset, rows: np.ndarray, rng: np.random.Generator) -> Tensor:
    """Return a log ratio of errors for each neighbor of some random views among `rows`."""
    sources = rng.permutation(rows)[:SOURCES_PER_ORBIT]
    g = data.poses[rows] @ data.poses[sources, None].mT
    is_turntable = data.group == "SO2"
    cosines = np.where(rows == sources[:, None], -1, g[..., 0, 0] if is_turntable else g[..., 2, 2])
    ranks = np.argsort(-cosines).argsort()
    i, j = np.nonzero(
        (ranks < NEIGHBOR_COUNT) & (cosines > np.cos(np.radians(MAX_NEIGHBOR_DEGREES)))
    )
    if not len(i):
        return torch.zeros(0)
    random_rows = rows[
        (np.searchsorted(rows, sources[i]) + rng.integers(1, len(rows), len(i))) % len(rows)
    ]
    source, neighbor, random_view = (
        adaptive_avg_pool2d(torch.tensor(data.images[selected]) / 255, THUMBNAIL_SIZE)
        for selected in (sources[i], rows[j], random_rows)
    )
    if not is_turntable:
        g = torch.tensor(g[i, j])
        source = rotate_images(
            source, torch.atan2(g[:, 1, 0] - g[:, 0, 1], g[:, 0, 0] + g[:, 1, 1])
        )
    axis = torch.linspace(-1, 1, THUMBNAIL_SIZE)
    disk = axis.hypot(axis[:, None]) <= 1
    neighbor_error, random_error = (
        (view - source)[..., disk].square().mean((1, 2)) + NOISE_VARIANCE
        for view in (neighbor, random_view)
    )
    return (random_error / neighbor_error).log()


def _compute_angle_span(poses: np.ndarray) -> float:
    relative = poses @ poses[0].T
    return float(np.ptp(np.arctan2(relative[:, 1, 0], relative[:, 0, 0])))
