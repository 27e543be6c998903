"""`read_clouds`: point clouds from a file, or from a directory of meshes."""

import re
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

from lieflow.data.point_clouds import PointClouds
from lieflow.data.readers.files import ReadOptions, get_suffix
from lieflow.errors import InputError

_TABLE_OPTIONS = ("cloud", "columns", "label", "types")
_TEXT_OPTIONS = ("delimiter", "decimal", "encoding")
# For each format, its suffixes and the options that apply to it.
FORMATS = {
    "array": ((".npy", ".npz", ".h5", ".hdf5", ".pt", ".pth"), ("array", "label", "types")),
    "delimited": ((".csv", ".tsv", ".txt", ".dat"), (*_TABLE_OPTIONS, *_TEXT_OPTIONS)),
    "workbook": ((".xlsx",), (*_TABLE_OPTIONS, "sheet", "decimal")),
    "parquet": ((".parquet",), (*_TABLE_OPTIONS, "decimal")),
    "xyz": ((".xyz", ".extxyz"), ("cloud", "types", *_TEXT_OPTIONS)),
    "molfile": ((".sdf", ".mol", ".mol2"), ("types", "encoding")),
    "protein": ((".pdb", ".ent", ".cif", ".mmcif"), ("cloud", "assembly", "types", "encoding")),
    "mesh": ((".off", ".ply", ".obj", ".stl"), ()),
}


def read_clouds(
    path: Path | str,
    *,
    array: str | None = None,
    cloud: str | None = None,
    columns: Sequence[str] = (),
    label: str | None = None,
    types: str | None = None,
    assembly: str | None = None,
    sheet: str | None = None,
    delimiter: str | None = None,
    decimal: str | None = None,
    encoding: str | None = None,
) -> PointClouds:
    """Read point clouds for `lieflow.discover` or `lieflow.fit`.

    Parameters
    ----------
    path
        A file with a suffix in `FORMATS`, optionally followed by `.gz`, or a directory of meshes.
    array
        The name of the coordinate array in an `.npz`, `.h5` or `.pt` file.
    cloud
        The columns that identify each row's cloud, joined by commas; `block` if empty lines
        separate the clouds; or `none` if each row is a sample. For a protein, `models` or `chains`.
    columns
        The coordinate columns of each point in a row, as in `["x1,y1,z1", "x2,y2,z2"]`.
    label
        The array, or the columns joined by commas, with a label for each cloud.
    types
        The column or array of point types, which a symmetry must preserve. `none` ignores types,
        chemical elements included.
    assembly
        The name of a protein's biological assembly, or `none` for the deposited coordinates.
    sheet
        The name of a worksheet.
    delimiter
        The field separator of a text file: a character, `tab` or `space`. Detected by default.
    decimal
        Its decimal mark, `.` or `,`. Detected by default.
    encoding
        Its codec. Detected by default.

    Returns
    -------
    PointClouds
        The clouds, their annotations, and a record of what was used and left out.

    Raises
    ------
    InputError
        If the file is missing, too large, truncated or ambiguous, or an option does not apply.
    """
    path = Path(path)
    if not path.exists():
        raise InputError(f"{path} does not exist.")
    columns = [columns] if isinstance(columns, str) else columns
    options = ReadOptions(
        array, cloud, columns, types, assembly, sheet, delimiter, decimal, encoding, label
    )
    file_format = _get_format(path)
    for option, value in vars(options).items():
        if value and option not in FORMATS[file_format][1]:
            raise InputError(f"--{option} does not apply to {path}. Leave it out.")
    if decimal not in (None, ".", ","):
        raise InputError(f"--decimal must be '.' or ',', not {decimal!r}.")
    if types not in (None, "none") and file_format in ("xyz", "molfile", "protein"):
        raise InputError(f"--types must be none for {path}, whose point types are its elements.")
    clouds = _read_format(file_format, path, options)
    source = replace(clouds.source, path=str(path))
    if types == "none" and clouds.types is not None:
        clouds = replace(clouds, types=None, type_names=())
        source = replace(source, omitted=(*source.omitted, "chemical elements"))
    return replace(clouds, source=source)


def _get_format(path: Path) -> str:
    if path.is_dir():
        return "mesh"
    formats = {suffix: name for name, (suffixes, _) in FORMATS.items() for suffix in suffixes}
    # The PDB archive numbers its assembly files .pdb1, .pdb2 and so on.
    if (suffix := re.sub(r"^\.pdb\d+$", ".pdb", get_suffix(path))) not in formats:
        raise InputError(
            f"{path} is of no known type. The types are {', '.join(formats)} and .pdb1, each "
            "optionally followed by .gz."
        )
    return formats[suffix]


def _read_format(file_format: str, path: Path, options: ReadOptions) -> PointClouds:
    # Each branch imports its own reader, because their libraries are slow to load.
    match file_format:
        case "array":
            from lieflow.data.readers.arrays import read_array

            return read_array(path, options)
        case "xyz":
            from lieflow.data.readers.xyz import read_xyz

            return read_xyz(path, options)
        case "molfile":
            from lieflow.data.readers.molfiles import read_molfile

            return read_molfile(path, options)
        case "protein":
            from lieflow.data.readers.proteins import read_protein

            return read_protein(path, options)
        case "mesh":
            from lieflow.data.readers.meshes import read_meshes

            return read_meshes(path, FORMATS["mesh"][0])
        case _:
            from lieflow.data.readers.table_clouds import convert_table
            from lieflow.data.readers.tables import read_table

            return convert_table(read_table(path, options), options)
