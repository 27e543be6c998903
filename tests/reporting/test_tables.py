import json

from lieflow.reporting.tables.formats import Bold, read_table
from lieflow.reporting.tables.symmetry import (
    build_symmetry_layout,
    read_symmetry_runs,
    write_symmetry_table,
)
from lieflow.reporting.tables.views import build_view_layout, read_view_runs, write_view_table


def create_cell(directory, method, column, seed, w1, **overrides):
    path = directory / f"{method}-{seed}-{w1}.json"
    scores = {"w1": w1, "w1_floor": 0.05, "precision": 0.01, "coverage": 1.0, "matched_mass": 0.9}
    path.write_text(json.dumps(scores))
    cell = {"row": method, "column": column, "method": method, "seed": seed, "encoder": "points"}
    cell |= {"time_schedule": "default", "samples": path.stem, "paper_w1": None}
    return cell | {"data": {"clouds": 10}, "files": {"scores": path}} | overrides


def test_symmetry_table_averages_seeds(tmp_path):
    cells = [
        create_cell(tmp_path, method, column, seed, w1 + seed / 10, paper_w1=published)
        for method, w1, published in (("lieflow", 0.1, 0.0885), ("uniform", 1.0, None))
        for column in ("Tet", "Tet again")
        for seed in (0, 1)
    ]
    runs = read_symmetry_runs(cells)
    header, flow_row, uniform_row, floor_row, *_ = build_symmetry_layout(runs)
    assert header[:3] == ["", "Tet", "Tet (paper)"]
    assert flow_row[:3] == ["lieflow", "0.150 ± 0.071", "0.0885"]
    assert uniform_row[:3] == ["uniform", "1.050 ± 0.071", ""]
    assert floor_row[:2] == ["Floor", "0.050"]
    assert [isinstance(row[1], Bold) for row in (flow_row, uniform_row)] == [True, False]
    write_symmetry_table(tmp_path / "table.csv", runs, "Caption.")
    assert list(read_table(tmp_path / "table.csv")["encoder"]) == ["points"] * 4


def test_view_table_lists_missing_datasets(tmp_path):
    score_files = []
    for seed, (base_psnr, flow_psnr) in enumerate([(30, 20), (32, 22)]):
        records = [
            {"method": method, "split": "ood", "psnr": psnr, "note": "No LPIPS: a reason."}
            for method, psnr in (("nft", base_psnr), ("rlf", flow_psnr))
        ]
        (tmp_path / f"{seed}.json").write_text(json.dumps(records))
        score_files.append(("glyphs", seed, tmp_path / f"{seed}.json"))
    labels = {"glyphs": "Glyphs", "mnist": "MNIST"}
    runs = read_view_runs(score_files, list(labels), ["nft", "rlf"], "smoke")
    write_view_table(tmp_path / "table.csv", runs, "Caption.", labels, latents=True)
    table = read_table(tmp_path / "table.csv").set_index("dataset")
    assert set(table.loc["mnist", "status"]) == {"not run"}
    assert table.loc["mnist", "psnr"].isna().all()
    assert 28.99 in set(table.loc["mnist", "slides_psnr"])
    assert table.loc["glyphs", "slides_psnr"].isna().all()
    markdown = (tmp_path / "table.md").read_text()
    assert "**31.00 ± 1.41**" in markdown
    assert "**21.00" not in markdown
    assert "No LPIPS: a reason." in markdown


def test_view_table_marks_methods_that_were_not_trained(tmp_path):
    score_files = [("mnist", 2, None)]
    for seed, scores in enumerate([{"nft": 30, "rlf": 31}, {"nft": 32}]):
        records = [{"method": m, "split": "in", "psnr": psnr} for m, psnr in scores.items()]
        (tmp_path / f"{seed}.json").write_text(json.dumps(records))
        score_files.append(("mnist", seed, tmp_path / f"{seed}.json"))
    runs = read_view_runs(score_files, ["mnist"], ["lga", "nft", "rlf"], "paper")
    assert runs["status"].value_counts().to_dict() == {"done": 3, "not run": 15}
    assert [row[2:] for row in build_view_layout(runs, {"mnist": "MNIST"}, False)[1:4]] == [
        ["LGA", "not run", "", "", "", "24.13"],
        ["Base (NFT)", "", "", "31.00 ± 1.41", "", "28.21"],
        ["RLF", "", "", "31.00", "", "29.02"],
    ]


def test_symmetry_table_marks_cells_that_were_not_run(tmp_path):
    cells = [
        create_cell(tmp_path, "lieflow", "Ico", 0, 0.1),
        create_cell(tmp_path, "lieflow", "Tet", 0, 0.2, files={}, paper_w1=0.113),
        create_cell(tmp_path, "liegan", "Tet", 0, 0.3, files={}),
    ]
    runs = read_symmetry_runs(cells)
    _, flow_row, gan_row, *_ = build_symmetry_layout(runs)
    assert flow_row == ["lieflow", "0.100", "not run", "0.113"]
    assert gan_row == ["liegan", "", "not run", ""]
    write_symmetry_table(tmp_path / "table.csv", runs, "Caption.")
    assert list(read_table(tmp_path / "table.csv")["w1"]) == [0.1]
    assert (tmp_path / "table.tex").read_text().count("not run") == 2


def test_symmetry_layout_details_every_lieflow_row(tmp_path):
    methods = ("lieflow", "lieflow_pooled", "liegan")
    cells = [create_cell(tmp_path, method, "Ico", 0, 0.1) for method in methods]
    assert build_symmetry_layout(read_symmetry_runs(cells))[5:] == [
        ["lieflow: precision", "0.010"],
        ["lieflow: matched mass", "0.900"],
        ["lieflow_pooled: precision", "0.010"],
        ["lieflow_pooled: matched mass", "0.900"],
    ]
