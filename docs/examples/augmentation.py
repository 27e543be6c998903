"""Find the symmetry of unlabelled clouds, then use it to learn from three labels a class."""

import numpy as np
import roma
import torch
from scipy.spatial.transform import Rotation
from torch import nn

import lieflow
from lieflow.data import furniture
from lieflow.data.meshes import surface_cloud

KINDS, LABELS_PER_KIND, STEPS, SEEDS = 10, 3, 600, 3


def generate_data(per_kind, rng):
    """Furniture that stands on a tilted floor and faces one of four walls."""
    meshes = furniture.meshes(per_kind, rng).values()
    shapes = np.array([surface_cloud(mesh, 64, rng) for mesh in meshes])
    facing = Rotation.create_group("C4")[rng.integers(4, size=len(shapes))]
    poses = Rotation.from_rotvec([0.5, -0.3, 0.2]) * facing
    clouds = torch.tensor(shapes @ poses.as_matrix().mT, dtype=torch.float32)
    return clouds, torch.arange(KINDS).repeat_interleave(per_kind)


def rotate_randomly(clouds):
    return clouds @ roma.random_rotmat(len(clouds))


def compute_accuracy(augment, labelled, test):
    """Train a small PointNet, and score it on shapes that it has not seen."""
    point_encoder = nn.Sequential(nn.Linear(3, 32), nn.ReLU(), nn.Linear(32, 64))
    head = nn.Sequential(nn.Linear(64, 64), nn.ReLU(), nn.Linear(64, KINDS))
    optimiser = torch.optim.Adam([*point_encoder.parameters(), *head.parameters()], 5e-3)

    def compute_logits(clouds):
        return head(point_encoder(clouds).amax(1))

    for _ in range(STEPS):
        optimiser.zero_grad()
        nn.functional.cross_entropy(compute_logits(augment(labelled[0])), labelled[1]).backward()
        optimiser.step()
    return (compute_logits(test[0]).argmax(1) == test[1]).float().mean().item()


rng = np.random.default_rng(0)
unlabelled, _ = generate_data(100, rng)
test = generate_data(50, rng)
labelled = [generate_data(LABELS_PER_KIND, rng) for _ in range(SEEDS)]

symmetry = lieflow.discover(unlabelled)
print(symmetry)

options = {"none": nn.Identity(), "discovered": symmetry.augmentation(), "SO(3)": rotate_randomly}
for name, augment in options.items():
    torch.manual_seed(0)
    scores = [compute_accuracy(augment, batch, test) for batch in labelled]
    print(f"{name:>10}: {np.mean(scores):.0%} ± {np.std(scores, ddof=1):.0%}")
