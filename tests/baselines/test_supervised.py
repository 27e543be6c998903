import torch

from lieflow.baselines.supervised.liegan import fit_generators
from lieflow.config.symmetry import LieGANSettings


def test_fit_generators_finds_rotation_that_preserves_labels(rng):
    clouds = torch.randn(2000, 1, 3)
    settings = LieGANSettings(
        generators=1, steps=300, repulsion=1, optimiser={"learning_rate": 0.03}
    )
    (generator,) = fit_generators(clouds, clouds[:, :, 2], settings)
    rotation = torch.tensor([[0.0, -1, 0], [1, 0, 0], [0, 0, 0]])
    assert torch.cosine_similarity(generator.flatten(), rotation.flatten(), 0).abs() > 0.95
