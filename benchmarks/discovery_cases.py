"""Generated clouds whose symmetry is known, with scipy's groups as the truth.

A case draws a group, a distribution of poses, a kind of shape, noise, masks, a point order, a unit
and an offset, and then has one of `ARTIFACTS`.
"""

from dataclasses import dataclass
from functools import cache

import numpy as np
from scipy.spatial.transform import Rotation

from lieflow.data import furniture
from lieflow.data.meshes import surface_cloud

RECURRING_SHAPES = ["one shape", "four points", "5 shapes", "25 shapes", "100 furniture"]
SHAPES = [*RECURRING_SHAPES, "new furniture", "one point"]
ARTIFACTS = [
    "none",
    "fill values",
    "outliers",
    "mixed units",
    "duplicates",
    "correlated frames",
    "rounding",
    "subsampled points",
    "high order",
]
VIOLATIONS = [
    "one pose",
    "clusters",
    "own poses",
    "lopsided",
    "uneven",
    "tilted",
    "one pose missing",
    "a sixth missing",
    "one population fixed",
    "helix or scattered",
]
TWOFOLD_X = np.diag([1.0, -1, -1])


@dataclass(frozen=True)
class Case:
    """Clouds, their largest symmetry group, and how they were generated."""

    points: np.ndarray
    group: str
    elements: np.ndarray | None
    axis: np.ndarray | None
    recipe: dict[str, object]

    def compute_error(self, elements: np.ndarray | None, axis: np.ndarray | None) -> float:
        """Return the largest angle from a true element to the nearest one, or between the axes."""
        if self.elements is not None:
            gaps = np.linalg.norm(self.elements[:, None] - elements, axis=(2, 3)).min(1)
            return 2 * np.arcsin(min(gaps.max() / np.sqrt(8), 1))
        return 0.0 if self.axis is None else np.arccos(min(abs(self.axis @ axis), 1))


def generate_symmetric_case(seed: int) -> Case:
    """Return clouds whose poses are uniform on a group."""
    rng = np.random.default_rng([1, seed])
    artifact, is_planar = ARTIFACTS[seed % len(ARTIFACTS)], rng.random() < 0.15
    order = rng.integers(15, 65) if artifact == "high order" else rng.integers(2, 13)
    names = [f"C{order}"] * 3 + ([] if is_planar else [f"D{order}"] * 3)
    if artifact != "high order":
        names += ["SO2"] + ([] if is_planar else [*"TOI", "O2", "SO3"])
    name, count = str(rng.choice(names)), rng.choice([1000, 2000, 4000])
    frame = np.eye(3) if is_planar else Rotation.random(rng=rng).as_matrix()
    size, elements, axis = 2 if is_planar else 3, None, None
    if name == "SO3":
        poses = Rotation.random(count, rng=rng).as_matrix()
    elif name in ("SO2", "O2"):
        angles = np.outer(rng.uniform(0, 2 * np.pi, count), [0, 0, 1])
        components = [np.eye(3), TWOFOLD_X][: 1 + (name == "O2")]
        poses = Rotation.from_rotvec(angles).as_matrix() @ rng.choice(components, count)
        axis = None if is_planar else frame[:, 2]
    else:
        standard = Rotation.create_group(name).as_matrix()
        poses = rng.choice(standard, count)
        elements = (frame @ standard @ frame.T)[:, :size, :size]
    points, recipe = _generate_clouds(
        (frame @ poses @ frame.T)[:, :size, :size], SHAPES, artifact, rng
    )
    return Case(points, name, elements, axis, recipe)


def generate_asymmetric_case(seed: int) -> Case:
    """Return clouds with no symmetry or a broken one. `elements` holds what is left of it."""
    rng = np.random.default_rng([2, seed])
    violation = VIOLATIONS[seed % len(VIOLATIONS)]
    artifact = ARTIFACTS[seed // len(VIOLATIONS) % len(ARTIFACTS)]
    if violation == "helix or scattered":
        return _generate_assembly(rng)
    count = rng.choice([1000, 2000, 4000])
    name = str(rng.choice(["C3", "C4", "C6", "D3", "D5", "T", "O", "I"]))
    if artifact == "high order":
        name = f"{rng.choice(['C', 'D'])}{rng.integers(15, 65)}"
        count = 4000
    group = Rotation.create_group(name)
    weights, kinds, shape_indices, scales = np.ones(len(group)), RECURRING_SHAPES, None, None
    if violation == "uneven":
        weights = rng.permutation(np.linspace(1, 4, len(group)))
    elif violation == "one pose missing":
        weights[0], kinds = 0, ["one shape", "four points", "100 furniture"]
    elif violation == "a sixth missing":
        weights[rng.permutation(len(group))[: -(-len(group) // 6)]] = 0
    picks = rng.choice(len(group), count, p=weights / weights.sum())

    def draw_jitter(size: int, scale: float) -> Rotation:
        return Rotation.from_rotvec(scale * rng.normal(size=(size, 3)))

    if violation == "one pose":
        poses = draw_jitter(count, rng.uniform(0, 0.3))
    elif violation == "lopsided":
        poses = draw_jitter(count, 1.0)
    elif violation == "clusters":
        # Two clusters would be a half turn apart by chance too often, which is a symmetry.
        centres = Rotation.random(rng.integers(3, 9), rng=rng)
        poses = draw_jitter(count, 0.1) * centres[rng.integers(len(centres), size=count)]
    elif violation == "own poses":
        kinds, shape_indices = ["100 furniture"], rng.integers(100, size=count)
        poses = Rotation.random(100, rng=rng)[shape_indices]
    elif violation == "tilted":
        poses = (draw_jitter(len(group), 0.06) * group)[picks]
    elif violation == "one population fixed":
        is_fixed = rng.random(count) < rng.uniform(0.2, 0.4)
        poses, scales = group[picks * ~is_fixed], np.where(is_fixed, 1e-3, 1)
    else:
        poses = group[picks]
    matrices = (Rotation.random(rng=rng) * poses).as_matrix()
    points, recipe = _generate_clouds(matrices, kinds, artifact, rng, shape_indices, scales)
    # The missing poses may by chance be a union of cosets, which leaves a true subgroup.
    missing = group[weights == 0].as_matrix() if (weights == 0).any() else np.eye(3)[None]
    moved = group.as_matrix()[:, None, None] @ missing[:, None]
    is_kept = (np.abs(moved - missing).max((3, 4)).min(2) < 1e-6).all(1)
    recipe = {"violation": violation, "of": name, **recipe}
    return Case(points, "C1", group[is_kept].as_matrix(), None, recipe)


def _generate_assembly(rng: np.random.Generator) -> Case:
    """Return copies of one chain whose orientations form a group but whose positions do not."""
    chain = rng.normal(size=(rng.integers(20, 60), 3)).cumsum(0)
    chain = (chain - chain.mean(0)) / chain.std(0).mean()
    if is_helix := rng.random() < 0.5:
        steps = np.outer(np.arange(rng.integers(14, 200)), [0, 0, 1])
        twist = rng.choice([2 * np.pi / rng.integers(3, 13), rng.uniform(0.3, 3)])
        points = (chain + np.array([4, 0, 0])) @ Rotation.from_rotvec(twist * steps).as_matrix().mT
        points += rng.uniform(0.2, 2) * steps[:, None]
    else:
        group = Rotation.create_group(rng.choice(["C12", "D6", "D9", "T", "O", "I"]))
        points = chain @ group.as_matrix().mT + 5 * rng.normal(size=(len(group), 1, 3))
    points = rng.permutation(points + 0.01 * rng.normal(size=points.shape))
    recipe = {"violation": "helix or scattered", "helix": is_helix, "clouds": len(points)}
    return Case(points @ Rotation.random(rng=rng).as_matrix(), "C1", np.eye(3)[None], None, recipe)


def _generate_clouds(
    poses: np.ndarray,
    kinds: list[str],
    artifact: str,
    rng: np.random.Generator,
    shape_indices: np.ndarray | None = None,
    scales: np.ndarray | None = None,
) -> tuple[np.ndarray, dict[str, object]]:
    count, size, _ = poses.shape
    kind, noise = str(rng.choice(kinds)), rng.choice([0, 0.01, 0.05])
    mask, is_shuffled = rng.choice([0, 0.05, 0.1]), rng.random() < 0.5
    if artifact == "high order":
        # Poses a few degrees apart can be told apart only in clean copies of a few shapes.
        kind, noise, mask = str(rng.choice(["one shape", "5 shapes"])), min(noise, 0.01), 0
        kind = kinds[0] if shape_indices is not None else kind
    elif artifact == "subsampled points" and shape_indices is None:
        kind = "subsampled"
    shapes = _generate_shapes(kind, count, rng) @ Rotation.random(rng=rng).as_matrix()[:, :size]
    if shape_indices is None:
        shape_indices = rng.permutation(count) % len(shapes)
    points = shapes[shape_indices] @ poses.mT
    if artifact == "correlated frames":
        # Each cloud stays in its pose for a geometric number of frames, three on average.
        rows = np.repeat(np.arange(count), rng.geometric(1 / 3, count))
        points, scales = points[rows], None if scales is None else scales[rows]
    radius = np.sqrt(np.square(points).sum(2).mean())
    points = points / radius + noise * rng.normal(size=points.shape)
    if artifact == "outliers":
        is_outlier = rng.random(points.shape[:2]) < rng.choice([0.0005, 0.005])
        points[is_outlier] += 10 ** rng.uniform(1, 4) * rng.normal(size=(is_outlier.sum(), size))
    if artifact == "mixed units":
        points *= rng.choice([1, 1000], (count, 1, 1))
    elif scales is not None:
        points *= scales[:, None, None]
    else:
        points += rng.choice([0, 3]) * rng.normal(size=size)
    if artifact == "rounding":
        points = np.round(points * rng.choice([8, 20, 100]) / (1 if scales is None else 1e-3))
    else:
        points *= 10 ** rng.uniform(-3, 1)
    if artifact == "fill values":
        points[..., 0][rng.random(points.shape[:2]) < rng.choice([0.0005, 0.005])] = -9999
    if kind != "one point":
        points[rng.random(points.shape[:2]) < mask] = 0
    if is_shuffled:
        points = np.take_along_axis(points, rng.random(points.shape[:2]).argsort(1)[..., None], 1)
    if artifact == "duplicates":
        # Without noise, copies cannot be told from independent draws unless all are listed twice.
        copies = rng.integers(count, size=count // 2) if noise else np.arange(count)
        points = rng.permutation(np.concatenate([points, points[copies]]))
    recipe = {"artifact": artifact, "shapes": kind, "clouds": int(count), "noise": float(noise)}
    recipe |= {"mask": float(mask), "shuffled": is_shuffled, "dimension": size}
    return points.astype(np.float32), recipe


def _generate_shapes(kind: str, count: int, rng: np.random.Generator) -> np.ndarray:
    sizes = {"one point": (3, 1), "one shape": (1, 32), "four points": (1, 4)}
    sizes |= {"5 shapes": (5, 16), "25 shapes": (25, 16)}
    if kind in sizes:
        return rng.normal(size=(*sizes[kind], 3)) * [1, 0.7, 0.5]
    if kind == "subsampled":
        shape = rng.normal(size=(96, 3)) * [1, 0.7, 0.5]
        return shape[rng.random((count, 96)).argsort(1)[:, :64]]
    surfaces = _sample_furniture()
    meshes = np.arange(100 if kind == "100 furniture" else count) % len(surfaces)
    shapes = surfaces[meshes[:, None], rng.integers(surfaces.shape[1], size=(len(meshes), 64))]
    return shapes * rng.uniform(0.8, 1.2, (len(shapes), 1, 3))


@cache
def _sample_furniture() -> np.ndarray:
    rng = np.random.default_rng(0)
    return np.array([surface_cloud(mesh, 2048, rng) for mesh in furniture.meshes(10, rng).values()])
