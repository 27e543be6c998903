import json
import subprocess
import sys
from pathlib import Path

import pytest

from lieflow.config.figures import FIGURE_OPTIONS, parse_figure_options
from lieflow.errors import InputError

NOTEBOOK_DIRECTORY = Path(__file__).parents[2] / "notebooks"


def test_figure_options_cover_every_notebook():
    assert set(FIGURE_OPTIONS) == {path.stem for path in NOTEBOOK_DIRECTORY.glob("*.ipynb")}


@pytest.mark.parametrize(
    ("notebook", "options", "message"),
    [
        ("progression", {"step": 3}, "Did you mean 'steps'"),
        ("progression", {"steps": 0}, "options.steps"),
        ("scalar_flow", {"view": "phase"}, "Did you mean 'phases'"),
        ("scalar_flow", {}, "'view' is required"),
        ("mollweide", {"steps": 3}, "unknown key 'steps'"),
    ],
)
def test_parse_figure_options_rejects_invalid_option(notebook, options, message):
    with pytest.raises(InputError, match=message):
        parse_figure_options(notebook, options)


def test_parse_figure_options_accepts_custom_notebook():
    assert parse_figure_options("custom", {"bins": 3}) == {"bins": 3}


def test_data_notebooks_do_not_import_models():
    sources = [
        "".join(cell["source"])
        for name in ("datasets", "schedule_densities")
        for cell in json.loads((NOTEBOOK_DIRECTORY / f"{name}.ipynb").read_text())["cells"]
        if cell["id"] == "imports"
    ]
    script = "\n".join([*sources, "import sys; print('lieflow.flow.model' in sys.modules)"])
    assert subprocess.check_output([sys.executable, "-c", script], text=True) == "False\n"
