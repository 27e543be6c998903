"""LieGAN (Yang et al., 2023): learn Lie algebra generators against a discriminator."""

import torch
from torch import Tensor, nn
from torch.nn.functional import normalize, softplus

from lieflow.config.groups import Hypothesis
from lieflow.config.symmetry import LieGANSettings
from lieflow.encoders.encoding import Encoding
from lieflow.groups.hypotheses import hypothesis_group
from lieflow.groups.matrix_functions import compute_matrix_exp
from lieflow.method import Method
from lieflow.networks import build_network
from lieflow.training import Objective, Trainer


class LieGAN(Method):
    """g = exp(sum of w_i L_i), with learnt generators L and a fixed distribution of w."""

    basis: Tensor

    def __init__(self, hypothesis: Hypothesis, point_count: int, settings: LieGANSettings) -> None:
        super().__init__(
            hypothesis_group(hypothesis), point_count, settings.encoder, settings.get_steerable()
        )
        self.settings = settings
        d = self.group.space
        if settings.algebra == "free":
            entry_count = self.group.point_dimension * d  # an affine generator's last row is zero
            self.register_buffer("basis", torch.eye(entry_count, d * d).unflatten(1, (d, d)))
        else:
            self.register_buffer("basis", self.group.get_basis())
        shape = (settings.generators or self.group.dimension, len(self.basis))
        self.coefficients = nn.Parameter(torch.randn(shape) * (2 / len(self.basis)) ** 0.5)
        self.discriminator = build_network(self.encoder, 1, **dict(settings.network))

    def learn(self, data: Encoding, trainer: Trainer) -> None:
        settings = self.settings
        generator = Objective(
            lambda: self.compute_generator_loss(data.draw(settings.batch)),
            [self.coefficients],
            **dict(settings.optimiser),
            capturable=True,
        )
        discriminator = Objective(
            lambda: self.compute_discriminator_loss(data.draw(settings.batch)),
            self.discriminator.parameters(),
            **dict(settings.discriminator_optimiser),
            capturable=True,
        )
        trainer.train(self, [generator, discriminator], settings.steps)

    def draw(self, x: Encoding) -> Tensor:
        settings = self.settings
        w = draw_coefficients(settings, (len(x), len(self.coefficients)), x.device)
        if settings.algebra == "free":
            return compute_matrix_exp(torch.tensordot(w, self.compute_generators(), 1))
        return self.group.exp(w @ self.coefficients)

    def compute_generators(self) -> Tensor:
        """Return the (generator_count, d, d) generators, before `unwhiten_elements`."""
        return torch.tensordot(self.coefficients, self.basis, 1)

    def compute_generator_loss(self, x: Encoding) -> Tensor:
        fake = x.moved(self.draw(x))
        similarity = compute_similarity(fake.vectors, x.vectors)
        overlap = compute_overlap(self.compute_generators())
        adversarial = softplus(-self._compute_logits(fake)).mean()
        return adversarial + self.settings.repulsion * similarity + overlap

    def compute_discriminator_loss(self, x: Encoding) -> Tensor:
        with torch.no_grad():
            fake = x.moved(self.draw(x))
        losses = softplus(-self._compute_logits(x)) + softplus(self._compute_logits(fake))
        return losses.mean() / 2

    def _compute_logits(self, x: Encoding) -> Tensor:
        x = x.add_noise(self.settings.feature_noise)
        return self.discriminator(x, torch.zeros(len(x), 1, device=x.device))


def draw_coefficients(
    settings: LieGANSettings, shape: tuple[int, int], device: torch.device
) -> Tensor:
    """Return coefficients of the generators from `settings.law`."""
    w = torch.empty(shape, device=device)
    if settings.law == "gaussian":
        return w.normal_(0, settings.spread)
    w.uniform_(-settings.spread, settings.spread)
    return w.floor_() if settings.law == "integers" else w


def compute_similarity(moved: Tensor, original: Tensor) -> Tensor:
    """Return the penalty on the identity, which would otherwise minimise the adversarial loss."""
    return torch.cosine_similarity(moved, original, dim=-1).mean().abs()


def compute_overlap(generators: Tensor) -> Tensor:
    """Return the penalty on (n, d, d) `generators` that are not orthogonal."""
    directions = normalize(generators.flatten(1), dim=1)
    return generators.shape[1] * (directions @ directions.T).triu(1).abs().sum()


METHOD = LieGAN
