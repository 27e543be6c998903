import numpy as np
import pytest
import trimesh
from trimesh import creation

from lieflow import InputError, discover
from lieflow.data.point_clouds import PointClouds, Source
from lieflow.discovery.objects.distances import TriangleIndex

SQUARE = trimesh.Trimesh([[0, 0, 0], [1, 0, 0], [1, 1, 0], [0, 1, 0]], [[0, 1, 2], [0, 2, 3]])


def create_mesh(vertices, faces):
    return PointClouds.from_sizes(
        np.array(vertices, float), [len(vertices)], faces=(np.array(faces),), source=Source("mesh")
    )


def split_faces_randomly(rng, mesh):
    """Return the same surface, with a vertex at a random position in every third face."""
    split = mesh.faces[::3]
    points = np.einsum("fv,fvc->fc", rng.dirichlet([1, 1, 1], len(split)), mesh.vertices[split])
    new = len(mesh.vertices) + np.arange(len(split))
    faces = [np.column_stack([split[:, i], split[:, (i + 1) % 3], new]) for i in range(3)]
    faces.append(np.delete(mesh.faces, np.s_[::3], axis=0))
    return np.concatenate([mesh.vertices, points]), np.concatenate(faces)


@pytest.mark.parametrize(
    ("mesh", "name", "looser_name"),
    [
        (creation.box(), "Oh", None),
        (creation.box((1, 2, 100)), "D2h", None),
        (creation.cone(1, 2, sections=3), "C3v", None),
        (creation.icosahedron(), "Ih", None),
        (creation.cylinder(1, 3, sections=16), "D16h", "Dinfh"),
        (SQUARE, "D4h", None),
    ],
)
def test_discover_ignores_triangulation(mesh, name, looser_name, rng, move_rigidly):
    vertices, faces = split_faces_randomly(rng, mesh)
    symmetry = discover(create_mesh(move_rigidly(vertices), faces))
    assert (symmetry.group, symmetry.verdict, symmetry.looser_group) == (name, "exact", looser_name)
    assert symmetry.tolerance < 1e-5


def test_discover_uses_faces_not_vertices():
    box = creation.box()
    open_box = create_mesh(box.vertices, box.faces[box.face_normals[:, 2] < 0.5])
    assert discover(open_box).group == "C4v"
    assert discover(open_box, "SO3").group == "C4"


def test_discover_finds_small_feature():
    knob = creation.box((0.01, 0.01, 0.1)).apply_translation((0.3, 0, 0.55))
    mesh = creation.box().subdivide().subdivide() + knob
    symmetry = discover(create_mesh(mesh.vertices, mesh.faces))
    assert (symmetry.group, symmetry.verdict) == ("Cs", "exact")


@pytest.mark.parametrize(("semi_axes", "name"), [((1, 1, 0.5), "Dinfh"), ((1, 0.7, 0.5), "D2h")])
def test_discover_names_irregular_tessellation_approximate(semi_axes, name, rng, move_rigidly):
    points = rng.normal(size=(1000, 3))
    mesh = trimesh.convex.convex_hull(points / np.linalg.norm(points, axis=1)[:, None] * semi_axes)
    symmetry = discover(create_mesh(move_rigidly(mesh.vertices), mesh.faces))
    assert (symmetry.group, symmetry.verdict) == (name, "approximate")
    assert 0.001 < symmetry.tolerance < 0.04


def test_discover_rejects_mesh_without_area():
    with pytest.raises(InputError, match="zero area"):
        discover(create_mesh([[0, 0, 0], [1, 0, 0], [2, 0, 0]], [[0, 1, 2]]))


def test_compute_distances_matches_brute_force(rng):
    mesh = creation.cylinder(1, 30, sections=40)
    points = mesh.sample(300) + rng.normal(0, 0.01, (300, 3))
    expected = trimesh.proximity.closest_point_naive(mesh, points)[1]
    distances = TriangleIndex(np.array(mesh.triangles), 1e-9).compute_distances(points[:, None])
    np.testing.assert_allclose(distances[:, 0], expected, atol=1e-6)
