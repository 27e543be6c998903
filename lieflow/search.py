"""Grid search over a method's settings, without the target group."""

import logging
import math
from collections.abc import Sequence

import numpy as np
import pandas as pd

from lieflow.api import train_method
from lieflow.config.base import RawConfig
from lieflow.config.groups import MAX_DIMENSION, Hypothesis
from lieflow.data.point_clouds import to_point_clouds
from lieflow.encoders.normalisation import Normaliser
from lieflow.errors import NumericalError
from lieflow.groups.hypotheses import hypothesis_group
from lieflow.training.devices import use_seed
from lieflow.tuning import HoldoutValidator

logger = logging.getLogger(__name__)


def validate_candidates(
    clouds: np.ndarray,
    hypothesis: Hypothesis,
    kind: str,
    candidates: Sequence[RawConfig],
    device: str,
) -> list[float]:
    """Train with each of `candidates`, and return its W1 on held-out clouds.

    A candidate that diverges scores infinity.
    """
    with use_seed(0):
        group = hypothesis_group(hypothesis)
        points = Normaliser(group, clouds.shape[1])(to_point_clouds(clouds, MAX_DIMENSION))
        validator = HoldoutValidator(points, group)
    scores = []
    for settings in candidates:
        try:
            model = train_method(validator.training_clouds, hypothesis, kind, settings, 0, device)
            scores.append(validator.compute_validation_w1(model))
        except NumericalError:
            scores.append(math.inf)
        logger.info("candidate %d of %d: %.3f", len(scores), len(candidates), scores[-1])
    return scores


def select_greedy_subset(scores: pd.DataFrame, size: int) -> list[str]:
    """Greedily select the rows whose minimum, averaged over the columns, is lowest."""
    selected: list[str] = []
    for _ in range(min(size, len(scores))):
        remaining = scores.drop(index=selected)
        minima = remaining.clip(upper=scores.loc[selected].min(), axis=1) if selected else remaining
        # A tie goes to the row with the lowest mean of its own.
        selected.append(str((minima.mean(axis=1) + 1e-6 * remaining.mean(axis=1)).idxmin()))
    return selected
