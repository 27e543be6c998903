"""The claims of the slides on Residual Latent Flow, and their criteria."""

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
from lieflow.reporting.tables.formats import read_table
from lieflow.reporting.tables.views import PUBLISHED_PATH

PUBLISHED = read_table(PUBLISHED_PATH).set_index(["dataset", "split", "method"]).sort_index()
TABLE_NAMES = ("rlf_table1", "rlf_table2", "rlf_table3")
UPRIGHT_RENDERS = ("modelnet10_upright", "furniture_upright")
TUMBLING_RENDERS = ("modelnet10_renders", "furniture_renders")
SUBSTITUTES = {
    "mnist": ["glyphs"],
    "complex_brdfs": ["furniture_shiny"],
    "modelnet10_so3": [*TUMBLING_RENDERS, *UPRIGHT_RENDERS],
    "smallnorb": [*UPRIGHT_RENDERS, *TUMBLING_RENDERS],
}
"""Our data sets that resemble each of the slides', the closest first."""
TRIVIAL_COLUMNS = ("psnr_of_mean", "psnr_of_source")
MIN_GAIN_OVER_TRIVIAL = 4  # dB; a base that predicts blurs gains 3
MIN_PSNR_GAIN = 0.1  # dB; the smallest gain on the slides is 0.15
PSNR_GAIN_STD = 0.08  # dB; the largest deviation on the slides
ERROR_REDUCTION_STD = 0.04
RELATIVE_SLACK = 0.2
# The latent's scale differs between encoders, so its error is divided by its variance.
METRIC_COLUMNS = {"psnr": "psnr", "latent_err": "latent_err_relative", "angle_err": "angle_err"}
QUANTITIES = {
    "psnr": "PSNR gain in dB",
    "latent_err": "Fraction of the latent error removed",
    "angle_err": "Fraction of the angle error removed",
}

type Cell = tuple[str, str]
"""A data set and a split."""


def _compute_gain[T: (float, pd.Series)](metric: str, rlf_value: T, other_value: T) -> T:
    """Return the difference in dB for PSNR, and the relative reduction for an error."""
    return rlf_value - other_value if metric == "psnr" else 1 - rlf_value / other_value


def _compare_methods(
    metric: str, other_method: str, runs: pd.DataFrame, label: str, min_gain: float | None = None
) -> Comparison:
    """Require RLF to gain `min_gain` over `other_method` on the runs of one cell."""
    rlf_values, other_values = (
        select_values(runs, METRIC_COLUMNS[metric], method=name) for name in ("rlf", other_method)
    )
    gains = _compute_gain(metric, rlf_values, other_values).dropna()
    default_gain, std = (
        (MIN_PSNR_GAIN, PSNR_GAIN_STD) if metric == "psnr" else (0, ERROR_REDUCTION_STD)
    )
    margins = gains - (default_gain if min_gain is None else min_gain)
    return Comparison(label, f"{gains.mean():+.2f}", margins, std)


def _collect_cells(results: Results) -> dict[Cell, pd.DataFrame]:
    """Return the finished runs of all tables, by data set and split."""
    tables = [results.tables[name] for name in TABLE_NAMES if name in results.tables]
    if not tables:
        return {}
    runs = pd.concat(tables)
    return dict(iter(runs[runs["status"] == "done"].groupby(["dataset", "split"], sort=False)))


def _is_base_trivial(runs: pd.DataFrame) -> bool:
    """Return whether the base is near the best predictor that ignores the rotation."""
    base_psnr = select_values(runs, "psnr", method="nft").mean()
    trivial_psnrs = (select_values(runs, column, method="nft").mean() for column in TRIVIAL_COLUMNS)
    return any(base_psnr < psnr + MIN_GAIN_OVER_TRIVIAL for psnr in trivial_psnrs)


def _evaluate_cells(
    cells: dict[Cell, pd.DataFrame],
    compare_cell: Callable[[pd.DataFrame, str], list[Comparison]],
    metric: str,
) -> Finding:
    """Test the cells whose base has learned its task. If none has, the claim is inconclusive."""
    comparisons = {cell: compare_cell(runs, " ".join(cell)) for cell, runs in cells.items()}
    finished = [cell for cell in cells if any(len(item.margins) for item in comparisons[cell])]
    trivial = [cell for cell in finished if _is_base_trivial(cells[cell])]
    tested = [cell for cell in finished if cell not in trivial] or trivial
    finding = evaluate_comparisons(
        [item for cell in tested for item in comparisons[cell]], QUANTITIES[metric]
    )
    evidence = finding.evidence
    if trivial:
        names = ", ".join(map(" ".join, trivial))
        evidence += f" The base is near a trivial predictor on {names}, which decides nothing."
    is_substitute = bool(tested) and not any(dataset in PUBLISHED.index for dataset, _ in tested)
    return Finding(
        Verdict.INCONCLUSIVE if trivial and tested == trivial else finding.verdict,
        f"Not on the slides' data. {evidence}" if is_substitute else evidence,
        finding.seed_count,
        is_substitute,
    )


def _evaluate_all_datasets(metric: str, other_method: str, results: Results) -> Finding:
    def compare_cell(runs: pd.DataFrame, label: str) -> list[Comparison]:
        return [_compare_methods(metric, other_method, runs, label)]

    cells = _collect_cells(results)
    if results.preset == "paper":  # only the slides' data sets decide a verdict
        published_cells = {cell: runs for cell, runs in cells.items() if cell[0] in PUBLISHED.index}
        finding = _evaluate_cells(published_cells, compare_cell, metric)
        if finding.seed_count:
            missing = PUBLISHED.index.unique("dataset").difference([name for name, _ in cells])
            suffix = f" Not run: {', '.join(missing)}." if len(missing) else ""
            return replace(finding, evidence=finding.evidence + suffix)
    return _evaluate_cells(cells, compare_cell, metric)


def _evaluate_one_dataset(
    cell: Cell,
    compare_cell: Callable[[pd.DataFrame, str], list[Comparison]],
    metric: str,
    results: Results,
) -> Finding:
    """Test `cell`, or else the same split of the closest substitute that was run."""
    cells, (dataset, split) = _collect_cells(results), cell
    candidates = [(name, split) for name in (dataset, *SUBSTITUTES[dataset])]
    selected = [candidate for candidate in candidates if candidate in cells][:1]
    return _evaluate_cells({key: cells[key] for key in selected}, compare_cell, metric)


def _build_claim(
    source: str, statement: str, criterion: str, evaluate: Callable[[Results], Finding]
) -> Claim:
    criterion += f" The base must gain {MIN_GAIN_OVER_TRIVIAL} dB over the trivial predictors."
    return Claim(source, statement, criterion, evaluate, Verdict.INCONCLUSIVE)


def _build_gain_claims(metric: str, predicate: str, requirement: str) -> list[Claim]:
    return [
        _build_claim(
            source,
            f"RLF has {predicate} than {label}.",
            f"On each split of each of the slides' data sets that was run, {requirement}.",
            partial(_evaluate_all_datasets, metric, method),
        )
        for source, method, label in (
            ("Table 1", "nft", "its base"),
            ("Our check", "nft_longer", "the base trained for as long"),
            ("Our check", "regression", "plain regression with the same network"),
        )
    ]


def _build_effect_claim(dataset: str, metric: str, statement: str) -> Claim:
    """Define the claim that RLF's gain over its base has the published size, on new objects."""
    published = PUBLISHED.loc[dataset, "ood"][f"slides_{metric}"]
    gain = _compute_gain(metric, float(published["rlf"]), float(published["nft"]))
    slack = RELATIVE_SLACK * gain

    def compare_cell(runs: pd.DataFrame, label: str) -> list[Comparison]:
        comparison = _compare_methods(metric, "nft", runs, label, min_gain=gain - slack)
        return [replace(comparison, excess_margin=2 * slack)]

    return _build_claim(
        "Table 1",
        statement.format(gain),
        f"The gain over the base is at least {1 - RELATIVE_SLACK:.0%} of the slides'. "
        f"Exceeded at {1 + RELATIVE_SLACK:.0%}.",
        partial(_evaluate_one_dataset, (dataset, "ood"), compare_cell, metric),
    )


def _build_ranking_claim(source: str, statement: str, cell: Cell, methods: Sequence[str]) -> Claim:
    def compare_cell(runs: pd.DataFrame, label: str) -> list[Comparison]:
        return [_compare_methods("psnr", name, runs, f"{label} over {name}") for name in methods]

    return _build_claim(
        source,
        statement,
        f"On split {cell[1]}, PSNR is {MIN_PSNR_GAIN} dB above that of {', '.join(methods)}.",
        partial(_evaluate_one_dataset, cell, compare_cell, "psnr"),
    )


RLF_CLAIMS = [
    *_build_gain_claims("psnr", "a higher PSNR", f"it gains {MIN_PSNR_GAIN} dB"),
    *_build_gain_claims("latent_err", "a lower latent error", "error over variance is lower"),
    *_build_gain_claims("angle_err", "a lower angle error", "the error is lower"),
    *(
        _build_effect_claim(
            dataset, metric, f"On new {label} objects, RLF removes {{:.0%}} of the {error} error."
        )
        for dataset, label in (("modelnet10_so3", "ModelNet10-SO(3)"), ("smallnorb", "SmallNORB"))
        for metric, error in (("latent_err", "latent"), ("angle_err", "angle"))
    ),
    _build_effect_claim("mnist", "psnr", "On new MNIST digits, RLF adds {:.2f} dB to its base."),
    _build_ranking_claim(
        "Table 2",
        "On MNIST, RLF has a higher PSNR than every baseline and its base.",
        ("mnist", "in"),
        ["spatialvae", "giae", "lga", "nft"],
    ),
    _build_ranking_claim(
        "Table 3",
        "On SmallNORB, RLF has a higher PSNR than every baseline and its base.",
        ("smallnorb", "ood"),
        ["lga", "enr", "nft"],
    ),
    _build_ranking_claim(
        "Our check",
        "On ComplexBRDFs, the larger flow has a higher PSNR than the smaller.",
        ("complex_brdfs", "ood"),
        ["rlf_small"],
    ),
]
