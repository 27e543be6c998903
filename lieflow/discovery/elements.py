"""What a downstream model needs of a discovered group: its standard frame, and sets of elements."""

from itertools import product

import numpy as np
from scipy.linalg import expm, sqrtm
from scipy.spatial.transform import Rotation

from lieflow.discovery.objects.geometry import make_affine
from lieflow.discovery.objects.naming import identify_group

SWEEP_COUNT = 3  # of products of random rotations, which converge to the Haar measure
ROTATION_TOLERANCE = 1e-6


def find_point_group_frame(components: np.ndarray, lie_algebra: np.ndarray) -> np.ndarray:
    """Return F such that F g F^-1 is in the standard orientation of `point_groups.py`."""
    if components.shape[1] == 2:
        # The group may be seen through a stretch. Its invariant form undoes that.
        matrices = np.concatenate([components, lie_algebra])
        form = (matrices.mT @ matrices).sum(0)
        return sqrtm(form / np.sqrt(np.linalg.det(form)))
    if len(lie_algebra) == 3:
        return np.eye(3)
    if len(lie_algebra) == 1:
        axis = lie_algebra[0][[2, 0, 1], [1, 2, 0]]
        return Rotation.align_vectors([0, 0, 1], axis)[0].as_matrix()
    oriented = identify_group(make_affine(components))
    assert oriented is not None
    return oriented.frame.T


def sample_identity_component(
    lie_algebra: np.ndarray, frame: np.ndarray, count: int, scale: float, rng: np.random.Generator
) -> np.ndarray:
    """Return (count, d, d) products of a uniform rotation and a step along the other generators.

    The rotations' generators are those that are antisymmetric in `frame`. The step's coefficients
    are normal, with standard deviation `scale`.
    """
    is_rotation = _find_rotations(lie_algebra, frame)
    factors = [(lie_algebra[is_rotation], np.pi)] * SWEEP_COUNT + [
        (lie_algebra[~is_rotation], scale)
    ]
    elements = np.tile(np.eye(len(frame)), (count, 1, 1))
    for basis, deviation in factors:
        if len(basis) and count:
            elements @= expm(np.tensordot(rng.normal(0, deviation, (count, len(basis))), basis, 1))
    return elements


def list_finite_subgroup(
    lie_algebra: np.ndarray, frame: np.ndarray, order: int
) -> np.ndarray | None:
    """Return `order` equal steps about each axis of a torus, or SO(3)'s icosahedral subgroup.

    The result is None for any other group.
    """
    if not _find_rotations(lie_algebra, frame).all():
        return None
    if lie_algebra.shape == (3, 3, 3):
        return np.linalg.solve(frame, Rotation.create_group("I").as_matrix() @ frame)
    products = lie_algebra[:, None] @ lie_algebra
    if len(lie_algebra) > 2 or not np.allclose(products, products.swapaxes(0, 1), atol=1e-6):
        return None
    angles = np.array(list(product(range(order), repeat=len(lie_algebra)))) * 2 * np.pi / order
    return expm(np.tensordot(angles, lie_algebra, 1))


def _find_rotations(lie_algebra: np.ndarray, frame: np.ndarray) -> np.ndarray:
    standard = frame @ lie_algebra @ np.linalg.inv(frame)
    return np.abs(standard + standard.mT).max((1, 2)) < ROTATION_TOLERANCE
