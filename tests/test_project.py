"""Properties of the project's files as a whole. import-linter checks the layers."""

import json
import re
import subprocess
import sys
import tomllib

import pytest

from lieflow.workflow.paths import PROJECT_DIRECTORY
from lieflow.workflow.source_hash import read_notebook_code

NOTEBOOKS = sorted(PROJECT_DIRECTORY.glob("notebooks/*.ipynb"))


def read_pins(name):
    text = (PROJECT_DIRECTORY / "envs" / name).read_text()
    return set(re.findall(r"([\w.-]+)==(\S+)", text))


def test_conda_environment_repeats_lock_file():
    project = tomllib.loads((PROJECT_DIRECTORY / "pyproject.toml").read_text())["project"]
    required = {re.match(r"[\w.-]+", line)[0].replace(".", "-") for line in project["dependencies"]}
    assert required <= set(dict(read_pins("conda.yaml")))
    assert read_pins("conda.yaml") <= read_pins("requirements.txt")


def test_environments_share_python_version():
    version = (PROJECT_DIRECTORY / ".python-version").read_text().strip()
    assert f'requires-python = ">={version}"' in (PROJECT_DIRECTORY / "pyproject.toml").read_text()
    assert f"- python={version}\n" in (PROJECT_DIRECTORY / "envs/conda.yaml").read_text()


def test_command_and_planning_import_no_numerical_library():
    script = (
        "import sys, lieflow.cli, lieflow.workflow.plan; lieflow.workflow.plan.Plan({}, None);"
        "print({'torch', 'pandas', 'scipy'} & set(sys.modules))"
    )
    assert subprocess.check_output([sys.executable, "-c", script], text=True) == "set()\n"


@pytest.mark.parametrize("path", NOTEBOOKS, ids=lambda path: path.stem)
def test_notebook_has_no_outputs_and_only_calls_plots(path):
    assert not any(cell.get("outputs") for cell in json.loads(path.read_text())["cells"])
    imported = set(re.findall(r"^(?:from|import) (\S+)", read_notebook_code(path), re.MULTILINE))
    imported.remove("lieflow.workflow.figure_context")
    assert {module.rpartition(".")[0] for module in imported} == {"lieflow.reporting.plots"}
