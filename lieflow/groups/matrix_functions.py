"""The exponential and the logarithm of batches of real matrices of any size."""

import torch
from torch import Tensor

SQUARING_COUNT = 6
TAYLOR_ORDER = 5
MAX_ROOT_ITERATIONS = 50  # an eigenvalue at an angle of pi - e needs about log2(1 / e)


def compute_matrix_exp(a: Tensor) -> Tensor:
    """Return exp of (..., d, d) matrices by scaling and squaring, accurate up to a norm of 20.

    Unlike `torch.linalg.matrix_exp`, it does not synchronise with the device.
    """
    scaled = a.reshape(-1, *a.shape[-2:]) / 2**SQUARING_COUNT
    expm1 = scaled / TAYLOR_ORDER  # exp - I keeps the digits that adding I would round away
    for term in range(TAYLOR_ORDER - 1, 0, -1):
        expm1 = torch.baddbmm(scaled, scaled, expm1, beta=1 / term, alpha=1 / term)
    for _ in range(SQUARING_COUNT):
        expm1 = torch.baddbmm(expm1, expm1, expm1, beta=2)
    return expm1.view_as(a) + torch.eye(a.shape[-1], device=a.device)


def compute_matrix_log(g: Tensor) -> Tensor:
    """Return the principal logarithm of (..., d, d) matrices, by inverse scaling and squaring.

    The result is arbitrary for a matrix with an eigenvalue on the closed negative real axis.
    """
    root, identity = g.double(), torch.eye(g.shape[-1], device=g.device)
    for _ in range(SQUARING_COUNT):
        root = _compute_square_root(root)
    # log(X) = 2 atanh(Z), for the Cayley transform Z of X.
    z = torch.linalg.solve_ex(root + identity, root - identity).result
    atanh = sum(z.matrix_power(power) / power for power in (1, 3, 5, 7))
    return (2 ** (SQUARING_COUNT + 1) * torch.as_tensor(atanh)).to(g.dtype)


def _compute_square_root(g: Tensor) -> Tensor:
    """Run the Denman-Beavers iteration, which unlike an eigendecomposition handles translations."""
    root, inverse_root = g, torch.eye(g.shape[-1], dtype=g.dtype, device=g.device)
    for _ in range(MAX_ROOT_ITERATIONS):
        previous = root
        root = (root + torch.linalg.inv_ex(inverse_root).inverse) / 2
        inverse_root = (inverse_root + torch.linalg.inv_ex(previous).inverse) / 2
        if not ((root - previous).abs() > 1e-9).any():
            break
    return root
