"""`discover` for labelled clouds, and for points with more than three coordinates."""

from collections.abc import Callable
from dataclasses import asdict, replace
from typing import Any

import numpy as np
from scipy.linalg import expm

from lieflow.data.point_clouds import PointClouds
from lieflow.discovery.algebra.coordinates import Whitening
from lieflow.discovery.algebra.distribution_model import DistributionModel
from lieflow.discovery.algebra.finite import FiniteCandidate, RotationSearch
from lieflow.discovery.algebra.inputs import Problem, prepare_problem
from lieflow.discovery.algebra.label_model import LabelModel
from lieflow.discovery.algebra.selection import Candidate, Selection, SymmetryModel, select_algebra
from lieflow.discovery.algebra.standard_form import standardize_algebra
from lieflow.discovery.candidates.point_groups import list_point_groups
from lieflow.discovery.objects.naming import OrientedGroup, make_oriented_group
from lieflow.discovery.record import Verdict
from lieflow.discovery.result import Symmetry
from lieflow.groups.algebra import build_linear_basis, build_orthogonal_basis
from lieflow.training.devices import use_seed

MIN_SIGNAL_SIGMAS = 4.0


def discover_algebra(
    clouds: PointClouds,
    hypothesis: str | None,
    label_kind: str,
    unordered: bool,
    seed: int,
    on_stage: Callable[[str], None],
) -> Symmetry:
    """Find the linear maps that preserve the labels of `clouds`, or else their distribution.

    The parameters and exceptions are those of `lieflow.discover`.
    """
    rng = np.random.default_rng(seed)
    problem = prepare_problem(clouds, hypothesis, label_kind, unordered, rng)
    with use_seed(seed):
        if problem.labels is None:
            on_stage("Computing moments")
            return _analyze_model(problem, DistributionModel(problem.clouds, rng), rng)
        on_stage("Training the predictors")
        model = LabelModel(problem.clouds, problem.labels, problem.label_rank, problem.is_ordered)
        problem.evidence["explained_fraction"] = model.explained_variance / model.variance
        if model.signal_sigmas < MIN_SIGNAL_SIGMAS:
            return _create_symmetry(problem, model, Verdict.UNDETERMINED, {"reason": "no_signal"})
        on_stage("Testing symmetries")
        return _analyze_model(problem, model, rng)


def _analyze_model(problem: Problem, model: SymmetryModel, rng: np.random.Generator) -> Symmetry:
    whitening = problem.whitening

    def select_within(basis: np.ndarray) -> Selection:
        return select_algebra(model, basis, np.diag(whitening.scales**2), rng)

    selection = select_within(problem.hypothesis_basis)
    best, evidence = selection.best, _summarize_selection(selection)
    if len(problem.hypothesis_basis) < whitening.rank**2:
        linear = select_within(build_linear_basis(whitening.rank)).best
        if linear and len(linear.algebra.basis) > (len(best.algebra.basis) if best else 0):
            evidence["beyond_hypothesis"] = _summarize_candidate(linear)

    finite, is_complete = None, False
    if isinstance(model, LabelModel) and problem.has_finite_search:
        search = RotationSearch(model, whitening.scales, problem.hypothesis == "O3", rng)
        tested = []
        if best and not problem.hypothesis.startswith("GL"):
            tested = _assess_components(search, best, problem)
        elif not best or not select_within(_build_rotation_basis(whitening)).best:
            tested, is_complete = search.find_groups(), True
        evidence["rotations_searched"] = is_complete
        evidence["tested"] += [_summarize_candidate(candidate) for candidate in tested]
        finite = next((c for c in tested if c.verdict == Verdict.EXACT), None)

    if reported := best or finite:
        is_finite_worse = finite and finite.violation.bound > reported.violation.bound
        worst = (
            finite if finite and is_finite_worse and reported.verdict == Verdict.EXACT else reported
        )
        evidence |= {"reason": "tests", **_summarize_tests(worst)}
        oriented = finite.oriented if finite else None
        return _create_symmetry(problem, model, reported.verdict, evidence, best, oriented)
    if any(test["verdict"] == Verdict.UNDETERMINED for test in evidence["tested"]):
        return _create_symmetry(
            problem, model, Verdict.UNDETERMINED, evidence | {"reason": "low_power"}
        )
    verdict, reason = (
        (Verdict.NONE, "tests") if is_complete else (Verdict.UNDETERMINED, "no_algebra")
    )
    return _create_symmetry(problem, model, verdict, evidence | {"reason": reason})


def _build_rotation_basis(whitening: Whitening) -> np.ndarray:
    return build_orthogonal_basis(whitening.rank) * whitening.scales / whitening.scales[:, None]


def _assess_components(
    search: RotationSearch, best: Candidate, problem: Problem
) -> list[FiniteCandidate]:
    """Test the groups of the catalogue that extend SO2 or SO3, the largest first."""
    if problem.whitening.rank == 2:
        return []
    basis, frame = best.algebra.basis, _create_oriented_group(best, problem.whitening).frame
    groups = [
        g
        for g in list_point_groups(problem.hypothesis, [])
        if g.dimension == len(basis) and g.generators
    ]
    groups.sort(key=lambda group: group.size, reverse=True)
    return [search.assess_group(OrientedGroup(group, frame, np.zeros(3))) for group in groups]


def _create_symmetry(
    problem: Problem,
    model: SymmetryModel,
    verdict: Verdict,
    evidence: dict[str, Any],
    continuous: Candidate | None = None,
    oriented: OrientedGroup | None = None,
) -> Symmetry:
    whitening, size = problem.whitening, len(problem.whitening.axes)
    fields: dict[str, Any] = {
        "verdict": verdict,
        "hypothesis": problem.hypothesis,
        "evidence": problem.evidence | evidence,
        "method": model.method,
        "label_kind": problem.label_kind,
    }
    identity, empty = np.eye(size), np.zeros((0, size, size))
    symmetry = Symmetry(
        "C1",
        axis=None,
        centre=np.zeros(size),
        generators=empty,
        components=identity[None],
        lie_algebra=empty,
        frame=identity,
        **fields,
    )
    if size <= 3 and (oriented or (continuous and problem.hypothesis in ("SO2", "SO3", "O3"))):
        axes = np.eye(3)
        axes[:size, :size] = np.hstack([whitening.axes, whitening.complement])
        if oriented is None:
            assert continuous is not None
            oriented = _create_oriented_group(continuous, whitening)
        symmetry = Symmetry.from_group(
            oriented.group, axes @ oriented.frame, np.zeros(size), **fields
        )
    if continuous is None or len(symmetry.lie_algebra):
        return symmetry
    basis, frame = standardize_algebra(continuous.algebra, whitening)
    name = continuous.algebra.name
    return replace(
        symmetry,
        group=name if symmetry.group == "C1" else f"{symmetry.group} x {name}",
        generators=np.concatenate([expm(basis), symmetry.generators]),
        lie_algebra=basis,
        frame=frame,
    )


def _create_oriented_group(candidate: Candidate, whitening: Whitening) -> OrientedGroup:
    """Return SO2 or SO3, on the principal axes of the points."""
    basis, scales = candidate.algebra.basis, whitening.scales
    if len(basis) == 3 or whitening.rank == 2:
        return make_oriented_group("SO3" if len(basis) == 3 else "SO2")
    return make_oriented_group("SO2", np.linalg.svd(basis[0] * scales[:, None] / scales).Vh.T)


def _summarize_selection(selection: Selection) -> dict[str, Any]:
    return {
        "sensitivities": selection.sensitivities.tolist(),
        "dimension_shares": [
            {"dimension": dimension, "share": share}
            for dimension, share in selection.dimension_shares.items()
        ],
        "gap": selection.best and selection.best.gap,
        "tested": [_summarize_candidate(candidate) for candidate in selection.candidates],
    }


def _summarize_candidate(candidate: Candidate | FiniteCandidate) -> dict[str, Any]:
    if isinstance(candidate, Candidate):
        name, dimension = candidate.algebra.name, len(candidate.algebra.basis)
    else:
        name, dimension = candidate.oriented.group.name, candidate.oriented.group.dimension
    summary = {"group": name, "dimension": dimension, "verdict": candidate.verdict.value}
    return summary | _summarize_tests(candidate)


def _summarize_tests(candidate: Candidate | FiniteCandidate) -> dict[str, Any]:
    return {
        "deviation": candidate.violation.deviation,
        "deviation_bound": candidate.violation.bound,
        "sigmas": candidate.violation.sigmas,
        "planted": candidate.planted and asdict(candidate.planted),
    }
