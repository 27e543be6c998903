"""Supervised LieGAN (Yang et al., 2023): the discriminator sees each cloud with its label."""

from collections.abc import Callable

import torch
from torch import Tensor, nn
from torch.nn.functional import softplus

from lieflow.baselines.liegan import compute_overlap, compute_similarity, draw_coefficients
from lieflow.config.symmetry import LieGANSettings
from lieflow.groups.matrix_functions import compute_matrix_exp
from lieflow.networks.layers import build_mlp
from lieflow.training import Objective, Trainer

DISCRIMINATOR_WIDTH = 128


def fit_generators(
    clouds: Tensor,
    labels: Tensor,
    settings: LieGANSettings,
    overlap_weight: float = 0.1,
    mask: Tensor | float = 1.0,
    transform_labels: Callable[[Tensor, Tensor], Tensor] = lambda elements, labels: labels,
) -> Tensor:
    """Return (`settings.generators`, d, d) generators that keep the distribution of the pairs.

    Parameters
    ----------
    clouds, labels
        (n, points, d) and (n, ...), both of order 1.
    settings
        Its encoder, network and algebra are not used.
    overlap_weight
        Of the penalty on generators that are not orthogonal.
    mask
        (d, d), zero where every generator is.
    transform_labels
        Applies (n, d, d) elements to `labels`.
    """
    count, size = settings.generators or 1, clouds.shape[2]
    weights = nn.Parameter(torch.randn(count, size, size) * 2**0.5 / size)
    sizes = (clouds[0].numel() + labels[0].numel(), DISCRIMINATOR_WIDTH, DISCRIMINATOR_WIDTH, 1)
    discriminator = build_mlp(*sizes, activation=nn.LeakyReLU)

    def draw_batch() -> tuple[tuple[Tensor, Tensor], tuple[Tensor, Tensor]]:
        rows = torch.randint(len(clouds), (settings.batch,))
        coefficients = draw_coefficients(settings, (len(rows), count), clouds.device)
        elements = compute_matrix_exp(torch.tensordot(coefficients, weights * mask, 1))
        x, y = clouds[rows], labels[rows]
        return (x, y), (x @ elements.mT, transform_labels(elements, y))

    def compute_logits(pair: tuple[Tensor, Tensor]) -> Tensor:
        # Integer coefficients give elements that stretch by orders of magnitude at first.
        return discriminator(torch.cat([part.flatten(1) for part in pair], 1).asinh())

    def compute_generator_loss() -> Tensor:
        real, fake = draw_batch()
        penalty = settings.repulsion * compute_similarity(fake[0], real[0])
        penalty = penalty + overlap_weight * compute_overlap(weights * mask)
        return softplus(-compute_logits(fake)).mean() + penalty

    def compute_discriminator_loss() -> Tensor:
        with torch.no_grad():
            real, fake = draw_batch()
        return (softplus(-compute_logits(real)) + softplus(compute_logits(fake))).mean() / 2

    objectives = [
        Objective(compute_generator_loss, [weights], **dict(settings.optimiser)),
        Objective(
            compute_discriminator_loss,
            list(discriminator.parameters()),
            **dict(settings.discriminator_optimiser),
        ),
    ]
    Trainer().train(discriminator, objectives, settings.steps)
    return (weights * mask).detach()
