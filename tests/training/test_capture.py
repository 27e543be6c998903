"""Check on the CPU that each built-in training step meets the conditions of graph capture."""

import pytest
import torch
from torch import nn
from torch.utils._python_dispatch import TorchDispatchMode

from lieflow.api import train_method
from lieflow.config.loading import load_config
from lieflow.data.images.datasets.digits import generate_glyphs
from lieflow.training import Objective, Trainer
from lieflow.training.step import TrainingStep
from lieflow.views.training import train_model

# Reading a value, creating a tensor from Python data, and outputs of data-dependent shape.
HOST_OPERATORS = {"_local_scalar_dense", "lift_fresh", "nonzero", "masked_select", "bincount"}


class OperatorRecorder(TorchDispatchMode):
    """Records each operator's name and its arguments, with tensors reduced to their shapes."""

    def __init__(self):
        super().__init__()
        self.calls = []

    def __torch_dispatch__(self, operator, types, arguments=(), keywords=None):
        values = [a for a in arguments if isinstance(a, torch.Tensor | int | float)]
        self.calls.append(
            (operator.overloadpacket.__name__, [str(getattr(v, "shape", v)) for v in values])
        )
        return operator(*arguments, **(keywords or {}))


class CaptureCheckingTrainer(Trainer):
    def train(self, model, objectives, steps):
        assert all(objective.capturable for objective in objectives)
        step = TrainingStep(objectives, steps, compiled=False, cuda_graph=False)
        step.run_step()
        with OperatorRecorder() as first:
            step.update()
        step.run_step()
        with OperatorRecorder() as second:
            step.update()
        assert not HOST_OPERATORS & {name for name, _ in first.calls}, "host operator"
        assert first.calls == second.calls, "calls differ"
        self.stage += 1


@pytest.mark.parametrize(
    ("preset", "method", "dataset", "hypothesis"),
    [
        *[("default", m, "tetrahedron", "SO3") for m in ("lieflow", "liegan", "augerino", "sgm")],
        ("default", "lieflow", "arrow", "GL2_L"),
        ("default", "lieflow_aligned", "tetrahedron", "SE3"),
        ("default", "liegan_aligned", "tetrahedron", "GL3"),
        *[("paper", "lieflow", "arrow", hypothesis) for hypothesis in ("SO2", "GL2_M")],
        ("paper", "lieflow", "furniture", "SO3"),
        ("paper", "liegan", "tetrahedron", "SO3"),
    ],
)
def test_symmetry_step_is_capturable(preset, method, dataset, hypothesis, resolve_preset, rng):
    clouds = rng.normal(size=(100, 4, 3 if hypothesis.endswith("3") else 2))
    resolved, trainer = resolve_preset(preset, method, dataset, batch=8), CaptureCheckingTrainer()
    train_method(clouds, hypothesis, **resolved, device="cpu", trainer=trainer)
    assert trainer.stage


@pytest.mark.parametrize("method", ["nft", "rlf", "regression", "spatialvae", "giae", "lga", "enr"])
def test_view_step_is_capturable(method, rng, request):
    config = load_config(request.config.rootpath, {"preset": "smoke"})
    resolved, trainer = config.views.resolve_method(method, "glyphs"), CaptureCheckingTrainer()
    data, device = generate_glyphs(20, 28, rng), torch.device("cpu")
    train_model(data, resolved.kind, resolved.settings, seed=0, device=device, trainer=trainer)
    assert trainer.stage


@pytest.mark.parametrize("message", ["host operator", "calls differ"])
def test_capture_check_detects_defect(message):
    model, weights = nn.Linear(1, 1), iter(range(9))

    def compute_loss():
        return model.bias.sum() * (
            model.bias.item() if message == "host operator" else next(weights)
        )

    objective = Objective(compute_loss, model.parameters(), 0.1, capturable=True)
    with pytest.raises(AssertionError, match=message):
        CaptureCheckingTrainer().train(model, [objective], 9)
