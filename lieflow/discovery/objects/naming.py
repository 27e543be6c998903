"""Name a closed set of approximate operations, and find the frame of the exact group."""

from dataclasses import dataclass

import numpy as np
from scipy.spatial.transform import Rotation

from lieflow.discovery.candidates.point_groups import PointGroup, get_point_group
from lieflow.discovery.objects.geometry import (
    compute_angles,
    get_determinants,
    project_to_orthogonal,
)

MAX_FRAME_CANDIDATES = 32
ROTATION_SUBGROUPS = {"Cinfv": "SO2", "Dinfh": "O2", "Kh": "SO3"}


@dataclass(frozen=True, eq=False)
class OrientedGroup:
    """A group of the catalogue, whose axes are the columns of `frame`, fixing `centre`."""

    group: PointGroup
    frame: np.ndarray
    centre: np.ndarray

    def transform_matrices(self, matrices: np.ndarray) -> np.ndarray:
        """Express (n, 3, 3) `matrices` of the catalogue's frame in the object's frame."""
        return self.frame @ matrices @ self.frame.T


def make_oriented_group(name: str, frame: np.ndarray | None = None) -> OrientedGroup:
    """Return the group `name` about the origin."""
    return OrientedGroup(get_point_group(name), np.eye(3) if frame is None else frame, np.zeros(3))


def decompose_elements(matrices: np.ndarray) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Return the determinant, angle and unit axis of each matrix, written as +-1 x a rotation."""
    determinants = get_determinants(matrices)
    vectors = Rotation.from_matrix(matrices * determinants[:, None, None]).as_rotvec()
    angles = np.linalg.norm(vectors, axis=1)
    return determinants, angles, vectors / np.maximum(angles, 1e-12)[:, None]


def identify_group(operations: np.ndarray) -> OrientedGroup | None:
    """Return the exact group whose elements pair off with (n, 4, 4) `operations`, if any."""
    matrices = operations[:, :3, :3]
    names = _list_names(len(matrices), bool((get_determinants(matrices) < 0).any()))
    if not names:
        return None
    signature = _compute_signature(matrices)
    group = min(
        map(get_point_group, names),
        key=lambda group: np.abs(_compute_signature(group.components) - signature).sum(),
    )
    frame = _find_frame(group, matrices)
    nearest = compute_angles(frame @ group.components @ frame.T, matrices).argmin(1)
    if len(np.unique(nearest)) < len(matrices):
        return None
    frame = project_to_orthogonal((matrices[nearest] @ frame @ group.components.mT).sum(0))
    # The mean image of the origin is the fixed point that is nearest to it.
    return OrientedGroup(group, frame, operations[:, :3, 3].mean(0))


def restrict_group(oriented: OrientedGroup, hypothesis: str) -> OrientedGroup:
    """Return the largest subgroup of `oriented` that `hypothesis` (O3, SO3 or SO2) contains."""
    group = oriented.group
    if hypothesis == "O3":
        return oriented
    if group.dimension:
        name = "SO2" if hypothesis == "SO2" else ROTATION_SUBGROUPS[group.name]
        return OrientedGroup(get_point_group(name), oriented.frame, oriented.centre)
    matrices = group.components[get_determinants(group.components) > 0]
    if hypothesis == "SO2" and len(matrices) > 1:
        _, angles, axes = decompose_elements(matrices)
        axis = axes[1 + angles[1:].round(9).argmin()]
        matrices = matrices[np.isclose(matrices @ axis @ axis, 1)]
    subgroup = identify_group(
        np.pad(oriented.transform_matrices(matrices), ((0, 0), (0, 1), (0, 1)))
    )
    assert subgroup is not None
    return OrientedGroup(subgroup.group, subgroup.frame, oriented.centre)


def _list_names(order: int, has_improper: bool) -> list[str]:
    """Return the names of the point groups of `order`."""
    if not has_improper:
        dihedral = [f"D{order // 2}"] if order % 2 == 0 and order > 2 else []
        return [f"C{order}", *dihedral, *{12: ["T"], 24: ["O"], 60: ["I"]}.get(order, [])]
    if order % 2:
        return []
    if order == 2:
        return ["Cs", "Ci"]
    names = [f"C{order // 2}v", f"C{order // 2}h", f"S{order}"]
    if order % 4 == 0 and order > 4:
        names += [f"D{order // 4}h", f"D{order // 4}d"]
    return names + {24: ["Td", "Th"], 48: ["Oh"], 120: ["Ih"]}.get(order, [])


def _compute_signature(matrices: np.ndarray) -> np.ndarray:
    """Return the traces, sorted by determinant and value. They tell point groups apart."""
    return np.sort(np.trace(matrices, axis1=1, axis2=2) + 10 * get_determinants(matrices))


def _find_frame(group: PointGroup, matrices: np.ndarray) -> np.ndarray:
    """Return a frame in which the generators of `group` are near some of `matrices`."""
    if group.name in ("C1", "Ci"):
        return np.eye(3)
    signs, angles, axes = decompose_elements(group.components)
    found_signs, found_angles, found_axes = decompose_elements(matrices)
    errors = np.abs(angles[:, None] - found_angles) + np.pi * (signs[:, None] != found_signs)
    # The rotations nearest to 90 degrees are all equivalent, so any one fixes the first axis.
    first = np.abs(angles - 0.51 * np.pi + 4 * np.pi * (angles < 1e-6)).argmin()
    second = (np.linalg.norm(np.cross(axes, axes[first]), axis=1) * (angles > 1e-6)).argmax()
    first_image = found_axes[errors[first].argmin()]
    second_images = np.concatenate([found_axes, -found_axes])
    costs = np.tile(errors[second], 2)
    costs += np.abs(second_images @ first_image - axes[first] @ axes[second])
    second_images = second_images[np.argsort(costs)[:MAX_FRAME_CANDIDATES]]
    frames = project_to_orthogonal(
        4 * np.outer(first_image, axes[first]) + second_images[:, :, None] * axes[second]
    )
    generators = frames[:, None] @ np.array(group.generators) @ frames[:, None].mT
    misfits = compute_angles(generators.reshape(-1, 3, 3), matrices).min(1)
    return frames[misfits.reshape(len(frames), -1).sum(1).argmin()]
