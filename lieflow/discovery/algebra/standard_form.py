"""A readable basis of an algebra in the data's coordinates, and its standard frame."""

from fractions import Fraction
from math import lcm

import numpy as np
from scipy.linalg import qr, schur

from lieflow.discovery.algebra.coordinates import Whitening
from lieflow.discovery.algebra.structure import Algebra, is_abelian
from lieflow.groups.algebra import build_orthogonal_basis, orthonormalize_basis

MAX_DENOMINATOR, RATIO_TOLERANCE = 6, 0.03


def standardize_algebra(algebra: Algebra, whitening: Whitening) -> tuple[np.ndarray, np.ndarray]:
    """Return the (dimension, d, d) basis and a (d, d) frame F.

    If the algebra preserves a form, F maps that form to a diagonal of signs, so that a rotation's
    generator A has F A F^-1 antisymmetric. Otherwise F is the identity.
    """
    size = len(whitening.axes)
    basis = whitening.restore_generators(algebra.basis[: len(algebra.basis) - algebra.has_scaling])
    scaling = (whitening.axes @ whitening.axes.T)[None][: int(algebra.has_scaling)]
    if not len(basis):
        return scaling, np.eye(size)
    frame, signs = np.eye(size), None
    if algebra.form is not None:
        form = whitening.matrix.T @ algebra.form @ whitening.matrix
        form /= np.abs(np.linalg.det(whitening.axes.T @ form @ whitening.axes)) ** (
            1 / whitening.rank
        )
        frame, signs = _diagonalize_form(form + whitening.complement @ whitening.complement.T)
    standard = orthonormalize_basis(frame @ basis @ np.linalg.inv(frame))
    if signs is not None and len(basis) == size * (size - 1) // 2:
        standard = build_orthogonal_basis(int((signs > 0).sum()), int((signs < 0).sum()))
    else:
        if signs is not None and (signs > 0).all():
            rotation = _align_planes(standard)
            frame, standard = rotation @ frame, rotation @ standard @ rotation.T
        is_torus = signs is not None and (signs > 0).all() and is_abelian(standard)
        standard = _round_frequencies(standard) if is_torus else _sort_generators(standard)
    basis = np.linalg.solve(frame, standard @ frame)
    return np.concatenate([basis, scaling]).round(12) + 0.0, frame


def _diagonalize_form(form: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Return the F nearest to the identity with `form` = +-F^T diag(signs) F, and the signs."""
    values, vectors = np.linalg.eigh(form)
    if (values > 0).sum() > (values < 0).sum() > 0:  # the rarer sign comes first, as time does
        values = -values
    frame, row = np.empty_like(form), 0
    for is_block in (values > 0, values < 0):
        block = (vectors * np.sqrt(np.abs(values))).T[is_block]
        rows = slice(row, row := row + len(block))
        left, _, right = np.linalg.svd(block[:, rows].T)
        frame[rows] = left @ right @ block
    return frame, -np.sort(-np.sign(values))


def _align_planes(basis: np.ndarray) -> np.ndarray:
    """Return the rotation to the planes of a generic generator, the fixed directions last."""
    generic = np.tensordot(np.random.default_rng(0).normal(size=len(basis)), basis, 1)
    scale = np.linalg.norm(generic, 2)
    _, vectors, _ = schur(
        generic, sort=lambda real, imaginary: abs(imaginary) > RATIO_TOLERANCE * scale
    )
    vectors[:, -1] *= np.sign(np.linalg.det(vectors))
    return vectors.T


def _round_frequencies(basis: np.ndarray) -> np.ndarray:
    """Return a torus's generators with integer frequencies, and so a period of 2 pi, if near."""
    planes = np.arange(0, basis.shape[1] - 1, 2)
    frequencies = basis[:, planes + 1, planes]
    pivots = qr(frequencies, pivoting=True)[2][: len(basis)]
    frequencies = np.linalg.solve(frequencies[:, np.sort(pivots)], frequencies)
    result = np.zeros_like(basis)
    for generator, row in zip(result, frequencies, strict=True):
        ratios = [Fraction(value).limit_denominator(MAX_DENOMINATOR) for value in row]
        if np.abs(np.array(ratios, float) - row).max() < RATIO_TOLERANCE:
            row = np.array(ratios, float) * lcm(*(ratio.denominator for ratio in ratios))
        generator[planes + 1, planes], generator[planes, planes + 1] = row, -row
    return result


def _sort_generators(basis: np.ndarray) -> np.ndarray:
    """Return an orthogonal basis that runs from antisymmetric matrices to symmetric ones."""
    vectors = np.linalg.eigh(np.einsum("aij,bji->ab", basis, basis)).eigenvectors
    basis = np.tensordot(vectors.T, basis, 1)
    flat = basis.reshape(len(basis), -1)
    return basis / flat[np.arange(len(basis)), np.abs(flat).argmax(1), None, None]
