"""The fields of a discovered symmetry, which the summary, the figure and the augmentation read."""

from dataclasses import dataclass, field
from enum import StrEnum
from typing import Any, Self

import numpy as np
from scipy.spatial.transform import Rotation

from lieflow.discovery.candidates.point_groups import PointGroup
from lieflow.discovery.elements import (
    find_point_group_frame,
    list_finite_subgroup,
    sample_identity_component,
)
from lieflow.errors import InputError
from lieflow.groups.z_rotations import create_z_rotations

DEFAULT_SCALE = 0.3
DEFAULT_AXIS_ORDER, DEFAULT_SAMPLE_COUNT = 16, 64


class Verdict(StrEnum):
    """How well the data has the group. `docs/verdicts.md` defines each value."""

    EXACT = "exact"
    APPROXIMATE = "approximate"
    PARTIAL = "partial"
    NONE = "none"
    UNDETERMINED = "undetermined"

    def __repr__(self) -> str:
        return repr(self.value)


@dataclass(frozen=True, eq=False)
class SymmetryRecord:
    """A group in the data's frame: element g moves a point x to `centre + g @ (x - centre)`."""

    group: str
    verdict: Verdict
    hypothesis: str
    axis: np.ndarray | None
    centre: np.ndarray
    generators: np.ndarray
    components: np.ndarray
    """(count, d, d): one element of each connected component, the identity first."""
    lie_algebra: np.ndarray
    """(dimension, d, d): a basis, which is empty for a finite group."""
    evidence: dict[str, Any] = field(repr=False)
    tolerance: float | None = None
    """For one object: the distance, in the data's units, within which the group holds."""
    looser_group: str | None = None
    """For one object: a larger group that holds within `looser_tolerance`."""
    looser_tolerance: float | None = None
    object: dict[str, Any] | None = field(default=None, repr=False)
    """For one object: its points and whatever else its figure shows, serializable as JSON."""
    method: str | None = None
    """What found the group. `docs/labels.md` lists the values."""
    label_kind: str | None = None
    """If labels were given: "scalar", "vector" or "tensor"."""
    frame: np.ndarray | None = field(default=None, repr=False)
    """The result of `standard_frame`, unless the group is a 2D or 3D point group."""

    @classmethod
    def from_group(
        cls,
        group: PointGroup,
        frame: np.ndarray,
        centre: np.ndarray,
        **fields: Any,
    ) -> Self:
        """Create the record of `frame @ group @ inverse(frame)`.

        Parameters
        ----------
        group
            The group in standard orientation.
        frame
            (3, 3) invertible matrix whose columns are the group's x, y and z in the data's frame.
        centre
            (d,) fixed point. Matrices are cut to d x d.
        **fields
            `verdict`, `hypothesis`, `evidence` and any optional field.
        """
        size = len(centre)

        def conjugate_matrices(matrices: Any) -> np.ndarray:
            matrices = frame @ np.reshape(matrices, (-1, 3, 3)) @ np.linalg.inv(frame)
            return matrices[:, :size, :size].round(12) + 0.0

        # The powers of a rotation by one radian are dense in the rotations about its axis.
        about_z = create_z_rotations(1.0)
        dense = [about_z, np.roll(about_z, 1, (0, 1))][: group.dimension]
        axis = frame[:, 2] * np.sign(frame[np.abs(frame[:, 2]).argmax(), 2])
        algebra = np.cross(np.eye(3), np.eye(3)[3 - group.dimension :, None])
        return cls(
            group=group.name,
            axis=axis if group.has_axis and size == 3 else None,
            centre=centre,
            generators=conjugate_matrices([*dense, *group.generators]),
            components=conjugate_matrices(group.components),
            lie_algebra=conjugate_matrices(algebra),
            **fields,
        )

    @property
    def elements(self) -> np.ndarray | None:
        """(order, d, d) matrices, or None if the group is continuous."""
        return None if len(self.lie_algebra) else self.components

    @property
    def order(self) -> int | None:
        """The number of elements, or None if the group is continuous."""
        return None if self.elements is None else len(self.elements)

    def standard_frame(self) -> np.ndarray:
        """Return the (d, d) matrix F for which F g F^-1 is the group in its standard orientation.

        `(points - centre) @ F.T` are the coordinates in that frame. F is a rotation if the group's
        elements are orthogonal, and otherwise includes the stretch that makes them so.
        """
        if self.frame is not None:
            return self.frame
        return find_point_group_frame(self.components, self.lie_algebra)

    def discretize(self, count: int | None = None) -> np.ndarray:
        """Return the (elements, d, d) matrices over which `Symmetry.average` takes the mean.

        They are all of a finite group; `count` (default 16) steps about each axis of SO(2) or
        SO(2) x SO(2); the icosahedral subgroup of SO(3); or `count` (default 64) fixed samples.
        """
        if count is not None and count < 1:
            raise InputError(f"count must be 1 or more, not {count}.")
        if self.elements is not None:
            return self.elements
        order, size = count or DEFAULT_AXIS_ORDER, len(self.centre)
        subgroup = list_finite_subgroup(self.lie_algebra, self.standard_frame(), order)
        if subgroup is None:
            return self.sample(count or DEFAULT_SAMPLE_COUNT, seed=0)
        return (subgroup @ self.components[:, None]).reshape(-1, size, size)

    def sample(self, n: int, seed: int | None = None, scale: float = DEFAULT_SCALE) -> np.ndarray:
        """Return `n` random elements, as (n, d, d), uniform if the group is compact.

        Along a generator that is no rotation, such as a boost or a scaling, the coefficient is
        normal with standard deviation `scale`.
        """
        if not 0 <= scale < np.inf:
            raise InputError(f"scale must be 0 or more, not {scale}.")
        rng = np.random.default_rng(seed)
        elements = rng.choice(self.components, n)
        if self.frame is not None:
            return sample_identity_component(self.lie_algebra, self.frame, n, scale, rng) @ elements
        if len(self.lie_algebra) == 3:
            return Rotation.random(n, rng=rng).as_matrix() @ elements
        for generator in self.lie_algebra:
            angles = rng.uniform(0, 2 * np.pi, (n, 1, 1))
            change = np.sin(angles) * generator + (1 - np.cos(angles)) * generator @ generator
            elements = elements + change @ elements
        return elements
