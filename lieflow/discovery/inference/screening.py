"""The held-out test of all candidates at once, and how well each one fits the spectra."""

from dataclasses import dataclass

import numpy as np

from lieflow.discovery import thresholds
from lieflow.discovery.candidates.frame_fitting import (
    Candidate,
    compute_projectors,
    count_invariants,
    get_projector,
)
from lieflow.discovery.candidates.spectra import BY_SHAPE_SOURCE, POOLED_SOURCE, Spectrum
from lieflow.discovery.features.harmonics import MAX_DEGREE, compute_wigner_blocks, flatten_blocks
from lieflow.discovery.inference.statistics import compute_mean_upper_bound, compute_t_test_p_value

MIN_ENERGY_SHARE = 0.05
"""A spectrum with less of the strongest one's energy does not measure the missed energy."""


@dataclass(frozen=True)
class Screening:
    """What the spectra say of one candidate."""

    p_value: float
    missed_energy: float
    """The fraction of the moment spectra's energy that the group does not keep."""
    missed_energy_bound: float
    """Its least upper confidence limit, over the spectra that pair similar shapes."""
    fit: float
    """The fraction that it keeps, over the square root of the number of harmonics that it fixes."""
    anisotropy: float
    """A lower limit on the imbalance of the poses under all rotations; the same for each group."""


def screen_candidates(
    candidates: list[Candidate], spectra: list[Spectrum]
) -> dict[Candidate, Screening]:
    """Test whether each candidate keeps all the energy of each spectrum, up to a margin."""
    projectors = compute_projectors(candidates)
    # What the whole hypothesis fixes (in the plane, order 0) does not distinguish its subgroups.
    fixed = [i for i, c in enumerate(candidates) if c.group.dimension and c.source == "catalogue"][
        :1
    ]
    is_isotropic = np.array([candidate.group.dimension == 3 for candidate in candidates])
    p_values, fractions, missed_fractions, totals = [], [], [], []
    bounds = [np.ones(len(candidates))]
    # A broad distribution of poses shows in the low degrees, and the noise of the others hides it.
    variants = [*spectra, *(s.weight_low_degrees() for s in spectra if s.source == BY_SHAPE_SOURCE)]
    for spectrum in variants:
        kept, energies = flatten_blocks(spectrum.batches) @ projectors.T, spectrum.energies
        total = max(float(energies.mean()), 0)
        missed = (energies[:, None] - kept).astype(float)
        p_values.append(compute_t_test_p_value(missed - thresholds.SPECTRUM_MARGIN * total))
        if total and spectrum.source != POOLED_SOURCE:
            bounds.append(compute_mean_upper_bound(missed) / total)
        # A group of dimension 3 fixes no harmonic, so any group's energy is evidence against it.
        # That test takes the share of the level that such a group's lack of an axis leaves unused.
        share = thresholds.TEST_WEIGHTS["spectrum_orders"] / thresholds.TEST_WEIGHTS["spectrum"]
        by_subgroup = thresholds.FRAME_MULTIPLICITY / share * compute_t_test_p_value(kept).min()
        p_values[-1][is_isotropic] = np.minimum(p_values[-1][is_isotropic], by_subgroup)
        if spectrum.source in (POOLED_SOURCE, BY_SHAPE_SOURCE):
            means = np.clip(kept.mean(0), 0, total)
            common = means[fixed].sum()
            # Every group is credited with what a noisy spectrum lacks to be significant.
            error = energies.std() / np.sqrt(len(energies)) + 1e-9
            scale = max(total - common, thresholds.MIN_SPECTRUM_Z_SCORE * error)
            fractions.append(1 - (total - np.maximum(means, common)) / scale)
            missed_fractions.append((total - means) / max(total, scale))
            totals.append(total if spectrum.z_score > thresholds.MIN_SPECTRUM_Z_SCORE else 0.0)
    counts = np.array([count_invariants(candidate.group) for candidate in candidates])
    fits = np.mean(fractions, axis=0) / np.sqrt(counts - counts[fixed].sum() + 1)
    # Where each shape has poses of its own, the mean over all shapes is only noise.
    missed = np.array(missed_fractions)[np.array(totals) >= MIN_ENERGY_SHARE * max(totals)].min(0)
    p_value = np.min(p_values, axis=0) * len(variants)
    rows = zip(candidates, p_value, missed, np.min(bounds, axis=0), fits, strict=True)
    anisotropy = _estimate_anisotropy(next(s for s in spectra if s.source == POOLED_SOURCE))
    return {
        candidate: Screening(float(p), float(fraction), float(bound), float(fit), anisotropy)
        for candidate, p, fraction, bound, fit in rows
    }


def _estimate_anisotropy(pooled: Spectrum) -> float:
    """Return d / (1 + d), where d is at most the chi-square divergence by Bessel's inequality.

    The few cells of the pose tests miss a violation as fine as the legs of a chair.
    """
    energies = np.sum([b.shape[-1] * np.linalg.trace(b) for b in pooled.batches], axis=0)
    divergence = max(energies.mean() - 2 * energies.std() / np.sqrt(len(energies)), 0)
    return float(divergence / (1 + divergence))


def compute_order_p_value(candidate: Candidate, spectra: list[Spectrum]) -> float:
    """Test that the spectra have no energy in an order about the axis that `candidate` forbids.

    One order holds far less noise than the whole spectrum, so this detects a faint axis. An error
    in the frame leaks energy from the adjacent orders, which sets the margin.
    """
    actions = [block[0] for block in compute_wigner_blocks(candidate.frame[None])]
    orders = np.abs(np.concatenate([np.arange(-n, n + 1) for n in range(1, MAX_DEGREE + 1)]))
    indicator = np.eye(MAX_DEGREE + 1)[orders]
    fixed = np.concatenate([block.diagonal() for block in get_projector(candidate.group)])
    is_forbidden = fixed @ indicator < 0.5
    p_values = []
    for spectrum in spectra:
        pairs = zip(spectrum.batches, actions, strict=True)
        energies = np.hstack([(np.tensordot(m, d, 1) * d).sum(1) for m, d in pairs]) @ indicator
        leaks = np.convolve(np.maximum(energies.mean(0), 0), [0.02, 1, 0, 1, 0.02], "same")
        excess = energies - thresholds.SPECTRUM_MARGIN * leaks
        p_values.extend(compute_t_test_p_value(excess[:, is_forbidden]))
    return float(min(p_values, default=1) * max(len(p_values), 1))
