"""Tasks with a known group: the benchmark's, and those on which the settings were chosen."""

from dataclasses import dataclass
from pathlib import Path

import numpy as np
from scipy.linalg import expm
from scipy.spatial.transform import Rotation

from lieflow.groups.algebra import build_orthogonal_basis

PLANAR_GENERATOR = np.array([[0.0, -1], [1, 0]])


@dataclass
class Task:
    clouds: np.ndarray
    labels: np.ndarray | None
    algebra: np.ndarray | tuple = ()
    label_kind: str = "scalar"
    elements: np.ndarray | None = None


def add_scaling(basis):
    return np.concatenate([basis, np.eye(basis.shape[1])[None]])


def load_jets(directory):
    arrays = np.load(Path(directory, "jets.npz"))
    return Task(arrays["momenta"], arrays["is_top"], add_scaling(build_orthogonal_basis(1, 3)))


def load_two_body_steps(directory):
    """Pairs of consecutive states (q1, q2, p1, p2), without labels."""
    arrays = np.load(Path(directory, "orbits.npz"))
    states = np.dstack([arrays[name].reshape(-1, 20, 4) for name in ("points", "velocities")])
    pairs = np.stack([states[:, :-1], states[:, 1:]], 2).reshape(-1, 2, 8)
    return Task(pairs, None, np.kron(np.eye(4), PLANAR_GENERATOR)[None])


def generate_c7(rng, count=20_000, order=7):
    points = rng.normal(size=(count, 3))
    angles = np.arctan2(points[:, 1], points[:, 0]) % (2 * np.pi / order)
    elements = Rotation.create_group(f"C{order}").as_matrix()
    return Task(points[:, None], points[:, 2] / (1 + angles), elements=elements)


def generate_inertia(rng, count=100_000):
    clouds = rng.normal(size=(count, 3, 3))
    tensors = (clouds**2).sum((1, 2))[:, None, None] * np.eye(3) - clouds.mT @ clouds
    return Task(clouds, tensors, add_scaling(build_orthogonal_basis(3)), "tensor")


def generate_o5(rng, count=10_000):
    clouds = rng.normal(size=(count, 2, 5))
    first, second = np.linalg.norm(clouds, axis=2).T
    labels = np.sin(first) - second**3 / 2 + clouds.prod(1).sum(1) / (first * second)
    return Task(clouds, labels, build_orthogonal_basis(5))


def generate_decays(rng, count=30_000, particle_count=8):
    """Fast massless particles in narrow cones, with a noisy class from ratios of their products."""
    momenta = (
        rng.normal(size=(count, particle_count, 3))
        * rng.lognormal(size=(count, particle_count, 1)) ** 0.5
    )
    clouds = np.dstack([np.linalg.norm(momenta, axis=2), momenta])
    directions = Rotation.random(count, rng=rng).as_matrix()
    boosts = expm(rng.uniform(1.5, 2.5, (count, 1, 1)) * build_orthogonal_basis(1, 3)[0])
    clouds = clouds @ boosts.mT
    clouds[:, :, 1:] = clouds[:, :, 1:] @ directions
    clouds = np.take_along_axis(clouds, np.argsort(-clouds[:, :, :1], 1), 1)
    products = clouds * [1, -1, -1, -1] @ clouds.mT
    logits = np.log(products[:, :3, :3].sum((1, 2)) / products.sum((1, 2)))
    labels = 3 * (logits - logits.mean()) / logits.std() > rng.logistic(size=count)
    return Task(clouds, labels, add_scaling(build_orthogonal_basis(1, 3)))


def generate_symplectic(rng, count=8000):
    clouds = rng.normal(size=(count, 3, 4))
    form = np.kron(PLANAR_GENERATOR, np.eye(2))
    products = clouds @ form @ clouds.mT
    labels = (
        np.tanh(products[:, 0, 1]) + np.sin(products[:, 1, 2] / 2) + 0.1 * rng.normal(size=count)
    )
    symmetric = rng.normal(size=(10, 4, 4))
    return Task(clouds, labels, form @ (symmetric + symmetric.mT))


def generate_asymmetric(rng, count=4000, size=4):
    """A random smooth function of two points."""
    clouds = rng.normal(size=(count, 2, size))
    frequencies = rng.normal(size=(2 * size, 4 * size)) / np.sqrt(size)
    phases = clouds.reshape(count, -1) @ frequencies + rng.uniform(0, 2 * np.pi, 4 * size)
    return Task(clouds, np.sin(phases).sum(1))


def generate_torus(rng, count=8000):
    """Unlabelled pairs of points in 4D, rotated independently in two skewed planes."""
    generators = np.array([np.kron(np.diag(row), PLANAR_GENERATOR) for row in np.eye(2)])
    frame = np.eye(4) + 0.3 * rng.normal(size=(4, 4))
    shapes = rng.normal(size=(2, 4)) + 0.2 * rng.normal(size=(count, 2, 4))
    poses = frame @ expm(np.tensordot(rng.uniform(0, 2 * np.pi, (count, 2)), generators, 1))
    return Task(shapes @ poses.mT, None, frame @ generators @ np.linalg.inv(frame))


def generate_epicycles(rng, count=800, step_count=12):
    """Unlabelled, correlated steps of nearly circular orbits: a thin manifold in phase space."""
    radii, times = rng.uniform(1, 1.6, (count, 1)), 0.1 * np.arange(step_count)
    rates = radii**-1.2
    phases = rng.uniform(0, 2 * np.pi, (2, count, 1))
    main = radii * np.exp(1j * (rates * times + phases[0]))
    small = 3e-4 * rng.normal(size=(count, 1)) * np.exp(1j * (2 * rates * times + phases[1]))
    states = np.stack([main + small, 0.2j * rates * (main + 2 * small)], 2).view(float)
    pairs = np.stack([states[:, :-1], states[:, 1:]], 2).reshape(-1, 2, 4)
    return Task(pairs, None, np.kron(np.eye(2), PLANAR_GENERATOR)[None])


def generate_mixture(rng, count, size):
    """Unlabelled Gaussian clusters, too many to share a fixed subspace."""
    means = 1.5 * rng.normal(size=(2 * size, size))
    return Task(rng.choice(means, count) + rng.normal(size=(count, size)), None)
