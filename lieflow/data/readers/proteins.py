"""PDB and mmCIF files: the biological assembly, with a cloud for each model or each chain."""

import re
from collections import Counter
from collections.abc import Iterator
from itertools import groupby
from pathlib import Path
from typing import NamedTuple

import gemmi
import numpy as np

from lieflow.data.parsing import decode_text, translate_parser_errors
from lieflow.data.point_clouds import (
    ATOM_DTYPE,
    Chain,
    PointClouds,
    Source,
    encode_types,
    format_count,
)
from lieflow.data.readers.files import (
    BINARY_LIMIT,
    TEXT_LIMIT,
    ReadOptions,
    check_last_cloud,
    check_size,
    get_suffix,
    read_bytes,
)
from lieflow.data.readers.periodic import unwrap_frames
from lieflow.errors import InputError, get_option

_ATOM_RECORDS = ("ATOM", "HETATM", "ANISOU")
_BYTES_PER_ATOM = ATOM_DTYPE.itemsize + 33  # with its coordinates, type and mask
_MAX_BOND_LENGTH = 4.5  # in ångströms; consecutive C-alpha atoms are 3.8 apart
_MAX_OPERATORS = 1_000_000


class _ChainAtoms(NamedTuple):
    """One chain as the file stores it."""

    model_index: int
    name: str
    subchain: str
    sequence: str
    rows: np.ndarray
    """Indices into the structure's flat atom arrays."""


class _Generator(NamedTuple):
    """Operators of an assembly, and the chains (PDB) or subchains (mmCIF) that they apply to."""

    names: list[str]
    operators: np.ndarray
    """(operators, 4, 4) affine matrices."""


def read_protein(path: Path, options: ReadOptions) -> PointClouds:
    """Read the polymer atoms of a structure, or its other atoms if it has no polymer."""
    text = decode_text(read_bytes(path, TEXT_LIMIT), path, options.encoding).replace("\xa0", " ")
    is_mmcif = get_suffix(path) in (".cif", ".mmcif")
    # The models of a .pdb1 file are the copies of one assembly, with its operators applied.
    is_assembly_file = get_suffix(path)[-1].isdigit()
    document = gemmi.cif.Document()
    with translate_parser_errors(path, "mmCIF" if is_mmcif else "PDB"):
        structure = _parse_mmcif(text, document, path) if is_mmcif else _parse_pdb(text, path)
        structure.setup_entities()
        flat = gemmi.FlatStructure(structure)
        flat.strings_as_numbers = False
        if not len(flat.pos) and "_atom_site_fract_x" in text:
            raise InputError(
                f"{path} is a crystal in fractional coordinates, not an mmCIF file. Export one "
                "molecule from it as .xyz, .sdf or .mol2."
            )
        if not len(flat.pos):
            raise InputError(f"{path} holds no atoms.")
        assembly_name = options.assembly or ("none" if is_assembly_file else None)
        generators, used = _get_generators(structure, document, assembly_name)
    if not is_mmcif and assembly_name != "none":
        _check_operator_records(text, structure, path)
    if not np.isfinite(flat.pos).all():
        raise InputError(f"{path} has an atom whose coordinates are not finite numbers.")
    is_kept, is_polymer, omitted = _select_atoms(flat)
    stored_chains = _find_chains(structure, is_kept)
    if is_polymer:
        _check_unique_atoms(flat, stored_chains, path)
    positions = _unwrap_models(structure, flat.pos, stored_chains)
    if positions is not None:
        used.append("periodic cells unwrapped")

    copies = _list_copies(stored_chains, generators, is_mmcif, path)
    rows = np.concatenate([chain.rows for chain, _ in copies])
    positions = flat.pos if positions is None else positions
    points = np.concatenate([positions[chain.rows] @ g[:3, :3].T + g[:3, 3] for chain, g in copies])
    chain_sizes = np.array([len(chain.rows) for chain, _ in copies])
    model_indices = [chain.model_index for chain, _ in copies]
    model_sizes = np.bincount(model_indices, chain_sizes).astype(int)
    model_sizes = model_sizes[model_sizes > 0]
    if not is_assembly_file:
        check_last_cloud(path, model_sizes, "model")
    if copied_out := {chain.name for chain in stored_chains} - {chain.name for chain, _ in copies}:
        omitted.append(f"chains {', '.join(sorted(copied_out))} (not in the assembly)")

    unit = options.cloud or ("models" if len(model_sizes) > 1 else "chains")
    sizes = get_option({"models": model_sizes, "chains": chain_sizes}, unit, "--cloud")
    types, type_names = encode_types(np.asarray(flat.element_names))
    kept_types, types = np.unique(types[rows], return_inverse=True)
    return PointClouds.from_sizes(
        points,
        sizes,
        types=types,
        type_names=tuple(type_names[index] for index in kept_types),
        atoms=_get_atom_records(flat, rows, chain_sizes) if is_polymer else None,
        chains=tuple(Chain(chain.name, chain.sequence) for chain, _ in copies if is_polymer),
        is_assembly=len(sizes) > 1 and (len(model_sizes) == 1 or is_assembly_file),
        rounding_step=0.001 if np.allclose(flat.pos, flat.pos.round(3), 0, 1e-9) else None,
        source=Source(
            "protein" if is_polymer else "molecule",
            used=(f"one cloud per {unit.removesuffix('s')}", *used),
            omitted=tuple(omitted),
        ),
    )


def _parse_pdb(text: str, path: Path) -> gemmi.Structure:
    last_line = text.rstrip().rpartition("\n")[2]
    counts = Counter(re.findall(r"\n(HEADER|MODEL|ENDMDL|END\b)", f"\n{text}"))
    if last_line.startswith(_ATOM_RECORDS) or not counts["END"]:
        previous_line = text.rstrip().rpartition("\n")[0].rpartition("\n")[2]
        is_cut = not text.endswith("\n") and previous_line.startswith(_ATOM_RECORDS)
        if is_cut and len(last_line) < min(len(previous_line), 54) and last_line[:3] != "TER":
            raise InputError(f"{path} is truncated: it ends with {last_line!r}.")
        if counts["ENDMDL"] and counts["MODEL"] > counts["ENDMDL"]:
            raise InputError(f"{path} is truncated: its last MODEL has no ENDMDL record.")
        if counts["HEADER"] and not counts["END"] + counts["ENDMDL"]:
            raise InputError(f"{path} is truncated: it has a HEADER but no END record.")
    # gemmi reads a coordinate that is not a number as 0, and stops at the first END.
    if match := re.search(
        r"(?m)^(?:ATOM  |HETATM)(?!.{24}(?:(?=[ \d-]{2}[ \d.-]{6}).{8}){3}).*", text
    ):
        line_number = text.count("\n", 0, match.start()) + 1
        raise InputError(
            f"{path}, line {line_number}: expected 3 coordinates in columns 31 to 54, but the "
            f"record is truncated or malformed: {match[0]!r}."
        )
    if counts["END"] and counts["MODEL"] <= counts["END"]:
        frames = [
            frame for frame in re.split(r"\nEND\b.*", text) if re.search("ATOM|HETATM", frame)
        ]
        if len(frames) > 1:
            frames = [re.sub(r"(?m)^(MODEL|ENDMDL).*\n?", "", frame) for frame in frames]
            text = "".join(f"{frame}\nENDMDL\n" for frame in frames)
    return gemmi.read_pdb_string(text, split_chain_on_ter=True)


def _check_operator_records(text: str, structure: gemmi.Structure, path: Path) -> None:
    # gemmi skips BIOMT records that are incomplete or lack their heading.
    record_count = len(re.findall(r"REMARK +350 +BIOMT", text))
    generators = [
        generator for assembly in structure.assemblies for generator in assembly.generators
    ]
    if record_count != 3 * sum(len(generator.operators) for generator in generators):
        raise InputError(
            f"{path} has malformed REMARK 350 records: each operator needs 3 BIOMT lines, after a "
            "BIOMOLECULE line and a list of chains. Repair them, or give --assembly none."
        )


def _parse_mmcif(text: str, document: gemmi.cif.Document, path: Path) -> gemmi.Structure:
    # The archive ends every category with a line that holds only "#".
    last_line = text.rstrip().rpartition("\n")[2]
    if text.count("\n#") > 10 and last_line.startswith(_ATOM_RECORDS):
        raise InputError(f"{path} is truncated: its atom list has no closing '#' line.")
    return gemmi.read_structure_string(text, False, gemmi.CoorFormat.Mmcif, document)


def _select_atoms(flat: gemmi.FlatStructure) -> tuple[np.ndarray, bool, list[str]]:
    """Return a mask of the atoms to keep, whether they are polymers, and what is left out."""
    is_polymer = flat.entity_type == gemmi.EntityType.Polymer.value
    is_water = flat.entity_type == gemmi.EntityType.Water.value
    is_kept = next(mask for mask in (is_polymer, ~is_water, is_water) if mask.any()).copy()
    # Of each residue's alternative locations, keep the first that the file lists.
    rows = np.flatnonzero(is_kept & (flat.altlocs != 0))
    keys = (flat.model_num, flat.chain_ids, flat.resnums, flat.icodes)
    residues = zip(*(np.asarray(key)[rows].tolist() for key in keys), strict=True)
    first_locations: dict[tuple, int] = {}
    alternatives = [
        row
        for row, residue, location in zip(rows, residues, flat.altlocs[rows], strict=True)
        if first_locations.setdefault(residue, location) != location
    ]
    counts: dict[str, int | np.integer] = {
        "water": np.count_nonzero(is_water & ~is_kept),
        "ligand": np.count_nonzero(~is_water & ~is_kept),
        "alternative-location": len(alternatives),
    }
    is_kept[alternatives] = False
    omitted = [format_count(count, f"{kind} atom") for kind, count in counts.items() if count]
    return is_kept, bool(is_polymer.any()), omitted


def _find_chains(structure: gemmi.Structure, is_kept: np.ndarray) -> list[_ChainAtoms]:
    """Split the atoms at each chain identifier, segment identifier and TER record."""
    chains: list[_ChainAtoms] = []
    sequences = {
        subchain: gemmi.one_letter_code([item.split(",")[0] for item in entity.full_sequence])
        for entity in structure.entities
        for subchain in entity.subchains
    }
    start = 0
    for model_index, model in enumerate(structure):
        previous_key, previous_number, previous_sequence = None, 0, ""
        for chain in model:
            for segment, group in groupby(chain, lambda residue: residue.segment):
                residues = list(group)
                ends = start + np.cumsum([len(residue) for residue in residues])
                rows = start + np.flatnonzero(is_kept[start : ends[-1]])
                start = ends[-1]
                if not len(rows):
                    continue
                kept = [residues[i] for i in np.unique(np.searchsorted(ends, rows, "right"))]
                resolved = gemmi.one_letter_code([residue.name for residue in kept])
                full = sequences.get(kept[0].subchain)
                # Some programs write TER at a gap in a chain, whose numbering then continues.
                if (
                    chain.name
                    and (chain.name, segment) == previous_key
                    and (kept[0].seqid.num or 0) > previous_number
                    and resolved != previous_sequence
                ):
                    previous = chains.pop()
                    rows = np.concatenate([previous.rows, rows])
                    full = full or previous.sequence + resolved
                name = chain.name or segment
                chains.append(
                    _ChainAtoms(model_index, name, kept[0].subchain, full or resolved, rows)
                )
                previous_key, previous_number = (chain.name, segment), kept[-1].seqid.num or 0
                previous_sequence = resolved
    return chains


def _check_unique_atoms(flat: gemmi.FlatStructure, chains: list[_ChainAtoms], path: Path) -> None:
    # gemmi merges residues with one number, so chains that nothing separates would be one.
    is_backbone = np.isin(np.asarray(flat.atom_names), [b"CA", b"P"])
    for chain in chains:
        rows = chain.rows[is_backbone[chain.rows]]
        keys = zip(flat.resnums[rows].tolist(), flat.icodes[rows].tolist(), strict=True)
        for (number, _), count in Counter(keys).most_common(1):
            if count > 1:
                raise InputError(
                    f"{path}: chain {chain.name!r} has {count} residues numbered {number}. "
                    "Separate chains with TER records, and frames with END records."
                )


def _unwrap_models(
    structure: gemmi.Structure, positions: np.ndarray, chains: list[_ChainAtoms]
) -> np.ndarray | None:
    """Return unwrapped `positions` if a simulation box cuts a bond in a chain, else None."""
    if not structure.cell.is_crystal() or structure.spacegroup_hm not in ("", "P 1"):
        return None
    cell = np.array(structure.cell.orth.mat.tolist()).T
    steps = np.concatenate([np.diff(positions[chain.rows], axis=0) for chain in chains])
    shifts = np.round(steps @ np.linalg.inv(cell))
    is_bonded = np.linalg.norm(steps - shifts @ cell, axis=1) < _MAX_BOND_LENGTH
    if not (shifts.any(1) & is_bonded).any():
        return None
    positions = positions.copy()
    for _, model in groupby(chains, lambda chain: chain.model_index):
        rows = np.concatenate([chain.rows for chain in model])
        positions[rows] = unwrap_frames(positions[rows][None], cell[None], np.ones((1, 3), bool))[0]
    return positions


def _get_generators(
    structure: gemmi.Structure, document: gemmi.cif.Document, name: str | None
) -> tuple[list[_Generator], list[str]]:
    """Return the generators of the assembly `name`, by default the first, and a description."""
    assemblies = {assembly.name: assembly for assembly in structure.assemblies}
    name = name or next(iter(assemblies), "none")
    if (assembly := get_option({**assemblies, "none": None}, name, "--assembly")) is None:
        return [], []
    if len(document):
        generators = _parse_mmcif_generators(document[0], name)
    else:
        generators = [
            _Generator(list(g.chains), np.array([_to_matrix(op.transform) for op in g.operators]))
            for g in assembly.generators
        ]
    operator_count = sum(len(generator.operators) for generator in generators)
    description = (
        f"assembly {name} of {len(assemblies)} ({format_count(operator_count, 'operator')})"
    )
    return generators, [description] if operator_count else []


def _to_matrix(transform: gemmi.Transform) -> np.ndarray:
    return np.vstack([np.c_[transform.mat.tolist(), transform.vec.tolist()], [0, 0, 0, 1]])


def _parse_mmcif_generators(block: gemmi.cif.Block, name: str) -> list[_Generator]:
    # gemmi reads only the first factor of a product such as (1-60)(61-88).
    tags = [tag for i in "123" for tag in (*(f"matrix[{i}][{j}]" for j in "123"), f"vector[{i}]")]
    matrices = {
        row.str(0): np.reshape([*map(gemmi.cif.as_number, list(row)[1:]), 0, 0, 0, 1], (4, 4))
        for row in block.find("_pdbx_struct_oper_list.", ["id", *tags])
    }
    generators = []
    tags = ["assembly_id", "oper_expression", "asym_id_list"]
    for row in block.find("_pdbx_struct_assembly_gen.", tags):
        if row.str(0) == name:
            operators = np.eye(4)[None]
            for factor in re.findall(r"[^()]+", "".join(row.str(1).split())):
                right = np.array([matrices[key] for key in _expand_ranges(factor)])
                if len(operators) * len(right) > _MAX_OPERATORS:
                    raise ValueError(f"assembly {name} has over {_MAX_OPERATORS:,} operators")
                operators = (operators[:, None] @ right).reshape(-1, 4, 4)
            generators.append(_Generator(re.findall(r"[^\s,]+", row.str(2)), operators))
    return generators


def _expand_ranges(expression: str) -> Iterator[str]:
    """Yield 1, 2, 3 and X0 for "1-3,X0"."""
    for item in expression.split(","):
        first, _, last = item.partition("-")
        yield from map(str, range(int(first), int(last) + 1)) if last else [item]


def _list_copies(
    chains: list[_ChainAtoms], generators: list[_Generator], is_mmcif: bool, path: Path
) -> list[tuple[_ChainAtoms, np.ndarray]]:
    """Return each chain of the assembly, as a stored chain and the operator to apply to it."""
    if not any(len(generator.operators) for generator in generators):
        return [(chain, np.eye(4)) for chain in chains]
    copies, atom_count = [], 0
    for _, group in groupby(chains, lambda chain: chain.model_index):
        model = list(group)
        for names, operators in generators:
            # REMARK 350 calls a blank chain identifier NULL.
            members = [c for c in model if (c.subchain if is_mmcif else c.name or "NULL") in names]
            atom_count += len(operators) * sum(len(chain.rows) for chain in members)
            check_size(path, atom_count * _BYTES_PER_ATOM, BINARY_LIMIT)
            copies += [(chain, operator) for operator in operators for chain in members]
    if not copies:
        raise InputError(f"{path} has none of the chains of its assembly. Give --assembly none.")
    return copies


def _get_atom_records(
    flat: gemmi.FlatStructure, rows: np.ndarray, chain_sizes: np.ndarray
) -> np.ndarray:
    atoms = np.zeros(len(flat.pos), ATOM_DTYPE)
    atoms["residue_number"] = flat.resnums
    atoms["insertion_code"] = np.strings.strip(flat.icodes.copy().view("S1"))
    atoms["residue_name"], atoms["atom_name"] = flat.residue_names, flat.atom_names
    atoms = atoms[rows]
    atoms["chain"] = np.repeat(np.arange(len(chain_sizes)), chain_sizes)
    return atoms
