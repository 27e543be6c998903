from functools import partial

import numpy as np
import pytest
import torch
from skimage.metrics import peak_signal_noise_ratio, structural_similarity

from lieflow.metrics import images


def test_psnr_is_per_image_and_capped():
    target = torch.zeros(3, 1, 12, 12)
    predicted = target + torch.tensor([0.1, 0.01, 0]).view(3, 1, 1, 1)
    np.testing.assert_allclose(images.psnr(predicted, target), [20, 40, 100], atol=1e-4)


@pytest.mark.parametrize("shape", [(1, 12, 12), (3, 28, 28)])
def test_metrics_match_scikit_image(shape, rng):
    target = rng.random((4, *shape))
    predicted = np.clip(target + rng.normal(0, 0.2, target.shape), 0, 1)
    options = {"gaussian_weights": True, "use_sample_covariance": False, "channel_axis": 0}
    for metric, reference in (
        (images.psnr, peak_signal_noise_ratio),
        (images.ssim, partial(structural_similarity, **options)),
    ):
        expected = [reference(*pair, data_range=1) for pair in zip(target, predicted, strict=True)]
        actual = metric(torch.tensor(predicted), torch.tensor(target))
        np.testing.assert_allclose(actual, expected, atol=1e-6)
