"""The examples of the current and the released manual, run in a copy of the project."""

import io
import re
import runpy
import shlex
import sys
from contextlib import redirect_stdout
from pathlib import Path

import pandas as pd
import pytest
from markdown_it import MarkdownIt
from utils import (
    copy_project,
    run_command,
)

from lieflow.config.loading import read_yaml
from lieflow.workflow.paths import PROJECT_DIRECTORY

PAGES = [PROJECT_DIRECTORY / "README.md", *sorted(PROJECT_DIRECTORY.glob("docs/*.md"))]
RELEASE_MANUAL = PROJECT_DIRECTORY / "tests/formats/manual-1"
RUN_IN_FULL = ["wedges", "quaternions"]  # other targets get a dry run, as test_smoke.py makes them


def run_line(line, directory):
    program, *arguments = shlex.split(line, comments=True)
    program = Path(program).name
    if program == "make":
        return run_command(["make", "--dry-run", *arguments], PROJECT_DIRECTORY)
    if program == "snakemake" or arguments[0] == "reproduce":
        arguments += ["--config", "preset=smoke"] if arguments[0] in RUN_IN_FULL else ["--dry-run"]
    return run_command([Path(sys.executable).with_name(program), *arguments], directory)


def list_blocks(page):
    """Return the language, the code and the expected output of each block.

    The output is the `text` block that directly follows it, if any.
    """
    tokens = MarkdownIt().parse(page.read_text())
    return [
        (token.info, token.content, following.content if following.info == "text" else "")
        for token, following in zip(tokens, [*tokens[1:], tokens[0]], strict=True)
        if token.type == "fence"
    ]


def split_numbers(line):
    parts = re.split(r"(?<![\w.])(-?\d+\.\d+(?:e-?\d+)?)", " ".join(line.split()))
    return [float(part) if index % 2 else part for index, part in enumerate(parts)]


def assert_output_matches(output, expected):
    """Words and integers must be equal. Other numbers depend on the processor through training."""
    actual_lines = [split_numbers(line) for line in output.splitlines()]
    for line in expected.splitlines():
        parts = split_numbers(line)
        parts[1::2] = [pytest.approx(number, rel=0.15, abs=0.02) for number in parts[1::2]]
        assert parts in actual_lines, output


def run_examples(page, directory):
    """A block that opens with a comment of one word is a file of that name."""
    copy_project(directory)
    namespace = {}
    for language, code, expected_output in list_blocks(page):
        with redirect_stdout(io.StringIO()) as output:
            if file_name := re.match(r"# (\S+)\n", code):
                (directory / file_name[1]).write_text(code)
            elif language == "python":
                exec(code, namespace)
            elif language == "sh":
                for line in code.splitlines():
                    print(run_line(line, directory))
        if page in PAGES and language in ("python", "sh"):
            assert_output_matches(output.getvalue(), expected_output)


def list_changed_release_pages():
    """The examples that the manual still has verbatim are run as part of it."""
    current = {block[:2] for page in PAGES for block in list_blocks(page)}
    pages = sorted(RELEASE_MANUAL.glob("*.md"))
    return [page for page in pages if any(block[:2] not in current for block in list_blocks(page))]


@pytest.mark.parametrize(
    "page", PAGES + list_changed_release_pages(), ids=lambda page: f"{page.parent.name}-{page.stem}"
)
def test_page_examples_run(page, tmp_path, monkeypatch, fork_server):
    monkeypatch.chdir(tmp_path)
    run_examples(page, tmp_path)


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.stem)
def test_page_links_resolve(page):
    for path, anchor in re.findall(r"\]\((?!http)([^)#]*)#?([^)]*)\)", page.read_text()):
        linked = page.parent / path if path else page
        assert linked.exists()
        if anchor:
            headings = re.findall(r"^#+ (.*)", linked.read_text().lower(), re.MULTILINE)
            assert anchor in [re.sub(r"[^\w -]", "", h).replace(" ", "-") for h in headings]


def test_api_reference_matches_docstrings():
    render_page = runpy.run_path(PROJECT_DIRECTORY / "docs/generate.py")["render_api_reference"]
    assert (PROJECT_DIRECTORY / "docs/api.md").read_text() == render_page(), "run `make docs`"


def test_readme_table_matches_reference_run():
    runs = pd.read_csv(PROJECT_DIRECTORY / "results/reference/tables/headline.csv")
    assert runs["seed"].nunique() == 3
    means = runs.groupby(["target", "condition", "method"]).mean(numeric_only=True)
    table = read_yaml(PROJECT_DIRECTORY / "config.yaml")["tables"]["headline"]
    for column in table["columns"]:
        scores = means.loc[column["target"], column.get("condition", "clean")]
        values = [
            scores["paper_w1"]["lieflow"],
            *scores["w1"][["lieflow", "lieflow_pooled", "align"]],
            scores["w1_floor"]["lieflow"],
        ]
        cells = " | ".join("" if pd.isna(value) else f"{value:.3f}" for value in values)
        assert f"| {column['label']} | {cells} |" in PAGES[0].read_text()
