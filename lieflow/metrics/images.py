"""Image metrics.

Each takes predicted and target images of shape (image_count, channel_count, size, size) with
pixels in [0, 1], and returns shape (image_count,).
"""

import torch
from torch import Tensor

SSIM_WINDOW, SSIM_SIGMA = 11, 1.5
SSIM_CONSTANTS = (0.01**2, 0.03**2)
MIN_MSE = 1e-10  # caps the PSNR of an exact image at 100 dB, so that means stay finite


def compute_mse(predicted: Tensor, target: Tensor) -> Tensor:
    """Return the mean squared error over all dimensions but the first."""
    return (predicted - target).square().flatten(1).mean(1)


def psnr(predicted: Tensor, target: Tensor) -> Tensor:
    """Return the peak signal-to-noise ratio, in dB."""
    return -10 * compute_mse(predicted, target).clamp(min=MIN_MSE).log10()


def ssim(predicted: Tensor, target: Tensor) -> Tensor:
    """Return SSIM (Wang et al., 2004), averaged over channels and unpadded Gaussian windows."""
    size = target.shape[-1]
    pixels = torch.arange(size, device=target.device)
    offsets = pixels - pixels[SSIM_WINDOW // 2 : -(SSIM_WINDOW // 2), None]
    window = torch.exp(-(offsets**2) / (2 * SSIM_SIGMA**2)) * (offsets.abs() <= SSIM_WINDOW // 2)
    window = (window / window.sum(1, keepdim=True)).to(target.dtype)
    x, y = predicted, target
    mean_x, mean_y, xx, yy, xy = window @ torch.stack([x, y, x * x, y * y, x * y]) @ window.T
    squared_means, product = mean_x**2 + mean_y**2, mean_x * mean_y
    c1, c2 = SSIM_CONSTANTS
    luminance = (2 * product + c1) / (squared_means + c1)
    structure = (2 * (xy - product) + c2) / (xx + yy - squared_means + c2)
    return (luminance * structure).flatten(1).mean(1)
