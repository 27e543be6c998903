"""`lieflow discover FILE --out DIR`: name the symmetry group of the clouds in a file."""

import argparse
import sys
from dataclasses import fields, replace
from pathlib import Path

from lieflow.errors import InputError


def add_arguments(parser: argparse.ArgumentParser) -> None:
    """Add the arguments of `lieflow discover` to `parser`."""
    parser.description = "Name the symmetry group of point clouds, or of one object."
    add = parser.add_argument
    add(
        "file",
        type=Path,
        metavar="FILE",
        help="an array (npy, npz, h5, pt), a table (csv, tsv, txt, dat, xlsx, parquet), molecules "
        "(xyz, extxyz, sdf, mol, mol2), a protein (pdb, pdb1, cif), or a mesh or a directory of "
        "meshes (off, ply, obj, stl); any file may be gzipped",
    )
    add("--out", type=Path, metavar="DIR", required=True, help="for symmetry.json and symmetry.png")
    add(
        "--hypothesis",
        type=str.upper,
        metavar="GROUP",
        help="the group to search within: SO2, SO3, O3 or GL2, and with labels or in d > 3 "
        "dimensions SO<d>, SO<p>_<q> or GL<d> (default: SO2 in 2D, SO3 in 3D, O3 for one object, "
        "GL<d> if d > 3 or the labels are vectors or tensors)",
    )
    add(
        "--label",
        metavar="NAME[,NAME]",
        help="the array or the columns with a label for each cloud: find what preserves it",
    )
    add(
        "--label-kind",
        choices=["scalar", "vector", "tensor"],
        default="scalar",
        help="whether the labels stay unchanged (scalar, the default) or move with the points",
    )
    add(
        "--tolerance",
        type=float,
        metavar="DISTANCE",
        help="for one object: name the largest group that holds within this distance",
    )
    add("--frame", type=int, metavar="INDEX", help="analyse only this frame, counting from 0")
    add("--unordered", action="store_true", help="ignore the order of points (default: detected)")
    add("--seed", type=int, default=0, help="of the split into training and held-out clouds")

    add = parser.add_argument_group(
        "reading", "Needed only where a file is ambiguous."
    ).add_argument
    add("--array", metavar="NAME", help="the array in an npz, h5 or pt file (default: points)")
    add(
        "--cloud",
        metavar="NAME[,NAME]",
        help="the columns that identify each row's cloud, block or none; in a protein, models or "
        "chains",
    )
    add(
        "--columns",
        nargs="+",
        default=(),
        metavar="X,Y[,...]",
        help="the columns of each point in a row, as in px1,py1,pz1 px2,py2,pz2",
    )
    add(
        "--types",
        metavar="NAME",
        help="the column or array of point types, which a symmetry must preserve; none ignores "
        "types and chemical elements",
    )
    add("--assembly", metavar="NAME", help="a protein's assembly, or none (default: the first)")
    add("--sheet", metavar="NAME", help="the worksheet of an xlsx file")
    add("--delimiter", metavar="CHARACTER", help="the field separator: a character, tab or space")
    add("--decimal", metavar="MARK", help="the decimal mark: . or ,")
    add("--encoding", metavar="CODEC", help="the text encoding, as in utf-8 or cp1252")


def run(arguments: argparse.Namespace) -> None:
    """Read the file, save its symmetry in `arguments.out`, and print it."""
    from lieflow.data.readers import read_clouds
    from lieflow.data.readers.files import ReadOptions

    if arguments.out.exists() and not arguments.out.is_dir():
        raise InputError(f"--out must name a directory, but {arguments.out} is a file.")
    options = {field.name: getattr(arguments, field.name) for field in fields(ReadOptions)}
    clouds = read_clouds(arguments.file, **options)
    if arguments.frame is not None:
        if not 0 <= arguments.frame < len(clouds):
            raise InputError(f"--frame must be 0 to {len(clouds) - 1}, not {arguments.frame}.")
        source = replace(clouds.source, used=(*clouds.source.used, f"frame {arguments.frame}"))
        clouds = replace(clouds.select([arguments.frame]), source=source)

    # Imported after reading, so that a bad file is refused at once.
    from lieflow.discovery import discover

    symmetry = discover(
        clouds,
        arguments.hypothesis,
        label_kind=arguments.label_kind,
        tolerance=arguments.tolerance,
        unordered=arguments.unordered,
        seed=arguments.seed,
        progress=sys.stderr.isatty(),
    )
    symmetry.save(arguments.out)
    # Column names are the user's, and the terminal's encoding may lack their characters.
    encoding = sys.stdout.encoding or "utf-8"
    print(str(symmetry).encode(encoding, "backslashreplace").decode(encoding))
