"""Bad input stops the workflow early, with a message."""

import re
import zipfile

import pytest
from utils import find_files, run_snakemake, write_small_config

from lieflow.errors import InputError
from lieflow.workflow.notebooks import execute_notebook


def test_mesh_without_faces_stops_run_before_training(tmp_path):
    write_small_config(tmp_path)
    (tmp_path / "data").mkdir()
    with zipfile.ZipFile(tmp_path / "data/ModelNet10.zip", "w") as archive:
        archive.writestr("ModelNet10/bed/train/bed_0001.off", "OFF\n1 0 0\n0 0 0\n")
    assert re.search(r"bed_0001\.off.* no faces", run_snakemake(tmp_path, "small", fails=True))
    assert not find_files(tmp_path, "train.log")


def test_mistyped_key_gives_message_without_traceback(tmp_path):
    output = run_snakemake(tmp_path, config=["seed=3"], fails=True)
    assert "unknown key 'seed'. Did you mean 'seeds'?" in output
    assert "Traceback" not in output


def test_mistyped_target_gets_suggestion(tmp_path):
    output = run_snakemake(tmp_path, "tabel1", "--dry-run", fails=True)
    assert "Unknown target 'tabel1'. Did you mean 'table1'?" in output


def test_diverged_training_fails_its_job(tmp_path):
    write_small_config(tmp_path)
    diverging = "methods={lieflow: {settings: {optimiser: {learning_rate: 1.0e+30}}}}"
    output = run_snakemake(tmp_path, "small", config=[diverging], fails=True)
    assert re.search("train failed: .*learning_rate", "\n".join(output.splitlines()[-8:]))
    assert '"arguments"' not in output
    assert not find_files(tmp_path, "model.pt")


def test_execute_notebook_rejects_undeclared_parameter(tmp_path):
    with pytest.raises(InputError, match=r"'figur'\. Did you mean 'figure'"):
        execute_notebook("angles", {"figur": "figure2"}, tmp_path / "executed.ipynb")
