"""Choose the dimension of the algebra from the gaps of a spectrum, and test the choice."""

from collections import Counter
from dataclasses import dataclass
from typing import Protocol

import numpy as np
import torch

from lieflow.discovery.algebra.statistics import Violation, decompose_gram, select_worst
from lieflow.discovery.algebra.structure import Algebra, fit_algebra
from lieflow.discovery.record import Verdict
from lieflow.groups.algebra import normalize_generators, orthonormalize_basis

MIN_GAP, MIN_APPROXIMATE_GAP = 2.0, 5.0
MAX_CANDIDATE_COUNT = 5
MIN_TOLERANCE, MAX_TOLERANCE = 0.03, 0.25
MAX_EXACT_BOUND = 0.2
REPLICATE_COUNT = 100


class SymmetryModel(Protocol):
    """`LabelModel` or `DistributionModel`. Matrices act on whitened coordinates."""

    method: str
    noise_level: float
    """The sensitivity that cannot be told from zero."""
    reference_sensitivity: float
    """That of a generator which is clearly no symmetry."""
    test_size: int
    max_dimension: int

    def compute_gram(self, rng: np.random.Generator | None = None) -> np.ndarray:
        """Return the quadratic form of the squared sensitivity, or with `rng` a replicate."""

    def refine_basis(self, basis: np.ndarray, hypothesis: np.ndarray) -> np.ndarray:
        """Return a more accurate estimate of `basis`, in the span of orthonormal `hypothesis`."""

    def get_step_size(self, dimension: int) -> float:
        """Return the norm of the logarithm of a test element, in an algebra of `dimension`."""

    def measure_violation(self, elements: np.ndarray) -> Violation:
        """Test (`test_size`, d, d) elements on held-out clouds."""

    def is_approximate(self, basis: np.ndarray, violation: Violation) -> bool:
        """Return whether a rejected algebra is near enough to report."""


@dataclass(frozen=True, eq=False)
class Candidate:
    """The algebra below one gap of the spectrum, and its tests."""

    algebra: Algebra
    gap: float
    violation: Violation
    planted: Violation | None
    """The same test of the least sensitive generator above the gap, if there is one."""
    verdict: Verdict
    """`NONE` if the algebra is rejected."""


@dataclass(frozen=True, eq=False)
class Selection:
    """The result of `select_algebra`."""

    best: Candidate | None
    candidates: list[Candidate]
    sensitivities: np.ndarray
    dimension_shares: dict[int, float]
    """The fraction of bootstrap replicates in which each dimension has the widest gap."""


def select_algebra(
    model: SymmetryModel, hypothesis: np.ndarray, metric: np.ndarray, rng: np.random.Generator
) -> Selection:
    """Find the subalgebra of the basis `hypothesis` to which `model` is insensitive.

    Of the gaps whose algebra is exact or approximate, the widest is chosen, unless a larger
    algebra is exact. `metric` is the data's Euclidean form.
    """
    hypothesis = orthonormalize_basis(hypothesis)
    sensitivities, generators = decompose_gram(model.compute_gram(), hypothesis)
    gaps = _compute_gaps(sensitivities, model)
    dimensions = [
        int(index) + 1 for index in np.argsort(-gaps)[:MAX_CANDIDATE_COUNT] if gaps[index] > MIN_GAP
    ]
    candidates = []
    for dimension in dimensions:
        basis, gap = (
            model.refine_basis(generators[:dimension], hypothesis),
            float(gaps[dimension - 1]),
        )
        if algebra := fit_algebra(basis, metric, np.clip(1 / gap, MIN_TOLERANCE, MAX_TOLERANCE)):
            candidates.append(_assess_algebra(model, algebra, gap, generators[dimension:], rng))
    accepted = [c for c in candidates if c.verdict in (Verdict.EXACT, Verdict.APPROXIMATE)]
    exact = [c for c in accepted if c.verdict == Verdict.EXACT]
    best = max(accepted[:1] + exact, key=lambda c: len(c.algebra.basis), default=None)

    # A gap that the tests have ruled out does not compete in the replicates.
    excluded = [n - 1 for n in dimensions if n not in [len(c.algebra.basis) for c in accepted]]
    counts: Counter[int] = Counter()
    for _ in range(REPLICATE_COUNT):
        gaps = _compute_gaps(decompose_gram(model.compute_gram(rng), hypothesis)[0], model)
        gaps[excluded] = 0
        counts[int(gaps.argmax()) + 1] += 1
    shares = {dimension: count / REPLICATE_COUNT for dimension, count in sorted(counts.items())}
    return Selection(best, candidates, sensitivities, shares)


def get_verdict(violation: Violation, planted: Violation | None) -> Verdict:
    """Return `EXACT` if the test accepts and has shown its power, `NONE` if it rejects."""
    if violation.is_rejected:
        return Verdict.NONE
    has_power = violation.bound < MAX_EXACT_BOUND and (planted is None or planted.is_rejected)
    return Verdict.EXACT if has_power else Verdict.UNDETERMINED


def measure_generators(
    model: SymmetryModel, basis: np.ndarray, rng: np.random.Generator
) -> Violation:
    """Test steps along random directions in the span of `basis`."""
    directions = np.tensordot(rng.normal(size=(model.test_size, len(basis))), basis, 1)
    steps = torch.from_numpy(
        normalize_generators(directions) * model.get_step_size(len(basis))
    ).float()
    return model.measure_violation(torch.linalg.matrix_exp(steps).numpy())


def _assess_algebra(
    model: SymmetryModel, algebra: Algebra, gap: float, others: np.ndarray, rng: np.random.Generator
) -> Candidate:
    # Random directions would dilute the violation of a single generator.
    spans = [decompose_gram(model.compute_gram(), algebra.basis)[1][-1:], algebra.basis]
    violations = [measure_generators(model, span, rng) for span in spans[: len(algebra.basis)]]
    violation = select_worst(violations)
    planted = measure_generators(model, others[:1], rng) if len(others) else None
    verdict = get_verdict(violation, planted)
    if (
        verdict == Verdict.NONE
        and gap > MIN_APPROXIMATE_GAP
        and model.is_approximate(algebra.basis, violation)
    ):
        verdict = Verdict.APPROXIMATE
    return Candidate(algebra, gap, violation, planted, verdict)


def _compute_gaps(sensitivities: np.ndarray, model: SymmetryModel) -> np.ndarray:
    """Return the ratio of the next sensitivity to each one."""
    values = np.hypot(np.append(sensitivities, model.reference_sensitivity), model.noise_level)
    return (values[1:] / values[:-1])[: model.max_dimension]
