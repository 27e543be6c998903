"""Find the symmetry of noisy labels, then fit the same labels with a group-averaged network."""

import numpy as np
import torch
from scipy.spatial.transform import Rotation
from torch import nn

import lieflow

SAMPLE_COUNT, NOISE, STEPS, SEEDS = 3000, 0.1, 600, 3
CRYSTAL_AXES = Rotation.from_rotvec([0.5, -0.3, 0.9]).as_matrix()


def compute_potential(clouds):
    """The potential at one point in a tilted crystal, whose rotations are a tetrahedron's."""
    x, y, z = (clouds[:, 0] @ torch.tensor(CRYSTAL_AXES).float()).T
    return torch.tanh(2 * x * y * z) + 0.5 * torch.cos(2 * clouds[:, 0].norm(dim=1))


def create_network():
    hidden = [nn.Linear(3, 32), nn.SiLU(), nn.Linear(32, 32), nn.SiLU()]
    return nn.Sequential(nn.Flatten(), *hidden, nn.Linear(32, 1), nn.Flatten(0))


class TrueAverage(nn.Module):
    """The mean of a network over the true group, which a user would not know."""

    def __init__(self, network):
        super().__init__()
        elements = CRYSTAL_AXES @ Rotation.create_group("T").as_matrix() @ CRYSTAL_AXES.T
        self.network, self.elements = network, torch.tensor(elements).float()

    def forward(self, clouds):
        moved = clouds[:, None] @ self.elements.mT
        return self.network(moved.flatten(0, 1)).view(len(clouds), -1).mean(1)


def compute_test_error(model, clouds, labels):
    """Train `model`, and return its root mean square error on new points."""
    optimizer = torch.optim.Adam(model.parameters(), fused=True)
    schedule = torch.optim.lr_scheduler.OneCycleLR(optimizer, 0.05, STEPS)
    for rows in torch.randint(len(clouds), (STEPS, 64)):
        optimizer.zero_grad()
        nn.functional.mse_loss(model(clouds[rows]), labels[rows]).backward()
        optimizer.step()
        schedule.step()
    test = torch.randn(4000, 1, 3)
    return nn.functional.mse_loss(model(test), compute_potential(test)).sqrt().item()


def compare_models(seed):
    """Return the discovered symmetry, and each model's error."""
    torch.manual_seed(seed)
    clouds = torch.randn(SAMPLE_COUNT, 1, 3)
    labels = compute_potential(clouds) + NOISE * torch.randn(SAMPLE_COUNT)
    symmetry = lieflow.discover(clouds, labels=labels, seed=seed)
    errors = {}
    wrappers = {"none": nn.Sequential, "discovered": symmetry.average, "true": TrueAverage}
    for name, wrap in wrappers.items():
        torch.manual_seed(seed)
        errors[name] = compute_test_error(wrap(create_network()), clouds, labels)
    return symmetry, errors


if __name__ == "__main__":
    symmetries, results = zip(*map(compare_models, range(SEEDS)), strict=True)
    print(*symmetries, sep="\n")
    for name in results[0]:
        scores = [errors[name] for errors in results]
        print(f"{name:>10}: {np.mean(scores):.3f} ± {np.std(scores, ddof=1):.3f}")
