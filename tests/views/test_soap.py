import torch

from lieflow.training import Objective, Trainer
from lieflow.views.soap import SOAP


def test_soap_matches_adamw_on_vectors(rng):
    """A vector has no bases, so the two agree once Adam's bias correction has decayed."""
    parameters = [torch.nn.Parameter(torch.ones(5)) for _ in range(2)]
    settings = {"lr": 0.0, "betas": (0.5, 0.8), "weight_decay": 0.3}
    optimisers = SOAP(parameters[:1], **settings), torch.optim.AdamW(parameters[1:], **settings)
    for step, gradient in enumerate(torch.randn(100, 5)):
        for parameter, optimiser in zip(parameters, optimisers, strict=True):
            parameter.grad, optimiser.param_groups[0]["lr"] = gradient, 0.1 * (step > 70)
            optimiser.step()
    assert (parameters[0] - 1).abs().min() > 0.1
    torch.testing.assert_close(*parameters, atol=1e-4, rtol=0)


def test_soap_solves_ill_conditioned_least_squares(rng):
    left, right = (
        torch.linalg.qr(torch.randn(size, size)).Q * torch.logspace(0, -1, size) for size in (6, 9)
    )
    solution = torch.randn(6, 9)

    def compute_error(optimiser_class):
        layer = torch.nn.Linear(9, 6, bias=False)
        objective = Objective(
            lambda: (left.T @ (layer.weight - solution) @ right).square().sum(),
            layer.parameters(),
            learning_rate=0.1,
            betas=(0.9, 0.99),
            optimiser_class=optimiser_class,
        )
        Trainer().train(layer, [objective], 300)
        return (layer.weight - solution).square().mean()

    assert compute_error(SOAP) < 0.3 * compute_error(None)
