"""Matrix Lie algebras, as (k, d, d) bases. It needs only NumPy, so the planner can import it."""

import re
from itertools import combinations, combinations_with_replacement

import numpy as np

from lieflow.config.base import parse_settings
from lieflow.config.groups import (
    HARMONIC_HYPOTHESES,
    MAX_DIMENSION,
    Hypothesis,
    HypothesisSettings,
    PriorSettings,
)
from lieflow.errors import InputError, format_suggestion

BUILTIN_NAMES = (*HARMONIC_HYPOTHESES, "SO<n>", "SE2", "SE3", "SO1_3", "GL<n>")  # for messages
BUILTIN_NAME_PATTERN = re.compile(r"O3|GL2_[LM]|(SO|SE|GL|SO[1-9][0-9]*_)[1-9][0-9]*")
TOLERANCE = 2e-3  # for generators of norm 1; it admits entries that are rounded to three decimals
POWER_ITERATION_COUNT = 30


def build_orthogonal_basis(p: int, q: int = 0) -> np.ndarray:
    """Return a basis of so(p, q), whose metric has p entries of one sign, then q of the other."""
    signs, identity = np.repeat([1, -1], [p, q]), np.eye(p + q)
    if (p, q) == (3, 0):  # so that the coordinates are the rotation vector
        return np.cross(identity[:, None], identity).mT + 0.0
    products = identity[:, None, :, None] * identity[:, None]
    pairs = combinations(range(p + q), 2)
    return np.array([products[j, i] - signs[i] * signs[j] * products[i, j] for i, j in pairs])


def build_euclidean_basis(size: int) -> np.ndarray:
    """Return a basis of se(size) in homogeneous coordinates: rotations, then translations."""
    identity = np.eye(size + 1)
    rotations = np.pad(build_orthogonal_basis(size), [(0, 0), (0, 1), (0, 1)])
    return np.concatenate([rotations, identity[:size, :, None] * identity[size]])


def build_linear_basis(size: int) -> np.ndarray:
    """Return the basis of gl(size) whose coordinates are the matrix entries, row by row."""
    return np.eye(size * size).reshape(-1, size, size)


def build_named_basis(name: str) -> np.ndarray:
    """Return a basis for `SO<n>`, `SO<p>_<q>`, `SE<n>`, `GL<n>`, or one of `HARMONIC_HYPOTHESES`.

    Raises
    ------
    InputError
        If `name` is none of these, or its space has more than `MAX_DIMENSION` dimensions.
    """
    if not BUILTIN_NAME_PATTERN.fullmatch(name):
        suggestion = format_suggestion(name, BUILTIN_NAMES)
        raise InputError(f"Unknown hypothesis group {name!r}. {suggestion}")
    alias = {"O3": "SO3", "GL2_L": "GL2", "GL2_M": "GL2"}.get(name, name)
    sizes = [int(size) for size in alias[2:].split("_")]
    if not 2 <= sum(sizes) <= MAX_DIMENSION:
        raise InputError(
            f"The hypothesis {name} is {sum(sizes)}D, but a group must be 2D to {MAX_DIMENSION}D."
        )
    if alias.startswith("SO"):
        return build_orthogonal_basis(*sizes)
    return (build_euclidean_basis if alias.startswith("SE") else build_linear_basis)(*sizes)


def parse_hypothesis(hypothesis: Hypothesis, location: str = "hypothesis") -> HypothesisSettings:
    """Return the validated settings of a built-in or a user's group.

    Raises
    ------
    InputError
        If the name, the basis or the prior is invalid. The message names the key under `location`.
    """
    if isinstance(hypothesis, str):
        basis = build_named_basis(hypothesis)
        return HypothesisSettings(basis=basis.tolist(), affine=hypothesis.startswith("SE"))
    settings = parse_settings(HypothesisSettings, hypothesis, location)
    basis = np.array(settings.basis)
    check_basis(basis, f"{location}.basis")
    if settings.affine and (rows := basis[:, -1].any(1)).any():
        raise InputError(
            f"Invalid setting at {location}.basis.{rows.argmax()}: with `affine: true` the last "
            f"row must be zero, but got {basis[rows.argmax(), -1].tolist()}."
        )
    return settings


def check_basis(basis: np.ndarray, location: str) -> None:
    """Raise `InputError` unless `basis` is linearly independent and closed under the bracket."""
    if len(compute_span(normalize_generators(basis))) < len(basis):
        index = next(
            index
            for index in range(len(basis))
            if len(compute_span(normalize_generators(basis[: index + 1]))) <= index
        )
        raise InputError(
            f"Invalid setting at {location}.{index}: {basis[index].tolist()} is zero or a linear "
            "combination of the generators before it."
        )
    brackets = compute_brackets(normalize_generators(basis))
    residuals = np.linalg.norm(subtract_projections(brackets, basis), axis=(-2, -1))
    if residuals.max() > TOLERANCE:
        i, j = sorted(np.unravel_index(residuals.argmax(), residuals.shape))
        bracket = (basis[i] @ basis[j] - basis[j] @ basis[i]).round(6) + 0.0
        raise InputError(
            f"Invalid setting at {location}: it is not closed under the bracket. The bracket of "
            f"generators {i} and {j} is {bracket.tolist()}, which is outside their span. The "
            f"{len(basis)} generators generate an algebra of dimension {len(close_basis(basis))}."
        )


def normalize_generators(generators: np.ndarray) -> np.ndarray:
    """Scale each nonzero matrix of (..., d, d) `generators` to Frobenius norm 1."""
    norms = np.linalg.norm(generators, axis=(-2, -1), keepdims=True)
    return generators / np.where(norms > 0, norms, 1)


def orthonormalize_basis(basis: np.ndarray) -> np.ndarray:
    """Return the orthonormal basis of the same span that is nearest to the normalized `basis`."""
    rows = normalize_generators(basis).reshape(len(basis), -1)
    left, _, right = np.linalg.svd(rows, full_matrices=False)
    return (left @ right).reshape(basis.shape)


def compute_span(matrices: np.ndarray, tolerance: float = TOLERANCE) -> np.ndarray:
    """Return an orthonormal basis of (n, d, d) `matrices`, with singular values > `tolerance`."""
    _, values, right = np.linalg.svd(matrices.reshape(len(matrices), -1), full_matrices=False)
    return right[values > tolerance].reshape(-1, *matrices.shape[1:])


def compute_brackets(basis: np.ndarray) -> np.ndarray:
    """Return the (k, k, d, d) commutators of all pairs of generators."""
    products = basis[:, None] @ basis
    return products - products.swapaxes(0, 1)


def subtract_projections(matrices: np.ndarray, basis: np.ndarray) -> np.ndarray:
    """Return the components of (..., d, d) `matrices` that are orthogonal to `basis`."""
    orthonormal = orthonormalize_basis(basis)
    coordinates = np.tensordot(matrices, orthonormal, ([-2, -1], [1, 2]))
    return matrices - np.tensordot(coordinates, orthonormal, 1)


def close_basis(generators: np.ndarray, tolerance: float = TOLERANCE) -> np.ndarray:
    """Return an orthonormal basis of the smallest Lie algebra that contains `generators`.

    A bracket of unit generators counts as inside the span if its residual is within `tolerance`.
    """
    basis = compute_span(normalize_generators(generators), tolerance)
    while True:
        brackets = compute_brackets(basis).reshape(-1, *basis.shape[1:])
        residuals = subtract_projections(brackets, basis)
        residuals = residuals[np.linalg.norm(residuals, axis=(1, 2)) > tolerance]
        if not len(residuals):
            return basis
        basis = np.concatenate([basis, compute_span(residuals, tolerance)])


def compute_invariant_forms(
    basis: np.ndarray, tolerance: float = TOLERANCE, sign: int = 1
) -> np.ndarray:
    """Return an orthonormal basis of the J = `sign` J^T with B^T J + J B = 0 for each generator B.

    `tolerance` is the error of a unit generator.
    """
    identity = np.eye(basis.shape[1])
    pairs = (combinations_with_replacement if sign > 0 else combinations)(identity, 2)
    forms = normalize_generators(
        np.array([np.outer(a, b) + sign * np.outer(b, a) for a, b in pairs])
    )
    products = forms[:, None] @ normalize_generators(basis)
    derivatives = (products + sign * products.mT).reshape(len(forms), -1)
    values, vectors = np.linalg.eigh(derivatives @ derivatives.T)
    return np.tensordot(vectors.T[values < (4 * tolerance) ** 2], forms, 1)


def compute_prior_axes(basis: np.ndarray, prior: PriorSettings) -> np.ndarray:
    """Return the (k, k) matrix that maps the unit ball onto the coordinates of `prior`."""
    form = np.zeros((len(basis), len(basis)))
    for sign, bound in ((-1, prior.max_angle), (1, prior.max_stretch)):
        parts = (basis + sign * basis.mT) / 2
        rows = parts.reshape(len(basis), -1) * _compute_max_spectral_norm(parts) / bound
        form += rows @ rows.T
    values, vectors = np.linalg.eigh(form)
    return vectors / np.sqrt(values) @ vectors.T


def _compute_max_spectral_norm(matrices: np.ndarray) -> float:
    """Maximise the spectral norm over their span's unit sphere, from each basis vector."""
    span = candidates = compute_span(matrices)
    if not len(span):
        return 1.0
    for _ in range(POWER_ITERATION_COUNT):
        left, values, right = np.linalg.svd(candidates)
        gradients = np.tensordot(left[:, :, :1] * right[:, :1], span, ([1, 2], [1, 2]))
        candidates = normalize_generators(np.tensordot(gradients, span, 1))
    return float(values.max())
