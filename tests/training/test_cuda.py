"""Tests that need a GPU. Under `make test-gpu` they fail without one; otherwise they skip."""

import os
from dataclasses import replace

import numpy as np
import pytest
import torch
import yaml
from torch import nn

import lieflow
from lieflow.api import train_method
from lieflow.config.base import merge_config, parse_settings
from lieflow.config.views import ViewsConfig
from lieflow.data.images.datasets.digits import generate_glyphs
from lieflow.groups.targets import build_target_group
from lieflow.metrics.elements import compute_precision
from lieflow.training import Objective, Trainer
from lieflow.training.step import TrainingStep
from lieflow.views.training import train_model

pytestmark = pytest.mark.skipif(
    not torch.cuda.is_available() and os.environ.get("LIEFLOW_TEST_GPU") != "required",
    reason="needs a CUDA GPU",
)
DEVICE = "cuda"
TET = build_target_group(finite="T")
STEP_COUNT = 12


class ShortTrainer(Trainer):
    """Takes `STEP_COUNT` steps in each stage, and records whether they replayed a graph."""

    def train(self, model, objectives, steps):
        step = TrainingStep(objectives, STEP_COUNT, False, self.cuda_graph)
        for _ in range(STEP_COUNT):
            step.run_step()
        is_graphed = getattr(step.update, "graph", None) is not None
        self.losses.append((is_graphed, step.loss_sums.tolist()))


def assert_graph_matches_eager(fit_model, tolerance):
    graphed, eager = ShortTrainer(), ShortTrainer(cuda_graph=False)
    fit_model(graphed)
    fit_model(eager)
    assert graphed.losses
    for (is_graphed, actual), (_, expected) in zip(graphed.losses, eager.losses, strict=True):
        assert is_graphed
        assert actual == pytest.approx(expected, rel=tolerance)


@pytest.fixture
def clouds(rng):
    return rng.normal(size=(4, 3)) @ TET.draw(5000, rng).mT


@pytest.mark.parametrize(
    ("preset", "method", "dataset", "hypothesis"),
    [
        ("default", "lieflow", "arrow", "GL2_L"),
        *[("default", m, "tetrahedron", "SO3") for m in ("lieflow", "liegan", "augerino", "sgm")],
        ("default", "liegan_tuned", "tetrahedron", "SO3"),
        *[("paper", "lieflow", "arrow", hypothesis) for hypothesis in ("SO2", "GL2_M")],
        ("paper", "lieflow", "furniture", "SO3"),
        ("paper", "liegan", "tetrahedron", "SO3"),
    ],
)
def test_symmetry_graph_matches_eager(preset, method, dataset, hypothesis, clouds, resolve_preset):
    resolved = resolve_preset(preset, method, dataset)
    clouds = clouds if hypothesis == "SO3" else clouds[..., :2]
    assert_graph_matches_eager(
        lambda trainer: train_method(clouds, hypothesis, **resolved, trainer=trainer), 1e-3
    )


@pytest.mark.parametrize("preset", ["default", "paper"])
@pytest.mark.parametrize("method", ["nft", "rlf", "regression", "spatialvae", "giae", "lga", "enr"])
def test_view_graph_matches_eager(preset, method, presets, rng, request):
    defaults = yaml.safe_load((request.config.rootpath / "workflow/config/views.yaml").read_text())
    config = parse_settings(ViewsConfig, merge_config(defaults, presets[preset])["views"])
    kind, settings = (
        getattr(config.resolve_method(method, "glyphs"), k) for k in ("kind", "settings")
    )
    data, device = generate_glyphs(20, 28, rng), torch.device(DEVICE)
    assert_graph_matches_eager(
        lambda trainer: train_model(data, kind, settings, seed=0, device=device, trainer=trainer),
        0.05,  # the backward passes of convolutions are not deterministic
    )


def test_loss_with_host_state_or_synchronisation_stays_eager(caplog):
    model, calls = nn.Linear(1, 1).to(DEVICE), []

    def compute_loss():
        calls.append(model.bias.item())
        return model.bias.square().sum()

    objective = Objective(compute_loss, list(model.parameters()), 0.1)
    Trainer().train(model, [objective], 10)
    assert "synchronises" not in caplog.text
    Trainer().train(model, [replace(objective, capturable=True)], 10)
    assert "synchronises" in caplog.text
    assert len(calls) == 20


@pytest.mark.parametrize(("first", "second"), [(DEVICE, DEVICE), (DEVICE, "cpu"), ("cpu", DEVICE)])
def test_training_resumes_on_any_device(first, second, clouds, resolve_preset, tmp_path, caplog):
    class InterruptedTrainer(Trainer):
        def _save_stage(self, model, training_step, seconds):
            if training_step.index == 250:
                super()._save_stage(model, training_step, seconds)
                raise KeyboardInterrupt

    def fit_model(device, trainer):
        resolved = resolve_preset("default", "lieflow", steps=600)
        return train_method(clouds, "SO3", **resolved, device=device, trainer=trainer)

    with pytest.raises(KeyboardInterrupt):
        fit_model(first, InterruptedTrainer(tmp_path, checkpoint_seconds=0))
    caplog.set_level("INFO")
    model = fit_model(second, Trainer(tmp_path, snapshot_count=2))
    assert "resuming stage 1 from step 250" in caplog.text
    assert list(model.history["snapshots"]) == [300, 600]
    model.save(tmp_path / "model.pt")
    samples = lieflow.load(tmp_path / "model.pt", first).sample(clouds, 500)
    assert compute_precision(samples, TET) < 0.05
    if first == second:
        expected = fit_model(first, Trainer()).sample(clouds, 500)
        np.testing.assert_allclose(samples, expected, atol=1e-3)
