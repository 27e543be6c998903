"""Settings of a hypothesis group that is given by a basis of its Lie algebra."""

import math
from typing import Annotated, Any

from pydantic import AfterValidator, BeforeValidator, Field, field_validator

from lieflow.config.base import Number, Positive, RawConfig, Settings

MAX_DIMENSION = 16  # of the space on which a group acts
HARMONIC_HYPOTHESES = ("SO2", "SO3", "O3", "GL2", "GL2_L", "GL2_M")
"""The groups that the steerable encoder supports. Each has closed forms and its own prior."""

type Hypothesis = str | RawConfig
"""The name of a built-in group, or the keys of `HypothesisSettings`."""


def _convert_arrays(value: Any) -> Any:
    return value.tolist() if hasattr(value, "tolist") else value


def _check_square(matrix: tuple[tuple[float, ...], ...]) -> tuple[tuple[float, ...], ...]:
    lengths = [len(row) for row in matrix]
    if set(lengths) != {len(matrix)}:
        raise ValueError(f"expected a square matrix, but got rows of the lengths {lengths}")
    if not 2 <= len(matrix) <= MAX_DIMENSION + 1:
        raise ValueError(f"expected 2 to {MAX_DIMENSION + 1} rows, but got {len(matrix)}")
    return matrix


def _check_same_size(matrices: tuple[Any, ...]) -> tuple[Any, ...]:
    if len(sizes := sorted({len(matrix) for matrix in matrices})) > 1:
        raise ValueError(f"expected matrices of one size, but got the sizes {sizes}")
    return matrices


Matrix = Annotated[
    tuple[tuple[Number, ...], ...], BeforeValidator(_convert_arrays), AfterValidator(_check_square)
]
Matrices = Annotated[
    tuple[Matrix, ...],
    Field(min_length=1),
    BeforeValidator(_convert_arrays),
    AfterValidator(_check_same_size),
]


class PriorSettings(Settings):
    """The prior: exp(A), for A uniform in an ellipsoid of the Lie algebra."""

    max_angle: Positive = math.pi
    """The largest spectral norm of the skew-symmetric part of A, in radians."""
    max_stretch: Annotated[Positive, Field(le=5)] = 1
    """That of the symmetric part: exp(A) changes no length by more than exp(max_stretch)."""

    @field_validator("max_angle")
    @classmethod
    def _check_logarithm_domain(cls, angle: float) -> float:
        # By Bendixson's inequality, this bounds the imaginary part of every eigenvalue of A.
        if angle > round(math.pi, 3):
            raise ValueError(
                f"{angle:g} is outside the domain of the logarithm, which ends at pi radians"
            )
        return min(angle, math.pi)


class HypothesisSettings(Settings):
    """An entry under `hypotheses`."""

    basis: Matrices
    """Generators of the Lie algebra, in any scale. Their span must be closed under the bracket."""
    affine: bool = False
    """Whether the matrices act on homogeneous coordinates (x, 1). Their last row is then zero."""
    prior: PriorSettings = PriorSettings()

    @property
    def dimension(self) -> int:
        """The number of coordinates of the points that the group acts on."""
        return len(self.basis[0]) - self.affine
