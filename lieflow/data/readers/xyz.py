"""XYZ files: chemical frames, plain or extended, or a list of points with no atom count."""

import re
from dataclasses import replace
from pathlib import Path

import numpy as np

from lieflow.data.parsing import (
    check_last_number,
    decode_text,
    get_rounding_step,
    translate_parser_errors,
)
from lieflow.data.point_clouds import PointClouds, Source, format_count
from lieflow.data.readers.elements import encode_elements
from lieflow.data.readers.files import TEXT_LIMIT, ReadOptions, read_bytes
from lieflow.data.readers.periodic import unwrap_frames
from lieflow.errors import InputError

_PROPERTIES = re.compile(r'\bProperties\s*=\s*"?((?:\w+:[SRIL]:\d+:?)+)', re.IGNORECASE)
_LATTICE = re.compile(r"""\bLattice\s*=\s*["'{\[]([^"'}=A-DF-Z]*)""", re.IGNORECASE)
_PBC = re.compile(r"\bpbc\s*=\W*([TF01])\w*(?:[ ,]+([TF01])\w*[ ,]+([TF01]))?", re.IGNORECASE)
_QM9_TRAILER = re.compile(r"^[-\d. \t]+\n.+\nInChI=.*\n?", re.MULTILINE)


def read_xyz(path: Path, options: ReadOptions) -> PointClouds:
    """Read a cloud from each frame, unwrapped if it has a periodic cell, or a bare point list."""
    text = decode_text(read_bytes(path, TEXT_LIMIT), path, options.encoding)
    if not re.match(r"\s*\d+[ \t]*(\n|$)", text):
        from lieflow.data.readers.table_clouds import convert_point_list
        from lieflow.data.readers.tables import parse_delimited

        return convert_point_list(parse_delimited(text, path, options), options.cloud)
    if options.delimiter or options.cloud:
        raise InputError(f"--delimiter and --cloud do not apply to the frames in {path}.")
    # QM9 has Mathematica's exponents, and three lines of other data after each frame.
    text, trailer_count = _QM9_TRAILER.subn("", text) if "\nInChI=" in text else (text, 0)
    lines = text.replace("*^", "e").rstrip().split("\n")
    starts, sizes = _find_frames(lines, path)
    comments = [lines[start - 1] for start in starts]
    offsets = np.cumsum([0, *sizes])
    line_indices = np.arange(offsets[-1]) + np.repeat(starts - offsets[:-1], sizes)
    if not text[-1].isspace():
        last_atoms = "\n".join(lines[index] for index in line_indices[-20:])
        check_last_number(f"\n{last_atoms}", path, options.decimal or ".")

    # Frames may differ in their columns, so each layout is parsed separately.
    layouts = [match[1] if (match := _PROPERTIES.search(line)) else "" for line in comments]
    layout_codes = {layout: code for code, layout in enumerate(dict.fromkeys(layouts))}
    unused: dict[str, None] = {}
    atom_layouts = np.repeat([layout_codes[layout] for layout in layouts], sizes)
    points, labels = np.empty((offsets[-1], 3)), np.empty(offsets[-1], "U16")
    for layout, code in layout_codes.items():
        rows = np.flatnonzero(atom_layouts == code)
        first_line = lines[line_indices[rows[0]]]
        columns, other_columns = _get_columns(layout, first_line, path)
        unused |= dict.fromkeys(other_columns)
        atoms = _parse_atoms(lines, line_indices[rows], columns, options.decimal, path)
        labels[rows], points[rows] = atoms["label"], atoms["position"]
    sample = (lines[index].split() for index in line_indices[rows[:1000]])
    types, type_names = encode_elements(labels)
    omitted = [f"columns {', '.join(unused)}"] if unused else []
    omitted += ["frequencies, SMILES and InChI"] if trailer_count else []
    clouds = PointClouds.from_sizes(
        points,
        sizes,
        types=types,
        type_names=type_names,
        rounding_step=get_rounding_step(cells[i] for cells in sample for i in columns[1:]),
        source=Source(
            "molecule",
            used=("one cloud per frame", "types from the elements"),
            omitted=tuple(omitted),
        ),
    )
    return _unwrap_cells(clouds, comments, path)


def _find_frames(lines: list[str], path: Path) -> tuple[np.ndarray, np.ndarray]:
    """Return the index of each frame's first atom line, and its atom count."""
    starts, sizes, index = [], [], 0
    while index < len(lines):
        if not (line := lines[index].strip()):
            index += 1
            continue
        if not line.isdecimal() or not int(line):
            hint = ", so the previous atom count is too small" if len(line.split()) > 3 else ""
            raise InputError(
                f"{path}, line {index + 1}: expected an atom count but found {line[:60]!r}{hint}."
            )
        if index + 2 + int(line) > len(lines):
            raise InputError(
                f"{path} is truncated or lacks a comment line: line {index + 1} declares "
                f"{int(line):,} atoms, but {max(len(lines) - index - 2, 0):,} follow its comment."
            )
        starts.append(index + 2)
        sizes.append(int(line))
        index += 2 + int(line)
    return np.array(starts), np.array(sizes)


def _get_columns(layout: str, atom_line: str, path: Path) -> tuple[list[int], list[str]]:
    """Return the indices of the element, x, y and z columns, and the names of the others."""
    if not layout:
        return [0, 1, 2, 3], [str(index + 1) for index in range(4, len(atom_line.split()))]
    fields = layout.rstrip(":").split(":")
    starts = dict(zip(fields[::3], np.cumsum([0, *map(int, fields[2::3])]).tolist(), strict=False))
    element = next((name for name in ("species", "Z", "element", "type") if name in starts), None)
    position = next((name for name in ("pos", "positions") if name in starts), None)
    if not element or not position:
        raise InputError(f"{path} needs species and pos among its Properties, but has {layout}.")
    columns = [starts[element], *range(starts[position], starts[position] + 3)]
    return columns, [name for name in starts if name not in (element, position)]


def _parse_atoms(
    lines: list[str], indices: np.ndarray, columns: list[int], decimal: str | None, path: Path
) -> np.ndarray:
    def parse_lines(selected: np.ndarray) -> np.ndarray | None:
        texts = [lines[index] or "?" for index in selected.tolist()]
        if decimal == ",":
            texts = [text.replace(".", "?").replace(",", ".") for text in texts]
        dtype = [("label", "U16"), ("position", float, 3)]
        try:
            atoms = np.loadtxt(texts, dtype, comments=None, usecols=columns, ndmin=1)
        except ValueError:
            return None
        is_complete = len(atoms) == len(texts) and np.isfinite(atoms["position"]).all()
        return atoms if is_complete else None

    if (atoms := parse_lines(indices)) is not None:
        return atoms
    while len(indices) > 1:  # bisect for the first bad line
        first_half, second_half = np.array_split(indices, 2)
        indices = first_half if parse_lines(first_half) is None else second_half
    line = lines[indices[0]].strip()
    hint = "Give --decimal , for decimal commas." if "," in line else "Check the atom count."
    problem = " is truncated" if indices[0] == len(lines) - 1 and len(line.split()) < 4 else ""
    raise InputError(
        f"{path}{problem}, line {indices[0] + 1}: expected an element and 3 finite coordinates "
        f"but found {line[:80]!r}. {hint}"
    )


def _unwrap_cells(clouds: PointClouds, comments: list[str], path: Path) -> PointClouds:
    cells, is_periodic = np.tile(np.eye(3), (len(clouds), 1, 1)), np.zeros((len(clouds), 3), bool)
    with translate_parser_errors(path, "extended XYZ"):
        for frame, comment in enumerate(comments):
            if lattice := _LATTICE.search(comment):
                cells[frame].flat = np.reshape(re.findall(r"[^\s,\[\]]+", lattice[1]), 9)
                flags = pbc.groups(pbc[1]) if (pbc := _PBC.search(comment)) else "TTT"
                is_periodic[frame] = [flag in "Tt1" for flag in flags]
    # ASE writes a zero vector for a direction that does not repeat.
    is_zero = ~cells.any(2)
    is_periodic &= ~is_zero
    if not is_periodic.any():
        return clouds
    cells[is_zero] = np.linalg.svd(cells)[2][np.sort(is_zero, 1)]
    points, filled_count = clouds.points.copy(), 0
    for size in np.unique(clouds.sizes[is_periodic.any(1)]):
        frames = np.flatnonzero((clouds.sizes == size) & is_periodic.any(1))
        rows = clouds.offsets[frames, None] + np.arange(size)
        with translate_parser_errors(path, "extended XYZ"):
            points[rows], fills_cell = unwrap_frames(
                points[rows], cells[frames], is_periodic[frames]
            )
        filled_count += fills_cell.sum()
    note = "periodic cells unwrapped"
    if filled_count:
        note += f", except in {format_count(filled_count, 'frame')} whose atoms fill the cell"
    source = replace(clouds.source, used=(*clouds.source.used, note))
    return replace(clouds, points=points, source=source)
