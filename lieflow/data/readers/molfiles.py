"""MDL (`.sdf`, `.mol`) and Tripos (`.mol2`) files: the atoms of each record, without its bonds."""

import re
from pathlib import Path

import numpy as np

from lieflow.data.parsing import decode_text, get_rounding_step, translate_parser_errors
from lieflow.data.point_clouds import PointClouds, Source
from lieflow.data.readers.elements import encode_elements
from lieflow.data.readers.files import TEXT_LIMIT, ReadOptions, get_suffix, read_bytes
from lieflow.errors import InputError

type _Record = tuple[int, list[list[str]]]
"""The declared atom count, and each atom's element, x, y and z as text."""

_COUNTS_LINE = re.compile(r"^([ \d]{3})[ \d]{3}.*V([23])000[ \t]*\n", re.MULTILINE | re.IGNORECASE)


def read_molfile(path: Path, options: ReadOptions) -> PointClouds:
    """Read a cloud from each record. A truncated record or a 2D drawing raises `InputError`."""
    text = decode_text(read_bytes(path, TEXT_LIMIT), path, options.encoding)
    is_tripos = get_suffix(path) == ".mol2"
    with translate_parser_errors(path, "MOL2" if is_tripos else "MDL"):
        if is_tripos:
            records = [_parse_tripos(block) for block in text.split("@<TRIPOS>MOLECULE")[1:]]
        else:
            records = [_parse_mdl(block, path) for block in text.split("$$$$") if block.strip()]
        for number, (count, atoms) in enumerate(records, 1):
            if not count or len(atoms) != count:
                raise ValueError(f"record {number} declares {count} atoms, and has {len(atoms)}")
        if not records:
            raise ValueError("it has no molecule record")
        cells = np.array([atom for _, atoms in records for atom in atoms])
        points = cells[:, 1:].astype(float)
        if not np.isfinite(points).all():
            raise ValueError("a coordinate is not a finite number")
    types, type_names = encode_elements(cells[:, 0])
    return PointClouds.from_sizes(
        points,
        [count for count, _ in records],
        types=types,
        type_names=type_names,
        rounding_step=get_rounding_step(cells[:1000, 1:].ravel().tolist()),
        source=Source(
            "molecule", used=("one cloud per record", "types from the elements"), omitted=("bonds",)
        ),
    )


def _parse_mdl(block: str, path: Path) -> _Record:
    counts = _COUNTS_LINE.search(block)
    if counts is None or "M  END" not in block:
        raise ValueError("a record lacks its V2000 or V3000 counts line, or its line 'M  END'")
    # The dimension code is in columns 21 and 22 of the second of the three header lines.
    if re.search(r"^.{20}2D.*\n.*\n\Z", block[: counts.start()], re.MULTILINE):
        raise InputError(
            f"{path} holds a 2D drawing, whose symmetry is not the molecule's. Save 3D coordinates."
        )
    if counts[2] == "2":
        lines = block[counts.end() :].split("\n")[: int(counts[1])]
        return int(counts[1]), [[s[31:34].strip(), s[:10], s[10:20], s[20:30]] for s in lines]
    block = block.replace("-\nM  V30 ", "")  # A hyphen continues a line.
    lines = block.partition("BEGIN ATOM")[2].partition("M  V30 END ATOM")[0].strip().split("\n")
    return int(block.partition("V30 COUNTS")[2].split()[0]), [s.split()[3:7] for s in lines]


def _parse_tripos(block: str) -> _Record:
    lines = block.partition("@<TRIPOS>ATOM")[2].partition("@<TRIPOS>")[0].split("\n")
    rows = [line.split() for line in lines if line.strip() and not line.startswith("#")]
    # A SYBYL type, such as C.ar, starts with the element.
    atoms = [[row[5].partition(".")[0], *row[2:5]] for row in rows]
    return int(block.split("\n")[2].split()[0]), atoms
