"""Real spherical harmonics, and the action of orthogonal matrices on their coefficients.

A coefficient vector concatenates the degrees l = 1, 2, ..., each with orders from -l (sines) to l
(cosines). The squares of the harmonics of one degree sum to 1, and degree 1 is (y, z, x).
`Blocks` holds one (..., 2l + 1, 2l + 1) array for each degree.
"""

from functools import cache
from math import factorial, isqrt

import numpy as np
from numpy.polynomial import Chebyshev, Legendre
from scipy.linalg import block_diag
from scipy.spatial.transform import Rotation

MAX_DEGREE = 14
YZX = [1, 2, 0]
"""The indices of a vector's components in the order of the harmonics of degree 1."""

type Blocks = list[np.ndarray]


def count_coefficients(degree: int) -> int:
    """Return the length of a coefficient vector with the degrees 1 to `degree`."""
    return (degree + 1) ** 2 - 1


def split_degrees(coefficients: np.ndarray) -> list[np.ndarray]:
    """Return a (..., 2l + 1) view of `coefficients` for each degree l."""
    degrees = range(1, isqrt(coefficients.shape[-1] + 1))
    return [coefficients[..., degree**2 - 1 : count_coefficients(degree)] for degree in degrees]


def evaluate_harmonics(directions: np.ndarray) -> np.ndarray:
    """Return the (..., 224) harmonics of (..., 3) unit vectors."""
    polynomials, waves = _compute_factors(directions.reshape(-1, 3))
    degrees, orders = _list_indices(MAX_DEGREE)
    table = _create_legendre_table()[orders + MAX_DEGREE, :, degrees].astype(directions.dtype)
    values = table @ polynomials
    values *= waves[orders + MAX_DEGREE]
    return np.ascontiguousarray(values.T).reshape(*directions.shape[:-1], -1)


def sum_harmonics(directions: np.ndarray, weights: np.ndarray) -> np.ndarray:
    """Return (b, c, 224) sums of harmonics of (b, n, 3) unit vectors with (b, c, n) weights."""
    cloud_count, channel_count, length = weights.shape
    if length <= 4:
        return weights @ evaluate_harmonics(directions)
    # A harmonic is a polynomial in z times (x + iy)^m, so one product sums all degrees at once.
    polynomials, waves = (np.moveaxis(factor, 0, 1) for factor in _compute_factors(directions))
    weighted = (weights[:, :, None] * polynomials[:, None]).reshape(cloud_count, -1, length)
    sums = (waves @ weighted.mT).transpose(1, 0, 2).reshape(2 * MAX_DEGREE + 1, -1, MAX_DEGREE + 1)
    degrees, orders = _list_indices(MAX_DEGREE)
    values = (sums @ _create_legendre_table().astype(sums.dtype))[orders + MAX_DEGREE, :, degrees]
    return values.T.reshape(cloud_count, channel_count, -1)


def rotate_coefficients(coefficients: np.ndarray, matrices: np.ndarray) -> np.ndarray:
    """Apply (n, 3, 3) orthogonal `matrices` to (n or 1, channels, length) `coefficients`."""
    length, dtype = coefficients.shape[-1], coefficients.dtype
    if length == 3:
        return coefficients @ matrices[:, YZX][..., YZX].mT.astype(dtype)
    degree = isqrt(length + 1) - 1
    degrees, orders = _list_indices(degree)
    signs, angles = _compute_euler_angles(matrices)
    phases = angles.astype(dtype).T[:, :, None, None] * orders.astype(dtype)
    # As a matrix product, this permutation is faster than indexing.
    opposite = np.eye(length, dtype=dtype)[np.arange(length) - 2 * orders]
    swap = _create_z_to_y_matrix(degree).astype(dtype)

    def rotate_about_z(values: np.ndarray, phase: np.ndarray) -> np.ndarray:
        rotated = np.cos(phase) * values
        rotated -= np.sin(phase) * np.tensordot(values, opposite, 1)
        return rotated

    values = np.tensordot(rotate_about_z(coefficients, phases[2]), swap, 1)
    values = np.tensordot(rotate_about_z(values, phases[1]), swap.T, 1)
    parities = np.where(degrees % 2, signs[:, None, None], 1).astype(dtype)
    return rotate_about_z(values, phases[0]) * parities


def compute_representation(matrices: np.ndarray, length: int) -> np.ndarray:
    """Return float32 (n, length, length) matrices R such that `coefficients @ R` is rotated."""
    return rotate_coefficients(np.eye(length, dtype=np.float32)[None], matrices)


def compute_wigner_blocks(matrices: np.ndarray, degree: int = MAX_DEGREE) -> Blocks:
    """Return float32 D(g), such that Y(g x) = D(g) Y(x), for (n, 3, 3) orthogonal matrices."""
    signs, angles = _compute_euler_angles(matrices)
    phases = angles.T[:, :, None] * np.arange(-degree, degree + 1)
    cosines, sines = np.cos(phases).astype(np.float32), np.sin(phases).astype(np.float32)
    blocks = []
    for n in range(1, degree + 1):
        cos, sin = (values[..., degree - n : degree + n + 1] for values in (cosines, sines))
        table = _create_y_rotation_table(n)
        block = (np.hstack([cos[1], sin[1]]) @ table).reshape(-1, 2 * n + 1, 2 * n + 1)
        block = block * cos[2, :, None] + block[..., ::-1] * sin[2, :, None]
        block = block * cos[0, ..., None] - block[:, ::-1] * sin[0, ..., None]
        blocks.append(block * signs[:, None, None].astype(np.float32) if n % 2 else block)
    return blocks


@cache
def get_generators(degree: int) -> np.ndarray:
    """Return the (3, 2l + 1, 2l + 1) derivatives of D at the identity, about x, y and z."""
    z = np.fliplr(np.diag(-np.arange(-degree, degree + 1.0)))
    y = _create_z_to_y_block(degree) @ z @ _create_z_to_y_block(degree).T
    return np.stack([y @ z - z @ y, y, z])


def compute_tangents(coefficients: np.ndarray) -> np.ndarray:
    """Return the (n, 3, channels * length) derivatives of (n, channels, length) `coefficients`."""
    parts = [
        np.tensordot(part, get_generators(degree).astype(part.dtype), (2, 2))
        for degree, part in enumerate(split_degrees(coefficients), 1)
    ]
    return np.concatenate(parts, -1).swapaxes(1, 2).reshape(len(coefficients), 3, -1)


def flatten_blocks(blocks: Blocks) -> np.ndarray:
    """Return `blocks` as one float32 vector, so that a sum of traces is a dot product."""
    return np.concatenate([b.reshape(*b.shape[:-2], -1) for b in blocks], -1, dtype=np.float32)


def conjugate_blocks(blocks: Blocks, rotations: np.ndarray) -> Blocks:
    """Return D M D^T for the operators M in `blocks` and each of the (n, 3, 3) `rotations`."""
    actions = compute_wigner_blocks(rotations, len(blocks))
    return [d @ m.astype(np.float32) @ d.mT for d, m in zip(actions, blocks, strict=True)]


def _compute_factors(directions: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Return Chebyshev polynomials of z, and the sine and cosine parts of (x + iy)^m."""
    x, y, z = np.ascontiguousarray(np.moveaxis(directions, -1, 0))
    polynomials = np.empty((MAX_DEGREE + 1, *z.shape), z.dtype)
    waves = np.empty((2 * MAX_DEGREE + 1, *z.shape), z.dtype)
    cosines, sines = waves[MAX_DEGREE:], waves[MAX_DEGREE::-1]
    polynomials[0], polynomials[1], cosines[0], cosines[1], sines[1] = 1, z, 1, x, y
    for k in range(2, MAX_DEGREE + 1):
        polynomials[k] = 2 * z * polynomials[k - 1] - polynomials[k - 2]
        cosines[k] = cosines[k - 1] * x - sines[k - 1] * y
        sines[k] = cosines[k - 1] * y + sines[k - 1] * x
    return polynomials, waves


def _compute_euler_angles(matrices: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Return the determinants, and the ZYZ angles of the rotations among g and -g."""
    signs = np.sign(np.linalg.det(matrices))
    rotations = Rotation.from_matrix(signs[:, None, None] * matrices, assume_valid=True)
    return signs, rotations.as_euler("ZYZ", suppress_warnings=True)


@cache
def _list_indices(degree: int) -> tuple[np.ndarray, np.ndarray]:
    """Return the degree and the order of each coefficient."""
    indices = np.arange(1, (degree + 1) ** 2)
    degrees = np.sqrt(indices).astype(int)
    return degrees, indices - degrees * (degrees + 1)


@cache
def _create_legendre_table() -> np.ndarray:
    """Return (order, Chebyshev index, degree) coefficients of normalized Legendre derivatives."""
    table = np.zeros((2 * MAX_DEGREE + 1, MAX_DEGREE + 1, MAX_DEGREE + 1))
    for degree in range(1, MAX_DEGREE + 1):
        polynomial = Chebyshev.interpolate(Legendre.basis(degree), degree)
        for m in range(degree + 1):
            norm = np.sqrt((2 if m else 1) * factorial(degree - m) / factorial(degree + m))
            values = norm * polynomial.deriv(m).coef
            table[[MAX_DEGREE - m, MAX_DEGREE + m], : len(values), degree] = values
    return table


@cache
def _create_z_to_y_block(degree: int) -> np.ndarray:
    """Return D of a rotation that takes z to y, solved from its definition."""
    points = Rotation.random(8 * degree, rng=0).apply([0, 0, 1])
    rotated = Rotation.from_rotvec([-np.pi / 2, 0, 0]).apply(points)
    before, after = (split_degrees(evaluate_harmonics(p))[degree - 1] for p in (points, rotated))
    return np.linalg.lstsq(before, after)[0].T


@cache
def _create_z_to_y_matrix(degree: int) -> np.ndarray:
    return block_diag(*map(_create_z_to_y_block, range(1, degree + 1)))


@cache
def _create_y_rotation_table(degree: int) -> np.ndarray:
    """Return the linear map from (cos m b, sin m b) to the flattened D of a rotation b about y."""
    columns = _create_z_to_y_block(degree).T
    products = [columns[:, :, None] * columns[:, None], -columns[:, :, None] * columns[::-1, None]]
    return np.concatenate(products).reshape(2 * len(columns), -1).astype(np.float32)
