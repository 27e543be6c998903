"""One table as CSV, Markdown and LaTeX. Labels and captions stay plain text in each format."""

import re
from pathlib import Path

import pandas as pd

from lieflow.io import write_text
from lieflow.reporting.tables.latex import escape_latex

type Layout = list[list[str]]
"""The cells of a table, row by row. The first row is the header."""

NOT_RUN = "not run"
# Columns of names, which may look like numbers or missing values: `2024`, `NA`.
NAME_COLUMNS = ("dataset", "target", "method", "condition", "time_schedule", "preset")
FORMULA_START = re.compile(r"^(?=\s*[=+\-@]|[\t\r])")
LATEX_TEMPLATE = r"""% Needs \usepackage{{adjustbox, booktabs}}
\begin{{table*}}
\centering
\caption{{{caption}}}
\begin{{adjustbox}}{{max width=\linewidth}}
{tabular}\end{{adjustbox}}
\end{{table*}}
"""


class Bold(str):
    """A cell that holds the best value of its column."""


def format_cell(values: pd.Series, spec: str = ".3f", best: float | None = None) -> str:
    """Format the mean of `values`, and their standard deviation if there are several.

    Parameters
    ----------
    values
        One value per seed. If all are NaN, the cell is empty.
    spec
        The format specification of both numbers.
    best
        The best mean of the column. The cell is `Bold` if its mean rounds to the same digits.
    """
    if values.isna().all():
        return ""
    mean = format(values.mean(), spec)
    text = f"{mean} ± {values.std():{spec}}" if values.count() > 1 else mean
    return Bold(text) if best is not None and mean == format(best, spec) else text


def format_seed_note(seed_counts: pd.Series) -> str:
    """Return the sentence of a caption that explains `format_cell`, from each cell's seed count."""
    low, high = seed_counts.min(), seed_counts.max()
    if not high > 1:
        return "No runs." if seed_counts.empty else "One seed."
    return f"Mean ± standard deviation over {high if low == high else f'{low} to {high}'} seeds."


def format_markdown(layout: Layout, caption: str) -> str:
    """Return `caption` and `layout` as a paragraph and a GitHub-flavoured Markdown table."""
    header, *rows = ([_escape_markdown(cell) for cell in row] for row in layout)
    table = pd.DataFrame(rows, columns=header).to_markdown(index=False, disable_numparse=True)
    # A list marker or a heading marker has a meaning only at the start of a line.
    paragraph = re.sub(r"^(\d*)([#+\-.)])", r"\1\\\2", _escape_markdown(caption))
    return f"{paragraph}\n\n{table}\n"


def format_latex(layout: Layout, caption: str, column_format: str | None = None) -> str:
    """Return a `table*` environment. By default, all columns but the first are right-aligned."""
    header, *rows = ([_format_latex_cell(cell) for cell in row] for row in layout)
    styler = pd.DataFrame(rows, columns=header).style.hide(axis="index")
    column_format = column_format or "l" + "r" * (len(header) - 1)
    tabular = styler.to_latex(column_format=column_format, hrules=True)
    return LATEX_TEMPLATE.format(caption=escape_latex(caption), tabular=tabular)


def format_csv(table: pd.DataFrame) -> str:
    """Return `table` as CSV. Text that a spreadsheet would evaluate gets a leading apostrophe."""
    escaped = table.replace(FORMULA_START, "'", regex=True)
    return escaped.to_csv(index=False, float_format="%.6g", lineterminator="\n")


def write_table(csv_path: Path, table: pd.DataFrame, layout: Layout, caption: str) -> None:
    """Write `table` to `csv_path`, and `layout` with `caption` to the .md and .tex of that stem."""
    write_text(csv_path, format_csv(table))
    write_text(csv_path.with_suffix(".md"), format_markdown(layout, caption))
    write_text(csv_path.with_suffix(".tex"), format_latex(layout, caption))


def read_table(csv_path: Path) -> pd.DataFrame:
    """Read a CSV file that `write_table` wrote. Only an empty cell is a missing value."""
    return pd.read_csv(
        csv_path, dtype=dict.fromkeys(NAME_COLUMNS, str), keep_default_na=False, na_values=""
    )


def _escape_markdown(text: str) -> str:
    escaped = re.sub(r"[\\`*_\[\]<>|&$~]", r"\\\g<0>", " ".join(text.split()))
    return f"**{escaped}**" if isinstance(text, Bold) else escaped


def _format_latex_cell(text: str) -> str:
    return rf"\textbf{{{escape_latex(text)}}}" if isinstance(text, Bold) else escape_latex(text)
