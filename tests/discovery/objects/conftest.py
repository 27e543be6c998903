import numpy as np
import pytest
from scipy.spatial import KDTree
from scipy.spatial.transform import Rotation


@pytest.fixture
def rng():
    return np.random.default_rng(12)


@pytest.fixture
def move_rigidly(rng):
    """Return a function that applies a random rotation and translation to (..., 3) points."""
    return lambda points: points @ Rotation.random(rng=rng).as_matrix() + rng.normal(0, 20, 3)


@pytest.fixture
def measure_deviation():
    """Return a function that measures how far a result's elements move points off themselves."""

    def measure_deviation(symmetry, points):
        centred = points.reshape(-1, len(symmetry.centre)) - symmetry.centre
        elements = symmetry.sample(50, 0) if symmetry.order is None else symmetry.elements
        return KDTree(centred).query(centred @ elements.mT)[0].max()

    return measure_deviation
