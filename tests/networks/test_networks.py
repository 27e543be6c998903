import pytest
import torch
from torch import nn

from lieflow.encoders.encoding import Points
from lieflow.groups.hypotheses import hypothesis_group
from lieflow.networks import build_network

ENCODER = Points(hypothesis_group("SO3"), 4)


@pytest.mark.parametrize(("width", "dtype"), [(128, torch.float32), (256, torch.bfloat16)])
def test_mlp_autocasts_only_wide_hidden_layers(width, dtype, monkeypatch):
    monkeypatch.setattr(torch.cpu, "get_capabilities", lambda: {"avx512_bf16": True})
    network, dtypes = build_network(ENCODER, 3, "mlp", width=width), []
    network.layers[1][1].register_forward_hook(lambda _, x, y: dtypes.append(y.dtype))
    assert network(ENCODER(torch.randn(2, 4, 3)), torch.rand(2, 1)).dtype == torch.float32
    assert dtypes == [dtype]


def test_transformer_has_xavier_weights_and_zero_biases(rng):
    network = build_network(ENCODER, 3, "transformer")
    layers = [module for module in network.modules() if isinstance(module, nn.Linear)]
    assert len(layers) == 12
    for layer in layers:
        expected_std = (2 / sum(layer.weight.shape)) ** 0.5
        assert layer.weight.std().item() == pytest.approx(expected_std, rel=0.05)
        assert not layer.bias.any()
