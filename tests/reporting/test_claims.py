from dataclasses import replace
from itertools import product

import numpy as np
import pandas as pd
import pytest
import torch
from scipy import stats

from lieflow.flow.posterior import build_exact_field
from lieflow.reporting.claims.base import Comparison, Results, evaluate_comparisons
from lieflow.reporting.claims.lieflow import LIEFLOW_CLAIMS
from lieflow.reporting.claims.rlf import PUBLISHED, RLF_CLAIMS
from lieflow.reporting.claims.scalar_flow import measure_scalar_flow
from lieflow.reporting.claims.table import build_claims_table, read_references, write_claims_table
from lieflow.reporting.html import ReportSection, render_report
from lieflow.reporting.tables.formats import read_table

ALL_CLAIMS = [*LIEFLOW_CLAIMS, *RLF_CLAIMS]
TARGETS = ("Tet", "Oct", "Ico", "SO2_z", "SO2_tilted")
SKEW_W1 = {"uniform": 0.328, "power2": 0.171, "power3": 0.137, "power4": 0.121, "power5": 0.118}


def create_w1_table(dataset, cells, seed_count):
    defaults = {"dataset": dataset, "method": "lieflow", "time_schedule": "default", "mask": 0}
    return pd.DataFrame(
        defaults
        | {"paper_w1": cell["w1"], "precision": 0.01, "seed": seed}
        | cell
        | {"w1": cell["w1"] * (1 + 0.01 * seed)}
        for cell, seed in product(cells, range(seed_count))
    )


def create_view_table(seed_count):
    rows = []
    for dataset, split, seed in product(
        ("mnist", "smallnorb", "modelnet10_so3", "complex_brdfs"), ("in", "ood"), range(seed_count)
    ):
        base, flow = (PUBLISHED.loc[dataset, "ood", method] for method in ("nft", "rlf"))
        methods = (
            "nft",
            "nft_longer",
            "regression",
            "rlf_small",
            "spatialvae",
            "giae",
            "lga",
            "enr",
        )
        for method, scores in (dict.fromkeys(methods, base) | {"rlf": flow}).items():
            rows.append(
                {"dataset": dataset, "split": split, "seed": seed, "method": method}
                | {"status": "done", "psnr": scores["slides_psnr"] + seed, "psnr_of_source": 3}
                | {"latent_err_relative": scores["slides_latent_err"]}
                | {"angle_err": scores["slides_angle_err"]}
            )
    return pd.DataFrame(rows)


def create_published_results(preset="paper", origin="this run", seed_count=3):
    """Return results that agree with both papers."""
    method_w1 = {"lieflow": 0.1, "liegan": 2.0, "liegan_tuned": 0.6, "uniform": 1.0}
    target_cells = [
        {"target": target, "method": method, "w1": w1}
        for target, (method, w1) in product(TARGETS, method_w1.items())
    ]
    skew_cells = [{"target": "Ico", "time_schedule": key, "w1": w1} for key, w1 in SKEW_W1.items()]
    hypothesis_w1 = {"SO2": 0.072, "GL2_L": 1.321, "GL2_M": 0.428}
    plane_cells = [{"hypothesis": name, "w1": w1} for name, w1 in hypothesis_w1.items()]
    plane_cells += [{"hypothesis": h, "method": "liegan", "w1": 1.68} for h in ("SO2", "GL2_L")]
    cells_by_table = {
        "table1": ("arrow", plane_cells),
        "partial_c4": ("arrow", [{"w1": 0.2}]),
        "table2a": ("tetrahedron", target_cells + skew_cells),
        "table2b": ("modelnet10", target_cells + skew_cells),
        "table3": ("modelnet10", [{"mask": 0.05, "w1": 0.186}, {"mask": 0.1, "w1": 0.212}]),
        "table4": ("tetrahedron", skew_cells),
        "baselines": ("modelnet10", target_cells),
    }
    tables = {name: create_w1_table(*entry, seed_count) for name, entry in cells_by_table.items()}
    tables["rlf_table1"] = create_view_table(seed_count)
    tables["claims-measurements"] = pd.DataFrame(
        {"seed": [0], "device": "cpu", "lieflow_epoch_seconds": 18, "liegan_epoch_seconds": 50}
        | {"endpoint_error": 0.01, "late_path_fraction": 0.7, "min_relative_entropy": 0.95}
    )
    return Results(preset, origin, tables)


def create_contrary_results(preset="paper", origin="this run"):
    """Return results in which both methods fail."""
    results = create_published_results(preset, origin)
    for table in results.tables.values():
        if "w1" in table:
            is_flow = table["method"] == "lieflow"
            table.loc[is_flow, "w1"] = 4 - table.loc[is_flow, "w1"]
    views = results.tables["rlf_table1"]
    views.loc[views["method"] == "rlf", ["latent_err_relative", "angle_err"]] = 1
    views.loc[views["method"] == "rlf", "psnr"] -= 2
    measurements = results.tables["claims-measurements"]
    measurements[["lieflow_epoch_seconds", "late_path_fraction", "min_relative_entropy"]] = (
        90,
        0.3,
        0.3,
    )
    return results


def find_claim(text):
    return next(claim for claim in ALL_CLAIMS if text in claim.statement)


def find_row(table, text):
    return table[table["statement"].str.contains(text, regex=False)].iloc[0]


def replace_table(results, name, table):
    return replace(results, tables={**results.tables, name: table})


@pytest.fixture(scope="module")
def published():
    return create_published_results()


@pytest.fixture(scope="module")
def contrary():
    return create_contrary_results()


@pytest.mark.parametrize("claim", ALL_CLAIMS, ids=lambda claim: claim.statement)
def test_claim_follows_results(claim, published, contrary):
    empty = replace(published, tables={name: t[:0] for name, t in published.tables.items()})
    cases = (published, contrary, empty, replace(published, tables={}))
    verdicts = [claim.evaluate(results).verdict for results in cases]
    assert verdicts == ["reproduced", "not reproduced", "not run", "not run"]


def test_compute_tolerance_matches_paired_t_test():
    before, after = np.random.default_rng(0).normal(size=(2, 5))
    comparison = Comparison("", "", pd.Series(before - after), assumed_std=9)
    expected = stats.ttest_rel(before, after, alternative="greater").confidence_interval().low
    assert comparison.margins.mean() - comparison.compute_tolerance() == pytest.approx(expected)


@pytest.mark.parametrize(
    ("margins", "expected"),
    [
        ([[0.01]], "inconclusive"),
        ([[0.01, 0.01]], "inconclusive"),
        ([[0.01, 0.011, 0.012]], "reproduced"),
        ([[0.5, -0.4, 0.3]], "inconclusive"),
        ([[0.3]], "reproduced"),
        ([[-0.3]], "not reproduced"),
        ([[2], [2]], "exceeded"),
        ([[2], [0.3]], "reproduced"),
        ([[2], []], "not run"),
        ([[-2], []], "not reproduced"),
    ],
)
def test_evaluate_comparisons_weighs_evidence(margins, expected):
    comparisons = [Comparison("", "", pd.Series(values), 0.1, 1) for values in margins]
    assert evaluate_comparisons(comparisons, "W1").verdict == expected


def test_skew_claim_pairs_seeds(published):
    table = published.tables["table4"]
    # A fall of 0.02, on seeds that differ by 0.05.
    table = table.assign(w1=table["w1"] / 10 + 0.05 * table["seed"])
    results = replace_table(published, "table4", table)
    assert find_claim("More skew").evaluate(results).verdict == "reproduced"


@pytest.mark.parametrize(
    ("text", "name", "column", "factor"),
    [("points masked", "table3", "w1", 0.5), ("43% of", "rlf_table1", "latent_err_relative", 0.5)],
)
def test_claim_is_exceeded_by_clear_improvement(published, text, name, column, factor):
    table = published.tables[name].copy()
    table.loc[table["method"].isin(["lieflow", "rlf"]), column] *= factor
    assert find_claim(text).evaluate(replace_table(published, name, table)).verdict == "exceeded"


def test_claim_with_missing_cell_is_not_run(published):
    table = published.tables["table2b"].query("target == 'Ico'")
    results = replace_table(published, "table2b", table)
    finding = find_claim("Ico are found on ModelNet10").evaluate(results)
    assert finding.verdict == "not run"
    assert "Tet: not run" in finding.evidence
    assert find_claim("On ModelNet10, Ico needs").evaluate(results).verdict == "reproduced"


def test_claim_ignores_other_lieflow_variants(published, contrary):
    variant = contrary.tables["table1"].query("method == 'lieflow'").assign(method="lieflow_pooled")
    results = replace_table(published, "table1", pd.concat([published.tables["table1"], variant]))
    assert find_claim("within SO(2)").evaluate(results).verdict == "reproduced"


@pytest.mark.parametrize(("seed_count", "expected"), [(1, "inconclusive"), (3, "not reproduced")])
def test_one_liegan_run_in_gl2_refutes_nothing(seed_count, expected):
    results = create_published_results(seed_count=seed_count)
    table = results.tables["table1"]
    table.loc[(table["method"] == "liegan") & (table["hypothesis"] == "GL2_L"), "w1"] = 0.6
    assert find_claim("outperforms LieGAN in all settings").evaluate(results).verdict == expected


def test_tuning_claim_is_inconclusive_at_chance(published):
    table = published.tables["baselines"].copy()
    table.loc[table["method"] == "liegan_tuned", "w1"] = 1.0
    results = replace_table(published, "baselines", table)
    assert find_claim("is tuned").evaluate(results).verdict == "inconclusive"


def test_psnr_claim_requires_gain_not_level(published):
    table = published.tables["rlf_table1"].copy()
    table["psnr"] = np.where(table["method"] == "rlf", 33.44, 33.43)
    results = replace_table(published, "rlf_table1", table)
    for text in ("new MNIST digits", "higher PSNR than its base"):
        assert find_claim(text).evaluate(results).verdict == "not reproduced"


def test_control_claims_are_independent(published):
    table = published.tables["rlf_table1"].copy()
    table.loc[table["method"] == "regression", "latent_err_relative"] = 1e-6
    results = replace_table(published, "rlf_table1", table)
    failed = [c.statement for c in RLF_CLAIMS if c.evaluate(results).verdict != "reproduced"]
    assert failed == ["RLF has a lower latent error than plain regression with the same network."]


def test_trivial_base_decides_nothing(published, contrary):
    failed_cell = contrary.tables["rlf_table1"].query("dataset == 'smallnorb'")
    failed_cell = failed_cell.assign(psnr_of_source=22)
    others = published.tables["rlf_table1"].query("dataset != 'smallnorb'")
    results = replace_table(published, "rlf_table1", pd.concat([failed_cell, others]))
    assert find_claim("On new SmallNORB").evaluate(results).verdict == "inconclusive"
    assert find_claim("latent error than its base").evaluate(results).verdict == "reproduced"


def test_claims_table_never_judges_from_default(published):
    current = create_contrary_results("default")
    table = build_claims_table(current, [])
    assert set(table["verdict"]) == {"not run"}
    assert set(table["default_outcome"]) == {"does not hold"}
    table = build_claims_table(current, [replace(published, origin="shipped reference")])
    assert set(table["verdict"]) == {"reproduced"}
    assert set(table["origin"]) == {"shipped reference"}
    assert find_row(table, "More skew")[["preset", "seed_count"]].tolist() == ["paper", 3]


def test_claims_table_prefers_current_paper_runs(published, contrary):
    stand_in = contrary.tables["table2b"].assign(dataset="furniture")
    current = replace_table(contrary, "table2b", stand_in)
    table = build_claims_table(current, [replace(published, origin="shipped reference")])
    tetrahedron_row, mesh_row = (find_row(table, f"found on {x}") for x in ("the tet", "ModelNet"))
    assert tetrahedron_row[["verdict", "origin"]].tolist() == ["not reproduced", "this run"]
    assert mesh_row[["verdict", "origin"]].tolist() == ["reproduced", "shipped reference"]


def test_claims_table_never_judges_from_substitute_data(published):
    names = {"modelnet10": "furniture", "mnist": "glyphs", "smallnorb": "modelnet10_upright"}
    names |= {"modelnet10_so3": "modelnet10_renders", "complex_brdfs": "furniture_shiny"}
    tables = {name: table.replace({"dataset": names}) for name, table in published.tables.items()}
    current = replace(published, tables=tables)
    table = build_claims_table(current, [replace(current, preset="default")])
    assert set(
        table.query("source in ('Table 2b', 'Table 3') and paper == 'LieFlow'")["verdict"]
    ) == {"not run"}
    view_rows = table.query("paper != 'LieFlow'")
    assert set(view_rows["verdict"]) == {"inconclusive"}
    assert set(view_rows["default_outcome"]) == {"holds on other data"}


def test_claims_table_judges_nothing_under_smoke(published):
    table = build_claims_table(replace(published, preset="smoke"), [published])
    assert set(table["verdict"]) == set(table["default_outcome"]) == {"not run"}


def test_read_references_drops_other_presets(tmp_path, published):
    published.tables["table4"].assign(preset="default").to_csv(tmp_path / "table4.csv")
    claim = find_claim("More skew")
    for preset, expected in (("paper", "not run"), ("default", "reproduced")):
        (reference,) = read_references([(preset, tmp_path / "table4.csv")])
        assert claim.evaluate(reference).verdict == expected


def test_outputs_label_shipped_reference(tmp_path, published):
    reference = replace(published, origin="shipped reference")
    table = build_claims_table(Results("default", "this run", {}), [reference])
    write_claims_table(tmp_path / "claims.csv", table)
    assert {"preset", "criterion", "seed_count"} <= set(read_table(tmp_path / "claims.csv"))
    sections = [ReportSection("LieFlow", {}, {})]
    html = render_report(sections, table, "default", 1, {"Data": "<b>"}, "<script>")
    for text in (html, (tmp_path / "claims.md").read_text(), (tmp_path / "claims.tex").read_text()):
        assert "paper, shipped reference, 3 seeds" in text
    assert "<script>" not in html
    assert "SmallNORB" not in html


@pytest.mark.parametrize(
    ("field", "expected"),
    [
        (build_exact_field(torch.arange(4) * torch.pi / 2), "reproduced"),
        (lambda angles, t: 1e-3 * torch.ones_like(angles), "inconclusive"),
        (lambda angles, t: -torch.sin(4 * angles), "not reproduced"),
    ],
    ids=["exact", "untrained", "early"],
)
def test_late_movement_claim_depends_on_field(field, expected):
    measurements = pd.DataFrame([{"seed": 0} | measure_scalar_flow(field)])
    results = Results("paper", "this run", {"claims-measurements": measurements})
    assert find_claim("move late").evaluate(results).verdict == expected


def test_rlf_evidence_names_datasets_that_were_not_run():
    runs = create_view_table(seed_count=3).query("dataset == 'mnist'")
    results = Results("paper", "this run", {"rlf_table2": runs})
    finding = find_claim("a higher PSNR than its base").evaluate(results)
    assert finding.verdict == "reproduced"
    assert finding.evidence.endswith("Not run: abo, complex_brdfs, modelnet10_so3, smallnorb.")
