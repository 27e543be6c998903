"""An ensemble of networks that predict each cloud's label. No group is built into them."""

import math
from copy import deepcopy
from itertools import pairwise

import torch
from torch import Tensor, nn
from torch.nn import functional

from lieflow.errors import NumericalError
from lieflow.training.step import Objective, TrainingStep

MEMBER_COUNT = 4
WIDTH, POINT_WIDTH = 96, 48
WAVE_COUNT, FREQUENCY_SCALE = 48, 0.15
MAX_CHANNEL_COUNT = 6
MAX_ORDERED_POINT_COUNT = 32
FORM_FLOOR = 1e-4  # the least variance of a bilinear feature that is whitened, over the mean
BATCH_SIZE, EPOCH_COUNT, MIN_STEP_COUNT, MAX_STEP_COUNT = 128, 30, 400, 5000
LEARNING_RATE, WEIGHT_DECAY, HUBER_DELTA = 1e-2, 0.05, 0.1
VALIDATION_COUNT, MAX_VALIDATION_SIZE = 10, 2048


class EnsembleLinear(nn.Module):
    """A linear layer for each member: (members, n, inputs) -> (members, n, outputs)."""

    def __init__(self, input_size: int, output_size: int) -> None:
        super().__init__()
        weight = torch.randn(MEMBER_COUNT, input_size, output_size) / math.sqrt(input_size)
        self.weight = nn.Parameter(weight)
        self.bias = nn.Parameter(torch.zeros(MEMBER_COUNT, 1, output_size))

    def forward(self, inputs: Tensor) -> Tensor:
        """Apply the layers of the first `len(inputs)` members."""
        return torch.baddbmm(self.bias[: len(inputs)], inputs, self.weight[: len(inputs)])


class Predictor(nn.Module):
    """MLPs on the coordinates, and on learnt bilinear forms between weighted sums of the points.

    The invariants of the classical groups are functions of bilinear forms, so these features leave
    less to interpolate. Which forms matter, if any, is learnt from random ones.

    Parameters
    ----------
    clouds
        (n, points, d) whitened training clouds, from which the features are scaled.
    output_size
        The number of predicted values.
    is_ordered
        Whether the index of a point has a meaning. If not, features of single points are pooled.
    """

    point_scales: Tensor
    form_basis: Tensor

    def __init__(self, clouds: Tensor, output_size: int, is_ordered: bool) -> None:
        super().__init__()
        count, point_count, size = clouds.shape
        self.is_ordered = point_count == 1 or (
            is_ordered and point_count <= MAX_ORDERED_POINT_COUNT
        )
        scales = clouds.square().mean((0, 2)).sqrt()
        self.register_buffer("point_scales", torch.where(scales > 0, scales, 1)[:, None])
        # The channels start as the sum of all points, then the first points.
        mixing = torch.cat([torch.ones(1, point_count), torch.eye(point_count)])
        mixing = mixing[: MAX_CHANNEL_COUNT if self.is_ordered and point_count > 1 else 1]
        channels = mixing @ clouds[:MAX_VALIDATION_SIZE]
        channel_scales = channels.square().mean((0, 2)).sqrt().clamp(min=1e-3)[:, None]
        mixing = mixing / channel_scales * self.point_scales.T
        self.mixing = nn.Parameter(mixing.repeat(MEMBER_COUNT, 1, 1))
        form_count = max(4, 32 // len(mixing) ** 2)
        self.register_buffer("form_basis", _whiten_forms(channels / channel_scales))
        self.forms = nn.Parameter(torch.randn(MEMBER_COUNT, form_count, size**2) / size)
        feature_count = form_count * len(mixing) ** 2 + point_count * size
        if self.is_ordered:
            # Sinusoids as fine as the clouds can resolve: an MLP learns fine structure slowly.
            self.frequency = FREQUENCY_SCALE * count ** (1 / (point_count * size))
            self.phases = EnsembleLinear(point_count * size, WAVE_COUNT)
            nn.init.uniform_(self.phases.bias, -math.pi / self.frequency, math.pi / self.frequency)
            feature_count += WAVE_COUNT
        else:
            self.point_network = _create_mlp([size + size**2, POINT_WIDTH, POINT_WIDTH])
            feature_count += POINT_WIDTH + size - point_count * size
        self.head = _create_mlp([feature_count, WIDTH, WIDTH, WIDTH, output_size])

    def forward(self, clouds: Tensor) -> Tensor:
        """Map (members, n, points, d) `clouds` to (members, n, outputs), for the first members."""
        member_count, count, point_count, size = clouds.shape
        if self.is_ordered:
            points = clouds / self.point_scales
            channels = self.mixing[:member_count] @ points.transpose(1, 2).flatten(2)
            channels = channels.unflatten(2, (count, size)).transpose(1, 2)
            waves = (self.frequency * self.phases(points.flatten(2))).sin()
            features = torch.cat([points.flatten(2), waves], 2)
        else:
            channels = clouds.sum(2, keepdim=True) / math.sqrt(point_count)
            products = (clouds[..., None] * clouds[..., None, :]).flatten(3)
            encoded = self.point_network(torch.cat([clouds, products], 3).flatten(1, 2))
            encoded = encoded.unflatten(1, (count, point_count)) * clouds.any(3, keepdim=True)
            features = torch.cat([channels[:, :, 0], encoded.mean(2)], 2)
        forms = (self.forms[:member_count] @ self.form_basis).reshape(member_count, -1, size)
        covectors = (channels.flatten(1, 2) @ forms.mT).reshape(member_count, count, -1, size)
        bilinear = (covectors @ channels.mT).flatten(2)
        return self.head(torch.cat([features, bilinear * (1 + bilinear**2 / 16).rsqrt()], 2))


def train_predictor(
    clouds: Tensor, targets: Tensor, is_ordered: bool, is_categorical: bool
) -> Predictor:
    """Train each member on all folds but one, and keep the weights that do best on those folds.

    Parameters
    ----------
    clouds, targets
        (n, points, d) whitened clouds, and their (n, outputs) standardized or one-hot labels.
    is_ordered
        As in `Predictor`.
    is_categorical
        Whether the outputs are logits.
    """
    predictor = Predictor(clouds, targets.shape[1], is_ordered)
    folds = torch.arange(len(clouds) - len(clouds) % MEMBER_COUNT).view(MEMBER_COUNT, -1)
    training = torch.stack([folds.roll(-index, 0)[1:].flatten() for index in range(MEMBER_COUNT)])
    validation = folds[:, torch.randperm(folds.shape[1])[:MAX_VALIDATION_SIZE]]

    def compute_loss(indices: Tensor) -> Tensor:
        outputs = predictor(clouds[indices])
        if is_categorical:
            return functional.cross_entropy(outputs.flatten(0, 1), targets[indices].flatten(0, 1))
        # A function of the norm, so that the best prediction of a vector is equivariant.
        return ((outputs - targets[indices]).square().mean(2) + HUBER_DELTA**2).sqrt().mean()

    step_count = EPOCH_COUNT * training.shape[1] // BATCH_SIZE
    step_count = min(max(step_count, MIN_STEP_COUNT), MAX_STEP_COUNT)
    objective = Objective(
        lambda: compute_loss(training[:, torch.randint(training.shape[1], (BATCH_SIZE,))]),
        list(predictor.parameters()),
        LEARNING_RATE,
        weight_decay=WEIGHT_DECAY,
        betas=(0.9, 0.99),
    )
    step = TrainingStep([objective], step_count, compiled=False, cuda_graph=False)
    best_loss, best_weights = math.inf, None
    for _ in range(VALIDATION_COUNT):
        for _ in range(step_count // VALIDATION_COUNT):
            step.run_step()
        with torch.no_grad():
            if (loss := float(compute_loss(validation))) < best_loss:
                best_loss, best_weights = loss, deepcopy(predictor.state_dict())
    if best_weights is None:
        raise NumericalError("The predictor's loss is not finite. Check for extreme values.")
    predictor.load_state_dict(best_weights)
    return predictor.requires_grad_(False)


def _create_mlp(sizes: list[int]) -> nn.Sequential:
    layers = [layer for pair in pairwise(sizes) for layer in (EnsembleLinear(*pair), nn.SiLU())]
    return nn.Sequential(*layers[:-1])


def _whiten_forms(channels: Tensor) -> Tensor:
    """Return (d^2, d^2) bilinear forms whose values on pairs of `channels` are uncorrelated.

    Where the points are nearly parallel, the informative forms are small differences of large
    terms, which gradient descent on the entries would hardly find.
    """
    pairs = channels[:, :, None, :, None] * channels[:, None, :, None, :]
    rows = pairs.flatten(3).flatten(0, 2).double()
    values, vectors = torch.linalg.eigh(rows.T @ rows / len(rows))
    scales = (values + FORM_FLOOR * values.mean()).rsqrt()
    # A form that vanishes on all the data cannot be learnt.
    return (vectors * scales * (values > 1e-6 * values.mean())).T.float()
