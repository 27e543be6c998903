"""The report, as one self-contained HTML file."""

import base64
import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path

import pandas as pd
from jinja2 import Environment, StrictUndefined
from markdown_it import MarkdownIt
from markupsafe import Markup

from lieflow.reporting.claims.table import CAPTION, format_runs

TEMPLATE_PATH = Path(__file__).with_name("page.html")


@dataclass(frozen=True)
class ReportFigure:
    """A figure's caption and PNG file."""

    caption: str
    png_path: Path


@dataclass(frozen=True)
class ReportSection:
    """One paper's Markdown tables and figures, by name. `title` is its `paper` in the claims."""

    title: str
    tables: Mapping[str, Path]
    figures: Mapping[str, ReportFigure]


def render_report(
    sections: Sequence[ReportSection],
    claims: pd.DataFrame,
    preset: str,
    seed_count: int,
    provenance: Mapping[str, str],
    config_text: str,
) -> str:
    """Return the HTML page, with its images embedded.

    Parameters
    ----------
    sections
        One per paper.
    claims
        The result of `build_claims_table`.
    preset, seed_count
        The settings of the runs in the tables and figures.
    provenance
        The result of `collect_provenance`.
    config_text
        The resolved config, as YAML.
    """
    environment = Environment(autoescape=True, undefined=StrictUndefined)
    environment.filters |= {
        "heading": _format_heading,
        "markdown": render_markdown,
        "data_url": _encode_data_url,
    }
    template = environment.from_string(TEMPLATE_PATH.read_text(encoding="utf-8"))
    return template.render(
        sections=sections,
        claims=claims.to_dict("records"),
        claims_caption=CAPTION,
        format_runs=format_runs,
        preset=preset,
        seed_count=seed_count,
        provenance=provenance,
        config_text=config_text,
    )


def render_markdown(path: Path) -> Markup:
    """Return the Markdown file as HTML. Raw HTML in the file is escaped."""
    parser = MarkdownIt("commonmark", {"html": False}).enable("table")
    return Markup(parser.render(path.read_text(encoding="utf-8")))


def _encode_data_url(png_path: Path) -> str:
    return f"data:image/png;base64,{base64.b64encode(png_path.read_bytes()).decode()}"


def _format_heading(name: str) -> str:
    """Convert `table2a` to `Table 2a`."""
    words = re.sub(r"(table|figure)(?=\d)", r"\1 ", name).replace("_", " ")
    return words.capitalize().replace("Rlf", "RLF").replace("c4", "C4")
