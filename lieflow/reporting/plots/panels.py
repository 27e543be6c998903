"""The inputs of the plots: a run's label and the paths of its files."""

from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import pandas as pd

from lieflow.groups.targets import Target


@dataclass(frozen=True)
class Panel:
    """One run of a symmetry method. `files` is keyed by the figure's `reads` in the config."""

    label: str
    target: Target
    files: Mapping[str, Path]

    def load_array(self, kind: str) -> np.ndarray:
        """Return the run's `samples` (n, d, d), or `clouds`, `shapes` or `surfaces` (n, m, d).

        `surfaces` are dense samples of the shapes, and are stored in the same file.
        """
        if kind in ("shapes", "surfaces"):
            return np.load(self.files["shapes"])[kind]
        return np.load(self.files[kind])

    def read_curve(self) -> pd.DataFrame:
        """Return the run's scores at each snapshot of training."""
        return pd.read_csv(self.files["curve"])


@dataclass(frozen=True)
class ViewPanel:
    """One seed of each view-synthesis method on one data set.

    `runs` holds their rows of the table. `files` maps a method and a split (`in`, `ood` or
    `sweep`) to the .npz file of its predictions.
    """

    label: str
    runs: pd.DataFrame
    files: Mapping[tuple[str, str], Path]

    def load_predictions(self, method: str, split: str) -> Mapping[str, np.ndarray]:
        """Return the arrays that `method` stored for `split`."""
        return np.load(self.files[method, split])
