import numpy as np
import pytest
import torch
from scipy.spatial.transform import Rotation
from scipy.special import eval_legendre
from torch.nn.functional import normalize

from lieflow.groups.harmonics import Harmonics
from lieflow.groups.hypotheses import hypothesis_group


def test_harmonics_satisfy_addition_theorem(rng):
    basis, (a, b) = Harmonics(3, 8), normalize(torch.randn(2, 3, 20), dim=1)
    products = basis.sum_degrees((basis.evaluate(a) * basis.evaluate(b)).T)
    expected = eval_legendre(np.arange(1, 9), (a * b).sum(0)[:, None].numpy())
    np.testing.assert_allclose(products, expected, atol=1e-5)


@pytest.mark.parametrize("space", [2, 3])
def test_rotate_matches_harmonics_of_rotated_directions(space, rng):
    basis, g = Harmonics(space, 6), hypothesis_group(f"SO{space}").sample_prior(50)
    if space == 3:  # these include both singularities of Euler angles
        g = torch.cat([g, torch.tensor(Rotation.create_group("O").as_matrix()).float()])
    directions = normalize(torch.randn(len(g), space), dim=1)
    rotated = basis.rotate(basis.evaluate(directions.T).T.contiguous()[:, None], g)[:, 0]
    expected = basis.evaluate((g @ directions[..., None])[..., 0].T).T
    torch.testing.assert_close(rotated, expected, atol=2e-5, rtol=0)
