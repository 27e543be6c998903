import numpy as np
import pandas as pd
import pytest

from lieflow.data.readers.delimited import HEAD_LINES
from lieflow.data.readers.files import ReadOptions
from lieflow.data.readers.tables import read_table
from lieflow.errors import InputError

VALUES = [[1.5, -2.25], [1234.5, 0.125], [3, 4]]
CLEAN = "name,x,y\nä,1.5,-2.25\nb,1234.5,0.125\nc,3,4\n"
SPACED = CLEAN.replace(",", "  ")
VARIANTS = {
    "clean": CLEAN,
    "byte-order mark and CRLF": CLEAN.replace("\n", "\r\n").encode("utf-8-sig"),
    "UTF-16 with tabs": CLEAN.replace(",", "\t").encode("utf-16"),
    "no final newline": CLEAN.strip(),
    "decimal commas": CLEAN.replace(",", ";").replace(".", ","),
    "thousands points": "name;x;y\nä;1,5;-2,25\nb;1.234,5;0,125\nc;3;4\n",
    "thousands spaces": "name;x;y\nä;1,5;-2,25\nb;1\u202f234,5;0,125\nc;3;4\n",
    "thousands commas": CLEAN.replace("1234.5", '"1,234.5"'),
    "quoted commas": 'name,x,y\nä,"1,5","-2,25"\nb,"1234,5","0,125"\nc,3,4\n',
    "Fortran exponents": CLEAN.replace("1234.5", "1.2345D+03"),
    "minus sign": CLEAN.replace("-", "\N{MINUS SIGN}"),
    "title and empty rows": "My data,,\n\n" + CLEAN.replace("\nb", "\n,,\n\nb"),
    "title with numbers": "Run 3 of 12\n" + SPACED,
    "title as wide as the table": "My new data\n" + SPACED,
    "metadata": "Exported,2024\nBy,me\n\n" + CLEAN,
    "code fence": f"```csv\n{CLEAN}```\n",
    "capitals": CLEAN.replace("name,x,y", "Name, X ,Y"),
    "trailing delimiters": CLEAN.replace("\n", ",,\n"),
    "numpy comment header": "# made by a script\n# " + SPACED,
    "comment header with commas": SPACED.replace("name  x  y", "# name, x, y"),
    "scanner header": "//" + CLEAN,
    "comments among the rows": CLEAN.replace("\nb", "\n# second, of 3\nb") + "#end",
    "R row names": '"name" "x" "y"\n"1" "ä" 1.5 -2.25\n"2" "b" 1234.5 0.125\n"3" "c" 3 4\n',
}


def load_table(directory, contents, **options):
    contents = contents if isinstance(contents, bytes) else contents.encode()
    (directory / "table.csv").write_bytes(contents)
    return read_table(directory / "table.csv", ReadOptions(**options))


@pytest.mark.parametrize("contents", VARIANTS.values(), ids=VARIANTS)
def test_read_table_gives_the_same_values_for_every_variant(tmp_path, contents):
    table = load_table(tmp_path, contents)
    assert table.get_text("name").tolist() == ["ä", "b", "c"]
    assert table.get_numbers(["x", "y"]).tolist() == VALUES


def test_read_table_numbers_rows_by_line_and_columns_by_position(tmp_path):
    table = load_table(tmp_path, "Title\n1.5,2,3\n\n4,5,6\n")
    assert table.cells["1"].to_dict() == {2: "1.5", 4: "4"}
    assert table.omitted == ("1 title or comment line",)


def test_read_table_skips_the_column_numbers_that_pandas_writes(tmp_path):
    table = load_table(tmp_path, pd.DataFrame(VALUES).to_csv(index=False))
    assert table.get_numbers(["1", "2"]).tolist() == VALUES


def test_read_table_detects_an_encoding_that_shows_late(tmp_path):
    table = load_table(tmp_path, "name,x,y\n" + "a,1.5,2.5\n" * 30_000 + "Zürich,1.5,2.5\n")
    assert table.get_text("name").iloc[-1] == "Zürich"


@pytest.mark.parametrize(
    ("contents", "options", "expected"),
    [
        ("x\ty\n1,234\t2\n", {"decimal": ","}, [1.234, 2]),
        ("x\ty\n1,234\t2\n", {"decimal": "."}, [1234, 2]),
        ("x;y\n1.234;2\n", {"decimal": ","}, [1234, 2]),
        ("x y\n1,5 2,5\n", {"delimiter": "space"}, [1.5, 2.5]),
        ("x,y\n1.5,2\n".encode("utf-16-be"), {"encoding": "utf-16-be"}, [1.5, 2]),
    ],
)
def test_read_table_obeys_options(tmp_path, contents, options, expected):
    assert load_table(tmp_path, contents, **options).get_numbers(["x", "y"]).tolist() == [expected]


LATE_LINE = HEAD_LINES + 52
COMMA_ROWS = "x;y\n" + "1,25;2,5\n" * (LATE_LINE - 2)
POINT_ROWS = COMMA_ROWS.replace(",", ".").replace(";", ",")


@pytest.mark.parametrize(
    ("contents", "cause"),
    [
        ("", "is empty"),
        ("x,y\n", "no rows"),
        (bytes(range(256)) * 4, "not a text file"),
        ("x,X\n1,2\n", "2 columns named 'x'"),
        ("x,y\n1,2\n3,\n5,6\n", "line 3: column 'y' is empty"),
        ("x,y\nn.d.,2\n3,4\n5,6\n", "line 2: column 'x' holds 'n.d.'"),
        ("n,x,y\na,NaN,inf\na,3,4\na,5,6\n", "line 2: column 'x' holds 'NaN'"),
        ('x,y,n\n1,2,"a\n3,4,b\n5,6,c"\n7,8,d\n', "line 2: a quotation mark is not closed"),
        ("x,y,z\n1,5 200,5\n4,5 300,5\n", "line 2: column 'y' holds '5 200'"),
        (POINT_ROWS + "1\0,2\n", f"line {LATE_LINE}: found a NUL byte"),
        ("x,y\n1,2\n3,inf\n", "line 3: column 'y' holds 'inf'"),
        ("x,y\n1,2\n3,1e999\n", "line 3: column 'y' holds '1e999'"),
        ("x,y\nmm,mm\n1,2\n", "line 2: column 'x' holds 'mm'"),
        ("x\ty\n1,234\t2\n2,500\t3\n", "comma in 1,234 on line 2.*--decimal"),
        ("x,y\n1,5,2,5\n3,5,4,5\n", "header has 2 names, but line 2 has 4"),
        ("x y\n0.5 1.5 2.5\n0.6 1.5 2.5\n", "header has 2 names, but line 2 has 3"),
        ("x y z\n1 2 3\n4 6\n7 8 9\n", "line 3: expected 3 values but found fewer"),
        (COMMA_ROWS + "1.5;2\n", f"mixes decimal.*1.5 on line {LATE_LINE}"),
        (COMMA_ROWS + "1.500;2\n", f"mixes decimal.*1.500 on line {LATE_LINE}"),
        (POINT_ROWS + '"1,500",2\n', f"mixes decimal.*1,500 on line {LATE_LINE}"),
        (POINT_ROWS + "1,5,2\n", f"line {LATE_LINE}: expected 2 values but found more"),
        (POINT_ROWS + "1,5,2,5\n", f"line {LATE_LINE}"),
    ],
    ids=lambda value: str(value)[-30:],
)
def test_read_table_names_the_cause_of_an_ambiguous_file(tmp_path, contents, cause):
    with pytest.raises(InputError, match=cause):
        load_table(tmp_path, contents).get_numbers(["x", "y"])


def test_read_table_decodes_strictly(tmp_path):
    with pytest.raises(InputError, match="not utf-8 text"):
        load_table(tmp_path, CLEAN.encode("cp1252"), encoding="utf-8")


@pytest.mark.parametrize(("number_format", "step"), [("%.2f", 0.01), ("%.4e", None), (None, None)])
def test_table_reports_a_fixed_rounding_step(tmp_path, rng, number_format, step):
    frame = pd.DataFrame(rng.normal(size=(50, 2)), columns=["x", "y"])
    table = load_table(tmp_path, frame.to_csv(float_format=number_format))
    assert table.get_rounding_step(["x", "y"]) == step


def test_read_table_asks_which_of_several_sheets_to_read(tmp_path):
    with pd.ExcelWriter(path := tmp_path / "a.xlsx") as writer:
        for scale, name in enumerate(["left", "right"], 1):
            frame = pd.DataFrame(scale * np.array(VALUES), columns=["x", "y"])
            frame.to_excel(writer, sheet_name=name, index=False, startrow=3, startcol=2)
    with pytest.raises(InputError, match="--sheet: left, right"):
        read_table(path, ReadOptions())
    table = read_table(path, ReadOptions(sheet="right"))
    np.testing.assert_array_equal(table.get_numbers(["x", "y"]), 2 * np.array(VALUES))
    assert (table.cells.index[0], table.omitted) == (5, ("sheet left",))
