"""Rotations about z, as arrays or tensors. It does not import torch."""

from types import ModuleType
from typing import Any

import numpy as np


def create_z_rotations(angles: Any, array_module: ModuleType = np) -> Any:
    """Return (..., 3, 3) rotations by `angles`, in radians. Pass torch for a tensor."""
    cos, sin, zero = (
        array_module.cos(angles),
        array_module.sin(angles),
        array_module.zeros_like(angles),
    )
    entries = [cos, -sin, zero, sin, cos, zero, zero, zero, zero + 1]
    return array_module.stack(entries, -1).reshape(*cos.shape, 3, 3)
