from dataclasses import replace

import numpy as np
import pytest

import lieflow
from lieflow.discovery import thresholds
from lieflow.discovery.candidates.frame_fitting import Candidate, get_projector
from lieflow.discovery.candidates.point_groups import get_point_group
from lieflow.discovery.candidates.spectra import BY_SHAPE_SOURCE, POOLED_SOURCE, Spectrum
from lieflow.discovery.inference import selection
from lieflow.discovery.inference.screening import screen_candidates


@pytest.mark.parametrize(("strength", "is_confirmed"), [(1.0, True), (0.02, False)])
def test_missed_energy_bound_is_wide_for_a_faint_axis(strength, is_confirmed, rng):
    axis = Candidate(get_point_group("SO2"), np.eye(3), "test")
    # Only degree 1 has energy, all of it along the axis.
    means = [strength * (n == 0) * block for n, block in enumerate(get_projector(axis.group))]
    spectra = [
        Spectrum(source, [mean + 0.05 * rng.normal(size=(48, *mean.shape)) for mean in means])
        for source in (POOLED_SOURCE, BY_SHAPE_SOURCE)
    ]
    screening = screen_candidates([axis], spectra)[axis]
    assert screening.p_value > thresholds.SIGNIFICANCE_LEVEL
    assert (screening.missed_energy_bound <= thresholds.MAX_MISSED_ENERGY_BOUND) == is_confirmed


def test_trivial_group_is_accepted_if_screening_rejects_every_candidate(monkeypatch, rng):
    def reject_candidates(candidates, spectra):
        screenings = screen_candidates(candidates, spectra)
        return {key: replace(value, p_value=0.0) for key, value in screenings.items()}

    monkeypatch.setattr(selection, "screen_candidates", reject_candidates)
    clouds = rng.normal(size=(12, 3)) + 0.01 * rng.normal(size=(200, 12, 3))
    symmetry = lieflow.discover(clouds)
    assert (symmetry.group, symmetry.verdict) == ("C1", "none")
