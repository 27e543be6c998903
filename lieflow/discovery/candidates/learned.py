"""A spectrum from the samples of a flow, for data in which the other spectra are mostly noise."""

import numpy as np

from lieflow.discovery.candidates.spectra import Spectrum, compute_element_spectrum

MIN_CLOUD_COUNT = 500
MAX_POINT_COUNT, STEP_COUNT, SAMPLE_COUNT = 256, 500, 1200


def compute_flow_spectrum(points: np.ndarray, seed: int) -> Spectrum:
    """Train `lieflow_pooled` on (clouds, points, 3) `points`; return its samples' spectrum."""
    from lieflow.api import fit  # Importing torch takes seconds, and most data never needs it.

    clouds = points[:, :: -(-points.shape[1] // MAX_POINT_COUNT)]
    model = fit(clouds, "SO3", "lieflow_pooled", seed=seed, device="cpu", steps=STEP_COUNT)
    elements = np.asarray(model.sample(clouds, SAMPLE_COUNT, seed), float)
    return compute_element_spectrum("flow", elements[:, None], np.ones((SAMPLE_COUNT, 1)))
