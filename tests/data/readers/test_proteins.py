import gemmi
import numpy as np
import pytest
from scipy.spatial.transform import Rotation

from lieflow.data.readers import read_clouds
from lieflow.errors import InputError

RESIDUES = ["MET", "ALA", "GLY", "TRP", "LYS"]
CHAIN = 10 + np.random.default_rng(0).normal(scale=1.5, size=(5, 3)).cumsum(0)
ROTATIONS = Rotation.create_group("C3").as_matrix()
TRIMER = CHAIN @ ROTATIONS.mT


def format_atoms(points, chain="A", first=1, residues=RESIDUES, segment="", location=" "):
    return "".join(
        f"ATOM  {number:5d}  CA {location}{name} {chain}{number:4d}    {x:8.3f}{y:8.3f}{z:8.3f}"
        f"  1.00  0.00      {segment:4} C\n"
        for number, (name, (x, y, z)) in enumerate(zip(residues, points, strict=False), first)
    )


def format_assembly(name, chains, rotations, translation=(0, 0, 0)):
    lines = [f"BIOMOLECULE: {name}", f"APPLY THE FOLLOWING TO CHAINS: {chains}"]
    for number, rotation in enumerate(rotations, 1):
        for row, (a, b, c) in enumerate(rotation):
            values = f"{a:10.6f}{b:10.6f}{c:10.6f}{translation[row]:15.5f}"
            lines.append(f"  BIOMT{row + 1}{number:4d}{values}")
    return "".join(f"REMARK 350 {line}\n" for line in lines)


def format_models(frames):
    return "".join(f"MODEL     {n:4d}\n{text}ENDMDL\n" for n, text in enumerate(frames, 1))


def convert_to_mmcif(text):
    structure = gemmi.read_pdb_string(text)
    structure.setup_entities()
    return structure.make_mmcif_document().as_string()


@pytest.fixture
def read_text(tmp_path):
    def write_and_read(text, name="a.pdb", **options):
        (tmp_path / name).write_text(text)
        return read_clouds(tmp_path / name, **options)

    return write_and_read


COPIES = [format_atoms(chain) for chain in TRIMER]
OPERATORS = format_assembly(1, "A", ROTATIONS) + format_atoms(CHAIN)
ASSEMBLIES = {
    "identifiers.pdb": "".join(map(format_atoms, TRIMER, "ABC", strict=True)),
    "one-identifier.pdb": "TER\n".join(COPIES),
    "no-identifier.pdb": "TER\n".join(format_atoms(chain, " ") for chain in TRIMER),
    "continued-numbers.pdb": "TER\n".join(
        map(format_atoms, TRIMER, "XXX", [1, 6, 11], strict=True)
    ),
    "segments.pdb": "".join(format_atoms(TRIMER[n], " ", segment=f"PRO{n}") for n in range(3)),
    "byte-order-mark.pdb": "\ufeff" + "TER\n".join(COPIES),
    "models.pdb2": format_assembly(2, "A", ROTATIONS) + format_models(COPIES),
    "operators.pdb": OPERATORS,
    "no-break-spaces.pdb": OPERATORS.replace(": ", ":\xa0"),
    "operators.cif": convert_to_mmcif(OPERATORS),
}


@pytest.mark.parametrize("name", ASSEMBLIES)
def test_read_protein_gives_the_chains_of_the_assembly(read_text, name):
    clouds = read_text(ASSEMBLIES[name], name)
    np.testing.assert_allclose(clouds, TRIMER, atol=2e-3)
    assert clouds.is_assembly
    assert [chain.sequence for chain in clouds.chains] == ["MAGWK"] * 3
    assert clouds.atoms["chain"].tolist() == [0] * 5 + [1] * 5 + [2] * 5
    assert clouds.atoms["residue_name"].tolist() == RESIDUES * 3


@pytest.mark.parametrize(
    "text",
    [
        format_models(COPIES) + "END\n",
        "END\n".join(COPIES),
        "".join(f"HEADER    FRAME\n{frame}TER\nEND   \n" for frame in COPIES),
        "".join(format_models([frame]) + "END\n" for frame in COPIES),
        "".join(f"{frame}ENDMDL\n" for frame in COPIES),
    ],
    ids=["MODEL", "END between", "concatenated files", "concatenated models", "ENDMDL"],
)
def test_read_protein_gives_a_cloud_for_each_frame(read_text, text):
    clouds = read_text(text)
    np.testing.assert_allclose(clouds, TRIMER, atol=1e-3)
    assert not clouds.is_assembly


def test_read_protein_selects_an_assembly(read_text):
    header = format_assembly(1, "A", ROTATIONS) + format_assembly(2, "B", [np.eye(3)], (0, 0, 7))
    text = header + format_atoms(CHAIN) + format_atoms(-CHAIN, "B")
    assert read_text(text).source.omitted == ("chains B (not in the assembly)",)
    assert read_text(text, cloud="models").shape == (1, 15, 3)
    np.testing.assert_allclose(read_text(text, assembly="2")[0], (0, 0, 7) - CHAIN, atol=1e-3)
    np.testing.assert_allclose(read_text(text, assembly="none"), [CHAIN, -CHAIN], atol=1e-3)


def test_read_protein_expands_products_of_mmcif_operators(read_text):
    flip = np.diag([1.0, -1, -1])
    text = format_assembly(1, "A", [*ROTATIONS, np.eye(3) + 1e-4, flip]) + format_atoms(CHAIN)
    block = (document := gemmi.cif.read_string(convert_to_mmcif(text)))[0]
    block.find_values("_pdbx_struct_assembly_gen.oper_expression")[0] = "(1-3)(4,5)"
    expected = [CHAIN @ (rotation @ g).T for rotation in ROTATIONS for g in (np.eye(3), flip)]
    np.testing.assert_allclose(read_text(document.as_string(), "a.cif"), expected, atol=0.01)


def test_read_protein_expands_more_copies_than_there_are_chain_identifiers(read_text):
    rotations = Rotation.create_group("C200").as_matrix()
    clouds = read_text(format_assembly(1, "A", rotations) + format_atoms(CHAIN))
    np.testing.assert_allclose(clouds, CHAIN @ rotations.mT, atol=2e-3)


def test_read_protein_gives_the_entity_sequence_of_a_chain_with_a_gap(read_text):
    text = f"SEQRES   1 A    5  {' '.join(RESIDUES)}\n{format_atoms(CHAIN[:2])}TER\n"
    clouds = read_text(text + format_atoms(CHAIN[3:], first=4, residues=RESIDUES[3:]))
    assert [chain.sequence for chain in clouds.chains] == ["MAGWK"]
    assert clouds.atoms["residue_number"].tolist() == [1, 2, 4, 5]


def test_read_protein_names_the_atoms_that_it_leaves_out(read_text):
    polymer = format_atoms(CHAIN, location="B") + format_atoms(CHAIN + 1, location="C")
    others = format_atoms(-CHAIN, first=6, residues=["HEM", "HOH", "HOH"])
    clouds = read_text(f"{polymer}TER\n{others.replace('ATOM  ', 'HETATM')}END\n")
    np.testing.assert_allclose(clouds, [CHAIN], atol=1e-3)
    assert clouds.source.omitted == (
        "2 water atoms",
        "1 ligand atom",
        "5 alternative-location atoms",
    )


def test_read_protein_reads_a_small_molecule_with_repeated_atom_names(read_text):
    atoms = "".join(format_atoms([point], residues=["UNL"]) for point in CHAIN)
    clouds = read_text(atoms.replace("ATOM  ", "HETATM").replace(" CA ", " C  "))
    assert (clouds.source.kind, clouds.shape, clouds.atoms) == ("molecule", (1, 5, 3), None)


def test_read_protein_unwraps_a_simulation_box(read_text):
    chain = CHAIN - CHAIN.mean(0)
    box = "CRYST1   30.000   30.000   30.000  90.00  90.00  90.00 P 1           1\n"
    points = read_text(box + format_atoms(chain % 30))[0]
    np.testing.assert_allclose(points - points.mean(0), chain, atol=1e-3)


@pytest.mark.parametrize(
    ("name", "text", "cause"),
    [
        ("a.pdb", "".join(COPIES), "3 residues numbered 1"),
        ("a.pdb", format_models(COPIES)[: -len("ENDMDL\n")], "truncated.*no ENDMDL"),
        ("a.pdb", "END\n".join(COPIES * 3)[: -len(COPIES[0]) // 5], "truncated.*4 of the 5"),
        ("a.pdb", COPIES[0][:-30], "truncated"),
        ("a.pdb", COPIES[0].replace(".", ","), "line 1: expected 3 coordinates"),
        ("a.pdb", COPIES[0][:30] + "********" + COPIES[0][38:], "line 1: expected 3 coordinates"),
        ("a.pdb", OPERATORS.replace("APPLY", "apply to"), "malformed REMARK 350"),
        ("a.pdb", "REMARK nothing\nEND\n", "no atoms"),
        ("a.cif", convert_to_mmcif(COPIES[0])[:-12], "truncated"),
        ("a.cif", convert_to_mmcif(COPIES[0]).replace("\nloop_", "\n#\n#\n#\nloop_"), "truncated"),
    ],
    ids=lambda value: value[:20],
)
def test_read_protein_names_the_cause(read_text, name, text, cause):
    with pytest.raises(InputError, match=cause):
        read_text(text, name)
