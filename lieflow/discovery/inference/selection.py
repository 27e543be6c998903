"""The choice of one candidate and its verdict."""

from dataclasses import dataclass, field, replace
from enum import StrEnum, auto

import numpy as np

from lieflow.discovery import thresholds
from lieflow.discovery.candidates.frame_fitting import Candidate
from lieflow.discovery.candidates.point_groups import IDENTITY, get_point_group
from lieflow.discovery.candidates.spectra import Spectrum
from lieflow.discovery.features.moments import Features
from lieflow.discovery.inference import statistics
from lieflow.discovery.inference.assessment import Assessment, assess_candidate
from lieflow.discovery.inference.high_order import (
    count_axis_rotations,
    propose_high_order_candidates,
)
from lieflow.discovery.inference.poses import get_label_elements, get_multiplication_table
from lieflow.discovery.inference.power import Power, measure_power
from lieflow.discovery.inference.screening import Screening, screen_candidates
from lieflow.discovery.record import Verdict

TRIVIAL = Candidate(get_point_group("C1"), IDENTITY, "catalogue")
SHORTLIST_SIZE = 2


class Reason(StrEnum):
    """What a verdict rests on."""

    TESTS = auto()
    ROUNDING = auto()
    CLOSURE = auto()
    TOO_FEW_CLOUDS = auto()
    CORRELATED_FRAMES = auto()
    SCREW_MOTION = auto()


@dataclass(frozen=True, eq=False)
class Selection:
    """A group, its verdict, and the evidence for both."""

    candidate: Candidate
    verdict: Verdict
    reason: Reason = Reason.TESTS
    assessment: Assessment | None = None
    power: Power | None = None
    runner_up: Selection | None = None
    best_rejected: Assessment | None = None
    """The rejected group that fits best, if it is larger than the accepted one and fits as well."""
    p_values: dict[Candidate, float] = field(default_factory=dict)
    """Of the larger groups, from the best fit to the worst."""
    closure_residual: float | None = None

    @property
    def accepted(self) -> Candidate:
        """The largest group that is not rejected, which is `candidate` unless that is only near."""
        if self.verdict not in (Verdict.APPROXIMATE, Verdict.PARTIAL):
            return self.candidate
        return self.runner_up.candidate if self.runner_up else TRIVIAL


@dataclass(eq=False)
class CandidatePool:
    """The screened candidates, each of which is assessed at most once."""

    screenings: dict[Candidate, Screening]
    features: Features
    spectra: list[Spectrum]
    rng: np.random.Generator
    assessments: dict[Candidate, Assessment] = field(default_factory=dict)

    def get_assessment(self, candidate: Candidate) -> Assessment:
        """Return the assessment of `candidate`, running its tests on first use."""
        if candidate not in self.assessments:
            p_value = self.screenings[candidate].p_value
            self.assessments[candidate] = assess_candidate(
                candidate, self.features, self.spectra, self.rng, p_value
            )
        return self.assessments[candidate]

    def get_p_value(self, candidate: Candidate) -> float:
        """Return the p-value of the tests that have been run on `candidate`."""
        if candidate in self.assessments:
            return self.assessments[candidate].p_value
        return statistics.combine_p_values({"spectrum": self.screenings[candidate].p_value})

    def is_marginal(self, candidate: Candidate) -> bool:
        """Return whether `candidate` was assessed, and rejected by little."""
        is_rejected = candidate in self.assessments and self.assessments[candidate].is_rejected
        return is_rejected and self.get_p_value(candidate) > thresholds.MARGINAL_P_VALUE

    def list_larger(self, candidate: Candidate) -> list[Candidate]:
        """Return the candidates that are larger than `candidate`, the best fit first."""
        larger = [c for c in self.screenings if c.group.size > candidate.group.size]
        return sorted(larger, key=lambda c: (self.screenings[c].fit, c.group.size), reverse=True)


def select_group(
    candidates: list[Candidate],
    spectra: list[Spectrum],
    features: Features,
    hypothesis: str,
    rng: np.random.Generator,
) -> Selection:
    """Accept the largest candidate that no test rejects, then compare it with the rejected ones."""
    pool = CandidatePool(screen_candidates(candidates, spectra), features, spectra, rng)
    accepted = _find_largest_accepted(pool, hypothesis)
    larger, shortlist = pool.list_larger(accepted), _list_best_fitting(pool, accepted)
    near, near_fit = _find_near_group(pool, accepted, shortlist)
    selection = near or Selection(TRIVIAL, Verdict.NONE)
    is_marginal = any(map(pool.is_marginal, larger))
    if accepted.group.order != 1:
        selection = decide_verdict(pool.assessments[accepted], pool.screenings[accepted], rng)
        # A slight violation of a group is slighter in its subgroups, so one may pass by chance.
        is_ambiguous = is_marginal or (near and not _is_separated(selection, near))
        if is_ambiguous:
            selection = replace(selection, verdict=Verdict.UNDETERMINED)
        fits_well = near_fit >= thresholds.MIN_RELATIVE_FIT * pool.screenings[accepted].fit
        if near and not is_ambiguous:
            selection = replace(selection, runner_up=near if near.candidate.group.order else None)
        elif near and (fits_well or near.candidate.group.dimension == 3):
            selection = replace(near, runner_up=selection)
    elif is_marginal and not near:
        selection = Selection(TRIVIAL, Verdict.UNDETERMINED)
    return replace(
        selection,
        best_rejected=near.assessment if near else next(map(pool.get_assessment, shortlist), None),
        p_values={candidate: pool.get_p_value(candidate) for candidate in larger},
    )


def _find_largest_accepted(pool: CandidatePool, hypothesis: str) -> Candidate:
    """Test from the largest group down. A rejected continuous axis may add groups of high order."""
    screenings, initial_count = pool.screenings, len(pool.screenings)

    def get_sort_key(candidate: Candidate) -> tuple[bool, tuple[int, int], float]:
        # Other finite groups could pass only because the moments miss the periodic structure.
        has_priority = bool(candidate.group.dimension) or candidate.source == "point harmonics"
        return has_priority, candidate.group.size, screenings[candidate].fit

    level = statistics.get_test_level("spectrum")
    # C1 always holds, though rounding error in a spectrum without energy can reject it.
    queue = [c for c in screenings if screenings[c].p_value >= level or c.group.order == 1]
    queue.sort(key=get_sort_key)
    while (candidate := queue.pop()).group.order != 1:
        if not (assessment := pool.get_assessment(candidate)).is_rejected:
            break
        if assessment.harmonics and len(screenings) == initial_count:
            parent = screenings[candidate]
            for child in propose_high_order_candidates(
                assessment.candidate, hypothesis, *assessment.harmonics
            ):
                # The spectra cannot tell a child from its parent; the harmonics favor the child.
                screenings[child] = replace(parent, fit=np.nextafter(parent.fit, np.inf))
                queue.append(child)
            queue.sort(key=get_sort_key)
    return candidate


def _list_best_fitting(pool: CandidatePool, accepted: Candidate) -> list[Candidate]:
    """Return the few larger candidates that fit about as well as `accepted`, the best first."""
    screenings = pool.screenings
    min_fit = max(
        thresholds.MIN_RELATIVE_FIT * screenings[accepted].fit,
        thresholds.MIN_FIT_GAIN * next(screenings[c].fit for c in screenings if c.group.order == 1),
    )
    fitting = [c for c in pool.list_larger(accepted) if screenings[c].fit >= min_fit]
    # Groups of high order fit as well as a continuous one, and could crowd out a lower order.
    keeping = [c for c in fitting if screenings[c].missed_energy < thresholds.MAX_MISSED_ENERGY]
    return fitting[:SHORTLIST_SIZE] + keeping[:1]


def _find_near_group(
    pool: CandidatePool, accepted: Candidate, shortlist: list[Candidate]
) -> tuple[Selection | None, float]:
    """Return the best-fitting rejected group that is partial or approximate, and its fit."""
    screenings, larger = pool.screenings, pool.list_larger(accepted)
    examined = [
        c for c in larger if c.group.dimension < 3 and (c in shortlist or c in pool.assessments)
    ]
    # The spectra cannot measure how nearly the whole hypothesis holds, because it fixes nothing.
    for whole in (c for c in larger if c.group.dimension and c.source == "catalogue"):
        if pool.is_marginal(whole):
            examined.insert(0, whole)
        elif (accepted.group.order or np.inf) <= 2:
            examined.append(whole)
    continuous = [screening for c, screening in screenings.items() if c.group.dimension]
    for candidate in examined:
        screening, assessment = screenings[candidate], pool.get_assessment(candidate)
        is_best_fit = candidate is larger[0] and screening.fit >= screenings[accepted].fit
        is_discrete = screening.fit > max(other.fit for other in continuous)
        is_discrete |= screening.missed_energy < min(c.missed_energy for c in continuous) / 2
        verdict = classify_rejected(assessment, screening, is_best_fit, is_discrete)
        if verdict and assessment.is_rejected:
            return Selection(assessment.candidate, verdict, assessment=assessment), screening.fit
    return None, 0.0


def decide_verdict(
    assessment: Assessment, screening: Screening, rng: np.random.Generator
) -> Selection:
    """Judge a group that is not rejected: `exact` if its tests have power, else undetermined."""
    power = measure_power(assessment, screening, rng)
    verdict = Verdict.EXACT if power.is_sufficient else Verdict.UNDETERMINED
    return Selection(assessment.candidate, verdict, assessment=assessment, power=power)


def classify_rejected(
    assessment: Assessment, screening: Screening, is_best_fit: bool, is_discrete: bool
) -> Verdict | None:
    """Return `partial` or `approximate` if the data nearly has a rejected group, else None.

    `is_discrete` says that the group fits better than any continuous one. A finite group that does
    not is only a sample of a continuous one, and is held to the same limit.
    """
    dimension = assessment.candidate.group.dimension
    limit = thresholds.MAX_IMBALANCE if is_discrete else thresholds.MAX_CONTINUOUS_IMBALANCE
    if dimension == 3:
        is_near = assessment.imbalance < limit and screening.anisotropy < thresholds.MAX_IMBALANCE
        return Verdict.APPROXIMATE if is_near else None
    if screening.missed_energy > thresholds.MAX_IMBALANCE:
        return None
    if (is_discrete or dimension == 1) and _has_missing_poses(assessment):
        return Verdict.PARTIAL
    keeps_energy = is_best_fit and screening.missed_energy < thresholds.MAX_MISSED_ENERGY
    return Verdict.APPROXIMATE if assessment.imbalance < limit or keeps_energy else None


def _has_missing_poses(assessment: Assessment) -> bool:
    """Return whether some of each shape's poses are absent, and that explains the divergence."""
    if assessment.displacement > thresholds.MAX_PARTIAL_DISPLACEMENT:
        return False  # The poses that occur are not those of the group.
    poses = assessment.poses
    table = statistics.count_cells(poses.labels, assessment.strata.shapes, poses.label_count)
    expected, _ = statistics.compute_empty_cell_moments(table)
    missing = 1 - np.count_nonzero(table) / (table.size - expected)
    if not thresholds.MIN_PARTIAL_FRACTION <= missing <= thresholds.MAX_PARTIAL_FRACTION:
        return False
    # In a sparse table `missing` is too low, and could hide that only a subgroup occurs.
    fraction = assessment.divergence / (1 + assessment.divergence)
    if (
        fraction > thresholds.MAX_PARTIAL_FRACTION
        or assessment.imbalance > thresholds.MAX_PARTIAL_IMBALANCE
    ):
        return False
    return assessment.divergence <= thresholds.PARTIAL_DIVERGENCE_FACTOR * missing / (1 - missing)


def _is_rejected_within_cosets(subgroup: Candidate, assessment: Assessment) -> bool:
    """Test `subgroup` on the poses under a larger group, whose strata hold more clouds each.

    Returns False if its elements are not among that group's labelled elements.
    """
    group, poses = assessment.candidate.group, assessment.poses
    if group.dimension and subgroup.group.frame_period:
        return False  # Its twofold axes and mirrors lie at any angle to the labelled ones.
    frame = assessment.candidate.frame.T @ subgroup.frame
    elements = frame @ subgroup.group.components @ frame.T
    distances = np.linalg.norm(elements[:, None] - get_label_elements(group), axis=(2, 3))
    if subgroup.group.dimension or distances.min(1).max() > thresholds.SHAPE_TOLERANCE:
        return False
    orbits = get_multiplication_table(group)[distances.argmin(1)][:, poses.labels]
    cosets, labels = orbits.min(0), orbits.argmin(0)
    for partition in (assessment.strata.partitions[0], assessment.strata.shapes):
        cells = np.unique(partition * poses.label_count + cosets, return_inverse=True)[1]
        table = statistics.count_cells(labels, cells, len(elements))
        p_value = statistics.compute_frequency_statistic(table).compute_p_value()
        if p_value < thresholds.SIGNIFICANCE_LEVEL / 2:
            return True
    return False


def _is_separated(accepted: Selection, near: Selection) -> bool:
    """Return whether the bounds of `accepted` are well below the violation of `near`."""
    assert accepted.power and near.assessment
    if _is_rejected_within_cosets(accepted.candidate, near.assessment):
        return False
    order = accepted.candidate.group.order or np.inf
    ratio = min(thresholds.MAX_SEPARATION, thresholds.SEPARATION_PER_ELEMENT * (order - 1))
    # Uneven weights can nearly have a subgroup by chance. Missing poses have it or lack it.
    if near.verdict == Verdict.APPROXIMATE and order == 2:
        ratio /= 2
    if accepted.candidate.is_high_order and (
        near.assessment.harmonics
        or near.assessment.p_values.get("point_harmonics", 1) < thresholds.MARGINAL_P_VALUE
    ):
        return True  # The violation is the periodic structure that proposed `accepted`.
    # A violation that only strata finer than the shapes show is too slight to separate two groups.
    levels = near.assessment.frequencies[: near.assessment.strata.shape_level + 1]
    divergences = [float(level.estimate) - 2 * level.standard_error for level in levels]
    if harmonics := near.assessment.harmonics:
        period = int(harmonics[0].p_values.argmin()) + 1
        if period > 2 and period == count_axis_rotations(accepted.candidate):
            return True
        divergences.append(2 * harmonics[0].strengths[period - 1])
    is_aligned = accepted.power.displacement_bound**2 < ratio * near.assessment.displacement**2
    # Strata see a tilt as a divergence too, which the bound on the divergence does not cover.
    is_tilted = near.assessment.displacement > max(thresholds.RESOLUTION, near.assessment.imbalance)
    return is_aligned or (
        not is_tilted and accepted.power.divergence_bound <= ratio * max(divergences)
    )
