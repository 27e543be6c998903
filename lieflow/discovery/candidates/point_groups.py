"""The closed subgroups of O(3) by Schoenflies name.

Each is in standard orientation: the principal axis is z, a perpendicular twofold axis is x, and a
vertical mirror plane is xz. T, O and their extensions have twofold or fourfold axes along x, y and
z. I and Ih have fivefold axes along z and (2, 0, 1).
"""

import re
from collections.abc import Iterable
from dataclasses import dataclass
from functools import cache, cached_property

import numpy as np
from scipy.spatial.transform import Rotation

from lieflow.errors import InputError, get_option
from lieflow.groups.z_rotations import create_z_rotations

IDENTITY = np.eye(3)
INVERSION = -IDENTITY
TWOFOLD_X = np.diag([1.0, -1, -1])
HORIZONTAL_MIRROR = np.diag([1.0, 1, -1])
VERTICAL_MIRROR = np.diag([1.0, -1, 1])


@dataclass(frozen=True, eq=False)
class PointGroup:
    """The group of `generators` and of all rotations about z (`dimension` 1) or any axis (3)."""

    name: str
    generators: tuple[np.ndarray, ...]
    dimension: int = 0
    has_axis: bool = True
    """Whether z is a principal axis that a result reports."""

    @cached_property
    def components(self) -> np.ndarray:
        """(count, 3, 3): one element of each connected component, the identity first."""
        elements, keys = [IDENTITY], {_hash_matrix(IDENTITY)}
        for element in elements:
            for generator in self.generators:
                if (key := _hash_matrix(product := generator @ element)) not in keys:
                    keys.add(key)
                    elements.append(product)
        return np.array(elements)

    @property
    def order(self) -> int | None:
        """The number of elements, or None if the group is continuous."""
        return None if self.dimension else len(self.components)

    @property
    def size(self) -> tuple[int, int]:
        """A sort key that puts every group after its subgroups."""
        return self.dimension, len(self.components)

    @property
    def is_normal(self) -> bool:
        """Whether the group is the same in every frame."""
        return self.name in ("C1", "Ci", "SO3", "Kh")

    @cached_property
    def frame_period(self) -> int:
        """n if a rotation about z by 2 pi / n is in the group; 0 if all such rotations fix it."""
        rotation = create_z_rotations(1.0)
        if self.dimension or all(np.allclose(g @ rotation, rotation @ g) for g in self.generators):
            return 0
        rotations = self.components[np.linalg.det(self.components) > 0]
        return int(np.isclose(rotations[:, 2, 2], 1).sum())

    def discretize(self, step_count: int) -> np.ndarray:
        """Return all of a finite group, or the subgroup with `step_count` rotations about z."""
        count = step_count if self.dimension else 1
        rotations = create_z_rotations(2 * np.pi * np.arange(count) / count)
        return (rotations @ self.components[:, None]).reshape(-1, 3, 3)

    def sample_elements(self, count: int, rng: np.random.Generator) -> np.ndarray:
        """Return (count, 3, 3) elements drawn from the Haar measure."""
        elements = rng.choice(self.components, count)
        if self.dimension == 1:
            return create_z_rotations(rng.uniform(0, 2 * np.pi, count)) @ elements
        if self.dimension == 3:
            return Rotation.random(count, rng=rng).as_matrix() @ elements
        return elements


@cache
def get_point_group(name: str) -> PointGroup:
    """Return the group with a Schoenflies name such as "D39", "C3v", "S4", "Ih" or "Dinfh".

    Raises
    ------
    InputError
        If `name` is not the standard name of a point group ("C1h" is "Cs").
    """
    if name in _create_special_groups():
        return _create_special_groups()[name]
    if match := re.fullmatch(r"([CDS])([1-9]\d*)([vhd]?)", name):
        family, order = match[1] + match[3], int(match[2])
        axis_order, remainder = divmod(order, 2) if family == "S" else (order, 0)
        rotation = create_z_rotations(2 * np.pi / max(axis_order, 1))
        rotoreflection = HORIZONTAL_MIRROR @ create_z_rotations(np.pi / max(axis_order, 1))
        families = {
            "C": (rotation,),
            "D": (rotation, TWOFOLD_X),
            "Cv": (rotation, VERTICAL_MIRROR),
            "Ch": (rotation, HORIZONTAL_MIRROR),
            "S": (rotoreflection,),
            "Dh": (rotation, TWOFOLD_X, HORIZONTAL_MIRROR),
            "Dd": (rotoreflection, TWOFOLD_X),
        }
        if family in families and axis_order > 1 and not remainder:
            return PointGroup(name, families[family])
    raise InputError(f"{name!r} is not the Schoenflies name of a point group.")


def list_axial_groups(hypothesis: str, axis_order: int) -> list[PointGroup]:
    """Return the finite subgroups of `hypothesis` with a rotation axis of `axis_order` > 1."""
    n = axis_order
    names = {
        "SO2": [f"C{n}"],
        "GL2": [f"C{n}"],
        "SO3": [f"C{n}", f"D{n}"],
        "O3": [f"C{n}", f"D{n}", f"C{n}v", f"C{n}h", f"S{2 * n}", f"D{n}h", f"D{n}d"],
    }
    return [get_point_group(name) for name in get_option(names, hypothesis, "hypothesis")]


def list_point_groups(hypothesis: str, axis_orders: Iterable[int]) -> list[PointGroup]:
    """Return the subgroups of `hypothesis`, with the axial families at each of `axis_orders`."""
    planar = ["C1", "SO2"]
    rotational = [*planar, "T", "O", "I", "O2", "SO3"]
    names = {"SO2": planar, "GL2": planar, "SO3": rotational, "O3": list(_create_special_groups())}
    groups = [get_point_group(name) for name in get_option(names, hypothesis, "hypothesis")]
    return groups + [group for n in axis_orders for group in list_axial_groups(hypothesis, n)]


@cache
def _create_special_groups() -> dict[str, PointGroup]:
    """Return the groups that belong to no axial family."""

    def create_rotation(order: int, axis: tuple[float, ...] = (0, 0, 1)) -> np.ndarray:
        direction = np.divide(axis, np.linalg.norm(axis))
        return Rotation.from_rotvec(2 * np.pi / order * direction).as_matrix()

    twofold, fourfold, fivefold = map(create_rotation, (2, 4, 5))
    diagonal, adjacent = create_rotation(3, (1, 1, 1)), create_rotation(5, (2, 0, 1))
    without_axis = {
        "C1": (),
        "Ci": (INVERSION,),
        "T": (twofold, diagonal),
        "O": (fourfold, diagonal),
        "I": (fivefold, adjacent),
        "Td": (-fourfold, diagonal),
        "Th": (twofold, diagonal, INVERSION),
        "Oh": (fourfold, diagonal, INVERSION),
        "Ih": (fivefold, adjacent, INVERSION),
    }
    groups = [
        *(PointGroup(name, matrices, has_axis=False) for name, matrices in without_axis.items()),
        PointGroup("Cs", (HORIZONTAL_MIRROR,)),
        PointGroup("SO2", (), 1),
        PointGroup("O2", (TWOFOLD_X,), 1),
        PointGroup("Cinfv", (VERTICAL_MIRROR,), 1),
        PointGroup("Cinfh", (HORIZONTAL_MIRROR,), 1),
        PointGroup("Dinfh", (TWOFOLD_X, HORIZONTAL_MIRROR), 1),
        PointGroup("SO3", (), 3, has_axis=False),
        PointGroup("Kh", (INVERSION,), 3, has_axis=False),
    ]
    return {group.name: group for group in groups}


def _hash_matrix(matrix: np.ndarray) -> bytes:
    return np.rint(matrix * 4096).astype(int).tobytes()
