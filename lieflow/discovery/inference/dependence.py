"""Serial correlation of the poses, as between the frames of a recording."""

import numpy as np
from scipy import fft, special

from lieflow.discovery import thresholds
from lieflow.discovery.features.moments import Features
from lieflow.discovery.inference.assessment import Assessment
from lieflow.discovery.inference.statistics import get_test_level
from lieflow.discovery.inference.strata import build_strata, subtract_stratum_means

MIN_Z_SCORE = 4.0
SHAPE_VARIANCE_FRACTION = 0.05


def estimate_autocorrelation(features: Features) -> np.ndarray:
    """Return the poses' autocorrelation from lag 0 until it is small: [1] for independent clouds.

    The mean of each shape is subtracted, so that data which is sorted by shape is independent.
    """
    count = len(features)
    variance = SHAPE_VARIANCE_FRACTION * features.invariants.var(0).sum()
    shapes = build_strata(features.invariants, variance).shapes
    residuals = subtract_stratum_means(features.descriptors.reshape(count, -1), shapes)
    residuals = residuals[features.indices.argsort()]
    limit = max(thresholds.MAX_AUTOCORRELATION, MIN_Z_SCORE / np.sqrt(2 * count))
    if np.vdot(residuals[1:], residuals[:-1]) <= limit * np.vdot(residuals, residuals):
        return np.ones(1)
    power = np.square(np.abs(fft.rfft(residuals, 2 * count, axis=0))).sum(1)
    correlations = (covariances := fft.irfft(power)[:count]) / covariances[0]
    return correlations[: np.argmax(correlations < thresholds.MAX_AUTOCORRELATION)]


def is_rejected_despite_correlation(assessment: Assessment, autocorrelation: np.ndarray) -> bool:
    """Repeat the pooled frequency test on all frames, with the variance that correlation adds.

    It has more power than the same test on thinned frames.
    """
    statistic, freedom = assessment.frequencies[0], assessment.poses.label_count - 1
    chi_square = freedom + float(statistic.estimate) * (len(assessment.features) - 1)
    # The factor accounts for the lags beyond the cutoff, as in a geometric decay.
    design_effect = 2 * autocorrelation.sum() / (1 - thresholds.MAX_AUTOCORRELATION) - 1
    return bool(
        special.chdtrc(freedom, chi_square / design_effect) < get_test_level("pose_frequency")
    )


def drop_static_frames(features: Features) -> Features:
    """Drop each frame that is nearer to the last one kept than independent clouds usually are."""
    vectors = features.to_vectors(features.descriptors)
    # The rows are in random order, so adjacent ones are independent.
    squares = np.square(np.diff(vectors, axis=0)).sum(1)
    limit = np.quantile(squares, thresholds.STATIC_FRAME_QUANTILE)
    order = features.indices.argsort()
    kept = [order[0]]
    for row in order[1:]:
        if np.square(vectors[row] - vectors[kept[-1]]).sum() > limit:
            kept.append(row)
    return features[np.sort(kept)]


def thin_frames(features: Features, step: int) -> Features:
    """Keep every `step`-th cloud in the data's order. They stay in random order."""
    return features[np.sort(features.indices.argsort()[::step])]
