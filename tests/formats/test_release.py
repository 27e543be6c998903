"""Files and baselines from the released commit 863551d. See `generate_release_models.py`."""

import shutil
import sys
from pathlib import Path

import numpy as np
import pytest
import torch

import lieflow
import lieflow.baselines
from lieflow.api import train_method
from lieflow.config import symmetry
from lieflow.errors import InputError
from lieflow.views.training import TrainedModel

RELEASE_DIRECTORY = Path(__file__).parent / "release"
SYMMETRY_PATHS = sorted(RELEASE_DIRECTORY.glob("symmetry/*.pt"))
VIEW_PATHS = sorted(RELEASE_DIRECTORY.glob("views/*.pt"))
OUTPUTS = dict(np.load(RELEASE_DIRECTORY / "outputs.npz"))


def test_release_directory_has_model_for_each_output():
    names = {path.stem for path in SYMMETRY_PATHS + VIEW_PATHS}
    assert names == {key.partition(".")[0] for key in OUTPUTS}


@pytest.mark.parametrize("path", SYMMETRY_PATHS, ids=lambda path: path.stem)
def test_symmetry_model_gives_stored_samples(path):
    model = lieflow.load(path, "cpu")
    samples = model.sample(OUTPUTS[f"{path.stem}.clouds"], 16, seed=0)
    np.testing.assert_allclose(samples, OUTPUTS[f"{path.stem}.samples"], atol=1e-3, rtol=1e-3)
    assert model.history["losses"] == []


@pytest.mark.parametrize("path", VIEW_PATHS, ids=lambda path: path.stem)
def test_view_model_gives_stored_prediction(path, monkeypatch):
    monkeypatch.setattr(torch.cpu, "get_capabilities", dict)  # no bfloat16, as when stored
    model = TrainedModel.load(path, torch.device("cpu")).model
    source, rotation = (torch.tensor(OUTPUTS[f"{path.stem}.{k}"]) for k in ("source", "rotation"))
    predicted = model(source, rotation).detach()
    np.testing.assert_allclose(predicted, OUTPUTS[f"{path.stem}.predicted"], atol=2e-5, rtol=1e-4)


def test_trained_model_samples_c4():
    arrow = np.load(RELEASE_DIRECTORY.parent / "cloud-1.npy")
    samples = lieflow.load(RELEASE_DIRECTORY.parent / "model-1.pt", "cpu").sample(arrow, 200)
    assert np.median(np.abs(np.linalg.matrix_power(samples, 4) - np.eye(2)).max((1, 2))) < 0.15
    assert len(np.unique(samples.round() + 0.0, axis=0)) >= 4


def test_released_augerino_works_as_custom_baseline(tmp_path, monkeypatch, rng):
    shutil.copy(RELEASE_DIRECTORY / "augerino.py.txt", tmp_path / "custom.py")
    monkeypatch.setattr(lieflow.baselines, "__path__", [*lieflow.baselines.__path__, str(tmp_path)])
    monkeypatch.setattr(symmetry, "list_baselines", lambda: ("augerino", "custom"))
    clouds = rng.normal(size=(60, 4, 3))
    builtin = lieflow.fit(clouds, method="augerino", encoder="points", steps=5, device="cpu")
    settings = dict(builtin.origin["settings"])
    del settings["encoder"], settings["steerable"], settings["feature_noise"]
    builtin = train_method(clouds, "SO3", "augerino", settings, device="cpu")
    train_method(clouds, "SO3", "custom", settings, device="cpu").save(tmp_path / "model.pt")
    custom = lieflow.load(tmp_path / "model.pt", "cpu")
    assert type(custom) is sys.modules["lieflow.baselines.custom"].METHOD
    np.testing.assert_array_equal(custom.sample(clouds, 9), builtin.sample(clouds, 9))
    with pytest.raises(InputError, match="Unknown keyword 'sed'"):
        custom.sample(clouds, 9, sed=1)
    with pytest.raises(InputError, match="unexpected keyword argument 'rewrd'"):
        train_method(clouds, "SO3", "custom", settings | {"rewrd": 1})
