import logging
import math

import numpy as np
import pytest
import torch
from torch import nn

from lieflow.api import train_method
from lieflow.training import Objective, Trainer
from lieflow.training.batches import BatchSampler

CLOUDS = np.random.default_rng(0).normal(size=(60, 5, 3))
# They have no effect with `encoder: points`.
STEERABLE_KEYS = {
    "steerable",
    "feature_noise",
    "bag_network",
    "restarts",
    "denoising_steps",
    "denoising_time",
}


class InterruptedTrainer(Trainer):
    """Raises KeyboardInterrupt after its seventh checkpoint."""

    remaining_saves = 7

    def _save_stage(self, *arguments):
        super()._save_stage(*arguments)
        self.remaining_saves -= 1
        if not self.remaining_saves:
            raise KeyboardInterrupt


@pytest.fixture
def fit_model(resolve_preset, monkeypatch):
    monkeypatch.setattr("lieflow.training.trainer.LOG_INTERVAL", 3)

    def fit_smoke_model(trainer=None, method="lieflow", **overrides):
        resolved = resolve_preset("smoke", method, **overrides)
        return train_method(CLOUDS, "SO3", **resolved, device="cpu", trainer=trainer)

    return fit_smoke_model


@pytest.fixture
def checkpoint_path(fit_model, tmp_path):
    with pytest.raises(KeyboardInterrupt):
        fit_model(InterruptedTrainer(tmp_path, checkpoint_seconds=0))
    return tmp_path / "stage1.pt"


def assert_same_model(actual, expected):
    torch.testing.assert_close(actual.state_dict(), expected.state_dict(), atol=0, rtol=0)
    torch.testing.assert_close(actual.history["snapshots"], expected.history["snapshots"])
    assert actual.history["losses"] == expected.history["losses"]


def test_train_matches_reference_loop(rng):
    x, model, reference = torch.randn(9, 3), nn.Linear(3, 1), nn.Linear(3, 1)
    reference.load_state_dict(model.state_dict())
    objective = Objective(
        lambda: model(x).square().mean(), model.parameters(), 0.1, weight_decay=0.01, clip=0.1
    )
    (trainer := Trainer()).train(model, [objective], 120)
    optimiser, losses = torch.optim.AdamW(reference.parameters(), weight_decay=0.01), []
    for step in np.arange(120) + 0.5:
        factor = step / 12 if step < 12 else math.cos(math.pi / 2 * (step - 12) / 108) ** 2
        optimiser.param_groups[0]["lr"] = float(0.1 * factor)
        optimiser.zero_grad()
        (loss := reference(x).square().mean()).backward()
        nn.utils.clip_grad_norm_(reference.parameters(), 0.1)
        optimiser.step()
        losses.append(loss.item())
    torch.testing.assert_close(model.state_dict(), reference.state_dict())
    assert trainer.losses == [
        {"stage": 1, "step": step, "objective": 1, "loss": pytest.approx(np.mean(part), abs=1e-6)}
        for step, part in ((100, losses[:100]), (120, losses[100:]))
    ]


@pytest.mark.parametrize(
    ("method", "overrides"),
    [(method, {}) for method in ("lieflow", "liegan", "liegan_tuned", "augerino", "sgm")]
    + [("lieflow", {"batching": "epochs", "batch": 16})],
)
def test_resume_gives_identical_weights_and_history(method, overrides, fit_model, tmp_path, caplog):
    interrupted = InterruptedTrainer(tmp_path, checkpoint_seconds=0, snapshot_count=5)
    with pytest.raises(KeyboardInterrupt):
        fit_model(interrupted, method, **overrides)
    with caplog.at_level(logging.INFO):
        resumed = fit_model(Trainer(tmp_path, snapshot_count=5), method, **overrides)
    assert "resuming stage 1 from step" in caplog.text
    assert caplog.text.count(": loss ") == len(resumed.history["losses"])
    assert_same_model(resumed, fit_model(Trainer(snapshot_count=5), method, **overrides))


@pytest.mark.parametrize(
    "corrupt", [lambda data: data[:9000], lambda data: data[:9000] + b"?" * 9 + data[9009:]]
)
def test_resume_ignores_corrupt_checkpoint(corrupt, fit_model, checkpoint_path, caplog):
    checkpoint_path.write_bytes(corrupt(checkpoint_path.read_bytes()))
    assert_same_model(fit_model(Trainer(checkpoint_path.parent)), fit_model())
    assert "unreadable: starting from step 0" in caplog.text


def test_resume_ignores_other_fingerprint(fit_model, checkpoint_path, caplog):
    assert_same_model(fit_model(Trainer(checkpoint_path.parent, "other")), fit_model())
    assert "other settings, data or code: starting from step 0" in caplog.text


def test_batch_sampler_visits_every_row_in_each_epoch(rng):
    sampler, batches = BatchSampler(10, 4, "epochs", torch.device("cpu")), []
    for step in range(6):
        sampler.prepare_step(step)
        batches.append(sampler.sample_indices().tolist())
    first, second = np.reshape(batches, (2, 12))
    assert sorted(first[:10]) == sorted(second[:10]) == list(range(10))
    assert first.tolist() != second.tolist()


@pytest.mark.parametrize("method", ["lieflow", "liegan"])
def test_paper_preset_states_every_setting(method, presets, resolve_preset):
    def drop_unused_keys(settings):
        return {
            key: drop_unused_keys(value) if isinstance(value, dict) else value
            for key, value in settings.items()
            if key not in STEERABLE_KEYS
        }

    expected = drop_unused_keys(resolve_preset("paper", method)["settings"])
    assert presets["paper"]["methods"][method]["settings"] == expected
