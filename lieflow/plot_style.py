"""The style of every figure."""

import textwrap
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import matplotlib.pyplot as plt
import seaborn as sns
from matplotlib.figure import Figure

from lieflow.io import write_atomically

COLUMN_WIDTH, PAGE_WIDTH = 3.4, 7.0  # inches; at these widths the text is 7 to 8 points
SUMMARY_WIDTH, SUMMARY_LINE_LENGTH = 8.4, 135  # inches, and the characters that fit
SUMMARY_ROW_HEIGHT = 0.12  # inches
PALETTE = sns.color_palette("colorblind")
GREY = "0.55"
RC_PARAMS = {
    "axes.labelsize": 8,
    "axes.spines.right": False,
    "axes.spines.top": False,
    "axes.titlesize": 8,
    "figure.constrained_layout.use": True,
    "figure.labelsize": 8,
    "figure.titlesize": 8,
    "font.size": 8,
    "image.cmap": "viridis",
    "legend.fontsize": 7,
    "legend.frameon": False,
    "legend.title_fontsize": 7,
    "pdf.fonttype": 42,
    "savefig.dpi": 200,
    "text.parse_math": False,  # labels come from the config, and a $ in one is literal
    "xtick.labelsize": 7,
    "ytick.labelsize": 7,
}


def use_style() -> None:
    """Set matplotlib's global style."""
    sns.set_theme(context="paper", style="ticks", palette=PALETTE, rc=RC_PARAMS)


def create_subplots(
    row_count: int, column_count: int, height: float, width: float = PAGE_WIDTH, **options: Any
) -> tuple[Figure, Any]:
    """Return a styled figure and its (row_count, column_count) array of axes.

    `height` and `width` are in inches. `options` go to `matplotlib.pyplot.subplots`.
    """
    use_style()
    return plt.subplots(row_count, column_count, figsize=(width, height), squeeze=False, **options)


@contextmanager
def create_summary_figure(summary: str, height: float) -> Iterator[Figure]:
    """Yield a figure with the title `summary`. Matplotlib's global style is restored afterwards.

    `height` is in inches. The figure grows by each row that wrapping adds to the title.
    """
    lines = summary.splitlines()
    title = "\n".join(
        textwrap.fill(line, SUMMARY_LINE_LENGTH, subsequent_indent=" " * 9) for line in lines
    )
    height += SUMMARY_ROW_HEIGHT * (len(title.splitlines()) - len(lines))
    with plt.rc_context():
        use_style()
        figure = Figure(figsize=(SUMMARY_WIDTH, height))
        figure.suptitle(title, x=0.01, ha="left", family="monospace", fontsize=7)
        yield figure
        figure.draw_without_rendering()  # ticks are created late, with the style of that moment


def save_figure(figure: Figure, path: Path) -> None:
    """Write `figure` atomically, in the format of the suffix of `path`."""
    with write_atomically(path) as temporary_path:
        figure.savefig(temporary_path)
