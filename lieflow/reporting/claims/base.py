"""Claims, and the statistical test that turns paired seeds into a verdict."""

import math
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from enum import StrEnum

import numpy as np
import pandas as pd
from scipy import stats

SIGNIFICANCE_LEVEL = 0.05
MIN_SEEDS_FOR_T_TEST = 3


class Verdict(StrEnum):
    """What a set of runs shows about a claim."""

    REPRODUCED = "reproduced"
    EXCEEDED = "exceeded"
    NOT_REPRODUCED = "not reproduced"
    INCONCLUSIVE = "inconclusive"
    NOT_RUN = "not run"


@dataclass(frozen=True)
class Results:
    """The tables of one preset, by name. `origin` says who ran them."""

    preset: str
    origin: str
    tables: Mapping[str, pd.DataFrame]


@dataclass(frozen=True)
class Comparison:
    """One inequality that a claim requires.

    Attributes
    ----------
    label
        The cell or the pair of cells that is compared.
    summary
        The measured values, as text.
    margins
        For each seed, the amount by which the inequality holds. Empty if it was not run.
    assumed_std
        A lower limit on the standard deviation of `margins`, where too few seeds estimate it.
    excess_margin
        The margin above which the published result is exceeded.
    """

    label: str
    summary: str
    margins: pd.Series
    assumed_std: float
    excess_margin: float = math.inf

    def compute_tolerance(self, significance_level: float = SIGNIFICANCE_LEVEL) -> float:
        """Return the distance from the mean of `margins` to its one-sided confidence bound."""
        seed_count = len(self.margins)
        std = self.margins.std() if seed_count > 1 else 0
        if seed_count >= MIN_SEEDS_FOR_T_TEST:
            quantile = stats.t.isf(significance_level, seed_count - 1)
        else:
            quantile, std = stats.norm.isf(significance_level), max(std, self.assumed_std)
        return float(quantile * std / math.sqrt(seed_count))


@dataclass(frozen=True)
class Finding:
    """The outcome of a claim on one set of runs.

    `seed_count` is the smallest over the comparisons that were run. `is_substitute` is true if
    the runs are on other data than the claim's, so that they cannot decide it.
    """

    verdict: Verdict
    evidence: str
    seed_count: int = 0
    is_substitute: bool = False


@dataclass(frozen=True)
class Claim:
    """A statement at `source` in a paper, and the `criterion` that `evaluate` applies.

    `substitute_verdict` is reported if the only runs are on other data than the claim's.
    """

    source: str
    statement: str
    criterion: str
    evaluate: Callable[[Results], Finding]
    substitute_verdict: Verdict = Verdict.NOT_RUN


def evaluate_comparisons(comparisons: Sequence[Comparison], quantity: str) -> Finding:
    """Test whether all `comparisons` hold. `quantity` names their values in the evidence.

    One comparison that fails refutes the claim. Otherwise the claim is `not run` if any is
    missing, and `inconclusive` if a confidence bound leaves any undecided.
    """
    finished = [comparison for comparison in comparisons if len(comparison.margins)]
    if not finished:
        return Finding(Verdict.NOT_RUN, "No runs.")
    verdicts = [_test_comparison(comparison, len(finished)) for comparison in comparisons]
    precedence = (
        *(Verdict.NOT_REPRODUCED, Verdict.NOT_RUN, Verdict.INCONCLUSIVE),
        *(Verdict.REPRODUCED, Verdict.EXCEEDED),
    )
    details = "; ".join(map(_format_comparison, comparisons, verdicts, strict=True))
    weakest = min(finished, key=lambda item: item.margins.mean() - item.compute_tolerance())
    margin = f"{weakest.margins.mean():+.3f} ± {weakest.compute_tolerance():.3f}"
    if finished[1:]:
        margin = f"with the lowest bound: {margin} ({weakest.label})"
    return Finding(
        min(verdicts, key=precedence.index),
        f"{quantity}. {details}. Margin {margin}.",
        min(len(comparison.margins) for comparison in finished),
    )


def select_values(runs: pd.DataFrame, column: str, **keys: object) -> pd.Series:
    """Return `column` by seed, from the rows of `runs` that match `keys` and have a value."""
    if not {column, *keys} <= set(runs.columns):
        return pd.Series(dtype=float)
    values = runs[column].to_numpy(float)
    is_selected = ~np.isnan(values)
    for key, value in keys.items():
        is_selected &= runs[key].to_numpy() == value
    by_seed = pd.Series(values[is_selected], runs["seed"].to_numpy()[is_selected])
    return by_seed if by_seed.index.is_unique else by_seed.groupby(level=0).mean()


def _test_comparison(comparison: Comparison, comparison_count: int) -> Verdict:
    if comparison.margins.empty:
        return Verdict.NOT_RUN
    mean = comparison.margins.mean()
    lower_bound = mean - comparison.compute_tolerance()
    if lower_bound > comparison.excess_margin:
        return Verdict.EXCEEDED
    if lower_bound > 0:
        return Verdict.REPRODUCED
    # Any one comparison can refute the claim, so this side needs Bonferroni's correction.
    upper_bound = mean + comparison.compute_tolerance(SIGNIFICANCE_LEVEL / comparison_count)
    return Verdict.NOT_REPRODUCED if upper_bound <= 0 else Verdict.INCONCLUSIVE


def _format_comparison(comparison: Comparison, verdict: Verdict) -> str:
    if verdict is Verdict.NOT_RUN:
        return f"{comparison.label}: not run"
    suffixes = {Verdict.NOT_REPRODUCED: " (fails)", Verdict.INCONCLUSIVE: " (undecided)"}
    return f"{comparison.label}: {comparison.summary}{suffixes.get(verdict, '')}"
