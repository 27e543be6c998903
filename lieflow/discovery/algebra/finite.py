"""The finite group of rotations, in 2D or 3D, that preserves a label."""

from dataclasses import dataclass

import numpy as np
from scipy.spatial.transform import Rotation

from lieflow.discovery.algebra.label_model import LabelModel
from lieflow.discovery.algebra.selection import get_verdict
from lieflow.discovery.algebra.statistics import Violation, select_worst
from lieflow.discovery.objects.geometry import compute_angles, make_affine, select_distinct
from lieflow.discovery.objects.naming import OrientedGroup
from lieflow.discovery.objects.search import Fit, find_nested_groups
from lieflow.discovery.record import Verdict
from lieflow.groups.algebra import build_orthogonal_basis
from lieflow.groups.z_rotations import create_z_rotations

SPATIAL_START_COUNT, PLANAR_START_COUNT, REFINED_COUNT = 2000, 360, 48
SEARCH_CLOUD_COUNT, SEARCH_ITERATION_COUNT = 128, 10
FRAME_CLOUD_COUNT, FRAME_ITERATION_COUNT = 20_000, 3
MAX_MISMATCH = 0.7  # of the predictions at x and g x, over their standard deviation
RESOLUTION = 0.12  # radians
PLANTED_ANGLE = 0.5


@dataclass(frozen=True, eq=False)
class FiniteCandidate:
    """A group of the catalogue, in the coordinates of `RotationSearch`, and its tests."""

    oriented: OrientedGroup
    violation: Violation
    planted: Violation | None
    verdict: Verdict


class RotationSearch:
    """A label's predictor as the `SymmetricObject` of `find_nested_groups`.

    Matrices are 3 x 3 and act on the principal axes of the points; in 2D, on the first two.

    Parameters
    ----------
    model
        The predictor.
    scales
        (2,) or (3,) `Whitening.scales`.
    has_reflections
        Whether to search improper rotations too.
    rng
        Draws the starting points and the clouds.
    """

    def __init__(
        self, model: LabelModel, scales: np.ndarray, has_reflections: bool, rng: np.random.Generator
    ) -> None:
        self.model, self.scales, self.has_reflections, self.rng = (
            model,
            scales,
            has_reflections,
            rng,
        )
        self.basis = build_orthogonal_basis(3)[0 if len(scales) == 3 else 2 :]
        self.indices = rng.choice(len(model.clouds), SEARCH_CLOUD_COUNT)

    def find_groups(self) -> list[FiniteCandidate]:
        """Test the nested groups from the largest down, up to the first that is not rejected."""
        candidates = []
        for fit in reversed(find_nested_groups(self)[1:]):
            candidates.append(self.assess_group(self.refine_frame(fit.oriented)))
            if candidates[-1].verdict != Verdict.NONE:
                break
        return candidates

    def assess_group(self, oriented: OrientedGroup) -> FiniteCandidate:
        """Test each generator, all elements, and the elements followed by a small rotation."""
        generators = oriented.transform_matrices(np.array(oriented.group.generators))
        count = self.model.test_size
        elements = self.rng.choice(
            oriented.transform_matrices(oriented.group.components[1:]), count
        )
        violations = [
            self.model.measure_violation(self.whiten_matrices(matrices))
            for matrices in (*generators[:, None], elements)
        ]
        violation = select_worst(violations)
        planted = None
        if not oriented.group.dimension:
            steps = self.rng.normal(size=(count, len(self.basis))) * PLANTED_ANGLE
            planted = self.model.measure_violation(
                self.whiten_matrices(self._to_rotations(steps) @ elements)
            )
        return FiniteCandidate(oriented, violation, planted, get_verdict(violation, planted))

    def refine_frame(self, oriented: OrientedGroup) -> OrientedGroup:
        """Fit the group's orientation to the labels, by robust Gauss-Newton steps."""
        if len(self.basis) == 1 or oriented.group.is_normal:
            return oriented
        count = min(
            FRAME_CLOUD_COUNT, len(self.model.clouds) * (len(oriented.group.components) - 1)
        )
        for _ in range(FRAME_ITERATION_COUNT):
            elements = oriented.transform_matrices(
                self.rng.choice(oriented.group.components[1:], count)
            )
            indices = np.resize(self.rng.permutation(len(self.model.clouds)), count)
            residuals, gradients = self.model.linearize_residuals(
                indices, self.whiten_matrices(elements)
            )
            tangents = self.basis @ elements[:, None] - elements[:, None] @ self.basis
            jacobian = (gradients[:, None] * self.whiten_matrices(tangents)).sum((2, 3))
            rotation = self._to_rotations(_solve_robustly(jacobian, residuals))
            oriented = OrientedGroup(oriented.group, rotation @ oriented.frame, oriented.centre)
        return oriented

    def whiten_matrices(self, matrices: np.ndarray) -> np.ndarray:
        """Return the action of (..., 3, 3) `matrices` on whitened coordinates."""
        size = len(self.scales)
        return matrices[..., :size, :size] * self.scales / self.scales[:, None]

    def get_resolution(self, error: float) -> float:
        """Return the angle in radians below which two operations are the same."""
        return RESOLUTION

    def propose_operations(self) -> np.ndarray:
        """Return the best of many rotations that are spread over the whole group."""
        starts = create_z_rotations(np.linspace(0, 2 * np.pi, PLANAR_START_COUNT, endpoint=False))
        if len(self.basis) == 3:
            starts = Rotation.random(SPATIAL_START_COUNT, rng=self.rng).as_matrix()
        starts = starts[compute_angles(starts, np.eye(3)[None])[:, 0] > RESOLUTION]
        selected = []
        for sign in (1, -1)[: 1 + self.has_reflections]:
            mismatches = self._compute_mismatches(
                sign * starts, self.indices[: SEARCH_CLOUD_COUNT // 2]
            )
            ranked = starts[np.argsort(mismatches)]
            selected.append(sign * ranked[select_distinct(ranked, RESOLUTION, REFINED_COUNT)])
        return make_affine(np.concatenate(selected))

    def refine_operations(self, operations: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Return locally optimal operations and their mismatches, infinite past `MAX_MISMATCH`."""
        matrices, shape = operations[:, :3, :3], (len(operations), SEARCH_CLOUD_COUNT)
        for _ in range(SEARCH_ITERATION_COUNT):
            indices = np.tile(self.rng.choice(len(self.model.clouds), shape[1]), shape[0])
            elements = self.whiten_matrices(matrices).repeat(shape[1], 0)
            residuals, gradients = self.model.linearize_residuals(indices, elements, is_coarse=True)
            tangents = self.whiten_matrices(self.basis @ matrices[:, None]).reshape(
                shape[0], len(self.basis), -1
            )
            jacobian = gradients.reshape(*shape, -1) @ tangents.mT
            matrices = (
                self._to_rotations(_solve_robustly(jacobian, residuals.reshape(shape))) @ matrices
            )
        mismatches = self._compute_mismatches(matrices, self.indices)
        return make_affine(matrices), np.where(mismatches < MAX_MISMATCH, mismatches, np.inf)

    def fit_group(self, oriented: OrientedGroup) -> Fit | None:
        """Accept every closed set of operations: `find_groups` tests them."""
        return Fit(oriented)

    def _compute_mismatches(self, matrices: np.ndarray, indices: np.ndarray) -> np.ndarray:
        return self.model.compute_mismatches(indices, self.whiten_matrices(matrices))

    def _to_rotations(self, coordinates: np.ndarray) -> np.ndarray:
        return Rotation.from_rotvec(coordinates @ np.eye(3)[3 - len(self.basis) :]).as_matrix()


def _solve_robustly(jacobian: np.ndarray, residuals: np.ndarray) -> np.ndarray:
    """Return steps that minimize a Cauchy loss of (..., n) `residuals` + `jacobian` @ step."""
    step = np.zeros((*jacobian.shape[:-2], jacobian.shape[-1]))
    for _ in range(5):
        errors = residuals + np.matvec(jacobian, step)
        scale = 3 * np.abs(errors).mean(-1, keepdims=True) + 1e-9
        weighted = jacobian.mT / (1 + (errors / scale) ** 2)[..., None, :]
        normal = weighted @ jacobian
        damping = 1e-4 * np.trace(normal, axis1=-2, axis2=-1)[..., None, None] + 1e-12
        normal += damping * np.eye(step.shape[-1])
        step = -np.linalg.solve(normal, weighted @ residuals[..., None])[..., 0]
    return step
