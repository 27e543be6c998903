"""Device placement and GPU locks, tested without a GPU."""

import threading
from contextlib import ExitStack
from dataclasses import replace
from types import SimpleNamespace

import filelock
import numpy as np
import pytest
import torch
from torch.fx.experimental import _config as shape_config

import lieflow
from lieflow.errors import InputError
from lieflow.registry import build_method
from lieflow.training import Trainer
from lieflow.training.devices import SLOT_BYTES, acquire_gpu_lock, flush_denormals, select_device


@pytest.fixture
def selected_gpus(monkeypatch, tmp_path):
    """Mock two GPUs with two slots each, and return the arguments of `torch.cuda.set_device`."""
    indices = []
    monkeypatch.setattr("tempfile.tempdir", str(tmp_path))
    monkeypatch.setattr(torch.cuda, "is_available", lambda: True)
    monkeypatch.setattr(torch.cuda, "device_count", lambda: 2)
    properties = [SimpleNamespace(uuid=uuid, total_memory=2 * SLOT_BYTES) for uuid in "ab"]
    monkeypatch.setattr(torch.cuda, "get_device_properties", properties.__getitem__)
    monkeypatch.setattr(torch.cuda, "set_device", indices.append)
    return indices


@pytest.mark.parametrize(
    ("preset", "method", "dataset", "hypothesis"),
    [
        ("default", "lieflow", "tetrahedron", "SO3"),
        ("default", "lieflow", "arrow", "GL2_L"),
        ("default", "liegan", "tetrahedron", "SO3"),
        ("paper", "lieflow", "arrow", "SO2"),
        ("paper", "lieflow", "arrow", "GL2_M"),
        ("paper", "lieflow", "furniture", "SO3"),
        ("paper", "liegan", "tetrahedron", "SO3"),
    ],
)
def test_loss_stays_on_device(preset, method, dataset, hypothesis, resolve_preset, rng):
    """A meta tensor has no values and does not mix with CPU tensors, so either defect raises."""
    model = build_method(
        hypothesis=hypothesis, points=4, **resolve_preset(preset, method, dataset, steps=1)
    )
    data = model.fit_encoder(rng.normal(size=(100, 4, model.group.space)), Trainer())
    tensors = {name: tensor.to("meta") for name, tensor in vars(data).items()}
    objectives = []
    trainer = SimpleNamespace(train=lambda model, stage, steps: objectives.extend(stage))
    # The convergence test after training has data-dependent shapes, which a loss must not have.
    with shape_config.patch(meta_nonzero_assume_all_nonzero=True):
        model.to("meta").learn(replace(data, **tensors), trainer)
    assert {objective.loss().device.type for objective in objectives} == {"meta"}


def test_select_device_rejects_missing_cuda(monkeypatch):
    monkeypatch.setattr(torch.cuda, "is_available", lambda: False)
    assert select_device("auto").type == "cpu"
    with pytest.raises(InputError, match="sees no GPU"):
        lieflow.fit(np.ones((9, 4, 3)), device="cuda")


@pytest.mark.parametrize(
    ("running", "exclusive", "expected"),
    [
        ([False] * 4, False, [0, 1, 0, 1]),
        ([True, False, False], False, [0, 1, 1]),
        ([False, False], True, [0, 1]),
    ],
)
def test_gpu_lock_blocks_until_slots_are_free(running, exclusive, expected, selected_gpus):
    def run_job():
        with acquire_gpu_lock("auto", exclusive):
            pass

    waiting_job = threading.Thread(target=run_job, daemon=True)
    with ExitStack() as stack:
        for is_exclusive in running:
            stack.enter_context(acquire_gpu_lock("auto", is_exclusive))
        waiting_job.start()
        waiting_job.join(0.3)
        assert selected_gpus == expected
    waiting_job.join(10)
    assert len(selected_gpus) == len(expected) + 1


def test_gpu_lock_propagates_timeout_of_job(selected_gpus):
    with pytest.raises(filelock.Timeout), acquire_gpu_lock("auto"):
        raise filelock.Timeout("other.lock")


def test_flush_denormals_applies_only_inside_block():
    smallest_normal = torch.tensor(torch.finfo(torch.float32).tiny)
    with flush_denormals():
        assert smallest_normal / 4 == 0
    assert smallest_normal / 4 > 0
