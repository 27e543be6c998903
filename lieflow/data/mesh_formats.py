"""Parsers of OFF, PLY, OBJ and STL files, which refuse a truncated file by name."""

import io
import re
import tempfile
import warnings
from collections.abc import Sequence
from itertools import chain
from pathlib import Path
from typing import NamedTuple

import numpy as np

from lieflow.data.parsing import check_last_number, decode_text, translate_parser_errors
from lieflow.errors import InputError

_PLY_INDEX_NAMES = ("vertex_indices", "vertex_index")


class Mesh(NamedTuple):
    """A triangle mesh, or a point set if it has no faces."""

    vertices: np.ndarray
    """(vertices, 3) finite coordinates."""
    faces: np.ndarray
    """(triangles, 3) indices into `vertices`."""


def parse_mesh(contents: bytes, suffix: str, name: Path | str) -> Mesh:
    """Parse a mesh file, and fan-triangulate its polygons.

    Parameters
    ----------
    contents
        The file's bytes.
    suffix
        `.off`, `.ply`, `.obj` or `.stl`.
    name
        What error messages call the file.

    Raises
    ------
    InputError
        If the file is truncated or malformed, or has no vertices or non-finite ones.
    """
    parse = {".off": _parse_off, ".ply": _parse_ply, ".obj": _parse_obj, ".stl": _parse_stl}[suffix]
    with translate_parser_errors(name, suffix[1:].upper()):
        vertices, faces = parse(contents, name)
    if not len(vertices):
        raise InputError(f"{name} holds no vertices.")
    if not np.isfinite(vertices).all():
        raise InputError(f"{name} has vertices that are not finite numbers.")
    if len(faces) and not 0 <= faces.min() <= faces.max() < len(vertices):
        raise InputError(f"{name} has a face index outside its {len(vertices):,} vertices.")
    return Mesh(vertices, faces)


def _parse_off(contents: bytes, name: Path | str) -> Mesh:
    # trimesh accepts a file with fewer faces than its header declares.
    text = decode_text(contents, name)
    check_last_number(text, name)
    text = re.sub("#.*", "", text)
    # ModelNet has files with no newline between the keyword and the counts.
    if not (header := re.match(r"\s*(?:ST)?C?N?OFF\s*(\d+)[ \t]+(\d+).*", text)):
        raise ValueError("it does not start with OFF and the vertex and face counts")
    vertex_count, face_count = int(header[1]), int(header[2])
    lines = [line for line in text[header.end() :].split("\n") if line and not line.isspace()]
    if len(lines) < vertex_count + face_count:
        raise InputError(
            f"{name} is truncated: its header declares {vertex_count:,} vertices and "
            f"{face_count:,} faces, but only {len(lines):,} lines follow."
        )
    if not vertex_count:
        return Mesh(np.empty((0, 3)), _triangulate_polygons([]))
    vertices = np.loadtxt(lines[:vertex_count], usecols=range(3), ndmin=2)
    face_lines = lines[vertex_count : vertex_count + face_count]
    if face_lines and all(line.startswith("3 ") for line in face_lines):
        return Mesh(vertices, np.loadtxt(face_lines, np.int64, usecols=(1, 2, 3), ndmin=2))
    rows = map(str.split, face_lines)
    polygons = [[int(row[1 + corner]) for corner in range(int(row[0]))] for row in rows]
    return Mesh(vertices, _triangulate_polygons(polygons))


def _parse_ply(contents: bytes, name: Path | str) -> Mesh:
    from plyfile import PlyData, PlyElementParseError

    if re.search(rb"[\r\n]format binary", contents[:10_000]):
        # plyfile reads row by row, unless it can map a file whose lists have known lengths.
        with tempfile.TemporaryFile() as file:
            file.write(contents)
            file.seek(0)
            try:
                ply = PlyData.read(
                    file, known_list_len={"face": dict.fromkeys(_PLY_INDEX_NAMES, 3)}
                )
            except PlyElementParseError:
                ply = PlyData.read(io.BytesIO(contents))
    else:
        text = decode_text(contents, name)
        check_last_number(text, name)
        with warnings.catch_warnings(action="ignore"):  # NumPy warns of each empty list
            ply = PlyData.read(
                io.StringIO("\n".join(filter(None, map(str.strip, text.split("\n")))))
            )
    vertices = np.stack([ply["vertex"][axis] for axis in "xyz"], 1, dtype=float)
    if "face" not in ply or not ply["face"].count:
        return Mesh(vertices, _triangulate_polygons([]))
    polygons = next(ply["face"][key] for key in _PLY_INDEX_NAMES if key in ply["face"])
    faces = np.array(polygons, np.int64) if polygons.ndim == 2 else _triangulate_polygons(polygons)
    return Mesh(vertices, faces)


def _parse_obj(contents: bytes, name: Path | str) -> Mesh:
    # trimesh drops incomplete faces and indented vertices, and reads `v 1 2` as a 2D file.
    text = decode_text(contents, name)
    check_last_number(text, name)
    vertices: list[tuple[float, float, float]] = []
    polygons = []
    for keyword, values in re.findall(r"(?m)^[ \t]*([vf])\b([^#\n]*)", text.replace("\\\n", " ")):
        if len(cells := values.split()) < 3:
            raise ValueError(f"the line {keyword + values!r} has fewer than 3 values")
        if keyword == "v":
            vertices.append((float(cells[0]), float(cells[1]), float(cells[2])))
        else:
            indices = [int(cell.partition("/")[0]) for cell in cells]
            polygons.append([i + len(vertices) if i < 0 else i - 1 for i in indices])
    return Mesh(np.array(vertices), _triangulate_polygons(polygons))


def _parse_stl(contents: bytes, name: Path | str) -> Mesh:
    from trimesh.exchange.stl import load_stl

    # A binary file is an 84-byte header that ends in a count, and 50 bytes for each triangle.
    is_binary = len(contents) == 84 + 50 * int.from_bytes(contents[80:84], "little")
    if not is_binary and contents.lower().rfind(b"endsolid") <= contents.lower().rfind(b"vertex "):
        raise ValueError("it has neither the length that its header declares nor a final endsolid")
    loaded = load_stl(io.BytesIO(contents if is_binary else decode_text(contents, name).encode()))
    solids = loaded["geometry"].values() if "geometry" in loaded else [loaded]
    vertices = np.concatenate([np.empty((0, 3)), *(solid["vertices"] for solid in solids)])
    return Mesh(vertices, np.arange(len(vertices)).reshape(-1, 3))


def _triangulate_polygons(polygons: Sequence[Sequence[int]]) -> np.ndarray:
    sizes = np.fromiter(map(len, polygons), np.int64)
    corners = np.fromiter(chain.from_iterable(polygons), np.int64)
    first = np.repeat(np.cumsum(sizes) - sizes, sizes)
    last = np.flatnonzero(np.arange(len(corners)) - first >= 2)
    return corners[np.stack([first[last], last - 1, last], 1)]
