"""`furniture`: ten classes of procedural mesh (z up), the fallback for ModelNet10."""

from collections.abc import Callable

import numpy as np
import trimesh

Box = tuple[float, float, float, float, float, float]  # min and max of x, then y, then z
UniformSampler = Callable[[float, float], float]
UNIT_CUBE = trimesh.creation.box(bounds=[(0, 0, 0), (1, 1, 1)])


def _build_legs(w: float, d: float, h: float, side: float) -> list[Box]:
    return [(x, x + side, y, y + side, 0, h) for x in (0, w - side) for y in (0, d - side)]


def _build_sides(w: float, d: float, h: float, wall: float) -> list[Box]:
    return [(0, wall, 0, d, 0, h), (w - wall, w, 0, d, 0, h)]


def _build_table(u: UniformSampler) -> list[Box]:
    w, d, h = u(1.1, 2), u(0.6, 1), u(0.5, 0.8)
    return [*_build_legs(w, d, h, u(0.04, 0.1)), (0, w, 0, d, h, h + 0.05)]


def _build_chair(u: UniformSampler) -> list[Box]:
    w, d, h = u(0.4, 0.55), u(0.4, 0.5), u(0.4, 0.5)
    back = (0, w, d - 0.05, d, h, h + u(0.35, 0.7))
    return [*_build_legs(w, d, h, u(0.03, 0.06)), (0, w, 0, d, h, h + 0.06), back]


def _build_bed(u: UniformSampler) -> list[Box]:
    w, d, h = u(0.9, 1.8), u(1.9, 2.2), u(0.3, 0.55)
    return [(0, w, 0, d, 0.1, h), (0, w, d, d + 0.08, 0, u(0.8, 1.3)), (0, w, -0.06, 0, 0, h + 0.1)]


def _build_sofa(u: UniformSampler) -> list[Box]:
    w, d, h = u(1.4, 2.4), u(0.7, 1), u(0.35, 0.45)
    back = (0, w, d - 0.2, d, h, u(0.75, 1))
    return [(0, w, 0, d, 0, h), back, *_build_sides(w, d, h + u(0.1, 0.3), u(0.1, 0.25))]


def _build_desk(u: UniformSampler) -> list[Box]:
    w, d, h = u(1.1, 1.8), u(0.5, 0.8), u(0.7, 0.8)
    return [(0, w, 0, d, h, h + 0.04), (0, 0.04, 0, d, 0, h), (w - u(0.3, 0.5), w, 0, d, 0, h)]


def _build_bookcase(u: UniformSampler) -> list[Box]:
    w, d, h = u(0.6, 1.2), u(0.25, 0.4), u(1.3, 2.1)
    shelves = [(0, w, 0, d, z, z + 0.03) for z in np.linspace(0, h, int(u(3, 7)))]
    return [*_build_sides(w, d, h, 0.03), (0, w, d - 0.02, d, 0, h), *shelves]


def _build_screen(u: UniformSampler) -> list[Box]:
    w, h, neck = u(0.25, 0.4), u(0.25, 0.42), u(0.08, 0.2)
    foot = (-w / 2, w / 2, -0.08, u(0.1, 0.2), 0, 0.02)
    return [(-w, w, -0.03, 0, neck, neck + h), (-0.03, 0.03, 0, 0.04, 0, neck + h / 2), foot]


def _build_tub(u: UniformSampler) -> list[Box]:
    w, d, h, wall = u(1.4, 1.9), u(0.65, 0.9), u(0.4, 0.6), u(0.05, 0.12)
    walls = [(0, w, 0, wall, 0, h), (0, w, d - wall, d, 0, h), *_build_sides(w, d, h, wall)]
    return [*walls, (0, w, 0, d, 0, wall), (0, 0.25, d / 2, d / 2 + 0.06, h, h + 0.12)]


def _build_cabinet(u: UniformSampler) -> list[Box]:
    w, d, h = u(0.7, 1.4), u(0.35, 0.55), u(0.7, 1.2)
    drawers = [(0.05, w - 0.05, -0.04, 0, z, z + h / 5) for z in np.array([0.2, 0.45, 0.7]) * h]
    return [*_build_legs(w, d, 0.12, 0.06), (0, w, 0, d, 0.12, h), *drawers]


def _build_steps(u: UniformSampler) -> list[Box]:
    w, run, rise, count = u(0.4, 1), u(0.2, 0.3), u(0.15, 0.25), int(u(2, 6))
    return [(0, w, k * run, count * run, k * rise, (k + 1) * rise) for k in range(count)]


BUILDERS = {
    "bed": _build_bed,
    "bookcase": _build_bookcase,
    "cabinet": _build_cabinet,
    "chair": _build_chair,
    "desk": _build_desk,
    "screen": _build_screen,
    "sofa": _build_sofa,
    "steps": _build_steps,
    "table": _build_table,
    "tub": _build_tub,
}


def _merge_boxes(boxes: list[Box]) -> trimesh.Trimesh:
    bounds = np.reshape(boxes, (-1, 1, 3, 2))
    vertices = bounds[..., 0] + UNIT_CUBE.vertices * (bounds[..., 1] - bounds[..., 0])
    faces = UNIT_CUBE.faces + len(UNIT_CUBE.vertices) * np.arange(len(boxes))[:, None, None]
    return trimesh.Trimesh(vertices.reshape(-1, 3), faces.reshape(-1, 3), process=False)


def meshes(per_class: int, random: np.random.Generator) -> dict[str, trimesh.Trimesh]:
    """Return `per_class` meshes of each class, by name, with proportions drawn from `random`."""
    return {
        f"{class_name}_{index:04d}": _merge_boxes(build(random.uniform))
        for class_name, build in BUILDERS.items()
        for index in range(per_class)
    }
