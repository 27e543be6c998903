"""Circular and spherical harmonics, and the action of rotations on their coefficients."""

import math

import torch
from torch import Tensor, nn
from torch.nn.functional import normalize, one_hot

from lieflow.groups.rotations import compute_angles


class Harmonics(nn.Module):
    """The harmonics of degrees 1 to `max_degree`, on the circle or on the sphere.

    Each harmonic of order m >= 0 is a complex number, stored as two consecutive floats, so that a
    rotation about z is a complex product. The harmonics of one degree have norm 1.

    Parameters
    ----------
    space
        2 for the circle, 3 for the sphere.
    max_degree
        An axis of a higher order than this is indistinguishable from a continuous one.
    """

    orders: Tensor  # (size / 2,)
    degree_indices: Tensor  # (size,) the degree minus 1
    degree_masks: Tensor  # (size, max_degree) one-hot degrees
    is_nonzero: Tensor  # (size,) 0 for the imaginary parts of order 0
    wigner_z_to_y: Tensor  # (size, size) the Wigner matrix of the rotation from z to y

    def __init__(self, space: int, max_degree: int) -> None:
        super().__init__()
        self.space, self.max_degree = space, max_degree
        self.indices = [
            (degree, order)
            for degree in range(1, max_degree + 1)
            for order in (range(degree + 1) if space == 3 else [degree])
        ]
        self.size = 2 * len(self.indices)
        degrees, orders = torch.tensor(self.indices).T
        degree_indices = degrees.repeat_interleave(2) - 1
        constants = {
            "orders": orders.float(),
            "degree_indices": degree_indices,
            "degree_masks": one_hot(degree_indices).float(),
            "is_nonzero": torch.stack([orders >= 0, orders > 0], 1).flatten().float(),
            "wigner_z_to_y": self._fit_wigner_z_to_y() if space == 3 else torch.empty(0),
        }
        for name, value in constants.items():
            self.register_buffer(name, value, persistent=False)

    def evaluate(self, directions: Tensor) -> Tensor:
        """Map (space, ...) unit vectors to (size, ...) harmonics."""
        x, y, z = *directions[:2], directions[-1]
        output = x.new_empty(self.size, *x.shape)
        real, imaginary = torch.ones_like(x), torch.zeros_like(x)  # (x + iy)^order
        for order in range(self.max_degree + 1):
            # Schmidt's normalised Legendre functions, divided by sin(polar angle)^order.
            start = math.sqrt((1 + (order > 0)) * math.comb(2 * order, order) / 4**order)
            previous, legendre = 0 * z, torch.full_like(z, start if self.space == 3 else 1)
            for degree in range(order, 1 + (self.max_degree if self.space == 3 else order)):
                if degree > order:
                    norm = math.sqrt(degree**2 - order**2)
                    previous *= -math.sqrt((degree - 1) ** 2 - order**2) / norm
                    previous.addcmul_(z, legendre, value=(2 * degree - 1) / norm)
                    previous, legendre = legendre, previous
                if degree:
                    index = 2 * self.indices.index((degree, order))
                    torch.mul(legendre, real, out=output[index])
                    torch.mul(legendre, imaginary, out=output[index + 1])
            real, imaginary = x * real - y * imaginary, x * imaginary + y * real
        return output

    def rotate(self, coefficients: Tensor, g: Tensor) -> Tensor:
        """Apply the Wigner matrices D(g) to (n, channels, size) `coefficients`.

        `g` is (n, space, space). In 2D, the rotation of its polar decomposition is applied.
        """
        if self.space == 2:
            return self._rotate_about_z(coefficients, compute_angles(g))
        # ZYZ Euler angles. Deriving beta and gamma from alpha keeps them consistent at the poles.
        alpha = torch.atan2(g[:, 1, 2], g[:, 0, 2])
        cosine, sine = alpha.cos()[:, None], alpha.sin()[:, None]
        x_row, y_row = cosine * g[:, 0] + sine * g[:, 1], cosine * g[:, 1] - sine * g[:, 0]
        beta, gamma = torch.atan2(x_row[:, 2], g[:, 2, 2]), torch.atan2(y_row[:, 0], y_row[:, 1])
        coefficients = self._rotate_about_z(coefficients, gamma) @ self.wigner_z_to_y
        coefficients = self._rotate_about_z(coefficients, beta) @ self.wigner_z_to_y.T
        return self._rotate_about_z(coefficients, alpha)

    def sum_degrees(self, values: Tensor) -> Tensor:
        """Sum (..., size) `values` within each degree, to (..., max_degree)."""
        return values @ self.degree_masks

    def expand_degrees(self, values: Tensor) -> Tensor:
        """Repeat (..., max_degree) `values` for each harmonic of the degree, to (..., size)."""
        return values @ self.degree_masks.T

    def _rotate_about_z(self, coefficients: Tensor, angles: Tensor) -> Tensor:
        phase = angles.float()[:, None, None] * self.orders
        values = torch.view_as_complex(coefficients.unflatten(-1, (-1, 2)))
        return torch.view_as_real(values * torch.complex(phase.cos(), phase.sin())).flatten(-2)

    def _fit_wigner_z_to_y(self) -> Tensor:
        generator = torch.Generator().manual_seed(0)
        points = torch.randn(3, 4 * self.size, dtype=torch.float64, generator=generator)
        x, y, z = directions = normalize(points, dim=0)
        rotated = self.evaluate(torch.stack([x, z, -y]))
        return (rotated @ torch.linalg.pinv(self.evaluate(directions))).float()
