import csv
import gzip
import subprocess
import sys
import warnings
import zipfile

import gemmi
import h5py
import numpy as np
import pandas as pd
import pytest
import torch
import trimesh

import lieflow
from lieflow.cli import main
from lieflow.config.workflow import CustomDataEntry
from lieflow.data.readers import read_clouds
from lieflow.data.readers.files import BINARY_LIMIT, MIB, TEXT_LIMIT, ReadOptions
from lieflow.errors import InputError

CLOUDS = np.random.default_rng(0).normal(size=(8, 4, 3)).round(3)
LONG = pd.DataFrame(CLOUDS.reshape(-1, 3), columns=[*"xyz"])
LONG.insert(0, "cloud", np.repeat([*"badcfehg"], 4))
WIDE = pd.DataFrame(CLOUDS.reshape(8, -1), columns=[f"p{a}{n}" for n in range(4) for a in "xyz"])


def write_hdf5(path):
    with h5py.File(path, "w") as file:
        file["labels"], file["points"] = np.arange(8), CLOUDS


def write_xyz(path):
    atoms = ["".join(f"C {x:.3f} {y:.3f} {z:.3f}\n" for x, y, z in cloud) for cloud in CLOUDS]
    path.write_text("".join(f"4\nany words\n{lines}" for lines in atoms))


def write_pdb(path):
    lines = [
        f"ATOM  {4 * c + n + 1:5d}  CA  GLY {chain}{n + 1:4d}    {x:8.3f}{y:8.3f}{z:8.3f}\n"
        for c, chain in enumerate("ABCDEFGH")
        for n, (x, y, z) in enumerate(CLOUDS[c])
    ]
    path.write_text(f"HEADER    TEST\n{''.join(lines)}END\n")


def write_cif(path):
    write_pdb(path.with_suffix(".pdb"))
    structure = gemmi.read_structure(str(path.with_suffix(".pdb")))
    structure.setup_entities()
    structure.make_mmcif_document().write_file(str(path))


WRITERS = {
    "a.npy": lambda path: np.save(path, CLOUDS),
    "fortran.npy": lambda path: np.save(path, np.asfortranarray(CLOUDS)),
    "a.npz": lambda path: np.savez(path, labels=np.arange(8), points=CLOUDS),
    "a.h5": write_hdf5,
    "a.pt": lambda path: torch.save(torch.tensor(CLOUDS, requires_grad=True), path),
    "list.pt": lambda path: torch.save(list(torch.tensor(CLOUDS)), path),
    "dict.pt": lambda path: torch.save({"epoch": 3, "pos": torch.tensor(CLOUDS)}, path),
    "long.csv": lambda path: LONG.to_csv(path, float_format="%.3f"),
    "long.tsv": lambda path: LONG.to_csv(path, sep="\t", index=False),
    "long.dat": lambda path: path.write_text(LONG.to_string(index=False)),
    "long.xlsx": LONG.to_excel,
    "long.parquet": LONG.set_index("cloud").to_parquet,
    "european.CSV": lambda path: LONG.rename(columns=str.upper).to_csv(
        path, sep=";", decimal=",", index=False, encoding="utf-8-sig", lineterminator="\r\n"
    ),
    "interleaved.csv": LONG.iloc[np.arange(32).reshape(8, 4).T.ravel()].to_csv,
    "wide.csv": WIDE.to_csv,
    "a.xyz": write_xyz,
    "a.pdb": write_pdb,
    "a.pdb1": write_pdb,
    "a.cif": write_cif,
}


@pytest.mark.parametrize("name", WRITERS)
def test_read_clouds_gives_the_same_clouds_from_every_format(name, tmp_path):
    WRITERS[name](path := tmp_path / name)
    (gzip_path := tmp_path / f"{name}.gz").write_bytes(gzip.compress(path.read_bytes()))
    np.testing.assert_allclose(read_clouds(path), CLOUDS, atol=1e-6)
    np.testing.assert_allclose(read_clouds(gzip_path), CLOUDS, atol=1e-6)


@pytest.mark.parametrize(
    "name", ["a.npy", "a.npz", "a.h5", "a.pt", "long.xlsx", "long.parquet", "a.pdb"]
)
@pytest.mark.parametrize("suffix", ["", ".gz"])
def test_read_clouds_refuses_a_self_delimiting_file_cut_anywhere(name, suffix, tmp_path):
    WRITERS[name](tmp_path / name)
    contents = (tmp_path / name).read_bytes()
    contents = gzip.compress(contents) if suffix else contents
    path = tmp_path / f"cut-{name}{suffix}"
    for length in np.linspace(20, len(contents) - 3, 12).astype(int):
        path.write_bytes(contents[:length])
        with pytest.raises(InputError, match=f"{path.name}.*truncated"):
            read_clouds(path)


@pytest.mark.parametrize("name", ["long.csv", "a.xyz"])
def test_read_clouds_refuses_text_cut_within_the_last_cloud(name, tmp_path):
    WRITERS[name](path := tmp_path / name)
    text = path.read_text()
    last_cloud_length = sum(map(len, text.splitlines(keepends=True)[-4:]))
    for removed_count in range(2, last_cloud_length):
        path.write_text(text[:-removed_count])
        with pytest.raises(InputError, match=f"{name}.*truncated"):
            read_clouds(path)


def test_read_clouds_reads_a_directory_of_meshes_and_names_other_files(tmp_path):
    for cloud, name in zip(CLOUDS, ("a.off", "b.PLY", "c.stl", "d.obj"), strict=False):
        trimesh.Trimesh(cloud, [[0, 1, 2], [1, 2, 3]], process=False).export(tmp_path / name)
    (tmp_path / "notes.md").write_text("not a mesh")
    clouds = read_clouds(tmp_path)
    np.testing.assert_allclose(clouds, CLOUDS[:4], atol=1e-6)
    np.testing.assert_array_equal(clouds.faces, [[[0, 1, 2], [1, 2, 3]]] * 4)
    assert "left out: 1 other file, such as notes.md" in clouds.describe()


def write_sparse_file(path):
    with path.open("wb") as file:
        file.truncate(TEXT_LIMIT + 1)


def write_large_npz_header(path):
    header = {"descr": "<f8", "fortran_order": False, "shape": (BINARY_LIMIT, 4, 3)}
    with zipfile.ZipFile(path, "w") as archive, archive.open("points.npy", "w") as member:
        np.lib.format.write_array_header_1_0(member, header)


def write_large_hdf5(path):
    with h5py.File(path, "w") as file:
        file.create_dataset("points", (BINARY_LIMIT, 4, 3), "f8", chunks=True)


OVERSIZED_WRITERS = {
    "a.csv": write_sparse_file,
    "a.csv.gz": lambda path: path.write_bytes(gzip.compress(bytes(MIB)) * (TEXT_LIMIT // MIB + 1)),
    "a.npz": write_large_npz_header,
    "a.h5": write_large_hdf5,
    "a.pt": lambda path: torch.save(torch.ones(3).expand(BINARY_LIMIT, 4, 3), path),
}


@pytest.mark.parametrize("name", OVERSIZED_WRITERS)
def test_read_clouds_limits_the_decompressed_size(name, tmp_path):
    OVERSIZED_WRITERS[name](tmp_path / name)
    with pytest.raises(InputError, match=f"{name} is too large"):
        read_clouds(tmp_path / name)


@pytest.mark.parametrize(
    ("name", "options", "cause"),
    [
        ("a.npy", {"cloud": "frame"}, "--cloud does not apply"),
        ("a.npz", {"array": "pionts"}, "no array named 'pionts'.*labels, points"),
        ("a.xyz", {"types": "charge"}, "--types must be none"),
        ("a.pdb", {"cloud": "chain"}, "Did you mean 'chains'"),
        ("a.pdb", {"assembly": "2"}, "Unknown --assembly '2'"),
        ("long.csv", {"decimal": ";"}, "--decimal must be"),
        ("long.csv", {"delimiter": "comma"}, "--delimiter must be"),
        ("long.csv", {"encoding": "utf-9"}, "Unknown --encoding 'utf-9'"),
        ("long.csv", {"columns": ["x,y,w"]}, "no column 'w'"),
        ("long.xlsx", {"sheet": "sheet2"}, "Did you mean 'Sheet1'"),
    ],
)
def test_read_clouds_names_an_invalid_option(name, options, cause, tmp_path):
    WRITERS[name](tmp_path / name)
    with pytest.raises(InputError, match=cause):
        read_clouds(tmp_path / name, **options)


def test_read_clouds_imports_only_the_libraries_of_the_format(tmp_path):
    write_xyz(tmp_path / "a.xyz")
    code = "import sys, lieflow.data.readers as r; r.read_clouds('a.xyz'); print(*sys.modules)"
    output = subprocess.check_output([sys.executable, "-c", code], cwd=tmp_path, text=True)
    assert not {"pandas", "scipy", "torch", "trimesh", "h5py"} & set(output.split())


def test_fit_accepts_the_result_of_read_clouds(tmp_path):
    LONG.to_csv(tmp_path / "a.csv")
    with warnings.catch_warnings(action="error", category=UserWarning):
        model = lieflow.fit(clouds := read_clouds(tmp_path / "a.csv"), "SO3", steps=1)
        assert model.sample(clouds, 5).shape == (5, 3, 3)


def test_custom_data_entry_passes_every_reader_option():
    entry = CustomDataEntry(file="a.pdb", hypothesis="SO3", assembly=2)
    assert entry.dump_reader_options() == vars(ReadOptions(assembly="2", columns=[]))


def test_discover_command_passes_reader_options(tmp_path, capsys):
    (path := tmp_path / "a.txt").write_bytes("ü:v\n1,5:2\n1.5:2\n".encode("cp850"))
    options = ["--delimiter", ":", "--decimal", ",", "--encoding", "cp850", "--columns", "ü,v"]
    assert main(["discover", str(path), "--out", str(tmp_path), *options]) == 2
    assert "line 3: column 'ü' holds '1.5'" in capsys.readouterr().err


def test_read_clouds_gives_the_known_counts_of_real_files(real_data):
    for file in pd.read_csv(real_data / "formats/expected.csv").itertuples():
        clouds = read_clouds(real_data / "formats" / file.file)
        first = [file.first_x, file.first_y, file.first_z]
        np.testing.assert_allclose(clouds.points[0], first, atol=1e-5, err_msg=file.file)
        if file.frames > 1:
            assert (len(clouds), len(clouds[0])) == (file.frames, file.vertices), file.file
        elif file.faces:
            assert len(clouds.faces[0]) == file.triangles, file.file
        else:
            assert len(clouds.points) == file.vertices, file.file
    assert len(read_clouds(real_data / "formats/teapot.stl")[0]) == 480


def test_read_clouds_reads_or_refuses_each_known_difficult_file(real_data):
    if not (directory := real_data.parent / "cases").is_dir():
        pytest.skip(f"needs the difficult files in {directory}")
    for case in csv.DictReader((directory / "expected.csv").read_text().splitlines()):
        arguments = case["arguments"].split()
        cloud = dict(zip(arguments[::2], arguments[1::2], strict=True)).get("--cloud")
        path = directory / case["file"]
        if not case["group"] or case["file"] in ("third-coordinate.csv", "two-id-columns.csv"):
            with pytest.raises(InputError, match=case["refusal"]):
                read_clouds(path, cloud=cloud)
            continue
        clouds = read_clouds(path, cloud=cloud)
        assert clouds.present.all(), case["file"]
        assert not case["clouds"] or len(clouds) == int(case["clouds"]), case["file"]
