import csv
import shutil
import subprocess

import numpy as np
import pandas as pd
import pytest

from lieflow.reporting.html import render_markdown
from lieflow.reporting.tables.formats import Bold, format_cell, read_table, write_table
from lieflow.reporting.tables.latex import COMMANDS, escape_latex

MARKUP = r"<script>a|b</script> \input{x} 5% *c* [d](e)"
DOCUMENT = r"""\documentclass{article}\usepackage{adjustbox, booktabs}
\tracinglostchars=3 \begin{document}\listoftables\input{table}\end{document}"""


@pytest.fixture
def compile_table(tmp_path):
    if not shutil.which("pdflatex"):
        pytest.skip("needs pdflatex: install texlive-latex-extra")
    if not subprocess.run(["kpsewhich", "adjustbox.sty"], capture_output=True).stdout:
        pytest.skip("needs the LaTeX package adjustbox: install texlive-latex-extra")

    def run_pdflatex(layout, caption):
        write_table(tmp_path / "table.csv", pd.DataFrame(), layout, caption)
        (tmp_path / "main.tex").write_text(DOCUMENT)
        command = ["pdflatex", "-halt-on-error", "-interaction=nonstopmode", "main.tex"]
        for _ in range(2):  # the second pass reads the caption back from the list of tables
            process = subprocess.run(command, cwd=tmp_path, capture_output=True, timeout=120)
            assert process.returncode == 0, process.stdout[-1500:]
        return tmp_path / "main.pdf"

    return run_pdflatex


def test_latex_compiles_unicode_labels(compile_table):
    labels = ["σ ≤ 0.1", "π/2 Å → × 90°", "Érdős, Wałęsa «a»", "ℝ³ C₄ 中 Ж 😀", "[a]", "*b", MARKUP]  # noqa: RUF001
    layout = [["", "", "W1"], *([label, Bold(label), "0.1 ± 0.2"] for label in labels)]
    assert compile_table(layout, " ".join([*labels, 'a\n\nb\x00 "#_^~&'])).exists()


def test_latex_compiles_every_character(compile_table):
    characters = [chr(code) for code in sorted({*range(0x2200), *COMMANDS})]
    rows = ["".join(characters[start : start + 50]) for start in range(0, len(characters), 50)]
    assert compile_table([["Label"], *([row] for row in rows)], "Caption").exists()


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("中", "{[U+4E2D]}"),
        ("10⁴", r"10\textsuperscript{4}"),
        ("e\u0301", r"{\'e}"),
        ("--seed", "-{}-seed"),
        (r"\x%", r"{\textbackslash}x{\%}"),
    ],
)
def test_escape_latex_preserves_meaning(text, expected):
    assert escape_latex(text) == expected


@pytest.mark.parametrize("caption", [MARKUP, "# One", "- two", "3. Three"])
def test_markdown_renders_user_text_literally(tmp_path, caption):
    write_table(tmp_path / "t.csv", pd.DataFrame(), [["Method", "W1"], [MARKUP, "0.10"]], caption)
    html = str(render_markdown(tmp_path / "t.md")).replace("&lt;", "[lt]").replace("&gt;", "[gt]")
    escaped = [text.replace("<", "[lt]").replace(">", "[gt]") for text in (caption, MARKUP)]
    assert html.startswith(f"<p>{escaped[0]}</p>")
    assert f">{escaped[1]}</td>" in html


def test_csv_escapes_formulas_but_not_numbers(tmp_path):
    texts = ["=1+1", "+a", "-a", "@SUM(A1)", " =1", "\ta", "a=1"]
    write_table(tmp_path / "t.csv", pd.DataFrame({"note": texts, "gain": -1.5}), [["a"]], "")
    with (tmp_path / "t.csv").open() as file:
        _, *rows = csv.reader(file)
    assert rows == [[f"'{text}", "-1.5"] for text in texts[:-1]] + [["a=1", "-1.5"]]


@pytest.mark.parametrize("name", ["007", "NA", "None"])
def test_read_table_preserves_names(tmp_path, name):
    write_table(tmp_path / "t.csv", pd.DataFrame({"dataset": [name], "w1": np.nan}), [["a"]], "")
    table = read_table(tmp_path / "t.csv")
    assert table["dataset"][0] == name
    assert np.isnan(table["w1"][0])


@pytest.mark.parametrize(
    ("values", "expected"), [([1, 3], "2.000 ± 1.414"), ([0.5], "0.500"), ([np.nan], "")]
)
def test_format_cell_shows_mean_and_deviation(values, expected):
    assert format_cell(pd.Series(values)) == expected


def test_format_cell_bolds_ties_after_rounding():
    assert isinstance(format_cell(pd.Series([0.1004]), best=0.1001), Bold)
    assert not isinstance(format_cell(pd.Series([0.1011]), best=0.1001), Bold)
