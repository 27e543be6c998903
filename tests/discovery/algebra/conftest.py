import numpy as np
import pytest
from scipy.linalg import subspace_angles


@pytest.fixture(scope="session")
def compute_distance():
    """Return the Grassmann distance between two bases of the same dimension."""

    def compute_angle_norm(first, second):
        assert len(first) == len(second)
        columns = [np.reshape(basis, (len(basis), -1)).T for basis in (first, second)]
        return np.linalg.norm(subspace_angles(*columns))

    return compute_angle_norm
