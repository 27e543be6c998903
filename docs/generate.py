"""Write the generated parts of the manual: `make docs`. The rule graph needs Graphviz."""

import re
import subprocess
import sys
from pathlib import Path

import griffe
from griffe2md import ConfigDict, render_object_docs

DOCS_DIRECTORY = Path(__file__).parent
API_NAMES = (
    *("discover", "Symmetry", "fit", "load", "method.Method"),
    "views.prediction.ViewPredictor",
    *("data.readers.read_clouds", "training.Trainer", "training.Objective", "InputError"),
)
API_HEADER = "# API reference\n\n`make docs` generates this page from the docstrings.\n\n"
API_OPTIONS: ConfigDict = {
    "summary": False,
    "show_if_no_docstring": False,
    "show_bases": False,
    "show_root_members_full_path": False,
    "show_object_full_path": False,
    "inherited_members": False,
    "members_order": "source",
}


def render_api_reference() -> str:
    """Return the Markdown of `API_NAMES`, without links to objects that have no page."""
    package = griffe.load("lieflow", search_paths=[DOCS_DIRECTORY.parent], docstring_parser="numpy")
    text = "\n".join(render_object_docs(package[name], API_OPTIONS) for name in API_NAMES)
    text = re.sub(r"\[([^][]+)\]\(#[^)]*\)", r"\1", text)
    text = re.sub(r"\*\*(\*\*?)(\w+)\*\*", r"**`\1\2`**", text)  # *args and **keywords
    text = text.replace("```python", "```py")  # the tests run `python` blocks as examples
    return API_HEADER + re.sub(r"\n\s*\n", "\n\n", text).strip() + "\n"


def write_rule_graph(path: Path) -> None:
    """Draw Snakemake's rule graph of `all`, without the rules that only copy or name results."""
    command = [sys.executable, "-m", "snakemake", "all", "--rulegraph"]
    graph = subprocess.check_output(command, cwd=DOCS_DIRECTORY.parent, text=True)
    hidden_ids = "|".join(re.findall(r'(\d+)\[label = "(?:all|publish)"', graph))
    graph = re.sub(rf"^\s*(\d+ -> )?({hidden_ids})\b.*\n", "", graph, flags=re.MULTILINE)
    command = ["dot", "-Tpng", "-Gdpi=110", "-Gmargin=0.1", "-o", str(path)]
    subprocess.run(command, input=graph, text=True, check=True)


if __name__ == "__main__":
    (DOCS_DIRECTORY / "api.md").write_text(render_api_reference(), encoding="utf-8")
    write_rule_graph(DOCS_DIRECTORY / "rules.png")
