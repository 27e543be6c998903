"""The claims table: a verdict from the papers' recipe, and beside it what our recipe finds."""

from collections import defaultdict
from collections.abc import Iterable, Sequence
from pathlib import Path

import pandas as pd

from lieflow.io import write_text
from lieflow.reporting.claims.base import Claim, Finding, Results, Verdict
from lieflow.reporting.claims.lieflow import LIEFLOW_CLAIMS
from lieflow.reporting.claims.rlf import RLF_CLAIMS
from lieflow.reporting.tables.formats import format_csv, format_latex, format_markdown, read_table

CLAIMS = {"LieFlow": LIEFLOW_CLAIMS, "Residual Latent Flow": RLF_CLAIMS}
# Our recipe cannot reproduce a paper, so its outcomes have other names than the verdicts.
OUTCOMES = {
    Verdict.REPRODUCED: "holds",
    Verdict.EXCEEDED: "better than published",
    Verdict.NOT_REPRODUCED: "does not hold",
    Verdict.INCONCLUSIVE: "inconclusive",
    Verdict.NOT_RUN: "not run",
}
CAPTION = (
    "A verdict on a claim rests only on runs of the paper preset on the paper's data. "
    "What our own recipe finds is beside it, and is no verdict. Margins are paired by seed, with "
    "one-sided 95% confidence bounds; under three seeds, a bound uses an assumed deviation."
)
SMOKE_EVIDENCE = "The smoke preset barely trains, so nothing is judged."


def read_references(files: Iterable[tuple[str, Path]]) -> list[Results]:
    """Read shipped tables from pairs of a preset and a CSV file, without other presets' rows."""
    tables: dict[str, dict[str, pd.DataFrame]] = defaultdict(dict)
    for preset, path in files:
        table = read_table(path)
        tables[preset][path.stem] = table[table["preset"] == preset]
    return [Results(preset, "shipped reference", tables[preset]) for preset in tables]


def build_claims_table(current: Results, references: Sequence[Results]) -> pd.DataFrame:
    """Return one row per claim of both papers.

    Parameters
    ----------
    current
        The user's runs. They decide verdicts only if their `preset` is `paper`. Under `smoke`,
        every claim is `not run`.
    references
        Shipped runs. Those of `paper` decide the claims that `current` cannot, and those of
        other presets fill the `default_*` columns if `current` does not.
    """
    sources = [] if current.preset == "smoke" else [current, *references]
    paper_sources = [results for results in sources if results.preset == "paper"]
    default_sources = [results for results in sources if results.preset != "paper"][:1]
    table = pd.DataFrame(
        {"paper": paper, "source": claim.source, "statement": claim.statement}
        | _build_verdict_columns(claim, paper_sources)
        | _build_default_columns(claim, default_sources)
        for paper, claims in CLAIMS.items()
        for claim in claims
    )
    if current.preset == "smoke":
        return table.assign(preset="smoke", evidence=SMOKE_EVIDENCE)
    return table


def format_runs(preset: str, origin: str, seed_count: int) -> str:
    """Return a phrase such as `paper, shipped reference, 3 seeds`, or nothing without runs."""
    return f"{preset}, {origin}, {seed_count} seed{'s' * (seed_count > 1)}" if seed_count else ""


def write_claims_table(csv_path: Path, table: pd.DataFrame) -> None:
    """Write the result of `build_claims_table` as CSV, Markdown and LaTeX.

    The LaTeX table omits the criteria and the evidence, so that it fits on one page.
    """
    header = ["Paper", "Source", "Claim", "Verdict", "Runs", "Our recipe", "Its runs"]
    layout = [[*header, "Criterion", "Evidence", "Evidence from our recipe"]]
    for row in table.itertuples():
        runs = format_runs(row.preset, row.origin, row.seed_count)
        default_runs = format_runs(row.default_preset, row.default_origin, row.default_seed_count)
        summary = [row.paper, row.source, row.statement, row.verdict, runs]
        summary += [row.default_outcome, default_runs]
        layout.append([*summary, row.criterion, row.evidence, row.default_evidence])
    summary_layout = [row[: len(header)] for row in layout]
    write_text(csv_path, format_csv(table))
    write_text(csv_path.with_suffix(".md"), format_markdown(layout, CAPTION))
    write_text(csv_path.with_suffix(".tex"), format_latex(summary_layout, CAPTION, "llp{9cm}llll"))


def _select_finding(claim: Claim, sources: Sequence[Results]) -> tuple[Finding, str, str]:
    """Return the finding, preset and origin of the first source that has the claim's runs.

    Failing that, runs on a part of its cells or on other data are better evidence than none.
    """
    findings = [(claim.evaluate(results), results.preset, results.origin) for results in sources]
    return min(
        (entry for entry in findings if entry[0].seed_count or entry[0].is_substitute),
        key=lambda entry: (entry[0].is_substitute, entry[0].verdict is Verdict.NOT_RUN),
        default=(Finding(Verdict.NOT_RUN, ""), "", ""),
    )


def _build_verdict_columns(claim: Claim, sources: Sequence[Results]) -> dict[str, object]:
    finding, _, origin = _select_finding(claim, sources)
    return {
        "verdict": str(claim.substitute_verdict if finding.is_substitute else finding.verdict),
        "evidence": finding.evidence or "There are no runs of the paper preset.",
        "criterion": claim.criterion,
        "preset": "paper",
        "origin": origin,
        "seed_count": finding.seed_count,
    }


def _build_default_columns(claim: Claim, sources: Sequence[Results]) -> dict[str, object]:
    finding, preset, origin = _select_finding(claim, sources)
    suffix = " on other data" if finding.is_substitute and finding.seed_count else ""
    return {
        "default_outcome": OUTCOMES[finding.verdict] + suffix,
        "default_evidence": finding.evidence,
        "default_preset": preset,
        "default_origin": origin,
        "default_seed_count": finding.seed_count,
    }
