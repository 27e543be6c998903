import io

import numpy as np
import pytest
import trimesh
from plyfile import PlyData, PlyElement

from lieflow.data.mesh_formats import parse_mesh
from lieflow.errors import InputError

SPHERE = trimesh.creation.icosphere(1)
PYRAMID = np.array([[0, 0, 0], [1, 0, 0], [1, 1, 0], [0, 1, 0], [0.5, 0.5, 1]])
TRIANGLES = [[0, 1, 4], [0, 1, 2], [0, 2, 3]]


def export_mesh(mesh, file_type, **options):
    contents = mesh.export(file_type=file_type, **options)
    return contents.encode() if isinstance(contents, str) else contents


FILES = {
    "a.off": export_mesh(SPHERE, "off"),
    "binary.ply": export_mesh(SPHERE, "ply"),
    "ascii.ply": export_mesh(SPHERE, "ply", encoding="ascii"),
    "binary.stl": export_mesh(SPHERE, "stl"),
    "ascii.stl": export_mesh(SPHERE, "stl_ascii"),
    "a.obj": export_mesh(SPHERE, "obj"),
}


@pytest.mark.parametrize("name", FILES)
def test_parse_mesh_reads_what_trimesh_writes(name):
    vertices, faces = parse_mesh(FILES[name], name[-4:], name)
    np.testing.assert_allclose(vertices[faces], SPHERE.triangles, atol=1e-6)


@pytest.mark.parametrize("name", ["a.off", "ascii.ply", "ascii.stl", "a.obj"])
@pytest.mark.parametrize("line_end", [b"\r", b" \r\n"])
def test_parse_mesh_accepts_any_line_end(name, line_end):
    vertices, faces = parse_mesh(FILES[name].replace(b"\n", line_end), name[-4:], name)
    np.testing.assert_allclose(vertices[faces], SPHERE.triangles, atol=1e-6)


@pytest.mark.parametrize("name", sorted(FILES.keys() - {"a.obj"}))
def test_parse_mesh_refuses_a_truncated_file(name):
    for length in np.linspace(10, len(FILES[name]) - 12, 40).astype(int):
        with pytest.raises(InputError, match=f"{name} is truncated"):
            parse_mesh(FILES[name][:length], name[-4:], name)


@pytest.mark.parametrize("marker", [b"\nv ", b"\nf "])
def test_parse_mesh_refuses_an_obj_file_cut_within_a_line(marker):
    contents = FILES["a.obj"][: FILES["a.obj"].rindex(marker) + 5]
    with pytest.raises(InputError, match=r"a\.obj is truncated"):
        parse_mesh(contents, ".obj", "a.obj")


def write_ply_with_lists(is_text):
    vertex_dtype = [*((axis, "f4") for axis in "xyz"), ("views", "O")]
    vertices = np.array([(*p, np.arange(n + 1)) for n, p in enumerate(PYRAMID)], vertex_dtype)
    faces = np.array([([0, 1, 4],), ([0, 1, 2, 3],)], [("vertex_indices", "O")])
    elements = [PlyElement.describe(vertices, "vertex"), PlyElement.describe(faces, "face")]
    PlyData(elements, text=is_text).write(stream := io.BytesIO())
    return stream.getvalue()


def format_vertices(prefix):
    return "".join(f"{prefix}{x}\t{y} {z} 255 0 0\r\n" for x, y, z in PYRAMID)


POLYGON_FILES = {
    "binary.ply": write_ply_with_lists(is_text=False),
    "ascii.ply": write_ply_with_lists(is_text=True),
    "a.off": f"# é\nCOFF5 2 0\n\n{format_vertices('')}3 0 1 4\n4 0 1 2 3 0.5 0.5 0.5".encode(),
    "a.obj": f"{format_vertices('  v ')}vn 0 0 1\nf 1//1 2//1 -1//1\nf 1 2 \\\n3 4 # base".encode(),
}


@pytest.mark.parametrize("name", POLYGON_FILES)
def test_parse_mesh_triangulates_polygons_and_skips_attributes(name):
    vertices, faces = parse_mesh(POLYGON_FILES[name], name[-4:], name)
    np.testing.assert_array_equal(vertices, PYRAMID)
    assert faces.tolist() == TRIANGLES


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("OFF\n0 0 0\n", "holds no vertices"),
        ("OFF\n1 0 0\n0 nan 0\n", "not finite"),
        ("OFF\n1 1 0\n0 0 0\n3 0 0 1\n", "face index outside"),
        ("<html>", "not a readable OFF"),
    ],
)
def test_parse_mesh_names_the_cause(text, cause):
    with pytest.raises(InputError, match=cause):
        parse_mesh(text.encode(), ".off", "a.off")
