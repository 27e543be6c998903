"""From a spectrum to candidates: the frame in which each group keeps the most energy."""

from dataclasses import dataclass
from functools import cache

import numpy as np

from lieflow.discovery.candidates.optimization import create_axis_frames, maximize_newton
from lieflow.discovery.candidates.point_groups import (
    IDENTITY,
    PointGroup,
    list_point_groups,
)
from lieflow.discovery.candidates.registration import SearchSpace
from lieflow.discovery.features.harmonics import (
    MAX_DEGREE,
    Blocks,
    compute_wigner_blocks,
    conjugate_blocks,
    flatten_blocks,
    get_generators,
)
from lieflow.groups.z_rotations import create_z_rotations

AXIS_COUNT, ANGLE_COUNT = 700, 60
MIN_ENERGY_FRACTION = 0.3
"""A group that keeps less than this fraction of the best group's energy is not a candidate."""


@dataclass(frozen=True, eq=False)
class Candidate:
    """The group of `frame @ g @ frame.T`, for g in `group`."""

    group: PointGroup
    frame: np.ndarray
    source: str
    """What proposed the frame."""

    @property
    def is_high_order(self) -> bool:
        """Whether the group has an axis that the spectra cannot tell from a continuous one."""
        return self.source.endswith("harmonics")


def list_fixed_candidates(space: SearchSpace) -> list[Candidate]:
    """Return the candidates that need no frame: in the plane, all of them."""
    groups = list_point_groups(space.hypothesis, range(2, MAX_DEGREE + 1))
    return [Candidate(g, IDENTITY, "catalogue") for g in groups if space.is_planar or g.is_normal]


def fit_candidates(spectrum: Blocks, space: SearchSpace, source: str) -> list[Candidate]:
    """Return each group that needs a frame and keeps enough of `spectrum`, in its best frame."""
    if space.is_planar:
        return []
    groups, angles, columns, axial, polyhedral = _create_search_tables(space.hypothesis)
    frames, actions = _create_axis_grid()
    rotated = flatten_blocks(
        [d.mT @ (m.astype(np.float32) @ d) for d, m in zip(actions, spectrum, strict=True)]
    )
    energies = np.hstack([rotated[:, columns] @ axial.T, rotated @ polyhedral.T])
    by_group = np.split(energies, np.cumsum([len(row) for row in angles])[:-1], axis=1)
    starts, min_energy = {}, MIN_ENERGY_FRACTION * energies.max()
    for group, rotations, scores in zip(groups, angles, by_group, strict=True):
        axis_index, angle_index = np.unravel_index(scores.argmax(), scores.shape)
        if scores[axis_index, angle_index] >= min_energy:
            starts[group] = frames[axis_index] @ rotations[angle_index]
    if not starts:
        return []
    stencils = np.array([_compute_projector_derivatives(group) for group in starts])
    best_frames = maximize_newton(
        np.array(list(starts.values())),
        lambda at: np.matvec(stencils, flatten_blocks(conjugate_blocks(spectrum, at.mT))),
    )
    return [Candidate(g, frame, source) for g, frame in zip(starts, best_frames, strict=True)]


def compute_projectors(candidates: list[Candidate]) -> np.ndarray:
    """Return each candidate's projector in the data's frame, flattened to one row."""
    standard = zip(*(get_projector(candidate.group) for candidate in candidates), strict=True)
    frames = np.array([candidate.frame for candidate in candidates])
    return flatten_blocks(conjugate_blocks([np.array(blocks) for blocks in standard], frames))


@cache
def get_projector(group: PointGroup) -> Blocks:
    """Return the mean of D(g) over `group`, which projects onto the harmonics that it fixes."""
    blocks = [block.mean(0) for block in compute_wigner_blocks(group.components)]
    if group.dimension == 1:
        return [block * (np.arange(len(block)) == len(block) // 2) for block in blocks]
    return [block * (group.dimension == 0) for block in blocks]


@cache
def count_invariants(group: PointGroup) -> int:
    """Return the number of harmonics that `group` fixes."""
    return round(sum(float(np.trace(block)) for block in get_projector(group)))


@cache
def _compute_projector_derivatives(group: PointGroup) -> np.ndarray:
    """Return the 3 first and 9 second derivatives of D P D^T at the identity, flattened."""
    blocks = []
    for degree, projector in enumerate(get_projector(group), 1):
        generators = get_generators(degree)
        first = generators @ projector - projector @ generators
        second = generators[:, None] @ first - first @ generators[:, None]
        blocks.append(np.concatenate([first, *second]))
    return flatten_blocks(blocks)


@cache
def _create_axis_grid() -> tuple[np.ndarray, Blocks]:
    # Every group is the same from both ends of its axis, so a hemisphere is enough.
    frames = create_axis_frames(AXIS_COUNT, min_height=0)
    return frames, compute_wigner_blocks(frames)


@cache
def _create_search_tables(
    hypothesis: str,
) -> tuple[list[PointGroup], list[np.ndarray], np.ndarray, np.ndarray, np.ndarray]:
    """Return the groups, their rotations about z, and their projectors at those rotations.

    The projectors of axial groups are sparse, so they come as a list of columns and their values.
    """
    groups = [g for g in list_point_groups(hypothesis, range(2, MAX_DEGREE + 1)) if not g.is_normal]
    groups.sort(key=lambda group: not group.has_axis)
    angles, projectors = [], []
    for group in groups:
        period = group.frame_period
        count = -(-ANGLE_COUNT // period) + 2 if period else 1
        angles.append(create_z_rotations(2 * np.pi * np.arange(count) / count / max(period, 1)))
        projectors.append(flatten_blocks(conjugate_blocks(get_projector(group), angles[-1])))
    axial_count = sum(len(a) for group, a in zip(groups, angles, strict=True) if group.has_axis)
    axial, polyhedral = np.split(np.concatenate(projectors), [axial_count])
    columns = np.flatnonzero(np.abs(axial).max(0) > 1e-4)
    return groups, angles, columns, axial[:, columns], polyhedral
