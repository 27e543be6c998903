"""The claims of the LieFlow paper, and their criteria."""

import math
from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import partial

import pandas as pd

from lieflow.reporting.claims.base import (
    Claim,
    Comparison,
    Finding,
    Results,
    Verdict,
    evaluate_comparisons,
    select_values,
)

# One run's W1 varies with the draws that score it, and in proportion with its training.
W1_SAMPLING_STD, W1_RELATIVE_STD = 0.012, 0.1
# The standard deviation of W1 for LieGAN with four generators, in Table 1 under `default`.
LIEGAN_GL2_STD = 0.64
FINITE_TARGETS, CONTINUOUS_TARGETS = ("Tet", "Oct", "Ico"), ("SO2_z", "SO2_tilted")
GL2_HYPOTHESES = ("GL2_L", "GL2_M")
PAPER_CONDITIONS = ("clean", "mask5", "mask10")
TABLE_DATASETS = {
    **dict.fromkeys(("table1", "partial_c4"), "arrow"),
    **dict.fromkeys(("table2a", "table4"), "tetrahedron"),
    **dict.fromkeys(("table2b", "table3", "baselines"), "modelnet10"),
}
MAX_ENDPOINT_ERROR = 0.1  # radians; a zero field scores 0.39
PUBLISHED_CRITERION = (
    "In every cell, W1 is at most the paper's plus twice the standard deviation of one run. "
    "Exceeded if it is that far below the paper's in every cell."
)


def estimate_w1_std(w1: float) -> float:
    """Return the assumed standard deviation of one run's W1, given its mean."""
    return math.hypot(W1_SAMPLING_STD, W1_RELATIVE_STD * w1)


def _select_metric(runs: pd.DataFrame, metric: str = "w1", **keys: object) -> pd.Series:
    defaults = {"method": "lieflow", "time_schedule": "default", "mask": 0}
    return select_values(runs, metric, **(defaults | keys))


def _compare_w1(
    label: str,
    lower: pd.Series,
    higher: pd.Series,
    factor: float = 1,
    slack: float = 0,
    min_std: float = 0,
) -> Comparison:
    """Require `factor * lower < higher + slack`, on the seeds that both have."""
    lower, higher = lower.align(higher, join="inner")
    std = math.hypot(factor * estimate_w1_std(lower.mean()), estimate_w1_std(higher.mean()))
    return Comparison(
        label,
        f"{lower.mean():.3f} vs {higher.mean():.3f}",
        higher + slack - factor * lower,
        max(std, min_std),
    )


def _compare_with_published(key: str, values: Sequence[object], runs: pd.DataFrame) -> Finding:
    comparisons = []
    for value in values:
        w1, published = (
            _select_metric(runs, metric, **{key: value}) for metric in ("w1", "paper_w1")
        )
        slack = 2 * estimate_w1_std(published.mean())
        comparisons.append(
            Comparison(
                f"mask {value:.0%}" if key == "mask" else str(value),
                f"{w1.mean():.3f} vs {published.mean():g}",
                (published + slack - w1).dropna(),
                estimate_w1_std(w1.mean()),
                excess_margin=2 * slack,
            )
        )
    return evaluate_comparisons(comparisons, "W1 vs the paper's")


def _compare_hypotheses(
    better: str, worse: Sequence[str], factor: float, runs: pd.DataFrame
) -> Finding:
    w1 = _select_metric(runs, hypothesis=better)
    comparisons = [
        _compare_w1(f"{better} vs {name}", w1, _select_metric(runs, hypothesis=name), factor)
        for name in worse
    ]
    return evaluate_comparisons(comparisons, "W1")


def _compare_with_liegan_2d(runs: pd.DataFrame) -> Finding:
    liegans = (("SO2", "1 generator", 0), ("GL2_L", "4 generators", LIEGAN_GL2_STD))
    comparisons = [
        _compare_w1(
            f"{hypothesis}, {label}",
            _select_metric(runs, hypothesis=hypothesis),
            _select_metric(runs, method="liegan", hypothesis=liegan_hypothesis),
            min_std=std,
        )
        for hypothesis in ("SO2", *GL2_HYPOTHESES)
        for liegan_hypothesis, label, std in liegans
    ]
    return evaluate_comparisons(comparisons, "W1 vs liegan")


def _compare_with_baseline(
    method: str, targets: Sequence[str], runs: pd.DataFrame, factor: float = 1, slack: float = 0
) -> Finding:
    comparisons = [
        _compare_w1(
            target,
            _select_metric(runs, target=target),
            _select_metric(runs, target=target, method=method),
            factor,
            slack,
        )
        for target in targets
    ]
    return evaluate_comparisons(comparisons, f"W1 vs {method}")


def _compare_with_tuned_liegan(runs: pd.DataFrame) -> Finding:
    finding = _compare_with_baseline("liegan_tuned", FINITE_TARGETS, runs, factor=2)
    if finding.verdict is not Verdict.REPRODUCED:
        return finding
    tuned_w1, uniform_w1 = (
        sum(_select_metric(runs, method=method, target=name).mean() for name in FINITE_TARGETS) / 3
        for method in ("liegan_tuned", "uniform")
    )
    evidence = f"{finding.evidence} Mean W1: tuned {tuned_w1:.3f}, uniform guess {uniform_w1:.3f}."
    verdict = finding.verdict if tuned_w1 < 0.9 * uniform_w1 else Verdict.INCONCLUSIVE
    return replace(finding, verdict=verdict, evidence=evidence)


def _compare_schedules(
    pairs: Sequence[tuple[str, str]], factor: float, runs: pd.DataFrame
) -> Finding:
    select_w1 = partial(_select_metric, runs, target="Ico")
    comparisons = [
        _compare_w1(
            f"{better} vs {worse}",
            select_w1(time_schedule=better),
            select_w1(time_schedule=worse),
            factor,
        )
        for better, worse in pairs
    ]
    return evaluate_comparisons(comparisons, "W1")


def _check_partial_symmetry(runs: pd.DataFrame) -> Finding:
    comparisons = []
    for metric, limit in (("w1", 0.4), ("precision", 0.1)):
        values = _select_metric(runs, metric)
        std = estimate_w1_std(values.mean())
        comparisons.append(Comparison(metric, f"{values.mean():.3f}", limit - values, std))
    return evaluate_comparisons(comparisons, "Against all of C4")


def _evaluate_table(
    table_name: str, evaluate_runs: Callable[[pd.DataFrame], Finding], results: Results
) -> Finding:
    """Apply `evaluate_runs` to the table's rows on the paper's data, or else on a substitute."""
    runs = results.tables.get(table_name, pd.DataFrame())
    if "condition" in runs:
        runs = runs[runs["condition"].isin(PAPER_CONDITIONS)]
    if runs.empty:
        return evaluate_runs(runs)
    expected_dataset, datasets = TABLE_DATASETS[table_name], list(runs["dataset"])
    dataset = expected_dataset if expected_dataset in datasets else datasets[0]
    finding = evaluate_runs(runs[runs["dataset"] == dataset])
    if dataset == expected_dataset:
        return finding
    evidence = f"Run on {dataset}, not on {expected_dataset}. {finding.evidence}"
    return replace(finding, evidence=evidence, is_substitute=True)


def _check_scalar_flow(column: str, label: str, minimum: float, results: Results) -> Finding:
    runs = results.tables.get("claims-measurements", pd.DataFrame())
    values = select_values(runs, column)
    comparison = Comparison(label, f"{values.mean():.3f}", values - minimum, assumed_std=0.05)
    finding = evaluate_comparisons([comparison], "Flow from SO(2) to C4")
    endpoint_error = select_values(runs, "endpoint_error").mean()
    if endpoint_error > MAX_ENDPOINT_ERROR:
        evidence = f"Paths end {endpoint_error:.2f} radians from C4. {finding.evidence}"
        return replace(finding, verdict=Verdict.INCONCLUSIVE, evidence=evidence)
    return finding


def _compare_epoch_times(results: Results) -> Finding:
    runs = results.tables.get("claims-measurements", pd.DataFrame())
    flow_time, gan_time = (select_values(runs, f"{m}_epoch_seconds") for m in ("lieflow", "liegan"))
    summary = f"{flow_time.mean():.4g} s vs {gan_time.mean():.4g} s"
    comparison = Comparison("LieFlow", summary, (1 - flow_time / gan_time).dropna(), 0.1)
    return evaluate_comparisons([comparison], f"On {', '.join(runs.get('device', []))}")


def _build_claim(
    source: str,
    table_name: str,
    statement: str,
    criterion: str,
    evaluate_runs: Callable[[pd.DataFrame], Finding],
) -> Claim:
    return Claim(source, statement, criterion, partial(_evaluate_table, table_name, evaluate_runs))


def _build_3d_claims(source: str, table_name: str, label: str) -> list[Claim]:
    build_claim = partial(_build_claim, source, table_name)
    return [
        build_claim(
            f"Tet, Oct and Ico are found on {label}.",
            PUBLISHED_CRITERION,
            partial(_compare_with_published, "target", FINITE_TARGETS),
        ),
        build_claim(
            f"SO(2) is found about both axes on {label}.",
            PUBLISHED_CRITERION,
            partial(_compare_with_published, "target", CONTINUOUS_TARGETS),
        ),
        build_claim(
            f"On {label}, LieFlow clearly outperforms LieGAN on finite groups.",
            "For each group, W1 is under half of LieGAN's.",
            partial(_compare_with_baseline, "liegan", FINITE_TARGETS, factor=2),
        ),
        build_claim(
            f"On {label}, LieFlow is at least comparable to LieGAN on SO(2).",
            "For each axis, W1 is under LieGAN's plus 0.05.",
            partial(_compare_with_baseline, "liegan", CONTINUOUS_TARGETS, slack=0.05),
        ),
        build_claim(
            f"On {label}, Ico needs the power schedule: uniform times fail.",
            "W1 with uniform times is over 1.5 times that with skew 5.",
            partial(_compare_schedules, [("power5", "uniform")], 1.5),
        ),
    ]


LIEFLOW_CLAIMS = [
    _build_claim(
        "Table 1",
        "table1",
        "C4 is found within SO(2).",
        PUBLISHED_CRITERION,
        partial(_compare_with_published, "hypothesis", ["SO2"]),
    ),
    _build_claim(
        "Table 1",
        "table1",
        "C4 is found within GL(2)+.",
        PUBLISHED_CRITERION,
        partial(_compare_with_published, "hypothesis", GL2_HYPOTHESES),
    ),
    _build_claim(
        "Table 1",
        "table1",
        "On the arrow, LieFlow outperforms LieGAN in all settings.",
        "With each hypothesis group, W1 is under that of both LieGANs.",
        _compare_with_liegan_2d,
    ),
    _build_claim(
        "Section 5.3",
        "table1",
        "A smaller hypothesis group does much better.",
        "With the same sampler, W1 under each prior of GL(2)+ is over 1.5 times that under SO(2).",
        partial(_compare_hypotheses, "SO2", GL2_HYPOTHESES, 1.5),
    ),
    _build_claim(
        "Section 5.3",
        "table1",
        "Prior M does better than prior L.",
        "With the same sampler, W1 is lower under prior M.",
        partial(_compare_hypotheses, "GL2_M", ["GL2_L"], 1),
    ),
    _build_claim(
        "Figure 2d",
        "partial_c4",
        "Three of C4's poses suffice to find all four.",
        "Precision is under 0.1 and W1 under 0.4. A missing element alone costs 0.5.",
        _check_partial_symmetry,
    ),
    *_build_3d_claims("Table 2a", "table2a", "the tetrahedron"),
    *_build_3d_claims("Table 2b", "table2b", "ModelNet10"),
    _build_claim(
        "Table 3",
        "table3",
        "Ico is found with points masked.",
        PUBLISHED_CRITERION,
        partial(_compare_with_published, "mask", [0.05, 0.1]),
    ),
    _build_claim(
        "Table 4",
        "table4",
        "More skew gives a lower W1.",
        "W1 at each of skews 2 to 5 is under that of uniform times, and lower at 5 than at 2.",
        partial(
            _compare_schedules,
            [*((f"power{skew}", "uniform") for skew in range(2, 6)), ("power5", "power2")],
            1,
        ),
    ),
    _build_claim(
        "Our check",
        "baselines",
        "The lead over LieGAN on finite groups holds when LieGAN is tuned.",
        "For each group, W1 is under half of tuned LieGAN's. Inconclusive unless tuning brings "
        "LieGAN's mean W1 10% below a uniform guess.",
        _compare_with_tuned_liegan,
    ),
    Claim(
        "Appendix D",
        "Towards a finite group, paths move late.",
        "Over half of the path length lies after t = 0.6; at constant speed it is 0.4. "
        f"Inconclusive unless the paths end within {MAX_ENDPOINT_ERROR} radians of C4.",
        partial(_check_scalar_flow, "late_path_fraction", "late fraction", 0.5),
    ),
    Claim(
        "Appendix D",
        "Algorithm 4's posterior over the modes stays nearly uniform until about t = 0.9.",
        "With a constant prior density, its entropy stays over 0.8 of the maximum up to t = 0.9, "
        "for a flow that reaches C4. Mathematical objection, independent of any run: the prior is "
        "bounded, so the exact posterior has a single mode after t = 0.75.",
        partial(_check_scalar_flow, "min_relative_entropy", "lowest relative entropy", 0.8),
    ),
    Claim(
        "Appendix C",
        "An epoch takes less time than LieGAN's.",
        "With the same network and batch 512, it takes less time, extrapolated from a few steps. "
        "The paper's times are 18 s and 50 s, on an RTX 4090.",
        _compare_epoch_times,
    ),
]
