import numpy as np
import pytest
from scipy.spatial.transform import Rotation

from lieflow.data.readers import periodic, read_clouds
from lieflow.errors import InputError

WATER = np.array([[0, 0, 0], [0.757, 0.586, 0], [-0.757, 0.586, 0]])
CUBIC, TRICLINIC = 9 * np.eye(3), np.array([[11, 0, 0], [4, 10, 0], [-3, 3, 9.5]])


def format_frame(labels, points, comment=""):
    rows = zip(labels, points, strict=True)
    atoms = "".join(f"{label} {x:.6f} {y:.6f} {z:.6f}\n" for label, (x, y, z) in rows)
    return f"{len(points)}\n{comment}\n{atoms}"


def format_lattice(cell, pbc="T T T"):
    return f'Lattice="{" ".join(map(str, cell.ravel()))}" pbc="{pbc}" Energy=-1.5'


@pytest.fixture
def read_text(tmp_path):
    def write_and_read(text, **options):
        (tmp_path / "a.xyz").write_text(text)
        return read_clouds(tmp_path / "a.xyz", **options)

    return write_and_read


WATER_VARIANTS = {
    "symbols": format_frame("OHH", WATER),
    "atomic numbers": format_frame([8, 1, 1], WATER),
    "numbered labels": format_frame(["o1", "H2", "H3"], WATER),
    "blank lines": f"\n{format_frame('OHH', WATER)}\n\n",
    "no header": format_frame("OHH", WATER).split("\n", 2)[2],
    "title only": format_frame("OHH", WATER, "a small water molecule").split("\n", 1)[1],
    "reordered columns": "3\nProperties=pos:R:3:charge:R:1:species:S:1\n"
    + "".join(f"{x} {y} {z} 0.1 {s}\n" for s, (x, y, z) in zip("OHH", WATER, strict=True)),
}


@pytest.mark.parametrize("text", WATER_VARIANTS.values(), ids=WATER_VARIANTS)
def test_read_xyz_keeps_elements_and_the_atom_at_the_origin(read_text, text):
    clouds = read_text(text)
    np.testing.assert_array_equal(clouds, [WATER])
    assert [clouds.type_names[index] for index in clouds.types] == [*"OHH"]
    assert clouds.present.all()
    assert clouds.source.kind == "molecule"


def test_read_xyz_obeys_options(read_text):
    clouds = read_text(WATER_VARIANTS["symbols"].replace(".", ","), decimal=",", types="none")
    np.testing.assert_array_equal(clouds, [WATER])
    assert (clouds.types, clouds.rounding_step) == (None, 1e-6)


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("1\n\nO 0 0 0\nH 0 0 1\n", "line 4: expected an atom count.*too small"),
        ("2\nO 0 0 0\nH 0 0 1\n", "lacks a comment line"),
        ("2\n\nO 0 0 0\n1\n\nH 0 0 1\n", "line 6: expected an atom count"),
        ("3\n\nO 0 0 0\nH 0 nan 1\nH 0 1 0\n", "line 4: expected an element and 3 finite"),
        ("1\n\nO 0,5 0 0\n", "--decimal"),
        ("8 0.0 0.0 0.1\n1 0.7 0.5 0.1\n", "no atom count"),
        ('1\nLattice="1 2 3"\nO 0 0 0\n', "not a readable extended XYZ"),
    ],
)
def test_read_xyz_names_the_cause(read_text, text, cause):
    with pytest.raises(InputError, match=cause):
        read_text(text)


def make_chains(rng, atom_count):
    """Return 40 zigzag molecules at random positions and in random orientations."""
    indices = np.arange(atom_count)
    chain = np.stack([1.25 * indices, 0.8 * (indices % 2), 0 * indices], 1)
    return chain @ Rotation.random(40, rng=rng).as_matrix() + rng.uniform(0, 9, (40, 1, 3))


@pytest.mark.parametrize("cell", [CUBIC, TRICLINIC], ids=["cubic", "triclinic"])
@pytest.mark.parametrize(("atom_count", "max_tree_atoms"), [(3, 100), (6, 100), (4, 0)])
def test_read_xyz_unwraps_periodic_cells(
    read_text, rng, monkeypatch, cell, atom_count, max_tree_atoms
):
    monkeypatch.setattr(periodic, "MAX_TREE_ATOMS", max_tree_atoms)
    molecules = make_chains(rng, atom_count)[:, rng.permutation(atom_count)]
    wrapped = (molecules @ np.linalg.inv(cell) % 1) @ cell
    text = "".join(format_frame("C" * atom_count, frame, format_lattice(cell)) for frame in wrapped)
    unwrapped = np.asarray(read_text(text))
    expected = molecules - molecules[:, :1] + wrapped[:, :1]
    assert not np.allclose(wrapped, expected)
    np.testing.assert_allclose(unwrapped, expected, atol=1e-5)


@pytest.mark.parametrize(
    "comment",
    [format_lattice(CUBIC, "T T F"), format_lattice(np.diag([9, 9, 0]))],
    ids=["flag", "zero vector"],
)
def test_read_xyz_unwraps_only_periodic_directions(read_text, comment):
    clouds = read_text(format_frame("CC", [[0.5, 0, 0.5], [8.5, 0, 8.5]], comment))
    np.testing.assert_allclose(clouds[0], [[0.5, 0, 0.5], [-0.5, 0, 8.5]])


def test_read_xyz_keeps_a_crystal_as_stored(read_text):
    crystal = 3.0 * np.indices((3, 3, 3)).reshape(3, -1).T
    clouds = read_text(format_frame(["Po"] * 27, crystal, format_lattice(CUBIC)))
    np.testing.assert_array_equal(clouds[0], crystal)
    assert "1 frame whose atoms fill the cell" in clouds.describe()


def test_read_xyz_reads_qm9_frames(read_text):
    frame = format_frame("OHH", WATER, "gdb 3").replace("0.586000", "5.86*^-1")
    clouds = read_text(2 * f"{frame}1671.4\t3803.6\t3907.7\nO\tO\t\nInChI=1S/H2O\tInChI=1S/H2O\n")
    np.testing.assert_array_equal(clouds, [WATER, WATER])
    assert "SMILES" in clouds.describe()
