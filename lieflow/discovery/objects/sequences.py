"""Group protein chains by sequence, and pair their residues."""

from collections.abc import Sequence
from dataclasses import dataclass
from difflib import SequenceMatcher

import numpy as np

from lieflow.data.point_clouds import PointClouds

BACKBONE_ATOMS = ("CA", "P")
"""The atom that stands for an amino acid, and for a nucleotide."""
MIN_COVERAGE = 0.8
"""The fraction of the shorter chain that identical runs of residues must cover."""
MIN_OVERLAP = 0.5
"""The fraction of the shorter chain's residues that two copies of a sequence must share."""
MIN_BLOCK_LENGTH = 4
BLOCK_MARGIN = 3
"""A residue this near a gap may match on the wrong side of it by chance."""
MAX_LIGAND_LENGTH = 20

type ResidueKey = tuple[int, str]


@dataclass(frozen=True, eq=False)
class Backbone:
    """One point for each resolved residue of a chain."""

    name: str
    points: np.ndarray
    keys: list[ResidueKey]
    """The number and insertion code of each residue."""
    residue_names: list[str]


@dataclass(frozen=True, eq=False)
class Entity:
    """The copies of one sequence, with their residues aligned."""

    points: np.ndarray
    """(copies, residues, 3) coordinates."""
    is_observed: np.ndarray
    """(copies, residues) mask of resolved residues."""


def extract_backbones(clouds: PointClouds) -> list[Backbone]:
    """Return the backbone of each chain of `clouds`, which must have `atoms`."""
    atoms = clouds.atoms
    assert atoms is not None
    rows = np.flatnonzero(np.isin(atoms["atom_name"], BACKBONE_ATOMS))
    rows = rows[np.argsort(atoms["chain"][rows], kind="stable")]
    chain_indices, starts = np.unique(atoms["chain"][rows], return_index=True)
    return [
        Backbone(
            clouds.chains[chain_index].name,
            clouds.points[chain_rows].astype(float),
            atoms[chain_rows][["residue_number", "insertion_code"]].tolist(),
            atoms["residue_name"][chain_rows].tolist(),
        )
        for chain_index, chain_rows in zip(chain_indices, np.split(rows, starts[1:]), strict=False)
    ]


def is_ligand(backbone: Backbone, longest_length: int) -> bool:
    """Return whether `backbone` is a short peptide beside chains that are much longer."""
    return len(backbone.keys) < min(MAX_LIGAND_LENGTH, longest_length / 4)


def group_by_sequence(backbones: Sequence[Backbone]) -> list[Entity]:
    """Align each chain to the longest one of its sequence, and return one entity per sequence."""
    references: list[Backbone] = []
    copies: list[list[tuple[Backbone, np.ndarray]]] = []
    alignments: dict[tuple, tuple[int, np.ndarray]] = {}
    for backbone in sorted(backbones, key=lambda backbone: -len(backbone.keys)):
        signature = (tuple(backbone.keys), tuple(backbone.residue_names))
        if signature not in alignments:
            for index, reference in enumerate(references):
                if (columns := align_residues(reference, backbone)) is not None:
                    alignments[signature] = index, columns
                    break
            else:
                alignments[signature] = len(references), np.arange(len(backbone.keys))
                references.append(backbone)
                copies.append([])
        index, columns = alignments[signature]
        copies[index].append((backbone, columns))

    entities = []
    for reference, members in zip(references, copies, strict=True):
        points = np.zeros((len(members), len(reference.keys), 3))
        is_observed = np.zeros(points.shape[:2], bool)
        for row, (backbone, columns) in enumerate(members):
            points[row, columns[columns >= 0]] = backbone.points[columns >= 0]
            is_observed[row, columns[columns >= 0]] = True
        entities.append(Entity(points, is_observed))
    return entities


def align_residues(reference: Backbone, other: Backbone) -> np.ndarray | None:
    """Return the index in `reference` of each residue of `other` (-1 if it has none).

    Residue numbers are trusted first, as they are and then shifted by a constant, because they
    locate gaps in repetitive sequences. Returns None if the sequences differ.
    """
    min_count = max(MIN_OVERLAP * len(other.keys), 1)
    indices = {key: index for index, key in enumerate(reference.keys)}

    def align_by_number(shift: int) -> np.ndarray | None:
        columns = np.array([indices.get((number + shift, code), -1) for number, code in other.keys])
        is_paired = columns >= 0
        is_identical = np.array(reference.residue_names)[columns] == other.residue_names
        is_match = is_paired.sum() >= min_count and is_identical[is_paired].all()
        return columns if is_match else None

    if (columns := align_by_number(0)) is not None:
        return columns
    matcher = SequenceMatcher(None, reference.residue_names, other.residue_names, autojunk=False)
    longest = matcher.find_longest_match()
    if longest.size < min(MIN_BLOCK_LENGTH, len(other.keys)):
        return None
    shift = reference.keys[longest.a][0] - other.keys[longest.b][0]
    if (columns := align_by_number(shift)) is not None:
        return columns
    columns = np.full(len(other.keys), -1)
    blocks = [block for block in matcher.get_matching_blocks() if block.size >= MIN_BLOCK_LENGTH]
    for start, other_start, size in blocks:
        offsets = np.arange(BLOCK_MARGIN, size - BLOCK_MARGIN)
        columns[other_start + offsets] = start + offsets
    is_match = sum(block.size for block in blocks) >= MIN_COVERAGE * len(columns)
    return columns if is_match and (columns >= 0).sum() >= 3 else None
