import numpy as np
import pytest

from lieflow.data.readers import read_clouds
from lieflow.errors import InputError

# The first two coordinates of the chlorine fill their fixed-width fields.
POINTS = np.array([[0, 0, 0], [0.757, 0.586, 0], [-1000.5, -1000.25, 1.5]])
ATOMS = list(enumerate(zip(["O", "H", "Cl"], POINTS, strict=True), 1))
HEADER = "\n     RDKit          3D\n\n"
V2000 = (
    f"{HEADER}  3  1  0  0  0  0  0  0  0  0999 V2000\n"
    + "".join(f"{x:10.4f}{y:10.4f}{z:10.4f} {e:<3} 0  0\n" for _, (e, (x, y, z)) in ATOMS)
    + "  1  2  1  0\nM  END\n> <energy>\n-1.5\n\n$$$$\n"
)
V3000 = (
    f"{HEADER}  0  0  0  0  0  0  0  0  0  0999 V3000\nM  V30 BEGIN CTAB\n"
    "M  V30 COUNTS 3 0 0 0 0\nM  V30 BEGIN ATOM\n"
    + "".join(f"M  V30 {i} {e} {x} {y} -\nM  V30 {z} 0\n" for i, (e, (x, y, z)) in ATOMS)
    + "M  V30 END ATOM\nM  V30 END CTAB\nM  END\n$$$$\n"
)
TRIPOS = (
    "# comment\n@<TRIPOS>MOLECULE\nname\n 3 1 0\nSMALL\n\n@<TRIPOS>ATOM\n"
    + "".join(f" {i} CA {x} {y} {z} {e}.3 1 UNL 0.0\n" for i, (e, (x, y, z)) in ATOMS)
    + "@<TRIPOS>BOND\n 1 1 2 1\n"
)


@pytest.mark.parametrize(("name", "text"), [("a.sdf", V2000), ("a.mol", V3000), ("a.mol2", TRIPOS)])
@pytest.mark.parametrize("newline", ["\n", "\r\n"])
def test_read_molfile_reads_each_record(name, text, newline, tmp_path):
    (tmp_path / name).write_text(2 * text, newline=newline)
    clouds = read_clouds(tmp_path / name)
    np.testing.assert_array_equal(clouds, [POINTS, POINTS])
    assert [clouds.type_names[index] for index in clouds.types] == 2 * ["O", "H", "Cl"]
    assert clouds.source.kind == "molecule"


@pytest.mark.parametrize(
    ("name", "text", "cause"),
    [
        ("a.sdf", V2000 + V2000[:150], "truncated.*M  END"),
        ("a.sdf", V2000.replace("3D", "2D"), "2D drawing"),
        ("a.sdf", V3000.replace("COUNTS 3", "COUNTS 4"), "declares 4 atoms, and has 3"),
        ("a.mol2", TRIPOS.partition(" 3 CA")[0], "declares 3 atoms, and has 2"),
        ("a.mol2", "text\n", "no molecule record"),
        ("a.cif", "data_a\nloop_\n_atom_site_label\n_atom_site_fract_x\nC1 0.1\n", "fractional"),
    ],
)
def test_read_clouds_refuses_molecule_file_by_cause(name, text, cause, tmp_path):
    (tmp_path / name).write_text(text)
    with pytest.raises(InputError, match=f"{name}.*{cause}"):
        read_clouds(tmp_path / name)
