"""Symmetries of a label: those of a predictor that is trained on it."""

import numpy as np
import torch
from scipy.spatial import KDTree
from torch import Tensor

from lieflow.discovery.actions import transform_labels
from lieflow.discovery.algebra.predictor import MEMBER_COUNT, train_predictor
from lieflow.discovery.algebra.statistics import (
    Violation,
    estimate_mean,
    split_blocks,
)

HELD_OUT_PERIOD = 7
MAX_CLASS_COUNT = 32
MAX_GRADIENT_COUNT, MIN_TEST_SIZE, MAX_TEST_SIZE = 8192, 2048, 8192
CHUNK_SIZE = 2048
MAX_NEIGHBOR_DIMENSION, NEIGHBOR_COUNT = 6, 8
RESOLUTION = 0.05
STEP_SIZE = 0.5
CLIP_QUANTILE = 0.7  # of the gradients' norms, weighted by themselves
MAX_DEVIATION = 0.5


class LabelModel:
    """A trained predictor f, and what it says about the constraint f(g x) = g f(x).

    Parameters
    ----------
    clouds
        (n, points, d) whitened clouds.
    labels
        (n, ...) labels, whose last `label_rank` axes are whitened too.
    label_rank
        The number of a label's axes on which g acts.
    is_ordered
        Whether the index of a point has a meaning.
    """

    method = "predictor_null_space"
    noise_level = RESOLUTION
    reference_sensitivity = 1.0  # that of a label which is one coordinate

    def __init__(
        self, clouds: np.ndarray, labels: np.ndarray, label_rank: int, is_ordered: bool
    ) -> None:
        self.label_rank, self.max_dimension = label_rank, clouds.shape[2] ** 2
        self.clouds = torch.tensor(clouds, dtype=torch.float32)
        targets, self.is_categorical = _encode_labels(labels, label_rank)
        self.targets = torch.tensor(targets, dtype=torch.float32)
        is_held_out = split_blocks(len(clouds), HELD_OUT_PERIOD)
        training, held_out = np.flatnonzero(~is_held_out), np.flatnonzero(is_held_out)
        mean = self.targets[training].mean(0)
        self.offset = mean * (not self.is_categorical)
        self.predictor = train_predictor(
            self.clouds[training],
            (self.targets[training] - self.offset).flatten(1),
            is_ordered,
            self.is_categorical,
        )
        # A small test set is repeated, with a new transformation each time.
        self.test_size = int(np.clip(len(held_out), MIN_TEST_SIZE, MAX_TEST_SIZE))
        self.test_indices = held_out[_select_even_indices(len(held_out), self.test_size)]
        self._fit_residuals(training)
        errors = self._compute_errors(torch.eye(clouds.shape[2])[None])
        baseline = _sum_squares(self.targets[self.test_indices] - mean).numpy()
        self.variance = max(float(baseline.mean()), 1e-12)
        self.explained_variance = max(self.variance - float(errors.mean()), 1e-12)
        self.test_losses = self._to_losses(errors)
        self.signal_sigmas = estimate_mean(self._to_losses(baseline) - self.test_losses)[2]
        self.member_grams = self._compute_member_grams()

    def predict_labels(self, clouds: Tensor, member_count: int = MEMBER_COUNT) -> Tensor:
        """Return the mean prediction of the first members, for (n, points, d) `clouds`."""
        chunks = (
            x.expand(member_count, -1, -1, -1) for x in clouds.split(CHUNK_SIZE // member_count)
        )
        return torch.cat([self._predict_by_member(chunk).mean(0) for chunk in chunks])

    def compute_gram(self, rng: np.random.Generator | None = None) -> np.ndarray:
        """Return G, with vec(A) G vec(A) the mean squared derivative of f along the generator A.

        With `rng`, return a bootstrap replicate over the members, which saw different clouds.
        """
        shares = np.full(MEMBER_COUNT, 1 / MEMBER_COUNT)
        shares = shares if rng is None else rng.dirichlet(np.ones(MEMBER_COUNT))
        return np.tensordot(np.outer(shares, shares), self.member_grams)

    def refine_basis(self, basis: np.ndarray, hypothesis: np.ndarray) -> np.ndarray:
        """Return `basis`, since the Gram matrix does not depend on it."""
        return basis

    def get_step_size(self, dimension: int) -> float:
        """Return a norm that keeps the moved clouds near the data, where f is trained."""
        return STEP_SIZE

    def measure_violation(self, elements: np.ndarray) -> Violation:
        """Test whether moving each held-out cloud by its element makes its prediction worse."""
        errors = self._compute_errors(torch.tensor(elements).float())
        excess = self._to_losses(errors) - self.test_losses
        mean, bound, sigmas = estimate_mean(excess / self.explained_variance, RESOLUTION**2)
        return Violation(max(mean, 0) ** 0.5, bound**0.5, sigmas)

    def is_approximate(self, basis: np.ndarray, violation: Violation) -> bool:
        """Return whether a rejected algebra is near enough to report."""
        return violation.deviation < MAX_DEVIATION

    def compute_mismatches(self, indices: np.ndarray, elements: np.ndarray) -> np.ndarray:
        """Return for each element the relative RMS of g^-1 f(g x) - f(x), by the first member."""
        clouds, matrices = self.clouds[indices], torch.tensor(elements).float()[:, None]
        moved = self.predict_labels((clouds @ matrices.mT).flatten(0, 1), 1).unflatten(
            0, (len(elements), -1)
        )
        changes = transform_labels(
            matrices.inverse(), moved, self.label_rank
        ) - self.predict_labels(clouds, 1)
        return (_sum_squares(changes) / len(indices) / self.explained_variance).sqrt().numpy()

    def linearize_residuals(
        self, indices: np.ndarray, elements: np.ndarray, is_coarse: bool = False
    ) -> tuple[np.ndarray, np.ndarray]:
        """Return random projections of f(g x) - g y, and their (n, d, d) gradients in g.

        With `is_coarse`, f is the first member, and its own prediction stands for the label y.
        """
        member_count = 1 if is_coarse else MEMBER_COUNT
        residuals, gradients = [], []
        for start in range(0, len(indices), CHUNK_SIZE):
            rows = slice(start, start + CHUNK_SIZE)
            clouds, matrices = (
                self.clouds[indices[rows]],
                torch.tensor(elements[rows]).float().requires_grad_(),
            )
            targets = self.predict_labels(clouds, 1) if is_coarse else self.targets[indices[rows]]
            errors = self.predict_labels(clouds @ matrices.mT, member_count)
            errors = errors - transform_labels(matrices, targets, self.label_rank)
            residuals.append((errors * torch.randn_like(errors).sign()).flatten(1).sum(1))
            gradients.append(torch.autograd.grad(residuals[-1].sum(), matrices)[0])
        return torch.cat(residuals).detach().double().numpy(), torch.cat(gradients).double().numpy()

    def _predict_by_member(self, clouds: Tensor) -> Tensor:
        outputs = self.predictor(clouds)
        outputs = outputs.softmax(2) if self.is_categorical else outputs
        return outputs.unflatten(2, self.offset.shape) + self.offset

    def _fit_residuals(self, training: np.ndarray) -> None:
        """Let the tests see structure that is too fine for f, where neighbours can show it."""
        self.tree = None
        if self.clouds[0].numel() <= MAX_NEIGHBOR_DIMENSION:
            self.tree = KDTree(self.clouds[training].flatten(1).numpy())
            self.residuals = self.targets[training] - self.predict_labels(self.clouds[training])
            clouds, corrections = (
                self.clouds[self.test_indices],
                self._interpolate_residuals(self.clouds[self.test_indices]),
            )
            errors = self.targets[self.test_indices] - self.predict_labels(clouds)
            self.residuals *= (
                (errors * corrections).sum() / (corrections.square().sum() + 1e-12)
            ).clamp(0, 1)

    def _interpolate_residuals(self, clouds: Tensor) -> Tensor:
        assert self.tree is not None
        return self.residuals[self.tree.query(clouds.flatten(1).numpy(), NEIGHBOR_COUNT)[1]].mean(1)

    def _to_losses(self, errors: np.ndarray) -> np.ndarray:
        """Compress the largest squared errors, a few of which would decide a test."""
        return self.variance * np.log1p(errors / self.variance)

    def _compute_errors(self, elements: Tensor) -> np.ndarray:
        moved = self.clouds[self.test_indices] @ elements.mT
        predictions = self.predict_labels(moved)
        if self.tree is not None:
            predictions += self._interpolate_residuals(moved)
        predictions = transform_labels(elements.inverse(), predictions, self.label_rank)
        return _sum_squares(predictions - self.targets[self.test_indices]).numpy()

    def _compute_member_grams(self) -> np.ndarray:
        """Return the (members, members, d^2, d^2) moments of d/dg v . (f(g x) - g f(x))."""
        count = min(MAX_GRADIENT_COUNT, len(self.clouds) * self.offset.numel())
        size, chunks = self.clouds.shape[2], []
        for clouds in self.clouds[_select_even_indices(len(self.clouds), count)].split(
            CHUNK_SIZE // MEMBER_COUNT
        ):
            elements = torch.eye(size).repeat(MEMBER_COUNT, len(clouds), 1, 1).requires_grad_()
            predictions = self._predict_by_member(clouds @ elements.mT)
            errors = predictions - transform_labels(elements, predictions.detach(), self.label_rank)
            signs = torch.randn(errors.shape[1:]).sign()
            chunks.append(torch.autograd.grad((signs * errors).sum(), elements)[0].flatten(2))
        rows = torch.cat(chunks, 1).double()
        # A few clouds, at a step of the label or far from the rest, would outweigh all others.
        norms = rows.square().sum(2, keepdim=True).mean(0).sqrt()
        weights = norms.flatten().numpy() + 1e-30
        limit = np.quantile(weights, CLIP_QUANTILE, method="inverted_cdf", weights=weights)
        rows *= (float(limit) / (norms + 1e-30)).clamp(max=1)
        return (rows.mT[:, None] @ rows).numpy() / (count * self.explained_variance)


def _sum_squares(values: Tensor) -> Tensor:
    return values.flatten(1).square().sum(1)


def _select_even_indices(length: int, count: int) -> np.ndarray:
    return np.arange(count) * length // count


def _encode_labels(labels: np.ndarray, label_rank: int) -> tuple[np.ndarray, bool]:
    """Return one-hot classes or numbers of variance 1, and whether they are classes."""
    if label_rank:
        return labels / np.sqrt(labels.var(0).mean()), False
    values, codes = np.unique(labels, axis=0, return_inverse=True)
    if len(values) <= MAX_CLASS_COUNT:
        return np.eye(len(values))[codes.ravel()], True
    deviations = labels.std(0)
    return (labels - labels.mean(0)) / np.where(deviations > 0, deviations, 1), False
