"""Decide whether `PointClouds` is one object, and convert it to what the search needs."""

from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

import numpy as np
from scipy.spatial import KDTree

from lieflow.data.point_clouds import PointClouds, format_count
from lieflow.discovery.objects.assembly import Assembly, compute_chain_size
from lieflow.discovery.objects.molecule import Molecule
from lieflow.discovery.objects.sequences import (
    Entity,
    extract_backbones,
    group_by_sequence,
    is_ligand,
)
from lieflow.errors import InputError

if TYPE_CHECKING:
    from lieflow.discovery.objects.surface import Surface

MAX_SAMPLE_POINTS = 20_000
MAX_COPIES = 128
MAX_POLYMER_COPIES = 2000
"""Larger arrays are read as one object only if `tolerance` is given."""
MIN_SCAN_POINTS = 200
"""One cloud of this many untyped points may be a sample of a surface."""
MAX_DRAWN_POINTS = 10_000


@dataclass(frozen=True, eq=False)
class ObjectInput:
    """One object, whose coordinates are `origin + scale * x` for the points x of `target`."""

    target: Molecule | Assembly | Surface | None
    """None if the object is a single point."""
    origin: np.ndarray
    scale: float
    description: str
    drawing: dict[str, Any]
    """What the figure shows: `kind`, `points`, and `labels` or `faces`."""
    is_certain: bool = True
    """False if the input may also be samples from a distribution."""


def create_object_input(clouds: PointClouds, tolerance: float | None) -> ObjectInput | None:
    """Return the object that `clouds` is or may be; None if it can only be a data set."""
    is_forced = tolerance is not None
    if not clouds.present.any():
        return None
    if clouds.is_single_object:
        if clouds.faces is not None and len(clouds) == 1 and len(clouds.faces[0]):
            return _create_surface(clouds.points.astype(float), clouds.faces[0], tolerance)
        if clouds.atoms is not None and (protein := _create_protein(clouds, tolerance)):
            return protein
        is_scan = clouds.types is None and len(clouds.points) >= MIN_SCAN_POINTS
        return _create_molecule(clouds, tolerance, is_forced or not is_scan)
    if clouds.sizes.max() == 1:
        if is_forced or len(clouds) <= MAX_SAMPLE_POINTS:
            return _create_molecule(clouds, tolerance, is_forced)
    elif clouds.source.kind in ("array", "table") and clouds.dimension == 3:
        return _create_copies(clouds, tolerance)
    return None


def check_same_molecule(clouds: PointClouds) -> None:
    """Raise `InputError` if most frames of a molecule file have a formula of their own."""
    if clouds.source.kind != "molecule" or clouds.types is None or len(clouds) == 1:
        return
    shape = len(clouds), len(clouds.type_names)
    cells = np.repeat(np.arange(len(clouds)), clouds.sizes) * shape[1] + clouds.types
    formulas = np.unique(np.bincount(cells, minlength=np.prod(shape)).reshape(shape), axis=0)
    if len(formulas) > len(clouds) / 2 and len(formulas) > 1:
        raise InputError(
            f"The {len(clouds):,} frames have {len(formulas):,} different formulas, so they are "
            "not poses of one molecule. For the point group of one frame, pass --frame INDEX "
            "(in Python, clouds[[index]]). To test their distribution, pass --unordered."
        )


def _create_molecule(clouds: PointClouds, tolerance: float | None, is_certain: bool) -> ObjectInput:
    points = clouds.points[clouds.present].astype(float)
    labels = np.zeros(len(points), int) if clouds.types is None else clouds.types[clouds.present]
    rows, counts = np.unique(np.column_stack([points, labels]), axis=0, return_counts=True)
    points, labels = rows[:, :-1], rows[:, -1].astype(int)
    # Coincident points merge. In one object they are redundant; in a sample they are its weights.
    weights = np.ones_like(counts) if clouds.is_single_object else counts
    types = np.unique(np.column_stack([labels, weights]), axis=0, return_inverse=True)[1].ravel()
    origin, scale = _compute_normalization(points)
    target = None
    if np.ptp(points, axis=0).any():
        target = Molecule((points - origin) / scale, types, tolerance and tolerance / scale)
    is_molecule = clouds.source.kind in ("molecule", "protein")
    step = len(points) // MAX_DRAWN_POINTS + 1
    drawing = {
        "kind": "molecule" if is_molecule else "points",
        "points": points[::step],
        "labels": labels[::step],
        "label_names": list(clouds.type_names),
    }
    description = f"one {'molecule' if is_molecule else 'point set'}"
    return ObjectInput(target, origin, scale, description, drawing, is_certain)


def _create_surface(
    vertices: np.ndarray, faces: np.ndarray, tolerance: float | None
) -> ObjectInput:
    # Only a mesh needs trimesh, which is slow to import.
    from lieflow.discovery.objects import surface

    areas = surface.compute_areas(vertices[faces])
    if not areas.any():
        raise InputError(f"All {len(faces):,} faces of the mesh have zero area.")
    used, faces = np.unique(faces[areas > 1e-12 * areas.max()], return_inverse=True)
    vertices = vertices[used]
    origin = surface.compute_centre(vertices)
    scale = surface.compute_width(vertices - origin)
    target = surface.Surface((vertices - origin) / scale, faces, tolerance and tolerance / scale)
    drawing: dict[str, Any] = {"kind": "mesh", "points": vertices, "faces": faces}
    if len(faces) > 2 * MAX_DRAWN_POINTS:
        samples = origin + scale * target.index.samples[:MAX_DRAWN_POINTS]
        drawing = {"kind": "points", "points": samples, "labels": np.zeros(len(samples), int)}
    description = f"the surface of {format_count(len(faces), 'triangle')}"
    return ObjectInput(target, origin, scale, description, drawing)


def _create_protein(clouds: PointClouds, tolerance: float | None) -> ObjectInput | None:
    backbones = extract_backbones(clouds)
    longest_length = max((len(backbone.keys) for backbone in backbones), default=0)
    ligands = [backbone for backbone in backbones if is_ligand(backbone, longest_length)]
    entities = group_by_sequence([backbone for backbone in backbones if backbone not in ligands])
    note = f", without {format_count(len(ligands), 'short peptide')}" if ligands else ""
    return _create_assembly(entities, tolerance, f", one backbone atom a residue{note}", True)


def _create_copies(clouds: PointClouds, tolerance: float | None) -> ObjectInput | None:
    """Read copies x residues x 3 as an assembly, unless it is too large to be one."""
    if clouds.is_ragged or clouds.shape[1] < 3 or not clouds.pad(clouds.present).any(1).all():
        return None
    if tolerance is None and (len(clouds) > MAX_POLYMER_COPIES or not _is_ordered(clouds)):
        return None
    is_certain = tolerance is not None or _is_polymer_assembly(clouds)
    if not is_certain and (len(clouds) > MAX_COPIES or clouds.types is not None):
        return None
    entity = Entity(clouds.pad(clouds.points).astype(float), clouds.pad(clouds.present))
    return _create_assembly([entity], tolerance, "", is_certain)


def _create_assembly(
    entities: list[Entity], tolerance: float | None, note: str, is_certain: bool
) -> ObjectInput | None:
    """Return None if no chain has a distinct copy."""
    if not any(len(entity.points) > 1 and compute_chain_size(entity.points) for entity in entities):
        return None
    chains = [
        points[is_observed]
        for entity in entities
        for points, is_observed in zip(entity.points, entity.is_observed, strict=True)
    ]
    origin, scale = _compute_normalization(np.concatenate(chains))
    normalized = [Entity((e.points - origin) / scale, e.is_observed) for e in entities]
    target = Assembly(normalized, tolerance and tolerance / scale)
    step = sum(map(len, chains)) // MAX_DRAWN_POINTS + 1
    drawing = {
        "kind": "assembly",
        "points": np.concatenate([chain[::step] for chain in chains]),
        "labels": np.repeat(np.arange(len(chains)), [len(chain[::step]) for chain in chains]),
    }
    sequence_count = format_count(len(entities), "sequence")
    description = f"one assembly of {len(chains):,} chains and {sequence_count}{note}"
    return ObjectInput(target, origin, scale, description, drawing, is_certain)


def _is_ordered(clouds: PointClouds) -> bool:
    """Return whether the first clouds have about the same shape, point for point."""
    points = clouds.pad(clouds.points)[:2][:, clouds.pad(clouds.present)[:2].all(0)].astype(float)
    if points.shape[1] < 3:
        return False
    first, second = points - points.mean(1, keepdims=True)
    overlap = np.linalg.svd(first.T @ second, compute_uv=False).sum()
    return bool(overlap > 0.5 * np.linalg.norm(first) * np.linalg.norm(second))


def _is_polymer_assembly(clouds: PointClouds) -> bool:
    """Return whether the clouds are chains of equal steps that lie side by side in one frame."""
    steps = np.linalg.norm(np.diff(clouds[0].astype(float), axis=0), axis=1)
    lower, median, upper = np.quantile(steps, [0.25, 0.5, 0.75])
    if len(steps) < 8 or upper - lower >= median / 4 or not _has_distinct_centroids(clouds):
        return False
    others = clouds.points[clouds.offsets[1] :][clouds.present[clouds.offsets[1] :]]
    distances, _ = KDTree(clouds[0]).query(others, distance_upper_bound=median / 2)
    return bool(np.isfinite(distances).sum() < len(steps) / 2)


def _has_distinct_centroids(clouds: PointClouds) -> bool:
    """Return whether the centroids are spread over more than a tenth of a cloud's radius."""
    centroids = clouds.pad(clouds.points).mean(1, dtype=float)
    return bool(centroids.var(0).sum() > 0.1**2 * clouds[0].var(0, dtype=float).sum())


def _compute_normalization(points: np.ndarray) -> tuple[np.ndarray, float]:
    origin = points.mean(0)
    return origin, float(np.abs(points - origin).max()) or 1.0
