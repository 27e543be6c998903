"""A mesh file, or a directory of them: the distinct vertices of each file are a cloud."""

import re
from collections.abc import Sequence
from pathlib import Path

import numpy as np

from lieflow.data.mesh_formats import Mesh, parse_mesh
from lieflow.data.parsing import get_rounding_step
from lieflow.data.point_clouds import PointClouds, Source, format_count
from lieflow.data.readers.files import BINARY_LIMIT, check_size, get_suffix, read_bytes
from lieflow.errors import InputError

_VERTEX_LINE = re.compile(r"(?m)^\s*(?:v|vertex)?\s*(-?\d+\.\S+)\s+(\S+)\s+(\S+)")


def read_meshes(path: Path, suffixes: Sequence[str]) -> PointClouds:
    """Read the mesh at `path`, or every file below it whose suffix is in `suffixes`."""
    found = [path]
    if path.is_dir():
        found = sorted(file for file in path.rglob("[!.]*") if file.is_file())
    files = [file for file in found if get_suffix(file) in suffixes]
    if not files:
        raise InputError(f"{path} holds no mesh: no file in it ends in {', '.join(suffixes)}.")
    check_size(path, sum(file.stat().st_size for file in files), BINARY_LIMIT)
    meshes, rounding_steps, byte_count = [], set(), 0
    for file in files:
        contents = read_bytes(file, BINARY_LIMIT)
        check_size(path, byte_count := byte_count + len(contents), BINARY_LIMIT)
        meshes.append(_merge_vertices(parse_mesh(contents, get_suffix(file), file)))
        vertex_lines = _VERTEX_LINE.findall(contents[:4000].decode("latin-1"))
        rounding_steps.add(get_rounding_step(cell for line in vertex_lines for cell in line))
    omitted = []
    if other_count := len(found) - len(files):
        first = next(file for file in found if get_suffix(file) not in suffixes)
        omitted.append(f"{format_count(other_count, 'other file')}, such as {first.name}")
    return PointClouds.from_sizes(
        np.concatenate([mesh.vertices for mesh in meshes]),
        [len(mesh.vertices) for mesh in meshes],
        faces=tuple(mesh.faces for mesh in meshes),
        rounding_step=rounding_steps.pop() if len(rounding_steps) == 1 else None,
        source=Source("mesh", used=("the distinct vertices of each file",), omitted=tuple(omitted)),
    )


def _merge_vertices(mesh: Mesh) -> Mesh:
    """Merge the copies of a vertex that formats store for each face or seam, keeping the order."""
    # Adding 0 turns -0 into 0, so that equal vertices have equal bytes.
    keys = np.ascontiguousarray(mesh.vertices + 0.0).view("V24").ravel()
    _, first_indices, inverse = np.unique(keys, return_index=True, return_inverse=True)
    ranks = first_indices.argsort().argsort()
    return Mesh(mesh.vertices[np.sort(first_indices)], ranks[inverse][mesh.faces])
