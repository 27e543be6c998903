import numpy as np
import pandas as pd
import pytest

from lieflow.data.readers import read_clouds
from lieflow.errors import InputError

CLOUDS = np.random.default_rng(0).normal(size=(12, 4, 3)).round(4)
POINTS = CLOUDS.reshape(-1, 3)
XYZ = dict(zip("xyz", POINTS.T, strict=True))
XY = dict(zip("xy", POINTS.T, strict=False))
CLOUD_IDS = np.arange(48) // 4
POINT_IDS = np.arange(48) % 4
LABELS = np.random.default_rng(1).integers(2, size=48)


@pytest.fixture
def read_columns(tmp_path):
    def write_and_read(columns, /, header=True, **options):
        pd.DataFrame(columns).to_csv(tmp_path / "a.csv", index=False, header=header)
        return read_clouds(tmp_path / "a.csv", **options)

    return write_and_read


@pytest.mark.parametrize(
    "identifiers",
    [
        [f"1.{number}" for number in range(12)],
        ["1", "01", "001", "1.0", "NA", "nan", "None", "1e0", "#1", "a", "A", "%"],
        [2**60 + number for number in range(12)],
    ],
)
def test_convert_table_compares_identifiers_as_text(read_columns, identifiers):
    clouds = read_columns({"cloud": np.repeat(identifiers, 4), **XYZ})
    np.testing.assert_array_equal(clouds, CLOUDS)


def test_convert_table_names_the_columns_used_and_left_out(read_columns):
    velocities = {f"v{axis}": -values for axis, values in XYZ.items()}
    clouds = read_columns({"time": CLOUD_IDS / 2, **XYZ, **velocities, "mass": POINT_IDS})
    assert clouds.describe() == (
        "12 clouds of 4 points in 3D; columns x,y,z; grouped by column time; "
        "left out: columns vx, vy, vz, mass"
    )


@pytest.mark.parametrize("suffixes", [("", ".1"), ("", "2"), ("_1 (mm)", "_2 (mm)")])
def test_convert_table_keeps_every_point_of_a_row(read_columns, suffixes):
    names = [axis + suffix for suffix in suffixes for axis in "xyz"]
    clouds = read_columns(dict(zip(names, POINTS.reshape(-1, 6).T, strict=True)))
    np.testing.assert_array_equal(clouds, POINTS.reshape(-1, 2, 3))


def test_convert_table_orders_points_by_their_number(read_columns):
    clouds = read_columns({"cloud": CLOUD_IDS, "point": 11 - POINT_IDS, **XYZ})
    np.testing.assert_array_equal(clouds, CLOUDS[:, ::-1])


AMBIGUOUS_TABLES = {
    "third coordinate": (
        {"cloud": CLOUD_IDS, **XY, "depth": XYZ["z"]},
        "'depth' may be a third coordinate",
        {"columns": ["X,y,depth"]},
    ),
    "second point": (
        {"cloud": CLOUD_IDS, **XYZ, **{f"{axis}_end": -XYZ[axis] for axis in XYZ}},
        "which columns are coordinates.*x_end",
        {"columns": ["x", "y", "z"]},
    ),
    "nested identifier": (
        {"frame": CLOUD_IDS // 3, "body": CLOUD_IDS % 3, **XYZ},
        "'body' splits the clouds of column 'frame'",
        {"cloud": "frame,body"},
    ),
    "restarting identifier": (
        {"run": CLOUD_IDS // 6, "cloud": CLOUD_IDS % 6, **XYZ},
        "'run' splits the clouds of column 'cloud'",
        {"cloud": "run, cloud"},
    ),
    "label in runs": (
        {"label": CLOUD_IDS, **XYZ},
        "which rows make a cloud.*label",
        {"cloud": "label"},
    ),
}


@pytest.mark.parametrize(
    ("columns", "cause", "options"), AMBIGUOUS_TABLES.values(), ids=AMBIGUOUS_TABLES
)
def test_convert_table_refuses_an_ambiguous_column_until_an_option_settles_it(
    read_columns, columns, cause, options
):
    with pytest.raises(InputError, match=cause):
        read_columns(columns)
    np.testing.assert_array_equal(read_columns(columns, **options), CLOUDS)


@pytest.mark.parametrize(
    ("columns", "options", "cause"),
    [
        ({"cloud": CLOUD_IDS % 6, **XYZ}, {}, "'cloud' recur in separate blocks"),
        ({"cloud": ["", *CLOUD_IDS[1:]], **XYZ}, {}, "line 2: column 'cloud' is empty"),
        ({"cloud": [*CLOUD_IDS, "Total"], **dict.fromkeys("xy", range(49))}, {}, "'Total'"),
        ({"id": CLOUD_IDS, **XY}, {"header": False}, "which columns are coordinates"),
        ({**XY, "colour": LABELS}, {"cloud": "none"}, "'colour' may be a third coordinate"),
        ({**XYZ, "colour": LABELS}, {"cloud": "none"}, "'colour' may label the samples"),
    ],
)
def test_convert_table_names_the_cause(read_columns, columns, options, cause):
    with pytest.raises(InputError, match=cause):
        read_columns(columns, **options)


@pytest.mark.parametrize(
    ("columns", "options", "cloud_count"),
    [
        ({**XY, "label": LABELS}, {}, 48),
        ({**XY, "Class": LABELS}, {"cloud": "none"}, 48),
        ({**XYZ, "colour": LABELS}, {"types": "colour"}, 48),
        ({"frame": CLOUD_IDS, **XYZ, "type": LABELS}, {}, 12),
    ],
)
def test_convert_table_takes_labels_as_point_types(read_columns, columns, options, cloud_count):
    clouds = read_columns(columns, **options)
    assert len(clouds) == cloud_count
    np.testing.assert_array_equal(clouds.types, LABELS)


def test_convert_table_takes_elements_without_identifiers_as_one_molecule(read_columns):
    clouds = read_columns({"atom": ["Na1", "NA2", "Cl1", "Cl2"] * 12, **XYZ})
    assert (clouds.source.kind, len(clouds), clouds.type_names) == ("molecule", 1, ("Cl", "Na"))


@pytest.mark.parametrize(("zero_rows", "missing_count"), [([0, 5, 10], 0), ([2, 3, 7], 3)])
def test_convert_table_keeps_one_point_at_the_origin(read_columns, zero_rows, missing_count):
    table = pd.DataFrame({"cloud": CLOUD_IDS, **XYZ})
    table.loc[zero_rows, [*"xyz"]] = 0
    assert np.count_nonzero(~read_columns(table).present) == missing_count


def test_convert_table_asks_whether_blocks_of_rows_are_clouds(tmp_path):
    blocks = ["".join(f"{x} {y} {z}\n" for x, y, z in cloud) for cloud in CLOUDS]
    (path := tmp_path / "a.dat").write_text("\n".join(blocks))
    with pytest.raises(InputError, match="12 blocks of rows"):
        read_clouds(path)
    np.testing.assert_array_equal(read_clouds(path, cloud="block"), CLOUDS)
    assert len(read_clouds(path, cloud="none")) == 48


def test_named_landmarks_are_the_points_of_a_row(read_columns):
    joints = enumerate(["head", "thorax", "left foot"])
    columns = {f"{j}_{a}": CLOUDS[:, i, k] for i, j in joints for k, a in enumerate("xyz")}
    np.testing.assert_array_equal(read_columns(columns), CLOUDS[:, :3])
    with pytest.raises(InputError, match="which columns are coordinates"):
        read_columns({name.replace("thorax", "head_rot"): v for name, v in columns.items()})
