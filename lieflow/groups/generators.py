"""Target groups from their generators. It needs only NumPy, so the planner can import it."""

import numpy as np

from lieflow.config.datasets import TargetSettings
from lieflow.errors import InputError
from lieflow.groups.algebra import TOLERANCE, check_basis, normalize_generators

MAX_ORDER = 1000
SAME_ELEMENT_DISTANCE = 0.005  # below the spacing of the cyclic group of MAX_ORDER
MAX_CONDITION_NUMBER = 1e4


def generate_elements(generators: np.ndarray, location: str = "generators") -> np.ndarray:
    """Return all products of (k, d, d) `generators`, in breadth-first order from the identity.

    Raises
    ------
    InputError
        If they do not form a group of at most `MAX_ORDER` elements.
    """
    elements, count = np.tile(np.eye(generators.shape[1]), (MAX_ORDER + 1, 1, 1)), 1
    is_unimodular = np.abs(np.abs(np.linalg.det(generators)) - 1).max() < SAME_ELEMENT_DISTANCE
    for index in range(MAX_ORDER if is_unimodular else 0):
        for product in generators @ elements[index]:
            distance = np.abs(elements[:count] - product).max((1, 2)).min()
            if distance > SAME_ELEMENT_DISTANCE and count <= MAX_ORDER:
                elements[count], count = product, count + 1
        if count == index + 1:
            return elements[:count]
        if count > MAX_ORDER or np.abs(elements[index]).max() > MAX_CONDITION_NUMBER:
            break
    raise InputError(
        f"Invalid setting at {location}: {generators.tolist()} do not generate a group of at most "
        f"{MAX_ORDER} elements. Give more decimals, or use `basis` for a continuous group."
    )


def check_target(target: TargetSettings, location: str) -> None:
    """Raise `InputError` unless the matrices of `target` define a compact group."""
    if target.conjugate_by and np.linalg.cond(target.conjugate_by) > MAX_CONDITION_NUMBER:
        raise InputError(
            f"Invalid setting at {location}.conjugate_by: {np.array(target.conjugate_by).tolist()} "
            "is singular or nearly so."
        )
    if target.generators:
        order = len(generate_elements(np.array(target.generators), f"{location}.generators"))
        if target.observed and max(target.observed) >= order:
            raise InputError(
                f"Invalid setting at {location}.observed: the group has {order} elements, indexed "
                f"from 0, but got {max(target.observed)}."
            )
    if target.basis:
        basis = np.array(target.basis)
        check_basis(basis, f"{location}.basis")
        # A group is conjugate to rotations only if tr(A A) < 0, and no eigenvalue has a real part.
        unit_basis = normalize_generators(basis)
        trace_form = np.einsum("iab,jba->ij", unit_basis, unit_basis)
        values, vectors = np.linalg.eig(unit_basis)
        if (
            np.linalg.eigvalsh(trace_form).max() > -1e-9
            or np.abs(values.real).max() > TOLERANCE
            or np.linalg.cond(vectors).max() > MAX_CONDITION_NUMBER
        ):
            raise InputError(
                f"Invalid setting at {location}.basis: {basis.tolist()} generates a group that is "
                "not compact, so it has no uniform distribution."
            )
